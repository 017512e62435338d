"""Find the adapter for a model."""

from typing import Any, TypeVar

from skprune.models import boosters
from skprune.models.adaboost import AdaBoostAdapter
from skprune.models.bagging import BaggingAdapter
from skprune.models.base import Adapter
from skprune.models.forest import ForestAdapter
from skprune.models.imbalanced import BalancedBaggingAdapter, BalancedForestAdapter, RUSBoostAdapter
from skprune.models.stacking import StackingAdapter
from skprune.models.voting import VotingAdapter

AdapterClass = TypeVar("AdapterClass", bound=type[Adapter])

# The first that accepts a model serves it, so subclasses' adapters come before their parents'.
_ADAPTERS: list[type[Adapter]] = [
    BalancedForestAdapter,
    BalancedBaggingAdapter,
    RUSBoostAdapter,
    ForestAdapter,
    BaggingAdapter,
    AdaBoostAdapter,
    VotingAdapter,
    StackingAdapter,
    *boosters.ADAPTERS,
]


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
        "bagging, boosting, voting or stacking model, or a list of fitted models; or search the "
        "members' predictions with skprune.select."
    )
