import json
import pickle
import zipfile
from importlib import import_module

import joblib
import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import skprune
from skprune.models import adapt
from skprune.objectives import Lift, RocAuc

X, y = make_classification(900, 6, weights=[0.6], flip_y=0.1, random_state=0)
TRAIN, VALID, TEST = ((X[start::3], y[start::3]) for start in range(3))


def forest(**settings):
    return RandomForestClassifier(12, max_depth=4, random_state=0, **settings)


def library(name):
    pytest.importorskip(name.partition(".")[0])
    return import_module(name)


def pruned(model, **options):
    options = {"method": "reduce_error", "max_members": 4} | options
    return skprune.prune(model.fit(*TRAIN), *VALID, **options)


def lightgbm():
    return library("lightgbm").LGBMClassifier(n_estimators=10, num_leaves=6, verbose=-1, n_jobs=1)


def with_smote():
    sampler = library("imblearn.over_sampling").SMOTE(random_state=0)
    return library("imblearn.pipeline").make_pipeline(sampler, forest())


RESULTS = {
    "forest": lambda: pruned(make_pipeline(StandardScaler(), forest())),
    "calibrated": lambda: pruned(CalibratedClassifierCV(forest(), cv=2)),
    "votes": lambda: pruned(AdaBoostClassifier(n_estimators=8, random_state=0), method="kappa"),
    "booster": lambda: pruned(lightgbm(), method="pep"),
    "smote": lambda: pruned(with_smote()),
    "compressed forest": lambda: skprune.compress(forest().fit(*TRAIN), *TRAIN, max_nodes=60),
    "compressed booster": lambda: skprune.compress(lightgbm().fit(*TRAIN), *TRAIN, max_nodes=40),
}


@pytest.fixture(scope="module", params=RESULTS)
def result(request):
    return RESULTS[request.param]()


@pytest.fixture
def saved(tmp_path):
    pytest.importorskip("skops")
    pruned(forest()).save(path := tmp_path / "run.skprune")
    return path


def contents(path):
    """All the bytes in a zip, and in the zips inside it."""
    if not zipfile.is_zipfile(path):
        path.seek(0)
        return path.read()
    with zipfile.ZipFile(path) as archive:
        return b"".join(contents(archive.open(name)) for name in archive.namelist())


def holds_rows(stored):
    return any(row.astype(kind).tobytes() in stored for row in X for kind in ("f4", "f8"))


def assert_same(opened, result):
    assert repr(opened) == repr(result)
    assert opened.front.to_frame().equals(result.front.to_frame())
    for budget in ({"max_nodes": result.n_nodes - 1}, {"tolerance": 0.05}, {"max_bytes": 10**6}):
        ours, theirs = opened.at(**budget), result.at(**budget)
        assert ours.index == theirs.index
        assert np.array_equal(ours.model.predict_proba(X), theirs.model.predict_proba(X))
    assert np.array_equal(opened.model.predict_proba(X), result.model.predict_proba(X))
    assert opened.report(*TEST).verdict == result.report(*TEST).verdict


def test_a_pickled_result_is_whole_and_holds_no_rows(result):
    stored = pickle.dumps(result)
    assert not holds_rows(stored)
    assert_same(pickle.loads(pickle.dumps(pickle.loads(stored))), result)


def test_a_saved_result_is_whole_and_holds_no_rows(result, tmp_path):
    pytest.importorskip("skops")
    result.save(path := tmp_path / "run.skprune")
    assert b"NUMPY" in contents(path)
    assert not holds_rows(contents(path))
    assert_same(skprune.load(path), result)


def test_records_of_single_rows_are_not_stored_and_not_taken_from_the_model():
    member = BaggingClassifier(n_estimators=30, oob_score=True, random_state=0)
    weights = np.random.default_rng(0).random(len(TRAIN[1]))
    model = VotingClassifier([("bags", member), ("line", LogisticRegression())], voting="soft")
    result = skprune.prune(model.fit(*TRAIN, sample_weight=weights), *VALID, max_members=2)
    stored = pickle.dumps(result)
    assert model.estimators_[0].oob_decision_function_.tobytes() not in stored
    assert weights.tobytes() not in stored


