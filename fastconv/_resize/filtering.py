"""The arguments of the separable filters, checked and turned into a map for each axis."""

import math
from functools import lru_cache, reduce
from typing import Any

import numpy as np

from fastconv._conv.arithmetic import arithmetic_of
from fastconv._core.arguments import as_choice
from fastconv._core.arrays import as_array, cast
from fastconv._core.dtypes import FLOAT64, INT64, Array, DType, is_float, native, promote
from fastconv._core.layout import Layout, layout_of
from fastconv._core.windows import PADDING_MODES
from fastconv._resize.maps import AxisMap, identity_map, kernel_map
from fastconv._resize.resizing import (
    as_entries,
    as_real,
    as_result_dtype,
    is_sequence,
    result_dtype,
)
from fastconv._resize.run import Call

_LONGEST_RADIUS = 2**22
_LONGEST_KEPT_RADIUS = 256


def check_blur(
    rank: int,
    shape: tuple[int, ...],
    x_dtype: DType,
    sigma: Any,
    truncate: Any = 4.0,
    padding_mode: Any = "reflect",
    dtype: Any = None,
    channels_last: Any = False,
) -> Call:
    """Check a Gaussian blur of an `x` that has this shape and dtype."""
    layout = layout_of(shape, rank, channels_last)
    entries = as_entries(sigma, "sigma") or (sigma,)
    if len(entries) not in (1, rank):
        raise ValueError(
            f"sigma must be one value, or one for each of the {rank} spatial axes, got {sigma!r}"
        )
    truncate = as_real(truncate, "truncate")
    kernels = [_gaussian(as_real(entry, "sigma"), truncate) for entry in entries]
    axes = _axis_maps(layout, kernels * (rank // len(kernels)), padding_mode)
    return Call(layout, layout, axes, result_dtype(x_dtype, dtype, takes_bool=False))


def check_filter(
    rank: int,
    shape: tuple[int, ...],
    x_dtype: DType,
    kernels: Any,
    padding_mode: Any = "reflect",
    dtype: Any = None,
    channels_last: Any = False,
) -> Call:
    """Check a separable filter of an `x` that has this shape and dtype."""
    layout = layout_of(shape, rank, channels_last)
    arrays = _as_kernels(kernels, rank)
    wanted = None if dtype is None else as_result_dtype(dtype)
    dtypes = [native(kernel.dtype) for kernel in arrays if kernel is not None]
    if not dtypes:
        axes = _axis_maps(layout, arrays, padding_mode)
        return Call(layout, layout, axes, native(x_dtype) if wanted is None else wanted)
    result, sums, *_ = arithmetic_of(x_dtype, reduce(promote, dtypes), wanted)
    word = FLOAT64 if is_float(sums) else INT64
    words = [None if kernel is None else np.array(cast(kernel, word), word) for kernel in arrays]
    axes = _axis_maps(layout, words, padding_mode)
    if not is_float(sums):
        return Call(layout, layout, axes, result, integer_sums=sums)
    needs_doubles = not is_float(result) and _is_too_steep(words, x_dtype, result)
    return Call(layout, layout, axes, result, needs_doubles=needs_doubles)


def _is_too_steep(kernels: list[Array | None], x_dtype: DType, result: DType) -> bool:
    """Whether large taps that cancel could round, in float32, to an error of a whole number."""
    given = [kernel.tolist() for kernel in kernels if kernel is not None]
    gain = math.prod([sum(map(abs, kernel)) for kernel in given])
    largest_cell = 256.0 ** (result if is_float(x_dtype) else x_dtype).itemsize
    return bool(gain * largest_cell * math.sqrt(sum(map(len, given))) > 2**23)


def _gaussian(sigma: float, truncate: float) -> Array | None:
    sample = _sample_short_gaussian if truncate * sigma < _LONGEST_KEPT_RADIUS else _sample_gaussian
    return sample(sigma, truncate)


def _sample_gaussian(sigma: float, truncate: float) -> Array | None:
    if truncate * sigma > _LONGEST_RADIUS:
        raise ValueError(
            f"sigma={sigma} with truncate={truncate} gives a radius of {truncate * sigma:.3g}, but "
            f"it must be at most {_LONGEST_RADIUS}: pass a smaller sigma or truncate"
        )
    radius = math.floor(truncate * sigma + 0.5)
    if radius == 0:
        return None
    with np.errstate(over="ignore", under="ignore"):
        weights: Array = np.exp(-0.5 * np.square(np.arange(-radius, radius + 1.0) / sigma))
        weights /= weights.sum()
    return weights


_sample_short_gaussian = lru_cache(maxsize=64)(_sample_gaussian)


def _as_kernels(kernels: Any, rank: int) -> list[Array | None]:
    example = f"such as [{', '.join(['kernel'] * rank)}]"
    if not is_sequence(kernels):
        raise TypeError(f"kernels must be a sequence, {example}, got {type(kernels).__name__}")
    if len(kernels) != rank:
        raise ValueError(
            f"kernels must have a 1-D kernel or None for each spatial axis, {example}, got "
            f"{len(kernels)} entries"
        )
    arrays = [None if kernel is None else as_array(kernel, "kernels") for kernel in kernels]
    for kernel in arrays:
        if kernel is not None and (kernel.ndim != 1 or kernel.size == 0):
            raise ValueError(
                f"kernels must have a 1-D kernel of at least one tap, or None, for each spatial "
                f"axis, {example}, got an entry of shape {kernel.shape}"
            )
    return arrays


def _axis_maps(layout: Layout, kernels: list[Array | None], mode: Any) -> tuple[AxisMap, ...]:
    padding = PADDING_MODES.index(as_choice(mode, "padding_mode", PADDING_MODES))
    return tuple(
        [
            identity_map(size) if kernel is None else kernel_map(kernel, size, padding)
            for kernel, size in zip(kernels, layout.spatial)
        ]
    )
