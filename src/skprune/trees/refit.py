"""Refit all of a model's leaves together.

The unknowns are not the leaves but the step across each split: its left value less its right.
Penalising steps shrinks a leaf towards its parent, as in Agarwal and others, "Hierarchical
Shrinkage" (ICML 2022), and a subtree is cut by forgetting its steps. Refitting and cutting in turn
is from Ren and others, "Global Refinement of Random Forest" (CVPR 2015), who penalise the leaves.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from skprune._base.typing import Array
from skprune.losses.smooth import Loss, as_padded
from skprune.trees._passes import ascend, descend, gather, renumber, scatter
from skprune.trees.cutting import choose_nodes, families, places, tree_of_split
from skprune.trees.flat import Trees

# A split's penalty grows with the rows it parts, and falls with the step that it had at first.
_ROWS_POWER, _STEP_POWER, _LEAST_STEP = 0.25, 0.6, 0.6
# The most that one iteration moves a score. Newton's step can overshoot where the loss is flat.
_MOST_MOVE = 4.0


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows as the trees see them.

    Attributes
    ----------
    leaves : uint32 array of shape (trees, rows)
    truth : float32 array of shape (rows, columns)
    weights : float32 array of shape (rows,)
    """

    leaves: Array
    truth: Array
    weights: Array

    def moved(self, trees: Array, place: Array) -> Rows:
        leaves = np.empty((len(trees), len(self.weights)), np.uint32)
        renumber(self.leaves, trees, place, leaves)
        return replace(self, leaves=leaves)


