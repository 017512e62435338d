"""scikit-learn's voting models, and plain lists of fitted models, which become one."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn.ensemble import VotingClassifier, VotingRegressor
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from skprune._base.checks import listing
from skprune._base.typing import Array, Rows
from skprune.data.pool import Kind, LazyRows, Pool
from skprune.data.rows import count_rows, take_rows
from skprune.models.aligned import aligned, fitted_voting
from skprune.models.named import NamedAdapter

# A member of weight 0 gets this share of the largest, so that every subset has a mean.
_NO_SAY = 1e-12
# These give probabilities from `predict` and name no classes, so they would pass for regressors.
_NATIVE_BOOSTERS = ("Booster", "CatBoost")


class VotingAdapter(NamedAdapter):
    # A mean of members that compute in single precision is rounded as they are.
    precision = 1e-5

    def __init__(self, model: Any) -> None:
        super().__init__(_from_list(model) if isinstance(model, list | tuple) else model)
        given = self.model.weights
        self.say = (
            np.ones(self.n_members) if given is None else np.take(given, self.positions) * 1.0
        )
        if (self.say < 0).any() or not self.say.any():
            raise ValueError(
                f"This {type(model).__name__} has the weights {listing(given)}. Negative weights, "
                "or none above zero, are not supported."
            )

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return isinstance(model, VotingClassifier | VotingRegressor | list | tuple)

    @property
    def kind(self) -> Kind:
        if self.classes is None:
            return "values"
        return "probabilities" if self.model.voting == "soft" else "votes"

    def read(self, X: Any) -> Pool:
        shape: tuple[int, ...] = (self.n_members, count_rows(X))
        if self.kind == "probabilities":
            shape += (len(self.model.classes_),)
        say = np.maximum(self.say, _NO_SAY * self.say.max())
        predictions = LazyRows(shape, partial(self._read_members, X, shape[2:]))
        return Pool(predictions, self.kind, self.classes, None if np.ptp(say) == 0 else say)

    def _read_members(self, X: Any, width: tuple[int, ...], rows: Rows) -> Array:
        X = take_rows(X, rows)
        block = np.empty((self.n_members, count_rows(X), *width))
        for j, member in enumerate(self.model.estimators_):
            own = np.asarray(member.predict_proba(X) if width else member.predict(X))
            problem = self._problem(own, block[j].shape)
            if problem:
                raise ValueError(
                    f"The member {self.model.estimators[self.positions[j]][0]!r} {problem}"
                )
            block[j] = own.reshape(block[j].shape)
        if self.kind == "votes":
            return block.astype(np.min_scalar_type(len(self.model.classes_)))
        return block

    def _problem(self, output: Array, shape: tuple[int, ...]) -> str:
        if output.size != np.prod(shape):
            return f"predicts shape {output.shape}, but {shape} is needed. Leave it out."
        if self.kind == "votes" and not np.isin(output, range(len(self.model.classes_))).all():
            return (
                f"predicts {listing(np.unique(output))}, but hard voting needs class indices. "
                "Pass the fitted members as a list."
            )
        return "" if np.isfinite(output).all() else "predicts NaN or infinity. Leave it out."

    def rebuild(self, weights: Array, shift: Array | float = 0.0) -> Any:
        members = np.flatnonzero(weights)
        model = self.keeping(members)
        say = weights[members] * (self.say[members] if self.say[members].any() else 1.0)
        # An array, because skl2onnx cannot convert a list of weights.
        model.weights = None if self.model.weights is None and np.ptp(say) == 0 else say
        return model


def _from_list(items: Sequence[Any]) -> Any:
    """The mean of fitted models, or of (name, model) pairs, as a voting model."""
    if not items:
        raise ValueError("The list of models is empty. Pass some fitted models.")
    pairs = [
        item if isinstance(item, tuple) and len(item) == 2 else (f"member_{index}", item)
        for index, item in enumerate(items)
    ]
    names, members = [str(name) for name, _ in pairs], [member for _, member in pairs]
    if len(set(names)) < len(names):
        raise ValueError(f"The models' names ({listing(names)}) must all differ.")
    for name, member in zip(names, members, strict=True):
        _check_member(name, member)
    classifies = [hasattr(member, "classes_") for member in members]
    if not any(classifies):
        return fitted_voting(names, members, None)
    if not all(classifies):
        raise ValueError(
            f"The list mixes classifiers ({names[classifies.index(True)]}) with models that have "
            f"no classes_ ({names[classifies.index(False)]}). Pass models of one kind."
        )
    classes = _all_classes(members)
    return fitted_voting(names, [aligned(member, classes) for member in members], classes)


def _check_member(name: str, member: Any) -> None:
    kind = type(member).__name__
    if kind in _NATIVE_BOOSTERS or not hasattr(member, "predict"):
        raise TypeError(
            f"{name} of the list is a {kind}, but must be a fitted scikit-learn style model, such "
            "as LGBMClassifier. To search predictions of any origin, use skprune.select."
        )
    # A class from outside scikit-learn need not follow its way of showing that it is fitted.
    if type(member).__module__.startswith("sklearn.") or hasattr(member, "__sklearn_is_fitted__"):
        try:
            check_is_fitted(member)
        except NotFittedError:
            raise NotFittedError(
                f"{name} of the list ({kind}) is not fitted. Fit it first."
            ) from None
    if getattr(member, "n_outputs_", 1) != 1:
        raise ValueError(f"{name} of the list ({kind}) is multi-output, which is not supported.")


def _all_classes(members: Sequence[Any]) -> Array:
    own = [np.asarray(member.classes_) for member in members]
    labels = {label for classes in own for label in classes.tolist()}
    if len({isinstance(label, str) for label in labels}) > 1:
        raise ValueError(
            f"The models' labels mix text and numbers ({listing(np.array(list(labels), object))}). "
            "Train them all on the same spelling of the labels."
        )
    return np.unique(np.concatenate(own))
