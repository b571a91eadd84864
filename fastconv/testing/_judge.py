"""Running a backend on one call, and the verdict on what it did."""

import inspect
import math
import re
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastconv._core.dtypes import Array, is_float
from fastconv.testing._bounds import Expected, expect
from fastconv.testing._corners import Corner, corners
from fastconv.testing._memory import duplicate, owner
from fastconv.testing._ops import Call

# Errors over their noise have a root mean square of about 0.3 in float32 sums of any order, and of
# 27 or more with TF32.
MOST_RMS = 3.0

# What a backend may do otherwise than fastconv, and only differ.
ROUNDING = "rounding to an integer"
NARROW_PRODUCT = "the dtype of a narrow integer product"
INT32_INDICES = "int32 indices"
OVERHANG = "an average that counts ceil_mode's overhang"

# No one raises these to refuse an argument.
_MISTAKES = (
    ArithmeticError,
    AttributeError,
    ImportError,
    LookupError,
    MemoryError,
    NameError,
    OSError,
    RecursionError,
    StopIteration,
    SyntaxError,
)


class Fault(NamedTuple):
    verdict: str  # "wrong", "differs" or "unsupported"
    kind: str  # what went wrong, in words that stay the same while a case shrinks
    message: str
    error: Exception | None = None
    may_refuse_dtypes: bool = False  # it counts as unsupported for no other reason


