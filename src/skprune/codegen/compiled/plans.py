"""Choose a router for each part of a program, and put its stages in order."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from skprune.codegen.compiled import arithmetic, masks, slices, walk
from skprune.codegen.compiled.cells import Cells, read_cells, used_features
from skprune.codegen.compiled.splits import Splits, sees_only_float32
from skprune.codegen.compiled.stages import Grid, Memory, Stage, StageList
from skprune.codegen.compiled.sums import Sums
from skprune.trees.program import Part, Program

#: A block's trees are routed and added this many at a time, so that their leaves stay in cache.
_TREES_AT_ONCE = 32
#: Trees that are walked are too large to stay in cache, so more rows share each visit to one.
_WALKED_BLOCKS, _WALKED_BYTES = 16, 2**20
#: Cycles that a row costs besides routing, when it is run by itself.
_ROW_OVERHEAD = 100


class Plans:
    """The two ways to run a program on rows of one type: one row at a time, and in blocks.

    Attributes
    ----------
    by_row, by_block : dict of StageList
        Under "outputs", and under "best" for the number of the highest output.
    few_rows : int
        Up to this many rows, `by_row` is quicker.
    cycles : float
        A rough cost of each row of a long table.
    """

    def __init__(self, program: Program, given: Any) -> None:
        dtype = _cell_type(program, given)
        splits = [Splits(part.trees, used_features(program), dtype) for part in program.parts]
        for_row = [_row_router(own) for own in splits]
        for_block = [_block_router(own) for own in splits]
        routers = [own[0] for own in for_row], [own[0] for own in for_block]
        self.by_row = _plans(program, splits, routers[0], given, Memory(1))
        n_blocks = 1
        if slices.Slices not in routers[1]:
            row_bytes = 8 * (splits[0].n_columns + max(part.width for part in program.parts))
            n_blocks = np.clip(_WALKED_BYTES // (row_bytes * slices.BLOCK), 1, _WALKED_BLOCKS)
        memory = Memory(int(n_blocks) * slices.BLOCK)
        self.by_block = _plans(program, splits, routers[1], given, memory)
        # A row by itself has little other work to overlap its waits for memory with.
        row = _ROW_OVERHEAD + 2 * sum(own[1] for own in for_row)
        fixed, each = np.sum([own[1:] for own in for_block], axis=0)
        self.few_rows = max(1, int(min(fixed / max(row - each, 1), slices.BLOCK)))
        n_trees = sum(own.n_trees for own in splits)
        self.cycles = fixed / slices.BLOCK + each + n_trees / 2 + program.n_features


def _cell_type(program: Program, given: Any) -> Any:
    """float32 is quicker, and is used wherever it changes nothing."""
    if np.float32 in (given, program.input_dtype):
        return np.float32
    only_split = not program.derived and all(part.slopes is None for part in program.parts)
    unchecked = all(column.allowed is None for column in program.columns)
    narrow = only_split and unchecked and all(sees_only_float32(p.trees) for p in program.parts)
    return np.float32 if narrow else np.float64


def _row_router(splits: Splits) -> tuple[Any, float]:
    costs = (masks.Masks, masks.cost(splits)), (walk.Walk, walk.cost(splits))
    return min(costs, key=lambda own: own[1])


def _block_router(splits: Splits) -> tuple[Any, float, float]:
    costs = (slices.Slices, *slices.cost(splits)), (walk.Walk, 0.0, walk.cost(splits))
    return min(costs, key=lambda own: own[1] / slices.BLOCK + own[2])


def _plans(
    program: Program, splits: Sequence[Splits], routers: Sequence[Any], given: Any, memory: Memory
) -> dict[str, StageList]:
    cells = read_cells(program, given, splits[0].dtype, memory)
    stages, width = list(cells.stages), program.summed_width
    mixed = len(program.parts) > 1 or program.parts[0].weight != 1
    if mixed:
        total = arithmetic.new_scores(memory, width)
        stages.append(arithmetic.fill(total, np.zeros(width)))
    start = most = memory.n_bytes
    for part, own, router in zip(program.parts, splits, routers, strict=True):
        # Each part is done with its buffers before the next begins.
        memory.n_bytes = start
        more, scores = _part_stages(part, own, router, cells, memory)
        stages, most = stages + more, max(most, memory.n_bytes)
        if mixed:
            columns, weights = np.arange(width), np.full(width, part.weight)
            stages.append(arithmetic.add(scores, total, columns, columns, weights))
    memory.n_bytes = most
    more, outputs = arithmetic.run_steps(program.steps, total if mixed else scores, width, memory)
    stages += more
    plans = {"outputs": [arithmetic.write(outputs, program.n_outputs, np.float64)]}
    if program.classes is not None:
        best = arithmetic.best(outputs, program.n_outputs)
        plans["best"] = [best, arithmetic.write(outputs, 1, np.intp)]
    return {name: StageList(stages + last, memory) for name, last in plans.items()}


def _part_stages(
    part: Part, splits: Splits, kind: Any, cells: Cells, memory: Memory
) -> tuple[list[Stage], Grid]:
    at_once = (
        splits.n_trees if memory.n_rows == 1 else _TREES_AT_ONCE * slices.BLOCK // memory.n_rows
    )
    router = kind(splits, cells.grid, memory, at_once)
    scores = arithmetic.new_scores(memory, part.width)
    sums = Sums(splits, router.leaves, scores, memory)
    stages = router.stages + sums.before
    for start in range(0, splits.n_trees, at_once):
        end = min(start + at_once, splits.n_trees)
        stages += [router.route(start, end), sums.add(start, end)]
    stages += sums.after
    if not part.sums_in_float32:
        stages.append(arithmetic.divide(scores, part.divisor, part.trees.offset))
    if part.slopes is not None:
        feature, column = np.nonzero(part.slopes)
        taken, slopes = np.searchsorted(cells.features, feature), part.slopes[feature, column]
        stages.append(arithmetic.add(cells.grid, scores, taken, column, slopes))
    more, outputs = arithmetic.run_steps(part.steps, scores, part.width, memory)
    return stages + more, outputs
