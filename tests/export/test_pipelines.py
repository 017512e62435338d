"""Raw tables through pipelines drawn at random, native categories and wrappers."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import ensemble as ens
from sklearn import linear_model as lin
from sklearn import preprocessing as pre
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import skprune
from skprune.codegen.c import flash_bytes
from skprune.codegen.c.hashing import HASH
from skprune.codegen.c.header import Header
from skprune.models import Predictor, adapt
from skprune.models.boosters.ctr import hash_words
from skprune.models.programs import read_program
from skprune.trees.hashing import category_hash
from tests.export.runtimes import in_c, in_onnx, run_program, session
from tests.export.test_models import data, forest, library

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
WORDS = ['say "hi"', "naïve 歩く", "*/ #error", "??/", "a\\", "@BLOCK ~$x", "plain", "rare"]
NUMBERS, TEXT = ["age", "value", "count"], ["label", "town"]


@cache
def table(seed, n_rows=400):
    """Seed 0 is for training. Any other has categories that it lacks."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.normal(4, 2, n_rows).round(1),
            "label": rng.choice(WORDS, n_rows, p=[0.14] * 7 + [0.02]).astype(object),
            "value": rng.exponential(30, n_rows).round(2),
            "town": rng.choice([f"t{i}" for i in range(40 + 5 * seed)], n_rows).astype(object),
            "count": rng.integers(0, 5 + seed, n_rows).astype(float),
        }
    )
    score = X.age / 2 + X.label.str.len() % 3 + X.town.str[1:].astype(int) % 2 + X["count"] % 2
    y = score + np.log1p(X.value) / 2 + rng.normal(0, 0.5, n_rows)
    return X.mask(rng.random(X.shape) < 0.07), y.to_numpy()


def target(n_classes):
    y = table(0)[1]
    return pd.qcut(y, n_classes, labels=False) if n_classes else y


def assert_exports(model, rows, folder, python_rows=None, **options):
    predictor, asked = Predictor(model), rows if python_rows is None else python_rows
    # These give scores that need not add up to 1.
    pooled = isinstance(model, skprune.SharedPoolClassifier) or "'ova'" in repr(model)
    expected = model.predict_proba(asked) if pooled else predictor.output(asked)
    for run in in_c, in_onnx:
        labels, outputs = run(model, rows, folder, predictor.classes, **options)
        np.testing.assert_allclose(outputs, expected, rtol=1e-5, atol=1e-4)
        if predictor.classes is not None:
            clear = np.diff(np.sort(expected))[:, -1] > 2e-4
            np.testing.assert_array_equal(labels[clear], predictor.predict(asked)[clear])


def random_pipeline(rng):
    def any_of(*choices):
        return choices[rng.integers(len(choices))]

    def encoder():
        return any_of(
            pre.OneHotEncoder(handle_unknown="ignore", drop=any_of(None, "first")),
            pre.OneHotEncoder(handle_unknown="infrequent_if_exist", min_frequency=12),
            pre.OneHotEncoder(handle_unknown="ignore", sparse_output=False, max_categories=4),
            pre.OrdinalEncoder(
                handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2
            ),
            pre.TargetEncoder(),
        )

    def rising():
        return any_of(
            pre.StandardScaler(),
            pre.MinMaxScaler(clip=True),
            pre.RobustScaler(),
            pre.PowerTransformer(),
            pre.QuantileTransformer(
                n_quantiles=30, output_distribution=any_of("normal", "uniform")
            ),
            pre.FunctionTransformer(np.arcsinh),
            "passthrough",
        )

    fill = SimpleImputer(strategy=any_of("mean", "median"), add_indicator=any_of(True, False))
    bins = pre.KBinsDiscretizer(6, encode=any_of("onehot", "ordinal"), strategy="uniform")
    fill_text = SimpleImputer(strategy=any_of("most_frequent", "constant"))
    columns = [
        ("age", make_pipeline(rising(), fill, any_of(rising(), bins)), ["age"]),
        ("log", make_pipeline(pre.FunctionTransformer(np.log1p), SimpleImputer()), ["value"]),
        ("count", any_of(encoder(), make_pipeline(SimpleImputer(), rising())), ["count"]),
        ("text", make_pipeline(any_of(fill_text, "passthrough"), encoder()), TEXT),
    ]
    kept = [own for own in columns if own[0] == "text" or rng.random() < 0.85]
    n_classes = any_of(0, 2, 3)
    kind = "Classifier" if n_classes else "Regressor"
    name = any_of("RandomForest", "GradientBoosting", "HistGradientBoosting", "LGBM", "XGB")
    if name in ("LGBM", "XGB"):
        last = library({"LGBM": "lightgbm", "XGB": "xgboost"}[name], name + kind)
    else:
        last = getattr(ens, name + kind)(**{"max_iter" if "Hist" in name else "n_estimators": 5})
    dense = ColumnTransformer(kept, sparse_threshold=0 if "Hist" in name else any_of(0, 1))
    after = any_of("passthrough", pre.MaxAbsScaler())
    return make_pipeline(dense, after, last.set_params(random_state=0)), n_classes


