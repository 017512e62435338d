"""Costs, budgets, the held-out estimate and the choice of a size."""
