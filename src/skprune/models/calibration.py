"""Take the model out of a CalibratedClassifierCV, and calibrate another in its place."""

import warnings
from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np
from sklearn import config_context, ensemble
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator

from skprune._base.checks import listing
from skprune._base.typing import Array
from skprune.data.rows import count_rows
from skprune.data.target import Target
from skprune.models.bagged import BaggedAdapter
from skprune.models.registry import adapt

# These use `classes_` only to name their columns.
_RELABELLED = (
    ensemble.RandomForestClassifier,
    ensemble.ExtraTreesClassifier,
    ensemble.BaggingClassifier,
    ensemble.GradientBoostingClassifier,
    ensemble.HistGradientBoostingClassifier,
)


def check_every_class(target: Target) -> None:
    assert target.classes is not None
    absent = np.bincount(target.values, target.weights, len(target.classes)) == 0
    if absent.any():
        raise ValueError(
            f"The calibrator must be refitted, but y has no row of class "
            f"{listing(target.classes[absent])}. Pass rows of every class."
        )


def refitted(
    original: CalibratedClassifierCV, model: Any, X: Any, y: Array, sample_weight: Array | None
) -> CalibratedClassifierCV:
    """A copy of `original` that holds just `model`, with one calibrator fitted on these rows."""
    target = Target.of(y, original.classes_, count_rows(X), sample_weight)
    check_every_class(target)
    rows = np.arange(len(target))
    fresh = CalibratedClassifierCV(
        FrozenEstimator(model), method=original.method, cv=[(rows[:1], rows)], ensemble=True
    )
    # Temperature scaling takes any numeric label for a column index.
    labels = target.values.astype(np.intp) if original.method == "temperature" else target.labels
    with warnings.catch_warnings(), config_context(enable_metadata_routing=False):
        warnings.filterwarnings("ignore", "Since FrozenEstimator does not appear to accept")
        fresh.fit(X, labels, sample_weight=target.sample_weight)
    fresh.calibrated_classifiers_[0].classes = original.classes_
    new = copy(original)
    new.calibrated_classifiers_ = fresh.calibrated_classifiers_
    return around(new, model)


def around(calibrated: CalibratedClassifierCV, model: Any) -> CalibratedClassifierCV:
    """A copy with the same calibrator, around another model that gives the same scores."""
    new, pair = copy(calibrated), copy(calibrated.calibrated_classifiers_[0])
    pair.estimator = model
    new.calibrated_classifiers_, new.estimator = [pair], clone(model)
    return new


def relabelled(model: Any, classes: Array) -> Any:
    """`model` with its calibrator's labels. Temperature scaling trains it on their indices."""
    own = np.asarray(getattr(model, "classes_", classes)).tolist()
    if own == classes.tolist():
        return model
    if own == list(range(len(classes))) and isinstance(model, _RELABELLED):
        model = copy(model)
        model.classes_ = classes
        return model
    raise ValueError(
        f"This CalibratedClassifierCV has the labels {listing(classes)}, but the "
        f"{type(model).__name__} inside it has {listing(own)}. Prune that model by its own labels "
        "(it is in calibrated_classifiers_[0].estimator), and calibrate the result."
    )


def merged(folds: Sequence[Any], same_input: bool) -> Any:
    """One forest or bagging model with the members of every fold's."""
    adapters = [adapt(fold) for fold in folds]
    first = adapters[0]
    alike = len({type(fold) for fold in folds}) == 1
    if not (isinstance(first, BaggedAdapter) and alike and same_input):
        reason = "only forests and bagging can" if same_input else "each has its own preprocessing"
        raise ValueError(
            f"This CalibratedClassifierCV holds {len(folds)} {type(folds[0]).__name__} models, one "
            f"for each fold, which cannot be joined into one ({reason}). Fit it with "
            "ensemble=False, so that it holds one model, or use skprune.compress."
        )
    model = copy(first.model)
    for name in first.per_member:
        held = [getattr(adapter.model, name) for adapter in adapters]
        joined = [item for own in held for item in own]
        setattr(model, name, np.array(joined) if isinstance(held[0], np.ndarray) else joined)
    model.n_estimators = len(model.estimators_)
    # The folds were trained on different rows, so no one record of the draws is true of them all.
    vars(model).pop("_sample_weight", None)
    return model
