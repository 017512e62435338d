"""Files that other projects saved, exported both ways, against their own libraries."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from skprune.io import load_model
from skprune.models import OnnxModel, Predictor, adapt
from skprune.models.programs import onnx_trees
from tests.export.runtimes import in_c, in_onnx

FOLDER = Path(__file__).parents[3] / "shared" / "model-files"
FILES = [
    *FOLDER.glob("*/*.cbm"),
    *FOLDER.glob("leaves/[gl]*.model"),
    *FOLDER.glob("leaves/lg_breast_cancer.txt"),
    *FOLDER.glob("leaves/model_simple.txt"),
    *FOLDER.glob("*/*.onnx"),
    *FOLDER.glob("tl2cgen/*model*.[tj]*"),
]
WORDS = ["male", "female", "S", "C", "Q", "a", "b", "c", "d", "winter", "summer", "1", "2", "3"]


def hard_table(model, n_rows=400):
    """Cells on thresholds and beside them, with gaps and unseen categories."""
    rng, table = np.random.default_rng(0), {}
    if isinstance(model, OnnxModel):
        trees, inputs = onnx_trees.read_trees(model)
    else:
        trees, inputs = adapt(model).read_trees(), adapt(model).inputs
    for column in range(inputs.count):
        own = inputs.categories.get(column)
        if own is not None and own.hashed:
            table[column] = rng.choice(np.array([*WORDS, "never seen"], object), n_rows)
            continue
        cuts = trees.threshold[(trees.feature == column) & (trees.left >= 0)]
        cuts = np.append(cuts[np.abs(cuts) < 1e30], 0).astype(inputs.dtype)
        cells = np.r_[cuts, np.nextafter(cuts, np.inf), np.nextafter(cuts, -np.inf)]
        if own is not None:
            cells = np.r_[own.codes, own.codes.max(initial=0) + 1, -1, 9999]
        table[column] = np.where(rng.random(n_rows) < 0.1, np.nan, rng.choice(cells, n_rows))
        if own is not None and own.labels:
            labels = pd.Series(table[column]).map(dict(enumerate(own.labels)))
            table[column] = pd.Categorical(labels, own.labels)
    return pd.DataFrame(table).set_axis(inputs.names or list(table), axis=1)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.skipif(not FILES, reason="needs other projects' model files")
@pytest.mark.parametrize("path", sorted(FILES), ids=lambda path: path.name)
def test_a_file_agrees_with_its_library(path, tmp_path):
    model = None
    with suppress(ValueError, ImportError):
        model = load_model(path)
    if model is None or path.name == "text.cbm":
        pytest.skip("its library does not load it, or it has text features")
    table = hard_table(model)
    expected = Predictor(model).output(table)
    for run, words in (in_c, None), (in_onnx, dict.fromkeys(table, WORDS)):
        _, outputs = run(model, table, tmp_path, dtype="float64", categories=words)
        np.testing.assert_allclose(outputs, expected, rtol=1e-5, atol=1e-4)
