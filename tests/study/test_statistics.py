import numpy as np
import pandas as pd
import pytest
from scipy import stats

from skprune.study import compare_means, compare_repeats, published_table
from skprune.study._published import LABELS
from tests.pools import SHARED_DATA, needs_data


def published(column):
    paper = published_table().dropna(subset=column)
    return paper.pivot(index="dataset", columns="method", values=column)[paper["method"].unique()]


def test_published_errors_give_the_published_counts():
    summary = compare_means(published("error_mean"))
    assert summary["best"].tolist() == [12, 2, 0, 2, 7, 1, 0, 5, 5]
    assert summary["wins"].tolist()[1:] == [17, 20, 15.5, 12.5, 17, 20, 12.5, 15.5]
    assert summary.index[summary["sign_p"] >= 0.05].tolist() == ["kappa", "drep"]
    assert summary["rank_sum"].idxmin() == "pep"
    assert summary["rank_sum"].sum() == 20 * 45


def test_published_sizes_give_the_published_counts():
    summary = compare_means(published("size_mean"))
    assert summary["best"].tolist() == [12, 2, 0, 2, 3, 3, 0]
    assert summary["wins"].tolist()[1:] == [17, 19.5, 18, 17.5, 16, 20]


@needs_data
def test_the_published_table_matches_another_copy():
    copy = pd.read_csv(SHARED_DATA / "pep-table1.csv")
    pd.testing.assert_frame_equal(published_table().replace({"method": LABELS}), copy)


@pytest.mark.parametrize(("wins", "significant"), [(14, False), (15, True), (5, True)])
def test_the_sign_test_needs_15_of_20(wins, significant):
    means = pd.DataFrame({"pep": 0.0, "rival": [1.0] * wins + [-1.0] * (20 - wins)})
    assert (compare_means(means).loc["rival", "sign_p"] < 0.05) == significant


def test_means_that_differ_by_rounding_tie():
    summary = compare_means(pd.DataFrame({"pep": [0.1 + 0.2], "rival": [0.3]}))
    assert summary["rank_sum"].tolist() == [1.5, 1.5]
    assert summary.loc["rival", ["best", "wins", "sign_p"]].tolist() == [1, 0.5, 1]


def as_results(values):
    """From an array of (data sets, repeats, two methods)."""
    keys = [range(len(values)), range(values.shape[1]), ["pep", "rival"]]
    index = pd.MultiIndex.from_product(keys, names=["dataset", "repeat", "method"])
    return pd.DataFrame({"test_error": values.ravel()}, index).reset_index()


def test_t_tests_match_scipy_and_pair_by_repeat():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(60, 8, 2)) + rng.normal(size=(60, 1, 2)) + 9 * rng.random((60, 8, 1))
    test = stats.ttest_rel(values[..., 1], values[..., 0], axis=1)
    expected = np.sign(test.statistic) * (test.pvalue < 0.05)
    verdicts = compare_repeats(as_results(values).sample(frac=1, random_state=0))
    assert verdicts["rival"].sort_index().tolist() == expected.tolist()
    assert set(expected) == {-1, 0, 1}
    assert not verdicts["pep"].any()


@pytest.mark.filterwarnings("error")
def test_t_tests_without_spread():
    steady = np.array([[[1, 1]] * 3, [[1, 2]] * 3], float)
    assert compare_repeats(as_results(steady))["rival"].tolist() == [0, 1]
    assert compare_repeats(as_results(steady[:, :1]))["rival"].tolist() == [0, 0]
