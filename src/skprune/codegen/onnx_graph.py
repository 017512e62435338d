"""Write a program as an ONNX model."""

from __future__ import annotations

import json
from typing import Any

import numpy as np

import skprune
from skprune._base.optional import require
from skprune._base.typing import Array
from skprune.trees.program import Part, Program
from skprune.trees.steps import LOG_GUARD, Step

#: The version of the inputs, outputs and metadata, stored as the model's version.
FORMAT = 1

# The oldest operator sets that have all that is used, so that old runtimes load the file.
_OPSETS = {"": 15, "ai.onnx.ml": 3}

# Protocol buffers end at 2 GB.
_MOST_ENTRIES = 40_000_000


def onnx_bytes(program: Program) -> bytes:
    graph = _Graph()
    helper = graph.onnx.helper
    outputs = [_add_part(graph, part) for part in program.parts]
    total = outputs[0] if len(outputs) == 1 else graph.add("Sum", *outputs)
    if program.classes is None:
        graph.add("Squeeze", total, np.array([1]), name="value")
        ends = [graph.tensor("value", np.float32)]
    else:
        labels = _label_array(program.classes)
        graph.add("Identity", total, name="probabilities")
        graph.add("Gather", labels, graph.add("ArgMax", total, axis=1, keepdims=0), name="label")
        ends = [
            graph.tensor("label", labels.dtype),
            graph.tensor("probabilities", np.float32, len(labels)),
        ]
    start = graph.tensor("X", program.input_dtype, program.n_features)
    model = helper.make_model_gen_version(
        helper.make_graph(graph.nodes, "skprune", [start], ends, graph.constants),
        opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
        producer_name="skprune",
        producer_version=skprune.__version__,
        model_version=FORMAT,
    )
    notes = {
        "classes": None if program.classes is None else [str(label) for label in program.classes],
        "feature_names": program.feature_names,
    }
    helper.set_model_props(model, {key: json.dumps(value) for key, value in notes.items() if value})
    content: bytes = model.SerializeToString()
    graph.onnx.checker.check_model(content)
    return content


def _label_array(classes: Array) -> Array:
    """The labels as int64, bool, float64 or text, whichever they are."""
    typed = np.array(classes.tolist())
    if typed.dtype.kind in "bif":
        return typed
    return np.array([str(label) for label in classes], object)


