"""Adapters: read the members of another library's model, and rebuild it with fewer."""

from skprune.models.base import Adapter, Overlap
from skprune.models.registry import adapt, register
from skprune.models.wrappers import Unwrapped, unwrap

__all__ = ["Adapter", "Overlap", "Unwrapped", "adapt", "register", "unwrap"]
