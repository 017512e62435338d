"""Models for each row of the manual's table of families, as (a way to fit it, its target)."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier, MultiOutputRegressor
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, OneClassSVM
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from skprune.models import OnnxModel
from tests.models.booster_cases import cat, lgb, xgb

X = np.random.default_rng(0).normal(size=(600, 4)).round(2)
VALUES = 6 + X[:, 0] + X[:, 1] * X[:, 2] / 3
TWO, THREE = (VALUES > 6) * 1, np.digitize(VALUES, [5.4, 6.6])
WORDS, SHARES = np.array(["no", "yes"])[TWO], 1 / (1 + np.exp(6 - VALUES))
TARGETS, LABELS = np.column_stack([VALUES, X[:, 3]]), (X[:, :2] + X[:, 2:] > 0) * 1
TRAIN, FRESH, QUERIES = slice(300), slice(300, None), np.arange(300) // 20


def forest(role="Classifier"):
    return getattr(ensemble, f"RandomForest{role}")(8, random_state=0)


def booster(role="Classifier", **settings):
    return getattr(ensemble, f"HistGradientBoosting{role}")(
        max_iter=10, learning_rate=0.3, **settings
    )


def balanced(name):
    return getattr(pytest.importorskip("imblearn.ensemble"), name)(n_estimators=4, random_state=0)


def squared_error(y, predicted):
    return predicted - y, np.ones(len(y))


def log_loss(y, scores):
    shares = 1 / (1 + np.exp(-scores))
    return shares - y, shares * (1 - shares)


def fitted(model, y, **extra):
    return model.fit(X[TRAIN], y[TRAIN], **extra), y


def as_onnx(model, y):
    pytest.importorskip("onnxruntime")
    graph = pytest.importorskip("skl2onnx").to_onnx(model, X[:1].astype(np.float32))
    with TemporaryDirectory() as folder:
        (path := Path(folder, "model.onnx")).write_bytes(graph.SerializeToString())
        return OnnxModel(path), y


def bare(model, y):
    return model.booster_ if hasattr(model, "booster_") else model.get_booster(), y


TREES = [("forest", forest()), ("booster", booster())]
MIXED = [("forest", forest()), ("line", LogisticRegression())]
QUANTILES = {"objective": "reg:quantileerror", "quantile_alpha": np.array([0.1, 0.9])}
RANKED = {
    "xgboost": lambda: fitted(xgb("Ranker"), THREE, qid=QUERIES),
    "lightgbm": lambda: fitted(lgb("Ranker"), THREE, group=[20] * 15),
    "catboost": lambda: fitted(cat("Ranker"), THREE, group_id=QUERIES),
}
#: By the words that each row of the table starts with.
ROWS = {
    "Random forests": {
        "three classes": lambda: fitted(forest(), THREE),
        "extra trees": lambda: fitted(ensemble.ExtraTreesRegressor(8), VALUES),
        "bagged": lambda: fitted(ensemble.BaggingClassifier(max_features=3), WORDS),
    },
    "One decision tree": {
        "classifier": lambda: fitted(DecisionTreeClassifier(random_state=0), THREE),
        "regressor": lambda: fitted(DecisionTreeRegressor(random_state=0), VALUES),
    },
    "`GradientBoosting": {
        "gradient": lambda: fitted(ensemble.GradientBoostingClassifier(n_estimators=20), WORDS),
        "histogram": lambda: fitted(booster("Regressor", loss="quantile", quantile=0.8), VALUES),
    },
    "XGBoost, LightGBM": {
        "xgboost": lambda: bare(*fitted(xgb("Classifier"), THREE)),
        "reg:logistic": lambda: fitted(xgb(objective="reg:logistic"), SHARES),
        "lightgbm": lambda: bare(*fitted(lgb(objective="poisson"), VALUES)),
        "catboost": lambda: fitted(cat("Classifier"), WORDS),
    },
    "Their rankers": RANKED,
    "Their custom": {
        "xgboost": lambda: fitted(xgb(objective=squared_error), VALUES),
        "xgboost classes": lambda: fitted(xgb("Classifier", objective=log_loss), TWO),
        "lightgbm": lambda: fitted(lgb(objective=squared_error), VALUES),
        "lightgbm classes": lambda: fitted(lgb("Classifier", objective=log_loss), TWO),
    },
    "Several targets": {
        "xgboost": lambda: fitted(xgb(), TARGETS),
        "xgboost labels": lambda: fitted(xgb("Classifier"), LABELS),
        "xgboost quantiles": lambda: fitted(xgb(**QUANTILES), VALUES),
        "catboost": lambda: fitted(cat(loss_function="MultiRMSE"), TARGETS),
        "catboost labels": lambda: fitted(cat("Classifier", loss_function="MultiLogloss"), LABELS),
        "catboost quantiles": lambda: fitted(
            cat(loss_function="MultiQuantile:alpha=0.1,0.9"), VALUES
        ),
        "forest": lambda: fitted(forest("Regressor"), TARGETS),
        "forest labels": lambda: fitted(forest(), LABELS),
    },
    "Other variants": {
        "multiclassova": lambda: fitted(lgb("Classifier", objective="multiclassova"), THREE),
        "linear trees": lambda: fitted(lgb(linear_tree=True), VALUES),
        "reg_sqrt": lambda: fitted(lgb(reg_sqrt=True), VALUES),
        "vector leaves": lambda: fitted(xgb(multi_strategy="multi_output_tree"), TARGETS),
        "hinge": lambda: fitted(xgb("Classifier", objective="binary:hinge"), TWO),
        "logitraw": lambda: fitted(xgb("Classifier", objective="binary:logitraw"), TWO),
        "survival": lambda: (fitted(xgb(objective="survival:cox"), VALUES / 9)[0], None),
        "gblinear": lambda: bare(
            *fitted(xgb("Classifier", booster="gblinear", max_depth=None), TWO)
        ),
        "uncertainty": lambda: fitted(cat(loss_function="RMSEWithUncertainty"), VALUES),
        "one against all": lambda: fitted(
            cat("Classifier", loss_function="MultiClassOneVsAll"), THREE
        ),
    },
    "`AdaBoostClassifier`": {
        "stumps": lambda: fitted(ensemble.AdaBoostClassifier(n_estimators=20), WORDS)
    },
    "imbalanced-learn": {
        name: lambda name=name: fitted(balanced(name), TWO)
        for name in (
            "BalancedRandomForestClassifier",
            "BalancedBaggingClassifier",
            "RUSBoostClassifier",
            "EasyEnsembleClassifier",
        )
    },
    "`IsolationForest`": {
        "plain": lambda: (ensemble.IsolationForest(n_estimators=20).fit(X[TRAIN]), None)
    },
    "Votes of tree": {"soft": lambda: fitted(ensemble.VotingClassifier(TREES, voting="soft"), TWO)},
    "Other votes": {
        "hard": lambda: fitted(ensemble.VotingClassifier(MIXED), WORDS),
        "list": lambda: ([fitted(own, WORDS)[0] for _, own in MIXED], WORDS),
        "stack": lambda: fitted(ensemble.StackingClassifier(MIXED, cv=2), THREE),
        "bagged": lambda: fitted(ensemble.BaggingRegressor(Ridge()), VALUES),
    },
    "Anything else": {
        "svm": lambda: fitted(SVC(), WORDS),
        "network": lambda: fitted(MLPClassifier(8, solver="lbfgs", tol=0.01), THREE),
        "neighbours": lambda: fitted(KNeighborsRegressor(), TARGETS),
        "labels": lambda: fitted(KNeighborsClassifier(), LABELS),
        "chain": lambda: fitted(ClassifierChain(LogisticRegression()), LABELS),
        "calibrated": lambda: fitted(CalibratedClassifierCV(SVC(), cv=2), WORDS),
        "clusters": lambda: (KMeans(3, random_state=0).fit(X[TRAIN]), None),
        "outliers": lambda: (OneClassSVM().fit(X[TRAIN]), None),
        "median": lambda: fitted(ensemble.AdaBoostRegressor(n_estimators=5), VALUES),
        "stack": lambda: fitted(ensemble.StackingClassifier(MIXED, forest(), cv=2), TWO),
        "onnx": lambda: as_onnx(*fitted(LogisticRegression(), WORDS)),
    },
    "`Pipeline`": {
        "scaled": lambda: fitted(make_pipeline(StandardScaler(), booster()), WORDS),
        "search": lambda: fitted(GridSearchCV(forest(), {"max_depth": [4, 5]}, cv=2), THREE),
        "frozen": lambda: (FrozenEstimator(fitted(booster(), TWO)[0]), TWO),
    },
    "`CalibratedClassifierCV`": {
        "forests": lambda: fitted(CalibratedClassifierCV(forest(), cv=2), WORDS),
        "booster": lambda: fitted(CalibratedClassifierCV(booster(), ensemble=False), TWO),
    },
    "Calibrated boosters": {
        "boosters": lambda: fitted(CalibratedClassifierCV(booster(), cv=2), WORDS),
    },
    "`FixedThreshold": {
        "fixed": lambda: fitted(FixedThresholdClassifier(forest(), threshold=0.3), WORDS),
        "tuned": lambda: fitted(TunedThresholdClassifierCV(booster(), cv=2), TWO),
    },
    "`TransformedTarget": {
        "log": lambda: fitted(
            TransformedTargetRegressor(booster("Regressor"), func=np.log, inverse_func=np.exp),
            VALUES,
        )
    },
    "`OneVsRest": {
        "classes": lambda: fitted(OneVsRestClassifier(booster()), THREE),
        "labels": lambda: fitted(MultiOutputClassifier(forest()), LABELS),
        "targets": lambda: fitted(MultiOutputRegressor(booster("Regressor")), TARGETS),
    },
}
