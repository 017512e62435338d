"""Import an optional library on use."""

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
