"""Recognise a model's own training rows, and work out which members never saw each.

Five kinds of evidence are used, strongest first.

1. Replay: the rows, in this order, put exactly each tree's recorded counts in its leaves.
2. Cover: in any order, every leaf receives at least the rows that it was grown on, where fresh
   rows would leave many leaves short.
3. Recall: the members that get a row wrong are just those whose bags left out one training row.
   This finds any part of the training set, but only where members fit their own rows exactly.
4. Order: members do better on the rows that their bags name, if these are the first or last ones.
5. Spacing: rows that were counted into the leaves share a leaf less often than independent rows
   must. This finds a sizeable part of the training set, in any order.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
from scipy import special

from skprune._base.typing import Array
from skprune.data.lazy import from_bits
from skprune.data.pool import Pool
from skprune.data.target import Target
from skprune.models.base import Overlap

Leaves = Callable[[], Iterator[Array]]
Bags = Callable[[], Iterator[Array] | None]

#: A finding must be less likely than this to come from fresh rows.
MOST_CHANCE = 1e-5
_REPLAYED_TREES, _SPACED_TREES, _PAIRED_ROWS = 10, 64, 400
# Leaves are fitted to their rows, which makes fresh rows crowd by at least this share of the
# amount that exchanging training rows for fresh ones would. It is 0.38 or more in trials.
_LEAST_CROWDING = 0.25
# Fresh rows must be expected to leave this many leaves short before none being short counts.
_LEAST_SHORT_LEAVES, _LEAST_SHORT_PER_TREE = 12, 0.5
# Leaf counts stray from the recorded ones by about 0.6 of Poisson variance on the training rows,
# and by 1.6 or more on as many fresh rows.
_MOST_DISPERSION = 0.9
_MOST_ROWS_TESTED, _MOST_ROWS_TRACED = 2000, 64
_MOST_TRACED_MEMBERS, _MOST_TRACED_CELLS = 128, 2**25
_LEAST_TRACED, _LEAST_Z_SCORE = 4, 5
# A coincidence is ruled out once its chance is below e to the minus this.
_LEAST_SURPRISE = 14

_ONLY_SOME = "they are not the whole training set, so it is not known which member saw which"
_NO_BOOTSTRAP = "every member was trained on nearly all of them (as with bootstrap=False)"
_SHUFFLED = "they are not exactly the training rows in their training order, which this model needs"


def overlap_of_trees(
    trees: Sequence[Any],
    leaves: Leaves,
    pool: Pool,
    target: Target,
    n_trained: int | None,
    bags: Bags,
) -> Overlap | None:
    """For scikit-learn `tree_` objects. `leaves` yields each tree's leaf for every row."""
    same_size = n_trained == len(target)
    if same_size and (drawn := bags()) is not None and _replays(trees, leaves(), drawn):
        return _from_bags(bags(), pool)
    recorded = (np.where(tree.children_left < 0, tree.n_node_samples, 0) for tree in trees)
    if covers(zip(recorded, leaves(), strict=True), same_size):
        return _from_leaves(trees, leaves, pool, target, n_trained or len(target))
    wrong = _mistakes(pool, target)
    # A grown tree errs on new rows about as often as it spent a leaf on a training row.
    due = np.mean([(tree.n_leaves - 2) / tree.n_node_samples[0] for tree in trees]) * len(wrong)
    if due >= 10 and wrong.mean(axis=1).sum() < 0.02 * due:
        return Overlap(obstacle=_NO_BOOTSTRAP)
    if found := _in_order(pool, target, n_trained, bags):
        return found
    seen = _recalled(wrong, n_trained, bags()) or _spaced(trees, leaves)
    return Overlap(obstacle=_SHUFFLED if same_size else _ONLY_SOME) if seen else None


def overlap_of_members(
    pool: Pool, target: Target, n_trained: int | None, bags: Bags
) -> Overlap | None:
    """For bagged members of any kind: do they do better on the rows that their bags name?"""
    if found := _in_order(pool, target, n_trained, bags):
        return found
    recalled = _recalled(_mistakes(pool, target), n_trained, bags())
    return Overlap(obstacle=_SHUFFLED) if recalled else None


def covers(trees: Iterable[tuple[Array, Array]], same_size: bool) -> bool:
    """Whether the rows hold all the training rows.

    Each of `trees` gives the distinct training rows recorded in each leaf, and each row's leaf.
    `same_size` says that there are just as many rows as the model was trained on.
    """
    short = strayed = freedom = n_trees = 0.0
    for recorded, leaves in trees:
        arrived = np.bincount(leaves, minlength=len(recorded))
        if (arrived < recorded).any():
            return False
        arrived, recorded = arrived[recorded > 0], recorded[recorded > 0]
        ratio = len(leaves) / recorded.sum()
        if len(recorded) > 1:
            # A fresh count is negative binomial, given the recorded one.
            short += special.betainc(recorded, recorded, 1 / (1 + ratio)).sum()
        strayed += ((arrived - ratio * recorded) ** 2 / (ratio * recorded)).sum()
        freedom += len(recorded) - 1
        n_trees += 1
        # Far more rows than were trained on fill every leaf, and more trees will not change that.
        if n_trees >= _REPLAYED_TREES and not same_size and short < 0.1 * n_trees:
            return False
    if same_size and strayed < _MOST_DISPERSION * freedom:
        return True
    return short >= max(_LEAST_SHORT_LEAVES, _LEAST_SHORT_PER_TREE * n_trees)


