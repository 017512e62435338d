"""The Pareto archive, and the compiled loop that breeds from it.

The loop knows no objective. It runs through pre-drawn iterations for as long as it remembers
each child's loss and what follows from accepting it, and then returns to Python to ask. Subsets
are known by a 64-bit hash: the XOR of one random key for each member.
"""

from typing import Any, NamedTuple

import numpy as np

from skprune._base.jit import helper, lean_kernel, uint64
from skprune._base.typing import Array

# Slots of `Archive.status`.
SIZE, WANTS_OFFERS, N_WANTED, MOTHER, FATHER = range(5)

NO_CROSSOVER, ONE_POINT, UNIFORM = range(3)


class Archive(NamedTuple):
    """Every subset ever offered, and which of them stand."""

    masks: Array  # (stored, members)
    hashes: Array
    losses: Array
    costs: Array  # integers
    standing: Array  # indices of the non-dominated subsets, by rising cost
    status: Array
    member_keys: Array
    member_costs: Array


class Draws(NamedTuple):
    """The random choices of a run of iterations."""

    parents: Array  # (iterations, 2), uniform in [0, 1)
    bounds: Array  # (iterations + 1,), each iteration's run of `mutations`
    mutations: Array
    crossovers: Array  # the kind of crossover in each iteration
    seeds: Array  # where it cuts or swaps
    siblings: Array  # True where the child is the other half of the previous crossover
    forced: Array  # True where the child is followed up even if it is dominated
    size_limit: int  # children of this size or more are discarded, as are empty ones; 0 for none


class Memory(NamedTuple):
    """Two direct-mapped caches, by hash. A lost entry is simply asked for again."""

    loss_keys: Array
    losses: Array
    offer_keys: Array
    offers: Array  # (slots, 2), a run of stored subsets


@helper
def _place(losses: Array, costs: Array, standing: Array, size: int, loss: float, cost: int) -> int:
    """Where a subset would go in the archive, or -1 if a standing one dominates it."""
    at = 0
    while at < size and costs[standing[at]] < cost:
        at += 1
    if at > 0 and losses[standing[at - 1]] <= loss:
        return -1
    if at < size and costs[standing[at]] == cost and losses[standing[at]] < loss:
        return -1
    return at


@lean_kernel
def offer(
    losses: Array, costs: Array, standing: Array, status: Array, first: int, last: int
) -> None:
    """Offer stored subsets in turn. One that ties with a standing subset replaces it."""
    size = status[SIZE]
    for subset in range(first, last):
        at = _place(losses, costs, standing, size, losses[subset], costs[subset])
        if at < 0:
            continue
        end = at
        while end < size and losses[standing[end]] >= losses[subset]:
            end += 1
        if end == at:
            for index in range(size, at, -1):
                standing[index] = standing[index - 1]
        elif end > at + 1:
            for index in range(end, size):
                standing[index - (end - at - 1)] = standing[index]
        standing[at] = subset
        size += 1 - (end - at)
    status[SIZE] = size


@helper
def _swaps(kind: int, seed: int, member: int, n_members: int) -> bool:
    """Whether a crossover takes this member from the other parent."""
    if kind == ONE_POINT:
        return member > seed % n_members
    mixed = np.uint64(seed) + np.uint64(member) * np.uint64(0x9E3779B97F4A7C15)  # SplitMix64
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bool(mixed >> np.uint64(63))


@helper
def _copy_row(source: Array, row: int, copy: Array, to: int) -> None:
    for column in range(source.shape[1]):
        copy[to, column] = source[row, column]


