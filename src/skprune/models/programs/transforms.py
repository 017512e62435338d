"""Move ladders back through a pipeline's steps.

Which input an output comes from is read from the step's attributes. What it does to that input is
asked of the step itself, so the arithmetic is its own.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import preprocessing as pre
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline

from skprune._base.typing import Array
from skprune.models.programs import ladders as ld
from skprune.models.programs.ladders import Ladder, Ladders, Line, Ranges

AFFINE = pre.MaxAbsScaler, pre.MinMaxScaler, pre.RobustScaler, pre.StandardScaler
_RISING = pre.Binarizer, pre.PowerTransformer, pre.QuantileTransformer
_ENCODERS = pre.OneHotEncoder, pre.OrdinalEncoder, pre.TargetEncoder
_RISING_FUNCTIONS = (
    *(np.log, np.log1p, np.log2, np.log10, np.sqrt, np.cbrt, np.exp, np.expm1),
    *(np.arcsinh, np.arctan, np.tanh, np.clip, np.floor, np.ceil, np.sign),
)
_UNSEEN = "\0unseen"

#: A step works in the type of its rows. "unknown" is for float32 rows that may be rounded ones.
Arithmetic = Literal["single", "double", "unknown"]


@dataclass(frozen=True)
class Transform:
    """One step, seen from its output.

    Attributes
    ----------
    back : callable
        From ladders on its output to ladders on its input, given the step's `Arithmetic`.
    width : int
        The number of columns that it gives.
    sparse : bool
        Whether it gives a sparse matrix.
    domains : dict of ladders
        What it takes in the columns of its input that it is particular about.
    """

    back: Callable[[Ladders, Arithmetic], Ladders]
    width: int
    sparse: bool
    domains: Ladders = field(default_factory=dict)

    def all_domains(self, later: Ladders) -> Ladders:
        return joined(self.domains, self.back(later, "double"))


def joined(*groups: Ladders) -> Ladders:
    return dict(enumerate(ladder for group in groups for ladder in group.values()))


def is_idle(step: Any) -> bool:
    """Whether a pipeline's step does nothing when predicting. Samplers act only in `fit`."""
    step = step.estimator if isinstance(step, FrozenEstimator) else step
    return step is None or isinstance(step, str) or hasattr(step, "fit_resample")


def read_steps(steps: Sequence[tuple[str, Any]], width: int, is_sparse: bool, at: str) -> Transform:
    """Named steps, one after another. `at` is their place in the whole model, for messages."""
    each: list[Transform] = []
    domains: Ladders = {}
    for name, step in steps:
        if not is_idle(step):
            each.append(_read(step, width, is_sparse, f"{at}[{name!r}]"))
            width, is_sparse = each[-1].width, each[-1].sparse
    for transform in reversed(each):
        domains = transform.all_domains(domains)

    def back(ladders: Ladders, arithmetic: Arithmetic) -> Ladders:
        for transform in reversed(each):
            ladders = transform.back(ladders, arithmetic)
        return ladders

    return Transform(back, width, is_sparse, domains)


def picking(columns: Array, is_sparse: bool = False) -> Transform:
    def back(ladders: Ladders, _: Arithmetic) -> Ladders:
        return {k: replace(own, column=int(columns[own.column])) for k, own in ladders.items()}

    return Transform(back, len(columns), is_sparse)


def _read(step: Any, width: int, is_sparse: bool, at: str) -> Transform:
    step = step.estimator if isinstance(step, FrozenEstimator) else step
    kind, width = type(step), getattr(step, "n_features_in_", width)
    if isinstance(step, Pipeline):
        return read_steps(step.steps, width, is_sparse, at)
    if kind in (ColumnTransformer, FeatureUnion):
        return _side_by_side(step, width, is_sparse, at)
    if isinstance(step, SelectorMixin):
        return picking(step.get_support(indices=True), is_sparse)
    if kind in _ENCODERS:
        return _encoder(step)
    if kind in (SimpleImputer, MissingIndicator):
        return _imputer(step, is_sparse, at)
    if kind is pre.KBinsDiscretizer:
        return _discretizer(step, at)
    if kind is pre.FunctionTransformer and step.func is None:
        return picking(np.arange(width), is_sparse)
    rising_function = kind is pre.FunctionTransformer and step.func in _RISING_FUNCTIONS
    if kind in AFFINE or kind in _RISING or rising_function:
        return _rising_step(step, width, is_sparse, at)
    raise ValueError(
        f"The step {at}, {' '.join(repr(step).split())}, cannot be exported exactly. Encoders, "
        "imputers, scalers, discretizers, selectors and rising functions such as np.log1p can. "
        "Export the model after this step, and give it transformed rows."
    )


