"""Plots in the style of scikit-learn's Display objects. They need the `plot` extra."""

from skprune.plots.front import FrontDisplay
from skprune.plots.members import MembersDisplay

__all__ = ["FrontDisplay", "MembersDisplay"]
