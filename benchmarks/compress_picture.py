"""Draw the README's picture: test error against size, beside a retrained LightGBM."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.ensemble import RandomForestClassifier

import skprune
from benchmarks.compress_accuracy import SEEDS, error, retrained, split
from skprune.models import count_nodes

SETS = {"binary/spambase": "spambase, 2 classes", "multiclass/pendigits": "pendigits, 10 classes"}
SIZES = 60, 120, 250, 500, 1000


def curves(name, seed):
    train, test = split(name, seed)
    model = RandomForestClassifier(random_state=seed).fit(*train)
    result = skprune.compress(model, *train, max_nodes=SIZES[-1])
    ours = [error(result.at(max_nodes=nodes).model, *test) for nodes in SIZES]
    theirs = [error(retrained(train, nodes), *test) for nodes in SIZES]
    return [*ours, *theirs, error(model, *test), count_nodes(model)]


if __name__ == "__main__":
    figure, axes = plt.subplots(1, 2, figsize=(9, 3.3), layout="constrained")
    for ax, (name, title) in zip(axes, SETS.items(), strict=True):
        *errors, full, nodes = np.mean([curves(name, seed) for seed in SEEDS], axis=0)
        ax.plot(SIZES, errors[: len(SIZES)], "o-", label="skprune.compress")
        ax.plot(SIZES, errors[len(SIZES) :], "s-", label="LightGBM, retrained")
        ax.axhline(full, color="black", linestyle="--", label=f"the forest: {nodes:,.0f} nodes")
        ax.set(xscale="log", title=title, xlabel="most nodes", ylabel="test error, %", ylim=0)
        ax.set_xticks(SIZES, map(str, SIZES))
        ax.minorticks_off()
        ax.spines[["top", "right"]].set_visible(False)
        ax.legend(frameon=False)
    figure.savefig(Path(__file__).parents[1] / "docs/images/accuracy.png", dpi=100)
