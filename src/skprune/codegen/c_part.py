"""The C for one part: its tables, the walks through its trees, and its steps.

In this text ``@`` stands for the header's prefix, and ``~`` for the part's.
"""

from __future__ import annotations

import textwrap
from string import Template
from typing import Any

import numpy as np

from skprune._base.typing import Array
from skprune.codegen.c_tables import Tables, bits_each, narrowest, packed
from skprune.codegen.c_text import literal, table, type_name
from skprune.trees.program import Part
from skprune.trees.steps import LOG_GUARD, Step

_FUNCTIONS = Template("""\
/* The link that a row follows from a split: a leaf if below $n_leaves, otherwise a jump. */
static inline size_t ~link(const $input *row, size_t split) {
    size_t test = ~tests[split];
    $input x = row[test >> 1];
    size_t right = x != x ? test & 1 : x > $threshold;
    return ~links[2 * split + right];
}

static inline void ~add(size_t tree, size_t leaf, $total *total) {
$add
}

static inline void ~finish(const $total *total, float *out) {
    $real s[$n_outputs];
    size_t k;
$finish
}

static inline void ~row(const $input *row, float *out) {
    $total total[$width] = {0};
    size_t tree, split, link;
    for (tree = 0; tree < $n_trees; tree++) {
        split = ~roots[tree];
        while ((link = ~link(row, split)) >= $n_leaves) split += link - $no_jump;
        ~add(tree, link, total);
    }
    ~finish(total, out);
}

/* Each split sorts the rows that reach it onto its two sides, with no branch for the processor to
   guess. A list holds rows by where they start; splits write to its first two thirds in turn. */
static inline void ~block(const $input *rows, size_t n, float *out) {
    $total total[@BLOCK * $width];
    uint32_t list[3 * @BLOCK];
    struct { uint32_t split, from, n; } waiting[$most_waiting];
    size_t tree, i, top;
    for (i = 0; i < n * $width; i++) total[i] = 0;
    for (i = 0; i < n; i++) list[2 * @BLOCK + i] = (uint32_t)(i * @N_FEATURES);
    for (tree = 0; tree < $n_trees; tree++) {
        waiting[0].split = ~roots[tree], waiting[0].from = 2 * @BLOCK, waiting[0].n = (uint32_t)n;
        for (top = 1; top--;) {
            size_t split = waiting[top].split, test = ~tests[split], side;
            size_t from = waiting[top].from, to = (from + @BLOCK) % (2 * @BLOCK);
            size_t count = waiting[top].n, front = 0;
            const $input *x = rows + (test >> 1), threshold = $threshold;
            /* NaN fails either comparison, so its side is at the back. */
            if (test & 1) {
                for (i = count; i--;) {
                    uint32_t row = list[from + i];
                    list[to + front] = list[to + front + i] = row;
                    front += x[row] <= threshold;
                }
            } else {
                for (i = count; i--;) {
                    uint32_t row = list[from + i];
                    list[to + front] = list[to + front + i] = row;
                    front += x[row] > threshold;
                }
            }
            for (side = 0; side < 2; side++, to += front, front = count - front) {
                size_t link = ~links[2 * split + (side == (test & 1))];
                if (link >= $n_leaves) {
                    waiting[top].split = (uint32_t)(split + link - $no_jump);
                    waiting[top].from = (uint32_t)to, waiting[top].n = (uint32_t)front;
                    top += front > 0;
                } else {
$add_to_listed
                }
            }
        }
    }
    for (i = 0; i < n; i++) ~finish(total + i * $width, out + i * $n_outputs);
}
""")


_UNPACK = Template("""\
/* Leaf values are $bits bits each, end to end. */
static inline uint32_t ~leaf_value(size_t index) {
    const uint8_t *at = ~leaves + index / 8 * $bits + index % 8 * $bits / 8;
    uint32_t word = at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
    return word >> index * $bits % 8 & $mask;
}

""")

_ADD_EACH = "for (i = 0; i < front; i++) ~add(tree, link, total + $place);"