@pytest.mark.parametrize("seed", range(10))
def test_random_pipelines(seed, tmp_path):
    model, n_classes = random_pipeline(np.random.default_rng(seed))
    model.fit(table(0)[0], target(n_classes))
    rows = pd.concat([table(0)[0], table(1)[0]])
    assert_exports(model, rows, tmp_path, dtype="float64" if seed % 2 else "float32")


def as_categories(X):
    return X.astype(dict.fromkeys(TEXT, "category"))


NATIVE = {
    "histogram": lambda: ens.HistGradientBoostingClassifier(max_iter=5, min_samples_leaf=5),
    "lightgbm": lambda: library("lightgbm", "LGBMClassifier", min_data_per_group=5, cat_smooth=1),
    "xgboost": lambda: library("xgboost", "XGBClassifier", enable_categorical=True),
}


@pytest.mark.parametrize(("name", "n_classes"), [("histogram", 3), ("lightgbm", 2), ("xgboost", 2)])
def test_native_categories(name, n_classes, tmp_path):
    X = as_categories(table(0)[0])
    model = NATIVE[name]().fit(X, target(n_classes))
    assert read_program(model, "float64", categories=X).parts[0].trees.category_sets.any()
    # XGBoost refuses a category that it never saw.
    rows = table(0 if name == "xgboost" else 1)[0]
    assert_exports(model, rows, tmp_path, as_categories(rows), categories=X)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_catboosts_statistics_and_their_combinations(n_classes, tmp_path):
    X, new = (
        own.fillna({"count": 9}).fillna(dict.fromkeys(TEXT, "?")) for own, _ in map(table, (0, 1))
    )
    X, new = (own.astype({"count": int}) for own in (X, new))
    model = library("catboost", "CatBoostClassifier", cat_features=[*TEXT, "count"])
    model.set_params(n_estimators=25, depth=4, one_hot_max_size=6, max_ctr_complexity=3)
    model.fit(X, target(n_classes))
    assert any(len(own.hashed) + len(own.tests) > 1 for own in adapt(model).statistics)
    assert_exports(model, new, tmp_path, categories=X)
    _, by_hashes = in_c(model, new.astype({"count": str}), tmp_path)
    np.testing.assert_allclose(by_hashes, model.predict_proba(new), atol=1e-4)
    with pytest.raises(ValueError, match="categories="):
        skprune.to_onnx(model, tmp_path / "model.onnx")
    with pytest.warns(UserWarning, match="more categories in the column 'town'"):
        skprune.to_onnx(model, tmp_path / "model.onnx", categories=X[X.town != "t3"])


def test_words_of_every_length_hash_as_in_catboost(tmp_path):
    pytest.importorskip("catboost")
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("abcdefghé~"), n)) for n in range(200)]
    expected = hash_words(words).tolist()
    assert list(map(category_hash, words)) == expected
    calls = "".join(f'printf("%d ", (int32_t)hash((const unsigned char *)"{w}"));' for w in words)
    source = f"#include <stdint.h>\n#include <stdio.h>\n{HASH}int main(void) {{ {calls} }}"
    assert list(map(int, run_program(tmp_path, source.replace("@", "")).split())) == expected


