"""Grow members for many yes/no tasks, and let each task choose among them all."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from skprune._base.checks import check_count, check_number
from skprune._base.limits import check_memory
from skprune._base.threads import thread_map
from skprune._base.typing import Array
from skprune.data.pool import Pool
from skprune.estimators._members import SEEDS, Learner, positive_scores
from skprune.objectives import Objective, as_objective
from skprune.search import SDP, ReduceError, Search, as_search
from skprune.search.selection import select

# Brier's penalty on small subsets. It is strong, because a few positives flatter them.
PRIOR_ROWS = 3000
# An SVM's margin of 1 becomes a score of 0.98. Gentler slopes make every member look unsure.
_SLOPE = 4.0
# A search sees the members that are best alone, so its cost does not grow with the pool.
_LEAST_SHORTLIST, _SHORTLIST_PER_CHOICE = 200, 3


def read_scores(members: Sequence[Any], X: Any) -> Array:
    """Each member's score for its own positive class, of shape (members, rows)."""
    scores = np.empty((len(members), X.shape[0]), np.float32)
    for own, member in zip(scores, members, strict=True):
        own[:] = positive_scores(member, X, _SLOPE)
    return scores


@dataclass(frozen=True)
class Grower:
    """Grows one task's members. Each leaves out one of `n_folds` parts of each class.

    A plain bootstrap would not do: 200 draws from 20 positives leave none out to choose on.

    Attributes
    ----------
    sample_size : int or None
        The draws from each class, with replacement. None takes each remaining row once.
    """

    learner: Learner
    n_members: int
    n_folds: int
    sample_size: int | None

    def grow(
        self, is_positive: Array, rows: Array, rng: np.random.Generator
    ) -> tuple[list[Any], Array]:
        """Members fitted on `rows`, and their scores on the whole table, all of them unseen."""
        y, n_folds = is_positive.astype(np.uint8), min(self.n_folds, self.n_members)
        sides = [rows[y[rows] == side] for side in (0, 1)]
        members, seen = [], np.zeros((self.n_members, len(y)), bool)
        for index in range(self.n_members):
            fold = index % n_folds
            if fold == 0:
                sides = [rng.permutation(side) for side in sides]
            kept = [np.delete(s, np.s_[fold::n_folds]) if len(s) > 1 else s for s in sides]
            if self.sample_size is not None:
                kept = [rng.choice(side, self.sample_size) for side in kept]
            bag = np.concatenate(kept)
            members.append(self.learner.fit_drawn(y, bag, int(rng.integers(SEEDS))))
            seen[index, bag] = True
        return members, with_stand_ins(read_scores(members, self.learner.X), seen, rng)


def with_stand_ins(scores: Array, seen: Array, rng: np.random.Generator) -> Array:
    """Where a member saw a row, take the score of a random sibling that did not.

    The result has no gaps, so any search can use it. A row that all saw gets the usual score.
    """
    sibling = (rng.random(seen.shape, np.float32) - seen).argmax(axis=0)
    stand_ins = scores[sibling, np.arange(seen.shape[1])]
    stand_ins[seen.all(axis=0)] = 0.5 if seen.all() else scores[~seen].mean()
    return np.where(seen, stand_ins, scores)


