"""Show what each host enforces and whether its hooks fire."""

import argparse

from conductor_md.cli.output import print_json, style

GROUP = "setup"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> int:
    from conductor_md.hosts.doctor import examine
    from conductor_md.project.root import Project

    report = examine(Project.find())
    unwell = int(bool(report.problems or any(host.problems for host in report.hosts)))
    if args.json:
        print_json(report)
        return unwell
    for host in report.hosts:
        fired = f"{', '.join(host.fired)}; last at {max(host.fired.values())}" if host.fired else ""
        fired = fired or (
            f"never, so nothing is in force yet: {host.next_step}" if host.next_step else "it has none"
        )
        print(style(host.host, "bold"))
        print(f"  enforced     {', '.join(host.enforced) or 'nothing'}")
        print(f"  only advised {', '.join(host.advised) or 'nothing'}")
        print(f"  approval in  {host.approval}")
        print(style(f"  hooks fired  {fired}", "yellow" * bool(host.next_step)))
        for problem in host.problems:
            print(style(f"  problem      {problem}", "red"))
    if report.hosts and report.not_set_up:
        print(f"Not set up: {', '.join(report.not_set_up)}. Add one with `conductor init --host NAME`.")
    if report.paused:
        print(style("Conductor is paused. `conductor pause --off` turns it back on.", "yellow"))
    for problem in report.problems:
        print(style(f"Problem: {problem}", "red"))
    return unwell
