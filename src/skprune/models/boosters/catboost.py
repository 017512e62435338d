"""CatBoost's models, through its JSON form."""

from __future__ import annotations

import json
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.exceptions import NotFittedError

from skprune._base.optional import is_from
from skprune._base.typing import Array
from skprune.data.target import Target
from skprune.losses.links import Link
from skprune.models import constraints, training
from skprune.models.base import Holds
from skprune.models.boosters import catboost_trees, ctr
from skprune.models.boosters.summed import NativeOrWrapped
from skprune.models.inputs import Categories, Inputs, as_pandas, by_name, stored_names
from skprune.models.nodes import each_tree, flatten
from skprune.trees import forms
from skprune.trees.flat import Trees

_RANKING = (
    *("YetiRank", "YetiRankPairwise", "PairLogit", "PairLogitPairwise", "LambdaMart"),
    *("QueryRMSE", "QuerySoftMax", "QueryCrossEntropy", "StochasticRank", "StochasticFilter"),
)
_LOSSES: dict[str, tuple[Link, str | None]] = {
    "RMSE": ("identity", "squared_error"),
    "MultiRMSE": ("identity", "squared_error"),
    "MultiRMSEWithMissingValues": ("identity", "squared_error"),
    "MAE": ("identity", "absolute_error"),
    "Quantile": ("identity", "quantile"),
    "MultiQuantile": ("identity", "quantile"),
    "Expectile": ("identity", "expectile"),
    "MAPE": ("identity", "mape"),
    "Huber": ("identity", "huber"),
    "Lq": ("identity", "lq"),
    "LogCosh": ("identity", "log_cosh"),
    **dict.fromkeys(_RANKING, ("identity", "ranking")),
    "PythonUserDefinedPerObject": ("identity", None),
    "Logloss": ("sigmoid", "log_loss"),
    "CrossEntropy": ("sigmoid", "log_loss"),
    "MultiLogloss": ("sigmoid", "log_loss"),
    "MultiCrossEntropy": ("sigmoid", "log_loss"),
    "Focal": ("sigmoid", "focal"),
    "MultiClass": ("softmax", "log_loss"),
    "Poisson": ("exp", "poisson"),
    "Tweedie": ("exp", "tweedie"),
}


