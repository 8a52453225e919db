"""Reading a repository, and changing nothing in it, for its first routing rules and knowledge."""

import json
import re
import tomllib
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from conductor_md.context.codemap.files import list_files, load_kinds, may_read
from conductor_md.project.errors import FileError
from conductor_md.project.files import read_text
from conductor_md.project.markdown import parse_document, read_layers
from conductor_md.project.paths import matches
from conductor_md.project.root import Project
from conductor_md.project.secrets import load_secrets
from conductor_md.project.tables import read_rows

MAX_DEPTH = 4
MAX_GLOBS = 6
MAX_LISTED = 10
FACT_CHARS = 400
CLEAR_SHARE = 0.5  # of a folder's files must be of the row's kind
CATCH_ALL_SHARE = 0.8  # a folder with this much of the repository is the repository
_CI = (".github/workflows/*.{yml,yaml}", "/.gitlab-ci.yml", "/.circleci/config.yml", "/azure-pipelines.yml")


class Fact(NamedTuple):
    heading: str
    text: str
    source: str


class Survey:
    def __init__(self, project: Project) -> None:
        self._project, self._secrets, kinds = project, load_secrets(project), load_kinds(project)
        self._files = [
            path
            for path in sorted(list_files(project, kinds))
            if kinds.of(path)[0] != "skip" and not path.endswith("/")
        ]

    def path_rules(self) -> list[tuple[str, list[str]]]:
        """Each role with the globs of the folders that clearly belong to it, by business/LAYOUT.md."""
        below: dict[str, list[str]] = defaultdict(list)
        for path in self._files:
            parts = path.split("/")[:-1][:MAX_DEPTH]
            for depth in range(len(parts)):
                below["/".join(parts[: depth + 1])].append(path)
        rules: dict[str, list[str]] = defaultdict(list)
        taken: list[str] = []
        for document in read_layers(reversed(self._project.layers("business/LAYOUT.md"))):
            for row in read_rows(document.sections, ["role", "folders", "holds"]):
                names = tuple(f"/{name.lower()}" for name in row.items("folders"))
                named = (f for f in below if f"/{f.lower()}".endswith(names) and not set(f) & set("`*?{}|"))
                for folder in sorted(named, key=lambda folder: (folder.count("/"), -len(below[folder]))):
                    files = below[folder]
                    held = sum(matches(path.rpartition("/")[2], row.items("holds")) for path in files[:500])
                    is_clear = held >= CLEAR_SHARE * len(files[:500])
                    is_all = len(files) > max(CATCH_ALL_SHARE * len(self._files), 20)
                    if is_clear and not is_all and not f"{folder}/".startswith(tuple(taken)):
                        rules[row.text("role")].append(f"{folder}/**")
                        taken.append(f"{folder}/")
        return [(role, globs[:MAX_GLOBS]) for role, globs in rules.items()]

    def facts(self) -> list[Fact]:
        """What the README, the manifests, CI and the layout say, without anything that looks secret."""
        found = [*self._readme(), *self._manifests(), *self._ci(), *self._layout()]
        clean = (fact._replace(text=self._secrets.redact(" ".join(fact.text.split()))) for fact in found)
        return [fact._replace(text=fact.text[:FACT_CHARS].replace("<!--", "")) for fact in clean]

    def _readme(self) -> Iterator[Fact]:
        for name in [path for path in self._files if re.fullmatch(r"(?i)readme(\.(md|rst|txt))?", path)][:1]:
            with suppress(FileError):
                sections = parse_document(self._text(name), self._project.root / name).sections
                for block in (block for section in sections[:3] for block in section.blocks):
                    text = re.sub(r"\[?!\[.*|<[^>]*>|(?<=\])\([^)]*\)|(?m:^.*\n[=~-]{3,}$)", "", block.text)
                    text = text.replace("[", "").replace("]", "").strip("> \n")
                    if block.kind == "text" and len(text) > 15 and text[0] not in "|-.:=":
                        yield Fact("Purpose", text, name)
                        return

    def _manifests(self) -> Iterator[Fact]:
        names = (
            "package.json",
            "composer.json",
            "pyproject.toml",
            "Cargo.toml",
            "go.mod",
            "requirements.txt",
        )
        found = [path for path in self._files if path.rpartition("/")[2] in names and path.count("/") < 3]
        for path in sorted(found, key=lambda path: path.count("/"))[:MAX_GLOBS]:
            with suppress(ValueError, TypeError, AttributeError, RecursionError):
                description, needs = _manifest(path, self._text(path))
                if description and "/" not in path:
                    yield Fact("Purpose", description, path)
                if needs:
                    yield Fact("Stack", f"Depends on {_listed(needs)}.", path)

    def _ci(self) -> Iterator[Fact]:
        for path in [path for path in self._files if path.endswith("ml") and matches(path, _CI)][:3]:
            steps = re.findall(
                r"(?m)^[ \t-]*(?:run|script|command):[ \t]+([^|>\s].{0,80})$", self._text(path)
            )
            yield Fact(
                "Stack", f"CI runs {_listed([f'`{s}`' for s in steps])}." if steps else "It has CI.", path
            )

    def _layout(self) -> Iterator[Fact]:
        folders = Counter(path.partition("/")[0] for path in self._files if "/" in path and path[0] != ".")
        if folders:
            listed = _listed([f"`{name}/`" for name, _ in folders.most_common()])
            yield Fact("Stack", f"The top folders, largest first, are {listed}.", "the layout")

    def _text(self, path: str) -> str:
        with suppress(FileError):
            if may_read(self._project, self._secrets, path):
                return read_text(self._project.root / path)
        return ""


def _manifest(path: str, text: str) -> tuple[str, list[str]]:
    """A manifest's description and the names of its dependencies."""
    if path.endswith("go.mod"):
        return "", re.findall(r"(?m)^(?:require)?[ \t]+(\S+) v\S+$", text)
    own: dict[str, Any] = {"dependencies": text.splitlines()}
    if path.endswith(".json"):
        own = json.loads(text)
    elif path.endswith(".toml"):
        data = tomllib.loads(text)
        own = data.get("project") or data.get("tool", {}).get("poetry") or data | data.get("package", {})
    needs = (
        re.match(r"[\w@][\w./-]*(?![\w./+-]*:)", need)
        for need in own.get("dependencies") or own.get("require", ())
    )
    description = own.get("description")
    return description if isinstance(description, str) else "", [need[0] for need in needs if need]


def _listed(names: list[str]) -> str:
    names = list(dict.fromkeys(names))
    more = len(names) - MAX_LISTED
    return ", ".join(names[:MAX_LISTED]) + (f" and {more} more" if more > 0 else "")
