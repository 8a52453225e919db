"""The code map on Django: how often it names the fixed file, and what it costs.

    python benchmarks/codemap.py accuracy [--tuning] [--semantic]
    python benchmarks/codemap.py cost
    python benchmarks/codemap.py prepare FOLDER      a mapped Django tree, for other benchmarks

django_fixes.py states how fixes and answers are derived. The weights were fitted on Django 3.x; 2.x, 4.x
and 5.x were kept out, less the fixes that 3.x also had. Downloads (about 1 GB) are kept in --downloads.
"""

import argparse
import os
import shutil
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from itertools import permutations
from pathlib import Path

import django_fixes

from conductor_md import Conductor
from conductor_md.planning.context import find_files
from conductor_md.project.root import user_dir
from conductor_md.project.words import terms

TUNING = ("3.0", "3.1", "3.2")
KEPT_OUT = ("2.0", "2.1", "2.2", "4.0", "4.1", "4.2", "5.0", "5.1", "5.2")
TREE = "5.2"


class Bm25:
    """SQLite's own BM25 over the map's terms, of each file's text or only of its path."""

    def __init__(self, *, names_only: bool = False) -> None:
        self._names_only = names_only
        self._db = sqlite3.connect(":memory:")
        self._db.execute("CREATE VIRTUAL TABLE files USING fts5(path UNINDEXED, words)")
        self._rows: dict[str, int] = {}

    def put(self, path: str, content: bytes) -> None:
        words = " ".join(terms(path if self._names_only else content.decode(errors="replace")))
        row = (self._rows.setdefault(path, len(self._rows)), path, words)
        self._db.execute("INSERT OR REPLACE INTO files (rowid, path, words) VALUES (?, ?, ?)", row)

    def best(self, task: str) -> list[str]:
        query = " OR ".join(f'"{term}"' for term in dict.fromkeys(terms(task)))
        return [p for (p,) in self._db.execute("SELECT path FROM files(?) ORDER BY rank LIMIT 5", (query,))]


def credited(named: list[list[str]], changed: list[str]) -> int:
    """How many fixes of a release can each be given a different changed file among those named for it."""
    answers = [*changed, *[None] * (len(named) - len(changed))]
    return max(sum(map(list.__contains__, named, order)) for order in permutations(answers, len(named)))


def answers(downloads: Path, series: str, fixes: dict, tree: Path, semantic: bool):
    """Each release, and what each method names for its fixes in the tree as it was before them."""
    django_fixes.prepare(downloads, series, tree)
    conductor, names, whole, source = Conductor.load(tree), Bm25(names_only=True), Bm25(), Bm25()
    methods = {
        "code map": lambda task: [file.path for file in conductor.map(task)],
        "BM25, source files only": source.best,
        "BM25, whole tree": whole.best,
        "file names, source files only": names.best,
        "likely files": lambda task: list(find_files(conductor.workspace, task)),
    }
    if semantic:
        by_meaning = Conductor.load(tree, semantic=True)
        methods["code map, --semantic"] = lambda task: [file.path for file in by_meaning.map(task)]
    for file in sorted(tree.rglob("*")):
        if file.suffix in (".py", ".js", ".css", ".html", ".txt") and file.is_file():
            whole.put(file.relative_to(tree).as_posix(), file.read_bytes())
    held: dict[str, bytes] = {}
    for release in django_fixes.releases(downloads, series, fixes):
        for path, content in django_fixes.sources(release.before).items():
            if held.get(path) != content:
                held[path] = content
                (tree / path).parent.mkdir(parents=True, exist_ok=True)
                (tree / path).write_bytes(content)
                for index in (names, whole, source):
                    index.put(path, content)
        yield release, {name: [method(fix.task) for fix in release.fixes] for name, method in methods.items()}


