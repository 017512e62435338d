"""skprune report."""

import argparse

from skprune.cli import _options
from skprune.cli._output import check_outputs, check_report, show, working, wrote
from skprune.reporting.text import paragraph

HELP = "compare two saved models on test rows"
DESCRIPTION = "Compare the size, speed and accuracy of two saved models, on the same test rows."
EXAMPLES = """\
  skprune report forest.skops small.skops test.csv --target label
  skprune report forest.skops small.skops test.csv --target label --report report.html"""

_UNCHECKED = (
    "A model's file does not say which rows it was pruned on. To have TABLE checked against "
    "them, pass --chosen-on."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("before", metavar="ORIGINAL", help=_options.MODEL_HELP)
    parser.add_argument("after", metavar="SMALLER", help="the model to compare with it")
    parser.add_argument(
        "table", metavar="TABLE", help="CSV, TSV or Parquet: rows that neither model has seen"
    )
    parser.add_argument(
        "--chosen-on",
        metavar="TABLE",
        help="the table that SMALLER was made with, to check that TABLE has none of its rows",
    )
    _options.add_trust(parser)
    _options.add_labels(_options.add_columns(parser))
    _options.add_output(parser, test=False)


def run(args: argparse.Namespace) -> int:
    check_outputs([args.report], [args.before, args.after, args.table, args.chosen_on])
    check_report(args.report, plots=False)
    from skprune.cli._labelled import read_labelled
    from skprune.data.seen import SeenRows
    from skprune.io import load_model
    from skprune.io.features import features_of
    from skprune.reporting.compare import compare

    with working():
        before, after = (load_model(name, trust=args.trust) for name in (args.before, args.after))
        rows, seen = read_labelled(before, args.table, args), None
        if len({(str(own.names), own.count) for own in map(features_of, (before, after))}) > 1:
            raise ValueError(
                f"{args.before} and {args.after} take different columns. Compare a model with one "
                "that was made from it."
            )
        if args.chosen_on is not None:
            seen = SeenRows.of(read_labelled(before, args.chosen_on, args, main=False).X)
        report = compare(before, after, rows.X, rows.y, sample_weight=rows.sample_weight, seen=seen)
        if args.report is not None:
            report.to_html(args.report)
    note = paragraph(_UNCHECKED) if report.is_test and seen is None else ""
    return show(args, {"report": report.to_dict()}, report, note, wrote(args.report))
