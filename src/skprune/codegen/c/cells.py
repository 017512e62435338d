"""What the trees read: a row's numbers as ordered integers, its codes and its derived features.

A float is compared by its bits. That needs no floating-point unit, and no flag changes the result.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from string import Template
from typing import Any

import numpy as np

from skprune._base.typing import Array
from skprune.codegen.c.hashing import HASH
from skprune.codegen.c.source import Source, narrowest, reader
from skprune.codegen.c.text import c_bytes, type_name
from skprune.trees.columns import Bins
from skprune.trees.program import Program

_KEY = """\
/* A whole number that is in the same order as the floats, or @GAP for NaN. */
static inline $key @key(const $input *x) {
    union { $input number; $key bits; } cell;
    $key size;
    cell.number = *x;
    size = cell.bits & $MOST;
    return size > $infinity ? @GAP : cell.bits < 0 ? -size : size;
}
"""

_SEARCH = """\
/* How many of n sorted numbers are below x. */
static inline size_t @below_$kind($kind x, const $kind *sorted, size_t n) {
    size_t low = 0;
    while (low < n) {
        size_t middle = (low + n) / 2;
        if ($item < x) low = middle + 1; else n = middle;
    }
    return low;
}
"""

_BIN = """\
/* The place, in the table of all bins' values, of what a row has for one set of bins. */
static inline size_t @bin(const $input *row, size_t bins) {
    const $input *x = row + $column;
    size_t n = $n_edges, at = $first_value;
    $key key = $key_of_x;
    if (key == @GAP) return at + n + 1;
    $find
}
"""

_COMBINE = """\
static inline void @combine(const $input *row, $key *cells) {
    size_t which, term = 0, first = 0, value = 0;
    for (which = 0; which < $count; which++) {
        size_t k, at, n = $n_keys, width = $width;
        uint64_t key = 0;
        for (k = $n_terms; k--; term++) key += @terms[@bin(row, $term)];
        at = @below_uint64_t(key, @keys + first, n);
        if (at < n && @keys[first + at] != key) at = n;
        for (k = 0; k < width; k++) *cells++ = $found;
        first += n, value += (n + 1) * width;
    }
}
"""

_CELLS = """\
static inline void @cells(const $input *row, $key *cells) {
    size_t k;
    $body
}
"""

_CODE = """\
/* The code of a word in a text column. NULL and "" are gaps. Words that the model treats as it does
   an unseen one are not stored, and share its code. */
