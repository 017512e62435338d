"""Trees as ONNX's tree operator, in the form that old runtimes load."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skprune._base.typing import Array
from skprune.codegen.onnx_graph.graph import ML, Graph
from skprune.trees.program import Part

# Protocol buffers end at 2 GB.
_MOST_ENTRIES = 40_000_000
# Making a column takes as long as one mode saves in about this many splits, and it takes memory.
_SPLITS_PER_COLUMN, _MOST_COLUMNS = 4, 256


@dataclass(frozen=True, eq=False)
class Nodes:
    """All trees' nodes, each tree's together and its root first. `true` is -1 at a leaf.

    A split goes to `true` if its cell is at most `value` or, where `equal` is set, equal to it.
    """

    tree: Array
    true: Array
    false: Array
    column: Array
    value: Array
    equal: Array
    gap_true: Array


def add_trees(
    graph: Graph,
    cells: str,
    dtype: Any,
    nodes: Nodes,
    leaves: tuple[Array, Array, Array],
    width: int,
) -> str:
    """`leaves` are a node, an output and a weight for each number that a leaf adds."""
    leaf, target, weight = leaves
    if len(nodes.tree) + len(leaf) > _MOST_ENTRIES:
        raise ValueError(
            f"This model has {len(nodes.tree) + len(leaf):,} nodes and leaf values, and an ONNX "
            f"file holds about {_MOST_ENTRIES:,}. Make it smaller with skprune.compress first."
        )
    splits, first = nodes.true >= 0, np.searchsorted(nodes.tree, nodes.tree)
    own = np.arange(len(first)) - first
    # A runtime may take a subnormal limit for 0, so that test is strict. One mode is faster.
    value, ordered = nodes.value.astype(dtype), splits & ~nodes.equal
    strict = ordered & (value == -np.finfo(dtype).smallest_subnormal)
    if strict.any() and not np.isin(value[ordered], (0, np.inf)).any():
        strict = ordered
    with np.errstate(all="ignore"):
        value = np.where(strict, np.nextafter(value, dtype(np.inf)), value)
    limits: dict[str, Any] = {"nodes_values": value}
    if dtype is np.float64:
        limits = {"nodes_values_as_tensor": graph.onnx.numpy_helper.from_array(value)}
    modes = [b"BRANCH_LT", b"BRANCH_LEQ", b"BRANCH_EQ"]
    return graph.add(
        "TreeEnsembleRegressor",
        cells,
        domain=ML,
        n_targets=width,
        nodes_treeids=nodes.tree,
        nodes_nodeids=own,
        nodes_modes=np.select([strict, ordered, splits], modes, b"LEAF"),
        nodes_featureids=np.where(splits, nodes.column, 0),
        nodes_truenodeids=np.where(splits, nodes.true - first, 0),
        nodes_falsenodeids=np.where(splits, nodes.false - first, 0),
        nodes_missing_value_tracks_true=(splits & nodes.gap_true).astype(int),
        target_treeids=nodes.tree[leaf],
        target_nodeids=own[leaf],
        target_ids=target,
        target_weights=weight.astype(np.float64),
        **limits,
    )


def add_scores(graph: Graph, part: Part, cells: str, place: Array, shift: Array, real: Any) -> str:
    """The sum of a part's leaves. `place` and `shift` are those of `Cells`."""
    trees, layers = part.trees, _exact_layers(part)
    weights, leaf_width = np.hstack(layers), trees.value.shape[1]
    stored = weights != 0
    stored[:, 0] |= (trees.left < 0) & ~stored.any(axis=1)  # every leaf needs a weight
    leaf, at = np.nonzero(stored)
    target = at // leaf_width * part.width + trees.column[part.tree_of[leaf]] + at % leaf_width
    nodes, moved = _chained(part, shift)
    nodes = replace(nodes, column=place[nodes.column])
    if len(nodes.tree) == trees.n_nodes:  # onnxruntime runs a longer chain as one test
        cells, nodes = _in_one_mode(graph, cells, trees.input_dtype, nodes)
    leaves = moved[leaf], target, weights[leaf, at]
    scores = add_trees(graph, cells, trees.input_dtype, nodes, leaves, len(layers) * part.width)
    if real is not np.float32:
        scores = graph.cast(scores, real)
    if len(layers) > 1:
        joining = np.tile(np.eye(part.width, dtype=real), (len(layers), 1))
        scores = graph.add("MatMul", scores, joining)
    if part.divisor > 1:
        scores = graph.add("Div", scores, real(part.divisor))
    return graph.add("Add", scores, trees.offset.astype(real)) if trees.offset.any() else scores


