"""The drafts of skprune's own ensembles, from those of their members."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from skprune._base.optional import is_from
from skprune.models.programs.calibrators import LOG, UNGUARDED
from skprune.models.programs.drafts import COMPLEMENT, EXP, LOGISTIC, NORMALISE, Draft, mixed
from skprune.models.programs.ensembles import Context
from skprune.trees.steps import Step, affine, linear

Reader = Callable[[Any, Context, bool], Draft]

# As the estimators have them: the slope of a shared member's margin, and the least scores.
_SHARED_SLOPE, _LEAST_SHARED, _LEAST_IN_TAXONOMY = 4.0, 1e-12, 1e-9


def read(model: Any, context: Context, read_member: Reader) -> Draft | None:
    """None if the model is not one of them."""
    for name, reader in _READERS.items():
        if is_from(model, "skprune", name):
            draft = reader(model, context.inside(".estimator"), read_member)
            return replace(draft, classes=np.asarray(model.classes_))
    return None


def _score(member: Any, context: Context, read_member: Reader, slope: float) -> Draft:
    """How sure a member is of its second class."""
    if hasattr(member, "predict_proba") or not hasattr(member, "decision_function"):
        return read_member(member, context, False).second_class()
    return read_member(member, context, True).then(slope / 4, affine(slope, 0, 1), LOGISTIC)


def _bacing(model: Any, context: Context, read_member: Reader) -> Draft:
    members, places = model.estimators_, np.eye(len(model.classes_))
    if model.lift is None:
        drafts = [read_member(own, context, False).as_vote() for own in members]
        drafts = [
            draft if draft.width == len(places) else draft.times(places[own.classes_])
            for draft, own in zip(drafts, members, strict=True)
        ]
    else:
        drafts = [_score(own, context, read_member, 1).then(1, COMPLEMENT) for own in members]
    return mixed(drafts, np.full(len(drafts), 1 / len(drafts)), None, context.at)


def _mean_scores(model: Any, context: Context, read_member: Reader) -> Draft:
    drafts = [
        _score(member, context, read_member, _SHARED_SLOPE).times(shares[None])
        for member, shares in zip(model.estimators_, model.weights_.T, strict=True)
        if shares.any()
    ]
    return mixed(drafts, np.ones(len(drafts)), None, context.at)


def _floored(width: int, least: float, scale: float = 1.0) -> Step:
    ends = np.array([least, 1.0])
    return Step("interpolate", (np.array([ends, ends * scale]),) * width)


def _shared_pool(model: Any, context: Context, read_member: Reader) -> Draft:
    width, constant = len(model.weights_), ~model.weights_.any(axis=1)
    scores = _mean_scores(model, context, read_member)
    scores = scores.times(np.eye(width), constant * model._base_rates)
    if model.classes_.ndim == 2:
        return scores
    if width == 1:
        return scores.then(1, COMPLEMENT)
    # Where every score is nearly 0, normalising magnifies an error without limit.
    return scores.then(np.inf, _floored(width, _LEAST_SHARED), NORMALISE)


def _hierarchy(model: Any, context: Context, read_member: Reader) -> Draft:
    """The product of the shares along a path is the exponential of a sum of logarithms."""
    if model.threshold:
        raise ValueError(
            "A HierarchicalClassifier that stops at inner nodes cannot be exported. Set its "
            "threshold to 0."
        )
    parents, leaves = model._tree.parents, list(model._tree.leaves.values())
    n_nodes, scored = len(parents), np.eye(len(parents))[model._scored]
    siblings = (parents[:, None] == parents) & (np.arange(n_nodes) > 0)[:, None]
    on_path = np.eye(n_nodes)
    on_path[0, 0] = 0
    for node in range(1, n_nodes):
        on_path[:, node] += on_path[:, parents[node]]
    scores = _mean_scores(model, context, read_member).times(scored, 1 - scored.sum(axis=0))
    return scores.then(
        np.inf,
        _floored(n_nodes, _LEAST_IN_TAXONOMY, UNGUARDED),
        linear(np.hstack([np.eye(n_nodes), siblings])),
        LOG,
        linear(np.vstack([on_path, -on_path])[:, leaves]),
        EXP,
    )


_READERS = {
    "BacingClassifier": _bacing,
    "SharedPoolClassifier": _shared_pool,
    "HierarchicalClassifier": _hierarchy,
}
