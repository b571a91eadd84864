"""Running cases in turn, and again, to find the faults that one call cannot show."""

import time
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fastconv._core.dtypes import Array, is_float
from fastconv.testing._case import Case
from fastconv.testing._draw import REPEATED, VAST
from fastconv.testing._judge import Fault, Judge
from fastconv.testing._memory import duplicate
from fastconv.testing._ops import Call

STATE = "state"  # the kind of these faults

_LARGE = 50_000  # elements, with which a kernel uses all its threads
# The most repeats and the most seconds: for one case of each operation, and for other large ones.
_MANY_REPEATS, _FEW_REPEATS = (400, 2.0), (8, 0.01)

_HARMLESS = (NotImplementedError, TypeError, ValueError)  # these come before a kernel is launched

Outcome = tuple[int, Fault | None]


def trials(
    cases: list[Case], function: Callable[..., Any], first: int = 0, *, is_isolated: bool = False
) -> Iterator[Outcome]:
    """Yield each case's number and fault, and again if a later call spoils its result.

    An isolated run ends at an exception: after a bad address, a GPU's context fails every call.
    """
    kept: list[tuple[int, Any, int]] = []
    for number in range(first, len(cases)):
        judge = cases[number]._judge
        given = [duplicate(array) for array in judge.call.arrays]
        result, fault = judge.attempt(function, given)
        if not fault:
            if any(np.may_share_memory(a, b) for a in _arrays_of(result) for b in given):
                result = tuple(array.copy() for array in _arrays_of(result))  # those are reused
            kept.append((number, result, _digest(result)))
            fault = _call_again(cases[number], function, given, kept[-1][2])
        yield number, fault
        if is_isolated and fault and fault.error and not isinstance(fault.error, _HARMLESS):
            break
    for number, result, digest in kept:
        if _digest(result) != digest:
            yield number, Fault("wrong", STATE, "its result was right, but a later call changed it")


def _call_again(
    case: Case, function: Callable[..., Any], given: list[Array], digest: int
) -> Fault | None:
    if case.id.endswith(VAST):  # it would take seconds, and show no more than other large cases
        return None
    judge = case._judge
    is_large = judge.expected.values.size + sum(array.size for array in given) >= _LARGE
    repeats, seconds = _FEW_REPEATS if is_large else (1, 0)
    if case.id.endswith(REPEATED):
        repeats, seconds = _MANY_REPEATS
    deadline = time.monotonic() + seconds
    for turn in range(repeats):
        result, fault = judge.invoke(function, given)
        if not fault and _digest(result) != digest:  # another order of summation is no fault
            fault = judge.compare(result)
        if fault and fault.verdict == "wrong":
            return fault._replace(kind=STATE, message=f"in call {turn + 2}: {fault.message}")
        if time.monotonic() > deadline:
            break
    if judge.corners:
        return None

    # This shows a cache that knows its arrays by their address or their shape.
    other = _with_other_values(judge.call)
    for array, values in zip(given, other.arrays):
        array[...] = values
    result, fault = judge.invoke(function, given)
    if not fault and not _is_near(result, other.evaluate(*other.arrays)):
        fault = Judge.of(other, case._precision).compare(result)
    if fault and fault.verdict == "wrong":
        message = f"with new values in the same arrays: {fault.message}"
        return fault._replace(kind=STATE, message=message)
    return None


def _with_other_values(call: Call) -> Call:
    if call.op.name.startswith("max_unpool"):  # values with one index must stay equal
        x, indices = call.arrays
        return call._replace(arrays=(-x if is_float(x.dtype) else ~x, indices.copy()))
    named = zip(call.op.arrays, call.arrays)
    arrays = [a.copy() if name == "indices" else np.flip(a).copy() for name, a in named]
    return call._replace(arrays=tuple(arrays))


@np.errstate(all="ignore")
def _is_near(result: Any, wanted: Any) -> bool:
    """Stale values are far off, so most results can be spared the time of a judge."""
    got, right = _arrays_of(result), _arrays_of(wanted)
    return [(a.shape, a.dtype) for a in got] == [(b.shape, b.dtype) for b in right] and all(
        np.array_equal(a, b) or (is_float(b.dtype) and abs(a - b).max() < abs(b).max() / 256)
        for a, b in zip(got, right)
    )


def _arrays_of(result: Any) -> list[Array]:
    return [np.asarray(part) for part in (result if isinstance(result, tuple | list) else [result])]


def _digest(result: Any) -> int:
    digest = 0
    for array in _arrays_of(result):
        digest = zlib.crc32(f"{array.shape} {array.strides} {array.dtype.str}".encode(), digest)
        digest = zlib.crc32(array.ravel("K").tobytes(), digest)
    return digest