class Judge(NamedTuple):
    call: Call
    expected: Expected
    corners: list[Corner]

    @classmethod
    def of(cls, call: Call, precision: str) -> "Judge":
        expected = expect(call, precision)
        return cls(call, expected, corners(call, expected, precision))

    def run(self, function: Callable[..., Any]) -> Fault | None:
        """Call `function` on copies of the arrays, and judge all that it did."""
        return self.attempt(function, [duplicate(array) for array in self.call.arrays])[1]

    def attempt(self, function: Callable[..., Any], given: list[Array]) -> tuple[Any, Fault | None]:
        """Return the result too. `given` holds the call's values."""
        op, arrays, _ = self.call
        if self.call.has_bias and _parameter(function, len(arrays) - 1) in op.options:
            return None, Fault("unsupported", "bias", "has no parameter for the bias")
        before = [owner(array).tobytes("A") for array in given]
        result, fault = self.invoke(function, given)
        for name, content, array in zip(op.arrays, before, given):
            if not fault and content != owner(array).tobytes("A"):
                fault = Fault("wrong", "input", f"wrote into its input {name}")
        return result, fault or self.compare(result)

    def invoke(self, function: Callable[..., Any], given: list[Array]) -> tuple[Any, Fault | None]:
        try:
            # A test suite that turns warnings into errors must get the same verdicts.
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return function(*given, **self.call.options), None
        except Exception as error:
            kind = f"raised {type(error).__name__}"
            message = f"{kind}: {error}".splitlines()[0].rstrip(": ")
            if isinstance(error, TypeError) and re.search(r"missing \d+ required", message):
                message += "; a case leaves out what has torch's default"
            if self._declines(error):
                return None, Fault("unsupported", kind, message, error)
            if self._has_rare_dtypes and not isinstance(error, _MISTAKES):
                return None, Fault("unsupported", kind, message, error, may_refuse_dtypes=True)
            return None, Fault("wrong", kind, message, error)

    def compare(self, result: Any) -> Fault | None:
        dtype, values, _, indices = self.expected[:4]
        if indices is None:
            return self._compare("result", result, dtype, values)
        if not (isinstance(result, tuple | list) and len(result) == 2):
            return Fault(
                "wrong", "type", f"returned {type(result).__name__}, not (values, indices)"
            )
        return _worst(
            self._compare("result", result[0], dtype, values),
            self._compare("index", result[1], indices.dtype, indices),
        )

    @property
    def allowances(self) -> list[str]:
        op, arrays, options = self.call
        is_integer = not is_float(self.expected.dtype)
        mode = options.get("mode", "bilinear" if op.name == "grid_sample" else "nearest")
        applies = {
            ROUNDING: is_integer and ("avg" in op.name or not mode.startswith("nearest")),
            NARROW_PRODUCT: is_integer and op.name == "matmul" and arrays[0].itemsize < 4,
            INT32_INDICES: self.expected.indices is not None,
            OVERHANG: self.expected.counting_overhang is not None,
        }
        return [name for name in applies if applies[name]]

    @property
    def _has_rare_dtypes(self) -> bool:
        op, arrays, _ = self.call
        mixed = op.family != "max_unpool" and len({array.dtype for array in arrays}) > 1
        return mixed or ROUNDING in self.allowances

    def _declines(self, error: Exception) -> bool:
        if isinstance(error, NotImplementedError):
            return True
        if not isinstance(error, TypeError):
            return bool(self.corners) and not isinstance(error, _MISTAKES)
        # Python's words for a function that has no parameter for an option, or for the bias.
        lacks = [f"unexpected keyword argument '{name}'" for name in self.call.options]
        lacks += ["positional arguments but"] * self.call.has_bias
        return any(words in str(error) for words in lacks)

    @np.errstate(all="ignore")
    def _compare(self, name: str, result: Any, dtype: Any, wanted: Array) -> Fault | None:
        if not isinstance(result, np.ndarray | np.generic):
            return Fault("wrong", "type", f"{name} is a {type(result).__name__}, not a NumPy array")
        got = np.asarray(result)
        if got.shape != wanted.shape:
            message = f"{name} has shape {got.shape}, expected {wanted.shape}"
            return _fault("shape", message, [c.name for c in self.corners if c.disputed_shape])
        if got.dtype.name == dtype.name:
            return self._compare_values(name, got, dtype, wanted)
        message = f"{name} has dtype {got.dtype}, expected {dtype}"
        if name == "index" and got.dtype.name == "int32":
            differs = _fault("dtype", message, [INT32_INDICES])
            return _worst(differs, self._compare_values(name, got, dtype, wanted))
        narrow = NARROW_PRODUCT in self.allowances and got.dtype.kind in "iu"
        wraps = narrow and np.array_equal(got, wanted.astype(got.dtype))
        return _fault("dtype", message, [NARROW_PRODUCT] * wraps)

    def _compare_values(self, name: str, got: Array, dtype: Any, wanted: Array) -> Fault | None:
        wide, tolerance = got.astype(wanted.dtype), self.expected.tolerance
        same = (wide == wanted) | (np.isnan(wide) & np.isnan(wanted))
        if same.all():
            return None
        distance = _distance(wide, wanted)
        off = ~(same | (distance <= tolerance))
        if not off.any():
            return self._compare_rounding(name, wide) or self._compare_noise(name, distance, ~same)

        disputes = self._disputes(wide, distance)
        if name == "index":  # whichever cell of its window a library picks, it lies in the plane
            cells = math.prod(self.call.arrays[0].shape[-self.call.op.rank :])
            is_possible = (wide < cells) | (wanted < 0)
            disputes = {corner: mask & is_possible for corner, mask in disputes.items()}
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

    def _disputes(self, wide: Array, distance: Array) -> dict[str, Array]:
        """Map each difference between libraries to the elements that it would explain."""
        rounds = ROUNDING in self.allowances
        disputes = {ROUNDING: distance <= 1} if rounds else {}
        if (other := self.expected.counting_overhang) is not None:
            disputes[OVERHANG] = _distance(wide, other) <= self.expected.tolerance + rounds
        for corner in self.corners:
            if corner.disputed is not None:
                disputes[corner.name] = np.broadcast_to(corner.disputed, wide.shape)
        return disputes

    def _compare_rounding(self, name: str, wide: Array) -> Fault | None:
        """Bytes that are resized may each be off by 1, which would hide that all are cut short."""
        if ROUNDING not in self.allowances:
            return None
        values = self.expected.values
        rounds_up = (values > 0) & (abs(values % 1 - 0.85) < 0.1)
        if rounds_up.sum() < 100 or (wide < values)[rounds_up].mean() < 0.9:
            return None
        return _fault("values", f"{name} is truncated, not rounded", [ROUNDING])

    def _compare_noise(self, name: str, distance: Array, inexact: Array) -> Fault | None:
        """Errors that all lie within the worst case may still be too large to be rounding."""
        if self.expected.noise is None:
            return None
        ratios = np.where(inexact, distance / self.expected.noise, 0)
        if (rms := float(np.sqrt(np.mean(ratios**2)))) <= MOST_RMS:
            return None
        message = f"{name} errs by {rms:.3g} times the rounding noise, where {MOST_RMS:g} may pass"
        return Fault("wrong", "noise", message)


def _distance(a: Array, b: Array) -> Array:
    if is_float(b.dtype):
        return np.asarray(np.abs(a - b))
    high, low = np.maximum(a, b).astype(np.uint64), np.minimum(a, b).astype(np.uint64)
    return np.asarray(high - low, np.float64)  # which neither wraps nor rounds to 0


def _worst(*faults: Fault | None) -> Fault | None:
    return max(filter(None, faults), key=lambda fault: fault.verdict == "wrong", default=None)


def _parameter(function: Callable[..., Any], position: int) -> str | None:
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # a compiled function may have no signature
        return None
    takes_any = any(parameter.kind is parameter.VAR_POSITIONAL for parameter in parameters)
    return None if takes_any or position >= len(parameters) else parameters[position].name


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
