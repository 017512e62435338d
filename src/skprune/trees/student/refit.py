"""Refit all the leaves together, by one step of Newton's method.

The unknowns are not the leaves but the step across each split: its left value less its right.
A ridge on steps shrinks a leaf towards its parent, as in Agarwal and others, "Hierarchical
Shrinkage" (ICML 2022), and a subtree is cut by forgetting its steps. Refitting and cutting in turn
is from Ren and others, "Global Refinement of Random Forest" (CVPR 2015).
"""

from collections.abc import Callable

import numpy as np

from skprune._base.jit import kernel, uint64
from skprune._base.typing import Array
from skprune.losses.smooth import MULTINOMIAL
from skprune.trees.student.lanes import LANES, load, repeat, store, total
from skprune.trees.student.model import Lesson, Student, combine, sum_upwards
from skprune.trees.student.slopes import fill_slopes, sample, sum_by_leaf

_ITERATIONS, _HALVINGS, _SAMPLED_ROWS = 6, 6, 10_000


class Steps:
    """A student as a table: each split's row holds its step, and one more holds the offset."""

    def __init__(self, student: Student, lesson: Lesson) -> None:
        self._student, self._lesson = student, lesson
        self._left, self._roots = left, roots = student.left, student.bounds[:-1]
        self._scores = student.scores(lesson.columns, routed=True)
        n_rows, width = lesson.truth.shape
        self._slopes = np.empty((n_rows, 2 * width), np.float32)
        self._sizes = np.empty(n_rows, np.float32)
        state = lesson.loss.state(self._scores)
        fill_slopes(
            lesson.loss.kind, state, lesson.truth, lesson.weights, self._slopes, self._sizes
        )
        sums = np.zeros((len(left), 2 * width), np.float32)
        for tree, root in zip(student.trees, roots, strict=True):
            sum_by_leaf(tree.leaves, self._slopes, sums[root:])
        self._gradient = sums[:, :width].copy()
        sum_upwards(left, sums)

        # Dividing a step by curvature makes the steps of one tree independent of each other.
        penalty, is_split = np.float32(lesson.penalty), (left >= 0)[:, None]
        curvature = sums[:, width:] + penalty / 1000
        self._share = curvature[left] / (curvature[left] + curvature[left + 1])
        self._ridge = np.vstack([is_split * penalty, np.zeros((1, 1), np.float32)])
        parted = self._share * curvature[left + 1] * is_split
        self._diagonal = np.vstack([parted, curvature[:1]]) + self._ridge
        self._steps = np.zeros_like(self._diagonal)
        _to_steps(left, self._share, student.value, roots, self._steps)
        self._steps[-1] += student.offset

    @property
    def student(self) -> Student:
        """With a value at every split, for when it is cut."""
        return self.with_only(np.ones((1, 1), bool))

    def with_only(self, kept: Array) -> Student:
        """The student with no steps but those `kept`, a mask of shape (nodes, width)."""
        steps = np.zeros_like(self._steps)
        steps[:-1] = self._steps[:-1] * kept
        return self._student.with_values(self._steps[-1].copy(), self._values(steps))

    @property
    def worth(self) -> Array:
        """For each node, about how much the loss would rise without its split."""
        return np.einsum("ij->i", self.worth_by_output)

    @property
    def worth_by_output(self) -> Array:
        return (self._steps**2 * self._diagonal)[:-1].astype(np.float64) / 2

    def refit(self, free: Array | None = None) -> None:
        """Go along Newton's direction in the `free` steps, as far as the penalised loss falls."""
        lesson, change = self._lesson, self._newton_direction(free)
        if lesson.loss.kind == MULTINOMIAL:  # nothing holds what all the scores share
            offsets = change[-1, : lesson.loss.n_outputs]
            offsets -= offsets.mean()
        table, moved = self._values(change), np.zeros_like(self._scores)
        for tree, root in zip(self._student.trees, self._roots, strict=True):
            combine(moved, tree.leaves, table[root:], False)

        def objective(length: float) -> float:
            steps = self._steps + length * change
            losses = lesson.loss.value(self._scores + length * moved, lesson.truth)
            return (
                _dot(losses.astype(np.float64), lesson.weights)
                + _dot(self._ridge * steps, steps) / 2
            )

        before, lengths = objective(0), [0.5**halvings for halvings in range(_HALVINGS)]
        self._steps += change * next((own for own in lengths if objective(own) < before), 0)

    def _newton_direction(self, free: Array | None) -> Array:
        """By conjugate gradients."""
        curve, scale = self._hessian(), 1 / (self._diagonal + np.float32(1e-12))
        if free is not None:
            scale[:-1] *= free
        residual = -self._transposed(self._gradient) - self._ridge * self._steps
        change, way = np.zeros_like(residual), scale * residual
        norm = _dot(residual, way)
        for _ in range(_ITERATIONS):
            curved = self._transposed(curve(self._values(way))) + self._ridge * way
            if norm < 1e-20 or (bend := _dot(way, curved)) <= 0:
                break
            change += norm / bend * way
            residual -= norm / bend * curved
            norm, last = _dot(residual, scale * residual), norm
            way = scale * residual + norm / last * way
        return change

    def _hessian(self) -> Callable[[Array], Array]:
        """Its product with leaf values, on a sample that skips most rows of a certain class."""
        lesson, (n_rows, width) = self._lesson, self._scores.shape
        picked, scales = np.empty(n_rows + 1, np.uint32), np.empty(n_rows + 1, np.float32)
        sizes = np.einsum("ij->i", self._slopes[:, width:]) + self._sizes
        n = sample(sizes, max(_SAMPLED_ROWS, 10 * len(self._left)), 0.5, picked, scales)
        rows, weights, softmax = picked[:n], scales[:n], lesson.loss.kind == MULTINOMIAL
        leaves = np.array([tree.leaves.take(rows) for tree in self._student.trees]).T.copy()
        bends = np.ascontiguousarray(self._slopes[rows, width:])
        if softmax:
            bends, weights = lesson.loss.mean(self._scores[rows]), weights * lesson.weights[rows]

        def curve(table: Array) -> Array:
            curved = np.zeros_like(table)
            _curve(leaves, self._roots, bends, weights, softmax, table, curved)
            return curved

        return curve

    def _values(self, steps: Array) -> Array:
        table = np.zeros_like(steps[:-1])
        table[0] = steps[-1]
        _descend(self._left, self._share, steps, table)
        return table

    def _transposed(self, table: Array) -> Array:
        sums = np.zeros_like(self._steps)
        _ascend(self._left, self._share, table, sums)
        sums[-1] = table[0]
        return sums


