"""Summed log-odds in scikit-learn's own classes: a forest, stacked under a logistic regression.

A forest can only average probabilities. So its leaves hold the scores, squeezed to lie around an
even split, and the regression stretches their mean again. Both steps are linear, and so exact.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import StackingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import LabelEncoder
from sklearn.utils import Bunch

from skprune._base.typing import Array
from skprune.trees import forms
from skprune.trees.flat import Trees

_NAME = "squeezed_scores"


def sharpened(write_forest: Callable[[Trees], Any], trees: Trees, classes: Array) -> Any:
    """A classifier with the probabilities of `trees`, around the forest that is written."""
    n_classes = len(classes)
    link = ("sigmoid", 1) if n_classes == 2 else ("softmax", n_classes)
    trees = forms.widened(forms.with_link(trees, *link))  # type: ignore[arg-type]
    scores = trees.value
    if n_classes == 2:
        scores = np.hstack([-scores, scores])
    scores = scores - scores.mean(axis=1, keepdims=True)
    # A power of two, so that leaves that were on a grid stay on one.
    stretch = 2.0 ** np.frexp(n_classes * np.abs(scores[trees.left < 0]).max())[1]
    shares = replace(trees, value=1 / n_classes + scores / stretch, offset=np.zeros(n_classes))
    forest = write_forest(replace(shares, link="identity", average=True))

    slope, final = stretch * trees.n_trees, LogisticRegression()
    final.coef_ = slope * np.eye(len(trees.offset))
    final.intercept_ = trees.offset - slope / n_classes
    final.classes_, final.n_features_in_ = np.arange(n_classes), len(trees.offset)
    model = StackingClassifier([(_NAME, clone(forest))], LogisticRegression())
    model.estimators_, model.named_estimators_ = [forest], Bunch(**{_NAME: forest})
    model.final_estimator_, model.stack_method_ = final, ["predict_proba"]
    model._label_encoder, model.classes_ = LabelEncoder().fit(classes), classes
    if hasattr(forest, "feature_names_in_"):
        model.feature_names_in_ = forest.feature_names_in_
    return model


def is_sharpened(model: Any) -> bool:
    return isinstance(model, StackingClassifier) and [n for n, _ in model.estimators] == [_NAME]


def scores_of(model: Any, shares: Trees) -> Trees:
    """The summed log-odds of a sharpened model, from the trees of its forest."""
    final, n_classes = model.final_estimator_, len(model.classes_)
    even = np.full(final.coef_.shape[1], 1 / n_classes)
    return replace(
        shares,
        value=(shares.value[:, -len(even) :] - even) @ (final.coef_.T / shares.n_trees),
        offset=final.intercept_ + final.coef_ @ even,
        average=False,
        link="sigmoid" if n_classes == 2 else "softmax",
    )
