"""The model to be compressed, as something to ask and to write a replacement for."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property, reduce
from itertools import repeat
from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator

from skprune._base.typing import Array
from skprune.data.dataset import Data
from skprune.data.pool import Pool
from skprune.data.rows import spread_rows
from skprune.data.target import Target
from skprune.models import Adapter, Predictor, adapt, monotone_of, unwrap
from skprune.models.base import Overlap
from skprune.models.inputs import by_name, names_of
from skprune.models.training import attempt, seeded
from skprune.trees.flat import Trees
from skprune.trees.importance import importances

_CHECKED_ROWS = 64
# The mean of fewer members is clearly more spread out than that of all.
_LEAST_OUT_OF_BAG = 25


class Source:
    """A fitted model of any kind: the one to compress, or its twin.

    Attributes
    ----------
    wrapped : Unwrapped
    adapter : Adapter or None
        Of the model inside any wrappers, if that is an ensemble that skprune knows.
    classes : array or None
    trees : Trees or None
        Its splits, with no values, if a model of its family can be written from other trees.
    importances : array or None
        Of the features of those trees.
    """

    def __init__(self, model: Any) -> None:
        self.model, self.wrapped = model, unwrap(model)
        self._predictor = Predictor(model if self.wrapped.calibrated else self.wrapped.ensemble)
        self._predictor.check_replaceable()
        self.classes, self.several_labels = self._predictor.classes, self._predictor.several_labels
        try:
            self.adapter: Adapter | None = adapt(self.wrapped.ensemble)
        except (TypeError, ValueError):  # it can still teach
            self.adapter = None
        self.trees: Trees | None = None
        self.importances: Array | None = None
        if self.adapter is not None and self.adapter.holds is not None:
            trees = self.adapter.read_trees()
            self.importances = importances(trees)
            # The values are most of a large forest's memory, and are not needed again.
            self.trees = replace(trees, value=np.broadcast_to(np.nan, trees.value.shape))

    @cached_property
    def monotone(self) -> Array | None:
        """The direction that each of its columns was held to, if any was."""
        if self.adapter is None or self.trees is None:
            return monotone_of(self.wrapped.ensemble)
        return own if (own := self.adapter.monotone()).any() else None

    @property
    def votes(self) -> bool:
        """Whether its probabilities are shares of a vote, and so flatter than the truth."""
        if self.classes is None or self.wrapped.calibrated:
            return False
        if self.trees is None:
            return not self._predictor.has_probabilities
        return self.trees.link == "identity"

    def output(self, X: Any, inputs: Any = None) -> Array:
        """Probabilities or values for raw rows. `inputs` are those rows, already transformed."""
        if not self.wrapped.calibrated:
            X = self.wrapped.transform(X) if inputs is None else inputs
        output = self._predictor.output(X)
        if not np.isfinite(output).all():
            raise ValueError(
                f"This {self.name} predicts NaN or infinity for some rows, so no smaller model can "
                "match it. Drop those rows, or fill their gaps."
            )
        return output

    @property
    def as_estimator(self) -> Any:
        """The model itself, unless it is a list, which cannot predict."""
        return self._predictor.model if isinstance(self.model, list | tuple) else self.model

    @property
    def name(self) -> str:
        return type(self.wrapped.ensemble).__name__

    def check(self, X: Any) -> Array:
        """Its output on a few rows, or an error if that is nothing to learn from."""
        _, few = spread_rows(X, _CHECKED_ROWS)
        output, again = self.output(few), self.output(few)
        wanted = output.shape[:2] if self.classes is None else (len(output), len(self.classes))
        if output.shape != wanted:
            raise ValueError(
                f"This {self.name} gives predictions of shape {output.shape} for {len(output)} "
                f"rows, where {wanted} is needed."
            )
        if np.abs(output - again).max() > 1e-4 * max(np.ptp(output), np.abs(output).max() / 100):
            raise ValueError(
                f"This {self.name} gives different answers each time for the same rows. Turn off "
                "its randomness (such as dropout), or fix its seed."
            )
        return output

    def saw(self, data: Data) -> bool | None:
        """Whether it was trained on some of these rows, or None if there is no telling."""
        found = self._overlap(data)
        return None if found is None else found[1] is not None

    def out_of_bag(self, data: Data, rows: Array) -> Array | None:
        """The second class's share of the votes of the members that missed each of some `rows`."""
        found = self._overlap(data)
        if found is None or found[1] is None or found[1].out_of_bag is None:
            return None
        pool = replace(found[0], out_of_bag=found[1].out_of_bag).take(rows)
        missed, cells = pool.read_out_of_bag(), pool.read()
        if missed is None or missed.sum(axis=0).mean() < _LEAST_OUT_OF_BAG:
            return None
        second = cells == 1 if pool.kind == "votes" else cells[:, :, 1]
        return (second * missed).sum(axis=0) / missed.sum(axis=0).clip(1)

    def _overlap(self, data: Data) -> tuple[Pool, Overlap | None] | None:
        if self.trees is None or self.adapter is None:
            return None
        inputs, target = self.wrapped.transform(data.X), data.target
        try:
            pool = self.adapter.read(inputs)
        except (TypeError, ValueError):  # as with several targets
            return None
        if target is None:
            output = self.output(data.X, inputs)
            target = Target(output if self.classes is None else output.argmax(axis=1), self.classes)
        return pool, self.wrapped.find_overlap(self.adapter, inputs, pool, target, data.X)

    def as_in_training(self, data: Data) -> Any:
        """Its training rows as its steps gave them then, if that was not as they give them now.

        A target encoder hides each row's own label only while it is being fitted.
        """
        if data.target is None or not self.wrapped.steps_saw(data.X, data.target):
            return None
        labels, like = data.target.labels, self.wrapped.transform(data.take(np.arange(2)).X)

        def refitted(X: Any, step: Any) -> Any:
            blank = seeded(step, repeat(0), self.classes is not None)
            return blank.fit_transform(by_name(X, names_of(step)), labels)

        X = attempt(lambda: reduce(refitted, self.wrapped.transformers, data.X))
        return X if X is not None and X.shape[1] == like.shape[1] else None

    @property
    def retrainable(self) -> bool:
        """Whether a clone starts from nothing, and so would not have seen the held-out rows."""
        model = self.wrapped.ensemble
        if self.trees is not None:
            return True
        return type(model).__module__.startswith("sklearn.") and not any(
            isinstance(own, FrozenEstimator) for own in [model, *model.get_params().values()]
        )

    def retrained(self, data: Data, seed: int, n_jobs: int | None) -> Source | None:
        """A twin: a model with the same settings and steps, trained on these rows."""
        assert data.target is not None
        twin = self.wrapped.retrain(data.X, data.target, seed, n_jobs)
        return None if twin is None else Source(twin)

    def around(self, core: Any) -> Any:
        """Its wrappers around another model, less any calibrator, whose work that has learnt."""
        layers, after_calibrator = [], False
        for layer in self.wrapped.layers:
            its_own = after_calibrator and isinstance(layer, FrozenEstimator)
            after_calibrator = isinstance(layer, CalibratedClassifierCV)
            if not (after_calibrator or its_own):
                layers.append(layer)
        return replace(self.wrapped, layers=tuple(layers)).rewrap(core)
