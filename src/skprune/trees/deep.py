"""Send many dense rows down one deep scikit-learn tree, faster than its own `apply`.

One row at a time, half of the branches are mispredicted. Here a run of rows takes each step
together, with no branch: a leaf leads to itself, and finished rows are dropped every few steps.
"""

from typing import Any

import numpy as np

from skprune._base.jit import kernel, uint64
from skprune._base.typing import Array

_RUN, _FIRST_STEPS, _LATER_STEPS = 128, 6, 3
# With fewer rows, copying the tree costs more than it saves.
_LEAST_ROWS, _MOST_NODES_A_ROW = 512, 2


def apply_tree(tree: Any, rows: Any) -> Array:
    """``tree.apply(rows)``, for a `tree_` with no categories and checked float32 rows."""
    least_rows = max(_LEAST_ROWS, tree.node_count / _MOST_NODES_A_ROW)
    if not isinstance(rows, np.ndarray) or len(rows) < least_rows:
        return tree.apply(rows)
    if rows.shape[1] != tree.n_features:  # the kernel would read past them
        raise ValueError(f"X has {rows.shape[1]} columns, but the tree takes {tree.n_features}.")
    nodes, leaves = np.empty((tree.node_count, 4), np.uint32), np.empty(len(rows), np.int32)
    splits = tree.feature, tree.threshold, tree.missing_go_to_left
    _compact(tree.children_left, tree.children_right, *splits, nodes, nodes.view(np.float32))
    flat, scratch = np.require(rows, None, ["C", "W"]).ravel(), np.empty((3, _RUN), np.uint32)
    _descend(nodes.ravel(), nodes.view(np.float32).ravel(), flat, tree.max_depth, scratch, leaves)
    return leaves


@kernel
def _compact(
    left: Array,
    right: Array,
    feature: Array,
    threshold: Array,
    missing_left: Array,
    nodes: Array,
    as_floats: Array,
) -> None:
    """A node is its two children, twice its feature plus 1 if NaN goes right, and its threshold."""
    for node in range(len(left)):
        is_leaf, rounded = left[node] < 0, np.float32(threshold[node])
        nodes[node, 0] = node if is_leaf else left[node]
        nodes[node, 1] = node if is_leaf else right[node]
        nodes[node, 2] = 0 if is_leaf else 2 * feature[node] + (missing_left[node] == 0)
        as_floats[node, 3] = rounded
        # Rounding down keeps every float32 on its side. The bits of floats are in order of size.
        nodes[node, 3] -= (rounded > threshold[node]) * (1 if rounded > 0 else -1)


@kernel
def _descend(
    nodes: Array, as_floats: Array, cells: Array, depth: int, scratch: Array, leaves: Array
) -> None:
    at, rows, unfinished = scratch[0], scratch[1], scratch[2]
    width, one, four = uint64(len(cells) // len(leaves)), uint64(1), uint64(4)
    for start in range(0, len(leaves), _RUN):
        n_left, n_steps = uint64(min(_RUN, len(leaves) - start)), min(depth, _FIRST_STEPS)
        for index in range(n_left):
            at[index], rows[index] = 0, start + index
        while n_left:
            for _ in range(n_steps):
                for index in range(n_left):
                    node = four * uint64(at[index])
                    test = uint64(nodes[node + uint64(2)])
                    x = cells[uint64(rows[index]) * width + (test >> one)]
                    right = uint64(x > as_floats[node + uint64(3)]) | (uint64(x != x) & test)
                    at[index] = nodes[node + right]
            # Three loops, as a store to a computed place would hold up the loads behind it.
            for index in range(n_left):
                unfinished[index] = nodes[four * uint64(at[index])] != at[index]
            for index in range(n_left):
                leaves[rows[index]] = at[index]
            n_kept, n_steps = uint64(0), _LATER_STEPS
            for index in range(n_left):
                at[n_kept], rows[n_kept], more = at[index], rows[index], uint64(unfinished[index])
                n_kept += more
            n_left = n_kept
