"""Tell a model file's format from its content, and say how to convert one that is not read."""

import bz2
import gzip
import lzma
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from zipfile import ZipFile, is_zipfile

PICKLE_SUFFIXES = (".pkl", ".pickle", ".joblib")
#: The first bytes that each of joblib's compressors writes, and what undoes it.
PACKINGS: dict[tuple[bytes, ...], Callable[[bytes], bytes]] = {
    (b"x\x01", b"x\x5e", b"x\x9c", b"x\xda"): zlib.decompress,
    (b"\x1f\x8b",): gzip.decompress,
    (b"BZh",): bz2.decompress,
    (b"\xfd7zXZ", b"]\0\0"): lzma.decompress,
}

_BY_ONNX = "Convert it to ONNX, which compress can learn from, or give select its predictions."
_TEXT_START = rb"(\xef\xbb\xbf)?\s*"
# Each is matched at the file's start, in this order.
_SIGNATURES = {
    "CatBoost": rb"CBM1",
    "LightGBM": _TEXT_START + rb"tree[ \t]*[\r\n]",
    "XGBoost": _TEXT_START + rb'\{(L\0{7}.|[iU].|\s*")(learner|version"\s*:\s*\[)',
    "LightGBM's JSON dump": _TEXT_START + rb'\{.*"(max_feature_idx|tree_info)"',
    "CatBoost JSON": _TEXT_START + rb'\{.*"(features_info|ctr_data|model_info)"',
    "XGBoost's dump": _TEXT_START + rb'(\[\s*"?\{.{0,20}nodeid|booster\[0\]:)',
    "XGBoost's old binary": rb"(binf)?.{136}.\0{7}[a-z:_]+.\0{7}(gbtree|gblinear|dart)",
    "pickle": rb'\x80[\x02-\x05]|\x04"M',
    "ONNX": rb"\x08[\x03-\x1f][\x12\x1a\x22\x28\x3a]",
    "PMML": rb".{0,500}<PMML",
    "R's": rb"(RD[AXB][23]\n)?X\n\0\0\0[\x02\x03]",
    "Java's or Weka's": rb"\xac\xed\0\x05",
    "HDF5": rb"\x89HDF",
}
_ARCHIVES = {
    "skprune.json": "skprune",
    "schema.json": "skops",
    "model.ini": "H2O's MOJO",
    "data.pkl": "PyTorch's",
    "model.weights.h5": "Keras'",
}
_CONVERSIONS = {
    "LightGBM's JSON dump": "Nor does LightGBM. Save the model with save_model('m.txt').",
    "XGBoost's dump": "Nor does XGBoost. Save the model with save_model('m.json').",
    "XGBoost's old binary": "With xgboost 2.1, run Booster(model_file=OLD).save_model('m.json').",
    "R's": "In R, save a booster with xgb.save(model, 'm.json') or lgb.save(model, 'm.txt').",
    "compressed": "Unpack it first.",
}


def format_in(file: Path) -> str | None:
    with file.open("rb") as stream:
        start = stream.read(2**12)
    if start.startswith(b"PK") and is_zipfile(file):
        with ZipFile(file) as archive:
            names = {name.rpartition("/")[2] for name in archive.namelist()}
        return next((kind for name, kind in _ARCHIVES.items() if name in names), "compressed")
    if not start.startswith(sum(PACKINGS, ())):
        return _matched(start) or ("pickle" if file.suffix in PICKLE_SUFFIXES else None)
    if start.startswith(b"\x1f\x8b"):  # R's files and packed models look like joblib's
        inner = _matched(zlib.decompressobj(31).decompress(start, 2**12))
        return inner if inner in ("R's", "pickle") else "compressed"
    return "pickle"


def refusal(path: object, kind: str | None) -> ValueError:
    if kind is None:
        return ValueError(
            f"{path} is not a model file. Give a skops, XGBoost, LightGBM or CatBoost file, or a "
            "pickle with --trust."
        )
    remedy = _CONVERSIONS.get(kind, _BY_ONNX)
    return ValueError(f"{path} is in {kind} format, which skprune does not read. {remedy}")


def plain_bytes(file: Path) -> bytes:
    """All that a file holds, unpacked, to look for the versions that wrote it."""
    content = file.read_bytes()
    if content.startswith(b"PK"):
        with ZipFile(file) as archive:
            return b"".join(map(archive.read, archive.namelist()))
    unpack = next((way for starts, way in PACKINGS.items() if content.startswith(starts)), bytes)
    return unpack(content)


def _matched(start: bytes) -> str | None:
    return next((kind for kind, own in _SIGNATURES.items() if re.match(own, start, re.S)), None)
