"""The signatures of the convolutions, for each rank. Each passes all its arguments on."""

from typing import Any

from ._conv import conv, conv_transpose
from ._dtypes import Array


def conv1d(
    x: Any,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    *,
    channels_last: bool = False,
    padding_mode: str = "zeros",
    precision: str = "highest",
    clip: tuple[Any, Any] | None = None,
    residual: Any = None,
    dtype: Any = None,
    out: Array | None = None,
) -> Array:
    """Plain NumPy twin of `fastconv.conv1d`."""
    return conv(1, **locals())


def conv2d(
    x: Any,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    *,
    channels_last: bool = False,
    padding_mode: str = "zeros",
    precision: str = "highest",
    clip: tuple[Any, Any] | None = None,
    residual: Any = None,
    dtype: Any = None,
    out: Array | None = None,
) -> Array:
    """Plain NumPy twin of `fastconv.conv2d`."""
    return conv(2, **locals())


def conv3d(
    x: Any,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    *,
    channels_last: bool = False,
    padding_mode: str = "zeros",
    precision: str = "highest",
    clip: tuple[Any, Any] | None = None,
    residual: Any = None,
    dtype: Any = None,
    out: Array | None = None,
) -> Array:
    """Plain NumPy twin of `fastconv.conv3d`."""
    return conv(3, **locals())


def conv_transpose1d(
    x: Any,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: int = 1,
    dilation: Any = 1,
    *,
    channels_last: bool = False,
    precision: str = "highest",
    clip: tuple[Any, Any] | None = None,
    residual: Any = None,
    dtype: Any = None,
    out: Array | None = None,
) -> Array:
    """Plain NumPy twin of `fastconv.conv_transpose1d`."""
    return conv_transpose(1, **locals())


def conv_transpose2d(
    x: Any,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: int = 1,
    dilation: Any = 1,
    *,
    channels_last: bool = False,
    precision: str = "highest",
    clip: tuple[Any, Any] | None = None,
    residual: Any = None,
    dtype: Any = None,
    out: Array | None = None,
) -> Array:
    """Plain NumPy twin of `fastconv.conv_transpose2d`."""
    return conv_transpose(2, **locals())


def conv_transpose3d(
    x: Any,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: int = 1,
    dilation: Any = 1,
    *,
    channels_last: bool = False,
    precision: str = "highest",
    clip: tuple[Any, Any] | None = None,
    residual: Any = None,
    dtype: Any = None,
    out: Array | None = None,
) -> Array:
    """Plain NumPy twin of `fastconv.conv_transpose3d`."""
    return conv_transpose(3, **locals())
