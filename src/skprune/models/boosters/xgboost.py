"""XGBoost's boosters and their scikit-learn wrappers, through its JSON form."""

from __future__ import annotations

import json
from copy import copy, deepcopy
from typing import Any

import numpy as np
from scipy import special
from sklearn.base import is_classifier

from skprune._base.optional import is_from
from skprune._base.typing import Array
from skprune.data.target import Target
from skprune.losses.links import Link, apply_link
from skprune.models.boosters.nodes import NewTree, StoredTree, flatten
from skprune.models.boosters.summed import NativeOrWrapped, plain_numbers

_LINKS: dict[str, Link] = {
    "reg:squarederror": "identity",
    "reg:squaredlogerror": "identity",
    "reg:pseudohubererror": "identity",
    "reg:absoluteerror": "identity",
    "reg:quantileerror": "identity",
    "reg:logistic": "sigmoid",
    "binary:logistic": "sigmoid",
    "multi:softprob": "softmax",
    "multi:softmax": "softmax",
    "count:poisson": "exp",
    "reg:gamma": "exp",
    "reg:tweedie": "exp",
}
_NO_PARENT = 2**31 - 1


class XGBoostAdapter(NativeOrWrapped):
    precision = 1e-4  # XGBoost adds in float32

    def __init__(self, model: Any) -> None:
        self.wrapped = not is_from(model, "xgboost", "Booster")
        self.booster = model.get_booster() if self.wrapped else model
        super().__init__(copy(model) if self.wrapped else model)
        self.document = json.loads(self.booster.save_raw("json"))
        self.threads = json.loads(self.booster.save_config())["learner"]["generic_param"]["nthread"]
        learner = self.document["learner"]
        self.loss, shape = learner["objective"]["name"], learner["learner_model_param"]
        self._refuse_variants(learner)
        forest = _forest(learner)
        self.n_rounds = len(forest["iteration_indptr"]) - 1
        # After early stopping a wrapper predicts up to the best round, and a Booster with all.
        if self.wrapped and "best_iteration" in learner["attributes"]:
            self.n_rounds = min(self.n_rounds, int(learner["attributes"]["best_iteration"]) + 1)
        self.stored = forest["trees"][: forest["iteration_indptr"][self.n_rounds]]
        if not self.stored:
            raise self.unsupported("has no trees", "Train it for at least one round.")
        scales = _dart_holder(learner).get("weight_drop", [1.0] * len(self.stored))
        link = _LINKS[self.loss]
        self.side_by_side = int(forest["gbtree_model_param"]["num_parallel_tree"])
        alpha = learner["objective"].get("quantile_loss_param", {}).get("quantile_alpha")
        robust = self.loss in ("reg:absoluteerror", "reg:pseudohubererror", "reg:squaredlogerror")
        self.aim_at(alpha and float(alpha.strip("[](),")), robust)
        self.trees = flatten(
            list(map(_read_tree, self.stored, forest["tree_info"], scales)),
            _intercept(shape, link),
            int(shape["num_feature"]),
            link,
            np.float32,
            self._irregularity(),
        )
        if link != "identity":  # late hessians are swamped by those of any rows never seen
            rounds = 12 * self.side_by_side * len(self.trees.offset)
            self.n_trees_tested = min(self.n_trees_tested, rounds)

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return is_from(model, "xgboost", "Booster", "XGBModel")

    def _refuse_variants(self, learner: dict[str, Any]) -> None:
        if learner["gradient_booster"]["name"] == "gblinear":
            raise self.unsupported("is linear (booster='gblinear')", "It has no trees to drop.")
        if any(int(t["tree_param"]["size_leaf_vector"]) > 1 for t in _forest(learner)["trees"]):
            raise self.unsupported("has vector leaves (multi_strategy='multi_output_tree')")
        if int(learner["learner_model_param"]["num_target"]) > 1:
            raise self.unsupported("is multi-output", "Fit and prune one model for each target.")
        link = _LINKS.get(self.loss)
        labels = self.wrapped and is_classifier(self.model)
        if (
            link is None
            or (labels and link not in ("sigmoid", "softmax"))
            or (self.wrapped and not labels and link == "softmax")
        ):
            raise self.unsupported(f"has the objective {self.loss!r}")

    def _irregularity(self) -> str:
        if any(tree["categories_nodes"] for tree in self.stored):
            return "categorical splits"
        missing = self._missing
        return "" if np.isnan(missing) else f"a stand-in for missing values (missing={missing:g})"

    @property
    def _missing(self) -> float:
        missing = self.model.missing if self.wrapped else None
        return np.nan if missing is None else missing

    @property
    def classes(self) -> Array | None:
        return None if self.loss == "reg:logistic" and not self.wrapped else super().classes

    def _matrix(self, X: Any) -> Any:
        import xgboost

        # A table with no names is taken by position, as the wrappers take it.
        named = hasattr(X, "columns")
        return xgboost.DMatrix(
            X,
            missing=self._missing,
            feature_names=None if named else self.booster.feature_names,
            feature_types=None if named else self.booster.feature_types,
            nthread=int(self.threads),
            enable_categorical=True,
        )

    def output(self, X: Any) -> Array:
        if self.wrapped:
            return self.model.predict(X) if self.classes is None else self.model.predict_proba(X)
        if self.loss == "multi:softmax":
            return special.softmax(self.booster.predict(self._matrix(X), output_margin=True), 1)
        return self.booster.predict(self._matrix(X))

    def as_matrix(self, X: Any) -> Array | None:
        return plain_numbers(X, self.trees, self.booster.feature_names)

    def stored_leaves(self, X: Any) -> Array:
        rounds = (0, self.n_rounds)
        leaves = self.booster.predict(self._matrix(X), pred_leaf=True, iteration_range=rounds)
        return leaves.reshape(-1, len(self.stored)).T.astype(np.int32)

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

    def write(self, rounds: list[list[NewTree]]) -> Any:
        import xgboost

        forest = _forest(self.document["learner"])
        # The memo stands in for the old trees, so that they are not copied.
        document = deepcopy(self.document, {id(forest["trees"]): []})
        learner, width = document["learner"], len(rounds[0])
        trees = [tree for own in rounds for tree in own]
        _forest(learner).update(
            trees=[_write_tree(t, self.stored[t.source], index) for index, t in enumerate(trees)],
            tree_info=list(range(width)) * len(rounds),
            iteration_indptr=list(range(0, len(trees) + 1, width)),
            gbtree_model_param={"num_parallel_tree": "1", "num_trees": str(len(trees))},
        )
        if "weight_drop" in _dart_holder(learner):
            _dart_holder(learner)["weight_drop"] = [1.0] * len(trees)
        for stale in ("best_iteration", "best_score", "best_ntree_limit"):
            learner["attributes"].pop(stale, None)
        text = json.dumps(document, ensure_ascii=False)  # XGBoost does not read \u escapes
        booster = xgboost.Booster(model_file=bytearray(text, "utf-8"))
        booster.set_param("nthread", self.threads)
        if not self.wrapped:
            return booster
        # Loading into a new wrapper would lose settings that predictions need, such as `missing`.
        model = deepcopy(self.model, {id(self.booster): booster})
        model.n_estimators = len(rounds)
        vars(model).pop("evals_result_", None)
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
    return np.broadcast_to(margin, max(int(shape["num_class"]), 1))


