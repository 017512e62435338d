"""What a bagged model's training rows say of its members, each on the rows that it missed."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from skprune._base.typing import Array
from skprune.data.pool import Pool
from skprune.data.target import Target

_Z_95 = 1.645


class Spread(NamedTuple):
    """How the members that missed each row differ on it. Rows that few missed are masked.

    Attributes
    ----------
    variance : array of shape (rows,)
    loss : array of shape (rows,)
        The squared error of a mean of very many such members.
    harm : array of shape (members, rows)
        The product of a member's departure from the others and the others' residual.
    """

    variance: np.ma.MaskedArray
    loss: np.ma.MaskedArray
    harm: np.ma.MaskedArray

    @classmethod
    def of(cls, pool: Pool, target: Target) -> Spread:
        parts = [_of_block(pool.block(rows), target.values[rows]) for rows in pool.blocks()]
        return cls(*(np.ma.concatenate(own, axis=-1) for own in zip(*parts, strict=True)))

    def member_harms(self, weights: Array) -> Array:
        """Each member's mean harm, shrunk by how much of their spread is noise (James-Stein).

        Unless members clearly differ it is nothing: on noisy labels, a member that looks good has
        missed the easy rows, and so has learnt the misleading ones.
        """
        shares = ~np.ma.getmaskarray(self.harm) * weights
        terms = self.harm.filled(0) * shares / shares.sum(axis=1, keepdims=True).clip(1e-300)
        means, noise = terms.sum(axis=1), (terms**2).sum(axis=1).mean()
        if means.var() <= noise * (1 + _Z_95 * np.sqrt(2 / len(means))):
            return np.zeros(len(means))
        return (means - means.mean()) * (1 - noise / means.var())


def _of_block(pool: Pool, y: Array) -> tuple[np.ma.MaskedArray, ...]:
    block, unseen, rows = pool.read(), pool.read_out_of_bag(), np.arange(len(y))
    unseen = np.ones(block.shape[:2], bool) if unseen is None else unseen
    count = unseen.sum(axis=0).clip(2)
    truth = y[:, None] if pool.classes is None else np.eye(pool.n_classes)[y]
    if pool.kind == "votes":
        cells = (rows * pool.n_classes + block)[unseen]
        mean = np.bincount(cells, minlength=truth.size).reshape(truth.shape) / count[:, None]
        miss = mean - truth
        squares = 1 - 2 * mean[rows, block] + (mean**2).sum(axis=1)
        products = miss[rows, block] - (miss * mean).sum(axis=1)
    else:
        block = np.atleast_3d(block)
        mean = np.einsum("mi,mik->ik", unseen, block, dtype=float) / count[:, None]
        miss, gaps = mean - truth, block - mean
        squares, products = (
            np.einsum("mik,mik->mi", gaps, gaps),
            np.einsum("mik,ik->mi", gaps, miss),
        )
    scale = 0.5 if pool.n_classes == 2 else 1  # as the Brier score is scaled
    few = unseen.sum(axis=0) < 2
    variance = (squares * unseen).sum(axis=0) / (count - 1)
    harm = (products - squares / (count - 1)) * count / (count - 1) + variance / (count - 1)
    return (
        np.ma.masked_array(scale * variance, few),
        np.ma.masked_array(scale * ((miss**2).sum(axis=1) - variance / count), few),
        np.ma.masked_array(scale * harm, few | ~unseen),
    )
