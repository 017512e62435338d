"""Find rows that can honestly judge a size, and decide how far the labels may be trusted."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skprune._base.typing import Array
from skprune._compress import settings
from skprune._compress.source import Source
from skprune.data.agreement import echoes, label_trust
from skprune.data.class_weights import implied_class_weights
from skprune.data.dataset import Data
from skprune.data.rows import spread_rows
from skprune.data.splitting import Split

# The losses whose best answer is the mean, which is what assistants and calibration aim at.
_OF_THE_MEAN = "log_loss", "exponential", "squared_error", "poisson", "gamma", "tweedie"
_COMPARED_ROWS, _Z_SCORE = 5000, 3.0


@dataclass(frozen=True, eq=False)
class Fold:
    """A model, the rows for its student, and rows that the student never sees, with its output.

    `split` places both among the caller's rows, unless the held rows were given apart.
    """

    source: Source
    fit: Data
    held: Data
    output: Array
    split: Split | None = None


@dataclass(frozen=True, eq=False)
class Trials:
    """The folds, and what they can show.

    Attributes
    ----------
    unseen : bool
        Whether the folds' models never saw their held rows.
    labelled : bool
        Whether the labels judge, as they are of unseen rows and agree with the model.
    of_the_mean : bool
        Whether the model aims at the mean, so that the labels can calibrate it.
    noise : float or None
        The mean squared distance of the model from its twin. None if no twin has shown that these
        labels give this model, and so no assistant may learn from them.
    class_weights : array or None
    """

    folds: list[Fold]
    unseen: bool
    labelled: bool = False
    of_the_mean: bool = False
    noise: Array | None = None
    class_weights: Array | None = None

    def weighted(self, data: Data) -> Data:
        if self.class_weights is None or data.y is None:
            return data
        return replace(data, sample_weight=data.weights * self.class_weights[data.y])

    @property
    def held(self) -> Data:
        """The labels, weights and groups of all the folds' held rows, with `X` their output."""
        rows = [fold.held for fold in self.folds]
        y, weights, groups = (
            None
            if getattr(rows[0], name) is None
            else np.concatenate([getattr(own, name) for own in rows])
            for name in ("y", "sample_weight", "groups")
        )
        output = np.concatenate([fold.output for fold in self.folds])
        return Data(output, y, rows[0].classes, weights, groups)


