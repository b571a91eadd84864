"""The docstrings that the 1-D, 2-D and 3-D versions of each function share."""

MAX_POOL = """Take the maximum of each window of {data}.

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

MIN_POOL = """Take the minimum of each window of {data}.

    Parameters
    ----------
    x, kernel_size, stride, padding, dilation, ceil_mode
        As in `max_pool{rank}d`.
    return_indices, ignore_nan, channels_last, out
        Likewise.

    Returns
    -------
    values : ndarray
        In the dtype and memory order of `x`. A window with no data gives the highest value.
    indices : ndarray of int64
        With `return_indices`: flat within one channel, and -1 for a window with no data.

    Examples
    --------
    >>> min_pool{rank}d({open}3, 1, 4, 1, 5, 9{close}, ({ones}2,))
    array({open}1, 1, 5{close})
    """

AVG_POOL = """Take the mean of each window of {data}.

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

ADAPTIVE_MAX_POOL = """Shrink {data} to a given size, by the maximum of each part.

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

ADAPTIVE_AVG_POOL = """Shrink {data} to a given size, by the mean of each part.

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

MAX_UNPOOL = """Put the maxima of pooled {data} back where they came from, among zeros.

    Parameters
    ----------
    x, indices : array_like
        What `max_pool{rank}d` returned. An index of -1 is skipped, and any other outside the
        result is refused. Of values that share an index, the last stays.
    kernel_size, stride, padding, channels_last, out
        As in `max_pool{rank}d`.
    output_size : tuple of int, optional
        The result's spatial or whole shape. By default, the windows cover it exactly.

    Returns
    -------
    ndarray
        In the dtype and memory order of `x`.

    Examples
    --------
    >>> max_unpool{rank}d({open}3, 4, 9{close}, {open}0, 2, 5{close}, ({ones}2,))
    array({open}3, 0, 4, 0, 0, 9{close})
    """
