"""Match the spellings in a table to known labels or categories, and to each other."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from decimal import Decimal, InvalidOperation
from typing import Any
from unicodedata import normalize

import pandas as pd

_TRUTHS = {"true": Decimal(1), "false": Decimal(0)}
_ANSWERS = {"yes", "no", "y", "n", "true", "false"}


def spellings(cells: pd.Series, known: Iterable[Any]) -> dict[Any, Any]:
    """Which of `known` each distinct cell stands for. Cells that match none are left out.

    The same spelling always matches, and so does another letter case, unless that is all that
    tells two of `known` apart. Another spelling of the same number, as ``1.0`` is of ``1``, matches
    where just one label has that value, unless the label is text that the cells also spell in some
    other way: then the difference may be meant.
    """
    labels = [label for label in known if pd.notna(label)]
    caseless = len(set(map(_caseless, labels))) == len(set(map(_as_it_looks, labels)))
    look: Callable[[Any], str] = _caseless if caseless else _as_it_looks
    exact, alike = {label: label for label in labels}, {look(label): label for label in labels}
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
        cell: exact.get(cell, alike.get(look(cell), by_value.get(value_of(cell)))) for cell in found
    }
    return {cell: label for cell, label in matched.items() if label is not None}


def respellings(
    cells: pd.Series, alike: str | None
) -> tuple[dict[str, str], tuple[str, str] | None]:
    """With no model to ask: the commonest spelling of each text, and a pair that is in doubt.

    ``Yes`` is ``yes``, and ``1.0`` is ``1`` unless a ``01`` shows them to be codes. ``hId`` is no
    way to type ``hid``, so case counts in its column. ``Co`` and ``CO`` could be one thing or two:
    `alike` says whether to "merge" or "keep" such pairs.
    """
    if alike not in (None, "merge", "keep"):
        raise ValueError(f"alike must be 'merge' or 'keep'; got {alike!r}.")
    texts = [cell for cell in cells.value_counts().index if isinstance(cell, str)]
    codes = any(re.fullmatch(r"0\d+", text) for text in texts)
    commonest: dict[str, str] = {}
    merged = {
        text: commonest.setdefault(_caseless(text if codes else _whole(text)), text)
        for text in texts
    }
    merged = {text: usual for text, usual in merged.items() if text != usual}
    cased = {
        text: usual
        for text, usual in merged.items()
        if _as_it_looks(text) != _as_it_looks(usual)
        and value_of(text) is None
        and _caseless(text) not in _ANSWERS
    }
    if alike == "keep":
        return {}, None
    if alike == "merge" or not cased:
        return merged, None
    meant = not all(map(_is_typed, [*cased, *cased.values()]))
    sure = {text: usual for text, usual in merged.items() if text not in cased}
    return sure, None if meant else next(iter(cased.items()))


def _is_typed(text: str) -> bool:
    return text in (text.lower(), text.upper(), text.capitalize(), text.title())


def _whole(text: str) -> str:
    return re.sub(r"^(-?\d+)(\.0+|,00?)$", r"\1", text)


def _as_it_looks(text: Any) -> str:
    """The same for texts that differ only in their kinds of space, or in how accents are stored."""
    return " ".join(normalize("NFC", str(text)).split())


def _caseless(text: Any) -> str:
    return _as_it_looks(text).casefold()


def loose_name(name: Any) -> str:
    """A column's name without its case. LightGBM stores a space in one as an underscore."""
    return _caseless(str(name).replace("_", " "))


def value_of(label: Any) -> Decimal | None:
    """The number that a label spells, with no rounding, or None."""
    text = str(label).strip().lower().replace("\u2212", "-")
    whole, _, fraction = text.partition(",")
    if fraction and len(fraction) != 3:  # three digits could be thousands
        text = f"{whole}.{fraction}"
    try:
        value = _TRUTHS[text] if text in _TRUTHS else Decimal(text)
    except InvalidOperation:
        return None
    return value if value.is_finite() and "_" not in text else None


def sorted_labels(labels: Iterable[Any]) -> list[Any]:
    """Numbers go by value, so that the order is that of the classes in Python."""

    def key(label: Any) -> tuple[Any, ...]:
        value = value_of(label)
        return value is None, value or 0, str(label)

    return sorted(labels, key=key)
