"""From a convolution's arguments to the kernel."""

from functools import lru_cache
from typing import Any, NamedTuple

from fastconv._conv.arguments import Options, as_bias, as_residual, resolve
from fastconv._conv.arithmetic import Arithmetic, arithmetic_of, limits_of
from fastconv._conv.commuted import can_commute, convolve_commuted, gains_from_commuting
from fastconv._conv.kernel import convolve as run_kernel
from fastconv._conv.outsized import convolve_outsized, is_outsized
from fastconv._core.arrays import as_array, deliver
from fastconv._core.buffers import canonical
from fastconv._core.dtypes import Array, DType, type_code
from fastconv._core.layout import Axes, Layout, layout_of
from fastconv._core.windows import PADDING_MODES, Window

_BIAS_AXES = (None, 0, None, None, None)


class _Checked(NamedTuple):
    result: Layout
    windows: tuple[Window, ...]
    weight_axes: Axes
    is_outsized: bool
    commutes: bool
    arithmetic: Arithmetic
    # These are as the kernel takes them.
    types: tuple[int, ...]
    limits: Array | None
    settings: tuple[int, ...]


@lru_cache(maxsize=256)
def _check(
    x_shape: tuple[int, ...],
    x_dtype: DType,
    weight_shape: tuple[int, ...],
    weight_dtype: DType,
    rank: int,
    options: Options,
) -> _Checked:
    layout = layout_of(x_shape, rank, options.channels_last)
    arithmetic = arithmetic_of(x_dtype, weight_dtype, options.dtype)
    filters, windows, result = resolve(layout, weight_shape, options)
    codes = type_code(x_dtype), type_code(weight_dtype), type_code(arithmetic.word)
    values = 2 if arithmetic.has_pairs and filters.inputs > 1 else 1
    padding_mode = PADDING_MODES.index(options.padding_mode)
    return _Checked(
        result,
        windows,
        layout_of(weight_shape, rank, False).axes,
        any(map(is_outsized, windows)),
        gains_from_commuting(layout.batch, filters, windows, options),
        arithmetic,
        (*codes, values, arithmetic.sums.kind == "u"),
        limits_of(options.clip, arithmetic),
        (filters.groups, filters.transposed, padding_mode, options.precision == "high"),
    )


def convolve(
    x: Any,
    weight: Any,
    bias: Any,
    rank: int,
    options: Options,
    residual: Any,
    out: Any,
    kept: dict[Any, Any] | None = None,
) -> Array:
    """Run any convolution. `kept` holds this weight's packed forms from earlier calls."""
    x, weight = as_array(x, "x"), as_array(weight, "weight")
    layout, windows, weight_axes, outsized, commutes, arithmetic, types, limits, settings = _check(
        x.shape, x.dtype, weight.shape, weight.dtype, rank, options
    )
    if bias is not None:
        bias = as_bias(bias, layout.channels, weight.ndim == rank, arithmetic.sums)
    inputs: tuple[Array | None, ...] = x, weight, bias
    if residual is not None:
        residual = as_residual(residual, layout.shape, arithmetic)
        if not _adds_in_place(residual, out, windows, options):
            inputs = *inputs, residual
    result = layout.destination(arithmetic.result, x, out, inputs)
    if result.size and outsized:
        convolve_outsized(convolve, x, weight, bias, residual, result, layout, windows, options)
    elif commutes and can_commute(x, weight, bias, residual):
        convolve_commuted(convolve, x, weight, bias, residual, result, layout, windows, options)
    elif result.size:
        run_kernel(
            canonical(x, layout.axes),
            canonical(weight, weight_axes),
            None if bias is None else canonical(bias, _BIAS_AXES),
            None if residual is None else canonical(residual, layout.axes),
            canonical(result, layout.axes),
            types,
            (
                0 if bias is None else type_code(bias.dtype),
                0 if residual is None else type_code(residual.dtype),
                type_code(result.dtype),
            ),
            limits,
            windows,
            settings,
            kept,
        )
    return deliver(result, out)


def _adds_in_place(
    residual: Array, out: Any, windows: tuple[Window, ...], options: Options
) -> bool:
    """Whether the residual is `out` itself, and each element is read before it is written.

    Where some outputs belong to no phase, all are written twice.
    """
    is_out = residual is out or (
        isinstance(out, type(residual)) and residual.__array_interface__ == out.__array_interface__
    )
    return is_out and (
        options.output_padding is None
        or all(w.stride == 1 or (w.dilation == 1 and w.stride <= w.kernel) for w in windows)
    )
