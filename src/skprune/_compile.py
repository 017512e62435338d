"""Make a tree model quick to call from Python."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from skprune._base.optional import is_from
from skprune.codegen.compiled.predictor import CompiledModel
from skprune.models.programs import read_program
from skprune.result import Result


def compile(
    model: Any, *, n_jobs: int | None = None, categories: Any = None, sparse: bool = False
) -> CompiledModel:
    """Make a predictor that gives a tree model's own answers, many times sooner.

    It needs no C compiler and holds no reference to the model. Rows take the same branches as they
    do in the model, and leaves are added in float64.

    Parameters
    ----------
    model : fitted model or Result
        Anything that `to_onnx` takes.
    n_jobs : int, optional
        The threads that share a long table; -1 for one on each core. By default, one.
    categories : table or mapping, optional
        The text columns' categories. XGBoost before 3.4 needs them if any has an accent.
    sparse : bool, default False
        Give every row, in whatever form, the answer that it gets in a sparse matrix. Only XGBoost
        tells the two apart. It is needed for sparse rows if XGBoost is in a pipeline or a vote.

    Returns
    -------
    CompiledModel
        With `predict`, and with `predict_proba`, `decision_function` and `classes_` where the
        model has them.

    Raises
    ------
    TypeError, ValueError
        If the model cannot be read exactly. The message names the cause.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> fast = compile(RandomForestClassifier(10, random_state=0).fit(X, y))
    >>> fast.predict(X.iloc[[0, 50, 100]])
    array([0, 1, 2])
    >>> fast.predict_proba(X.iloc[0].to_dict())
    array([[1., 0., 0.]])
    """
    effective_n_jobs(n_jobs)
    if isinstance(model, Result):
        model, sparse = model.model, sparse or model.sparse
    options = {"decimals": False, "sparse": sparse, "categories": categories, "hashes": True}
    options["adapters"] = {}
    programs = {"predict": read_program(model, "float64", **options)}
    if hasattr(model, "decision_function"):
        with suppress(TypeError, ValueError):  # which leaves the predictor without one
            method = "decision_function"
            programs[method] = read_program(model, "float64", method=method, **options)
    inside = list(_within(model))
    # A scaler works in the type of its rows, which moves the thresholds behind it.
    if any(isinstance(own, Pipeline) for own in inside):
        options["checked"] = False
        for method in list(programs):
            with suppress(ValueError):  # as for categories that float32 cannot hold
                programs[f"{method}32"] = read_program(model, "float32", method=method, **options)
    tells_apart = not sparse and any(map(_is_xgboost, inside))
    absent = np.nan if _is_xgboost(model) else None if tells_apart else 0.0
    return CompiledModel(programs, absent, n_jobs)


def _within(part: Any) -> Iterator[Any]:
    """A model, and those that it was set up with."""
    yield part
    if isinstance(part, BaseEstimator):
        part = [own for name, own in vars(part).items() if name != "estimators_"]
    for own in part if isinstance(part, list | tuple) else ():
        yield from _within(own)


def _is_xgboost(model: Any) -> bool:
    return is_from(model, "xgboost", "Booster", "XGBModel")
