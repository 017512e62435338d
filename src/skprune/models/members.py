"""What can be learnt of a member that may be any fitted model: its size, and its training rows."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.ensemble import VotingClassifier, VotingRegressor
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR, NuSVC, NuSVR
from sklearn.utils import check_array

from skprune._base.typing import Array
from skprune.data.labels import encode
from skprune.data.rows import count_rows, take_rows
from skprune.data.target import Target
from skprune.models.aligned import original
from skprune.models.base import Adapter
from skprune.models.per_target import per_target
from skprune.models.registry import adapt
from skprune.models.steps import neighbours_saw
from skprune.models.wrappers import Unwrapped, unwrap

# Rounding alone leaves a training mean this close to the recorded one, in standard deviations.
_ROUNDING = 1e-6


def count_nodes(member: Any) -> int | None:
    """The tree nodes in a tree or an ensemble of trees, or None for any other model."""
    wrapped, adapter = _opened(member)
    if parts := per_target(wrapped.ensemble):
        counts = [count_nodes(own) for own in parts.models]
        return None if None in counts else sum(filter(None, counts))
    return None if adapter is None else adapter.n_nodes()


def monotone_of(model: Any) -> Array | None:
    """+1, -1 or 0 for each column of any model, or None if it was held to no direction.

    A mean of models, calibrated or not, is monotone in the columns that all of them are.
    """
    wrapped, adapter = _opened(model)
    core = wrapped.ensemble if adapter is None else adapter.model
    members = [own.estimator for own in getattr(core, "calibrated_classifiers_", ())]
    if isinstance(core, VotingClassifier | VotingRegressor):
        members = core.estimators_
    each: list[Any] = list(map(monotone_of, members))
    if not members:
        found = np.zeros(0) if adapter is None else adapter.monotone()
    elif any(own is None for own in each):
        return None
    elif any(_opened(own)[0].transformers for own in members):
        raise ValueError(
            f"The models in this {type(core).__name__} are monotone in the output of their own "
            "pipelines, which one smaller model cannot keep. Put the steps in one Pipeline around "
            "it, or compress each model."
        )
    else:
        found = np.sum(each, axis=0)
        found = np.sign(found) * (np.abs(found) == len(each))
    return found if found.any() else None


def was_trained_on(member: Any, X: Any, target: Target) -> bool:
    """Whether the member's own records show that it was trained on these rows.

    Many models keep no such record, so False does not show that the rows are fresh.
    """
    wrapped, adapter = _opened(member)
    model = wrapped.ensemble
    if target.classes is not None:
        X, target = _by_own_labels(
            np.asarray(getattr(model, "classes_", target.classes)), X, target
        )
    if len(target) < 2:
        return False
    if wrapped.steps_saw(X, target):
        return True
    for step in wrapped.transformers:
        scales = isinstance(step, StandardScaler) and step.var_ is not None
        if scales and _has_means(X, np.max(step.n_samples_seen_), step.mean_, step.var_):
            return True
        X = step.transform(X)
    if adapter is not None:
        return wrapped.find_overlap(adapter, X, adapter.read(X), target) is not None
    if isinstance(model, KNeighborsClassifier | KNeighborsRegressor):
        return neighbours_saw(model, X)
    if isinstance(model, SVC | SVR | NuSVC | NuSVR):
        return _machine_saw(model, X)
    if isinstance(model, GaussianNB):
        counts = model.class_count_
        means = counts @ model.theta_ / counts.sum()
        return _has_means(X, counts.sum(), means, model.var_.mean(axis=0))
    if target.classes is None and hasattr(model, "coef_"):
        # Least squares leaves residuals whose mean is zero, and fresh rows almost never do.
        residuals = np.ravel(model.predict(X)) - target.values
        inexact = residuals.std() > _ROUNDING * target.values.std()
        return bool(inexact and abs(residuals.mean()) < 1e-10 * residuals.std())
    return False


def _opened(member: Any) -> tuple[Unwrapped, Adapter | None]:
    # A member need not be prunable itself. One that is refused is taken as it comes.
    wrapped = Unwrapped(original(member))
    try:
        wrapped = unwrap(wrapped.ensemble)
        return wrapped, adapt(wrapped.ensemble)
    except (TypeError, ValueError):
        return wrapped, None


def _by_own_labels(own: Array, X: Any, target: Target) -> tuple[Any, Target]:
    """The rows of the member's classes. Voting and Stacking train members on class indices."""
    assert target.classes is not None
    if not set(own.tolist()) <= set(target.classes.tolist()):
        return X, Target(target.values, own)
    rows = np.flatnonzero(np.isin(target.labels, own))
    X = X if len(rows) == len(target) else take_rows(X, rows)
    return X, Target(encode("y", target.labels[rows], own), own)


def _has_means(X: Any, n_rows: float, means: Array, variances: Array) -> bool:
    if count_rows(X) != n_rows or sparse.issparse(X):
        return False
    found = np.nanmean(np.asarray(X, np.float64), axis=0)
    # Whole numbers have the same mean by chance, as the columns of a balanced design do.
    telling = np.abs(means * n_rows - np.round(means * n_rows)) > 1e-3
    close = np.abs(found - means) <= _ROUNDING * np.sqrt(variances)
    return bool(close.all() and (telling.any() or len(np.unique(means)) >= 5))


def _machine_saw(model: Any, X: Any) -> bool:
    """Whether the rows are as many as it was trained on, and hold every support vector."""
    vectors = model.support_vectors_
    if sparse.issparse(X) or sparse.issparse(vectors) or count_rows(X) != model.shape_fit_[0]:
        return False
    rows = {hash(row.tobytes()) for row in check_array(X, dtype=np.float64)}
    distinct = len(rows) > 0.9 * count_rows(X) and len(vectors) >= 10
    return distinct and all(hash(vector.tobytes()) in rows for vector in vectors)
