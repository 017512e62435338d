"""Take a student from one size to another, by cycles of growing, refitting, cutting and moving."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from skprune._base.typing import Array
from skprune.trees.student.backfit import Backfit, Constraints
from skprune.trees.student.cutting import cut, without_dead_ends
from skprune.trees.student.growth import grow
from skprune.trees.student.model import NODE, Lesson, Student, Tree
from skprune.trees.student.moves import move
from skprune.trees.student.refit import Steps
from skprune.trees.student.thinning import thinned

# Each cycle grows this share of the nodes over, so that new splits compete with old ones.
SURPLUS = 0.2
# The share of new splits that start new trees.
NEW_TREES = 0.6
# More trees gain little past this many times the root of the nodes, and take longer to predict.
TREES_PER_ROOT = 1.6
_LEAST_NEW_SPLITS, _CONSTRAINED_SWEEPS = 4, 2
_GRID_STEPS = 240


@dataclass(eq=False)
class Search:
    """The rows and the rules for one student.

    Attributes
    ----------
    groups : bool array of shape (groups, features)
        The features of one tree all come from one group.
    odds : array of shape (groups,)
        The chance that a new tree takes each group.
    thins : bool
        Whether it will be written with a tree for each of several outputs.
    usable : bool array of shape (features,)
    """

    lesson: Lesson
    constraints: Constraints
    most_trees: int
    groups: Array
    odds: Array
    rng: np.random.Generator
    thins: bool = False
    usable: Array = field(init=False)

    def __post_init__(self) -> None:
        self.usable = np.any(self.groups, axis=0)

    def start(self) -> Student:
        return Student.constant(self.lesson)

    def cycle(self, student: Student, n_nodes: int) -> Student:
        """A student of at most `n_nodes` nodes, from one of any size."""
        most_trees = self.most_trees
        if len(self.groups) == 1:
            most_trees = min(most_trees, round(TREES_PER_ROOT * np.sqrt(n_nodes)))
        student = self._grown(student, n_nodes, most_trees)
        steps = self._refitted(student)
        student = cut(steps.student, steps.worth, n_nodes, most_trees)
        return self._moved(self._refitted(student).student)

    def cut(self, student: Student, n_nodes: int) -> Student:
        return self.cutter(student)(n_nodes)

    def cutter(self, student: Student) -> Callable[[int], Student]:
        """From a number of nodes to the best part of `student` that has no more."""
        steps = self._refitted(student)
        return partial(cut, steps.student, steps.worth, most_trees=self.most_trees)

    def finished(self, student: Student, on_grid: bool) -> Student:
        """With its last refit. Leaves `on_grid` take one byte each in an export."""
        student = self._refitted(student).student
        if self.thins:
            return thinned(student, self.lesson)
        constraints = self.constraints
        if on_grid:
            leaves = [tree.value[tree.nodes["left"] == 0] for tree in student.trees]
            span = max(float(np.ptp(own, axis=0).max()) for own in leaves)
            constraints = replace(constraints, grid=span / _GRID_STEPS or None)
        # Each tree makes up for the rounding of those before it.
        return Backfit(student, self.lesson, constraints).sweep() if constraints.bind else student

    def narrowed(self, student: Student, needs: Array, costs: Array, most: float) -> Student:
        """Give up the input columns that are worth least, a few at a time, until `most` is met.

        `needs` says which columns each feature depends on, as (columns, features). Features that
        repeat each other are told apart by moving and growing again after each few.
        """
        kept = costs <= most
        while True:
            self.usable &= ~needs[~kept].any(axis=0)
            student = self.cycle(self._moved(student), student.n_nodes)
            used = needs[:, student.features].any(axis=1)
            if (spent := costs[used].sum()) <= most:
                self.usable &= ~needs[~used].any(axis=0)
                return student
            by_feature = np.bincount(
                student.joined("feature"), Steps(student, self.lesson).worth, len(self.usable)
            )
            merit = needs @ by_feature / np.maximum(costs, 1e-300)
            ranked = np.flatnonzero(used)[np.argsort(-merit[used], kind="stable")]
            room = max(most, min(0.8 * spent, (spent + most) / 2))
            kept = np.zeros(len(costs), bool)
            for column in ranked:
                kept[column] = costs[kept].sum() + costs[column] <= room

    def polished(
        self,
        student: Student,
        cycles: int,
        fits: Callable[[Student], bool],
        stop: Callable[[], bool],
    ) -> Student:
        """The best that `fits`, of more cycles at this size."""
        best, least, n_nodes = student, student.loss(self.lesson), student.n_nodes
        for _ in range(cycles):
            if stop():
                break
            student = self.cycle(student, n_nodes)
            if (loss := student.loss(self.lesson)) < least and fits(student):
                best, least = student, loss
        return best

    def _grown(self, student: Student, n_nodes: int, most_trees: int) -> Student:
        """Existing trees grow in proportion to their size."""
        splits = np.array([len(tree.nodes) // 2 for tree in student.trees])
        wanted = (max(n_nodes - student.n_nodes, 0) + SURPLUS * n_nodes) / 2 + 2
        each = max(_LEAST_NEW_SPLITS, n_nodes // (3 * most_trees))
        room = most_trees + most_trees // 5 + 1 - len(splits)
        count = max(
            min(int(NEW_TREES * wanted / each + self.rng.random()), room), int(not len(splits))
        )
        shares = (splits + 1) / max((splits + 1).sum(), 1)
        quotas = max(wanted - count * each, 0) * shares + self.rng.random(len(splits))
        n_rows, width = self.lesson.truth.shape
        blank = np.zeros(1, NODE), np.zeros((1, width), np.float32), np.zeros(n_rows, np.uint8)
        groups = self.groups[self.rng.choice(len(self.groups), count, p=self.odds)]
        student = replace(student, trees=[*student.trees, *(Tree(*blank, g) for g in groups)])
        fit = Backfit(student, self.lesson, self.constraints)
        return grow(fit, [*quotas.astype(int), *[each] * count], self.usable, self.rng)

    def _moved(self, student: Student) -> Student:
        return without_dead_ends(move(student, self.lesson, self.usable, self.rng))

    def _refitted(self, student: Student) -> Steps:
        for _ in range(_CONSTRAINED_SWEEPS if self.constraints.bind else 0):
            student = Backfit(student, self.lesson, self.constraints).sweep()
        steps = Steps(student, self.lesson)
        if not self.constraints.bind:
            steps.refit()
        return steps
