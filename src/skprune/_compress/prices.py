"""What each input column costs, and which of them a student's features depend on."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skprune._base.typing import Array
from skprune._compress.table import Table
from skprune.data.rows import spread_rows
from skprune.models.inputs import by_name
from skprune.models.programs.reading import read_program
from skprune.sizing.budget import Budget
from skprune.sizing.costs import priced_features

_PROBED_ROWS = 2000


@dataclass(frozen=True, eq=False)
class Prices:
    """`X` holds some raw rows, with the model's own columns in its own order."""

    X: Any
    costs: Array
    most: float

    @classmethod
    def of(cls, table: Table, X: Any, smallest: Any, budget: Budget) -> Prices:
        """`smallest` is any model of the kind that will be returned."""
        names = read_program(smallest, "float64", sparse=False, checked=False).feature_names
        X = by_name(spread_rows(X, _PROBED_ROWS)[1], names)
        costs = priced_features(smallest, budget.options.get("feature_costs"))[1]
        prices = cls(X, costs, budget.limits["max_features"])
        if (least := float((costs @ prices.needs(table)).min())) > prices.most:
            raise budget.refuse("max_features", least)
        return prices

    def needs(self, table: Table) -> Array:
        """Which columns each of a table's features depends on, as (columns, features).

        Behind a pipeline, that is found by shuffling one column at a time. A feature that no
        shuffle moved might depend on any.
        """
        X, writer, n_columns = self.X, table.writer, len(self.costs)
        direct = writer.same_columns and len(writer.n_categories) == n_columns
        if direct and not table.source.wrapped.transformers:
            return np.arange(n_columns)[:, None] == table.bins.features
        frame = pd.DataFrame(X.toarray() if sparse.issparse(X) else X)

        def bins_of(rows: pd.DataFrame) -> Array:
            if sparse.issparse(X):
                return table.bins_of(sparse.csr_matrix(rows.to_numpy()))
            return table.bins_of(rows if isinstance(X, pd.DataFrame) else rows.to_numpy())

        before, needs = bins_of(frame), []
        order = np.random.default_rng(0).permutation(len(frame))
        for position in range(n_columns):
            changed = frame.copy(deep=False)
            changed.isetitem(position, frame.iloc[order, position].set_axis(frame.index))
            needs.append((bins_of(changed) != before).any(axis=1))
        return np.array(needs) | ~np.any(needs, axis=0)
