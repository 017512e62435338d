"""Cut and refit in turn, from the whole model down to one split, tuning along the way."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import count
from math import ceil

import numpy as np

from skprune._base.clock import Clock
from skprune._base.threads import thread_map
from skprune._base.typing import Array
from skprune._compress.judging import Verdict
from skprune._compress.tracks import Course, Track
from skprune.trees.flat import Trees
from skprune.trees.refit import Steps

_FIRST_SHARE = 0.45
# The part of the nodes that a cut keeps, at some shares of the full size. Cuts are gentlest where
# every split has come to matter, and coarse again at sizes that are of little use.
_SHARES, _RATES = (1 / 1000, 1 / 120, 1 / 25, 1 / 3), (0.55, 0.85, 0.85, 0.62)
_LEAST_TUNED_SHARE = 1 / 400
_MEMBER_RATE = 0.6
_ITERATIONS, _TRIAL_ITERATIONS = 8, 5
# The best penalty falls about as this power of the number of nodes.
_PENALTY_POWER = 0.6
# The penalty of a model with 100 trees that explains half of the variance, at a tenth of its size.
_PENALTY = {"identity": 80.0, "exp": 50.0, "sigmoid": 15.0, "softmax": 15.0}
_PROBE = 2.0
# A low penalty looks better at once than it turns out, as its noisy steps mislead later cuts. So
# the penalty leans upwards by this many standard errors, and keeps near its first guess.
_LEAN, _LEAST_TURN, _MOST_TURN = 1.0, 0.5, 30.0


@dataclass(frozen=True, eq=False)
class Stage:
    """One size of the model, whose `trees` hold calibrated scores on the refit's scale."""

    trees: Trees
    verdict: Verdict
    fit_loss: float
    penalty: float


@dataclass(eq=False)
class Path:
    """The trial tracks are cut to the same share of their nodes as the model, in step with it."""

    course: Course
    whole_trees: bool
    n_jobs: int | None
    # The penalty, as it would be at a tenth of the nodes, and the weight of the mixed rows.
    knobs: Array = field(init=False)
    guess: Array = field(init=False)

    def __post_init__(self) -> None:
        judge, n_trees = self.course.judge, self.course.main.steps.trees.n_trees
        unexplained = float(np.clip(judge.unexplained, 0.03, 0.95))
        penalty = _PENALTY[judge.loss.link] * unexplained / (1 - unexplained)
        penalty *= min(1.0, 3 / judge.loss.n_outputs) ** 0.6  # many classes share the rows
        self.knobs = self.guess = np.array([penalty * min(n_trees / 100, 3), 1.0])

    def stages(
        self, most_nodes: int | None, most_members: int | None, clock: Clock
    ) -> Iterator[Stage]:
        """Ever smaller models. The path passes just under `most_nodes`, and keeps few members."""
        main, trials = self.course.main, self.course.trials
        tracks = [main, *trials]
        full = [track.steps.trees.n_nodes for track in tracks]
        taught = main.n_labelled < len(main.rows.weights) and not self.course.judge.imitates
        nodes, members = int(_FIRST_SHARE * full[0]), _count_members(main.steps)
        for index in count():
            if most_members is not None and members > most_members:
                members = max(most_members, int(_MEMBER_RATE * members))
            before = main.steps.trees.n_nodes
            if most_nodes is not None and 0.92 * nodes < most_nodes < before:
                nodes = most_nodes
            main.cut(nodes, members, self.whole_trees)
            size = main.steps.trees.n_nodes
            if index and size == before and size > nodes:
                return
            share = size / full[0]
            for trial, own in zip(trials, full[1:], strict=True):
                trial.cut(ceil(share * own), members, self.whole_trees)

            decay = (10 * share) ** _PENALTY_POWER
            if index == 0:
                self._refit_trials([self.knobs], decay)  # so that probes start near their optimum
                scores = self._probe(0, decay, _PROBE**1.5)
            elif index % 3 == 0 and share > _LEAST_TUNED_SHARE:
                scores = self._probe(0, decay, _PROBE)
            elif taught and index % 3 == 1 and share > _LEAST_TUNED_SHARE:
                scores = self._probe(1, decay, _PROBE)
            else:
                scores = self._refit_trials([self.knobs], decay)[0]
            if index == 0 and taught:
                scores = self._probe(1, decay, _PROBE**1.5)
            penalty, teaching = self.knobs[0] * decay, self.knobs[1]
            main.steps = main.refitted(penalty, teaching, _ITERATIONS * (1 if index else 2))
            yield self._stage(self.course.judge.verdict(scores), penalty)

            clock.report(1 - np.log(size) / np.log(full[0]))
            if most_members is None or _count_members(main.steps) <= most_members:
                nodes = int(size * np.interp(np.log(share), np.log(_SHARES), _RATES))

    def _refit_trials(self, settings: list[Array], decay: float) -> list[Array]:
        """The held-out scores under each setting. The trials go on from the mean of their fits."""

        def refit(job: tuple[Track, Array]) -> tuple[Steps, Array]:
            trial, (penalty, teaching) = job
            steps = trial.refitted(penalty * decay, teaching, _TRIAL_ITERATIONS)
            return steps, steps.scores(trial.held[0])

        trials = self.course.trials
        jobs = [(trial, knobs) for knobs in settings for trial in trials]
        fits = list(thread_map(refit, jobs, self.n_jobs))
        for index, trial in enumerate(trials):
            trial.steps = fits[index][0].halfway_to(fits[index - len(trials)][0])
        starts = range(0, len(fits), len(trials))
        return [np.vstack([own for _, own in fits[at : at + len(trials)]]) for at in starts]

    def _probe(self, knob: int, decay: float, reach: float) -> Array:
        """Try a knob lower and higher, and turn it as far as the evidence is clear."""
        turn = np.where(np.arange(2) == knob, reach, 1.0)
        lower, higher = self._refit_trials([self.knobs / turn, self.knobs * turn], decay)
        evidence = self.course.judge.preference(lower, higher) + _LEAN * (knob == 0)
        self.knobs = self.knobs * turn ** np.clip(evidence / 2, -1, 1)
        self.knobs = self.knobs.clip(
            self.guess * [_LEAST_TURN, 1 / _MOST_TURN], self.guess * _MOST_TURN
        )
        return (lower + higher) / 2

    def _stage(self, verdict: Verdict, penalty: float) -> Stage:
        main, judge = self.course.main, self.course.judge
        steps, rows, loss = main.steps, main.rows, judge.loss
        baseline = loss.scores(np.average(rows.truth, 0, rows.weights).astype(np.float32))
        gaps = loss.full(loss.mean(steps.scores(rows))) - loss.full(rows.truth)
        fit_loss = np.average(np.einsum("ij,ij->i", gaps, gaps), weights=rows.weights)
        value = steps.node_values(steps.steps)[:, : loss.n_outputs] * verdict.sharpness
        offset = (baseline + verdict.sharpness * (steps.offset - baseline))[: loss.n_outputs]
        trees = replace(steps.trees, value=value, offset=offset.astype(np.float64))
        return Stage(trees, verdict, float(fit_loss), float(penalty))


def _count_members(steps: Steps) -> int:
    return len(np.unique(steps.trees.member))
