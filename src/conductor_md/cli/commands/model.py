"""Download the local model that --semantic uses."""

import argparse

GROUP = "setup"


def configure(parser: argparse.ArgumentParser) -> None:
    """It takes no options."""


def run(args: argparse.Namespace) -> int:
    from conductor_md.project.embedding import MODEL, download_model

    print(f"{MODEL} is in {download_model()}")
    return 0
