"""Make a trained ensemble much smaller and faster without losing accuracy."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from skprune import _moved as _moved

if TYPE_CHECKING:
    from skprune import metrics, models, objectives, plots, search, study
    from skprune._compile import compile
    from skprune._compress import compress
    from skprune._prune import prune
    from skprune.data.front import Front, Point
    from skprune.data.pool import Pool
    from skprune.estimators.bacing import BacingClassifier
    from skprune.estimators.compressed import CompressedClassifier, CompressedRegressor
    from skprune.estimators.hierarchical import HierarchicalClassifier
    from skprune.estimators.pruned import PrunedClassifier, PrunedRegressor
    from skprune.estimators.shared_pool import SharedPoolClassifier
    from skprune.estimators.svm import LinearSVM
    from skprune.export import to_c, to_onnx
    from skprune.reporting.compare import compare
    from skprune.reporting.report import Report
    from skprune.result import Result
    from skprune.result.loading import load
    from skprune.search.selection import select

# Names load on first use, so that the command starts without scikit-learn and numba.
_SUBPACKAGES = ("metrics", "models", "objectives", "plots", "search", "study")
_HOMES = {
    "BacingClassifier": "estimators.bacing",
    "CompressedClassifier": "estimators.compressed",
    "CompressedRegressor": "estimators.compressed",
    "Front": "data.front",
    "HierarchicalClassifier": "estimators.hierarchical",
    "LinearSVM": "estimators.svm",
    "Point": "data.front",
    "Pool": "data.pool",
    "PrunedClassifier": "estimators.pruned",
    "PrunedRegressor": "estimators.pruned",
    "Report": "reporting.report",
    "Result": "result",
    "SharedPoolClassifier": "estimators.shared_pool",
    "compile": "_compile",
    "compare": "reporting.compare",
    "compress": "_compress",
    "load": "result.loading",
    "prune": "_prune",
    "select": "search.selection",
    "to_c": "export",
    "to_onnx": "export",
}

__all__ = [
    "BacingClassifier",
    "CompressedClassifier",
    "CompressedRegressor",
    "Front",
    "HierarchicalClassifier",
    "LinearSVM",
    "Point",
    "Pool",
    "PrunedClassifier",
    "PrunedRegressor",
    "Report",
    "Result",
    "SharedPoolClassifier",
    "compare",
    "compile",
    "compress",
    "load",
    "metrics",
    "models",
    "objectives",
    "plots",
    "prune",
    "search",
    "select",
    "study",
    "to_c",
    "to_onnx",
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
