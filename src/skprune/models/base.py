"""The interface between skprune and one family of models."""

from __future__ import annotations

import itertools
import pickle
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from skprune._base.typing import Array, Rows
from skprune.data.lazy import as_indices, read_rows
from skprune.data.pool import LazyRows, Pool
from skprune.data.rows import count_rows, take_rows
from skprune.data.target import Target
from skprune.models import constraints, training
from skprune.models.autogluon import as_estimator
from skprune.models.inputs import Inputs, by_name, sklearn_inputs
from skprune.objectives import Objective
from skprune.trees.flat import Trees


@dataclass(frozen=True, eq=False)
class Overlap:
    """The finding that some rows are the model's own training rows.

    Attributes
    ----------
    out_of_bag : array or LazyRows of shape (members, rows), or None
        True where the member never saw the row. None if that cannot be worked out.
    obstacle : str
        Why it cannot, as a clause for an error message.
    """

    out_of_bag: Array | LazyRows | None = None
    obstacle: str = ""


@dataclass(frozen=True, eq=False)
class Holds:
    """The splits that a family stores as they are.

    Attributes
    ----------
    missing : bool
        Whether each split may send NaN either way.
    categories : bool
        Whether a categorical feature may be split by a set of its codes.
    missing_left : bool array of shape (features,), or None
        Where each feature sends NaN, if that is fixed. The other way costs copies of subtrees.
    """

    missing: bool = True
    categories: bool = True
    missing_left: Array | None = None


