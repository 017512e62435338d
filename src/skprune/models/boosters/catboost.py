"""CatBoost's models, through its JSON form."""

from __future__ import annotations

import json
from copy import deepcopy
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError

from skprune._base.optional import is_from
from skprune._base.typing import Array
from skprune.losses.links import Link
from skprune.models.boosters.nodes import NewTree, StoredTree, flatten, per_node
from skprune.models.boosters.summed import NativeOrWrapped, plain_numbers
from skprune.trees.flat import Trees

_PLAIN_LOSSES = "RMSE", "MAE", "Quantile", "Expectile", "MAPE", "Huber", "Lq", "LogCosh"
_LINKS: dict[str, Link] = {
    **dict.fromkeys(_PLAIN_LOSSES, "identity"),
    "Logloss": "sigmoid",
    "CrossEntropy": "sigmoid",
    "Focal": "sigmoid",
    "MultiClass": "softmax",
    "Poisson": "exp",
    "Tweedie": "exp",
}
Json = dict[str, Any]


class CatBoostAdapter(NativeOrWrapped):
    """A stored tree numbers its nodes breadth first. A symmetric one is read as a full tree."""

    cuts_trees = False

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        if not model.is_fitted():
            raise NotFittedError(f"This {type(model).__name__} is not fitted. Call its fit first.")
        if model.get_text_feature_indices() or model.get_embedding_feature_indices():
            raise self.unsupported("has text or embedding features")
        self.document = _saved(model)
        self.settings = deepcopy(model.get_params())
        info = self.document["model_info"]
        info.pop("training", None)  # the learning curves
        described = info.get("params", {}).get("loss_function", {})
        loss, options = described.get("type", "unknown"), described.get("params", {})
        if loss not in _LINKS:
            raise self.unsupported(f"has the loss function {loss!r}")
        link = _LINKS[loss]
        quantile = float(options.get("alpha", 0.5)) if loss in ("Quantile", "Expectile") else None
        self.aim_at(quantile, link == "identity" and loss != "RMSE")
        # Only a regressor that knows its loss applies the exponent. Others give raw scores.
        named = self.settings.get("loss_function", self.settings.get("objective"))
        if link == "exp" and not (named and is_from(model, "catboost", "CatBoostRegressor")):
            raise self.unsupported(
                f"predicts the logarithm of its {loss} mean",
                f"Load it into a CatBoostRegressor with loss_function={loss!r}.",
            )
        self.symmetric = "oblivious_trees" in self.document
        self.stored = self.document.pop("oblivious_trees" if self.symmetric else "trees")
        scale, bias = self.document["scale_and_bias"]
        features = self.document["features_info"]
        numeric = features.get("float_features", [])
        read = _read_symmetric if self.symmetric else _read_nested
        has_categories = features.get("ctrs") or any(
            feature.get("values") for feature in features.get("categorical_features", [])
        )
        trees = [read(tree, numeric, scale) for tree in self.stored]
        self.trees = flatten(
            trees,
            np.zeros(trees[0].value.shape[1]) + (bias or 0),
            len(numeric) + len(features.get("categorical_features", [])),
            link,
            np.float32,
            "categorical splits" if has_categories else "",
        )
        self.labels = np.asarray(model.classes_)
        if link == "softmax" and len(self.labels) != len(self.trees.offset):
            raise self.unsupported("has classes that it was not trained on (classes_count)")

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return is_from(model, "catboost", "CatBoost")

    @property
    def classes(self) -> Array | None:
        if self.trees.link not in ("sigmoid", "softmax"):
            return None
        return self.labels if len(self.labels) else np.arange(2)

    def output(self, X: Any) -> Array:
        if self.classes is None:
            return self.model.predict(X)
        return self.model.predict(X, prediction_type="Probability")

    def predict(self, X: Any) -> Array:
        if self.classes is None:
            return self.output(X)
        return self.model.predict(X, prediction_type="Class").ravel()

    @cached_property
    def _numbering(self) -> tuple[Any, Array, Array]:
        """A model to route rows by, each of its leaves' `source_node`, and each tree's first leaf.

        CatBoost does not say how it numbers the leaves of other trees than symmetric ones, so
        those are loaded into a model whose leaf values are their own numbers.
        """
        trees = self.trees
        is_leaf = trees.left < 0
        starts = np.cumsum([0, *np.bincount(per_node(trees, trees.source_tree)[is_leaf])[:-1]])
        if self.symmetric:
            return self.model, trees.source_node[is_leaf], starts
        width = len(trees.offset)
        numbers = np.repeat(np.arange(np.diff(trees.bounds).max(), dtype=float)[:, None], width, 1)
        router = self._load([_write_nested(tree, numbers) for tree in self.stored])
        return router, router.get_leaf_values()[::width].astype(np.int32), starts

    def as_matrix(self, X: Any) -> Array | None:
        return plain_numbers(X, self.trees, self.model.feature_names_)

    def stored_leaves(self, X: Any) -> Array:
        router, nodes, starts = self._numbering
        leaves = router.calc_leaf_indexes(X).reshape(-1, len(self.stored))
        return nodes[leaves.T + starts[:, None]]

    @property
    def recorded_in(self) -> Array:
        # In training, a category's statistic was computed from only the rows before each row.
        trees, above = self.trees, np.arange(self.trees.n_nodes)
        for node in np.flatnonzero(trees.left >= 0) if trees.irregular else ():
            if above[node] != node or np.isnan(trees.threshold[node]):
                above[trees.left[node]] = above[trees.right[node]] = above[node]
        return above

    def rebuild_trees(self, trees: Trees) -> Any:
        if (np.diff(trees.bounds) != np.diff(self.trees.bounds)[trees.source_tree]).any():
            raise ValueError("CatBoost's trees can be dropped or given new leaves, but not cut.")
        return super().rebuild_trees(trees)

    def write(self, rounds: list[list[NewTree]]) -> Any:
        write = _write_symmetric if self.symmetric else _write_nested
        model = self._load([write(self.stored[tree.source], tree.value) for (tree,) in rounds])
        # This drops unused category tables. It raises if there are fewer splits than trees.
        if self.symmetric and sum(np.log2(len(t.left) + 1) - 1 for (t,) in rounds) >= len(rounds):
            model.shrink(len(rounds))
        settings = deepcopy(self.settings)
        for name in {"iterations", "n_estimators", "num_boost_round", "num_trees"} & set(settings):
            settings[name] = len(rounds)
        model._init_params, model._canonized_params = settings, None
        return model

    def _load(self, trees: list[Json]) -> Any:
        document = self.document | {
            "oblivious_trees" if self.symmetric else "trees": trees,
            "scale_and_bias": [1.0, self.trees.offset.tolist()],
        }
        with TemporaryDirectory() as folder:
            path = Path(folder, "model.json")
            path.write_text(json.dumps(document, ensure_ascii=False), "utf-8")
            return type(self.model)().load_model(str(path), "json")


