"""Take the students up through the sizes until that stops paying, and then down to one split.

A student that was cut down from a larger one beats one that was only grown.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from skprune._base.clock import Clock
from skprune._base.threads import thread_map
from skprune._base.typing import Array
from skprune._compress import settings
from skprune._compress.builder import Builder, Built
from skprune._compress.evaluator import Evaluator, Score
from skprune._compress.lessons import TransferSet, TransferSets
from skprune._compress.prices import Prices
from skprune._compress.thresholds import AS_IT_IS, Alignment, aligned
from skprune.data.dataset import Data
from skprune.sizing.budget import Budget
from skprune.sizing.safeguards import THRESHOLDS
from skprune.trees.student.model import Student
from skprune.trees.student.search import Search

_FIRST_SIZE, _SMALL_SIZE, _ROWS_PER_NODE = 15, 30, 4
# Growth has stalled once this many steps have gained nothing.
_STALLED, _LEAST_STALLED = 3, (200, 2000)
# These shape the trees at every size, and so are not met by being smaller.
SHAPING = "max_members", "max_features"


class Trial(NamedTuple):
    """How the folds' students did at one size, once they were aligned with the model."""

    score: Score
    alignment: Alignment


@dataclass(frozen=True, eq=False)
class Stage:
    """The model's student at one size.

    `strain` is the student's own: on the thresholds, or in its departure from the model.
    """

    student: Student
    built: Built
    trial: Trial
    strain: float


