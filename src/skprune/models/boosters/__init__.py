"""Adapters for models that are sums of trees."""
