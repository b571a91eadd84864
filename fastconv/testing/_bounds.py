"""A call's right result, and how far rounding alone can move each element from it.

The bounds hold for any order of summation, with or without fused multiply-add, in float32 (float64
for float64). docs/testing.md derives them.
"""

import math
from typing import Any, NamedTuple

import numpy as np

import fastconv
from fastconv._core.dtypes import Array, DType, is_float
from fastconv.testing._ops import Call

# Each float's significant bits, and the exponent that `frexp` gives its least normal number.
_FORMATS = {
    "float16": (11, -13),
    "bfloat16": (8, -125),
    "float32": (24, -125),
    "float64": (53, -1021),
}


class Expected(NamedTuple):
    dtype: DType  # of the result
    values: Array  # float64, or exact integers
    tolerance: Array
    indices: Array | None


class _Filter(NamedTuple):
    """An interpolation's weights along one axis."""

    taps: int
    gain: float  # the largest sum of their magnitudes
    slope: float  # the largest sum of their derivatives' magnitudes
    roundings: int  # the error of each, in unit roundoffs; a cubic's terms reach 6 and cancel


_FILTERS = {"bilinear": _Filter(2, 1.0, 2.0, 1), "bicubic": _Filter(4, 1.375, 3.0, 32)}
# Roundings on the way to a coordinate: shifting and scaling it, and folding it for reflection.
_COORDINATE_ROUNDINGS = 8


@np.errstate(all="ignore")
def expect(call: Call) -> Expected:
    """Compute the expected result. fastconv refuses a malformed call here."""
    values, indices = _split(call.evaluate(*call.arrays))
    dtype, family = values.dtype, call.op.family
    if is_float(dtype) or family == "grid_sample":
        values, _ = _split(call.evaluate(*map(_widen, call.arrays)))
    if "max" in family or not (is_float(dtype) or family == "grid_sample"):
        return Expected(dtype, values, np.zeros(values.shape), indices)

    # A float64 expectation errs as much as the result that it judges.
    unit = 2 * 2.0**-53 if dtype == np.float64 else 2.0**-24
    error = _ERRORS[family](call, unit) + np.zeros(values.shape)
    copies = call.options.get("mode") == "nearest"
    if not is_float(dtype):  # an undefined point reads the fill, which is 0
        values = np.nan_to_num(values)
        if copies:
            return Expected(dtype, values, error, None)
        limits = np.iinfo(dtype)
        return Expected(dtype, values.clip(limits.min, limits.max), error + 0.5, None)
    if len(call.arrays) == 3:  # the sum may be stored before the bias is added
        bias = _magnitude(call.arrays[2]).reshape(-1, *[1] * call.op.rank)
        error += _half_ulp(np.abs(values) + bias + error, dtype)
    if not copies:
        error += np.finfo(np.float64 if dtype == np.float64 else np.float32).tiny  # underflow
        error += _half_ulp(np.abs(values) + error, dtype)
    rounded = values.astype(dtype).astype(np.float64)
    finite = np.isfinite(rounded)
    return Expected(dtype, np.where(finite, values, rounded), np.where(finite, error, 0.0), None)


def positions(call: Call) -> Array:
    """Return the pixel coordinates of a `grid_sample` call, as (N, 1, *size, rank)."""
    x, grid = call.arrays
    lengths = np.array(x.shape[:1:-1])
    radius = (lengths - bool(call.options.get("align_corners"))) / 2
    return np.asarray(grid.astype(np.float64)[:, None] * radius + (lengths - 1) / 2)


def _split(result: Any) -> tuple[Array, Array | None]:
    return result if isinstance(result, tuple) else (np.asarray(result), None)


def _widen(array: Array) -> Array:
    return array.astype(np.float64) if is_float(array.dtype) or array.itemsize < 4 else array


def _magnitude(array: Array) -> Array:
    """Leave out NaN and inf: the results that they reach are compared exactly."""
    return np.nan_to_num(np.abs(array.astype(np.float64)), posinf=0)


def _half_ulp(magnitude: Array, dtype: DType) -> Array:
    bits, least = _FORMATS[dtype.name]
    exponent = np.frexp(np.maximum(magnitude, 2.0 ** (least - 1)))[1]
    return np.asarray(np.ldexp(0.5, exponent - bits))


def _growth(roundings: Any, unit: float) -> Any:
    """Bound the relative error of so many roundings in a row."""
    return np.expm1(roundings * unit)


def _products_error(call: Call, unit: float) -> Any:
    terms = call.evaluate(*(np.ones(array.shape) for array in call.arrays))
    return _growth(terms, unit) * call.evaluate(*map(_magnitude, call.arrays))


def _average_error(call: Call, unit: float) -> Any:
    (x,), rank = call.arrays, call.op.rank
    mean = np.abs(call.evaluate(_magnitude(x)))
    if call.op.family == "avg_pool":
        cells = math.prod(call.per_axis("kernel_size", 1).tolist())
    else:
        sizes = zip(x.shape[-rank:], mean.shape[-rank:])
        cells = math.prod(min(length, length // max(size, 1) + 2) for length, size in sizes)
    # Each axis may multiply by a rounded reciprocal of its own.
    return _growth(cells + 2 * rank, unit) * mean


def _affine_error(call: Call, unit: float) -> Any:
    (theta,) = call.arrays
    batch, rank, terms = theta.shape
    rows = _magnitude(theta).sum(-1).reshape(batch, *[1] * rank, rank)  # positions lie within ±1
    return _growth(terms + _COORDINATE_ROUNDINGS, unit) * rows


def _sampling_error(call: Call, unit: float) -> Any:
    x, grid = call.arrays
    rank, lengths = x.ndim - 2, np.array(x.shape[:1:-1])
    mode = call.options.get("mode", "bilinear")
    reflected = call.options.get("padding_mode") == "reflection"
    position = np.nan_to_num(positions(call))
    # Unless it is reflected, a point further out than this reads one value however it is rounded.
    distance = np.abs(position) if reflected else np.minimum(np.abs(position), lengths + 3)
    shift = _COORDINATE_ROUNDINGS * unit * (distance + lengths)

    reach = 2 if mode == "bicubic" else 1
    nearby = getattr(fastconv, f"max_pool{rank}d")(_magnitude(x), 2 * reach + 1, 1, reach)
    padding_mode = "reflection" if reflected else "border"
    aligned = call.options.get("align_corners", False)
    largest = np.nan_to_num(
        fastconv.grid_sample(nearby, _widen(grid), "nearest", padding_mode, aligned)
    )

    if mode == "nearest":  # a point that is all but halfway may fall to either side
        from_tie = np.abs(position % 1 - 0.5)
        return 2 * largest * ((from_tie > 0) & (from_tie <= shift)).any(-1)
    taps, gain, slope, roundings = _FILTERS[mode]
    weights = (slope * shift + taps * roundings * unit).sum(-1) * gain ** (rank - 1)
    return largest * (weights + _growth(taps**rank + rank, unit) * gain**rank)


_ERRORS = {
    "conv": _products_error,
    "conv_transpose": _products_error,
    "matmul": _products_error,
    "avg_pool": _average_error,
    "adaptive_avg_pool": _average_error,
    "grid_sample": _sampling_error,
    "affine_grid": _affine_error,
}
