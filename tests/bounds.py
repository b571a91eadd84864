"""How far rounding can move each element of a result, judged by that element's own terms.

So a wrong small value does not hide beside a large one. The magnitudes come from the reference.
"""

import numpy as np

from fastconv._core.arrays import as_array
from tests.support import epsilon

FACTORS = ("x", "weight", "a", "b", "other")
ADDED = ("bias", "residual")
HIGH = 2e-5 / epsilon(np.float32)  # the error of precision="high", in epsilons of the largest sum


def assert_close(results, expected, call):
    """Compare two results of `call`, either of which may have been rounded on its way."""
    for got, wanted in zip(results, expected, strict=True):
        assert (got.shape, got.dtype.name) == (wanted.shape, wanted.dtype.name), str(call)
        dtype = wanted.dtype
        with np.errstate(all="ignore"):
            if dtype.kind not in "iub":
                got, wanted = got.astype(float), wanted.astype(float)
            differ = (got != wanted) & ~(np.isnan(got) & np.isnan(wanted))
            if not differ.any():
                continue
            exact = float if dtype.kind not in "iu" else np.uint64  # which wraps to the distance
            error = np.maximum(got, wanted).astype(exact) - np.minimum(got, wanted).astype(exact)
            bound = np.broadcast_to(_bound(call, wanted.astype(float), dtype), wanted.shape)
            wrong = np.argwhere(differ & ~(error <= bound))
        if len(wrong):
            at = tuple(wrong[0].tolist())
            raise AssertionError(
                f"{len(wrong)} of {got.size} are off, such as {at}: {got[at]} is not within "
                f"{bound[at]:.3g} of {wanted[at]}, in {call}"
            )


def _bound(call, wanted, dtype):
    name, is_float = call.name.lower(), dtype.kind not in "iub"
    if _is_exact(call, dtype):
        return 0
    is_separable = any(part in name for part in ("interpolate", "blur", "filter"))
    if is_separable and dtype.itemsize == 1 == _given(call, "x").itemsize:
        return 1  # it may be summed in fixed point
    wide = _sums_in_float64(call, dtype)
    summing = epsilon(np.float64 if wide else np.float32)
    magnitude = np.nan_to_num(np.abs(wanted), posinf=0)
    measure = next((f for part, f in _MEASURES.items() if part in name), _products)
    error = summing * np.nan_to_num(measure(call), posinf=0)
    largest = magnitude.max()
    if call.arguments.get("clip") is not None or call.arguments.get("dtype") is not None:
        largest = np.nan_to_num(np.abs(_unrounded(call, clip=None)), posinf=0).max()
    # Errors seldom add up as far as they could, so the whole result's scale bounds them too.
    if is_float or "sample" not in name:
        error = np.minimum(error, 64 * summing * max(largest, 16))
    if call.arguments.get("precision") == "high":
        error = np.maximum(error, HIGH * summing * largest)
    if not is_float:
        return _neighbours(call, error, magnitude.max())
    subnormal = 2.0**-24 if dtype.name == "float16" else np.finfo(np.float32).tiny * (not wide)
    return error + epsilon(dtype) * magnitude + subnormal


def _is_exact(call, dtype):
    name, options = call.name.lower(), call.arguments
    if "max" in name or "min" in name or "qmatmul" in name or options.get("compat"):
        return True
    if options.get("mode", "nearest" * (name == "interpolate")) in ("nearest", "nearest-exact"):
        return True
    if dtype.kind not in "iub" or any(part in name for part in ("sample", "interpolate", "blur")):
        return False
    return all(array.dtype.kind in "iub" for array in _factors(call))


def _sums_in_float64(call, dtype):
    """Floats are summed as widely as the widest of them, and integer images as float32 allows."""
    if dtype.kind in "iu" and call.arguments.get("dtype") is not None:
        return any(array.dtype == np.float64 for array in _factors(call)[:1])
    return dtype.itemsize == 8 or (dtype.itemsize == 4 and dtype.kind in "iu")


def _given(call, key):
    return as_array(call.arguments[key], key)


def _widened(call, key):
    return _given(call, key).astype(float)


def _factors(call):
    kernels = [np.asarray(k) for k in call.arguments.get("kernels", ()) if k is not None]
    return [_given(call, key) for key in FACTORS if call.arguments.get(key) is not None] + kernels


