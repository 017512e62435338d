"""The skprune command.

Each subcommand is a module with `HELP`, `EXAMPLES`, `add_arguments(parser)` and `run(args)`. It
imports heavy libraries only inside `run`, so that help is instant.
"""

import argparse
import os
import re
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import skprune
from skprune.cli import compress, demo, export, predict, prune, report, select, study
from skprune.reporting.text import printable

_COMMANDS = (demo, prune, compress, select, report, predict, export, study)
_EXAMPLES = """\
  skprune demo
  skprune prune forest.skops valid.csv --target label -o small.skops --test test.csv
  skprune compress forest.skops train.csv --target label -o tiny.skops --max-nodes 2000
  skprune export tiny.skops -o model.h

exit status: 0 done, 1 could not be done, 2 wrong usage, 130 interrupted"""
_ARGUMENTS = re.compile(
    r"(?<!['\w/])(max_(?:members|nodes|bytes|cost|flash|features|latency)|time_limit|assume_fresh"
    r"|(?:replace|into|objective|tolerance|cv|groups)(?==))\b(=True|=)?"
)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    args = _parser().parse_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = _show_warning
            status = args.run(args)
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("skprune: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        if args.debug:
            raise
        print(f"skprune: error: {_explain(error)}", file=sys.stderr)
        return 1
    return status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="skprune",
        description=skprune.__doc__,
        epilog=f"examples:\n{_EXAMPLES}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for module in _COMMANDS:
        own = commands.add_parser(
            module.__name__.rpartition(".")[2],
            help=module.HELP,
            description=getattr(module, "DESCRIPTION", module.HELP),
            epilog=f"examples:\n{module.EXAMPLES}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        module.add_arguments(own)
        own.add_argument("--debug", action="store_true", help="show the traceback of an error")
        own.set_defaults(run=module.run)
    return parser


class _Version(argparse.Action):
    """As argparse's own, but the slow look-up happens only when it is asked for."""

    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        print(f"skprune {skprune.__version__}")
        parser.exit()


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename is not None:
        return _one_line(f"{error.filename}: {error.strerror}.")
    if isinstance(error, ValueError | TypeError | OSError | ImportError | MemoryError):
        return _one_line(str(error) or "there is not enough memory.")
    return _one_line(f"{type(error).__name__}: {error} (--debug shows where)")


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"skprune: warning: {_one_line(str(message))}", file=sys.stderr)


def _one_line(message: str) -> str:
    """The message, with the library's arguments spelled as options."""

    def option(found: re.Match[str]) -> str:
        return "--" + found[1].replace("_", "-") + (" " if found[2] == "=" else "")

    lines = message.partition("Stack trace:")[0].splitlines()
    return printable(_ARGUMENTS.sub(option, " ".join(filter(None, map(str.strip, lines)))))