def _plain(step: Any, **changes: Any) -> Any:
    """A copy that takes any matrix, and gives one."""
    step = copy(step)
    for name in ("feature_names_in_", "_sklearn_output_config"):
        vars(step).pop(name, None)
    vars(step).update(changes)
    return step


def _not_linear(ladder: Ladder, at: str) -> Any:
    if isinstance(ladder, Line):
        raise ValueError(
            f"A linear model cannot be exported after the step {at}, but only after scalers and "
            "selectors. Trees can."
        )
    return ladder


def _side_by_side(step: Any, width: int, is_sparse: bool, at: str) -> Transform:
    if isinstance(step, FeatureUnion):
        named = [(name, own, np.arange(width)) for name, own in step.transformer_list]
    else:
        places = step._transformer_to_input_indices
        named = [(name, own, np.array(places[name])) for name, own, _ in step.transformers_]
    branches, domains, unread = [], [], set(range(width))
    for name, own, columns in named:
        if (isinstance(own, str) and own == "drop") or not len(columns):
            continue
        weight = (step.transformer_weights or {}).get(name)
        weighing = None if weight is None else _weighing(weight, f"{at}[{name!r}]")
        inner = read_steps([(name, own), (name, weighing)], len(columns), is_sparse, at)
        branches.append((inner, picking(columns)))
        domains.append(picking(columns).back(inner.domains, "double"))
        unread -= set(columns.tolist())
    domains.append({column: ld.flat(column, ld.DROPPED, ld.DROPPED) for column in unread})
    starts = np.cumsum([0, *(inner.width for inner, _ in branches)])

    def back(ladders: Ladders, arithmetic: Arithmetic) -> Ladders:
        moved: Ladders = {}
        for (inner, picked), start in zip(branches, starts.tolist(), strict=False):
            own = {
                key: replace(ladder, column=ladder.column - start)
                for key, ladder in ladders.items()
                if 0 <= ladder.column - start < inner.width
            }
            moved |= picked.back(inner.back(own, arithmetic), arithmetic)
        return moved

    gives_sparse = getattr(step, "sparse_output_", any(inner.sparse for inner, _ in branches))
    return Transform(back, int(starts[-1]), bool(gives_sparse), joined(*domains))


def _weighing(weight: float, at: str) -> Any:
    if not weight > 0:
        raise ValueError(f"The step {at} has the weight {weight}. Only positive ones export.")
    scaler = pre.MinMaxScaler()
    vars(scaler).update(scale_=weight, min_=0)
    return scaler


def _rising_step(step: Any, width: int, is_sparse: bool, at: str) -> Transform:
    own = _plain(step)
    if type(step) is pre.PowerTransformer and step.standardize:
        # Its scaler refuses the infinities that the power can give, so the two are taken apart.
        steps = [("power", _plain(step, standardize=False)), ("scale", step._scaler)]
        return read_steps(steps, width, is_sparse, at)
    positive = getattr(step, "method", None) == "box-cox"

    def function(rows: Array) -> Array:
        return own.transform(np.maximum(rows, np.finfo(rows.dtype).tiny) if positive else rows)

    fitted = [value for value in vars(step).values() if isinstance(value, np.ndarray)]
    was_single = any(value.dtype == np.float32 for value in fitted)
    is_affine = type(step) in AFFINE and not getattr(step, "clip", False)

    def back(ladders: Ladders, arithmetic: Arithmetic) -> Ladders:
        moved = dict(ladders)
        lines = {key: ladder for key, ladder in ladders.items() if isinstance(ladder, Line)}
        if lines and is_affine:
            shift, one = function(np.array([np.zeros(width), np.ones(width)]))
            for key, line in lines.items():
                j = line.column
                moved[key] = Line(
                    j, line.scale * (one - shift)[j], line.scale * shift[j] + line.shift
                )
        elif lines:
            _not_linear(next(iter(lines.values())), at)
        ranges = {k: _on_numbers(ladder, at) for k, ladder in ladders.items() if k not in lines}
        used = "single" if was_single and arithmetic == "unknown" else arithmetic
        return moved | _before_rising(ranges, function, width, used)

    domains = {}
    for column in range(width) if positive else ():
        domains[column] = ld.flat(column, ld.TAKEN, ld.TAKEN).with_value(-np.inf, 0, ld.REFUSED)
    return Transform(back, width, is_sparse, domains)


