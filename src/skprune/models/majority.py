"""Turn a classifier that averages its members' probabilities into one that counts their votes."""

from copy import copy, deepcopy
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier

from skprune.models.adaboost import AdaBoostAdapter
from skprune.models.aligned import as_vote, original
from skprune.models.bagged import BaggedAdapter
from skprune.models.registry import adapt
from skprune.models.voting import VotingAdapter


def with_majority_vote(ensemble: Any) -> Any:
    """A copy of the ensemble in which each member is certain of the class that it prefers."""
    adapter = adapt(ensemble)
    model = copy(adapter.model)
    if isinstance(adapter, AdaBoostAdapter) or getattr(model, "voting", None) == "hard":
        return model
    if not isinstance(adapter, BaggedAdapter | VotingAdapter):
        raise ValueError(
            f"The members of a {type(model).__name__} are summed, and have no vote of their own. "
            "Use voting='auto'."
        )
    model.estimators_ = [_certain(member) for member in model.estimators_]
    return model


def _certain(member: Any) -> Any:
    if isinstance(member, DecisionTreeClassifier):
        tree = deepcopy(member)
        value = tree.tree_.value
        value[:] = np.eye(value.shape[2])[value.argmax(axis=2)]
        return tree
    if not hasattr(member, "predict_proba"):
        return member
    if isinstance(member, Pipeline) and original(member) is member:
        pipeline, (name, last) = copy(member), member.steps[-1]
        pipeline.steps = [*member.steps[:-1], (name, _certain(last))]
        return pipeline
    return as_vote(member, np.asarray(member.classes_))
