"""The draft of an ONNX file that is one tree operator on a matrix of numbers."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from skprune._base.optional import require
from skprune.losses.links import Link
from skprune.models.inputs import Inputs
from skprune.models.nodes import Tree, flatten
from skprune.trees.flat import Trees

_LINKS: dict[bytes, Link] = {b"NONE": "identity", b"LOGISTIC": "sigmoid", b"SOFTMAX": "softmax"}


def read_trees(model: Any) -> tuple[Trees, Inputs]:
    """Raises a TypeError for any other graph. What follows the operator is left to the check."""
    onnx = require("onnx", "onnx")
    graph = onnx.load_from_string(model.content).graph
    found = [node for node in graph.node if node.op_type.startswith("TreeEnsemble")]
    if len(found) != 1 or list(found[0].input) != [own.name for own in graph.input]:
        raise TypeError("The graph is not one tree operator on its input.")
    stated = {own.name: onnx.helper.get_attribute_value(own) for own in found[0].attribute}
    link = _LINKS.get(stated.get("post_transform", b"NONE"))
    modes = set(stated.get("nodes_modes", [None])) - {b"LEAF", b"BRANCH_LEQ", b"BRANCH_LT"}
    if link is None or modes or "nodes_values" not in stated:
        raise TypeError("The tree operator has other tests than those of order, or another link.")

    def table(prefix: str, *names: str) -> pd.DataFrame:
        return pd.DataFrame({name: stated.get(f"{prefix}_{name}", 0) for name in names})

    splits = "modes", "truenodeids", "falsenodeids", "featureids", "values"
    nodes = table("nodes", "treeids", "nodeids", *splits, "missing_value_tracks_true")
    kind = "class" if "class_ids" in stated else "target"
    leaves = table(kind, "treeids", "nodeids", "ids", "weights")
    # Two classes may share one score, under either's number.
    output = leaves.ids * (leaves.ids.nunique() > 1)
    value = np.zeros((len(nodes), output.max() + 1))
    places = pd.MultiIndex.from_frame(nodes.iloc[:, :2])
    at = places.get_indexer(pd.MultiIndex.from_frame(leaves.iloc[:, :2]))
    np.add.at(value, (at, output), leaves.weights)
    limit = nodes["values"].to_numpy(np.float32)
    limit = np.where(nodes.modes == b"BRANCH_LT", np.nextafter(limit, np.float32(-np.inf)), limit)

    def tree(own: pd.DataFrame) -> Tree:
        left, right = map(pd.Index(own.nodeids).get_indexer, (own.truenodeids, own.falsenodeids))
        left = np.where(own.modes == b"LEAF", -1, left)
        if np.bincount(np.r_[0, left[left >= 0], right[left >= 0]]).max() > 1:
            raise TypeError("The trees share nodes.")
        tests = own.featureids, limit[own.index], own.missing_value_tracks_true
        return Tree(0, left, right, *tests, value[own.index], np.ones(len(own)))

    inputs = Inputs(None, model.n_features_in_, dtype=np.float32)
    offset = np.resize(stated.get("base_values", [0.0]), value.shape[1])
    trees = flatten([tree(own) for _, own in nodes.groupby("treeids")], offset, link, inputs)
    return replace(trees, average=stated.get("aggregate_function") == b"AVERAGE"), inputs
