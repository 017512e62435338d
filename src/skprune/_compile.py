"""Make a tree model quick to call from Python."""

from __future__ import annotations

from typing import Any

from joblib import effective_n_jobs

from skprune.codegen.compiled.predictor import CompiledModel
from skprune.models.programs import read_program
from skprune.result import Result


def compile(model: Any, *, n_jobs: int | None = None) -> CompiledModel:
    """Make a predictor that gives a tree model's own answers, many times sooner.

    It needs no C compiler and holds no reference to the model. Rows take the same branches as they
    do in the model, and leaves are added in float64.

    Parameters
    ----------
    model : fitted model or Result
        Anything that `to_onnx` takes.
    n_jobs : int, optional
        The threads that share a long table; -1 for one on each core. By default, one.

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
    model = model.model if isinstance(model, Result) else model
    programs = {"predict": read_program(model, "float64")}
    return CompiledModel(programs, n_jobs=n_jobs)
