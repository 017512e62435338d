"""Have the teacher label real and made-up rows, for the model's student and for each fold's."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from skprune._base.threads import thread_map
from skprune._base.typing import Array
from skprune._compress import settings
from skprune._compress.made_up import made_up
from skprune._compress.scale import Scale
from skprune._compress.table import Table, joined
from skprune._compress.teacher import Blend, Panel, labelled
from skprune._compress.trials import Trials
from skprune.data.dataset import Data
from skprune.losses.smooth import LOGISTIC
from skprune.trees.student.model import Lesson

# With more real rows than this for each node, a student treats them as it would new ones.
_ROWS_FORGOTTEN = 10
_LEAST_JUDGING, _MOST_OUT_OF_BAG = 4000, 10_000


@dataclass(frozen=True, eq=False)
class TransferSet:
    """One student's lesson, and its bins of the rows that judge it.

    Attributes
    ----------
    said : array
        The model's own output for the lesson's rows, as a student's truth.
    """

    table: Table
    lesson: Lesson
    said: Array
    held: Array


@dataclass(frozen=True, eq=False)
class TransferSets:
    """The model's own set, and those of the folds, whose `held` rows make up `judged`.

    Attributes
    ----------
    trials : list of TransferSet
        Empty if the model's own student never sees the rows that judge it.
    judged : Data
        With the output of each fold's model as `X`.
    usual : Data
        What the model would say of the rows in `main.held` if they were new to it, as `X`.
    n_fitted : float
        The real rows in the main lesson, or infinity if those in `main.held` are not among them.
    """

    main: TransferSet
    trials: list[TransferSet]
    judged: Data
    usual: Data
    n_fitted: float

    def recalled(self, n_nodes: int) -> bool:
        """Whether the model's own student, at this size, knows the rows in `main.held`."""
        return n_nodes * _ROWS_FORGOTTEN > self.n_fitted


@dataclass(frozen=True, eq=False)
class _Rows:
    """Binned rows, in random order, with the model's output and a panel trained on them."""

    table: Table
    data: Data
    columns: Array
    output: Array
    panel: Panel


def prepare(
    table: Table,
    scale: Scale,
    data: Data,
    trials: Trials,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> TransferSets:
    folds = [fold for fold in trials.folds if fold.split is not None]
    owners = [(table, data), *((table.like(fold.source, fold.fit.X), fold.fit) for fold in folds)]
    rngs = rng.spawn(len(owners))

    def read(index: int) -> _Rows:
        own, rows = owners[index]
        rows = rows.take(rngs[index].permutation(len(rows))[: settings.MOST_REAL_ROWS])
        (columns, output), panel = own.read(rows.X), Panel(own, scale)
        if trials.noise is not None:
            unleaked = own.source.as_in_training(rows)
            panel.train(
                columns if unleaked is None else own.columns(unleaked), trials.weighted(rows)
            )
        return _Rows(own, rows, columns, output, panel)

    main, *others = every = list(thread_map(read, range(len(owners)), n_jobs))
    judged, held, main_held = _judging_rows(main, others, data, trials, rng)
    blend = _blend(scale, trials, others or [main], held) if trials.of_the_mean else None

    def teach(index: int) -> TransferSet:
        # A fold's student only has to show the shape of the curve.
        share = settings.TRIAL_SHARE if index else 1
        lesson, said = _lesson(every[index], scale, blend, share, rngs[index])
        return TransferSet(
            every[index].table, lesson, said, held[index - 1] if index else main_held
        )

    first, *rest = thread_map(teach, range(len(owners)), n_jobs)
    if not (rest and trials.unseen):
        return TransferSets(first, rest, judged, judged, np.inf)
    usual = judged
    if scale.link == "sigmoid" and table.source.votes and data.groups is None:
        # A twin has fewer rows than the model, and so fewer that it is sure of.
        rows = np.sort(rng.permutation(len(data))[:_MOST_OUT_OF_BAG])
        if (second := table.source.out_of_bag(data, rows)) is not None:
            usual = Data(scale.loss.full(second[:, None]), None, None, data.weights[rows])
            first = replace(first, held=table.bins_of(data.take(rows).X))
    return TransferSets(first, rest, judged, usual, len(data))


def _judging_rows(
    main: _Rows, others: list[_Rows], data: Data, trials: Trials, rng: np.random.Generator
) -> tuple[Data, list[Array], Array]:
    """The rows that judge, their bins for each fold, and all their bins for the model itself."""
    if trials.unseen:
        pairs = list(zip(others or [main], trials.folds, strict=True))
        held = [own.table.bins_of(fold.held.X) for own, fold in pairs]
        return trials.held, held, np.hstack([main.table.bins_of(f.held.X) for f in trials.folds])
    # The model recalls its own rows, and so is surer of them than of new ones.
    count, parts = _LEAST_JUDGING // len(trials.folds), []
    for fold in trials.folds:
        rows = data.take(rng.permutation(fold.split.test)[:_LEAST_JUDGING]) if fold.split else data
        parts.append(made_up(main.table, rows, main.table.bins_of(rows.X), count, rng))
    columns, output = joined(parts)
    return Data(output, None, data.classes), [own for own, _ in parts], columns


def _blend(scale: Scale, trials: Trials, panels: list[_Rows], held: list[Array]) -> Blend:
    parts = zip(panels, held, trials.folds, strict=True)
    opinions = np.hstack([own.panel.opinions(bins, fold.output) for own, bins, fold in parts])
    rows, noise = trials.weighted(trials.held), 0.0
    if trials.noise is not None:
        noise = float(np.sum(trials.noise[-scale.loss.n_outputs :] / scale.unit**2))
    truth, votes = labelled(scale, rows), panels[0].table.source.votes
    return Blend.cautious(scale, opinions, truth, rows.weights, votes, noise)


def _lesson(
    rows: _Rows, scale: Scale, blend: Blend | None, share: float, rng: np.random.Generator
) -> tuple[Lesson, Array]:
    table, data = rows.table, rows.data
    count = min(settings.MADE_UP_ROWS, settings.MADE_UP_PER_ROW * len(data))
    if table.source.trees is not None:
        count = min(count, settings.MADE_UP_PER_ROW * table.source.trees.n_nodes)
    new = made_up(table, data, rows.columns, int(share * count), rng)
    columns, output = joined([(rows.columns, rows.output), new])
    truth = said = scale.truth(output)
    if blend is not None:
        truth = np.empty_like(said)
        for block in np.array_split(np.arange(len(said)), -(-len(said) // 10_000)):
            opinions = rows.panel.opinions(columns[:, block], output[block], blend.weights > 0.01)
            truth[block] = blend.mean(opinions)
        if not scale.classifies and output.min() >= 0:
            truth = np.maximum(truth, said.min())
    weights = np.append(data.weights / data.weights.mean(), np.ones(len(new[1])))
    ridge = 1.0
    if scale.loss.kind == LOGISTIC and not rows.panel.assisted:
        ridge = max(ridge, settings.RIDGE_SHARE * float((truth * (1 - truth)).sum()))
    return Lesson(table.bins, columns, scale.loss, truth, weights.astype(np.float32), ridge), said
