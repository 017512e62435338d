"""imbalanced-learn's ensembles, which give each member a sampler of its own."""

from collections.abc import Iterator
from copy import copy
from functools import cached_property, partial
from typing import Any

import numpy as np

from skprune._base.typing import Array
from skprune.data.lazy import from_bits
from skprune.data.pool import Pool
from skprune.data.rows import take_rows
from skprune.data.target import Target
from skprune.models.adaboost import AdaBoostAdapter
from skprune.models.bagged import BaggedAdapter
from skprune.models.bagging import BaggingAdapter
from skprune.models.base import Holds, Overlap, pickled_size
from skprune.models.forest import ForestAdapter
from skprune.models.members import count_nodes
from skprune.models.overlap import overlap_of_members, overlap_of_trees
from skprune.objectives import Brier
from skprune.trees.flat import Trees

# With less of a class than this out of bag, its rows would have almost no say in the search.
_LEAST_UNSEEN = 0.1
# Fresh rows must be expected to miss this many leaves before their missing none counts.
_LEAST_EMPTY, _LEAST_EMPTY_PER_TREE = 12, 0.25
# A row of the rarest class is in 40% of the bags or more, and the rest are in fewer.
_OFTEN = 0.3
# Plain squared error would pick the members that favour the common class, and undo the balancing.
_BALANCED = Brier(prior_rows=30, balanced=True)

_RARE_CLASS_SEEN = "every member was trained on nearly all the rows of the rarest class"
_RESAMPLED = (
    "they are not exactly the training rows in their training order, which its samplers need"
)


def _is_a(model: Any, *names: str) -> bool:
    return any(
        base.__name__ in names and base.__module__.startswith("imblearn.")
        for base in type(model).__mro__
    )


def _usable(overlap: Overlap, target: Target) -> Overlap:
    if overlap.out_of_bag is None:
        return overlap
    pool = Pool(overlap.out_of_bag, "votes")
    unseen = np.concatenate([pool.read(rows).mean(axis=0) for rows in pool.blocks()])
    enough = np.bincount(target.values, unseen) >= _LEAST_UNSEEN * np.bincount(target.values)
    return overlap if enough.all() else Overlap(obstacle=_RARE_CLASS_SEEN)


def _among_rare_rows(adapter: BaggedAdapter, bare: BaggedAdapter, X: Any, target: Target) -> bool:
    """Test the rarest class alone. Most members missed any one row of the others."""
    counts = np.bincount(target.values)
    rare = np.where(counts > 0, counts, np.inf).argmin()
    rows = np.flatnonzero(target.values == rare)
    X = take_rows(X, rows)
    return _leaves_filled(bare, X, int(rare)) or _recalled(adapter, bare.read(X), target.take(rows))


def _leaves_filled(adapter: BaggedAdapter, X: Any, label: int) -> bool:
    """Whether the rows reach every leaf that recorded their class, as fresh ones would not."""
    if adapter.trees is None:
        return False
    expected_empty = 0.0
    each = zip(adapter.model.estimators_, adapter.trees, adapter.each_trees_leaves(X), strict=True)
    for member, tree, leaves in each:
        shares = adapter.spread_over_classes(member, tree.value[:, 0])[:, label]
        held = (tree.children_left < 0) & (shares > 0)
        if not np.bincount(leaves, minlength=len(held))[held].all():
            return False
        # Rows are drawn with repeats, so take only half of those recorded to be distinct.
        recorded = tree.n_node_samples[held]
        distinct = recorded @ shares[held] / 2
        expected_empty += ((distinct / (distinct + len(leaves))) ** recorded).sum()
    return expected_empty >= max(_LEAST_EMPTY, _LEAST_EMPTY_PER_TREE * adapter.n_members)


def _recalled(adapter: BaggedAdapter, pool: Pool, target: Target) -> bool:
    """Whether the members that get a rare row wrong are those that missed one much-drawn row."""
    drawn = adapter.bags()
    if drawn is None:
        return False
    bags = [np.unique(bag) for bag in drawn]
    often = np.flatnonzero(np.bincount(np.concatenate(bags)) >= _OFTEN * len(bags))
    if not len(often):
        return False
    among_often = [np.flatnonzero(np.isin(often, bag)) for bag in bags]
    return overlap_of_members(pool, target, len(often), partial(iter, among_often)) is not None


