"""Turn a student into the model that is handed back, and check that it is that student."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from skprune._base.typing import Array
from skprune._compress.scale import Scale
from skprune._compress.table import Table
from skprune.data.front import Point
from skprune.models import Predictor, count_nodes
from skprune.sizing.budget import Budget
from skprune.trees.student.lanes import padded
from skprune.trees.student.model import Lesson, Student
from skprune.trees.student.thinning import by_output, copies_kept

_PRECISION = 2e-3


@dataclass(frozen=True, eq=False)
class Built:
    """A whole model. To a `Cost`, it is a list of one candidate."""

    model: Any
    point: Point
    sparse: bool
    front = held_out = None

    @property
    def points(self) -> list[Point]:
        return [self.point]

    def n_nodes(self, index: int = 0) -> int:
        return int(self.point.cost)

    def build(self, index: int) -> Any:
        return self.model

    def size(self, budget: Budget, name: str) -> float:
        return budget.cost(name).measure(self, 0)  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False)
class Builder:
    """`inputs` are a few rows as the model inside the wrappers takes them."""

    table: Table
    scale: Scale
    inputs: Any

    @property
    def most_nodes(self) -> float:
        """A result must have fewer than the original, if that is made of trees like its own."""
        trees = self.table.source.trees
        return np.inf if trees is None or not self.table.writer.is_default else trees.n_nodes

    def student_nodes(self, n_nodes: float) -> float:
        """The size of the student that is written as about this many nodes."""
        return (
            n_nodes
            if self.table.writer.wide_leaves
            else n_nodes / copies_kept(self.scale.loss.n_outputs)
        )

    def smallest(self) -> list[Built]:
        """Models of one split, which show about the least that a limit can be."""
        bins, columns = self.table.bins, self.table.columns(self.inputs)
        blank = np.zeros((columns.shape[1], padded(self.scale.loss.n_outputs)), np.float32)
        lesson = Lesson(bins, columns, self.scale.loss, blank, blank[:, 0] + 1, 1.0)
        # A split on a column of words brings all of them with it.
        features = {0, len(columns) - 1, int(bins.counts.argmin())}
        return [self.build(Student.stump(lesson, own), lesson) for own in features]

    def build(self, student: Student, lesson: Lesson, loss: float = np.nan) -> Built:
        source = self.table.source
        writer, trees = self.table.writer, self.scale.in_units(student.as_trees(lesson))
        thins = trees.link == "softmax" and not writer.wide_leaves
        core = writer.write(by_output(trees) if thins else trees)
        wanted = self.scale.output(student.scores(self.table.columns(self.inputs)))
        found = Predictor(core).output(self.inputs)
        if not _close(found, wanted, self.scale):
            raise RuntimeError(
                f"The {type(core).__name__} that was built does not predict what was fitted. This "
                "is a fault in skprune: please report it, with your library versions."
            )
        n_trees = len(student.trees)
        n_members = max(n_trees, 0 if source.adapter is None else source.adapter.n_members)
        n_nodes = count_nodes(core)
        assert n_nodes is not None
        point = Point(1.0 * (np.arange(n_members) < n_trees), loss, n_nodes)
        return Built(source.around(core), point, sparse.issparse(self.inputs))


def _close(found: Array, wanted: Array, scale: Scale) -> bool:
    """Libraries that add in float32 are off by a part of the values, too."""
    return np.allclose(found, wanted, rtol=1e-4, atol=_PRECISION * scale.unit.max())
