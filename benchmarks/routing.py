"""Routing accuracy, for each library alone and for the set-ups that users have.

    python benchmarks/routing.py LIBRARIES [--toole CASES] [--semantic] [--half tuning|held-out|all]

LIBRARIES holds agency-agents, gstack and voltagent, and with --toole also toole.
"""

import argparse
import tempfile
from pathlib import Path

from labelled import CASES, marks, means, read_cases

from conductor_md import Conductor

SHOWN = ("top1", "dev.top5", "toole.ndcg5", "multi.exact", "none.exact", "all.", "confident.")


def relabelled(cases: list[dict], *, built_in: bool, library: bool) -> list[dict]:
    """The software cases, accepting the built-in names, the library's, or both."""
    found = []
    for case in (case for case in cases if "core" in case):
        if "workflows" in case:
            found.append({**case, "workflows": case["core"] * built_in + case["workflows"] * library})
        elif len(case["core"]) == len(case["roles"]):
            slots = zip(case["core"], case["roles"], strict=True)
            found.append({**case, "roles": [ours * built_in + theirs * library for ours, theirs in slots]})
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("libraries", type=Path)
    parser.add_argument("--toole", type=Path, help="ToolE's queries in the format of cases/")
    parser.add_argument(
        "--semantic", action="store_true", help="also score the cardless libraries by meaning"
    )
    parser.add_argument("--half", default="held-out", choices=["tuning", "held-out", "all"])
    args = parser.parse_args()

    def report(
        title: str, cases: list[dict], *names: str, builtin: bool = False, semantic: bool = False
    ) -> None:
        with tempfile.TemporaryDirectory() as empty:
            folders = [args.libraries / name for name in names]
            conductor = Conductor.load(empty, libraries=folders, builtin=builtin, semantic=semantic)
            figures = means(marks(case, conductor.route(case["task"])) for case in cases)
        print(title + (", --semantic" if semantic else ""))
        for name, (mean, count) in figures.items():
            if any(part in name for part in SHOWN):
                print(f"  {name:18}{mean:.3f}  of {count}")

    def cases(name: str) -> list[dict]:
        return read_cases(CASES / f"{name}.jsonl", args.half)

    report("agency-agents", cases("agency"), "agency-agents")
    report("gstack", cases("gstack"), "gstack")
    for semantic in (False, True) if args.semantic else (False,):
        report("voltagent, no cards", cases("voltagent"), "voltagent", semantic=semantic)
        if args.toole:
            report("ToolE, no cards", read_cases(args.toole, args.half), "toole", semantic=semantic)
    for noun, alone in (("roles", "agency-agents"), ("workflows", "gstack")):
        own = cases(f"own-{noun}")
        report(f"own {noun}: the kit alone", relabelled(own, built_in=True, library=False), builtin=True)
        report(f"own {noun}: {alone} alone", relabelled(own, built_in=False, library=True), alone)
        both = relabelled(own, built_in=True, library=True)
        report(f"own {noun}: the kit with both submodules", both, "agency-agents", "gstack", builtin=True)


if __name__ == "__main__":
    main()
