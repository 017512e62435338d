"""Recognise a booster's training rows by the weight that it recorded in each leaf.

Fresh rows fill the leaves in the recorded proportions only up to the noise of two independent
samples. Rows that share a good part of the training set, in any order, come closer than that.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import optimize, sparse, special

from skprune._base.typing import Array, Rows
from skprune.data.pool import Pool
from skprune.data.target import Target
from skprune.models.overlap import MOST_CHANCE, covers
from skprune.objectives import MSE, Objective

_MOST_SAMPLED_ROWS = 500
# Fresh rows give a dispersion of about 1. A finding must be well below this, not merely below 1.
_LEAST_FRESH_DISPERSION = 0.9


@dataclass(frozen=True, eq=False)
class Record:
    """What some trees recorded in training, and how other rows would add to it.

    Attributes
    ----------
    cover : array of shape (cells,)
        The weight in each cell, which is usually a leaf.
    tree : array of shape (cells,)
    visit : callable
        For some rows, each one's cell in each tree and what it adds there, as (trees, rows).
    """

    cover: Array
    tree: Array
    visit: Callable[[Rows], tuple[Array, Array]]


def is_training_set(
    record: Record, pool: Pool, target: Target, objective: Objective | None
) -> bool:
    """Whether the rows hold much of the training set, or are a large part of it."""
    ratio = _rows_per_recorded_row(record, len(target))
    if not _fills_as_recorded(record, pool, target, ratio):
        return False
    # Fresh points of a grid also come close, but late rounds that fit noise do not help them.
    if pool.classes is not None or ratio > 1.2:
        return True
    rows = _sample(pool.n_rows, 4 * _MOST_SAMPLED_ROWS)
    part, rounds = pool.take(rows).loaded(), np.arange(pool.n_members)
    early, whole = (
        (objective or MSE()).loss(target.take(rows), part.combine(rounds < share * len(rounds)))
        for share in (0.5, 1)
    )
    return whole <= early


def _fills_as_recorded(record: Record, pool: Pool, target: Target, ratio: float) -> bool:
    # Class weights are not stored, so the weight of each class is fitted.
    group = np.zeros(len(target), np.intp) if target.classes is None else target.values
    n_groups = int(group.max()) + 1
    sums, squares = np.zeros((2, len(record.cover), n_groups))
    arrived = np.zeros(len(record.cover), np.intp)
    for rows in pool.blocks():
        cells, amounts = record.visit(rows)
        arrived += np.bincount(cells.ravel(), minlength=len(arrived))
        at = (cells * n_groups + group[rows]).ravel()
        sums += np.bincount(at, amounts.ravel(), sums.size).reshape(sums.shape)
        squares += np.bincount(at, amounts.ravel() ** 2, sums.size).reshape(sums.shape)
    if covers(_as_counts(record, arrived, sums.sum(axis=1)), same_size=False):
        return True
    known = (record.cover > 0) & (np.bincount(record.tree, record.cover > 0)[record.tree] > 1)
    if not known.any():
        return False
    cover, tree = record.cover[known], record.tree[known]
    sums, squares = sums[known], squares[known]
    scale = optimize.nnls(sums / np.sqrt(cover)[:, None], np.sqrt(cover))[0]
    variance = squares @ scale**2
    # A tree's total is no evidence, so it takes one cell's worth of noise away.
    noise = (variance / cover - variance / np.bincount(tree, cover)[tree]).sum()
    if noise <= 0:
        return False
    dispersion = ((sums @ scale - cover) ** 2 / cover).sum() / noise
    dispersion /= 1 + ratio
    if dispersion > _LEAST_FRESH_DISPERSION:
        return False
    freedom = _freedom(record, known, scale[group]) - n_groups
    if freedom < 1:
        return False
    chance = special.chdtr(freedom, freedom * dispersion / _LEAST_FRESH_DISPERSION)
    return bool(chance < MOST_CHANCE)


def _as_counts(record: Record, arrived: Array, sums: Array) -> Iterator[tuple[Array, Array]]:
    """Each tree's record in rows, and a cell for each row, in the form that `covers` takes."""
    each = np.divide(sums, arrived, out=np.full(len(sums), 1e-9), where=sums > 0)
    recorded = np.floor(record.cover / each + 0.01)
    for tree in range(record.tree[-1] + 1):
        own = record.tree == tree
        if recorded[own].any():
            yield recorded[own], np.arange(np.count_nonzero(own)).repeat(arrived[own])


def _rows_per_recorded_row(record: Record, n_rows: int) -> float:
    """The record's noise over the rows' own. It is unknown, and so 0, if rows were weighted."""
    _, amounts = record.visit(_sample(n_rows, 32))
    counts = record.cover[record.tree == 0] / amounts[0].min()
    whole = counts.sum() >= 1 and np.allclose(counts, counts.round(), rtol=1e-5, atol=0)
    return n_rows / counts.sum() if whole else 0.0


def _sample(n_rows: int, most: int) -> Array:
    return np.random.default_rng(0).permutation(n_rows)[:most]


def _freedom(record: Record, known: Array, row_scale: Array) -> float:
    """How many independent cells the trees amount to (Satterthwaite's approximation)."""
    rows = _sample(len(row_scale), _MOST_SAMPLED_ROWS)
    cells, amounts = record.visit(rows)
    terms = amounts * row_scale[rows] / np.sqrt(np.where(known, record.cover, np.inf))[cells]
    places = np.tile(np.arange(len(rows)), len(cells)), cells.ravel()
    by_row = sparse.csr_array((terms.ravel(), places), (len(rows), len(known)))
    products = (by_row @ by_row.T).toarray()
    products -= products.mean(axis=0)
    products -= products.mean(axis=1)[:, None]
    own = products.diagonal()
    squares = (products**2).sum() - (own @ own) * (1 - len(rows) / len(row_scale))
    return float(own.sum() ** 2 / squares) if squares > 0 else 0.0