@pytest.mark.parametrize(
    ("trees", "in_one_mode"),
    [
        (ens.RandomForestClassifier(2, random_state=0), False),
        (ens.RandomForestClassifier(40, max_depth=6, random_state=0), True),
        (ens.HistGradientBoostingClassifier(max_iter=40, min_samples_leaf=3), True),
    ],
    ids=["few trees", "float32", "float64"],
)
def test_many_trees_test_single_words_in_onnxruntimes_fast_loop(trees, in_one_mode, tmp_path):
    words = pre.OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    steps = make_column_transformer((words, TEXT), remainder="passthrough")
    model = make_pipeline(steps, trees).fit(table(0)[0], target(2))
    assert_exports(model, pd.concat([table(0)[0], table(1)[0]]), tmp_path)
    content = skprune.to_onnx(model, tmp_path / "model.onnx").read_bytes()
    assert (b"BRANCH_EQ" not in content) == in_one_mode


def test_a_header_stores_only_the_words_that_matter(tmp_path):
    towns = pd.DataFrame({"town": [f"town number {i % 300}" for i in range(600)]})
    y = towns["town"].isin(["town number 7", "town number 250"])
    tree = DecisionTreeClassifier(max_depth=2)
    model = make_pipeline(pre.OneHotEncoder(handle_unknown="ignore"), tree).fit(towns, y)
    assert_exports(model, pd.concat([towns, pd.DataFrame({"town": ["new"]})]), tmp_path)
    assert flash_bytes(read_program(model, "float32")) < 1500


def test_text_models_take_an_input_for_each_column_that_is_not_dropped(tmp_path):
    steps = make_column_transformer((pre.OneHotEncoder(), TEXT), ("passthrough", ["value"]))
    model = make_pipeline(steps.set_params(sparse_threshold=0), forest()).fit(
        table(0)[0], target(2)
    )
    pytest.importorskip("onnx")
    loaded = session(skprune.to_onnx(model, tmp_path / "model.onnx"))
    assert [(own.name, own.type) for own in loaded.get_inputs()] == [
        ("label", "tensor(string)"),
        ("value", "tensor(float)"),
        ("town", "tensor(string)"),
    ]
    assert [own.name for own in loaded.get_outputs()] == ["label_", "probabilities"]
    needed = loaded.get_modelmeta().custom_metadata_map["needed_features"]
    assert json.loads(needed) == ["label", "value", "town"]


def members():
    return [("a", forest(n_estimators=3)), ("b", ens.HistGradientBoostingClassifier(max_iter=3))]


def regressor():
    return ens.RandomForestRegressor(3, max_depth=5, random_state=0)


def tree():
    return DecisionTreeClassifier(max_depth=3)


# Each is a model, and what makes its target from three classes.
WRAPPED = {
    "stack": lambda y: (ens.StackingClassifier(members(), cv=2, passthrough=True), y),
    "stack of two": lambda y: (ens.StackingClassifier(members(), cv=2), y > 0),
    "ridge stack": lambda y: (ens.StackingRegressor([("a", regressor())], lin.Ridge(), cv=2), y),
    "threshold": lambda y: (FixedThresholdClassifier(forest(), threshold=0.2, pos_label=0), y % 2),
    "tuned": lambda y: (TunedThresholdClassifierCV(members()[1][1], cv=2, thresholds=9), y > 0),
    "log": lambda y: (
        TransformedTargetRegressor(regressor(), func=np.log1p, inverse_func=np.expm1),
        y,
    ),
    "scaled": lambda y: (
        TransformedTargetRegressor(regressor(), transformer=pre.RobustScaler()),
        y,
    ),
    "outputs": lambda y: (regressor(), np.c_[y, y % 2]),
    "each output": lambda y: (MultiOutputRegressor(regressor()), np.c_[y, y % 2]),
    "labels": lambda y: (forest(n_estimators=5), np.c_[y > 0, y % 2]),
    "each label": lambda y: (MultiOutputClassifier(forest(n_estimators=5)), np.c_[y > 0, y % 2]),
    "calibrated vote": lambda y: (
        CalibratedClassifierCV(
            ens.VotingClassifier(members(), voting="soft"), ensemble=False, cv=2
        ),
        y,
    ),
    "each class": lambda y: (OneVsRestClassifier(members()[1][1]), y),
    "missing": lambda y: (library("xgboost", "XGBClassifier", missing=0.5), y),
    "two by softmax": lambda y: (
        library("xgboost", "XGBClassifier", objective="multi:softprob", num_class=2),
        y % 2,
    ),
    "vector leaves": lambda y: (
        library("xgboost", "XGBClassifier", multi_strategy="multi_output_tree"),
        y,
    ),
    "zero as missing": lambda y: (library("lightgbm", "LGBMClassifier", zero_as_missing=True), y),
    "one against the rest": lambda y: (library("lightgbm", "LGBMClassifier", objective="ova"), y),
    "custom loss": lambda y: (
        library("lightgbm", "LGBMRegressor", objective=lambda y, s: (s - y, np.ones(len(y)))),
        y,
    ),
    "variance": lambda y: (
        library("catboost", "CatBoostRegressor", loss_function="RMSEWithUncertainty"),
        y,
    ),
    "bacing": lambda y: (skprune.BacingClassifier(n_estimators=5, random_state=0), y % 2),
    "bacing of trees": lambda y: (skprune.BacingClassifier(tree(), 7, random_state=0), y),
    "shared pool": lambda y: (skprune.SharedPoolClassifier(tree(), 3), np.c_[y > 0, y % 2]),
    "shared classes": lambda y: (skprune.SharedPoolClassifier(tree(), 3), y),
    "hierarchy": lambda y: (
        skprune.HierarchicalClassifier(n_estimators=2),
        np.array(["a/b", "a/c", "d"])[y],
    ),
}


