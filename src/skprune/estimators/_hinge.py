"""Prepare a table once for many hinge-loss SVMs, and give each to the quicker solver."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import StandardScaler
from sklearn.utils.extmath import row_norms

from skprune._base.typing import Array
from skprune.estimators._dual_descent import descend
from skprune.estimators._newton import minimise

# Newton's method holds a few square matrices of this width.
_MOST_NEWTON_FEATURES = 4000
_CACHED_ROWS = 5000
_MOST_FEATURE = 1e30


class PreparedRows:
    """A dense or CSR table in the solvers' layouts. Threads may share it."""

    def __init__(self, X: Any, standardize: bool, weights: Array | None = None) -> None:
        n_rows, n_features = X.shape
        X = X.astype(np.float64)
        if sparse.issparse(X):
            X = sparse.csr_array(X)
            X.sum_duplicates()
        self.mean, self.scale = np.zeros(n_features), np.ones(n_features)
        if standardize:
            scaler = StandardScaler(with_mean=not sparse.issparse(X), copy=False)
            X = scaler.fit_transform(X, sample_weight=weights)
            self.mean, self.scale = scaler.mean_ / scaler.scale_, scaler.scale_
        if sparse.issparse(X):
            self.X, self.centre = X, self.mean
            self.layout = X.data, X.indices.astype(np.uint32), X.indptr.astype(np.uint64)
        else:
            self.X, self.centre = np.ascontiguousarray(X), np.zeros(n_features)
            starts = np.arange(n_rows + 1, dtype=np.uint64) * n_features
            self.layout = self.X.ravel(), np.empty(0, np.uint32), starts
        self.along_centre = X @ self.centre
        # The intercept is one more feature, which is 1 on every row.
        self.constant = 1 + self.centre @ self.centre
        self.norms = row_norms(X, squared=True) - 2 * self.along_centre + self.constant
        if not self.norms.max() < _MOST_FEATURE**2:
            raise ValueError(
                f"X holds numbers above {_MOST_FEATURE:g}, too large for a linear SVM. Scale the "
                "features, or use LinearSVM(standardize=True)."
            )

    def solve(
        self, signs: Array, bounds: Array, tol: float, max_iter: int
    ) -> tuple[Array, float, int]:
        """Coefficients and intercept in the table's own units, and the number of passes made.

        `signs` is 1 or -1, and `bounds` is the cost of a unit of hinge loss on each row.
        """
        rows = np.flatnonzero(bounds)
        solver = self.by_newton if self._newton_is_quicker(rows, bounds) else self.by_descent
        weights, intercept, passes = solver(rows, signs, bounds, float(tol), int(max_iter))
        return weights / self.scale, float(intercept - weights @ self.mean), passes

    def _newton_is_quicker(self, rows: Array, bounds: Array) -> bool:
        """By rough nanoseconds, from sizes alone, so that the choice is repeatable.

        A descent step moves a multiplier by about one over its row's squared norm. So descent is
        slow where bounds times norms are large, as on unscaled features.
        """
        n_rows, width = len(rows), len(self.mean)
        if width > min(_MOST_NEWTON_FEATURES, n_rows / 2):  # separable, which suits descent
            return False
        filled = len(self.layout[0]) / len(self.norms)
        stiffness = (bounds * bounds) @ self.norms / bounds.sum()
        descent = n_rows * (15 + filled / 2) * (10 + 2.5 * stiffness)
        descent *= max(1, n_rows / _CACHED_ROWS) ** 0.5  # it reads the rows in random order
        each_row = 20 + 3 * filled + filled**2 / 3 if sparse.issparse(self.X) else 15 + filled
        newton = 12 * (7e4 + n_rows * (each_row + filled**2 / 150) + width**3 / 60)
        return bool(newton < descent)

    def by_descent(
        self, rows: Array, signs: Array, bounds: Array, tol: float, max_iter: int
    ) -> tuple[Array, float, int]:
        alpha, total, sums = np.zeros(len(bounds)), np.zeros(len(self.mean)), np.zeros(2)
        table = *self.layout, self.norms, self.along_centre, self.constant
        passes, converged = 0, False
        while not converged and passes < max_iter:
            passes, converged = descend(
                *table, signs, bounds, rows, alpha, total, sums, tol, passes, max_iter
            )
        return total - sums[0] * self.centre, sums[0], passes

    def by_newton(
        self, rows: Array, signs: Array, bounds: Array, tol: float, max_iter: int
    ) -> tuple[Array, float, int]:
        # Sparse rows are not centred, so the intercept that is penalised is `to_intercept @ found`.
        to_intercept = np.append(self.centre, 1)
        penalty = np.diag(np.append(np.ones_like(self.centre), 0))
        penalty += np.outer(to_intercept, to_intercept)
        found, steps = minimise(
            self._with_ones[rows], signs[rows], bounds[rows], penalty, tol, max_iter
        )
        return found[:-1], to_intercept @ found, steps

    @cached_property
    def _with_ones(self) -> Any:
        columns = [self.X, np.ones((len(self.norms), 1))]
        return sparse.hstack(columns, "csr") if sparse.issparse(self.X) else np.hstack(columns)
