"""The public functions of resizing and separable filtering."""

from collections.abc import Sequence
from typing import TypeAlias

from numpy.typing import ArrayLike, DTypeLike

from fastconv._core.arguments import Ints
from fastconv._core.arrays import as_array
from fastconv._core.docstrings import documented
from fastconv._core.dtypes import Array
from fastconv._resize.docstrings import GAUSSIAN_BLUR, SEPARABLE_FILTER
from fastconv._resize.filtering import check_blur, check_filter
from fastconv._resize.resizing import check_resize

Reals: TypeAlias = float | Sequence[float]
Kernels: TypeAlias = Sequence[ArrayLike | None]


def interpolate(
    x: ArrayLike,
    size: Ints | None = None,
    scale_factor: Reals | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
    *,
    compat: str | None = None,
    dtype: DTypeLike | None = None,
    channels_last: bool = False,
    out: Array | None = None,
) -> Array:
    """Resize signals, images or volumes.

    Parameters
    ----------
    x : array_like
        Shape ``([[N,] C,] [[D,] H,] W)``. Floats, integers or, with the nearest modes, bools.
    size : int or sequence of int, optional
        The result's size along each of the last one to three spatial axes. With one number, the
        mode's name tells how many axes there are, or else `x` must have both N and C.
    scale_factor : float or sequence of float, optional
        Instead of `size`. The result has ``floor(length * scale_factor)`` cells.
    mode : {"nearest", "nearest-exact", "linear", "bilinear", "trilinear", "bicubic", \
"lanczos", "area"}
        Each works on one, two and three axes. "nearest-exact" takes the cell under an output's
        centre, and "nearest" the one under its leading edge.
    align_corners : bool, optional
        Match the centres of the outermost cells, not their outer edges. For the linear modes and
        "bicubic".
    recompute_scale_factor : bool, optional
        Place the outputs by the ratio of the sizes, not by `scale_factor` itself.
    antialias : bool
        Widen the filter along each axis that shrinks, so that every cell counts.
    compat : {None, "pillow"}
        Give the very bits of ``PIL.Image.resize``, for a uint8 image with ``antialias=True``.
    dtype : dtype, optional
        The result's dtype. By default that of `x`.
    channels_last : bool
        The channel axis of `x` and of the result comes last.
    out : ndarray, optional
        Receives the result.

    Returns
    -------
    ndarray
        The axes and memory order of `x`, at the new size. Integers round to nearest and saturate.

    Examples
    --------
    >>> interpolate([0.0, 10.0, 20.0, 30.0, 40.0], size=2, mode="linear")
    array([ 7.5, 32.5])
    >>> import numpy as np
    >>> photo = np.zeros((480, 640, 3), np.uint8)
    >>> interpolate(photo, (224, 224), mode="bicubic", antialias=True, channels_last=True).shape
    (224, 224, 3)
    """
    x = as_array(x, "x")
    options = (mode, align_corners, recompute_scale_factor, antialias, compat, dtype, channels_last)
    return check_resize(x.shape, x.dtype, size, scale_factor, *options).run(x, out)


@documented(GAUSSIAN_BLUR)
def gaussian_blur1d(
    x: ArrayLike,
    sigma: Reals,
    *,
    truncate: float = 4.0,
    padding_mode: str = "reflect",
    dtype: DTypeLike | None = None,
    channels_last: bool = False,
    out: Array | None = None,
) -> Array:
    x = as_array(x, "x")
    call = check_blur(1, x.shape, x.dtype, sigma, truncate, padding_mode, dtype, channels_last)
    return call.run(x, out)


@documented(GAUSSIAN_BLUR)
def gaussian_blur2d(
    x: ArrayLike,
    sigma: Reals,
    *,
    truncate: float = 4.0,
    padding_mode: str = "reflect",
    dtype: DTypeLike | None = None,
    channels_last: bool = False,
    out: Array | None = None,
) -> Array:
    x = as_array(x, "x")
    call = check_blur(2, x.shape, x.dtype, sigma, truncate, padding_mode, dtype, channels_last)
    return call.run(x, out)


@documented(GAUSSIAN_BLUR)
def gaussian_blur3d(
    x: ArrayLike,
    sigma: Reals,
    *,
    truncate: float = 4.0,
    padding_mode: str = "reflect",
    dtype: DTypeLike | None = None,
    channels_last: bool = False,
    out: Array | None = None,
) -> Array:
    x = as_array(x, "x")
    call = check_blur(3, x.shape, x.dtype, sigma, truncate, padding_mode, dtype, channels_last)
    return call.run(x, out)


@documented(SEPARABLE_FILTER)
def separable_filter1d(
    x: ArrayLike,
    kernels: Kernels,
    *,
    padding_mode: str = "reflect",
    dtype: DTypeLike | None = None,
    channels_last: bool = False,
    out: Array | None = None,
) -> Array:
    x = as_array(x, "x")
    call = check_filter(1, x.shape, x.dtype, kernels, padding_mode, dtype, channels_last)
    return call.run(x, out)


@documented(SEPARABLE_FILTER)
def separable_filter2d(
    x: ArrayLike,
    kernels: Kernels,
    *,
    padding_mode: str = "reflect",
    dtype: DTypeLike | None = None,
    channels_last: bool = False,
    out: Array | None = None,
) -> Array:
    x = as_array(x, "x")
    call = check_filter(2, x.shape, x.dtype, kernels, padding_mode, dtype, channels_last)
    return call.run(x, out)


@documented(SEPARABLE_FILTER)
def separable_filter3d(
    x: ArrayLike,
    kernels: Kernels,
    *,
    padding_mode: str = "reflect",
    dtype: DTypeLike | None = None,
    channels_last: bool = False,
    out: Array | None = None,
) -> Array:
    x = as_array(x, "x")
    call = check_filter(3, x.shape, x.dtype, kernels, padding_mode, dtype, channels_last)
    return call.run(x, out)
