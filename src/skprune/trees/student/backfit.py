"""Refit one tree at a time, which lets each keep to constraints that a joint step would break."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from skprune._base.jit import kernel
from skprune._base.typing import Array
from skprune.losses.smooth import MULTINOMIAL, SQUARED
from skprune.trees.student.model import Lesson, Student, Tree, combine
from skprune.trees.student.slopes import fill_slopes, sum_by_leaf

# Newton's step overshoots where the loss is flat.
_MOST_STEP = 2.0
_PROJECTION_PASSES = 30


@dataclass(frozen=True, eq=False)
class Constraints:
    """What must hold of the leaves' values, exactly.

    Attributes
    ----------
    monotone : int array of shape (features,), optional
        At a split on a feature with +1, no leaf on the left is above any on the right.
    floor : array of shape (width,), optional
        The least that the offset and any choice of one leaf from each tree add up to.
    grid : float, optional
        Every leaf is a multiple of this.
    """

    monotone: Array | None = None
    floor: Array | None = None
    grid: float | None = None

    @property
    def bind(self) -> bool:
        return any(own is not None for own in vars(self).values())


class Backfit:
    """A student whose trees take a Newton step in turn, each on what the others have left."""

    def __init__(self, student: Student, lesson: Lesson, constraints: Constraints) -> None:
        self.lesson, self._constraints = lesson, constraints
        self._offset, self._trees = student.offset, list(student.trees)
        self._state = lesson.loss.state(student.scores(lesson.columns, routed=True))
        n_rows, width = lesson.truth.shape
        self._slopes = np.empty((n_rows, 2 * width), np.float32), np.empty(n_rows, np.float32)
        if constraints.floor is not None:
            self._lows = np.array([_lowest(tree.nodes, tree.value) for tree in self._trees])

    @property
    def student(self) -> Student:
        return Student(self._offset, list(self._trees))

    def slopes(self) -> tuple[Array, Array]:
        """As `fill_slopes` gives them. The next `step` goes by these."""
        lesson = self.lesson
        fill_slopes(lesson.loss.kind, self._state, lesson.truth, lesson.weights, *self._slopes)
        return self._slopes

    def step(self, index: int, tree: Tree) -> None:
        """Refit tree `index`, given as it is or with more splits that change no score yet."""
        loss, width = self.lesson.loss, tree.value.shape[1]
        sums = np.zeros((len(tree.nodes), 2 * width), np.float32)
        sum_by_leaf(tree.leaves, self._slopes[0], sums)
        curvature = sums[:, width:] + np.float32(self.lesson.penalty)
        # Each class's own curvature leaves out that the others move too.
        steps = -sums[:, :width] / curvature * (0.6 if loss.kind == MULTINOMIAL else 1)
        if loss.kind != SQUARED:
            steps = steps.clip(-_MOST_STEP, _MOST_STEP)
        value = self._constrained(index, tree.nodes, tree.value + steps, curvature)
        combine(self._state, tree.leaves, loss.state(value - tree.value), loss.kind != SQUARED)
        self._trees[index] = replace(tree, value=value)

    def sweep(self) -> Student:
        for index, tree in enumerate(self._trees):
            self.slopes()
            self.step(index, tree)
        return self.student

    def _constrained(self, index: int, nodes: Array, value: Array, curvature: Array) -> Array:
        monotone, floor, grid = vars(self._constraints).values()
        if monotone is not None:
            _order(_ordered_pairs(nodes, monotone), curvature, value)
        if grid is not None:
            value = np.round(value / np.float32(grid)) * np.float32(grid)
        if floor is not None:
            least = floor - self._offset - (self._lows.sum(axis=0) - self._lows[index])
            value = np.maximum(
                value, (np.ceil(least / grid) * grid if grid else least).astype(np.float32)
            )
            self._lows[index] = _lowest(nodes, value)
        return value


def _lowest(nodes: Array, value: Array) -> Array:
    return value[nodes["left"] == 0].min(axis=0).astype(np.float64)


def _ordered_pairs(nodes: Array, monotone: Array) -> Array:
    """The pairs of leaves whose first may not be above their second."""
    left, directions = nodes["left"], monotone[nodes["feature"]]
    under = np.diag(left == 0)
    below = np.zeros_like(under)
    for node in np.flatnonzero(left)[::-1]:
        sides = under[left[node]], under[left[node] + 1]
        under[node] = sides[0] | sides[1]
        if directions[node]:
            below |= np.outer(*sides[:: directions[node]])
    return np.ascontiguousarray(np.argwhere(below))


@kernel
def _order(pairs: Array, weights: Array, value: Array) -> None:
    """The nearest values in that order, by Hildreth's method; then lifted to be so exactly."""
    for k in range(value.shape[1]):
        pushes = np.zeros(len(pairs))
        for _ in range(_PROJECTION_PASSES):
            for at in range(len(pairs)):
                low, high = pairs[at, 0], pairs[at, 1]
                give = 1 / weights[low, k] + 1 / weights[high, k]
                push = max((value[low, k] - value[high, k]) / give, -pushes[at])
                pushes[at] += push
                value[low, k] -= push / weights[low, k]
                value[high, k] += push / weights[high, k]
        lifted = True
        while lifted:
            lifted = False
            for at in range(len(pairs)):
                if value[pairs[at, 0], k] > value[pairs[at, 1], k]:
                    value[pairs[at, 1], k], lifted = value[pairs[at, 0], k], True
