"""How many threads a call gets."""

from collections.abc import Callable
from typing import Any, TypeVar

from fastconv._arguments import as_int
from fastconv._isa import host

_Result = TypeVar("_Result")

_MAX_THREADS = 1024
_WORTH_A_TEAM_NS = 12_000  # below this, waking the team costs more than it saves

_chosen: int | None = None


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
    _chosen = None if n is None else as_int(n, "n", minimum=1, maximum=_MAX_THREADS)


def get_num_threads() -> int:
    """Return the number of threads that a large call uses.

    Examples
    --------
    >>> get_num_threads() >= 1
    True
    """
    if not host.openmp_version:
        return 1
    return _chosen or int(host.max_threads())


def team_size(nanoseconds: float, threads: int) -> int:
    """One thread or all of them, since libgomp ends the surplus of a smaller team."""
    return 1 if nanoseconds < _WORTH_A_TEAM_NS else threads


def launch(kernel: Callable[..., _Result], nanoseconds: float, *arguments: Any) -> _Result:
    """Call ``kernel(*arguments, threads)``, given a rough guess at its time on one thread."""
    return kernel(*arguments, 1 if nanoseconds < _WORTH_A_TEAM_NS else get_num_threads())
