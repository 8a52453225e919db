"""Print a role or workflow whole, or one step of it."""

import argparse

from conductor_md.cli.options import add_library_options, open_conductor
from conductor_md.cli.output import print_json, style

GROUP = "route"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="ID", help="an id, a stem or a display name")
    parser.add_argument(
        "--step", type=int, metavar="N", help="only this step, as a bundle's outline numbers it"
    )
    parser.add_argument("--file", metavar="PATH", help="another Markdown file of its library")
    parser.add_argument("--json", action="store_true", help="print the fingerprint and the text as JSON")
    add_library_options(parser)


def run(args: argparse.Namespace) -> int:
    from conductor_md.registry.model import Role

    conductor = open_conductor(args)
    found, text = conductor.find(args.name), conductor.show(args.name, step=args.step, file=args.file)
    fallbacks = conductor.fallbacks(found.id) if isinstance(found, Role) else ()
    if args.json:
        print_json({**found._asdict(), "fallbacks": fallbacks, "text": text})
        return 0
    if args.step is None and not args.file:
        facts = {
            "Division": found.division,
            "Capabilities": ", ".join(found.capabilities) or "none",
            "Tools": "any" if found.tools is None else ", ".join(found.tools) or "none",
            "Fallbacks": ", ".join([*fallbacks, "the user"]),
            "Hash": found.hash[:12],
        }
        print(style(f"{found.name} ({found.id})", "bold"), style(found.description), sep="\n")
        print(*(style(f"{label}: {fact}", "dim") for label, fact in facts.items()), "", sep="\n")
    print(style(text), end="")
    return 0
