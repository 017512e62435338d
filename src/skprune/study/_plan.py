"""A study's settings, checked before any slow work."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from sklearn import clone
from sklearn.base import BaseEstimator, is_classifier
from sklearn.tree import DecisionTreeClassifier

from skprune._base.checks import check_count, look_up
from skprune._base.typing import Array
from skprune.data.pool import Pool
from skprune.data.target import Target
from skprune.search import EA, METHODS, PEP, Search
from skprune.search._evolution import published_iterations
from skprune.search.selection import checked_pairing
from skprune.study._c45 import C45Classifier
from skprune.study._datasets import Dataset
from skprune.study._digest import digest, library, own_code, version
from skprune.study._growing import GROWERS, CodedC45, pruned_tree

#: The version of the files that a study writes. Raise it when a task's numbers would change, too.
FORMAT = 1

Methods: TypeAlias = Sequence[str] | Mapping[str, str | Search] | None

PAPERS_METHODS = (
    "pep",
    "full",
    "best_individual",
    "reduce_error",
    "kappa",
    "complementarity",
    "margin_distance",
    "drep",
    "ea",
)


def _c50(n_rows: int) -> Any:
    try:
        from c50py import C5Classifier
    except ImportError as error:
        raise ImportError("The learner 'c50' needs c50py. Run: pip install c50py") from error
    return C5Classifier()


LEARNERS: dict[str, Callable[[int], Any]] = {
    "c45": lambda n_rows: C45Classifier(),
    "pruned_tree": pruned_tree,
    "tree": lambda n_rows: DecisionTreeClassifier(criterion="entropy"),
    "stump": lambda n_rows: DecisionTreeClassifier(max_depth=1),
    "c50": _c50,
}


@dataclass(frozen=True, eq=False)
class Plan:
    """What to do with each split. In `methods`, None stands for keeping the whole pool."""

    pool: str
    learner: Any
    methods: Mapping[str, Search | None]
    members: int
    sizes: tuple[int, ...]
    ea_evaluations: int | None
    seed: int

    @classmethod
    def checked(
        cls,
        pool: str,
        learner: Any,
        methods: Methods,
        members: int,
        sweep: Sequence[int],
        ea_evaluations: int | None,
        seed: int,
    ) -> Plan:
        look_up("pool", pool, GROWERS)
        for size in (members, *sweep):
            check_required_count("members", size, least=2)
        check_count("ea_evaluations", ea_evaluations)
        check_required_count("random_state", seed, least=0)
        if isinstance(learner, str):
            look_up("learner", learner, LEARNERS, ", or a scikit-learn classifier")(1)
        elif isinstance(learner, BaseEstimator) and is_classifier(learner):
            learner = clone(learner)
            if type(learner) is C45Classifier:  # which checks its settings
                clone(learner).set_params(categorical_features=None).fit([[0]], [0])
        else:
            raise TypeError(
                f"learner must be a scikit-learn classifier or one of {', '.join(LEARNERS)}; "
                f"got {learner!r}."
            )
        sizes = tuple(sorted({int(size) for size in (members, *sweep)}))
        searches = _searches(methods, pool)
        sample = Pool.from_votes(np.tile([0, 1], (sizes[-1], 1)))
        for search in filter(None, searches.values()):
            checked_pairing(sample, Target.of([0, 1], sample.classes, 2), search, "error")
        return cls(pool, learner, searches, int(members), sizes, ea_evaluations, int(seed))

    def search(self, method: str, n_members: int) -> Search | None:
        """A method with its budget, which for the EA is always stated and never cut short."""
        search = self.methods[method]
        if search == EA():
            return EA(self.ea_evaluations or published_iterations(n_members))
        return search

    def learner_for(self, n_rows: int) -> Any:
        return LEARNERS[self.learner](n_rows) if isinstance(self.learner, str) else self.learner

    def inputs(self, dataset: Dataset, train: Array) -> tuple[Any, Array]:
        """The learner, and the data set in the form that suits it."""
        learner = self.learner_for(len(train))
        # These handle nominal columns and missing cells themselves. A forest renumbers its columns.
        if type(learner) is C45Classifier and self.pool != "random_forest":
            coded = CodedC45(learner, dataset.values, dataset.nominal, dataset.n_classes)
            return coded, np.ascontiguousarray(dataset.values, np.float64)
        if library(type(learner)) == "c50py" and self.pool != "random_forest":
            nominal = np.flatnonzero(dataset.nominal).tolist()
            return clone(learner).set_params(categorical_features=nominal), dataset.values
        return learner, dataset.filled(train)

    @property
    def versions(self) -> dict[str, str]:
        """The versions of the libraries that the numbers depend on."""
        used = {library(type(part)) for part in self._learner_parts() if hasattr(part, "fit")}
        return {name: version(name) for name in sorted({"numpy", "sklearn", "skprune", *used})}

    @property
    def fingerprint(self) -> str:
        """A digest of all that shapes the members."""
        code = [own_code(part) for part in self._learner_parts()]
        return digest(FORMAT, self.versions, self.pool, self.learner, code, self.seed)

    def _learner_parts(self) -> list[Any]:
        learner = self.learner_for(1)
        return [learner, *learner.get_params().values()]


def check_required_count(name: str, value: Any, least: int = 1) -> None:
    if value is None:
        raise ValueError(f"{name} must be a whole number of at least {least}; got None.")
    check_count(name, value, least)


def _searches(methods: Methods, pool: str) -> dict[str, Search | None]:
    known: dict[str, Callable[[], Search | None]] = {
        **METHODS,
        "pep": lambda: PEP(iterations="published"),
        "pep_tuned": PEP.tuned,
        **dict.fromkeys(["full", pool], lambda: None),
    }
    if not isinstance(methods, Mapping):
        names = PAPERS_METHODS if methods is None else as_list(methods)
        methods = {pool if name == "full" else str(name): name for name in names}
    if not methods:
        raise ValueError("methods is empty. Name at least one, such as 'pep'.")
    return {
        str(name): given if isinstance(given, Search) else look_up("method", given, known)()
        for name, given in methods.items()
    }


def as_list(given: Any) -> list[Any]:
    """One name or number, or several, as a list."""
    return [given] if np.isscalar(given) else list(given)
