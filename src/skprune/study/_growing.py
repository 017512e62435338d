"""Grow a pool by bagging, AdaBoost or a random forest, over any classifier.

scikit-learn's own ensembles do not serve here: its forest takes no other learner, and its AdaBoost
stops at the first member that makes no training error, which a deep tree does at once.
"""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass, replace
from itertools import islice, repeat
from typing import Any

import numpy as np
from sklearn import clone
from sklearn.tree import DecisionTreeClassifier

from skprune._base.typing import Array, Rows
from skprune.data.pool import Pool
from skprune.models.training import seeded
from skprune.study._c45 import C45Classifier


@dataclass(frozen=True, eq=False)
class Member:
    """A fitted learner, the columns that it reads, and its say in the vote."""

    model: Any
    columns: Rows
    say: float = 1.0

    def predict(self, X: Array) -> Array:
        if _is_plain_tree(self.model):
            tree = self.model.tree_
            return self.model.classes_[tree.value[:, 0].argmax(axis=1)][tree.apply(X)]
        if isinstance(self.model, CodedC45):
            return self.model._shares(X).argmax(axis=1)
        return np.asarray(self.model.predict(X[:, self.columns])).reshape(len(X)).astype(np.intp)

    @property
    def n_nodes(self) -> float:
        own = getattr(self.model, "n_nodes_", np.nan)
        return getattr(getattr(self.model, "tree_", None), "node_count", own)


class CodedC45(C45Classifier):
    """C4.5 on a data set's own codes, which need no checks and no copy for each repeated row."""

    def __init__(self, tree: C45Classifier, values: Array, nominal: Array, n_classes: int) -> None:
        super().__init__(tree.confidence, min_samples_leaf=tree.min_samples_leaf)
        self._n_values = np.where(nominal, np.fmax.reduce(values, initial=0) + 1, 0).astype(
            np.int64
        )
        self.classes_ = np.arange(n_classes)


@dataclass(frozen=True)
class _Constant:
    """Stands in where a sample holds one class, which many learners refuse."""

    label: int

    def predict(self, X: Array) -> Array:
        return np.full(len(X), self.label)


def pruned_tree(n_rows: int) -> DecisionTreeClassifier:
    """An entropy tree, pruned to about the size of C4.5's. It is not C4.5."""
    return DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2, ccp_alpha=4 / n_rows)


def _is_plain_tree(learner: Any) -> bool:
    return type(learner) is DecisionTreeClassifier


def _fit(learner: Any, X: Array, y: Array, rows: Array, rng: np.random.Generator) -> Any:
    """A copy of the learner, fitted on the sample `rows`."""
    if isinstance(learner, CodedC45):
        counts = np.bincount(rows, minlength=len(y))
        return copy(learner)._fit_codes(X, learner._n_values, y, counts)
    model = seeded(learner, repeat(int(rng.integers(2**31))), classifies=True, anew=True)
    if _is_plain_tree(model):
        # Counts as weights spare the tree the repeated rows, as in scikit-learn's forests.
        return model.fit(X, y, np.bincount(rows, minlength=len(y)), check_input=False)
    if (y[rows] == y[rows[0]]).all():
        return _Constant(y[rows[0]])
    return model.fit(X[rows], y[rows])


def _bag(learner: Any, X: Array, y: Array, rng: np.random.Generator) -> Iterator[Member]:
    while True:
        yield Member(_fit(learner, X, y, rng.integers(len(y), size=len(y)), rng), slice(None))


def _forest(learner: Any, X: Array, y: Array, rng: np.random.Generator) -> Iterator[Member]:
    """A learner that cannot sample columns at each split gets a random half of them (Ho, 1998)."""
    if isinstance(learner, DecisionTreeClassifier):
        sampling = clone(learner).set_params(max_features=learner.max_features or "sqrt")
        yield from _bag(sampling, X, y, rng)
    while True:
        columns = np.sort(rng.permutation(X.shape[1])[: (X.shape[1] + 1) // 2])
        yield replace(next(_bag(learner, X[:, columns], y, rng)), columns=columns)


def _boost(learner: Any, X: Array, y: Array, rng: np.random.Generator) -> Iterator[Member]:
    """SAMME (Zhu and others, 2009) by resampling, which is AdaBoost on two classes.

    After a member that is perfect or no better than chance, the row weights start afresh. Its error
    is taken as half a row from that bound, so that its say is finite and above zero.
    """
    n_rows, others = len(y), max(len(np.unique(y)) - 1, 1)
    chance, half_row = others / (others + 1), 0.5 / (n_rows + 1)
    weights = even = np.full(n_rows, 1 / n_rows)
    while True:
        rows = rng.choice(n_rows, n_rows, p=weights)
        member = Member(_fit(learner, X, y, rows, rng), slice(None))
        wrong = member.predict(X) != y
        error = weights[wrong].sum()
        useful = 0 < error < chance - half_row
        bounded = error if useful else np.clip(error, half_row, chance - half_row)
        odds = others * (1 - bounded) / bounded
        yield replace(member, say=float(np.log(odds)))
        weights = np.where(wrong, weights * odds, weights) if useful else even
        weights = weights / weights.sum()


GROWERS: dict[str, Callable[..., Iterator[Member]]] = {
    "bagging": _bag,
    "adaboost": _boost,
    "random_forest": _forest,
}


def grow(
    kind: str, learner: Any, X: Array, y: Array, n_members: int, rng: np.random.Generator
) -> Iterator[Member]:
    """Members for float32 rows `X` and class indices `y`. A larger pool starts with a smaller."""
    return islice(GROWERS[kind](learner, X, y, rng), n_members)


def vote(members: Iterator[Member], X: Array, n_classes: int) -> Pool:
    """The members' votes on `X`, with their nodes as a cost. No member is kept after it votes."""
    compact = np.min_scalar_type(n_classes)
    read = [(own.predict(X).astype(compact), own.say, own.n_nodes) for own in members]
    votes, says, nodes = map(np.array, zip(*read, strict=True))
    pool = Pool.from_votes(votes, np.arange(n_classes), member_weights=says)
    return replace(pool, costs={"nodes": nodes})
