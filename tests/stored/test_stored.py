"""What earlier releases pickled still opens, and gives what it gave. See record.py."""

import lzma
import pickle
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import skprune
from tests.stored.record import TEST, TRAIN, output, table

RELEASES = "a87ef64", "e046ad1"


@cache
def recorded(release):
    with lzma.open(Path(__file__).with_name(f"{release}.xz")) as file:
        return pickle.load(file)


NAMES = list(recorded(RELEASES[0])["stored"])
RESULTS = [name for name in NAMES if " " in name]
ESTIMATORS = [name for name in NAMES if name.endswith(("Classifier", "Regressor", "SVM"))]
pytestmark = pytest.mark.parametrize("release", RELEASES)


def case(release, name):
    stored = recorded(release)["stored"][name]
    for library, version in stored["libraries"].items():
        installed = pytest.importorskip(library).__version__
        if installed.split(".")[:2] != version.split(".")[:2]:
            pytest.skip(f"a pickle from {library} {version} need not open in {installed}")
    return stored, recorded(release)["columns"]


# Another patch release of scikit-learn warns.
@pytest.mark.filterwarnings("ignore:Trying to unpickle")
class TestOpens:
    @pytest.mark.parametrize("name", RESULTS)
    def test_a_result_whole(self, release, name, tmp_path):
        stored, columns = case(release, name)
        (path := tmp_path / "result.pkl").write_bytes(stored["pickle"])
        result = pickle.loads(pickle.dumps(skprune.load(path, trust=True)))
        X, y = table(columns, stored["form"]), columns[stored["target"]]

        assert_allclose(output(result.model, X[TEST]), stored["outputs"][stored["index"]], 1e-6)
        assert_array_equal(result.members, stored["members"])
        assert_array_equal(result.front.losses, stored["front"])
        assert_array_equal(result.held_out and result.held_out.losses, stored["held_out"])
        assert list(result.candidates.nodes) == stored["nodes"]
        for index, expected in enumerate(stored["outputs"]):
            assert_allclose(output(result.candidates.build(index), X[TEST]), expected, atol=2e-5)
        least = min(point.cost for point in result.front)
        assert result.at(max_cost=least).point.cost == least

        ((metric, losses),) = stored["losses"].items()
        report = result.report(X[TEST], y[TEST], objective=metric)
        assert (report.before.loss, report.after.loss) == pytest.approx(losses)
        assert result.candidates.seen.recognises(X[stored["rows"]])

    @pytest.mark.parametrize("name", ESTIMATORS)
    def test_an_estimator_with_plain_pickle(self, release, name):
        stored, columns = case(release, name)
        model, X = pickle.loads(stored["pickle"]), columns["X"]
        assert type(model) is getattr(skprune, name)
        assert_array_equal(model.predict(X[TEST]), stored["labels"])
        assert_allclose(output(model, X[TEST]), stored["output"])
        if hasattr(model, "front_"):
            assert len(model.front_.to_frame()) <= len(model.held_out_.losses)
        if release == RELEASES[0]:
            clone(model).fit(X[TRAIN], columns[stored["target"]][TRAIN])

    def test_the_records_with_plain_pickle(self, release):
        report, front, pool = (case(release, name)[0] for name in ("Report", "Front", "Pool"))
        opened = pickle.loads(report["pickle"])
        assert opened.to_dict()["change"] == report["change"]
        assert "test error" in str(opened)
        assert "test error" in opened._repr_html_()
        assert_array_equal(pickle.loads(front["pickle"]).losses, front["losses"])
        assert_array_equal(pickle.loads(pool["pickle"]).predict(np.ones(4)), pool["labels"])

    def test_plain_pickle_says_how_to_open_a_result(self, release):
        with pytest.raises(ImportError, match=r"skprune.load\(path, trust=True\)"):
            pickle.loads(case(release, "prune forest")[0]["pickle"])
