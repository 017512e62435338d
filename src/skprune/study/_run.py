"""Run a study, from its tables to its report."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd
from joblib import effective_n_jobs
from tqdm import tqdm

from skprune._base.checks import listing
from skprune._base.optional import require
from skprune.io.columns import Columns
from skprune.reporting.text import printable
from skprune.study._datasets import Data, Dataset, Reader, find_readers
from skprune.study._plan import FORMAT, LEARNERS, Methods, Plan, as_list, check_required_count
from skprune.study._report import write_report
from skprune.study._results import COLUMNS, FAILURE_COLUMNS, Study, write_tables
from skprune.study._store import FOLDER, Store
from skprune.study._task import Task, describe
from skprune.study._workers import run_locally, run_on_dask

_OUTPUTS = ("results.csv", "sweep.csv", "failures.csv", "study.json", "report.html")


def run_study(
    data: Data,
    out: str | os.PathLike[str],
    *,
    openml: Sequence[str | int] = (),
    target: str | None = None,
    drop: Sequence[str] = (),
    nominal: Sequence[str] = (),
    alike: str | None = None,
    decimal: str | None = None,
    repeats: int = 30,
    methods: Methods = None,
    members: int = 100,
    sweep: Sequence[int] = (),
    pool: str = "bagging",
    learner: Any = None,
    ea_evaluations: int | None = None,
    n_jobs: int | None = None,
    scheduler: str | None = None,
    replace: bool = False,
    progress: bool = True,
    random_state: int = 0,
) -> Study:
    """Compare pruning methods on some tables, as Qian, Yu and Zhou (AAAI 2015) did.

    Each repeat splits a table at random into thirds. One pool is grown on the first. Every method
    chooses from it by the error of the vote on the second, and is tested on the third.

    Parameters
    ----------
    data : path, dict of DataFrames, or None
        A folder of CSV, TSV or Parquet tables, one such file, or tables by name.
    out : path
        The folder for the results and the report. Tasks saved there are not run again.
    openml : sequence of str or int
        Further sets, fetched by scikit-learn: a name, "name:version" or an id.
    target : str, optional
        The label column. The default is "target", or OpenML's own choice.
    drop : sequence of str
        Columns that are not features.
    nominal : sequence of str
        Columns that hold categories, although their cells look like numbers or dates.
    alike : {"merge", "keep"}, optional
        Whether labels or categories such as "Red" and "RED" are one or two, where that is in doubt.
    decimal : {".", ","}, optional
        The decimal mark of text tables whose numbers could be read both ways.
    repeats : int, default 30
    methods : sequence of str, or dict of str to Search, optional
        Names from `skprune.search.METHODS`, and "full" for the whole pool. Here "pep" is the
        published algorithm at its published budget, and "pep_tuned" is what `select` calls "pep".
        The default is the paper's nine.
    members : int, default 100
    sweep : sequence of int
        Further pool sizes. Each smaller pool is the start of the largest.
    pool : {"bagging", "adaboost", "random_forest"}, default "bagging"
        "adaboost" is SAMME by resampling, whose row weights start afresh after a member that is
        perfect or no better than chance. In a "random_forest", scikit-learn's trees try the square
        root of the columns at each split, and any other learner gets a random half of them.
    learner : classifier or {"c45", "pruned_tree", "tree", "stump", "c50"}, optional
        "c45" is the paper's C4.5, and "c50" is c50py's tree. The others are scikit-learn's. The
        default is that of the study in `out`; else "c45", or "pruned_tree" in a random forest.
        "pruned_tree" splits by entropy, with ``min_samples_leaf=2`` and ``ccp_alpha=4 / rows``.
        "c45" and "c50" handle nominal columns and gaps themselves, except in a random forest.
        Others get an indicator for each of a column's 100 commonest values, and for a missing
        number the training third's median, beside a column that marks it.
    ea_evaluations : int, optional
        The EA's budget. The default is n^2 ln n for n members; the paper's is n^4 ln n.
    n_jobs : int, optional
        Processes. The numbers do not depend on it.
    scheduler : str, optional
        The address of a Dask scheduler to run on instead. Its workers need the same versions, but
        no shared disk.
    replace : bool, default False
        Write the results even if `out` holds some that this study does not include.
    progress : bool, default True
        Show the time left, and each failure, on standard error.
    random_state : int, default 0

    Returns
    -------
    Study
        A table or task that fails is listed in its `failures`, and the others still run.
    """
    earlier = None if replace else _saved_settings(Path(out))
    if learner is None:
        learner = "pruned_tree" if pool == "random_forest" else "c45"
        learner = earlier["learner"] if earlier and earlier["learner"] in LEARNERS else learner
    plan = Plan.checked(
        pool, learner, methods, members, as_list(sweep), ea_evaluations, random_state
    )
    check_required_count("repeats", repeats)
    effective_n_jobs(n_jobs)
    require("matplotlib", "plot")
    readers = find_readers(data, as_list(openml), target, as_list(nominal), decimal)
    folder = _checked_folder(Path(out), data)
    datasets, unread = _load(readers, as_list(drop), as_list(nominal), alike)
    failures: list[tuple[Any, ...]] = [(name, *[None] * 3, unread[name]) for name in unread]
    for name, error in unread.items() if progress else ():
        print(printable(f"{name} is left out. {error}"), file=sys.stderr)

    if earlier:
        _refuse_another_study(folder, earlier, _settings(plan, datasets, repeats))
    store = Store(folder, plan, datasets)
    # Each repeat visits every set, so the estimate of the time left settles early.
    tasks = [Task(name, repeat) for repeat in range(repeats) for name in datasets]
    pending = [task for task in map(store.remaining, tasks) if task.trials]
    if scheduler is None or not pending:
        outcomes = run_locally(pending, datasets, plan, n_jobs)
    else:
        outcomes = run_on_dask(pending, datasets, plan, scheduler)
    with _bar(len(tasks), len(pending), progress) as bar, closing(outcomes):
        told = set()
        for outcome in outcomes:
            store.save(outcome)
            task = outcome.task
            for (method, size), error in outcome.errors.items():
                failures.append((task.dataset, task.repeat, method, size, error))
                if progress and (task.dataset, error) not in told:
                    told.add((task.dataset, error))
                    notice = f"{task.dataset}, repeat {task.repeat} failed. {error}"
                    bar.write(printable(notice), sys.stderr)
            bar.update()

    study = _gather(store, repeats, failures)
    write_tables(study, folder)
    write_report(study, folder / "report.html")
    return study


def _checked_folder(out: Path, data: Data) -> Path:
    if isinstance(data, str | os.PathLike) and out.resolve() == Path(data).resolve():
        raise ValueError(f"{out} holds the data. Choose another folder for the results.")
    foreign = [name for name in _OUTPUTS if (out / name).exists()]
    if foreign and not (out / FOLDER).is_dir():
        raise FileExistsError(
            f"{out} holds {listing(foreign)}, which no study wrote. Choose another folder."
        )
    return out


def _saved_settings(out: Path) -> dict[str, Any] | None:
    if not ((out / "study.json").exists() and (out / FOLDER).is_dir()):
        return None
    return json.loads((out / "study.json").read_bytes())


def _refuse_another_study(out: Path, old: dict[str, Any], new: dict[str, Any]) -> None:
    """A study may be resumed or extended, but must not take the place of results that it lacks."""
    changed = [
        f"{name} {old[name]}"
        for name in ("pool", "learner", "members", "random_state")
        if old[name] != new[name]
    ]
    changed += [f"{old['repeats']} repeats"] * (old["repeats"] > new["repeats"])
    changed += [f"pools of {size}" for size in old["sizes"] if size not in new["sizes"]]
    for kind, one in ("methods", "method"), ("datasets", "table"):
        changed += [
            f"{'another' if name in new[kind] else 'the'} {one} {name!r}"
            for name, own in old[kind].items()
            if name not in new[kind] or _stated(new[kind][name]) != _stated(own)
        ]
    if changed:
        raise ValueError(
            f"{out} holds another study (with {', '.join(changed[:3])}), whose results would be "
            "lost. Choose another folder, or pass replace=True."
        )


def _stated(entry: Any) -> Any:
    """A method without the settings left at None, which an earlier version may not have had."""
    return re.sub(r", \w+=None\b", "", entry) if isinstance(entry, str) else entry


def _load(
    readers: Mapping[str, Reader],
    drop: Collection[str],
    nominal: Collection[str],
    alike: str | None,
) -> tuple[dict[str, Dataset], dict[str, str]]:
    """The usable data sets, and what is wrong with each of the others."""
    datasets, errors, unseen = {}, {}, {*drop, *nominal}
    for name, read in readers.items():
        try:
            table, target = read()
            unseen = {column for column in unseen if column not in Columns(table, name)}
            datasets[name] = Dataset.of(name, table, target, drop, nominal, alike)
        except (ValueError, TypeError, OSError) as error:
            errors[name] = describe(error)
    if not datasets:
        name, reason = next(iter(errors.items()))
        raise ValueError(f"No table can be studied. {name}: {reason.partition(': ')[2]}")
    if unseen:
        raise ValueError(f"No table has a column {listing(sorted(unseen))}.")
    return datasets, errors


def _bar(n_tasks: int, n_pending: int, progress: bool) -> tqdm:
    on_terminal = sys.stderr is not None and sys.stderr.isatty()
    layout = "study {percentage:3.0f}%|{bar}| {n}/{total} tasks, {remaining} left"
    return tqdm(
        total=n_tasks,
        initial=n_tasks - n_pending,
        disable=not progress,
        smoothing=0,
        miniters=1,
        mininterval=0.2 if on_terminal else 30,
        bar_format=layout if on_terminal else layout + "\n",
    )


def _gather(store: Store, repeats: int, failures: list[tuple[Any, ...]]) -> Study:
    rows = [
        {"dataset": name, "repeat": repeat, "method": method, "members": size} | score
        for name in store.datasets
        for repeat in range(repeats)
        for (method, size), score in store.scores(Task(name, repeat)).items()
    ]
    failed = pd.DataFrame(failures, columns=FAILURE_COLUMNS)
    failed = failed.astype({"repeat": "Int64", "members": "Int64"})
    return Study(
        pd.DataFrame(rows, columns=[*COLUMNS, "members", "nodes"]),
        failed.sort_values(FAILURE_COLUMNS, ignore_index=True),
        _settings(store.plan, store.datasets, repeats),
    )


def _settings(plan: Plan, datasets: Mapping[str, Dataset], repeats: int) -> dict[str, Any]:
    searches = {name: plan.search(name, plan.members) for name in plan.methods}
    return {
        "format": FORMAT,
        "repeats": int(repeats),
        "members": plan.members,
        "sizes": list(plan.sizes),
        "pool": plan.pool,
        "learner": " ".join(str(plan.learner).split()),
        "methods": {name: own and repr(own) for name, own in searches.items()},
        "random_state": plan.seed,
        "versions": plan.versions,
        "datasets": {
            name: {
                "rows": len(own.y),
                "features": len(own.nominal),
                "classes": own.n_classes,
                "unlabelled_rows": own.n_unlabelled,
                "fingerprint": own.fingerprint,
            }
            for name, own in datasets.items()
        },
    }
