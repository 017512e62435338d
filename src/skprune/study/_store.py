"""The scores that a study has saved, under keys that change with anything they depend on."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from skprune._base.files import atomic_path
from skprune.study._datasets import Dataset
from skprune.study._digest import digest, own_code
from skprune.study._plan import FORMAT, Plan
from skprune.study._task import Outcome, Task, Trial

FOLDER = "skprune-tasks"


class Store:
    """One JSON file a task. It holds every trial ever run on that task's members."""

    def __init__(self, out: Path, plan: Plan, datasets: Mapping[str, Dataset]) -> None:
        self.folder, self.plan, self.datasets = out / FOLDER, plan, datasets
        self.members_key = plan.fingerprint
        self.keys = {
            (method, size): f"{size}-{digest(plan.search(method, size), own_code(search))}"
            for size in plan.sizes
            for method, search in plan.methods.items()
        }
        self.folder.mkdir(parents=True, exist_ok=True)

    def scores(self, task: Task) -> dict[Trial, dict[str, Any]]:
        """The saved scores of the plan's trials, in the plan's order."""
        saved = self._read(task)
        return {trial: saved[key] for trial, key in self.keys.items() if key in saved}

    def remaining(self, task: Task) -> Task:
        """The task with the trials that are not yet saved."""
        done = self.scores(task)
        return Task(task.dataset, task.repeat, tuple(own for own in self.keys if own not in done))

    def save(self, outcome: Outcome) -> None:
        task = outcome.task
        new = {self.keys[trial]: score for trial, score in outcome.scores.items()}
        if new:
            record = {"format": FORMAT, "dataset": task.dataset, "repeat": task.repeat}
            with atomic_path(self._path(task)) as draft:
                draft.write_text(json.dumps(record | {"scores": self._read(task) | new}))

    def _path(self, task: Task) -> Path:
        data = self.datasets[task.dataset].fingerprint
        return self.folder / f"{digest(self.members_key, data, task.dataset, task.repeat)}.json"

    def _read(self, task: Task) -> dict[str, Any]:
        try:
            return dict(json.loads(self._path(task).read_bytes())["scores"])
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return {}  # not run yet, or damaged: either way it is run now
