"""A program's steps as ONNX operators."""

from __future__ import annotations

from typing import Any

import numpy as np

from skprune._base.typing import Array
from skprune.codegen.onnx_graph.graph import Graph
from skprune.trees.steps import LOG_GUARD, Step


def add_step(graph: Graph, step: Step, scores: str, width: int, real: Any) -> str:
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
        case "linear":
            matrix, shift = (constant.astype(real) for constant in step.constants)
            return add("Add", add("MatMul", scores, matrix), shift)
        case "log":
            return add("Log", add("Add", add("Max", scores, real(0)), real(LOG_GUARD)))
        case "logistic":
            # Runtimes approximate Sigmoid, too coarsely for tails that are then normalised.
            return add("Div", one, add("Add", one, add("Exp", add("Neg", scores))))
        case "logistic32":
            odds = single(add("Exp", add("Min", add("Neg", scores), real(88))))
            return single(add("Div", one, single(add("Add", one, odds))))
        case "normalise":
            total = add("MatMul", scores, np.ones((width, 1), real))
            scores = add("Where", add("Greater", total, real(0)), scores, one)
            return add("Div", scores, add("MatMul", scores, np.ones((width, 1), real)))
        case "polynomial":
            first, *rest = step.constants[0].astype(real)
            series: Any = first
            for term in rest:
                series = add("Add", add("Mul", scores, series), term)
            return str(series)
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


def _add_interpolation(graph: Graph, columns: tuple[Array, ...], scores: str) -> str:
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
