"""Loss against cost, as a plain record."""

from __future__ import annotations

from dataclasses import dataclass

from skprune._base.typing import Array
from skprune.sizing.held_out import HeldOut


@dataclass(eq=False, repr=False)
class TradeOff:
    """Some sizes of one model.

    Attributes
    ----------
    costs : array of shape (points,)
    losses : array of shape (points,), or None
        The search's own, and so lower than on new rows.
    cost_name, objective : str
    chosen : int or None
        The index of the point to mark.
    held_out : HeldOut or None
    original_cost : float or None
    limit : float or None
        The most that the user allowed of this cost.
    """

    costs: Array
    losses: Array | None
    cost_name: str = "members"
    objective: str = "loss"
    chosen: int | None = None
    held_out: HeldOut | None = None
    original_cost: float | None = None
    limit: float | None = None
