import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import check_estimator

from skprune import BacingClassifier, LinearSVM
from skprune.estimators._dual_descent import descend
from skprune.estimators._hinge import PreparedRows


def problem(n_classes=2):
    X, y = make_classification(90, 6, n_informative=4, n_classes=n_classes, random_state=0)
    rng = np.random.default_rng(0)
    return (
        (X * [1, 10, 0.1, 1, 1, 3] + 2) * (rng.random(X.shape) < 0.7),
        y,
        rng.integers(4, size=90),
    )


@pytest.fixture(params=["descent", "newton"])
def either_solver(request, monkeypatch):
    monkeypatch.setattr(PreparedRows, "_newton_is_quicker", lambda *_: request.param == "newton")


@pytest.mark.usefixtures("either_solver")
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_it_finds_the_solution_of_liblinear(form, standardize, n_classes):
    X, y, weights = problem(n_classes)
    exact = {"C": 0.1, "tol": 1e-8, "max_iter": 10**6}
    ours = LinearSVM(standardize=standardize, **exact).fit(form(X), y, weights)
    Z = StandardScaler().fit_transform(X, sample_weight=weights) if standardize else X
    theirs = LinearSVC(loss="hinge", random_state=0, **exact).fit(Z, y, weights)
    assert ours.decision_function(form(X)) == pytest.approx(theirs.decision_function(Z), abs=1e-4)


def test_a_fit_cut_into_slices_reaches_the_same_solution():
    X, y, _ = problem()
    rows, signs = PreparedRows(X, True), 2.0 * y - 1
    coef, *_ = rows.solve(signs, np.ones(90), 1e-8, 10**6)
    alpha, total, sums, order = np.zeros(90), np.zeros(6), np.zeros(2), np.arange(90)
    table = *rows.layout, rows.norms, rows.along_centre, rows.constant
    for start in range(0, 100_000, 50):
        state = signs, np.ones(90), order, alpha, total, sums
        if descend(*table, *state, 1e-8, start, start + 50)[1]:
            break
    assert total / rows.scale == pytest.approx(coef, abs=1e-5)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_the_table_is_not_changed(form):
    X, y, _ = problem()
    given = form(X)
    LinearSVM().fit(given, y)
    assert np.array_equal(sparse.csr_array(given).toarray(), X)


@pytest.mark.usefixtures("either_solver")
def test_stopping_early_warns():
    with pytest.warns(ConvergenceWarning):
        LinearSVM(max_iter=1).fit(*problem())
    with pytest.warns(ConvergenceWarning):
        BacingClassifier(LinearSVM(max_iter=1), 2).fit(*problem())


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_rows", [400, 8000])
def test_unscaled_features_are_solved_in_few_steps_on_any_number_of_rows(form, n_rows):
    X, y = make_classification(n_rows, 6, flip_y=0.1, random_state=0)
    huge = form(np.hstack([X, X]) * np.geomspace(1e2, 1e6, 12))

    def hinge(model, rows):
        return np.maximum(0, 1 - (2 * y - 1) * model.decision_function(rows)).mean()

    model = LinearSVM(standardize=False).fit(huge, y)
    assert model.n_iter_ < 50
    # At these scales the penalty is next to nothing, so no linear model has a lower hinge loss.
    best = LinearSVC(loss="hinge", max_iter=10**6, tol=1e-3, random_state=0).fit(X, y)
    assert hinge(model, huge) <= 1.002 * hinge(best, X)


@pytest.mark.filterwarnings("ignore")
def test_the_estimator_checks():
    check_estimator(LinearSVM(tol=1e-10))


@pytest.mark.parametrize("n_rows", [20, 300])
def test_a_column_of_timestamps_does_not_stop_convergence(n_rows):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(n_rows, 2))
    y = X[:, 0] + rng.normal(size=n_rows) > 0
    X = np.column_stack([X, 1.7e12 * (1 + 1e-3 * rng.random(n_rows))])
    model = LinearSVM(standardize=False, tol=1e-3).fit(X, y)
    assert model.n_iter_ < 200
    assert model.score(X, y) >= 0.7


def test_features_that_would_overflow_are_refused():
    X, y, _ = problem()
    with pytest.raises(ValueError, match="too large for a linear SVM"):
        LinearSVM(standardize=False).fit(X * 1e100, y)
