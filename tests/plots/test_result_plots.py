import re
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import brier_score_loss

import skprune
from skprune.plots import FrontDisplay, MembersDisplay

Figure = pytest.importorskip("matplotlib.figure").Figure

X, y = make_classification(600, 8, flip_y=0.1, random_state=0)


@pytest.fixture(scope="module")
def pruned():
    forest = RandomForestClassifier(20, random_state=0).fit(X[::3], y[::3])
    return partial(skprune.prune, forest, X[1::3], y[1::3], max_members=6, method="reduce_error")


def lines(ax):
    return {line.get_label(): line.get_xydata() for line in ax.lines}


@pytest.mark.parametrize("objective", ["auto", "error"])
def test_the_front_shows_both_losses_the_choice_and_the_original(pruned, objective):
    result = pruned(objective=objective)
    display, held = result.plot(Figure().subplots()), result.held_out
    assert (display.ax_ is display.search_ax_) == (objective == "error")
    assert_allclose(lines(display.ax_)["held out"][:, 1], held.losses)
    assert_allclose(lines(display.ax_)["original"], [[20, held.original]])
    searched = lines(display.search_ax_)
    assert_allclose(searched["search (flatters)"][: len(result.front), 1], result.front.losses)
    assert_allclose(searched["chosen"], [[len(result.members), result.point.loss]])


def test_a_front_without_held_out_losses(pruned):
    front = pruned(cv=None).front
    display = FrontDisplay.from_front(front, max_cost=1, ax=Figure().subplots())
    assert_allclose(lines(display.ax_)["chosen"], [[1, front[0].loss]])
    assert display.ax_.get_ylabel() == "search Brier"


def test_a_result_members_gains_are_what_dropping_each_costs(pruned):
    result = pruned()
    display = MembersDisplay.from_result(result, X[2::3], y[2::3], ax=Figure().subplots())
    chances = np.array([tree.predict_proba(X[2::3])[:, 1] for tree in result.model])
    without = [np.delete(chances, tree, 0).mean(axis=0) for tree in range(len(chances))]
    loss = partial(brier_score_loss, y[2::3])
    assert_array_equal(display.members, result.members)
    assert_allclose(display.gains, np.array(list(map(loss, without))) - loss(chances.mean(axis=0)))


@pytest.mark.parametrize("kind", ["votes", "values", "scores"])
def test_gains_match_recombining(kind):
    rng = np.random.default_rng(0)
    truth, say, weights = rng.integers(3, size=50), rng.random(5), np.array([2.0, 0, 1, 1, 0])
    pool = {
        "votes": skprune.Pool.from_votes(rng.integers(3, size=(5, 50)), member_weights=say),
        "values": skprune.Pool.from_values(rng.normal(size=(5, 50))),
        "scores": skprune.Pool.from_scores(
            rng.normal(size=(5, 50, 3)),
            offset=[0, 1, 2],
            link=partial(softmax, axis=1),
            classes=[0, 1, 2],
        ),
    }[kind]
    point = skprune.Point(weights, 0, 3, np.array([0.5, 0, 0]))

    def loss(point):
        expected = truth if kind == "values" else np.eye(3)[truth]
        return ((pool.combine(point.weights, point.shift) - expected) ** 2).sum() / 50

    dropped = [replace(point, weights=weights * (np.arange(5) != one)) for one in point.members]
    display = MembersDisplay.from_predictions(pool, truth, point, ax=Figure().subplots())
    assert_allclose(display.gains, [loss(each) - loss(point) for each in dropped])


def test_repeated_members_are_shown_once(pruned):
    result = pruned(method="caruana", max_members=None, cv=None)
    assert result.point.weights.max() > 1
    display = MembersDisplay.from_result(result, X[2::3], y[2::3], ax=Figure().subplots())
    assert_array_equal(display.members, result.members)
    assert np.isfinite(display.gains).sum() == len(result.members)


def test_the_page_is_one_offline_file(pruned, tmp_path):
    report = pruned().to_html(tmp_path / "report.html", X[2::3], y[2::3])
    page = (tmp_path / "report.html").read_text()
    assert report.verdict in page
    assert page.count("<svg") == 5
    ids = re.findall(r' id="([^"]+)"', page)
    assert len(ids) == len(set(ids))
    assert set(re.findall(r'(?:href="|src="|url\()#?([^")]+)', page)) <= set(ids)


@pytest.fixture(scope="module")
def compressed():
    forest = RandomForestClassifier(10, max_depth=5, random_state=0).fit(X[::2], y[::2])
    return skprune.compress(forest, X[::2], y[::2])


def test_loss_is_drawn_against_the_limit_that_binds(compressed):
    result = compressed.at(max_bytes=12_000, max_nodes=10**6)
    display = result.plot(Figure().subplots())
    assert display.ax_.get_xlabel() == "bytes pickled"
    drawn = lines(display.ax_)
    assert_allclose(drawn["chosen"], [[result.n_bytes, result.held_out.losses[result.index]]])
    assert drawn["limit"][0, 0] == 12_000
    assert "search (flatters)" not in drawn


def test_the_page_of_compress_opens_with_the_verdict_and_has_no_search_loss(compressed, tmp_path):
    report = compressed.to_html(tmp_path / "report.html", X[1::2], y[1::2])
    page = (tmp_path / "report.html").read_text()
    order = report.verdict, "features used", "Decisions changed", "Confusion", "ROC", "Other sizes"
    places = [page.index(text) for text in order]
    assert places == sorted(places)
    assert "search" not in page
    assert "members kept" not in page


def test_labels_stay_text_on_the_page(tmp_path):
    labels = np.array(["<script>$x$", '"><img src=x>\x1b'])[y]
    forest = RandomForestClassifier(5, random_state=0).fit(X[::3], labels[::3])
    result = skprune.prune(forest, X[1::3], labels[1::3], max_members=1, method="reduce_error")
    report = result.to_html(tmp_path / "report.html", X[2::3], labels[2::3])
    page = (tmp_path / "report.html").read_text()
    assert "&lt;script&gt;$x$" in page
    assert "<script" not in page
    assert "<img" not in page
    assert "\x1b" not in str(report)
