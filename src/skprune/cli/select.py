"""skprune select."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any

from skprune.cli import _options
from skprune.cli._output import check_outputs, check_report, say, show, wrote
from skprune.reporting import text as _text

if TYPE_CHECKING:
    from skprune.data.front import Front, Point

HELP = "choose among models from a table of their predictions"
DESCRIPTION = """\
Choose a few models whose vote or mean does best. Each column of TABLE, apart from
the target, holds one model's predictions for rows that it was not trained on. The
models may come from anywhere: R, Weka, PyTorch."""
EXAMPLES = """\
  skprune select predictions.csv --target truth
  skprune select predictions.csv --target truth --drop id --max-members 5 --json
  skprune select valid.csv --target churned --positive yes --test test.csv --report r.html"""

_SIZES_PRINTED = 12
_COMBINED = {"votes": "majority vote", "probabilities": "mean probability", "values": "mean"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", metavar="TABLE", help="CSV, TSV or Parquet")
    columns = _options.add_columns(parser, model=False)
    columns.add_argument(
        "--kind",
        choices=list(_COMBINED),
        help="labels, probabilities of one of two classes, or regression (default: from the cells)",
    )
    columns.add_argument(
        "--positive",
        metavar="LABEL",
        help="the class that the probabilities are of (default: the second in sorted order)",
    )
    _options.add_alike(columns)
    search = _options.add_search(parser)
    search.add_argument("--max-members", type=_options.count, metavar="N", help="keep at most N")
    _options.add_running(search)
    _options.add_output(parser)


def run(args: argparse.Namespace) -> int:
    check_outputs([args.report], [args.table, args.test])
    check_report(args.report)
    from skprune import select
    from skprune.cli._predictions import read_predictions
    from skprune.reporting import html as _html

    rows = read_predictions(args.table, args)
    test = None if args.test is None else read_predictions(args.test, args, like=rows)
    say(
        args,
        f"Searching the {rows.pool.kind} of {len(rows.names):,} models on {len(rows.y):,} rows.",
    )
    front = select(
        rows.pool,
        rows.y,
        method=args.method,
        objective=args.objective,
        sample_weight=rows.sample_weight,
        time_limit=args.time_limit,
        progress=not args.quiet,
        n_jobs=args.jobs,
        random_state=args.seed,
    )
    if args.max_members is not None and front.costs[0] > args.max_members:
        raise ValueError(
            f"The smallest subset that {front.method} found has {front.costs[0]:g} members. Raise "
            "--max-members, or use another --method."
        )
    point = front.pick(args.max_members)
    report = None
    if test is not None:  # only this needs scikit-learn, which takes a second to import
        from skprune.cli._tested import compare_subset

        report = compare_subset(point, rows, test, args.objective)
    headline = (
        f"Keep {len(point.members):,} of {len(rows.names):,} models, and take their "
        f"{_COMBINED[rows.pool.kind]}:"
    )
    caveat = "The search loss flatters. For accuracy, pass other rows with --test."
    if args.report is not None:
        from skprune.plots.pages import selection_page

        kept = _html.element("p", f"{headline} {', '.join(_kept(point, rows.names))}.")
        scores = _html.element("p", caveat, kind="note") if report is None else report._repr_html_()
        data = rows.pool, rows.y, rows.sample_weight
        page = selection_page(front, point, rows.names, *data, _html.join([kept, scores]))
        _html.save(page, args.report)
    record = _record(point, rows.names) | {
        "kind": rows.pool.kind,
        "classes": rows.pool.classes,
        "method": front.method,
        "objective": front.objective,
        "front": [_record(each, rows.names) for each in front],
        "report": None if report is None else report.to_dict(),
    }
    listed = "\n  ".join([headline, *map(_text.printable, _kept(point, rows.names))])
    return show(args, record, listed, _table(front, point), report or caveat, wrote(args.report))


def _kept(point: Point, names: list[str]) -> list[str]:
    repeats = point.weights[point.members]
    return [
        names[member] + ("" if times == 1 else f" (x{times:g})")
        for member, times in zip(point.members, repeats, strict=True)
    ]


def _record(point: Point, names: list[str]) -> dict[str, Any]:
    return {
        "members": [names[member] for member in point.members],
        "weights": point.weights[point.members],
        "search_loss": point.loss,
    }


def _table(front: Front, chosen: Point) -> str:
    shown = (front[i] for i in _text.spread(len(front), _SIZES_PRINTED, front.points.index(chosen)))
    rows = [
        (
            "chosen" if point is chosen else "",
            f"{len(point.members):,}",
            _text.loss_text(front.objective, point.loss),
        )
        for point in shown
    ]
    return _text.columns(("", "members", f"search {_text.loss_label(front.objective)}"), rows)
