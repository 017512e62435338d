"""LightGBM's boosters and their scikit-learn wrappers, through its text form."""

from __future__ import annotations

import json
import re
from copy import copy, deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from skprune._base.optional import is_from
from skprune._base.typing import Array
from skprune.data.target import Target
from skprune.losses.links import Link
from skprune.models import constraints, training
from skprune.models.boosters import recovered
from skprune.models.boosters.summed import NativeOrWrapped
from skprune.models.inputs import (
    Categories,
    Inputs,
    as_pandas,
    category_columns,
    stored_names,
    with_codes,
)
from skprune.models.nodes import Tree, as_rounds, flatten, packed, unpacked, with_cover
from skprune.trees import forms
from skprune.trees.flat import Trees

_OBJECTIVES: dict[str, tuple[Link, str | None]] = {
    "regression": ("identity", "squared_error"),
    "regression_l1": ("identity", "absolute_error"),
    "huber": ("identity", "huber"),
    "fair": ("identity", "fair"),
    "quantile": ("identity", "quantile"),
    "mape": ("identity", "mape"),
    "lambdarank": ("identity", "ranking"),
    "rank_xendcg": ("identity", "ranking"),
    "custom": ("identity", None),
    "binary": ("sigmoid", "log_loss"),
    "cross_entropy": ("sigmoid", "log_loss"),
    "multiclass": ("softmax", "log_loss"),
    "poisson": ("exp", "poisson"),
    "gamma": ("exp", "gamma"),
    "tweedie": ("exp", "tweedie"),
}
_UNPLACED = (
    "This LightGBM model does not record which columns its categories belong to, as happens with "
    "ordered ones."
)
_END_OF_TREES = "\nend of trees"
# The bits of `decision_type`.
_CATEGORICAL, _DEFAULT_LEFT, _ZERO_IS_MISSING, _NAN_IS_MISSING = 1, 2, 4, 8
# LightGBM takes anything this close to zero for zero.
_NEARLY_ZERO = float(np.float32(1e-35))
# Left in place with other trees, `tree_sizes` makes LightGBM abort the process.
# It prints a warning, at every load, for each setting that it has retired.
_RETIRED = (
    "max_conflict_rate|sparse_threshold|enable_load_from_binary_file|max_position|lambdamart_norm"
)
_STALE = re.compile(rf"^(tree_sizes=|\[({_RETIRED}): ).*\n", re.MULTILINE)


