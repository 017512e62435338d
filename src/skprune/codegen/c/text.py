"""C literals, tables and the small functions that a header may need."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Sequence
from math import factorial, log, sqrt
from string import Template
from typing import Any

import numpy as np

from skprune._base.typing import Array

# The longest string literal that C99 requires a compiler to take.
_LONGEST_LITERAL = 4095

_EXP = Template("""\
/* 2^k * exp(r), with r near 0. It is written out so that the header needs no maths library. */
static inline $real @exp_$real($real x) {
    union { $real number; uint${bits}_t bits; } power;
    int k;
    x = x < -$limit ? -$limit : x > $limit ? $limit : x;
    k = (int)(x * $per_ln2 + $bias_and_half);
    x -= ($real)(k - $bias) * $ln2;
    power.bits = (uint${bits}_t)k << $mantissa;
    return power.number * ($series);
}
""")

_LOG = Template("""\
/* k * log(2) + log(m), with m near 1, for positive x. */
static inline double @log(double x) {
    union { double number; uint64_t bits; } m;
    double z, w;
    int k;
    m.number = x * $sqrt2;
    k = (int)(m.bits >> 52) - 1023;
    m.bits = (uint64_t)(1023 + k) << 52;
    z = (x - m.number) / (x + m.number);
    w = z * z;
    return k * $ln2 + z * ($series);
}
""")

INTERPOLATE = """\
/* The broken line through n knots, flat past its ends. */
static inline double @interpolate(double at, const double *x, const double *y, size_t n) {
    size_t low = 0, high = n - 1;
    if (at <= x[low]) return y[low];
    if (at >= x[high]) return y[high];
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        if (at < x[middle]) high = middle; else low = middle;
    }
    return y[low] + (y[high] - y[low]) / (x[high] - x[low]) * (at - x[low]);
}
"""


def type_name(dtype: Any) -> str:
    name = np.dtype(dtype).name
    return {"float32": "float", "float64": "double"}.get(name, f"{name}_t")


def literal(number: Any) -> str:
    """The shortest text that C reads back as the same NumPy number."""
    if isinstance(number, np.integer):
        if number < 0 and number == np.iinfo(number.dtype).min:  # its size alone would overflow
            return f"({number + 1} - 1)"
        return f"{number}u" if number >= 2**63 else str(number)
    return str(number) + "f" * isinstance(number, np.float32)


def array(declaration: str, items: Sequence[str], place: str = "") -> str:
    each = max(1, 96 // (max(map(len, items)) + 2))
    lines = (", ".join(items[i : i + each]) for i in range(0, len(items), each))
    body = textwrap.indent(",\n".join(lines), "    ")
    return f"static const {declaration}[{len(items)}]{place} = {{\n{body}\n}};\n"


def c_bytes(text: str, what: str) -> bytes:
    if "\0" in text:
        raise ValueError(
            f"The {what} {text!r} holds a NUL character, which would end a C string. Rename it, "
            "or use to_onnx."
        )
    return text.encode()


def _escaped(encoded: bytes) -> str:
    """Octal escapes end by themselves, and leave no quote, comment, trigraph or placeholder."""
    return re.sub(rb"[^\w ()+,.:<=>\[\]-]", lambda m: b"\\%03o" % m[0][0], encoded).decode()


def commented(texts: Iterable[str]) -> str:
    """Texts as a list inside a comment."""
    listed = "; ".join(_escaped(text.encode()).replace(" ", "\0") for text in texts) or "none"
    lines = textwrap.wrap(listed, 94, break_long_words=False, break_on_hyphens=False)
    return textwrap.indent("\n".join(lines), "   ").replace("\0", " ")


def index_function(name: str, indices: Array) -> str:
    """A function that returns one of some indices, or -1 past the end."""
    table = textwrap.indent(array("int cells", [*map(str, indices), "-1"]), "    ")
    return (
        "/* The place in a row of each cell that the model reads, or -1 past the last. */\n"
        f"static inline int {name}(int index) {{\n{table}"
        f"    return index >= 0 && index < {len(indices)} ? cells[index] : -1;\n}}\n"
    )


def text_function(name: str, what: str, texts: Iterable[str]) -> str:
    """A function that returns one of some texts. They cost nothing unless it is called."""
    long_ones, items = [], []
    for index, text in enumerate(texts):
        encoded = c_bytes(text, what)
        if len(encoded) > _LONGEST_LITERAL:
            long_ones.append(array(f"char text{index}", [f"'\\{b:o}'" for b in encoded + b"\0"]))
            items.append(f"text{index}")
        else:
            items.append(f'"{_escaped(encoded)}"')
    body = textwrap.indent("".join([*long_ones, array("char *const texts", items)]), "    ")
    return (
        f"/* A {what}, in UTF-8, or NULL if there is none with this index. */\n"
        f"static inline const char *{name}(int index) {{\n{body}"
        f"    return index >= 0 && index < {len(items)} ? texts[index] : NULL;\n}}\n"
    )


def exp_function(real: Any) -> str:
    info = np.finfo(real)
    bias, terms = info.maxexp - 1, 8 if info.bits == 32 else 13
    return _EXP.substitute(
        real=type_name(real),
        bits=info.bits,
        bias=bias,
        mantissa=info.nmant,
        limit=literal(real(int((bias - 1) * log(2)))),
        per_ln2=literal(real(1 / log(2))),
        bias_and_half=literal(real(bias + 0.5)),
        ln2=literal(real(log(2))),
        series=_horner("x", [real(1 / factorial(n)) for n in range(terms)]),
    )


def log_function() -> str:
    series = _horner("w", [np.float64(2 / (2 * n + 1)) for n in range(9)])
    return _LOG.substitute(sqrt2=sqrt(2), ln2=log(2), series=series)


def _horner(variable: str, coefficients: Sequence[Any]) -> str:
    nested = f" + {variable} * (".join(map(literal, coefficients)) + ")" * (len(coefficients) - 1)
    return "\n        ".join(textwrap.wrap(nested, 72))
