"""Making a failing case as small and plain as it can be while it fails in the same way."""

from collections.abc import Callable, Iterator

import numpy as np

from fastconv._core.dtypes import Array, is_float
from fastconv.testing._case import Case
from fastconv.testing._judge import Fault
from fastconv.testing._ops import Call

# A backend may compile a kernel for every shape.
_MOST_CALLS = 200

Run = Callable[[Case], Fault | None]


def shrink(case: Case, fault: Fault, run: Run) -> tuple[Case, Fault]:
    calls = 0
    while True:
        for arrays in _simpler(case._judge.call):
            try:
                simpler = Case(case.op, *arrays, **case.options)._at(case._precision)
            except ValueError:  # the cut left a window too long, or channels that do not divide
                continue
            if simpler.corner != case.corner:
                continue
            if (calls := calls + 1) > _MOST_CALLS:
                return case, fault
            again = run(simpler)
            if again and (again.verdict, again.kind) == (fault.verdict, fault.kind):
                case, fault = simpler, again
                break
        else:
            return case, fault


def _labels(call: Call) -> list[str]:
    """Give a letter to each axis that may be cut. Axes with one letter are cut together."""
    op, first, last = call.op, call.arrays[0], call.arrays[-1]
    if op.is_gradient:  # `dy` would have to follow the result's shape
        return [""] * len(call.arrays)
    if op.family == "matmul":
        a = "ABCDEFmk"[-first.ndim :] if first.ndim > 1 else "k"
        return [a, "ABCDEFkn"[-last.ndim :] if last.ndim > 1 else "k"]
    if op.family == "affine_grid":
        return [""]
    if op.family == "grid_sample":
        return ["ncdhw", "nDHW"[: last.ndim - 1]]
    if op.family == "interpolate":
        return ["ncdhw"]
    planes = "nc"[op.rank - first.ndim :]
    if op.family == "max_unpool":
        return [planes, planes]
    return [planes + "dhw", "coDHW" if op.family == "conv_transpose" else "ocDHW", "o"]


def _simpler(call: Call) -> Iterator[list[Array]]:
    """Yield the arrays with a half or an end cut off one axis, and then with fewer digits."""
    arrays, labels = call.arrays, _labels(call)
    if arrays[0].size == 0:  # small already
        return
    lengths = [dict(zip(letters, array.shape)) for letters, array in zip(labels, arrays)]
    longest = {c: max(own.get(c, 0) for own in lengths) for own in lengths for c in own}
    for halve in (True, False):
        for letter, length in longest.items():
            if length < (2 if halve else 3):
                continue
            keep = length // 2 if halve else length - 1
            for cut in (slice(keep), slice(-keep, None)):
                yield [
                    array[
                        tuple(
                            cut if (c, n) == (letter, length) else slice(None)
                            for c, n in own.items()
                        )
                    ]
                    for array, own in zip(arrays, lengths)
                ]
    for i, array in enumerate(arrays):
        if not is_float(array.dtype):
            continue
        for decimals in (0, 1, 2):
            plain = np.round(array.astype(np.float64), decimals)
            plain = (plain + 0.0).astype(array.dtype)  # turns -0.0 into 0.0
            if plain.tobytes() == array.tobytes():
                break
            yield [*arrays[:i], plain, *arrays[i + 1 :]]
