"""skprune study."""

import argparse
import json
import pkgutil
import sys
from pathlib import Path
from typing import Any

from skprune.cli import _options
from skprune.reporting.text import printable

HELP = "compare pruning methods on a folder of tables, as the PEP paper did"
EXAMPLES = """\
  skprune study tables/ -o results/
  skprune study tables/ -o results/ --repeats 10 --methods pep,sdp,full --pool random_forest
  skprune study --openml vehicle:1,sonar:1 -o results/ --sweep"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", nargs="?", metavar="FOLDER", help="CSV, TSV or Parquet tables, or one such file"
    )
    parser.add_argument(
        "-o", "--out", required=True, help="folder for the results; a study there is resumed"
    )
    data = parser.add_argument_group("data")
    data.add_argument("--target", metavar="COLUMN", help="the label column (default: target)")
    data.add_argument("--drop", metavar="COLUMN", help="columns that are not features", **_SEVERAL)
    data.add_argument("--openml", metavar="NAME", help="also NAME:VERSION or an id", **_SEVERAL)
    data.add_argument("--decimal", choices=".,", metavar="MARK", help="the decimal mark: . or ,")
    data.add_argument(
        "--nominal",
        metavar="COLUMN",
        help="columns of categories that look like numbers",
        **_SEVERAL,
    )
    _options.add_alike(data)

    protocol = parser.add_argument_group("protocol")
    protocol.add_argument("--repeats", type=int, default=30, metavar="N", help="default: 30")
    protocol.add_argument("--methods", metavar="NAME", help="default: the paper's nine", **_SEVERAL)
    protocol.add_argument("--members", type=int, default=100, metavar="N", help="default: 100")
    protocol.add_argument(
        "--sweep",
        nargs="*",
        metavar="N",
        help="further pool sizes; with none given, 60%% to 140%% of --members",
    )
    protocol.add_argument(
        "--pool", default="bagging", help="bagging (default), adaboost or random_forest"
    )
    protocol.add_argument(
        "--learner",
        help="c45 (default), pruned_tree, tree, stump, c50, or a class such as sklearn.svm.SVC",
    )
    protocol.add_argument(
        "--learner-params", metavar="JSON", help="settings for that class, such as '{\"C\": 10}'"
    )
    protocol.add_argument(
        "--ea-evaluations", type=int, metavar="N", help="the EA's budget (default: n^2 ln n)"
    )
    protocol.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")

    running = parser.add_argument_group("running")
    running.add_argument(
        "-j", "--jobs", type=int, default=-1, metavar="N", help="processes (default: one a core)"
    )
    running.add_argument("--replace", action="store_true", help="write over another study in OUT")
    running.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask scheduler")
    running.add_argument("-q", "--quiet", action="store_true", help="show no progress")


_SEVERAL: dict[str, Any] = {"nargs": "+", "action": "extend"}


def run(args: argparse.Namespace) -> int:
    from skprune.study import run_study

    study = run_study(
        args.folder,
        args.out,
        openml=_items(args.openml),
        target=args.target,
        drop=_items(args.drop),
        nominal=_items(args.nominal),
        alike=args.alike,
        decimal=args.decimal,
        repeats=args.repeats,
        methods=args.methods and _items(args.methods),
        members=args.members,
        sweep=_sweep(args.sweep, args.members),
        pool=args.pool,
        learner=_learner(args.learner, args.learner_params),
        ea_evaluations=args.ea_evaluations,
        n_jobs=args.jobs,
        scheduler=args.scheduler,
        replace=args.replace,
        progress=not args.quiet,
        random_state=args.seed,
    )
    out = Path(args.out)
    print(f"{study}\n\nResults: {out / 'results.csv'}\nReport:  {out / 'report.html'}")
    if study.failures.empty:
        return 0
    first = study.failures.iloc[0]
    example = printable(f"{first['dataset']}: {first['error']}")
    print(f"Some work failed; {out / 'failures.csv'} lists it all. {example}", file=sys.stderr)
    return 1


def _items(words: list[str] | None) -> list[str]:
    """A list may be separated by commas, spaces or both."""
    return [item.strip() for word in words or () for item in word.split(",") if item.strip()]


def _sweep(words: list[str] | None, members: int) -> list[int]:
    if words == []:
        return [max(2, members * percent // 100) for percent in (60, 80, 120, 140)]
    sizes = _items(words)
    if not all(size.isdecimal() for size in sizes):
        raise ValueError(f"--sweep needs pool sizes, such as 60,80,120; got {','.join(sizes)}.")
    return list(map(int, sizes))


def _learner(name: str | None, params: str | None) -> Any:
    if name is None or "." not in name:
        if params is not None:
            raise ValueError(
                "--learner-params needs a class as --learner, such as "
                f"sklearn.tree.DecisionTreeClassifier; got {name!r}."
            )
        return name
    from sklearn.base import BaseEstimator

    try:
        settings = json.loads(params or "{}")
    except ValueError:
        settings = None
    if not isinstance(settings, dict):
        raise ValueError(
            f"--learner-params needs a JSON object, such as '{{\"C\": 10}}'; got {params}."
        )
    try:
        make = pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise ValueError(f"Cannot load the learner {name!r}: {error}.") from None
    if not (isinstance(make, type) and issubclass(make, BaseEstimator)):
        raise TypeError(f"--learner needs a classifier's class, and {name} is not one.")
    return make(**settings)
