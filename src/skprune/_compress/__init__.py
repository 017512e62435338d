"""Cut inside the trees of a fitted model, and refit its leaves together."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skprune._base.checks import as_generator, listing
from skprune._base.clock import start_clock
from skprune._base.limits import check_memory
from skprune._base.typing import Seed
from skprune._compress.native import Builder
from skprune._compress.path import Path
from skprune._compress.reference import Reference, Scale
from skprune._compress.sizes import Sizes, Yardstick
from skprune._compress.tracks import Course, Labelled, Planner
from skprune._compress.twin import settings_of
from skprune.data.dataset import Data
from skprune.data.rows import as_table, spread_rows
from skprune.data.seen import SeenRows
from skprune.data.target import Target
from skprune.models import Adapter, Unwrapped, adapt, unwrap
from skprune.result import Result
from skprune.sizing.budget import Budget

_CHECKED_ROWS = 64
# Leaf indices for each row and tree: the model's, a twin's, mixed rows', and copies while cutting.
_BYTES_PER_LEAF = 24
_LOSS_SETTINGS = "loss", "loss_function", "objective", "criterion"
_NOT_THE_MEAN = (
    "quantile",
    "absolute",
    "mae",
    "mape",
    "l1",
    "huber",
    "fair",
    "expectile",
    "squaredlog",
)


def compress(
    model: Any,
    X: Any,
    y: ArrayLike,
    *,
    max_nodes: int | None = None,
    max_bytes: int | None = None,
    max_members: int | None = None,
    tolerance: float | None = None,
    validation: tuple[Any, ...] | None = None,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    progress: bool = True,
    n_jobs: int | None = None,
    random_state: Seed = 0,
) -> Result:
    """Make a tree model much smaller, by cutting inside its trees and refitting the leaves.

    Parameters
    ----------
    model : fitted forest, bagged trees or booster
        It may be inside a pipeline, a search or a calibrator. It is not changed.
    X, y
        The rows to refit on: best the training rows, which are recognised, or else fresh ones.
        With training rows and no `validation`, a twin of the model is trained on three quarters
        of them, to learn how each size does on the rest.
    max_nodes, max_bytes, max_members : int, optional
        Limits on the result, which is then the most accurate model within them. `max_bytes` is
        the size of the whole returned model when pickled.
    tolerance : float, optional
        The held-out loss that may be given up to be smaller: a difference for classifiers (0.003
        is 0.3 points of error) and a share for regressors (0.01 is 1%). Those are the defaults
        when no limit is given. If every cut loses more, the result is a copy of the original.
    validation : (X, y) or (X, y, sample_weight), optional
        Rows that the model has not seen, to tune and choose the size on.
    sample_weight : array of shape (rows,), optional
        For training rows, pass the weights that the model was trained with.
    groups : array of shape (rows,), optional
        Rows of one group stay on one side of every split.
    progress : bool, default True
        Show a bar, on a terminal, if the work takes over a second.
    n_jobs : int, optional
        Threads for the tuning, and for a forest's twin. They do not change the result.
    random_state : int, Generator, RandomState or None, default 0

    Returns
    -------
    Result
        A forest classifier comes back inside a `CalibratedClassifierCV`, which is part of it.

    Examples
    --------
    >>> import skprune
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> forest = RandomForestClassifier(20, random_state=0).fit(X, y)
    >>> skprune.compress(forest, X, y, max_nodes=100).n_nodes <= 100
    True
    """
    budget = Budget(
        max_members=max_members, max_nodes=max_nodes, max_bytes=max_bytes, tolerance=tolerance
    )
    rng = as_generator(random_state)
    wrapped = unwrap(model)
    adapter = adapt(wrapped.ensemble)
    _check_supported(adapter)
    trees, X = adapter.read_trees(), as_table(X)
    target = Data.of(X, y, adapter.classes, sample_weight, groups).target
    check_memory(
        _BYTES_PER_LEAF * trees.n_trees * len(target),
        f"Compressing {trees.n_trees:,} trees on {len(target):,} rows",
        "Pass a sample of the rows, and other rows as validation=.",
    )
    whole_trees = False
    least = min(int(np.bincount(trees.member).min()) + 2, trees.n_nodes)
    if max_nodes is not None and max_nodes < least and not whole_trees:
        raise budget.refuse("max_nodes", least)
    rows = Labelled(wrapped.transform(X), target)
    reference = Reference(adapter, trees, Scale.of(trees, target))
    _check_classes(reference, target)
    builder = Builder(wrapped, reference, spread_rows(rows.X, _CHECKED_ROWS)[1])
    builder.check()
    planner = _planner(wrapped, reference, rows, validation, groups, rng)

    stages, yardstick = [], Yardstick("mse" if adapter.classes is None else "error", np.nan, None)
    if (trees.left >= 0).any():
        with start_clock("compress", None, progress) as clock:
            course = planner.course(n_jobs)
            stages = list(Path(course, whole_trees, n_jobs).stages(max_nodes, max_members, clock))
        yardstick = _yardstick(planner, course)
    sizes = Sizes(model, builder, planner.rows, stages, yardstick).candidates()
    sizes.seen = SeenRows.of(X) if validation is None else SeenRows.of(X, as_table(validation[0]))
    return Result.within(sizes, budget)


def _planner(
    wrapped: Unwrapped,
    reference: Reference,
    rows: Labelled,
    validation: Any,
    groups: ArrayLike | None,
    rng: np.random.Generator,
) -> Planner:
    adapter = reference.adapter
    held = None if validation is None else _checked_validation(validation, wrapped, adapter)
    seen, counted = _seen(wrapped, adapter, rows), np.flatnonzero(rows.target.weights)
    return Planner(
        reference,
        rows if len(counted) == len(rows.target) else rows.take(counted),
        held,
        None if groups is None else np.asarray(groups)[counted],
        seen=seen,
        whole_training_set=seen and _all_of_them(wrapped, adapter, len(rows.target)),
        imitates=adapter.classes is None and not _predicts_the_mean(adapter),
        recalibrated=wrapped.calibrated,
        rng=rng,
    )


def _yardstick(planner: Planner, course: Course) -> Yardstick:
    adapter, judge = planner.reference.adapter, course.judge
    if not judge.imitates:
        level = judge.original * planner.reference.scale.unit**2
        if adapter.classes is None:
            return Yardstick("mse", level, level)
        return Yardstick("weighted_error" if course.weighted else "error", level, None)
    if adapter.classes is not None:
        return Yardstick("drift", 0.0, None)
    # On training rows this is too low, which only makes the tolerance stricter.
    rows = planner.validation or planner.rows
    squares = (adapter.predict(rows.X).ravel() - rows.target.values) ** 2
    return Yardstick("drift", 0.0, rows.target.mean(squares))


def _check_supported(adapter: Adapter) -> None:
    name = type(adapter.model).__name__
    if adapter.holds is None:
        raise TypeError(
            f"{name} cannot be compressed: that takes a forest, bagged trees or a gradient "
            "booster. Use skprune.prune."
        )
    for setting, value in settings_of(adapter.model).items():
        values = list(value.values()) if isinstance(value, dict) else value
        if setting.endswith(("monotonic_cst", "monotone_constraints")) and "1" in str(values):
            raise ValueError(
                f"This {name} has {setting}, which refitted leaves would break. Retrain it at a "
                "smaller size or, if it is a forest, use skprune.prune."
            )


def _check_classes(reference: Reference, target: Target) -> None:
    if target.classes is None:
        return
    absent = np.bincount(target.values, target.weights, len(target.classes)) == 0
    if reference.votes:
        absent &= reference.trees.value[reference.trees.bounds[:-1]].any(axis=0)
    if absent.any():
        raise ValueError(
            f"y has no row of class {listing(target.classes[absent])}, so the refitted model would "
            "never predict it. Pass rows of every class, such as the training rows."
        )


def _checked_validation(validation: Any, wrapped: Unwrapped, adapter: Adapter) -> Labelled:
    if not isinstance(validation, tuple | list) or len(validation) not in (2, 3):
        raise TypeError(
            f"validation must be (X, y) or (X, y, sample_weight); got {type(validation).__name__}."
        )
    X, y = as_table(validation[0]), validation[1]
    weights = validation[2] if len(validation) == 3 else None
    rows = Labelled(wrapped.transform(X), Data.of(X, y, adapter.classes, weights).target)
    if _seen(wrapped, adapter, rows):
        raise ValueError(
            "validation holds rows that the model was trained on, where it looks better than it "
            "is. Pass rows that it has not seen, or leave validation out."
        )
    return rows.take(np.flatnonzero(rows.target.weights))


def _seen(wrapped: Unwrapped, adapter: Adapter, rows: Labelled) -> bool:
    return wrapped.find_overlap(adapter, rows.X, adapter.read(rows.X), rows.target) is not None


def _all_of_them(wrapped: Unwrapped, adapter: Adapter, n_rows: int) -> bool:
    """Whether this many training rows are about all that there were, with no sampler between."""
    steps = [step for layer in wrapped.layers for _, step in getattr(layer, "steps", ())]
    resampled = any(hasattr(step, "fit_resample") for step in steps)
    # No public attribute gives the number. A booster is recognised only by all of its rows.
    return not resampled and n_rows >= 0.8 * getattr(adapter.model, "_n_samples", 0)


def _predicts_the_mean(adapter: Adapter) -> bool:
    """False for a quantile or a median, which a refit on the labels would turn into a mean."""
    if adapter.objective is not None:
        return False
    settings = settings_of(adapter.model)
    losses = [value for name, value in settings.items() if name.split("__")[-1] in _LOSS_SETTINGS]
    return not any(
        callable(v) or any(word in str(v).lower() for word in _NOT_THE_MEAN) for v in losses
    )
