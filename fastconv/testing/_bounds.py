"""A call's right result, and how far rounding alone can move each element from it.

The bounds hold for any order of summation, with or without fused multiply-add, in float32 (float64
for float64). docs/testing.md derives them.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fastconv._core.dtypes import FLOAT32, Array, DType, is_float
from fastconv.testing import _positions, _sums
from fastconv.testing._floats import FORMATS, growth, half_ulp, least_normal, magnitude, widen
from fastconv.testing._ops import Call

# At high precision, float32 may err by this share of the largest result. Other floats scale with
# their epsilon, but bfloat16's share would pass a result of zeros.
_HIGH_SHARE, _MOST_HIGH_SHARE = 2e-5, 0.2


class Expected(NamedTuple):
    dtype: DType  # of the result
    values: Array  # float64, or exact integers
    tolerance: Array
    indices: Array | None = None
    noise: Array | None = None  # the size of each element's error, if the errors are random
    counting_overhang: Array | None = None  # the values if an average counts `ceil_mode`'s


@np.errstate(all="ignore")
def expect(call: Call, precision: str) -> Expected:
    """Compute the expected result. fastconv refuses a malformed call here."""
    values, indices = _split(call.evaluate(*call.arrays))
    dtype, family = values.dtype, call.op.family
    arrays = call.arrays
    is_bounded = is_float(dtype) or _interpolates(call)
    if is_bounded:
        arrays = tuple(map(widen, arrays))
        values, _ = _split(call.evaluate(*arrays))
    expected = Expected(dtype, values, np.zeros(values.shape), indices)
    if family == "avg_pool" and _has_overhang(call):
        cells = math.prod(call.per_axis("kernel_size", 1).tolist())
        other = call.evaluate(*arrays, divisor_override=cells)
        expected = expected._replace(counting_overhang=other)
    copies = "unpool" in family or ("max" in family and not call.op.is_gradient)
    if copies or not is_bounded:
        return expected

    # A float64 expectation errs as much as the result that it judges.
    unit = 2 * 2.0**-53 if dtype == np.float64 else 2.0**-24
    if family in ("grid_sample", "interpolate") or call.op.name == "affine_grid":
        return _interpolated(call, expected, unit)
    return _summed(call, expected, unit, precision == "high" and call.op.multiplies)


def _split(result: Any) -> tuple[Array, Array | None]:
    return result if isinstance(result, tuple) else (np.asarray(result), None)


def _is_nearest(call: Call) -> bool:
    default = "nearest" if call.op.family == "interpolate" else ""
    return bool(call.options.get("mode", default).startswith("nearest"))


def _interpolates(call: Call) -> bool:
    return call.op.family == "grid_sample" or (
        call.op.family == "interpolate" and not (_is_nearest(call) and call.arrays[0].itemsize > 2)
    )


def _has_overhang(call: Call) -> bool:
    get = call.options.get
    return bool(get("ceil_mode") and get("count_include_pad", True) and not get("divisor_override"))


def _interpolated(call: Call, expected: Expected, unit: float) -> Expected:
    dtype, values = expected[:2]
    if call.op.family == "interpolate":
        error = _positions.resizing_error(call, unit, values.shape)
    else:
        error = {
            "affine_grid": _positions.affine_error,
            "grid_sample": _positions.sampling_error,
            "grad.grid_sample": _positions.sampling_gradient_error,
        }[call.op.name](call, unit)
    error = error + expected.tolerance
    if not is_float(dtype):  # an undefined point reads the fill, which is 0
        values = np.nan_to_num(values)
        if not _is_nearest(call):
            values = values.clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
            # Resizing may round bytes after each pass, or work in fixed point.
            error += 1.5 if call.op.family == "interpolate" and dtype.itemsize == 1 else 0.5
        return Expected(dtype, values, error)
    if call.op.is_gradient or not _is_nearest(call):
        error += _underflow(1, dtype)
        error += half_ulp(np.abs(values) + error, dtype)
    return _with_tolerance(expected, error)


def _summed(call: Call, expected: Expected, unit: float, is_high: bool) -> Expected:
    dtype, size = expected.dtype, magnitude(expected.values)
    if call.op.multiplies and not is_high and _sums.is_exact(call, size, dtype):
        return expected
    sums = _sums_of(call)
    error, noise = growth(sums.roundings, unit) * sums.magnitudes + expected.tolerance, None
    norms = sums.magnitudes / np.sqrt(np.maximum(sums.roundings, 1))  # squares may underflow
    if sums.norms is not None:
        norms = np.fmax(sums.norms, norms)
        # Terms of one sign make partial sums as large as the result.
        noise = unit * np.sqrt(sums.roundings) * np.hypot(norms, size)
    if is_high:
        share = min(_HIGH_SHARE * 2.0 ** (24 - FORMATS[dtype.name][0]), _MOST_HIGH_SHARE)
        largest = max(size.max(initial=0), magnitude(norms).max(initial=0))
        plain = error if noise is None else np.minimum(error, 8 * noise)
        error, noise = np.maximum(share * largest, plain), None

    bias: Any = 0
    rounding = _underflow(sums.roundings, dtype)
    if call.has_bias and not call.op.is_gradient:  # the sum may be stored before the bias is added
        bias = magnitude(call.arrays[2]).reshape(-1, *[1] * call.op.rank)
        rounding = rounding + half_ulp(size + bias + error, dtype)
    rounding = rounding + half_ulp(size + error + rounding, dtype)
    error = error + rounding
    if sums.are_exact and not is_high:
        is_exact = sums.magnitudes < 1 / unit
        fits = expected.values.astype(dtype).astype(np.float64) == expected.values
        fits &= size + bias <= 2.0 ** FORMATS[dtype.name][0]
        error, noise = np.where(is_exact, rounding * ~fits, error), None
    return _with_tolerance(expected, error, None if noise is None else noise + rounding)


def _sums_of(call: Call) -> _sums.Sums:
    if call.op.multiplies:
        return _sums.products(call)
    if call.op.family == "affine_grid":
        return _sums.affine_gradient(call)
    return _sums.pooling_gradient(call) if call.op.is_gradient else _sums.averages(call)


def _underflow(roundings: Any, dtype: DType) -> Any:
    """Each rounding may lose a subnormal's last bit. Instructions for bfloat16 flush them whole."""
    if dtype.name == "bfloat16":
        return least_normal(dtype)
    least = np.finfo(dtype if dtype == np.float64 else FLOAT32).smallest_subnormal
    return np.maximum(roundings, 256) * float(least)


def _with_tolerance(expected: Expected, error: Array, noise: Array | None = None) -> Expected:
    """A value that overflows the result's dtype must be inf."""
    rounded = expected.values.astype(expected.dtype).astype(np.float64)
    finite = np.isfinite(rounded)
    return expected._replace(
        values=np.where(finite, expected.values, rounded),
        tolerance=np.where(finite, error, 0.0),
        noise=None if noise is None else np.asarray(noise),
    )
