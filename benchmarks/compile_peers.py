"""Time the other predictors that this Python has, on the model folders that are named.

compile_speed.py runs this file in each peer's environment, so it imports nothing of skprune's. Each
peer runs on one thread, gets the float type that it is quickest on, and is timed only if its
answers are near the model's. Times are CPU times. What it compiles stays in the model's folder.
"""

import json
import pickle
import sys
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from time import process_time

import numpy as np

SIZES = 1, 100, 1000, 100_000
#: gcc takes many minutes on more nodes than this.
MOST_COMPILED_NODES = 60_000
ONLY_BOOSTERS = "takes only boosters"


def seconds(predict, X, size, clock=process_time):
    """The least time for a call. Calls take different rows, which no branch predictor can learn."""
    batches = [X[start : start + size] for start in range(0, len(X), size)[: max(5000 // size, 1)]]
    batches = batches[:300]
    least, spent, rounds = np.inf, 0.0, 0
    predict(X[:1])
    while rounds < 9 and spent < (0.25 if size == len(X) else 0.04):
        start = clock()
        for batch in batches:
            predict(batch)
        took = clock() - start
        least, spent, rounds = min(least, took), spent + took, rounds + 1
    return least / len(batches)


def rows_of(folder):
    """100,000 draws from the test rows."""
    rows = np.load(folder / "rows.npy")
    return rows[np.random.default_rng(0).integers(len(rows), size=SIZES[-1])]


def cached(path, write):
    if not path.exists():
        draft = path.with_stem("draft")
        write(draft)
        draft.rename(path)
    return str(path)


def native(folder):
    return pickle.loads((folder / "model.pkl").read_bytes())


def lightgbm_file(folder):
    if not (folder / "model.txt").exists():
        raise NotImplementedError(ONLY_BOOSTERS)
    return str(folder / "model.txt")


def in_treelite(folder):
    import treelite

    if (folder / "model.txt").exists():
        return treelite.frontend.load_lightgbm_model(lightgbm_file(folder))
    return treelite.sklearn.import_model(native(folder))


def lleaves(folder, facts):
    from lleaves import Model

    model = Model(lightgbm_file(folder))
    model.compile(cache=str(folder / "lleaves.o"))
    return lambda X: model.predict(X, n_jobs=1), np.float64


def pylignum(folder, facts):
    import lignum

    path = lightgbm_file(folder)
    library = cached(folder / "lignum.so", lambda to: lignum.load(path).compile(jobs=1, library=to))
    model = lignum.load(path, compiled=library)
    return lambda X: model.predict(X, n_jobs=1), np.float64


def pylignum_interpreted(folder, facts):
    import lignum

    model = lignum.load(lightgbm_file(folder))
    return lambda X: model.predict(X, n_jobs=1), np.float64


def daal4py(folder, facts):
    import daal4py

    def convert(to):
        source = native(folder).booster_ if (folder / "model.txt").exists() else in_treelite(folder)
        to.write_bytes(pickle.dumps(daal4py.mb.convert_model(source)))

    daal4py.daalinit(1)
    model = pickle.loads(Path(cached(folder / "daal4py.pkl", convert)).read_bytes())
    return model.predict_proba if model.is_classifier_ else model.predict, np.float32


def tl2cgen(folder, facts):
    import tl2cgen

    if facts["nodes"] > MOST_COMPILED_NODES:
        raise NotImplementedError("too large to compile")
    options = {"params": {"parallel_comp": 8, "quantize": 1}, "nthread": 1, "options": ["-O2"]}
    library = cached(
        folder / "tl2cgen.so",
        lambda to: tl2cgen.export_lib(in_treelite(folder), "gcc", to, **options),
    )
    model = tl2cgen.Predictor(library, nthread=1)
    return lambda X: model.predict(tl2cgen.DMatrix(X)), np.dtype(model.threshold_type)


def onnxruntime(folder, facts):
    import onnxruntime

    def convert(to):
        import onnxmltools
        import skl2onnx
        from onnxmltools.convert.common.data_types import FloatTensorType

        model, row = native(folder), np.load(folder / "rows.npy")[:1]
        if (folder / "model.txt").exists():
            inputs = [("X", FloatTensorType([None, row.shape[1]]))]
            graph = onnxmltools.convert_lightgbm(model, initial_types=inputs, zipmap=False)
        else:
            flat = {"zipmap": False} if hasattr(model, "classes_") else None
            graph = skl2onnx.to_onnx(model, row, options=flat)
        to.write_bytes(graph.SerializeToString())

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    path = cached(folder / "model.onnx", convert)
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    wanted = [session.get_outputs()[-1].name]
    return lambda X: session.run(wanted, {"X": X})[0], np.float32


def ydf(folder, facts):
    import ydf

    def convert(to):
        if (folder / "model.txt").exists():
            model = lightgbm_in_ydf(native(folder))
        else:
            model = ydf.from_sklearn(native(folder))
        to.write_bytes(model.serialize())

    ydf.verbose(0)
    model = ydf.deserialize_model(Path(cached(folder / "model.ydf", convert)).read_bytes())
    return lambda X: model.predict({"features": X}, num_threads=1), np.float32


def lightgbm_in_ydf(booster):
    """ydf has no importer, so the trees replace those of a model that it trained."""
    import ydf

    n_classes, n_features = booster.n_classes_, booster.n_features_in_
    rows = np.random.default_rng(0).normal(size=(200, n_features)).astype(np.float32)
    learner = ydf.GradientBoostedTreesLearner("y", num_trees=1, validation_ratio=0.0, num_threads=1)
    model = learner.train({"features": rows, "y": np.arange(len(rows)) % n_classes})
    columns = [feature.column_idx for feature in model.input_features()]

    def node(own):
        if "leaf_value" in own:
            return ydf.tree.Leaf(ydf.tree.RegressionValue(num_examples=1, value=own["leaf_value"]))
        if own["decision_type"] != "<=":
            raise NotImplementedError("categories are not converted")
        least = np.float32(min(own["threshold"], 1e38))
        least = (
            least if float(least) > own["threshold"] else np.nextafter(least, np.float32(np.inf))
        )
        condition = ydf.tree.NumericalHigherThanCondition(
            not own["default_left"], 0.0, columns[own["split_feature"]], float(least)
        )
        sides = {"pos_child": node(own["right_child"]), "neg_child": node(own["left_child"])}
        return ydf.tree.NonLeaf(condition=condition, **sides)

    while model.num_trees():
        model.remove_tree(0)
    for tree in booster.booster_.dump_model()["tree_info"]:
        model.add_tree(ydf.tree.Tree(node(tree["tree_structure"])))
    model.set_initial_predictions([0.0] * (n_classes if n_classes > 2 else 1))
    return model


PEERS = {
    lleaves: ("lleaves", "lleaves"),
    pylignum: ("lignum", "pylignum"),
    pylignum_interpreted: ("lignum", "pylignum"),
    daal4py: ("daal4py", "scikit-learn-intelex"),
    tl2cgen: ("tl2cgen", "tl2cgen"),
    onnxruntime: ("onnxruntime", "onnxruntime"),
    ydf: ("ydf", "ydf"),
}


def measure(peer, folder, X):
    predict, dtype = peer(folder, json.loads((folder / "facts.json").read_text()))
    expected = np.load(folder / "expected.npy")
    found = np.reshape(
        predict(np.load(folder / "rows.npy")[: len(expected)].astype(dtype)), (len(expected), -1)
    )
    # Some round thresholds to float32, and so send a few rows another way.
    if (likeness := np.corrcoef(found[:, -1], expected)[0, 1]) < 0.99:
        raise NotImplementedError(f"its answers have a correlation of only {likeness:.2f}")
    X = X.astype(dtype, copy=False)
    return {"seconds": [seconds(predict, X, size) for size in SIZES]}


if __name__ == "__main__":
    for folder in map(Path, sys.argv[1:]):
        X = rows_of(folder)
        for peer, (module, package) in PEERS.items():
            if find_spec(module):
                try:
                    outcome = measure(peer, folder, X)
                except Exception as error:  # Each has its own way to refuse a model.
                    outcome = {"refused": (str(error) or repr(error)).partition("\n")[0][:80]}
                own = {"model": folder.name, "peer": peer.__name__, "version": version(package)}
                print(json.dumps(own | outcome), flush=True)
