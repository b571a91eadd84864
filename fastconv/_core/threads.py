"""How many threads a call gets, and a team that survives forks and shortages."""

import _thread
import atexit
import sys
import threading
from collections.abc import Callable
from functools import cache, lru_cache
from queue import SimpleQueue
from typing import Any

from fastconv._core import openmp, process  # type: ignore[attr-defined]
from fastconv._core.arguments import as_int

_WORTH_A_DEPUTY_NS = 200_000  # a shorter call loses by the hand-over to another thread and back

_chosen: int | None = None

openmp.watch_forks(process.was_forked())


def set_num_threads(n: int | None) -> None:
    """Set the number of threads for every later call in this process.

    Parameters
    ----------
    n : int or None
        It may exceed the number of cores. None restores the default.

    Examples
    --------
    >>> set_num_threads(1)
    >>> get_num_threads()
    1
    >>> set_num_threads(None)
    """
    global _chosen
    _chosen = None if n is None else as_int(n, "n", minimum=1, maximum=openmp.most_threads)


def get_num_threads() -> int:
    """Return the number of threads that a large call uses.

    By default it is OpenMP's number, which ``OMP_NUM_THREADS`` and threadpoolctl set, capped by
    the CPU affinity and the container's CPU quota. It never exceeds ``OMP_THREAD_LIMIT``.

    Examples
    --------
    >>> get_num_threads() >= 1
    True
    """
    threads: int = min(_chosen or min(openmp.default_threads(), _cpu_quota()), openmp.thread_limit)
    return threads


@cache
def _cpu_quota() -> int:
    return process.cpu_quota() or int(openmp.most_threads)


def lead(work: Callable[[int], None], nanoseconds: float, threads: int) -> None:
    """Call ``work(size)`` from a thread that can safely lead a team of that size.

    The size is `threads`, unless the system has no room for so many. After some forks the calling
    thread cannot lead one, as `openmp.pyx` explains, and a deputy thread does.
    """
    if not openmp.is_orphan():
        work(openmp.start_team(threads))
    elif nanoseconds >= _WORTH_A_DEPUTY_NS and (deputy := _running_deputy()):
        deputy.run(lambda: work(openmp.start_team(threads)))
    else:
        work(1)


class _Deputy:
    """A thread that makes calls for another.

    `threading` does not know of it: at exit, the child of a fork from C would wait for it for ever.
    """

    def __init__(self) -> None:
        self._requests: SimpleQueue[tuple[Any, ...]] = SimpleQueue()
        _thread.start_new_thread(self._serve, ())

    def run(self, call: Callable[[], None]) -> None:
        errors: list[BaseException] = []
        done = threading.Event()
        self._requests.put((call, errors, done))
        try:
            done.wait()
        finally:
            done.wait()  # after Ctrl-C too, until the kernel has stopped writing
        if errors:
            raise errors.pop()

    def _serve(self) -> None:
        while True:
            self._answer(*self._requests.get())

    @staticmethod
    def _answer(call: Callable[[], None], errors: list[BaseException], done: Any) -> None:
        try:
            call()
        except BaseException as error:
            errors.append(error)
        done.set()


@lru_cache(maxsize=1)
def _deputy_since(fork: int) -> _Deputy:
    return _Deputy()


def _running_deputy() -> _Deputy | None:
    try:
        return None if sys.is_finalizing() else _deputy_since(openmp.count_forks())
    except RuntimeError:  # no thread can be started
        return None


@atexit.register
def _end_team_of_a_child() -> None:
    """At exit PyTorch joins threads that a fork left behind, whose handles may now be a team's."""
    if openmp.count_forks():
        openmp.end_team()
