"""Ask one model for its size, speed and predictions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from time import perf_counter
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import is_classifier
from sklearn.ensemble import IsolationForest

from skprune._base.typing import Array
from skprune.codegen.c import flash_bytes
from skprune.codegen.compiled.predictor import CompiledModel
from skprune.codegen.compiled.timing import time_compiled
from skprune.data.labels import encode
from skprune.data.rows import take_rows
from skprune.data.target import Target
from skprune.models import Adapter, PerTarget, Predictor, Unwrapped, adapt, per_target, unwrap
from skprune.models.base import pickled_size
from skprune.models.inputs import names_of, stored_names
from skprune.models.members import was_trained_on
from skprune.models.programs.reading import read_program
from skprune.reporting.measures import Measures
from skprune.reporting.scores import Output
from skprune.trees.program import Program

_TIMING_SECONDS, _MOST_TIMINGS = 0.5, 7


def time_call(call: Callable[[], Any]) -> tuple[float, Any]:
    """The fastest of a few calls, in seconds, and what the call returns."""
    seconds: list[float] = []
    while len(seconds) < _MOST_TIMINGS and sum(seconds) < _TIMING_SECONDS:
        start = perf_counter()
        outcome = call()
        seconds.append(perf_counter() - start)
    return min(seconds), outcome


class Subject:
    """Any model that predicts. It is read once, which for a large booster takes a second.

    Attributes
    ----------
    wrapped : Unwrapped
    adapter : Adapter or None
        Of the ensemble inside the wrappers, if it is of a family that skprune reads.
    parts : PerTarget or None
        Where it has a model for each target or class.
    """

    def __init__(self, model: Any) -> None:
        self.model, self.wrapped = model, Unwrapped(model)
        self.adapter: Adapter | None = None
        self.parts: PerTarget | None = None
        try:
            self.wrapped = unwrap(model)
            self.parts = per_target(model)
            self.adapter = adapt(self.wrapped.ensemble)
        except (TypeError, ValueError):  # a model that cannot be taken apart can still be asked
            pass

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor(self.model)

    def count_parts(self) -> tuple[int | None, int | None]:
        """The members and nodes, counting the forest of each of a calibrator's folds."""
        if self.adapter is not None:
            return self.adapter.n_members, self.adapter.n_nodes()
        if self.parts is None:
            return None, None
        counts = zip(*(Subject(part).count_parts() for part in self.parts.models), strict=True)
        members, nodes = (None if None in own else sum(own) for own in counts)
        return members, nodes

    def was_trained_on(self, X: Any, targets: Sequence[Target]) -> bool:
        """Whether the model's own records show that it was. Many models keep none."""
        target = targets[0]
        try:
            if self.parts is not None:
                first = self.parts.models[0]
                if len(targets) == 1 and target.classes is not None:  # one class against the rest
                    label = len(target.classes) == 2
                    target = Target((target.values == label) * 1, np.arange(2))
                return Subject(first).was_trained_on(self.parts.transform(X), [target])
            if self.adapter is None:
                return len(targets) == 1 and was_trained_on(self.model, X, target)
            if self.adapter.classes is None:
                values = np.column_stack([own.values for own in targets]).astype(np.float64)
                inner = self.wrapped.inner_target(values if len(targets) > 1 else values[:, 0])
                weights = target.sample_weight
                weights = None if weights is None else weights.repeat(len(targets))
                target = Target(np.ravel(inner), None, weights)
            rows = self.wrapped.transform(X)
            pool = self.adapter.read(rows)
        except (TypeError, ValueError):  # its members cannot be read apart
            return False
        return self.wrapped.find_overlap(self.adapter, rows, pool, target, raw=X) is not None

    def measure(self, X: Any) -> tuple[Measures, list[Output]]:
        """The measures that need no labels, and the output for each target."""
        predict = self.predictor.predict
        seconds, predicted = time_call(partial(predict, X))
        row_seconds, _ = time_call(partial(predict, take_rows(X, slice(1))))
        sizes = *self.count_parts(), _size_if_any(self.model)
        measures = Measures(*sizes, seconds, row_seconds=row_seconds, **self._as_program(X))
        return measures, self._outputs(X, predicted)

    def program(self, dtype: str, **options: Any) -> Program | None:
        """None if it cannot be exported."""
        try:
            return read_program(self.model, dtype, hashes=True, **options)
        except (TypeError, ValueError):
            return None

    def features(self, program: Program | None) -> list[Any]:
        """The columns that its program reads or, if it has none, all: names, or else indices."""
        if program is None:
            names = stored_names(self.model) or names_of(self.model)
            return list(names or range(getattr(self.model, "n_features_in_", 0)))
        return program.needed

    def _as_program(self, X: Any) -> dict[str, Any]:
        """What it would cost once compiled or exported, if it can be."""
        program, found = self.program("float64", sparse=issparse(X)), dict[str, Any]()
        if program is None:
            return found
        found |= {"features": len(program.features), "feature_list": program.needed}
        if (exported := self.program("float32", checked=False, sparse=issparse(X))) is not None:
            found["flash_bytes"] = flash_bytes(exported)
        with suppress(TypeError, ValueError):  # rows in a form that only the model itself takes
            # This comes first, as it loads the kernels.
            found["compiled_row_seconds"] = time_compiled(program, X).one_row
            predict = CompiledModel({"predict": program}).predict
            found["compiled_seconds"] = time_call(partial(predict, X))[0]
        return found

    def _outputs(self, X: Any, predicted: Array) -> list[Output]:
        predictor, classes = self.predictor, self.predictor.classes
        if predicted.ndim == 1 and classes is not None:
            probabilities = predictor.output(X) if predictor.has_probabilities else None
            return [Output(encode("The prediction", predicted, classes), classes, probabilities)]
        model, sides = predictor.model, np.array([-1, 1])
        if isinstance(self.wrapped.ensemble, IsolationForest):
            return [Output((predicted > 0) * 1, sides, scores=predictor.output(X))]
        if predicted.ndim == 1 or not (hasattr(model, "__sklearn_tags__") and is_classifier(model)):
            return [Output(own) for own in predicted.reshape(len(predicted), -1).T.astype(float)]
        # Each target has its own classes and probabilities or, if multi-label, just one column.
        n_targets = predicted.shape[1]
        each = model.classes_ if isinstance(model.classes_, list) else [np.arange(2)] * n_targets
        chances = model.predict_proba(X) if hasattr(model, "predict_proba") else [None] * n_targets
        if isinstance(chances, np.ndarray):
            chances = [np.column_stack([1 - own, own]) for own in chances.T]
        return [
            Output(
                encode("The prediction", labels, np.asarray(own)), np.asarray(own), probabilities
            )
            for labels, own, probabilities in zip(predicted.T, each, chances, strict=True)
        ]


def _size_if_any(model: Any) -> int | None:
    try:
        return pickled_size(model)
    except Exception:  # pickle raises errors of many kinds, as for a lambda or an open session
        return None