_ADD_ONE_TO_ALL = """\
$total leaf[$width] = {0};
~add(tree, link, leaf);
for (i = 0; i < front; i++) {
    $total *own = total + $place;
    size_t k;
    for (k = 0; k < $width; k++) own[k] += leaf[k];
}"""


def real_of(part: Part) -> Any:
    return np.float64 if part.needs_double else np.float32


def part_source(part: Part, tables: Tables, n_outputs: int) -> str:
    """Tables, and the functions ``~row`` and ``~block``, which add the part's share to `out`."""
    arrays = {
        name: getattr(tables, name)
        for name in ("roots", "tests", "thresholds", "threshold_of", "links", "first_leaf")
    }
    add = _add_leaf(part, tables, arrays)
    finish = _finish(part, tables, n_outputs, arrays)
    index = "split" if tables.threshold_of is None else "~threshold_of[split]"
    total = type_name(total_type(part, tables))
    # A leaf that fills a row's totals is read once for all the rows that reach it.
    fills = tables.leaves is not None and not part.trees.column.any()
    add_to_listed = Template(_ADD_ONE_TO_ALL if fills else _ADD_EACH).substitute(
        total=total, width=part.width, place=f"list[to + i] / @N_FEATURES * {part.width}"
    )
    functions = _FUNCTIONS.substitute(
        input=type_name(part.trees.input_dtype),
        real=type_name(real_of(part)),
        total=total,
        threshold=f"~thresholds[{index}]",
        n_leaves=tables.n_leaves,
        no_jump=tables.n_leaves - 1,
        n_trees=part.trees.n_trees,
        most_waiting=tables.depth,
        width=part.width,
        n_outputs=n_outputs,
        add=textwrap.indent("\n".join(add), " " * 4),
        add_to_listed=textwrap.indent(add_to_listed, " " * 20),
        finish=textwrap.indent("\n".join(finish), " " * 4),
    )
    if tables.leaves is not None and _is_packed(tables.leaves):
        bits = bits_each(tables.leaves)
        functions = _UNPACK.substitute(bits=bits, mask=hex(2**bits - 1)) + functions
    declared = [table(f"~{name}", values) for name, values in arrays.items() if values is not None]
    return "".join([*declared, "\n", functions])


def total_type(part: Part, tables: Tables) -> Any:
    """The narrowest type that holds the sum of a row's leaves."""
    if tables.leaves is not None and tables.leaves.dtype.kind == "f":
        return tables.leaves.dtype
    most = 1 if tables.leaves is None else int(tables.leaves.max())
    return np.min_scalar_type(most * part.trees.n_trees)


def _is_packed(leaves: Array) -> bool:
    return bits_each(leaves) < 8 * leaves.itemsize


def _add_leaf(part: Part, tables: Tables, arrays: dict[str, Any]) -> list[str]:
    """The statements that add a leaf to a row's total. Their tables go into `arrays`."""
    lines = []
    if part.trees.column.any():
        arrays["columns"] = narrowest(part.trees.column)
        lines.append("total += ~columns[tree];")
    if tables.first_leaf is not None:
        lines.append("leaf += ~first_leaf[tree];")
    lines = lines or ["(void)tree;"]
    if tables.leaves is None:
        return [*lines, "total[leaf] += 1;"]
    width = tables.leaves.shape[1]
    at = "leaf" if width == 1 else f"leaf * {width} + k"
    if _is_packed(tables.leaves):
        arrays["leaves"], value = packed(tables.leaves), f"~leaf_value({at})"
    else:
        arrays["leaves"], value = tables.leaves, f"~leaves[{at}]"
    if width == 1:
        return [*lines, f"*total += {value};"]
    return ["size_t k;", *lines, f"{_each(width)} total[k] += {value};"]


def _each(width: int) -> str:
    return f"for (k = 0; k < {width}; k++)"


