"""Find the adapter for a model."""

from typing import Any, TypeVar

from skprune.models.base import Adapter

AdapterClass = TypeVar("AdapterClass", bound=type[Adapter])

# The first that accepts a model serves it. The package's `__init__` lists the built-in ones.
_ADAPTERS: list[type[Adapter]] = []


def register(adapter: AdapterClass) -> AdapterClass:
    """Add an adapter, ahead of the built-in ones. It also works as a class decorator."""
    _ADAPTERS.insert(0, adapter)
    return adapter


def adapt(model: Any) -> Adapter:
    """The adapter for a fitted ensemble that is not inside a wrapper."""
    return adapter_class(model)(model)


def adapter_class(model: Any) -> type[Adapter]:
    """The family of an ensemble, which need not be fitted yet."""
    for adapter in _ADAPTERS:
        if adapter.accepts(model):
            return adapter
    raise TypeError(
        f"{type(model).__name__} is not an ensemble that skprune knows. Pass a fitted forest, "
        "bagging, boosting, voting or stacking model, or a list of fitted models. Or use "
        "skprune.compress, which takes any model, or skprune.select, which takes predictions."
    )
