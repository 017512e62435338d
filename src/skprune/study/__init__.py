"""Compare pruning methods over data sets, by the protocol of Qian, Yu and Zhou (AAAI 2015)."""

from skprune.study._c45 import C45Classifier
from skprune.study._published import published_table
from skprune.study._results import Study
from skprune.study._run import run_study
from skprune.study._statistics import compare_means, compare_repeats

__all__ = [
    "C45Classifier",
    "Study",
    "compare_means",
    "compare_repeats",
    "published_table",
    "run_study",
]
