"""Recover training settings from the trees of a file that does not store them.

A model trained with these is only a guess at the original, which its user must check.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import optimize

from skprune._base.typing import Array
from skprune.trees.flat import Trees

_FITTED_TREES = 40


def growth_limits(trees: Trees) -> tuple[int, int | None, float]:
    """The greatest depth, the count of leaves if that stopped the trees, and the least cover."""
    depth, level = -1, trees.bounds[:-1]
    while len(level):
        level = level[trees.left[level] >= 0]
        depth, level = depth + 1, np.concatenate([trees.left[level], trees.right[level]])
    leaves = (np.diff(trees.bounds) + 1) // 2
    capped = leaves.max() < 2**depth and np.mean(leaves == leaves.max()) > 0.3
    return depth, int(leaves.max()) if capped else None, float(trees.cover.min())


def column_share(trees: Trees) -> float:
    """The share of the features that each tree drew, if many trees plainly ran out of them."""
    splits = np.flatnonzero(trees.left >= 0)
    tree = np.searchsorted(trees.bounds, splits, side="right") - 1
    used = np.zeros((trees.n_trees, trees.n_features), bool)
    used[tree, trees.feature[splits]] = True
    counts = used.sum(axis=1)
    full = counts == counts.max()
    ran_out = full.mean() > 0.3 and np.diff(trees.bounds)[full].mean() > 4 * counts.max()
    drew = ran_out and counts.max() < used.any(axis=0).sum() and used.mean(axis=0).max() < 1
    return (counts.max() + 0.5) / trees.n_features if drew else 1.0


def row_share(recorded: Array, hessians: Array) -> float:
    """The share of the rows that each tree drew, from how the weight at its root jumps about.

    `hessians` are those of most of the training rows, as (trees, rows).
    """
    sums = hessians.sum(axis=1)
    ratio = recorded / sums
    if len(ratio) < 8:
        return 1.0
    scaled = np.diff(np.log(ratio)) ** 2 / 2 * (ratio * sums**2 / (hessians**2).sum(axis=1))[1:]
    return float(np.clip(round(20 * (1 - scaled.mean())) / 20, 0.3, 1))


def xgboost_steps(stored: list[dict[str, Any]]) -> dict[str, float]:
    """The learning rate and penalties under which XGBoost's recorded gains follow from its weights.

    A node of weight w and hessian H scores w^2 (H + lambda), and its gradient is w (H + lambda)
    + alpha sign(w). A leaf holds its weight times the rate.
    """
    parts, gains = [], []
    for tree in stored[:_FITTED_TREES]:
        left, right = np.array(tree["left_children"]), np.array(tree["right_children"])
        weight = np.where(left < 0, tree["split_conditions"], tree["base_weights"])
        nodes, splits = np.array([weight, tree["sum_hessian"], left < 0]), np.flatnonzero(left >= 0)
        parts.append(nodes[:, [splits, left[splits], right[splits]]])
        gains.append(np.array(tree["loss_changes"])[splits])
    (stated, hessian, is_leaf), gain = np.concatenate(parts, axis=2), np.concatenate(gains)
    signs = np.array([-1, 1, 1])

    def weights(rate: float) -> Array:
        return np.where(is_leaf, stated / rate, stated)

    def misfit(guess: Array) -> Array:
        scores = weights(np.exp(guess[0])) ** 2 * (hessian + guess[1])
        return np.log((scores[1] + scores[2] + 1e-30) / (scores[0] + gain + 1e-30))

    if not is_leaf.any() or gain.min() < 0:
        return {}
    # Constraints and clipping change some weights, so those may not decide the fit.
    guess = optimize.least_squares(misfit, [-2, 1], bounds=([-12, 0], [2, np.inf])).x
    guess = optimize.least_squares(
        misfit, guess, bounds=([-12, 0], [2, np.inf]), loss="cauchy", f_scale=1e-3
    ).x
    found = {"gamma": float(gain.min())}
    if np.median(np.abs(misfit(guess))[is_leaf.any(axis=0)]) < 1e-3:
        own = weights(np.exp(guess[0]))
        alphas = (-signs @ (own * (hessian + guess[1]))) / (signs @ np.sign(own) + 1e-30)
        found |= {"learning_rate": np.exp(guess[0]), "reg_lambda": guess[1]}
        found["reg_alpha"] = max(np.median(alphas), 0)
    return {name: float(f"{round(value, 4):.3g}") for name, value in found.items()}
