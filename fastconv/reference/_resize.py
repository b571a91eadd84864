"""Resizing and separable filters, one axis after another.

Along an axis, `cells[o, t]` is the cell that tap t of output o reads, and `weights[o, t]` is its
weight. A tap whose cell is -1 reads nothing.
"""

import math
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np

from ._arrays import from_batch, intake, to_batch
from ._conv import _NUMPY_MODES, _sum_dtype, _widened
from ._dtypes import Array, DType, is_float, promote_floats, round_to

_FLOAT64 = np.dtype(np.float64)
_NAMED_RANKS = {"linear": 1, "bilinear": 2, "trilinear": 3, "bicubic": 2, "lanczos": 2}
_BOX_MODES = ("nearest", "nearest-exact", "area")


def _weighted_sums(batch: Array, place: int, cells: Array, weights: Array) -> Array:
    lines = np.moveaxis(batch, place, -1)
    total = np.zeros((*lines.shape[:-1], len(cells)), batch.dtype)
    with np.errstate(all="ignore"):
        for tap_cells, tap_weights in zip(cells.T, weights.T):
            total += np.where(tap_cells >= 0, lines[..., tap_cells] * tap_weights, 0)
    return np.moveaxis(total, -1, place)


def _finish(total: Array, x: Array, dtype: DType, channels_last: bool) -> Array:
    if total.dtype != dtype and (is_float(total.dtype) or is_float(dtype) or total.dtype == bool):
        total = _widened(total, _FLOAT64)
    if is_float(total.dtype) and not is_float(dtype):
        total = np.where(np.isnan(total), 0, total)
    with np.errstate(all="ignore"):
        result = total if total.dtype == dtype else round_to(total, dtype)
    return from_batch(result, x, channels_last)


def _blend_dtype(x: Array, dtype: Any) -> DType:
    wanted: DType = x.dtype if dtype is None else np.dtype(dtype)
    if wanted.kind == "b":
        raise TypeError("a blend cannot be bool; pass dtype=np.float32")
    return wanted


# Resizing.


def _filter(mode: str, distance: Array, antialias: bool) -> Array:
    d = np.abs(distance)
    if mode == "lanczos":
        return np.where((d < 3) & (d != np.round(d)), np.sinc(d) * np.sinc(d / 3), d == 0)
    if mode == "bicubic":
        a = -0.5 if antialias else -0.75
        inner, outer = (a + 2) * d**3 - (a + 3) * d**2 + 1, a * (d**3 - 5 * d**2 + 8 * d - 4)
        return np.where(d < 1, inner, np.where(d < 2, outer, 0))
    return np.asarray(np.maximum(1 - d, 0))


def _filter_taps(
    mode: str, size: int, out_size: int, step: Fraction, aligned: bool, antialias: bool
) -> tuple[Array, Array]:
    half = Fraction(0 if aligned and not antialias else 1, 2)
    positions = np.array([float((o + half) * step - half) for o in range(out_size)])[:, None]
    stretch = max(float(step), 1) if antialias else 1
    reach = math.ceil({"lanczos": 3, "bicubic": 2}.get(mode, 1) * stretch)
    cells = np.floor(positions).astype(int) + np.arange(-reach, reach + 2)
    weights = _filter(mode, (cells - positions) / stretch, antialias)
    if antialias or mode == "lanczos":
        weights[(cells < 0) | (cells >= size)] = 0
    # An output reads the cells from its first tap that has a weight to its last.
    used = weights != 0
    read = (used.cumsum(1) > 0) & (used[:, ::-1].cumsum(1)[:, ::-1] > 0)
    return np.where(read, cells.clip(0, size - 1), -1), weights / weights.sum(1, keepdims=True)


def _area_taps(size: int, out_size: int) -> tuple[Array, Array]:
    outputs = np.arange(out_size)[:, None]
    first, end = outputs * size // out_size, -(-(outputs + 1) * size // out_size)
    cells = first + np.arange((end - first).max())
    return np.where(cells < end, cells, -1), np.ones(cells.shape) / (end - first)


def _nearest_cells(mode: str, size: int, out_size: int, step: Fraction, exact: bool) -> list[int]:
    """A factor such as 1.1 is inexact, so a position within rounding of a cell's edge is on it."""
    half, slack = Fraction(mode == "nearest-exact", 2), Fraction(0 if exact else 1, 10**15)
    return [min(math.floor((o + half) * step * (1 + slack)), size - 1) for o in range(out_size)]


def _pillow_pass(batch: Array, place: int, cells: Array, weights: Array) -> Array:
    """Weights have 22 bits after the point. Each pass rounds halves up, and clips to bytes."""
    whole = np.trunc(weights * 2**22 + np.copysign(0.5, weights))
    return np.floor(_weighted_sums(batch, place, cells, whole) / 2**22 + 0.5).clip(0, 255)


def _per_axis(x: Array, value: Any, mode: str, channels_last: bool) -> list[Any]:
    if np.ndim(value):
        return list(value)
    is_photo = x.ndim == 3 and (channels_last or x.shape[2] <= 4 < x.shape[1])
    if mode not in _NAMED_RANKS and (x.ndim < 3 or is_photo):
        raise ValueError("pass a size or a scale_factor for each axis")
    return [value] * _NAMED_RANKS.get(mode, x.ndim - 2)