def _saved(model: Any) -> Json:
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        model.save_model(str(path), "json")
        return json.loads(path.read_bytes())


def _test(split: Json | None, numeric: list[Json]) -> tuple[int, float, bool]:
    """A split's column, threshold and side for NaN. A category's statistic has NaN."""
    if split is None or split["split_type"] != "FloatFeature":
        return 0, np.nan if split and split["split_type"] == "OnlineCtr" else 0.0, False
    feature = numeric[split["float_feature_index"]]
    missing_left = feature["nan_value_treatment"] != "AsTrue"
    return feature["flat_feature_index"], float(np.float32(split["border"])), missing_left


def _stored(is_split: Array, tests: Any, values: Any, weights: Any, scale: float) -> StoredTree:
    """From each node's test, and the leaves' values and weights, all breadth first."""
    left = np.where(is_split, 2 * np.cumsum(is_split) - 1, -1)
    leaves = np.reshape(values, (np.count_nonzero(~is_split), -1))
    value, cover = np.zeros((len(left), leaves.shape[1])), np.zeros(len(left))
    value[~is_split], cover[~is_split] = leaves * scale, weights
    feature, threshold, missing_left = np.array(tests, np.float64).T
    return StoredTree(0, left, left + 1, feature, threshold, missing_left, value, cover)


def _read_symmetric(tree: Json, numeric: list[Json], scale: float) -> StoredTree:
    # The last split gives the top bit of a leaf's number, so it is the root.
    by_level = [_test(split, numeric) for split in [*reversed(tree["splits"] or []), None]]
    tests = np.array(by_level, np.float64).repeat(1 << np.arange(len(by_level)), axis=0)
    is_split = np.arange(len(tests)) < len(tests) // 2
    return _stored(is_split, tests, tree["leaf_values"], tree.get("leaf_weights") or 0, scale)


def _write_symmetric(source: Json, value: Array) -> Json:
    return source | {"leaf_values": value[len(value) // 2 :].ravel().tolist()}


def _breadth_first(tree: Json) -> list[Json]:
    nodes = [tree]
    for node in nodes:
        if "split" in node:
            nodes += node["left"], node["right"]
    return nodes


def _read_nested(tree: Json, numeric: list[Json], scale: float) -> StoredTree:
    nodes = _breadth_first(tree)
    leaves = [node for node in nodes if "split" not in node]
    return _stored(
        np.array(["split" in node for node in nodes]),
        [_test(node.get("split"), numeric) for node in nodes],
        [leaf["value"] for leaf in leaves],
        [leaf.get("weight", 0) for leaf in leaves],
        scale,
    )


def _write_nested(source: Json, value: Array) -> Json:
    tree = deepcopy(source)
    for node, own in zip(_breadth_first(tree), value.tolist(), strict=False):
        if "split" not in node:
            node["value"] = own if len(own) > 1 else own[0]
    return tree
