"""Timing calls within one process."""

import os
import statistics
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import cycle


def time_calls(
    call: Callable[[], object], seconds: float, calls_per_timing: int = 1
) -> list[float]:
    """Time `call` once, and again until `seconds` have passed."""
    times, deadline, calls = [], time.perf_counter() + seconds, range(calls_per_timing)
    while (start := time.perf_counter()) < deadline or not times:
        for _ in calls:
            call()
        times.append((time.perf_counter() - start) / calls_per_timing)
    return times


def alternate(calls: list[Callable[[], object]], rounds: int, seconds: float) -> list[float]:
    """Give each call `rounds` turns, and return the median of its best times."""
    turns = [[min(time_calls(call, seconds)) for call in calls] for _ in range(rounds)]
    return [statistics.median(times) for times in zip(*turns)]


def fastest(calls: list[Callable[[], object]]) -> Callable:
    """Return the quickest of several ways to do one thing."""
    return min(calls, key=lambda call: min(time_calls(call, 0) + time_calls(call, 0.01)))


def spread_threads() -> None:
    """Move the other threads off this one's core, and leave them all free to move again.

    Linux can take a second to part two busy threads, and meanwhile a short call takes a time slice.
    """
    cpus = sorted(os.sched_getaffinity(0)) if sys.platform == "linux" else []
    if len(cpus) < 2:
        return
    others = set(map(int, os.listdir("/proc/self/task"))) - {threading.get_native_id()}
    for thread, cpu in [(0, cpus[0]), *zip(sorted(others), cycle(cpus[1:]))]:
        with suppress(ProcessLookupError):
            if cpu in (allowed := os.sched_getaffinity(thread)):
                os.sched_setaffinity(thread, [cpu])
                os.sched_setaffinity(thread, allowed)
