"""A model while it is being read: parts whose features are still ladders, and output steps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from skprune._base.typing import Array
from skprune.models.programs.ladders import Ladders
from skprune.models.programs.transforms import Arithmetic, Transform, joined
from skprune.trees import forms
from skprune.trees.program import ROUNDING, TOLERANCE, Part
from skprune.trees.steps import Step, apply_steps, linear, width_after

COMPLEMENT, EXP, LOGISTIC = Step("complement"), Step("exp"), Step("logistic")
SOFTMAX, NORMALISE = Step("softmax"), Step("normalise")


@dataclass(frozen=True, eq=False)
class Statistics:
    """Some of the trees' features, looked up by one key. See `Combination`."""

    features: list[int]
    n_terms: int
    keys: Array
    values: Array


@dataclass(frozen=True, eq=False)
class Piece:
    """A part whose splits test the values of ladders.

    `ladders` has one under the number of each feature that is split, one under ``(i, term)`` for
    each term of ``statistics[i]``, and a `Line` under ``("line", feature)`` for each slope.
    """

    part: Part
    ladders: Ladders
    arithmetic: Arithmetic
    statistics: tuple[Statistics, ...] = ()


@dataclass(frozen=True, eq=False)
class Draft:
    """As a `Program`, with `domains` to say what the model takes in each of `n_columns`."""

    pieces: tuple[Piece, ...]
    classes: Array | None
    n_columns: int
    domains: Ladders = field(default_factory=dict)
    steps: tuple[Step, ...] = ()
    threshold: float | None = None
    positive: int = 1
    #: Whether the model works out its probabilities in float32.
    rounds_output: bool = False
    #: Whether it gives these outputs only for rows in a sparse matrix.
    sparse: bool = False

    @property
    def only(self) -> Part | None:
        """The part that is the whole model, if one is."""
        part = self.pieces[0].part
        return part if len(self.pieces) == 1 and part.weight == 1 and not self.steps else None

    @property
    def width(self) -> int:
        part = self.pieces[0].part
        return width_after([*part.steps, *self.steps], part.width)

    def with_parts(self, parts: Sequence[Part]) -> Draft:
        pairs = zip(self.pieces, parts, strict=True)
        return replace(self, pieces=tuple(replace(piece, part=part) for piece, part in pairs))

    def after(self, transform: Transform, n_columns: int) -> Draft:
        """The same model, taking the input of a step that comes before it."""
        pieces = [replace(p, ladders=transform.back(p.ladders, p.arithmetic)) for p in self.pieces]
        domains = transform.all_domains(self.domains)
        return replace(self, pieces=tuple(pieces), domains=domains, n_columns=n_columns)

    def then(self, gain: float, *steps: Step) -> Draft:
        """With more steps, which magnify an error by at most `gain`."""
        draft = self.with_parts(
            [replace(p.part, gain=max(p.part.gain * float(gain), 0.01)) for p in self.pieces]
        )
        for step in steps:
            draft = draft._then(step)
        return draft

    def _then(self, step: Step) -> Draft:
        parts = [piece.part for piece in self.pieces]
        if self.only is not None:
            return self.with_parts([_followed(parts[0], step)])
        if self.steps or step.operation not in ("affine", "linear"):
            return replace(self, steps=(*self.steps, step))
        # A linear step goes into each part, so that the sum can still be mixed with others.
        factor, shift = step.constants
        shifts = [shift / parts[0].weight] + [0 * shift] * (len(parts) - 1)
        each = [Step(step.operation, (factor, own)) for own in shifts]
        return self.with_parts(list(map(_followed, parts, each)))

    def times(self, matrix: Array, shift: Array | float = 0.0) -> Draft:
        """``outputs @ matrix + shift``."""
        gain, step = np.abs(matrix).sum(axis=0).max(), linear(matrix, shift)
        if matrix.shape[0] == matrix.shape[1] and (matrix == np.diag(np.diag(matrix))).all():
            step = Step("affine", (np.diag(matrix).astype(np.float64), step.constants[1]))
        return self.then(gain, step)

    def second_class(self) -> Draft:
        """Of two probabilities, only the second."""
        part = self.only
        if part is not None and part.steps[-1:] == (COMPLEMENT,):
            return self.with_parts([replace(part, steps=part.steps[:-1])])
        return self.times(np.array([[0.0], [1.0]]))

    def as_vote(self) -> Draft:
        """A classifier's hard vote, which any error could flip."""
        if self.threshold is not None:
            nudge = (1 - 2 * self.threshold + 1e-12) * np.eye(2)[self.positive]
            return replace(self, threshold=None).times(np.eye(2), nudge).as_vote()
        part = self.only
        if part is None or part.trees.n_trees > 1 or part.slopes is not None:
            return self.then(np.inf, Step("vote"))
        # One tree's vote is known at each leaf.
        votes = apply_steps([*part.steps, Step("vote")], part.trees.value + part.trees.offset)
        steps = (COMPLEMENT,) * (votes.shape[1] == 2)
        value = votes[:, len(steps) :]
        trees = replace(part.trees, value=value, offset=np.zeros(value.shape[1]), link="identity")
        return self.with_parts([Part(trees, steps, 1.0)])

    def as_values(self) -> Draft:
        """With the tolerance of a regressor, which goes by the size of its values."""

        def valued(part: Part) -> Part:
            operations = {step.operation for step in (*part.steps, *self.steps)}
            if "exp" in operations:  # an error in the score is a relative error in the value
                return replace(part, gain=1.0, tolerance=2 * ROUNDING)
            size = part.gain * (4 if operations & {"logistic", "softmax"} else part.reach)
            return replace(part, tolerance=max(ROUNDING * size, TOLERANCE * min(1, size / 10)))

        return replace(self.with_parts([valued(piece.part) for piece in self.pieces]), classes=None)


