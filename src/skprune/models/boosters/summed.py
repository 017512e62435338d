"""What all boosters have in common: an intercept, a sum of trees, and a link."""

from __future__ import annotations

from abc import abstractmethod
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from skprune._base.jit import kernel, uint64
from skprune._base.typing import Array, Rows
from skprune.data.lazy import read_rows, read_whole
from skprune.data.pool import LazyRows, Pool
from skprune.data.rows import count_rows, take_rows
from skprune.data.target import Target
from skprune.losses.links import apply_link
from skprune.models.base import Adapter, Overlap
from skprune.models.boosters.nodes import NewTree, as_rounds, per_node, positions
from skprune.models.boosters.overlap import Record, is_training_set
from skprune.models.boosters.routing import Router
from skprune.objectives import MAE
from skprune.objectives.pinball import Pinball
from skprune.trees.flat import Trees

_MOST_LEAVES_HELD = 2**26


class BoosterAdapter(Adapter):
    """A family sets `trees` in its constructor, and implements `stored_leaves` and `write`."""

    cuts_trees: ClassVar[bool] = True

    trees: Trees
    #: How many of the first trees' records the test for training rows uses.
    n_trees_tested = 200
    symmetric = False
    _held: tuple[Any, Array] | None = None  # some rows, and their leaves

    @abstractmethod
    def stored_leaves(self, X: Any) -> Array:
        """The `source_node` that the library sends each row to, of shape (trees, rows)."""

    @abstractmethod
    def write(self, rounds: list[list[NewTree]]) -> Any:
        """A new model of these trees, whose intercept is `stored_offset`."""

    @property
    def stored_offset(self) -> Array:
        """The intercept that the library keeps apart from the trees."""
        return self.trees.offset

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

    def aim_at(self, quantile: float | None, robust: bool) -> None:
        """Keep a regressor that does not predict the mean from being judged by squared error."""
        self.objective = Pinball(quantile) if quantile is not None else MAE() if robust else None

    def unsupported(self, variant: str, advice: str = "") -> ValueError:
        return ValueError(
            f"This {type(self.model).__name__} {variant}, which skprune cannot rebuild exactly. "
            + (advice or "Train it without that, or keep it as it is.")
        )

    @property
    def n_members(self) -> int:
        return int(self.trees.member.max()) + 1

    @property
    def classes(self) -> Array | None:
        if hasattr(self.model, "__sklearn_tags__"):
            return super().classes if is_classifier(self.model) else None
        counts = {"sigmoid": 2, "softmax": len(self.trees.offset)}
        return np.arange(counts[self.trees.link]) if self.trees.link in counts else None

    def read_trees(self) -> Trees:
        if self.classes is None and self.trees.link == "sigmoid":
            raise TypeError(
                f"This {type(self.model).__name__} is a regressor with a logistic link, which only "
                "skprune.prune supports."
            )
        return self.trees

    def as_matrix(self, X: Any) -> Array | None:
        """The matrix that the library would route, or None to leave `X` to the library."""
        return None

    @cached_property
    def _router(self) -> Router:
        return Router.of(self.trees, self.symmetric)

    @cached_property
    def _positions(self) -> tuple[Array, Array]:
        return positions(self.trees)

    def tree_leaves(self, X: Any) -> Array:
        rows = None if self.trees.irregular else self.as_matrix(X)
        if rows is not None:
            return self._router.leaves(rows)
        table, starts = self._positions
        return table[self.stored_leaves(X) + starts[:, None]]

    def for_rows(self, X: Any) -> Adapter:
        """Routing is most of the cost of a read, and leaves take less room than scores."""
        shape = self.trees.n_trees, count_rows(X)
        if shape[0] * shape[1] > _MOST_LEAVES_HELD:
            return self
        narrow = np.min_scalar_type(self.trees.n_nodes)
        leaves = LazyRows(shape, lambda rows: self._leaves_at(X, rows).astype(narrow))
        holder = copy(self)
        holder._held = X, read_whole(leaves, list(self.read(X).blocks()), self.n_jobs)
        return holder

    def _leaves_at(self, X: Any, rows: Rows) -> Array:
        if self._held is not None and self._held[0] is X:
            return read_rows(self._held[1], rows).astype(np.int32)
        return self.tree_leaves(take_rows(X, rows))

    def rebuild_trees(self, trees: Trees) -> Any:
        return self.write(as_rounds(trees, self.stored_offset))

    def read(self, X: Any) -> Pool:
        shape = (self.n_members, count_rows(X), len(self.trees.offset))
        classes = self.classes
        linked = _values if classes is None else apply_link
        link = None if self.trees.link == "identity" else partial(linked, self.trees.link)
        rounds = LazyRows(shape, partial(self._read_rounds, X))
        return Pool(rounds, "scores", classes, offset=self.offsets(X), link=link)

    def _read_rounds(self, X: Any, rows: Rows) -> Array:
        trees, leaves = self.trees, self._leaves_at(X, rows)
        block = np.zeros((self.n_members, leaves.shape[1], len(trees.offset)))
        _spread(leaves, trees.member, trees.column, trees.value, block)
        return block

    def rebuild(self, weights: Array, shift: Array | float = 0.0) -> Any:
        trees = self.trees
        own = np.asarray(weights, np.float64)[trees.member]
        value = trees.value * per_node(trees, own)[:, None]
        weighted = replace(trees, value=value, offset=trees.offset + shift)
        return self.write(as_rounds(weighted, self.stored_offset, np.flatnonzero(own)))

    def find_overlap(self, X: Any, pool: Pool, target: Target) -> Overlap | None:
        trees, offsets = self.trees, np.asarray(pool.offset)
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
        classes, probabilities = self.classes, self.predict_proba(X)
        if classes is None or probabilities is None:
            return self.output(X)
        return classes[probabilities.argmax(axis=1)]

    def predict_proba(self, X: Any) -> Array | None:
        if self.classes is None:
            return None
        output = self.output(X)
        return np.column_stack([1 - output, output]) if output.ndim == 1 else output


def plain_numbers(X: Any, trees: Trees, names: Any) -> Array | None:
    """`X` in the trees' own type, if it is an array of numbers or a frame with these names."""
    if isinstance(X, pd.DataFrame) and list(map(str, X.columns)) == names:
        dtypes = set(X.dtypes)
    elif type(X) is np.ndarray and X.shape[1:] == (trees.n_features,):
        dtypes = {X.dtype}
    else:
        return None
    numeric = all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes)
    return np.require(X, trees.input_dtype, ["C", "W", "E"]) if numeric else None


def _values(link: Any, raw: Array) -> Array:
    linked = apply_link(link, raw)
    return linked[:, 1] if link == "sigmoid" else linked


@kernel
def _spread(leaves: Array, member: Array, column: Array, value: Array, block: Array) -> None:
    for tree in range(len(leaves)):
        own, reached = block[member[tree]], leaves[tree]
        for output in range(value.shape[1]):
            into = uint64(column[tree] + output)
            for row in range(len(reached)):
                own[row, into] = value[uint64(reached[row]), output]
