import gzip
import json
import os
import pickle
import re
import signal
from argparse import Namespace

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from skprune._base.files import atomic_path
from skprune.cli._labelled import read_labelled
from skprune.io import UntrustedModelError, load_model, save_model
from skprune.models import adapt
from tests.models.booster_cases import CASES

skops = pytest.importorskip("skops.io")
pytest.importorskip("pyarrow")

BOOSTERS = {case.name: case for case in CASES}
ARGS = Namespace(
    target=["y"], groups=None, drop=[], weight=None, decimal=None, labels=[], quiet=True
)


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
    pytest.importorskip(
        case.needs or "sklearn", "3.1" if name.startswith("xgboost-multi") else None
    )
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


@pytest.mark.parametrize("gap", ["", "#N/A"])
def test_a_gap_that_an_encoder_refuses_is_located(tmp_path, gap):
    X = pd.DataFrame({"town": ["Ely", "Rye"], "age": [30, 40]})
    model = make_pipeline(make_column_transformer((OneHotEncoder(), ["town"])), forest())
    (tmp_path / "rows.csv").write_text(f"town,age,y\nEly,30,0\n{gap},40,1\n")
    with pytest.raises(ValueError, match="row 2 below the header, the column 'town' has no value"):
        read_labelled(model.fit(X, [0, 1]), tmp_path / "rows.csv", ARGS)


def test_an_onnx_file_takes_its_columns_by_name(tmp_path):
    to_onnx = pytest.importorskip("skl2onnx").to_onnx
    X = pd.DataFrame({"town": ["01", "1"] * 5, "net pay": np.arange(10.0)})
    steps = make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough")
    model = make_pipeline(steps, forest()).fit(X, ["a", "b"] * 5)
    (tmp_path / "model.onnx").write_bytes(to_onnx(model, X[:1]).SerializeToString())
    X.assign(y="a").iloc[:, ::-1].to_csv(tmp_path / "rows.csv", index=False)
    loaded = load_model(tmp_path / "model.onnx")
    rows = read_labelled(loaded, tmp_path / "rows.csv", ARGS)
    assert_allclose(loaded.predict_proba(rows.X), model.predict_proba(X), atol=1e-6)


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


def fitted(library, X=None, y=None):
    module = pytest.importorskip(library)
    X = np.random.default_rng(0).random((90, 3)) if X is None else X
    make = {
        "sklearn": forest,
        "xgboost": lambda: module.XGBClassifier(n_estimators=9, n_jobs=1, enable_categorical=True),
        "lightgbm": lambda: module.LGBMClassifier(n_estimators=9, verbose=-1, n_jobs=1),
        "catboost": lambda: module.CatBoostClassifier(3, verbose=0, allow_writing_files=False),
    }
    return make[library]().fit(X, (X[:, 0] * 3).astype(int) if y is None else y), X


