"""Checks of the arguments that several verbs share."""

from collections.abc import Mapping
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np

from skprune._base.typing import Array, Seed

Item = TypeVar("Item")


def look_up(what: str, name: Any, known: Mapping[str, Item], also: str = "") -> Item:
    """The entry of `known` called `name`, or an error that lists the choices."""
    if isinstance(name, str) and name in known:
        return known[name]
    close = get_close_matches(str(name).lower(), known, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    raise ValueError(f"Unknown {what} {name!r}.{hint} Use one of: {', '.join(known)}{also}.")


def check_count(name: str, value: Any, least: int = 1) -> None:
    """Refuse anything but None or a whole number of at least `least`."""
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    if value is not None and not (whole and value >= least):
        raise ValueError(f"{name} must be a whole number of at least {least}; got {value!r}.")


def check_number(name: str, value: Any, least: float = 0, most: float = np.inf) -> None:
    """Refuse anything but None or a number from `least` to `most`."""
    real = isinstance(value, Real) and not isinstance(value, bool)
    if value is not None and not (real and least <= value <= most):
        span = f"of at least {least}" if most == np.inf else f"from {least} to {most}"
        raise ValueError(f"{name} must be a number {span}; got {value!r}.")


def check_amounts(name: str, values: Any, length: int, each: str) -> Array:
    """One finite, non-negative number for each row or member, not all of them zero."""
    amounts = np.asarray(values, dtype=np.float64)
    if amounts.shape != (length,):
        raise ValueError(
            f"{name} has shape {amounts.shape}, but needs one number for each of the "
            f"{length} {each}s."
        )
    if not np.isfinite(amounts).all() or (amounts < 0).any():
        raise ValueError(f"{name} must be finite and not negative; it holds {amounts.min()}.")
    if not amounts.any():
        raise ValueError(f"{name} is zero for every {each}. At least one must be above zero.")
    return amounts


def as_generator(random_state: Seed) -> np.random.Generator:
    """A NumPy generator from anything that scikit-learn or NumPy accepts as a seed."""
    if isinstance(random_state, np.random.RandomState):
        random_state = int(random_state.randint(2**31))
    return np.random.default_rng(random_state)


def listing(values: Any, most: int = 8) -> str:
    """The first few values, for an error message."""
    items = np.asarray(values).tolist()
    return ", ".join(map(repr, items[:most])) + (", ..." if len(items) > most else "")
