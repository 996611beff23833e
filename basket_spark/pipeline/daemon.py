"""PySpark's worker daemon, with what every worker would load done once, before it forks.

It also prefers the installed PySpark to the copy in Spark's zip. That has no bytecode, so each
worker would spend a second compiling it.
"""

import gc
import runpy
import sys
from importlib import import_module


def _load_kernels() -> None:
    import numpy as np

    from basket_spark.kernels.rows import group_by

    import_module("basket_spark.inputs.read")
    group_by(np.zeros(1, np.int32), 1)  # Numba sets itself up on the first call
    gc.freeze()


if __name__ == "__main__":
    sys.path.sort(key=lambda entry: entry.endswith((".zip", ".jar")))
    if sys.platform == "linux":  # macOS's system libraries do not all survive a fork
        _load_kernels()
    runpy.run_module("pyspark.daemon", run_name="__main__")
