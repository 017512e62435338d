"""Find which columns a model takes, and in what form."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from skprune.io.model_files import model_in
from skprune.models import Inputs, OnnxModel, unwrap
from skprune.models.boosters.xgboost_names import CutName
from skprune.models.columns import booster_inputs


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

    def completions(self, name: str, cells: set[Any]) -> dict[Any, CutName]:
        """Which of a column's cut categories each of these cells is."""
        cut = [own for own in self.categories[name] or () if isinstance(own, CutName)]
        fitting = sorted(cell for cell in cells if any(own.fits(cell) for own in cut))
        if len(fitting) == len(cut) and all(map(CutName.fits, cut, fitting)):
            return dict(zip(fitting, cut, strict=True))
        found = {cell: own for cell in fitting for own in cut if own.start and own.fits(cell)}
        if len(fitting) != len(set(found.values())):
            raise ValueError(
                "XGBoost before 3.4 cuts off the last categories of a column with accents, and the "
                f"table does not show those of {name!r}. Give a table that holds each of them and "
                "no others, or train again with XGBoost 3.4."
            )
        return found


def features_of(model: Any) -> Features:
    wrapped = unwrap(model := model_in(model))
    if wrapped.transformers:
        names = _names(wrapped.transformers[0])
        count = getattr(wrapped.transformers[0], "n_features_in_", None)
        return Features(names, count, dict(_encoded(wrapped.transformers, names)), numeric=False)
    inner = wrapped.ensemble
    if isinstance(inner, list | tuple):
        return features_of(inner[0])
    if isinstance(inner, OnnxModel) and len(inner.widths) > 1 and set(inner.widths) == {1}:
        kinds = {own.name: own.type for own in inner._session.get_inputs()}
        texts = dict.fromkeys(name for name, kind in kinds.items() if "string" in kind)
        return Features(list(kinds), len(kinds), texts)
    if (inputs := booster_inputs(inner)) is not None:
        return _of_booster(inputs)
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


def _of_booster(inputs: Inputs) -> Features:
    own = inputs.categories
    if inputs.names is None:
        return Features(None, inputs.count, numeric=not any(each.hashed for each in own.values()))
    if inputs.obstacle:
        raise ValueError(f"{inputs.obstacle} Use skprune from Python, on the data frame itself.")
    known = {inputs.names[j]: each.labels for j, each in own.items() if each.labels or each.hashed}
    return Features(inputs.names, inputs.count, known, as_category=any(known.values()))
