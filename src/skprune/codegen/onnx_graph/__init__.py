"""Write a program as an ONNX model."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

import skprune
from skprune._base.typing import Array
from skprune.codegen.onnx_graph.cells import Cells, add_cells, input_names
from skprune.codegen.onnx_graph.graph import ML, Graph
from skprune.codegen.onnx_graph.steps import add_step
from skprune.codegen.onnx_graph.trees import add_scores
from skprune.trees.program import Part, Program
from skprune.trees.steps import Step

#: The version of the inputs, outputs and metadata, stored as the model's version.
FORMAT = 1

# The oldest operator sets that have all that is used, so that old runtimes load the file.
_OPSETS = {"": 15, ML: 3}


def onnx_bytes(program: Program) -> bytes:
    names = input_names(program)
    graph = Graph({"X"} if names is None else set(names.values()))
    helper, cells = graph.onnx.helper, add_cells(graph, program)
    exacting = any(step.is_exacting or step.operation == "vote" for step in program.steps)
    real = np.float64 if exacting or any(p.needs_double for p in program.parts) else np.float32
    outputs = [_add_part(graph, part, cells, real) for part in program.parts]
    total = graph.add("Sum", *outputs) if outputs[1:] else outputs[0]
    total = _add_steps(graph, program.steps, total, program.summed_width, real)
    ends = _add_outputs(graph, program, total if real is np.float32 else graph.cast(total, "f4"))
    starts = [graph.tensor("X", program.input_dtype, program.n_features)]
    if names is not None:
        is_text = {name: program.columns[at].categories is not None for at, name in names.items()}
        starts = [
            graph.tensor(n, object if is_text[n] else program.input_dtype, 1) for n in is_text
        ]
    model = helper.make_model_gen_version(
        helper.make_graph(graph.nodes, "skprune", starts, ends, graph.constants),
        opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
        producer_name="skprune",
        producer_version=skprune.__version__,
        model_version=FORMAT,
    )
    notes = {
        "classes": None if program.classes is None else _texts(program.classes.tolist()),
        "feature_names": program.feature_names,
        "needed_features": program.needed,
    }
    texts = {key: json.dumps(value) for key, value in notes.items() if value is not None}
    helper.set_model_props(model, texts)
    content: bytes = model.SerializeToString()
    graph.onnx.checker.check_model(content)
    return content


def _add_part(graph: Graph, part: Part, cells: Cells, real: Any) -> str:
    scores = add_scores(graph, part, cells.name, cells.place, cells.shift, real)
    if part.slopes is not None and len(part.sloped):
        read = graph.cast(graph.add("Gather", cells.name, cells.place[part.sloped], axis=1), real)
        sloped = graph.add("MatMul", read, part.slopes[part.sloped].astype(real))
        scores = graph.add("Add", scores, sloped)
    scores = _add_steps(graph, part.steps, scores, part.width, real)
    return scores if part.weight == 1 else graph.add("Mul", scores, real(part.weight))


def _add_steps(graph: Graph, steps: Sequence[Step], scores: str, width: int, real: Any) -> str:
    for step in steps:
        scores, width = add_step(graph, step, scores, width, real), step.width_after(width)
    return scores


def _add_outputs(graph: Graph, program: Program, total: str) -> list[Any]:
    add, classes, width = graph.add, program.classes, program.n_outputs

    def output(name: str) -> Any:
        if width == 1:
            return graph.tensor(add("Squeeze", total, np.array([1]), name=name), np.float32)
        return graph.tensor(add("Identity", total, name=name), np.float32, width)

    if classes is None:
        return [output("value")]
    labels, shape = _label_array(classes.ravel()), []
    if classes.ndim == 2:
        chosen = graph.cast(add("Greater", total, np.float32(0.5)), np.int64)
        index, shape = add("Add", chosen, 2 * np.arange(width)), [width]
    elif program.threshold is None:
        index = add("ArgMax", total, axis=1, keepdims=0)
    else:
        share = add("Gather", total, min(program.positive, width - 1), axis=1)
        index = graph.cast(add("GreaterOrEqual", share, program.least_float32), np.int64)
        labels = labels if program.positive else labels[::-1]
    label = graph.tensor(add("Gather", labels, index, name="label"), labels.dtype, *shape)
    return [label, output("probabilities" if program.gives_probabilities else "score")]


def _label_array(classes: Array) -> Array:
    """The labels as int64, bool, float64 or text, whichever they are."""
    typed = np.array(classes.tolist())
    if typed.dtype.kind in "bif":
        return typed
    return np.array([str(label) for label in classes], object)


def _texts(labels: list[Any]) -> list[Any]:
    return [_texts(label) if isinstance(label, list) else str(label) for label in labels]