@pytest.mark.parametrize("name", WRAPPED)
def test_wrappers_and_variants(name, tmp_path):
    X, y = data(3)
    model, y = WRAPPED[name](y[:300])
    assert_exports(model.fit(X[:300], y), X, tmp_path)


def test_an_isolation_forest(tmp_path):
    X = data(2)[0]
    model = ens.IsolationForest(n_estimators=8, max_features=4, random_state=0).fit(X)
    for run in in_c, in_onnx:
        labels, scores = run(model, X, tmp_path, [-1, 1])
        np.testing.assert_allclose(scores, model.decision_function(X), atol=1e-4)
        np.testing.assert_array_equal(labels, model.predict(X))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_whole_numbers_on_a_split_behind_a_scaler(dtype, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.integers(90, size=(600, 3)).astype(dtype)
    model = make_pipeline(pre.StandardScaler(), forest()).fit(X[:100], rng.random(100) < 0.5)
    assert_exports(model, X, tmp_path, dtype="float32", decimals=dtype is np.float64)


def test_xgboost_on_sparse_rows_is_recognised_or_asked_about(tmp_path):
    rng = np.random.default_rng(0)
    ones = sparse.csr_matrix(1.0 * (rng.random((400, 8)) < 0.3))
    y = ones[:, :3].sum(axis=1).A1 > 0
    model = library("xgboost", "XGBClassifier").fit(ones, y)
    assert_exports(model, ones.toarray(), tmp_path, ones)
    amounts = sparse.csr_matrix(ones.multiply(rng.random(ones.shape)))
    model.fit(amounts, amounts.sum(axis=1).A1 > 1)
    with pytest.raises(ValueError, match="sparse=True"):
        skprune.to_c(model, tmp_path / "model.h")
    assert_exports(model, amounts.toarray(), tmp_path, amounts, sparse=True)


def test_a_booster_that_stopped_early_says_which_rounds_it_has(tmp_path):
    X, y = data(2)
    model = library("xgboost", "XGBClassifier", early_stopping_rounds=2, learning_rate=1)
    booster = model.fit(X[:200], y[:200], eval_set=[(X[200:], y[200:])], verbose=0).get_booster()
    with pytest.warns(UserWarning, match=f"the first {model.best_iteration + 1} best"):
        assert_exports(booster, X, tmp_path)
    _, shares = in_c(booster, X, tmp_path, rounds="best")
    np.testing.assert_allclose(shares, model.predict_proba(X), atol=1e-4)


@pytest.mark.parametrize("kind", ["lightgbm", "forest"])
def test_many_classes_store_each_shape_once_in_a_byte_a_value(kind):
    X, y = data(3)
    small = skprune.compress(forest().fit(X, y), X, y, max_nodes=150, random_state=0).model
    if kind == "lightgbm":  # which holds a copy of each tree for every class
        booster = adapt(library(kind, "LGBMClassifier").fit(X, y))
        small = booster.write_trees(adapt(small).read_trees())
    (part,) = read_program(small, "float32").parts
    assert part.trees.value.shape[1] == 3
    values = Header(read_program(small, "float32"), np.dtype("f4")).leaves[0].values
    assert values.shape[1] * int(values.max()).bit_length() <= 3 * 8
