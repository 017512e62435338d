"""The steps that `prune` and `compress` share, from the model's file to the printed report."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import Any

from skprune.cli._labelled import read_labelled
from skprune.cli._output import check_outputs, check_report, say, show, working, wrote
from skprune.data.rows import spread_rows
from skprune.io.model_files import check_format, format_of, load_model, save_model
from skprune.reporting.report import Report
from skprune.reporting.subject import Subject
from skprune.result import Result
from skprune.sizing.budget import Budget

_TIMED_ROWS = 10_000


def shrink(args: Namespace, verb: Callable[..., Result], step: str, **options: Any) -> int:
    """Everything that can be refused is looked at before `verb` starts."""
    validation, alternatives = (
        getattr(args, "validation", None),
        getattr(args, "alternatives", False),
    )
    budget = Budget.of(args)
    check_outputs([args.out, args.report], [args.model, args.table, args.test, validation])
    format_of(args.out)
    check_report(args.report)
    if alternatives and args.test is None:
        raise ValueError("--alternatives compares accuracy, so it needs --test.")
    with working():
        model = load_model(args.model, trust=args.trust)
        check_format(model, args.out)
        rows = read_labelled(model, args.table, args)
        test = None if args.test is None else read_labelled(model, args.test, args, main=False)
        if test is not None:
            Subject(model).predictor.predict(test.X)  # only the model knows all that it refuses
        if validation is not None:
            held = read_labelled(model, validation, args, main=False)
            options["validation"] = held.X, held.y
        say(args, step)
        result = verb(
            model,
            rows.X,
            rows.y,
            **{name: value for name, value in budget.arguments.items() if value is not None},
            **options,
            sample_weight=rows.sample_weight,
            groups=rows.groups,
            progress=not args.quiet,
            n_jobs=args.jobs,
            random_state=args.seed,
        )
        save_model(result.model, args.out)
        measure = result.report if args.report is None else partial(result.to_html, args.report)
        if test is None:
            report = measure(spread_rows(rows.X, _TIMED_ROWS)[1])
        else:
            report = measure(
                test.X, test.y, sample_weight=test.sample_weight, alternatives=alternatives
            )
    hint = " Pass them with --test." if test is None else ""
    record = _record(args, result, report)
    return show(args, record, result, f"{report}{hint}", wrote(args.out, args.report))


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
        "output": args.out,
        "members": result.members,
        "n_nodes": result.n_nodes,
        "n_bytes": result.n_bytes,
        "cost": result.front.cost,
        "objective": result.front.objective,
        "held_out_metric": None if held is None else held.metric,
        "front": front,
        "report": report.to_dict(),
    }