class BalancedForestAdapter(ForestAdapter):
    objective = _BALANCED
    per_member = ("estimators_", "samplers_", "pipelines_")

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return _is_a(model, "BalancedRandomForestClassifier")

    def bags(self) -> Iterator[Array]:
        # With bootstrap=True a tree saw only some of these, which errs on the safe side.
        return (sampler.sample_indices_ for sampler in self.model.samplers_)

    def _standing_alone(self, model: Any) -> Any:
        # Each pipeline holds its own copy of the full tree. Sharing halves the size.
        model.pipelines_ = list(map(copy, model.pipelines_))
        parts = zip(model.pipelines_, model.samplers_, model.estimators_, strict=True)
        for pipeline, *steps in parts:
            pipeline.steps = list(zip(pipeline.named_steps, steps, strict=True))
        return super()._standing_alone(model)

    def find_overlap(self, X: Any, pool: Pool, target: Target) -> Overlap | None:
        assert self.trees is not None
        n_trained = 1 + max(int(bag.max()) for bag in self.bags())
        if n_trained <= len(target) and self._replays(X):
            unseen = [np.bincount(bag, minlength=len(target)) == 0 for bag in self.bags()]
            bits = np.array([np.packbits(own) for own in unseen])
            return _usable(Overlap(from_bits(bits, len(target))), target)
        leaves = partial(self.each_trees_leaves, X)
        found = overlap_of_trees(self.trees, leaves, pool, target, n_trained, self.bags)
        seen = found is not None or _among_rare_rows(self, self, X, target)
        return Overlap(obstacle=_RESAMPLED) if seen else None

    def _replays(self, X: Any) -> bool:
        """Whether each sampler's rows fill its tree's leaves. A row drawn twice counts twice."""
        assert self.trees is not None
        n_leaves = 0
        for tree, own, bag in zip(self.trees, self.each_trees_leaves(X), self.bags(), strict=True):
            arrived = np.bincount(own[bag], minlength=tree.node_count)
            if (arrived < tree.n_node_samples)[tree.children_left < 0].any():
                return False
            n_leaves += tree.n_leaves - 1
            if n_leaves > 200:
                break
        return n_leaves >= 20

    def member_bytes(self) -> Array:
        return super().member_bytes() + [pickled_size(own) for own in self.model.samplers_]


class BalancedBaggingAdapter(BaggingAdapter):
    """Each member is a pipeline of a sampler, which acts only in training, and a classifier."""

    objective = _BALANCED

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return _is_a(model, "BalancedBaggingClassifier", "EasyEnsembleClassifier")

    @property
    def _steps(self) -> list[Any]:
        return [own if hasattr(own, "steps") else [own] for own in self.model.estimators_]

    @cached_property
    def bare(self) -> BaggingAdapter:
        """The same ensemble without its samplers."""
        model = copy(self.model)
        model.estimators_ = [steps[-1] for steps in self._steps]
        return BaggingAdapter(model)

    def read(self, X: Any) -> Pool:
        return self.bare.read(X)

    def read_trees(self) -> Trees:
        return self.bare.read_trees()

    @property
    def holds(self) -> Holds | None:
        return self.bare.holds

    def write_trees(self, trees: Trees) -> Any:
        # The samplers act only in training, and these trees were not trained on their draws.
        return self.bare.write_trees(trees)

    def bags(self) -> Iterator[Array] | None:
        drawn, samplers = super().bags(), [steps[0] for steps in self._steps]
        if drawn is None or not all(hasattr(own, "sample_indices_") for own in samplers):
            return drawn
        return (bag[own.sample_indices_] for bag, own in zip(drawn, samplers, strict=True))

    def find_overlap(self, X: Any, pool: Pool, target: Target) -> Overlap | None:
        found = overlap_of_members(pool, target, self.model._n_samples, self.bags)
        if found is not None:
            return _usable(found, target)
        return (
            Overlap(obstacle=_RESAMPLED) if _among_rare_rows(self, self.bare, X, target) else None
        )

    def member_nodes(self) -> Array | None:
        counts = [count_nodes(member) for member in self.bare.model.estimators_]
        return None if None in counts else np.array(counts)


class RUSBoostAdapter(AdaBoostAdapter):
    objective = _BALANCED
    per_member = ("estimators_", "samplers_", "pipelines_")

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return _is_a(model, "RUSBoostClassifier")
