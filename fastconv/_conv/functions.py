"""The six convolution functions."""

from typing import Any

from fastconv._conv.run import convolve, forward_options, transposed_options
from fastconv._core.arguments import Ints, Padding
from fastconv._core.dtypes import Array
from fastconv._ranks import for_each_rank


def conv_transpose(
    rank: int,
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
    """Upsample {data}: each input adds its multiple of the kernel to the output.

    Parameters
    ----------
    x : array_like
        ``([N,] C_in, {axes})``, or a bare ``({axes})`` array.
    weight : array_like
        ``(C_in, C_out / groups, *kernel)``, or a bare kernel for a bare `x`.
    bias : array_like, optional
        One value per output channel. It is cast to the result's dtype.
    stride, dilation : int or one per axis
        The step between neighbouring inputs' kernels, and between a kernel's taps.
    padding : int, one int or (begin, end) pair per axis, "valid", "same" or "same_lower"
        Outputs to crop from each side. "same" gives ``L * stride`` outputs.
    output_padding : int or one per axis
        Outputs to add back at the end of each axis.
    groups : int
        Splits the channels into this many separate convolutions.
    channels_last : bool
        Whether `x` and the result are ``([N,] {axes}, C)``. The weight's axes stay as they are.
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
    >>> conv_transpose{rank}d({open}1.0, 2.0{close}, {open}1.0, 10.0, 100.0{close}, stride=2)
    array({open}  1.,  10., 102.,  20., 200.{close})
    """
    options = transposed_options(stride, padding, output_padding, groups, dilation, channels_last)
    return convolve(x, weight, bias, rank, options, out)


def conv(
    rank: int,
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
    """Slide filters over {data}. As in torch, the kernel is not flipped.

    Parameters
    ----------
    x : array_like
        ``([N,] C_in, {axes})``, or a bare ``({axes})`` array.
    weight : array_like
        ``(C_out, C_in / groups, *kernel)``, or a bare kernel for a bare `x`.
    bias : array_like, optional
        One value per output channel. It is cast to the result's dtype.
    stride, dilation : int or one per axis
        The step between windows, and between a kernel's taps.
    padding : int, one int or (begin, end) pair per axis, "valid", "same" or "same_lower"
        Zeros around the data. "same" gives ``ceil(L / stride)`` outputs.
    groups : int
        Splits the channels into this many separate convolutions.
    channels_last : bool
        Whether `x` and the result are ``([N,] {axes}, C)``. The weight's axes stay as they are.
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
    >>> conv{rank}d({open}1.0, 2.0, 3.0{close}, {open}1.0, 10.0{close}, padding="same")
    array({open}21., 32.,  3.{close})
    """
    options = forward_options(stride, padding, dilation, groups, channels_last)
    return convolve(x, weight, bias, rank, options, out)


conv_transpose1d, conv_transpose2d, conv_transpose3d = for_each_rank(conv_transpose)
conv1d, conv2d, conv3d = for_each_rank(conv)
