"""LightGBM's boosters and their scikit-learn wrappers, through its text form."""

from __future__ import annotations

import re
from copy import copy, deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from skprune._base.optional import is_from
from skprune._base.typing import Array
from skprune.losses.links import Link
from skprune.models.boosters.nodes import NewTree, StoredTree, flatten, per_node
from skprune.models.boosters.summed import NativeOrWrapped, plain_numbers
from skprune.trees.flat import Trees

_LINKS: dict[str, Link] = {
    "regression": "identity",
    "regression_l1": "identity",
    "huber": "identity",
    "fair": "identity",
    "quantile": "identity",
    "mape": "identity",
    "binary": "sigmoid",
    "cross_entropy": "sigmoid",
    "multiclass": "softmax",
    "poisson": "exp",
    "gamma": "exp",
    "tweedie": "exp",
}
_END_OF_TREES = "\nend of trees"
# The bits of `decision_type`.
_CATEGORICAL, _DEFAULT_LEFT, _ZERO_IS_MISSING, _NAN_IS_MISSING = 1, 2, 4, 8
# LightGBM takes anything this close to zero for zero.
_NEARLY_ZERO = float(np.float32(1e-35))


class LightGBMAdapter(NativeOrWrapped):
    """A stored tree numbers its splits first and then its leaves."""

    def __init__(self, model: Any) -> None:
        self.wrapped = not is_from(model, "lightgbm", "Booster")
        self.booster = model.booster_ if self.wrapped else model
        super().__init__(copy(model) if self.wrapped else model)
        # Like `predict`, this stops at the best round after early stopping.
        body, _, self.footer = self.booster.model_to_string().partition(_END_OF_TREES)
        header, *blocks = body.split("\nTree=")
        # Left in place with other trees, `tree_sizes` makes LightGBM abort the process.
        self.header = [line for line in header.split("\n") if not line.startswith("tree_sizes=")]
        self.stored = [_fields(block.split("\n")) for block in blocks]
        settings = _fields(self.header)
        link, self.steepness = self._link(settings.get("objective", "custom"))
        if not self.stored:
            raise self.unsupported("has no trees", "Train it for at least one round.")
        if any(tree.get("is_linear") == "1" for tree in self.stored):
            raise self.unsupported("has linear trees (linear_tree=True)")
        self.averaged = "average_output" in settings
        width = int(settings["num_tree_per_iteration"])
        scale = self._scale(len(self.stored) // width)
        self.n_splits = np.array([int(tree["num_leaves"]) - 1 for tree in self.stored], np.int32)
        trees = flatten(
            [_read_tree(tree, index % width, scale) for index, tree in enumerate(self.stored)],
            np.zeros(width),
            int(settings["max_feature_idx"]) + 1,
            link,
            np.float64,
            _irregularity(self.stored),
        )
        self.trees = _intercept_apart(trees, self.averaged | (trees.member == 0))

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return is_from(model, "lightgbm", "Booster", "LGBMModel")

    def _link(self, objective: str) -> tuple[Link, float]:
        """The link, and what scores are multiplied by before it."""
        name, *options = objective.split()
        link = _LINKS.get(name)
        if name == "custom" and is_from(self.model, "lightgbm", "LGBMRegressor"):
            link = "identity"
        if "sqrt" in options:
            raise self.unsupported("squares its scores (reg_sqrt=True)")
        labels = self.wrapped and is_classifier(self.model)
        if (
            link is None
            or (labels and link not in ("sigmoid", "softmax"))
            or (self.wrapped and not labels and link == "softmax")
        ):
            raise self.unsupported(f"has the objective {name!r}")
        alpha = re.search(r"\[alpha: (.+)\]", self.footer) if name == "quantile" else None
        self.aim_at(
            float(alpha[1]) if alpha else None, name in ("regression_l1", "huber", "fair", "mape")
        )
        return link, float(dict(option.split(":") for option in options).get("sigmoid", 1))

    def _scale(self, n_rounds: int) -> float:
        return self.steepness / n_rounds if self.averaged else self.steepness

    @property
    def stored_offset(self) -> Array:
        return np.zeros_like(self.trees.offset)

    def output(self, X: Any) -> Array:
        if self.wrapped and self.classes is not None:
            return self.model.predict_proba(X)
        return self.model.predict(X)

    def as_matrix(self, X: Any) -> Array | None:
        # LightGBM rounds an array of any other type to float32.
        rounded = isinstance(X, np.ndarray) and X.dtype not in (np.float32, np.float64)
        if rounded or self.booster.pandas_categorical:
            return None
        return plain_numbers(X, self.trees, self.booster.feature_name())

    def stored_leaves(self, X: Any) -> Array:
        leaves = self.model.predict(X, pred_leaf=True).reshape(-1, len(self.stored))
        return leaves.T + self.n_splits[:, None]

    def write(self, rounds: list[list[NewTree]]) -> Any:
        import lightgbm

        scale = self._scale(len(rounds))
        blocks = [
            _write_tree(tree, self.stored[tree.source], index, scale)
            for index, tree in enumerate(tree for own in rounds for tree in own)
        ]
        text = "\n".join([*self.header, *blocks]) + _END_OF_TREES + self.footer
        booster = lightgbm.Booster(model_str=text)
        if not self.wrapped:
            return booster
        # The memo puts the new booster in the old one's place, which has no setter.
        model = deepcopy(self.model, {id(self.booster): booster})
        model.n_estimators = len(rounds)
        model._evals_result, model._best_score, model._best_iteration = {}, {}, 0
        return model


def _fields(lines: list[str]) -> dict[str, str]:
    return {name: value for name, _, value in (line.partition("=") for line in lines)}


def _numbers(tree: dict[str, str], name: str, dtype: type = np.float64) -> Array:
    return np.fromstring(tree[name], dtype, sep=" ")


def _irregularity(stored: list[dict[str, str]]) -> str:
    kinds = np.bitwise_or.reduce(
        np.concatenate([_numbers(t, "decision_type", int) for t in stored])
    )
    if kinds & _CATEGORICAL:
        return "categorical splits"
    return "zeros taken as missing (zero_as_missing=True)" if kinds & _ZERO_IS_MISSING else ""


def _intercept_apart(trees: Trees, holds_it: Array) -> Trees:
    """Move the mean of the trees that LightGBM folded the intercept into, to the offset."""
    means = trees.value[trees.bounds[:-1], 0] * holds_it
    value = trees.value - per_node(trees, means)[:, None]
    return replace(trees, value=value, offset=np.bincount(trees.column, means))


def _read_tree(tree: dict[str, str], column: int, scale: float) -> StoredTree:
    values = _numbers(tree, "leaf_value")
    n_splits, blank = len(values) - 1, np.zeros(len(values), int)

    def children(name: str) -> Array:
        own = _numbers(tree, name, int)
        return np.concatenate([np.where(own < 0, n_splits + ~own, own), blank - 1])

    threshold, kind = _numbers(tree, "threshold"), _numbers(tree, "decision_type", int)
    threshold[threshold == -_NEARLY_ZERO] = np.nextafter(-_NEARLY_ZERO, -1)
    # A split that met no missing value in training takes NaN for zero.
    has_default = kind & (_ZERO_IS_MISSING | _NAN_IS_MISSING)
    missing_left = np.where(has_default, kind & _DEFAULT_LEFT, threshold >= 0)
    counts = _numbers(tree, "leaf_count")
    return StoredTree(
        column,
        children("left_child"),
        children("right_child"),
        np.concatenate([_numbers(tree, "split_feature", int), blank]),
        np.concatenate([threshold, blank]),
        np.concatenate([missing_left, blank]),
        np.concatenate([blank[1:], values * scale]),
        np.concatenate([blank[1:], counts if len(counts) else blank]),
    )


def _write_tree(tree: NewTree, source: dict[str, str], index: int, scale: float) -> str:
    is_leaf, is_split = tree.is_leaf, ~tree.is_leaf
    number = np.where(is_leaf, -np.cumsum(is_leaf), np.cumsum(is_split) - 1)
    splits = tree.nodes[is_split].tolist()

    def kept(name: str) -> list[Any]:
        words = source[name].split()
        return [words[split] for split in splits]

    threshold, kinds = kept("threshold"), kept("decision_type")
    categorical = [at for at, kind in enumerate(kinds) if int(kind) & _CATEGORICAL]
    categories: dict[str, list[Any]] = {}
    if categorical:
        bounds, bits = _numbers(source, "cat_boundaries", int), source["cat_threshold"].split()
        categories = {"cat_boundaries": [0], "cat_threshold": []}
        for new, at in enumerate(categorical):
            old, threshold[at] = int(threshold[at]), new
            categories["cat_threshold"] += bits[bounds[old] : bounds[old + 1]]
            categories["cat_boundaries"].append(len(categories["cat_threshold"]))
    value, count = tree.value[:, 0] / scale, tree.cover.round().astype(int)
    # A single leaf may be stored with no weight.
    weights = (source["internal_weight"] + " " + source["leaf_weight"]).split() or ["0"]
    fields = {
        "Tree": [index],
        "num_leaves": [len(splits) + 1],
        "num_cat": [len(categorical)],
        "split_feature": kept("split_feature"),
        "split_gain": kept("split_gain"),
        "threshold": threshold,
        "decision_type": kinds,
        "left_child": number[tree.left[is_split]].tolist(),
        "right_child": number[tree.right[is_split]].tolist(),
        "leaf_value": value[is_leaf].tolist(),
        "leaf_weight": [weights[node] for node in tree.nodes[is_leaf].tolist()],
        "leaf_count": count[is_leaf].tolist(),
        "internal_value": value[is_split].tolist(),
        "internal_weight": kept("internal_weight"),
        "internal_count": count[is_split].tolist(),
        **categories,
        "is_linear": [0],
        "shrinkage": [source["shrinkage"]],
    }
    return "".join(f"{name}={' '.join(map(str, own))}\n" for name, own in fields.items()) + "\n"
