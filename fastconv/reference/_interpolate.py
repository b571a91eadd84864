"""Reading an image at pixel coordinates: padding, then taps, then their weighted sum."""

import functools
import itertools
import math
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from ._dtypes import Array, DType, is_float, round_to


class Options(NamedTuple):
    mode: str
    padding_mode: str
    align_corners: bool
    fill: Any
    ties: str
    nonfinite: str


class Tap(NamedTuple):
    """One tap along one axis, for every point."""

    cell: Array  # the cell that it reads, once padding has brought it inside
    weight: Array
    outside: Array


def _reflect(position: Array, length: int, align_corners: bool) -> Array:
    """Mirror about the outermost pixels' centres if `align_corners`, else about their edges."""
    low, span = (0, length - 1) if align_corners else (-0.5, length)
    folded = np.abs(np.fmod(position, max(2 * span, 1)) - low) % max(2 * span, 1)
    mirrored = np.minimum(folded, 2 * span - folded) + low
    inside = (position >= 0) & (position <= length - 1)
    return np.where(inside, position, mirrored.clip(0, length - 1))


def _bring_near(position: Array, length: int, options: Options) -> Array:
    """Replace a coordinate by one near the image that samples the same value."""
    if options.padding_mode == "zeros":
        return position.clip(-3, length + 2)
    if options.padding_mode == "circular":
        return np.asarray(np.fmod(position, 2 * length))  # an even period keeps the side of a tie
    if options.padding_mode == "border":
        margin = 2 if options.mode == "bicubic" else 0
        return position.clip(-margin, length - 1 + margin)
    if options.mode == "bicubic":
        return np.asarray(np.fmod(position, 2 * max(length - options.align_corners, 1)))
    return _reflect(position, length, options.align_corners)


def _edge_tolerance(given: DType, shape: tuple[int, ...], fill: Array) -> float:
    """How far rounding to the dtype `given` may have moved a point, if that matters with `fill`."""
    bits = {"bfloat16": 8, "float16": 11, "float32": 23}.get(given.name, 48)
    values = fill.astype(np.float64)
    matters = values.any() if bits > 11 else not np.isfinite(values).all()
    return min(max(shape) / 2**bits, 0.25) if matters else 0.0


def _snap(position: Array, length: int, mode: str, tolerance: float) -> Array:
    """Round a coordinate that has a tap outside the image, if it is all but a whole number."""
    margin, whole = int(mode == "bicubic"), np.rint(position)
    has_tap_outside = (position < margin) | (position > length - 1 - margin)
    return np.where(has_tap_outside & (np.abs(position - whole) <= tolerance), whole, position)


def _tap(cell: Array, weight: Array, length: int, options: Options) -> Tap:
    outside = (cell < 0) | (cell >= length)
    if options.padding_mode == "circular":
        cell = cell % length
    elif options.padding_mode == "reflection":
        cell = _reflect(cell, length, options.align_corners)
    return Tap(cell.clip(0, length - 1).astype(np.int64), weight, outside)


def _taps(position: Array, length: int, options: Options, exact: bool) -> list[Tap]:
    position = _bring_near(position, length, options)
    if options.mode == "nearest":
        cell = np.rint(position)
        if options.ties == "away":
            cell = np.where(np.abs(position - cell) == 0.5, position + np.sign(position) / 2, cell)
        return [_tap(cell, np.ones_like(cell), length, options)]
    floor = np.floor(position)
    t = np.frompyfunc(Fraction, 1, 1)(position - floor) if exact else position - floor
    u = 1 - t
    if options.mode == "bilinear":
        weights = {0: u, 1: t}
    else:  # Keys' cubic with a = -3/4
        weights = {
            -1: -3 * t * u * u / 4,
            0: (5 * t - 9) * t * t / 4 + 1,
            1: (5 * u - 9) * u * u / 4 + 1,
            2: -3 * u * t * t / 4,
        }
    return [_tap(floor + step, weight, length, options) for step, weight in weights.items()]


