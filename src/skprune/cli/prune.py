"""skprune prune."""

import argparse

from skprune.cli import _options

HELP = "keep the best members of an ensemble, and drop the rest"
DESCRIPTION = """\
Keep the best members of a fitted ensemble, and drop the rest. This works on any
ensemble. For tree models, `skprune compress` usually gets much smaller."""
EXAMPLES = """\
  skprune prune forest.skops valid.csv --target label -o small.skops
  skprune prune forest.pkl valid.csv --target label -o small.pkl --trust --max-members 10
  skprune prune xgb.json valid.parquet --target y -o small.json --report report.html"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    budget = _options.add_shrinking(
        parser, "rows that the model has not seen, or a bagged model's training rows"
    )
    budget.add_argument(
        "--cost",
        default="auto",
        choices=["auto", "members", "nodes", "bytes", "latency"],
        help="what to keep low (default: what the limit is in)",
    )
    budget.add_argument(
        "--max-cost", type=float, metavar="X", help="in that unit; latency is in seconds a row"
    )
    search = _options.add_search(parser)
    search.add_argument(
        "--assume-fresh", action="store_true", help="do not look for training rows in TABLE"
    )
    _options.add_running(search)
    _options.add_output(parser)


def run(args: argparse.Namespace) -> int:
    from skprune import prune
    from skprune.cli._shrink import shrink

    names = "cost", "max_cost", "method", "assume_fresh"
    return shrink(args, prune, "Pruning.", **{name: getattr(args, name) for name in names})
