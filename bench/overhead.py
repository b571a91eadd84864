"""What fastconv costs before any arithmetic: ``python -m bench.overhead``."""

import os
import statistics
import subprocess
import sys
import tempfile
import timeit

import numpy as np

import fastconv

TIME_IMPORT = """
import time, numpy
start = time.perf_counter()
import fastconv
print(time.perf_counter() - start)
"""


def import_seconds(runs: int = 9) -> float:
    """The median time to import fastconv after NumPy, with bytecode cached as after an install."""
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": ""}
        command = [sys.executable, "-c", TIME_IMPORT]
        times = [float(subprocess.check_output(command, env=environment)) for _ in range(runs + 1)]
    return statistics.median(times[1:])


def main() -> None:
    x, kernel = np.ones((8, 8), np.float32), np.ones((3, 3), np.float32)
    grid = np.zeros((8, 8, 2), np.float32)
    calls = {
        "NumPy's reshape and max": lambda: x.reshape(4, 2, 4, 2).max(axis=(1, 3)),
        "max_pool2d": lambda: fastconv.max_pool2d(x, 2),
        "conv2d": lambda: fastconv.conv2d(x, kernel),
        "grid_sample": lambda: fastconv.grid_sample(x, grid),
        "matmul": lambda: fastconv.matmul(x, x),
    }
    print(f"{'import, after NumPy':<24} {import_seconds() * 1e3:6.1f} ms")
    for name, call in calls.items():
        seconds = statistics.median(timeit.repeat(call, number=1000, repeat=15)) / 1000
        print(f"{name:<24} {seconds * 1e6:6.1f} µs on 8 x 8")


if __name__ == "__main__":
    main()
