"""What scikit-learn's forests and bagging models have in common."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from copy import copy, deepcopy
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from skprune._base.threads import thread_map
from skprune._base.typing import Array, Rows
from skprune.data.pool import BLOCK_CELLS, LazyRows, Pool
from skprune.data.rows import count_rows, take_rows
from skprune.data.target import Target
from skprune.models import sklearn_trees
from skprune.models.base import Adapter, Holds, Overlap, pickled_size, target_by_target
from skprune.models.inputs import Inputs, sklearn_inputs
from skprune.models.nodes import each_tree, with_cover
from skprune.models.overlap import overlap_of_members, overlap_of_trees
from skprune.models.sharpened import sharpened
from skprune.trees import forms
from skprune.trees.flat import Trees

# These describe the training run, grow with its rows, and are untrue of a subset.
_STALE = ("oob_score_", "oob_decision_function_", "oob_prediction_", "_sample_weight")

# The time that one more tree adds to a prediction, in node visits.
_TREE_OVERHEAD = 2
_RUN_ROWS = 2**16
# Starting threads takes longer than so many members take for one row.
_FEW_MEMBERS = 32
_CRITERIA = {
    "squared_error": "squared_error",
    "friedman_mse": "squared_error",
    "absolute_error": "absolute_error",
    "poisson": "poisson",
}


class BaggedAdapter(Adapter):
    """An equally weighted mean of members, each trained on its own draw of the rows."""

    #: The attributes that hold one item for each member.
    per_member: ClassVar[tuple[str, ...]] = ("estimators_",)

    def __init__(self, model: Any) -> None:
        check_is_fitted(model)
        # A shallow snapshot, so that refitting the caller's model does not change a Result.
        super().__init__(copy(model))
        self.model.estimators_ = list(model.estimators_)
        self.model.verbose = 0
        self._verbose = model.verbose
        self.n_targets = int(getattr(model, "n_outputs_", 1))
        criterion = getattr(model.estimators_[0], "criterion", "")
        self.loss_name = _CRITERIA.get(criterion) if not is_classifier(model) else "log_loss"

    @cached_property
    def inputs(self) -> Inputs:
        return sklearn_inputs(self.model, np.float32)

    @property
    def n_members(self) -> int:
        return len(self.model.estimators_)

    @cached_property
    def trees(self) -> list[Any] | None:
        return sklearn_trees.plain_trees(self.model.estimators_)

    @cached_property
    def _leaves(self) -> sklearn_trees.Leaves:
        return sklearn_trees.Leaves(self.model.estimators_, self.member_features())

    @abstractmethod
    def leaves(self, X: Any, members: slice = slice(None)) -> Array:
        """The leaf that each tree sends each row to, of shape (members, rows)."""

    def each_trees_leaves(self, X: Any) -> Iterator[Array]:
        """Each tree's leaves for all rows, computed only as far as they are asked for."""
        start, step, n_rows = 0, 2, count_rows(X)
        runs = [slice(first, first + _RUN_ROWS) for first in range(0, n_rows, _RUN_ROWS)]

        def of_run(members: slice, rows: slice) -> Array:
            return self.leaves(take_rows(X, rows), members)

        while start < self.n_members:
            read = partial(of_run, slice(start, start + step))
            yield from np.hstack(list(thread_map(read, runs, self.n_jobs)))
            start += step
            step = max(1, min(4 * step, BLOCK_CELLS // n_rows))

    def bags(self) -> Iterator[Array] | None:
        """Each member's draw of the training rows, or None if the model no longer knows them."""
        # From scikit-learn 1.8 the draws depend on the rows' weights, which a subset has dropped.
        if not hasattr(self.subset([0]), "estimators_samples_"):
            return None
        return (self.subset([j]).estimators_samples_[0] for j in range(self.n_members))

    @cached_property
    def node_predictions(self) -> list[Array]:
        """Each tree's prediction at each node: values, probabilities or, if all are sure, votes."""
        assert self.trees is not None
        if self.classes is None:
            tables = [sklearn_trees.target_values(self.model, tree) for tree in self.trees]
            return [table if self.n_targets > 1 else table[:, 0] for table in tables]
        tables = [
            self.spread_over_classes(member, tree.value[:, 0])
            for member, tree in zip(self.model.estimators_, self.trees, strict=True)
        ]
        for tree, table in zip(self.trees, tables, strict=True):
            at_leaves = table[tree.children_left < 0]
            if ((at_leaves != 0) & (at_leaves != 1)).any():
                return tables
        code = np.min_scalar_type(len(self.classes))
        return [table.argmax(axis=1).astype(code) for table in tables]

    def spread_over_classes(self, member: Any, probabilities: Array) -> Array:
        """Give a member that missed some classes a zero column for each."""
        assert self.classes is not None
        if probabilities.shape[1] == len(self.classes):
            return probabilities
        spread = np.zeros((len(probabilities), len(self.classes)))
        spread[:, member.classes_.astype(np.intp)] = probabilities
        return spread

    def read(self, X: Any) -> Pool:
        table = self.node_predictions[0]
        shape = (self.n_members, count_rows(X), *table.shape[1:])
        predictions = LazyRows(shape, partial(self._read_trees, X))
        if self.n_targets > 1:
            predictions = target_by_target(predictions, self.n_targets)
        if self.classes is None:
            return Pool(predictions, "values")
        return Pool(predictions, "votes" if table.ndim == 1 else "probabilities", self.classes)

    def _read_trees(self, X: Any, rows: Rows) -> Array:
        leaves, tables = self.leaves(take_rows(X, rows)), self.node_predictions
        block = np.empty(leaves.shape + tables[0].shape[1:], tables[0].dtype)
        for member, table in enumerate(tables):
            table.take(leaves[member], axis=0, out=block[member], mode="clip")
        return block

    def subset(self, members: Any) -> Any:
        """A shallow copy of the model that shares these members with it."""
        model = copy(self.model)
        for name in self.per_member:
            held = getattr(model, name)
            picked = held[members] if isinstance(held, np.ndarray) else [held[j] for j in members]
            setattr(model, name, picked)
        model.n_estimators = len(members)
        return model

    def rebuild(self, weights: Array, shift: Array | float = 0.0) -> Any:
        members = np.repeat(np.arange(self.n_members), weights.astype(np.intp))
        return self._standing_alone(self.subset(members))

    def _standing_alone(self, model: Any) -> Any:
        for name in _STALE:
            if getattr(model, name, None) is not None:
                delattr(model, name)
        model.verbose = self._verbose
        # Threads stay only where batches would be slower than the original's without them.
        worth_threads = max(_FEW_MEMBERS, self.n_members / effective_n_jobs(model.n_jobs))
        if model.n_estimators <= worth_threads and model.estimators_ != self.model.estimators_:
            model.n_jobs = None
        return deepcopy(model)

    def member_features(self) -> list[Array] | None:
        """The columns that each member takes, or None if all take every column."""
        return None

    def read_trees(self) -> Trees:
        members = self.model.estimators_
        if self.trees is None:
            raise TypeError(
                f"The members of this {type(self.model).__name__} are not plain decision trees "
                f"(the first is a {type(members[0]).__name__}). Use skprune.prune."
            )
        if self.classes is not None:
            own = [tree.value[:, 0] for tree in self.trees]
            values = list(map(self.spread_over_classes, members, own))
        else:
            values = [sklearn_trees.target_values(self.model, tree) for tree in self.trees]
        return sklearn_trees.flatten(
            members,
            values,
            self.inputs,
            offset=np.zeros(values[0].shape[1]),
            average=True,
            features=self.member_features(),
        )

    @property
    def holds(self) -> Holds | None:
        fits = 0 < self.inputs.n_categories.max() <= sklearn_trees.MOST_CATEGORIES
        several_labels = self.n_targets > 1 and is_classifier(self.model)  # log-odds have no form
        return None if self.trees is None or several_labels else Holds(categories=bool(fits))

    def write_trees(self, trees: Trees) -> Any:
        """Summed log-odds cannot be a mean of probabilities, so they come back `sharpened`."""
        if self.trees is None:
            return super().write_trees(trees)
        if self.classes is not None and trees.link != "identity":
            return sharpened(self.write_trees, trees, self.classes)
        width = self.n_targets if self.classes is None else len(self.classes)
        trees = forms.widened(forms.with_link(trees, "identity", width))
        trees = replace(trees, value=trees.value * trees.n_trees + trees.offset)
        trees = with_cover(forms.for_dtype(trees, np.float32), 1e-6)
        if len(trees.category_sets) and not self.inputs.categories:
            raise ValueError(f"This {type(self.model).__name__} takes no categorical features.")
        like = copy(self.model.estimators_[0])
        if self.classes is not None and like.n_classes_ != width:
            like.classes_, like.n_classes_ = np.arange(width), width
        each = each_tree(trees, self.inputs)
        members = [sklearn_trees.written(like, tree, self.inputs) for tree in each]
        return self._standing_alone(self.holding(members))

    def holding(self, members: list[Any]) -> Any:
        """A shallow copy of the model, with these members in place of its own."""
        model = self.subset(np.arange(len(members)) % self.n_members)
        model.estimators_ = members
        return model

    def find_overlap(self, X: Any, pool: Pool, target: Target) -> Overlap | None:
        # No public attribute gives the number of training rows.
        n_trained = getattr(self.model, "_n_samples", None)
        if self.trees is None:
            return overlap_of_members(pool, target, n_trained, self.bags)
        leaves = partial(self.each_trees_leaves, X)
        if self.n_targets == 1:
            return overlap_of_trees(self.trees, leaves, pool, target, n_trained, self.bags)
        first = slice(None, None, self.n_targets)
        found = overlap_of_trees(
            self.trees,
            leaves,
            pool.take(np.arange(pool.n_rows)[first]),
            target.take(first),
            n_trained,
            self.bags,
        )
        if found is None or found.out_of_bag is None:
            return found
        return Overlap(target_by_target(found.out_of_bag, self.n_targets))

    def member_nodes(self) -> Array | None:
        return None if self.trees is None else np.array([tree.node_count for tree in self.trees])

    def member_bytes(self) -> Array:
        return np.array([pickled_size(member) for member in self.model.estimators_])

    def member_latencies(self, X: Any) -> Array:
        if self.trees is None:
            return super().member_latencies(X)
        visits = [tree.n_node_samples.sum() / tree.n_node_samples[0] for tree in self.trees]
        return _TREE_OVERHEAD + np.array(visits)
