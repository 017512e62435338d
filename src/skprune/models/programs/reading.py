"""Read a fitted model into a program: its wrappers from the outside in, and then its ensembles."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context, multioutput
from sklearn import ensemble as ens
from sklearn import preprocessing as pre
from sklearn.base import BaseEstimator, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from skprune._base.typing import Array
from skprune.models.aligned import original
from skprune.models.inputs import as_pandas, names_of, stored_names
from skprune.models.programs import calibrators, families, pools, transforms
from skprune.models.programs.assembly import assemble, raw_columns
from skprune.models.programs.drafts import EXP, NORMALISE, Draft, mixed
from skprune.models.programs.ensembles import Context, of_slopes
from skprune.models.programs.probing import check
from skprune.models.sharpened import is_sharpened
from skprune.trees.program import Program
from skprune.trees.steps import Step, affine, apply_steps

DECISION = "decision_function"


def read_program(
    model: Any,
    dtype: Any,
    *,
    method: str = "predict",
    decimals: bool = True,
    sparse: bool | None = None,
    categories: Any = None,
    hashes: bool = False,
    checked: bool = True,
    adapters: dict[int, Any] | None = None,
) -> Program:
    """`model` as plain data, taking rows of `dtype`.

    Parameters
    ----------
    method : {"predict", "decision_function"}
        The first also stands for `predict_proba`.
    decimals : bool
        Whether a float32 cell stands for the float64 that it was rounded from. If not, the program
        does what the model does with a float32 array.
    sparse : bool, optional
        Whether the model's rows are a sparse matrix in Python, whose zeros XGBoost takes for gaps.
    categories : table or mapping, optional
        The categories of each column, for a model that does not store their names.
    hashes : bool
        Whether a column that `categories` leaves out may know its words by their hashes.
    checked : bool
        Whether to refuse a program that differs from the model's own predictions.
    adapters : dict, optional
        Calls that share one parse each ensemble only once.
    """
    if dtype is None or dtype not in ("float32", "float64", np.float32, np.float64):
        raise ValueError(f"dtype must be 'float32' or 'float64'; got {dtype!r}.")
    if isinstance(model, type | str | os.PathLike | list | tuple):
        raise TypeError(f"model must be one fitted model, or a Result; got {type(model).__name__}.")
    dtype, words = np.dtype(dtype).type, _Listed(categories)
    arithmetic = "double" if dtype is np.float64 else "unknown" if decimals else "single"
    adapters = {} if adapters is None else adapters
    context = Context(type(model).__name__, arithmetic, sparse, words, adapters)  # type: ignore[arg-type]
    with _quietly(), config_context(transform_output="default"):
        draft = _read(model, context, method == DECISION)
        if draft.classes is None or method == DECISION:
            draft = replace(draft.as_values(), threshold=None)
    names = _names(_held(model)) or [None] * draft.n_columns
    draft, raw = raw_columns(draft, names, words, hashes)
    with _quietly():
        program = assemble(draft, raw, names, dtype)
        if checked:
            check(program, _held(model), raw, method, draft.sparse)
    return program


@contextmanager
def _quietly() -> Iterator[None]:
    """Models are asked about the largest and the smallest numbers, and about unseen categories."""
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        yield


class _Listed(Mapping[Any, Sequence[Any]]):
    """The categories in a table or a mapping, by a column's name or else its position."""

    def __init__(self, given: Any) -> None:
        self.table = {} if given is None else given

    @cached_property
    def given(self) -> dict[str, Any]:
        table = self.table
        table = table if isinstance(table, Mapping) else pd.DataFrame(as_pandas(table))
        return {str(name): cells for name, cells in table.items()}

    def __getitem__(self, name: Any) -> Sequence[Any]:
        cells = pd.Series(self.given[str(name)])
        listed = cells.cat.categories if cells.dtype == "category" else cells.dropna().unique()
        return sorted(listed.tolist(), key=str) if cells.dtype != "category" else listed.tolist()

    def __iter__(self) -> Any:
        return iter(self.given)

    def __len__(self) -> int:
        return len(self.given)


def _names(model: Any) -> list[Any] | None:
    return stored_names(model) or names_of(model)


def _read(model: Any, context: Context, decision: bool = False) -> Draft:
    """The draft of a model's probabilities or values, or of its decision function."""
    model = _held(model)
    if isinstance(model, BaseEstimator) and not isinstance(model, Pipeline | _THRESHOLDS):
        check_is_fitted(model)
    for kinds, reader in _WRAPPERS:
        if isinstance(model, kinds) and (draft := reader(model, context, decision)) is not None:
            return draft
    return pools.read(model, context, _read) or families.read(model, context, decision)


def _held(model: Any) -> Any:
    """The model inside any holders that only pass rows on to it."""
    if isinstance(model, FrozenEstimator):
        return _held(model.estimator)
    if hasattr(model, "_native_model"):
        return _held(model._native_model())
    if hasattr(model, "refit") and hasattr(model, "error_score"):
        check_is_fitted(model)
        if not hasattr(model, "best_estimator_"):
            raise ValueError(f"This {type(model).__name__} holds no model. Fit it with refit=True.")
        return _held(model.best_estimator_)
    return model


