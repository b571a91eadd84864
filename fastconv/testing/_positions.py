"""Bounds for the operations that read at computed positions, whose weights are rounded too."""

import math
from typing import Any, NamedTuple

import numpy as np

import fastconv
from fastconv._core.dtypes import Array
from fastconv.testing._floats import growth, magnitude, widen
from fastconv.testing._ops import Call


class _Filter(NamedTuple):
    """An interpolation's weights along one axis."""

    taps: int
    gain: float  # the largest sum of their magnitudes
    slope: float  # the largest sum of their derivatives' magnitudes
    roundings: int  # the error of each, in unit roundoffs; a cubic's terms reach 6 and cancel


_LINEAR = _Filter(2, 1.0, 2.0, 1)
_FILTERS = {"bicubic": _Filter(4, 1.375, 3.0, 32), "lanczos": _Filter(6, 1.6, 4.0, 32)}
# Roundings on the way to a coordinate: shifting and scaling it, and folding it for reflection.
_COORDINATE_ROUNDINGS = 8


def positions(call: Call) -> Array:
    """Return the pixel coordinates of a `grid_sample` call, as (N, 1, *size, rank)."""
    x, grid = call.arrays
    lengths = np.array(x.shape[:1:-1])
    radius = (lengths - bool(call.options.get("align_corners"))) / 2
    return np.asarray(grid.astype(np.float64)[:, None] * radius + (lengths - 1) / 2)


def affine_error(call: Call, unit: float) -> Any:
    (theta,) = call.arrays
    batch, rank, terms = theta.shape
    rows = magnitude(theta).sum(-1).reshape(batch, *[1] * rank, rank)  # positions lie within ±1
    return growth(terms + _COORDINATE_ROUNDINGS, unit) * rows