def plan_trials(
    source: Source,
    data: Data,
    validation: Data | None,
    cv: Any,
    least_held: int,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> Trials:
    splits, seen = _splits(data, cv, least_held, rng), source.saw(data)
    twins, noise = None, None
    if seen is not False and data.y is not None and source.retrainable:
        twins, noise = _twins(
            source, data, splits if validation is None else splits[:1], rng, n_jobs
        )
    if validation is not None:
        trials = Trials([Fold(source, data, validation, source.output(validation.X))], True)
    elif twins is not None:
        trials = Trials(twins, True)
    else:
        whole = np.arange(len(data))
        # Made-up rows will judge, and one fold gives as many of those as are wanted.
        splits = (splits if seen is False or cv != "auto" else splits[:1]) or [Split(whole, whole)]
        trials = Trials([_fold(source, data, split) for split in splits], seen is False)
    return _with_labels(trials, source, noise)


def _splits(data: Data, cv: Any, least_held: int, rng: np.random.Generator) -> list[Split]:
    """By default, only as many folds as it takes to hold out enough rows of each kind."""
    if not isinstance(cv, str):
        return data.folds(cv, rng)
    splits: list[Split] = []
    held = np.zeros(len(data), bool)
    for train, test in data.folds(max(settings.FOLDS, len(data) // settings.MOST_HELD_OUT), rng):
        n_rare = np.inf
        if data.y is not None and data.classes is not None:
            whole = np.isin(data.y[test], data.y[train])  # a class is never held out whole
            train, test = np.union1d(train, test[~whole]), test[whole]
            n_rare = held.sum() - np.bincount(data.y[held], minlength=1).max()
        if held.sum() >= 0.95 * least_held and n_rare >= settings.HELD_OUT_RARE:
            break
        if len(test):
            splits.append(Split(train, test))
            held[test] = True
    return splits


def _fold(source: Source, data: Data, split: Split) -> Fold:
    held = data.take(split.test)
    return Fold(source, data.take(split.train), held, source.output(held.X), split)


def _twins(
    source: Source, data: Data, splits: list[Split], rng: np.random.Generator, n_jobs: int | None
) -> tuple[list[Fold] | None, Array | None]:
    """A fold with a twin for each split and their distance from the model, if they are like it."""
    folds, gaps = [], []
    for split in splits:
        twin = source.retrained(data.take(split.train), int(rng.integers(2**31)), n_jobs)
        if twin is None or not np.array_equal(np.asarray(twin.classes), np.asarray(source.classes)):
            return None, None
        folds.append(_fold(twin, data, split))
        gaps.append(_likeness(source, folds[-1], len(data)))
    if not folds or np.mean([unlike for unlike, _ in gaps]) > 1:
        return None, None
    return folds, np.mean([noise for _, noise in gaps], axis=0)


def _likeness(source: Source, fold: Fold, n_rows: int) -> tuple[float, Array]:
    """How unlike the model a twin is, as a share of what chance allows, and their distance.

    The same learner on most of the same rows has about the same size, fits those rows about as
    closely, and predicts the same on average. Other settings, lost weights, an offset or another
    loss each break one of these.
    """
    fit = fold.fit.take(spread_rows(fold.fit.y, _COMPARED_ROWS)[0])
    own, twins = (each.output(fit.X) for each in (source, fold.source))
    errors = _errors(own, fit), _errors(twins, fit), _errors(fold.output, fold.held)
    model_in, twin_in, twin_out = (
        np.average((each**2).sum(axis=1), weights=rows.weights)
        for each, rows in zip(errors, (fit, fit, fold.held), strict=True)
    )
    share, n_held = len(fold.fit) / n_rows, len(fold.held)
    doubt = 2 * (errors[2] ** 2).sum(axis=1).std() / np.sqrt(n_held)
    # With more rows, the model recalls each a little less: by at most their share of the optimism.
    optimism = max(twin_out - twin_in, 0) + doubt
    room = 1.5 * (1 - share) * optimism * (1 if model_in > twin_in else 0.5) + 0.03 * twin_out
    shift = np.average(errors[0] - errors[1], axis=0, weights=fit.weights)
    chance = _Z_SCORE**2 * twin_out * (1 - share) / len(fold.fit) + 1e-4 * own.var(axis=0).sum()
    sizes = 0.0
    if source.trees is not None and fold.source.trees is not None:
        sizes = np.log(fold.source.trees.n_nodes / source.trees.n_nodes / np.sqrt(share))
    unlike = max(
        abs(model_in - twin_in) / (room + 1e-300),
        np.sqrt(shift @ shift / (chance + 1e-300)),
        abs(sizes) / (np.log(1.3) - np.log(share) / 2 + 1 / np.sqrt(n_rows)),
    )
    return float(unlike), np.average((errors[0] - errors[1]) ** 2, axis=0, weights=fit.weights)


def _errors(output: Array, data: Data) -> Array:
    assert data.y is not None
    if data.classes is None:
        return (output - data.y)[:, None]
    return output - (data.y[:, None] == np.arange(len(data.classes)))


def _with_labels(trials: Trials, source: Source, noise: Array | None) -> Trials:
    """Let the labels judge, if the held rows are new to the model and it is right on average."""
    held, adapter = trials.held, source.adapter
    if not trials.unseen or held.y is None or held.target is None:
        return trials
    if noise is None and echoes(held.X, held.y):
        return trials
    loss_name = None if adapter is None or source.trees is None else adapter.loss_name
    if held.classes is None and loss_name not in (*_OF_THE_MEAN, None):
        return replace(trials, labelled=adapter is not None and adapter.objective is not None)
    if held.classes is not None:
        stated = None if adapter is None else adapter.class_weights(held.target)
        found = implied_class_weights(held.X, held.y, held.weights, stated)
        trials = replace(trials, class_weights=found)
    # A twin vouches for the labels, but not that a loss we cannot name aims at their mean.
    unproven = noise is None or (held.classes is None and loss_name is None)
    if unproven and label_trust(held.X, held.y, trials.weighted(held).weights) < 0.5:
        return replace(trials, class_weights=None)
    return replace(trials, labelled=True, of_the_mean=True, noise=noise)