class LightGBMAdapter(NativeOrWrapped):
    def __init__(self, model: Any) -> None:
        self.wrapped = not is_from(model, "lightgbm", "Booster")
        self.booster = model.booster_ if self.wrapped else model
        super().__init__(copy(model) if self.wrapped else model)
        # Like `predict`, this stops at the best round after early stopping.
        body, _, self.footer = loadable(self.booster.model_to_string()).partition(_END_OF_TREES)
        header, *blocks = body.split("\nTree=")
        self.header, settings = header + "\n", _fields(header)
        stored = list(map(_fields, blocks))
        link, self.steepness = self._link(settings.get("objective", "custom"))
        if not stored:
            raise self.unsupported("has no trees", "Train it for at least one round.")
        self.linear = any(tree.get("is_linear") == "1" for tree in stored)
        self.variant = "has linear trees (linear_tree=True)" if self.linear else self.variant
        self.last_rate = float(stored[-1].get("shrinkage", 0.1))
        self.averaged = "average_output" in settings
        width = int(settings["num_tree_per_iteration"])
        scale = self._scale(len(stored) // width)
        read = [_read_tree(tree, index % width, scale) for index, tree in enumerate(stored)]
        kinds = _numbers({"": " ".join(tree["decision_type"] for tree in stored)}, "", int)
        self.zero_is_missing = (kinds & (_ZERO_IS_MISSING | _CATEGORICAL) == _ZERO_IS_MISSING).any()
        self.inputs = self._inputs(settings["feature_infos"].split(), read)
        trees = flatten(read, np.zeros(width), link, self.inputs)
        self.trees = _intercept_apart(trees, self.averaged | (trees.member == 0))

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return is_from(model, "lightgbm", "Booster", "LGBMModel")

    def _stated(self, name: str) -> str:
        """A training setting. The file has it under its main name, whichever alias was used."""
        found = re.search(rf"^\[{name}: (.*)\]$", self.footer, re.MULTILINE)
        return found[1] if found else _fields(self.header).get(name, "").replace(" ", ",")

    def _link(self, objective: str) -> tuple[Link, float]:
        """The link, and what scores are multiplied by before it."""
        name, *options = objective.split()
        link, loss_name = _OBJECTIVES.get(name, (None, None))
        labels = self.wrapped and is_classifier(self.model)
        if (
            link is None
            or (labels and link not in ("sigmoid", "softmax") and name != "custom")
            or (self.wrapped and not labels and link == "softmax")
        ):
            link, self.variant = "identity", f"has the objective {name!r}"
        if "sqrt" in options:
            options, self.variant = [], "squares its scores (reg_sqrt=True)"
        alpha = self._stated("alpha") if name == "quantile" else ""
        self.trained_on(loss_name, float(alpha) if alpha else None)
        return link, float(dict(option.split(":") for option in options).get("sigmoid", 1))

    def _scale(self, n_rounds: int) -> float:
        return self.steepness / n_rounds if self.averaged else self.steepness

    def _inputs(self, ranges: list[str], trees: list[Tree]) -> Inputs:
        """A categorical feature's range lists the codes that training told apart."""
        known = {
            j: {int(code) for code in own.split(":")} - {-1}
            for j, own in enumerate(ranges)
            if own != "none" and not own.startswith("[")
        }
        for tree in trees:
            for node, codes in tree.sets.items():
                known.setdefault(int(tree.feature[node]), set()).update(codes.tolist())
        listed = self._stated("categorical_feature").split(",")
        places = sorted({*known, *(int(place) for place in listed if place.isdecimal())})
        # The file does not say whose labels are whose if some are ordered, and so used as numbers.
        lists = self.booster.pandas_categorical or []
        labels = dict(zip(places, lists, strict=True)) if len(places) == len(lists) else {}
        categories = {
            j: Categories(np.array(sorted(known.get(j) or {0}), np.intp), labels.get(j))
            for j in places
        }
        zero = 0.0 if self.zero_is_missing else np.nan
        inputs = Inputs(stored_names(self.booster), len(ranges), categories, np.float64, zero)
        return replace(inputs, obstacle=_UNPLACED if lists and not labels else "")

    def read_trees(self) -> Trees:
        if self.linear:
            raise TypeError(f"This {type(self.model).__name__} {self.variant}, not plain ones.")
        return self.trees

    def cells(self, X: Any) -> Any:
        X = as_pandas(X)
        if isinstance(X, list | np.ndarray):  # LightGBM rounds any other type to float32
            X = np.asarray(X)
            return X if X.dtype == np.float64 or X.dtype.kind in "SU" else X.astype(np.float32)
        places, known = category_columns(X), self.booster.pandas_categorical
        if not isinstance(X, pd.DataFrame) or not (places or known):
            return X
        if known is not None and len(known) != len(places):
            raise ValueError(
                f"X has {len(places)} columns of pandas' category type, but this model was trained "
                f"on {len(known)}. Give the columns the types that they had in training."
            )
        columns = [X.iloc[:, j].cat for j in places]
        if known is not None:
            columns = [c.set_categories(own).cat for c, own in zip(columns, known, strict=True)]
        return with_codes(X, {j: c.codes for j, c in zip(places, columns, strict=True)})

    def output(self, X: Any) -> Array:
        if self.wrapped and self.classes is not None:
            return self.model.predict_proba(X)
        # A classifier with a custom objective has only its scores to give.
        return (
            self.booster if is_from(self.model, "lightgbm", "LGBMClassifier") else self.model
        ).predict(X)

    def monotone(self) -> Array:
        stated = json.loads(f"[{self._stated('monotone_constraints')}]")
        return constraints.directions(stated, None, self.trees.n_features)

    def interactions(self) -> list[set[int]] | None:
        stated = json.loads(f"[{self._stated('interaction_constraints')}]")
        return [set(group) for group in stated] or None  # LightGBM uses no feature that is left out

    def settings(self) -> dict[str, Any]:
        if self.wrapped or self.model.params:
            return super().settings() if self.wrapped else dict(self.model.params)
        # Files from before LightGBM 2.2 store no settings, and older releases do not read them.
        depth, leaves, least = recovered.growth_limits(self.trees)
        name, *options = _fields(self.header).get("objective", "custom").split()
        found = {"objective": name, "learning_rate": self.last_rate, "max_depth": depth}
        found |= {"num_leaves": leaves or min(2**depth, 2**17), "min_data_in_leaf": int(least)}
        return found | dict(option.split(":") for option in options if ":" in option)

    def train(
        self, X: Any, target: Target, count: int, seed: int, n_jobs: int | None, changes: Any
    ) -> Any:
        import lightgbm

        places: Any = list(self.inputs.categories) or "auto"
        queries = self.queries(target)
        sizes: Any = {} if queries is None else {"group": np.unique(queries, return_counts=True)[1]}
        if self.wrapped:
            plain = training.plain_settings(self.settings(), count, len(target), seed)
            twin = type(self.model)(**self.settings() | plain | changes | {"verbose": -1})
            return training.fitted(twin, X, target, categorical_feature=places, **sizes)
        dropped = {*training.COUNTS, *training.PLAIN, "categorical_feature", "categorical_column"}
        kept = {name: value for name, value in self.settings().items() if name not in dropped}
        rows = lightgbm.Dataset(
            X, target.values, weight=target.sample_weight, categorical_feature=places, **sizes
        )
        return lightgbm.train(kept | changes | {"verbosity": -1}, rows, count)

    def write(self, trees: Trees) -> Any:
        import lightgbm

        # A split on categories sends NaN right, with every category that it does not know.
        trees = with_cover(forms.flipped(trees, trees.missing_left), 1)
        rounds = as_rounds(trees, self.inputs, np.zeros_like(trees.offset))
        missing = _ZERO_IS_MISSING if self.zero_is_missing else _NAN_IS_MISSING
        blocks = [
            _write_tree(tree, index, self._scale(len(rounds)), missing)
            for index, tree in enumerate(tree for own in rounds for tree in own)
        ]
        text = self.header + "\n".join(blocks) + _END_OF_TREES + self.footer
        booster = lightgbm.Booster(model_str=text)
        if not self.wrapped:
            return booster
        # The memo puts the new booster in the old one's place, which has no setter.
        model = deepcopy(self.model, {id(self.booster): booster})
        model.n_estimators = len(rounds)
        model._evals_result, model._best_score, model._best_iteration = {}, {}, 0
        return model


def loadable(text: str) -> str:
    """A model's text, less the lines that LightGBM does not need and may trip over."""
    return _STALE.sub("", text)


def _fields(text: str) -> dict[str, str]:
    return {name: value for name, _, value in (line.partition("=") for line in text.split("\n"))}


def _numbers(tree: dict[str, str], name: str, dtype: type = np.float64) -> Array:
    return np.fromstring(tree[name].strip(), dtype, sep=" ")


def _intercept_apart(trees: Trees, holds_it: Array) -> Trees:
    """Move the mean of the trees that LightGBM folded the intercept into, to the offset."""
    means = trees.value[trees.bounds[:-1], 0] * holds_it
    value = trees.value - trees.per_node(means)[:, None]
    return replace(trees, value=value, offset=np.bincount(trees.column, means))


def _read_tree(tree: dict[str, str], column: int, scale: float) -> Tree:
    """A stored tree numbers its splits first and then its leaves."""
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
    sets, on_sets = {}, np.flatnonzero(kind & _CATEGORICAL)
    if len(on_sets):
        ends = _numbers(tree, "cat_boundaries", int)[1:]
        words = np.split(_numbers(tree, "cat_threshold", np.int64), ends)
        sets = {node: unpacked(words[int(threshold[node])]) for node in on_sets.tolist()}
        missing_left[on_sets] = False
    counts = _numbers(tree, "leaf_count")
    return Tree(
        column,
        children("left_child"),
        children("right_child"),
        np.concatenate([_numbers(tree, "split_feature", int), blank]),
        np.concatenate([threshold, blank]),
        np.concatenate([missing_left, blank]),
        np.concatenate([blank[1:], values * scale]),
        np.concatenate([blank[1:], counts if len(counts) else blank]),
        sets,
    )


def _write_tree(tree: Tree, index: int, scale: float, missing: int) -> str:
    is_leaf, is_split = tree.is_leaf, ~tree.is_leaf
    number = np.where(is_leaf, -np.cumsum(is_leaf), np.cumsum(is_split) - 1)
    threshold, kind = tree.threshold.astype(np.float64), missing + _DEFAULT_LEFT * tree.missing_left
    on_sets, words = list(tree.sets), list(map(packed, tree.sets.values()))
    threshold[on_sets], kind[on_sets] = np.arange(len(words)), _CATEGORICAL | _NAN_IS_MISSING
    value, count = tree.value[:, 0] / scale, tree.cover.astype(int)
    fields = {
        "Tree": [index],
        "num_leaves": [np.count_nonzero(is_leaf)],
        "num_cat": [len(words)],
        "split_feature": tree.feature[is_split],
        # LightGBM leaves a split without gain out of its importances.
        "split_gain": tree.gain[is_split].clip(1e-30, 1e30).astype(np.float32),
        "threshold": threshold[is_split],
        "decision_type": kind[is_split],
        "left_child": number[tree.left[is_split]],
        "right_child": number[tree.right[is_split]],
        "leaf_value": value[is_leaf],
        "leaf_weight": count[is_leaf],
        "leaf_count": count[is_leaf],
        "internal_value": value[is_split].astype(np.float32),
        "internal_weight": count[is_split],
        "internal_count": count[is_split],
    }
    if words:
        fields["cat_boundaries"] = np.cumsum([0, *map(len, words)])
        fields["cat_threshold"] = np.concatenate(words)
    fields |= {"is_linear": [0], "shrinkage": [1]}
    return "".join(f"{name}={' '.join(map(str, own))}\n" for name, own in fields.items()) + "\n"
