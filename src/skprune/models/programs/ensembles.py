"""The draft of one sum of trees, or of one linear model, before its link."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skprune._base.checks import listing
from skprune._base.typing import Array
from skprune.models.boosters import ctr
from skprune.models.boosters.xgboost_names import CutName
from skprune.models.inputs import Categories, Inputs
from skprune.models.programs import ladders as ld
from skprune.models.programs.drafts import Draft, Piece
from skprune.models.programs.ladders import GAP, Ladder, Ladders, Ranges
from skprune.models.programs.statistics import hashed, known_hashes, looked_up
from skprune.models.programs.transforms import Arithmetic
from skprune.trees import forms
from skprune.trees.flat import Trees
from skprune.trees.program import Part

# Roughly what a split takes in a table, over what a leaf's value does.
_SPLIT_BYTES = 5


@dataclass(frozen=True)
class Context:
    """What is known of the rows at one place in a model.

    Attributes
    ----------
    at : str
        That place, for messages.
    arithmetic : "single", "double" or "unknown"
    sparse : bool or None
        Whether Python holds the rows as a sparse matrix there. None if nobody has said.
    categories : mapping
        The words that the user listed for each column.
    adapters : dict
        By a model's `id`, that model and its adapter, as parsing a booster is slow.
    """

    at: str
    arithmetic: Arithmetic
    sparse: bool | None
    categories: Mapping[Any, Sequence[Any]]
    adapters: dict[int, Any]

    def inside(self, name: str) -> Context:
        return replace(self, at=self.at + name)


def of_trees(
    trees: Trees,
    inputs: Inputs,
    context: Context,
    library: str = "sklearn",
    takes_gaps: bool = True,
    statistics: Sequence[ctr.Statistic] = (),
    gaps_left: Any = (),
) -> Draft:
    """CatBoost's `statistics` are further features, and rest on where each column's gaps go."""
    if not np.isfinite(trees.value[trees.left < 0]).all():
        raise ValueError(f"{context.at} has leaves that are not finite, which cannot be exported.")
    n_columns, is_split = trees.n_features - len(statistics), trees.left >= 0
    plain = is_split & (trees.n_categories[trees.feature] == 0)
    arithmetic = context.arithmetic
    if arithmetic == "unknown" and trees.input_dtype is np.float64:
        telling = trees.threshold[plain & (np.abs(trees.threshold) < 1e30)]
        # Thresholds halfway between float32s show that the rows were float32. Those that are all
        # float32s themselves, as `compress` writes them, show nothing.
        if ld.is_short(telling).all() and (telling.astype(np.float32) != telling).any():
            arithmetic = "single"
    sparse = library == "xgboost" and _was_sparse(trees, plain, inputs, context)
    trees = _merged(trees)
    ladders: Ladders = {}
    threshold = trees.threshold.copy()
    widened = forms.for_dtype(trees, np.float64).threshold
    cuts: dict[int, Array] = {}
    for feature, nodes in by_feature(trees):
        if feature in inputs.categories:
            own = inputs.categories[feature]
            ladders[feature] = _of_categories(feature, own, inputs, library, context)
        elif feature >= n_columns:
            cuts[feature], threshold[nodes] = np.unique(threshold[nodes], return_inverse=True)
        else:
            edges, threshold[nodes] = np.unique(widened[nodes], return_inverse=True)
            # XGBoost's thresholds are cells of training, which go right.
            above = np.full(len(edges), ld.ABOVE_IN_FLOAT32 * (library == "xgboost"))
            ladders[feature] = Ranges(feature, edges, np.r_[: len(edges) + 1, GAP], above)
    blanks = [inputs.stand_in] * (not np.isnan(inputs.stand_in)) + [0.0] * sparse
    for feature, ladder in ladders.items():
        for blank in blanks if isinstance(ladder, Ranges) else ():
            if library == "xgboost" or feature not in inputs.categories:
                ladders[feature] = ladders[feature].with_value(*ld.around(blank, inputs.dtype), GAP)
    groups = looked_up(statistics, cuts, n_columns, ladders, gaps_left)
    part = Part(replace(trees, threshold=threshold), (), 1.0)
    domains = _domains(inputs, library, takes_gaps, context, statistics)
    piece = Piece(part, ladders, arithmetic, groups)
    rounds = library == "xgboost"
    return Draft((piece,), None, n_columns, domains, rounds_output=rounds, sparse=sparse)


def of_slopes(slopes: Array, shift: Array) -> Draft:
    """``rows @ slopes + shift``, as one tree with no split."""
    (n_columns, width), one = slopes.shape, np.zeros(1, np.intp)
    trees = Trees(
        bounds=np.arange(2),
        member=one,
        column=one,
        left=one - 1,
        right=one - 1,
        feature=one,
        threshold=np.zeros(1),
        missing_left=np.zeros(1, bool),
        value=np.zeros((1, width)),
        cover=np.ones(1),
        offset=np.zeros(width) + shift,
        n_features=n_columns,
        average=False,
        link="identity",
        input_dtype=np.float64,
    )
    lines = {("line", j): ld.Line(j) for j in np.flatnonzero(slopes.any(axis=1)).tolist()}
    part = Part(trees, (), 1.0, slopes=slopes.astype(np.float64))
    domains = {j: ld.flat(j, ld.TAKEN, ld.REFUSED) for j in range(n_columns)}
    return Draft((Piece(part, lines, "double"),), None, n_columns, domains)


def by_feature(trees: Trees) -> list[tuple[int, Array]]:
    """Each feature that is split, with its nodes."""
    splits = np.flatnonzero(trees.left >= 0)
    splits = splits[np.argsort(trees.feature[splits], kind="stable")]
    features, firsts = np.unique(trees.feature[splits], return_index=True)
    return list(zip(features.tolist(), np.split(splits, firsts[1:]), strict=False))


def _merged(trees: Trees) -> Trees:
    """Trees of one shape as one tree with a value for each output, if that takes less room."""
    is_split, first = trees.left >= 0, trees.per_node(trees.bounds[:-1])
    if not trees.column.any():
        return trees
    sets = np.unique(trees.category_sets, axis=0, return_inverse=True)[1].ravel()
    test = np.where(trees.category_set < 0, trees.threshold, np.append(sets, 0)[trees.category_set])
    tests = trees.left - first, trees.right - first, trees.feature, test, trees.missing_left
    shape = np.where(is_split[:, None], np.column_stack([*tests, trees.category_set < 0]), -1.0)
    leaders: dict[bytes, int] = {}
    each = np.split(shape, trees.bounds[1:-1])
    leader = np.array([leaders.setdefault(own.tobytes(), t) for t, own in enumerate(each)])
    kept = trees.per_node(leader == np.arange(trees.n_trees))
    width = trees.value.shape[1]
    if kept.sum() * (_SPLIT_BYTES + len(trees.offset)) >= len(kept) * (_SPLIT_BYTES + width):
        return trees
    wide = forms.widened(forms.summed(trees))
    value = np.zeros_like(wide.value)
    twin = np.arange(trees.n_nodes) - first + trees.per_node(trees.bounds[leader])
    np.add.at(value, twin, wide.value)
    return replace(wide, value=value).keep(kept)


def _was_sparse(trees: Trees, plain: Array, inputs: Inputs, context: Context) -> bool:
    """Whether XGBoost took zeros for gaps, as it does the cells that a sparse matrix leaves out.

    Its file does not say. A column of ones and gaps has only splits beyond all cells. Columns with
    many gaps send them both ways, where XGBoost otherwise sends them all one way.
    """
    if context.sparse is not None or inputs.categories or not plain.any():
        return bool(context.sparse)
    beyond, gapped, both_ways = [], [], []
    for _, nodes in by_feature(trees):
        cuts, gaps_left = trees.threshold[nodes], trees.missing_left[nodes]
        past_a_count = np.isclose((cuts - 1e-5) / 2, np.round(cuts / 2), 0, 1e-6) & (cuts < 64)
        is_beyond = past_a_count | ((cuts < -1e-7) & (cuts > -2e-5))
        beyond.append(is_beyond.all() and cuts.max() < 3)
        both_ways.append(0 < gaps_left.mean() < 1)
        gapped += [is_beyond.any() or both_ways[-1]] * int(is_beyond.any() or len(nodes) > 3)
    if all(beyond):
        return True
    # Names nearly always come from a frame, whose gaps are NaN.
    positive = inputs.names is None and trees.threshold[plain].min() > -2e-5
    if sum(beyond) > 1 or (positive and gapped and np.mean(gapped) > 0.75):
        raise ValueError(
            f"{context.at} had gaps in most of its columns, as when XGBoost is trained on a sparse "
            "matrix, whose zeros it takes for gaps. Its trees do not say. Pass sparse=True if it "
            "was, or sparse=False if the gaps were NaN (--sparse or --no-sparse in a command)."
        )
    return False


def _labels(column: int, own: Categories, inputs: Inputs, context: Context) -> list[Any]:
    """A column's categories. Names that XGBoost cut short are taken from the user's list."""
    labels = own.labels or []
    cut = [label for label in labels if isinstance(label, CutName)]
    if not cut:
        return labels
    name = inputs.names[column] if inputs.names else column
    given = [word for word in context.categories.get(name, ()) if word not in labels]
    if len(given) != len(cut) or not all(map(CutName.fits, cut, given)):
        raise ValueError(
            f"XGBoost before 3.4 cuts short the last names of a column with accents, and has only "
            f"{listing([label.start for label in cut])} of them for the column {name!r}. Pass the "
            "training table as categories= (--categories in a command)."
        )
    return labels[: -len(cut)] + given


def _of_categories(
    column: int, own: Categories, inputs: Inputs, library: str, context: Context
) -> Ladder:
    codes, unseen = np.arange(len(own.codes)), len(own.codes) if own.has_rest else GAP
    if own.hashed:
        return hashed(column, lambda hashes: own.encode(hashes).astype(int), unseen)
    if own.labels is not None:
        labels = _labels(column, own, inputs, context)
        return ld.listed(column, [labels[code] for code in own.codes], codes, unseen, GAP)
    # A cell is cut to a whole number. LightGBM cuts towards zero.
    low = np.where((own.codes == 0) & (library == "lightgbm"), -1, np.nextafter(own.codes, -np.inf))
    high = np.nextafter(own.codes + 1.0, -np.inf)
    return ld.spans(column, low, high, codes, unseen, GAP)


def _domains(
    inputs: Inputs,
    library: str,
    takes_gaps: bool,
    context: Context,
    statistics: Sequence[ctr.Statistic],
) -> Ladders:
    tested = {column: own.codes for column, own in inputs.categories.items() if own.hashed}
    known = known_hashes(statistics, tested)
    columns = () if takes_gaps else range(inputs.count or 0)
    domains: Ladders = {("gap", j): ld.flat(j, ld.TAKEN, ld.REFUSED) for j in columns}
    for column, own in inputs.categories.items():
        if own.hashed:
            domain = hashed(column, lambda hashes: np.full(len(hashes), ld.TAKEN), ld.TAKEN)
            domains[column] = replace(domain, gap=ld.REFUSED, known=known.get(column))
        elif own.labels is not None:
            labels = _labels(column, own, inputs, context)
            taken = ld.TAKEN if library == "sklearn" else ld.TAKEN_AS_CATEGORY
            unseen = ld.REFUSED if library == "xgboost" else taken
            domains[column] = ld.listed(column, labels, np.full(len(labels), taken), unseen, taken)
    return domains
