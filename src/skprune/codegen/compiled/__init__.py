"""Run a Program quickly from Python, with kernels that are the same for every model."""
