"""skprune compress."""

import argparse

from skprune.cli import _options

HELP = "cut inside the trees too, for the smallest model"
DESCRIPTION = """\
Drop trees, cut back those that remain, and refit their leaves together. This needs
a tree model and the rows that it was trained on."""
EXAMPLES = """\
  skprune compress forest.skops train.csv --target label -o tiny.skops --test test.csv
  skprune compress lightgbm.txt train.csv --target y -o tiny.txt --max-nodes 2000
  skprune compress forest.skops train.csv --target label --groups person -o tiny.skops"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _options.add_shrinking(parser, "the rows that the model was trained on")
    search = parser.add_argument_group("search")
    search.add_argument(
        "--validation", metavar="TABLE", help="rows that the model has not seen, to choose the size"
    )
    _options.add_running(search)
    _options.add_output(parser).add_argument(
        "--alternatives",
        action="store_true",
        help="with --test, also try simpler ways to a model of this size",
    )


def run(args: argparse.Namespace) -> int:
    from skprune import compress
    from skprune.cli._shrink import shrink

    return shrink(args, compress, "Compressing.")
