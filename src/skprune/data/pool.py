"""The predictions of an ensemble's members, and the rule that combines them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from math import prod
from operator import add
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from skprune._base.checks import check_amounts, listing
from skprune._base.jit import kernel
from skprune._base.limits import check_memory, check_size
from skprune._base.threads import thread_map
from skprune._base.typing import Array, Rows
from skprune.data.front import Point
from skprune.data.labels import check_classes, encode_votes
from skprune.data.lazy import LazyRows, as_indices, from_bits, read_rows, read_whole, view_rows
from skprune.data.partitions import Partitions, is_dask
from skprune.data.predictions import (
    as_finite,
    as_floats,
    check_member_weights,
    check_probabilities,
    check_shape,
    holds_text,
)
from skprune.data.target import Target

Kind = Literal["votes", "probabilities", "values", "scores"]

# Predictions are handled this many at a time, whatever the number of rows.
BLOCK_CELLS = 2**23
_SUMS_AT_ONCE = 64


@dataclass(frozen=True, eq=False, repr=False)
class Pool:
    """What each member predicts for each row. Members are axis 0 and rows are axis 1.

    Build one with `from_votes`, `from_probabilities`, `from_values` or `from_scores`. The first
    three also take a Dask array, or a Dask data frame with a column for each member.

    Attributes
    ----------
    predictions : array or LazyRows
        Class indices (members, rows), probabilities (members, rows, classes), values
        (members, rows) or scores (members, rows, outputs), as `kind` says.
    kind : {"votes", "probabilities", "values", "scores"}
        Also the combining rule: votes are counted, probabilities and values are averaged, and
        scores are summed with `offset` and passed through `link`.
    classes : array or None
        The labels, or None for regression.
    member_weights : array or None
        Each member's say in a vote or a mean. None means an equal say.
    offset : array or None
        What scores are added to, of shape (rows, outputs).
    link : callable or None
        Turns summed scores (rows, outputs) into probabilities or values.
    out_of_bag : array, LazyRows or None
        Set when the rows are training rows: True where the member never saw the row.
    costs : mapping
        Named costs, one number a member, such as ``"nodes"``.
    partitions : Partitions or None
        Set when the rows stay on a Dask cluster.
    has_intercept : bool
        Whether the model can take a shift of its summed scores.

    Examples
    --------
    >>> pool = Pool.from_votes([["a", "b"], ["a", "a"], ["b", "b"]])
    >>> pool.predict([True, True, True]).tolist()
    ['a', 'b']
    """

    predictions: Array | LazyRows
    kind: Kind
    classes: Array | None = None
    member_weights: Array | None = None
    offset: Array | None = None
    link: Callable[[Array], Array] | None = None
    out_of_bag: Array | LazyRows | None = None
    costs: Mapping[str, Array] = field(default_factory=dict)
    partitions: Partitions | None = None
    has_intercept: bool = True

    def __post_init__(self) -> None:
        check_size(self.n_members, self.n_rows, self.n_classes)

    @classmethod
    def from_partitions(cls, pools: Partitions) -> Pool:
        """One pool for pieces on a Dask cluster, each a pool of the same members."""
        first = _gathered(pools.take(np.zeros(1, np.intp)))
        shape = (first.n_members, len(pools), *first.predictions.shape[2:])
        offset = first.offset
        if offset is not None:  # only a placeholder: each piece has its own
            offset = np.broadcast_to(offset, (len(pools), offset.shape[1]))
        predictions = LazyRows(shape, partial(_read_remote, pools))
        return replace(first, predictions=predictions, offset=offset, partitions=pools)

    @classmethod
    def from_votes(
        cls,
        votes: ArrayLike,
        classes: ArrayLike | None = None,
        *,
        member_weights: ArrayLike | None = None,
    ) -> Pool:
        """Labels of shape (members, rows), combined by plurality.

        `classes` defaults to the labels that occur in `votes`, sorted.
        """
        if is_dask(votes):
            pieces = _by_rows(votes)
            if classes is None:
                found, _ = pieces.gather(_labels_of_piece)
                _, classes = encode_votes(np.concatenate(found)[None], None)
            return _remote(pieces, cls.from_votes, classes=classes, member_weights=member_weights)
        # NumPy would turn a NaN among strings into the label "nan".
        labels = np.asarray(votes, dtype=object if holds_text(votes) else None)
        check_shape("votes", labels, "members", "rows")
        codes, known = encode_votes(labels, classes)
        return cls(codes, "votes", known, check_member_weights(member_weights, len(codes)))

    @classmethod
    def from_probabilities(
        cls,
        probabilities: ArrayLike,
        classes: ArrayLike | None = None,
        *,
        member_weights: ArrayLike | None = None,
    ) -> Pool:
        """Probabilities of shape (members, rows, classes), combined by their mean.

        Shape (members, rows) gives the probability of the second of two classes. `classes`
        names the columns, and defaults to 0, 1, 2 and so on.
        """
        if is_dask(probabilities):
            options = {"classes": classes, "member_weights": member_weights}
            return _remote(_by_rows(probabilities), cls.from_probabilities, **options)
        given = as_floats(probabilities)
        held: Array | LazyRows = given
        if given.ndim == 2:
            check_shape("probabilities", given, "members", "rows")
            held = LazyRows((*given.shape, 2), partial(_both_classes, given), in_memory=True)
        else:
            check_shape("probabilities", given, "members", "rows", "classes")
        known = np.arange(held.shape[2]) if classes is None else check_classes(classes)
        if len(known) != held.shape[2]:
            raise ValueError(
                f"probabilities has {held.shape[2]} columns, but classes names {len(known)}: "
                f"{listing(known)}. Give one label for each column, in the columns' order."
            )
        check_probabilities(given)
        return cls(held, "probabilities", known, check_member_weights(member_weights, len(given)))

    @classmethod
    def from_values(cls, values: ArrayLike, *, member_weights: ArrayLike | None = None) -> Pool:
        """Regression predictions of shape (members, rows), combined by their mean."""
        if is_dask(values):
            return _remote(_by_rows(values), cls.from_values, member_weights=member_weights)
        given = as_finite("values", values)
        check_shape("values", given, "members", "rows")
        return cls(given, "values", None, check_member_weights(member_weights, len(given)))

    @classmethod
    def from_scores(
        cls,
        scores: ArrayLike,
        *,
        offset: ArrayLike = 0.0,
        link: Callable[[Array], Array] | None = None,
        classes: ArrayLike | None = None,
    ) -> Pool:
        """A booster's rounds, of shape (members, rows) or (members, rows, outputs), summed.

        `link` turns the sums, of shape (rows, outputs), into probabilities of `classes` or, for
        regression, into values. Without it the sum is the value.
        """
        given = as_finite("scores", scores)
        given = given[:, :, None] if given.ndim == 2 else given
        check_shape("scores", given, "members", "rows", "outputs")
        if link is None and (classes is not None or given.shape[2] > 1):
            raise ValueError("Scores of a classifier need a link that gives probabilities.")
        known = None if classes is None else check_classes(classes)
        start = np.broadcast_to(as_finite("offset", offset), given.shape[1:])
        return cls(given, "scores", known, offset=start, link=link)

    @property
    def n_members(self) -> int:
        return self.predictions.shape[0]

    @property
    def n_rows(self) -> int:
        return self.predictions.shape[1]

    @property
    def n_classes(self) -> int:
        """The number of classes, or 0 for regression."""
        return 0 if self.classes is None else len(self.classes)

    @property
    def n_cells(self) -> int:
        """How many numbers the predictions hold."""
        return prod(self.predictions.shape)

    @property
    def row_cells(self) -> int:
        """How many numbers it takes to work on one row: a booster has an intercept a class too."""
        width = self.n_cells // self.n_rows // self.n_members
        return max((self.n_members + width * (self.kind == "scores")) * width, self.n_classes)

    @property
    def description(self) -> str:
        task = "regression" if self.classes is None else f"{self.n_classes}-class"
        return f"a pool of {task} {self.kind}"

    def __repr__(self) -> str:
        return f"<Pool of {self.n_members} members' {self.kind} on {self.n_rows} rows>"

    def read(self, rows: Rows = slice(None)) -> Array:
        """The predictions for some rows, or for all."""
        return read_rows(self.predictions, rows)

    def read_out_of_bag(self, rows: Rows = slice(None)) -> Array | None:
        if self.out_of_bag is None:
            return None
        return read_rows(self.out_of_bag, rows).view(bool)

    def read_votes(self, rows: Rows = slice(None)) -> Array:
        """The class index that each member prefers, of shape (members, rows)."""
        block = self.read(rows)
        if self.kind == "votes":
            return block
        return block.argmax(axis=2).astype(np.min_scalar_type(self.n_classes))

    def blocks(self) -> Iterator[slice]:
        """Runs of rows whose predictions are small enough to hold at once."""
        step = max(64, BLOCK_CELLS // self.row_cells // 64 * 64)
        for start in range(0, self.n_rows, step):
            yield slice(start, min(start + step, self.n_rows))

    def take(self, rows: Array) -> Pool:
        """The same members on the rows with these indices. Nothing is copied until it is read."""
        return replace(
            self,
            predictions=view_rows(self.predictions, rows),
            offset=None if self.offset is None else self.offset[rows],
            out_of_bag=None if self.out_of_bag is None else view_rows(self.out_of_bag, rows),
            partitions=None if self.partitions is None else self.partitions.take(rows),
        )

    def block(self, rows: slice) -> Pool:
        """A pool of one of `blocks`, in memory."""
        offset = None if self.offset is None else self.offset[rows]
        unseen = self.read_out_of_bag(rows)
        return replace(self, predictions=self.read(rows), offset=offset, out_of_bag=unseen)

    def total(
        self, function: Callable[[Pool, Target], Any], target: Target, n_jobs: int | None = None
    ) -> Any:
        """Add up `function` over blocks of rows: on threads, or on the cluster that holds them."""
        if self.partitions is not None:
            return self.partitions.total(partial(_total_of_piece, function), target.take)

        def term(rows: slice) -> Any:
            return function(self.block(rows), target.take(rows))

        return reduce(add, thread_map(term, self.blocks(), n_jobs))

    def loaded(self, n_jobs: int | None = None) -> Pool:
        """This pool with its predictions in one array."""
        if not isinstance(self.predictions, LazyRows):
            return self
        self._check_room(self.n_cells * (1 if self.kind == "votes" else 8))
        if self.partitions is not None:
            return _gathered(self.partitions)
        return replace(self, predictions=read_whole(self.predictions, list(self.blocks()), n_jobs))

    def cached(self, n_jobs: int | None = None) -> Pool:
        """This pool, made cheap to read again. Two-class votes are kept eight to a byte."""
        if not isinstance(self.predictions, LazyRows) or self.predictions.in_memory:
            return self
        if self.kind != "votes" or self.n_classes > 2:
            return self.loaded(n_jobs)
        self._check_room(self.n_cells / 4)
        bits = thread_map(lambda rows: np.packbits(self.read(rows), axis=1), self.blocks(), n_jobs)
        return replace(self, predictions=from_bits(np.hstack(list(bits)), self.n_rows))

    def _check_room(self, n_bytes: float) -> None:
        check_memory(
            n_bytes,
            f"Holding {self.n_members:,} members' {self.kind} on {self.n_rows:,} rows",
            "Pass fewer rows, or use the objective 'brier' or 'mse', which read a block at a time.",
        )

    def combine(self, weights: ArrayLike, shift: ArrayLike = 0.0) -> Array:
        """Combine the members by the pool's rule.

        Parameters
        ----------
        weights : array of shape (members,)
            A mask, counts of repeats, or multipliers of scores.
        shift : array of shape (outputs,)
            Added to summed scores, before the link.

        Returns
        -------
        array of shape (rows, classes), or (rows,) for regression
            Probabilities, shares of the vote, or values.
        """
        say = _members_say(self, weights)
        pool = self if self.partitions is None else self.loaded()
        parts = [pool._combine_block(rows, say, shift) for rows in self.blocks()]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def combine_each(self, points: Sequence[Point]) -> Iterator[Array]:
        """`combine` for each point."""
        if self.offset is None:
            yield from (self.combine(point.weights) for point in points)
            return
        scores = self.read().reshape(self.n_members, -1)
        weights = [point.weights for point in points]
        for point, total in zip(points, _weighted_sums(weights, scores), strict=True):
            yield self._linked(total.reshape(self.n_rows, -1) + self.offset + point.shift)

    def predict(self, weights: ArrayLike, shift: ArrayLike = 0.0) -> Array:
        """The labels or values that `combine` leads to. A tie goes to the first class."""
        combined = self.combine(weights, shift)
        return combined if self.classes is None else self.classes[combined.argmax(axis=1)]

    def _combine_block(self, rows: slice, say: Array, shift: ArrayLike) -> Array:
        block = self.read(rows)
        if self.kind == "votes":
            total: Array = np.zeros((block.shape[1], self.n_classes))
            _count_votes(block, say, total)
        else:
            total = np.zeros(block.shape[1:])
            add_up(block.reshape(len(block), -1), say, total.reshape(-1))
        if self.offset is None:
            return total / say.sum()
        total += self.offset[rows] + np.asarray(shift)
        return self._linked(total)

    def _linked(self, raw: Array) -> Array:
        return raw[:, 0] if self.link is None else self.link(raw)


def _members_say(pool: Pool, weights: ArrayLike) -> Array:
    """Each member's say under `weights`. Only summed scores may have a negative one."""
    say = np.asarray(weights, dtype=np.float64)
    summed = pool.kind == "scores"
    check_amounts("weights", np.abs(say) + 1 if summed else say, pool.n_members, "member")
    return say if pool.member_weights is None else say * pool.member_weights


