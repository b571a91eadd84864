"""The public twins of resizing and separable filtering."""

from typing import Any

from ._arrays import deliver
from ._dtypes import Array
from ._resize import blur, correlate, resize


def interpolate(
    x: Any,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
    *,
    compat: str | None = None,
    dtype: Any = None,
    channels_last: bool = False,
    out: Array | None = None,
) -> Array:
    """The twin of `fastconv.interpolate`."""
    options = (mode, align_corners, recompute_scale_factor, antialias, compat, dtype, channels_last)
    return deliver(resize(x, size, scale_factor, *options), out)


def gaussian_blur1d(
    x: Any,
    sigma: Any,
    *,
    truncate: float = 4.0,
    padding_mode: str = "reflect",
    dtype: Any = None,
    channels_last: bool = False,
    out: Array | None = None,
) -> Array:
    """The twin of `fastconv.gaussian_blur1d`."""
    return deliver(blur(1, x, sigma, truncate, padding_mode, dtype, channels_last), out)


def gaussian_blur2d(
    x: Any,
    sigma: Any,
    *,
    truncate: float = 4.0,
    padding_mode: str = "reflect",
    dtype: Any = None,
    channels_last: bool = False,
    out: Array | None = None,
) -> Array:
    """The twin of `fastconv.gaussian_blur2d`."""
    return deliver(blur(2, x, sigma, truncate, padding_mode, dtype, channels_last), out)


def gaussian_blur3d(
    x: Any,
    sigma: Any,
    *,
    truncate: float = 4.0,
    padding_mode: str = "reflect",
    dtype: Any = None,
    channels_last: bool = False,
    out: Array | None = None,
) -> Array:
    """The twin of `fastconv.gaussian_blur3d`."""
    return deliver(blur(3, x, sigma, truncate, padding_mode, dtype, channels_last), out)


def separable_filter1d(
    x: Any,
    kernels: Any,
    *,
    padding_mode: str = "reflect",
    dtype: Any = None,
    channels_last: bool = False,
    out: Array | None = None,
) -> Array:
    """The twin of `fastconv.separable_filter1d`."""
    return deliver(correlate(1, x, kernels, padding_mode, dtype, channels_last), out)


def separable_filter2d(
    x: Any,
    kernels: Any,
    *,
    padding_mode: str = "reflect",
    dtype: Any = None,
    channels_last: bool = False,
    out: Array | None = None,
) -> Array:
    """The twin of `fastconv.separable_filter2d`."""
    return deliver(correlate(2, x, kernels, padding_mode, dtype, channels_last), out)


def separable_filter3d(
    x: Any,
    kernels: Any,
    *,
    padding_mode: str = "reflect",
    dtype: Any = None,
    channels_last: bool = False,
    out: Array | None = None,
) -> Array:
    """The twin of `fastconv.separable_filter3d`."""
    return deliver(correlate(3, x, kernels, padding_mode, dtype, channels_last), out)
