"""Classify into a tree of topics, with members that are shared between its nodes."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from skprune._base.checks import as_generator, check_number, listing
from skprune._base.threads import thread_map
from skprune._base.typing import Array, Seed
from skprune.data.paths import Path, Spelling, in_order, read_paths
from skprune.estimators import _members, _sharing
from skprune.estimators._taxonomy import Taxonomy
from skprune.estimators.svm import LinearSVM
from skprune.metrics import hierarchical_f1_score
from skprune.objectives import Brier, ObjectiveLike
from skprune.search import SearchLike

_FOLDS = 5


class HierarchicalClassifier(ClassifierMixin, BaseEstimator):
    """Labels are paths of any depth, such as ``"rec/sport/hockey"``. Sparse input stays sparse.

    Each node grows members that tell its rows from the rest of its parent's, and then chooses
    from the members of all nodes. Probability flows from the root, split at each node by the
    children's scores, and the label that receives most is predicted.

    Parameters
    ----------
    estimator : classifier, optional
        By default ``LinearSVM(standardize=False)``, which suits TF-IDF.
    n_estimators : int, default 10
        The members grown at each node, each on four fifths of its rows.
    max_members : int, default 10
        The most that a node chooses.
    method : str or Search, default "reduce_error"
        As for `select`. "sdp" is class-balanced, at the one size `max_members`.
    objective : str, Objective or callable, default "auto"
        As for `select`. "auto" is the Brier score. It is not class-balanced, because siblings'
        scores must compare with each other.
    own_share : float, default 0
        The part of a node's score that stays with all its own members. 1 is no sharing.
    threshold : float, default 0
        `predict` stops at the deepest node on its path whose probability is at least this. It
        always names a top-level node.
    separator : str, default "/"
        What joins the levels of a text label.
    n_jobs : int, optional
        Threads. The result does not depend on it.
    random_state : int, Generator, RandomState or None, default 0

    Attributes
    ----------
    classes_ : array of shape (labels,)
        The distinct paths in `y`: text, or tuples if they were given level by level.
    nodes_ : array of shape (nodes,)
        The nodes that have members. An only child needs none.
    estimators_ : list
        The members that some node uses.
    owners_ : array of shape (members,)
        The position in `nodes_` that each member was grown for.
    weights_ : array of shape (nodes, members)
        Each member's share in each node's score.

    Notes
    -----
    Yi Zhang posed the question of pooling a hierarchy's classifiers. The procedure is skprune's
    own design. A member with no probabilities scores 1 / (1 + exp(-4 margin)). A node with one
    positive or one negative keeps its own members. A label that ends at an inner node competes
    with that node's children. Fitting holds a score for every member and row, and raises
    `MemoryError` at once if that cannot fit.

    Examples
    --------
    >>> X = [[1, 0, 0], [0, 1, 0], [0, 0, 1]] * 5
    >>> y = ["sport/hockey", "sport/tennis", "science"] * 5
    >>> HierarchicalClassifier().fit(X, y).predict([[0, 1, 0]]).tolist()
    ['sport/tennis']
    """

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int = 10,
        *,
        max_members: int = 10,
        method: SearchLike = "reduce_error",
        objective: ObjectiveLike = "auto",
        own_share: float = 0.0,
        threshold: float = 0.0,
        separator: str = "/",
        n_jobs: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.max_members = max_members
        self.method = method
        self.objective = objective
        self.own_share = own_share
        self.threshold = threshold
        self.separator = separator
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> HierarchicalClassifier:
        """Grow members at each node, and choose among them all.

        `y` holds a path for each row: text, a tuple of levels, or a table with a column for each
        level, blank below a path's end. A set of paths gives a row several labels.
        """
        chooser = self._chooser()
        X = _members.checked_table(self, self._learner(), X)
        labels, spelling = self._read_labels(y, X.shape[0])
        classes = sorted(in_order(set().union(*labels)), key=spelling.name)
        tree = Taxonomy(classes)
        under = tree.rows_under(labels)
        nodes = [n for n, rows in enumerate(under) if len(rows) < len(under[tree.parents[n]])]
        if not nodes:
            raise ValueError(
                f"y holds only one class ({listing(spelling.names(classes))}) or one set of them, "
                "but needs rows with different labels."
            )
        tasks = [(under[node], under[tree.parents[node]]) for node in nodes]
        rng, learner = as_generator(self.random_state), _members.Learner(self._learner(), X)
        grower = _sharing.Grower(learner, self.n_estimators, _FOLDS, None)
        members, scores = _sharing.grow_pool(grower, tasks, rng, self.n_jobs)
        owners = np.repeat(np.arange(len(nodes)), self.n_estimators)

        def choose(job: tuple[int, np.random.Generator]) -> Array:
            (positives, rows), own = tasks[job[0]], owners == job[0]
            # A lone row is never left out, so the node's own members cannot be judged on it.
            if min(len(positives), len(rows) - len(positives)) < 2:
                return own / own.sum()
            is_positive = np.isin(rows, positives)
            return chooser.choose(scores[:, rows], is_positive, own, job[1])

        weights = np.array(list(thread_map(choose, enumerate(rng.spawn(len(nodes))), self.n_jobs)))
        used = np.flatnonzero(weights.any(axis=0))
        self._tree, self._spelling, self._scored = tree, spelling, np.array(nodes)
        self.classes_ = spelling.names(classes)
        self.nodes_ = spelling.names([tree.paths[node] for node in nodes])
        self.estimators_ = [members[index] for index in used]
        self.owners_, self.weights_ = owners[used], weights[:, used]
        return self

    def _learner(self) -> Any:
        return LinearSVM(standardize=False) if self.estimator is None else self.estimator

    def _chooser(self) -> _sharing.Chooser:
        _members.checked_learner(self._learner())
        check_number("threshold", self.threshold, most=1)
        return _sharing.Chooser.of(self, Brier(_sharing.PRIOR_ROWS))

    def _read_labels(self, y: Any, n_rows: int) -> tuple[list[set[Path]], Spelling]:
        if getattr(y, "shape", ())[1:] == (1,):
            y = column_or_1d(y, warn=True)
        labels, spelling = read_paths(y, self.separator)
        if len(labels) != n_rows:
            raise ValueError(f"X has {n_rows} rows, but y has {len(labels)}.")
        if not all(labels):
            raise ValueError(f"Row {labels.index(set())} has no label. Give it one, or drop it.")
        if spelling == Spelling():
            check_classification_targets([path[0] for own in labels for path in own])
        return labels, spelling

    def _scores(self, X: Any) -> Array:
        """Each node's score, given its parent, of shape (nodes, rows)."""
        check_is_fitted(self)
        X = _members.checked_table(self, self._learner(), X, reset=False)
        scores = np.ones((len(self._tree.paths), X.shape[0]))
        scores[self._scored] = _sharing.mean_scores(self.estimators_, self.weights_, X)
        return scores

    def predict_proba(self, X: Any) -> Array:
        """The probability that reaches each of `classes_`, of shape (rows, labels)."""
        scores = self._scores(X)
        return self._tree.reach(scores)[list(self._tree.leaves.values())].T

    def predict(self, X: Any) -> Array:
        """One path for each row, written as in `fit`."""
        scores, tree = self._scores(X), self._tree
        check_number("threshold", self.threshold, most=1)
        reach, leaves = tree.reach(scores), np.array(list(tree.leaves.values()))
        nodes = tree.retreat(leaves[reach[leaves].argmax(axis=0)], reach, self.threshold)
        return self._spelling.write(tree.paths[1:])[nodes - 1]

    def predict_labels(self, X: Any, threshold: float = 0.5) -> list[set[Any]]:
        """A set of labels for each row, from following every child that scores `threshold`.

        The set always holds the likeliest label.
        """
        check_number("threshold", threshold, most=1)
        scores, tree = self._scores(X), self._tree
        leaves = list(tree.leaves.values())
        passed = tree.follow(scores, threshold)[leaves].T
        passed[np.arange(len(passed)), tree.reach(scores)[leaves].argmax(axis=0)] = True
        return [set(self.classes_[own].tolist()) for own in passed]

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """The hierarchical F1 of `predict`. On labels of one level, that is accuracy."""
        return hierarchical_f1_score(
            y, self.predict(X), separator=self.separator, sample_weight=sample_weight
        )

    def sharing_table(self) -> pd.DataFrame:
        """How many members each node (row) takes from each node (column)."""
        check_is_fitted(self)
        return _sharing.sharing_table(self.weights_, self.owners_, self.nodes_)

    def __sklearn_tags__(self) -> Tags:
        return _members.with_input_tags(super().__sklearn_tags__(), self._learner())
