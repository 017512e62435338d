import pickle
from itertools import permutations

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import cross_val_score

from skprune.metrics import hierarchical_f1_score, lift_curve, lift_score, lift_scorer


@pytest.mark.parametrize("share", [0.1, 0.3, 0.5, 1])
def test_lift_is_the_mean_over_all_ways_to_break_ties(share):
    y, scores = np.array([1, 0, 1, 0, 0, 1]), np.array([3, 3, 2, 2, 2, 1])
    top = int(np.ceil(6 * share))
    found = [y[np.lexsort((ties, -scores))[:top]].mean() for ties in permutations(range(6))]
    assert lift_score(y, scores, share=share) == pytest.approx(np.mean(found) / y.mean())


def test_the_curve_passes_through_the_scores_and_weights_are_repeats():
    rng = np.random.default_rng(0)
    y, scores, weights = (
        rng.integers(2, size=40),
        rng.integers(9, size=40),
        rng.integers(3, size=40),
    )
    shares, lifts = lift_curve(y, scores, sample_weight=weights)
    y, scores = y.repeat(weights), scores.repeat(weights)
    assert lifts == pytest.approx([lift_score(y, scores, share=share) for share in shares])


@pytest.mark.parametrize("model", [LogisticRegression(), RidgeClassifier()])
def test_the_scorer_finds_the_same_class_under_any_name(model):
    X, y = make_classification(300, weights=[0.8], random_state=0)
    folds = [(np.arange(150), np.arange(150, 300))]
    lifts = [
        cross_val_score(model, X, labels, cv=folds, scoring=pickle.loads(pickle.dumps(scorer)))[0]
        for labels, scorer in [
            (y, lift_scorer(0.1)),
            (np.where(y, "Yes", "No"), lift_scorer(0.1)),
            (np.where(y, "churn", "stay"), lift_scorer(0.1, pos_label="churn")),
        ]
    ]
    assert min(lifts) == max(lifts) > 2


@pytest.mark.parametrize(
    ("y", "scores", "options", "message"),
    [
        ([0, 0, 0], [1, 2, 3], {}, "exactly two classes"),
        (["churn", "stay", "stay"], [1, 2, 3], {}, "Pass pos_label"),
        ([0, 1, 1], [1, 2, 3], {"pos_label": 2}, "not one of"),
        ([0, 1, 1], np.ones((3, 2)), {}, "positive class's column"),
        ([0, 1, 1], [1, np.nan, 3], {}, "NaN"),
        ([0, 1, 1], [1, 2, 3], {"share": 5}, "0.05 for 5%"),
    ],
)
def test_bad_input_to_lift_is_refused(y, scores, options, message):
    with pytest.raises(ValueError, match=message):
        lift_score(y, scores, **options)


def test_hierarchical_f1_counts_nodes():
    # 2 + 0 nodes in common, of 3 + 2 true and 2 + 2 predicted. The two "x" are different nodes.
    true, predicted = ["a/b/c", "d/x"], ["a/b", "a/x"]
    assert hierarchical_f1_score(true, predicted) == pytest.approx(4 / 9)
    assert hierarchical_f1_score(true, predicted, sample_weight=[1, 0]) == pytest.approx(4 / 5)
    columns = np.array([["a", "b", None], ["a", "x", np.nan]], object)
    assert hierarchical_f1_score(true, columns) == pytest.approx(4 / 9)
    assert hierarchical_f1_score([{"a/b", "a/c"}], ["a/b"]) == pytest.approx(4 / 5)
