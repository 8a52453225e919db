"""Serve routing, gates and records over MCP on stdio."""

import argparse

GROUP = "hosts"


def configure(parser: argparse.ArgumentParser) -> None:
    """It has no options."""


def run(args: argparse.Namespace) -> int:
    from conductor_md.hosts.server import build_server
    from conductor_md.project.root import Project

    build_server(Project.find()).run()
    return 0
