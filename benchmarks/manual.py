"""Run the manual's worked examples, and put what they print and draw into the pages.

A `text` block that directly follows a `python` block is that block's output.
"""

import io
import re
import shutil
import sys
from contextlib import chdir, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib

DOCS = Path(__file__).parents[1] / "docs"
PAGES = "faster-service", "microcontroller", "pruning-study", "reports"
EXAMPLE = re.compile(r"^(```python\n(.*?)^```\n)(\n```text\n.*?^```\n)?", re.MULTILINE | re.DOTALL)


def refresh(page):
    namespace = {"__name__": "__main__"}

    def with_output(example):
        with redirect_stdout(io.StringIO()) as printed:
            exec(example[2], namespace)
        return example[1] + (f"\n```text\n{printed.getvalue()}```\n" if example[3] else "")

    with TemporaryDirectory() as folder, chdir(folder):
        text = EXAMPLE.sub(with_output, page.read_text("utf-8"))
        for name in re.findall(r"\(images/(.*?)\)", text):
            if Path(name).exists():
                shutil.copy(name, DOCS / "images")
    page.write_text(text, "utf-8")


if __name__ == "__main__":
    matplotlib.use("agg")
    matplotlib.rcParams.update({"savefig.bbox": "tight", "figure.figsize": (6.4, 3.8)})
    for name in sys.argv[1:] or PAGES:
        refresh(DOCS / f"{name}.md")
