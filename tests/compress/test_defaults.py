"""Default settings hand back the same model, only smaller, whatever the labels say."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, metrics
from sklearn.base import is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.datasets import make_classification, make_friedman1
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder

from skprune import compress
from skprune.io.model_files import load_model, save_model
from skprune.models import Predictor, adapt, count_nodes

N = 500
OLD, NEW = slice(0, N), slice(N, None)


def classes(shares=(0.6, 0.4), seed=0):
    return make_classification(
        4000, 6, n_informative=4, weights=list(shares), n_classes=len(shares), random_state=seed
    )


def values(seed=0):
    return make_friedman1(4000, 6, noise=1, random_state=seed)


def drawn_model(rng):
    """An unfitted model of a random family and loss, and whether it classifies."""
    classifies = rng.random() < 0.5
    kind = "Classifier" if classifies else "Regressor"
    library = rng.choice(["forest", "gradient", "histogram", "xgboost", "lightgbm", "catboost"])

    def loss(name, *regression):
        return {} if classifies else {name: str(rng.choice(regression))}

    if library == "forest":
        return getattr(ensemble, f"RandomForest{kind}")(30, min_samples_leaf=3, random_state=0)
    if library == "gradient":
        settings = loss("loss", "squared_error", "huber", "quantile")
        return getattr(ensemble, f"GradientBoosting{kind}")(n_estimators=40, **settings)
    if library == "histogram":
        settings = loss("loss", "poisson", "gamma", "absolute_error")
        return getattr(ensemble, f"HistGradientBoosting{kind}")(max_iter=40, **settings)
    module = pytest.importorskip(str(library))
    if library == "xgboost":
        settings = loss("objective", "reg:squarederror", "reg:tweedie", "reg:absoluteerror")
        return getattr(module, f"XGB{kind}")(n_estimators=40, learning_rate=0.15, **settings)
    if library == "lightgbm":
        settings = loss("objective", "l2", "poisson", "quantile")
        return getattr(module, f"LGBM{kind}")(n_estimators=40, verbose=-1, **settings)
    settings = loss("loss_function", "RMSE", "MAE") | {"allow_writing_files": False}
    return getattr(module, f"CatBoost{kind}")(40, 0.15, 4, verbose=0, **settings)


@pytest.mark.parametrize("seed", range(12))
def test_any_family_loss_weights_wrapper_and_file_stay_close_to_the_model(seed, tmp_path):
    rng = np.random.default_rng(seed)
    model = drawn_model(rng)
    classifies = "Classifier" in type(model).__name__
    X, y = classes(rng.choice([(0.6, 0.4), (0.85, 0.15)]), seed) if classifies else values(seed)
    y = y if classifies else y + 5
    weights = rng.choice([1, 4]) ** (y[OLD] > np.median(y))
    suffix = {"XGB": ".json", "LGB": ".txt", "Cat": ".cbm"}.get(type(model).__name__[:3])
    if suffix and rng.random() < 0.6:
        save_model(model.fit(X[OLD], y[OLD], sample_weight=weights), tmp_path / f"m{suffix}")
        model = load_model(tmp_path / f"m{suffix}")
    elif suffix == ".cbm" or rng.random() < 0.4:
        model = pickle.loads(pickle.dumps(model.fit(X[OLD], y[OLD], sample_weight=weights)))
    elif rng.random() < 0.5:
        model = make_pipeline(StandardScaler(), model).fit(X[OLD], y[OLD])
    elif is_classifier(model):
        model = FixedThresholdClassifier(model, threshold=0.3).fit(X[OLD], y[OLD])
    else:
        model = TransformedTargetRegressor(model, func=np.log1p, inverse_func=np.expm1)
        model.fit(X[OLD], y[OLD])
    small = compress(model, X[OLD], y[OLD] if rng.random() < 0.8 else None).model  # no weights
    old, new = (Predictor(each).output(X[NEW]) for each in (model, small))
    assert np.mean((new - old) ** 2) < 0.2 * old.var(axis=0).mean()
    assert np.abs(new.mean(axis=0) - old.mean(axis=0)).max() < 0.15 * old.std()


def test_labels_out_of_step_with_the_rows_are_refused():
    X, y = classes()
    model = ensemble.RandomForestClassifier(10, random_state=0).fit(X, y)
    with pytest.raises(ValueError, match="line up"):
        compress(model, X, np.roll(y, 1))


def test_a_part_of_the_training_rows_is_not_taken_for_fresh_ones():
    X, y = classes()
    model = ensemble.RandomForestClassifier(20, random_state=0).fit(X[:1200], y[:1200])
    assert compress(model, X[:300], y[:300], max_nodes=50).held_out.metric == "drift"


def test_an_encoder_that_saw_the_labels_does_not_flatter_the_estimate():
    town = np.random.default_rng(1).integers(0, 300, 4000).astype(str)
    columns = make_column_transformer((TargetEncoder(), ["town"]), remainder="passthrough")
    model = make_pipeline(columns, ensemble.HistGradientBoostingClassifier(max_iter=30))
    lost = []
    for seed in range(3):  # on so few rows, one run's loss varies by about a point
        X, y = classes(seed=seed)
        y = np.where(np.random.default_rng(0).random(len(y)) < 0.15, 1 - y, y)
        frame = pd.DataFrame(X).add_prefix("x").assign(town=town)
        result = compress(model.fit(frame[OLD], y[OLD]), frame[OLD], y[OLD])
        error, held_out = 1 - result.model.score(frame[NEW], y[NEW]), result.held_out
        assert held_out.metric == "drift" or held_out.losses[result.index] > error / 1.5
        lost.append(error - (1 - model.score(frame[NEW], y[NEW])))
    assert np.mean(lost) < 0.02


def test_thresholds_flag_as_many_rows_and_a_rare_class_is_ranked_as_well():
    X, y = classes((0.93, 0.07))
    model = ensemble.RandomForestClassifier(80, random_state=0).fit(X[:1500], y[:1500])
    small = compress(model, X[:1500], y[:1500]).model
    old, new = (each.predict_proba(X[1500:])[:, 1] for each in (model, small))
    for threshold in 0.2, 0.3, 0.5, 0.7:
        assert np.mean(new > threshold) == pytest.approx(np.mean(old > threshold), 0.25, 0.01)
    assert metrics.roc_auc_score(y[1500:], new) > metrics.roc_auc_score(y[1500:], old) - 0.015


def test_a_very_rare_class_survives():
    X, y = classes()
    y[::100], X[::100, 0] = 2, 9.0
    model = ensemble.RandomForestClassifier(15, random_state=0).fit(X[OLD], y[OLD])
    small, rare = compress(model, X[OLD], y[OLD]).model, X[NEW][y[NEW] == 2]
    assert np.mean(small.predict(rare) == 2) >= np.mean(model.predict(rare) == 2) - 0.1


def test_a_target_that_is_never_negative_stays_so_anywhere():
    X, y = values()
    y = (y - 15).clip(0)
    model = ensemble.RandomForestRegressor(10, random_state=0).fit(X[OLD], y[OLD])
    small = compress(model, X[OLD], y[OLD], max_nodes=150).model
    assert small.predict(np.vstack([X, 9 * X - 4])).min() >= 0
    assert small.score(X[NEW], y[NEW]) > model.score(X[NEW], y[NEW]) - 0.05


@pytest.mark.parametrize("calibrated", [False, True])
def test_monotone_constraints_hold_exactly(calibrated):
    X, y = classes()
    model = ensemble.HistGradientBoostingClassifier(max_iter=30, monotonic_cst=[1, -1, 0, 0, 0, 0])
    model = CalibratedClassifierCV(model, cv=2) if calibrated else model
    small = compress(model.fit(X[OLD], y[OLD]), X[OLD], y[OLD], max_nodes=120).model
    for column, direction in (0, 1), (1, -1):
        grid = np.repeat(X[NEW][:100], 60, axis=0)
        grid[:, column] = np.tile(np.linspace(-5, 5, 60), 100)
        steps = np.diff(small.predict_proba(grid)[:, 1].reshape(100, 60))
        assert (direction * steps).min() >= -1e-12


def test_interaction_constraints_hold():
    X, y = values()
    groups = [{0, 1}, {2, 3, 4, 5}]
    model = ensemble.HistGradientBoostingRegressor(max_iter=30, interaction_cst=groups)
    small = compress(model.fit(X[OLD], y[OLD]), X[OLD], y[OLD], max_nodes=150).model
    trees = adapt(small).read_trees()
    assert count_nodes(small) > 100
    for start, stop in zip(trees.bounds, trees.bounds[1:], strict=False):
        used = set(trees.feature[start:stop][trees.left[start:stop] >= 0])
        assert any(used <= group for group in groups)