def _followed(part: Part, step: Step) -> Part:
    """A first step that is linear goes into the leaves, unless each tree has its own output."""
    trees, can_fold = part.trees, not part.steps and not part.sums_in_float32
    if can_fold and step.operation == "linear" and not trees.column.any():
        (matrix, shift), trees = step.constants, forms.widened(trees)
        return replace(
            part,
            trees=replace(trees, value=trees.value @ matrix, offset=trees.offset @ matrix + shift),
            slopes=None if part.slopes is None else part.slopes @ matrix,
            gain=max(part.gain / (np.abs(matrix).sum(axis=0).max() or 1), 0.01),
        )
    if not can_fold or step.operation != "affine":
        return replace(part, steps=(*part.steps, step))
    scale, shift = step.constants
    by_node = scale[trees.column[part.tree_of, None] + np.arange(trees.value.shape[1])]
    return replace(
        part,
        trees=replace(trees, value=trees.value * by_node, offset=trees.offset * scale + shift),
        slopes=None if part.slopes is None else part.slopes * scale,
        gain=max(part.gain / (np.abs(scale).max() or 1), 0.01),
    )


def mixed(drafts: Sequence[Draft], weights: Any, classes: Array | None, at: str) -> Draft:
    """The weighted sum of some models' outputs."""
    kept = [(draft, float(share)) for draft, share in zip(drafts, weights, strict=True) if share]
    domains = joined(*(draft.domains for draft in drafts))
    if len(kept) == 1 and kept[0][1] == 1:
        return replace(kept[0][0], classes=classes, domains=domains, threshold=None)
    if any(draft.steps for draft, _ in kept):
        raise ValueError(
            f"{at} cannot be exported: it mixes models that themselves mix others and then vote, "
            "calibrate or stack. Mix softly inside, or fit a calibrator with ensemble=False."
        )
    # Weights that add up to more than 1 add up the parts' errors too.
    total = max(1.0, sum(abs(share) for _, share in kept))
    pieces = tuple(
        replace(p, part=replace(p.part, weight=p.part.weight * share, gain=p.part.gain * total))
        for draft, share in kept
        for p in draft.pieces
    )
    sparse = any(draft.sparse for draft in drafts)
    return Draft(pieces, classes, drafts[0].n_columns, domains, sparse=sparse)
