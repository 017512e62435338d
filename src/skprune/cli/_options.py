"""The options that several commands share."""

import argparse
import csv
import re
from contextlib import suppress

Parser = argparse.ArgumentParser

MODEL_HELP = "a skops, XGBoost, LightGBM, CatBoost or .skprune file; a pickle needs --trust"
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "ki": 2**10, "mi": 2**20, "gi": 2**30}
_PARTS = {"": 1, "m": 1e3, "n": 1e9}


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"needs a whole number of at least 1; got {text!r}")
    return int(text)


def size(text: str) -> int:
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?([kmg]i?|)b?", text.lower())
    if found is None or (amount := round(float(found[1]) * _UNITS[found[2]])) < 1:
        raise argparse.ArgumentTypeError(f"needs a size such as 50000, 200kB or 1MiB; got {text!r}")
    return amount


def seconds(text: str) -> float:
    found = re.fullmatch(r"([\d.]+(?:e-?\d+)?) ?(?:([num\u00b5\u03bc]?)s)?", text.lower())
    with suppress(ValueError):
        if found and (amount := float(found[1]) / _PARTS.get(found[2] or "", 1e6)) > 0:
            return amount
    raise argparse.ArgumentTypeError(f"needs a time such as 2us, 0.5ms or 30; got {text!r}")


def folds(text: str) -> tuple[bool, int]:
    """Whether the rows are in order of time, and how many folds."""
    found = re.fullmatch(r"time(?::(\d+))?|(\d+)", text)
    if found is None:
        raise argparse.ArgumentTypeError(f"needs a number, time or time:NUMBER; got {text!r}")
    return found[2] is None, int(found[1] or found[2] or 5)


def add_trust(parser: Parser) -> None:
    parser.add_argument(
        "--trust", action="store_true", help="load a model file that can run code, such as a pickle"
    )


def add_columns(parser: Parser, model: bool = True) -> argparse._ArgumentGroup:
    """With a `model`, there may be several targets or none."""
    group = parser.add_argument_group("columns")
    if model:
        group.add_argument(
            "--target",
            action="append",
            metavar="COLUMN",
            help="the true label or value; repeat it for several. Without it, the model's own "
            "predictions are the standard",
        )
        group.add_argument(
            "--labels",
            type=lambda text: next(csv.reader([text], skipinitialspace=True)),
            metavar="A,B",
            help="the table's names for the model's classes, in the model's order",
        )
        group.add_argument(
            "--groups", metavar="COLUMN", help="rows that go together, as a person's or a query's"
        )
    else:
        group.add_argument(
            "--target", required=True, metavar="COLUMN", help="the true label or value"
        )
    group.add_argument("--weight", metavar="COLUMN", help="how much each row counts")
    group.add_argument(
        "--drop", action="append", default=[], metavar="COLUMN", help="ignore it; may be repeated"
    )
    group.add_argument(
        "--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, if it is in doubt"
    )
    return group


def add_alike(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--alike",
        choices=["merge", "keep"],
        help="whether labels such as Red and RED are one or two, if that is in doubt",
    )


def add_search(parser: Parser, methods: bool = True) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("search")
    if methods:
        group.add_argument(
            "--method", default="pep", help="pep (default), porss, sdp, caruana, reduce_error, ..."
        )
    add_objective(group)
    group.add_argument(
        "--time-limit", type=float, metavar="SECONDS", help="then take the best found so far"
    )
    return group


def add_objective(group: argparse._ActionsContainer) -> None:
    group.add_argument(
        "--objective",
        default="auto",
        help="the measure: auto (default), error, balanced_error, brier, log_loss, roc_auc, lift, "
        "mse, mae, pinball or ndcg",
    )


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
        action="append",
        help="the smaller model: .skops, .json or .ubj (XGBoost), .txt (LightGBM), .cbm "
        "(CatBoost), .pkl or .joblib; or the whole result, as .skprune. May be repeated",
    )
    add_trust(parser)
    add_columns(parser).add_argument(
        "--cv",
        type=folds,
        metavar="FOLDS",
        help="how rows are held out: a number, or time for rows in order of time",
    )
    group = parser.add_argument_group("budget (default: as small as the tolerance allows)")
    group.add_argument("--max-members", type=count, metavar="N", help="trees, rounds or models")
    group.add_argument("--max-nodes", type=count, metavar="N", help="tree nodes, leaves included")
    group.add_argument("--max-bytes", type=size, metavar="SIZE", help="when pickled, such as 200kB")
    group.add_argument("--max-flash", type=size, metavar="SIZE", help="of its C export, compiled")
    group.add_argument("--max-features", type=count, metavar="N", help="columns that it may read")
    group.add_argument(
        "--max-latency", type=seconds, metavar="TIME", help="for a row when compiled, such as 2us"
    )
    group.add_argument(
        "--tolerance",
        type=float,
        metavar="LOSS",
        help="the loss to give up, in --objective (default: 0.003, or 0.3 points of error; for "
        "regression 0.01, or 1%%)",
    )
    return group
