"""Write a tree model as an ONNX file or a C header."""

import os
from pathlib import Path
from typing import Any

from numpy.typing import DTypeLike

from skprune._base.files import atomic_path
from skprune._base.optional import require
from skprune.codegen.c import c_header, checked_name
from skprune.codegen.onnx_graph import onnx_bytes
from skprune.models.programs import read_program
from skprune.result import Result

__all__ = ["to_c", "to_onnx"]


def to_onnx(model: Any, path: str | os.PathLike[str], *, dtype: DTypeLike = "float32") -> Path:
    """Write a tree model, with any calibration, as an ONNX file.

    The file takes one matrix, ``X``, with NaN for a missing value. A classifier gives ``label`` and
    then ``probabilities``, a plain tensor that is within 1e-4 of the model's. A regressor gives
    ``value``.

    Parameters
    ----------
    model : fitted model or Result
        A forest, bagged trees, a booster or a vote among those, alone or inside calibrators,
        searches, skprune's estimators, and pipelines that scale, select or impute.
    path : str or path
        It is written whole or not at all.
    dtype : {"float32", "float64"}
        The type of the input. A row takes the same branches as it does in Python at this type.

    Returns
    -------
    path : Path

    Raises
    ------
    TypeError, ValueError
        If the model cannot be exported exactly. The message names the cause.

    See Also
    --------
    to_c
    """
    require("onnx", "onnx")
    destination = _destination(path)
    return _write(
        destination,
        onnx_bytes(read_program(model.model if isinstance(model, Result) else model, dtype)),
    )


def to_c(
    model: Any,
    path: str | os.PathLike[str],
    *,
    name: str | None = None,
    dtype: DTypeLike = "float32",
) -> Path:
    """Write a tree model, with any calibration, as one C99 header that needs no library.

    For ``model.h``, the header has ``model_predict`` and ``model_predict_batch``. A classifier's
    also has ``model_predict_proba``, ``model_predict_proba_batch`` and ``model_label``. Its
    probabilities are within 1e-4 of the model's.

    Parameters
    ----------
    model : fitted model or Result
        As for `to_onnx`.
    path : str or path
        It is written whole or not at all.
    name : str, optional
        The prefix of the header's names. By default it is made from the file's name.
    dtype : {"float32", "float64"}
        Whether rows are ``float`` or ``double``.

    Returns
    -------
    path : Path

    Raises
    ------
    TypeError, ValueError
        If the model cannot be exported exactly. The message names the cause.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> forest = RandomForestClassifier(3, random_state=0).fit(*load_iris(return_X_y=True))
    >>> with TemporaryDirectory() as folder:
    ...     "int iris_predict(const float *row)" in to_c(forest, f"{folder}/iris.h").read_text()
    True
    """
    destination = _destination(path)
    prefix = checked_name(name, destination)
    return _write(
        destination,
        c_header(
            read_program(model.model if isinstance(model, Result) else model, dtype), prefix
        ).encode(),
    )


def _destination(path: str | os.PathLike[str]) -> Path:
    destination = Path(path)
    if destination.is_dir():
        raise IsADirectoryError(f"{destination} is a folder. Give the name of a file to write.")
    if not destination.parent.is_dir():
        raise FileNotFoundError(f"The folder {destination.parent} does not exist. Create it first.")
    return destination


def _write(destination: Path, content: bytes) -> Path:
    with atomic_path(destination) as draft:
        draft.write_bytes(content)
    return destination
