"""What `prune` and `compress` return."""

from __future__ import annotations

import os
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skprune.codegen.c import flash_bytes
from skprune.models.base import pickled_size
from skprune.objectives import ObjectiveLike
from skprune.plots import FrontDisplay, MembersDisplay
from skprune.plots.pages import result_page
from skprune.reporting import html as _html
from skprune.reporting import text as _text
from skprune.reporting.axes import page_axes
from skprune.reporting.compare import compare
from skprune.reporting.report import Report
from skprune.reporting.subject import Subject
from skprune.reporting.trade_off import TradeOff
from skprune.result import summary
from skprune.result.archive import write_archive
from skprune.result.candidates import Candidates, Subsets
from skprune.result.migration import read_unversioned
from skprune.result.state import read_state, write_state
from skprune.sizing.budget import Budget
from skprune.sizing.held_out import HeldOut
from skprune.sizing.rule import choose

# Old pickles of fitted estimators look for `HeldOut` here.
__all__ = ["Candidates", "HeldOut", "Result", "Subsets"]

_ROWS_PRINTED, _ROWS_ON_PAGE = 10, 20


class Result:
    """A smaller model, with the trade-off that it was chosen from.

    Attributes
    ----------
    model
        The smaller model. It is made of the original library's classes, so it loads and predicts
        without skprune.
    members : array
        The indices of the members kept.
    n_nodes : int or None
        Tree nodes in `model`, leaves included. A repeated tree is stored, and counted, once.
    n_bytes : int
        The size of `model` when pickled.
    features : list
        The input columns that `model` depends on: their names if it has any, or else their
        indices. For a model that cannot be exported, all of them.
    flash_bytes : int or None
        The code and tables of its C export, if it can be exported.
    front : Front
        The whole trade-off, in search loss.
    held_out : HeldOut or None
        The estimate that sizes are chosen by. `index` is this model's position in it.
    """

    def __init__(
        self, candidates: Candidates, index: int, model: Any = None, budget: Budget | None = None
    ) -> None:
        self.candidates, self.index, self.budget = candidates, int(index), budget or Budget()
        self.front, self.held_out = candidates.front, candidates.held_out
        self.point = candidates.points[index]
        self.members = self.point.members
        self.n_nodes, self.sparse = candidates.n_nodes(index), candidates.sparse
        self.model = candidates.build(index) if model is None else model

    @classmethod
    def within(cls, candidates: Candidates, budget: Budget) -> Result:
        return cls(candidates, choose(candidates, budget), budget=budget)

    @cached_property
    def n_bytes(self) -> int:
        return pickled_size(self.model)

    @cached_property
    def features(self) -> list[Any]:
        subject = Subject(self.model)
        return subject.features(subject.program("float64", sparse=self.sparse))

    @cached_property
    def flash_bytes(self) -> int | None:
        program = Subject(self.model).program("float32", sparse=self.sparse)
        return None if program is None else flash_bytes(program)

    def at(self, *, tolerance: float | None = None, **limits: Any) -> Result:
        """The result for another budget, from the same candidates and with no new search.

        It takes `tolerance` and the limits of `prune` and `compress`, such as `max_nodes`.
        """
        return Result.within(self.candidates, Budget(tolerance=tolerance, **limits))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the result, with the original and every size, for `skprune.load`.

        The file holds no code and none of the rows. It needs skops, from the `cli` extra.
        """
        write_archive(self.__getstate__(), path)

    def __getstate__(self) -> dict[str, Any]:
        return write_state(self.candidates, self.index, self.model, self.budget)

    def __setstate__(self, state: dict[str, Any]) -> None:
        read = read_state if "version" in state else read_unversioned
        Result.__init__(self, *read(state))

    def report(
        self,
        X: Any,
        y: ArrayLike | None = None,
        *,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        objective: ObjectiveLike | None = None,
        alternatives: bool = False,
    ) -> Report:
        """Loss, size and speed before and after, on rows that nothing was fitted or chosen on.

        Parameters
        ----------
        X, y, sample_weight, groups
            As for `compare`. Rows that the original was trained on, or that this result was chosen
            on, are recognised where they can be. The report then warns, and gives no verdict.
        objective : str, Objective or callable, optional
            The measure of the verdict. By default it is the one that the result was made for.
        alternatives : bool, default False
            Also try simpler ways to a model of this size, and say if one wins. Only `compress`
            offers any, and they take time to train.
        """
        return compare(
            self.candidates.original,
            self.model,
            X,
            y,
            sample_weight=sample_weight,
            groups=groups,
            objective=objective or self.candidates.objective or "auto",
            alternatives=self._alternatives() if alternatives else None,
            seen=self.candidates.seen,
        )

    def _alternatives(self) -> dict[str, Any]:
        simpler = self.candidates.alternatives
        if simpler is None and not self.candidates.are_subsets:
            raise ValueError(
                "Alternatives are trained on the rows, which a stored result does not hold. Ask "
                "for them before saving, or pass models of your own to skprune.compare."
            )
        return {} if simpler is None or self.n_nodes is None else simpler(self.n_nodes)

    def trade_off(self) -> TradeOff:
        """The numbers that `plot` draws."""
        return summary.trade_off(self.candidates, self.index, self.budget)

    def plot(self, ax: Any = None) -> FrontDisplay:
        """Draw loss against the cost that was limited, with the original and this result marked."""
        return FrontDisplay.from_result(self, ax=ax)

    def to_html(
        self, path: str | os.PathLike[str], X: Any, y: ArrayLike | None = None, **options: Any
    ) -> Report:
        """Write `report(X, y, **options)` and the plots as one offline page. Return the report."""
        ax = page_axes(6.4)  # before the slow part, as it needs matplotlib
        report, members = self.report(X, y, **options), None
        if self.candidates.are_subsets and y is not None and np.shape(y)[1:] in ((), (1,)):
            weights = options.get("sample_weight")
            members = MembersDisplay.from_result(self, X, y, sample_weight=weights, ax=ax)
        sizes = self.table(_ROWS_ON_PAGE)
        page = result_page(self.headline, report, self.trade_off(), sizes, self.footnote, members)
        _html.save(page, path)
        return report

    @property
    def member_names(self) -> list[str] | None:
        """The names of all the original's members, where it has any, as voting models do."""
        return summary.member_names(self.candidates)

    @property
    def headline(self) -> str:
        """One line on what was kept."""
        return summary.headline(self.candidates, self.index, self.model)

    @property
    def footnote(self) -> str:
        """What the losses in `table` are, and are not."""
        return summary.footnote(self.candidates)

    def table(self, most: int = _ROWS_PRINTED) -> tuple[list[str], list[list[str]]]:
        """The header and rows of the trade-off as text: about `most` sizes, and the original."""
        return summary.table(self.candidates, self.index, most)

    def __repr__(self) -> str:
        above, below = map(_text.paragraph, (self.headline, self.footnote))
        return f"{above}\n\n{_text.columns(*self.table())}\n\n{below}"

    def _repr_html_(self) -> _html.Html:
        headline = _html.element("p", _html.element("strong", self.headline))
        return _html.join([headline, _html.table(*self.table()), _html.element("p", self.footnote)])
