"""scikit-learn's AdaBoost classifier: a weighted vote, and so also a sum of scores."""

from __future__ import annotations

from collections.abc import Iterator
from copy import copy, deepcopy
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import special
from sklearn.ensemble import AdaBoostClassifier, AdaBoostRegressor
from sklearn.utils.validation import check_is_fitted, validate_data

from skprune._base.typing import Array, Rows
from skprune.data.labels import encode
from skprune.data.pool import LazyRows, Pool
from skprune.data.rows import count_rows, take_rows
from skprune.data.target import Target
from skprune.losses.links import Link, apply_link
from skprune.models.base import Adapter, Overlap, pickled_size
from skprune.models.inputs import Inputs, sklearn_inputs
from skprune.models.overlap import trees_saw_every_row
from skprune.models.sklearn_trees import Leaves, flatten, plain_trees
from skprune.trees.flat import Trees

_LEAST_REPLAYED, _MOST_REPLAYED = 4, 10


class AdaBoostAdapter(Adapter):
    """Each member adds its weight to the score of the class that it votes for.

    The pool's probabilities are the softmax of those scores, which is the additive model that
    SAMME fits (Zhu, Zou, Rosset and Hastie, 2009). scikit-learn first divides the scores by the
    total weight, which flattens them and keeps their order.
    """

    #: The lists that hold one item for each member.
    per_member: tuple[str, ...] = ("estimators_",)
    loss_name = "exponential"

    def __init__(self, model: Any) -> None:
        check_is_fitted(model)
        if isinstance(model, AdaBoostRegressor):
            raise TypeError(
                "AdaBoostRegressor predicts a weighted median, which skprune cannot search. Pass "
                "list(model.estimators_) to prune the mean of its members instead, and compare "
                "the result with the original by skprune.compare."
            )
        if getattr(model, "algorithm", None) == "SAMME.R":
            raise TypeError(
                f"This {type(model).__name__} was trained with algorithm='SAMME.R', which is not "
                "supported. Train it with the default algorithm."
            )
        super().__init__(copy(model))
        self.model.estimators_ = list(model.estimators_)
        # After an early stop the weights outnumber the members.
        self.say = np.array(model.estimator_weights_[: self.n_members])

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return isinstance(model, AdaBoostClassifier | AdaBoostRegressor)

    @property
    def n_members(self) -> int:
        return len(self.model.estimators_)

    @cached_property
    def trees(self) -> list[Any] | None:
        return plain_trees(self.model.estimators_)

    def as_votes(self) -> Adapter:
        if (self.say <= 0).any():  # as a refit can leave it
            return self
        voting = AdaBoostVotes(self.model)
        voting.per_member, voting.objective = self.per_member, self.objective
        return voting

    def read(self, X: Any) -> Pool:
        by_vote, link = _as_columns(np.eye(len(self.model.classes_)))
        shape = self.n_members, count_rows(X), by_vote.shape[1]
        return Pool(
            LazyRows(shape, partial(self._read_scores, X, by_vote)),
            "scores",
            self.classes,
            offset=np.zeros(shape[1:]),
            link=partial(apply_link, link),
            has_intercept=False,
        )

    def _read_scores(self, X: Any, by_vote: Array, rows: Rows) -> Array:
        scores = by_vote[self._read_votes(X, rows)]
        scores *= self.say[:, None, None]
        return scores

    def _read_votes(self, X: Any, rows: Rows) -> Array:
        return np.array(list(self._votes(take_rows(X, rows))))

    def _votes(self, X: Any) -> Iterator[Array]:
        if self.trees is not None:
            return map(np.take, self._node_votes, self._leaves(X))
        X, classes = self._checked(X, None), self.model.classes_
        return (encode("A member", np.ravel(m.predict(X)), classes) for m in self.model.estimators_)

    def _leaves(self, X: Any) -> Iterator[Array]:
        rows = self._checked(X, np.float32)
        for start in range(0, self.n_members, _MOST_REPLAYED):
            yield from self._find_leaves(rows, slice(start, start + _MOST_REPLAYED))

    @cached_property
    def _find_leaves(self) -> Leaves:
        return Leaves(self.model.estimators_)

    @cached_property
    def inputs(self) -> Inputs:
        return sklearn_inputs(self.model, np.float32)

    def _checked(self, X: Any, dtype: Any) -> Any:
        options = {"accept_sparse": "csr", "accept_large_sparse": False, "allow_nd": True}
        return validate_data(self.model, X, reset=False, dtype=dtype, **options)

    @cached_property
    def _node_votes(self) -> list[Array]:
        return [
            encode("A member", m.classes_, self.model.classes_)[m.tree_.value[:, 0].argmax(axis=1)]
            for m in self.model.estimators_
        ]

    def agrees(self, X: Any, combined: Array) -> bool:
        n_classes = combined.shape[1]
        scale = self.model.estimator_weights_.sum() * (n_classes - 1) ** 2 / n_classes
        sharpened = special.softmax(scale * self.model.predict_log_proba(X), axis=1)
        return np.allclose(sharpened, combined, rtol=0, atol=self.precision)

    def rebuild(self, weights: Array, shift: Array | float = 0.0) -> Any:
        members, model = np.flatnonzero(weights), copy(self.model)
        for name in self.per_member:
            setattr(model, name, [getattr(model, name)[j] for j in members])
        say = (self.say * weights)[members]
        # The scores are divided by the total, so one below zero would reverse them. A weight
        # beyond the last member, as after an early stop, counts only towards that total.
        model.estimator_weights_ = say if say.sum() > 0 else np.append(say, 1 - say.sum())
        model.estimator_errors_ = model.estimator_errors_[members]
        model.n_estimators = len(members)
        return deepcopy(model)

    def read_trees(self) -> Trees:
        if self.trees is None:
            raise TypeError(
                f"The members of this {type(self.model).__name__} are not decision trees (the "
                f"first is a {type(self.model.estimators_[0]).__name__})."
            )
        by_vote, link = _as_columns(_flattened(np.eye(len(self.model.classes_))))
        shares = self.say / self.model.estimator_weights_.sum()
        return flatten(
            self.model.estimators_,
            [share * by_vote[own] for share, own in zip(shares, self._node_votes, strict=True)],
            self.inputs,
            offset=np.zeros(by_vote.shape[1]),
            average=False,
            link=link,
        )

    def find_overlap(self, X: Any, pool: Pool, target: Target) -> Overlap | None:
        seen = self._replays(X, target) or (
            self.trees is not None and trees_saw_every_row(self.trees, self._leaves(X))
        )
        return Overlap(obstacle="boosting fits every round to all of them") if seen else None

    def _replays(self, X: Any, target: Target) -> bool:
        """Whether boosting on these rows, in any order, gives the errors that were recorded."""
        weights, rounds = target.weights, range(min(self.n_members, _MOST_REPLAYED))
        for j, votes in zip(rounds, self._votes(X), strict=False):
            wrong = votes != target.values
            if abs(np.average(wrong, weights=weights) - self.model.estimator_errors_[j]) > 1e-9:
                return False
            weights = weights * np.exp(self.say[j] * (wrong - 1.0))
        return len(rounds) >= _LEAST_REPLAYED

    def member_nodes(self) -> Array | None:
        return None if self.trees is None else np.array([tree.node_count for tree in self.trees])

    def member_bytes(self) -> Array:
        lists = [getattr(self.model, name) for name in self.per_member]
        return np.array([pickled_size(parts) for parts in zip(*lists, strict=True)])


class AdaBoostVotes(AdaBoostAdapter):
    """For the methods that compare members' votes. The members that are kept keep their weights."""

    def read(self, X: Any) -> Pool:
        votes = LazyRows((self.n_members, count_rows(X)), partial(self._read_votes, X))
        return Pool(votes, "votes", self.classes, None if np.ptp(self.say) == 0 else self.say)

    def agrees(self, X: Any, combined: Array) -> bool:
        return Adapter.agrees(self, X, special.softmax(_flattened(combined), axis=1))


def _flattened(shares: Array) -> Array:
    """What scikit-learn takes the softmax of, from each class's share of the vote."""
    n_classes = shares.shape[1]
    return (n_classes * shares - 1) / max(n_classes - 1, 1) ** 2


def _as_columns(scores: Array) -> tuple[Array, Link]:
    """Scores for each class, and their link. Two classes need only the difference."""
    return (np.diff(scores, axis=1), "sigmoid") if scores.shape[1] == 2 else (scores, "softmax")
