"""skprune predict."""

import argparse
from pathlib import Path

from skprune.cli import _options
from skprune.cli._output import check_outputs, show, working, wrote

HELP = "score a table with a saved model"
DESCRIPTION = (
    "Write a model's prediction, and its probabilities, for each row of a table of any length."
)
EXAMPLES = """\
  skprune predict small.skops rows.csv -o scores.csv --keep customer_id
  skprune predict run.skprune rows.parquet -o scores.parquet"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=_options.MODEL_HELP)
    parser.add_argument("table", metavar="TABLE", help="CSV, TSV or Parquet: the rows to score")
    parser.add_argument(
        "-o", "--out", required=True, metavar="FILE", help="FILE.csv, FILE.tsv or FILE.parquet"
    )
    _options.add_trust(parser)
    group = parser.add_argument_group("columns")
    for name, purpose in ("--keep", "copy it to FILE, as an ID"), ("--drop", "ignore it"):
        group.add_argument(
            name, action="append", default=[], metavar="COLUMN", help=f"{purpose}; may be repeated"
        )
    group.add_argument(
        "--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, if it is in doubt"
    )
    _options.add_printing(parser)


def run(args: argparse.Namespace) -> int:
    check_outputs([args.out], [args.model, args.table])
    if Path(args.out).suffix.lower() not in (".csv", ".tsv", ".parquet"):
        raise ValueError(f"The name {args.out} must end in .csv, .tsv or .parquet.")
    from skprune.cli._scoring import Scorer, write_chunks
    from skprune.io import load_model

    with working():
        scorer = Scorer(load_model(args.model, trust=args.trust), args)
        n_rows = write_chunks(scorer.chunks(), args.out)
    record = {"output": args.out, "rows": n_rows, "compiled": scorer.compiled is not None}
    return show(args, record, f"Scored {n_rows:,} rows. {wrote(args.out)}")
