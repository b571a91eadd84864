"""The six convolution functions."""

from typing import Any

from fastconv._arguments import Ints, Padding
from fastconv._conv.run import convolve, forward_options, transposed_options
from fastconv._dtypes import Array


def conv_transpose1d(
    x: Any,
    weight: Any,
    bias: Any = None,
    stride: Ints = 1,
    padding: Padding = 0,
    output_padding: Ints = 0,
    groups: int = 1,
    dilation: Ints = 1,
    *,
    channels_last: bool = False,
    out: Array | None = None,
) -> Array:
    """Upsample signals of shape ``([[N,] C_in,] L)``. See `conv_transpose2d`.

    Examples
    --------
    >>> conv_transpose1d([1.0, 2.0], [1.0, 10.0, 100.0], stride=2)
    array([  1.,  10., 102.,  20., 200.])
    """
    options = transposed_options(stride, padding, output_padding, groups, dilation, channels_last)
    return convolve(x, weight, bias, 1, options, out)


def conv_transpose2d(
    x: Any,
    weight: Any,
    bias: Any = None,
    stride: Ints = 1,
    padding: Padding = 0,
    output_padding: Ints = 0,
    groups: int = 1,
    dilation: Ints = 1,
    *,
    channels_last: bool = False,
    out: Array | None = None,
) -> Array:
    """Upsample images: each pixel adds its multiple of the kernel to the output.

    Parameters
    ----------
    x : array_like
        ``([N,] C_in, H, W)``, or a bare ``(H, W)`` image.
    weight : array_like
        ``(C_in, C_out / groups, kH, kW)``, or a bare ``(kH, kW)`` kernel for a bare image.
    bias : array_like, optional
        One value per output channel. It is cast to the result's dtype.
    stride, dilation : int or (int, int)
        The step between neighbouring pixels' kernels, and between a kernel's taps.
    padding : int, (int, int), two (begin, end) pairs, "valid", "same" or "same_lower"
        Outputs to crop from each side. "same" gives ``L * stride`` outputs.
    output_padding : int or (int, int)
        Outputs to add back at the end of each axis.
    groups : int
        Splits the channels into this many separate convolutions.
    channels_last : bool
        Whether `x` and the result are ``([N,] H, W, C)``. The weight's axes stay as they are.
    out : ndarray, optional
        Takes the result. It may be strided, and may overlap an input.

    Returns
    -------
    ndarray
        In the memory order of `x`, and the float dtype that `x` and `weight` promote to.
        An axis of size L gives ``(L - 1) * stride + span - begin - end + output_padding`` outputs,
        where the span is ``dilation * (kernel - 1) + 1``.

    Examples
    --------
    >>> conv_transpose2d([[1.0, 2.0]], [[1.0, 10.0], [3.0, 30.0]], stride=2)
    array([[ 1., 10.,  2., 20.],
           [ 3., 30.,  6., 60.]])
    """
    options = transposed_options(stride, padding, output_padding, groups, dilation, channels_last)
    return convolve(x, weight, bias, 2, options, out)


def conv_transpose3d(
    x: Any,
    weight: Any,
    bias: Any = None,
    stride: Ints = 1,
    padding: Padding = 0,
    output_padding: Ints = 0,
    groups: int = 1,
    dilation: Ints = 1,
    *,
    channels_last: bool = False,
    out: Array | None = None,
) -> Array:
    """Upsample volumes of shape ``([[N,] C_in,] D, H, W)``. See `conv_transpose2d`.

    Examples
    --------
    >>> conv_transpose3d([[[1.0, 2.0]]], [[[1.0, 10.0]]], stride=2)
    array([[[ 1., 10.,  2., 20.]]])
    """
    options = transposed_options(stride, padding, output_padding, groups, dilation, channels_last)
    return convolve(x, weight, bias, 3, options, out)


def conv1d(
    x: Any,
    weight: Any,
    bias: Any = None,
    stride: Ints = 1,
    padding: Padding = 0,
    dilation: Ints = 1,
    groups: int = 1,
    *,
    channels_last: bool = False,
    out: Array | None = None,
) -> Array:
    """Slide filters over signals of shape ``([[N,] C_in,] L)``. See `conv2d`.

    Examples
    --------
    >>> conv1d([1.0, 2.0, 3.0], [1.0, 10.0], padding="same")
    array([21., 32.,  3.])
    """
    options = forward_options(stride, padding, dilation, groups, channels_last)
    return convolve(x, weight, bias, 1, options, out)


def conv2d(
    x: Any,
    weight: Any,
    bias: Any = None,
    stride: Ints = 1,
    padding: Padding = 0,
    dilation: Ints = 1,
    groups: int = 1,
    *,
    channels_last: bool = False,
    out: Array | None = None,
) -> Array:
    """Slide filters over images. As in torch, the kernel is not flipped.

    Parameters
    ----------
    x : array_like
        ``([N,] C_in, H, W)``, or a bare ``(H, W)`` image.
    weight : array_like
        ``(C_out, C_in / groups, kH, kW)``, or a bare ``(kH, kW)`` kernel for a bare image.
    bias : array_like, optional
        One value per output channel. It is cast to the result's dtype.
    stride, dilation : int or (int, int)
        The step between windows, and between a kernel's taps.
    padding : int, (int, int), two (begin, end) pairs, "valid", "same" or "same_lower"
        Zeros around the image. "same" gives ``ceil(L / stride)`` outputs.
    groups : int
        Splits the channels into this many separate convolutions.
    channels_last : bool
        Whether `x` and the result are ``([N,] H, W, C)``. The weight's axes stay as they are.
    out : ndarray, optional
        Takes the result. It may be strided, and may overlap an input.

    Returns
    -------
    ndarray
        In the memory order of `x`, and the float dtype that `x` and `weight` promote to.
        An axis of size L gives ``(L + begin + end - span) // stride + 1`` outputs,
        where the span is ``dilation * (kernel - 1) + 1``.

    Examples
    --------
    >>> conv2d([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]], [[1.0, 10.0]])
    array([[21., 32.],
           [54., 65.]])
    """
    options = forward_options(stride, padding, dilation, groups, channels_last)
    return convolve(x, weight, bias, 2, options, out)


def conv3d(
    x: Any,
    weight: Any,
    bias: Any = None,
    stride: Ints = 1,
    padding: Padding = 0,
    dilation: Ints = 1,
    groups: int = 1,
    *,
    channels_last: bool = False,
    out: Array | None = None,
) -> Array:
    """Slide filters over volumes of shape ``([[N,] C_in,] D, H, W)``. See `conv2d`.

    Examples
    --------
    >>> conv3d([[[1.0, 2.0]], [[3.0, 4.0]]], [[[1.0]], [[10.0]]])
    array([[[31., 42.]]])
    """
    options = forward_options(stride, padding, dilation, groups, channels_last)
    return convolve(x, weight, bias, 3, options, out)
