"""A saved result's file: a zip of a manifest and of the stored state in skops's format."""

from __future__ import annotations

import json
import os
import sys
from typing import Any
from zipfile import ZipFile

from skprune._base.files import atomic_path
from skprune._base.skops_files import UntrustedModelError, from_skops, to_skops
from skprune.result.state import VERSION, NewerFormatError, check_version

_MANIFEST, _STATE = "skprune.json", "result.skops"
_LIBRARIES = "skprune", "sklearn", "lightgbm", "xgboost", "catboost", "imblearn"


def write_archive(state: dict[str, Any], path: str | os.PathLike[str]) -> None:
    content = to_skops(state, "Pickle the result instead.")
    manifest = {"format": "skprune result", "version": VERSION, "libraries": _loaded_versions()}
    with atomic_path(path) as draft, ZipFile(draft, "w") as archive:
        archive.writestr(_MANIFEST, json.dumps(manifest, indent=2))
        archive.writestr(_STATE, content)


def read_archive(path: str | os.PathLike[str], trust: bool) -> dict[str, Any]:
    try:
        with ZipFile(path) as archive:
            manifest = None
            if _MANIFEST in archive.namelist():
                manifest = json.loads(archive.read(_MANIFEST))
                check_version(manifest["version"], path)
                content, written_with = archive.read(_STATE), dict(manifest["libraries"])
    except NewerFormatError:
        raise
    except Exception as error:  # zipfile, zlib and json each have errors of their own
        raise ValueError(f"{path} is damaged or cut short ({error}). Save it again.") from error
    if manifest is None:
        raise not_a_result(path)
    try:
        return dict(from_skops(content, path, trust))
    except UntrustedModelError:
        raise
    except Exception as error:
        now = _loaded_versions()
        changes = [
            f"{name} {version} (this is {now[name]})"
            for name, version in written_with.items()
            if now.get(name, version) != version
        ]
        if isinstance(error, ImportError) and not changes:
            raise
        cause = f" It was saved with {', '.join(changes)}." if changes else ""
        raise ValueError(f"Cannot load the models in {path} ({error}).{cause}") from error


def not_a_result(path: str | os.PathLike[str]) -> ValueError:
    return ValueError(
        f"{path} is not a saved result. Give a file that result.save wrote; for a model's own "
        "file, use skprune.io.load_model."
    )


def _loaded_versions() -> dict[str, str]:
    return {name: sys.modules[name].__version__ for name in _LIBRARIES if name in sys.modules}
