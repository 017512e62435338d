"""CatBoost's categories, which it stores as hashes, and the statistics that it looks up by them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod

import numpy as np

from skprune._base.typing import Array
from skprune.models.boosters import ctr
from skprune.models.programs import ladders as ld
from skprune.models.programs.drafts import Statistics
from skprune.trees.hashing import category_hash

# The most combinations of known parts that are tried against a table's keys.
_MOST_TRIED = 2**23


def hashed(column: int, of_hashes: Callable[[Array], Array], unseen: int) -> ld.Words:
    def at(words: Sequence[object]) -> Array:
        own = [w.value if isinstance(w, ld.Hash) else category_hash(w) for w in words]
        return of_hashes(np.array(own, np.int64))

    return ld.Words(column, {}, unseen, unseen, at)


def looked_up(
    statistics: Sequence[ctr.Statistic],
    cuts: dict[int, Array],
    n_columns: int,
    ladders: ld.Ladders,
    gaps_left: Array,
) -> tuple[Statistics, ...]:
    """The statistics that are split at `cuts`, by what they are looked up by. Adds to `ladders`."""
    groups: dict[object, list[int]] = {}
    for feature in cuts:
        own = statistics[feature - n_columns]
        groups.setdefault((own.hashed, own.tests, own.keys.tobytes()), []).append(feature)
    found = []
    for index, features in enumerate(groups.values()):
        each = [statistics[feature - n_columns] for feature in features]
        parts = [*((column, None) for column in each[0].hashed), *each[0].tests]
        for place, factor in enumerate(_factors(len(parts)).view(np.int64).tolist()):
            column, against = parts[place]
            ladders[index, place] = _term(column, against, factor, gaps_left[column])
        values = np.column_stack(
            [
                np.searchsorted(cuts[feature], np.append(own.values, np.float32(own.default)))
                for feature, own in zip(features, each, strict=True)
            ]
        )
        order = np.argsort(keys := each[0].keys.view(np.int64))
        # A key that gives what an unknown one does need not be stored.
        kept = order[(values[order] != values[-1]).any(axis=1) | (order == 0)]
        found.append(Statistics(features, len(parts), keys[kept], values[np.append(kept, -1)]))
    return tuple(found)


def _factors(n_parts: int) -> Array:
    """A key is linear in its parts, and each has one of these factors."""
    powers = range(n_parts + 1, 1, -1)
    return np.array([pow(int(ctr.MULTIPLIER), power, 2**64) for power in powers], np.uint64)


def _term(column: int, against: float | int | None, factor: int, gaps_left: bool) -> ld.Ladder:
    if against is None:
        # No 32-bit hash is this, so a word that is not listed finds no key.
        unseen = int((np.array([2**40 + 1]) * factor)[0])
        return hashed(column, lambda hashes: hashes * factor, unseen)
    if isinstance(against, int):
        return hashed(column, lambda hashes: (hashes == against) * factor, 0)
    values = np.array([0, factor, factor * (not gaps_left)])
    return ld.Ranges(column, np.array(ld.around(against, np.float32)[1:]), values, np.zeros(1))


def known_hashes(statistics: Sequence[ctr.Statistic], tested: dict[int, Array]) -> dict[int, Array]:
    """Every hash that matters in each column, for the columns where that can be worked out.

    A table's keys give away one column's hashes once those of its other columns are known: the
    factors are odd, so they can be divided by, and only a true hash then fits 32 bits.
    """
    tables = {(own.hashed, own.tests): own for own in statistics}.values()
    solved: dict[int, Array] = {}
    waiting = sorted(tables, key=lambda own: len(own.hashed))
    for table in waiting * 2:
        # A column's own tables may differ, as some also count the rows of an evaluation set.
        unknown = [own for own in table.hashed if own not in solved or len(table.hashed) == 1]
        parts = [np.zeros(1, np.int64) if own in unknown else solved[own] for own in table.hashed]
        parts += [np.arange(2)] * len(table.tests)
        if len(unknown) != 1 or prod(map(len, parts)) > _MOST_TRIED:
            continue
        factors, sums = _factors(len(parts)), np.zeros(1, np.uint64)
        for part, factor in zip(parts, factors, strict=True):
            sums = np.add.outer(sums, part.view(np.uint64) * factor).ravel()
        inverse = np.uint64(pow(int(factors[table.hashed.index(unknown[0])]), -1, 2**64))
        sums, keys = np.sort((sums * inverse).view(np.int64)), (table.keys * inverse).view(np.int64)
        # Of so few sums, hardly ever is more than the nearest on each side within 32 bits.
        near = np.searchsorted(sums, keys)[:, None] + np.arange(-2, 2)
        hashes = keys[:, None] - sums[near % len(sums)]
        found = hashes[hashes == hashes.astype(np.int32)]
        solved[unknown[0]] = np.union1d(found, solved.get(unknown[0], found))
    named = {column: set(codes.tolist()) for column, codes in tested.items()}
    for column, against in (test for table in tables for test in table.tests):
        named.get(column, set()).update([against] * isinstance(against, int))
    unsolved = {column for table in tables for column in table.hashed} - solved.keys()
    return {
        column: np.array(sorted(own.union(solved.get(column, ()))), np.int64)
        for column, own in named.items()
        if column not in unsolved
    }
