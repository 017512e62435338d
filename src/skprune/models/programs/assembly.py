"""Turn a draft, whose ladders have reached the raw columns, into a program.

A ladder that rises becomes a threshold on its column, and one on categories becomes a set. Only
the rest need a derived feature.
"""

from __future__ import annotations

import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skprune._base.checks import listing
from skprune._base.typing import Array
from skprune.models.programs import ladders as ld
from skprune.models.programs.drafts import COMPLEMENT, Draft, Piece
from skprune.models.programs.ensembles import by_feature
from skprune.models.programs.ladders import GAP, Line, Words
from skprune.trees import forms
from skprune.trees.columns import Bins, Column, Combination
from skprune.trees.flat import Trees
from skprune.trees.hashing import category_hash
from skprune.trees.program import Part, Program

# Past this, one table of ranks is smaller than a set for each of a feature's thresholds.
_MOST_SET_BITS = 2048


@dataclass(frozen=True, eq=False)
class Raw:
    """One raw column's ladders, its domains, and its words if it is text."""

    ladders: list[Any]
    domains: list[Any]
    words: list[Any] | None
    #: Whether the model takes only whole numbers, as CatBoost does for categories.
    whole: bool

    @property
    def takes_gaps(self) -> bool:
        return all(domain.gap != ld.REFUSED for domain in self.domains)

    def takes(self, cells: Array) -> Array:
        taken = [ld.values_at(domain, cells) != ld.REFUSED for domain in self.domains]
        return np.all([np.ones(len(cells), bool), *taken], axis=0)


def raw_columns(
    draft: Draft, names: Sequence[Any], categories: Mapping[Any, Sequence[Any]], hashes: bool
) -> tuple[Draft, list[Raw]]:
    """The draft with a table in place of each hash function, and what it says of each column."""
    hashed = {own.column for own in draft.domains.values() if getattr(own, "hashed", None)}
    listed = {}
    for column in hashed:
        own = [domain for domain in draft.domains.values() if domain.column == column]
        given = categories.get(names[column], categories.get(column))
        listed[column] = _hashed_words(own, given, hashes, names[column] or column)

    def worded(ladder: Any) -> Any:
        if not getattr(ladder, "hashed", None):
            return ladder
        words = listed[ladder.column]
        return ld.listed(ladder.column, words, ladder.at(words), ladder.unseen, ladder.gap)

    pieces = [
        replace(piece, ladders={key: worded(own) for key, own in piece.ladders.items()})
        for piece in draft.pieces
    ]
    ladders, domains = defaultdict(list), defaultdict(list)
    for ladder in (own for piece in pieces for own in piece.ladders.values()):
        ladders[ladder.column].append(ladder)
    for domain in draft.domains.values():
        domains[domain.column].append(worded(domain))
    raw = []
    for column, name in enumerate(names):
        every = domains[column] + ladders[column]
        texts = [own for own in every if isinstance(own, Words)]
        words = list({str(word): word for own in texts for word in own.table}.values())
        if texts and not all(isinstance(own, Words) or ld.is_flat(own) for own in every):
            raise ValueError(
                f"The column {column if name is None else name!r} is read both as numbers and as "
                f"text ({listing(words)}), which cannot be exported. Give it one type."
            )
        whole = not texts and column in hashed
        raw.append(Raw(ladders[column], domains[column], words if texts else None, whole))
    return replace(draft, pieces=tuple(pieces)), raw


def _hashed_words(domains: list[Any], given: Any, hashes: bool, name: Any) -> list[Any]:
    """The user's words for a column, or else stand-ins for the hashes that the model knows."""
    known = [getattr(own, "known", None) for own in domains if not ld.is_flat(own)]
    matter = {value for own in known if own is not None for value in own.tolist()}
    if given is not None:
        if lacking := len(matter - set(map(category_hash, given))):
            warnings.warn(
                f"The model knows {lacking:,} more categories in the column {name!r} than those "
                "given, and will take them for unseen ones. Give the whole training table.",
                stacklevel=6,
            )
        return list(given) or ["?"]
    if not matter and all(own is not None for own in known):
        return ["?"]
    if hashes and all(own is not None for own in known):
        return list(map(ld.Hash.of, sorted(matter)))
    raise ValueError(
        "CatBoost stores only hashes of its categories, so their names are needed for the column "
        f"{name!r}. Pass the training table as categories= (--categories in a command), or a dict "
        "of each column's categories."
    )


def assemble(draft: Draft, raw: list[Raw], names: Sequence[str | None], dtype: Any) -> Program:
    assembler = _Assembler(raw, dtype)
    columns = tuple(map(assembler.column, range(len(raw)), names))
    parts = [assembler.part(piece) for piece in draft.pieces]
    sizes = np.array(assembler.n_categories, np.intp)
    parts = [
        replace(part, trees=replace(part.trees, n_features=len(sizes), n_categories=sizes))
        for part in parts
    ]
    ending = draft.steps, draft.threshold, draft.positive
    return Program(_fewest(parts), draft.classes, columns, tuple(assembler.derived), *ending)


