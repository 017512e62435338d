"""Arrays with members on axis 0 whose rows are computed, picked or unpacked on demand."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from skprune._base.threads import thread_map
from skprune._base.typing import Array, Rows


@dataclass(frozen=True)
class LazyRows:
    """An array with members on axis 0, whose rows are computed when they are asked for.

    `in_memory` says that `read` is cheap, so that there is no gain in keeping what it returns.
    """

    shape: tuple[int, ...]
    read: Callable[[Rows], Array]
    in_memory: bool = False


def read_rows(source: Array | LazyRows, rows: Rows) -> Array:
    if isinstance(source, LazyRows):
        return source.read(rows)
    return source[:, rows] if isinstance(rows, slice) else source.take(rows, axis=1)


def read_whole(source: LazyRows, blocks: Sequence[slice], n_jobs: int | None) -> Array:
    """All the rows in one array, read a block at a time on threads."""
    whole: Array | None = None
    for rows, part in zip(blocks, thread_map(source.read, blocks, n_jobs), strict=True):
        if part.shape == source.shape:
            return part
        whole = np.empty(source.shape, part.dtype) if whole is None else whole
        whole[:, rows] = part
    assert whole is not None
    return whole


def view_rows(source: Array | LazyRows, chosen: Array) -> LazyRows:
    shape = (source.shape[0], len(chosen), *source.shape[2:])
    in_memory = not isinstance(source, LazyRows) or source.in_memory
    return LazyRows(shape, partial(_read_among, source, chosen), in_memory)


def from_bits(bits: Array, n_rows: int) -> LazyRows:
    """Zeros and ones that `numpy.packbits` packed along axis 1."""
    return LazyRows((len(bits), n_rows), partial(_unpack, bits, n_rows), in_memory=True)


def pack_words(flags: Array) -> Array:
    """Booleans of shape (members, rows), 64 rows to a word and padded with zeros."""
    words = np.zeros((len(flags), -(-flags.shape[1] // 64)), np.uint64)
    packed = np.packbits(flags, axis=1)
    words.view(np.uint8)[:, : packed.shape[1]] = packed
    return words


def as_indices(rows: Rows, n_rows: int) -> Array:
    return np.arange(*rows.indices(n_rows)) if isinstance(rows, slice) else rows


def _read_among(source: Array | LazyRows, chosen: Array, rows: Rows) -> Array:
    return read_rows(source, chosen[rows])


def _unpack(bits: Array, n_rows: int, rows: Rows) -> Array:
    rows = as_indices(rows, n_rows)
    return bits.take(rows >> 3, axis=1) >> (7 - (rows & 7)).astype(np.uint8) & 1
