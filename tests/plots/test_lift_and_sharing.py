import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_multilabel_classification

from skprune import SharedPoolClassifier
from skprune.plots import LiftCurveDisplay, SharingDisplay

Figure = pytest.importorskip("matplotlib.figure").Figure


def test_the_lift_curve_counts_ties_pro_rata():
    ax = Figure().subplots()
    shown = LiftCurveDisplay.from_predictions([1, 0, 0, 0], [2, 1, 1, 1], share=0.5, ax=ax)
    assert shown.lift == 2
    assert np.interp([10, 50, 100], *shown.line_.get_data()) == pytest.approx([4, 2, 1])


def test_the_heat_map_is_the_table_and_names_stay_text():
    X, Y = make_multilabel_classification(80, n_classes=3, random_state=0)
    model = SharedPoolClassifier(n_estimators=3).fit(X, pd.DataFrame(Y, columns=["$^$", "b", 3]))
    shown = SharingDisplay.from_estimator(model, ax=Figure().subplots())
    shown.figure_.draw_without_rendering()
    assert np.array_equal(shown.im_.get_array(), model.sharing_table())
