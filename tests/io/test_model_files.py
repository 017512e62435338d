import os
import pickle
from argparse import Namespace

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from skprune.cli._labelled import read_labelled
from skprune.io import UntrustedModelError, load_model, save_model
from skprune.models import adapt
from tests.models.booster_cases import CASES

skops = pytest.importorskip("skops.io")
pytest.importorskip("pyarrow")

BOOSTERS = {case.name: case for case in CASES}
ARGS = Namespace(target="y", drop=[], weight=None, decimal=None, quiet=True)


def forest():
    return RandomForestClassifier(3, random_state=0)


class Marker:
    """Leaves a folder behind if it is ever unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize(
    ("name", "suffix"),
    [
        ("histogram-multiclass-categories", ".skops"),
        ("xgboost-multiclass-categories", ".ubj"),
        ("xgboost-binary-early-stop", ".json"),
        ("xgboost-native-poisson", ".json"),
        ("lightgbm-multiclass-categories", ".skops"),
        ("lightgbm-native-dart", ".txt"),
        ("catboost-multiclass-categories", ".cbm"),
        ("catboost-poisson", ".cbm"),
    ],
)
def test_a_saved_model_predicts_the_same_from_a_csv_file(tmp_path, name, suffix):
    case = BOOSTERS[name]
    pytest.importorskip(case.needs or "sklearn")
    train, _, (X, y) = case.data()
    model = case.fit(*train)
    save_model(model, tmp_path / f"model{suffix}")
    loaded = load_model((tmp_path / f"model{suffix}").rename(tmp_path / "any.name"))
    table = pd.DataFrame(X).assign(y=y)
    if case.categories:  # columns go by name, and categories by value
        table, X, y = (part[np.asarray(X["kind"] != "a")] for part in (table.iloc[:, ::-1], X, y))
    table.to_csv(tmp_path / "rows.csv", index=False)
    rows = read_labelled(loaded, tmp_path / "rows.csv", ARGS)
    assert_array_equal(rows.y, y)
    assert_array_equal(adapt(loaded).predict(rows.X), adapt(model).predict(X))


def test_a_pipeline_gets_codes_text_and_truths_as_it_learnt_them(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "code": rng.choice(np.array(["01", "1", "2", np.nan], object), 200),
            "floor": rng.choice([1, 2, 3], 200),
            "words": rng.choice(["good day", "bad day", "12"], 200),
            "flag": rng.random(200) < 0.5,
        }
    )
    y = rng.choice(["1", "01", "1.0"], 200)
    steps = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder()), ["code"]),
        (OneHotEncoder(), ["floor"]),
        (CountVectorizer(), "words"),
        remainder="passthrough",
    )
    model = make_pipeline(steps, forest()).fit(X, y)
    save_model(model, tmp_path / "model.skops")
    X.assign(y=y, extra="?").to_csv(tmp_path / "rows.csv", index=False)
    loaded = load_model(tmp_path / "model.skops")
    rows = read_labelled(loaded, tmp_path / "rows.csv", ARGS)
    assert_array_equal(rows.y, y)
    assert_allclose(loaded.predict_proba(rows.X), model.predict_proba(X))


@pytest.mark.parametrize("name", ["model.pkl", "model.skops", "model.json", "model.z"])
def test_a_pickle_is_not_run_without_trust_whatever_its_name(tmp_path, name):
    joblib.dump(Marker(str(tmp_path / "ran")), tmp_path / name)
    with pytest.raises(UntrustedModelError, match="--trust"):
        load_model(tmp_path / name)
    assert not (tmp_path / "ran").exists()
    load_model(tmp_path / name, trust=True)
    assert (tmp_path / "ran").exists()


def test_a_skops_file_with_an_unknown_type_needs_trust(tmp_path):
    skops.dump([forest(), FunctionTransformer(pickle.dumps)], tmp_path / "model.skops")
    with pytest.raises(UntrustedModelError, match=r"pickle\.dumps.*--trust"):
        load_model(tmp_path / "model.skops")
    assert load_model(tmp_path / "model.skops", trust=True)[1].func is pickle.dumps


@pytest.mark.parametrize(
    "content", [b"", b"x,y\n1,2\n", b"PK\x03\x04", b'{"a": 1}', b"CBM1", b"tree\nversion=v4\n"]
)
def test_a_damaged_file_is_refused_in_one_line(tmp_path, content):
    (tmp_path / "model").write_bytes(content)
    with pytest.raises((ValueError, ImportError), match="model") as refusal:
        load_model(tmp_path / "model")
    assert "\n" not in str(refusal.value)


def test_a_format_that_would_lose_something_is_refused(tmp_path):
    lightgbm, xgboost = map(pytest.importorskip, ("lightgbm", "xgboost"))
    X, y = np.arange(8.0)[:, None], np.arange(8) % 2
    for model, name, loss in [
        (lightgbm.LGBMClassifier(n_estimators=1, verbose=-1).fit(X, y + 1), "m.txt", "labels"),
        (xgboost.XGBClassifier(n_estimators=1, missing=0).fit(X, y), "m.json", "missing=0"),
        (forest().fit(X, y), "m.cbm", "cannot hold a RandomForestClassifier"),
    ]:
        with pytest.raises(ValueError, match=loss):
            save_model(model, tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["model.skops", "model.pkl"])
def test_a_failed_save_leaves_the_old_file(tmp_path, name):
    (tmp_path / name).write_text("old")
    with pytest.raises((ValueError, AttributeError, pickle.PicklingError)):
        save_model(FunctionTransformer(lambda X: X), tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
