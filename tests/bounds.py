"""How far rounding can move each element of a result, judged by that element's own terms.

So a wrong small value does not hide beside a large one. The magnitudes come from the reference.
"""

import numpy as np

from fastconv._core.arrays import as_array
from tests.support import epsilon

SUMMED = ("x", "weight", "bias", "a", "b", "other")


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
    copies = "max" in name or call.arguments.get("mode") == "nearest"
    if copies or not (is_float or "sample" in name):
        return 0
    wide = _sums_in_float64(dtype)
    summing = epsilon(np.float64 if wide else np.float32)
    magnitude = np.nan_to_num(np.abs(wanted), posinf=0)
    measure = next((f for part, f in _MEASURES.items() if part in name), _products)
    error = summing * np.nan_to_num(measure(call), posinf=0)
    if not is_float:
        return _neighbours(call, error, magnitude.max())
    # Errors seldom add up as far as they could, so the whole result's scale bounds them too.
    error = np.minimum(error, 64 * summing * magnitude.max(initial=16))
    subnormal = 2.0**-24 if dtype.name == "float16" else np.finfo(np.float32).tiny * (not wide)
    return error + epsilon(dtype) * magnitude + subnormal


def _sums_in_float64(dtype):
    return dtype.itemsize == 8 or (dtype.itemsize == 4 and dtype.kind in "iu")


def _widened(call, key):
    return as_array(call.arguments[key], key).astype(float)


def _on_magnitudes(call, **changes):
    given = [key for key in SUMMED if call.arguments.get(key) is not None]
    magnitudes = {key: np.abs(_widened(call, key)) for key in given}
    return np.abs(call.changed(**magnitudes | changes).run_reference()[0])


def _roundings(terms):
    """The errors of a long sum grow as its square root."""
    return 2 + np.minimum(terms, 4 * np.sqrt(terms))


def _products(call):
    options = {key: None for key in ("clip", "dtype") if key in call.arguments}
    factors = [key for key in SUMMED if key != "bias" and call.arguments.get(key) is not None]
    ones = {key: np.ones(_widened(call, key).shape) for key in factors}
    terms = _on_magnitudes(call, **ones, **options, bias=None)
    return _roundings(terms) * _on_magnitudes(call, **options)


def _averages(call):
    x, means = _widened(call, "x"), _on_magnitudes(call)
    if "adaptive" in call.name:
        cells = np.prod(np.array(x.shape) // np.maximum(means.shape, 1) + 1)
    else:
        cells = _on_magnitudes(call, x=np.ones(x.shape), divisor_override=1)
    return _roundings(cells + 3) * means


def _grids(call):
    """Normalised positions lie within ±1, so a coordinate is at most the sum of its row."""
    rows = np.abs(_widened(call, "theta")).sum(-1)
    return 4 * (rows.reshape(len(rows), *[1] * rows.shape[1], -1) if rows.ndim == 2 else rows)


def _samples(call):
    """The largest pixel near each point, times the error of the weights and of the position."""
    nearby, options = np.nan_to_num(np.abs(_widened(call, "x")), posinf=0), call.arguments
    rank = _widened(call, "grid").shape[-1] if "grid" in options else None
    rank = rank or _widened(call, "theta").shape[-2]
    end = nearby.ndim - bool(options.get("channels_last") and nearby.ndim > rank)
    cubic = options.get("mode") == "bicubic"
    for axis in [*range(end - rank, end)] * (1 + cubic):
        nearby = np.maximum.reduce([np.roll(nearby, shift, axis) for shift in (-1, 0, 1)])
    padding = options.get("padding_mode", "zeros").replace("zeros", "border")
    largest = _on_magnitudes(call, x=nearby, mode="nearest", padding_mode=padding, fill=0)
    fill = np.nan_to_num(np.asarray(options.get("fill", 0), float), posinf=0)
    roundings = 32 if cubic else 8
    if _sums_in_float64(as_array(options["x"], "x").dtype):  # as positions always are
        roundings += 2 * sum(nearby.shape[end - rank : end])
    return roundings * np.fmax(largest, np.abs(fill).max())


def _neighbours(call, error, largest):
    """How many integers apart two samples may be: 1 only if the exact value is all but a tie."""
    (exact,) = call.changed(x=_widened(call, "x")).run_reference()
    apart = np.nan_to_num(np.floor(exact + error + 0.5) - np.ceil(exact - error - 0.5))
    return np.minimum(apart + 2 * np.spacing(largest), 1 + 64 * epsilon(np.float64) * largest)


_MEASURES = {"avg": _averages, "sample": _samples, "affine_grid": _grids}
