"""skprune demo."""

import argparse

from skprune.reporting.text import columns

HELP = "see prune and compress at work, on a generated table"
EXAMPLES = "  skprune demo"

_TREES, _TRAINED_ROWS, _TESTED_ROWS = 100, 4000, 20_000
_ADVICE = """\
Which to use
  prune      Any ensemble, with a few labelled rows. Members are dropped, and those kept
             are the ones that you trained.
  compress   Any model, best with its training rows. A few new, small trees learn to
             stand in for it. Use it when size or speed matters most.

On your own model
  skprune prune    MODEL valid.csv --target COLUMN -o small.skops --test test.csv
  skprune compress MODEL train.csv --target COLUMN -o tiny.skops --test test.csv
  skprune export tiny.skops -o model.h"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")


def run(args: argparse.Namespace) -> int:
    print("skprune has two verbs: prune drops whole trees, and compress fits a few new ones.")
    print("(The first run is slower, as it compiles the searches.)\n", flush=True)
    from sklearn.datasets import make_classification
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.model_selection import train_test_split

    import skprune

    X, y = make_classification(
        _TRAINED_ROWS + _TESTED_ROWS, 12, n_informative=4, flip_y=0.05, random_state=args.seed
    )
    X_train, X_test, y_train, y_test = train_test_split(
        X, y, train_size=_TRAINED_ROWS, random_state=args.seed
    )
    print(
        f"Training a forest of {_TREES} trees on {len(y_train):,} generated rows, and keeping "
        f"{len(y_test):,} to test on.",
        flush=True,
    )
    forest = RandomForestClassifier(_TREES, random_state=args.seed).fit(X_train, y_train)
    after = {}
    for verb in (skprune.prune, skprune.compress):
        call = f"skprune.{verb.__name__}(forest, X_train, y_train)"
        print(f"\n{call}\n{'=' * len(call)}", flush=True)
        result = verb(forest, X_train, y_train, random_state=args.seed)
        report = result.report(X_test, y_test)
        after[verb.__name__] = report.after
        print(result, report, sep="\n\n", flush=True)
    rows = [
        (name, f"{own.members:,}", f"{own.nodes:,}", f"{own.bytes:,}", f"{own.loss:.2%}")
        for name, own in {"original": report.before, **after}.items()
    ]
    summary = columns(("Side by side", "trees", "nodes", "bytes", "test error"), rows)
    print(f"\n{summary}\n\n{_ADVICE}")
    return 0