def _fewest(parts: list[Part]) -> tuple[Part, ...]:
    """The mean of plain sums of trees is one such sum."""
    groups = defaultdict(list)
    for part in parts:
        plain = part.steps in ((), (COMPLEMENT,)) and part.slopes is None and part.weight > 0
        joins = plain and not part.sums_in_float32
        groups[(part.steps, part.trees.value.shape[1]) if joins else part].append(part)

    def joined(group: list[Part]) -> Part:
        weights = np.array([part.weight for part in group])
        weight = 1.0 if np.isclose(weights.sum(), 1, 1e-12, 0) else float(weights.sum())
        trees = forms.joined([part.trees for part in group], weights / weight)
        tightest = min(group, key=lambda part: part.slack)
        return replace(tightest, trees=trees, weight=weight)

    return tuple(joined(group) if group[1:] else group[0] for group in groups.values())


class _Assembler:
    def __init__(self, raw: list[Raw], dtype: Any) -> None:
        self.raw, self.dtype = raw, dtype
        self.derived: list[Bins | Combination] = []
        self.n_categories = [0 if own.words is None else len(own.words) + 1 for own in raw]
        self._features: dict[Any, int] = {}

    def column(self, index: int, name: str | None) -> Column:
        raw, allowed = self.raw[index], None
        if raw.words is not None:
            if any(getattr(domain, "unseen", None) == ld.REFUSED for domain in raw.domains):
                allowed = np.flatnonzero(raw.takes(np.array(raw.words, object)))
            words = np.array(list(map(str, raw.words)), object)
            hashes = np.array([word.value for word in raw.words if isinstance(word, ld.Hash)])
            hashed = hashes if len(hashes) else None
            return Column(name, words, not raw.takes_gaps, allowed, hashes=hashed)
        for domain in raw.domains:
            points = domain.edges[1:][np.nextafter(domain.edges[:-1], np.inf) == domain.edges[1:]]
            if (
                len(np.unique(points.astype(self.dtype))) < len(points)
                or ((points % 1 == 0) & (points.astype(self.dtype) != points)).any()
            ):
                raise ValueError(
                    f"The column {index if name is None else name!r} has categories, such as "
                    f"{points[-1]:.15g}, that float32 cannot tell apart. Use dtype='float64'."
                )
            if len(points) and domain.values[0] == domain.values[-2] == ld.REFUSED:
                allowed = np.union1d(points, () if allowed is None else allowed)
        if allowed is not None:
            allowed = allowed[raw.takes(allowed)].astype(self.dtype)
        dropped = bool(raw.domains) and all(own.gap == ld.DROPPED for own in raw.domains)
        return Column(name, None, not raw.takes_gaps, allowed, dropped and not raw.ladders)

    def bins(self, ladder: Any, piece: Piece) -> Bins:
        """The ladder on the cells that the program takes, with no range that holds none."""
        words = self.raw[ladder.column].words
        if words is not None:
            other = ladder.unseen if isinstance(ladder, Words) else ladder.values[0]
            values = np.r_[ld.values_at(ladder, np.array(words, object)), other, ladder.gap]
            return Bins(ladder.column, np.arange(len(words), dtype=np.float64), values)
        decimals = piece.arithmetic == "unknown"
        edges, first = np.unique(ld.rounded_edges(ladder, self.dtype, decimals), True)
        return _simplest(Bins(ladder.column, edges, ladder.values[np.r_[first, -2, -1]]))

    def feature(self, lookup: Bins | Combination) -> int:
        """The number of the first feature that a lookup gives."""
        key = lookup.identity if isinstance(lookup, Bins) else lookup
        if key not in self._features:
            self._features[key] = len(self.n_categories)
            self.derived.append(lookup)
            self.n_categories += [int(lookup.values.max()) + 1] * lookup.width
        return self._features[key]

    def part(self, piece: Piece) -> Part:
        old = piece.part.trees
        new = _Splits(old)
        looked_up: dict[int, int] = {}
        for index, own in enumerate(piece.statistics):
            terms = tuple(self.bins(piece.ladders[index, at], piece) for at in range(own.n_terms))
            first = self.feature(Combination(terms, own.keys, own.values))
            looked_up |= {feature: first + at for at, feature in enumerate(own.features)}
        by_sets = defaultdict(list)
        for feature, nodes in by_feature(old):
            if feature in looked_up:
                new.feature[nodes] = looked_up[feature]
                continue
            bins = self.bins(piece.ladders[feature], piece)
            is_text = self.raw[bins.column].words is not None
            on_set = old.category_set[nodes] >= 0
            n_tests = len(np.unique(old.threshold[nodes]))
            few = n_tests * len(bins.values) <= _MOST_SET_BITS and is_text
            # One-hot columns share the bins of the column that they came from.
            one_hot = n_tests == 1 and GAP not in bins.values[:-1] and not _rises(bins.values)
            if few or one_hot or on_set.any():
                by_sets[bins.column].append((bins, nodes))
            else:
                for side in (True, False):
                    self._by_rank(new, bins, nodes[old.missing_left[nodes] == side], side)
        for column, tested in by_sets.items():
            self._by_sets(new, column, tested)
        return self._with_slopes(replace(piece.part, trees=new.trees(self.dtype)), piece)

    def _by_rank(self, new: _Splits, bins: Bins, nodes: Array, gaps_left: bool) -> None:
        if not len(nodes):
            return
        rank = np.floor(new.old.threshold[nodes].clip(-0.5, 2**31))
        values = np.where(bins.values == GAP, -1 if gaps_left else 2**32, bins.values)
        new.missing_left[nodes] = values[-1] <= rank
        if _rises(values):
            ends = np.r_[-np.inf, bins.edges, np.inf]
            new.threshold[nodes] = ends[np.searchsorted(values[:-1], rank, "right")]
            new.feature[nodes] = bins.column
        else:
            distinct, ranks = np.unique(values, return_inverse=True)
            new.threshold[nodes] = np.searchsorted(distinct, rank, "right") - 1
            new.feature[nodes] = self.feature(replace(bins, values=ranks))

    def _by_sets(self, new: _Splits, column: int, tested: list[tuple[Bins, Array]]) -> None:
        feature, tables = column, [bins.values for bins, _ in tested]
        if self.raw[column].words is None:
            edges = np.unique(np.hstack([bins.edges for bins, _ in tested]))
            cells = np.r_[edges, np.inf]
            every = [own.values[np.r_[np.searchsorted(own.edges, cells), -1]] for own, _ in tested]
            distinct, codes = np.unique(np.column_stack(every), axis=0, return_inverse=True)
            feature = self.feature(_simplest(Bins(column, edges, codes.ravel())))
            tables = list(distinct.T)
        old = new.old
        for values, (_, nodes) in zip(tables, tested, strict=True):
            tests = np.c_[old.category_set[nodes], old.threshold[nodes], old.missing_left[nodes]]
            _, first, which = np.unique(tests, axis=0, return_index=True, return_inverse=True)
            sample = nodes[first]
            left = values <= old.threshold[sample, None]
            sets = np.pad(old.category_sets, ((0, 1), (0, 1)))
            in_set = sets[old.category_set[sample, None], np.minimum(values, sets.shape[1] - 1)]
            left = np.where(old.category_set[sample, None] >= 0, in_set, left)
            left = np.where(values == GAP, old.missing_left[sample, None], left)
            new.feature[nodes], new.threshold[nodes] = feature, 0
            new.category_set[nodes] = len(new.sets) + which.ravel()
            new.sets += list(left[:, : self.n_categories[feature]])
            if feature == column:
                new.missing_left[nodes] = left[which.ravel(), -1]

    def _with_slopes(self, part: Part, piece: Piece) -> Part:
        if part.slopes is None:
            return part
        slopes, offset = np.zeros((len(self.raw), part.width)), part.trees.offset.copy()
        for key, line in piece.ladders.items():
            if isinstance(line, Line):
                slopes[line.column] += line.scale * part.slopes[key[1]]
                offset += line.shift * part.slopes[key[1]]
        return replace(part, slopes=slopes, trees=replace(part.trees, offset=offset))


class _Splits:
    """The new tests of some trees' splits, as they are filled in."""

    def __init__(self, old: Trees) -> None:
        self.old, self.feature = old, np.zeros_like(old.feature)
        self.threshold, self.missing_left = old.threshold * (old.left >= 0), old.missing_left.copy()
        self.category_set = np.full(old.n_nodes, -1, np.intp)
        self.sets: list[Array] = []

    def trees(self, dtype: Any) -> Trees:
        sets = np.zeros((len(self.sets), max(map(len, self.sets), default=0)), bool)
        for row, own in zip(sets, self.sets, strict=True):
            row[: len(own)] = own
        tests = {name: getattr(self, name) for name in ("feature", "threshold", "missing_left")}
        return replace(
            self.old, **tests, category_set=self.category_set, category_sets=sets, input_dtype=dtype
        )


def _rises(values: Array) -> bool:
    return bool((np.diff(values[:-1]) >= 0).all())


def _simplest(bins: Bins) -> Bins:
    """Without the edges that change nothing."""
    kept = np.flatnonzero(bins.values[:-2] != bins.values[1:-1])
    return Bins(bins.column, bins.edges[kept], bins.values[np.r_[kept, -2, -1]])
