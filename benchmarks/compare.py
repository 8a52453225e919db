"""conductor-md beside other routers, on the held-out agency-agents cases.

pip install "semantic-router>=1.1" matplotlib
    pip install ".[semantic]" && conductor model     # second, as it needs a newer tokenizers
python benchmarks/compare.py AGENCY_AGENTS [--plot docs/routing.png]
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import rivals
from labelled import CASES, means, rank_marks, read_cases, stem
from processes import measure

from conductor_md import Conductor
from conductor_md.project.root import KIT
from conductor_md.registry.cards import read_cards

COLUMNS = {
    "dev.top1": "Everyday",
    "specialist.top1": "Specialist",
    "zh.top1": "Chinese",
    "dev.top5": "Everyday, top 5",
}


def prepare(folder: Path, library: Path) -> None:
    cards = {
        c.id: c for path in (KIT / "registry/cards/agency-agents").glob("*.md") for c in read_cards(path)
    }
    roles = [
        {
            "id": role.id,
            "summary": f"{role.name}: {role.description}",
            "text": Path(role.path).read_text(encoding="utf-8"),
            "examples": cards[stem(role.id)].examples,
        }
        for role in Conductor.load(folder, libraries=[library], builtin=False).roles()
    ]
    (folder / "roles.json").write_text(json.dumps(roles))
    (folder / "library").write_text(str(library))


def plot(accuracy: dict, start_up: dict, path: Path) -> None:
    from matplotlib import pyplot

    names = list(accuracy)
    colours = ["#2563eb" if name.startswith("conductor") else "#9ca3af" for name in names]
    panels = {
        f"{COLUMNS[c]}: first choice right": [accuracy[n][c][0] for n in names] for c in list(COLUMNS)[:3]
    }
    panels["Start-up, × python -c pass"] = [start_up[name].ratio for name in names]
    figure, axes = pyplot.subplots(1, len(panels), figsize=(12, 2.8), sharey=True, layout="constrained")
    for axis, (title, values) in zip(axes, panels.items(), strict=True):
        is_share = max(values) <= 1
        axis.bar_label(
            axis.barh(names, values, color=colours), fmt="{:.0%}" if is_share else "{:.0f}×", padding=3
        )
        axis.set(xticks=[], xlim=(0, 1.2 * (1 if is_share else max(values))))
        axis.set_title(title, fontsize=10, loc="left")
        axis.spines[["top", "right", "bottom"]].set_visible(False)
        axis.tick_params(left=False)
    axes[0].invert_yaxis()
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("library", type=Path)
    parser.add_argument("--plot", type=Path)
    args = parser.parse_args()
    cases = [case for case in read_cases(CASES / "agency.jsonl") if len(case["roles"]) == 1]
    accuracy, per_task = {}, {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        prepare(folder, args.library.resolve())
        for name, build in rivals.ROUTERS.items():
            rank = build(folder)
            rank("warm up the caches")
            start = time.perf_counter()
            answers = [rank(case["task"]) for case in cases]
            per_task[name] = (time.perf_counter() - start) / len(cases)
            accuracy[name] = means(map(rank_marks, cases, answers))
        commands = {name: [rivals.__file__, name, folder, cases[0]["task"]] for name in rivals.ROUTERS}
        start_up = measure(commands, 5, folder)
    counted = [f"{title} ({accuracy['BM25'][column][1]})" for column, title in COLUMNS.items()]
    print(f"| Router | {' | '.join(counted)} | Start-up | Time per task |\n" + "|---" * 7 + "|")
    for name in rivals.ROUTERS:
        shares = " | ".join(f"{accuracy[name][column][0]:.0%}" for column in COLUMNS)
        slower = per_task[name] / per_task["conductor-md"]
        print(f"| {name} | {shares} | {start_up[name].ratio:.0f}x | {slower:.1f}x |")
    if args.plot:
        plot(accuracy, start_up, args.plot)


if __name__ == "__main__":
    main()
