"""skprune export."""

import argparse
from pathlib import Path

from skprune.cli import _options
from skprune.cli._output import check_outputs, show, working, wrote

HELP = "write a tree model as an ONNX file or a C header"
DESCRIPTION = "Write a tree model as an ONNX file, or as one C99 header that needs no library."
EXAMPLES = """\
  skprune export small.skops -o model.onnx
  skprune export small.skops -o model.h --name activity"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=_options.MODEL_HELP)
    parser.add_argument("-o", "--out", required=True, metavar="FILE", help="FILE.onnx or FILE.h")
    parser.add_argument("--name", help="the prefix of the C names (default: from the file's name)")
    parser.add_argument(
        "--dtype",
        choices=["float32", "float64"],
        default="float32",
        help="the type of the rows that the export takes (default: float32)",
    )
    _options.add_trust(parser)
    _options.add_printing(parser)


def run(args: argparse.Namespace) -> int:
    check_outputs([args.out], [args.model])
    kind = {".onnx": "onnx", ".h": "c"}.get(Path(args.out).suffix.lower())
    if kind is None:
        raise ValueError(f"The name {args.out} must end in .onnx or .h.")
    if kind == "onnx" and args.name is not None:
        raise ValueError("--name is for a C header. Leave it out, or write a .h file.")
    from skprune import to_c, to_onnx
    from skprune.io import load_model

    with working():
        model = load_model(args.model, trust=args.trust)
        if kind == "c":
            to_c(model, args.out, name=args.name, dtype=args.dtype)
        else:
            to_onnx(model, args.out, dtype=args.dtype)
    record = {"output": args.out, "format": kind, "file_bytes": Path(args.out).stat().st_size}
    return show(args, record, wrote(args.out))
