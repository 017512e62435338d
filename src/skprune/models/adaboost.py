"""scikit-learn's AdaBoost classifier: a weighted vote."""

from collections.abc import Iterator
from copy import copy, deepcopy
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
from scipy import special
from sklearn.ensemble import AdaBoostClassifier, AdaBoostRegressor
from sklearn.utils.validation import check_is_fitted, validate_data

from skprune._labels import encode
from skprune._rows import count_rows, take_rows
from skprune._typing import Array, Rows
from skprune.models.base import Adapter, Overlap, pickled_size
from skprune.models.members import TREES, trees_saw_every_row
from skprune.models.sklearn_trees import flatten
from skprune.pool import LazyRows, Pool
from skprune.target import Target
from skprune.trees.flat import Trees

_LEAST_REPLAYED, _MOST_REPLAYED = 4, 10


class AdaBoostAdapter(Adapter):
    """The members that are kept keep their weights."""

    #: The lists that hold one item for each member.
    per_member: ClassVar[tuple[str, ...]] = ("estimators_",)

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
        """Each member's `tree_`, or None unless all members are decision trees."""
        members = self.model.estimators_
        return [m.tree_ for m in members] if all(type(m) in TREES for m in members) else None

    def read(self, X: Any) -> Pool:
        votes = LazyRows((self.n_members, count_rows(X)), partial(self._read_votes, X))
        return Pool(votes, "votes", self.classes, None if np.ptp(self.say) == 0 else self.say)

    def _read_votes(self, X: Any, rows: Rows) -> Array:
        return np.array(list(self._votes(take_rows(X, rows))))

    def _votes(self, X: Any) -> Iterator[Array]:
        if self.trees is not None:
            return map(np.take, self._node_votes, self._leaves(X))
        X, classes = self._checked(X, None), self.model.classes_
        return (encode("A member", np.ravel(m.predict(X)), classes) for m in self.model.estimators_)

    def _leaves(self, X: Any) -> Iterator[Array]:
        X = self._checked(X, np.float32)
        return (member.apply(X) for member in self.model.estimators_)

    def _checked(self, X: Any, dtype: Any) -> Any:
        options = {"accept_sparse": "csr", "accept_large_sparse": False, "allow_nd": True}
        return validate_data(self.model, X, reset=False, dtype=dtype, **options)

    @cached_property
    def _node_votes(self) -> list[Array]:
        return [
            encode("A member", m.classes_, self.model.classes_)[m.tree_.value[:, 0].argmax(axis=1)]
            for m in self.model.estimators_
        ]

    def _scores(self, shares: Array) -> Array:
        """What AdaBoost takes the softmax of, from each class's share of the vote."""
        n_classes = shares.shape[1]
        return (n_classes * shares - 1) / max(n_classes - 1, 1) ** 2

    def agrees(self, X: Any, combined: Array) -> bool:
        return super().agrees(X, special.softmax(self._scores(combined), axis=1))

    def rebuild(self, weights: Array, shift: Array | float = 0.0) -> Any:
        members, model = np.flatnonzero(weights), copy(self.model)
        for name in self.per_member:
            setattr(model, name, [getattr(model, name)[j] for j in members])
        model.estimator_weights_ = (self.say * weights)[members]
        model.estimator_errors_ = model.estimator_errors_[members]
        model.n_estimators = len(members)
        return deepcopy(model)

    def read_trees(self) -> Trees:
        if self.trees is None:
            raise TypeError(
                f"The members of this {type(self.model).__name__} are not decision trees (the "
                f"first is a {type(self.model.estimators_[0]).__name__})."
            )
        n_classes = len(self.model.classes_)
        by_vote = self._scores(np.eye(n_classes))
        if n_classes == 2:
            by_vote = np.diff(by_vote, axis=1)
        shares = self.say / self.say.sum()
        return flatten(
            self.model.estimators_,
            [share * by_vote[own] for share, own in zip(shares, self._node_votes, strict=True)],
            offset=np.zeros(by_vote.shape[1]),
            n_features=self.model.n_features_in_,
            average=False,
            link="sigmoid" if n_classes == 2 else "softmax",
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
