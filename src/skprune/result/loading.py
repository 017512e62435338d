"""Open a saved or a pickled result."""

from __future__ import annotations

import os
from pathlib import Path

from skprune._base.skops_files import UntrustedModelError
from skprune.result import Result
from skprune.result.archive import not_a_result, read_archive
from skprune.result.migration import unpickle
from skprune.result.state import NewerFormatError


def load(path: str | os.PathLike[str], *, trust: bool = False) -> Result:
    """Open a result that `Result.save` wrote, or that any release of skprune pickled.

    Parameters
    ----------
    path : path
    trust : bool, default False
        Open a file that can run code: a pickle or joblib file, or a saved result whose models hold
        a type that is not known to be safe. A pickled list or dict of results comes back as such.

    Examples
    --------
    >>> result = skprune.load("run.skprune")  # doctest: +SKIP
    >>> result.at(max_nodes=500).model  # doctest: +SKIP
    """
    with Path(path).open("rb") as stream:
        is_zip = stream.read(2) == b"PK"
    if is_zip:
        result = Result.__new__(Result)
        result.__setstate__(read_archive(path, trust))
        return result
    if not trust:
        raise UntrustedModelError(
            f"{path} was not written by result.save. If it is a pickle, which runs code when "
            "loaded, and you trust it, pass trust=True."
        )
    try:
        stored, classes = unpickle(path)
    except (NewerFormatError, ImportError):
        raise
    except Exception as error:  # a damaged pickle can fail in any way
        raise ValueError(f"Cannot load {path} as a pickled result ({error!r}).") from error
    if Result not in classes:
        raise not_a_result(path)
    return stored
