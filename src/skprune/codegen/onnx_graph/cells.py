"""From a graph's inputs to the matrix that its trees route."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np

from skprune._base.typing import Array
from skprune.codegen.onnx_graph.graph import ML, Graph
from skprune.codegen.onnx_graph.trees import Nodes, add_trees
from skprune.trees.columns import Bins, Combination
from skprune.trees.program import Program

#: A text tensor has no gaps. The last three are what onnxruntime makes of Python's.
GAP_WORDS = "", "nan", "None", "<NA>"


@dataclass(frozen=True, eq=False)
class Cells:
    """Feature j is in the column ``place[j]`` of the matrix `name`, plus ``shift[j]``.

    Codes start at 1, as onnxruntime then tests a set of up to 32 in one step.
    """

    name: str
    place: Array
    shift: Array


def input_names(program: Program) -> dict[int, str] | None:
    """Each column's own input, or None if the model takes one matrix of numbers."""
    if all(column.categories is None for column in program.columns):
        return None
    kept = [(at, column) for at, column in enumerate(program.columns) if not column.dropped]
    return {at: column.name or f"x{at}" for at, column in kept}


def add_cells(graph: Graph, program: Program) -> Cells:
    dtype, names = program.input_dtype, input_names(program)
    is_text = [column.categories is not None for column in program.columns]
    n_derived = sum(lookup.width for lookup in program.derived)
    shift, place = np.r_[is_text, np.ones(n_derived)], np.arange(len(is_text) + n_derived)
    matrix, width = "X", program.n_features
    if names is not None:
        used = program.features.tolist() or [next(iter(names))]
        matrix = graph.joined([_numbers(graph, program, at, names[at]) for at in used])
        place[:], width = 0, len(used)
        place[used] = np.arange(width)
    if not program.derived:
        return Cells(matrix, place, shift)
    cells = Cells(matrix, place, shift)
    plain = [lookup for lookup in program.derived if isinstance(lookup, Bins)]
    joint = [lookup for lookup in program.derived if isinstance(lookup, Combination)]
    found = [_look_up(graph, cells, dtype, plain, [b.values + 1 for b in plain])] if plain else []
    found += _combine(graph, cells, dtype, joint) if joint else []
    found = found if dtype is np.float32 else [graph.cast(own, dtype) for own in found]
    binned = np.repeat(*np.array([(isinstance(d, Bins), d.width) for d in program.derived]).T)
    place[program.n_features + np.argsort(-binned, kind="stable")] = width + np.arange(n_derived)
    return Cells(graph.joined([matrix, *found]), place, shift)


def _numbers(graph: Graph, program: Program, column: int, name: str) -> str:
    words = program.columns[column].categories
    if words is None:
        return name
    table = dict.fromkeys(GAP_WORDS, np.nan) | {word: 1.0 + at for at, word in enumerate(words)}
    codes = graph.add(
        "LabelEncoder",
        name,
        domain=ML,
        keys_strings=np.array([word.encode() for word in table], object),
        values_floats=np.array(list(table.values())),
        default_float=1.0 + len(words),
    )
    return codes if program.input_dtype is np.float32 else graph.cast(codes, np.float64)


def _look_up(
    graph: Graph, cells: Cells, dtype: Any, every: Sequence[Bins], values: Sequence[Array]
) -> str:
    """A column for each of some bins, with the value of its range. Each is a balanced tree."""
    nodes: list[list[Any]] = []
    leaves: list[tuple[int, int, int]] = []
    for tree, (bins, own) in enumerate(zip(every, values, strict=True)):
        # The last edge parts all numbers from the gaps.
        edges = np.append(bins.edges + cells.shift[bins.column], np.inf).tolist()
        waiting, root = [(0, len(edges))], len(nodes)
        for low, high in waiting:
            if low == high:
                leaves.append((len(nodes), tree, own[low]))
                nodes.append([tree, -1, -1, 0, 0.0])
                continue
            middle, child = (low + high) // 2, root + len(waiting)
            nodes.append([tree, child, child + 1, cells.place[bins.column], edges[middle]])
            waiting += [(low, middle), (middle + 1, high)]
    never = np.zeros(len(nodes), bool)
    arranged = Nodes(*map(np.array, zip(*nodes, strict=True)), never, never)  # type: ignore[call-arg]
    leaf, target, weight = np.array(leaves).T
    return add_trees(graph, cells.name, dtype, arranged, (leaf, target, weight), len(every))


def _combine(graph: Graph, cells: Cells, dtype: Any, joint: Sequence[Combination]) -> list[str]:
    distinct = {term.identity: term for lookup in joint for term in lookup.terms}
    terms, number = list(distinct.values()), {key: at for at, key in enumerate(distinct)}
    ends = np.cumsum([len(term.values) for term in terms])
    places = _look_up(graph, cells, dtype, terms, np.split(np.arange(ends[-1]), ends[:-1]))
    table = np.hstack([term.values for term in terms])
    values, found = graph.add("Gather", table, graph.cast(places, np.int64)), []
    for lookup in joint:
        own = (graph.add("Gather", values, number[term.identity], axis=1) for term in lookup.terms)
        row = graph.add(
            "LabelEncoder",
            reduce(partial(graph.add, "Add"), own),
            domain=ML,
            keys_int64s=lookup.keys,
            values_int64s=np.arange(len(lookup.keys)),
            default_int64=len(lookup.keys),
        )
        found.append(graph.add("Gather", (lookup.values + 1).astype(np.float32), row))
    return found
