import gc
import os

# LightGBM takes every core, and its idle threads spin, which starves the tests beside it.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")


def pytest_collection_finish():
    """Spare the collector from scanning every imported library again and again."""
    gc.freeze()
