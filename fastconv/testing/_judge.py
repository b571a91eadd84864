"""Running a backend on one call, and the verdict on what it did."""

import inspect
import re
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastconv._core.dtypes import Array, is_float
from fastconv.testing._bounds import Expected
from fastconv.testing._corners import Corner
from fastconv.testing._ops import Call


class Fault(NamedTuple):
    verdict: str  # "wrong", "differs" or "unsupported"
    kind: str  # what went wrong, in words that stay the same while a case shrinks
    message: str
    error: Exception | None = None


class Judge(NamedTuple):
    call: Call
    expected: Expected
    corners: list[Corner]

    def run(self, function: Callable[..., Any]) -> Fault | None:
        """Call `function` on copies of the arrays, and judge all that it did."""
        op, arrays, options = self.call
        if self._has_bias and _third_parameter(function) in op.options:
            return Fault("unsupported", "bias", "has no parameter for the bias")
        given = [array.copy("K") for array in arrays]
        try:
            # A test suite that turns warnings into errors must get the same verdicts.
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                result = function(*given, **options)
        except Exception as error:
            kind = f"raised {type(error).__name__}"
            message = f"{kind}: {error}".splitlines()[0].rstrip(": ")
            if isinstance(error, TypeError) and re.search(r"missing \d+ required", message):
                message += "; a case leaves out what has torch's default"
            return Fault("unsupported" if self._declines(error) else "wrong", kind, message, error)
        for name, before, after in zip(op.arrays, arrays, given):
            if before.tobytes() != after.tobytes():
                return Fault("wrong", "input", f"wrote into its input {name}")
        return self.compare(result)

    def compare(self, result: Any) -> Fault | None:
        dtype, values, tolerance, indices = self.expected
        if indices is None:
            return self._compare("result", result, dtype, values, tolerance)
        if not (isinstance(result, tuple | list) and len(result) == 2):
            return Fault(
                "wrong", "type", f"returned {type(result).__name__}, not (values, indices)"
            )
        faults = [
            self._compare("result", result[0], dtype, values, tolerance),
            self._compare("index", result[1], indices.dtype, indices, tolerance),
        ]
        return max(filter(None, faults), key=lambda fault: fault.verdict == "wrong", default=None)

    @property
    def _has_bias(self) -> bool:
        return len(self.call.arrays) == 3

    @property
    def _rounds(self) -> bool:
        """Tell whether fractions are rounded to integers, which libraries do in several ways."""
        op, _, options = self.call
        interpolates = op.name == "grid_sample" and options.get("mode") != "nearest"
        return not is_float(self.expected.dtype) and ("avg" in op.name or interpolates)

    def _declines(self, error: Exception) -> bool:
        op, arrays, options = self.call
        mixed = op.family != "max_unpool" and len({array.dtype for array in arrays}) > 1
        if isinstance(error, NotImplementedError) or self.corners or mixed or self._rounds:
            return True
        # Python's words for a function that has no parameter for an option, or for the bias.
        lacks = [f"unexpected keyword argument '{name}'" for name in options]
        lacks += ["positional arguments but"] * self._has_bias
        return isinstance(error, TypeError) and any(words in str(error) for words in lacks)

    @np.errstate(all="ignore")
    def _compare(
        self, name: str, result: Any, dtype: Any, wanted: Array, tolerance: Array
    ) -> Fault | None:
        if not isinstance(result, np.ndarray | np.generic):
            return Fault("wrong", "type", f"{name} is a {type(result).__name__}, not a NumPy array")
        got = np.asarray(result)
        if got.shape != wanted.shape:
            message = f"{name} has shape {got.shape}, expected {wanted.shape}"
            return _fault("shape", message, [c.name for c in self.corners if c.disputed_shape])
        if got.dtype.name != dtype.name:
            message = f"{name} has dtype {got.dtype}, expected {dtype}"
            integers = self.call.op.name == "matmul" and {got.dtype.kind, dtype.kind} <= {"i", "u"}
            narrow = integers and self.call.arrays[0].itemsize < 4
            wraps = narrow and np.array_equal(got, wanted.astype(got.dtype))
            return _fault("dtype", message, ["the dtype of a narrow integer product"] * wraps)

        wide = got.astype(wanted.dtype)
        same = (wide == wanted) | (np.isnan(wide) & np.isnan(wanted))
        if same.all():
            return None
        # Python integers neither wrap nor round.
        exact = np.float64 if is_float(wanted.dtype) else object
        distance = np.asarray(np.abs(wide.astype(exact) - wanted.astype(exact)), np.float64)
        off = ~(same | (distance <= tolerance))
        if not off.any():
            return None

        disputes = {"rounding to an integer": distance <= 1} if self._rounds else {}
        for corner in self.corners:
            if corner.disputed is not None:
                disputes[corner.name] = np.broadcast_to(corner.disputed, off.shape)
        undisputed = off & ~np.any(list(disputes.values()), axis=0)
        shown = undisputed if undisputed.any() else off
        excess = np.where(shown, np.nan_to_num(distance - tolerance, nan=np.inf), -1)
        worst = np.unravel_index(excess.argmax(), off.shape)
        margin = f" +- {tolerance[worst]:.2g}" if tolerance[worst] else ""
        message = (
            f"{name}[{', '.join(map(str, worst)) or '()'}] is {_number(got[worst])}, "
            f"expected {_number(wanted[worst], dtype)}{margin} ({off.sum()} of {off.size} are off)"
        )
        return _fault("values", message, [name for name, mask in disputes.items() if mask[worst]])


def _third_parameter(function: Callable[..., Any]) -> str | None:
    try:
        return list(inspect.signature(function).parameters)[2]
    except (ValueError, IndexError):  # a compiled function may have no signature
        return None


def _number(value: Any, dtype: Any = None) -> str:
    """Write a scalar with enough digits to tell it from its neighbours in `dtype`."""
    dtype = value.dtype if dtype is None else dtype
    if not is_float(value.dtype):
        return str(value)
    return f"{float(value):.{ {4: 9, 8: 17}.get(dtype.itemsize, 5) }g}"


def _fault(kind: str, message: str, corners: list[str]) -> Fault:
    if corners:
        return Fault("differs", corners[0], f"{corners[0]}: {message}")
    return Fault("wrong", kind, message)
