"""Between single trees and CatBoost's JSON, whose splits are places in one list of tests."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from skprune._base.typing import Array
from skprune.models.boosters.ctr import Json
from skprune.models.nodes import Tree
from skprune.trees.router import rounded_down

#: A column of the trees' matrix, and a border to be above or a hash to be equal to.
Test = tuple[int, float | int]

_LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True, eq=False)
class Columns:
    """CatBoost's description of its features, which are followed by its statistics."""

    info: Json

    def described(self) -> list[tuple[int, str, Json]]:
        """Each column, what its tests are called and its description, in the tests' order."""
        kinds = ("float_features", "borders"), ("categorical_features", "values")
        own = [(f["flat_feature_index"], key, f) for k, key in kinds for f in self.info.get(k, [])]
        ctrs = enumerate(self.info.get("ctrs", []), len(own))
        return own + [(column, "borders", ctr) for column, ctr in ctrs]

    def tests(self) -> list[Test]:
        return [
            (column, value if key == "values" else float(np.float32(value)))
            for column, key, own in self.described()
            for value in own.get(key) or ()
        ]

    def missing_left(self) -> Array:
        ordered = sorted(self.described(), key=lambda each: each[0])
        return np.array([own.get("nan_value_treatment") != "AsTrue" for _, _, own in ordered])

    def codes(self) -> dict[int, Array]:
        """The hashes that each categorical column is compared with."""
        return {
            column: np.sort(np.array(own.get(key) or (), np.int64))
            for column, key, own in self.described()
            if key == "values"
        }


def read_trees(stored: Sequence[Json], columns: Columns, scale: float) -> Iterator[Tree]:
    """A symmetric tree is read as a full one. A row that passes a test goes right."""
    tests, missing_left = [*columns.tests(), (0, 0.0)], columns.missing_left()
    feature, threshold = np.array(tests).T
    feature, codes = feature.astype(np.intp), columns.codes()
    is_hash = np.array([isinstance(value, int) for _, value in tests])
    for tree in stored:
        if "leaf_values" in tree:
            # The last split gives the top bit of a leaf's number, so it is the root.
            by_level = [*(split["split_index"] for split in reversed(tree["splits"] or [])), -1]
            index = np.repeat(by_level, 1 << np.arange(len(by_level)))
            values, weights = tree["leaf_values"], tree.get("leaf_weights") or 0
        else:
            nodes = [tree]
            for node in nodes:
                nodes += (node["left"], node["right"]) if "split" in node else ()
            index = np.array([node.get("split", {}).get("split_index", -1) for node in nodes])
            values = [node["value"] for node in nodes if "split" not in node]
            weights = [node.get("weight", 0) for node in nodes if "split" not in node]
        is_leaf, own = index < 0, feature[index]
        left = np.where(is_leaf, -1, 2 * np.cumsum(~is_leaf) - 1)
        leaves = np.reshape(values, (np.count_nonzero(is_leaf), -1))
        value, cover = np.zeros((len(left), leaves.shape[1])), np.zeros(len(left))
        value[is_leaf], cover[is_leaf] = leaves * scale, weights
        on_sets = np.flatnonzero(is_hash[index]).tolist()
        sets = {at: codes[own[at]][codes[own[at]] != threshold[index[at]]] for at in on_sets}
        yield Tree(0, left, left + 1, own, threshold[index], missing_left[own], value, cover, sets)


def write_trees(trees: Sequence[Tree], columns: Columns, needed: set[Test]) -> Json:
    """The trees and the features of a document. `needed` are tests that statistics rest on.

    Every set has the categories without a code of their own on its left.
    """
    missing_left, codes = columns.missing_left(), columns.codes()
    n_flat = len(missing_left) - len(columns.info.get("ctrs", []))
    nested = [_nested(tree, codes, missing_left, n_flat) for tree in trees]
    used: dict[int, set[float | int]] = {}
    for column, value in needed.union(test for tree in nested for test in _tests_in(tree)):
        used.setdefault(column, set()).add(value)
    new = Columns(deepcopy(columns.info))
    splits: dict[Test, Json] = {}
    for column, key, own in new.described():
        own[key] = sorted(used.get(column, ()))
        for value in own[key]:
            splits[column, value] = _split(own, value) | {"split_index": len(splits)}
    if "ctrs" in new.info:
        new.info["ctrs"] = [ctr for ctr in new.info["ctrs"] if ctr["borders"]]
    symmetric = [_symmetric(tree, splits) for tree in nested]
    if None not in symmetric:
        return {"features_info": new.info, "oblivious_trees": symmetric}
    return {"features_info": new.info, "trees": [_as_json(tree, splits) for tree in nested]}


def _split(described: Json, value: float | int) -> Json:
    if "ctr_type" in described:
        border = {"border": value, "ctr_target_border_idx": described["target_border_idx"]}
        return border | {"split_type": "OnlineCtr"}
    index = described["feature_index"]
    if isinstance(value, int):
        return {"split_type": "OneHotFeature", "cat_feature_index": index, "value": value}
    return {"split_type": "FloatFeature", "float_feature_index": index, "border": value}


def _nested(tree: Tree, codes: dict[int, Array], missing_left: Array, n_flat: int) -> Any:
    """A leaf is a dict, and a split is (test, left, right). A subtree's copies share its weight."""
    borders = np.nan_to_num(rounded_down(tree.threshold, np.float32)).tolist()

    def build(node: int, share: float) -> Any:
        left, right, column = tree.left[node], tree.right[node], int(tree.feature[node])
        if left < 0:
            return {"value": tree.value[node].tolist(), "weight": share * tree.cover[node]}
        if node in tree.sets:
            passing = np.setdiff1d(codes[column], tree.sets[node]).tolist()
            built = build(left, share)
            for code in passing:
                built = (column, code), built, build(right, share / len(passing))
            return built
        built = (column, borders[node]), build(left, share), build(right, share)
        if tree.missing_left[node] == missing_left[column] or column >= n_flat:
            return built
        # NaN is beyond every number, so one more test parts it from them.
        if missing_left[column]:
            return (column, -_LARGEST), build(right, 0), built
        return (column, _LARGEST), built, build(left, 0)

    return build(0, 1)


def _tests_in(node: Any) -> Iterator[Test]:
    if isinstance(node, tuple):
        yield node[0]
        yield from _tests_in(node[1])
        yield from _tests_in(node[2])


def _symmetric(root: Any, splits: dict[Test, Json]) -> Json | None:
    level = [root]
    tests: list[Any] = []
    while len(own := {node[0] if isinstance(node, tuple) else None for node in level}) == 1:
        if None in own:
            values = [value for leaf in level for value in leaf["value"]]
            weights = [leaf["weight"] for leaf in level]
            return {"splits": tests[::-1], "leaf_values": values, "leaf_weights": weights}
        tests.append(splits[level[0][0]])
        level = [child for node in level for child in node[1:]]
    return None


def _as_json(node: Any, splits: dict[Test, Json]) -> Json:
    if isinstance(node, dict):
        return node if len(node["value"]) > 1 else node | {"value": node["value"][0]}
    test, left, right = node
    return {"split": splits[test], "left": _as_json(left, splits), "right": _as_json(right, splits)}
