"""How each of skprune's jobs is done without it. None of these rebuilds or checks a model."""

import json

import numpy as np
from sklearn.base import is_classifier
from sklearn.linear_model import OrthogonalMatchingPursuitCV
from sklearn.model_selection import GridSearchCV, ShuffleSplit

from benchmarks.peers import autogluon_selection

_RETRAINED_SIZES = 10


def squared_error(y, mean):
    gaps = mean - y if mean.ndim == 1 else (mean - np.eye(mean.shape[1])[y]).ravel()
    return gaps @ gaps / len(y)


def absolute_error(y, mean):
    return np.abs(mean - y).mean()


def mistakes(y, mean):
    return (mean > 0.5 if mean.ndim == 1 else mean.argmax(axis=1)) != y


def error(y, mean):
    return mistakes(y, mean).mean()


def balanced_error(y, mean):
    return (np.bincount(y, mistakes(y, mean)) / np.bincount(y)).mean()


def balanced_brier(y, mean):
    return (np.bincount(y, (mean - y) ** 2) / np.bincount(y)).mean()


def log_loss(y, mean):
    true = np.abs(1 - y - mean) if mean.ndim == 1 else mean[np.arange(len(y)), y]
    return -np.log(np.maximum(true, 1e-16)).mean()


def minus_lift(y, mean):
    top = int(np.ceil(0.05 * len(y)))
    return -y[np.argpartition(mean, -top)[-top:]].mean() / y.mean()


#: Plain NumPy, as AutoGluon's own metrics check their input on every call. Its AUC is quick.
METRICS = {
    "error": error,
    "balanced_error": balanced_error,
    "brier": squared_error,
    "balanced_brier": balanced_brier,
    "log_loss": log_loss,
    "roc_auc": "roc_auc",
    "lift": minus_lift,
    "mse": squared_error,
    "mae": absolute_error,
}


def select(predictions, y, objective):
    """One round for each member, so that every size is tried."""
    return autogluon_selection(predictions, y, len(predictions), METRICS[objective])


def member_predictions(model, X):
    X = np.asarray(X, np.float32)
    columns = getattr(model, "estimators_features_", [slice(None)] * len(model.estimators_))
    method = "predict_proba" if is_classifier(model) else "predict"
    members = zip(model.estimators_, columns, strict=True)
    return np.array([getattr(member, method)(X[:, own]) for member, own in members])


def prune_average(model, X, y):
    """One search, with no cross-validation of the size."""
    return select(member_predictions(model, X), y, "mse")


def round_scores(model, X):
    """What each round adds to a two-class booster's raw score, of shape (rows, rounds)."""
    library = type(model).__module__.partition(".")[0]
    if library == "xgboost":
        forest = json.loads(model.get_booster().save_raw("json"))["learner"]["gradient_booster"]
        values = [np.array(tree["split_conditions"]) for tree in forest["model"]["trees"]]
        leaves = model.apply(X).astype(np.intp).T
    elif library == "lightgbm":
        lines = model.booster_.model_to_string().splitlines()
        values = [np.array(t[11:].split(), float) for t in lines if t.startswith("leaf_value=")]
        leaves = model.predict(X, pred_leaf=True).T
    elif library == "catboost":
        values = np.split(model.get_leaf_values(), model.get_tree_leaf_counts().cumsum()[:-1])
        leaves = model.calc_leaf_indexes(X, thread_count=1).T
    elif hasattr(model, "estimator_weights_"):
        members = zip(model.estimators_, model.estimator_weights_, strict=True)
        return np.array([say * (2 * member.predict(X) - 1) for member, say in members]).T
    else:
        staged = np.array([own.ravel() for own in model.staged_decision_function(X)])
        return np.diff(staged, axis=0, prepend=0).T
    return np.array([own[reached] for own, reached in zip(values, leaves, strict=True)]).T


def prune_sum(model, X, y):
    """Greedy least squares on the rounds, at every size, cross-validated on five folds."""
    scores = round_scores(model, X)
    pursuit = OrthogonalMatchingPursuitCV(max_iter=scores.shape[1], cv=5)
    return pursuit.fit(scores, scores.sum(axis=1)).coef_


def retrain_smaller(model, X, y, full_leaves):
    """Retrain at ten sizes from all the leaves to a thousandth, judge each on a quarter of the
    rows, and train the best on all of them."""
    library = type(model).__module__.partition(".")[0]
    leaves = {"xgboost": "max_leaves", "lightgbm": "num_leaves"}.get(library, "max_leaf_nodes")
    grid = [
        {"n_estimators": [int(np.ceil(share * (model.n_estimators or 100)))]}
        | {leaves: [max(2, int(share * full_leaves))]}
        for share in np.sqrt(np.geomspace(1e-3, 1, _RETRAINED_SIZES))
    ]
    split = ShuffleSplit(1, test_size=0.25, random_state=0)
    return GridSearchCV(model, grid, cv=split).fit(X, y).best_estimator_


def leaves_in_a_tree(model):
    if hasattr(model, "estimators_"):
        return model.estimators_[0].get_n_leaves()
    return getattr(model, "num_leaves", 2**6)


def compress(model, X, y):
    return retrain_smaller(model, X, y, leaves_in_a_tree(model))


def share_forests(forest, X, targets, size):
    """A forest for each target, and then each target's choice among all their trees."""
    pool = np.concatenate([member_predictions(forest.fit(X, own), X) for own in targets.T])
    return [autogluon_selection(pool, own, size, squared_error) for own in targets.T]


def to_onnx(model, X, path):
    from onnxmltools import convert_lightgbm, convert_xgboost
    from onnxmltools.convert.common.data_types import FloatTensorType
    from skl2onnx import to_onnx as convert_sklearn

    library = type(model).__module__.partition(".")[0]
    if library == "sklearn":
        graph = convert_sklearn(model, X[:1].astype(np.float32), options={"zipmap": False})
    else:
        convert = convert_xgboost if library == "xgboost" else convert_lightgbm
        graph = convert(model, initial_types=[("X", FloatTensorType([None, X.shape[1]]))])
    path.write_bytes(graph.SerializeToString())


def to_c(model, X, path):
    if hasattr(model, "estimators_"):
        import emlearn

        emlearn.convert(model, method="inline", dtype="float").save(name="model", file=str(path))
    else:
        import m2cgen

        path.write_text(m2cgen.export_to_c(model))
