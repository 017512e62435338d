"""Match the spellings in a table to known labels or categories."""

from collections import Counter
from collections.abc import Iterable
from decimal import Decimal, InvalidOperation
from typing import Any
from unicodedata import normalize

import pandas as pd

_TRUTHS = {"true": Decimal(1), "false": Decimal(0)}


def spellings(cells: pd.Series, known: Iterable[Any]) -> dict[Any, Any]:
    """Which of `known` each distinct cell stands for. Cells that match none are left out.

    The same spelling always matches. Another spelling of the same number, as ``1.0`` is of ``1``,
    matches where just one label has that value, unless the label is text that the cells also spell
    in some other way: then the difference may be meant.
    """
    labels = [label for label in known if pd.notna(label)]
    exact, alike = (
        {label: label for label in labels},
        {_as_it_looks(label): label for label in labels},
    )
    found = cells.dropna().unique().tolist()
    ways, owners = Counter(map(value_of, found)), Counter(map(value_of, labels))
    by_value: dict[Decimal | None, Any] = {
        value: label
        for label in labels
        if (value := value_of(label)) is not None
        and owners[value] == 1
        and (ways[value] == 1 or not isinstance(label, str))
    }
    matched = {
        cell: exact.get(cell, alike.get(_as_it_looks(cell), by_value.get(value_of(cell))))
        for cell in found
    }
    return {cell: label for cell, label in matched.items() if label is not None}


def _as_it_looks(text: Any) -> str:
    """The same for texts that differ only in their kinds of space, or in how accents are stored."""
    return " ".join(normalize("NFC", str(text)).split())


def loose_name(name: str) -> str:
    """A column's name without its case. LightGBM stores a space in one as an underscore."""
    return _as_it_looks(name.replace("_", " ")).casefold()


def value_of(label: Any) -> Decimal | None:
    """The number that a label spells, with no rounding, or None."""
    text = str(label).strip().lower()
    whole, _, fraction = text.partition(",")
    if fraction and len(fraction) != 3:  # three digits could be thousands
        text = f"{whole}.{fraction}"
    try:
        value = _TRUTHS[text] if text in _TRUTHS else Decimal(text)
    except InvalidOperation:
        return None
    return value if value.is_finite() and "_" not in text else None
