"""Rows that stay on a Dask cluster.

Work goes to the user's current scheduler as plain delayed calls, so a lost worker's share is
simply computed again. Dask is imported only once one of its collections has been passed in.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from skprune._base.optional import require
from skprune._base.typing import Array

_SUMMED_AT_ONCE = 8


def is_dask(collection: Any) -> bool:
    return hasattr(type(collection), "__dask_graph__")


@dataclass(frozen=True, eq=False)
class Partitions:
    """Delayed pieces, each with a run of the rows, and optionally a choice among those rows."""

    pieces: Sequence[Any]
    bounds: Array
    chosen: Array | None = None
    # The cluster drops what was sent to it once the client holds no reference.
    shipped: tuple[Any, ...] = ()

    @classmethod
    def of(cls, collection: Any, axis: int = 0) -> Partitions:
        """The non-empty pieces of a data frame, or of an array split along `axis` alone."""
        if hasattr(collection, "rechunk"):
            if np.isnan(collection.shape).any():
                collection = collection.copy().compute_chunk_sizes()
            whole = {other: -1 for other in range(collection.ndim) if other != axis}
            collection = collection.rechunk(whole)
            pieces, lengths = collection.to_delayed().ravel(), collection.chunks[axis]
        else:
            pieces = collection.to_delayed()
            lengths = _dask().compute(*(_dask().delayed(len)(piece) for piece in pieces))
        kept = np.flatnonzero(lengths)
        if not len(kept):
            raise ValueError("The Dask collection has no rows. It needs at least one.")
        return cls([pieces[index] for index in kept], np.cumsum([0, *np.array(lengths)[kept]]))

    def __len__(self) -> int:
        return int(self.bounds[-1]) if self.chosen is None else len(self.chosen)

    def map(self, function: Callable[[Any], Any]) -> Partitions:
        """Apply a function that keeps the rows. It is sent once, as it may hold a large model."""
        shipped = _dask().delayed([function], traverse=False, pure=False).persist()
        pieces = [shipped[0](piece) for piece in self.pieces]
        return replace(self, pieces=pieces, shipped=(*self.shipped, shipped))

    def take(self, rows: Array) -> Partitions:
        return replace(self, chosen=rows if self.chosen is None else self.chosen[rows])

    def gather(self, pick: Callable[[Any, Array], Any]) -> tuple[list[Any], Array]:
        """Fetch ``pick(piece, its chosen rows)`` from each piece that has any.

        Also returns the order that puts their rows, end to end, as they were chosen.
        """
        shares = list(self._shares())
        parts = _dask().compute(*(_dask().delayed(pick)(piece, own) for piece, own, _ in shares))
        return list(parts), np.argsort(np.concatenate([places for *_, places in shares]))

    def total(self, function: Callable[..., Any], extra: Callable[[Array], Any]) -> Any:
        """Sum ``function(piece, its chosen rows, extra(their places))`` on the cluster."""
        delayed = _dask().delayed
        terms = [
            delayed(function)(piece, own, delayed(extra(places), traverse=False))
            for piece, own, places in self._shares()
        ]
        while len(terms) > 1:
            starts = range(0, len(terms), _SUMMED_AT_ONCE)
            terms = [delayed(reduce)(add, terms[at : at + _SUMMED_AT_ONCE]) for at in starts]
        return terms[0].compute()

    def _shares(self) -> Iterator[tuple[Any, Array, Array]]:
        """Each piece, the chosen rows within it, and their places among all the chosen rows."""
        chosen = np.arange(len(self)) if self.chosen is None else self.chosen
        order = np.argsort(chosen, kind="stable")
        ends = np.searchsorted(chosen[order], self.bounds)
        for index, piece in enumerate(self.pieces):
            places = order[ends[index] : ends[index + 1]]
            if len(places):
                yield piece, (chosen[places] - self.bounds[index]).astype(np.int32), places


def _dask() -> Any:
    return require("dask", "dask")
