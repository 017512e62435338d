"""Digests of learners and methods, which change when their results could."""

import sys
from pickle import PicklingError
from types import CodeType, FunctionType
from typing import Any

import joblib


def library(item: Any) -> str:
    """The top-level package of a class or a function."""
    return str(item.__module__).partition(".")[0]


def version(name: str) -> str:
    return str(getattr(sys.modules.get(name), "__version__", ""))


def digest(*settings: Any) -> str:
    try:
        return str(joblib.hash(settings, "sha1"))
    except PicklingError as error:
        raise TypeError(
            "A study saves its results under the learner's and methods' settings, so these must "
            f"pickle. Replace any lambda or local class by a top-level one. {error}"
        ) from None


def own_code(item: Any) -> list[Any]:
    """The code of a user's function or object, which has no version to tell of an edit."""
    if isinstance(item, FunctionType):
        functions = [] if version(library(item)) else [item]
    else:
        classes = [own for own in type(item).__mro__ if not version(library(own))]
        functions = [f for own in classes for f in vars(own).values() if type(f) is FunctionType]
    return [_instructions(function.__code__) for function in functions]


def _instructions(code: CodeType) -> tuple[Any, ...]:
    constants = [_instructions(c) if isinstance(c, CodeType) else c for c in code.co_consts]
    return code.co_code, code.co_names, constants