def _unrounded(call, **changes):
    """The reference's result in float64. Only the options that the call has are changed."""
    changes = {key: value for key, value in changes.items() if key in call.parameters()}
    if "dtype" in call.parameters():
        return call.changed(**changes, dtype=np.float64).run_reference()[0]
    return call.changed(**changes, x=_widened(call, "x")).run_reference()[0]


def _on_magnitudes(call, convert=np.abs, **changes):
    given = [key for key in FACTORS + ADDED if call.arguments.get(key) is not None]
    arguments = {key: convert(_widened(call, key)) for key in given}
    arguments |= {key: None for key in ("clip", "dtype") if key in call.arguments}
    if kernels := call.arguments.get("kernels"):
        arguments["kernels"] = [k if k is None else convert(np.asarray(k, float)) for k in kernels]
    return np.abs(call.changed(**arguments | changes).run_reference()[0])


def _roundings(terms):
    """The errors of a long sum grow as its square root."""
    return 2 + np.minimum(terms, 4 * np.sqrt(terms))


def _products(call):
    return _roundings(_on_magnitudes(call, np.ones_like)) * _on_magnitudes(call)


def _blurs(call):
    return 32 * _on_magnitudes(call)


def _resizes(call):
    """Filters have negative lobes, so the largest pixel stands for an output's terms."""
    x = np.nan_to_num(np.abs(_widened(call, "x")), posinf=0)
    return (32 + 2 * sum(x.shape)) * x.max()


def _averages(call):
    x, means = _widened(call, "x"), _on_magnitudes(call)
    if "adaptive" in call.name:
        cells = np.prod(np.array(x.shape) // np.maximum(means.shape, 1) + 1)
    else:
        cells = _on_magnitudes(call, x=np.ones(x.shape), divisor_override=1)
    return _roundings(cells + 3) * means


def _grids(call):
    """Normalised positions lie within ±1, so a coordinate is at most the sum of its row."""
    theta = _widened(call, "theta")
    if theta.shape[-2] == theta.shape[-1]:  # a quotient's error grows towards the horizon
        (grid,) = call.changed(theta=theta).run_reference()
        return 16 * (1 + np.abs(grid).max(-1, keepdims=True)) ** 2
    rows = np.abs(theta).sum(-1)
    return 4 * (rows.reshape(len(rows), *[1] * rows.shape[1], -1) if rows.ndim == 2 else rows)


def _samples(call):
    """The largest pixel near each point, times the error of the weights and of the position."""
    nearby, options = np.nan_to_num(np.abs(_widened(call, "x")), posinf=0), call.arguments
    rank = _widened(call, "grid").shape[-1] if "grid" in options else None
    rank = rank or _widened(call, "theta").shape[-1] - 1
    end = nearby.ndim - bool(options.get("channels_last") and nearby.ndim > rank)
    cubic = options.get("mode") == "bicubic"
    for axis in [*range(end - rank, end)] * (1 + cubic):
        nearby = np.maximum.reduce([np.roll(nearby, shift, axis) for shift in (-1, 0, 1)])
    padding = options.get("padding_mode", "zeros").replace("zeros", "border")
    largest = _on_magnitudes(call, x=nearby, mode="nearest", padding_mode=padding, fill=0)
    fill = np.nan_to_num(np.asarray(options.get("fill", 0), float), posinf=0)
    roundings = 32 if cubic else 8
    if _sums_in_float64(call, _given(call, "x").dtype):  # as positions always are
        roundings += 2 * sum(nearby.shape[end - rank : end])
    return roundings * np.fmax(largest, np.abs(fill).max())


def _neighbours(call, error, largest):
    """How many integers apart two results may be: 1 only if the exact value is all but a tie."""
    exact = _unrounded(call)
    apart = np.nan_to_num(np.floor(exact + error + 0.5) - np.ceil(exact - error - 0.5))
    if "sample" not in call.name:
        return apart + 2 * np.spacing(largest)
    return np.minimum(apart + 2 * np.spacing(largest), 1 + 64 * epsilon(np.float64) * largest)


_MEASURES = {
    "avg": _averages,
    "sample": _samples,
    "affine_grid": _grids,
    "blur": _blurs,
    "interpolate": _resizes,
}
