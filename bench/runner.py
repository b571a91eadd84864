"""What happens inside a contender's process: prepare, check, time."""

import importlib
import math
import statistics
import time
import tracemalloc
from dataclasses import dataclass

import numpy as np

from bench.kinds import Arrays, MaxPool, Workload

WARM_UP_SECONDS = 0.01
ROUND_SECONDS = 0.03


@dataclass
class Trial:
    """What one untimed call showed."""

    fault: str | None
    outputs: int
    bytes_moved: int


def as_tuple(result: np.ndarray | Arrays) -> Arrays:
    return result if isinstance(result, tuple) else (result,)


def find_fault(workload: Workload, results: Arrays, expected: Arrays) -> str | None:
    """Return what is wrong with the results, if anything."""
    if len(results) != len(expected):
        return f"{len(results)} results, not {len(expected)}"
    if results[0].dtype != workload.result_dtype:
        return f"{results[0].dtype}, not {workload.result_dtype}"
    for position, (result, wanted) in enumerate(zip(results, expected)):
        got = workload.checked(result)
        if not result.flags.c_contiguous:
            return "not in the workload's layout"
        if got.shape != wanted.shape:
            return f"the checked part has shape {got.shape}, not {wanted.shape}"
        if isinstance(workload, MaxPool) and position == 1:
            got = got % math.prod(workload.shape[2:])  # ONNX counts from the first plane
        if not workload.agrees(got, wanted):
            return f"off by up to {np.abs(got.astype(np.float64) - wanted).max():.3g}"
    return None


class Runner:
    def __init__(self, name: str, threads: int) -> None:
        self.contender = importlib.import_module(f"bench.contenders.{name}")
        self.threads = threads
        # glibc maps large blocks afresh until it has seen one freed, up to 32 MB. Showing it one
        # now makes a timing independent of the workloads that ran before.
        np.empty(31 << 20, np.uint8)

    def version(self) -> str:
        return self.contender.VERSION

    def prepare(self, workload: Workload, expected: Arrays) -> Trial:
        self.call = None  # frees the last workload's arrays and thread pool
        self.inputs = workload.inputs()  # kept, since a contender may only point at them
        self.call = self.contender.prepare(workload, self.inputs, self.threads)
        results = as_tuple(self.call())
        bytes_moved = sum(array.nbytes for array in self.inputs + results)
        return Trial(find_fault(workload, results, expected), results[0].size, bytes_moved)

    def scratch(self) -> int:
        """Return the most bytes that a call holds beyond its result."""
        tracemalloc.start()
        try:
            results = as_tuple(self.call())
            return max(tracemalloc.get_traced_memory()[1] - sum(r.nbytes for r in results), 0)
        finally:
            tracemalloc.stop()

    def times(self, seconds: float) -> list[float]:
        times, deadline = [], time.perf_counter() + seconds
        while (start := time.perf_counter()) < deadline or not times:
            self.call()
            times.append(time.perf_counter() - start)
        return times

    def round(self) -> float:
        """Return the median time of a call, once caches and thread pools are warm."""
        warm_up = self.times(WARM_UP_SECONDS)
        if warm_up[0] > ROUND_SECONDS:  # so slow that warmth makes no difference
            return warm_up[0]
        return statistics.median(self.times(ROUND_SECONDS))
