"""The object that `skprune.compile` returns."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from joblib import effective_n_jobs

from skprune._base.threads import thread_map
from skprune._base.typing import Array
from skprune.codegen.compiled import stored
from skprune.codegen.compiled.plans import Plans
from skprune.codegen.compiled.rows import Reader
from skprune.codegen.compiled.slices import BLOCK
from skprune.codegen.compiled.stages import runner, whole
from skprune.trees.columns import Column
from skprune.trees.program import Program

#: The most work in one call of a kernel, in cycles: Ctrl-C waits for it.
_MOST_CYCLES = 2e8
#: The least work that pays for starting a thread.
_LEAST_CYCLES = 1e6
#: The most cells that are converted at once.
_MOST_CELLS = 2**21

Method = Callable[[Any], Array]


class CompiledModel:
    """A tree model that predicts quickly. Make one with `skprune.compile`.

    Its methods take an array, a pandas or Polars frame, one row as a dict, or a list of rows, and
    return a NumPy array with an entry for each row. It can be pickled, and shared between threads.

    Attributes
    ----------
    classes_ : array
        For a classifier.
    n_features_in_ : int
    feature_names_in_ : array of str
        If the model was trained with column names.
    n_jobs : int or None
        The threads that share a long table.
    """

    def __init__(
        self, programs: Mapping[str, Program], absent: float | None = 0.0, n_jobs: int | None = None
    ) -> None:
        """`programs` are named "predict" and "decision_function".

        One whose name ends in "32" stands in for float32 rows. `absent` is as for `Reader`.
        """
        self._programs, self._absent, self.n_jobs = dict(programs), absent, n_jobs
        self._plans: dict[tuple[str, Any], Plans] = {}
        program = programs["predict"]
        self.n_features_in_ = program.n_features
        if program.classes is not None:
            self.classes_ = program.classes.copy()
        if program.feature_names is not None:
            self.feature_names_in_ = np.array(program.feature_names, object)
        self._plans_for("predict", np.float64)

    # Methods are closures: a row takes well under a microsecond, so each look-up would show.
    @cached_property
    def predict(self) -> Method:
        """``predict(X)``: the model's labels, or its values."""
        program = self._programs["predict"]
        if program.classes is None:
            return self._method("predict", "outputs")
        if program.classes.ndim == 1 and program.threshold is None:
            best, label = self._method("predict", "best"), program.classes.take
            return lambda X: label(best(X))
        outputs = self._method("predict", "outputs")
        return lambda X: program.labels(outputs(X).reshape(-1, program.n_outputs))

    @cached_property
    def predict_proba(self) -> Method:
        """``predict_proba(X)``: a classifier's probabilities, of shape (rows, classes)."""
        if not self._programs["predict"].gives_probabilities:
            raise AttributeError("This model gives no probabilities. Use predict.")
        return self._method("predict", "outputs")

    @cached_property
    def decision_function(self) -> Method:
        """``decision_function(X)``: the model's own, if it has one."""
        if "decision_function" not in self._programs:
            raise AttributeError("This model has no decision_function.")
        return self._method("decision_function", "outputs")

    @property
    def used_columns(self) -> list[Column]:
        """The columns that are read. A frame or a dict may lack the others."""
        program = self._programs["predict"]
        return [program.columns[index] for index in program.features]

    def __repr__(self) -> str:
        trees = [part.trees for part in self._programs["predict"].parts]
        n_trees, n_nodes = sum(own.n_trees for own in trees), sum(own.n_nodes for own in trees)
        return f"<CompiledModel: {n_trees:,} trees, {n_nodes:,} nodes>"

    def __reduce__(self) -> tuple[Any, ...]:
        return load, (stored.write(self._programs, self._absent, self.n_jobs),)

    def _plans_for(self, name: str, dtype: Any) -> Plans:
        if (name, dtype) not in self._plans:
            own = self._programs.get(f"{name}32") if dtype == np.float32 else None
            # If two threads race, both go on with the plans that are kept.
            self._plans.setdefault((name, dtype), Plans(own or self._programs[name], dtype))
        return self._plans[name, dtype]

    def _method(self, name: str, output: str) -> Method:
        program = self._programs[name]
        reader, width = Reader(program, self._absent), program.n_features
        run, empty, ndarray = runner(), np.empty, np.ndarray
        tail = (program.n_outputs,) if output == "outputs" and program.n_outputs > 1 else ()
        out_type = np.dtype(np.intp if output == "best" else np.float64)
        float64, one_row, one_output = np.dtype(np.float64), (1, width), (1, *tail)
        # For each type of rows met so far: its two plans' addresses, and their limits in rows.
        ready: dict[np.dtype, tuple[int, int, int, int]] = {}

        def prepare(dtype: Any) -> tuple[int, int, int, int]:
            plans = self._plans_for(name, dtype)
            addresses = plans.by_row[output].address, plans.by_block[output].address
            ready[np.dtype(dtype)] = *addresses, plans.few_rows, int(_LEAST_CYCLES / plans.cycles)
            return ready[np.dtype(dtype)]

        def method(X: Any) -> Array:
            if type(X) is ndarray and not has_text:
                own, shape = ready.get(X.dtype), X.shape
                if own is not None and shape == one_row:
                    out = empty(one_output, out_type)
                    if not run(own[0], id(X), id(out)):
                        return out
                elif own is not None and shape[1:] == (width,) and shape[0] <= own[3]:
                    out = empty((shape[0], *tail), out_type)
                    if not run(own[shape[0] > own[2]], id(X), id(out)):
                        return out
            elif type(X) is dict and float64 in ready and reader.is_row(X):
                row, out = reader.one_row(X), empty(one_output, out_type)
                if not run(ready[float64][0], id(row), id(out)):
                    return out
            return in_pieces(X)

        def in_pieces(X: Any) -> Array:
            table = reader.table(X)
            own, out = prepare(table.dtype), empty((table.n_rows, *tail), out_type)

            def work(start: int) -> None:
                end = min(start + size, table.n_rows)
                rows, piece = table.read(start, end), out[start:end]
                if rows.shape != (len(piece), width) or rows.dtype != table.dtype:
                    raise ValueError("X changed while it was being read.")
                if run(own[len(rows) > own[2]], id(rows), id(piece)):
                    raise reader.refusal(rows, start)

            cycles = self._plans_for(name, table.dtype).cycles
            n_threads = effective_n_jobs(self.n_jobs) if table.n_rows > 2 * own[3] else 1
            most = min(_MOST_CYCLES / cycles, _MOST_CELLS / width if table.copies else np.inf)
            n_pieces = whole(int(table.n_rows / most) + 1, n_threads)
            size = whole(table.n_rows // n_pieces + 1, BLOCK if most >= BLOCK else 1)
            starts = range(0, table.n_rows, size)
            if n_threads == 1 or len(starts) == 1:
                for start in starts:
                    work(start)
            else:
                list(thread_map(work, starts, n_threads))
            return out

        has_text = reader.has_text
        return method


def load(state: dict[str, Any]) -> CompiledModel:
    """Pickles name this function, so it must keep its name and its place."""
    return CompiledModel(*stored.read(state))
