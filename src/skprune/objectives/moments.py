"""Products of the members' residuals. They add up over rows, so rows are read in blocks."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from skprune._base.jit import kernel, popcount
from skprune._base.limits import check_memory
from skprune._base.typing import Array
from skprune.data.lazy import pack_words
from skprune.data.pool import Pool
from skprune.data.target import Target

# Matrices alive at once: one a fold, and those being added up or searched.
_COPIES = 10


@dataclass(frozen=True, eq=False)
class Moments:
    """Weighted sums over some rows.

    Attributes
    ----------
    products : array of shape (members, members)
        Of each pair's residuals. Out of bag, only rows that neither member saw take part.
    support : float or array of shape (members, members)
        The weight of the rows behind each product.
    weight, squared_weight : float
        The sum of the rows' weights, and of their squares.
    """

    products: Array
    support: Array | float
    weight: float
    squared_weight: float

    def __add__(self, other: Moments) -> Moments:
        return Moments(
            self.products + other.products,
            self.support + other.support,
            self.weight + other.weight,
            self.squared_weight + other.squared_weight,
        )

    @classmethod
    def of(cls, pool: Pool, target: Target, n_jobs: int | None = None) -> Moments:
        check_memory(
            _COPIES * 8 * pool.n_members**2,
            f"The Gram matrices of {pool.n_members:,} members",
            "Search the members in parts.",
        )
        return pool.total(_of_block, target, n_jobs)

    def gram(self) -> Array:
        """The products, scaled to what all the rows would give."""
        if np.ndim(self.support) == 0:
            return self.products
        # A pair with no row in common gets the typical product.
        known = np.asarray(self.support) > 0
        means = self.products / np.where(known, self.support, 1)
        same = np.eye(len(means), dtype=bool)
        for cells in (same, ~same):
            if (cells & known).any():
                means[cells & ~known] = means[cells & known].mean()
        return means * self.weight


def _of_block(pool: Pool, target: Target) -> Moments:
    block, unseen, weights = pool.read(), pool.read_out_of_bag(), target.weights
    if pool.kind == "votes" and unseen is not None:
        block = np.where(unseen, block, target.values.astype(block.dtype))
    if pool.kind == "votes" and pool.n_classes > 2:
        products = np.zeros((pool.n_members, pool.n_members))
        scratch = np.empty((2, pool.n_members + 1), np.uint32)
        _add_vote_products(np.ascontiguousarray(block.T), target.values, weights, scratch, products)
        products += np.tril(products, -1).T
    elif pool.kind == "votes":
        products = weighted_products(block != target.values, target.sample_weight)
    else:
        residuals = _residuals(block, target)
        if unseen is not None:
            residuals *= unseen[:, :, None]
        products = weighted_products(residuals, target.sample_weight)
    support = weights.sum() if unseen is None else weighted_products(unseen, target.sample_weight)
    return Moments(products, support, float(weights.sum()), float(weights @ weights))


def _residuals(block: Array, target: Target) -> Array:
    """Prediction minus truth, of shape (members, rows, columns)."""
    if block.ndim == 2:
        return (block - target.values)[:, :, None]
    if block.shape[2] == 2:  # the other column mirrors this one
        return np.subtract(block[:, :, 1], target.values, dtype=np.float64)[:, :, None]
    return block - np.eye(block.shape[2])[target.values]


def weighted_products(columns: Array, weights: Array | None) -> Array:
    if weights is None and columns.dtype == bool:
        products = np.empty((len(columns), len(columns)))
        _count_common_bits(pack_words(columns), products)
        return products
    if weights is not None:
        columns = np.atleast_3d(columns) * np.sqrt(weights)[:, None]
    flat = columns.reshape(len(columns), -1)
    return flat @ flat.T


@kernel
def _count_common_bits(words: Array, counts: Array) -> None:
    for one in range(len(words)):
        for other in range(one + 1):
            count = 0
            for word in range(words.shape[1]):
                count += popcount(words[one, word] & words[other, word])
            counts[one, other] = counts[other, one] = count


@kernel
def _add_vote_products(
    by_row: Array, truth: Array, weights: Array, wrong: Array, products: Array
) -> None:
    """Fill the lower triangle. Two wrong votes have product 2 if they agree, and otherwise 1."""
    for row in range(len(truth)):
        n_wrong, weight = 0, weights[row]
        for member in range(by_row.shape[1]):
            wrong[0, n_wrong], wrong[1, n_wrong] = member, by_row[row, member]
            n_wrong += by_row[row, member] != truth[row]
        for one in range(n_wrong):
            member, vote = wrong[0, one], wrong[1, one]
            for other in range(one + 1):
                products[member, wrong[0, other]] += weight * (1 + (wrong[1, other] == vote))
