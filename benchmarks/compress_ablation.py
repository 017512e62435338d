"""What each part of `compress` is worth: test error at 1/300 of a forest's nodes, with it left out.

The arguments and splits are those of `benchmarks.compress_accuracy`.
"""

from contextlib import nullcontext
from unittest.mock import patch

from sklearn.ensemble import RandomForestClassifier

from benchmarks.compress_accuracy import at_share, error, run, split
from skprune._compress import settings
from skprune._compress.teacher import Panel
from skprune.trees.student.refit import Steps
from skprune.trees.student.search import Search

SETS = (
    "large/adult",
    "binary/spambase",
    "binary/optdigits",
    "multiclass/splice",
    "multiclass/pendigits",
)
LEFT_OUT = {
    "nothing": nullcontext(),
    "moves": patch.object(Search, "_moved", lambda self, student: student),
    "joint refit": patch.object(Steps, "refit", lambda self, free=None: None),
    "made-up rows": patch.object(settings, "MADE_UP_ROWS", 10),
    "assistants": patch.object(Panel, "train", lambda self, columns, data: None),
    "polishing": patch.object(settings, "POLISHING_CYCLES", 0),
}


def ablation(name, seed):
    train, test = split(name, seed)
    model, row = RandomForestClassifier(random_state=seed).fit(*train), {}
    for part, without in LEFT_OUT.items():
        with without:
            row[part] = error(at_share(model, train, 300), *test) - error(model, *test)
    return row


if __name__ == "__main__":
    run([ablation], lambda trial: SETS)
