"""Read tables, and read and write model files. They need the `cli` extra."""

from skprune.io.model_files import UntrustedModelError, load_model, save_model
from skprune.io.tables import read_table

__all__ = ["UntrustedModelError", "load_model", "read_table", "save_model"]
