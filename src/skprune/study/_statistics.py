"""The four comparisons of Qian, Yu and Zhou (AAAI 2015). Lower figures are better throughout."""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy import stats

from skprune._base.checks import look_up

LEVEL = 0.05
# Means that agree this far differ only by the order in which they were summed.
_EXACT = 12


def compare_means(means: pd.DataFrame, reference: str = "pep") -> pd.DataFrame:
    """Compare methods across data sets.

    Parameters
    ----------
    means : DataFrame
        A row for each data set and a column for each method. Rows with a gap are left out.
    reference : str, default "pep"
        The method whose wins are counted.

    Returns
    -------
    DataFrame
        A row for each method. `mean` is over the data sets. `best` counts those where it is
        lowest, ties counting for all. `wins` counts those where the reference is lower, a tie
        counting a half. `sign_p` is the two-sided sign test of that, with ties split evenly and
        an odd one dropped (Demšar, 2006). `rank_sum` adds its ranks, ties sharing their mean.

    Examples
    --------
    >>> from skprune.study import published_table
    >>> errors = published_table().pivot(index="dataset", columns="method", values="error_mean")
    >>> compare_means(errors).loc["reduce_error", ["best", "wins"]].tolist()
    [2.0, 15.5]
    """
    look_up("reference", reference, dict.fromkeys(means.columns))
    table = means.dropna().round(_EXACT)
    behind, level = (
        table.gt(table[reference], axis=0).sum(),
        table.eq(table[reference], axis=0).sum(),
    )
    summary = pd.DataFrame(
        {
            "mean": table.mean(),
            "best": table.eq(table.min(axis=1), axis=0).sum(),
            "wins": behind + level / 2,
            "sign_p": [
                _sign_test(wins + ties // 2, len(table) - ties % 2)
                for wins, ties in zip(behind, level, strict=True)
            ],
            "rank_sum": table.rank(axis=1).sum(),
        }
    )
    summary.loc[reference, ["wins", "sign_p"]] = np.nan
    return summary


def _sign_test(wins: int, trials: int) -> float:
    return float(stats.binomtest(wins, trials).pvalue) if trials else 1.0


def compare_repeats(
    results: pd.DataFrame, measure: str = "test_error", reference: str = "pep"
) -> pd.DataFrame:
    """Two-sided t-tests at 0.05 on each data set, paired by repeat.

    The paper does not say whether it paired them. Repeats share rows, so this test finds
    differences more readily than its level suggests.

    Parameters
    ----------
    results : DataFrame
        With the columns `dataset`, `repeat`, `method` and `measure`, as in ``results.csv``.

    Returns
    -------
    DataFrame
        A row for each data set and a column for each method: 1 where the reference is
        significantly lower, -1 where it is significantly higher, and otherwise 0.
    """
    wide = results.pivot(index=["dataset", "repeat"], columns="method", values=measure)
    look_up("reference", reference, dict.fromkeys(wide.columns))
    gaps = wide.sub(wide[reference], axis=0).round(_EXACT).groupby("dataset")
    t = gaps.mean() / gaps.sem()
    significant = 2 * stats.t.sf(t.abs(), gaps.count() - 1) < LEVEL
    verdicts = np.sign(t).where(significant, 0).astype(int)
    return verdicts.loc[results["dataset"].unique(), results["method"].unique()]
