"""The names of categories, which XGBoost stores from 3.1 on.

Until 3.4 it counts their offsets in characters, and keeps only that many bytes. So where names
have accents, the last ones are cut short.
"""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np

_COUNTS_BYTES = [3, 4]


class CutName(str):
    """A category of which a model's file has kept only the length and the `start`."""

    start: str

    def __new__(cls, filled: str, start: str = "") -> CutName:
        name = super().__new__(cls, filled)
        name.start = start
        return name

    def fits(self, cell: Any) -> bool:
        return len(str(cell)) == len(self) and str(cell).startswith(self.start)


def labels_in(stored: dict[str, Any], version: list[int]) -> list[Any]:
    """One feature's categories."""
    if "offsets" not in stored:
        return list(stored["values"])
    content, spans = _content(stored), pairwise(stored["offsets"])
    if version >= _COUNTS_BYTES:
        return [content[start:end].decode(errors="replace") for start, end in spans]
    # Each accent has cost the last names a byte. Any filling gives XGBoost the same bytes again.
    text = content.decode(errors="ignore")
    tail = content[len(text.encode()) :]
    partial = [(tail + byte * 3).decode(errors="ignore")[:1] for byte in (b"\xa0", b"\x90")]
    filled = (
        text + max(partial) + "".join(chr(0xF0000 + n) for n in range(len(content) - len(text)))
    )
    return [
        text[start:end] if end <= len(text) else CutName(filled[start:end], text[start:end])
        for start, end in spans
    ]


def are_stored(categories: Any, stored: dict[str, Any]) -> bool:
    """Whether a frame has just the categories of training, as far as those were kept."""
    if "offsets" not in stored or not all(isinstance(name, str) for name in categories):
        return False
    same_lengths = list(map(len, categories)) == np.diff(stored["offsets"]).tolist()
    return same_lengths and "".join(categories).encode().startswith(_content(stored))


def _content(stored: dict[str, Any]) -> bytes:
    return bytes(byte % 256 for byte in stored["values"])