def trees_saw_every_row(trees: Iterable[Any], leaves: Iterable[Array]) -> bool:
    """Whether the rows hold all those of `tree_` objects that were each grown on all of them."""
    # Boosting grows the same stump again and again, which is no new evidence.
    counts = {}
    for tree, own in zip(trees, leaves, strict=True):
        recorded = np.where(tree.children_left < 0, tree.n_node_samples, 0)
        arrived = np.bincount(own, minlength=len(recorded))
        if (arrived < recorded).any():
            return False
        counts[recorded.tobytes()] = recorded, own, np.array_equal(arrived, recorded)
    if all(exact for _, _, exact in counts.values()):
        # Two samples' counts in a leaf of r rows agree with a chance near 1 / sqrt(4 pi r).
        free = [np.sort(recorded[recorded > 0])[:-1] for recorded, _, _ in counts.values()]
        return bool(np.log(4 * np.pi * np.concatenate(free)).sum() / 2 > _LEAST_SURPRISE)
    return covers((each[:2] for each in counts.values()), same_size=False)


def _sample(pool: Pool) -> Array:
    return np.arange(0, pool.n_rows, -(-pool.n_rows // _MOST_ROWS_TESTED))


def _mistakes(pool: Pool, target: Target) -> Array:
    """Where members are not exactly right, on a sample of the rows: shape (rows, members)."""
    sample = _sample(pool)
    part, truth = pool.take(sample), target.values[sample]
    if pool.classes is None:
        return ~np.isclose(part.read(), truth, rtol=1e-9, atol=0).T
    return np.hstack([part.read_votes(rows) != truth[rows] for rows in part.blocks()]).T


def _recalled(wrong: Array, n_trained: int | None, bags: Iterator[Array] | None) -> bool:
    """Whether most hard rows are got wrong only by members that all missed one training row."""
    if bags is None or n_trained is None:
        return False
    wrong = wrong[:, : min(_MOST_TRACED_MEMBERS, max(32, _MOST_TRACED_CELLS // n_trained))]
    n_wrong = wrong.sum(axis=1)
    # A row that all get wrong, as in a regression, tells nothing; and bags are slow to draw.
    if np.count_nonzero(n_wrong % wrong.shape[1]) < _LEAST_TRACED:
        return False
    saw = np.array(
        [np.bincount(bag, minlength=n_trained) > 0 for bag in islice(bags, wrong.shape[1])]
    )
    # Weighted draws leave some rows out of most bags, so each training row has its own odds.
    misses, n_rows = np.unique(len(saw) - saw.sum(axis=0), return_counts=True)
    by_chance = special.comb(misses, n_wrong[:, None]) @ n_rows / special.comb(len(saw), n_wrong)
    telling = np.flatnonzero(by_chance < 0.05)[:_MOST_ROWS_TRACED]
    bits = np.packbits(saw, axis=1)
    padding = np.packbits(np.arange(8 * bits.shape[1]) >= n_trained)
    traced = sum((np.bitwise_or.reduce(bits[wrong[row]]) | padding).min() < 255 for row in telling)
    return bool(traced >= max(_LEAST_TRACED, len(telling) / 2))


def _replays(trees: Sequence[Any], leaves: Iterator[Array], bags: Iterator[Array]) -> bool:
    splits = 0
    for tree, own, bag in islice(zip(trees, leaves, bags, strict=True), _REPLAYED_TREES):
        in_bag = np.bincount(bag, minlength=len(own)) > 0
        arrived, is_leaf = (
            np.bincount(own[in_bag], minlength=tree.node_count),
            tree.children_left < 0,
        )
        if not np.array_equal(arrived[is_leaf], tree.n_node_samples[is_leaf]):
            return False
        splits += tree.node_count // 2
    return splits > 0


def _in_order(pool: Pool, target: Target, n_trained: int | None, bags: Bags) -> Overlap | None:
    """Whether the rows are the training rows, or the first or last of them, in their order."""
    if n_trained is None or n_trained < len(target) or (drawn := bags()) is None:
        return None
    sample, members = _sample(pool), min(pool.n_members, _SPACED_TREES)
    ends = np.array([sample, sample + n_trained - len(target)])
    unseen = np.array(
        [np.bincount(bag, minlength=n_trained)[ends] == 0 for bag in islice(drawn, members)]
    )
    block, truth = pool.read(sample)[:members], target.values[sample]
    if not any(_better_in_bag(pool, block, truth, unseen[:, end]) for end in (0, 1)):
        return None
    return _from_bags(bags(), pool) if n_trained == len(target) else Overlap(obstacle=_ONLY_SOME)


def _spaced(trees: Sequence[Any], leaves: Leaves) -> bool:
    """Whether pairs of rows share leaves too seldom, by a U-statistic summed over the trees."""
    trees = trees[:_SPACED_TREES]
    # Fresh points of a grid are evenly spaced too, and few have more than two dimensions.
    if len(set().union(*(np.unique(tree.feature).tolist() for tree in trees)) - {-2}) < 3:
        return False
    excess, n_rows, pairs = 0.0, 0, np.zeros((0, 0))
    for tree, own in zip(trees, leaves(), strict=False):
        if not n_rows:
            n_rows, sample = len(own), np.random.default_rng(0).permutation(len(own))[:_PAIRED_ROWS]
            pairs = np.zeros((len(sample), len(sample)), np.float32)
        total, arrived = tree.n_node_samples[0], np.bincount(own, minlength=tree.node_count)
        rarity = total / tree.n_node_samples
        least = 1 + _LEAST_CROWDING * (tree.n_leaves - 1) / total
        excess += (arrived * (arrived - 1.0)) @ rarity / max(n_rows * (n_rows - 1), 1) - least
        pairs += (own[sample, None] == own[sample]) * rarity[own[sample]].astype(np.float32)
        if excess > 0 and tree is trees[min(_REPLAYED_TREES, len(trees)) - 1]:
            return False
    apart = pairs[~np.eye(len(pairs), dtype=bool)]
    noise = np.sqrt(2 * apart.var() / (n_rows * (n_rows - 1))) if len(apart) else 0
    return bool(noise > 0 and special.ndtr(excess / noise) < MOST_CHANCE)


def _better_in_bag(pool: Pool, block: Array, truth: Array, unseen: Array) -> bool:
    if pool.kind == "probabilities":
        losses = 1 - block[:, np.arange(len(truth)), truth]
    else:
        losses = (block != truth) * 1.0 if pool.kind == "votes" else np.abs(block - truth)
    # Within each row, so that its difficulty cancels. Bags mean nothing to fresh rows.
    gains = ((losses - losses.mean(axis=0)) * unseen).sum(axis=0)
    return bool(gains.sum() > _LEAST_Z_SCORE * np.sqrt((gains**2).sum()))


def _from_bags(bags: Iterator[Array] | None, pool: Pool) -> Overlap:
    assert bags is not None
    return _packed((np.bincount(bag, minlength=pool.n_rows) == 0 for bag in bags), pool)


def _from_leaves(
    trees: Sequence[Any], leaves: Leaves, pool: Pool, target: Target, n_trained: int
) -> Overlap:
    """Draw which rows each tree missed, from how many of each leaf's rows it recorded.

    Rows with the same leaf and the same label have the same residual, so it does not matter which
    of them are drawn: in pure leaves the out-of-bag products come out right on average. In mixed
    leaves hard rows count a little too much.
    """
    rng = np.random.default_rng(0)
    pure = np.mean([_share_in_pure_leaves(tree) for tree in trees]) > 0.9
    weighted = any((tree.weighted_n_node_samples % 1).any() for tree in trees)
    lacks_classes = any(tree.value.shape[2] != max(pool.n_classes, 1) for tree in trees)
    if lacks_classes or (not pure and (weighted or pool.classes is None)):
        return Overlap(obstacle=_SHUFFLED)

    fresh = np.zeros(len(target), bool)

    def chance_seen(tree: Any, own: Array) -> Array:
        if pool.classes is None:
            agrees = np.isclose(tree.value[own, 0, 0], target.values, rtol=1e-7, atol=1e-7)
            cells, recorded = 2 * own + agrees, tree.n_node_samples[own] * agrees
        else:
            cells = own * pool.n_classes + target.values
            recorded = tree.n_node_samples[own] * tree.value[own, 0, target.values]
        return recorded * ~fresh / np.bincount(cells, ~fresh)[cells].clip(1)

    if len(target) > n_trained:  # the extra rows were missed by all trees at once
        fresh[np.argsort(sum(map(chance_seen, trees, leaves())))[:-n_trained]] = True
    chances = map(chance_seen, trees, leaves())
    return _packed((rng.random(len(target)) >= chance for chance in chances), pool)


def _share_in_pure_leaves(tree: Any) -> float:
    """Repeated rows with different targets keep even a fully grown tree a little short of 1."""
    rounding = 1e-9 * tree.impurity[0] + 1e-13 * np.abs(tree.value[0]).max() ** 2
    pure = (tree.children_left < 0) & (tree.impurity <= rounding)
    return float(tree.n_node_samples[pure].sum() / tree.n_node_samples[0])


def _packed(unseen: Iterable[Array], pool: Pool) -> Overlap:
    bits = np.array([np.packbits(own) for own in unseen])
    if np.bitwise_count(bits).sum() < 0.1 * pool.n_members * pool.n_rows:
        return Overlap(obstacle=_NO_BOOTSTRAP)
    return Overlap(from_bits(bits, pool.n_rows))
