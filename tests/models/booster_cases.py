"""Fitted boosters, for the suite over every family and for the tests of their trees."""

from importlib import import_module

import pytest
from sklearn.ensemble import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)

from tests.models.cases import Case

ROUNDS = 24
XGBOOST = {"max_depth": 5, "n_jobs": 1}
LIGHTGBM = {"num_leaves": 12, "min_child_samples": 8, "n_jobs": 1, "verbose": -1}
CATBOOST = {"depth": 5, "thread_count": 1, "verbose": 0, "allow_writing_files": False}


def xgb(kind="Regressor", **settings):
    return getattr(pytest.importorskip("xgboost"), f"XGB{kind}")(
        **XGBOOST | {"n_estimators": 9} | settings
    )


def lgb(kind="Regressor", **settings):
    return getattr(pytest.importorskip("lightgbm"), f"LGBM{kind}")(
        **LIGHTGBM | {"n_estimators": 9} | settings
    )


def cat(kind="Regressor", **settings):
    return getattr(pytest.importorskip("catboost"), f"CatBoost{kind}")(
        **CATBOOST | {"iterations": 9} | settings
    )


def gradient(name, family, **case):
    def with_settings(**settings):
        settings = {"n_estimators": ROUNDS, "max_depth": 4, "random_state": 0} | settings
        return Case(f"gradient-{name}", lambda X, y: family(**settings).fit(X, y), **case)

    return with_settings


def histogram(name, family, **case):
    def with_settings(**settings):
        settings = {"max_iter": ROUNDS, "min_samples_leaf": 8, "random_state": 0} | settings
        return Case(f"histogram-{name}", lambda X, y: family(**settings).fit(X, y), **case)

    return with_settings


def xgboost(name, family, stop=False, **case):
    def with_settings(**settings):
        def fit(X, y):
            library = import_module("xgboost")
            if family == "Booster":
                rows = library.DMatrix(X, y, enable_categorical=True)
                return library.train(XGBOOST | settings, rows, ROUNDS)
            model = getattr(library, family)(**XGBOOST | {"n_estimators": ROUNDS} | settings)
            if not stop:
                return model.fit(X, y)
            model.set_params(n_estimators=200, early_stopping_rounds=5, learning_rate=0.15)
            return model.fit(X[:320], y[:320], eval_set=[(X[320:], y[320:])], verbose=False)

        if family == "Booster":
            case["output"] = "model.predict(xgboost.DMatrix(X, enable_categorical=True))"
        return Case(f"xgboost-{name}", fit, labels="codes", needs="xgboost", **case)

    return with_settings


def lightgbm(name, family, stop=False, **case):
    def with_settings(**settings):
        def fit(X, y):
            library = import_module("lightgbm")
            if family == "Booster":
                return library.train(LIGHTGBM | settings, library.Dataset(X, y), ROUNDS)
            model = getattr(library, family)(**LIGHTGBM | {"n_estimators": ROUNDS} | settings)
            if not stop:
                return model.fit(X, y)
            stopping = [library.early_stopping(5, verbose=False)]
            model.set_params(n_estimators=200)
            return model.fit(X[:320], y[:320], eval_X=X[320:], eval_y=y[320:], callbacks=stopping)

        return Case(f"lightgbm-{name}", fit, needs="lightgbm", **case)

    return with_settings


def catboost(name, family, stop=False, **case):
    def with_settings(**settings):
        def fit(X, y):
            library = import_module("catboost")
            chosen = CATBOOST | {"iterations": ROUNDS, "learning_rate": 0.2} | settings
            chosen |= {"cat_features": ["kind"]} if case.get("categories") else {}
            if family == "CatBoost":
                return library.CatBoost(chosen).fit(X, y)
            model = getattr(library, family)(**chosen)
            if not stop:
                return model.fit(X, y)
            model.set_params(iterations=200, early_stopping_rounds=5)
            return model.fit(X[:320], y[:320], eval_set=(X[320:], y[320:]))

        if family == "CatBoost":
            case["output"] = "model.predict(X, prediction_type='Probability')"
        return Case(f"catboost-{name}", fit, needs="catboost", **case)

    return with_settings


MESSY = {"categories": True, "nan": True}
SMALL_GROUPS = {"min_data_per_group": 5, "cat_smooth": 1}

CASES = [
    gradient("multiclass", GradientBoostingClassifier, frame=True)(),
    gradient("exponential-early-stop", GradientBoostingClassifier, task="binary")(
        loss="exponential", n_estimators=200, n_iter_no_change=3, subsample=0.8
    ),
    gradient("huber", GradientBoostingRegressor, task="regression")(loss="huber"),
    histogram("multiclass-categories", HistGradientBoostingClassifier, **MESSY)(
        class_weight="balanced"
    ),
    histogram("binary-early-stop", HistGradientBoostingClassifier, task="binary", nan=True)(
        early_stopping=True, max_iter=200, n_iter_no_change=3
    ),
    histogram("poisson", HistGradientBoostingRegressor, task="counts")(loss="poisson"),
    xgboost("multiclass-categories", "XGBClassifier", **MESSY)(enable_categorical=True),
    xgboost("binary-early-stop", "XGBClassifier", stop=True, task="binary", nan=True)(
        scale_pos_weight=2
    ),
    xgboost("dart", "XGBRegressor", task="regression")(booster="dart", rate_drop=0.2),
    xgboost("forest", "XGBRFClassifier", frame=True)(),
    xgboost("native-poisson", "Booster", task="counts", nan=True)(objective="count:poisson"),
    xgboost("native-parallel", "Booster", task="binary", **MESSY)(
        objective="binary:logistic", num_parallel_tree=2, subsample=0.8
    ),
    lightgbm("multiclass-categories", "LGBMClassifier", **MESSY)(
        class_weight="balanced", **SMALL_GROUPS
    ),
    lightgbm(
        "binary-early-stop", "LGBMClassifier", stop=True, task="binary", labels="codes", nan=True
    )(sigmoid=2),
    lightgbm("forest", "LGBMRegressor", task="regression")(
        boosting_type="rf", subsample=0.7, subsample_freq=1
    ),
    lightgbm("native-dart", "Booster", task="counts", **MESSY)(
        objective="poisson", boosting="dart", **SMALL_GROUPS
    ),
    lightgbm("native-multiclass", "Booster", labels="codes")(objective="multiclass", num_class=3),
    catboost("multiclass-categories", "CatBoostClassifier", **MESSY)(auto_class_weights="Balanced"),
    catboost("binary-early-stop", "CatBoostClassifier", stop=True, task="binary", nan=True)(
        nan_mode="Max"
    ),
    catboost("depthwise", "CatBoostRegressor", task="regression", **MESSY)(grow_policy="Depthwise"),
    catboost("poisson", "CatBoostRegressor", task="counts", nan=True)(loss_function="Poisson"),
    catboost("native-lossguide", "CatBoost")(loss_function="MultiClass", grow_policy="Lossguide"),
]
