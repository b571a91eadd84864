"""The gradients of resizing and of the separable filters, which use the transposed tables."""

from typing import Any

from fastconv._core.arguments import Ints
from fastconv._core.arrays import as_array
from fastconv._core.docstrings import documented
from fastconv._core.dtypes import Array, is_float
from fastconv._resize.api import Kernels, Reals
from fastconv._resize.filtering import check_blur, check_filter
from fastconv._resize.resizing import check_resize
from fastconv._resize.run import Call
from fastconv.grad._request import Gradients, Request, Wrt, as_dy


def interpolate(
    dy: Any,
    x: Any,
    size: Ints | None = None,
    scale_factor: Reals | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
    *,
    compat: str | None = None,
    dtype: Any = None,
    channels_last: bool = False,
    wrt: Wrt = "x",
    out: Any = None,
) -> Gradients:
    """Gradient of `fastconv.interpolate`.

    Parameters
    ----------
    dy : array_like
        The gradient to the result, of its shape.
    x : array_like
        Its values are not read, so a broadcast zero will do.
    size, scale_factor, mode, align_corners, recompute_scale_factor, antialias, compat, dtype, \
channels_last
        As for `fastconv.interpolate`.
    wrt : "x", or a tuple of it
    out : ndarray, or a tuple of one, optional

    Returns
    -------
    ndarray, or a tuple of one
        The shape, dtype and memory order of `x`.

    Examples
    --------
    >>> interpolate([4.0, 4.0, 0.0, 40.0], [0.0, 0.0], size=4, mode="linear")
    array([ 7., 41.])
    """
    x = as_array(x, "x")
    options = (mode, align_corners, recompute_scale_factor, antialias, compat, dtype, channels_last)
    call = check_resize(x.shape, x.dtype, size, scale_factor, *options)
    return _run_transposed(call, dy, x, wrt, out)


def _filter_docstring(name: str, arguments: str, example: str) -> str:
    return f"""Gradient of `fastconv.{name}{{rank}}d`.

    Parameters
    ----------
    dy : array_like
        The gradient to the result, of its shape.
    x : array_like
        Its values are not read, so a broadcast zero will do.
    {arguments}, padding_mode, dtype, channels_last
        As for `fastconv.{name}{{rank}}d`.
    wrt : "x", or a tuple of it
    out : ndarray, or a tuple of one, optional

    Returns
    -------
    ndarray, or a tuple of one
        The shape, dtype and memory order of `x`.

    Examples
    --------
    >>> dy, x = {{open}}100.0, 0.0, 0.0{{close}}, {{open}}0.0, 0.0, 0.0{{close}}
    {example}
    """


_GAUSSIAN_BLUR = _filter_docstring(
    "gaussian_blur",
    "sigma, truncate",
    """>>> gaussian_blur{rank}d(dy, x, sigma=0.8).round()
    array({open}50., 46.,  4.{close})""",
)
_SEPARABLE_FILTER = _filter_docstring(
    "separable_filter",
    "kernels",
    """>>> separable_filter{rank}d(dy, x, [None] * ({rank} - 1) + [[1, 2, 4]])
    array({open}200., 500.,   0.{close})""",
)


@documented(_GAUSSIAN_BLUR)
def gaussian_blur1d(
    dy: Any,
    x: Any,
    sigma: Reals,
    *,
    truncate: float = 4.0,
    padding_mode: str = "reflect",
    dtype: Any = None,
    channels_last: bool = False,
    wrt: Wrt = "x",
    out: Any = None,
) -> Gradients:
    x = as_array(x, "x")
    call = check_blur(1, x.shape, x.dtype, sigma, truncate, padding_mode, dtype, channels_last)
    return _run_transposed(call, dy, x, wrt, out)


@documented(_GAUSSIAN_BLUR)
def gaussian_blur2d(
    dy: Any,
    x: Any,
    sigma: Reals,
    *,
    truncate: float = 4.0,
    padding_mode: str = "reflect",
    dtype: Any = None,
    channels_last: bool = False,
    wrt: Wrt = "x",
    out: Any = None,
) -> Gradients:
    x = as_array(x, "x")
    call = check_blur(2, x.shape, x.dtype, sigma, truncate, padding_mode, dtype, channels_last)
    return _run_transposed(call, dy, x, wrt, out)


@documented(_GAUSSIAN_BLUR)
def gaussian_blur3d(
    dy: Any,
    x: Any,
    sigma: Reals,
    *,
    truncate: float = 4.0,
    padding_mode: str = "reflect",
    dtype: Any = None,
    channels_last: bool = False,
    wrt: Wrt = "x",
    out: Any = None,
) -> Gradients:
    x = as_array(x, "x")
    call = check_blur(3, x.shape, x.dtype, sigma, truncate, padding_mode, dtype, channels_last)
    return _run_transposed(call, dy, x, wrt, out)


@documented(_SEPARABLE_FILTER)
def separable_filter1d(
    dy: Any,
    x: Any,
    kernels: Kernels,
    *,
    padding_mode: str = "reflect",
    dtype: Any = None,
    channels_last: bool = False,
    wrt: Wrt = "x",
    out: Any = None,
) -> Gradients:
    x = as_array(x, "x")
    call = check_filter(1, x.shape, x.dtype, kernels, padding_mode, dtype, channels_last)
    return _run_transposed(call, dy, x, wrt, out)


@documented(_SEPARABLE_FILTER)
def separable_filter2d(
    dy: Any,
    x: Any,
    kernels: Kernels,
    *,
    padding_mode: str = "reflect",
    dtype: Any = None,
    channels_last: bool = False,
    wrt: Wrt = "x",
    out: Any = None,
) -> Gradients:
    x = as_array(x, "x")
    call = check_filter(2, x.shape, x.dtype, kernels, padding_mode, dtype, channels_last)
    return _run_transposed(call, dy, x, wrt, out)


@documented(_SEPARABLE_FILTER)
def separable_filter3d(
    dy: Any,
    x: Any,
    kernels: Kernels,
    *,
    padding_mode: str = "reflect",
    dtype: Any = None,
    channels_last: bool = False,
    wrt: Wrt = "x",
    out: Any = None,
) -> Gradients:
    x = as_array(x, "x")
    call = check_filter(3, x.shape, x.dtype, kernels, padding_mode, dtype, channels_last)
    return _run_transposed(call, dy, x, wrt, out)


def _run_transposed(call: Call, dy: Any, x: Array, wrt: Wrt, out: Any) -> Gradients:
    dy = as_dy(dy, call.result.shape)
    request = Request(wrt, out, dy, x=x)
    if not is_float(call.dtype):
        raise TypeError(
            f"the result has dtype {call.dtype}, but only floats have gradients: leave dtype out, "
            "and pass a float x"
        )
    if "x" in request:
        call.transpose().fill(request.destination("x"), dy)
    return request.deliver()