class _Graph:
    """Nodes and constants, as they are added."""

    def __init__(self) -> None:
        self.onnx = require("onnx", "onnx")
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def add(self, operator: str, *inputs: Any, name: str = "", **attributes: Any) -> str:
        """Add a node and return its output's name. An input is such a name, or a constant."""
        name = name or f"{operator}_{len(self.nodes)}"
        names = [item if isinstance(item, str) else self.constant(item) for item in inputs]
        long = {key: own for key, own in attributes.items() if isinstance(own, np.ndarray)}
        short = {key: own for key, own in attributes.items() if key not in long}
        self.nodes.append(self.onnx.helper.make_node(operator, names, [name], **short))
        for key, own in long.items():  # the helper would look at each item in Python
            field = {"f": "floats", "S": "strings"}.get(own.dtype.kind, "ints")
            self.nodes[-1].attribute.add(name=key, type=field.upper(), **{field: own.tolist()})
        return name

    def constant(self, values: Any) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(self.onnx.numpy_helper.from_array(np.asarray(values), name))
        return name

    def cast(self, source: str, dtype: Any) -> str:
        return self.add("Cast", source, to=self._type(dtype))

    def tensor(self, name: str, dtype: Any, *width: int) -> Any:
        return self.onnx.helper.make_tensor_value_info(name, self._type(dtype), ["rows", *width])

    def _type(self, dtype: Any) -> int:
        return int(self.onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def _add_part(graph: _Graph, part: Part) -> str:
    layers = _exact_layers(part)
    real = np.float64 if part.needs_double else np.float32
    scores = _add_trees(graph, part, np.hstack(layers))
    if part.needs_double:
        scores = graph.cast(scores, real)
    if len(layers) > 1:
        scores = graph.add(
            "MatMul", scores, np.tile(np.eye(part.width, dtype=real), (len(layers), 1))
        )
    if part.divisor > 1:
        scores = graph.add("Div", scores, real(part.divisor))
    if part.trees.offset.any():
        scores = graph.add("Add", scores, part.trees.offset.astype(real))
    for step in part.steps:
        scores = _add_step(graph, step, scores, part.width, real)
    if part.weight != 1:
        scores = graph.add("Mul", scores, real(part.weight))
    return graph.cast(scores, np.float32) if part.needs_double else scores


def _exact_layers(part: Part) -> list[Array]:
    """The leaves as a sum of ever finer layers, each of which float32 adds up without error.

    The tree operator gives only float32, and calibration can magnify its rounding thousands of
    times. A layer holds multiples of one power of two, and no total of them needs over 24 bits.
    """
    layers, rest = [], np.where(part.trees.left[:, None] < 0, part.trees.value, 0)
    if part.sums_in_float32:
        return [rest]
    enough = max(part.slack, 2.0**-56 * part.reach)
    while (most := part.most(rest)) > enough:
        unit = 2.0 ** (np.ceil(np.log2(most * part.divisor)) - 23)
        layers.append(np.round(rest / unit) * unit)
        rest = rest - layers[-1]
    return layers or [rest]


def _add_trees(graph: _Graph, part: Part, weights: Array) -> str:
    trees, tree = part.trees, part.tree_of
    first, splits, leaf_width = trees.bounds[tree], trees.left >= 0, trees.value.shape[1]
    own = np.arange(trees.n_nodes) - first
    stored = weights != 0
    stored[:, 0] |= ~splits & ~stored.any(axis=1)  # Runtimes expect a weight at every leaf.
    leaf, place = np.nonzero(stored)
    if trees.n_nodes + len(leaf) > _MOST_ENTRIES:
        raise ValueError(
            f"This model has {trees.n_nodes + len(leaf):,} nodes and leaf values, and an ONNX file "
            f"holds about {_MOST_ENTRIES:,}. Make it smaller with skprune.compress first."
        )
    target = place // leaf_width * part.width + trees.column[tree[leaf]] + place % leaf_width
    if trees.input_dtype is np.float32:
        thresholds: dict[str, Any] = {"nodes_values": trees.threshold}
    else:
        thresholds = {"nodes_values_as_tensor": graph.onnx.numpy_helper.from_array(trees.threshold)}
    return graph.add(
        "TreeEnsembleRegressor",
        "X",
        domain="ai.onnx.ml",
        n_targets=weights.shape[1] // leaf_width * part.width,
        nodes_treeids=tree,
        nodes_nodeids=own,
        nodes_modes=np.where(splits, b"BRANCH_LEQ", b"LEAF"),
        nodes_featureids=np.where(splits, trees.feature, 0),
        nodes_truenodeids=np.where(splits, trees.left - first, 0),
        nodes_falsenodeids=np.where(splits, trees.right - first, 0),
        nodes_missing_value_tracks_true=(splits & trees.missing_left).astype(int),
        target_treeids=tree[leaf],
        target_nodeids=own[leaf],
        target_ids=target,
        target_weights=weights[leaf, place],
        **thresholds,
    )


def _add_step(graph: _Graph, step: Step, scores: str, width: int, real: Any) -> str:
    add, one = graph.add, real(1)

    def single(values: str) -> str:
        return graph.cast(graph.cast(values, np.float32), real)

    match step.operation:
        case "affine":
            scale, shift = (constant.astype(real) for constant in step.constants)
            return add("Add", add("Mul", scores, scale), shift)
        case "complement":
            return add("Concat", add("Sub", one, scores), scores, axis=1)
        case "exp":
            return add("Exp", scores)
        case "interpolate":
            return _add_interpolation(graph, step.constants, scores)
        case "log":
            return add("Log", add("Add", add("Max", scores, real(0)), real(LOG_GUARD)))
        case "logistic":
            # Runtimes approximate Sigmoid, too coarsely for tails that are then normalised.
            return add("Div", one, add("Add", one, add("Exp", add("Neg", scores))))
        case "logistic32":
            odds = single(add("Exp", add("Neg", scores)))
            return single(add("Div", one, single(add("Add", one, odds))))
        case "normalise":
            total = add("MatMul", scores, np.ones((width, 1), real))
            scores = add("Where", add("Greater", total, real(0)), scores, one)
            return add("Div", scores, add("MatMul", scores, np.ones((width, 1), real)))
        case "softmax":
            return add("Softmax", scores, axis=1)
        case "softmax32":
            odds = single(
                add("Exp", single(add("Sub", scores, add("ReduceMax", scores, axes=[1]))))
            )
            return single(add("Div", odds, single(add("MatMul", odds, np.ones((width, 1), real)))))
        case "vote":
            best = add("ArgMax", scores, axis=1)
            return graph.cast(add("Equal", best, np.arange(max(2, width))), real)


def _add_interpolation(graph: _Graph, columns: tuple[Array, ...], scores: str) -> str:
    """Bisect for each score's segment, in all columns at once, and follow that segment's line."""
    add = graph.add
    size = 1 << (max(knots.shape[1] for knots in columns) - 1).bit_length()
    x, y, slope = np.full((len(columns), size), np.inf), *np.zeros((2, len(columns), size))
    for column, (own_x, own_y) in enumerate(columns):
        x[column, : len(own_x)], y[column, : len(own_x)] = own_x, own_y
        slope[column, : len(own_x) - 1] = np.diff(own_y) / np.diff(own_x)
    scores = add("Max", scores, x[:, 0])
    knots, segment = graph.constant(x.ravel()), graph.constant(size * np.arange(len(columns)))
    while size := size // 2:
        further = add("Add", segment, np.int64(size))
        segment = add("Where", add("Less", scores, add("Gather", knots, further)), segment, further)
    run = add("Sub", scores, add("Gather", knots, segment))
    rise = add("Mul", run, add("Gather", slope.ravel(), segment))
    return add("Add", add("Gather", y.ravel(), segment), rise)