def resize(
    x: Any,
    size: Any,
    scale_factor: Any,
    mode: str,
    align_corners: bool | None,
    recompute: bool | None,
    antialias: bool,
    compat: str | None,
    dtype: Any,
    channels_last: bool,
) -> Array:
    x = intake(x)
    if mode not in (*_NAMED_RANKS, *_BOX_MODES):
        raise ValueError(f"unknown mode {mode!r}")
    if (size is None) == (scale_factor is None) or (recompute and size is not None):
        raise ValueError("pass either a size, or a scale_factor that may be recomputed")
    if mode in _BOX_MODES and (antialias or align_corners is not None):
        raise ValueError(f"mode {mode!r} takes neither antialias nor align_corners")
    if align_corners and (mode == "lanczos" or compat):
        raise ValueError("align_corners goes with neither 'lanczos' nor compat")
    given = _per_axis(x, scale_factor if size is None else size, mode, channels_last)
    if not all(0 < value < math.inf for value in given):
        raise ValueError(f"sizes and scale factors must be positive and finite, got {given}")
    if compat is not None and (compat != "pillow" or len(given) != 2 or not antialias):
        raise ValueError("compat must be 'pillow', for antialiased images")
    if compat and x.dtype != np.uint8:
        raise TypeError("compat='pillow' is for uint8")

    batch, is_nearest = to_batch(x, len(given), channels_last), mode.startswith("nearest")
    result = x.dtype if is_nearest and dtype is None else np.dtype(dtype or _blend_dtype(x, None))
    exact = size is not None or bool(recompute or compat) or mode == "area"
    sizes = batch.shape[2:]
    out_sizes = given if size is not None else [int(n * f) for n, f in zip(sizes, given)]
    if 0 in (*sizes, *out_sizes):
        raise ValueError(f"cannot resize {sizes} to {out_sizes}")
    order = list(reversed(range(len(given))))
    if compat and sizes[0] - out_sizes[0] > max(2 * (sizes[1] - out_sizes[1]), 0):
        order.reverse()  # Pillow then takes the height first
    for axis in order:
        place, n, m = 2 + axis, sizes[axis], int(out_sizes[axis])
        step = Fraction(n, m) if exact else 1 / Fraction(float(given[axis]))
        if align_corners:
            step = Fraction(n - 1, m - 1) if m > 1 else Fraction(0)
        # As in torch, some modes follow a factor even if it leaves the size as it is.
        follows = is_nearest or (mode == "bicubic" and not antialias)
        if n == m and (step == 1 or n == 1 or not follows):
            continue
        if is_nearest:
            batch = batch.take(_nearest_cells(mode, n, m, step, exact), place)
            continue
        batch = _widened(batch, _FLOAT64)
        if mode == "area":
            batch = _weighted_sums(batch, place, *_area_taps(n, m))
        else:
            taps = _filter_taps(mode, n, m, step, bool(align_corners), antialias)
            batch = (_pillow_pass if compat else _weighted_sums)(batch, place, *taps)
    return _finish(batch, x, result, channels_last)


# Filters.


def _correlated(batch: Array, kernels: list[Array | None], padding_mode: str) -> Array:
    if padding_mode not in ("zeros", *_NUMPY_MODES):
        raise ValueError(f"unknown padding_mode {padding_mode!r}")
    for place, kernel in enumerate(kernels, 2):
        if kernel is None or batch.size == 0:
            continue
        indices, pads = np.arange(batch.shape[place]), ((len(kernel) - 1) // 2, len(kernel) // 2)
        mode: Any = _NUMPY_MODES.get(padding_mode)
        padded = np.pad(indices, pads, mode) if mode else np.pad(indices, pads, constant_values=-1)
        cells = np.lib.stride_tricks.sliding_window_view(padded, len(kernel))
        batch = _weighted_sums(batch, place, cells, np.broadcast_to(kernel, cells.shape))
    return batch


def blur(
    rank: int, x: Any, sigma: Any, truncate: float, mode: str, dtype: Any, channels_last: bool
) -> Array:
    x = intake(x)
    result, sigmas = _blend_dtype(x, dtype), np.broadcast_to(np.asarray(sigma, float), rank)
    if not all(0 <= value < math.inf for value in (*sigmas, truncate)):
        raise ValueError("sigma and truncate must be finite and not negative")
    kernels: list[Array | None] = []
    for width in sigmas:
        radius = int(truncate * width + 0.5)
        bell = np.exp(-((np.arange(-radius, radius + 1) / (width or 1)) ** 2) / 2)
        kernels.append(bell / bell.sum() if radius else None)
    batch = to_batch(x, rank, channels_last)
    if any(kernel is not None for kernel in kernels):
        batch = _widened(batch, _FLOAT64)
    return _finish(_correlated(batch, kernels, mode), x, result, channels_last)


def _promote(first: DType, second: DType) -> DType:
    floats = is_float(first) or is_float(second)
    return promote_floats(first, second) if floats else np.promote_types(first, second)


def correlate(rank: int, x: Any, kernels: Any, mode: str, dtype: Any, channels_last: bool) -> Array:
    x = intake(x)
    arrays = [None if kernel is None else intake(kernel) for kernel in kernels]
    given = [kernel for kernel in arrays if kernel is not None]
    if len(arrays) != rank or any(kernel.ndim != 1 or kernel.size == 0 for kernel in given):
        raise ValueError(f"kernels must hold {rank} 1-D kernels, or None for some")
    batch, sums = to_batch(x, rank, channels_last), x.dtype
    if given:
        sums = _sum_dtype(x.dtype, reduce(_promote, [kernel.dtype for kernel in given]), dtype)
        arrays = [None if kernel is None else _widened(kernel, sums) for kernel in arrays]
        batch = _widened(batch, sums)
    result = sums if dtype is None else np.dtype(dtype)
    return _finish(_correlated(batch, arrays, mode), x, result, channels_last)
