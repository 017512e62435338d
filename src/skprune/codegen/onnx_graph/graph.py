"""An ONNX graph as it is put together."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from skprune._base.optional import require

ML = "ai.onnx.ml"


class Graph:
    """Nodes and constants, as they are added."""

    def __init__(self, inputs: Collection[str]) -> None:
        self.inputs = inputs
        self.onnx = require("onnx", "onnx")
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def add(self, operator: str, *inputs: Any, name: str = "", **attributes: Any) -> str:
        """Add a node and return its output's name. An input is such a name, or a constant."""
        name = self.free(name or f"{operator}_{len(self.nodes)}")
        names = [item if isinstance(item, str) else self.constant(item) for item in inputs]
        long = {key: own for key, own in attributes.items() if isinstance(own, np.ndarray)}
        short = {key: own for key, own in attributes.items() if key not in long}
        self.nodes.append(self.onnx.helper.make_node(operator, names, [name], **short))
        for key, own in long.items():  # the helper would look at each item in Python
            field = {"f": "floats", "S": "strings", "O": "strings"}.get(own.dtype.kind, "ints")
            self.nodes[-1].attribute.add(name=key, type=field.upper(), **{field: own.tolist()})
        return name

    def free(self, name: str) -> str:
        """A name that no input has. A user's column may be called anything."""
        return self.free(f"{name}_") if name in self.inputs else name

    def joined(self, matrices: Sequence[str]) -> str:
        return self.add("Concat", *matrices, axis=1) if matrices[1:] else matrices[0]

    def constant(self, values: Any) -> str:
        name = self.free(f"constant_{len(self.constants)}")
        self.constants.append(self.onnx.numpy_helper.from_array(np.asarray(values), name))
        return name

    def cast(self, source: str, dtype: Any) -> str:
        return self.add("Cast", source, to=self._type(dtype))

    def tensor(self, name: str, dtype: Any, *width: int) -> Any:
        return self.onnx.helper.make_tensor_value_info(name, self._type(dtype), ["rows", *width])

    def _type(self, dtype: Any) -> int:
        return int(self.onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