def _on_numbers(ladder: Any, at: str) -> Ranges:
    if not isinstance(ladder, Ranges):
        raise ValueError(f"{at} computes CatBoost's categories, which cannot be exported.")
    return ladder


def _before_rising(
    ladders: dict[Any, Ranges],
    function: Callable[[Array], Array],
    width: int,
    arithmetic: Arithmetic,
) -> Ladders:
    """Bisect for every edge at once. `function` may give NaN below some number, as a root does."""
    if not ladders:
        return {}
    undefined = np.isnan(function(np.full((1, width), -1e30)))[0]
    # That number is found as one more edge: the last whose image is not above minus infinity.
    ladders = {
        key: Ranges(
            own.column,
            np.r_[-np.inf, own.edges],
            np.r_[own.gap, own.values],
            np.r_[False, own.above],
        )
        if undefined[own.column]
        else own
        for key, own in ladders.items()
    }
    sizes = [len(own.edges) for own in ladders.values()]
    column = np.repeat([own.column for own in ladders.values()], sizes)
    above = np.hstack([own.above for own in ladders.values()]) == ld.ABOVE_IN_FLOAT32
    # Each edge gets a cell of its own, in its column.
    cells = pd.Series(column).groupby(column).cumcount().to_numpy(), column
    shape, largest = (cells[0].max(initial=0) + 1, width), np.finfo(np.float32).max

    def image(x: Array, dtype: Any) -> Array:
        rows = np.zeros(shape, dtype)
        rows[cells] = x if dtype is np.float64 else x.clip(-largest, largest)
        found = np.asarray(function(rows), np.float64)[cells]
        return np.where(found == -np.inf, np.finfo(np.float64).min, found)

    def rising(x: Array) -> Array:
        if arithmetic == "single":
            return image(x, np.float32)
        if arithmetic == "double" or not above.any():
            return image(x, np.float64)
        # A cell of training that was just above an edge is above it in either type.
        double = image(x, np.float64)
        return np.where(above, np.fmax(double, image(x, np.float32)), double)

    limits = np.hstack([own.edges for own in ladders.values()])
    edges = np.split(ld.last_within(limits, rising) if len(limits) else limits, np.cumsum(sizes))
    return {k: replace(own, edges=e) for (k, own), e in zip(ladders.items(), edges, strict=False)}


def _discretizer(step: Any, at: str) -> Transform:
    width = step.n_features_in_
    ordinal = _plain(step, encode="ordinal")
    domains = {column: ld.flat(column, ld.TAKEN, ld.REFUSED) for column in range(width)}
    rising = _rising_step(ordinal, width, False, at)

    def counted(ladders: Ladders, arithmetic: Arithmetic) -> Ladders:
        # A bin holds its lower edge, which is often a cell of training.
        marked = {
            key: replace(own, above=np.ones_like(_not_linear(own, at).above))
            for key, own in ladders.items()
        }
        return rising.back(marked, arithmetic)

    if step.encode == "ordinal":
        return Transform(counted, width, False, domains)
    sources = [(column, own) for column, n_bins in enumerate(step.n_bins_) for own in range(n_bins)]

    def back(ladders: Ladders, arithmetic: Arithmetic) -> Ladders:
        moved = {}
        for key, ladder in ladders.items():
            (column, own), (off, on) = sources[ladder.column], _not_linear(ladder, at).at([0, 1])
            edges = np.array([own - 0.5, own + 0.5])
            moved[key] = Ranges(column, edges, np.array([off, on, off, off]), np.zeros(2, bool))
        return counted(moved, arithmetic)

    return Transform(back, len(sources), step.encode == "onehot", domains)


