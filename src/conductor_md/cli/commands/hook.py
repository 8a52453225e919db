"""Answer one event of a host, read as JSON from stdin."""

import argparse

GROUP = "hosts"


def configure(parser: argparse.ArgumentParser) -> None:
    from conductor_md.hosts.dialects import DIALECTS
    from conductor_md.hosts.hook import EVENTS

    parser.add_argument("host", choices=DIALECTS)
    parser.add_argument("event", choices=EVENTS)


def run(args: argparse.Namespace) -> int:
    from conductor_md.hosts.hook import main

    return main([args.host, args.event])
