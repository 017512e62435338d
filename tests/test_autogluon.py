"""Prune and compress real, small AutoGluon predictors."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special

import skprune

TabularPredictor = pytest.importorskip(
    "autogluon.tabular", reason="AutoGluon is not installed"
).TabularPredictor

MODELS = {
    "GBM": [{"num_boost_round": 40}],
    "RF": [{"n_estimators": 30, "max_depth": 6}],
    "LR": [{}],
}
BAGGED = {"num_bag_folds": 2, "ag_args_ensemble": {"fold_fitting_strategy": "sequential_local"}}


def table(task, n_rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["age", "mass kg", "noise"])
    X["town"] = rng.choice(["Ely", "Rye", "Zug"], n_rows)
    score = X["age"] + np.sin(2 * X["mass kg"]) + (X["town"] == "Rye") + rng.normal(0, 0.4, n_rows)
    X.loc[rng.random(n_rows) < 0.05, "age"] = np.nan
    labels = {
        "binary": np.where(score > 0.8, "buy", "leave"),
        "multiclass": np.array(["low", "mid", "high"])[np.digitize(score, [-0.3, 1])],
    }
    return X.assign(label=labels.get(task, score))


def fit(folder, frame, settings=None, **options):
    predictor = TabularPredictor("label", path=str(folder / "full"), verbosity=0, **settings or {})
    return predictor.fit(frame, hyperparameters=MODELS, num_cpus=1, **options)


def files(predictor):
    return {path: path.read_bytes() for path in Path(predictor.path).rglob("*") if path.is_file()}


def mixed(predictor, result, X):
    """What the search chose, from the original's own models."""
    ask = predictor.predict_proba if predictor.can_predict_proba else predictor.predict
    return sum(
        share * ask(X, model=name) for name, share in result.point.details["weights"].items()
    )


@pytest.fixture(scope="module")
def stacked(tmp_path_factory):
    options = {"num_stack_levels": 1, "dynamic_stacking": False} | BAGGED
    settings = {"positive_class": "buy"}  # which sorts first
    predictor = fit(tmp_path_factory.mktemp("stack"), table("binary", 600, 0), settings, **options)
    predictor.set_model_best("WeightedEnsemble_L3")
    predictor.set_decision_threshold(0.3)
    return predictor


def test_a_latency_limit_gives_a_native_predictor_in_a_new_folder(stacked):
    before, test = files(stacked), table("binary", 1000, 1)
    costs = [p.cost for p in skprune.prune(stacked, cost="latency").candidates.points]
    limit = (costs[0] + costs[-1]) / 2
    result = skprune.prune(stacked, cost="latency", max_cost=limit)
    small = TabularPredictor.load(result.model.path)
    assert result.point.cost <= limit
    assert Path(small.path).parent == Path(stacked.path).parent
    assert small.decision_threshold == 0.3
    assert set(result.features) == set(test) - {"label"}
    np.testing.assert_allclose(small.predict_proba(test), mixed(stacked, result, test), atol=1e-6)
    kept = {result.member_names[member] for member in result.members}
    assert set(small.model_names()) == {*kept, small.model_best}
    assert not list(Path(small.path).rglob("X.pkl"))
    assert small.evaluate(test)["accuracy"] > stacked.evaluate(test)["accuracy"] - 0.06
    assert files(stacked) == before
    assert not stacked.model_names(persisted=True)
    assert not list(Path(stacked.path).parent.glob(".skprune-*"))


def test_a_stacked_model_costs_its_ancestors_once(stacked):
    prices = np.array([1.0, 2, 4, 8, 16, 32])
    result = skprune.prune(stacked, cost=prices, max_cost=63)
    for point in result.candidates.points[:-1]:
        graph = stacked._trainer
        needed = set(graph.get_minimum_models_set(list(point.details["weights"])))
        assert point.cost == prices[np.isin(result.member_names, list(needed))].sum()
    one = result.at(max_members=1)
    assert len(one.model.model_names(stack_name="core")) == 1
    assert one.model.path != result.model.path
    assert one.member_names[one.members[0]] in repr(one)


