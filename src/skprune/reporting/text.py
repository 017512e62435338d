"""Lay out numbers and tables as plain text."""

from collections.abc import Sequence
from math import isnan
from textwrap import fill

Row = Sequence[str]

_WIDTH = 88
_TIME_UNITS = (1, "s"), (1e-3, "ms"), (1e-6, "us")
_SHARES = ("error", "balanced_error", "weighted_error", "changed")
_LABELS = {"brier": "Brier", "mse": "MSE", "mae": "MAE", "roc_auc": "1 - AUC", "lift": "minus lift"}
_LABELS |= {"ndcg": "1 - NDCG", "pinball": "pinball loss", "changed": "decisions changed"}
_LABELS |= {"disorder": "1 - rank correlation", "drift": "squared gap"}
#: The names of the scores that rise as these losses fall.
SCORES = {"roc_auc": "AUC", "ndcg": "NDCG", "lift": "lift"}


def columns(header: Row, rows: Sequence[Row]) -> str:
    """A table with its first column set to the left, and the others to the right."""
    lines = [[printable(cell) for cell in line] for line in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "   ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip()
        for first, *rest in lines
    )


def paragraph(text: str) -> str:
    return fill(printable(text), _WIDTH, break_long_words=False, break_on_hyphens=False)


def printable(text: str) -> str:
    """`text` with its control characters spelled out, so that a terminal does not obey them."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def loss_label(name: str) -> str:
    return _LABELS.get(name, name.replace("_", " "))


def is_share(name: str) -> bool:
    """Whether a loss is a share of the rows, and so reads best as a percentage."""
    return name in _SHARES


def loss_text(name: str, value: float) -> str:
    if isnan(value):
        return ""
    if is_share(name):
        return f"{value:.2%}"
    return number(value, digits="#.4")


def number(value: float, sign: str = "", digits: str = ".3") -> str:
    return f"{value:{sign},.0f}" if 999.5 <= abs(value) < 1e7 else f"{value:{sign}{digits}g}"


def time_text(seconds: float) -> str:
    scale, unit = next((own for own in _TIME_UNITS if seconds >= own[0]), _TIME_UNITS[-1])
    return f"{seconds / scale:,.{2 if seconds < 10 * scale else 1}f} {unit}"


def cost_text(value: float) -> str:
    return f"{value:,.0f}" if value % 1 == 0 else f"{value:.4g}"


def spread(count: int, most: int, *kept: int) -> list[int]:
    """Up to `most` of the indices below `count`, evenly spaced, and with all of `kept`."""
    steps = min(count, most)
    return sorted(
        {round(step * (count - 1) / max(steps - 1, 1)) for step in range(steps)} | {*kept}
    )