def _chained(part: Part, shift: Array) -> tuple[Nodes, Array]:
    """The nodes, and where each of the trees' own went.

    The operator has no sets, so the shorter side of one becomes a chain of tests for equality.
    """
    trees = part.trees
    on_sets = np.flatnonzero((trees.category_set >= 0) & (trees.left >= 0))
    sizes = trees.n_categories[trees.feature[on_sets]]
    pairs, which = np.unique(np.c_[trees.category_set[on_sets], sizes], axis=0, return_inverse=True)
    sets, which = [trees.category_sets[row, :size] for row, size in pairs], which.ravel()
    turned = np.array([2 * own.sum() > len(own) for own in sets], bool)
    # No code is -2, so that stands for a side with none.
    codes = [np.flatnonzero(own != turn) for own, turn in zip(sets, turned, strict=True)]
    codes = [own if len(own) else np.array([-2]) for own in codes]
    length, turn = np.ones(trees.n_nodes, np.intp), np.zeros(trees.n_nodes, bool)
    length[on_sets], turn[on_sets] = np.array(list(map(len, codes)), np.intp)[which], turned[which]
    moved, old = length.cumsum() - length, np.repeat(np.arange(trees.n_nodes), length)
    equal, value = np.isin(old, on_sets), trees.threshold[old]
    value[equal] = np.hstack([[], *(codes[own] for own in which)])
    true, false = np.where(turn, [trees.right, trees.left], [trees.left, trees.right])
    following = np.arange(1, len(old) + 1)
    nodes = Nodes(
        tree=part.tree_of[old],
        true=np.where(trees.left < 0, -1, moved[true])[old],
        false=np.where(following == (moved + length)[old], moved[false][old], following),
        column=trees.feature[old],
        value=value + shift[trees.feature[old]],
        equal=equal,
        gap_true=(trees.missing_left ^ turn)[old],
    )
    return nodes, moved


def _in_one_mode(graph: Graph, cells: str, dtype: Any, nodes: Nodes) -> tuple[str, Nodes]:
    """Tests for equality as splits on new columns, of distances from the codes, where that pays.

    onnxruntime has a faster loop for trees whose splits all compare in the same way.
    """
    tests = np.c_[nodes.column[nodes.equal], nodes.value[nodes.equal]]
    tests, which = np.unique(tests, axis=0, return_inverse=True)
    splits_passed = np.log2(np.unique(nodes.tree, return_counts=True)[1]).sum()
    if not 0 < len(tests) <= min(splits_passed / _SPLITS_PER_COLUMN, _MOST_COLUMNS):
        return cells, nodes
    tested = graph.add("Gather", cells, tests[:, 0].astype(np.int64), axis=1)
    distances = graph.add("Abs", graph.add("Sub", tested, tests[:, 1].astype(dtype)))
    column, value = nodes.column + len(tests), nodes.value.copy()
    column[nodes.equal], value[nodes.equal] = which.ravel(), np.finfo(dtype).tiny
    nodes = replace(nodes, column=column, value=value, equal=np.zeros_like(nodes.equal))
    return graph.add("Concat", distances, cells, axis=1), nodes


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