def _pipeline(model: Any, context: Context, decision: bool) -> Draft:
    if (member := original(model)) is not model:
        return _aligned(model, member, context)
    *steps, (name, last) = model.steps
    acting = [step for _, step in steps if not transforms.is_idle(step)]
    width = getattr(acting[0], "n_features_in_", 0) if acting else 0
    transform = transforms.read_steps(steps, width, bool(context.sparse), context.at)
    inner = context.inside(f"[{name!r}]")
    if not acting:
        return _read(last, inner, decision)
    # Steps that keep sparse rows sparse leave it open what came in.
    asks = context.sparse is None and not transform.sparse and "xgboost" in sys.modules
    could_be = asks and transforms.read_steps(steps, width, True, "").sparse
    inner = replace(inner, sparse=True if transform.sparse else None if could_be else False)
    draft = _read(last, inner, decision)
    needs_sparse = draft.sparse and (bool(context.sparse) or not transform.sparse)
    return replace(draft.after(transform, width), sparse=needs_sparse)


def _placed(draft: Draft, own: Any, classes: Any) -> Draft:
    """A member's probabilities, in the columns of all `classes`."""
    placement = np.array([[a == b for b in np.asarray(classes).tolist()] for a in own.tolist()])
    same = placement.shape[0] == placement.shape[1] and placement.diagonal().all()
    return draft if same else draft.times(placement.astype(np.float64))


def _aligned(pipeline: Any, member: Any, context: Context) -> Draft:
    """A member that skprune made certain of its class, or gave another's columns."""
    draft, classes = _read(member, context), np.asarray(pipeline.classes_)
    draft = draft.as_vote() if "one_hot" in pipeline.named_steps else draft
    return replace(_placed(draft, np.asarray(member.classes_), classes), classes=classes)


def _members(model: Any, context: Context) -> list[tuple[Any, Context]]:
    names = [name for name, given in model.estimators if given != "drop"]
    pairs = zip(model.estimators_, names, strict=True)
    return [(member, context.inside(f"[{name!r}]")) for member, name in pairs]


def _classes(model: Any) -> Array | None:
    return np.asarray(model.classes_) if is_classifier(model) else None


def _voting(model: Any, context: Context, _: bool) -> Draft:
    drafts = [_read(*member) for member in _members(model, context)]
    used = [member != "drop" for _, member in model.estimators]
    weights = np.ones(len(drafts)) if model.weights is None else np.array(model.weights)[used]
    if getattr(model, "voting", None) == "hard":
        drafts = [draft.as_vote() for draft in drafts]
    return mixed(drafts, weights / weights.sum(), _classes(model), context.at)


def _bagging(model: Any, context: Context, decision: bool) -> Draft | None:
    first = model.estimators_[0]
    steps = [step for _, step in first.steps] if isinstance(first, Pipeline) else [first]
    if isinstance(steps[-1], families.SINGLE_TREES) and all(map(transforms.is_idle, steps[:-1])):
        return None
    drafts, width = [], model.n_features_in_
    for member, columns in zip(model.estimators_, model.estimators_features_, strict=True):
        draft = _read(member, context.inside(".estimator"), decision)
        if is_classifier(model) and not decision:
            draft = draft if hasattr(member, "predict_proba") else draft.as_vote()
            draft = _placed(draft, np.asarray(member.classes_), np.arange(model.n_classes_))
        drafts.append(draft.after(transforms.picking(columns), width))
    return mixed(drafts, np.full(len(drafts), 1 / len(drafts)), _classes(model), context.at)


def _calibrator(model: Any, context: Context, _: bool) -> Draft:
    drafts, inner = [], context.inside(".estimator")
    for pair in model.calibrated_classifiers_:
        if len(pair.estimator.classes_) != len(pair.classes):
            raise ValueError(
                f"A fold of {context.at} was trained without some class, which cannot be "
                "exported. Fit it with ensemble=False."
            )
        preferred = "predict_proba" if calibrators.ON_LOGITS else DECISION
        on_probabilities = hasattr(pair.estimator, preferred) == calibrators.ON_LOGITS
        draft = _read(pair.estimator, inner, not on_probabilities)
        drafts.append(calibrators.calibrated(draft, pair, on_probabilities))
    return mixed(drafts, np.full(len(drafts), 1 / len(drafts)), _classes(model), context.at)


