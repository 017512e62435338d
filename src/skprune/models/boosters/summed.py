"""What all boosters have in common: an intercept, a sum of trees, and a link."""

from __future__ import annotations

from abc import abstractmethod
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier

from skprune._base.jit import kernel, uint64
from skprune._base.typing import Array, Rows
from skprune.data.lazy import read_rows, read_whole
from skprune.data.pool import LazyRows, Pool
from skprune.data.rows import count_rows, take_rows
from skprune.data.target import Target
from skprune.losses.links import apply_link
from skprune.models.base import Adapter, Holds, Overlap, target_by_target
from skprune.models.boosters.overlap import Record, is_training_set
from skprune.models.inputs import by_name
from skprune.models.nodes import breadth_first
from skprune.objectives import MAE
from skprune.objectives.pinball import Pinball
from skprune.trees import forms
from skprune.trees.flat import Trees
from skprune.trees.router import Router

_MOST_LEAVES_HELD, _MOST_DENSE_CELLS = 2**26, 2**24
_ROBUST_LOSSES = "absolute_error", "huber", "fair", "mape", "squared_log_error", "lq", "log_cosh"


class BoosterAdapter(Adapter):
    """A family sets `inputs` and `trees` in its constructor, and implements `write`."""

    trees: Trees
    #: How many of the first trees' records the test for training rows uses.
    n_trees_tested = 200
    #: What the model has that keeps it from being rebuilt. Its trees are then a plain sum.
    variant = ""
    _held: tuple[Any, Array] | None = None  # some rows, and their leaves

    @abstractmethod
    def write(self, trees: Trees) -> Any:
        """A new model of summed trees, which have its link, its type of rows and their own sets."""

    def cells(self, X: Any) -> Any:
        """The rows as a table of numbers, with the library's own codes for categories."""
        return X

    def offsets(self, X: Any) -> Array:
        """What the trees are added to, of shape (rows, outputs)."""
        return np.broadcast_to(self.trees.offset, (count_rows(X), len(self.trees.offset)))

    def covers(self, leaves: Array, offsets: Array, target: Target) -> Array:
        """What each row would have added to the `cover` of its `leaves` in the first trees."""
        return np.ones(leaves.shape)

    @property
    def recorded_in(self) -> Array:
        """For each node, the node at or above it whose `cover` the same rows would fill again."""
        return np.arange(self.trees.n_nodes)

    def trained_on(self, loss_name: str | None, *quantiles: float | None) -> None:
        """Keep a regressor that does not predict the mean from being judged by squared error."""
        levels = tuple(float(level) for level in quantiles if level is not None)
        self.loss_name, self.quantiles = loss_name, levels if len(levels) > 1 else None
        self.quantile = levels[0] if len(levels) == 1 else None
        robust = MAE() if loss_name in _ROBUST_LOSSES else None
        self.objective = robust if self.quantile is None else Pinball(self.quantile)

    def queries(self, target: Target) -> Array | None:
        """For training a ranker, each row's query. They are in order."""
        return target.groups if self.loss_name == "ranking" else None

    def unsupported(self, variant: str, advice: str = "Use skprune.compress.") -> ValueError:
        return ValueError(
            f"This {type(self.model).__name__} {variant}, which skprune cannot rebuild exactly. "
            + advice
        )

    def _check_rebuilt(self) -> None:
        if self.variant:
            raise self.unsupported(self.variant)

    @property
    def n_targets(self) -> int:  # type: ignore[override]
        return 1 if self.trees.link == "softmax" or self.variant else len(self.trees.offset)

    @property
    def n_members(self) -> int:
        return int(self.trees.member.max()) + 1

    @property
    def classes(self) -> Array | None:
        if self.n_targets > 1 or (self.trees.link == "identity" and not self.variant):
            return None
        if hasattr(self.model, "__sklearn_tags__"):
            return super().classes if is_classifier(self.model) else None
        counts = {"sigmoid": 2, "softmax": len(self.trees.offset)}
        return np.arange(counts[self.trees.link]) if self.trees.link in counts else None

    def read_trees(self) -> Trees:
        return self.trees

    def encode(self, X: Any) -> Array:
        return self.inputs.encode(self.cells(by_name(X, self.inputs.names)))

    @cached_property
    def _router(self) -> Router:
        return self.trees.router()

    def leaves(self, X: Any) -> Array:
        """``trees.apply(encode(X))``. Of a sparse matrix, only the columns in use are filled in."""
        if not sparse.issparse(X):
            return self._router.leaves(self.encode(X))
        used, router = self._narrow
        cells, step = self.cells(X).tocsr(), max(_MOST_DENSE_CELLS // len(used), 1)
        runs = (cells[start : start + step] for start in range(0, cells.shape[0], step))
        return np.hstack([router.leaves(self.inputs.encode(run, used)) for run in runs])

    @cached_property
    def _narrow(self) -> tuple[Array, Router]:
        used, feature = np.unique(self.trees.feature, return_inverse=True)
        return used, replace(self.trees, feature=feature).router()

    def for_rows(self, X: Any) -> Adapter:
        """Routing is most of the cost of a read, and leaves take less room than scores."""
        shape = self.trees.n_trees, count_rows(X)
        if shape[0] * shape[1] > _MOST_LEAVES_HELD:
            return self
        narrow = np.min_scalar_type(self.trees.n_nodes)
        leaves = LazyRows(shape, lambda rows: self._leaves_at(X, rows).astype(narrow))
        holder, blocks = copy(self), list(Pool(leaves, "values").blocks())
        holder._held = X, read_whole(leaves, blocks, self.n_jobs)
        return holder

    def _leaves_at(self, X: Any, rows: Rows) -> Array:
        if self._held is not None and self._held[0] is X:
            return read_rows(self._held[1], rows).astype(np.int32)
        return self.leaves(take_rows(X, rows))

    @property
    def holds(self) -> Holds | None:
        return None if self.variant else Holds()

    def write_trees(self, trees: Trees) -> Any:
        self._check_rebuilt()
        own = self.trees
        if trees.n_features != own.n_features:
            raise ValueError(f"The trees take {trees.n_features} features, not {own.n_features}.")
        trees = forms.for_dtype(forms.with_link(trees, own.link, len(own.offset)), own.input_dtype)
        return self.write(forms.with_sets(trees, own.n_categories))

    def read(self, X: Any) -> Pool:
        self._check_rebuilt()
        shape = (self.n_members, count_rows(X), len(self.trees.offset))
        classes = self.classes
        linked = _values if classes is None else apply_link
        link = None if self.trees.link == "identity" else partial(linked, self.trees.link)
        rounds, offsets = LazyRows(shape, partial(self._read_rounds, X)), self.offsets(X)
        if self.n_targets > 1:
            wide = LazyRows((*shape, 1), lambda rows: self._read_rounds(X, rows)[..., None])
            rounds, offsets = target_by_target(wide, self.n_targets), offsets.reshape(-1, 1)
        return Pool(rounds, "scores", classes, offset=offsets, link=link)

    def _read_rounds(self, X: Any, rows: Rows) -> Array:
        trees, leaves = self.trees, self._leaves_at(X, rows)
        block = np.zeros((self.n_members, leaves.shape[1], len(trees.offset)))
        _spread(leaves, trees.member, trees.column, trees.value, block)
        return block

    def rebuild(self, weights: Array, shift: Array | float = 0.0) -> Any:
        trees = self.trees
        own = np.asarray(weights, np.float64)[trees.member]
        value = trees.value * trees.per_node(own)[:, None]
        weighted = replace(trees, value=value, offset=trees.offset + shift)
        return self.write_trees(breadth_first(weighted, np.flatnonzero(own)))

    def find_overlap(self, X: Any, pool: Pool, target: Target) -> Overlap | None:
        trees, offsets = self.trees, np.asarray(pool.offset).reshape(count_rows(X), -1)
        if self.n_targets > 1:
            first = np.arange(0, pool.n_rows, self.n_targets)
            pool, target = pool.take(first), target.take(first)
        n_trees = min(trees.n_trees, self.n_trees_tested)
        nodes, cell = np.unique(self.recorded_in[: trees.bounds[n_trees]], return_inverse=True)
        counted = np.bincount(cell, trees.left[: len(cell)] < 0) > 0

        def visit(rows: Rows) -> tuple[Array, Array]:
            leaves = self._leaves_at(X, rows)[:n_trees]
            return cell[leaves], self.covers(leaves, offsets[rows], target.take(rows))

        tree = np.searchsorted(trees.bounds, nodes, side="right") - 1
        record = Record(trees.cover[nodes] * counted, tree, visit)
        if is_training_set(record, pool, target, self.objective):
            return Overlap(obstacle="each round of a booster builds on the rows of those before")
        return None

    def member_nodes(self) -> Array:
        return np.bincount(self.trees.member, np.diff(self.trees.bounds)).astype(np.intp)


class NativeOrWrapped(BoosterAdapter):
    """For a library with a booster of its own, which has no `predict_proba` and gives no labels."""

    @abstractmethod
    def output(self, X: Any) -> Array:
        """The values or probabilities. Two classes may have just the second one's."""

    def predict(self, X: Any) -> Array:
        X = by_name(X, self.inputs.names)
        classes, probabilities = self.classes, self.predict_proba(X)
        if classes is None or probabilities is None:
            return self.output(X)
        return classes[probabilities.argmax(axis=1)]

    def predict_proba(self, X: Any) -> Array | None:
        if self.classes is None:
            return None
        output = self.output(by_name(X, self.inputs.names))
        return np.column_stack([1 - output, output]) if output.ndim == 1 else output


def _values(link: Any, raw: Array) -> Array:
    linked = apply_link(link, raw)
    return linked[:, 1] if link == "sigmoid" and raw.shape[1] == 1 else linked


@kernel
def _spread(leaves: Array, member: Array, column: Array, value: Array, block: Array) -> None:
    for tree in range(len(leaves)):
        own, reached = block[member[tree]], leaves[tree]
        for output in range(value.shape[1]):
            into = uint64(column[tree] + output)
            for row in range(len(reached)):
                own[row, into] = value[uint64(reached[row]), output]
