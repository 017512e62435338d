"""What a student must keep to: the model's own constraints, and limits that shape the trees."""

from __future__ import annotations

import numpy as np

from skprune._base.typing import Array
from skprune._compress.lessons import TransferSet
from skprune._compress.scale import Scale
from skprune._compress.source import Source
from skprune._compress.table import Table
from skprune.data.dataset import Data
from skprune.losses.smooth import MULTINOMIAL, SQUARED
from skprune.trees.student.backfit import Constraints
from skprune.trees.student.search import Search

# In spreads of the output: far more than any library's rounding.
_ABOVE_ZERO = 1e-4
_MOST_TREES = 1000


def search_for(
    transfer: TransferSet,
    scale: Scale,
    data: Data,
    max_members: int | None,
    rng: np.random.Generator,
) -> Search:
    table = transfer.table
    source, features = table.source, table.bins.features
    monotone, groups = None, np.ones((1, len(features)), bool)
    most_trees = max_members or _MOST_TREES
    if table.writer.same_columns and source.monotone is not None:
        monotone = source.monotone[features] * ~table.bins.categorical
    if source.adapter is not None and source.trees is not None and table.writer.same_columns:
        if (sets := source.adapter.interactions()) is not None:
            groups = np.array([np.isin(features, list(own)) for own in sets])
        most_trees = min(most_trees, max(source.adapter.n_members, len(groups)))
    odds = groups @ table.importance
    constraints = Constraints(monotone, _floor(transfer, scale, data))
    thins = scale.loss.kind == MULTINOMIAL and not (table.writer.wide_leaves or constraints.bind)
    return Search(transfer.lesson, constraints, most_trees, groups, odds / odds.sum(), rng, thins)


def check_constraints(source: Source, table: Table, into: str | None) -> None:
    adapter = source.adapter
    if source.trees is None and source.monotone is not None and not table.writer.same_columns:
        raise ValueError(
            f"This {source.name} is monotone and takes text columns, which another kind of model "
            "cannot keep together. Encode them in a Pipeline around it, or fit a calibrator with "
            "ensemble=False."
        )
    if adapter is None or source.trees is None or table.writer.same_columns:
        return
    if adapter.monotone().any() or adapter.interactions() is not None:
        raise ValueError(
            f"This {source.name} has monotone or interaction constraints and categorical columns, "
            f"which into={into!r} cannot keep together. Leave into out."
        )


def _floor(transfer: TransferSet, scale: Scale, data: Data) -> Array | None:
    """Zero, as a score, for each output that neither the model nor a label takes below it."""
    if scale.link != "identity" or scale.loss.kind != SQUARED:
        return None
    zero = -scale.centre / scale.unit
    signed = transfer.said[:, : len(zero)].min(axis=0) < zero - _ABOVE_ZERO
    if signed.all() or (data.y is not None and data.y.min() < 0):
        return None
    floor = np.full(transfer.said.shape[1], -np.inf)
    floor[: len(zero)] = np.where(signed, -np.inf, zero + _ABOVE_ZERO)
    return floor
