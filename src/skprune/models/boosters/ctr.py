"""CatBoost's hashes of categories, and the target statistics (CTRs) that it looks up by them."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from skprune._base.typing import Array

Json = dict[str, Any]

#: Hashes are combined as ``key = MULTIPLIER * (key + MULTIPLIER * next)``, in 64 bits, from 0.
MULTIPLIER = np.uint64(0x4906BA494954CB65)
_NO_KEY = 2**64 - 1


@dataclass(frozen=True, eq=False)
class Statistic:
    """A number that is looked up by a row's categories, alone or combined with some tests.

    The key combines the signed hash of each of the `hashed` columns, and then 1 or 0 for each of
    `tests`.

    Attributes
    ----------
    tests : tuple of (column, float or int)
        Whether a number is above a float, or a category's hash is equal to an int.
    keys : uint64 array
        Rising.
    values : float32 array
        For each key. Any other key has `default`.
    """

    hashed: tuple[int, ...]
    tests: tuple[tuple[int, float | int], ...]
    keys: Array
    values: Array
    default: float

    def of(self, cells: Array) -> Array:
        """For rows that hold hashes for categories, and an infinity for NaN."""
        parts: list[Array] = [cells[:, column].astype(np.int64) for column in self.hashed]
        for column, against in self.tests:
            own = cells[:, column]
            parts.append(own == against if isinstance(against, int) else own > against)
        key = np.zeros(len(cells), np.uint64)
        for part in parts:
            key = MULTIPLIER * (key + MULTIPLIER * part.astype(np.uint64))
        at = np.searchsorted(self.keys, key).clip(max=len(self.keys) - 1)
        return np.where(self.keys[at] == key, self.values[at], np.float32(self.default))


def read_statistics(document: Json) -> list[Statistic]:
    info = document["features_info"]
    tables = {name: _table(own) for name, own in document.get("ctr_data", {}).items()}
    return [_statistic(ctr, info, *tables[ctr["identifier"]]) for ctr in info.get("ctrs", [])]


def _table(stored: Json) -> tuple[Array, Array, int]:
    cells = np.array(stored["hash_map"], object).reshape(-1, stored["hash_stride"])
    keys = np.array(list(map(int, cells[:, 0])), np.uint64)
    order = np.argsort(keys)[: np.count_nonzero(keys != _NO_KEY)]
    return keys[order], cells[order, 1:].astype(np.float64), stored["counter_denominator"]


def _statistic(ctr: Json, info: Json, keys: Array, counts: Array, denominator: int) -> Statistic:
    kind, border = ctr["ctr_type"], ctr["target_border_idx"]
    if kind in ("Counter", "FeatureFreq"):
        good, total = counts[:, 0], np.full(len(counts), denominator)
    elif kind in ("BinarizedTargetMeanValue", "FloatTargetMeanValue"):
        good, total = counts.T
    else:
        good = counts[:, border] if kind == "Buckets" else counts[:, border + 1 :].sum(axis=1)
        total = counts.sum(axis=1)
    # An unknown key has no counts. CatBoost works in float32, which decides ties with a border.
    good, total = (np.append(own, 0).astype(np.float32) for own in (good, total))
    values = (good + ctr["prior_numerator"]) / (total + ctr["prior_denomerator"])
    values = (values + ctr["shift"]) * ctr["scale"]
    hashed: list[int] = []
    tests: list[tuple[int, float | int]] = []
    for element in ctr["elements"]:
        if "border" in element:
            column = info["float_features"][element["float_feature_index"]]["flat_feature_index"]
            tests.append((column, float(np.float32(element["border"]))))
            continue
        column = info["categorical_features"][element["cat_feature_index"]]["flat_feature_index"]
        if "value" in element:
            tests.append((column, int(element["value"])))
        else:
            hashed.append(column)
    return Statistic(tuple(hashed), tuple(tests), keys, values[:-1], float(values[-1]))


def hash_words(words: Iterable[Any]) -> Array:
    """CatBoost's signed 32-bit hash of each text or whole number."""
    import catboost

    places, distinct = pd.factorize(pd.Series(words), use_na_sentinel=False)
    texts = list(map(_as_text, distinct))
    # Saving a model beside some rows is CatBoost's one public way to give their hashes.
    rows = catboost.Pool(np.array(texts, object)[:, None], cat_features=[0], thread_count=1)
    stored = saved(_any_model(), pool=rows)["features_info"]["cat_features_hash"]
    hashes = {each["value"]: each["hash"] for each in stored}
    return np.array([hashes[text] for text in texts], np.uint32).view(np.int32)[places]


def _as_text(cell: Any) -> str:
    if isinstance(cell, str | bytes):
        return cell if isinstance(cell, str) else cell.decode()
    if pd.isna(cell) or cell != int(cell):
        raise ValueError(
            f"X has the category {cell!r}, but CatBoost takes only text and whole numbers. Fill "
            "the column's gaps as they were filled in training."
        )
    return str(int(cell))


@cache
def _any_model() -> Any:
    import catboost

    quiet = {"logging_level": "Silent", "allow_writing_files": False, "thread_count": 1}
    model = catboost.CatBoostRegressor(iterations=1, depth=1, cat_features=[0], **quiet)
    return model.fit([["a"], ["b"]], [0, 1])


def saved(model: Any, **options: Any) -> Json:
    """A model's JSON form."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        model.save_model(str(path), "json", **options)
        return json.loads(path.read_bytes())