def _stacking(model: Any, context: Context, decision: bool) -> Draft | None:
    if is_sharpened(model):
        return None
    final = model.final_estimator_
    if not families.is_linear(final):
        raise TypeError(
            f"{context.at} cannot be exported: its final estimator is a {type(final).__name__}, "
            "and only a linear one can be. Use skprune.compress with into= to turn it into trees."
        )
    slopes, shift = families.slopes_of(final)
    drafts, start = [], 0
    for member, method in zip(_members(model, context), model.stack_method_, strict=True):
        draft = _read(*member, method == DECISION)
        if method == "predict_proba" and draft.width == 2:
            draft = draft.second_class()
        elif method == "predict" and draft.classes is not None:
            draft = draft.as_vote().times(np.asarray(draft.classes, np.float64)[:, None])
        drafts.append(draft.times(slopes[start : start + draft.width]))
        start += draft.width
    if model.passthrough:
        drafts.append(of_slopes(slopes[start:], 0 * shift))
    summed = mixed(drafts, np.ones(len(drafts)), None, context.at).times(np.eye(len(shift)), shift)
    return replace(families.linked(final, summed, decision), classes=_classes(model))


def _threshold(model: Any, context: Context, decision: bool) -> Draft:
    inner = getattr(model, "estimator_", model.estimator)
    draft = _read(inner, context.inside(".estimator"), decision)
    if decision:
        return draft
    method = model.response_method
    on_shares = method == "predict_proba" or (method == "auto" and hasattr(inner, "predict_proba"))
    if isinstance(model, TunedThresholdClassifierCV):
        threshold, label = model.best_threshold_, model._curve_scorer._get_pos_label()
    else:
        threshold = 0.5 * on_shares if model.threshold == "auto" else model.threshold
        label = model.pos_label
    positive = 1 if label is None else np.asarray(inner.classes_).tolist().index(label)
    if not on_shares:
        # The same rule, on the probability that this decision stands for.
        scores, part = _read(inner, context, True).only, draft.only
        if scores is None or part is None or not part.steps:
            raise ValueError(
                f"{context.at} cannot be exported with response_method={method!r}. Use "
                "'predict_proba'."
            )
        raw = threshold * (2 * positive - 1) * part.reach / (scores.reach or 1)
        threshold = apply_steps(part.steps, np.array([[raw]]))[0, positive]
    return replace(draft, threshold=float(threshold), positive=positive)


def _transformed_target(model: Any, context: Context, _: bool) -> Draft:
    draft, transformer = _read(model.regressor_, context.inside(".regressor")), model.transformer_
    width = draft.width
    if type(transformer) in transforms.AFFINE:
        shift, one = transformer.inverse_transform(np.array([np.zeros(width), np.ones(width)]))
        return draft.times(np.diag(one - shift), shift)
    inverses = {
        None: (),
        np.exp: (EXP,),
        np.expm1: (EXP, affine(1, -1, width)),
        np.square: (Step("polynomial", (np.array([1.0, 0, 0]),)),),
    }
    if type(transformer) is not pre.FunctionTransformer or transformer.inverse_func not in inverses:
        raise ValueError(
            f"{context.at} cannot be exported with {' '.join(repr(transformer).split())}. A scaler "
            "can be, and so can np.exp, np.expm1 or np.square as the inverse_func."
        )
    steepest = 2 * max(piece.part.reach for piece in draft.pieces)
    squared = transformer.inverse_func is np.square
    return draft.then(steepest if squared else 1, *inverses[transformer.inverse_func])


def _several_outputs(model: Any, context: Context, _: bool) -> Draft:
    drafts = [_read(member, context.inside(".estimator")) for member in model.estimators_]
    classes = None
    if is_classifier(model):
        classes = families.yes_or_no([own.classes_ for own in model.estimators_], context)
        drafts = [draft.second_class() for draft in drafts]
    return replace(_side_by_side(drafts, context), classes=classes)


def _one_against_the_rest(model: Any, context: Context, decision: bool) -> Draft:
    members, inner = model.estimators_, context.inside(".estimator")
    drafts = [_read(member, inner, decision) for member in members]
    classes = np.asarray(model.classes_)
    if len(drafts) == 1:
        return replace(drafts[0], classes=classes)
    summed = _side_by_side(drafts if decision else [d.second_class() for d in drafts], context)
    if model.multilabel_:
        return replace(summed, classes=np.tile([0, 1], (len(drafts), 1)))
    # Where every member gives nearly 0, normalising magnifies an error without limit.
    return replace(summed if decision else summed.then(np.inf, NORMALISE), classes=classes)


def _side_by_side(drafts: Sequence[Draft], context: Context) -> Draft:
    places = np.eye(len(drafts))[:, None]
    placed = [draft.times(place) for draft, place in zip(drafts, places, strict=True)]
    return mixed(placed, np.ones(len(placed)), None, context.at)


_THRESHOLDS = FixedThresholdClassifier | TunedThresholdClassifierCV
_WRAPPERS: tuple[tuple[Any, Any], ...] = (
    (Pipeline, _pipeline),
    (CalibratedClassifierCV, _calibrator),
    (ens.VotingClassifier | ens.VotingRegressor, _voting),
    (ens.BaggingClassifier | ens.BaggingRegressor, _bagging),
    (ens.StackingClassifier | ens.StackingRegressor, _stacking),
    (_THRESHOLDS, _threshold),
    (OneVsRestClassifier, _one_against_the_rest),
    (TransformedTargetRegressor, _transformed_target),
    (multioutput.MultiOutputClassifier | multioutput.MultiOutputRegressor, _several_outputs),
)
