"""A model as plain data: its input columns, its trees, and a few steps of arithmetic."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import special

from skprune._base.typing import Array
from skprune.trees.flat import Trees

#: The most that an exported probability may differ from the model's.
TOLERANCE = 1e-4
#: The relative error of rounding to float32.
ROUNDING = 2.0**-24
#: What scikit-learn's temperature scaling adds to a probability before it takes the logarithm.
LOG_GUARD = 1e-12

Operation = Literal[
    "affine",
    "complement",
    "exp",
    "interpolate",
    "log",
    "logistic",
    "logistic32",
    "normalise",
    "softmax",
    "softmax32",
    "vote",
]


@dataclass(frozen=True, eq=False)
class Step:
    """One operation on a row's scores.

    ``affine`` gives ``scale * score + shift`` by column, from `constants` ``(scale, shift)``.
    ``interpolate`` has one array of shape (2, knots) for each column, and is flat past the ends.
    ``complement`` turns ``[p]`` into ``[1 - p, p]``. ``log`` adds `LOG_GUARD` first.
    ``logistic32`` and ``softmax32`` round to float32 wherever XGBoost does.
    ``normalise`` makes a row of zeros uniform.
    ``vote`` gives 1 to the first highest score and 0 to the others.
    """

    operation: Operation
    constants: tuple[Array, ...] = ()

    def apply(self, scores: Array) -> Array:
        match self.operation:
            case "affine":
                return self.constants[0] * scores + self.constants[1]
            case "complement":
                return np.hstack([1 - scores, scores])
            case "exp":
                return np.exp(scores)
            case "interpolate":
                pairs = zip(scores.T, self.constants, strict=True)
                return np.column_stack([np.interp(column, *knots) for column, knots in pairs])
            case "log":
                return np.log(np.maximum(scores, 0) + LOG_GUARD)
            case "logistic":
                return special.expit(scores)
            case "logistic32":
                return _single(1 / _single(1 + _single(np.exp(np.minimum(-scores, 88)))))
            case "normalise":
                scores = np.where(scores.any(axis=1, keepdims=True), scores, 1)
                return scores / scores.sum(axis=1, keepdims=True)
            case "softmax":
                return special.softmax(scores, axis=1)
            case "softmax32":
                odds = _single(np.exp(_single(scores - scores.max(axis=1, keepdims=True))))
                return _single(odds / _single(odds.sum(axis=1, keepdims=True)))
            case "vote":
                return np.eye(scores.shape[1])[scores.argmax(axis=1)]


def _single(values: Array) -> Array:
    return values.astype(np.float32).astype(np.float64)


def affine(scale: Array | float, shift: Array | float, width: int) -> Step:
    return Step("affine", (np.full(width, scale, np.float64), np.full(width, shift, np.float64)))


@dataclass(frozen=True, eq=False)
class Part:
    """One ensemble, with the steps that turn its scores into probabilities or a value.

    Attributes
    ----------
    trees : Trees
        Their `link` is not used: it is among the steps. Values of type float32 are to be stored as
        they are and added up in float32, in order, as their library does.
    steps : tuple of Step
    gain : float
        A bound on the output's change over the scores' change. It decides how many bits the
        leaves need. Infinity asks for all of them.
    tolerance : float
        The error allowed in the output.
    calibrated : bool
        Whether the steps hold a calibrator. Those always run in float64.
    weight : float
        This part's share of the model's output.
    """

    trees: Trees
    steps: tuple[Step, ...]
    gain: float
    tolerance: float = TOLERANCE
    calibrated: bool = False
    weight: float = 1.0

    @property
    def width(self) -> int:
        return len(self.trees.offset)

    @property
    def divisor(self) -> int:
        return self.trees.n_trees if self.trees.average else 1

    @property
    def sums_in_float32(self) -> bool:
        return bool(self.trees.value.dtype == np.float32)

    @property
    def slack(self) -> float:
        """The error that storing the leaves may add to a score. The rest is for arithmetic."""
        return 0.75 * self.tolerance / self.gain

    @cached_property
    def tree_of(self) -> Array:
        """Each node's tree."""
        return np.repeat(np.arange(self.trees.n_trees), np.diff(self.trees.bounds))

    def least_by_tree(self, values: Array) -> Array:
        """Each tree's least of per-node `values` among its leaves, of shape (trees, columns)."""
        at_leaves = np.where(self.trees.left[:, None] < 0, values, np.inf)
        return np.minimum.reduceat(at_leaves, self.trees.bounds[:-1])

    def total(self, by_tree: Array) -> Array:
        """What one number for each tree and leaf column adds to each score."""
        total = np.zeros(self.width)
        np.add.at(total, self.trees.column[:, None] + np.arange(by_tree.shape[1]), by_tree)
        return total / self.divisor

    def most(self, values: Array) -> float:
        """The most that per-node `values` can add to a score, or take from it."""
        return float(self.total(-self.least_by_tree(-np.abs(values))).max())

    @cached_property
    def reach(self) -> float:
        """A bound on the size of any score."""
        return float(np.abs(self.trees.offset).max()) + self.most(self.trees.value)

    @property
    def needs_double(self) -> bool:
        """Whether float32 is too coarse for the scores and the steps."""
        return self.calibrated or 16 * ROUNDING * self.reach > self.slack

    def scores(self, X: Array) -> Array:
        leaves = self.trees.apply(X)
        if not self.sums_in_float32:
            return self.trees.raw(leaves)
        total = np.zeros((len(X), self.width), np.float32)
        for column, own in zip(self.trees.column, leaves, strict=True):
            total[:, column] += self.trees.value[own, 0]
        return total.astype(np.float64)

    def predict(self, X: Array) -> Array:
        scores = self.scores(X)
        for step in self.steps:
            scores = step.apply(scores)
        return scores


@dataclass(frozen=True, eq=False)
class Column:
    """One column of the raw table.

    A numeric column reaches the trees as it is. A categorical one reaches them as a code: the
    cell's position in `categories`, or their number if it is not among them. A gap is NaN.
    """

    name: str | None = None
    categories: Array | None = None


@dataclass(frozen=True, eq=False)
class Program:
    """A whole model: the weighted sum of its parts.

    Attributes
    ----------
    parts : tuple of Part
    classes : array, or None for regression
    columns : tuple of Column
    """

    parts: tuple[Part, ...]
    classes: Array | None
    columns: tuple[Column, ...]

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        names = tuple(column.name for column in self.columns if column.name is not None)
        return names or None

    @property
    def n_features(self) -> int:
        return self.parts[0].trees.n_features

    @property
    def n_outputs(self) -> int:
        return 1 if self.classes is None else len(self.classes)

    @property
    def input_dtype(self) -> type[np.float32] | type[np.float64]:
        return self.parts[0].trees.input_dtype

    def predict(self, X: Array) -> Array:
        """Probabilities, or one column of values, before any rounding of the leaves."""
        return np.sum([part.weight * part.predict(X) for part in self.parts], axis=0)


def one_score(trees: Trees) -> Trees:
    """Two-class trees with a single score, which is all that two probabilities need."""
    if len(trees.offset) == 1:
        return trees
    mix = np.array([0.0, 1.0] if trees.link == "identity" else [-1.0, 1.0])
    first = np.repeat(trees.column, np.diff(trees.bounds))
    value = trees.value * mix[first[:, None] + np.arange(trees.value.shape[1])]
    return replace(
        trees,
        value=value.sum(axis=1, keepdims=True),
        column=np.zeros_like(trees.column),
        offset=np.array([trees.offset @ mix]),
        link="identity" if trees.link == "identity" else "sigmoid",
    )
