"""Decide which rows each model is refitted on, and which rows judge it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skprune._base.typing import Array
from skprune._compress.judging import Judge, implied_class_weights, temperature
from skprune._compress.mixing import mixed_rows
from skprune._compress.reference import Reference
from skprune._compress.twin import grow_twin
from skprune.data.rows import take_rows
from skprune.data.splitting import make_folds
from skprune.data.target import Target
from skprune.trees.refit import Rows, Steps

_FOLDS = 4
# Folds are tried until this many rows were held out. Each one costs a path, and perhaps a twin.
_WANTED_HELD_OUT, _MOST_HELD_OUT = 1000, 20_000
_LEAST_MIXED, _MIXED_PER_ROW = 4000, 8
# Labels are this unsure, so that rows that are easy to get right keep some say.
_SMOOTHING = 0.02
# A twin with under this share of the model's nodes, or over its inverse, is another kind of model.
_LEAST_LIKENESS = 0.4
# A class is rare below this share of an even split.
_RARE = 0.25
# The share of its own steps that a model is shrunk towards, with its training rows and without.
_TRUST, _TRUST_WITHOUT_ROWS = 0.25, 1.0


@dataclass(frozen=True, eq=False)
class Labelled:
    """Rows as the ensemble takes them, and their truth."""

    X: Any
    target: Target

    def take(self, rows: Array) -> Labelled:
        return Labelled(take_rows(self.X, rows), self.target.take(rows))


@dataclass(eq=False)
class Track:
    """One model on its way down the path.

    The first `n_labelled` of `rows` hold true labels, and the rest the reference's predictions.
    """

    steps: Steps
    rows: Rows
    n_labelled: int
    held: list[Rows]

    def cut(self, most_nodes: int, most_members: int, whole: bool) -> None:
        self.steps, (self.rows, *self.held) = self.steps.cut(
            most_nodes, most_members, whole, self.rows, *self.held
        )

    def refitted(self, penalty: float, teaching: float, iterations: int) -> Steps:
        """A new fit, in which the reference's predictions weigh `teaching` times as much."""
        weights = self.rows.weights.copy()
        weights[self.n_labelled :] *= teaching
        return self.steps.refit(replace(self.rows, weights=weights), penalty, iterations)


@dataclass(frozen=True, eq=False)
class Course:
    """The track of the model itself, and the trial tracks whose held-out rows `judge` has."""

    main: Track
    trials: list[Track]
    judge: Judge
    weighted: bool


@dataclass(frozen=True, eq=False)
class _Trial:
    reference: Reference
    fit: Labelled
    held: Labelled


