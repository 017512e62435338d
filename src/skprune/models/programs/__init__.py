"""Read a fitted model, with all that is around it, into a `Program`."""

from skprune.models.programs.reading import read_program

__all__ = ["read_program"]
