"""skprune demo."""

from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

import skprune


def run() -> None:
    X, y = load_digits(return_X_y=True)
    X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
    print(f"Training a forest of 200 trees on {len(y_train):,} handwritten digits.", flush=True)
    forest = RandomForestClassifier(200, random_state=0).fit(X_train, y_train)
    print("Pruning it. (The first run also compiles the search.)\n", flush=True)
    result = skprune.prune(forest, X_train, y_train)
    print(result.front, result.report(X_test, y_test), sep="\n\n")
