"""How many threads a call gets, and a team that survives forks and shortages."""

import os
import threading
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from fastconv._core import process
from fastconv._core.arguments import as_int
from fastconv._core.isa import host

if TYPE_CHECKING:
    from concurrent.futures import Executor

_Result = TypeVar("_Result")

_WORTH_A_TEAM_NS = 12_000  # below this, waking the team costs more than it saves
_WORTH_A_DEPUTY_NS = 200_000  # the same, with a hand-over to another thread and back


class _Team(threading.local):
    """OpenMP keeps one team for each thread that calls it."""

    wanted = 1
    size = 1  # less than wanted if the system had no room for more threads


_team = _Team()
_chosen: int | None = None

# A fork copies only the thread that called it, and libgomp would wait for that thread's team for
# ever. `_before_fork` ends the team in time, unless the fork came before this import: then another
# library may have left one behind, and a deputy thread leads the teams instead.
_orphaned_thread = threading.main_thread().ident if process.was_forked() else None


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
    _chosen = None if n is None else as_int(n, "n", minimum=1, maximum=host.most_threads)


def get_num_threads() -> int:
    """Return the number of threads that a large call uses.

    By default it is OpenMP's number, which ``OMP_NUM_THREADS`` and threadpoolctl set, capped by
    the CPU affinity and the container's CPU quota.

    Examples
    --------
    >>> get_num_threads() >= 1
    True
    """
    if not host.openmp_version:
        return 1
    threads: int = _chosen or min(host.max_threads(), _cpu_quota())
    return threads


@cache
def _cpu_quota() -> int:
    return process.cpu_quota() or int(host.most_threads)


def team_size(nanoseconds: float, threads: int) -> int:
    """One thread or all of them, since libgomp ends the surplus of a smaller team."""
    return 1 if nanoseconds < _WORTH_A_TEAM_NS else threads


def lead(work: Callable[[int], None], nanoseconds: float, threads: int) -> None:
    """Call ``work(size)`` from a thread that can safely lead a team of that size.

    The size is `threads`, unless the system has no room for so many.
    """
    launch(work, max(nanoseconds, _WORTH_A_TEAM_NS), threads=threads)


def launch(
    kernel: Callable[..., _Result], nanoseconds: float, *arguments: Any, threads: int = 0
) -> _Result:
    """Call ``kernel(*arguments, threads)``, given a rough guess at its time on one thread.

    A caller that has asked `get_num_threads` passes the answer, which takes a system call.
    """
    if nanoseconds < _WORTH_A_TEAM_NS or (threads := threads or get_num_threads()) == 1:
        return kernel(*arguments, 1)
    if threading.get_ident() != _orphaned_thread:
        return _lead(kernel, arguments, threads)
    if nanoseconds >= _WORTH_A_DEPUTY_NS and (deputy := _deputy()):
        try:
            call = deputy.submit(_lead, kernel, arguments, threads)
        except RuntimeError:  # Python is shutting down
            pass
        else:
            try:
                return call.result()
            finally:
                call.exception()  # after Ctrl-C too, wait until the kernel has stopped writing
    return kernel(*arguments, 1)


def _lead(kernel: Callable[..., _Result], arguments: tuple[Any, ...], threads: int) -> _Result:
    if _team.wanted != threads or _team.size == 1:  # a shortage may have passed
        _team.size, _team.wanted = host.start_threads(threads), threads
    return kernel(*arguments, _team.size)


@cache
def _deputy() -> "Executor | None":
    """A running thread to hand calls to, if one can be started."""
    try:
        from concurrent.futures import ThreadPoolExecutor  # slow to import, and seldom needed

        deputy = ThreadPoolExecutor(1, "fastconv")
        deputy.submit(int)  # starts the thread
    except RuntimeError:
        return None
    return deputy


def _before_fork() -> None:
    if threading.get_ident() != _orphaned_thread:
        host.stop_threads()
        _team.wanted = _team.size = 1


os.register_at_fork(before=_before_fork, after_in_child=_deputy.cache_clear)
