"""The whole header, and its size."""

from __future__ import annotations

import re
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from skprune.codegen.c import finish, text
from skprune.codegen.c.blocks import write_block
from skprune.codegen.c.cells import Cells
from skprune.codegen.c.sizes import A_STEP, CODE_BYTES
from skprune.codegen.c.source import Source
from skprune.codegen.c.walk import lay_out, write_walk
from skprune.trees.program import Program

#: The version of the header's functions and macros.
FORMAT = 1

# A longer block shares each split among more rows. It should fit the smallest usual stack of a
# thread (128 kB, with musl), and its rows should stay in the cache.
_MOST_ROWS, _FEWEST_ROWS, _STACK_BYTES, _CACHE_BYTES = 1024, 256, 64_000, 2**19
_WIDEST_VECTOR = 64

_TOP = Template("""\
/* A tree model, written by skprune. It is C99, and needs no library, no heap and no set-up.

   A row is @N_FEATURES numbers, with @MISSING for a gap. Rows lie end to end.

$summary

   The model reads only these cells of a row:
$needed

   Every other name that starts with "@" is internal. */

#ifndef @H_INCLUDED
#define @H_INCLUDED

#include <stddef.h>
#include <stdint.h>
$guard
/* An AVR would copy constant tables to its little RAM. */
#ifdef __AVR__
$on_avr
#define @FLASH PROGMEM
#define @GET(size, item) pgm_read_##size(&(item))
#else
#define @FLASH
#define @GET(size, item) (item)
#endif

$defines

/* The rows that a batch function works on at once. Each takes $row_stack bytes of stack. */
#ifndef @BLOCK
#define @BLOCK (sizeof(void *) < 8 ? $short_block : $block)
#endif
""")

_NAN_GUARD = """\
#include <math.h> /* for the macro NAN only */

#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "This model tests for NaN. Add -fno-finite-math-only after -ffast-math or -Ofast."
#endif
"""

_TOO_LARGE = '#error "These tables are too large for an AVR. Compress the model further."'

# An array of negative size stops the build where double is short, as on some 8-bit chips.
_DOUBLE_CHECK = "typedef char @needs_64_bit_double[sizeof(double) == 8 ? 1 : -1];\n"

_SUMS = """\
static inline void @sum_row(const $input *row, @sums *sums) {
    $body
}
"""

_SUM_BLOCK = """\
static inline void @sum_block(const $input *rows, size_t n, @sums *sums) {
    $body
}
"""

_LABEL = """\
static inline void @choose($arguments, int *out) {
    $body
}
"""

_RETURNING = """\
static inline $kind @$name(const $input *row) {
    @sums sums;
    $kind out;
    @sum_row(row, &sums);
    @$last($row&sums, &out);
    return out;
}
"""

_FILLING = """\
static inline void @$name(const $input *row, $kind *$out) {
    @sums sums;
    @sum_row(row, &sums);
    @$last($row&sums, $out);
}
"""

_BATCH = """\
static inline void @${name}_batch(const $input *rows, size_t n_rows, $kind *$out) {
    @sums sums[@BLOCK];
    size_t i, n;
    for (; n_rows; n_rows -= n) {
        n = n_rows < @BLOCK ? n_rows : @BLOCK;
        if (n < 8) for (i = 0; i < n; i++) @sum_row(rows + i * @N_FEATURES, sums + i);
        else @sum_block(rows, n, sums);
        for (i = 0; i < n; i++, rows += @N_FEATURES, $out += $width) @$last(${rows}sums + i, $out);
    }
}
"""


def checked_name(name: str | None, path: Path) -> str:
    """The prefix of the header's names: `name`, or else one made from the file's."""
    if name is None:
        stem = re.sub(r"[^A-Za-z0-9]+", "_", path.stem).strip("_")
        return stem if stem[:1].isalpha() else f"model_{stem}".rstrip("_")
    if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name)):
        raise ValueError(
            f"name={name!r} cannot start a C identifier. Use ASCII letters, digits and "
            "underscores, with a letter first."
        )
    return name


