"""Lay out a report as text, and as the sections of a page."""

from __future__ import annotations

from importlib.util import find_spec
from typing import Any

from skprune.reporting import text as _text
from skprune.reporting.axes import page_axes
from skprune.reporting.curves import draw_calibration, draw_roc
from skprune.reporting.html import Html, element, figure, table

Table = tuple[list[str], list[list[str]]]

_MOST_PRINTED, _MOST_ON_PAGE = 12, 200
_STATES = {False: "LOST", None: "unclear", True: "kept"}
_UNCLEAR = "Unclear: it moved by more than is allowed, but these rows are too few to be sure."
_NO_LABELS = "Without labels, AUC and recall take the original's probabilities as the truth."


def printed(report: Any) -> str:
    parts = [*map(_text.paragraph, report.findings), _text.columns(*report.table())]
    parts += map(_text.paragraph, filter(None, [report.speed, *_agreement(report)]))
    if report.checks:
        parts.append(_text.columns(*_checks(report, _MOST_PRINTED)))
        parts += map(_text.paragraph, _check_notes(report, _MOST_PRINTED))
    return "\n\n".join(parts)


def headline_sections(report: Any) -> list[Html]:
    """The verdict, the sizes and losses, and what else is kept or lost."""
    is_sound = report.is_test and not report.lost and not report.interval[0] > 0
    verdict, *others = report.findings
    parts = [
        element("p", verdict, kind="verdict" if is_sound else "verdict warning"),
        *(element("p", finding) for finding in others),
        table(*report.table()),
        element(
            "p",
            f"Lower is better in every line. Times are for one row and for all {report.n_rows:,}, "
            "from Python, on the machine that wrote this page.",
            kind="note",
        ),
    ]
    parts += [element("p", report.speed)] if report.speed else []
    if needed := report.after.feature_list:
        title = element("summary", f"The {len(needed):,} features that it needs")
        parts.append(element("details", title, element("p", ", ".join(map(str, needed)))))
    changes = [element("p", line) for line in _agreement(report)]
    if report.checks:
        changes.append(table(*_checks(report, _MOST_ON_PAGE)))
        changes += (element("p", note, kind="note") for note in _check_notes(report, _MOST_ON_PAGE))
    return parts + ([element("h2", "What changes"), *changes] if changes else [])


def class_sections(report: Any) -> list[Html]:
    """The confusion matrices and, for two classes, the curves."""
    sides, parts = {"before": report.before, "after": report.after}, []
    if report.before.confusion is not None:
        matrices = [_confusion(name, own.confusion, report.classes) for name, own in sides.items()]
        parts += [
            element("h2", "Confusion matrices"),
            element(
                "p", "A line for each true class, and a column for each predicted.", kind="note"
            ),
            element("div", *matrices, kind="pair"),
        ]
    if all(own.curves is not None for own in sides.values()):
        parts.append(element("h2", "Ranking and calibration"))
        if find_spec("matplotlib") is None:
            return [*parts, element("p", "These curves need skprune's plot extra.", kind="note")]
        curves = {name: own.curves for name, own in sides.items()}
        roc, calibration = page_axes(), page_axes()
        draw_roc(roc, curves)
        draw_calibration(calibration, curves)
        figures = (
            figure(roc.figure, f"ROC curves for the class {report.classes[1]}: higher is better."),
            figure(calibration.figure, "Calibration: on the dotted line, probabilities come true."),
        )
        parts.append(element("div", *figures, kind="pair"))
    return parts


def _agreement(report: Any) -> list[str]:
    """Without labels it is in the verdict."""
    return (
        [] if report.agreement is None or report.rows == "unlabelled" else [str(report.agreement)]
    )


def _checks(report: Any, most: int) -> Table:
    """Where not all fit, those that are lost or fall most."""

    def concern(place: int) -> tuple[int, bool, float]:
        check = report.checks[place]
        rise = 0 if check.before is None else check.after - check.before
        return list(_STATES).index(check.kept), check.kind == "recall", rise

    shown = (
        report.checks[i] for i in sorted(sorted(range(len(report.checks)), key=concern)[:most])
    )
    rows = [[check.name, *check.figures, _STATES[check.kept]] for check in shown]
    return ["", "before", "after", ""], rows


def _check_notes(report: Any, most: int) -> list[str]:
    left_out = len(report.checks) - most
    notes = [f"{left_out:,} more are in report.checks."] if left_out > 0 else []
    guessed = report.rows == "unlabelled" and report.classes is not None
    doubted = any(check.kept is None for check in report.checks)
    if report.classes and any(check.kind == "threshold" for check in report.checks):
        notes.append(f"Thresholds are on the probability of class {report.classes[-1]}.")
    return notes + [_UNCLEAR] * doubted + [_NO_LABELS] * guessed


def _confusion(title: str, counts: list[list[float]], classes: list[Any]) -> Html:
    rows = [[label, *map(_text.cost_text, row)] for label, row in zip(classes, counts, strict=True)]
    for own, row in enumerate(rows, 1):
        row[own] = element("strong", row[own])
    return table([title, *classes], rows)
