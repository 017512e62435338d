"""XGBoost's boosters and their scikit-learn wrappers, through its JSON form."""

from __future__ import annotations

import json
from copy import copy, deepcopy
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from sklearn.base import clone, is_classifier

from skprune._base.optional import is_from
from skprune._base.typing import Array
from skprune.data.rows import spread_rows
from skprune.data.target import Target
from skprune.losses.links import Link, apply_link
from skprune.models import constraints, training
from skprune.models.boosters import recovered
from skprune.models.boosters.summed import NativeOrWrapped
from skprune.models.boosters.xgboost_names import are_stored, labels_in
from skprune.models.inputs import Categories, Inputs, as_pandas, category_columns, with_codes
from skprune.models.nodes import Tree, as_rounds, flatten, with_cover
from skprune.trees import forms
from skprune.trees.flat import Trees
from skprune.trees.router import rounded_down

_OBJECTIVES: dict[str, tuple[Link, str]] = {
    "reg:squarederror": ("identity", "squared_error"),
    "reg:squaredlogerror": ("identity", "squared_log_error"),
    "reg:pseudohubererror": ("identity", "huber"),
    "reg:absoluteerror": ("identity", "absolute_error"),
    "reg:quantileerror": ("identity", "quantile"),
    "rank:pairwise": ("identity", "ranking"),
    "rank:ndcg": ("identity", "ranking"),
    "rank:map": ("identity", "ranking"),
    "reg:logistic": ("sigmoid", "log_loss"),
    "binary:logistic": ("sigmoid", "log_loss"),
    "multi:softprob": ("softmax", "log_loss"),
    "multi:softmax": ("softmax", "log_loss"),
    "count:poisson": ("exp", "poisson"),
    "reg:gamma": ("exp", "gamma"),
    "reg:tweedie": ("exp", "tweedie"),
}
# These are read, but their labels are not what they predict.
_SURVIVAL = "survival:cox", "survival:aft"
_UNNAMED = (
    "This XGBoost model has categorical features, but has not stored their categories, as XGBoost "
    "3.1 and later do for a data frame."
)
_CONSTRAINTS = "monotone_constraints", "interaction_constraints"
_DEFAULTS = {"eta": 0.3, "max_depth": 6, "min_child_weight": 1, "lambda": 1, "alpha": 0, "gamma": 0}
_DEFAULTS |= {"max_leaves": 0, "subsample": 1, "colsample_bytree": 1}
_OF_THE_LOSS = "scale_pos_weight", "quantile_alpha", "tweedie_variance_power", "huber_slope"
_WEIGHED_ROWS, _WEIGHED_TREES = 5000, 400
_NO_PARENT, _LARGEST = 2**31 - 1, float(np.finfo(np.float32).max)