def _dot(a: Array, b: Array) -> float:
    # Not BLAS, whose sums depend on its number of threads.
    return float(np.einsum("i,i->", a.reshape(-1), b.reshape(-1)))


@kernel
def _to_steps(left: Array, share: Array, value: Array, roots: Array, steps: Array) -> None:
    for node in range(len(left) - 1, -1, -1):
        for k in range(value.shape[1] if left[node] >= 0 else 0):
            steps[node, k] = value[left[node], k] - value[left[node] + 1, k]
            value[node, k] = value[left[node] + 1, k] + share[node, k] * steps[node, k]
    for root in roots:
        for k in range(value.shape[1]):
            steps[-1, k] += value[root, k]


@kernel
def _descend(left: Array, share: Array, steps: Array, table: Array) -> None:
    """Divide each step so that the mean, with `share` on the left, stays the parent's value."""
    for node in range(len(left)):
        for k in range(table.shape[1] if left[node] >= 0 else 0):
            table[left[node] + 1, k] = table[node, k] - share[node, k] * steps[node, k]
            table[left[node], k] = table[left[node] + 1, k] + steps[node, k]


@kernel
def _ascend(left: Array, share: Array, table: Array, sums: Array) -> None:
    """The transpose of `_descend`."""
    for node in range(len(left) - 1, -1, -1):
        for k in range(table.shape[1] if left[node] >= 0 else 0):
            table[node, k] = table[left[node], k] + table[left[node] + 1, k]
            sums[node, k] = table[left[node], k] - share[node, k] * table[node, k]


@kernel
def _curve(
    places: Array,
    roots: Array,
    bends: Array,
    weights: Array,
    softmax: bool,
    table: Array,
    out: Array,
) -> None:
    """The Hessian in the leaves' values, times `table`. With `softmax`, `bends` are the means."""
    width, moves = table.shape[1], np.empty(table.shape[1], np.float32)
    for row in range(len(weights)):
        own = places[row]
        if width == 1:
            move = np.float32(0)
            for tree in range(len(own)):
                move += table[uint64(roots[tree] + own[tree]), 0]
            move *= weights[row] * bends[row, 0]
            for tree in range(len(own)):
                out[uint64(roots[tree] + own[tree]), 0] += move
            continue
        mean = repeat(0)
        for lane in range(0, width, LANES):
            summed = repeat(0)
            for tree in range(len(own)):
                summed = summed + load(table, (roots[tree] + own[tree]) * width + lane)
            store(moves, lane, summed)
            mean = mean + summed * load(bends, row * width + lane)
        mean = repeat(total(mean) * softmax)
        for lane in range(0, width, LANES):
            bent = (
                (load(moves, lane) - mean) * load(bends, row * width + lane) * repeat(weights[row])
            )
            for tree in range(len(own)):
                at = (roots[tree] + own[tree]) * width + lane
                store(out, at, load(out, at) + bent)