@dataclass(frozen=True, eq=False)
class Steps:
    """A sum of trees, held as an offset and a step across each split.

    Attributes
    ----------
    trees : Trees
        The shape alone: its `value` has no columns.
    family : array of shape (splits, 3)
    share : array of shape (splits,)
        The part of a split's training weight that goes left.
    steps, prior, stiffness, importance : arrays of shape (splits, width)
        The penalty is ``stiffness * (steps - prior) ** 2 / 2``. `importance` multiplies a step's
        worth.
    offset : array of shape (columns,)
    worth : array of shape (splits,)
        About how much the loss would rise without each split.
    """

    trees: Trees
    loss: Loss
    family: Array
    share: Array
    steps: Array
    prior: Array
    stiffness: Array
    importance: Array
    offset: Array
    worth: Array

    @classmethod
    def of(cls, trees: Trees, loss: Loss, rows: Rows, importance: Array, trust: float) -> Steps:
        """Start from summed trees, whose own steps times `trust` are the prior.

        `importance` holds a number for each output.
        """
        family = families(trees)
        tree, value = tree_of_split(trees), trees.value.astype(np.float32)
        steps = as_padded(value[family[:, 1]] - value[family[:, 2]])
        cover = np.maximum(trees.cover, 1e-12)
        left, right = cover[family[:, 1]], cover[family[:, 2]]
        share = left / (left + right)
        parted = share * right / cover[trees.bounds[tree]] * len(rows.weights)
        sizes = np.einsum("ij,ij->i", steps, steps)
        relative = np.sqrt(sizes / (np.average(sizes, weights=parted) + 1e-30))
        stiffness = (parted.clip(0.1) / 10) ** _ROWS_POWER / (relative + _LEAST_STEP) ** _STEP_POWER
        weights = np.ones(loss.columns, np.float32)
        weights[: loss.n_outputs] = importance
        weights = weights[trees.column[tree], None] if steps.shape[1] == 1 else weights
        weights = np.broadcast_to(weights, steps.shape)
        mean = rows.weights @ rows.truth / rows.weights.sum()
        return cls(
            trees=replace(trees, value=np.empty((trees.n_nodes, 0))),
            loss=loss,
            family=family,
            share=share.astype(np.float32),
            steps=trust * steps,
            prior=trust * steps,
            stiffness=stiffness.astype(np.float32)[:, None] / np.sqrt(weights),
            importance=weights,
            offset=loss.scores(mean),
            worth=np.einsum("ij,ij,ij->i", steps, steps, weights) * parted,
        )

    def cut(
        self, most_nodes: int, most_members: int, whole: bool, *tables: Rows
    ) -> tuple[Steps, list[Rows]]:
        """The best part within the limits, and these rows with their new leaves."""
        keep = choose_nodes(self.trees, self.family, self.worth, most_nodes, most_members, whole)
        place, kept_trees = places(self.family, keep), np.flatnonzero(keep[self.trees.bounds[:-1]])
        splits = np.flatnonzero(keep[self.family[:, 1]])
        names = "share", "steps", "prior", "stiffness", "importance", "worth"
        kept = {name: getattr(self, name)[splits] for name in names}
        smaller = replace(
            self, trees=self.trees.keep(keep), family=place[self.family[splits]], **kept
        )
        return smaller, [rows.moved(kept_trees, place) for rows in tables]

    def node_values(self, steps: Array) -> Array:
        table = np.zeros((self.trees.n_nodes, steps.shape[1]), np.float32)
        descend(self.family, self.share, steps, table)
        return table

    def scores(self, rows: Rows) -> Array:
        return self._forwards(rows, self.steps, self.offset)

    def _forwards(self, rows: Rows, steps: Array, offset: Array) -> Array:
        scores = np.empty_like(rows.truth)
        scores[:] = offset
        gather(rows.leaves, self.trees.column, self.node_values(steps), scores)
        return scores

    def _backwards(self, rows: Rows, per_row: Array, of_left: Array, of_right: Array) -> Array:
        table = np.zeros((self.trees.n_nodes, self.steps.shape[1]), np.float32)
        scatter(rows.leaves, self.trees.column, per_row, table)
        sums = np.empty_like(self.steps)
        ascend(self.family, of_left, of_right, table, sums)
        return sums

    def refit(self, rows: Rows, penalty: float, iterations: int) -> Steps:
        """Lower the penalised loss by conjugate gradients, with one Newton step along each line."""
        loss, weights, ones = self.loss, rows.weights[:, None], np.ones_like(rows.weights)
        of_left, of_right = 1 - self.share, -self.share
        stiffness = np.float32(penalty) * self.stiffness
        steps, offset, scores = self.steps.copy(), self.offset.copy(), self.scores(rows)
        mean = loss.mean(scores)
        curvature = weights * loss.curvature(mean)
        diagonal = stiffness + self._backwards(rows, curvature, of_left**2, of_right**2)
        scale, offset_scale = 1 / diagonal, 1 / (ones @ curvature + 1)

        way, offset_way = np.zeros_like(steps), np.zeros_like(offset)
        last, offset_last, last_norm = way.copy(), offset_way.copy(), np.inf
        for _ in range(iterations):
            residuals = weights * (mean - rows.truth)
            slope, offset_slope = (
                self._backwards(rows, residuals, of_left, of_right),
                ones @ residuals,
            )
            slope += stiffness * (steps - self.prior)
            scaled, offset_scaled = scale * slope, offset_scale * offset_slope
            norm = _dot(slope, scaled) + _dot(offset_slope, offset_scaled)
            if norm < 1e-20:
                break
            # Polak and Ribiere's rule, which restarts by itself where the loss is not quadratic.
            memory = (norm - _dot(last, scaled) - _dot(offset_last, offset_scaled)) / last_norm
            way *= max(memory, 0.0)
            way -= scaled
            offset_way = max(memory, 0.0) * offset_way - offset_scaled
            last, offset_last, last_norm = slope, offset_slope, norm

            moves = self._forwards(rows, way, offset_way)
            bend = _dot(rows.weights, loss.curvature_along(mean, moves)) + _dot(
                stiffness * way, way
            )
            length = -(_dot(slope, way) + _dot(offset_slope, offset_way)) / max(bend, 1e-30)
            if loss.link != "identity":
                length /= max(1.0, abs(length) * float(np.abs(moves).max()) / _MOST_MOVE)
            steps += length * way
            offset += length * offset_way
            scores += length * moves
            mean = loss.mean(scores)

        # Dropping a step costs its diagonal if no other tree can make up for it, and only its
        # stiffness if they all can. The geometric mean of the two did better than either.
        cost = np.sqrt(stiffness * diagonal) * self.importance
        worth = np.einsum("ij,ij,ij->i", steps, steps, cost).astype(np.float64)
        return replace(self, steps=steps, offset=offset, worth=worth)

    def halfway_to(self, other: Steps) -> Steps:
        """The mean of two fits of the same trees."""
        names = "steps", "offset", "worth"
        return replace(self, **{n: (getattr(self, n) + getattr(other, n)) / 2 for n in names})


def _dot(a: Array, b: Array) -> float:
    # Not BLAS, whose sums depend on its number of threads.
    return float(np.einsum("i,i->", a.reshape(-1), b.reshape(-1)))
