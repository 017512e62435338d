"""What each of LinearSVM's two solvers is for: processor time of Bacing with only one, or neither.

python -m benchmarks.svm_solvers
"""

import warnings
from time import process_time
from unittest.mock import patch

from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import scale
from sklearn.svm import LinearSVC

from benchmarks.bacing import binary
from benchmarks.common import load_frame, show
from skprune import BacingClassifier, LinearSVM
from skprune.estimators._hinge import PreparedRows

MEMBERS = 3


def problems():
    X, y = binary("large/adult")
    yield "adult", scale(X), y, 0.02
    X, y = binary("binary/spambase")
    yield "spambase", scale(X), y, 0.02
    yield "spambase, unscaled", X, y, 1.0
    posts = load_frame("hierarchy/20newsgroups").sample(6000, random_state=0)
    words = TfidfVectorizer(max_features=1500).fit_transform(posts["text"])
    yield "newsgroups, 1,500 words", words, posts["target"].str.startswith("comp").to_numpy(), 1.0


def trial(name, X, y, C):
    def fit(member):
        start = process_time()
        model = BacingClassifier(member, MEMBERS, random_state=0).fit(X[::2], y[::2])
        return process_time() - start, 100 * (1 - model.score(X[1::2], y[1::2]))

    ours, found = LinearSVM(C, standardize=False), {}
    for label, newton in ("descent only", False), ("Newton only", True):
        with patch.object(PreparedRows, "_newton_is_quicker", return_value=newton):
            ours.fit(X[::50], y[::50])  # loads the kernels
            found[label] = fit(ours)
    found["liblinear"] = fit(LinearSVC(C=C, loss="hinge", tol=0.1, max_iter=10_000))
    seconds, error = fit(ours)
    return {"set": name, "error, %": error} | {
        label: f"{own / seconds:.1f} times, {wrong:.1f}%" for label, (own, wrong) in found.items()
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)
    show(trial(*problem) for problem in problems())