def _fill_values(fill: Any, channels: int, dtype: DType) -> Array:
    """Return one value for each channel, in the image's dtype."""
    given = np.broadcast_to(np.array(np.asarray(fill, object).tolist(), object), channels)
    if is_float(dtype):
        values = round_to(given.astype(np.float64), dtype)
        fits = np.array_equal(np.isfinite(values), np.isfinite(given.astype(np.float64)))
    else:
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        fits = all(low <= value <= high and value == int(value) for value in given)
        values = given
    if not fits:
        raise ValueError(f"{dtype} cannot hold fill={fill!r}")
    return values.astype(dtype)


def _weighted_sum(pixels: Array, taps: list[list[Tap]], fill: Array, options: Options) -> Array:
    """Combine the taps of (N, *spatial, C) pixels into (N, *points, C)."""
    image = np.arange(len(pixels)).reshape(len(pixels), *[1] * len(taps))
    total: Any = 0
    all_fill: Any = options.padding_mode == "zeros"
    for corner in itertools.product(*taps):
        values: Array = pixels[(image, *(tap.cell for tap in corner))]
        outside = functools.reduce(np.logical_or, [tap.outside for tap in corner])[..., None]
        if options.padding_mode == "zeros":
            values = np.where(outside, fill, values)
        if options.mode == "nearest":
            return values
        weight = np.asarray(math.prod(tap.weight for tap in corner))[..., None]
        total = total + np.where(outside & (weight == 0), 0, weight * values)
        all_fill = all_fill & outside
    return np.where(all_fill, fill, total)


def interpolate(batch: Array, points: Array, given: DType, options: Options) -> Array:
    """Sample (N, C, *spatial) at pixel coordinates (N or 1, *size, d), in the order (x, y[, z]).

    `given` is the dtype of the grid or matrix that the points come from.
    """
    dtype, shape = batch.dtype, batch.shape[2:]
    if dtype.kind == "b" and options.mode != "nearest":
        raise TypeError("bool can only be sampled with mode='nearest'")
    if len(points) not in (1, len(batch)):
        raise ValueError(f"expected a batch of 1 or {len(batch)}, got {len(points)}")
    fill = _fill_values(options.fill, batch.shape[1], dtype)
    result_shape = batch.shape[:2] + points.shape[1:-1]
    if 0 in result_shape:
        return np.zeros(result_shape, dtype)
    if 0 in shape:
        raise ValueError(f"cannot sample an image of shape {shape}")

    points = points[..., ::-1]
    nonfinite = ~np.isfinite(points).all(-1, keepdims=True)
    if options.nonfinite == "center" and options.padding_mode == "border":
        points = np.where(nonfinite, (np.array(shape) - 1) / 2, points)
    periodic = options.padding_mode in ("reflection", "circular")
    undefined = nonfinite if periodic else np.isnan(points).any(-1, keepdims=True)
    points = np.where(undefined, 0.0, points)

    positions = [points[..., axis] for axis in range(len(shape))]
    if options.padding_mode == "zeros" and options.mode != "nearest":
        tolerance = _edge_tolerance(given, shape, fill)
        positions = [_snap(*axis, options.mode, tolerance) for axis in zip(positions, shape)]
    exact = dtype.kind in "iu" and dtype.itemsize == 8  # too wide for float64: use fractions
    taps = [_taps(*axis, options, exact) for axis in zip(positions, shape)]
    pixels = np.moveaxis(batch.view(np.uint8) != 0 if dtype.kind == "b" else batch, 1, -1)
    if options.mode == "nearest":
        result = _weighted_sum(pixels, taps, fill, options)
    else:
        wide = object if exact else np.float64
        total = _weighted_sum(pixels.astype(wide), taps, fill.astype(wide), options)
        result = round_to(total, dtype)
    result = np.where(undefined, np.array(np.nan, dtype) if is_float(dtype) else fill, result)
    return np.moveaxis(result, -1, 1)
