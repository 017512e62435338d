"""A model as plain data: its input columns, its trees, and a few steps of arithmetic."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from skprune._base.typing import Array
from skprune.trees.columns import Bins, Column, Combination
from skprune.trees.flat import Trees
from skprune.trees.steps import Step, apply_steps, width_after

#: The most that an exported probability may differ from the model's.
TOLERANCE = 1e-4
#: The relative error of rounding to float32.
ROUNDING = 2.0**-24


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
    weight : float
        This part's share of the model's output.
    slopes : array of shape (columns, width), or None
        For a linear model: the columns times these are added to the scores. A column whose slopes
        are all 0 is not read.
    """

    trees: Trees
    steps: tuple[Step, ...]
    gain: float
    tolerance: float = TOLERANCE
    weight: float = 1.0
    slopes: Array | None = None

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
        coarse = 16 * ROUNDING * self.reach > self.slack
        return coarse or any(step.is_exacting for step in self.steps)

    @property
    def sloped(self) -> Array:
        """The columns that have a slope."""
        return np.flatnonzero([] if self.slopes is None else self.slopes.any(axis=1))

    def scores(self, rows: Array) -> Array:
        """From a matrix of all the program's features."""
        leaves = self.trees.apply(rows)
        if self.sums_in_float32:
            total = np.zeros((len(rows), self.width), np.float32)
            for column, own in zip(self.trees.column, leaves, strict=True):
                total[:, column] += self.trees.value[own, 0]
            return total.astype(np.float64)
        scores = self.trees.raw(leaves)
        if self.slopes is None:
            return scores
        return scores + rows[:, self.sloped] @ self.slopes[self.sloped]


