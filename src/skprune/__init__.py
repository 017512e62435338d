"""Make a trained ensemble much smaller and faster without losing accuracy."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from skprune import models, objectives, search
    from skprune._prune import prune
    from skprune._select import select
    from skprune.front import Front, Point
    from skprune.pool import Pool
    from skprune.report import Report, compare
    from skprune.result import Result

# Names load on first use, so that the command starts without scikit-learn and numba.
_SUBPACKAGES = ("models", "objectives", "search")
_HOMES = {
    "Front": "front",
    "Point": "front",
    "Pool": "pool",
    "Report": "report",
    "Result": "result",
    "compare": "report",
    "prune": "_prune",
    "select": "_select",
}

__all__ = [
    "Front",
    "Point",
    "Pool",
    "Report",
    "Result",
    "compare",
    "models",
    "objectives",
    "prune",
    "search",
    "select",
]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"skprune.{_HOMES[name]}"), name)
    if name in _SUBPACKAGES:
        return import_module(f"skprune.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version("skprune")
    raise AttributeError(f"module 'skprune' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
