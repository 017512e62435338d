import gc
import os

import numpy as np
import pytest

# LightGBM takes every core, and its idle threads spin, which starves the tests beside it.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup():
    """A model that a test leaves unseeded draws from here, so that a failure repeats."""
    np.random.seed(0)  # noqa: NPY002


def pytest_collection_finish():
    """Spare the collector from scanning every imported library again and again."""
    gc.freeze()
