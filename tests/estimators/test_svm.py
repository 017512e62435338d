import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import check_estimator

from skprune import LinearSVM
from skprune.estimators import _dual_descent


def problem(n_classes=2):
    X, y = make_classification(90, 6, n_informative=4, n_classes=n_classes, random_state=0)
    rng = np.random.default_rng(0)
    return (
        (X * [1, 10, 0.1, 1, 1, 3] + 2) * (rng.random(X.shape) < 0.7),
        y,
        rng.integers(4, size=90),
    )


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
    rows, signs = _dual_descent.PreparedRows(X, True), 2.0 * y - 1
    coef, *_ = rows.solve(signs, np.ones(90), 1e-8, 10**6)
    alpha, total, sums, order = np.zeros(90), np.zeros(6), np.zeros(2), np.arange(90)
    table = *rows.layout, rows.norms, rows.along_centre, rows.constant
    for start in range(0, 100_000, 50):
        state = signs, np.ones(90), order, alpha, total, sums
        if _dual_descent._descend(*table, *state, 1e-8, start, start + 50)[1]:
            break
    assert total / rows.scale == pytest.approx(coef, abs=1e-5)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_the_table_is_not_changed(form):
    X, y, _ = problem()
    given = form(X)
    LinearSVM().fit(given, y)
    assert np.array_equal(sparse.csr_array(given).toarray(), X)


def test_stopping_early_warns():
    with pytest.warns(ConvergenceWarning):
        LinearSVM(max_iter=1).fit(*problem())


@pytest.mark.filterwarnings("ignore")
def test_the_estimator_checks():
    check_estimator(LinearSVM(tol=1e-10))
