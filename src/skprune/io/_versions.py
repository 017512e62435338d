"""Catch a model that was saved by another version of its library."""

import json
import re
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

# An XGBoost model in UBJSON, as a file of its own or within a pickle, and its version.
_UBJSON_START = re.compile(rb"\{L\0{7}\x07learner\{L\0{7}\x0aattributes")
_UBJSON_END = re.compile(rb"\x07version\[(?:\$i)?#L\0{7}\x03i?(.)i?(.)i?(.)\}", re.S)
#: Until this version, XGBoost counted the names of categories in characters, and then in bytes.
XGBOOST_COUNTS_BYTES = (3, 4)


def other_scikit_learn(content: bytes) -> str | None:
    """A sentence that names both versions, if they differ in more than a patch."""
    found = re.search(rb"_sklearn_version.{0,200}?(\d+\.\d+\.?\w*)", content, re.S)
    here = version("scikit-learn")
    if found is None or release(saved := found[1].decode()) == release(here):
        return None
    return (
        f"It was saved with scikit-learn {saved}, and this is {here}. Run: pip install "
        f"scikit-learn=={saved}"
    )


def check_xgboost(xgboost: Any, content: bytes) -> None:
    """Refuse what this XGBoost would misread: it skips the parts that it does not know."""
    here = release(xgboost.__version__)
    for stored, saved in _xgboost_models(content):
        if saved[:2] == here:
            continue
        booster = xgboost.Booster(model_file=bytearray(stored))
        learner = json.loads(booster.save_raw("json"))["learner"]
        if _UBJSON_START.match(stored):
            kept = _UBJSON_END.sub(b"", booster.save_raw("ubj")) == _UBJSON_END.sub(b"", stored)
        else:
            kept = learner == json.loads(stored)["learner"]
        accents = any(
            not 0 <= byte < 128
            for own in stored_categories(learner)
            for byte in own["values"] * ("offsets" in own)
        )
        recounted = (here < XGBOOST_COUNTS_BYTES) != (saved < XGBOOST_COUNTS_BYTES)
        if (saved[:2] > here and not kept) or (accents and recounted):
            name = ".".join(map(str, saved))
            raise ValueError(
                f"it was saved with XGBoost {name}, in a way that this one ({xgboost.__version__}) "
                f"would misread. Run: pip install xgboost=={name}"
            )


def stored_categories(learner: dict[str, Any]) -> list[dict[str, Any]]:
    forest = learner["gradient_booster"]
    return forest.get("gbtree", forest)["model"].get("cats", {}).get("enc", [])


def release(name: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", name)[:2]))


def _xgboost_models(content: bytes) -> Iterator[tuple[bytes, tuple[int, ...]]]:
    if re.match(rb'\s*\{\s*"(learner|version)"', content):
        yield content, tuple(json.loads(content)["version"])
    for start in _UBJSON_START.finditer(content):
        if end := _UBJSON_END.search(content, start.end()):
            yield content[start.start() : end.end()], tuple(map(ord, end.groups()))
