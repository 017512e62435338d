"""SDP against the other methods, on bagging, AdaBoost and random forests.

python -m benchmarks.study_sdp OUT [--repeats N]
"""

import argparse
from pathlib import Path

from benchmarks.common import data_folder, show
from skprune.search import SDP
from skprune.study import run_study

RIVALS = ["pep", "full", "reduce_error", "kappa", "complementarity", "margin_distance", "drep"]
# "sdp" picks its size as the others do. "sdp_25" keeps a quarter of the pool.
METHODS = {"sdp": SDP(), "sdp_25": SDP(sizes=25)} | {name: name for name in RIVALS}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    for pool in ("bagging", "adaboost", "random_forest"):
        study = run_study(
            data_folder() / "binary",
            args.out / pool,
            repeats=args.repeats,
            methods=METHODS,
            pool=pool,
            learner="pruned_tree",
            n_jobs=args.jobs,
        )
        summary = study.compare(reference="sdp")[["mean", "rank_sum", "wins", "sign_p"]]
        print(f"\n{pool}; wins are those of sdp")
        show(summary.assign(size=study.table("size").mean()).reset_index())


if __name__ == "__main__":
    main()
