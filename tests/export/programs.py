"""Programs drawn at random, with every feature that a writer must handle."""

from dataclasses import replace

import numpy as np

from skprune.trees.columns import Bins, Column, Combination
from skprune.trees.flat import Trees
from skprune.trees.hashing import category_hash
from skprune.trees.program import Part, Program
from skprune.trees.steps import Step, affine, linear

LINKS = ["logistic", "softmax", "share", "shares", "votes", "value", "values", "exp"]
RARE = ["stack", "mix", "isotonic", "temperature", "bent", "labels", "outlier", "platt", "hard"]


def random_trees(rng, n_trees, size, width, n_codes, cuts, dtype, by_column=False):
    """`n_codes` is each feature's number of categories, or 0 for one that is split at `cuts`."""
    left, right, bounds = [], [], [0]
    for _ in range(n_trees):
        open_leaves = [len(left)]
        left.append(-1), right.append(-1)
        for _ in range(rng.integers(size // 2, size + 1) * (rng.random() > 0.05)):
            node = open_leaves.pop(rng.integers(len(open_leaves)))
            left[node], right[node] = len(left), len(left) + 1
            open_leaves += [len(left), len(left) + 1]
            left += [-1, -1]
            right += [-1, -1]
        bounds.append(len(left))
    left, n = np.array(left), len(left)
    feature = rng.integers(len(n_codes), size=n)
    by_set = (left >= 0) & (n_codes[feature] > 0) & (rng.random(n) < 0.8)
    codes = np.arange(n_codes.max())
    sizes = n_codes[feature[by_set], None]
    one = codes == rng.integers(sizes.clip(1))
    kind = rng.integers(3, size=sizes.shape)
    sets = np.choose(kind, [one, ~one, rng.random(one.shape) < 0.5]) & (codes < sizes)
    threshold = np.where(n_codes[feature] > 0, rng.integers(4, size=n), rng.choice(cuts, n))
    given = {
        "bounds": np.array(bounds),
        "member": np.arange(n_trees),
        "column": np.arange(n_trees) % width * by_column,
        "left": left,
        "right": np.array(right),
        "feature": feature,
        "threshold": threshold.astype(dtype).astype(float),
        "missing_left": rng.random(n) < 0.5,
        "value": rng.normal(size=(n, 1 if by_column else width)) / np.sqrt(n_trees),
        "cover": np.ones(n),
        "offset": rng.normal(size=width),
        "n_features": len(n_codes),
        "average": False,
        "link": "identity",
        "input_dtype": dtype,
        "category_set": np.where(by_set, by_set.cumsum() - 1, -1),
        "category_sets": sets,
        "n_categories": n_codes,
    }
    return Trees(**given)


def _inputs(rng, cuts, text, derived):
    n_columns = rng.choice([3, 12, 40, 300])
    words = [
        np.array([f"w{i}" for i in rng.permutation(rng.choice([2, 7, 40]))], object)
        if text and (index == 0 or rng.random() < 3 / n_columns)
        else None
        for index in range(n_columns)
    ]
    n_codes = [0 if own is None else len(own) + 1 for own in words]

    def bins(most):
        column = rng.integers(min(n_columns, 3))
        numeric = np.unique(rng.choice(cuts, 5))
        edges = numeric if words[column] is None else np.arange(len(words[column]), dtype=float)
        return Bins(int(column), edges, rng.integers(most, size=len(edges) + 2))

    lookups = []
    for _ in range(derived * rng.integers(1, 5)):
        if rng.random() < 0.7:
            lookups.append(bins(6))
        else:
            terms = bins(2**63), bins(2**63)
            keys = np.unique(np.add.outer(terms[0].values, terms[1].values))[::2]
            lookups.append(Combination(terms, keys, rng.integers(6, size=(len(keys) + 1, 2))))
        n_codes += [6] * lookups[-1].width
    columns = tuple(Column(f"c{index}", own) for index, own in enumerate(words))
    if text and derived and rng.random() < 0.5:
        first, hashes = columns[0], np.array(list(map(category_hash, words[0])))
        first = Column(first.name, first.categories[hashes.argsort()], hashes=np.sort(hashes))
        columns = first, *columns[1:]
    return columns, tuple(lookups), np.array(n_codes)


def random_program(seed, link=None, dtype=np.float32, plain=None, size=None, cuts=None):
    rng = np.random.default_rng(seed)
    link = link or rng.choice(LINKS if rng.random() < 0.7 else RARE)
    if cuts is None:
        cuts = rng.normal(size=rng.choice([5, 60, 2000])).astype(dtype).astype(float)
        cuts = np.round(cuts * 8) / 8 if rng.random() < 0.3 else cuts
    plain = rng.random() < 0.5 if plain is None else plain
    text, derived = (False, False) if plain else [(1, 0), (1, 0), (0, 1), (1, 1)][rng.integers(4)]
    columns, lookups, n_codes = _inputs(rng, cuts, text, derived)
    k, size = int(rng.choice([3, 4, 6, 13])), size or rng.choice([1, 4, 12, 30, 300])
    on_grid = rng.random() < 0.7

    def part(width, *steps, gain=1.0, **options):
        by_column = rng.random() < 0.25
        n_trees = int(rng.choice([1, 3, 10, 30])) + width * by_column
        trees = random_trees(rng, n_trees, size, width, n_codes, cuts, dtype, by_column)
        if on_grid:
            step = np.abs(trees.value).max() / 100
            trees = replace(trees, value=np.round(trees.value / step) * step)
        return Part(trees, steps, gain, **options)

    def forest(width, *steps, votes=False, gain=1.0):
        trees = random_trees(rng, int(rng.choice([2, 10])), size, k, n_codes, cuts, dtype)
        value = rng.multinomial(1 if votes else 60, np.ones(k) / k, trees.n_nodes)
        value = (value / value[0].sum())[:, :width]
        return Part(replace(trees, value=value, offset=np.zeros(width), average=True), steps, gain)

    logistic, both, softmax = Step("logistic"), Step("complement"), Step("softmax")
    two, many, rest = np.array(["no", "yes"]), np.arange(k), {}
    match link:
        case "logistic":
            parts, classes = [part(1, logistic, both, gain=0.25)], two
            rest = {"threshold": rng.choice([None, 0.3]), "positive": int(rng.integers(2))}
        case "softmax":
            parts, classes = [part(k, softmax, gain=0.5)], many
        case "share":
            parts, classes = [forest(1, both, votes=on_grid)], two
        case "shares" | "votes":
            parts, classes = [forest(k, votes=link == "votes")], many
        case "value" | "values":
            parts, classes = [part(1 if link == "value" else k)], None
        case "exp":
            parts, classes = [part(1, Step("exp"), tolerance=1e-7)], None
        case "stack":
            slopes = np.zeros((len(columns), 2))
            slopes[-1] = columns[-1].categories is None
            parts = [
                part(k, softmax, linear(rng.normal(size=(k, k))), gain=4),
                part(2, logistic, linear(rng.normal(size=(2, k)), 1), gain=4, slopes=slopes),
            ]
            classes, rest = many, {"steps": (softmax,)}
        case "mix":
            parts, classes = [part(k, softmax, weight=0.25) for _ in range(4)], many
        case "hard":
            parts = [part(k, Step("vote"), gain=np.inf, weight=0.5) for _ in range(2)]
            classes = many
        case "isotonic":
            knots = (np.sort(rng.random((2, 9))),) * k
            steps = Step("softmax32"), Step("interpolate", knots), Step("normalise")
            parts, classes = [part(k, *steps, gain=np.inf)], many
        case "temperature":
            parts, classes = [forest(k, Step("log"), affine(2, 0, k), softmax, gain=1e4)], many
        case "platt":
            steps = affine(rng.random(k), rng.random(k), k), logistic, Step("normalise")
            parts, classes = [forest(k, *steps)], many
        case "bent":
            bend = Step("polynomial", (np.array([-1e-3, 1, 0]),))
            parts, classes = [part(k, bend, softmax)], many
        case "labels":
            parts, classes = [part(k, logistic)], np.tile([0, 1], (k, 1))
        case "outlier":
            parts, classes = [part(1, Step("exp"), affine(-1, 1, 1), gain=1e3)], np.array([-1, 1])
            rest = {"threshold": 0.0}
    return Program(tuple(parts), classes, columns, lookups, **rest)


def random_rows(program, n_rows, seed=0):
    """Encoded rows: on thresholds and beside them, with gaps and unseen categories."""
    rng, dtype = np.random.default_rng(seed), program.input_dtype
    cuts = np.hstack([part.trees.threshold for part in program.parts]).astype(dtype)
    rows = rng.choice(cuts, (n_rows, program.n_features))
    rows = np.where(rng.random(rows.shape) < 0.5, rows, np.nextafter(rows, dtype(np.inf)))
    for index, column in enumerate(program.columns):
        if column.categories is not None:
            rows[:, index] = rng.integers(len(column.categories) + 1, size=n_rows)
    gaps = rng.random(rows.shape) < 0.1
    gaps[:, np.hstack([part.sloped for part in program.parts])] = False
    return np.where(gaps, np.nan, rows)
