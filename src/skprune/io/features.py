"""Find which columns a model takes, and in what form."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from skprune._base.optional import is_from
from skprune.io._versions import XGBOOST_COUNTS_BYTES, release, stored_categories
from skprune.io.labels import CutName
from skprune.models import unwrap


@dataclass(frozen=True)
class Features:
    """The columns that a model was trained on.

    Attributes
    ----------
    names : list of str or None
        None if it was trained on an array.
    count : int or None
        None if it takes one column of documents.
    categories : dict
        The known values of each categorical column, by name. None where any text will do.
    as_category : bool
        Whether those columns must have pandas' category type.
    numeric : bool
        Whether all other columns must be numbers, as they must unless a pipeline comes first.
    """

    names: list[str] | None
    count: int | None
    categories: dict[str, list[Any] | None] = field(default_factory=dict)
    as_category: bool = False
    numeric: bool = True


def features_of(model: Any) -> Features:
    wrapped = unwrap(model)
    if wrapped.transformers:
        names = _names(wrapped.transformers[0])
        count = getattr(wrapped.transformers[0], "n_features_in_", None)
        return Features(names, count, dict(_encoded(wrapped.transformers, names)), numeric=False)
    inner = wrapped.ensemble
    if isinstance(inner, list | tuple):
        return features_of(inner[0])
    if is_from(inner, "xgboost", "Booster", "XGBModel"):
        return _of_xgboost(inner.get_booster() if hasattr(inner, "get_booster") else inner)
    if is_from(inner, "lightgbm", "Booster", "LGBMModel"):
        return _of_lightgbm(getattr(inner, "booster_", inner))
    if is_from(inner, "catboost", "CatBoost"):
        return _of_catboost(inner)
    names = _names(model) or _names(inner)
    members = getattr(inner, "estimators_", ())
    piped = any(hasattr(member, "steps") for member in members)
    categories = dict(_encoded(inner, names))
    return Features(names, getattr(inner, "n_features_in_", None), categories, numeric=not piped)


def _names(estimator: Any) -> list[str] | None:
    names = getattr(estimator, "feature_names_in_", None)
    return None if names is None else list(map(str, names))


def _encoded(part: Any, names: Sequence[str] | None) -> Iterator[tuple[str, list[Any] | None]]:
    """The categories that any encoder within `part` has learnt, and the columns of documents."""
    if isinstance(part, list | tuple):
        if len(part) == 3 and hasattr(part[1], "fit") and isinstance(part[2], str):
            yield part[2], None  # a ColumnTransformer gives a vectorizer one bare name
        for item in part:
            yield from _encoded(item, names)
    elif isinstance(part, BaseEstimator):
        # An imputer before an encoder drops the names, but keeps the columns.
        names = _names(part) or names
        learnt = getattr(part, "categories_", None)
        if names is not None and learnt is not None and len(learnt) == len(names):
            yield from zip(names, (np.asarray(own).tolist() for own in learnt), strict=True)
        yield from _encoded(list(vars(part).values()), names)


def _of_xgboost(booster: Any) -> Features:
    names, count = booster.feature_names, booster.num_features()
    if names is None or "c" not in (booster.feature_types or ()):
        return Features(names, count)
    stored = stored_categories(json.loads(booster.save_raw("json"))["learner"])
    if not stored:
        raise ValueError(
            "This XGBoost model has categorical features, but has not stored their categories. "
            "Train it on a data frame with XGBoost 3.1 or later, or use skprune from Python."
        )
    categories: dict[str, list[Any] | None] = {}
    for name, kind, own in zip(names, booster.feature_types, stored, strict=True):
        if kind == "c" and "offsets" in own:
            categories[name] = _names_in(bytes(b % 256 for b in own["values"]), own["offsets"])
        elif kind == "c":
            categories[name] = own["values"]
    return Features(names, count, categories, as_category=True)


def _names_in(content: bytes, offsets: list[int]) -> list[Any]:
    if release(sys.modules["xgboost"].__version__) >= XGBOOST_COUNTS_BYTES:
        return [content[start:end].decode() for start, end in pairwise(offsets)]
    # Each accent has cost the last names a byte. Any filling gives XGBoost the same bytes again.
    text = content.decode(errors="ignore")
    tail = content[len(text.encode()) :]
    partial = [(tail + byte * 3).decode(errors="ignore")[:1] for byte in (b"\xa0", b"\x90")]
    filled = text + max(partial) + "".join(chr(0xF0000 + n) for n in range(offsets[-1] - len(text)))
    return [
        text[start:end] if end <= len(text) else CutName(filled[start:end], text[start:end])
        for start, end in pairwise(offsets)
    ]


def _of_lightgbm(booster: Any) -> Features:
    names, known = booster.feature_name(), booster.pandas_categorical or []
    if names == [f"Column_{index}" for index in range(len(names))]:
        return Features(None, len(names))
    if not known:
        return Features(names, len(names))
    listed = booster.model_to_string(1).partition("[categorical_feature: ")[2].partition("]")[0]
    places = [int(place) for place in listed.split(",") if place.isdecimal()]
    if len(places) != len(known):
        raise ValueError(
            "This LightGBM model does not record which columns its categories belong to, as "
            "happens with ordered ones. Use skprune from Python, on the data frame itself."
        )
    categories = dict(zip((names[place] for place in places), known, strict=True))
    return Features(names, len(names), categories, as_category=True)


def _of_catboost(model: Any) -> Features:
    names = list(model.feature_names_)
    categories = dict.fromkeys(names[place] for place in model.get_cat_feature_indices())
    if names == list(map(str, range(len(names)))):
        return Features(None, len(names), numeric=not categories)
    return Features(names, len(names), categories)