def _imputer(step: Any, is_sparse: bool, at: str) -> Transform:
    width, blank = step.n_features_in_, step.missing_values
    if isinstance(step, MissingIndicator):
        kept, fills, flagged = np.empty(0, int), np.empty(0), step.features_
    else:
        # A column that was empty in training has no fill, and is dropped.
        kept = np.flatnonzero(~pd.isna(step.statistics_) | step.keep_empty_features)
        blanks = np.full((1, width), blank, object if step._fit_dtype.kind == "O" else float)
        fills = _plain(step, add_indicator=False).transform(blanks)[0]
        flagged = step.indicator_.features_ if step.add_indicator else np.empty(0, int)

    def with_blank(ladder: Any, value: int) -> Ladder:
        if pd.isna(blank):
            return ladder.with_gap(value)
        if ld.are_numbers([blank]) and isinstance(ladder, Ranges):
            return ladder.with_value(blank, blank, value)
        if ld.is_flat(ladder):
            return ld.Words(ladder.column, {blank: value}, *ladder.values.tolist())
        if isinstance(ladder, Ranges) or ladder.hashed:
            raise ValueError(f"The step {at} takes {blank!r} for a gap, which cannot be exported.")
        return replace(ladder, table=ladder.table | {blank: value})

    def before(ladder: Any) -> Ladder:
        if ladder.column < len(kept):
            (filled,) = ld.values_at(ladder, fills[[ladder.column]])
            return with_blank(replace(ladder, column=int(kept[ladder.column])), filled)
        off, on = ladder.at([0, 1])
        return with_blank(ld.flat(int(flagged[ladder.column - len(kept)]), off, off), on)

    def back(ladders: Ladders, _: Arithmetic) -> Ladders:
        return {key: before(_not_linear(ladder, at)) for key, ladder in ladders.items()}

    # With another blank than NaN, it refuses NaN among numbers. An indicator can refuse new gaps.
    strict = np.setdiff1d(range(width), flagged) if getattr(step, "error_on_new", False) else ()
    refusing = strict if pd.isna(blank) else range(width) if ld.are_numbers([blank]) else ()
    domains = {int(column): ld.flat(int(column), ld.TAKEN, ld.REFUSED) for column in refusing}
    return Transform(back, len(kept) + len(flagged), is_sparse, domains)


def _encoder(step: Any) -> Transform:
    strict = getattr(step, "handle_unknown", None) == "error"
    changes: dict[str, Any] = {}
    if type(step) is pre.OneHotEncoder:
        changes = {"sparse_output": True, "feature_name_combiner": "concat"}
        changes |= {"handle_unknown": "ignore"} if strict else {}
    elif strict:
        changes = {"handle_unknown": "use_encoded_value", "unknown_value": -1}
    own = _plain(step, **changes)
    names = own.get_feature_names_out([f"{column}_" for column in range(step.n_features_in_)])
    source = [int(name.partition("_")[0]) for name in names]
    known = [[cell for cell in cells.tolist() if not pd.isna(cell)] for cells in step.categories_]
    # Each column's categories, then an unseen one, then gaps, spelled as they were in training.
    table, domains, height = {}, {}, max(map(len, known)) + 2
    for column, (cells, stored) in enumerate(zip(known, step.categories_, strict=True)):
        gap = stored[-1] if len(stored) > len(cells) else np.nan
        unseen = 2 * max(map(abs, cells), default=0) + 1.5 if ld.are_numbers(cells) else _UNSEEN
        padded = [*cells, unseen] + [gap] * (height - len(cells) - 1)
        table[column] = pd.Series(padded, dtype=float if stored.dtype.kind in "biuf" else object)
        rest = ld.REFUSED if strict else ld.TAKEN
        for_gap = ld.TAKEN if len(stored) > len(cells) else rest
        domains[column] = ld.listed(column, cells, np.full(len(cells), ld.TAKEN), rest, for_gap)
    outputs = own.transform(pd.DataFrame(table))
    outputs = outputs.tocsc() if sparse.issparse(outputs) else outputs
    as_text = [not ld.are_numbers(cells) for cells in known]

    def before(ladder: Any) -> Ladder:
        column, given = source[ladder.column], outputs[:, [ladder.column]]
        cells = known[column]
        given = (given.toarray() if sparse.issparse(given) else given)[: len(cells) + 2, 0]
        values = _not_linear(ladder, f"that is a {type(step).__name__}").at(given)
        other, gap = values[-2:].tolist()
        telling = np.flatnonzero(values[:-2] != other)
        if as_text[column]:
            return ld.Words(column, {cells[i]: int(values[i]) for i in telling}, other, gap)
        return ld.listed(column, [cells[i] for i in telling], values[telling], other, gap)

    def back(ladders: Ladders, _: Arithmetic) -> Ladders:
        return {key: before(ladder) for key, ladder in ladders.items()}

    return Transform(back, len(source), getattr(step, "sparse_output", False), domains)