@lean_kernel
def advance(
    archive: tuple[Any, ...],
    draws: tuple[Any, ...],
    memory: tuple[Any, ...],
    now: int,
    end: int,
    window: int,
    wanted: Array,
    wanted_hashes: Array,
    flips: Array,
) -> int:
    """Run iterations from `now` to `end`, and return the first that cannot be finished.

    If that one lacks its child's offers, the child is left in `wanted` for the caller to offer.
    If it lacks a loss, so are all unscored children of the next `window` iterations, bred as if
    the archive will not change. A wrong guess wastes an evaluation and alters nothing.
    """
    masks, hashes, losses, costs, standing, status, member_keys, member_costs = archive
    parents, bounds, mutations, crossovers, seeds, siblings, forced, size_limit = draws
    loss_keys, known_losses, offer_keys, offers = memory
    n_members, slots = masks.shape[1], np.uint64(len(loss_keys) - 1)
    mother, father = status[MOTHER], status[FATHER]
    stalled, count = end, 0
    status[WANTS_OFFERS] = 0
    for turn in range(now, end):
        if turn - stalled >= window:
            break
        if count == 0:
            status[MOTHER], status[FATHER] = mother, father
        if siblings[turn]:
            mother, father = father, mother
        else:
            mother = standing[int(parents[turn, 0] * status[SIZE])]
            father = standing[int(parents[turn, 1] * status[SIZE])]
        key, cost, n_flips = hashes[mother], costs[mother], 0
        if crossovers[turn] != NO_CROSSOVER and father != mother:
            for member in range(n_members):
                differs = masks[father, member] != masks[mother, member]
                flips[n_flips] = member
                n_flips += differs and _swaps(crossovers[turn], seeds[turn], member, n_members)
        for index in range(bounds[turn], bounds[turn + 1]):
            flips[n_flips] = mutations[index]
            n_flips += 1
        # The mother's row stands in for the child, which is copied out only if it is wanted.
        for index in range(n_flips):
            member = flips[index]
            masks[mother, member] ^= 1
            key ^= member_keys[member]
            cost += member_costs[member] if masks[mother, member] else -member_costs[member]
        size = 0
        for member in range(n_members if size_limit else 0):
            size += masks[mother, member]
        slot, offer_slot = key & slots, key & uint64(len(offers) - 1)
        unscored = key != hashes[mother] and loss_keys[slot] != key
        loss = losses[mother] if key == hashes[mother] else known_losses[slot]
        alive = size_limit == 0 or 0 < size < size_limit
        accepted = alive and not unscored and count == 0
        if accepted and not forced[turn]:
            accepted = _place(losses, costs, standing, status[SIZE], loss, cost) >= 0
        if (alive and unscored) or (accepted and offer_keys[offer_slot] != key):
            wanted_hashes[count] = key
            _copy_row(masks, mother, wanted, count)
        for index in range(n_flips):
            masks[mother, flips[index]] ^= 1
        if alive and unscored:
            stalled = min(stalled, turn)
            count += 1
        elif accepted and offer_keys[offer_slot] != key:
            loss_keys[slot], known_losses[slot] = key, loss
            status[WANTS_OFFERS], status[MOTHER], status[FATHER] = 1, mother, father
            return turn
        elif accepted:
            offer(losses, costs, standing, status, offers[offer_slot, 0], offers[offer_slot, 1])
    if count == 0:
        status[MOTHER], status[FATHER] = mother, father
    status[N_WANTED] = count
    return stalled


@lean_kernel
def offer_walk(
    archive: tuple[Any, ...], at: int, start: Array, loss: float, order: Array, losses: Array
) -> int:
    """Offer `start` and then its walk, storing from index `at`. Returns where they end.

    Rejected subsets are not stored: the archive only improves, so they would be rejected again.
    """
    masks, hashes, stored_losses, costs, standing, status, member_keys, member_costs = archive
    key, cost = member_keys[len(start)], 0
    for member in range(len(start)):
        masks[at, member] = start[member]
        if start[member]:
            key ^= member_keys[member]
            cost += member_costs[member]
    for step in range(len(order) + 1):
        if step:
            member, loss = order[step - 1], losses[step - 1]
            masks[at, member] ^= 1
            key ^= member_keys[member]
            cost += member_costs[member] if masks[at, member] else -member_costs[member]
        loss = np.inf if np.isnan(loss) else loss  # no comparison would ever evict a NaN
        if _place(stored_losses, costs, standing, status[SIZE], loss, cost) >= 0:
            hashes[at], stored_losses[at], costs[at] = key, loss, cost
            _copy_row(masks, at, masks, at + 1)
            at += 1
            offer(stored_losses, costs, standing, status, at - 1, at)
    return at
