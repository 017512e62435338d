"""Import an optional library on use, and know its classes without importing it."""

import sys
from importlib import import_module
from typing import Any


def require(module: str, extra: str) -> Any:
    """Import `module`, or say which of skprune's extras provides it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module.partition('.')[0]}, which comes with skprune's '{extra}' extra. "
            f'In a clone of skprune, run: pip install ".[{extra}]"'
        ) from error


def is_from(model: Any, library: str, *names: str) -> bool:
    """Whether `model` is one of the library's classes. If it is, the library is loaded already."""
    module = sys.modules.get(library)
    return isinstance(model, tuple(getattr(module, name, ()) for name in names))