@pytest.mark.parametrize("short", [1, 500])
@pytest.mark.parametrize(
    ("library", "suffix"),
    [
        *(("sklearn", suffix) for suffix in (".skops", ".joblib")),
        *(("xgboost", suffix) for suffix in (".json", ".ubj")),
        ("lightgbm", ".txt"),
        ("catboost", ".cbm"),
    ],
)
def test_a_disk_that_fills_near_the_end_leaves_the_old_file(tmp_path, library, suffix, short):
    resource, (model, _) = pytest.importorskip("resource"), fitted(library)
    save_model(model, path := tmp_path / f"model{suffix}")
    old, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    short += 100 * (suffix == ".skops")  # whose length varies
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(old) - short, limits[1]))
    try:
        with pytest.raises(OSError, match=r"too large|could not write"):
            save_model(model, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert [own.read_bytes() for own in tmp_path.iterdir()] == [old]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_replaced_file_keeps_its_permissions(tmp_path, mode):
    (path := tmp_path / "file").touch()
    path.chmod(mode)
    with atomic_path(path) as draft:
        draft.write_text("new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", mode)


@pytest.mark.parametrize(("before", "line_end"), [("\n\n", "\n"), ("", " \r\n"), ("  ", "\t\n  ")])
def test_lightgbms_text_may_be_padded(tmp_path, before, line_end):
    lightgbm = pytest.importorskip("lightgbm")
    rows = np.random.default_rng(0).integers(9, size=(200, 2))
    model = lightgbm.LGBMRegressor(n_estimators=3, verbose=-1)
    model.fit(rows, rows[:, 0] % 3 + rows[:, 1], categorical_feature=[0])
    text = before + model.booster_.model_to_string().replace("\n", line_end)
    (tmp_path / "m.txt").write_bytes(text.encode())
    np.testing.assert_array_equal(load_model(tmp_path / "m.txt").predict(rows), model.predict(rows))


def test_catboosts_json_and_lightgbm_2s_text_are_read(tmp_path):
    model, X = fitted("catboost", y=np.array(["a", "b", "c"] * 30))
    model.save_model(str(tmp_path / "m.json"), format="json")
    assert_array_equal(load_model(tmp_path / "m.json").predict(X), model.predict(X))
    model, X = fitted("lightgbm")
    text = model.booster_.model_to_string()
    old = text.partition("end of trees")[0] + "\nfeature importances:\nColumn_0=1\n"
    (tmp_path / "m.txt").write_text(old)
    assert_allclose(load_model(tmp_path / "m.txt").predict(X), model.predict_proba(X))
    for end in "Tree=4", "end of parameters":
        (tmp_path / "m.txt").write_text(text.partition(end)[0])
        with pytest.raises(ValueError, match="cut short"):
            load_model(tmp_path / "m.txt")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"name": "tree", "max_feature_idx": 3}', "LightGBM's JSON dump.*save_model"),
        (b"booster[0]:\n0:leaf=1", "XGBoost's dump.*save_model"),
        (b'[\n  { "nodeid": 0, "leaf": 1 }]', "XGBoost's dump"),
        (b'<?xml version="1.0"?>\n<PMML version="4.4">', "PMML.*ONNX"),
        (gzip.compress(b"X\n\0\0\0\x03"), "R's.*xgb.save"),
        (gzip.compress(b"tree\nversion=v4"), "Unpack"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_format_that_is_not_read_is_named(tmp_path, content, message):
    (tmp_path / "model").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        load_model(tmp_path / "model")


@pytest.mark.parametrize("suffix", [".skops", ".pkl", ".z"])
def test_a_file_from_another_scikit_learn_names_both_versions(tmp_path, monkeypatch, suffix):
    (model, _), path = fitted("sklearn"), tmp_path / f"model{suffix}"
    with monkeypatch.context() as old:
        old.setattr("sklearn.base.__version__", "1.4.2")
        (skops.dump if suffix == ".skops" else joblib.dump)(model, path)
    both = rf"scikit-learn 1\.4\.2, and this is {re.escape(sklearn.__version__)}"
    with pytest.warns(UserWarning, match=both) as caught:
        load_model(path, trust=True)
    assert len(caught) == 1
    monkeypatch.delattr("sklearn.ensemble._forest.RandomForestClassifier")
    with pytest.raises(ValueError, match=both):
        load_model(path, trust=True)


@pytest.mark.filterwarnings("ignore:.*loading a serialized model")
@pytest.mark.parametrize("suffix", [".json", ".ubj", ".pkl"])
def test_a_newer_xgboosts_file_is_read_only_if_all_of_it_is_understood(tmp_path, suffix):
    (model, X), path = fitted("xgboost"), tmp_path / f"model{suffix}"
    save_model(model, path)
    if suffix == ".json":
        newer = json.dumps(json.loads(path.read_bytes()) | {"version": [99, 0, 0]}).encode()
    else:
        newer = re.sub(rb"(version\[#L\0{7}\x03i).", rb"\1c", path.read_bytes())
    path.write_bytes(newer)
    assert_array_equal(load_model(path, trust=True).predict(X), model.predict(X))
    path.write_bytes(newer.replace(b"boost_from_average", b"boost_from_novelty"))
    with pytest.raises(ValueError, match=r"saved with XGBoost 99\..*misread"):
        load_model(path, trust=True)


@pytest.mark.parametrize(
    "names",
    [
        ["Berlin", "K\xf6ln", "Paris", "Wien"],
        ["K\xf6ln", "Mal\xe9", "Malm\xf6"],
        ["\u4e0a\u6d77", "\u5317\u4eac", "\u6771\u4eac"],
    ],
)
def test_xgboosts_categories_may_have_accents(tmp_path, names):
    pytest.importorskip("xgboost", "3.1")
    X = pd.DataFrame({"city": pd.Categorical(names * 30)})
    model, _ = fitted("xgboost", X, X["city"].cat.codes)
    save_model(model, tmp_path / "model.json")
    loaded = load_model(tmp_path / "model.json")
    X.assign(y=0)[::-1].to_csv(tmp_path / "rows.csv", index=False)
    rows = read_labelled(loaded, tmp_path / "rows.csv", ARGS)
    assert_array_equal(loaded.predict(rows.X), X["city"].cat.codes[::-1])


@pytest.mark.parametrize(("library", "suffix"), [("lightgbm", ".txt"), ("xgboost", ".json")])
@pytest.mark.parametrize("labels", [["cat", "dog", "eel"], ["2", "3", "10"], ["dog", "cat", "eel"]])
def test_a_file_without_labels_takes_those_it_was_trained_on(tmp_path, library, suffix, labels):
    model, X = fitted(library)
    save_model(model, tmp_path / f"model{suffix}")
    codes, loaded = (X[:, 0] * 3).astype(int), load_model(tmp_path / f"model{suffix}")
    pd.DataFrame(X).assign(y=np.array(labels)[codes]).to_csv(tmp_path / "rows.csv", index=False)
    args = Namespace(**vars(ARGS) | {"labels": None})
    if labels[0] == "dog":
        with pytest.raises(ValueError, match="--labels"):
            read_labelled(loaded, tmp_path / "rows.csv", args)
        args.labels = labels
    assert_array_equal(read_labelled(loaded, tmp_path / "rows.csv", args).y, codes)