class _Sampling:
    """The points of a `grid_sample` call, and how far rounding can move them."""

    def __init__(self, call: Call, unit: float) -> None:
        self.x, grid = call.arrays
        self.grid, self.unit = widen(grid), unit
        self.rank, self.lengths = self.x.ndim - 2, np.array(self.x.shape[:1:-1])
        self.mode = call.options.get("mode", "bilinear")
        self.filter = _FILTERS.get(self.mode, _LINEAR)
        self.position = np.nan_to_num(positions(call))
        reflected = call.options.get("padding_mode") == "reflection"
        padding_mode = "reflection" if reflected else "border"
        self.nearest = "nearest", padding_mode, call.options.get("align_corners", False)
        distance = np.abs(self.position)
        if not reflected:  # a point further out reads one value however it is rounded
            distance = np.minimum(distance, self.lengths + 3)
        self.shift = _COORDINATE_ROUNDINGS * unit * (distance + self.lengths)
        self.around = {"kernel_size": self.filter.taps + 1, "padding": self.filter.taps // 2}

    def largest_nearby(self) -> Array:
        pool = getattr(fastconv, f"max_pool{self.rank}d")
        nearby = pool(magnitude(self.x), stride=1, **self.around)
        return np.asarray(np.nan_to_num(fastconv.grid_sample(nearby, self.grid, *self.nearest)))

    def sum_nearby(self, of_points: Array) -> Any:
        """For each pixel, sum over the points that may read it."""
        on_pixels = fastconv.grad.grid_sample(of_points, widen(self.x), self.grid, *self.nearest)
        pool = getattr(fastconv, f"avg_pool{self.rank}d")
        return np.abs(pool(on_pixels, stride=1, divisor_override=1, **self.around))

    def weight_error(self) -> Any:
        """Of all weights of a point together."""
        if self.mode == "nearest":  # a point that is all but halfway may fall to either side
            from_tie = np.abs(self.position % 1 - 0.5)
            return 2.0 * ((from_tie > 0) & (from_tie <= self.shift)).any(-1)
        (taps, gain, slope, roundings), rank = self.filter, self.rank
        weights = (slope * self.shift + taps * roundings * self.unit).sum(-1) * gain ** (rank - 1)
        return weights + growth(taps**rank + rank, self.unit) * gain**rank


def sampling_error(call: Call, unit: float) -> Any:
    sampling = _Sampling(call, unit)
    return sampling.largest_nearby() * sampling.weight_error()


def sampling_gradient_error(call: Call, unit: float) -> Any:
    sampling, dy = _Sampling(call.forward, unit), magnitude(call.arrays[0])
    _, gain, slope, _ = sampling.filter
    if call.options.get("wrt", "x") == "x":
        terms = sampling.sum_nearby(np.ones(dy.shape)) * sampling.filter.taps**sampling.rank
        summing = growth(terms, unit) * gain**sampling.rank * sampling.sum_nearby(dy)
        return summing + sampling.sum_nearby(dy * sampling.weight_error())
    if sampling.mode == "nearest":
        return 0.0
    share = 2 * slope * (sampling.weight_error() + growth(dy.shape[1] + 2, unit))[..., None]
    if sampling.mode == "bilinear":  # the slope jumps at each pixel, and where reflection turns
        from_jump = np.abs((sampling.position + 0.25) % 0.5 - 0.25)
        share = share + 2 * slope * (from_jump <= sampling.shift)
    largest = (dy * sampling.largest_nearby()).sum(1)[..., None]
    return largest * share[:, 0] * sampling.lengths / 2


def resizing_error(call: Call, unit: float, shape: tuple[int, ...]) -> Any:
    """Bound the result, of this shape, or the gradient, by the values in its plane."""
    source, options = call.arrays[0], call.options
    sizes = (shape, source.shape) if call.op.is_gradient else (source.shape, shape)
    axes, mode = list(zip(*sizes))[2:], options.get("mode", "nearest")
    plane = tuple(range(2, source.ndim))
    largest = magnitude(source).max(plane, keepdims=True, initial=0)
    taps, gain, slope, roundings = _FILTERS.get(mode, _LINEAR)
    spreads = mode == "area" or options.get("antialias")
    share, moved, terms = np.zeros([1] * len(shape)), 0.0, 1
    for axis, (before, after) in enumerate(axes, 2):
        shift = _COORDINATE_ROUNDINGS * unit * before
        if mode.startswith("nearest"):
            ties = _nearest_ties(call, axis, before, after, shift)
            share = share + 2 * ties.reshape(-1, *[1] * (len(shape) - 1 - axis))
        else:
            stretch = max(before / after, 1) if spreads else 1
            others = gain ** (len(axes) - 1)
            moved += 0 if mode == "area" else (1 + bool(spreads)) * slope * shift / stretch * others
            share = share + taps * roundings * unit * others
            terms *= math.ceil(taps * stretch) + 1
    if call.op.is_gradient:  # each pixel sums over the outputs that read it
        terms = math.prod(math.ceil((taps + 1) * max(m / n, 1)) for n, m in axes)
        least = 0 if spreads else 1  # a filter that is stretched has weights as much smaller
        largest = largest * math.prod(2 * max(m / n, least) for n, m in axes)
    # Weights that move still sum to 1, so they err only by how far the values are from a constant.
    swing = largest if call.op.is_gradient else _half_range(source, plane)
    return swing * moved + largest * (share + growth(terms, unit) * gain ** len(axes) * (terms > 1))


def _half_range(array: Array, axes: tuple[int, ...]) -> Any:
    halves = np.nan_to_num(array.astype(np.float64), posinf=0, neginf=0) / 2
    return np.ptp(halves, axes, keepdims=True)


def _nearest_ties(call: Call, axis: int, before: int, after: int, shift: float) -> Array:
    """Mark where a rounded scale may pick the next pixel. A gradient then moves between two."""
    factors = call.options.get("scale_factor")
    scale = before / after
    if factors and not call.options.get("recompute_scale_factor"):
        scale = 1 / np.broadcast_to(factors, call.arrays[0].ndim - 2)[axis - 2]
    centres = np.arange(after) + 0.5 * (call.options.get("mode") == "nearest-exact")
    position = centres * scale
    ties = (np.abs(position - np.rint(position)) <= shift) & (position > 0)
    if scale * 64 % 1 == 0:  # a short binary fraction is not rounded, but its reciprocal may be
        ties &= centres.astype(np.float32) / np.float32(1 / scale) < position
    if not call.op.is_gradient:
        return np.asarray(ties)
    pixels = np.rint(position[ties])
    return np.isin(np.arange(before), [pixels - 1, pixels])
