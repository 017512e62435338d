"""Write a file whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A temporary path with the same name, which replaces `path` if the block ends normally."""
    final = Path(path).resolve()
    with TemporaryDirectory(dir=final.parent, prefix=".skprune-") as folder:
        draft = Path(folder) / final.name
        yield draft
        draft.replace(final)
