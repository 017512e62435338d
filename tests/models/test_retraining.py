"""A model like the original can be trained again, even from a file that stores no settings."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_friedman1
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import TargetEncoder

from skprune.data.target import Target
from skprune.io import load_model, save_model
from skprune.models import Predictor, adapt, unwrap

X, Y = make_friedman1(1200, noise=1, random_state=0)
HIGH = (np.median(Y) < Y).astype(int)
SETTINGS = [
    {"learning_rate": 0.05, "max_depth": 3},
    {"learning_rate": 0.7, "max_depth": 1, "reg_lambda": 10},
    {"learning_rate": 0.1, "max_depth": 5, "reg_lambda": 4, "reg_alpha": 2, "min_child_weight": 5},
    {"learning_rate": 0.1, "grow_policy": "lossguide", "max_leaves": 12, "max_depth": 9},
    {"learning_rate": 0.02, "max_depth": 6, "subsample": 0.7, "colsample_bytree": 0.5},
]


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
@pytest.mark.parametrize("role", ["Regressor", "Classifier"])
def test_an_xgboost_files_settings_are_found_from_its_trees(tmp_path, role, settings):
    xgboost, y = pytest.importorskip("xgboost"), Y if role == "Regressor" else HIGH
    model = getattr(xgboost, f"XGB{role}")(n_estimators=60, **settings).fit(X, y)
    save_model(model, tmp_path / "m.json")
    adapter = adapt(load_model(tmp_path / "m.json"))
    found = adapter.retrain(X[:900], Target.of(y[:900], adapter.classes, 900), 0).get_params()
    slack = {"subsample": 0.2, "colsample_bytree": 0.11, "min_child_weight": 0.05, "max_depth": 0.3}
    for name, value in settings.items():
        assert found[name] == value or abs(found[name] / value - 1) < slack.get(name, 0.01), name
    assert (found["subsample"] < 1) == ("subsample" in settings)
    assert (found["colsample_bytree"] < 1) == ("colsample_bytree" in settings)


@pytest.mark.parametrize("kind", ["xgboost", "booster", "lightgbm", "old lightgbm", "catboost"])
def test_a_files_twin_on_the_same_rows_is_the_model(tmp_path, kind):
    library = pytest.importorskip("xgboost" if kind == "booster" else kind.split()[-1])
    settings = {"n_estimators": 15, "learning_rate": 0.17, "max_depth": 3}
    if kind == "catboost":
        model, name = library.CatBoostClassifier(15, verbose=0, allow_writing_files=False), "m.cbm"
    elif "lightgbm" in kind:
        model, name = library.LGBMClassifier(**settings, min_child_samples=1, verbose=-1), "m.txt"
    else:
        model, name = library.XGBClassifier(**settings, scale_pos_weight=3), "m.json"
    model.fit(X, HIGH)
    save_model(model.get_booster() if kind == "booster" else model, file := tmp_path / name)
    if kind == "old lightgbm":
        file.write_text(file.read_text().partition("\nparameters:")[0])
    twin = adapt(load_model(file)).retrain(X, Target(HIGH, np.arange(2)), 0)
    assert np.abs(Predictor(twin).output(X) - model.predict_proba(X)).mean() < 0.005


@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "catboost"])
@pytest.mark.parametrize("native", [False, True])
def test_a_ranker_is_trained_on_its_queries(library, native):
    module, grades, queries = pytest.importorskip(library), (Y // 7), np.arange(len(X)) // 20
    if library == "xgboost":
        model = module.XGBRanker(n_estimators=8, max_depth=3).fit(X, grades, qid=queries)
        model = model.get_booster() if native else model
    elif library == "lightgbm":
        model = module.LGBMRanker(n_estimators=8, verbose=-1).fit(X, grades, group=[20] * 60)
        model = model.booster_ if native else model
    else:
        model = module.CatBoostRanker(8, verbose=0, allow_writing_files=False, random_seed=0)
        model.fit(X, grades, group_id=queries)
    mixed = np.argsort(np.arange(len(X)) % 20, kind="stable")
    twin = adapt(model).retrain(X[mixed], Target(grades, groups=queries).take(mixed), 0)
    assert np.corrcoef(*(Predictor(own).output(X) for own in (model, twin)))[0, 1] > 0.99
    assert adapt(model).retrain(X, Target(grades), 0) is None


def test_several_quantiles_are_named():
    xgboost, catboost = pytest.importorskip("xgboost"), pytest.importorskip("catboost")
    quiet = {"verbose": 0, "allow_writing_files": False}
    for model in (
        xgboost.XGBRegressor(objective="reg:quantileerror", quantile_alpha=[0.1, 0.9]),
        catboost.CatBoostRegressor(loss_function="MultiQuantile:alpha=0.1,0.9", **quiet),
    ):
        adapter = adapt(model.set_params(n_estimators=2).fit(X, Y))
        assert_allclose(adapter.quantiles, [0.1, 0.9], rtol=1e-6)
        assert adapter.quantile is None


def test_a_target_encoder_gives_away_its_rows_and_is_fitted_again():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": X[:, 0], "shop": rng.integers(200, size=len(X)).astype(str)})
    columns = make_column_transformer((TargetEncoder(), ["shop"]), remainder="passthrough")
    model = make_pipeline(columns, RandomForestClassifier(5)).fit(frame[:600], HIGH[:600])
    wrapped, target = unwrap(model), Target(HIGH, np.arange(2))
    assert wrapped.steps_saw(frame[:600], target.take(slice(600)))
    assert not wrapped.steps_saw(frame[600:], target.take(slice(600, None)))
    twin, again = (wrapped.retrain(frame[600:], target.take(slice(600, None)), 0) for _ in "12")
    assert twin[0].transformers_[0][1].target_mean_ == pytest.approx(HIGH[600:].mean())
    assert_allclose(twin.predict_proba(frame), again.predict_proba(frame))