def _weighted_sums(weights: Sequence[Array], scores: Array) -> Iterator[Array]:
    """Each row of ``weights @ scores``, which is valid only until the next is asked for.

    While each only changes one weight of the last, a sum is kept. The rest share matrix products.
    """
    total, last, n_done = np.zeros(scores.shape[1]), np.zeros(len(scores)), 0
    for own in weights:
        changed = (own != last).nonzero()[0]
        if len(changed) != 1:
            break
        add_up(scores[changed[0] :][:1], own[changed] - last[changed], total)
        last, n_done = own, n_done + 1
        yield total
    step = min(_SUMS_AT_ONCE, max(1, BLOCK_CELLS // len(total)))
    totals = np.empty((min(step, len(weights) - n_done), len(total)))
    for start in range(n_done, len(weights), step):
        batch = np.array(weights[start : start + step], np.float64)
        used = batch.any(axis=0)
        kept = used if used.mean() < 0.5 else slice(None)
        yield from np.matmul(batch[:, kept], scores[kept], out=totals[: len(batch)])


@kernel
def _count_votes(votes: Array, say: Array, total: Array) -> None:
    for member in range(votes.shape[0]):
        if say[member] != 0:
            for row in range(votes.shape[1]):
                total[row, votes[member, row]] += say[member]


@kernel
def add_up(cells: Array, say: Array, total: Array) -> None:
    for member in range(cells.shape[0]):
        weight = say[member]
        if weight != 0:
            for cell in range(cells.shape[1]):
                total[cell] += weight * cells[member, cell]


def _by_rows(predictions: Any) -> Partitions:
    if hasattr(predictions, "rechunk"):
        return Partitions.of(predictions, axis=1)
    return Partitions.of(predictions).map(_columns_as_members)


def _columns_as_members(frame: Any) -> Array:
    return np.ascontiguousarray(frame.to_numpy().T)


def _labels_of_piece(votes: Array, rows: Array) -> Array:
    return encode_votes(votes, None)[1]


def _remote(pieces: Partitions, build: Callable[..., Pool], **options: Any) -> Pool:
    return Pool.from_partitions(pieces.map(partial(build, **options)))


def _total_of_piece(function: Any, pool: Pool, rows: Array, target: Target) -> Any:
    return pool.take(rows).total(function, target)


def _load_piece(pool: Pool, rows: Array) -> Pool:
    return pool.take(rows).loaded()


def _gathered(pools: Partitions) -> Pool:
    parts, order = pools.gather(_load_piece)
    offset = None if parts[0].offset is None else np.vstack([p.offset for p in parts])[order]
    predictions = np.concatenate([part.read() for part in parts], axis=1).take(order, axis=1)
    return replace(parts[0], predictions=predictions, offset=offset)


def _read_remote(pools: Partitions, rows: Rows) -> Array:
    return _gathered(pools.take(as_indices(rows, len(pools)))).read()


def _both_classes(positive: Array, rows: Rows) -> Array:
    block = read_rows(positive, rows)
    return np.stack([1 - block, block], axis=2)
