"""Adapters for models that are sums of trees."""

from skprune.models.base import Adapter

ADAPTERS: list[type[Adapter]] = []
