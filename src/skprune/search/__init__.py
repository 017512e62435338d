"""Ways to search a pool. Pass a name, or one of these objects with settings, as `method`."""

from collections.abc import Callable
from typing import TypeAlias

from skprune._base.checks import look_up
from skprune.search.base import Problem, Proposals, Search
from skprune.search.caruana import Caruana
from skprune.search.diverse import Diverse
from skprune.search.drep import DREP
from skprune.search.exhaustive import Exhaustive
from skprune.search.greedy import Greedy, Growth
from skprune.search.kappa import Kappa
from skprune.search.margins import UWA, Complementarity, MarginDistance
from skprune.search.overlaps import Overlaps
from skprune.search.pep import PEP
from skprune.search.porss import PORSS
from skprune.search.ranking import IndividualContribution, Orientation
from skprune.search.reduce_error import BestIndividual, ReduceError
from skprune.search.sdp import SDP, SDPSolution, solve_sdp
from skprune.search.single_objective import EA, SEP

__all__ = [
    "DREP",
    "EA",
    "METHODS",
    "PEP",
    "PORSS",
    "SDP",
    "SEP",
    "UWA",
    "BestIndividual",
    "Caruana",
    "Complementarity",
    "Diverse",
    "Exhaustive",
    "Greedy",
    "Growth",
    "IndividualContribution",
    "Kappa",
    "MarginDistance",
    "Orientation",
    "Overlaps",
    "Problem",
    "Proposals",
    "ReduceError",
    "SDPSolution",
    "Search",
    "as_search",
    "solve_sdp",
]

SearchLike: TypeAlias = str | Search

METHODS: dict[str, Callable[[], Search]] = {
    "pep": PEP.tuned,
    "porss": PORSS,
    "ea": EA,
    "sep": SEP,
    "sdp": SDP,
    "best_individual": BestIndividual,
    "reduce_error": ReduceError,
    "kappa": Kappa,
    "complementarity": Complementarity,
    "margin_distance": MarginDistance,
    "drep": DREP,
    "orientation": Orientation,
    "individual_contribution": IndividualContribution,
    "uwa": UWA,
    "caruana": Caruana,
    "exhaustive": Exhaustive,
}


def as_search(method: SearchLike) -> Search:
    """The search for a name or a `Search`."""
    if isinstance(method, Search):
        return method
    return look_up("method", method, METHODS, ", or an object from skprune.search")()
