"""What a study found."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from skprune._base.checks import look_up
from skprune._base.files import atomic_path
from skprune.study._statistics import compare_means, compare_repeats

COLUMNS = ["dataset", "repeat", "method", "test_error", "size", "seconds"]
FAILURE_COLUMNS = ["dataset", "repeat", "method", "members", "error"]


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """The results of `run_study`.

    Attributes
    ----------
    sweep : DataFrame
        The columns of `results` at every pool size, with that size (`members`) and the `nodes`
        kept, where the members are C4.5's or scikit-learn's trees.
    failures : DataFrame
        `dataset`, `repeat`, `method`, `members` and `error`. Empty if nothing failed.
    settings : mapping
        The protocol, the versions and the data sets, as in ``study.json``.
    """

    sweep: pd.DataFrame
    failures: pd.DataFrame
    settings: Mapping[str, Any]

    @property
    def results(self) -> pd.DataFrame:
        """A row for each data set, repeat and method, as in ``results.csv``."""
        main = self.sweep["members"] == self.settings["members"]
        return self.sweep.loc[main, COLUMNS].reset_index(drop=True)

    def table(
        self, measure: str = "test_error", statistic: str = "mean", members: int | None = None
    ) -> pd.DataFrame:
        """The "mean" or "std" over the repeats, by data set and method.

        `measure` is "test_error", "size", "seconds" or "nodes". `members` is a size of the sweep.
        """
        rows = self._rows(measure, members)
        table = rows.groupby(["dataset", "method"])[measure].agg(statistic).unstack()
        return table.loc[rows["dataset"].unique(), self._methods(rows)]

    def t_tests(
        self, measure: str = "test_error", reference: str | None = None, members: int | None = None
    ) -> pd.DataFrame:
        """`compare_repeats` of the methods that `compare` compares."""
        rows = self._contest(measure, members)
        return compare_repeats(rows, measure, reference or self._reference(rows))

    def compare(
        self, measure: str = "test_error", reference: str | None = None, members: int | None = None
    ) -> pd.DataFrame:
        """The paper's statistics, with a row for each method.

        They are those of `compare_means`, and the numbers of data sets on which a t-test finds
        the reference `better` and `worse`. The reference is "pep", or else the first method. Only
        repeats that every method finished count. As in the paper, sizes are not compared with
        those of the whole pool and the best individual.
        """
        rows = self._contest(measure, members)
        if rows.empty:
            return pd.DataFrame()
        reference = reference or self._reference(rows)
        means = rows.groupby(["dataset", "method"])[measure].mean().unstack()
        verdicts = compare_repeats(rows, measure, reference).drop(columns=reference)
        summary = compare_means(means[self._methods(rows)], reference)
        return summary.assign(better=(verdicts > 0).sum(), worse=(verdicts < 0).sum())

    def _rows(self, measure: str, members: int | None) -> pd.DataFrame:
        look_up("measure", measure, dict.fromkeys([*COLUMNS[3:], "nodes"]))
        size = self.settings["members"] if members is None else members
        if size not in self.settings["sizes"]:
            raise ValueError(f"The study has pools of {self.settings['sizes']}, and not {size}.")
        return self.sweep[self.sweep["members"] == size].astype({measure: float})

    def _contest(self, measure: str, members: int | None) -> pd.DataFrame:
        rows = self._rows(measure, members).dropna(subset=measure)
        if measure == "size":
            whole = [name for name, search in self.settings["methods"].items() if search is None]
            rows = rows[~rows["method"].isin([*whole, "best_individual"])]
        finished = rows.groupby(["dataset", "repeat"])["method"].transform("size")
        return rows[finished == rows["method"].nunique()]

    def _methods(self, rows: pd.DataFrame) -> list[str]:
        present = set(rows["method"])
        return [name for name in self.settings["methods"] if name in present]

    def _reference(self, rows: pd.DataFrame) -> str:
        methods = self._methods(rows)
        return "pep" if "pep" in methods or not methods else methods[0]

    def __repr__(self) -> str:
        summary = self.compare()
        if summary.empty:
            return f"Study with nothing to compare, and {len(self.failures)} failures"
        rows = self._contest("test_error", None)
        sizes = rows.groupby(["method", "dataset"])["size"].mean().groupby("method").mean()
        shown = pd.DataFrame(
            {
                "test error": summary["mean"].map("{:.4f}".format),
                "size": sizes.map("{:.1f}".format),
                "times best": summary["best"],
                "summed rank": summary["rank_sum"],
            },
            summary.index.rename(None),
        )
        title = (
            f"Data sets: {rows['dataset'].nunique()}. Repeats: {self.settings['repeats']}. "
            f"Pool: {self.settings['pool']}, {self.settings['members']} members."
        )
        return f"{title}\n{shown.to_string()}"


def write_tables(study: Study, folder: Path) -> None:
    tables = {"results": study.results, "sweep": study.sweep, "failures": study.failures}
    for name, table in tables.items():
        with atomic_path(folder / f"{name}.csv") as draft:
            table.map(_as_text).to_csv(draft, index=False)
    with atomic_path(folder / "study.json") as draft:
        draft.write_text(json.dumps(study.settings, indent=2) + "\n")


def _as_text(cell: Any) -> Any:
    """Keep a spreadsheet from running a name as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell
