"""From a convolution's arguments to the kernel."""

from functools import lru_cache
from typing import Any, NamedTuple

from fastconv._conv.arguments import Options, as_bias, resolve
from fastconv._conv.kernel import convolve as run_kernel
from fastconv._conv.outsized import convolve_outsized, is_outsized
from fastconv._core import isa
from fastconv._core.arrays import as_array, cast, deliver
from fastconv._core.buffers import canonical
from fastconv._core.dtypes import (
    FLOAT32,
    FLOAT64,
    Array,
    DType,
    c_type,
    is_float,
    native,
    promote,
    type_code,
)
from fastconv._core.layout import Axes, Layout, layout_of
from fastconv._core.windows import Window

_BIAS_AXES = (None, 0, None, None, None)


class _Checked(NamedTuple):
    result: Layout
    windows: tuple[Window, ...]
    weight_axes: Axes
    is_outsized: bool
    dtype: DType
    types: tuple[int, ...]  # as the kernel takes them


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
    dtype, codes, has_pairs = _arithmetic(x_dtype, weight_dtype)
    filters, windows, result = resolve(layout, weight_shape, options)
    return _Checked(
        result,
        windows,
        layout_of(weight_shape, rank, False).axes,
        any(map(is_outsized, windows)),
        dtype,
        (*codes, 2 if has_pairs and filters.inputs > 1 else 1),
    )


@lru_cache(maxsize=256)
def _arithmetic(x: DType, weight: DType) -> tuple[DType, tuple[int, ...], bool]:
    """Return the result's dtype, the type codes, and whether a word may hold two channels."""
    if not (is_float(x) or is_float(weight)):
        raise TypeError(
            f"x is {x} and weight is {weight}, but a convolution needs floats: "
            "cast one, as in weight.astype(np.float32)"
        )
    dtype = promote(native(x), native(weight))
    word = FLOAT64 if dtype == FLOAT64 else FLOAT32
    has_pairs = c_type(x) == c_type(weight) == "BFloat16" and "bf16" in isa.extensions
    return dtype, tuple(map(type_code, (x, weight, word))), has_pairs


def convolve(
    x: Any,
    weight: Any,
    bias: Any,
    rank: int,
    options: Options,
    out: Any,
    kept: dict[Any, Any] | None = None,
) -> Array:
    """Run any convolution. `kept` holds this weight's packed forms from earlier calls."""
    x, weight = as_array(x, "x"), as_array(weight, "weight")
    layout, windows, weight_axes, outsized, dtype, types = _check(
        x.shape, x.dtype, weight.shape, weight.dtype, rank, options
    )
    if bias is not None:
        bias = cast(as_bias(bias, layout.channels), dtype)
    result = layout.destination(dtype, x, out, (x, weight, bias))
    if result.size and outsized:
        result[...] = convolve_outsized(convolve, x, weight, bias, layout, windows, options)
    elif result.size:
        run_kernel(
            canonical(x, layout.axes),
            canonical(weight, weight_axes),
            None if bias is None else canonical(bias, _BIAS_AXES),
            canonical(result, layout.axes),
            types,
            0 if bias is None else type_code(bias.dtype),
            type_code(result.dtype),
            windows,
            options.groups,
            options.output_padding is not None,
            kept,
        )
    return deliver(result, out)
