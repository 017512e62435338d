"""What `prune` and `compress` return."""

from __future__ import annotations

import os
from functools import cached_property
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from skprune._base.checks import listing
from skprune.models import unwrap
from skprune.models.base import pickled_size
from skprune.reporting import html as _html
from skprune.reporting import text as _text
from skprune.reporting.report import Report, compare
from skprune.result.archive import write_archive
from skprune.result.candidates import Candidates, Subsets
from skprune.result.migration import read_unversioned
from skprune.result.state import read_state, write_state
from skprune.sizing.budget import Budget
from skprune.sizing.held_out import HeldOut
from skprune.sizing.rule import choose

if TYPE_CHECKING:
    from skprune.plots import FrontDisplay

# Old pickles of fitted estimators look for `HeldOut` here.
__all__ = ["Candidates", "HeldOut", "Result", "Subsets"]

_ROWS_PRINTED = 10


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
    front : Front
        The whole trade-off, in search loss.
    held_out : HeldOut or None
        The estimate that sizes are chosen by. `index` is this model's position in it.
    """

    def __init__(self, candidates: Candidates, index: int, model: Any = None) -> None:
        self.candidates, self.index = candidates, int(index)
        self.front, self.held_out = candidates.front, candidates.held_out
        self.point = candidates.points[index]
        self.members = self.point.members
        self.n_nodes, self.sparse = candidates.n_nodes(index), candidates.sparse
        self.model = candidates.build(index) if model is None else model

    @classmethod
    def within(cls, candidates: Candidates, budget: Budget) -> Result:
        return cls(candidates, choose(candidates, budget))

    @cached_property
    def n_bytes(self) -> int:
        return pickled_size(self.model)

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
        return write_state(self.candidates, self.index, self.model)

    def __setstate__(self, state: dict[str, Any]) -> None:
        read = read_state if "version" in state else read_unversioned
        Result.__init__(self, *read(state))

    def report(
        self,
        X: Any,
        y: ArrayLike | None = None,
        *,
        sample_weight: ArrayLike | None = None,
        alternatives: bool = False,
    ) -> Report:
        """Size, speed and score before and after, on rows that nothing was fitted or chosen on.

        Parameters
        ----------
        X, y
            Rows that the original was trained on, or that this result was chosen on, are
            recognised where they can be. The report then warns, and does not call them a test.
            Without `y`, only size and speed are measured.
        sample_weight : array of shape (rows,), optional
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
            alternatives=self._alternatives() if alternatives else None,
            seen=self.candidates.seen,
        )

    def _alternatives(self) -> dict[str, Any]:
        simpler = self.candidates.alternatives
        if simpler is None and not isinstance(self.candidates.models, Subsets):
            raise ValueError(
                "Alternatives are trained on the rows, which a stored result does not hold. Ask "
                "for them before saving, or pass models of your own to skprune.compare."
            )
        return {} if simpler is None or self.n_nodes is None else simpler(self.n_nodes)

    def plot(self, ax: Any = None) -> FrontDisplay:
        """Draw loss against size, with the original and this result marked."""
        from skprune.plots import FrontDisplay

        return FrontDisplay.from_result(self, ax=ax)

    def to_html(
        self,
        path: str | os.PathLike[str],
        X: Any,
        y: ArrayLike | None = None,
        *,
        sample_weight: ArrayLike | None = None,
        alternatives: bool = False,
    ) -> Report:
        """Write `report` and the plots as one offline page, and return the report."""
        from skprune.plots.pages import result_page

        report = self.report(X, y, sample_weight=sample_weight, alternatives=alternatives)
        _html.save(result_page(self, report, X, y, sample_weight), path)
        return report

    @property
    def member_names(self) -> list[str] | None:
        """The names of all the original's members, where it has any, as voting models do."""
        named = getattr(unwrap(self.candidates.original).ensemble, "named_estimators_", {})
        return [name for name, member in named.items() if not isinstance(member, str)] or None

    @property
    def headline(self) -> str:
        """One line on what was kept."""
        kept = f"{len(self.members):,} of {len(self.point.weights):,} members"
        if (names := self.member_names) is not None:
            kept += f" ({listing([names[member] for member in self.members])})"
        _, nodes = self.candidates.original_size
        if self.n_nodes is not None and nodes is not None:
            kept += f", {self.n_nodes:,} of {nodes:,} nodes"
        inner, outer = type(unwrap(self.model).ensemble).__name__, type(self.model).__name__
        return f"{inner}: {kept}" if inner == outer else f"{inner} in a {outer}: {kept}"

    @property
    def footnote(self) -> str:
        """What the losses in `table` are, and are not."""
        held = ", and the held-out loss chose the size" if self.held_out else ""
        return f"The search loss is not accuracy{held}. Use test rows."

    def table(self, most: int = _ROWS_PRINTED) -> tuple[list[str], list[list[str]]]:
        """The header and rows of the trade-off as text: about `most` sizes, and the original."""
        points, held, front = self.candidates.points, self.held_out, self.front
        members, nodes = self.candidates.original_size
        # The original has a row of its own, so it is not listed again as the last point.
        last = len(points) - 1
        is_original = (points[last].weights == 1).all() and self.candidates.n_nodes(last) == nodes
        shown = _text.spread(len(points) - is_original, most, self.index)

        def counts(values: list[Any]) -> list[str]:
            return ["" if value is None else _text.cost_text(value) for value in values]

        table = {
            "": [*("chosen" if index == self.index else "" for index in shown), "original"],
            "members": counts([*(len(points[index].members) for index in shown), members]),
        }
        if self.n_nodes is not None:
            table["nodes"] = counts([*map(self.candidates.n_nodes, shown), nodes])
        table.setdefault(front.cost, counts([*(points[index].cost for index in shown), None]))
        losses = [_text.loss_text(front.objective, points[index].loss) for index in shown]
        table[f"search {_text.loss_label(front.objective)}"] = [*losses, ""]
        if held is not None:
            table[f"held-out {_text.loss_label(held.metric)}"] = [
                _text.loss_text(held.metric, loss) for loss in (*held.losses[shown], held.original)
            ]
        return list(table), [list(row) for row in zip(*table.values(), strict=True)]

    def __repr__(self) -> str:
        above, below = map(_text.paragraph, (self.headline, self.footnote))
        return f"{above}\n\n{_text.columns(*self.table())}\n\n{below}"

    def _repr_html_(self) -> _html.Html:
        headline = _html.element("p", _html.element("strong", self.headline))
        return _html.join([headline, _html.table(*self.table()), _html.element("p", self.footnote)])
