"""What Voting and Stacking have in common: members of any kind, each under a name."""

from copy import copy, deepcopy
from functools import partial
from timeit import repeat
from typing import Any

import numpy as np
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted

from skprune._base.typing import Array
from skprune.data.pool import Pool
from skprune.data.rows import spread_rows
from skprune.data.target import Target
from skprune.models.base import Adapter, Overlap, pickled_size
from skprune.models.members import count_nodes, was_trained_on

_TIMED_ROWS = 1000


class NamedAdapter(Adapter):
    """Members are numbered as in `estimators_`, which leaves out those set to "drop"."""

    def __init__(self, model: Any) -> None:
        check_is_fitted(model)
        super().__init__(copy(model))
        self.model.estimators_ = list(model.estimators_)
        self.model.estimators = list(model.estimators)
        #: Each member's position in `estimators`.
        self.positions = np.flatnonzero([given != "drop" for _, given in model.estimators])
        if len(self.positions) != self.n_members:
            raise ValueError(
                f"This {type(model).__name__} lists {len(self.positions)} estimators, but was "
                f"fitted with {self.n_members}. Fit it again, or restore its parameters."
            )

    @property
    def n_members(self) -> int:
        return len(self.model.estimators_)

    def keeping(self, members: Array) -> Any:
        """A copy of the model that has only these members, and shares nothing with it."""
        model = copy(self.model)
        model.estimators = [self.model.estimators[i] for i in self.positions[members]]
        model.estimators_ = [self.model.estimators_[j] for j in members]
        names = [name for name, _ in model.estimators]
        model.named_estimators_ = Bunch(**dict(zip(names, model.estimators_, strict=True)))
        return deepcopy(model)

    def find_overlap(self, X: Any, pool: Pool, target: Target) -> Overlap | None:
        for position, member in zip(self.positions, self.model.estimators_, strict=True):
            if was_trained_on(member, X, target):
                name = self.model.estimators[position][0]
                return Overlap(obstacle=f"the member {name!r} was trained on them")
        return None

    def member_nodes(self) -> Array | None:
        counts = [count_nodes(member) for member in self.model.estimators_]
        return None if None in counts else np.array(counts)

    def member_bytes(self) -> Array:
        return np.array([pickled_size(member) for member in self.model.estimators_])

    def member_latencies(self, X: Any) -> Array:
        # Nothing but a clock compares models of different kinds.
        _, rows = spread_rows(X, _TIMED_ROWS)
        calls = [partial(member.predict, rows) for member in self.model.estimators_]
        return np.array([min(repeat(call, number=1, repeat=3)) for call in calls])
