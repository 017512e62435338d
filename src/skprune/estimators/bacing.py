"""Bagging with adaptive costs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from skprune._base.checks import as_generator, check_amounts, check_count, listing, look_up
from skprune._base.typing import Array, Seed
from skprune.estimators import _members
from skprune.estimators._bacing_adapter import BacingAdapter, fingerprints
from skprune.estimators._margins import COST_RULES, LiftMargins, VoteMargins
from skprune.estimators.svm import LinearSVM
from skprune.metrics import check_share, positive_index
from skprune.models import register

# Members must underfit for costs to have something to repair. docs/bacing.md has the evidence.
_DEFAULT_C = 0.02
_MOST_DRAWS = 1000


class BacingClassifier(ClassifierMixin, BaseEstimator):
    """Bagging in which each row's cost follows its out-of-bag margin.

    Each member is fitted on a bootstrap sample whose rows are weighted by their costs. It then
    votes on the rows that it missed, which moves their margins, and so their costs for the next.

    Parameters
    ----------
    estimator : classifier, optional
        Any whose `fit` takes `sample_weight`. By default ``LinearSVM(C=0.02)``.
    n_estimators : int, default 100
    cost : str or callable, default "auto"
        Turns an array of margins u, between -1 and 1, into costs. "forgiving" is
        (1 - u)^2 (1 + u), "squared" (1 - u)^2, "linear" 1 - u, "boundary" 1.1 - |u|, "narrow"
        (1.1 - |u|)^3, and "constant" is bagging. "auto" is "forgiving", or with `lift`
        "boundary".
    lift : float, optional
        Aim at the precision of this top share of the rows, such as 0.05. It needs two classes.
        They are then weighted equally, margins are measured from the moving cut-off, and the
        members' scores are averaged in place of their votes.
    pos_label : optional
        The class that `lift` looks for, as in `skprune.metrics.lift_score`.
    random_state : int, Generator, RandomState or None, default 0

    Attributes
    ----------
    classes_ : array of shape (classes,)
    estimators_ : list
        The members. They predict indices into `classes_`.
    estimators_samples_ : list of arrays
        The rows that each member drew.
    margins_, costs_ : arrays of shape (rows,)
        Each training row's final margin and cost.
    oob_curve_ : array of shape (n_estimators,)
        The out-of-bag error, or lift, after each member. Costs carry labels from one member to the
        next, so it is not a clean estimate for new rows.
    threshold_ : float or None
        With `lift`: the out-of-bag score of the positive class at the cut-off.

    Notes
    -----
    The method is from Zhang and Street, "Bagging with adaptive costs" (2005 and 2008). The
    formulas for margins and costs are skprune's own design. With ``lift=q``, and r the share of
    rows that rank above a row out of bag, its margin is (q - r) / (q + r), negated for a negative
    row; and `prune` selects by class-balanced Brier score. "forgiving" lets go of rows that are
    always wrong, as they may be mislabelled. A pruned model forgets its bags: to prune on the
    training rows again, start from the original.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = BacingClassifier(n_estimators=25).fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.9
    True
    """

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int = 100,
        *,
        cost: str | Callable[[Array], ArrayLike] = "auto",
        lift: float | None = None,
        pos_label: Any = None,
        random_state: Seed = 0,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.cost = cost
        self.lift = lift
        self.pos_label = pos_label
        self.random_state = random_state

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> BacingClassifier:
        """Grow the members, one after another. `sample_weight` multiplies the costs."""
        estimator, rule = self._checked_settings()
        X, labels = _members.checked_table(self, estimator, X, y)
        check_classification_targets(labels)
        classes, codes = np.unique(labels, return_inverse=True)
        weights = np.ones(len(codes))
        if sample_weight is not None:
            weights = check_amounts("sample_weight", sample_weight, len(codes), "row")
        tracker, priors = self._start(classes, codes, weights)
        learner, rng = _members.Learner(estimator, X, weights), as_generator(self.random_state)

        members, seeds, curve = [], [], []
        margins = np.zeros(len(codes))
        costs = _priced(rule, margins)
        for _ in range(self.n_estimators):
            seed, counts, own = _draw_two_classes(codes, priors * costs, rng)
            members.append(learner.fit_weighted(codes, own * (weights.sum() / own.sum()), seed))
            seeds.append(seed)
            if not counts.all():
                tracker.add(members[-1], X, np.flatnonzero(counts == 0))
                margins = tracker.margins()
                costs = _priced(rule, margins)
            curve.append(tracker.score())

        self.classes_, self.estimators_ = classes, members
        self.margins_, self.costs_, self.oob_curve_ = margins, costs, np.array(curve)
        self.threshold_ = tracker.threshold() if isinstance(tracker, LiftMargins) else None
        self._seeds, self._fingerprints = np.array(seeds), fingerprints(X, codes)
        return self

    def _learner(self) -> Any:
        return LinearSVM(_DEFAULT_C) if self.estimator is None else self.estimator

    def _checked_settings(self) -> tuple[Any, Callable[[Array], ArrayLike]]:
        check_count("n_estimators", self.n_estimators or 0)
        estimator = _members.checked_learner(self._learner())
        if not has_fit_parameter(estimator, "sample_weight"):
            raise TypeError(
                f"{type(estimator).__name__}.fit takes no sample_weight, which carries the costs. "
                "Use a learner that does, and put any preprocessing before BacingClassifier."
            )
        if callable(self.cost):
            return estimator, self.cost
        rules = {"auto": COST_RULES["forgiving" if self.lift is None else "boundary"], **COST_RULES}
        return estimator, look_up("cost", self.cost, rules, ", or a function of the margins")

    def _start(
        self, classes: Array, codes: Array, weights: Array
    ) -> tuple[VoteMargins | LiftMargins, Array]:
        """What tracks the margins, and each row's weight before its cost."""
        held = np.bincount(codes, weights)
        if np.count_nonzero(held) < 2:
            raise ValueError(
                f"y holds only one class ({listing(classes[held > 0])}), but needs two or more."
            )
        if self.lift is None:
            return VoteMargins(codes, weights, len(classes)), weights
        check_share("lift", self.lift)
        if len(classes) > 2:
            raise ValueError(
                f"Only binary classification is supported with lift, and y has {len(classes)} "
                f"classes ({listing(classes)}). Pass y == the class to look for."
            )
        positive = positive_index(classes, classes[codes], self.pos_label)
        return LiftMargins(codes, weights, positive, self.lift), weights / held[codes]

    @property
    def estimators_samples_(self) -> list[Array]:
        return [self._bag(member) for member in range(len(self.estimators_))]

    def _bag(self, member: int) -> Array:
        return _bootstrap(self._seeds[member], len(self._fingerprints))

    def _checked(self, X: Any) -> Any:
        check_is_fitted(self)
        return _members.checked_table(self, self._learner(), X, reset=False)

    def predict_proba(self, X: Any) -> Array:
        """Each class's share of the vote or, with `lift`, its mean score. Neither is calibrated."""
        X = self._checked(X)
        total, rows = np.zeros((X.shape[0], len(self.classes_))), np.arange(X.shape[0])
        for member in self.estimators_:
            if self.lift is None:
                total[rows, _members.votes(member, X)] += 1
            else:
                total[:, 1] += _members.positive_scores(member, X)
        total /= len(self.estimators_)
        if self.lift is not None:
            total[:, 0] = 1 - total[:, 1]
        return total

    def predict(self, X: Any) -> Array:
        """The class with the largest share. A tie goes to the first."""
        shares = self.predict_proba(X)
        return self.classes_[shares.argmax(axis=1)]

    def __sklearn_tags__(self) -> Tags:
        tags = _members.with_input_tags(super().__sklearn_tags__(), self._learner())
        assert tags.classifier_tags is not None
        tags.classifier_tags.multi_class = self.lift is None
        return tags


@register
class _Adapter(BacingAdapter):
    @classmethod
    def accepts(cls, model: Any) -> bool:
        return isinstance(model, BacingClassifier)


def _priced(rule: Callable[[Array], ArrayLike], margins: Array) -> Array:
    costs = np.asarray(rule(margins.copy()))
    costs = np.full(len(margins), costs) if costs.ndim == 0 else costs
    costs = check_amounts("The cost rule's result", costs, len(margins), "row")
    return costs / costs.max()


def _bootstrap(seed: int, n_rows: int) -> Array:
    return np.random.default_rng(seed).integers(n_rows, size=n_rows)


def _draw_two_classes(
    codes: Array, weights: Array, rng: np.random.Generator
) -> tuple[int, Array, Array]:
    """A bootstrap sample's seed, each row's count in it, and the counts times `weights`."""
    for _ in range(_MOST_DRAWS):
        seed = int(rng.integers(_members.SEEDS))
        counts = np.bincount(_bootstrap(seed, len(codes)), minlength=len(codes))
        own = counts * weights
        if np.count_nonzero(np.bincount(codes, own)) > 1:
            return seed, counts, own
    raise ValueError(
        "The cost rule left only one class with any cost, so no member can be fitted. Use a rule "
        "that stays above zero."
    )