@dataclass(frozen=True, eq=False)
class Program:
    """A whole model: `steps`, applied to the weighted sum of its parts' outputs.

    Attributes
    ----------
    parts : tuple of Part
    classes : array, or None for regression
        Of shape (targets, 2) if there are several yes-or-no targets, with one output each.
    columns : tuple of Column
    derived : tuple of Bins and Combination
        The trees' features are the columns, followed by what these give, which is never NaN.
    steps : tuple of Step
    threshold : float or None
        For two classes: class `positive` is chosen where its output is at least this. By default
        the label is the first class with the highest output.
    positive : int
    """

    parts: tuple[Part, ...]
    classes: Array | None
    columns: tuple[Column, ...]
    derived: tuple[Bins | Combination, ...] = ()
    steps: tuple[Step, ...] = ()
    threshold: float | None = None
    positive: int = 1

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        names = tuple(column.name for column in self.columns if column.name is not None)
        return names or None

    @property
    def n_features(self) -> int:
        """The number of input columns."""
        return len(self.columns)

    @property
    def summed_width(self) -> int:
        """The number of outputs that each part gives."""
        return width_after(self.parts[0].steps, self.parts[0].width)

    @property
    def n_outputs(self) -> int:
        return width_after(self.steps, self.summed_width)

    @property
    def gives_probabilities(self) -> bool:
        """False for a regressor, and for an outlier detector, which has labels and one score."""
        return self.classes is not None and len(self.classes) == self.n_outputs

    @property
    def input_dtype(self) -> type[np.float32] | type[np.float64]:
        return self.parts[0].trees.input_dtype

    @cached_property
    def features(self) -> Array:
        """The indices of the columns that the output depends on, in order."""
        read = [part.trees.feature[part.trees.left >= 0] for part in self.parts]
        read += [part.sloped for part in self.parts] + [np.array(d.inputs) for d in self.derived]
        used = np.unique(np.concatenate(read))
        return used[used < len(self.columns)]

    @property
    def needed(self) -> list[Any]:
        """`features` by name, if the columns have names."""
        names = self.feature_names or range(self.n_features)
        return [names[index] for index in self.features]

    @property
    def least_float32(self) -> np.float32:
        """`threshold` for rounded outputs. A share on it, such as 3 votes of 10, must pass."""
        assert self.threshold is not None
        return np.float32(self.threshold - 4 * ROUNDING * abs(self.threshold))

    def encode(self, X: Any) -> Array:
        """Raw rows as a matrix of numbers and codes. A frame's columns are matched by name."""
        table = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X)
        if table is X and self.feature_names is not None:
            table = table.rename(columns=str)[list(self.feature_names)]
        if table.shape[1] != self.n_features:
            raise ValueError(f"X has {table.shape[1]} columns, but needs {self.n_features}.")
        rows = np.zeros(table.shape, self.input_dtype)
        for index in self.features:
            rows[:, index] = self.columns[index].encode(table.iloc[:, index])
        return rows

    def derive(self, rows: Array) -> Array:
        """Encoded rows, followed by the derived features: the matrix that the trees route."""
        rows = np.asarray(rows, self.input_dtype)
        return np.column_stack([rows, *(lookup.apply(rows) for lookup in self.derived)])

    def predict(self, rows: Array) -> Array:
        """Probabilities or values for encoded rows, of shape (rows, outputs)."""
        features = self.derive(rows)
        outputs = (p.weight * apply_steps(p.steps, p.scores(features)) for p in self.parts)
        return apply_steps(self.steps, np.sum(list(outputs), axis=0))

    def labels(self, outputs: Array) -> Array:
        """What the model's own `predict` gives: labels, or values with no axis for just one."""
        if self.classes is None:
            return outputs[:, 0] if outputs.shape[1] == 1 else outputs
        if self.classes.ndim == 2:
            return np.where(outputs > 0.5, self.classes[:, 1], self.classes[:, 0])
        if self.threshold is None:
            return self.classes[outputs.argmax(axis=1)]
        chosen = outputs[:, min(self.positive, outputs.shape[1] - 1)] >= self.threshold
        return self.classes[np.where(chosen, self.positive, 1 - self.positive)]

    def in_whole_numbers(self, scales: Array, dtype: Any) -> Program:
        """The same model, taking each numeric column's cells times its scale, as whole numbers."""
        is_numeric = np.array([column.categories is None for column in self.columns])
        factor = np.ones(self.parts[0].trees.n_features)
        factor[: self.n_features] = np.where(is_numeric, scales, 1)

        def last_within(limits: Array, scale: Any) -> Array:
            nearest = np.round(limits.clip(-(2.0**62), 2.0**62) * scale)
            return nearest - (nearest / scale > limits)

        def part(old: Part) -> Part:
            feature, threshold = old.trees.feature, old.trees.threshold
            limits = last_within(threshold, factor[feature])
            # A limit beyond all usual numbers only parts them from the gaps.
            beyond = (np.abs(limits) >= np.iinfo(dtype).max) & (np.abs(threshold) < 1e30)
            for node in np.flatnonzero(beyond & (old.trees.left >= 0))[:1]:
                name = self.columns[feature[node]].name or int(feature[node])
                raise ValueError(
                    f"The column {name!r} is split at {threshold[node]:.6g}, which times its scale "
                    f"is too large for {np.dtype(dtype)}. Use a smaller scale, or a wider dtype."
                )
            return replace(old, trees=replace(old.trees, threshold=limits))

        def moved(lookup: Any) -> Any:
            if isinstance(lookup, Bins):
                return replace(lookup, edges=last_within(lookup.edges, factor[lookup.column]))
            return replace(lookup, terms=tuple(map(moved, lookup.terms)))

        parts, derived = tuple(map(part, self.parts)), tuple(map(moved, self.derived))
        return replace(self, parts=parts, derived=derived)

    def narrowed(self) -> Program:
        """The same model, taking only the columns in `features`. Unnamed ones become x0, x1..."""
        names = self.feature_names or [f"x{index}" for index in range(self.n_features)]
        kept = self.features if len(self.features) else np.zeros(1, np.intp)
        kept_features = np.r_[kept, self.n_features : self.parts[0].trees.n_features]
        place = np.zeros(self.parts[0].trees.n_features, np.intp)
        place[kept_features] = np.arange(len(kept_features))

        def part(old: Part) -> Part:
            trees = replace(
                old.trees,
                feature=place[old.trees.feature],
                n_features=len(kept_features),
                n_categories=old.trees.n_categories[kept_features],
            )
            slopes = None if old.slopes is None else old.slopes[kept]
            return replace(old, trees=trees, slopes=slopes)

        def moved(lookup: Any) -> Any:
            if isinstance(lookup, Bins):
                return replace(lookup, column=int(place[lookup.column]))
            return replace(lookup, terms=tuple(map(moved, lookup.terms)))

        return replace(
            self,
            parts=tuple(map(part, self.parts)),
            columns=tuple(replace(self.columns[j], name=names[j]) for j in kept),
            derived=tuple(map(moved, self.derived)),
        )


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
