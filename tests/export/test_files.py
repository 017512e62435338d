"""What the files look like, the text in them, and what is refused."""

import json
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble as ens
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import skprune
from skprune.codegen.c import text as c_text
from skprune.codegen.c.header import Header
from skprune.models.programs import read_program
from tests.export.runtimes import in_c, in_onnx, run_program, session
from tests.export.test_models import assert_same, data, fitted, forest, hard_rows, library

AWKWARD = [
    "",
    '"; return 1; //',
    "*/ #error no /*",
    "back\\slash\\",
    "line\nbreak\r",
    "??/ ??=",
    "%s %n $name @BLOCK ~tests",
    "naïve 歩く 🚶1",
    "\x017",
    "é" * 3000,
]
writers = pytest.mark.parametrize("write", [skprune.to_c, skprune.to_onnx])


@pytest.fixture(scope="module")
def awkward():
    rows = np.random.default_rng(0).normal(size=(100, len(AWKWARD))).astype(np.float32)
    frame = pd.DataFrame(rows, columns=AWKWARD)
    return forest().fit(frame, np.array(AWKWARD, object)[rows.argmax(axis=1)]), frame


def test_text_stays_text_in_c(awkward, tmp_path):
    model, _ = awkward
    skprune.to_c(model, tmp_path / "model.h")
    program = """
        #include <stdio.h>
        #include "model.h"
        int main(void) {
            int i;
            for (i = 0; model_label(i); i++) printf("%s%c", model_label(i), 0);
            for (i = 0; model_feature_name(i); i++) printf("%s%c", model_feature_name(i), 0);
            return model_label(-1) != NULL;
        }
    """
    assert run_program(tmp_path, program).decode().split("\0") == [*model.classes_, *AWKWARD, ""]
    assert (tmp_path / "model.h").read_bytes().isascii()


def test_text_stays_text_in_onnx(awkward, tmp_path):
    model, frame = awkward
    labels, _ = in_onnx(model, np.ascontiguousarray(frame), tmp_path, model.classes_)
    assert labels.tolist() == model.predict(frame).tolist()
    notes = session(tmp_path / "model.onnx").get_modelmeta().custom_metadata_map
    assert json.loads(notes["feature_names"]) == AWKWARD
    assert json.loads(notes["classes"]) == model.classes_.tolist()


@pytest.mark.parametrize(
    "labels", [[-1, 2**40], [False, True], [1.0, 3.0], ["01", "1"], np.array([3, 200], np.uint8)]
)
def test_onnx_labels_keep_their_type(labels, tmp_path):
    X, y = data(2)
    model = forest().fit(X, np.array(labels)[y])
    given, _ = in_onnx(model, X.astype(np.float32), tmp_path, model.classes_)
    assert list(map(repr, given.tolist())) == list(map(repr, model.predict(X).tolist()))


def test_onnx_takes_one_matrix_and_gives_plain_tensors(tmp_path):
    loaded = session(skprune.to_onnx(fitted("votes", 3)[0], tmp_path / "model.onnx"))
    assert [
        (end.name, end.type, end.shape) for end in loaded.get_inputs() + loaded.get_outputs()
    ] == [
        ("X", "tensor(float)", ["rows", 6]),
        ("label", "tensor(int64)", ["rows"]),
        ("probabilities", "tensor(float)", ["rows", 3]),
    ]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_headers_can_be_included_together_twice_and_left_unused(level, tmp_path):
    X, y = data(3)
    calibrated = CalibratedClassifierCV(forest(), method="temperature", cv=2).fit(X, y)
    skprune.to_c(calibrated, tmp_path / "2 odd-näme.h")
    skprune.to_c(fitted("poisson", 0)[0], tmp_path / "other.h", name="Counts")
    program = """
        #include "2 odd-näme.h"
        #include "other.h"
        #include "other.h"
        int main(void) { return MODEL_2_ODD_N_ME_N_CLASSES + COUNTS_N_FEATURES != 9; }
    """
    assert run_program(tmp_path, program, level, "-Wshadow") == b""


@pytest.mark.parametrize("block", [1, 7])
@pytest.mark.parametrize("name", ["soft leaves", "histogram"])
def test_any_block_size_stays_in_bounds(name, block, tmp_path):
    model, _ = fitted(name, 3)
    rows = hard_rows(model, data(3, True)[0], np.float32, nan=True)
    checks = "-O2", "-fsanitize=bounds,shift", "-fsanitize-undefined-trap-on-error"
    _, proba = in_c(model, rows, tmp_path, model.classes_, [f"-DMODEL_BLOCK={block}", *checks])
    np.testing.assert_allclose(proba, model.predict_proba(rows), rtol=0, atol=1e-4)


def test_a_build_that_ignores_nan_is_stopped(tmp_path):
    skprune.to_c(fitted("votes", 2)[0], tmp_path / "model.h")
    with pytest.raises(AssertionError, match="fno-finite-math-only"):
        run_program(tmp_path, '#include "model.h"\nint main(void) { return 0; }\n', "-ffast-math")


