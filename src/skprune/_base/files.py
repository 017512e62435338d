"""Write a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A temporary path with the same name, which replaces `path` if the block ends normally.

    The new file keeps the permissions of one that it replaces, and its owners where it may.
    """
    final = Path(path).resolve()
    with TemporaryDirectory(dir=final.parent, prefix=".skprune-") as folder:
        draft = Path(folder) / final.name
        yield draft
        with draft.open("rb+") as stream:
            os.fsync(stream.fileno())  # a full disk may show itself only now
        if final.exists():
            old = final.stat()
            for owners in (-1, old.st_gid), (old.st_uid, -1):
                with suppress(OSError, AttributeError):
                    os.chown(draft, *owners)
            shutil.copymode(final, draft)
        draft.replace(final)
