"""The command's entry point."""

import gc

from skprune.cli import main


def run() -> int:
    # Imports make very many objects that never die, and scanning them takes a fifth of a short job.
    gc.set_threshold(200_000)
    try:
        return main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    raise SystemExit(run())