class CatBoostAdapter(NativeOrWrapped):
    """The trees take the model's columns, and then a column for each of its `statistics`."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        if not model.is_fitted():
            raise NotFittedError(f"This {type(model).__name__} is not fitted. Call its fit first.")
        if model.get_text_feature_indices() or model.get_embedding_feature_indices():
            raise self.unsupported("has text or embedding features")
        self.document = ctr.saved(model)
        self.given = deepcopy(model.get_params())
        self.document["model_info"].pop("training", None)  # the learning curves
        self.stated = self.document["model_info"].get("params", {})
        link = self._link(self.stated.get("loss_function", {}))
        stored = self.document.pop("oblivious_trees", None) or self.document.pop("trees")
        scale, bias = self.document["scale_and_bias"]
        self.columns = catboost_trees.Columns(self.document["features_info"])
        self.statistics = ctr.read_statistics(self.document)
        codes = self.columns.codes().items()
        categories = {j: Categories(own, has_rest=True, hashed=True) for j, own in codes}
        count = len(self.columns.described()) - len(self.statistics)
        self.inputs = Inputs(stored_names(model), count, categories, np.float32)
        self.routed = replace(self.inputs, count=len(self.columns.described()))
        read = list(catboost_trees.read_trees(stored, self.columns, scale))
        trees = flatten(read, np.zeros(read[0].value.shape[1]) + (bias or 0), link, self.routed)
        # A category that no test names goes left, as one that fails a test does.
        on_sets = np.flatnonzero(trees.category_set >= 0)
        rest = trees.n_categories[trees.feature[on_sets]] - 1
        trees.category_sets[trees.category_set[on_sets], rest] = True
        self.trees, self.labels = trees, np.asarray(model.classes_)
        if link == "softmax" and len(self.labels) != len(self.trees.offset):
            self.variant = "has classes that it was not trained on (classes_count)"

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return is_from(model, "catboost", "CatBoost")

    def _link(self, described: dict[str, Any]) -> Link:
        loss, options = described.get("type", "unknown"), described.get("params", {})
        if loss not in _LOSSES:
            self.variant = f"has the loss function {loss!r}"
            return "identity"
        link, loss_name = _LOSSES[loss]
        levels = options.get("alpha", "0.5") if loss_name in ("quantile", "expectile") else ""
        self.trained_on(loss_name, *map(float, filter(None, str(levels).split(","))))
        # Only a regressor that knows its loss applies the exponent. Others give raw scores.
        named = self.given.get("loss_function", self.given.get("objective"))
        if link == "exp" and not (named and is_from(self.model, "catboost", "CatBoostRegressor")):
            self.variant = (
                f"predicts the logarithm of its mean, as any but a CatBoostRegressor with "
                f"loss_function={loss!r} does"
            )
            return "identity"
        labels = is_from(self.model, "catboost", "CatBoostClassifier")
        return "sigmoid" if labels and loss_name is None else link

    @property
    def classes(self) -> Array | None:
        if self.trees.link == "softmax" or (self.variant and len(self.labels)):
            return self.labels
        if self.trees.link != "sigmoid" or len(self.trees.offset) > 1:
            return None
        return self.labels if len(self.labels) else np.arange(2)

    def output(self, X: Any) -> Array:
        if self.classes is not None or self.trees.link == "sigmoid":
            return self.model.predict(X, prediction_type="Probability")
        return self.model.predict(X)

    def predict(self, X: Any) -> Array:
        if self.classes is None:
            return super().predict(X)
        return self.model.predict(by_name(X, self.inputs.names), prediction_type="Class").ravel()

    def encode(self, X: Any) -> Array:
        categories = self.inputs.categories
        if not categories:
            return super().encode(X)
        X = as_pandas(by_name(X, self.inputs.names))
        table = pd.DataFrame(X.toarray() if sparse.issparse(X) else X).copy(deep=False)
        hashes = {j: ctr.hash_words(table.iloc[:, j]) for j in categories if j < table.shape[1]}
        for j in hashes:
            table.isetitem(j, 0.0)
        rows = replace(self.inputs, categories={}).encode(table).copy()
        beyond = np.where(self.columns.missing_left()[: rows.shape[1]], -np.inf, np.inf)
        cells = np.where(np.isnan(rows), beyond, rows)
        for j, own in hashes.items():
            cells[:, j], rows[:, j] = own, categories[j].encode(own)
        return np.column_stack([rows, *(statistic.of(cells) for statistic in self.statistics)])

    def leaves(self, X: Any) -> Array:
        return self._router.leaves(self.encode(X)) if self.inputs.categories else super().leaves(X)

    @property
    def recorded_in(self) -> Array:
        # In training, a category's statistic was computed from only the rows before each row.
        trees, above = self.trees, np.arange(self.trees.n_nodes)
        for node in np.flatnonzero(trees.left >= 0) if self.statistics else ():
            if above[node] != node or trees.feature[node] >= self.inputs.count:
                above[trees.left[node]] = above[trees.right[node]] = above[node]
        return above

    def monotone(self) -> Array:
        stated = self.stated.get("tree_learner_options", {}).get("monotone_constraints") or {}
        by_position = {int(column): direction for column, direction in stated.items()}
        return constraints.directions(by_position, None, self.trees.n_features)

    def train(
        self, X: Any, target: Target, count: int, seed: int, n_jobs: int | None, changes: Any
    ) -> Any:
        # It cannot be cloned, and by default it prints and writes a folder of logs.
        loaded = {
            name: value
            for name, value in self.stated.get("flat_params", {}).items()
            if name not in (*training.COUNTS, *training.PLAIN)
        }
        settings = {k: v for k, v in (self.given or loaded).items() if k not in training.COUNTS}
        settings |= training.plain_settings(settings, count, len(target), seed)
        settings |= {"verbose": None, "silent": None, "logging_level": "Silent"}
        settings |= {"iterations": count, "cat_features": list(self.inputs.categories)}
        # By default the rate follows from the count of rounds that was asked for.
        settings |= {"eta": None, "learning_rate": self.model.learning_rate_}
        settings |= {"depth": None} if "max_depth" in changes else {}  # it refuses both names
        settings |= changes | {"allow_writing_files": False}
        twin = type(self.model)()
        twin.set_params(**{name: value for name, value in settings.items() if value is not None})
        queries = self.queries(target)
        return training.fitted(twin, X, target, **{} if queries is None else {"group_id": queries})

    @property
    def holds(self) -> Holds | None:
        own = Holds(missing=False, missing_left=self.columns.missing_left())
        return None if self.variant else own

    def write(self, trees: Trees) -> Any:
        rest_right = ~forms.last_code_left(trees)
        each = each_tree(forms.widened(forms.flipped(trees, rest_right)), self.routed)
        used = np.unique(trees.feature[trees.left >= 0]) - (self.inputs.count or 0)
        needed = {test for at in used[used >= 0] for test in self.statistics[at].tests}
        document = self.document | catboost_trees.write_trees(each, self.columns, needed)
        document["scale_and_bias"] = [1.0, trees.offset.tolist()]
        names = {own["identifier"] for own in document["features_info"].get("ctrs", ())}
        if tables := document.pop("ctr_data", None):
            document |= {"ctr_data": {name: tables[name] for name in names}} if names else {}
        with TemporaryDirectory() as folder:
            path = Path(folder, "model.json")
            path.write_text(json.dumps(document, ensure_ascii=False), "utf-8")
            model = type(self.model)().load_model(str(path), "json")
        settings = deepcopy(self.given)
        settings |= {name: len(each) for name in training.COUNTS if name in settings}
        model._init_params, model._canonized_params = settings, None
        return model