def _read_tree(tree: dict[str, Any], column: int, scale: float) -> StoredTree:
    conditions = np.array(tree["split_conditions"], np.float32)
    return StoredTree(
        column,
        tree["left_children"],
        tree["right_children"],
        tree["split_indices"],
        np.nextafter(conditions, np.float32(-np.inf)),  # XGBoost's test is a strict <
        tree["default_left"],
        conditions.astype(np.float64) * scale,
        tree["sum_hessian"],
    )


def _write_tree(tree: NewTree, source: dict[str, Any], index: int) -> dict[str, Any]:
    def kept(name: str, at_leaves: Any) -> list[Any]:
        return np.where(tree.is_leaf, at_leaves, np.array(source[name])[tree.nodes]).tolist()

    splits = np.flatnonzero(~tree.is_leaf)
    spans = zip(source["categories_segments"], source["categories_sizes"], strict=True)
    span_of = dict(zip(source["categories_nodes"], spans, strict=True))
    categorical = [node for node in splits.tolist() if tree.nodes[node] in span_of]
    kept_spans = [span_of[tree.nodes[node]] for node in categorical]
    sizes = [size for _, size in kept_spans]
    return {
        "id": index,
        "tree_param": source["tree_param"] | {"num_nodes": str(len(tree.left)), "num_deleted": "0"},
        "left_children": tree.left.tolist(),
        "right_children": tree.right.tolist(),
        "parents": [_NO_PARENT, *np.repeat(splits, 2).tolist()],
        "split_indices": kept("split_indices", 0),
        "split_conditions": kept("split_conditions", tree.value[:, 0]),
        "split_type": kept("split_type", 0),
        "default_left": kept("default_left", 0),
        "loss_changes": kept("loss_changes", 0.0),
        "base_weights": tree.value[:, 0].tolist(),
        "sum_hessian": tree.cover.tolist(),
        "categories_nodes": categorical,
        "categories_sizes": sizes,
        "categories_segments": np.cumsum([0, *sizes])[:-1].tolist(),
        "categories": [c for at, size in kept_spans for c in source["categories"][at : at + size]],
    }
