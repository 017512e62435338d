"""The skprune command. Heavy libraries load only when a subcommand runs."""

import argparse
from collections.abc import Sequence


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="skprune", description="Make a trained ensemble smaller and faster."
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    commands.add_parser("demo", help="prune a forest on data bundled with scikit-learn")
    parser.parse_args(argv)
    from skprune.cli.demo import run

    run()
    return 0