def test_only_rows_that_it_never_saw_are_added(stacked):
    train, fresh = table("binary", 600, 0), table("binary", 200, 2)
    both = pd.concat([train, fresh])[train.columns[::-1]]

    def losses(*rows):
        return skprune.prune(stacked, *rows, max_members=2).front.losses

    np.testing.assert_array_equal(losses(train, train["label"]), losses())
    np.testing.assert_allclose(losses(both, both["label"]), losses(fresh, fresh["label"]))
    assert losses(fresh, fresh["label"])[0] != losses()[0]


def test_a_report_compares_the_two_predictors(stacked):
    test = table("binary", 300, 1)
    result = skprune.prune(stacked, max_members=1)
    report = result.report(test, test["label"])
    error = 1 - result.model.evaluate(test)["accuracy"]
    assert f"{error:.2%}" in repr(report)
    assert report.after.bytes < report.before.bytes


def test_compress_keeps_labels_and_threshold_and_never_reads_the_label(stacked):
    train, test = table("binary", 600, 0), table("binary", 1000, 1)
    small = skprune.compress(stacked, train, into="lightgbm", max_nodes=300).model
    rows = test.drop(columns="label")
    assert np.mean(small.predict(rows) == stacked.predict(rows)) > 0.93
    theirs = stacked.predict_proba(rows)[small.classes_].to_numpy()
    assert np.abs(small.predict_proba(rows) - theirs).mean() < 0.06
    positive = small.predict_proba(rows)[:, list(small.classes_).index(stacked.positive_class)]
    np.testing.assert_array_equal(small.predict(rows) == stacked.positive_class, positive >= 0.3)


def test_what_cannot_be_done_is_refused(stacked):
    result = skprune.prune(stacked, max_members=1)
    with pytest.raises(ValueError, match="max_bytes cannot limit"):
        result.at(max_bytes=1000)
    with pytest.raises(ValueError, match="No model meets max_cost"):
        skprune.prune(stacked, cost="latency", max_cost=1e-12)
    with pytest.raises(ValueError, match="no longer holds"):
        skprune.prune(result.model)
    with pytest.raises(TypeError, match="stored as a folder"):
        pickle.dumps(result)
    with pytest.raises(ValueError, match="lacks the columns 'age'"):
        skprune.prune(stacked, table("binary", 20, 1).drop(columns="age"))


def test_a_refitted_model_is_judged_by_rows_that_its_parent_missed(tmp_path):
    train, test = table("regression", 500, 0), table("regression", 300, 1)
    settings = {"sample_weight": "w", "weight_evaluation": True}
    predictor = fit(tmp_path, train.assign(w=np.arange(500) % 3 + 1), settings, refit_full=True)
    result = skprune.prune(predictor, cost=[9, 9, 9, 1, 1, 1], max_cost=1)
    (name,) = result.point.details["weights"]
    scores = predictor.leaderboard().set_index("model")["score_val"]
    assert result.point.loss == pytest.approx(scores[name.removesuffix("_FULL")] ** 2, rel=1e-4)
    np.testing.assert_allclose(result.model.predict(test), mixed(predictor, result, test), 1e-5)


def test_a_calibrated_predictor_is_calibrated_again(tmp_path):
    train, test = table("multiclass", 600, 0), table("multiclass", 500, 1)
    train.loc[:1, "label"] = "rare"  # AutoGluon drops such a class
    predictor = fit(tmp_path, train, {"eval_metric": "log_loss"}, calibrate=False, **BAGGED)
    best = predictor._trainer.load_model(predictor.model_best)
    best.temperature_scalar = 0.9  # its own calibration needs torch
    best.save()
    result = skprune.prune(predictor, test, test["label"], max_members=1)
    small, plain = result.model, mixed(predictor, result, test)
    temperature = small._trainer.load_model(small.model_best).temperature_scalar
    with np.errstate(divide="ignore"):
        scaled = special.softmax(np.log(plain) / temperature, axis=1)
    np.testing.assert_allclose(small.predict_proba(test), scaled, atol=1e-5)
    unscaled = predictor.evaluate_predictions(test["label"], plain)["log_loss"]
    assert small.evaluate(test)["log_loss"] > unscaled
