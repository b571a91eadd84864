"""Checks of a convolution's options and shapes."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fastconv._conv.arithmetic import Arithmetic
from fastconv._core.arguments import as_choice, as_dtype, as_flag, as_int, freeze, is_high
from fastconv._core.arrays import as_array, cast
from fastconv._core.clip import Bounds, as_bounds
from fastconv._core.dtypes import Array, DType, c_type, is_float, native
from fastconv._core.layout import Layout, channels_hint
from fastconv._core.windows import PADDING_MODES, Window, forward_windows, transposed_windows


class Filters(NamedTuple):
    """What a weight's shape tells. `inputs` and `outputs` are channels per group."""

    transposed: bool
    groups: int
    inputs: int
    outputs: int


class Options(NamedTuple):
    """A convolution's options, fit to be a cache key. `output_padding` is None when forward."""

    stride: Any
    padding: Any
    output_padding: Any
    dilation: Any
    groups: int
    channels_last: bool
    padding_mode: str = "zeros"
    precision: str = "highest"
    clip: Bounds | None = None
    dtype: DType | None = None

    def keywords(self) -> dict[str, Any]:
        """The options as the public functions and classes take them, but for some defaults."""
        return {
            name: value
            for name, value in self._asdict().items()
            if value is not None and not (isinstance(value, str) and value in ("zeros", "highest"))
        }


def forward_options(
    stride: Any,
    padding: Any,
    dilation: Any,
    groups: Any,
    channels_last: Any,
    padding_mode: Any = "zeros",
    precision: Any = "highest",
    clip: Any = None,
    dtype: Any = None,
) -> Options:
    is_plain = (
        type(stride) is type(padding) is type(dilation) is type(groups) is int
        and type(channels_last) is bool
        and type(padding_mode) is type(precision) is str
        and clip is dtype is None
    )
    return (_plain_options if is_plain else _options)(
        stride, padding, None, dilation, groups, channels_last, padding_mode, precision, clip, dtype
    )


def transposed_options(
    stride: Any,
    padding: Any,
    output_padding: Any,
    groups: Any,
    dilation: Any,
    channels_last: Any,
    precision: Any = "highest",
    clip: Any = None,
    dtype: Any = None,
) -> Options:
    if output_padding is None:
        raise TypeError("output_padding must be an integer, got None")
    return _options(
        stride,
        padding,
        output_padding,
        dilation,
        groups,
        channels_last,
        "zeros",
        precision,
        clip,
        dtype,
    )


def _options(
    stride: Any,
    padding: Any,
    output_padding: Any,
    dilation: Any,
    groups: Any,
    channels_last: Any,
    padding_mode: Any,
    precision: Any,
    clip: Any,
    dtype: Any,
) -> Options:
    return Options(
        freeze(stride, "stride"),
        freeze(padding, "padding"),
        freeze(output_padding, "output_padding"),
        freeze(dilation, "dilation"),
        as_int(groups, "groups", minimum=1),
        as_flag(channels_last, "channels_last"),
        as_choice(padding_mode, "padding_mode", PADDING_MODES),
        "high" if is_high(precision) else "highest",
        as_bounds(clip),
        None if dtype is None else _as_result_dtype(dtype),
    )


_plain_options = lru_cache(maxsize=64)(_options)  # for integers, which need no freezing


def _as_result_dtype(value: Any) -> DType:
    dtype = as_dtype(value, "dtype")
    if c_type(dtype) is None or dtype.kind == "b":
        raise TypeError(f"dtype must be a float or an integer of at most 64 bits, got {dtype}")
    return native(dtype)


def read_filters(shape: tuple[int, ...], rank: int, options: Options) -> Filters:
    """Read a weight's shape, which may be a bare kernel."""
    transposed, groups = options.output_padding is not None, options.groups
    split, whole = (1, 1) if len(shape) == rank else shape[:2]
    if 0 in shape[-rank:]:
        raise ValueError(f"weight has shape {shape}, but its kernel must not be empty")
    if split % groups:
        side = "input" if transposed else "output"
        raise ValueError(
            f"weight has shape {shape}, whose {split} {side} channels cannot be split into "
            f"groups={groups}"
        )
    inputs, outputs = (split // groups, whole) if transposed else (whole, split // groups)
    return Filters(transposed, groups, inputs, outputs)


def resolve(
    layout: Layout, weight_shape: tuple[int, ...], options: Options
) -> tuple[Filters, tuple[Window, ...], Layout]:
    """Check that an input and a weight go together, and give the layout of their result."""
    rank, (stride, padding, output_padding, dilation, groups, *_) = len(layout.spatial), options
    has_channels = len(layout.shape) > rank
    if len(weight_shape) == rank and groups in (1, layout.channels):  # one group for each channel
        filters = read_filters(weight_shape, rank, options._replace(groups=1))
        filters = filters._replace(groups=layout.channels)
    elif len(weight_shape) == rank or (len(weight_shape) == rank + 2 and has_channels):
        filters = read_filters(weight_shape, rank, options)
    else:
        channels = "C_out, C_in / groups" if output_padding is None else "C_in, C_out / groups"
        other = f"or have {rank + 2} axes: ({channels}, *kernel)"
        raise ValueError(
            f"weight has shape {weight_shape}, but for a {rank}-D convolution of x with shape "
            f"{layout.shape} it must be a bare kernel of {rank} axes, "
            + (other if has_channels else "as x has no channel axis")
        )
    if layout.channels != (inputs := filters.inputs * filters.groups):
        raise ValueError(
            f"x has shape {layout.shape}, with {layout.channels} channels, but a weight of shape "
            f"{weight_shape} and groups={groups} takes {inputs}{channels_hint(layout, inputs)}"
        )
    if options.padding_mode != "zeros" and 0 in layout.spatial:
        raise ValueError(
            f"x has shape {layout.shape}, whose empty spatial axis has nothing to pad with: "
            "use padding_mode='zeros'"
        )
    size = weight_shape[-rank:]
    if filters.transposed:
        windows = transposed_windows(layout, size, stride, padding, output_padding, dilation)
    else:
        windows = forward_windows(layout, size, stride, padding, dilation)
    spatial = tuple(window.out_size for window in windows)
    return filters, windows, layout.resized(spatial, filters.outputs * filters.groups)


def as_bias(bias: Any, channels: int, is_shared: bool = False, sums: DType | None = None) -> Array:
    """Check a bias, and cast it to the dtype of the sums. A bare kernel's may be one number."""
    array = as_array(bias, "bias")
    if array.shape != (channels,):
        if array.shape not in ((), (1,)) or not (is_shared or channels == 1):
            raise ValueError(
                f"bias has shape {array.shape}, but must be ({channels},): one per output channel"
            )
        array = np.broadcast_to(array, channels)
    if sums is None or array.dtype == sums:
        return array
    _refuse_floats(array, "bias", sums)
    return cast(array, sums)


def as_residual(residual: Any, shape: tuple[int, ...], arithmetic: Arithmetic) -> Array:
    array = as_array(residual, "residual")
    if array.shape != shape:
        raise ValueError(f"residual has shape {array.shape}, but the result has shape {shape}")
    _refuse_floats(array, "residual", arithmetic.sums)
    return array


def _refuse_floats(array: Array, name: str, sums: DType) -> None:
    if is_float(array.dtype) and not is_float(sums):
        raise TypeError(
            f"{name} is {array.dtype}, but x and weight are integers, and are summed as {sums}: "
            f"pass dtype=np.float32 to sum floats, or round {name} and cast it"
        )
