"""What happens inside a contender's process: prepare, check, time."""

import importlib
import math
import statistics
import sys
import time
import tracemalloc
from dataclasses import dataclass
from functools import partial

import numpy as np

from bench.contenders import OTHER
from bench.kinds import Arrays, Fresh, Job, MaxPool, Workload
from bench.kinds.jobs import FRESH_CALLS
from bench.timing import spread_threads, time_calls

SLOW_SECONDS = 0.03  # a call that takes longer gains nothing from warm caches


@dataclass(frozen=True)
class Settings:
    """What all contenders of a race share."""

    threads: int
    rounds: int
    round_seconds: float
    other_checkout: str | None


@dataclass
class Trial:
    """What the first call showed."""

    fault: str | None
    outputs: int
    bytes_moved: int
    seconds: float


def as_tuple(result: np.ndarray | Arrays) -> Arrays:
    return tuple(map(np.asarray, result if isinstance(result, tuple) else (result,)))


def find_fault(workload: Workload, results: Arrays, expected: Arrays) -> str | None:
    """Return what is wrong with the results, if anything."""
    if len(results) != len(expected):
        return f"{len(results)} results, not {len(expected)}"
    if results[0].dtype != workload.result_dtype:
        return f"{results[0].dtype}, not {workload.result_dtype}"
    for position, (result, wanted) in enumerate(zip(results, expected)):
        got = workload.checked(result)
        if not workload.in_layout(result):
            return "not in the workload's layout"
        if got.shape != wanted.shape:
            return f"the checked part has shape {got.shape}, not {wanted.shape}"
        if isinstance(workload, MaxPool) and position == 1:
            got = got % math.prod(workload.shape[2:])  # ONNX counts from the first plane
        if not workload.agrees(got, wanted):
            return f"off by up to {np.abs(got.astype(np.float64) - wanted).max():.3g}"
    return None


class Runner:
    def __init__(self, name: str, settings: Settings) -> None:
        if name.startswith(OTHER):
            sys.path.insert(0, settings.other_checkout)
        self.contender = importlib.import_module(f"bench.contenders.{name.removeprefix(OTHER)}")
        self.settings = settings
        # glibc maps large blocks afresh until it has seen one freed, up to 32 MB. Showing it one
        # now makes a timing independent of the workloads that ran before.
        np.empty(31 << 20, np.uint8)

    def version(self) -> str:
        return self.contender.VERSION

    def prepare(self, workload: Workload, expected: Arrays) -> Trial:
        self.call = self.inputs = None  # frees the last workload's arrays and thread pool
        self.workload = workload
        self.inputs = workload.inputs()  # kept, since a contender may only point at them
        if isinstance(workload, Job):
            self.step = self.contender.step(workload, self.inputs[1:], self.settings.threads)
            self.call = partial(self.step, self.inputs[0])
        else:
            self.call = self.contender.prepare(workload, self.inputs, self.settings.threads)
        start = time.perf_counter()
        result = self.call()
        seconds = time.perf_counter() - start
        results = as_tuple(result)
        fault = find_fault(workload, results, expected)
        return Trial(fault, results[0].size, workload.bytes_moved(self.inputs, results), seconds)

    def scratch(self) -> int:
        """Return the most bytes that a call holds beyond its result."""
        tracemalloc.start()
        try:
            results = as_tuple(self.call())
            return max(tracemalloc.get_traced_memory()[1] - sum(r.nbytes for r in results), 0)
        finally:
            tracemalloc.stop()

    def round(self, number: int) -> float:
        """Return the median time of a call, once caches and thread pools are warm."""
        seconds, calls = self.settings.round_seconds, self.workload.calls_per_timing
        warm_up = time_calls(self.call, seconds / 3, calls)
        spread_threads()
        if isinstance(self.workload, Fresh):
            return statistics.median(self.time_new_shapes(number))
        if warm_up[0] > max(seconds, SLOW_SECONDS):
            return warm_up[0]
        return statistics.median(time_calls(self.call, seconds, calls))

    def time_new_shapes(self, round_number: int) -> list[float]:
        """The shapes are dealt out among the rounds, so that no cache ever sees one twice."""
        rounds = self.settings.rounds
        cuts = range(1 + round_number, 1 + max(FRESH_CALLS, rounds), rounds)
        arrays = (self.workload.shortened(self.inputs[0], cells) for cells in cuts)
        return [time_calls(partial(self.step, x), 0)[0] for x in arrays]
