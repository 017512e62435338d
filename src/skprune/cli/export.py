"""skprune export."""

import argparse
from pathlib import Path
from typing import Any

from skprune.cli import _options
from skprune.cli._output import check_outputs, show, working, wrote

HELP = "write a tree model as an ONNX file or a C header"
DESCRIPTION = "Write a tree model as an ONNX file, or as one C99 header that needs no library."
EXAMPLES = """\
  skprune export small.skops -o model.onnx
  skprune export small.skops -o model.h --name activity --only-needed
  skprune export model.cbm -o model.onnx --categories train.csv"""

_WHOLE = r"0|-?[1-9]\d{0,6}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=_options.MODEL_HELP)
    parser.add_argument("-o", "--out", required=True, metavar="FILE", help="FILE.onnx or FILE.h")
    parser.add_argument("--name", help="the prefix of the C names (default: from the file's name)")
    parser.add_argument(
        "--dtype",
        choices=["float32", "float64", "int16", "int32"],
        default="float32",
        help="the type of a row's numbers; integers give C with no floats (default: float32)",
    )
    parser.add_argument(
        "--scale", type=float, help="for an integer type: a cell holds its number times this"
    )
    parser.add_argument(
        "--no-decimals",
        dest="decimals",
        action="store_false",
        help="follow what the model does with float32 rows, and not with float64 ones",
    )
    parser.add_argument(
        "--only-needed", action="store_true", help="take only the columns that the model reads"
    )
    parser.add_argument(
        "--categories", metavar="TABLE", help="the training table, for CatBoost's categories"
    )
    parser.add_argument(
        "--sparse",
        action=argparse.BooleanOptionalAction,
        help="whether XGBoost was trained on a sparse matrix, so that a zero is a gap",
    )
    parser.add_argument(
        "--rounds", choices=["best", "all"], help="for an XGBoost Booster that stopped early"
    )
    _options.add_trust(parser)
    _options.add_printing(parser)


def run(args: argparse.Namespace) -> int:
    check_outputs([args.out], [args.model, args.categories])
    kind = {".onnx": "onnx", ".h": "c"}.get(Path(args.out).suffix.lower())
    if kind is None:
        raise ValueError(f"The name {args.out} must end in .onnx or .h.")
    for_c = {"--name": args.name, "--scale": args.scale, "An integer --dtype": "int" in args.dtype}
    for option in (option for option, given in for_c.items() if given and kind == "onnx"):
        raise ValueError(f"{option} is for a C header. Leave it out, or write a .h file.")
    from skprune import to_c, to_onnx
    from skprune.io import load_model

    with working():
        model = load_model(args.model, trust=args.trust)
        options = {
            name: getattr(args, name)
            for name in ("dtype", "decimals", "only_needed", "sparse", "rounds")
        }
        options["categories"] = args.categories and _categories(args.categories, model)
        if kind == "c":
            to_c(model, args.out, name=args.name, scale=args.scale, **options)
        else:
            to_onnx(model, args.out, **options)
    record = {"output": args.out, "format": kind, "file_bytes": Path(args.out).stat().st_size}
    return show(args, record, wrote(args.out))


def _categories(path: str, model: Any) -> Any:
    """The table's columns, spelled as they are in the file."""
    from skprune.io.columns import Columns
    from skprune.io.model_files import model_in
    from skprune.models import inputs_of

    inputs = inputs_of(model_in(model))
    if inputs.names is None:  # they are then the table's first columns
        table = Columns.read(path).table
        return table.set_axis(range(table.shape[1]), axis=1)
    names = [inputs.names[column] for column in inputs.categories] or inputs.names
    columns = Columns.read(path, text=names)
    words = {name: columns.words(name).dropna() for name in names if name in columns}
    whole = [name for name, own in words.items() if own.astype(str).str.fullmatch(_WHOLE).all()]
    return words | {name: words[name].astype("int64") for name in whole}
