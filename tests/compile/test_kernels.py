"""Every router and every step against `Program.predict`, their slow and obvious twin."""

import os
import platform
import subprocess
import sys
from dataclasses import replace
from typing import get_args

import numpy as np
import pytest

from skprune.codegen.compiled import masks, plans, simd, slices, walk
from skprune.codegen.compiled.predictor import CompiledModel
from skprune.trees.columns import Bins, Column, Combination
from skprune.trees.program import Part, Program
from skprune.trees.steps import Operation, Step, affine, linear
from tests.compile.programs import hard_rows, program_of, random_trees

SHAPES = {
    "many small": {"leaves": [7] * 70},
    "sizes at each boundary": {"leaves": [1, 2, 8, 9, 32, 33, 64, 65, 256, 1], "n_cuts": 400},
    "past a byte of leaves": {"leaves": [257, 3, 1100], "n_cuts": 2000, "n_features": 3},
    "a chain": {"leaves": [300, 70], "chain": True, "n_features": 40},
    "categories": {"leaves": [40] * 6, "coded": (0, 4, 8)},
    "a tree for each class": {"leaves": [12] * 40, "n_scores": 5, "n_features": 17},
    "three values a leaf": {"leaves": [8] * 35, "width": 3},
    "forty values a leaf": {"leaves": [50] * 35, "width": 40},
    "some of the scores": {"leaves": [200] * 5, "width": 11, "n_scores": 20},
    "no split": {"leaves": [1, 1], "n_features": 1},
}


def forced(monkeypatch, for_row, for_block):
    monkeypatch.setattr(plans, "_row_router", lambda splits: (for_row, 1e9))
    monkeypatch.setattr(plans, "_block_router", lambda splits: (for_block, 1.0, 1.0))


def check(program, rows, tolerance=0.0):
    """One row, part of a block and several blocks all give the twin's answer."""
    fast = CompiledModel({"predict": program})
    expected = program.labels(program.predict(rows))
    singly = np.concatenate([fast.predict(row[None]) for row in rows[:100]])
    for found in singly, fast.predict(rows[:13]), fast.predict(np.asfortranarray(rows)):
        np.testing.assert_allclose(found, expected[: len(found)], tolerance, tolerance)
    np.testing.assert_array_equal(fast.predict(rows)[:100], singly)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("routers", [(masks.Masks, slices.Slices), (walk.Walk, walk.Walk)])
