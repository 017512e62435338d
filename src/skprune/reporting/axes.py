"""What the plots share."""

from typing import Any

from skprune._base.optional import require
from skprune.reporting.text import printable

BLUE, ORANGE, GREY, INK = "#1f6fb2", "#d95f02", "#8a939e", "#1c2430"
_LONGEST_LABEL = 40


def axes(ax: Any = None, size: tuple[float, float] | None = None) -> Any:
    """`ax`, or the axes of a new pyplot figure."""
    if ax is not None:
        return ax
    return require("matplotlib.pyplot", "plot").subplots(figsize=size, layout="constrained")[1]


def literal(text: Any) -> str:
    """A user's text as a short label that matplotlib draws as it is, and not as mathematics."""
    label = printable(str(text))
    if len(label) > _LONGEST_LABEL:
        label = f"{label[: _LONGEST_LABEL - 12]}...{label[-9:]}"
    return label.replace("$", r"\$")


def tidy(ax: Any) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis="y", color="#e6e9ed")
    ax.set_axisbelow(True)


def page_axes(width: float = 4.2, height: float = 3.4) -> Any:
    """Axes that pyplot does not know of, so that no window opens and a notebook shows nothing.

    At the default size their text is still legible on a phone.
    """
    figure = require("matplotlib.figure", "plot").Figure((width, height), layout="constrained")
    return figure.subplots()