static inline $input @category(int column, const char *word) {
    size_t low, high, unseen;
    if (!word || column < 0 || column >= @N_FEATURES) return $gap;
    $by_hash
    low = $first, high = $last, unseen = $unseen;
    while (low < high) {
        size_t middle = (low + high) / 2, at = $start;
        const unsigned char *next = (const unsigned char *)word;
        unsigned char letter;
        while ((letter = $letter) == *next && letter) at++, next++;
        if (letter == *next) return ($input)$code;
        if (letter < *next) low = middle + 1; else high = middle;
    }
    return *word ? ($input)unseen : $gap;
}
"""


_BY_HASH = """\
low = $first, unseen = $last - low;
if (unseen) {
    int32_t hash = (int32_t)(uint32_t)@hash((const unsigned char *)word);
    high = $search(hash, @hashes + low, unseen);
    return ($input)(high < unseen && $found == hash ? high : unseen);
}"""


@dataclass(frozen=True, eq=False)
class Cells:
    """Plain numeric rows are read in place. Any others are first laid out as an array of keys.

    That array holds the used numeric columns, the used text columns, and the derived features.
    """

    program: Program
    dtype: np.dtype[Any]

    @cached_property
    def is_text(self) -> Array:
        return np.array([column.categories is not None for column in self.program.columns])

    @cached_property
    def in_place(self) -> bool:
        return not (self.program.derived or self.is_text[self.program.features].any())

    @cached_property
    def key_dtype(self) -> np.dtype[Any]:
        return np.dtype(f"i{max(self.dtype.itemsize, 2 if self.in_place else 4)}")

    @property
    def gap(self) -> int:
        return int(np.iinfo(f"i{self.dtype.itemsize}").min)

    @property
    def names(self) -> dict[str, str]:
        """The C types of a row's number, of a key, and of what the trees read."""
        own, key = type_name(self.dtype), type_name(self.key_dtype)
        return {"input": own, "key": key, "cell": own if self.in_place else key}

    @cached_property
    def features(self) -> Array:
        """The program's feature in each cell."""
        program = self.program
        if self.in_place:
            return np.arange(program.n_features)
        split = np.unique(np.hstack([p.trees.feature[p.trees.left >= 0] for p in program.parts]))
        columns = split[split < program.n_features]
        binned = np.repeat(
            [isinstance(lookup, Bins) for lookup in program.derived],
            np.array([lookup.width for lookup in program.derived], int),
        )
        derived = program.n_features + np.argsort(~binned.astype(bool), kind="stable")
        return np.r_[columns[np.argsort(self.is_text[columns], kind="stable")], derived]

    def of(self, feature: Array) -> Array:
        """The cell of each feature."""
        place = np.zeros(self.program.parts[0].trees.n_features, np.intp)
        place[self.features] = np.arange(len(self.features))
        return place[feature]

    def keys(self, feature: Array, limits: Array) -> Array:
        """Limits on some features, as limits on their cells' keys."""
        numeric = np.append(~self.is_text, False)[np.minimum(feature, len(self.is_text))]
        most = min(np.iinfo(f"i{self.dtype.itemsize}").max, 2**53)
        keys = np.floor(limits.clip(-most - 1, np.where(numeric, most, 2**31 - 1))).astype(np.int64)
        if self.dtype.kind == "f":
            size = np.abs(limits).astype(self.dtype).view(f"i{self.dtype.itemsize}")
            keys = np.where(numeric, np.where(limits < 0, -size, size), keys)
        return keys.astype(self.key_dtype)

    def number_key(self, source: Source, pointer: str) -> str:
        """An expression for the key of one of a row's numbers."""
        if self.dtype.kind != "f":
            return f"*({pointer})"
        bits = 8 * self.dtype.itemsize
        infinity = hex(np.array(np.inf, self.dtype).view(self.key_dtype))
        source.function(_KEY, infinity=infinity, MOST=f"INT{bits}_MAX", **self.names)
        source.count(f"key {self.dtype.itemsize}")
        return f"@key({pointer})"

    def key(self, source: Source, pointer: str) -> str:
        """An expression for the key of a cell."""
        return self.number_key(source, pointer) if self.in_place else f"*({pointer})"

    def _code(self, number: str, unseen: str) -> str:
        """A code from a row. One that is out of range is unseen, so no table is overrun."""
        gap = f"{number} != {number}" if self.dtype.kind == "f" else f"{number} == @GAP"
        key = self.names["key"]
        known = f"{number} >= 0 && {number} < ({key}){unseen}"
        return f"{gap} ? @GAP : {known} ? ({key}){number} : ({key}){unseen}"

    def write(self, source: Source) -> None:
        """``@cells``, if the trees need it."""
        if self.in_place:
            return
        program, body = self.program, []
        columns = self.features[self.features < program.n_features]
        numeric, text = columns[~self.is_text[columns]], columns[self.is_text[columns]]
        if len(numeric):
            column = source.read("@numeric", narrowest(numeric), "k")
            key = self.number_key(source, f"row + {column}")
            body += [f"for (k = 0; k < {len(numeric)}; k++) *cells++ = {key};"]
            source.count("numeric cells")
        if len(text):
            counts = np.array([len(program.columns[i].categories) for i in text])  # type: ignore[arg-type]
            body += [
                f"for (k = 0; k < {len(text)}; k++) {{",
                f"    {self.names['input']} x = row[{source.read('@text', narrowest(text), 'k')}];",
                f"    size_t unseen = {source.read('@unseen', narrowest(counts), 'k')};",
                f"    *cells++ = {self._code('x', 'unseen')};",
                "}",
            ]
            source.count("text cells")
        if program.derived:
            body += self._derived(source)
        source.function(_CELLS, "cells", body=body, **self.names)

    def _derived(self, source: Source) -> list[str]:
        plain = [lookup for lookup in self.program.derived if isinstance(lookup, Bins)]
        joint = [lookup for lookup in self.program.derived if not isinstance(lookup, Bins)]
        # Combinations share many of their terms.
        terms = [term for lookup in joint for term in lookup.terms]
        named = [term.identity for term in terms]
        distinct = dict(zip(named, terms, strict=True))
        self._write_bins(source, [plain, list(distinct.values())])
        body = ["(void)k;"]
        if plain:
            values = narrowest(np.hstack([bins.values for bins in plain]))
            value = reader(values.dtype, f"{source.table('@binned', values)}[@bin(row, k)]")
            body = [f"for (k = 0; k < {len(plain)}; k++) *cells++ = {value};"]
            source.count("binned cells")
        if not joint:
            return body
        number = {name: len(plain) + index for index, name in enumerate(distinct)}
        source.table("@terms", np.hstack([t.values for t in distinct.values()]).view(np.uint64))
        orders = [np.argsort(lookup.keys.view(np.uint64)) for lookup in joint]
        pairs = list(zip(joint, orders, strict=True))
        source.table("@keys", np.hstack([own.keys[order] for own, order in pairs]).view(np.uint64))
        found = np.hstack([own.values[np.append(order, -1)].ravel() for own, order in pairs])

        def read(name: str, values: Any, index: str = "which") -> str:
            return source.read(name, narrowest(np.array(values)), index)

        _search(source, np.dtype(np.uint64))
        source.function(
            _COMBINE,
            "combine",
            count=len(joint),
            n_keys=read("@n_keys", [len(lookup.keys) for lookup in joint]),
            width=read("@widths", [lookup.width for lookup in joint]),
            n_terms=read("@n_terms", [len(lookup.terms) for lookup in joint]),
            term=read("@term_bins", [number[name] for name in named], "term"),
            found=read("@found", found, "value + at * width + k"),
            **self.names,
        )
        return [*body, "@combine(row, cells);"]

    def _write_bins(self, source: Source, groups: list[list[Bins]]) -> None:
        """``@bin``, for groups of bins that each have their own table of values."""
        every = [bins for group in groups for bins in group]
        column = np.array([bins.column for bins in every])
        n_edges, text = np.array([len(bins.edges) for bins in every]), self.is_text[column]
        firsts = [np.cumsum([0, *(len(bins.values) for bins in group)])[:-1] for group in groups]

        def read(name: str, values: Array) -> str:
            return source.read(name, narrowest(values), "bins")

        find = [f"return at + (size_t)({self._code('*x', 'n')});"]
        source.count("text bins" * bool(text.any()))
        if not text.all():
            stored = n_edges * ~text
            edges = np.hstack([bins.edges for bins in every])[np.repeat(~text, n_edges)]
            source.table("@edges", self.keys(np.repeat(column, stored), edges))
            first = read("@first_edge", stored.cumsum() - stored)
            search = f"return at + {_search(source, self.key_dtype)}(key, @edges + {first}, n);"
            by_text = [f"if ({read('@is_text', text)}) {find[0]}"] if text.any() else []
            find = [*by_text, search]
        source.function(
            _BIN,
            "bin",
            column=f"((void)bins, {read('@bin_columns', column)})",
            n_edges=read("@n_edges", n_edges),
            first_value=read("@first_value", np.hstack(firsts)),
            key_of_x=self.number_key(source, "x"),
            find=find,
            **self.names,
        )

    def write_words(self, source: Source) -> None:
        """``@category``, which searches each column's words in the order of their bytes."""
        words: list[bytes] = []
        codes: list[Any] = []
        ends, unseen = [0], np.zeros(self.program.n_features, int)
        used = set(self.program.features.tolist())
        for index, column in enumerate(self.program.columns):
            if column.categories is not None and column.hashes is None and index in used:
                kept = np.flatnonzero(self._told_from_unseen(index) | (column.categories == ""))
                own = {c_bytes(column.categories[code], "category"): code for code in kept}
                codes += map(own.__getitem__, sorted(own))
                words += sorted(own)
                unseen[index] = len(column.categories)
            ends.append(len(words))
        if self.dtype.kind == "i" and max(self.program.parts[0].trees.n_categories) >= -self.gap:
            raise ValueError(f"A column has too many categories for {self.dtype}. Use int32.")
        letters = np.frombuffer(b"\0".join([*words, b""]), np.uint8)
        starts, bounds = np.cumsum([0, *(len(word) + 1 for word in words)]), np.array(ends)
        source.function(
            _CODE,
            "category",
            gap="@MISSING",
            by_hash=self._by_hash(source, used),
            first=source.read("@words_of", narrowest(bounds), "column"),
            last=source.read("@words_of", narrowest(bounds), "column + 1"),
            unseen=source.read("@n_words", narrowest(unseen), "column"),
            start=source.read("@word_starts", narrowest(starts[:-1]), "middle"),
            letter=source.read("@letters", letters, "at"),
            code=source.read("@codes", narrowest(np.array(codes, int)), "middle"),
            **self.names,
        )

    def _told_from_unseen(self, column: int) -> Array:
        """For each word of a text column, whether anything treats it unlike an unseen one."""
        program = self.program
        codes = np.arange(len(program.columns[column].categories) + 1)  # type: ignore[arg-type]
        terms = [term for own in program.derived for term in getattr(own, "terms", [own])]
        outcomes = [term.values[codes] for term in terms if term.column == column]
        for part in program.parts:
            trees = part.trees
            on_it = (trees.left >= 0) & (trees.feature == column)
            sets = trees.category_set[on_it]
            outcomes += [codes > own for own in np.unique(trees.threshold[on_it][sets < 0])]
            outcomes += list(trees.category_sets[np.unique(sets[sets >= 0]), : len(codes)])
            outcomes += [codes] * (column in part.sloped)
        return np.any([own[:-1] != own[-1] for own in outcomes], axis=0)

    def _by_hash(self, source: Source, used: set[int]) -> list[str]:
        hashes = enumerate(column.hashes for column in self.program.columns)
        every: Any = [own if own is not None and j in used else [] for j, own in hashes]
        bounds = narrowest(np.cumsum([0, *map(len, every)]))
        if not bounds[-1]:
            return []
        source.function(HASH, "hash")
        table = source.table("@hashes", np.hstack(every).astype(np.int32))
        text = Template(_BY_HASH).substitute(
            first=source.read("@hashes_of", bounds, "column"),
            last=source.read("@hashes_of", bounds, "column + 1"),
            search=_search(source, np.dtype(np.int32)),
            found=reader(np.int32, f"{table}[low + high]"),
            **self.names,
        )
        return text.splitlines()


def _search(source: Source, dtype: np.dtype[Any]) -> str:
    kind, item = type_name(dtype), reader(dtype, "sorted[middle]")
    source.function(_SEARCH, f"search {dtype.itemsize}", kind=kind, item=item)
    return f"@below_{kind}"
