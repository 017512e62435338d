"""For a booster that needs a tree for each class: let each class keep only the splits it needs.

Most splits part two or three classes, and a copy for every class would waste the rest.
"""

from dataclasses import replace

import numpy as np

from skprune._base.typing import Array
from skprune.trees import forms
from skprune.trees.flat import Trees
from skprune.trees.student.cutting import best_splits
from skprune.trees.student.model import Lesson, Student
from skprune.trees.student.refit import Steps

_ROUNDS = 3


def copies_kept(n_outputs: int) -> float:
    """How many outputs keep a split, on average."""
    return float(np.sqrt(n_outputs))


def thinned(student: Student, lesson: Lesson) -> Student:
    """The same splits, with no step across most of them for most outputs."""
    n_outputs, left, roots = lesson.loss.n_outputs, student.left, student.bounds[:-1]
    starts = len(left) * np.arange(n_outputs)[:, None]
    copies = np.where(left < 0, -1, left + starts).ravel(), (roots + starts).ravel()
    steps, kept = Steps(student, lesson), np.zeros(student.value.shape, bool)
    for count in np.geomspace(n_outputs, copies_kept(n_outputs), _ROUNDS + 1)[1:]:
        worth = steps.worth_by_output[:, :n_outputs].T.ravel()
        splits = best_splits(*copies, worth, int(count * len(left)))
        kept[:, :n_outputs] = splits.reshape(n_outputs, -1).T
        steps = Steps(steps.with_only(kept), lesson)
        steps.refit(kept)
    steps = Steps(steps.student, lesson)
    steps.refit(kept)
    return steps.student


def by_output(trees: Trees) -> Trees:
    """A tree for each output, less the splits that do not change that output."""
    n_outputs = trees.value.shape[1]
    copies = [
        replace(trees, value=trees.value[:, [k]], column=trees.column + k) for k in range(n_outputs)
    ]
    each = forms.joined(copies, np.ones(n_outputs))
    each = replace(each, offset=trees.offset, member=np.tile(trees.member, n_outputs))
    return each.keep(_needed(each))


def _needed(trees: Trees) -> Array:
    """The roots, and both children of every split whose leaves are not all alike."""
    splits = np.flatnonzero(trees.left >= 0)
    left, right = trees.left[splits], trees.right[splits]
    value = np.where(trees.left < 0, trees.value[:, 0], np.nan)
    while (alike := np.isnan(value[splits]) & (value[left] == value[right])).any():
        value[splits[alike]] = value[left[alike]]
    needed = np.ones(trees.n_nodes, bool)
    needed[left] = needed[right] = np.isnan(value[splits])
    return needed