class XGBoostAdapter(NativeOrWrapped):
    precision = 1e-4  # XGBoost adds in float32

    def __init__(self, model: Any) -> None:
        self.wrapped = not is_from(model, "xgboost", "Booster")
        self.booster = model.get_booster() if self.wrapped else model
        super().__init__(copy(model) if self.wrapped else model)
        self.document = json.loads(self.booster.save_raw("json"))
        config = json.loads(self.booster.save_config())["learner"]
        self.threads, grown = config["generic_param"]["nthread"], config["gradient_booster"]
        self.growth = grown.get("gbtree", grown).get("tree_train_param", {})
        learner = self.document["learner"]
        self.loss, shape = learner["objective"]["name"], learner["learner_model_param"]
        link, loss_name = self._link(learner)
        forest = _forest(learner)
        n_rounds = len(forest["iteration_indptr"]) - 1
        # After early stopping a wrapper predicts up to the best round, and a Booster with all.
        best = learner["attributes"].get("best_iteration")
        if best is not None and int(best) + 1 < n_rounds:
            self.best_round = None if self.wrapped else int(best) + 1
            n_rounds = int(best) + 1 if self.wrapped else n_rounds
        stored, forest["trees"] = forest["trees"][: forest["iteration_indptr"][n_rounds]], []
        if not stored:
            raise self.unsupported("has no trees", "Train it for at least one round.")
        scales = _dart_holder(learner).get("weight_drop", [1.0] * len(stored))
        self.side_by_side = int(forest["gbtree_model_param"]["num_parallel_tree"])
        alphas = learner["objective"].get("quantile_loss_param", {}).get("quantile_alpha", "")
        alphas = [float(alpha) for alpha in alphas.strip("[](),").split(",") if alpha]
        custom = self.wrapped and callable(model.objective)
        self.trained_on(None if custom else loss_name, *alphas)
        read = list(map(_read_tree, stored, forest["tree_info"], scales))
        self.inputs = self._inputs(int(shape["num_feature"]), read)
        self.trees = flatten(read, _intercept(shape, link), link, self.inputs)
        if link != "identity":  # late hessians are swamped by those of any rows never seen
            rounds = 12 * self.side_by_side * len(self.trees.offset)
            self.n_trees_tested = min(self.n_trees_tested, rounds)

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return is_from(model, "xgboost", "Booster", "XGBModel")

    def _link(self, learner: dict[str, Any]) -> tuple[Link, str | None]:
        if learner["gradient_booster"]["name"] == "gblinear":
            raise self.unsupported("is linear (booster='gblinear')")
        if any(int(t["tree_param"]["size_leaf_vector"]) > 1 for t in _forest(learner)["trees"]):
            self.variant = "has vector leaves (multi_strategy='multi_output_tree')"
        link, loss_name = _OBJECTIVES.get(self.loss, (None, None))
        labels = self.wrapped and is_classifier(self.model)
        if (
            link is None
            or (labels and link not in ("sigmoid", "softmax"))
            or (self.wrapped and not labels and link == "softmax")
        ):
            self.variant = f"has the objective {self.loss!r}"
        return link or ("exp" if self.loss in _SURVIVAL else "identity"), loss_name

    @property
    def _names_of_categories(self) -> list[dict[str, Any]]:
        """For each feature, what XGBoost 3.1 and later store of a frame's categories."""
        return _forest(self.document["learner"]).get("cats", {}).get("enc", [])

    def _inputs(self, count: int, trees: list[Tree]) -> Inputs:
        kinds, stored = self.booster.feature_types or (), self._names_of_categories
        known: dict[int, set[int]] = {j: set() for j, kind in enumerate(kinds) if kind == "c"}
        for tree in trees:
            for node, codes in tree.sets.items():
                known.setdefault(tree.feature[node], set()).update(codes.tolist())
        categories = {}
        for j, used in sorted(known.items()):
            labels = labels_in(stored[j], self.document["version"]) if stored else None
            codes = np.array(sorted(used.union(range(len(labels or ())))), np.intp)
            categories[j] = Categories(codes, labels or None, has_rest=True)
        missing = self.model.missing if self.wrapped else None
        stand_in = np.nan if missing is None else missing
        inputs = Inputs(self.booster.feature_names, count, categories, np.float32, stand_in, np.nan)
        return replace(inputs, obstacle=_UNNAMED if known and not stored else "")

    def cells(self, X: Any) -> Any:
        X, codes = as_pandas(X), {}
        for j in category_columns(X):
            column, known = X.iloc[:, j].cat, self.inputs.categories.get(j)
            codes[j] = column.codes.to_numpy()
            if (
                known
                and known.labels
                and not are_stored(column.categories, self._names_of_categories[j])
            ):
                found = pd.Index(known.labels).get_indexer(column.categories)
                codes[j] = np.append(np.where(found < 0, len(known.labels), found), -1)[codes[j]]
        return with_codes(X, codes) if codes else X

    @property
    def n_targets(self) -> int:  # type: ignore[override]
        return int(self.document["learner"]["learner_model_param"]["num_target"])

    @property
    def classes(self) -> Array | None:
        return None if self.loss == "reg:logistic" and not self.wrapped else super().classes

    def _matrix(self, X: Any, **labels: Any) -> Any:
        import xgboost

        # A table with no names is taken by position, as the wrappers take it.
        named = hasattr(X, "columns")
        return xgboost.DMatrix(
            X,
            missing=self.inputs.stand_in,
            feature_names=None if named else self.booster.feature_names,
            feature_types=None if named else self.booster.feature_types,
            nthread=int(self.threads),
            enable_categorical=True,
            **labels,
        )

    def output(self, X: Any) -> Array:
        if self.wrapped:
            ask = self.model.predict_proba if is_classifier(self.model) else self.model.predict
            return ask(X)
        if self.loss == "multi:softmax":
            return special.softmax(self.booster.predict(self._matrix(X), output_margin=True), 1)
        return self.booster.predict(self._matrix(X))

    def monotone(self) -> Array:
        stated = json.loads(f"[{self.growth['monotone_constraints'].strip('()[],')}]")
        if not stated:  # a file keeps no settings
            return constraints.shown(self.trees)
        return constraints.directions(stated, None, self.trees.n_features)

    def interactions(self) -> list[set[int]] | None:
        stated = json.loads(self.growth["interaction_constraints"] or "[]")
        return constraints.groups(stated, self.trees.n_features, rest_together=False)

    def settings(self) -> dict[str, Any]:
        if self.wrapped:
            return super().settings()
        learner = self.document["learner"]
        own = [each for each in learner["objective"].values() if isinstance(each, dict)]
        own += [self.growth, {"num_class": learner["learner_model_param"]["num_class"]}]
        settings = {name: value for each in own for name, value in each.items()}
        settings.pop("eta", None)  # it would win over a new learning_rate
        settings["num_parallel_tree"] = self.side_by_side
        return settings | {"objective": self.loss, "nthread": self.threads}

    def train(
        self, X: Any, target: Target, count: int, seed: int, n_jobs: int | None, changes: Any
    ) -> Any:
        import xgboost

        changes, queries = self._forgotten(X, target) | changes, self.queries(target)
        if not is_from(self.model, "xgboost", "XGBRFClassifier", "XGBRFRegressor"):
            count = max(count // changes.get("num_parallel_tree", self.side_by_side), 1)
        if self.wrapped:
            plain = training.plain_settings(self.settings(), count, len(target), seed)
            twin = clone(self.model).set_params(**plain | changes)
            return training.fitted(twin, X, target, **{} if queries is None else {"qid": queries})
        rows = self._matrix(X, label=target.values, weight=target.sample_weight, qid=queries)
        settings = self.settings() | changes | {"seed": seed, "verbosity": 0}
        return xgboost.train(settings, rows, count)

    def _forgotten(self, X: Any, target: Target) -> dict[str, Any]:
        """The settings that the trees show, if those stated are the defaults, as a file's are."""
        stated = [float(self.growth.get(name, usual)) for name, usual in _DEFAULTS.items()]
        if self.variant or not np.allclose(stated, list(_DEFAULTS.values())):
            return {}
        learner, trees = json.loads(self.booster.save_raw("json"))["learner"], self.trees
        found: dict[str, Any] = recovered.xgboost_steps(_forest(learner)["trees"])
        if "learning_rate" in found:  # trees that grow side by side share it
            found["learning_rate"] *= self.side_by_side
        depth, leaves, least = recovered.growth_limits(trees)
        found |= {"max_depth": max(depth, 1), "min_child_weight": least}
        found |= {"grow_policy": "lossguide", "max_leaves": leaves} if leaves else {}
        found |= {"colsample_bytree": recovered.column_share(trees)}
        if self.loss_name != "ranking" and self.n_targets == 1:
            rows, X = spread_rows(X, _WEIGHED_ROWS)
            leaves_of_rows = self.leaves(X)[:_WEIGHED_TREES]
            hessians = self.covers(leaves_of_rows, self.offsets(X), target.take(rows))
            own = np.flatnonzero(trees.column[: len(hessians)] == 0)
            found["subsample"] = recovered.row_share(trees.cover[trees.bounds[own]], hessians[own])
        if (directions := self.monotone()).any():
            found["monotone_constraints"] = tuple(directions.tolist())
        for each in learner["objective"].values() if self.wrapped else ():
            named = each if isinstance(each, dict) else {}
            found |= {name: json.loads(named[name]) for name in _OF_THE_LOSS if name in named}
        return found | {"num_parallel_tree": self.side_by_side}

    def covers(self, leaves: Array, offsets: Array, target: Target) -> Array:
        trees, raw, hessians = self.trees, offsets.copy(), np.empty(leaves.shape)
        for index, own in enumerate(leaves):
            if index % (self.side_by_side * len(trees.offset)) == 0:
                of_round = self._hessians(raw, target.values[:, None])
            hessians[index] = of_round[:, trees.column[index]]
            raw[:, trees.column[index]] += trees.value[own, 0]
        return hessians

    def _hessians(self, raw: Array, y: Array) -> Array:
        settings = self.document["learner"]["objective"]
        if self.trees.link == "identity":
            return np.ones_like(raw)
        if self.trees.link == "exp":
            tweedie = settings.get("tweedie_regression_param", {})
            power = float(tweedie.get("tweedie_variance_power", 1 + (self.loss == "reg:gamma")))
            return np.exp((1 - power) * raw) * ((power - 1) * y + (2 - power) * np.exp(raw))
        shares = apply_link(self.trees.link, raw)
        if self.trees.link == "softmax":
            return 2 * shares * (1 - shares)
        positive = float(settings["reg_loss_param"]["scale_pos_weight"])
        return shares * (1 - shares) * np.where(y == 1, positive, 1)

    def write(self, trees: Trees) -> Any:
        import xgboost

        # A split names the categories for one side, so the rest must be on the other.
        trees = with_cover(forms.flipped(trees, forms.last_code_left(trees)), 1e-6)
        rounds = as_rounds(trees, self.inputs, self.trees.offset)
        document, count = deepcopy(self.document), len(rounds) * len(rounds[0])
        learner, width, each = document["learner"], len(rounds[0]), chain.from_iterable(rounds)
        _forest(learner).update(
            trees=[_write_tree(tree, at, trees.n_features) for at, tree in enumerate(each)],
            tree_info=list(range(width)) * len(rounds),
            iteration_indptr=list(range(0, count + 1, width)),
            gbtree_model_param={"num_parallel_tree": "1", "num_trees": str(count)},
        )
        if "weight_drop" in _dart_holder(learner):
            _dart_holder(learner)["weight_drop"] = [1.0] * count
        for stale in ("best_iteration", "best_score", "best_ntree_limit"):
            learner["attributes"].pop(stale, None)
        text = json.dumps(document, ensure_ascii=False)  # XGBoost does not read \u escapes
        booster = xgboost.Booster(model_file=bytearray(text, "utf-8"))
        booster.set_param({"nthread": self.threads} | {c: self.growth[c] for c in _CONSTRAINTS})
        if not self.wrapped:
            return booster
        # Loading into a new wrapper would lose settings that predictions need, such as `missing`.
        model = deepcopy(self.model, {id(self.booster): booster})
        model.n_estimators = len(rounds)
        vars(model).pop("evals_result_", None)
        return model


def as_wrapper(booster: Any) -> Any:
    """A `Booster` in XGBoost's own estimator, which can be asked even if it has no trees."""
    import xgboost

    objective = json.loads(booster.save_config())["learner"]["objective"]["name"]
    classifies = objective.startswith(("binary:", "multi:"))
    model = xgboost.XGBClassifier() if classifies else xgboost.XGBRegressor()
    model.load_model(booster.save_raw("json"))
    return model


def _forest(learner: dict[str, Any]) -> dict[str, Any]:
    booster = learner["gradient_booster"]
    return booster.get("gbtree", booster)["model"]


def _dart_holder(learner: dict[str, Any]) -> dict[str, Any]:
    """Where dart's tree weights are, if there are any. Newer releases keep them with the trees."""
    booster = learner["gradient_booster"]
    return booster if "weight_drop" in booster else _forest(learner)


def _intercept(shape: dict[str, str], link: Link) -> Array:
    """`base_score` is a probability, a mean or, for many classes, margins."""
    score = np.array(shape["base_score"].strip("[]").split(","), np.float32).astype(np.float64)
    margin = (
        special.logit(score) if link == "sigmoid" else np.log(score) if link == "exp" else score
    )
    return np.broadcast_to(margin, max(int(shape["num_class"]), int(shape["num_target"])))


def _read_tree(tree: dict[str, Any], column: int, scale: float) -> Tree:
    conditions = np.array(tree["split_conditions"], np.float32)
    spans = zip(tree["categories_segments"], tree["categories_sizes"], strict=True)
    sets = [np.array(tree["categories"][at : at + size], np.intp) for at, size in spans]
    # XGBoost sends a set's categories right, and its test of a number is a strict <.
    on_set = np.zeros(len(conditions), bool)
    on_set[tree["categories_nodes"]] = True
    left, right = np.array(tree["left_children"]), np.array(tree["right_children"])
    value = conditions.astype(np.float64)
    if (width := int(tree["tree_param"]["size_leaf_vector"])) > 1:
        # From 3.2, leaves are listed apart, and a leaf's right child is its place in the list.
        value = np.reshape(tree.get("leaf_weights", tree["base_weights"]), (-1, width))
        value = value[np.where(left < 0, right, 0)] if "leaf_weights" in tree else value
    with np.errstate(under="ignore"):
        threshold = np.nextafter(conditions, np.float32(-np.inf))
    return Tree(
        column,
        np.where(on_set, right, left),
        np.where(on_set, left, right),
        tree["split_indices"],
        threshold,
        on_set ^ np.array(tree["default_left"], bool),
        value * scale,
        tree.get("sum_hessian", np.ones(len(left))),
        dict(zip(tree["categories_nodes"], sets, strict=True)),
    )


def _write_tree(tree: Tree, index: int, n_features: int) -> dict[str, Any]:
    # XGBoost takes a right child to follow its sibling, so the nodes are numbered again.
    order, parents = [0], [_NO_PARENT]
    for at, node in enumerate(order):
        if tree.left[node] >= 0:
            order += [tree.left[node], tree.right[node]][:: -1 if node in tree.sets else 1]
            parents += [at, at]
    is_leaf, on_set = tree.is_leaf[order], np.isin(order, list(tree.sets))
    left = np.where(is_leaf, -1, 2 * np.cumsum(~is_leaf) - 1)
    with np.errstate(over="ignore", under="ignore"):
        above = np.nextafter(rounded_down(tree.threshold, np.float32), np.float32(np.inf))
    conditions = np.where(tree.is_leaf, tree.value[:, 0], np.nan_to_num(above))
    sets = [tree.sets[node].tolist() for node in order if node in tree.sets]
    # A set may not be empty. A test that no number passes does the same.
    empty = np.isin(order, [node for node, codes in tree.sets.items() if not len(codes)])
    conditions, sets = np.where(empty, _LARGEST, conditions[order]), list(filter(None, sets))
    shape = {"num_feature": str(n_features), "num_nodes": str(len(order))}
    return {
        "id": index,
        "tree_param": shape | {"num_deleted": "0", "size_leaf_vector": "1"},
        "left_children": left.tolist(),
        "right_children": np.where(is_leaf, -1, left + 1).tolist(),
        "parents": parents,
        "split_indices": tree.feature[order].tolist(),
        "split_conditions": conditions.tolist(),
        "split_type": (on_set & ~empty).astype(int).tolist(),
        "default_left": (on_set ^ tree.missing_left[order]).astype(int).tolist(),
        "loss_changes": tree.gain[order].clip(0, 1e30).tolist(),
        "base_weights": tree.value[order, 0].tolist(),
        "sum_hessian": tree.cover[order].tolist(),
        "categories_nodes": np.flatnonzero(on_set & ~empty).tolist(),
        "categories_sizes": list(map(len, sets)),
        "categories_segments": np.cumsum([0, *map(len, sets)])[:-1].tolist(),
        "categories": list(chain.from_iterable(sets)),
    }
