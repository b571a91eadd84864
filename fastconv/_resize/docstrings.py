"""The docstrings that the ranks of each filter share."""

_OPTIONS = """\
    padding_mode : {{"reflect", "symmetric", "replicate", "circular", "zeros"}}
        What lies beyond the ends. "reflect" is torch's, which does not repeat the outermost cell,
        and "symmetric" is NumPy's, which does. Padding that is wider than the data repeats.
    dtype : dtype, optional
        The result's dtype. Integers round to nearest and saturate.
    channels_last : bool
        The channel axis of `x` and of the result comes last.
    out : ndarray, optional
        Receives the result.
"""

GAUSSIAN_BLUR = (
    """Blur {data} with a Gaussian.

    Parameters
    ----------
    x : array_like
        Shape ``([[N,] C,] {axes})``. Each channel is blurred on its own.
    sigma : float or sequence of float
        The standard deviation in cells: one, or one for each axis. 0 leaves an axis alone.
    truncate : float
        The kernel's radius is ``int(truncate * sigma + 0.5)``.
"""
    + _OPTIONS
    + """
    Returns
    -------
    ndarray
        The shape and memory order of `x`, and by default its dtype.

    Examples
    --------
    >>> gaussian_blur{rank}d({open}0, 0, 100, 0, 0{close}, sigma=0.8)
    array({open} 4, 23, 50, 23,  4{close})
    """
)

SEPARABLE_FILTER = (
    """Correlate {data} with a 1-D kernel along each axis.

    Parameters
    ----------
    x : array_like
        Shape ``([[N,] C,] {axes})``. Each channel is filtered on its own.
    kernels : sequence of array_like or None
        A kernel for each axis, or None to leave it alone. Kernels are not flipped. One of even
        length has its extra tap after the centre, as with ``padding="same"``.
"""
    + _OPTIONS
    + """
    Returns
    -------
    ndarray
        The shape and memory order of `x`, and by default the dtype that a convolution would give.
        Integers by integers are exact.

    Examples
    --------
    >>> separable_filter{rank}d({open}1, 4, 9, 16{close}, [[1]] * ({rank} - 1) + [[-1, 0, 1]])
    array({open} 0,  8, 12,  0{close})
    """
)
