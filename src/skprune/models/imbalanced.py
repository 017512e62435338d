"""imbalanced-learn's ensembles, which give each member a sampler of its own."""

from collections.abc import Iterator
from copy import copy
from functools import cached_property, partial
from typing import Any

import numpy as np

from skprune._lazy import from_bits
from skprune._typing import Array
from skprune.models.adaboost import AdaBoostAdapter
from skprune.models.bagging import BaggingAdapter
from skprune.models.base import Overlap, pickled_size
from skprune.models.forest import ForestAdapter
from skprune.models.members import count_nodes
from skprune.models.overlap import overlap_of_members, overlap_of_trees
from skprune.pool import Pool
from skprune.target import Target
from skprune.trees.flat import Trees

# With less of a class than this out of bag, its rows would have almost no say in the search.
_LEAST_UNSEEN = 0.1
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


class BalancedForestAdapter(ForestAdapter):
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
        return found and Overlap(obstacle=_RESAMPLED)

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

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return _is_a(model, "BalancedBaggingClassifier", "EasyEnsembleClassifier")

    @cached_property
    def bare(self) -> BaggingAdapter:
        """The same ensemble without its samplers."""
        model = copy(self.model)
        model.estimators_ = [member[-1] for member in model.estimators_]
        return BaggingAdapter(model)

    def read(self, X: Any) -> Pool:
        return self.bare.read(X)

    def read_trees(self) -> Trees:
        return self.bare.read_trees()

    def tree_leaves(self, X: Any) -> Array:
        return self.bare.tree_leaves(X)

    def rebuild_trees(self, trees: Trees) -> Any:
        model = self.bare.rebuild_trees(trees)
        pipelines = [copy(self.model.estimators_[j]) for j in trees.source_tree]
        for pipeline, tree in zip(pipelines, model.estimators_, strict=True):
            pipeline.steps = [*pipeline.steps[:-1], (pipeline.steps[-1][0], tree)]
        model.estimators_ = pipelines
        return self._standing_alone(model)

    def bags(self) -> Iterator[Array] | None:
        drawn, samplers = super().bags(), [member[0] for member in self.model.estimators_]
        if drawn is None or not all(hasattr(own, "sample_indices_") for own in samplers):
            return drawn
        return (bag[own.sample_indices_] for bag, own in zip(drawn, samplers, strict=True))

    def find_overlap(self, X: Any, pool: Pool, target: Target) -> Overlap | None:
        found = overlap_of_members(pool, target, self.model._n_samples, self.bags)
        return found and _usable(found, target)

    def member_nodes(self) -> Array | None:
        counts = [count_nodes(member) for member in self.bare.model.estimators_]
        return None if None in counts else np.array(counts)


class RUSBoostAdapter(AdaBoostAdapter):
    per_member = ("estimators_", "samplers_", "pipelines_")

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return _is_a(model, "RUSBoostClassifier")
