"""Every kind of model, exported both ways and run, against the Python model."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble as ens
from sklearn import preprocessing as pre
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification, make_regression
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import get_tags

import skprune
from skprune.models.programs import read_program
from skprune.models.programs.ladders import is_short
from tests.export.runtimes import in_c, in_onnx

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")
both = pytest.mark.parametrize("run", [in_c, in_onnx])


@cache
def data(n_classes, nan=False):
    """Rows with one decimal, so that float32 and float64 differ on thresholds. 0 is regression."""
    if n_classes:
        X, y = make_classification(
            900, 6, n_informative=4, n_classes=n_classes, flip_y=0.05, random_state=0
        )
    else:
        X, y = make_regression(900, 6, noise=10, random_state=0)
    X = X.round(1)
    if nan:
        X[:, :4][np.random.default_rng(0).random((900, 4)) < 0.1] = np.nan
    return X, y


def hard_rows(model, X, dtype, nan):
    """Real rows, then copies with a value moved onto or beside a threshold, then with NaN."""
    rng = np.random.default_rng(1)
    rows = np.tile(X, (3, 1)).astype(dtype)
    for trees in (part.trees for part in read_program(model, "float64").parts):
        splits = np.flatnonzero((trees.left >= 0) & (np.abs(trees.threshold) < 1e30))
        for side in (-np.inf, None, np.inf) if len(splits) else ():
            picked = rng.choice(splits, 2 * len(X))
            on = trees.threshold[picked].astype(dtype)
            if dtype is np.float32:
                # The float32 nearest to a float64 threshold stands for numbers on both its sides.
                unclear = ~is_short(trees.threshold[picked])
                on = np.where(unclear, on + 1e-5 * np.sign(side or 1), on).astype(dtype)
            moved = on if side is None else np.nextafter(on, dtype(side))
            rows[np.arange(len(X), len(rows)), trees.feature[picked]] = moved
    if nan:
        rows[-len(X) :][rng.random(X.shape) < 0.3] = np.nan
        rows[-1] = np.nan
    return rows


def as_typed(rows):
    """The decimals that float32 rows stand for. A float32 keeps at most seven digits."""
    if not isinstance(rows, np.ndarray) or rows.dtype != np.float32:
        return rows
    short = np.char.mod("%.7g", rows).astype(float)
    return np.where(short.astype(np.float32) == rows, short, rows)


def assert_same(run, model, rows, folder):
    classes = model.classes_ if hasattr(model, "predict_proba") else None
    labels, output = run(model, rows, folder, classes)
    rows = as_typed(rows)
    if classes is None:
        expected = model.predict(rows)
        # XGBoost's own sums are in float32.
        rtol = 1e-5 if expected.dtype == np.float32 else 3e-7
        np.testing.assert_allclose(output, expected, rtol=rtol, atol=1e-4)
        return
    np.testing.assert_allclose(output, model.predict_proba(rows), rtol=0, atol=1e-4)
    clear = np.diff(np.sort(model.predict_proba(rows)))[:, -1] > 2e-4
    assert clear.any()
    np.testing.assert_array_equal(labels[clear], np.ravel(model.predict(rows))[clear])


def forest(**options):
    return ens.RandomForestClassifier(**{"n_estimators": 6, "random_state": 0} | options)


def library(name, kind, **options):
    quiet = {
        "xgboost": {"n_jobs": 1},
        "lightgbm": {"n_jobs": 1, "verbose": -1},
        "catboost": {"thread_count": 1, "verbose": False, "allow_writing_files": False, "depth": 3},
    }
    return getattr(pytest.importorskip(name), kind)(
        n_estimators=12, **quiet.get(name, {}), **options
    )


CLASSIFIERS = {
    "votes": forest,
    "soft leaves": lambda: forest(min_samples_leaf=5),
    "extra trees": lambda: ens.ExtraTreesClassifier(4, max_depth=6, random_state=0),
    "bagging": lambda: ens.BaggingClassifier(n_estimators=5, max_features=4, random_state=0),
    "adaboost": lambda: ens.AdaBoostClassifier(
        DecisionTreeClassifier(max_depth=3), n_estimators=8, random_state=0
    ),
    "gradient": lambda: ens.GradientBoostingClassifier(n_estimators=8, random_state=0),
    "histogram": lambda: ens.HistGradientBoostingClassifier(max_iter=8),
    "xgboost": lambda: library("xgboost", "XGBClassifier"),
    "lightgbm": lambda: library("lightgbm", "LGBMClassifier"),
    "catboost": lambda: library("catboost", "CatBoostClassifier"),
    "balanced": lambda: library("imblearn.ensemble", "BalancedRandomForestClassifier"),
    "easy": lambda: library("imblearn.ensemble", "EasyEnsembleClassifier").set_params(
        estimator=ens.AdaBoostClassifier(n_estimators=4), n_estimators=3
    ),
    "bagged boosters": lambda: ens.BaggingClassifier(
        ens.HistGradientBoostingClassifier(max_iter=3), 2, max_features=4, random_state=0
    ),
    "balanced bagging": lambda: library("imblearn.ensemble", "BalancedBaggingClassifier"),
}
REGRESSORS = {
    "forest": lambda: ens.RandomForestRegressor(5, random_state=0),
    "gradient": lambda: ens.GradientBoostingRegressor(n_estimators=20, random_state=0),
    "poisson": lambda: ens.HistGradientBoostingRegressor(max_iter=10, loss="poisson"),
    "xgboost": lambda: library("xgboost", "XGBRegressor"),
    "lightgbm": lambda: library("lightgbm", "LGBMRegressor"),
    "catboost": lambda: library("catboost", "CatBoostRegressor"),
    "voting": lambda: ens.VotingRegressor(
        [("a", ens.RandomForestRegressor(2)), ("b", ens.HistGradientBoostingRegressor(max_iter=3))],
        weights=[1, 3],
    ),
}


@cache
def fitted(name, n_classes):
    """A model trained on the first 500 rows, with NaN if it takes them; and whether it does."""
    model = (CLASSIFIERS if n_classes else REGRESSORS)[name]()
    nan = name in ("catboost", "voting") or get_tags(model).input_tags.allow_nan
    nan &= name not in ("balanced bagging", "easy")
    X, y = data(n_classes, nan)
    return model.fit(X[:500], np.abs(y[:500]) if name == "poisson" else y[:500]), nan


@both
@pytest.mark.parametrize(
    ("name", "n_classes"),
    [(name, n) for name in CLASSIFIERS for n in (2, 3)] + [(name, 0) for name in REGRESSORS],
)
def test_each_family(run, name, n_classes, tmp_path):
    model, nan = fitted(name, n_classes)
    assert_same(run, model, hard_rows(model, data(n_classes, nan)[0], np.float32, nan), tmp_path)


@both
@pytest.mark.parametrize("name", ["votes", "histogram", "xgboost", "lightgbm"])
def test_float64_rows_take_the_same_branches(run, name, tmp_path):
    model, nan = fitted(name, 2)
    assert_same(run, model, hard_rows(model, data(2, nan)[0], np.float64, nan), tmp_path)


@both
def test_rows_on_the_librarys_own_thresholds(run, tmp_path):
    model, _ = fitted("votes", 3)
    tree = model.estimators_[0].tree_
    splits = np.flatnonzero((tree.children_left >= 0) & np.isfinite(tree.threshold))
    # Each split is tried on a row that reaches it.
    X = data(3, True)[0][:500]
    rows = X[model.estimators_[0].decision_path(X).toarray()[:, splits].argmax(axis=0)]
    rows[np.arange(len(splits)), tree.feature[splits]] = tree.threshold[splits]
    assert_same(run, model, rows.astype(np.float32), tmp_path)


@both
def test_infinite_rows_and_thresholds(run, tmp_path):
    X, y = data(2)
    X = np.where((y[:, None] == 1) & (np.arange(6) == 0), np.nan, X)
    model = ens.HistGradientBoostingClassifier(max_iter=3).fit(X, y)
    assert np.isinf(read_program(model, "float32").parts[0].trees.threshold).any()
    rows = np.random.default_rng(0).choice([np.inf, -np.inf, np.nan, 0, 3e38], (200, 6))
    assert_same(run, model, rows.astype(np.float32), tmp_path)


@both
@pytest.mark.parametrize("method", ["temperature", "sigmoid", "isotonic"])
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("name", ["votes", "soft leaves", "adaboost", "histogram", "xgboost"])
def test_calibration(run, name, n_classes, method, tmp_path):
    inner, nan = fitted(name, n_classes)
    X, y = data(n_classes, nan)
    model = CalibratedClassifierCV(FrozenEstimator(inner), method=method).fit(X[500:], y[500:])
    assert_same(run, model, hard_rows(model, X, np.float32, nan), tmp_path)


@both
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(("squeeze", "beta"), [(0.002, 2000.0), (1, 0.2)])
def test_extreme_temperatures(run, n_classes, squeeze, beta, tmp_path):
    X, y = data(n_classes)
    inner = forest(min_samples_leaf=3).fit(X, y)
    for member in inner.estimators_:
        member.tree_.value[:] = squeeze * member.tree_.value + (1 - squeeze) / n_classes
    model = CalibratedClassifierCV(FrozenEstimator(inner), method="temperature").fit(X, y)
    model.calibrated_classifiers_[0].calibrators[0].beta_ = beta
    assert_same(run, model, hard_rows(model, X, np.float32, nan=True), tmp_path)


@both
def test_a_temperature_on_probabilities_that_float32_rounds_to_one(run, tmp_path):
    X, y = data(2)
    inner = library("xgboost", "XGBClassifier", learning_rate=1.5, reg_lambda=0, min_child_weight=0)
    model = CalibratedClassifierCV(FrozenEstimator(inner.fit(X, y)), method="temperature").fit(X, y)
    model.calibrated_classifiers_[0].calibrators[0].beta_ = 0.3
    assert (inner.predict_proba(X) == 1).any()
    assert_same(run, model, X.astype(np.float32), tmp_path)


@both
@pytest.mark.parametrize("n_classes", [2, 3])
def test_isotonic_steps_as_narrow_as_xgboosts_own_rounding(run, n_classes, tmp_path):
    inner, _ = fitted("xgboost", n_classes)
    X, y = data(n_classes, nan=True)
    model = CalibratedClassifierCV(FrozenEstimator(inner), method="isotonic").fit(X, y)
    rows = X[:50].astype(np.float32)
    # The last class jumps within one float32 step on each side of each row.
    on = inner.predict_proba(rows)[:, -1]
    knots = np.unique([np.nextafter(on, np.float32(0)), on, np.nextafter(on, np.float32(1))])
    model.calibrated_classifiers_[0].calibrators[-1].fit(knots, np.linspace(0, 1, len(knots)))
    _, proba = run(model, rows, tmp_path, model.classes_)
    # A system's expf may round a rare argument the other way.
    assert (np.abs(proba - model.predict_proba(rows)).max(axis=1) < 1e-4).mean() > 0.9


def members():
    boosted = ens.HistGradientBoostingClassifier(max_iter=3)
    scaled = make_pipeline(pre.StandardScaler(), forest(n_estimators=3))
    return [("a", scaled), ("b", "drop"), ("c", boosted), ("d", DecisionTreeClassifier())]


WRAPPED = {
    "folds": lambda: CalibratedClassifierCV(forest(n_estimators=3), cv=3, method="isotonic"),
    "search": lambda: GridSearchCV(forest(), {"max_depth": [2, 4]}, cv=2),
    "voting": lambda: ens.VotingClassifier(members(), voting="soft", weights=[1, 9, 2, 0.5]),
    "pipeline": lambda: make_pipeline(
        pre.MinMaxScaler(clip=True),
        SimpleImputer(),
        "passthrough",
        SelectKBest(k=4),
        pre.RobustScaler(),
        forest(),
    ),
    "pipeline in folds": lambda: CalibratedClassifierCV(
        make_pipeline(pre.MaxAbsScaler(), ens.HistGradientBoostingClassifier(max_iter=3)), cv=2
    ),
    "majority": lambda: skprune.PrunedClassifier(
        ens.VotingClassifier(members(), voting="soft"), voting="hard", random_state=0
    ),
    "pruned": lambda: skprune.PrunedClassifier(forest(n_estimators=12), random_state=0),
    "compressed": lambda: skprune.CompressedClassifier(forest(n_estimators=12), random_state=0),
}


@cache
def wrapped(name):
    X, y = data(3, nan=True)
    return WRAPPED[name]().fit(X, np.array(["ant", "bee", "cat"])[y])


@both
@pytest.mark.parametrize("name", WRAPPED)
def test_wrappers(run, name, tmp_path):
    model = wrapped(name)
    X = data(3, True)[0]
    rows = hard_rows(model, X, np.float64, nan=True) if run is in_c else X.astype(np.float32)
    assert_same(run, model, rows, tmp_path)


@both
def test_an_imputer_that_drops_an_empty_column(run, tmp_path):
    X, y = data(2, nan=True)
    X = np.column_stack([np.full(len(X), np.nan), X])
    model = make_pipeline(SimpleImputer(strategy="median"), pre.StandardScaler(), forest())
    with pytest.warns(UserWarning, match="Skipping features"):
        assert_same(run, model.fit(X, y), hard_rows(model, X, np.float64, nan=True), tmp_path)


@both
def test_hard_voting_gives_the_share_of_votes(run, tmp_path):
    X, y = data(3, nan=True)
    model = ens.VotingClassifier(members()).fit(X[:500], y[:500])
    rows = X.astype(np.float32)
    labels, shares = run(model, rows, tmp_path, model.classes_)
    rows = as_typed(rows)
    np.testing.assert_array_equal(labels, model.predict(rows))
    np.testing.assert_allclose(shares, np.eye(3)[model.transform(rows)].mean(axis=1), atol=1e-6)


@both
@pytest.mark.parametrize("n_classes", [2, 3])
def test_tied_votes_go_to_the_same_class(run, n_classes, tmp_path):
    model, _ = fitted("votes", n_classes)
    rows = np.random.default_rng(0).normal(size=(500, 6)).astype(np.float32)
    assert (np.diff(np.sort(model.predict_proba(rows)))[:, -1] == 0).sum() > 10
    np.testing.assert_array_equal(
        run(model, rows, tmp_path, model.classes_)[0], model.predict(rows)
    )


@both
@pytest.mark.parametrize("method", [None, "isotonic"])
def test_trees_with_no_split(run, method, tmp_path):
    X, y = data(2)
    model = forest(min_samples_split=10_000).fit(X[:51], y[:51])
    if method:
        model = CalibratedClassifierCV(FrozenEstimator(model), method=method).fit(X[:51], y[:51])
    assert_same(run, model, X.astype(np.float32), tmp_path)


@both
def test_a_regressor_with_a_logistic_link(run, tmp_path):
    X, y = data(2)
    model = library("xgboost", "XGBRegressor", objective="reg:logistic").fit(X, y)
    assert_same(run, model, hard_rows(model, X, np.float32, nan=True), tmp_path)


@cache
def shrunk(verb, name, n_classes):
    model, nan = fitted(name, n_classes)
    X, y = data(n_classes, nan)
    return getattr(skprune, verb)(model, X[500:], y[500:], random_state=0)


@both
@pytest.mark.parametrize("verb", ["prune", "compress"])
@pytest.mark.parametrize(
    ("name", "n_classes"), [("votes", 2), ("votes", 3), ("forest", 0), ("lightgbm", 3)]
)
def test_results(run, verb, name, n_classes, tmp_path):
    result = shrunk(verb, name, n_classes)
    rows = hard_rows(result.model, data(n_classes, True)[0], np.float32, nan=True)
    assert_same(run, result.model, rows, tmp_path)


@both
def test_a_bare_catboost(run, tmp_path):
    X, y = data(3, nan=True)
    settings = CLASSIFIERS["catboost"]().get_params() | {"loss_function": "MultiClass"}
    booster = pytest.importorskip("catboost").CatBoost(settings).fit(X, y)
    _, proba = run(booster, X.astype(np.float32), tmp_path, np.arange(3))
    np.testing.assert_allclose(proba, booster.predict(X, "Probability"), rtol=0, atol=1e-4)


@both
@pytest.mark.parametrize("name", ["xgboost", "lightgbm"])
def test_bare_boosters(run, name, tmp_path):
    X, y = data(3, nan=True)
    frame = pd.DataFrame(X, columns=list("abcdef"), dtype=np.float32)
    model = CLASSIFIERS[name]().fit(frame, y)
    booster = model.get_booster() if name == "xgboost" else model.booster_
    assert read_program(booster, "float32").feature_names == tuple("abcdef")
    _, proba = run(booster, np.ascontiguousarray(frame), tmp_path, np.arange(3))
    np.testing.assert_allclose(proba, model.predict_proba(frame), rtol=0, atol=1e-4)