def test_a_stored_result_still_knows_the_rows_that_are_no_test():
    result = pickle.loads(pickle.dumps(pruned(forest(class_weight="balanced"))))
    with pytest.warns(UserWarning, match="NOT A TEST"):
        assert [result.report(*rows).rows for rows in (TRAIN, VALID)] == ["training", "selection"]


def test_fitting_the_model_again_leaves_a_result_as_it_was():
    model = make_pipeline(StandardScaler(), forest())
    result = pruned(model)
    expected = result.at(max_members=2).model.predict_proba(X), result.report(*TEST).before.loss
    model.fit(X * 3, 1 - y)
    opened = pickle.loads(pickle.dumps(result))
    assert np.array_equal(opened.at(max_members=2).model.predict_proba(X), expected[0])
    assert opened.report(*TEST).before.loss == expected[1]


def test_results_share_no_model():
    result = RESULTS["compressed forest"]()
    opened = pickle.loads(pickle.dumps(result))
    assert opened.at(max_nodes=60).model is not opened.at(max_nodes=60).model
    with pytest.raises(ValueError, match="trained on the rows"):
        opened.report(*TEST, alternatives=True)


@pytest.mark.parametrize(
    ("objective", "kept"),
    [("roc_auc", RocAuc()), (Lift(0.2), Lift(0.2)), (lambda y, p: p[y == 0, 1].mean(), None)],
)
def test_only_our_own_objectives_are_stored(objective, kept):
    result = pruned(forest(), objective=objective)
    assert pickle.loads(pickle.dumps(result)).candidates.objective == kept


@pytest.mark.parametrize("compress", [0, 3, ("xz", 1)])
def test_a_pickle_needs_trust(tmp_path, compress):
    joblib.dump([result := pruned(forest())], path := tmp_path / "run", compress=compress)
    with pytest.raises(ValueError, match="trust=True"):
        skprune.load(path)
    assert repr(skprune.load(path, trust=True)[0]) == repr(result)


def test_a_model_with_code_of_its_own_needs_trust_or_a_pickle(saved):
    before = saved.read_bytes()
    with pytest.raises(ValueError, match="Pickle the result"):
        pruned(make_pipeline(FunctionTransformer(lambda X: X), forest())).save(saved)
    assert saved.read_bytes() == before
    pruned(make_pipeline(FunctionTransformer(np.nan_to_num), forest())).save(saved)
    with pytest.raises(ValueError, match=r"nan_to_num.*trust=True"):
        skprune.load(saved)
    assert adapt(skprune.load(saved, trust=True).model[-1]).n_members <= 4


def test_a_damaged_file_is_refused(saved):
    whole = saved.read_bytes()
    middle = len(whole) // 2
    for damaged in (
        whole[:middle],
        whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :],
    ):
        saved.write_bytes(damaged)
        with pytest.raises(ValueError, match="damaged"):
            skprune.load(saved)
    saved.write_bytes(pickle.dumps(pruned(forest()))[:-500])
    with pytest.raises(ValueError, match="as a pickled result"):
        skprune.load(saved, trust=True)


def rewrite(path, state=None, **manifest):
    with zipfile.ZipFile(path) as archive:
        manifest = json.loads(archive.read("skprune.json")) | manifest
        state = state or archive.read("result.skops")
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("skprune.json", json.dumps(manifest))
        archive.writestr("result.skops", state)


def test_a_newer_format_is_refused(saved, monkeypatch):
    rewrite(saved, version=2)
    with pytest.raises(ValueError, match=r"version 2.*Upgrade"):
        skprune.load(saved)
    with monkeypatch.context() as patch:
        patch.setattr("skprune.result.state.VERSION", 2)
        stored = pickle.dumps(pruned(forest()))
    with pytest.raises(ValueError, match=r"version 2.*Upgrade"):
        pickle.loads(stored)


def test_models_that_do_not_load_name_both_versions(saved):
    rewrite(saved, b"unreadable", libraries={"sklearn": "0.24"})
    with pytest.raises(ValueError, match=r"sklearn 0\.24 \(this is 1\."):
        skprune.load(saved)


@pytest.mark.parametrize("name", ["model.skops", "model.pkl"])
def test_a_model_is_not_taken_for_a_result(saved, name):
    from skprune.io import save_model

    save_model(forest().fit(*TRAIN), path := saved.with_name(name))
    with pytest.raises(ValueError, match="not a saved result"):
        skprune.load(path, trust=True)
