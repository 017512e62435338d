"""Read and write models: skops, the boosters' own formats, and pickle on request."""

from __future__ import annotations

import json
import os
import pickle
import re
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import joblib
import pandas as pd

from skprune._base.checks import listing
from skprune._base.files import atomic_path
from skprune._base.optional import is_from
from skprune._base.skops_files import UntrustedModelError, from_skops, to_skops

# Pickle's own mark, and those of the compressors that joblib offers.
_ZLIB_STARTS = (b"x\x01", b"x\x5e", b"x\x9c", b"x\xda")
_PICKLE_STARTS = (b"\x80", *_ZLIB_STARTS, b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"]\0", b'\x04"M')
_PICKLE_SUFFIXES = (".pkl", ".pickle", ".joblib")


def load_model(path: str | os.PathLike[str], *, trust: bool = False) -> Any:
    """Read a model. Its format is told from its content, and not from its name.

    Parameters
    ----------
    path : path
        A skops file; XGBoost's JSON or UBJSON; LightGBM's text; CatBoost's .cbm; or, with `trust`,
        a pickle or joblib file.
    trust : bool, default False
        Load a file that can run code: a pickle, or a skops file that holds any type that is not
        known to be safe.
    """
    file = Path(path)
    with file.open("rb") as stream:
        start = stream.read(8)
    if start.startswith(b"PK"):
        name, load = "skops", lambda file: from_skops(file.read_bytes(), path, trust)
    elif start.startswith(b"CBM1"):
        name, load = "CatBoost", _load_catboost
    elif start.startswith((b"tree\n", b"tree\r")):
        name, load = "LightGBM", _load_lightgbm
    elif start.startswith(b"{"):
        name, load = "XGBoost", _load_xgboost
    elif start.startswith(_PICKLE_STARTS) or file.suffix in _PICKLE_SUFFIXES:
        if not trust:
            raise UntrustedModelError(
                f"{path} is a pickle, which runs code when loaded: pass --trust if you trust it."
            )
        name, load = "pickle", joblib.load
    else:
        raise ValueError(
            f"{path} is not a model file. Give a skops, XGBoost, LightGBM or CatBoost file, or a "
            "pickle with --trust."
        )
    try:
        return load(file)
    except (UntrustedModelError, ImportError):
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        cause = str(error).strip().partition("\n")[0][:200] or type(error).__name__
        raise ValueError(f"Cannot load {path} as a {name} model: {cause}") from error


def save_model(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a model, whole or not at all, in the format that the file's suffix names.

    These are .skops; .json and .ubj for XGBoost; .txt for LightGBM; .cbm for CatBoost; and .pkl,
    .pickle and .joblib. A format that would lose part of the model is refused.
    """
    write = check_format(model, path).write
    with atomic_path(path) as draft:
        # The draft of a symbolic link has its target's name, and XGBoost goes by the suffix.
        named = draft.with_suffix(Path(path).suffix.lower())
        write(model, named)
        named.replace(draft)


@dataclass(frozen=True)
class Format:
    write: Callable[[Any, Path], Any]
    library: str | None = None
    classes: tuple[str, ...] = ()

    def holds(self, model: Any) -> bool:
        return self.library is None or is_from(model, self.library, *self.classes)


def format_of(path: str | os.PathLike[str]) -> Format:
    suffix = Path(path).suffix.lower()
    if suffix not in _FORMATS:
        later = " Then use skprune export." if suffix in (".onnx", ".h") else ""
        raise ValueError(f"The name {path} must end in one of {', '.join(_FORMATS)}.{later}")
    return _FORMATS[suffix]


def check_format(model: Any, path: str | os.PathLike[str]) -> Format:
    """The format of `path`, if it can hold `model`."""
    chosen, lost = format_of(path), ""
    if not chosen.holds(model):
        fitting = ", ".join(suffix for suffix, each in _FORMATS.items() if each.holds(model))
        raise ValueError(
            f"{path} names {chosen.library}'s format, which cannot hold a {type(model).__name__}. "
            f"Use one of {fitting}."
        )
    if chosen.library == "lightgbm" and hasattr(model, "classes_"):
        labels = model.classes_.tolist()
        lost = "" if labels == list(range(len(labels))) else f"labels ({listing(labels, 3)})"
    elif chosen.library == "xgboost" and pd.notna(getattr(model, "missing", None)):
        lost = f"missing={model.missing}"
    if lost:
        raise ValueError(f"{path} would lose the model's {lost}. Save it as .skops.")
    return chosen


def _save_skops(model: Any, file: Path) -> None:
    file.write_bytes(to_skops(model, "Save it as .joblib."))


def _load_xgboost(file: Path) -> Any:
    xgboost, content = _library("xgboost"), bytearray(file.read_bytes())
    booster = xgboost.Booster(model_file=content)
    # A wrapper stops at the best round after early stopping, where a Booster does not.
    kind = json.loads(booster.attr("scikit_learn") or "{}").get("_estimator_type")
    wrappers = {"classifier": xgboost.XGBClassifier, "regressor": xgboost.XGBRegressor}
    if kind not in wrappers:
        return booster
    model = wrappers[kind](enable_categorical="c" in (booster.feature_types or ()))
    model.load_model(content)
    return model


def _load_lightgbm(file: Path) -> Any:
    text = file.read_text(encoding="utf-8")
    if "\nend of trees" not in text:
        raise ValueError("it is cut short.")
    # Sizes that are wrong, as after a change of line ends, make LightGBM abort the process.
    return _library("lightgbm").Booster(model_str=re.sub(r"\ntree_sizes=.*", "", text, count=1))


def _save_lightgbm(model: Any, file: Path) -> None:
    text = getattr(model, "booster_", model).model_to_string()
    file.write_text(text, encoding="utf-8", newline="\n")


def _load_catboost(file: Path) -> Any:
    catboost = _library("catboost")
    model = catboost.CatBoost().load_model(str(file))
    family = catboost.CatBoostClassifier if len(model.classes_) else catboost.CatBoostRegressor
    return family().load_model(str(file))


def _save_native(model: Any, file: Path) -> None:
    model.save_model(str(file))


def _save_pickle(model: Any, file: Path) -> None:
    with file.open("wb") as stream:
        pickle.dump(model, stream)


def _library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise ImportError(f"This model needs {name}. Run: pip install {name}") from error


_XGBOOST = Format(_save_native, "xgboost", ("Booster", "XGBModel"))
_FORMATS = {
    ".skops": Format(_save_skops),
    ".json": _XGBOOST,
    ".ubj": _XGBOOST,
    ".txt": Format(_save_lightgbm, "lightgbm", ("Booster", "LGBMModel")),
    ".cbm": Format(_save_native, "catboost", ("CatBoost",)),
    **dict.fromkeys(_PICKLE_SUFFIXES, Format(_save_pickle)),
}