def test_the_headers_own_exp_and_log(tmp_path):
    functions = [*map(c_text.exp_function, (np.float32, np.float64)), c_text.log_function()]
    program = """
        int main(void) {
            double x;
            while (fread(&x, sizeof x, 1, stdin))
                printf("%.17g %.17g %.17g ", exp_float(x), exp_double(x), ln(exp_double(x)));
            return 0;
        }
    """
    source = "#include <stdint.h>\n#include <stdio.h>\n" + "".join(functions) + program
    x = np.arange(-80, 80, 1 / 64)
    printed = run_program(
        tmp_path, source.replace("@log", "ln").replace("@", ""), stdin=x.tobytes()
    )
    single, double, back = np.array(printed.split(), float).reshape(-1, 3).T
    np.testing.assert_allclose(single, np.exp(x), rtol=1e-5)
    np.testing.assert_allclose(double, np.exp(x), rtol=3e-14)
    np.testing.assert_allclose(back, x, atol=3e-14)


def test_tables_are_as_narrow_as_the_model_allows(tmp_path):
    X, y = data(3)
    header = skprune.to_c(forest().fit(X[:100], y[:100]), tmp_path / "model.h").read_text()
    types = {name: kind for kind, name in re.findall(r"static const (\w+) model_(\w+)\[", header)}
    assert types["tests"] == types["sizes"] == types["votes"] == "uint8_t"
    assert "leaves" not in types


def test_wide_tables_and_long_jumps(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 200)).astype(np.float32)
    model = ens.ExtraTreesRegressor(2, max_features=1, random_state=0).fit(X, 1e6 * X[:, 0])
    _, values = in_c(model, X[::-1] + 0.1, tmp_path)
    np.testing.assert_allclose(values, model.predict(X[::-1] + 0.1), rtol=0, atol=0.5)


def test_leaves_on_a_grid_are_stored_in_its_few_bits(tmp_path):
    X, y = data(3)
    model = forest(max_leaf_nodes=20).fit(X, y)
    for member in model.estimators_:
        value = member.tree_.value
        value[:] = 0.01 * np.diff(np.round(value.cumsum(axis=2) * 600), prepend=0) / 600 + 0.33
    model = CalibratedClassifierCV(FrozenEstimator(model), method="temperature").fit(X, y)
    assert Header(read_program(model, "float32"), np.dtype("f4")).leaves[0].values.max() <= 600
    assert_same(in_c, model, X.astype(np.float32), tmp_path)


class Contrary(ens.RandomForestClassifier):
    def predict_proba(self, X):
        return super().predict_proba(X)[:, ::-1]


def trained(model):
    return model.fit(*data(2))


REFUSED = {
    "plain decision trees": lambda: trained(
        library("lightgbm", "LGBMClassifier", linear_tree=True)
    ),
    r"Pipeline\['pca'\], PCA": lambda: trained(make_pipeline(PCA(), forest())),
    "KNeighborsClassifier": lambda: trained(ens.BaggingClassifier(KNeighborsClassifier(), 2)),
    "AdaBoostRegressor": lambda: trained(ens.AdaBoostRegressor(n_estimators=2)),
    "one class": lambda: forest().fit(data(2)[0], np.zeros(900)),
    "just two classes": lambda: forest().fit(data(3)[0], np.column_stack([data(3)[1]] * 2)),
    "final estimator": lambda: trained(ens.StackingClassifier([("a", forest())], forest(), cv=2)),
    "Contrary cannot be exported exactly": lambda: trained(Contrary(3)),
    "one fitted model": lambda: "model.skops",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_cannot_be_exact_is_refused_by_name(cause, tmp_path):
    model, path = REFUSED[cause](), tmp_path / "kept"
    path.write_text("before")
    for write in skprune.to_c, skprune.to_onnx:
        with pytest.raises((TypeError, ValueError), match=cause):
            write(model, path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "before"


def test_a_nul_in_a_label_is_refused_in_c(tmp_path):
    X, y = data(2)
    model = forest().fit(X, np.array(["a\0b", "a\0c"], object)[y])
    with pytest.raises(ValueError, match="NUL"):
        skprune.to_c(model, tmp_path / "model.h")


@writers
def test_bad_arguments(write, tmp_path):
    model, _ = fitted("votes", 2)
    with pytest.raises(NotFittedError):
        write(forest(), tmp_path / "model")
    with pytest.raises(FileNotFoundError, match="Create it"):
        write(model, tmp_path / "absent" / "model")
    with pytest.raises(IsADirectoryError):
        write(model, tmp_path)
    with pytest.raises(ValueError, match="dtype must be"):
        write(model, tmp_path / "model", dtype="float16")


def test_a_bad_name_is_refused(tmp_path):
    with pytest.raises(ValueError, match="C identifier"):
        skprune.to_c(fitted("votes", 2)[0], tmp_path / "model.h", name="a; b")


@writers
def test_the_model_is_unchanged_and_the_file_repeatable(write, tmp_path):
    model, _ = fitted("soft leaves", 3)
    before = pickle.dumps(model)
    first = write(model, tmp_path / "model").read_bytes()
    assert write(model, tmp_path / "model").read_bytes() == first
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("flags", [["-Ofast", "-fno-finite-math-only"], None])
def test_a_split_at_zero_holds_where_subnormal_numbers_are_zero(flags, tmp_path):
    X = np.random.default_rng(0).integers(-1, 2, (200, 3)).astype(np.float32)
    model = library("xgboost", "XGBClassifier").fit(X, X[:, 0] >= 0)
    if flags:
        labels, _ = in_c(model, X, tmp_path, flags=flags)
        np.testing.assert_array_equal(labels, model.predict(X))
    else:
        graph = pytest.importorskip("onnx").load(skprune.to_onnx(model, tmp_path / "m.onnx")).graph
        (limits,) = (own.floats for own in graph.node[0].attribute if own.name == "nodes_values")
        assert not any(0 < abs(limit) < 1e-37 for limit in limits)
