"""Ways to search a pool. Pass a name, or one of these objects with settings, as `method`."""

from collections.abc import Callable
from typing import TypeAlias

from skprune._checks import look_up
from skprune.search.base import Problem, Proposals, Search
from skprune.search.exhaustive import Exhaustive
from skprune.search.pep import PEP
from skprune.search.porss import PORSS
from skprune.search.reduce_error import ReduceError
from skprune.search.single_objective import EA, SEP

__all__ = [
    "EA",
    "METHODS",
    "PEP",
    "PORSS",
    "SEP",
    "Exhaustive",
    "Problem",
    "Proposals",
    "ReduceError",
    "Search",
    "as_search",
]

SearchLike: TypeAlias = str | Search

METHODS: dict[str, Callable[[], Search]] = {
    "pep": PEP.tuned,
    "porss": PORSS,
    "ea": EA,
    "sep": SEP,
    "reduce_error": ReduceError,
    "exhaustive": Exhaustive,
}


def as_search(method: SearchLike) -> Search:
    """The search for a name or a `Search`."""
    if isinstance(method, Search):
        return method
    return look_up("method", method, METHODS, ", or an object from skprune.search")()
