"""One suite for every family of models that `prune` takes."""

import pickle
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skprune import prune
from skprune.losses.links import apply_link
from skprune.models import adapt, unwrap
from tests.models import booster_cases, family_cases

CASES = {case.name: case for case in [*family_cases.CASES, *booster_cases.CASES]}
INSTALLED = [name for name, case in CASES.items() if not case.needs or find_spec(case.needs)]

WITHOUT_SKPRUNE = """
import importlib, pickle, sys
import numpy as np

sys.modules["skprune"] = sys.modules["tests"] = None
for name, needs, output, stored, X, expected in pickle.load(open(sys.argv[1], "rb")):
    names = {needs: importlib.import_module(needs)} if needs else {}
    got = eval(output, {"model": pickle.loads(stored), "X": X, **names})
    assert np.array_equal(got, expected), name
    print(name)
"""


@dataclass
class Run:
    case: object
    model: object
    fingerprint: int
    result: object
    train: tuple
    held: tuple
    test: tuple

    def output(self, model, X):
        """What the model itself gives, by its own library's call."""
        needs = self.case.needs
        names = {needs: import_module(needs)} if needs else {}
        return np.asarray(eval(self.case.output, {"model": model, "X": X, **names}))


def fingerprint(model):
    return hash(pickle.dumps(model))


@cache
def run_of(name):
    case = CASES[name]
    train, held, test = case.data()
    model = case.fit(*train)
    before = fingerprint(model)
    limit = max(2, adapt(unwrap(model).ensemble).n_members // 4)
    result = prune(model, *held, max_members=limit, cv=2, method="reduce_error")
    return Run(case, model, before, result, train, held, test)


@pytest.fixture(params=CASES)
def run(request):
    if request.param not in INSTALLED:
        pytest.skip(f"needs {CASES[request.param].needs}")
    return run_of(request.param)


def assert_same(got, expected):
    if expected.dtype.kind != "f":
        assert got.tolist() == expected.tolist()
    else:
        assert_allclose(got, expected, rtol=0, atol=2e-5 * max(1, np.abs(expected).max()))


def test_keeping_every_member_reproduces_the_original(run):
    wrapped, (X, y) = unwrap(run.model), run.test
    adapter = adapt(wrapped.ensemble)
    whole = adapter.rebuild(np.ones(adapter.n_members))
    if isinstance(run.model, list):
        assert adapt(whole).agrees(X, adapter.read(X).combine(np.ones(adapter.n_members)))
    elif wrapped.calibrated:
        parts, X = wrapped.folds or [wrapped.ensemble], wrapped.transform(X)
        assert_same(run.output(whole, X), np.mean([run.output(part, X) for part in parts], axis=0))
    else:
        assert_same(run.output(wrapped.rewrap(whole, X, y), X), run.output(run.model, X))


def test_the_pruned_model_predicts_what_the_search_scored(run):
    wrapped, small, point = unwrap(run.model), run.result.model, run.result.point
    X = run.test[0]
    pool = adapt(wrapped.ensemble).read(wrapped.transform(X))
    scored = pool.combine(point.weights, point.shift)
    if wrapped.calibrated:
        small, X = unwrap(small).ensemble, wrapped.transform(X)
    # AdaBoost flattens its probabilities by the total weight; test_members.py undoes that.
    if pool.kind == "votes" or not pool.has_intercept:
        chosen = small.predict(X)[:, None] == pool.classes
        assert_allclose(scored[chosen], scored.max(axis=1))
    else:
        got = run.output(small, X)
        assert_same(got, scored[:, 1] if got.ndim < scored.ndim else scored)


def test_the_same_kind_of_model_comes_back(run):
    def classes_in(model):
        wrapped = unwrap(model)
        return [type(part) for part in (*wrapped.layers, wrapped.ensemble)]

    if isinstance(run.model, list):
        assert type(run.result.model).__name__ in ("VotingClassifier", "VotingRegressor")
    else:
        assert classes_in(run.result.model) == classes_in(run.model)
    small = adapt(unwrap(run.result.model).ensemble)
    assert small.n_members == len(run.result.members)
    assert run.result.n_nodes in (None, small.n_nodes())


def test_it_shrinks_on_disk_in_proportion(run):
    """Beyond a model of one member, each byte belongs to a member that was kept."""
    wrapped = unwrap(run.model)
    adapter = adapt(wrapped.ensemble)
    sizes = adapter.member_bytes()
    share = sizes[run.result.members].sum() / sizes.sum()
    one = adapter.rebuild(np.eye(len(sizes))[sizes.argmin()])
    X, y = run.held
    least = len(pickle.dumps(wrapped.rewrap(one, wrapped.transform(X), y)))
    full = len(pickle.dumps(run.model))
    assert run.result.n_bytes <= least + 1.1 * share * full
    assert run.result.n_bytes < 0.7 * full


def test_report(run):
    report = run.result.report(*run.test)
    assert report.after.members == len(run.result.members) < report.before.members
    assert report.after.bytes < report.before.bytes
    assert np.isfinite(report.change)


def test_training_rows_are_never_taken_for_fresh_ones(run):
    X, y = run.train
    options = {"cv": None, "method": "best_individual"}
    if run.case.training_rows == "unknown":
        pytest.skip("this model keeps too little record of its training rows")
    if run.case.training_rows == "refused":
        with pytest.raises(ValueError, match="trained on"):
            prune(run.model, X, y, **options)
    else:
        # On its own rows a grown tree has a Brier score near 0.13, and out of bag near 0.35.
        options["objective"] = "brier" if hasattr(run.model, "classes_") else "mse"
        fresh = prune(run.model, *run.held, **options).point.loss
        assert prune(run.model, X, y, **options).point.loss == pytest.approx(fresh, rel=0.3)


def test_flat_trees_give_the_models_output(run):
    wrapped = unwrap(run.model)
    adapter, X = adapt(wrapped.ensemble), wrapped.transform(run.test[0])
    try:
        trees = adapter.read_trees()
    except TypeError:
        assert run.case.name.startswith(("adaboost-bayes", "voting", "stacking", "list", "easy"))
        return
    leaves = trees.apply(adapter.encode(X))
    expected = adapter.predict(X) if adapter.classes is None else adapter.predict_proba(X)
    assert_same(apply_link(trees.link, trees.raw(leaves)), expected)


def test_the_callers_model_is_unchanged(run):
    run.result.at(max_members=1)
    assert fingerprint(run.model) == run.fingerprint


def test_every_result_loads_and_predicts_without_skprune(tmp_path):
    jobs = []
    for run in map(run_of, INSTALLED):
        case, model, X = run.case, run.result.model, run.test[0]
        jobs.append(
            (case.name, case.needs, case.output, pickle.dumps(model), X, run.output(model, X))
        )
    path = tmp_path / "jobs.pkl"
    path.write_bytes(pickle.dumps(jobs))
    command = [sys.executable, "-c", WITHOUT_SKPRUNE, path]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert done.stdout.split() == INSTALLED
