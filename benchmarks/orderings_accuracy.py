"""Each method's test error and size on the J48 pools: 20 binary sets, three splits each."""

import sys

import numpy as np

import skprune
from benchmarks.common import data_folder, show
from skprune import search

METHODS = {
    "best_individual": "best_individual",
    "reduce_error": "reduce_error",
    "complementarity": "complementarity",
    "margin_distance": "margin_distance",
    'MarginDistance(divisor="subset")': search.MarginDistance(divisor="subset"),
    "kappa": "kappa",
    'Kappa(form="pairs")': search.Kappa(form="pairs"),
    'Kappa(form="vote")': search.Kappa(form="vote"),
    "drep": "drep",
    "uwa": "uwa",
    "orientation": "orientation",
    "individual_contribution": "individual_contribution",
    "caruana": "caruana",
    "Caruana(n_initial=5)": search.Caruana(n_initial=5),
    "sdp": "sdp",
    "SDP(sizes=11)": search.SDP(11),
    "SDP(sizes=25)": search.SDP(25),
    'SDP(sizes=25, normalisation="min")': search.SDP(25, "min"),
    "Diverse(ReduceError())": search.Diverse(search.ReduceError()),
    "pep": "pep",
    "Diverse()": search.Diverse(),
}


def j48_splits(folder):
    """Selection pool and labels, then test votes and labels."""
    for path in sorted((folder / "j48-pools").glob("*.npz")):
        with np.load(path) as file:
            parts = [file[name] for name in ("votes_val", "y_val", "votes_test", "y_test")]
        for votes, y, test_votes, test_y in zip(*parts, strict=True):
            yield skprune.Pool.from_votes(votes, [0, 1]), y, test_votes, test_y


def errors_and_sizes(method, splits):
    """For each split, those of the point with the lowest selection error. A tie costs a half."""
    results = []
    for pool, y, test_votes, test_y in splits:
        point = skprune.select(pool, y, method=method, objective="error").pick()
        margins = point.weights @ np.where(test_votes == test_y, 1, -1)
        results.append(((1 - np.sign(margins).mean()) / 2, len(point.members)))
    return np.transpose(results)


def table(splits):
    base, _ = errors_and_sizes("reduce_error", splits)
    for name, method in METHODS.items():
        errors, sizes = errors_and_sizes(method, splits)
        yield {
            "method": name,
            "test error": errors.mean(),
            "s.e. against reduce_error": np.std(errors - base, ddof=1) / len(splits) ** 0.5,
            "size": sizes.mean(),
        }


if __name__ == "__main__":
    show(list(table(list(j48_splits(data_folder()))[:: 30 if "--quick" in sys.argv else 1])))
