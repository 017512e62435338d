"""The time to fit 100 members on one thread: Bacing, and scikit-learn's bagging of the same SVM."""

import sys
import warnings
from functools import partial

from sklearn.ensemble import BaggingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from benchmarks.bacing import binary
from benchmarks.common import show, timed
from skprune import BacingClassifier, LinearSVM

SETS = ("sonar", "australian", "letter-br", "kr-vs-kp", "spambase")


def trial(name, n_members):
    X, y = binary(f"binary/{name}")
    liblinear = LinearSVC(C=0.02, loss="hinge", tol=0.1, random_state=0)
    models = {
        "Bacing": BacingClassifier(n_estimators=n_members),
        "bagged LinearSVC": BaggingClassifier(liblinear, n_members, random_state=0),
        "bagged LinearSVM": BaggingClassifier(LinearSVM(0.02), n_members, random_state=0),
    }
    seconds = {label: timed(partial(model.fit, scale(X), y))[0] for label, model in models.items()}
    ours = seconds.pop("Bacing")
    return {"set": name, "Bacing, s": ours} | {
        f"{k} / Bacing": s / ours for k, s in seconds.items()
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)
    names, n_members = (SETS[:2], 10) if "--quick" in sys.argv else (SETS, 100)
    with threadpool_limits(1):
        show(trial(name, n_members) for name in names)
