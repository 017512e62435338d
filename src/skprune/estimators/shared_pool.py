"""Many rare yes/no targets that borrow each other's members."""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from skprune._base.checks import as_generator, check_count, listing, look_up
from skprune._base.threads import thread_map
from skprune._base.typing import Array, Seed
from skprune.estimators import _members, _sharing
from skprune.objectives import Brier, ObjectiveLike
from skprune.search import SearchLike

_FOLDS = 3
# A new target's members get half of `own_share` if they were grown on this many positives.
_HALF_TRUSTED_ROWS = 3
# Whether a new target grows members, and whether it borrows.
_SOURCES = {"both": (True, True), "borrowed": (False, True), "own": (True, False)}


class SharedPoolClassifier(ClassifierMixin, BaseEstimator):
    """One table, many rare yes/no targets, and one pool of members that serves them all.

    Each target grows members on balanced bootstrap samples. Each then chooses from the whole pool,
    judging every member only by scores from members that never saw the row.

    Parameters
    ----------
    estimator : classifier, optional
        By default a lightly pruned tree, ``DecisionTreeClassifier(ccp_alpha=0.008)``.
    n_estimators : int, default 25
        The members grown for each target.
    max_members : int, default 100
        The most that a target chooses.
    sample_size : int, default 200
        The rows that a member draws from each class, with replacement.
    method : str or Search, default "reduce_error"
        As for `select`. "sdp" is class-balanced, at the one size `max_members`.
    objective : str, Objective or callable, default "auto"
        As for `select`. "auto" is the class-balanced Brier score, with a guard against overfitting
        a few positives.
    own_share : float, default 0.25
        The part of a target's score that stays with all its own members. The chosen members have
        the rest. 0 is pure selection, and 1 is no sharing.
    n_jobs : int, optional
        Threads. The result does not depend on it.
    random_state : int, Generator, RandomState or None, default 0

    Attributes
    ----------
    targets_ : array of shape (targets,)
        The names of the columns of `y`, or their positions.
    classes_ : array
        0 and 1 for each target, or the labels of a one-dimensional `y`.
    estimators_ : list
        The whole pool. Unused members stay, for `add_target`.
    owners_ : array of shape (members,)
        The position of the target that each member was grown for.
    weights_ : array of shape (targets, members)
        Each member's share in each target's score.

    Notes
    -----
    Classifier sharing is Yi Zhang's method. Choosing on left-out folds, the default search and
    `add_target` are skprune's own design. A borrowed member must score the target's positives above
    its negatives on average, and by no less than the own members do, less
    sqrt(1/positives + 1/negatives). The best 200 of those, or three times `max_members`, go to the
    search. For a new target whose rarer class has n rows, `own_share` is scaled by n / (n + 3). A
    target with no positives gets a constant score and a warning.

    Examples
    --------
    >>> from sklearn.datasets import make_multilabel_classification
    >>> X, Y = make_multilabel_classification(200, n_classes=3, random_state=0)
    >>> model = SharedPoolClassifier(n_estimators=6).fit(X, Y[:, :2])
    >>> model.add_target(X[:30], Y[:30, 2], name="new").predict_proba(X).shape
    (200, 3)
    """

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int = 25,
        *,
        max_members: int = 100,
        sample_size: int = 200,
        method: SearchLike = "reduce_error",
        objective: ObjectiveLike = "auto",
        own_share: float = 0.25,
        n_jobs: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.max_members = max_members
        self.sample_size = sample_size
        self.method = method
        self.objective = objective
        self.own_share = own_share
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: ArrayLike) -> SharedPoolClassifier:
        """Grow the pool, and choose from it for each target.

        `y` has a column of 0 and 1 for each target. A one-dimensional `y` may hold any labels:
        each class is then a target. A target with only one value keeps a constant score.
        """
        chooser = self._chooser()
        X, given = _members.checked_table(self, self._learner(), X, y, multi_output=True)
        Y, names, classes = _read_targets(given, getattr(y, "columns", None))
        varied = np.flatnonzero(Y.any(axis=0) & ~Y.all(axis=0))
        if not len(varied):
            raise ValueError("y holds only one class for every target. Some target needs both.")
        if len(varied) < len(names):
            _warn_constant(np.delete(names, varied))
        rng, rows = as_generator(self.random_state), np.arange(len(Y))
        tasks = [(np.flatnonzero(Y[:, target]), rows) for target in varied]
        members, scores = _sharing.grow_pool(self._grower(X), tasks, rng, self.n_jobs)
        owners = np.repeat(varied, self.n_estimators)

        def choose(job: tuple[int, np.random.Generator]) -> Array:
            target, own_rng = job
            return chooser.choose(scores, Y[:, target], owners == target, own_rng)

        weights = np.zeros((len(names), len(members)))
        jobs = zip(varied.tolist(), rng.spawn(len(varied)), strict=True)
        weights[varied] = list(thread_map(choose, jobs, self.n_jobs))
        self.targets_, self.classes_, self._base_rates = names, classes, Y.mean(axis=0)
        self.estimators_, self.owners_, self.weights_ = members, owners, weights
        return self

    def add_target(
        self, X: Any, y: ArrayLike, *, name: Any = None, source: str = "both"
    ) -> SharedPoolClassifier:
        """Add a target, such as a new product, from a few labelled rows.

        It becomes the last column of the predictions. The other columns do not change.

        Parameters
        ----------
        X, y
            The labelled rows, with the features given to `fit`. `y` holds 0 and 1.
        name : optional
            By default, the new column's position.
        source : {"both", "borrowed", "own"}, default "both"
            "borrowed" chooses among the pool's members and trains nothing. "own" grows members on
            these rows and keeps them all. "both" grows them, and chooses among old and new;
            with one positive, which leaves none to judge new members on, it only borrows.
        """
        check_is_fitted(self)
        grows, borrows = look_up("source", source, _SOURCES)
        chooser, position = self._chooser(), len(self.targets_)
        name = position if name is None else name
        if self.classes_.ndim == 1:
            raise ValueError("add_target needs a model fitted on a column of 0 and 1 per target.")
        if name in self.targets_.tolist():
            raise ValueError(f"There is already a target named {name!r}. Pass another name.")
        X, given = _members.checked_table(self, self._learner(), X, y, reset=False)
        is_positive = _yes_or_no(given)
        if is_positive.all() or not is_positive.any():
            raise ValueError(
                f"y holds only one class ({listing(given[:1])}). Members can be chosen only on "
                "rows of both: label some more."
            )

        rng = as_generator(self.random_state)
        new: list[Any] = []
        scores = _sharing.read_scores(self.estimators_ if borrows else [], X)
        n_rarer = np.bincount(is_positive).min()
        if grows and (n_rarer > 1 or not borrows):
            new, unseen = self._grower(X).grow(is_positive, np.arange(len(given)), rng)
            scores = np.vstack([scores, unseen])
        trust = n_rarer / (n_rarer + _HALF_TRUSTED_ROWS)
        chooser = replace(chooser, own_share=trust * self.own_share)
        own = np.repeat([False, True], [len(self.estimators_), len(new)])
        weights = chooser.choose(scores, is_positive, own, rng) if borrows else own / own.sum()

        self.estimators_ = self.estimators_ + new
        self.owners_ = np.append(self.owners_, np.full(len(new), position))
        self.weights_ = np.vstack([np.pad(self.weights_, ((0, 0), (0, len(new)))), weights])
        self.targets_ = np.fromiter([*self.targets_, name], object)
        self.classes_ = np.vstack([self.classes_, self.classes_[0]])
        self._base_rates = np.append(self._base_rates, is_positive.mean())
        return self

    def _learner(self) -> Any:
        return DecisionTreeClassifier(ccp_alpha=0.008) if self.estimator is None else self.estimator

    def _grower(self, X: Any) -> _sharing.Grower:
        learner = _members.Learner(self._learner(), X)
        return _sharing.Grower(learner, self.n_estimators, _FOLDS, self.sample_size)

    def _chooser(self) -> _sharing.Chooser:
        _members.checked_learner(self._learner())
        check_count("sample_size", self.sample_size or 0)
        return _sharing.Chooser.of(self, Brier(_sharing.PRIOR_ROWS, balanced=True))

    def predict_proba(self, X: Any) -> Array:
        """The mean score of each target's members, of shape (rows, targets).

        Scores are for ranking. Members see both classes equally often, so a score is far above a
        rare target's true probability. After a one-dimensional `y`, each row sums to 1.
        """
        check_is_fitted(self)
        X = _members.checked_table(self, self._learner(), X, reset=False)
        scores = _sharing.mean_scores(self.estimators_, self.weights_, X).T
        constant = ~self.weights_.any(axis=1)
        scores[:, constant] = self._base_rates[constant]
        scores = scores.clip(1e-12, 1 - 1e-12)
        if self.classes_.ndim == 2:
            return scores
        if len(self.classes_) == 2:
            return np.hstack([1 - scores, scores])
        return scores / scores.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> Array:
        """Whether each score is above one half or, after a one-dimensional `y`, the best class."""
        scores = self.predict_proba(X)
        if self.classes_.ndim == 2:
            return (scores > 0.5).astype(self.classes_.dtype)
        return self.classes_[scores.argmax(axis=1)]

    def sharing_table(self) -> pd.DataFrame:
        """How many members each target (row) takes from each target (column)."""
        check_is_fitted(self)
        return _sharing.sharing_table(self.weights_, self.owners_, self.targets_)

    def __sklearn_tags__(self) -> Tags:
        tags = _members.with_input_tags(super().__sklearn_tags__(), self._learner())
        assert tags.classifier_tags is not None
        tags.classifier_tags.multi_label = tags.target_tags.multi_output = True
        return tags


def _read_targets(y: Any, columns: Any) -> tuple[Array, Array, Array]:
    """Booleans of shape (rows, targets), the targets' names, and `classes_`."""
    y = y.toarray() if sparse.issparse(y) else y
    if y.ndim == 2 and (y.shape[1] > 1 or np.isin(y, (0, 1)).all()):
        names = np.fromiter(range(y.shape[1]) if columns is None else columns, object)
        classes = np.array([[0, 1]] * len(names), int if y.dtype == object else y.dtype)
        return _yes_or_no(y), names, classes
    check_classification_targets(y.ravel())
    classes = np.unique(y)
    names = classes[1:] if len(classes) == 2 else classes
    return y.reshape(-1, 1) == names, names, classes


def _yes_or_no(y: Array) -> Array:
    other = y[~np.isin(y, (0, 1))]
    if len(other):
        raise ValueError(
            f"y holds {listing(pd.unique(other), 3)}, but each target needs 0 and 1, or False and "
            "True. Pass, for example, y == 'yes'."
        )
    return y == 1


def _warn_constant(names: Array) -> None:
    warnings.warn(
        f"These targets have the same value on every row, and so get a constant score: "
        f"{listing(names)}.",
        stacklevel=3,
    )