def flash_bytes(program: Program) -> int:
    """A bound on the header's code and tables at ``-Os``, on x86-64, Cortex-M4 and AVR.

    It covers the functions for one row, and needs no compiler. It leaves out the texts of labels
    and names, and the compiler's own floating-point routines, which a class's index seldom needs.
    """
    source = Header(program, np.dtype(program.input_dtype)).source
    code = sum(CODE_BYTES.get(piece, A_STEP) * count for piece, count in source.pieces.items())
    return code + source.table_bytes


def c_header(program: Program, name: str, dtype: Any = None) -> str:
    """The header's text. For an integer `dtype`, pass a program `in_whole_numbers`."""
    whole = Header(program, np.dtype(dtype or program.input_dtype)).text()
    return re.sub("@(?=[A-Z])", f"{name.upper()}_", whole).replace("@", f"{name}_")


class Header:
    """The constructor writes what one row needs. `text` adds the rest, which is free if unused."""

    def __init__(self, program: Program, dtype: np.dtype[Any]) -> None:
        self.program, self.cells = program, Cells(program, dtype)
        self.source = source = Source()
        self.layouts = [lay_out(part, self.cells) for part in program.parts]
        self.leaves = [layout.leaves for layout in self.layouts]
        self.defines: dict[str, Any] = {"FORMAT": FORMAT, "N_FEATURES": program.n_features}
        self.public: list[tuple[str, dict[str, Any]]] = []
        self.sloped = any(part.slopes is not None for part in program.parts)
        if dtype == np.float64 or self._works_in_double():
            source.function(_DOUBLE_CHECK)
        members = [f"{own.total} part{i}[{len(own.start)}];" for i, own in enumerate(self.leaves)]
        source.function("typedef struct {\n    $members\n} @sums;\n", members=members)
        self.cells.write(source)
        self.fields = []
        for index, layout in enumerate(self.layouts):
            source.prefix = self._prefix(index)
            self.fields.append(write_walk(source, layout, self.cells))
        self._write_sums()
        self._write_outputs()
        if self.cells.is_text.any():
            self.cells.write_words(source)

    def _works_in_double(self) -> bool:
        if any(own.start.dtype == np.float64 for own in self.leaves):
            return True
        plain = finish.plain_link(self.program, self.leaves) in ("logistic", "softmax")
        return not plain and finish.real_type(self.program) is np.float64

    def _prefix(self, index: int) -> str:
        return "@" if len(self.layouts) == 1 else f"@part{index}_"

    def _write_sums(self) -> None:
        cells, read = self.cells, "row" if self.cells.in_place else "cells"
        body = [f"{self._prefix(i)}row({read}, sums->part{i});" for i in range(len(self.layouts))]
        if not cells.in_place:
            declared = f"{cells.names['key']} cells[{len(cells.features)}];"
            body = [declared, "@cells(row, cells);", *body]
        self.source.function(_SUMS, body=body, **cells.names)

    def _write_outputs(self) -> None:
        program, source, leaves = self.program, self.source, self.leaves
        row = f"const {self.cells.names['input']} *row, " * self.sloped
        width, kind = program.n_outputs, "float"
        if self.cells.dtype.kind == "f":
            finish.write_finish(source, program, leaves, row)
        elif (decimals := finish.write_fixed_finish(source, program, leaves)) is None:
            kind = "uint16_t"
        else:
            kind, self.defines["DECIMALS"] = "int32_t", decimals
        if program.classes is None:
            self.defines |= {"N_OUTPUTS": width} if width > 1 else {}
            return self._write_public("predict", "finish", kind, "values", width)
        several = program.classes.ndim == 2
        self.defines["N_OUTPUTS" if several else "N_CLASSES"] = len(program.classes)
        if label := finish.label_of_sums(source, program, leaves):
            body = [f"*out = {label};"]
        else:
            body = [f"{kind} output[{width}];", f"@finish({'row, ' * self.sloped}sums, output);"]
            if several:
                half = "0.5f" if kind == "float" else "32768"
                body += ["{", "    int k;", f"    for (k = 0; k < {width}; k++)"]
                body += [f"        out[k] = output[k] > {half};", "}"]
            else:
                body += [f"*out = {finish.label_of_outputs(source, program)};"]
            source.count("label of outputs")
        source.function(_LABEL, arguments=f"{row}const @sums *sums", body=body)
        self._write_public("predict", "choose", "int", "classes", width if several else 1)
        name = "predict_proba" if program.gives_probabilities else "decision_function"
        return self._write_public(name, "finish", kind, "proba" if width > 1 else "scores", width)

    def _write_public(self, name: str, last: str, kind: str, out: str, width: int) -> None:
        fields = {"name": name, "last": last, "kind": kind, "out": out, "width": width}
        fields |= {"row": "row, " * self.sloped, "rows": "rows, " * self.sloped, **self.cells.names}
        self.source.function(_RETURNING if width == 1 else _FILLING, "public", **fields)
        self.public.append((name, fields))

    def text(self) -> str:
        program, source, cells = self.program, self.source, self.cells
        block_sizes = self._write_batches()
        if program.classes is not None and program.classes.ndim == 1:
            source.function(text.text_function("@label", "class label", map(str, program.classes)))
        if program.feature_names is not None:
            names = program.feature_names
            source.function(text.text_function("@feature_name", "feature name", names))
        source.function(text.index_function("@needed", program.features))
        gap = f"INT{8 * cells.dtype.itemsize}_MIN"
        floats = cells.dtype.kind == "f"
        defines = self.defines | {"N_NEEDED": len(program.features)}
        defines |= {"MISSING": "NAN" if floats else gap, "GAP": gap}
        body = source.text()
        public = "|".join(["label", "feature_name", "needed", "category", *dict(self.public)])
        declared = re.findall(rf"static inline ([^(\n]*@(?:{public})(?:_batch)?\(.*\)) {{", body)
        top = _TOP.substitute(
            summary="\n".join(f"   {line}" for line in declared),
            needed=text.commented(self._needed()),
            guard=_NAN_GUARD * floats,
            on_avr="#include <avr/pgmspace.h>" if source.fits_avr else _TOO_LARGE,
            defines="\n".join(f"#define @{name} {value}" for name, value in defines.items()),
            **block_sizes,
        )
        return f"{top}\n{body}\n#endif\n"

    def _needed(self) -> list[str]:
        columns = self.program.columns
        return [
            f"{index}{f' {name}' if (name := columns[index].name) else ''}"
            + " (a code)" * (columns[index].categories is not None)
            for index in self.program.features
        ]

    def _write_batches(self) -> dict[str, int]:
        source, cells = self.source, self.cells
        stacks, ranked, body = [], False, []
        for index, (layout, fields) in enumerate(zip(self.layouts, self.fields, strict=True)):
            source.prefix = self._prefix(index)
            stack, ranks = write_block(source, layout, cells, f"part{index}", fields)
            stacks.append(stack)
            ranked |= ranks
            body.append(f"{source.prefix}block({'rows' if cells.in_place else 'cells'}, n, sums);")
        row_stack = max(stacks) + sum(own.start.nbytes for own in self.leaves)
        if not cells.in_place:
            n_cells = len(cells.features)
            row_stack += n_cells * cells.key_dtype.itemsize
            body = [
                f"{cells.names['key']} cells[@BLOCK * {n_cells}];",
                "size_t i = 0;",
                f"do @cells(rows + i * @N_FEATURES, cells + i * {n_cells}); while (++i < n);",
                *body,
            ]
        source.function(_SUM_BLOCK, body=body, **cells.names)
        for _, own in self.public:
            source.function(_BATCH, **own)
        in_cache = _CACHE_BYTES // (self.program.n_features * cells.dtype.itemsize)
        most = _FEWEST_ROWS if ranked else min(_MOST_ROWS, max(in_cache, _FEWEST_ROWS))
        block = max(1, min(most, _STACK_BYTES // row_stack))
        block -= block % _WIDEST_VECTOR * (block > _WIDEST_VECTOR)
        # A 32-bit chip may well have only a few kB of stack.
        short = max(1, min(16, _STACK_BYTES // 64 // row_stack))
        return {"row_stack": row_stack, "block": block, "short_block": short}