class Adapter(ABC):
    """Reads and rebuilds the models of one family. It never changes the model that it is given.

    Implement `accepts`, `n_members`, `read` and `rebuild`, and pass the class to `register`. The
    constructor should refuse, by name, any variant that cannot be rebuilt exactly. A model with
    `classes_` is taken for a classifier. The rest is optional:

    - `member_nodes`, `member_bytes` and `member_latencies` price members.
    - `find_overlap` recognises training rows.
    - `predict`, `predict_proba` and `classes` serve a model with another interface.
    - `read_trees` lets it be exported. With `holds` and `write_trees`, `compress` keeps its class.

    A built-in family is listed in this package's `__init__`, and has a `Case` in the tests.
    """

    #: How far a rebuilt model's output may be from the pool's, relative to its scale.
    precision = 1e-6
    #: What `objective="auto"` means for this model, where squared error would miss its purpose.
    objective: Objective | None = None
    #: The threads that `for_rows` and `find_overlap` may use.
    n_jobs: int | None = None
    #: The loss that the model was trained on, or None if it is a custom one or is not known.
    loss_name: str | None = None
    #: The quantile that it predicts, if `loss_name` is "quantile" or "expectile".
    quantile: float | None = None
    #: The quantile of each target, if it predicts several.
    quantiles: tuple[float, ...] | None = None
    #: For a model that predicts with rounds past its best, how many lead up to that one.
    best_round: int | None = None
    #: How many targets, labels or quantiles it predicts. With several, `classes` is None, and each
    #: row of a table is that many rows of a pool, one after the other.
    n_targets = 1

    def __init__(self, model: Any) -> None:
        self.model = model

    @classmethod
    @abstractmethod
    def accepts(cls, model: Any) -> bool:
        """Whether `model` is of this family. It must not import an optional library."""

    @property
    @abstractmethod
    def n_members(self) -> int: ...

    @property
    def classes(self) -> Array | None:
        """The labels, in the order of the model's probabilities, or None for regression."""
        classes = getattr(self.model, "classes_", None)
        return None if classes is None or self.n_targets > 1 else np.asarray(classes)

    @cached_property
    def inputs(self) -> Inputs:
        """The columns that the model takes."""
        return sklearn_inputs(self.model)

    @abstractmethod
    def read(self, X: Any) -> Pool:
        """The members' predictions, under the model's own combining rule.

        Give the pool a `LazyRows`, so that many rows are read a block at a time.
        """

    @abstractmethod
    def rebuild(self, weights: Array, shift: Array | float = 0.0) -> Any:
        """A new model of the same class, which gives ``pool.combine(weights, shift)``."""

    def for_rows(self, X: Any) -> Adapter:
        """An adapter to pass this very `X` to many times. It may hold what it has worked out."""
        return self

    def as_votes(self) -> Adapter:
        """For a sum whose members also vote: the adapter for methods that need the votes."""
        return self

    def predict(self, X: Any) -> Array:
        """The model's labels or values."""
        return np.asarray(self.model.predict(X))

    def predict_proba(self, X: Any) -> Array | None:
        """The model's probabilities, if it has any."""
        return self.model.predict_proba(X) if hasattr(self.model, "predict_proba") else None

    def agrees(self, X: Any, combined: Array) -> bool:
        """Whether the model's own output on `X` is what a pool's `combine` gave."""
        if self.classes is None:
            slack = self.precision * np.abs(combined).max()
            several = self.n_targets > 1 and (shares := self.predict_proba(X)) is not None
            values = label_shares(shares) if several else self.predict(X)
            return np.allclose(values.ravel(), combined.ravel(), rtol=0, atol=slack)
        probabilities = self.predict_proba(X)
        if probabilities is not None:
            return np.allclose(probabilities, combined, rtol=0, atol=self.precision)
        chosen = self.predict(X).reshape(-1, 1) == self.classes
        return bool(((combined * chosen).sum(axis=1) >= combined.max(axis=1) - 1e-9).all())

    def find_overlap(self, X: Any, pool: Pool, target: Target) -> Overlap | None:
        """Whether these are training rows. None means that they look fresh."""
        return None

    def read_trees(self) -> Trees:
        """The model as flat trees, for `compress` and for export."""
        raise TypeError(f"{type(self.model).__name__} is not made of trees that skprune can read.")

    def encode(self, X: Any) -> Array:
        """The matrix that `read_trees` routes, from rows in any form that the model takes."""
        return self.inputs.encode(by_name(X, self.inputs.names))

    @property
    def holds(self) -> Holds | None:
        """What `write_trees` can store, or None if the family has no such method."""
        return None

    def write_trees(self, trees: Trees) -> Any:
        """A new model like this one, which gives what any trees on the same features do."""
        raise TypeError(f"A {type(self.model).__name__} cannot be built from other trees.")

    def monotone(self) -> Array:
        """+1, -1 or 0 for each feature: the direction that the model was held to."""
        stated = getattr(self.model, "monotonic_cst", None)
        return constraints.directions(stated, self.inputs.names, self.inputs.count or 0)

    def interactions(self) -> list[set[int]] | None:
        """The sets of features that one branch may use, or None if it may use any."""
        stated = getattr(self.model, "interaction_cst", None)
        return constraints.groups(stated, self.inputs.count or 0, rest_together=True)

    def retrain(
        self, X: Any, target: Target, seed: int, n_jobs: int | None = None, **changes: Any
    ) -> Any:
        """A model with this one's settings but for `changes`, trained on these rows, or None.

        `changes` are in the library's own words, but for `n_members`.
        """
        count, X = changes.pop("n_members", self.n_members), by_name(X, self.inputs.names)
        if self.loss_name == "ranking":
            if target.groups is None:
                return None
            # Each library takes the rows of a query together, and weights by query if at all.
            order = np.argsort(target.groups, kind="stable")
            X, target = take_rows(X, order), replace(target.take(order), sample_weight=None)
        return training.attempt(lambda: self.train(X, target, count, seed, n_jobs, changes))

    def settings(self) -> dict[str, Any]:
        """The model's training settings, by name, as far as it remembers them."""
        return dict(self.model.get_params())

    def train(
        self, X: Any, target: Target, count: int, seed: int, n_jobs: int | None, changes: Any
    ) -> Any:
        """The work of `retrain`, which may fail."""
        plain = training.plain_settings(self.settings(), count, count_rows(X), seed)
        twin = training.seeded(self.model, itertools.count(seed), target.classes is not None)
        return training.fitted(twin.set_params(**plain | changes), X, target)

    def class_weights(self, target: Target) -> Array | None:
        """The weight of each class, if the model's settings say that it was trained with any."""
        stated = getattr(self.model, "class_weight", None)
        if isinstance(stated, dict) and target.classes is not None:
            return np.array([stated.get(label, 1.0) for label in target.classes.tolist()], float)
        if isinstance(stated, str) and target.classes is not None:  # "balanced" and its like
            totals = np.bincount(target.values, target.weights, len(target.classes))
            return totals.mean() / np.where(totals > 0, totals, np.inf)
        return None

    def member_nodes(self) -> Array | None:
        """Each member's tree nodes, leaves included. None unless all members are trees."""
        return None

    def n_nodes(self) -> int | None:
        nodes = self.member_nodes()
        return None if nodes is None else int(nodes.sum())

    def member_bytes(self) -> Array:
        """Roughly what each member adds to the pickled model."""
        nodes = self.member_nodes()
        if nodes is not None:
            return nodes * (pickled_size(self.model) / nodes.sum())
        return np.array([pickled_size(self.rebuild(one)) for one in np.eye(self.n_members)])

    def member_latencies(self, X: Any) -> Array:
        """Each member's time to predict rows like `X`, in any unit."""
        nodes = self.member_nodes()
        return np.ones(self.n_members) if nodes is None else 1 + np.log2(nodes)


def label_shares(probabilities: Any) -> Array:
    """Each label's probability, as (rows, labels). scikit-learn gives a table for each label."""
    if isinstance(probabilities, list):
        return np.column_stack([own[:, -1] for own in probabilities])
    return np.asarray(probabilities)


def target_by_target(source: Array | LazyRows, n_targets: int) -> LazyRows:
    """(members, rows * targets, ...) from (members, rows, targets, ...) or (members, rows)."""
    n_members, n_rows, *rest = source.shape

    def read(rows: Rows) -> Array:
        own, targets = np.divmod(as_indices(rows, n_rows * n_targets), n_targets)
        distinct, which = np.unique(own, return_inverse=True)
        block = read_rows(source, distinct)
        return np.ascontiguousarray(block[:, which, targets] if rest else block[:, which])

    return LazyRows((n_members, n_rows * n_targets, *rest[1:]), read)


class _ByteCounter:
    size = 0

    def write(self, data: Any) -> None:
        self.size += memoryview(data).nbytes


def pickled_size(model: Any) -> int:
    """The length of ``pickle.dumps(model)``, without holding it in memory."""
    counter = _ByteCounter()
    pickle.dump(as_estimator(model), counter)
    return counter.size
