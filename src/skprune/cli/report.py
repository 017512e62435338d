"""skprune report."""

import argparse

from skprune.cli import _options
from skprune.cli._output import check_outputs, check_report, show, working, wrote
from skprune.reporting.text import paragraph

HELP = "compare two saved models on test rows"
DESCRIPTION = "Compare the size, speed and accuracy of two saved models, on the same test rows."
EXAMPLES = """\
  skprune report forest.skops small.skops test.csv --target label
  skprune report forest.skops small.skops test.csv --target label --report report.html
  skprune report run.skprune test.csv --target label"""

_UNCHECKED = (
    "A model's file does not say which rows it was pruned on. To have TABLE checked against "
    "them, pass --chosen-on."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("before", metavar="ORIGINAL", help=_options.MODEL_HELP)
    parser.add_argument(
        "after", nargs="?", metavar="SMALLER", help="the model to compare; a .skprune file has both"
    )
    parser.add_argument(
        "table", metavar="TABLE", help="CSV, TSV or Parquet: rows that neither model has seen"
    )
    parser.add_argument(
        "--chosen-on",
        metavar="TABLE",
        help="the table that SMALLER was made with, to check that TABLE has none of its rows",
    )
    _options.add_trust(parser)
    _options.add_columns(parser)
    _options.add_objective(_options.add_output(parser, test=False))


def run(args: argparse.Namespace) -> int:
    check_outputs([args.report], [args.before, args.after, args.table, args.chosen_on])
    check_report(args.report, plots=False)
    from skprune.cli._labelled import read_labelled
    from skprune.data.seen import SeenRows
    from skprune.io.features import features_of
    from skprune.io.model_files import load_model, model_in
    from skprune.reporting.compare import compare

    with working():
        first = load_model(args.before, trust=args.trust)
        last = first if args.after is None else load_model(args.after, trust=args.trust)
        made = None if model_in(last) is last else last.candidates
        if args.after is None and made is None:
            raise ValueError(
                f"{args.before} is one model. Give the smaller one too, before the table."
            )
        before = made.original if made is not None and args.after is None else model_in(first)
        after, seen = model_in(last), None if made is None else made.seen
        objective = args.objective
        if objective == "auto" and made is not None:
            objective = made.objective or "auto"
        rows = read_labelled(before, args.table, args)
        if len({(str(own.names), own.count) for own in map(features_of, (before, after))}) > 1:
            raise ValueError(
                f"{args.before} and {args.after} take different columns. Compare a model with one "
                "that was made from it."
            )
        if args.chosen_on is not None:
            seen = SeenRows.of(read_labelled(before, args.chosen_on, args, main=False).X)
        report = compare(
            before,
            after,
            rows.X,
            rows.y,
            sample_weight=rows.sample_weight,
            groups=rows.groups,
            objective=objective,
            seen=seen,
        )
        if args.report is not None:
            report.to_html(args.report)
    note = paragraph(_UNCHECKED) if report.is_test and seen is None else ""
    return show(args, {"report": report.to_dict()}, report, note, wrote(args.report))
