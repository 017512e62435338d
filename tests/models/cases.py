"""The description of one fitted model, for the suite that runs over every family."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import sklearn
from sklearn.datasets import make_classification, make_regression
from sklearn.utils.fixes import parse_version

HAS_TEMPERATURE = parse_version(sklearn.__version__) >= parse_version("1.8")
PARTS = slice(0, 400), slice(400, 750), slice(750, 1000)


@dataclass(frozen=True)
class Case:
    """`fit(X, y)` returns the model. `output` is an expression in `model`, `X` and `needs`."""

    name: str
    fit: Callable
    task: str = "multiclass"  # or "binary", "regression", "counts"
    labels: str = "text"  # or "codes"
    frame: bool = False
    categories: bool = False
    nan: bool = False
    needs: str | None = None
    output: str = "(getattr(model, 'predict_proba', None) or model.predict)(X)"
    training_rows: str = "refused"  # or "out of bag", or "unknown"

    def data(self):
        """Rows to train on, to select on and to test on, each as (X, y)."""
        if self.task in ("binary", "multiclass"):
            n_classes = 2 if self.task == "binary" else 3
            shares = [0.65, 0.35] if self.task == "binary" else [0.45, 0.3, 0.25]
            X, y = make_classification(
                1000, 8, n_informative=5, n_classes=n_classes, weights=shares, random_state=0
            )
            y = np.array(["ant", "bee", "cat"])[y] if self.labels == "text" else y
        else:
            X, y = make_regression(1000, 8, n_informative=5, noise=20, bias=50, random_state=0)
            y = np.round(np.exp(y / 150)) if self.task == "counts" else y
        kind = pd.cut(X[:, 0], 5, labels=list("cebad"), ordered=False)
        if self.nan:
            X[np.random.default_rng(0).random(X.shape) < 0.05] = np.nan
        if self.frame or self.categories:
            X = pd.DataFrame(X, columns=list("abcdefgh"))
        if self.categories:
            X = X.drop(columns="a")
            X.insert(2, "kind", kind)
        return [(X[part], y[part]) for part in PARTS]
