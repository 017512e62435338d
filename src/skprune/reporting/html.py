"""Pieces of a self-contained HTML page.

Every helper escapes the text that it is given, unless that is `Html`, which the helpers return.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from hashlib import sha256
from html import escape
from io import StringIO
from typing import Any

from skprune._base.files import atomic_path
from skprune._base.optional import require

# The page may load nothing and run nothing, whatever ends up in it.
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_STYLE = """
body { margin: 0 auto; max-width: 54rem; padding: 1.5rem 1rem 3rem; color: #1c2430;
  background: #fff; font: 16px/1.5 system-ui, sans-serif; overflow-wrap: anywhere; }
h1 { font-size: 1.6rem; line-height: 1.2; }
h2 { font-size: 1.15rem; margin-top: 2.2rem; }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; overflow-wrap: normal; }
th, td { padding: .3rem .8rem; border-bottom: 1px solid #dde2e8; text-align: right; }
thead th { border-bottom-color: #1c2430; }
td:not(:last-child) { white-space: nowrap; }
tbody th { font-weight: normal; }
tr > :first-child { padding-left: 0; }
figure { margin: 1rem 0; }
figure svg { max-width: 100%; height: auto; }
figcaption, .note { color: #55606e; font-size: .9rem; }
.verdict { border-left: 4px solid #1f6fb2; background: #eef5fb; padding: .6rem .9rem; }
.warning { border-left: 4px solid #c2570c; background: #fff4e8; padding: .6rem .9rem; }
.pair { display: flex; flex-wrap: wrap; gap: 1rem 2rem; }
.pair figure { flex: 1 1 19rem; max-width: 26rem; min-width: 0; margin: 0; }
.pair svg { width: 100%; }
details { margin-top: 1rem; }
@media (max-width: 30rem) { table { font-size: .8rem; } th, td { padding: .3rem .35rem; } }
"""


class Html(str):
    """Markup that is safe to put in a page as it is."""

    __slots__ = ()


def join(parts: Iterable[Any]) -> Html:
    return Html("\n".join(map(_markup, parts)))


def element(tag: str, *content: Any, kind: str = "") -> Html:
    """One element, such as a heading or a paragraph. `kind` is its classes in the style."""
    attribute = f' class="{escape(kind)}"' if kind else ""
    return Html(f"<{tag}{attribute}>{''.join(map(_markup, content))}</{tag}>")


def table(header: Sequence[Any], rows: Iterable[Sequence[Any]]) -> Html:
    """A table whose first column names the rows. Format numbers before passing them."""

    def line(cells: Sequence[Any], tag: str) -> Html:
        # Inline, because a notebook has none of the page's style.
        first = Html(f'<th style="text-align: left">{_markup(cells[0])}</th>')
        return element("tr", first, *(element(tag, cell) for cell in cells[1:]))

    head = element("thead", line(header, "th"))
    body = element("tbody", join(line(row, "td") for row in rows))
    return element("div", element("table", head, body), kind="scroll")


def figure(drawing: Any, caption: str = "") -> Html:
    """A matplotlib figure as inline SVG."""
    buffer = StringIO()
    with require("matplotlib", "plot").rc_context({"svg.hashsalt": "skprune"}):
        blank = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        drawing.savefig(buffer, format="svg", metadata=blank, bbox_inches="tight")
    svg = buffer.getvalue()
    svg = svg[svg.index("<svg") :]
    # All the figures of a page share one set of ids.
    prefix = "f" + sha256(svg.encode()).hexdigest()[:8]
    svg = re.sub(r'(\bid="|href="#|url\(#)', rf"\g<1>{prefix}-", svg)
    return element("figure", Html(svg), *([element("figcaption", caption)] if caption else []))


def page(title: str, *parts: Any) -> Html:
    """A whole page that needs no other file and no network, with `title` as its heading."""
    return Html(
        f'<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        f'<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"{element('title', title)}\n<style>{_STYLE}</style>\n</head>\n"
        f"<body>\n{join([element('h1', title), *parts])}\n</body>\n</html>\n"
    )


def save(markup: Html, path: str | os.PathLike[str]) -> None:
    with atomic_path(path) as draft:
        draft.write_text(markup, encoding="utf-8")


def _markup(content: Any) -> str:
    return content if isinstance(content, Html) else escape(str(content))