def _finish(part: Part, tables: Tables, n_outputs: int, arrays: dict[str, Any]) -> list[str]:
    """The statements that turn totals into output. Their tables go into `arrays`."""
    real, width = real_of(part), part.width
    lines, total = [], f"({type_name(real)})total[k]"
    if tables.row_sum:
        last = f"s[{width - 1}]"
        lines = [f"{last} = {tables.row_sum};", f"{_each(width - 1)} {last} -= s[k] = {total};"]
        total = "s[k]"
    score = f"{total} / {literal(real(tables.unit))}"
    if tables.offset.any():
        score += f" + {_constant('offset', tables.offset.astype(real), arrays)}"
    lines.append(f"{_each(width)} s[k] = {score};")
    for index, step in enumerate(part.steps):
        lines += _step(step, f"step{index}", width, real, arrays)
        width += step.operation == "complement"
    share = "s[k]" if part.weight == 1 else f"({literal(real(part.weight))} * s[k])"
    return [*lines, f"{_each(n_outputs)} out[k] += (float){share};"]


def _constant(name: str, by_column: Any, arrays: dict[str, Any]) -> str:
    """An expression for column k's value."""
    if (by_column == by_column[0]).all():
        return literal(by_column[0])
    arrays[name] = by_column
    return f"~{name}[k]"


def _step(step: Step, name: str, width: int, real: Any, arrays: dict[str, Any]) -> list[str]:
    each, kind = _each(width), type_name(real)
    exp = f"@exp_{kind}"
    match step.operation:
        case "affine":
            scale = _constant(f"{name}_scale", step.constants[0].astype(real), arrays)
            shift = _constant(f"{name}_shift", step.constants[1].astype(real), arrays)
            return [f"{each} s[k] = {scale} * s[k]{f' + {shift}' * bool(step.constants[1].any())};"]
        case "complement":
            return ["s[1] = s[0];", "s[0] = 1 - s[1];"]
        case "exp":
            return [f"{each} s[k] = {exp}(s[k]);"]
        case "interpolate":
            arrays[f"{name}_x"], arrays[f"{name}_y"] = np.hstack(step.constants)
            sizes = np.array([knots.shape[1] for knots in step.constants])
            start = _constant(f"{name}_start", narrowest(sizes.cumsum() - sizes), arrays)
            size = _constant(f"{name}_size", narrowest(sizes), arrays)
            knots = f"~{name}_x + {start}, ~{name}_y + {start}, {size}"
            return [each, f"    s[k] = @interpolate(s[k], {knots});"]
        case "log":
            return [f"{each} s[k] = @log((s[k] > 0 ? s[k] : 0) + {LOG_GUARD});"]
        case "logistic":
            return [f"{each} s[k] = 1 / (1 + {exp}(-s[k]));"]
        case "logistic32":
            return [f"{each} s[k] = 1 / (1 + (float){exp}(s[k] < -88 ? 88 : -s[k]));"]
        case "normalise":
            return _scoped(
                f"{kind} sum = 0;",
                f"{each} sum += s[k];",
                f"{each} s[k] = sum > 0 ? s[k] / sum : ({kind})1 / {width};",
            )
        case "softmax":
            return _scoped(
                f"{kind} top = s[0], sum = 0;",
                f"{each} top = s[k] > top ? s[k] : top;",
                f"{each} sum += s[k] = {exp}(s[k] - top);",
                f"{each} s[k] /= sum;",
            )
        case "softmax32":
            return _scoped(
                f"{kind} top = s[0], sum = 0;",
                f"{each} top = s[k] > top ? s[k] : top;",
                f"{each} sum += s[k] = (float){exp}((float)(s[k] - top));",
                f"{each} s[k] = (float)s[k] / (float)sum;",
            )
        case "vote":
            return _scoped(
                "size_t best = 0;",
                f"{each} if (s[k] > s[best]) best = k;",
                f"{each} s[k] = k == best;",
            )


def _scoped(*lines: str) -> list[str]:
    return ["{", *(f"    {line}" for line in lines), "}"]
