"""Give a classifier other columns of probabilities, with scikit-learn's own parts alone.

A VotingClassifier averages its members' columns by position. So a member whose labels are in
another order, that lacks a label, or that has no probabilities, is put in a short pipeline.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.ensemble import VotingClassifier, VotingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, LabelEncoder, OneHotEncoder
from sklearn.utils import Bunch

from skprune._base.typing import Array

_MEMBER_STEP = "unaligned_member"
# The exponential of minus this is exactly 0.
_CERTAIN = 1000.0


def fitted_voting(
    names: Sequence[str], members: Sequence[Any], classes: Array | None, voting: str = "soft"
) -> Any:
    """A voting model over members that are fitted already. Refitting it leaves them as they are."""
    frozen = list(zip(names, map(FrozenEstimator, members), strict=True))
    model = VotingRegressor(frozen) if classes is None else VotingClassifier(frozen, voting=voting)
    if classes is not None:
        model.le_, model.classes_ = LabelEncoder().fit(classes), classes
    model.estimators_ = list(members)
    model.named_estimators_ = Bunch(**dict(zip(names, members, strict=True)))
    return model


def aligned(member: Any, classes: Array) -> Any:
    """A classifier with `member`'s probabilities, in the columns of the sorted `classes`."""
    own = np.asarray(member.classes_)
    if not hasattr(member, "predict_proba"):
        return as_vote(member, classes)
    if own.tolist() == classes.tolist():
        return member
    # The softmax of log-probabilities, each moved to its column, is the probabilities again.
    placement = np.array([[a == b for b in own.tolist()] for a in classes.tolist()], np.float64)
    absent = np.where(placement.any(axis=1), 0, -_CERTAIN)
    floor = {"a_min": np.finfo(np.float64).tiny, "a_max": None}
    return Pipeline(
        [
            (_MEMBER_STEP, fitted_voting(["member"], [member], classes)),
            ("double", FunctionTransformer(np.asarray, kw_args={"dtype": np.float64})),
            ("floor", FunctionTransformer(np.clip, kw_args=floor)),
            ("log", FunctionTransformer(np.log)),
            ("softmax", _softmax(placement, absent, classes)),
        ]
    ).set_output(transform="default")


def as_vote(member: Any, classes: Array) -> Any:
    """A classifier that is certain of whichever of the sorted `classes` `member` predicts."""
    return Pipeline(
        [
            (_MEMBER_STEP, fitted_voting(["member"], [member], classes, "hard")),
            # CatBoost predicts a column, which the step above gives a third axis.
            ("flat", FunctionTransformer(np.ravel)),
            ("column", FunctionTransformer(np.expand_dims, kw_args={"axis": 1})),
            ("one_hot", OneHotEncoder(sparse_output=False).fit(classes[:, None])),
            ("softmax", _softmax(_CERTAIN * np.eye(len(classes)), np.zeros(len(classes)), classes)),
        ]
    ).set_output(transform="default")


def original(member: Any) -> Any:
    """The model that `aligned` or `as_vote` was given."""
    while isinstance(member, Pipeline) and member.steps[0][0] == _MEMBER_STEP:
        member = member[0].estimators_[0]
    return member


def _softmax(weights: Array, offsets: Array, classes: Array) -> LogisticRegression:
    if len(classes) == 2:
        weights, offsets = np.diff(weights, axis=0), np.diff(offsets)
    model = LogisticRegression()
    model.coef_, model.intercept_, model.classes_ = weights, offsets, classes
    model.n_features_in_ = weights.shape[1]
    return model
