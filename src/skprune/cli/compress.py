"""skprune compress."""

import argparse

from skprune.cli import _options

HELP = "learn a much smaller tree model from any model"
DESCRIPTION = """\
Make a much smaller tree model that stands in for MODEL, which may be anything that
predicts, an ONNX file included. The rows that it was trained on serve best."""
EXAMPLES = """\
  skprune compress forest.skops train.csv --target label -o tiny.skops --test test.csv
  skprune compress lightgbm.txt rows.csv -o tiny.txt -o run.skprune --max-flash 8kB
  skprune compress net.onnx train.csv --target y --into lightgbm -o tiny.txt"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _options.add_shrinking(parser, "the rows that the model was trained on, or others like them")
    search = _options.add_search(parser, methods=False)
    search.add_argument(
        "--into",
        metavar="KIND",
        help="lightgbm, xgboost, sklearn, gradient or forest (default: the model's own kind)",
    )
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

    return shrink(args, compress, "Compressing.", into=args.into)