@pytest.mark.parametrize("shape", SHAPES)
def test_routers_and_sums_match_to_the_bit(shape, routers, dtype, monkeypatch):
    forced(monkeypatch, *routers)
    rng = np.random.default_rng(0)
    trees = random_trees(rng, **SHAPES[shape])
    check(program_of(trees), hard_rows(rng, trees, 1100, dtype))


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="names x86 CPUs")
@pytest.mark.parametrize(("cpu", "features"), [("haswell", "+avx2"), ("generic", "")])
def test_other_cpus(cpu, features):
    if (32 if features else 0) >= simd.PERMUTE_BYTES:
        pytest.skip("this CPU is no wider")
    target = {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features}
    tests = f"{__file__}::test_routers_and_sums_match_to_the_bit"
    command = [sys.executable, "-m", "pytest", "-qx", "-pno:cacheprovider", tests, "-k", "routers0"]
    done = subprocess.run(command, env=os.environ | target, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("seed", range(25))
def test_random_shapes_with_the_routers_that_they_choose(seed):
    rng = np.random.default_rng(seed)
    n_features = int(rng.integers(1, 30))
    trees = random_trees(
        rng,
        leaves=rng.integers(1, 2 ** rng.integers(1, 10), rng.integers(1, 50)),
        n_features=n_features,
        width=int(rng.choice([1, 1, 3, 10])),
        n_cuts=int(2 ** rng.integers(0, 11)),
        coded=np.flatnonzero(rng.random(n_features) < 0.2),
    )
    trees = replace(trees, average=bool(seed % 2))
    check(program_of(trees), hard_rows(rng, trees, rng.integers(100, 700)))


def test_a_tree_too_large_to_slice_is_walked():
    rng = np.random.default_rng(0)
    trees = random_trees(rng, [2**16 + 1], n_cuts=5)
    check(program_of(trees), hard_rows(rng, trees, 600))


def test_float32_leaves_are_added_in_float32():
    rng = np.random.default_rng(0)
    trees = random_trees(rng, [9] * 50, n_scores=3)
    trees = replace(trees, value=trees.value.astype(np.float32), offset=np.zeros(3))
    check(program_of(trees), hard_rows(rng, trees, 600))


KNOTS = np.array([[-2.0, 0, 0.5, 3], [0, 0, 0.4, 1]])
STEPS = {
    "affine": [affine(np.array([2, -1, 0.5]), np.arange(3), 3)],
    "complement": [linear(np.ones((3, 1))), Step("complement")],
    "exp": [affine(np.array([1, 30, -400]), 0, 3), Step("logistic"), Step("exp")],
    "interpolate": [Step("interpolate", (KNOTS, KNOTS[:, 1:3], KNOTS[:, 2:3]))],
    "linear": [linear(np.arange(33).reshape(3, 11), 1.0)],
    "log": [Step("log")],
    "logistic": [Step("logistic")],
    "logistic32": [affine(20, 0, 3), Step("logistic32")],
    "normalise": [Step("interpolate", (KNOTS,) * 3), Step("normalise")],
    "polynomial": [Step("polynomial", (np.array([2.0, 0, -1, 3]),))],
    "softmax": [affine(np.array([1, 10, 500]), 0, 3), Step("softmax")],
    "softmax32": [Step("softmax32")],
    "vote": [Step("interpolate", (KNOTS,) * 3), Step("vote")],
}


@pytest.mark.parametrize("operation", get_args(Operation))
def test_steps(operation):
    rng = np.random.default_rng(0)
    trees = random_trees(rng, [8] * 6, width=3)
    with np.errstate(under="ignore"):
        check(program_of(trees, STEPS[operation]), hard_rows(rng, trees, 600), 1e-13)


def test_exp_keeps_its_relative_accuracy():
    rng = np.random.default_rng(0)
    trees = random_trees(rng, [200] * 3)
    program, rows = program_of(trees, [affine(90, 0, 1), Step("exp")]), hard_rows(rng, trees, 2000)
    found = CompiledModel({"predict": program}).predict(rows)
    np.testing.assert_allclose(found, program.predict(rows)[:, 0], 1e-15)


def test_weighted_parts_slopes_and_final_steps():
    rng = np.random.default_rng(0)
    slopes = rng.normal(size=(9, 3)) * (np.arange(9) % 2)[:, None]
    parts = (
        Part(random_trees(rng, [20] * 5, width=3), (Step("softmax"),), 1.0, weight=0.3),
        Part(random_trees(rng, [1], width=3), (), 1.0, weight=0.2, slopes=slopes),
        Part(random_trees(rng, [300] * 2), (linear(np.ones((1, 3))),), 1.0, weight=0.5),
    )
    program = Program(parts, None, (Column(),) * 9, steps=(linear(rng.normal(size=(3, 2))),))
    check(program, rng.normal(size=(600, 9)), 1e-13)


def test_derived_features():
    rng = np.random.default_rng(0)
    edges = np.array([-1, 0, 0.5])
    terms = Bins(0, edges, np.arange(5) * 2**61), Bins(2, edges[:1], np.array([7, -(2**62), 1]))
    keys = np.unique((terms[0].values[:, None] + terms[1].values).ravel())[::2]
    combined = Combination(terms, keys, rng.integers(5, size=(len(keys) + 1, 2)))
    derived = Bins(1, edges, np.array([3, 0, 9, 1, 4])), combined
    trees = random_trees(rng, [30] * 8, n_features=6, coded=(3, 4, 5))
    rows = rng.choice([*edges, -3, 0.2, 8, np.nan], (600, 3))
    check(program_of(trees, columns=(Column(),) * 3, derived=derived), rows)
