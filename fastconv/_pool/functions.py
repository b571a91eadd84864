"""Maximum and average pooling, each written once and published for ranks 1, 2 and 3."""

from typing import Any

from fastconv._core.arguments import Ints, Padding, as_flag, as_int, freeze
from fastconv._core.arrays import as_native
from fastconv._core.dtypes import Array
from fastconv._core.windows import as_ceil_mode
from fastconv._layout import layout_of
from fastconv._pool.cells import Goal
from fastconv._pool.run import adaptive, sliding
from fastconv._ranks import for_each_rank


def _window(
    kernel_size: Any, stride: Any, padding: Any, dilation: Any, ceil_mode: Any
) -> tuple[Any, ...]:
    kernel_size = freeze(kernel_size, "kernel_size")
    stride = freeze(stride, "stride")
    return (
        kernel_size,
        kernel_size if stride is None or stride == () else stride,
        freeze(padding, "padding"),
        freeze(dilation, "dilation"),
        as_ceil_mode(ceil_mode),
    )


def max_pool(
    rank: int,
    x: Any,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    dilation: Ints = 1,
    ceil_mode: bool | str = False,
    return_indices: bool = False,
    *,
    ignore_nan: bool = False,
    channels_last: bool = False,
    out: Array | tuple[Array, Array] | None = None,
) -> Any:
    """Take the maximum of each window of {data}.

    Parameters
    ----------
    x : array_like
        Floats, integers or bools of shape ``(N, C, {axes})``, ``(C, {axes})`` or ``({axes})``.
    kernel_size : int or one per axis
    stride : int or one per axis, optional
        By default `kernel_size`.
    padding : int, one int or (begin, end) pair per axis, "valid", "same" or "same_lower"
        Padding moves the windows, but never wins.
    dilation : int or one per axis
    ceil_mode : bool or "full"
        True rounds the number of windows up, but drops the last if it starts beyond the data.
        "full" keeps it even then.
    return_indices : bool
        Also return where each maximum lies: the first of equals, or the last NaN.
    ignore_nan : bool
        Give NaN only where a window holds nothing else.
    channels_last : bool
        The channels are the last axis of `x` and of the result.
    out : ndarray, optional
        Takes the result. With `return_indices`, a pair.

    Returns
    -------
    values : ndarray
        In the dtype and memory order of `x`. A window with no data gives the lowest value.
    indices : ndarray of int64
        With `return_indices`: flat within one channel, and -1 for a window with no data.

    Examples
    --------
    >>> max_pool{rank}d({open}3, 1, 4, 1, 5, 9{close}, ({ones}2,))
    array({open}3, 4, 9{close})
    """
    x = as_native(x, "x")
    goal = (False, as_flag(return_indices, "return_indices"), as_flag(ignore_nan, "ignore_nan"))
    window = _window(kernel_size, stride, padding, dilation, ceil_mode)
    return sliding(layout_of(x, rank, channels_last), x.dtype, goal, *window)(x, out)


def avg_pool(
    rank: int,
    x: Any,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    ceil_mode: bool | str = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
    *,
    dilation: Ints = 1,
    ignore_nan: bool = False,
    channels_last: bool = False,
    out: Array | None = None,
) -> Array:
    """Take the mean of each window of {data}.

    Parameters
    ----------
    x : array_like
        Floats or integers of shape ``(N, C, {axes})``, ``(C, {axes})`` or ``({axes})``.
    kernel_size, stride, padding, ceil_mode, dilation, channels_last, out
        As in `max_pool{rank}d`.
    count_include_pad : bool
        Count padding as zeros. What `ceil_mode` adds is never counted.
    divisor_override : int, optional
        Divide each sum by this, instead of by its count.
    ignore_nan : bool
        Leave NaN out of the sum and the count.

    Returns
    -------
    ndarray
        In the dtype and memory order of `x`. Integers are summed exactly, and rounded to nearest
        with ties to even. A window with no count gives NaN, or 0 for integers.

    Examples
    --------
    >>> avg_pool{rank}d({open}3.0, 1.0, 4.0, 1.0, 5.0, 9.0{close}, ({ones}2,))
    array({open}2. , 2.5, 7. {close})
    """
    x = as_native(x, "x")
    if divisor_override is not None:
        divisor_override = as_int(divisor_override, "divisor_override")
        if divisor_override == 0:
            raise ValueError("divisor_override must not be 0: pass None to divide by the count")
    counts_padding = as_flag(count_include_pad, "count_include_pad")
    goal = (True, False, as_flag(ignore_nan, "ignore_nan"), counts_padding, divisor_override)
    window = _window(kernel_size, stride, padding, dilation, ceil_mode)
    means: Array = sliding(layout_of(x, rank, channels_last), x.dtype, goal, *window)(x, out)
    return means


def _adapt(rank: int, x: Any, output_size: Any, goal: Goal, channels_last: Any, out: Any) -> Any:
    x = as_native(x, "x")
    layout = layout_of(x, rank, channels_last)
    return adaptive(layout, x.dtype, goal, freeze(output_size, "output_size"))(x, out)


def adaptive_max_pool(
    rank: int,
    x: Any,
    output_size: Ints | tuple[int | None, ...] | None,
    return_indices: bool = False,
    *,
    channels_last: bool = False,
    out: Array | tuple[Array, Array] | None = None,
) -> Any:
    """Shrink {data} to a given size, by the maximum of each part.

    Output ``i`` of ``n`` covers the inputs from ``floor(i * size / n)`` up to
    ``ceil((i + 1) * size / n)``.

    Parameters
    ----------
    x, return_indices, channels_last, out
        As in `max_pool{rank}d`, which also describes the result.
    output_size : int or one per axis
        None keeps an axis as it is.

    Examples
    --------
    >>> adaptive_max_pool{rank}d({open}3, 1, 4, 1, 5{close}, ({ones}2,))
    array({open}4, 5{close})
    """
    goal = Goal(indices=as_flag(return_indices, "return_indices"))
    return _adapt(rank, x, output_size, goal, channels_last, out)


def adaptive_avg_pool(
    rank: int,
    x: Any,
    output_size: Ints | tuple[int | None, ...] | None,
    *,
    channels_last: bool = False,
    out: Array | None = None,
) -> Array:
    """Shrink {data} to a given size, by the mean of each part.

    Parameters
    ----------
    x, channels_last, out
        As in `avg_pool{rank}d`, which also describes the result.
    output_size : int or one per axis
        As in `adaptive_max_pool{rank}d`.

    Examples
    --------
    >>> adaptive_avg_pool{rank}d({open}3.0, 2.0, 4.0, 6.0, 5.0{close}, ({ones}2,))
    array({open}3., 5.{close})
    """
    means: Array = _adapt(rank, x, output_size, Goal(averages=True), channels_last, out)
    return means


max_pool1d, max_pool2d, max_pool3d = for_each_rank(max_pool)
avg_pool1d, avg_pool2d, avg_pool3d = for_each_rank(avg_pool)
adaptive_max_pool1d, adaptive_max_pool2d, adaptive_max_pool3d = for_each_rank(adaptive_max_pool)
adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d = for_each_rank(adaptive_avg_pool)