@dataclass(eq=False)
class Path:
    """`searches` has the model's own first, and then one for each fold."""

    transfers: TransferSets
    searches: list[Search]
    builder: Builder
    evaluator: Evaluator
    budget: Budget
    clock: Clock
    n_jobs: int | None
    students: list[Student] = field(init=False)

    def __post_init__(self) -> None:
        self.students = [search.start() for search in self.searches]

    def ascend(self, most_nodes: float) -> None:
        """Up to about twice the size that the budget is likely to ask for."""
        n_rows = len(self.transfers.main.lesson.weights)
        most = int(max(min(most_nodes, n_rows // _ROWS_PER_NODE), 3))
        size = min(max(_FIRST_SIZE, self.students[0].n_nodes), most)
        clock, trials = self.clock.part(0.3, 0.3), []
        while True:
            self.each(partial(Search.cycle, n_nodes=size))
            if size >= most or clock.expired() or self.students[0].n_nodes < size / 3:
                return
            clock.report(np.log(size) / np.log(most))
            if not self._fits(self.students[0]):
                self.each(partial(Search.cycle, n_nodes=int(size * settings.GROWTH**0.5)))
                return
            trials.append(self._tried())
            if self._large_enough(trials):
                return
            size = min(int(size * settings.GROWTH), most)

    def _large_enough(self, trials: list[Trial]) -> bool:
        """Whether growth has stalled, or the last two sizes are well within any tolerance."""
        evaluator, budget, student = self.evaluator, self.budget, self.students[0]
        excess, error, strain, regret = np.array([own.score for own in trials]).T
        gain = min(regret[:-_STALLED], default=np.inf) - min(regret[-_STALLED:])
        # Labels are noisy, and a limit is there to be used, so those are given more time.
        patient = evaluator.labelled or set(budget.limits) - set(SHAPING)
        if (
            gain < evaluator.negligible(regret[-1])
            and student.n_nodes > _LEAST_STALLED[bool(patient)]
        ):
            return True
        if budget.tolerance is None and budget.limits:
            return False
        unstated = budget.tolerance is None and evaluator.blank.metric == "changed"
        allowed = np.inf if unstated else evaluator.blank.allowance(budget.tolerance)
        good = (evaluator.cautious(excess, error) <= allowed) & (strain <= 1)
        good &= regret <= min(allowed, evaluator.blank.allowance(None)) / 2
        return good[-2:].sum() == 2 and self._stage(student, trials[-1]).strain <= 1

    def narrow(self, prices: Prices) -> None:
        """From here on, each student keeps to the columns that serve it best for their price."""
        tables = [transfer.table for transfer in (self.transfers.main, *self.transfers.trials)]
        by_table = {table: prices.needs(table) for table in set(tables)}
        needs = {own: by_table[table] for own, table in zip(self.searches, tables, strict=True)}
        self.each(lambda own, student: own.narrowed(student, needs[own], prices.costs, prices.most))

    def descend(self) -> list[Stage]:
        """Stages by rising size. One lies just within the limits."""
        clock, stages, within = self.clock.part(0.5, 0.8), [], self._fits(self.students[0])
        size = top = max(self.students[0].n_nodes, 3)
        while True:
            stages.append(self._stage(self.students[0], self._tried()))
            clock.report(1 - np.log(size / 3) / np.log(top))
            if size <= 3:
                return stages[::-1]
            size = min(size, self.students[0].n_nodes)
            rate = settings.SHRINKAGE if size > _SMALL_SIZE else settings.SHRINKAGE**2
            size = max(int(rate * size), 3)
            if not within and (landing := self._landing(int(size * 0.9))):
                size = landing
            self.each(partial(Search.cut if clock.expired() else Search.cycle, n_nodes=size))
            within = within or self._fits(self.students[0])

    def polished(self, stage: Stage) -> Stage:
        """More work on the one size that was chosen."""
        search, most = self.searches[0], stage.built.n_nodes()
        student = search.polished(
            stage.student, settings.POLISHING_CYCLES, self._fits, self.clock.expired
        )
        better = self._stage(student, stage.trial)
        as_safe = better.strain <= max(stage.strain, 1) and better.built.n_nodes() <= max(
            most, self.budget.limits.get("max_nodes", 0)
        )
        return better if as_safe and self.within_limits(better.built) else stage

    def each(self, step: Callable[[Search, Student], Student]) -> None:
        pairs = zip(self.searches, self.students, strict=True)
        self.students = list(thread_map(lambda pair: step(*pair), pairs, self.n_jobs))

    def within_limits(self, built: Built) -> bool:
        limits = {name: most for name, most in self.budget.limits.items() if name not in SHAPING}
        return all(built.size(self.budget, name) <= most for name, most in limits.items())

    def _fits(self, student: Student) -> bool:
        if set(self.budget.limits) <= set(SHAPING):
            return True
        return self.within_limits(
            self.builder.build(self._finished(student), self.transfers.main.lesson)
        )

    def _landing(self, least: int) -> int | None:
        """The most nodes within the limits, if that is at least `least`."""
        cutter, top = self.searches[0].cutter(self.students[0]), self.students[0].n_nodes
        if not self._fits(cutter(least)):
            return None
        sizes = range(least, top, max(top // 200, 1))
        return sizes[
            max(bisect_right(sizes, False, key=lambda n: not self._fits(cutter(n))), 1) - 1
        ]

    def _finished(self, student: Student) -> Student:
        on_grid = self.builder.scale.classifies or "max_flash" in self.budget.limits
        return self.searches[0].finished(student, on_grid)

    def _tried(self) -> Trial:
        scores = self._held_scores()
        alignment = self._alignment(scores, self.transfers.judged)
        output = self.builder.scale.output(alignment.slope * scores + alignment.shift)
        return Trial(self.evaluator.score(output), alignment)

    def _held_scores(self) -> Array:
        """Those of the rows that judge, each from a student that never saw it."""
        transfers = [self.transfers.main, *self.transfers.trials]

        def of_student(at: int) -> Array:
            search, student = self.searches[at], self.students[at]
            student = search.finished(student, False) if search.thins else student
            return student.scores(transfers[at].held)

        judging = range(1, len(transfers)) or [0]
        return np.vstack(list(thread_map(of_student, judging, self.n_jobs)))

    def _alignment(self, scores: Array, rows: Data) -> Alignment:
        if self.builder.scale.link != "sigmoid" or not self.builder.scale.classifies:
            return AS_IT_IS
        own = self.transfers.main.table.source.wrapped.threshold
        thresholds = [*THRESHOLDS, *([] if own is None else [own])]
        slack = settings.SHARE_SLACK * self.evaluator.labelled  # what the labels teach is kept
        return aligned(scores[:, 0], rows.X[:, 1], rows.weights, thresholds, slack)

    def _stage(self, student: Student, trial: Trial) -> Stage:
        main, scale, final = self.transfers.main, self.builder.scale, self._finished(student)
        means = scale.loss.mean(final.scores(main.lesson.columns, routed=True))
        slope, shift, strain = trial.alignment
        # A large student recalls its own rows, so only the folds show where new ones will fall.
        if not self.transfers.recalled(student.n_nodes):
            slope, shift, strain = self._alignment(final.scores(main.held), self.transfers.usual)
        final = final.with_values(slope * final.offset + shift, slope * final.value)
        if not scale.classifies:
            added = _mean_square(means - main.said, main)
            added -= _mean_square(main.lesson.truth - main.said, main)
            strain = added / (settings.MOST_DEPARTURE * main.said.var(axis=0).sum() + 1e-12)
        loss = _mean_square(means - main.lesson.truth, main) * float(np.mean(scale.unit**2))
        return Stage(student, self.builder.build(final, main.lesson, loss), trial, strain)


def _mean_square(gaps: Array, transfer: TransferSet) -> float:
    return float(np.average(np.einsum("ij,ij->i", gaps, gaps), weights=transfer.lesson.weights))
