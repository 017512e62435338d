"""Write a tree model as an ONNX file or a C header."""

import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from skprune._base.checks import check_amounts, listing
from skprune._base.files import atomic_path
from skprune._base.optional import is_from, require
from skprune._base.typing import Array
from skprune.codegen.c import c_header, checked_name
from skprune.codegen.onnx_graph import onnx_bytes
from skprune.models import adapt
from skprune.models.programs import read_program
from skprune.result import Result
from skprune.trees.program import Program

__all__ = ["to_c", "to_onnx"]

Rounds = Literal["best", "all"] | None


def to_onnx(
    model: Any,
    path: str | os.PathLike[str],
    *,
    dtype: DTypeLike = "float32",
    decimals: bool = True,
    only_needed: bool = False,
    categories: Any = None,
    sparse: bool | None = None,
    rounds: Rounds = None,
) -> Path:
    """Write a tree model, with its pipeline and its calibration, as an ONNX file.

    A model of numbers takes one matrix, ``X``, with NaN for a gap. A model with text columns takes
    one input of shape (rows, 1) for each column, by name. A classifier gives ``label`` and then
    ``probabilities``, a plain tensor that is within 1e-4 of the model's. A regressor gives
    ``value``. Before anything is written, what was read is compared with the model's own
    predictions, on rows that reach all its ranges and categories.

    Parameters
    ----------
    model : fitted model or Result
        A forest, bagged trees or a booster, alone or inside pipelines, votes, linear stacks,
        calibrators, searches and skprune's estimators.
    path : str or path
        It is written whole or not at all.
    dtype : {"float32", "float64"}
        The type of the input's numbers.
    decimals : bool
        Whether a float32 stands for the decimal that it was rounded from, so that 0.1 takes the
        branches that 0.1 takes in Python. Pass False if your rows are float32 in Python too: a
        scaler then rounds in another way, which moves the rows that are right on a split.
    only_needed : bool
        Take only the columns that the model reads, in their order.
    categories : table or mapping, optional
        The training table, or each column's categories. CatBoost needs it, as it stores only
        their hashes. A word that is not listed counts as unseen.
    sparse : bool, optional
        Whether XGBoost was trained on a sparse matrix, so that a zero is a gap. By default this
        is found from the pipeline or the trees, and asked for if they leave it open.
    rounds : {"best", "all"}, optional
        For an XGBoost `Booster` that was trained past its best round. By default all are taken,
        as its own `predict` does, with a warning.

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
    program = _read(model, dtype, sparse, rounds, categories=categories, decimals=decimals)
    return _write(destination, onnx_bytes(program.narrowed() if only_needed else program))


def to_c(
    model: Any,
    path: str | os.PathLike[str],
    *,
    name: str | None = None,
    dtype: DTypeLike = "float32",
    scale: Any = None,
    decimals: bool = True,
    only_needed: bool = False,
    categories: Any = None,
    sparse: bool | None = None,
    rounds: Rounds = None,
) -> Path:
    """Write a tree model, with its pipeline and its calibration, as one C99 header.

    For ``model.h``, the header has ``model_predict`` and ``model_predict_batch``. A classifier's
    also has ``model_predict_proba``, ``model_predict_proba_batch`` and ``model_label``. Its
    probabilities are within 1e-4 of the model's. ``model_category`` turns a word into its code.

    Parameters
    ----------
    model, path, decimals, only_needed, categories, sparse, rounds
        As for `to_onnx`, but C can hash CatBoost's words, so it seldom needs `categories`.
    name : str, optional
        The prefix of the header's names. By default it is made from the file's name.
    dtype : {"float32", "float64", "int16", "int32"}
        The type of a row's cells. With an integer type the header has no floating point at all.
    scale : float, array or mapping by column, optional
        For an integer type: a cell holds its number times this. By default 1.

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
    whole = dtype in ("int16", "int32", np.int16, np.int32)
    if scale is not None and not whole:
        raise ValueError("scale is for dtype='int16' or 'int32'. Pass one, or leave scale out.")
    numbers = "float64" if whole else dtype
    program = _read(
        model, numbers, sparse, rounds, categories=categories, decimals=decimals, hashes=True
    )
    if whole:
        program = program.in_whole_numbers(_scales(program, scale), dtype)
    program = program.narrowed() if only_needed else program
    return _write(destination, c_header(program, prefix, dtype).encode())


def _read(model: Any, dtype: Any, sparse: bool | None, rounds: Rounds, **options: Any) -> Program:
    if rounds not in ("best", "all", None):
        raise ValueError(f"rounds must be 'best' or 'all'; got {rounds!r}.")
    if isinstance(model, Result):
        model, sparse = model.model, model.sparse if sparse is None else sparse
    if is_from(model, "xgboost", "Booster") and (best := adapt(model).best_round):
        if rounds is None:
            warnings.warn(
                f"All {model.num_boosted_rounds()} rounds are exported, as this Booster predicts "
                f"with all. Early stopping found the first {best} best: pass rounds='best' "
                "(--rounds best in a command) to export those, or rounds='all'.",
                stacklevel=3,
            )
        model = model[:best] if rounds == "best" else model
    return read_program(model, dtype, sparse=sparse, **options)


def _scales(program: Program, scale: Any) -> Array:
    names = program.feature_names or range(program.n_features)
    if isinstance(scale, Mapping):
        if unknown := [name for name in scale if name not in names]:
            raise ValueError(
                f"scale names {listing(unknown)}, but the columns are {listing(names)}."
            )
        scale = [scale.get(name, 1) for name in names]
    scale = 1 if scale is None else scale
    given = np.full(len(names), scale) if np.ndim(scale) == 0 else scale
    scales = check_amounts("scale", given, len(names), "column")
    if not scales.all():
        raise ValueError("scale must be above 0 for every column.")
    return scales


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
