"""The options that several commands share."""

import argparse
import csv
import re

Parser = argparse.ArgumentParser

MODEL_HELP = "a skops, XGBoost, LightGBM or CatBoost file; a pickle needs --trust"
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "ki": 2**10, "mi": 2**20, "gi": 2**30}


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"needs a whole number of at least 1; got {text!r}")
    return int(text)


def size(text: str) -> int:
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?([kmg]i?|)b?", text.lower())
    if found is None or (amount := round(float(found[1]) * _UNITS[found[2]])) < 1:
        raise argparse.ArgumentTypeError(f"needs a size such as 50000, 200kB or 1MiB; got {text!r}")
    return amount


def add_trust(parser: Parser) -> None:
    parser.add_argument(
        "--trust", action="store_true", help="load a model file that can run code, such as a pickle"
    )


def add_columns(parser: Parser) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("columns")
    group.add_argument("--target", required=True, metavar="COLUMN", help="the true label or value")
    group.add_argument("--weight", metavar="COLUMN", help="how much each row counts")
    group.add_argument(
        "--drop", action="append", default=[], metavar="COLUMN", help="ignore it; may be repeated"
    )
    group.add_argument(
        "--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, if it is in doubt"
    )
    return group


def add_labels(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--labels",
        type=lambda text: next(csv.reader([text], skipinitialspace=True)),
        metavar="A,B",
        help="the table's names for the model's classes, in the model's order",
    )


def add_alike(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--alike",
        choices=["merge", "keep"],
        help="whether labels such as Red and RED are one or two, if that is in doubt",
    )


def add_search(parser: Parser) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("search")
    group.add_argument(
        "--method", default="pep", help="pep (default), porss, sdp, caruana, reduce_error, ..."
    )
    group.add_argument(
        "--objective",
        default="auto",
        help="auto (default), error, balanced_error, brier, log_loss, roc_auc, lift, mse or mae",
    )
    group.add_argument(
        "--time-limit", type=float, metavar="SECONDS", help="then take the best found so far"
    )
    return group


def add_running(group: argparse._ArgumentGroup) -> None:
    group.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")
    group.add_argument(
        "-j", "--jobs", type=int, default=-1, metavar="N", help="threads (default: one a core)"
    )


def add_output(parser: Parser, test: bool = True) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("output")
    if test:
        group.add_argument(
            "--test", metavar="TABLE", help="measure accuracy on these rows, which nothing has seen"
        )
    group.add_argument("--report", metavar="FILE.html", help="also write an offline web page")
    add_printing(group)
    return group


def add_printing(group: argparse._ActionsContainer) -> None:
    group.add_argument("--json", action="store_true", help="print one JSON object, and no text")
    group.add_argument("-q", "--quiet", action="store_true", help="show no progress")


def add_shrinking(parser: Parser, table_help: str) -> argparse._ArgumentGroup:
    """What `prune` and `compress` share. Returns the group of budgets."""
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    parser.add_argument("table", metavar="TABLE", help=f"CSV, TSV or Parquet: {table_help}")
    parser.add_argument(
        "-o",
        "--out",
        required=True,
        help="the smaller model: .skops, .json or .ubj (XGBoost), .txt (LightGBM), .cbm "
        "(CatBoost), .pkl or .joblib",
    )
    add_trust(parser)
    add_labels(columns := add_columns(parser))
    columns.add_argument(
        "--groups", metavar="COLUMN", help="rows with one value here are held out together"
    )
    group = parser.add_argument_group("budget (default: as small as the tolerance allows)")
    group.add_argument("--max-members", type=count, metavar="N", help="trees, rounds or models")
    group.add_argument("--max-nodes", type=count, metavar="N", help="tree nodes, leaves included")
    group.add_argument("--max-bytes", type=size, metavar="SIZE", help="when pickled, such as 200kB")
    group.add_argument(
        "--tolerance",
        type=float,
        metavar="LOSS",
        help="the loss to give up (default: 0.003, or 0.3 points of error; for regression 0.01, "
        "or 1%%)",
    )
    return group
