"""Write a program as one C99 header."""

from __future__ import annotations

import re
from pathlib import Path
from string import Template

import numpy as np

from skprune.codegen import c_text
from skprune.codegen.c_part import part_source, real_of, total_type
from skprune.codegen.c_tables import Tables, pack
from skprune.trees.program import Program

#: The version of the header's functions and macros.
FORMAT = 1

# A longer block shares each split among more rows. It should fit the smallest usual stack of a
# thread (128 kB, with musl), and its rows should stay in the cache.
_MOST_ROWS, _FEWEST_ROWS, _STACK_BYTES, _CACHE_BYTES = 1024, 256, 80_000, 2**19

_TOP = Template("""\
/* A tree model, written by skprune. It is C99, and needs no library, no heap and no set-up.

   A row is @N_FEATURES numbers, with NaN for a missing one. Rows lie end to end.

$summary
   Every other name that starts with "@" is internal. */

#ifndef @H_INCLUDED
#define @H_INCLUDED

#include <stddef.h>
#include <stdint.h>
$includes
#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "This model tests for NaN. Add -fno-finite-math-only after -ffast-math or -Ofast."
#endif

#define @FORMAT $format
#define @N_FEATURES $n_features
$defines
/* The rows that a batch function works on at once. Each takes $row_stack bytes of stack. */
#ifndef @BLOCK
#define @BLOCK (sizeof(void *) < 8 ? $short_block : $block)
#endif
""")

_CLASSIFIER_SUMMARY = Template("""\
   int  @predict(const $input *row)    the index of the class
   void @predict_proba(const $input *row, float *proba)
   void @predict_batch(const $input *rows, size_t n_rows, int *classes)
   void @predict_proba_batch(const $input *rows, size_t n_rows, float *proba)
   const char *@label(int index)
""")

_REGRESSOR_SUMMARY = Template("""\
   float @predict(const $input *row)
   void  @predict_batch(const $input *rows, size_t n_rows, float *values)
""")

_BATCH = Template("""\
static inline void @$name(const $input *rows, size_t n_rows, float *$out) {
    size_t i, n;
    for (; n_rows; n_rows -= n, rows += n * @N_FEATURES, $out += n * $width) {
        n = n_rows < @BLOCK ? n_rows : @BLOCK;
        for (i = 0; i < n * $width; i++) $out[i] = 0;
$calls
    }
}
""")

_CLASSIFIER = Template("""\
static inline void @predict_proba(const $input *row, float *proba) {
    int k;
    for (k = 0; k < @N_CLASSES; k++) proba[k] = 0;
$calls
}

$batch
/* A tie goes to the first class, as in Python. */
static inline int @most_likely(const float *proba) {
    int k, best = 0;
    for (k = 1; k < @N_CLASSES; k++) best = proba[k] > proba[best] ? k : best;
    return best;
}

static inline int @predict(const $input *row) {
    float proba[@N_CLASSES];
    @predict_proba(row, proba);
    return @most_likely(proba);
}

static inline void @predict_batch(const $input *rows, size_t n_rows, int *classes) {
    float proba[@BLOCK * @N_CLASSES];
    size_t i, n;
    for (; n_rows; n_rows -= n, rows += n * @N_FEATURES, classes += n) {
        n = n_rows < @BLOCK ? n_rows : @BLOCK;
        @predict_proba_batch(rows, n, proba);
        for (i = 0; i < n; i++) classes[i] = @most_likely(proba + i * @N_CLASSES);
    }
}
""")

_REGRESSOR = Template("""\
static inline float @predict(const $input *row) {
    float value[1] = {0};
$calls
    return value[0];
}

$batch""")

# An array of negative size stops the build where double is short, as on some 8-bit chips.
_DOUBLE_CHECK = "typedef char @needs_64_bit_double[sizeof(double) == 8 ? 1 : -1];\n"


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


def c_header(program: Program, name: str) -> str:
    kind = c_text.type_name(program.input_dtype)
    prefixes = (
        ["@"] if len(program.parts) == 1 else [f"@part{i}_" for i in range(len(program.parts))]
    )
    tables = [pack(part) for part in program.parts]
    parts = [
        part_source(part, own, program.n_outputs).replace("~", prefix)
        for part, own, prefix in zip(program.parts, tables, prefixes, strict=True)
    ]
    sections = [*_helpers(program), *parts, _public_functions(program, kind, prefixes)]
    summary = (_REGRESSOR_SUMMARY if program.classes is None else _CLASSIFIER_SUMMARY).substitute(
        input=kind
    )
    if program.classes is not None:
        sections.append(c_text.text_function("@label", "class label", map(str, program.classes)))
    if program.feature_names is not None:
        sections.append(
            c_text.text_function("@feature_name", "feature name", program.feature_names)
        )
        summary += "   const char *@feature_name(int index)\n"
    infinite = any(np.isinf(part.trees.threshold).any() for part in program.parts)
    top = _TOP.substitute(
        summary=summary,
        includes="#include <math.h> /* for the macro INFINITY only */\n" * infinite,
        format=FORMAT,
        n_features=program.n_features,
        defines="" if program.classes is None else f"#define @N_CLASSES {program.n_outputs}\n",
        **_block_sizes(program, tables),
    )
    source = "\n".join([top, *sections, "#endif\n"])
    return re.sub("@(?=[A-Z])", f"{name.upper()}_", source).replace("@", f"{name}_")


def _block_sizes(program: Program, tables: list[Tables]) -> dict[str, int]:
    pairs = zip(program.parts, tables, strict=True)
    totals = max(part.width * total_type(part, own).itemsize for part, own in pairs)
    row_stack = 12 + totals + 4 * program.n_outputs
    in_cache = _CACHE_BYTES // (program.n_features * np.dtype(program.input_dtype).itemsize)
    block = max(1, min(_MOST_ROWS, max(in_cache, _FEWEST_ROWS), _STACK_BYTES // row_stack))
    # A 32-bit chip may well have only a few kB of stack.
    return {"row_stack": row_stack, "block": block, "short_block": max(1, block // 64)}


def _helpers(program: Program) -> list[str]:
    """The maths functions that some step calls."""
    helpers = []
    if program.input_dtype is np.float64 or any(part.needs_double for part in program.parts):
        helpers.append(_DOUBLE_CHECK)
    for part in program.parts:
        operations = {step.operation for step in part.steps}
        if operations & {"exp", "logistic", "logistic32", "softmax", "softmax32"}:
            helpers.append(c_text.exp_function(real_of(part)))
        if "log" in operations:
            helpers.append(c_text.log_function())
        if "interpolate" in operations:
            helpers.append(c_text.INTERPOLATE)
    return list(dict.fromkeys(helpers))


def _public_functions(program: Program, kind: str, prefixes: list[str]) -> str:
    template, name, one, many = (
        (_REGRESSOR, "predict_batch", "value", "values")
        if program.classes is None
        else (_CLASSIFIER, "predict_proba_batch", "proba", "proba")
    )
    block_calls = "\n".join(f"        {prefix}block(rows, n, {many});" for prefix in prefixes)
    row_calls = "\n".join(f"    {prefix}row(row, {one});" for prefix in prefixes)
    batch = _BATCH.substitute(
        name=name, input=kind, out=many, width=program.n_outputs, calls=block_calls
    )
    return template.substitute(input=kind, calls=row_calls, batch=batch)
