"""An ONNX file as a model that predicts, for `compress` to learn from."""

from __future__ import annotations

import os
import re
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.metaestimators import available_if

from skprune._base.checks import listing
from skprune._base.optional import require
from skprune._base.typing import Array
from skprune.models.inputs import as_pandas

_CELL_TYPES = {"float": np.float32, "double": np.float64, "string": object}
_LABEL_LISTS = "classlabels_strings", "classlabels_int64s", "classlabels_ints"
_LOOKUPS = "Gather", "ArrayFeatureExtractor"
_RESHAPES = "Identity", "Cast", "Reshape", "Squeeze", "Unsqueeze", "Flatten"


def opened(model: Any) -> Any:
    """The model in an ONNX file, if this is a path. Anything else is given back as it is."""
    return OnnxModel(model) if isinstance(model, str | os.PathLike) else model


class OnnxModel:
    """A graph on a table: one matrix, or an input for each column, matched to a frame by name.

    It is a classifier if it gives labels, or ends in a softmax or in one sigmoid. A gap in a text
    column is passed as the empty string.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if Path(path).suffix.lower() != ".onnx":
            raise TypeError(
                f"model must be a fitted model or the path of an .onnx file; got {str(path)!r}. "
                "Read any other file with skprune.io.load_model."
            )
        onnx = require("onnx", "onnx")
        try:
            stored = onnx.load(os.fspath(path))  # with any weights that lie in files beside it
            self.content: bytes = stored.SerializeToString()
            inputs = self._session.get_inputs()
        except (OSError, ImportError):
            raise
        except Exception as error:  # protobuf and onnxruntime have errors of their own
            raise ValueError(f"Cannot run {path}: {str(error)[:300]}") from error
        self.widths = [_width(own) for own in inputs]
        self.n_features_in_ = None if None in self.widths else sum(filter(None, self.widths))
        if self.n_features_in_ is None and len(inputs) > 1:
            raise ValueError(f"{path} has several inputs, and does not say how wide each is.")
        self._read_outputs(onnx, stored.graph)

    def __getstate__(self) -> dict[str, Any]:
        return {name: own for name, own in vars(self).items() if name != "_session"}

    @cached_property
    def _session(self) -> Any:
        runtime = require("onnxruntime", "onnx")
        options = runtime.SessionOptions()
        options.log_severity_level = 4  # its errors are raised too
        options.intra_op_num_threads = 1  # threads would change the order of sums
        return runtime.InferenceSession(self.content, options, ["CPUExecutionProvider"])

    def _read_outputs(self, onnx: Any, graph: Any) -> None:
        """Find the output of labels and that of numbers, and the classes if there are any."""
        outputs, classes = self._session.get_outputs(), None
        numeric = [own for own in outputs if re.search("float|double", own.type)]
        maker = {name: node for node in graph.node for name in node.output}
        tables = {own.name: own for own in graph.initializer}
        self.labels_at = None
        for own in outputs if len(outputs) > 1 or not numeric else ():
            if (classes := _labels_behind(onnx, own.name, maker, tables)) is not None:
                self.labels_at = own.name
                break
        numeric = [own for own in numeric if own.name != self.labels_at]
        self.numbers_at = numeric[0].name if numeric else None
        if classes is None and not numeric:
            raise ValueError("This ONNX model gives no numbers, and does not list its labels.")
        last = _source(self.numbers_at, maker)
        if classes is None and last is not None and last.op_type in ("Softmax", "Sigmoid"):
            width = self._numbers(np.zeros((1, self.n_features_in_ or 1))).shape[1]
            classes = np.arange(max(width, 2)) if last.op_type == "Softmax" or width == 1 else None
        if classes is not None:
            self.classes_ = classes

    def predict(self, X: Any) -> Array:
        if self.labels_at is not None:
            return np.ravel(self._run(self.labels_at, X)).astype(self.classes_.dtype)
        if hasattr(self, "classes_"):
            return self.classes_[self.predict_proba(X).argmax(axis=1)]
        values = self._numbers(X)
        return values[:, 0] if values.shape[1] == 1 else values

    @available_if(lambda self: hasattr(self, "classes_") and self.numbers_at is not None)
    def predict_proba(self, X: Any) -> Array:
        shares = self._numbers(X)
        if shares.shape[1] == 1 and self.labels_at is None:
            return np.hstack([1 - shares, shares])
        wrong = np.abs(shares.sum(axis=1) - 1).max() > 1e-3 or shares.min() < -1e-3
        if self.labels_at is not None and (wrong or shares.shape[1] != len(self.classes_)):
            return 1.0 * (self.predict(X)[:, None] == self.classes_)  # they are an SVM's margins
        return shares.clip(0, 1)

    def _numbers(self, X: Any) -> Array:
        rows: Any = self._run(self.numbers_at, X)
        if isinstance(rows[0], dict):  # a ZipMap
            keys = self.classes_.tolist() if hasattr(self, "classes_") else list(rows[0])
            rows = [[row[key] for key in keys] for row in rows]
        return np.asarray(rows, np.float64).reshape(len(rows), -1)

    def _run(self, output: str | None, X: Any) -> Array:
        inputs = self._session.get_inputs()
        feeds = dict(map(_fed, inputs, self._columns(X)))
        n_rows, first = len(feeds[inputs[0].name]), (inputs[0].shape or [None])[0]
        step = first if isinstance(first, int) and first > 0 else n_rows  # a fixed batch size
        parts = []
        for start in range(0, n_rows, step):
            rows = np.arange(start, start + step).clip(max=n_rows - 1)
            try:
                parts += self._session.run([output], {n: own[rows] for n, own in feeds.items()})
            except Exception as error:  # onnxruntime's errors have no common base
                raise ValueError(f"The ONNX model refuses X: {str(error)[:300]}") from error
        return np.concatenate(parts)[:n_rows]

    def _columns(self, X: Any) -> list[pd.DataFrame]:
        """The part of `X` that each input takes."""
        table = pd.DataFrame(X.toarray() if sparse.issparse(X) else as_pandas(X), copy=False)
        names = [own.name for own in self._session.get_inputs()]
        if set(self.widths) == {1} and len(names) > 1 and table.columns.inferred_type == "string":
            # skl2onnx spells a name as C would.
            places = {re.sub(r"\W+", "_", name): at for at, name in enumerate(table.columns)}
            places |= {name: at for at, name in enumerate(table.columns)}
            if lacking := [name for name in names if name not in places]:
                raise ValueError(
                    f"X lacks the columns {listing(lacking)}, which the ONNX model takes. It has "
                    f"{listing(table.columns)}. Add or rename them."
                )
            return [table.iloc[:, [places[name]]] for name in names]
        if self.n_features_in_ not in (None, table.shape[1]):
            raise ValueError(
                f"X has {table.shape[1]} columns, but the ONNX model takes {self.n_features_in_}."
            )
        ends = np.cumsum([0, *(width or table.shape[1] for width in self.widths)])
        return [table.iloc[:, ends[at] : ends[at + 1]] for at in range(len(names))]


def _width(given: Any) -> int | None:
    if len(given.shape) > 2 or not given.type.startswith("tensor("):
        raise ValueError(
            f"The ONNX input {given.name!r} is a {given.type} of shape {given.shape}, but trees "
            "need a table of rows and columns."
        )
    width = 1 if len(given.shape) == 1 else given.shape[1] if given.shape else None
    return width if isinstance(width, int) else None


def _fed(given: Any, table: pd.DataFrame) -> tuple[str, Array]:
    kind = given.type.removeprefix("tensor(")[:-1]
    if kind == "string":
        cells = table.astype(object).where(table.notna(), "").to_numpy(str).astype(object)
    else:
        try:
            cells = table.to_numpy(np.float64, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise ValueError(f"The ONNX input {given.name!r} needs numbers: {error}") from None
        if "int" in kind and np.isnan(cells).any():
            raise ValueError(f"X has gaps where the ONNX input {given.name!r} takes whole numbers.")
        cells = cells.astype(_CELL_TYPES.get(kind, kind))
    return given.name, cells[:, 0] if len(given.shape) == 1 else cells


def _source(name: str | None, maker: dict[str, Any]) -> Any:
    """The node that computes a tensor, past those that only change its shape or type."""
    node = maker.get(name or "")
    return _source(node.input[0], maker) if node and node.op_type in _RESHAPES else node


def _labels_behind(onnx: Any, name: str, maker: dict[str, Any], tables: Any) -> Array | None:
    """The labels that an output is picked from, if it is one of labels."""
    node = _source(name, maker)
    if node is None or (node.op_type.endswith("Classifier") and name in node.output[1:]):
        return None
    listed = [
        own for own in node.attribute if own.name in _LABEL_LISTS and node.op_type != "ZipMap"
    ]
    if listed:
        labels = onnx.helper.get_attribute_value(listed[0])
    elif node.op_type in _LOOKUPS and node.input[0] in tables:
        labels = onnx.numpy_helper.to_array(tables[node.input[0]]).ravel().tolist()
    else:
        return None
    return np.array([own.decode() if isinstance(own, bytes) else own for own in labels])