def accuracy(downloads: Path, every_series: tuple[str, ...], semantic: bool) -> None:
    fixes, seen = django_fixes.notes(downloads), set()
    if every_series != TUNING:
        seen = {fix.id for version in fixes if version.startswith(TUNING) for fix in fixes[version]}
    totals: dict[str, Counter[str]] = {}
    for series in every_series:
        with tempfile.TemporaryDirectory() as folder:
            for release, results in answers(downloads, series, fixes, Path(folder), semantic):
                new = [at for at, fix in enumerate(release.fixes) if fix.id not in seen]
                seen.update(fix.id for fix in release.fixes)
                for method, lists in results.items():
                    named, changed = [lists[at] for at in new], release.changed
                    found, alone = credited(named, changed), len(release.fixes) == 1
                    totals.setdefault(method, Counter()).update(
                        fixes=len(named),
                        found=found,
                        first=credited([paths[:1] for paths in named], changed),
                        alone=alone * len(named),
                        alone_found=alone * found,
                        answered=sum(map(bool, named)),
                        named=sum(map(len, named)),
                    )
    likely, count = totals.pop("likely files"), totals["code map"]
    print(
        f"Django {', '.join(every_series)}: {count['fixes']} fixes, {count['alone']} alone in their release"
    )
    print(f"{'':32}in five  first  in five, when alone")
    for method, n in totals.items():
        shares = (n["found"] / n["fixes"], n["first"] / n["fixes"], n["alone_found"] / n["alone"])
        print(f"{method:32}" + "{:7.0%}{:7.0%}{:7.0%}".format(*shares))
    print("likely files: {named} named for {answered} fixes; the fixed file for {found}".format(**likely))


def run_map(tree: Path) -> tuple[float, float]:
    """CPU seconds and peak MB of a whole `conductor map` process, git included. Needs Linux or macOS."""
    command = [sys.executable, "-m", "conductor_md", "map"]
    process = subprocess.Popen(command, cwd=tree, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"`conductor map` failed in {tree}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def cost(downloads: Path) -> None:
    tasks = [
        fix.task
        for version, fixes in django_fixes.notes(downloads).items()
        for fix in fixes
        if version > TREE
    ]
    print("copies  build s  peak MB  map MB  refresh s  of build  query ms")
    with tempfile.TemporaryDirectory() as folder:
        tree = django_fixes.prepare(downloads, TREE, Path(folder, "tree"))
        original = shutil.copytree(tree, Path(folder, "original"), ignore=shutil.ignore_patterns(".*"))
        for copies in (1, 10):
            for number in range(1, copies):
                shutil.copytree(original, tree / f"copy{number}", copy_function=os.link)
            subprocess.run(["git", "add", "-A"], cwd=tree, check=True)
            shutil.rmtree(tree / ".conductor/cache", ignore_errors=True)
            build, memory = run_map(tree)
            refreshes, queries = [], []
            for _ in range(5):
                with (tree / "django/db/models/query.py").open("a") as file:
                    file.write("# edited\n")
                refreshes.append(run_map(tree)[0])
            for task in tasks[:50]:
                start = time.process_time()
                find_files(Conductor.load(tree).workspace, task)
                queries.append(1000 * (time.process_time() - start))
            size = sum(file.stat().st_size for file in tree.glob(".conductor/cache/map-*")) / 1e6
            refresh, query = statistics.median(refreshes), statistics.median(queries)
            figures = (copies, build, memory, size, refresh, refresh / build, query)
            print("{:6}{:9.1f}{:9.0f}{:8.0f}{:11.2f}{:10.1%}{:10.1f}".format(*figures))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--downloads", type=Path, default=user_dir("cache") / "django")
    actions = parser.add_subparsers(dest="action", required=True)
    scored = actions.add_parser("accuracy")
    scored.add_argument(
        "--tuning", action="store_true", help="score the series that the weights were fitted on"
    )
    scored.add_argument("--semantic", action="store_true", help="also score the search by meaning")
    actions.add_parser("cost")
    actions.add_parser("prepare").add_argument("folder", type=Path, help="a new folder")
    args = parser.parse_args()
    if args.action == "accuracy":
        accuracy(args.downloads, TUNING if args.tuning else KEPT_OUT, args.semantic)
    elif args.action == "cost":
        cost(args.downloads)
    elif args.folder.exists():
        parser.error(f"{args.folder} exists already")
    else:
        Conductor.load(django_fixes.prepare(args.downloads, TREE, args.folder.resolve())).map()


if __name__ == "__main__":
    main()
