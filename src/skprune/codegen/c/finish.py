"""From the sums of a row's leaves to its outputs and its label."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from skprune.codegen.c import text
from skprune.codegen.c.leaves import Leaves
from skprune.codegen.c.source import Source, each, narrowest, reader
from skprune.codegen.c.text import literal, type_name
from skprune.trees.program import ROUNDING, Part, Program
from skprune.trees.steps import LOG_GUARD, Step

# What the steps of a part can be if its label follows from the sums alone.
_PLAIN_LINKS = {
    (): "identity",
    ("complement",): "identity",
    ("logistic", "complement"): "logistic",
    ("softmax",): "softmax",
    ("polynomial", "logistic", "complement"): "rising logistic",
    ("polynomial", "softmax"): "rising softmax",
}

_FINISH = """\
static inline void @finish($arguments, $output *out) {
    $body
}
"""

_HIGHEST = """\
/* A tie goes to the first class, as in Python. */
static inline int @highest(const $kind *score) {
    int k, best = 0;
    for (k = 1; k < $width; k++) best = score[k] > score[best] ? k : best;
    return best;
}
"""

_ODDS = """\
/* exp(x * 2^$halvings) - 1, by doubling the argument. Little code keeps six digits. */
static inline float @expm1(float x) {
    uint8_t doublings = $halvings;
    x *= 1 + x / 2;
    do x *= x + 2; while (--doublings);
    return x;
}
"""

_FIXED_EXP = """\
/* exp(-x) * 2^30, by squaring, for the score x that a difference of sums stands for. */
static inline uint32_t @decay($total below) {
    uint32_t x, power, squarings = 10;
    if (below > $limit) return 0;
    x = (uint32_t)$scaled;
    power = 0x40000000 - x + (uint32_t)((uint64_t)x * x >> 31);
    while (squarings--) power = (uint32_t)((uint64_t)power * power >> 30);
    return power;
}
"""


def plain_link(program: Program, leaves: Sequence[Leaves]) -> str | None:
    """The link of a model that is one sum of whole numbers, whose order its steps keep."""
    part = program.parts[0]
    alone = len(program.parts) == 1 and not program.steps and part.weight == 1
    if not alone or part.slopes is not None or not leaves[0].whole:
        return None
    return _PLAIN_LINKS.get(tuple(step.operation for step in part.steps))


def label_of_sums(source: Source, program: Program, leaves: Sequence[Leaves]) -> str | None:
    """An expression for the label in whole numbers alone, if there is one."""
    link, part, own = plain_link(program, leaves), program.parts[0], leaves[0]
    if link is None or program.classes is None or program.classes.ndim == 2:
        return None
    if part.width > 1:
        source.function(_HIGHEST, "highest", kind=own.total, width=part.width)
        return "@highest(sums->part0)" if program.threshold is None else None
    share = 0.5 if program.threshold is None else program.threshold
    if link.startswith("rising") and share != 0.5:
        return None
    if program.gives_probabilities and program.positive == 0:
        share = 1 - share
    at = share if link == "identity" else special.logit(np.clip(share, 0, 1))
    at = np.clip(at / own.unit, -own.most - 2, own.most + 2)
    # The start was rounded by up to a half. A tie goes to the first class, or else to `positive`.
    inclusive = program.threshold is not None and program.positive == 1
    cut = own.start.dtype.type(np.floor(at - 0.5 - 1e-6 if inclusive else at + 0.5 + 1e-6))
    return f"*sums->part0 > {literal(cut)}"


def label_of_outputs(source: Source, program: Program) -> str:
    if program.threshold is None:
        source.function(_HIGHEST, "highest float", kind="float", width=program.n_outputs)
        return "@highest(output)"
    least = literal(program.least_float32)
    source.count("threshold")
    chosen = f"output[{min(program.positive, program.n_outputs - 1)}] >= {least}"
    return chosen if program.positive else f"!({chosen})"


def write_finish(source: Source, program: Program, leaves: Sequence[Leaves], row: str) -> None:
    """``@finish``, which gives floats. `row` declares the row, for a model that has slopes."""
    link, part, own = plain_link(program, leaves), program.parts[0], leaves[0]
    if link in ("logistic", "softmax"):
        # Halved this often, no score is below -1, where the first step would turn around.
        halvings = max(10, int(np.log2(part.reach + 1)) + 2)
        unit = literal(np.float32(own.unit / 2**halvings))
        source.function(_ODDS, halvings=halvings)
        source.count(link)
    if link == "logistic":
        body = [f"out[1] = 1 / (2 + @expm1((float)*sums->part0 * -{unit}));", "*out = 1 - out[1];"]
    elif link == "softmax":
        source.function(_HIGHEST, "highest", kind=own.total, width=part.width)
        body = [
            f"{own.total} top = sums->part0[@highest(sums->part0)];",
            "float sum = 0;",
            "size_t k;",
            each(part.width),
            f"    sum += out[k] = 1 / (1 + @expm1((float)(top - sums->part0[k]) * {unit}));",
            f"{each(part.width)} out[k] /= sum;",
        ]
    else:
        body = _any_steps(source, program, leaves)
    body += ["(void)row;"] * bool(row)
    source.function(_FINISH, arguments=f"{row}const @sums *sums", output="float", body=body)


def write_fixed_finish(source: Source, program: Program, leaves: Sequence[Leaves]) -> int | None:
    """``@finish`` in whole numbers. Gives the decimals of its values, if not probabilities."""
    link, part, own = plain_link(program, leaves), program.parts[0], leaves[0]
    if link is None or (link == "logistic" and not program.gives_probabilities):
        raise ValueError(
            "This model's outputs need floating point, so it has no integer form. Only one "
            "ensemble, with no link or a logistic or softmax one, has. Use dtype='float32'."
        )

    def scaled(sums: str, factor: float) -> str:
        """``sums * own.unit * factor``, rounded, by a product that fits 64 bits."""
        dropped = max(0, int(2 * own.most).bit_length() - 31)
        ratio = own.unit * factor * 2**dropped
        shift = int(np.clip(30 - np.floor(np.log2(ratio)), 1, 62))
        product = f"((int64_t){sums} >> {dropped}) * {round(ratio * 2**shift)}"
        return f"(({product} + {2 ** (shift - 1)}) >> {shift})"

    decimals, width, body = None, part.width, ["size_t k;"]
    if not program.gives_probabilities:
        decimals = min(9, int(np.floor(np.log10(2**30 / max(part.reach, 1e-9)))))
        body += [f"{each(width)} out[k] = (int32_t){scaled('sums->part0[k]', 10.0**decimals)};"]
    elif link == "identity":
        body += [f"{each(width)} {{", f"    int64_t share = {scaled('sums->part0[k]', 65535)};"]
        body += ["    out[k] = (uint16_t)(share < 0 ? 0 : share > 65535 ? 65535 : share);", "}"]
        body += ["out[1] = *out, *out = (uint16_t)(65535 - *out);"] * (width == 1)
    else:
        if link.startswith("rising"):
            raise ValueError("This calibrated forest has no integer form. Use dtype='float32'.")
        limit = literal(own.start.dtype.type(min(20 / own.unit, 2 * own.most)))
        source.function(_FIXED_EXP, total=own.total, limit=limit, scaled=scaled("below", 2**20))
        n, score = max(2, width), "{0, 0}" if width == 1 else "{0}"
        source.function(_HIGHEST, kind=own.total, width=n)
        body += [
            f"{own.total} top, score[{n}] = {score};",
            f"uint32_t odds[{n}];",
            "uint64_t sum = 0;",
            f"{each(width)} score[k + {n - width}] = sums->part0[k];",
            "top = score[@highest(score)];",
            f"{each(n)} sum += odds[k] = @decay(top - score[k]);",
            f"{each(n)} out[k] = (uint16_t)(((uint64_t)odds[k] * 65535 + sum / 2) / sum);",
        ]
    output = "uint16_t" if decimals is None else "int32_t"
    source.function(_FINISH, "fixed", arguments="const @sums *sums", output=output, body=body)
    return decimals


def real_type(program: Program) -> Any:
    """Values are floats in the end, so only a calibrator that magnifies rounding needs more."""
    steps = [*program.steps, *(step for part in program.parts for step in part.steps)]
    magnified = program.classes is not None and any(
        8 * ROUNDING * part.reach * part.gain > part.tolerance
        for part in program.parts
        if part.steps
    )
    return np.float64 if magnified or any(step.is_exacting for step in steps) else np.float32


def _any_steps(source: Source, program: Program, leaves: Sequence[Leaves]) -> list[str]:
    real, summed = real_type(program), program.summed_width
    kind, mixes = type_name(real), len(program.parts) > 1 or bool(program.parts[0].weight != 1)
    lines, widest = [], 1

    def run(steps: Sequence[Step], name: str, width: int) -> None:
        nonlocal widest
        for index, step in enumerate(steps):
            lines.extend(_step(source, step, f"{name}step{index}", width, real))
            source.count(step.operation + " step")
            width = step.width_after(width)
            widest = max(widest, width)

    for index, (part, own) in enumerate(zip(program.parts, leaves, strict=True)):
        widest = max(widest, part.width)
        # Dividing keeps a share of the votes exact.
        score = f"({kind})sums->part{index}[k] / {literal(real(1 / own.unit))}"
        lines.append(f"{each(part.width)} s[k] = {score};")
        lines += _slopes(source, part, f"@part{index}_", real)
        source.count("scores" if part.width > 1 or part.steps else "score")
        run(part.steps, f"@part{index}_", part.width)
        if mixes:
            lines.append(f"{each(summed)} mix[k] += {literal(real(part.weight))} * s[k];")
            source.count("mix")
    lines += [f"{each(summed)} s[k] = mix[k];"] * mixes
    run(program.steps, "@", summed)
    declared = f"{kind} s[{widest}]" + f", mix[{summed}] = {{0}}" * mixes
    return [f"{declared};", "size_t k;", *lines, f"{each(program.n_outputs)} out[k] = (float)s[k];"]


def _slopes(source: Source, part: Part, name: str, real: Any) -> list[str]:
    if part.slopes is None or not len(part.sloped):
        return []
    source.count("slopes")
    column = source.read(f"{name}sloped", narrowest(part.sloped), "j")
    slopes = part.slopes[part.sloped].astype(real)
    slope = source.read(f"{name}slopes", slopes, f"j * {part.width} + k")
    loop = f"for (j = 0; j < {len(part.sloped)}; j++) {each(part.width)}"
    return _scoped("size_t j;", f"{loop} s[k] += {slope} * row[{column}];")


def _step(source: Source, step: Step, name: str, width: int, real: Any) -> list[str]:
    every, kind = each(width), type_name(real)
    exp = f"@exp_{kind}"
    if step.operation in ("exp", "logistic", "logistic32", "softmax", "softmax32"):
        source.function(text.exp_function(real), "exp")

    def constant(suffix: str, values: Any, index: str = "k") -> str:
        return source.read(f"{name}_{suffix}", values.astype(real), index)

    match step.operation:
        case "affine":
            scale, added = map(constant, ("scale", "shift"), step.constants)
            return [f"{every} s[k] = {scale} * s[k] + {added};"]
        case "complement":
            return ["s[1] = s[0];", "s[0] = 1 - s[1];"]
        case "exp":
            return [f"{every} s[k] = {exp}(s[k]);"]
        case "interpolate":
            source.function(text.INTERPOLATE, "interpolate")
            x, y = map(source.table, (f"{name}_x", f"{name}_y"), np.hstack(step.constants))
            sizes = np.array([knots.shape[1] for knots in step.constants])
            start = source.read(f"{name}_start", narrowest(sizes.cumsum() - sizes), "k")
            size = source.read(f"{name}_size", narrowest(sizes), "k")
            return [every, f"    s[k] = @interpolate(s[k], {x} + {start}, {y} + {start}, {size});"]
        case "linear":
            # Most of a matrix that mixes members is zeros, so only the rest is stored.
            matrix, shift = step.constants
            origin, target = np.nonzero(matrix)
            into = source.read(f"{name}_to", narrowest(target), "k")
            term = f"s[{source.read(f'{name}_from', narrowest(origin), 'k')}]"
            factor = constant("factors", matrix[origin, target])
            return _scoped(
                f"{kind} t[{len(shift)}];",
                f"{each(len(shift))} t[k] = {constant('shift', shift)};",
                *[f"{each(len(origin))} t[{into}] += {factor} * {term};"] * bool(len(origin)),
                f"{each(len(shift))} s[k] = t[k];",
            )
        case "log":
            source.function(text.log_function(), "log")
            return [f"{every} s[k] = @log((s[k] > 0 ? s[k] : 0) + {LOG_GUARD});"]
        case "logistic":
            return [f"{every} s[k] = 1 / (1 + {exp}(-s[k]));"]
        case "logistic32":
            return [f"{every} s[k] = 1 / (1 + (float){exp}(s[k] < -88 ? 88 : -s[k]));"]
        case "normalise":
            return _scoped(
                f"{kind} sum = 0;",
                f"{every} sum += s[k];",
                f"{every} s[k] = sum > 0 ? s[k] / sum : ({kind})1 / {width};",
            )
        case "polynomial":
            (terms,) = step.constants
            term = reader(real, f"{source.table(f'{name}_terms', terms.astype(real))}[j]")
            return [
                f"{every} {{",
                f"    {kind} sum = 0;",
                "    size_t j;",
                f"    for (j = 0; j < {len(terms)}; j++) sum = sum * s[k] + {term};",
                "    s[k] = sum;",
                "}",
            ]
        case "softmax":
            return _scoped(
                f"{kind} top = s[0], sum = 0;",
                f"{every} top = s[k] > top ? s[k] : top;",
                f"{every} sum += s[k] = {exp}(s[k] - top);",
                f"{every} s[k] /= sum;",
            )
        case "softmax32":
            return _scoped(
                f"{kind} top = s[0], sum = 0;",
                f"{every} top = s[k] > top ? s[k] : top;",
                f"{every} sum += s[k] = (float){exp}((float)(s[k] - top));",
                f"{every} s[k] = (float)s[k] / (float)sum;",
            )
        case "vote":
            return _scoped(
                "size_t best = 0;",
                f"{every} if (s[k] > s[best]) best = k;",
                f"{every} s[k] = k == best;",
            )


def _scoped(*lines: str) -> list[str]:
    return ["{", *(f"    {line}" for line in lines), "}"]
