"""Plots in the style of scikit-learn's Display objects. They need the `plot` extra."""

from skprune.plots.front import FrontDisplay
from skprune.plots.lift import LiftCurveDisplay
from skprune.plots.members import MembersDisplay
from skprune.plots.sharing import SharingDisplay

__all__ = ["FrontDisplay", "LiftCurveDisplay", "MembersDisplay", "SharingDisplay"]
