"""Read and write models: skops, the boosters' own formats, and pickle on request."""

from __future__ import annotations

import json
import os
import pickle
import re
import sys
import warnings
from codecs import BOM_UTF8
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import joblib
import pandas as pd

import skprune
from skprune._base.checks import listing
from skprune._base.files import atomic_path
from skprune._base.optional import is_from
from skprune._base.skops_files import UntrustedModelError, from_skops, to_skops
from skprune.io._formats import PICKLE_SUFFIXES, format_in, plain_bytes, refusal
from skprune.io._versions import check_xgboost, other_scikit_learn, release

_XGBOOST_WRAPPERS = {
    "classifier": "XGBClassifier",
    "regressor": "XGBRegressor",
    "ranker": "XGBRanker",
}


def load_model(path: str | os.PathLike[str], *, trust: bool = False) -> Any:
    """Read a model. Its format is told from its content, and not from its name.

    Parameters
    ----------
    path : path
        A skops file; XGBoost's JSON or UBJSON; LightGBM's text; CatBoost's .cbm or JSON; ONNX; or,
        with `trust`, a pickle or joblib file. A file from `Result.save` gives that result.
    trust : bool, default False
        Load a file that can run code: a pickle, or a skops file that holds any type that is not
        known to be safe.
    """
    file = Path(path)
    kind = format_in(file)
    if kind == "pickle" and not trust:
        raise UntrustedModelError(
            f"{path} is a pickle, which runs code when loaded: pass --trust if you trust it."
        )
    loaders: dict[str | None, Callable[[Path], Any]] = {
        "skops": lambda file: _load_objects(
            file, lambda: from_skops(file.read_bytes(), path, trust)
        ),
        "pickle": lambda file: _load_objects(file, lambda: joblib.load(file)),
        "skprune": lambda file: _load_objects(file, lambda: skprune.load(file, trust=trust)),
        "XGBoost": _load_xgboost,
        "LightGBM": _load_lightgbm,
        "CatBoost": _load_catboost,
        "CatBoost JSON": partial(_load_catboost, layout="json"),
        "ONNX": lambda file: skprune.models.OnnxModel(file),
    }
    if kind == "XGBoost's old binary" and release(_library("xgboost").__version__) < (3, 1):
        kind = "XGBoost"
    if kind not in loaders:
        raise refusal(path, kind)
    try:
        return loaders[kind](file)
    except (UntrustedModelError, ImportError):
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        cause = str(error).strip().partition("\n")[0][:300] or type(error).__name__
        raise ValueError(f"Cannot load {path} ({kind}): {cause}") from error


