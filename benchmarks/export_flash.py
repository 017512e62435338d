"""Compare `flash_bytes` with what the compilers make of programs drawn at random.

It needs gcc, gcc-arm-none-eabi, gcc-avr and avr-libc. With --fit it prints the least prices of the
pieces of code that bound every size, for `skprune.codegen.c.sizes`.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.optimize import linprog

from skprune.codegen.c import c_header, flash_bytes
from skprune.codegen.c.header import Header
from tests.export.boards import TARGETS, compiled_bytes
from tests.export.programs import random_program

_KB, _MARGIN, _LEAST_PRICE = 1000, 1.04, 8


def measure(seed: int, folder: Path) -> tuple[object, list[float]]:
    program = random_program(seed, dtype=np.float64 if seed % 20 == 0 else np.float32)
    header = c_header(program, "model")
    sizes = [compiled_bytes(header, target, folder) for target in TARGETS]
    return program, [np.nan if size is None else size[0] for size in sizes]


def fit(programs: list, sizes: np.ndarray) -> None:
    """Common pieces are priced first, so that rare ones do not loosen the bound for all."""
    sources = [Header(program, np.dtype(program.input_dtype)).source for program in programs]
    code = (np.nanmax(sizes, axis=1) - [source.table_bytes for source in sources]) * _MARGIN
    plain = np.array(
        [
            len(p.parts) == 1 and "combine" not in s.pieces
            for p, s in zip(programs, sources, strict=True)
        ]
    )
    plain &= [
        not any(n.endswith(("step", "8")) and "compl" not in n for n in s.pieces) for s in sources
    ]
    numeric = plain & ["cells" not in source.pieces for source in sources]
    prices: dict[str, int] = {}
    for stage in numeric, plain, np.ones_like(plain):
        own = [source.pieces for source, chosen in zip(sources, stage, strict=True) if chosen]
        names = sorted({name for pieces in own for name in pieces} - prices.keys())
        counts = np.array([[pieces[name] for name in names] for pieces in own])
        left = code[stage] - [sum(prices.get(n, 0) * k for n, k in each.items()) for each in own]
        left, cost = left * counts.any(axis=1), (counts / code[stage, None]).sum(axis=0)
        found = linprog(cost, -counts, -left, bounds=(_LEAST_PRICE, None)).x
        prices |= zip(names, np.ceil(found).astype(int).tolist(), strict=True)
    print(dict(sorted(prices.items())))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs=2, default=[1000, 1150])
    parser.add_argument("--fit", action="store_true")
    args = parser.parse_args()
    with TemporaryDirectory() as folder:
        programs, sizes = zip(
            *(measure(seed, Path(folder)) for seed in range(*args.seeds)), strict=True
        )
    if args.fit:
        return fit(list(programs), np.array(sizes))
    bounds = np.array([flash_bytes(program) for program in programs])
    shares = np.array(sizes) / bounds[:, None]
    print(f"Over the bound: {(shares > 1).any(axis=1).sum()} of {len(bounds)}")
    print("| Bound | Programs | " + " | ".join(TARGETS) + " |\n|---|--:|" + "--:|" * len(TARGETS))
    for low, high in (0, 2), (2, 4), (4, 8), (8, 1000):
        own = shares[(low * _KB <= bounds) & (bounds < high * _KB)]
        cells = [f"{np.nanmedian(column):.0%}" for column in own.T]
        print(f"| {low} to {high} kB | {len(own)} | " + " | ".join(cells) + " |")
    return None


if __name__ == "__main__":
    main()
