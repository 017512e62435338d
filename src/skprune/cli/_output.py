"""Guard the files that a command writes, and print what it found."""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import AbstractContextManager, redirect_stdout
from math import isfinite
from pathlib import Path
from typing import Any

from skprune._base.optional import require
from skprune.reporting.text import printable

_JSON_VERSION = 1


def check_outputs(outputs: Sequence[str | None], inputs: Sequence[str | None]) -> None:
    """Refuse, before any work, an output that cannot be written or that would replace an input."""
    taken = {Path(name).resolve(): "an input" for name in inputs if name is not None}
    for name in (name for name in outputs if name is not None):
        path = Path(name).resolve()
        for other, role in taken.items():
            if path == other or (path.exists() and other.exists() and path.samefile(other)):
                raise ValueError(f"{name} is also {role}, and would be lost. Choose another name.")
        if path.exists() and not path.is_file():
            raise ValueError(f"{name} is a folder or a device. Give the name of a file to write.")
        if not path.parent.is_dir():
            raise ValueError(f"The folder of {name} does not exist. Create it first.")
        if not os.access(path.parent, os.W_OK):
            raise ValueError(f"You may not write in the folder of {name}. Choose another.")
        taken[path] = "another output"


def check_report(name: str | None, plots: bool = True) -> None:
    if name is None:
        return
    if Path(name).suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"--report writes a web page, so its name must end in .html; got {name}.")
    if plots:
        require("matplotlib", "cli")


def working() -> AbstractContextManager[Any]:
    """Send whatever a model's library prints to stderr, so that stdout holds only the result."""
    return redirect_stdout(sys.stderr)


def say(args: Namespace, step: str) -> None:
    if not args.quiet:
        print(printable(step), file=sys.stderr, flush=True)


def wrote(*names: str | None) -> str:
    sizes = [
        f"Wrote {printable(name)} ({Path(name).stat().st_size:,} bytes)." for name in names if name
    ]
    return "\n".join(sizes)


def show(args: Namespace, record: dict[str, Any], *parts: Any) -> int:
    """Print `record` as JSON, or `parts` as text."""
    if args.json:
        print(json.dumps(_plain({"version": _JSON_VERSION, **record}), indent=2))
    else:
        text = "\n\n".join(filter(None, map(str, parts)))
        encoding = sys.stdout.encoding or "utf-8"
        print(text.encode(encoding, "backslashreplace").decode(encoding))
    return 0


def _plain(value: Any) -> Any:
    """As standard JSON has it: no NumPy types, and null for NaN or infinity."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return None if isinstance(value, float) and not isfinite(value) else value