@dataclass(frozen=True, eq=False)
class Planner:
    """Lays out the course.

    Attributes
    ----------
    whole_training_set : bool
        Whether `rows` hold all that the model learnt from. If not, it has more to teach.
    seen : bool
        Whether the model was trained on any of them.
    imitates : bool
        Whether to follow the model's predictions, and not the labels.
    recalibrated : bool
        Whether a calibrator around the model takes out any class weights.
    """

    reference: Reference
    rows: Labelled
    validation: Labelled | None
    groups: Any
    seen: bool
    whole_training_set: bool
    imitates: bool
    recalibrated: bool
    rng: np.random.Generator

    def course(self, n_jobs: int | None) -> Course:
        trials = None if self.imitates else self._honest_trials(n_jobs)
        if trials is None:
            return self._imitation()
        loss, scale = self.reference.scale.loss, self.reference.scale
        leaves = [trial.reference.leaves(trial.held.X) for trial in trials]
        scores = np.vstack([t.reference.scores(own) for t, own in zip(trials, leaves, strict=True)])
        truth = np.vstack([scale.truth(trial.held.target) for trial in trials])
        weights = np.concatenate([trial.held.target.weights for trial in trials])
        weights = weights / weights.mean()

        teacher = _Teacher()
        if loss.classifies:
            labels = loss.full(truth).argmax(axis=1)
            if self.recalibrated:
                # Sharpened first, since flat probabilities would look like balancing weights.
                factor = temperature(loss, scores, truth, weights)
                tilt = implied_class_weights(loss.full(loss.mean(scores * factor)), labels, weights)
                teacher = _Teacher(shift=-self._as_scores(tilt) / factor)
            else:
                tilt = implied_class_weights(self.reference.probabilities(scores), labels, weights)
                if (tilt != 1).any():
                    teacher, weights = _Teacher(class_weights=tilt), weights * tilt[labels]
            factor = temperature(loss, scores + teacher.shift, truth, weights)
            teacher = replace(teacher, factor=factor)
        judge = Judge(loss, truth, weights, loss.mean(teacher.adjusted(scores)), imitates=False)
        tracks = [
            self._track(trial.reference, trial.fit, teacher, own)
            for trial, own in zip(trials, leaves, strict=True)
        ]
        main = self._track(self.reference, self.rows, teacher)
        return Course(main, tracks, judge, weighted=teacher.class_weights is not None)

    def _as_scores(self, class_weights: Array) -> Array:
        loss = self.reference.scale.loss
        shares = np.zeros(loss.columns, np.float32)
        shares[: loss.n_outputs] = (class_weights / class_weights.sum())[-loss.n_outputs :]
        return loss.scores(shares)

    def _splits(self) -> list[tuple[Labelled, Labelled]]:
        """Rows to fit on and rows to hold out, for as many folds as are needed."""
        target, splits, n_held = self.rows.target, [], 0
        n_folds = max(_FOLDS, -(-len(target) // _MOST_HELD_OUT))
        labels = None if target.classes is None else target.values
        for _, held in make_folds(n_folds, len(target), self.rng, labels, self.groups):
            if target.classes is not None:  # a class is never held out whole
                held = held[np.isin(target.values[held], np.delete(target.values, held))]
            if len(held) and n_held < 0.95 * _WANTED_HELD_OUT:
                fit = np.delete(np.arange(len(target)), held)
                splits.append((self.rows.take(fit), self.rows.take(held)))
                n_held += len(held)
        return splits

    def _honest_trials(self, n_jobs: int | None) -> list[_Trial] | None:
        """Models with labelled rows that they never saw, or None if there is no way to have any."""
        if self.validation is not None:
            return [_Trial(self.reference, self.rows, self.validation)]
        if not self.seen:
            return [_Trial(self.reference, *split) for split in self._splits()] or None
        if not self.whole_training_set:
            return None
        trials = []
        for fit, held in self._splits():
            seed = int(self.rng.integers(2**31))
            twin = grow_twin(self.reference.adapter, fit.X, fit.target, seed, n_jobs)
            if twin is None:
                return None
            trees = twin.read_trees()
            likeness = trees.n_nodes / self.reference.trees.n_nodes
            if not _LEAST_LIKENESS < likeness < 1 / _LEAST_LIKENESS or (trees.left < 0).all():
                return None
            trials.append(_Trial(Reference(twin, trees, self.reference.scale), fit, held))
        return trials or None

    def _imitation(self) -> Course:
        """Follow the model, and judge by how far the result strays from it on mixed rows."""
        if self.recalibrated:
            raise ValueError(
                "X holds rows that this calibrated model was trained on, and no model like it can "
                "be trained on them. Pass rows that it has not seen, as X or as validation=."
            )
        reference, loss = self.reference, self.reference.scale.loss
        fit, held = next(iter(self._splits()), (self.rows, self.rows))
        count = max(_WANTED_HELD_OUT, len(held.target))
        X = mixed_rows(held.X, reference.leaves(held.X), held.target.weights, count, self.rng)
        leaves = reference.leaves(X)
        means = loss.mean(reference.scores(leaves))
        judge = Judge(loss, means, np.ones(count), means, imitates=True)
        trial = self._track(reference, fit, _Teacher(), leaves, labelled=False)
        main = self._track(reference, self.rows, _Teacher(), labelled=False)
        return Course(main, [trial], judge, weighted=False)

    def _track(
        self,
        reference: Reference,
        fit: Labelled,
        teacher: _Teacher,
        held: Array | None = None,
        labelled: bool = True,
    ) -> Track:
        loss, target = reference.scale.loss, fit.target
        leaves, weights = reference.leaves(fit.X), target.weights
        if teacher.class_weights is not None:
            weights = weights * teacher.class_weights[target.values]
        weights = weights / weights.mean()
        truth = reference.scale.truth(target)
        mean = np.average(truth, axis=0, weights=weights).astype(np.float32)
        if not labelled:
            truth = loss.mean(reference.scores(leaves))
        elif loss.classifies:
            truth += _SMOOTHING * (mean - truth)

        taught = not (labelled and self.whole_training_set)
        if taught:
            count = max(len(target), min(_LEAST_MIXED, _MIXED_PER_ROW * len(target)))
            mixed = reference.leaves(mixed_rows(fit.X, leaves, weights, count, self.rng))
            leaves = np.hstack([leaves, mixed])
            truth = np.vstack([truth, loss.mean(teacher.adjusted(reference.scores(mixed)))])
            weights = np.append(weights, np.ones(count))
        rows = Rows(leaves, truth, weights.astype(np.float32))

        importance = np.ones(loss.n_outputs)
        if loss.link == "softmax":
            shares = mean[: loss.n_outputs]
            importance = np.where(shares > 0, _RARE / loss.n_outputs / shares.clip(1e-9), 1).clip(1)
        trust = _TRUST_WITHOUT_ROWS if taught else _TRUST
        steps = Steps.of(reference.summed(), loss, rows, importance, trust)
        if held is None:
            return Track(steps, rows, len(target), [])
        blank = np.zeros((held.shape[1], loss.columns), np.float32)
        return Track(steps, rows, len(target), [Rows(held, blank, blank[:, 0])])


@dataclass(frozen=True, eq=False)
class _Teacher:
    """What held-out rows showed of the reference: its class weights, and how to calibrate it."""

    class_weights: Array | None = None
    shift: Array | float = 0.0
    factor: float = 1.0

    def adjusted(self, scores: Array) -> Array:
        return (scores + self.shift) * self.factor
