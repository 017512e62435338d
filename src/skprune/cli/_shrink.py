"""The steps that `prune` and `compress` share, from the model's file to the printed report."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import Any

from sklearn.model_selection import TimeSeriesSplit

from skprune.cli._labelled import read_labelled
from skprune.cli._output import check_outputs, check_report, say, show, working, wrote
from skprune.data.rows import spread_rows
from skprune.io.features import features_of
from skprune.io.model_files import (
    check_format,
    check_labels_fit,
    format_of,
    load_model,
    model_in,
    save_model,
)
from skprune.models import Predictor, unwrap
from skprune.reporting.report import Report
from skprune.result import Result
from skprune.sizing.budget import Budget

_TIMED_ROWS = 10_000


def shrink(args: Namespace, verb: Callable[..., Result], step: str, **options: Any) -> int:
    """Everything that can be refused is looked at before `verb` starts."""
    validation, alternatives = (
        getattr(args, "validation", None),
        getattr(args, "alternatives", False),
    )
    options |= Budget.of(args).arguments | {"time_limit": args.time_limit, "cv": _splitter(args.cv)}
    options["objective"] = None if args.objective == "auto" else args.objective
    check_outputs([*args.out, args.report], [args.model, args.table, args.test, validation])
    whole = [name for name in args.out if format_of(name).library == "skprune.result"]
    check_report(args.report)
    if alternatives and args.test is None:
        raise ValueError("--alternatives compares accuracy, so it needs --test.")
    with working():
        model = model_in(load_model(args.model, trust=args.trust))
        for name in (name for name in args.out if name not in whole):
            _check_output(model, options.get("into"), name)
        rows = read_labelled(model, args.table, args)
        test = None if args.test is None else read_labelled(model, args.test, args, main=False)
        if test is not None:
            Predictor(model).predict(test.X)  # only the model knows all that it refuses
        if validation is not None:
            held = read_labelled(model, validation, args, main=False)
            weights = () if held.sample_weight is None else (held.sample_weight,)
            options["validation"] = held.X, held.y, *weights
        say(args, step)
        result = verb(
            model,
            rows.X,
            rows.y,
            **{name: value for name, value in options.items() if value is not None},
            sample_weight=rows.sample_weight,
            groups=rows.groups,
            progress=not args.quiet,
            n_jobs=args.jobs,
            random_state=args.seed,
        )
        for name in args.out:
            save_model(result if name in whole else result.model, name)
        measure = result.report if args.report is None else partial(result.to_html, args.report)
        if test is None:
            report = measure(spread_rows(rows.X, _TIMED_ROWS)[1])
        else:
            report = measure(
                test.X,
                test.y,
                sample_weight=test.sample_weight,
                groups=test.groups,
                alternatives=alternatives,
            )
    hint = " Pass them with --test." if test is None else ""
    record = _record(args, result, report)
    return show(args, record, result, f"{report}{hint}", wrote(*args.out, args.report))


def _splitter(cv: tuple[bool, int] | None) -> Any:
    return cv and (TimeSeriesSplit(cv[1]) if cv[0] else cv[1])


def _check_output(model: Any, into: str | None, name: str) -> None:
    """Refuse a format that will not hold the smaller model."""
    library = format_of(name).library
    if into is None or library is None:
        check_format(model, name)
        return
    wanted = features_of(model)
    if into != library:
        raise ValueError(f"{name} names {library}'s format, not that of --into {into}. Use .skops.")
    if unwrap(model).layers or wanted.categories or not wanted.numeric:
        raise ValueError(
            f"{name} cannot hold the steps around the trees, such as those that read text. Save "
            "it as .skops."
        )
    check_labels_fit(Predictor(model).classes, name)


def _record(args: Namespace, result: Result, report: Report) -> dict[str, Any]:
    held, candidates = result.held_out, result.candidates
    front = [
        {
            "cost": point.cost,
            "n_members": len(point.members),
            "n_nodes": candidates.n_nodes(index),
            "search_loss": point.loss,
            "held_out_loss": None if held is None else held.losses[index],
            "chosen": index == result.index,
        }
        for index, point in enumerate(candidates.points)
    ]
    return {
        "output": args.out[0],
        "members": result.members,
        "n_nodes": result.n_nodes,
        "n_bytes": result.n_bytes,
        "cost": result.front.cost,
        "objective": result.front.objective,
        "held_out_metric": None if held is None else held.metric,
        "front": front,
        "report": report.to_dict(),
    }
