"""Read tables, and read and write model files."""

from skprune.io.tables import read_table

__all__ = ["read_table"]