def save_model(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a model, whole or not at all, in the format that the file's suffix names.

    These are .skops; .json and .ubj for XGBoost; .txt for LightGBM; .cbm for CatBoost; and .pkl,
    .pickle and .joblib. A format that would lose part of the model is refused. A result is saved
    whole as .skprune.
    """
    write = check_format(model, path).write
    with atomic_path(path) as draft:
        write(model, draft)


def model_in(loaded: Any) -> Any:
    """A result's model, and anything else as it is."""
    return loaded.model if is_from(loaded, "skprune.result", "Result") else loaded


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
    chosen = format_of(path)
    if not chosen.holds(model):
        fitting = ", ".join(suffix for suffix, each in _FORMATS.items() if each.holds(model))
        raise ValueError(
            f"{path} names {chosen.library}'s format, which cannot hold a {type(model).__name__}. "
            f"Use one of {fitting}."
        )
    check_labels_fit(getattr(model, "classes_", None), path)
    if chosen.library == "xgboost" and pd.notna(getattr(model, "missing", None)):
        raise ValueError(
            f"{path} would lose the model's missing={model.missing}. Save it as .skops."
        )
    return chosen


def check_labels_fit(classes: Any, path: str | os.PathLike[str]) -> None:
    labels = [] if classes is None or format_of(path).library != "lightgbm" else list(classes)
    if labels != list(range(len(labels))):
        raise ValueError(
            f"{path} would lose the model's labels ({listing(labels, 3)}). Save it as .skops."
        )


def _save_skops(model: Any, file: Path) -> None:
    file.write_bytes(to_skops(model, "Save it as .joblib."))


def _load_objects(file: Path, load: Callable[[], Any]) -> Any:
    """Pickle and skops store a library's inner state, which may change with any version."""
    from sklearn.exceptions import InconsistentVersionWarning

    try:
        with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
            model = load()
    except UntrustedModelError:
        raise
    except Exception as error:
        if versions := other_scikit_learn(plain_bytes(file)):
            raise ValueError(f"{str(error).partition(chr(10))[0][:100]}. {versions}") from error
        raise
    content = plain_bytes(file)
    if versions := other_scikit_learn(content):
        warnings.warn(f"{file} may not work as it did. {versions}", stacklevel=4)
    if "xgboost" in sys.modules:
        check_xgboost(sys.modules["xgboost"], content)
    return model


def _load_xgboost(file: Path) -> Any:
    xgboost, content = _library("xgboost"), file.read_bytes().removeprefix(BOM_UTF8)
    check_xgboost(xgboost, content)
    booster = xgboost.Booster(model_file=bytearray(content))
    # A wrapper stops at the best round after early stopping, where a Booster does not.
    kind = json.loads(booster.attr("scikit_learn") or "{}").get("_estimator_type")
    if kind not in _XGBOOST_WRAPPERS:
        return booster
    model = getattr(xgboost, _XGBOOST_WRAPPERS[kind])(
        enable_categorical="c" in (booster.feature_types or ())
    )
    model.load_model(bytearray(content))
    return model


def _load_lightgbm(file: Path) -> Any:
    from skprune.models.boosters.lightgbm import loadable  # `select` starts without the adapters

    lines = file.read_text(encoding="utf-8-sig").lstrip().split("\n")
    text = "\n".join(line.strip(" \t") for line in lines)  # as pasting may pad them
    # LightGBM 2.1 has no mark at the end of the trees, but lists the importances after them.
    ended = re.search(r"\n(end of trees|feature importances:)", text)
    if not ended or ("\nparameters:" in text and "\nend of parameters" not in text):
        raise ValueError("it is cut short.")
    return _library("lightgbm").Booster(model_str=loadable(text))


def _save_lightgbm(model: Any, file: Path) -> None:
    text = getattr(model, "booster_", model).model_to_string()
    file.write_text(text, encoding="utf-8", newline="\n")


def _load_catboost(file: Path, layout: str = "cbm") -> Any:
    catboost = _library("catboost")
    model = catboost.CatBoost().load_model(str(file), layout)
    family = catboost.CatBoostClassifier if len(model.classes_) else catboost.CatBoostRegressor
    return family().load_model(str(file), layout)


def _save_catboost(model: Any, file: Path) -> None:
    try:
        model.save_model(str(file))
        _load_catboost(file)
    except _library("catboost").CatBoostError as error:
        raise OSError(f"CatBoost could not write all of {file.name}: {error}") from error


def _save_xgboost(model: Any, file: Path, layout: str) -> None:
    """XGBoost's own `save_model` does not notice a write that fails near its end."""
    booster = model
    if is_from(model, "xgboost", "XGBModel"):
        kinds = (own for own, name in _XGBOOST_WRAPPERS.items() if is_from(model, "xgboost", name))
        kind = next(kinds, "regressor")
        booster = model.get_booster().copy()
        booster.set_attr(scikit_learn=json.dumps({"_estimator_type": kind}))
    file.write_bytes(booster.save_raw(layout))


def _save_pickle(model: Any, file: Path) -> None:
    with file.open("wb") as stream:
        pickle.dump(model, stream)


def _library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise ImportError(f"This model needs {name}. Run: pip install {name}") from error


_FORMATS = {
    ".skops": Format(_save_skops),
    ".skprune": Format(lambda result, file: result.save(file), "skprune.result", ("Result",)),
    **{
        f".{layout}": Format(
            partial(_save_xgboost, layout=layout), "xgboost", ("Booster", "XGBModel")
        )
        for layout in ("json", "ubj")
    },
    ".txt": Format(_save_lightgbm, "lightgbm", ("Booster", "LGBMModel")),
    ".cbm": Format(_save_catboost, "catboost", ("CatBoost",)),
    **dict.fromkeys(PICKLE_SUFFIXES, Format(_save_pickle)),
}
