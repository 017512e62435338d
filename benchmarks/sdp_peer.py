"""SDP pruning with cvxpy, written without any of skprune's code."""

import numpy as np


def cvxpy_relaxation(G, size, **options):
    """The relaxation's value and solution, in the 0/1 lifting, which SCS solves the faster."""
    import cvxpy

    Y = cvxpy.Variable((len(G) + 1, len(G) + 1), PSD=True)
    rules = [Y[0, 0] == 1, cvxpy.diag(Y)[1:] == Y[0, 1:], cvxpy.sum(Y[0, 1:]) == size]
    problem = cvxpy.Problem(cvxpy.Minimize(cvxpy.sum(cvxpy.multiply(G, Y[1:, 1:]))), rules)
    return problem.solve(solver="SCS", **options), Y.value


def rounded_value(G, size, Y, seed=0):
    """The lowest x'Gx of 100 hyperplane roundings, each repaired and polished by swaps."""
    values, vectors = np.linalg.eigh(Y)
    factor = vectors * np.sqrt(values.clip(0))
    normals = np.random.default_rng(seed).standard_normal((len(Y), 100))
    own, best = G.diagonal(), np.inf
    for x in (((2 * factor[1:] - factor[0]) @ normals > 0) == (factor[0] @ normals > 0)).T:
        while x.sum() > size:
            x[np.where(x, 2 * G @ x - own, -np.inf).argmax()] = False
        while x.sum() < size:
            x[np.where(x, np.inf, 2 * G @ x + own).argmin()] = True
        while True:
            inside, outside, pull = np.flatnonzero(x), np.flatnonzero(~x), 2 * G @ x
            swaps = (pull + own)[outside] - (pull - own)[inside, None] - 2 * G[inside][:, outside]
            if swaps.min() > -1e-9:
                break
            leaving, joining = np.unravel_index(swaps.argmin(), swaps.shape)
            x[inside[leaving]], x[outside[joining]] = False, True
        best = min(best, x @ G @ x)
    return best
