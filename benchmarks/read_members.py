"""The time to read every member's predictions, over the time of the model's own `predict`.

Reading starts from the bare model, so it includes parsing it. Both run on one thread.
"""

import sys

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.datasets import make_classification
from sklearn.ensemble import (
    BaggingClassifier,
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier

from benchmarks.common import show, timed
from skprune.models import adapt

TRAINING_ROWS = 2000


def models(n):
    quiet = {"verbose": 0, "allow_writing_files": False}
    return [
        RandomForestClassifier(n),
        ExtraTreesClassifier(n),
        BaggingClassifier(n_estimators=n),
        GradientBoostingClassifier(n_estimators=n, max_features=3),
        HistGradientBoostingClassifier(max_iter=n),
        XGBClassifier(n_estimators=n, n_jobs=1),
        LGBMClassifier(n_estimators=n, n_jobs=1, verbose=-1),
        CatBoostClassifier(iterations=n, thread_count=1, **quiet),
    ]


def with_categories(X):
    frame = pd.DataFrame(X).add_prefix("x")
    return frame.assign(
        x0=pd.cut(X[:, 0], [-np.inf, -2, -1, 0, 1, 2, np.inf], labels=list("cafbed"), ordered=False)
    )


def read_all(model, X):
    pool = adapt(model).read(X)
    for rows in pool.blocks():
        pool.read(rows)


def compare(model, X):
    options = {"thread_count": 1} if isinstance(model, CatBoostClassifier) else {}
    predict, _ = timed(lambda: model.predict(X, **options), repeats=2)
    read, _ = timed(lambda: read_all(model, X), repeats=2)
    return {"predict, s": predict, "read, s": read, "ratio": read / predict}


if __name__ == "__main__":
    n_members, n_rows = (5, 2000) if "--quick" in sys.argv else (100, 100_000)
    rows = []
    with threadpool_limits(1):
        for n_classes in (2, 3):
            X, y = make_classification(
                TRAINING_ROWS + n_rows, n_informative=10, n_classes=n_classes, random_state=0
            )
            (X_train, X), y = np.split(X, [TRAINING_ROWS]), y[:TRAINING_ROWS]
            for model in models(n_members):
                name = {"model": type(model).__name__, "classes": n_classes}
                rows.append(name | compare(model.fit(X_train, y), X))
        # With categorical splits only the library can route rows.
        X_train, X = (with_categories(part) for part in (X_train, X))
        for model in models(n_members)[4:]:
            own = {
                XGBClassifier: {"enable_categorical": True},
                CatBoostClassifier: {"cat_features": [0]},
            }
            model.set_params(**own.get(type(model), {}))
            name = {"model": f"{type(model).__name__}, categories", "classes": n_classes}
            rows.append(name | compare(model.fit(X_train, y), X))
    show(rows)