@dataclass(frozen=True)
class Chooser:
    """Chooses at most `size` members for one task, whose own members keep `own_share` anyway."""

    search: Search
    objective: Objective
    size: int
    own_share: float

    @classmethod
    def of(cls, model: Any, automatic: Objective) -> "Chooser":
        """Check an estimator's settings. `automatic` is what the objective "auto" means."""
        check_count("n_estimators", model.n_estimators or 0, least=2)
        check_count("max_members", model.max_members or 0)
        check_number("own_share", model.own_share, most=1)
        size, method, objective = model.max_members, model.method, model.objective
        sized = {"sdp": SDP(size, balanced=True), "reduce_error": ReduceError(size)}
        search = sized[method] if isinstance(method, str) and method in sized else as_search(method)
        is_auto = isinstance(objective, str) and objective == "auto"
        return cls(search, automatic if is_auto else as_objective(objective), size, model.own_share)

    def choose(
        self, scores: Array, is_positive: Array, own: Array, rng: np.random.Generator
    ) -> Array:
        """Each member's weight, summing to 1. `own` is a mask, which may be empty."""
        if self.own_share == 1 and own.any():
            return own / own.sum()
        listed = self._shortlist(scores, is_positive, own)
        front = select(
            Pool.from_probabilities(scores[listed]),
            is_positive.astype(np.uint8),
            method=self.search,
            objective=self.objective,
            progress=False,
            random_state=rng,
        )
        weights = np.zeros(len(scores))
        weights[listed] = front.pick(max_cost=self.size).weights
        weights /= weights.sum()
        if not own.any():
            return weights
        return (1 - self.own_share) * weights + self.own_share * own / own.sum()

    def _shortlist(self, scores: Array, is_positive: Array, own: Array) -> Array:
        """The own members, and the best others that are above chance and not clearly below them.

        A squared loss would take in useless members, as they make the mean less sure of itself.
        """
        missed, alarms = 1 - scores[:, is_positive], scores[:, ~is_positive]
        gaps = 1 - missed.mean(axis=1) - alarms.mean(axis=1)
        # A score's standard deviation is at most a half, so this is two standard errors or more.
        doubt = np.sqrt(1 / missed.shape[1] + 1 / alarms.shape[1])
        least = max(gaps[own].mean() - doubt, 0) if own.any() else 0
        able = np.flatnonzero(gaps > least) if gaps.max() > least else np.array([gaps.argmax()])
        losses = np.square(missed).mean(axis=1) + np.square(alarms).mean(axis=1)
        length = max(_LEAST_SHORTLIST, _SHORTLIST_PER_CHOICE * self.size)
        best = able[np.argsort(losses[able], kind="stable")[:length]]
        return np.union1d(best, np.flatnonzero(own))


def grow_pool(
    grower: Grower,
    tasks: Sequence[tuple[Array, Array]],
    rng: np.random.Generator,
    n_jobs: int | None,
) -> tuple[list[Any], Array]:
    """Every task's members in turn, and their unseen scores. A task is (positives, rows)."""
    n_rows, n_each = grower.learner.X.shape[0], grower.n_members
    n_members = len(tasks) * n_each
    check_memory(
        n_members * (12 * n_rows + 8 * len(tasks)),  # the scores, two working copies, the weights
        f"Choosing among {n_members:,} members on {n_rows:,} rows",
        "Lower n_estimators, or pass fewer rows or targets.",
    )
    members, scores = [], np.empty((len(tasks), n_each, n_rows), np.float32)

    def grow(job: tuple[tuple[Array, Array], np.random.Generator]) -> tuple[list[Any], Array]:
        (positives, rows), own_rng = job
        return grower.grow(np.bincount(positives, minlength=n_rows) > 0, rows, own_rng)

    jobs = zip(tasks, rng.spawn(len(tasks)), strict=True)
    for index, (own, own_scores) in enumerate(thread_map(grow, jobs, n_jobs)):
        members += own
        scores[index] = own_scores
    return members, scores.reshape(-1, n_rows)


def mean_scores(members: Sequence[Any], weights: Any, X: Any) -> Array:
    """Each task's mean score, of shape (tasks, rows). A member is run once, and only if used."""
    total = np.zeros((weights.shape[0], X.shape[0]))
    for index in np.flatnonzero(weights.any(axis=0)).tolist():
        users = np.flatnonzero(weights[:, index])
        total[users] += weights[users, index, None] * positive_scores(members[index], X, _SLOPE)
    return total.clip(0, 1, out=total)


def sharing_table(weights: Array, owners: Array, names: Array) -> pd.DataFrame:
    """How many members each task (row) takes from each task (column)."""
    counts = [np.bincount(owners[own > 0], minlength=len(names)) for own in weights]
    labels = pd.Index(list(names), tupleize_cols=False)
    return pd.DataFrame(counts, labels.rename("borrower"), labels.rename("lender"))
