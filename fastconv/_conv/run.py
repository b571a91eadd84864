"""Checking a convolution's arguments, and running it."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fastconv._conv.packing import Filters, Packing, kernel
from fastconv._conv.plan import Problem, plan
from fastconv._core import isa as _isa
from fastconv._core.arguments import as_flag, as_int, freeze
from fastconv._core.arrays import as_native, deliver
from fastconv._core.dtypes import (
    FLOAT32,
    FLOAT64,
    Array,
    DType,
    c_type,
    is_float,
    promote,
    specialise,
    type_code,
)
from fastconv._core.threads import launch
from fastconv._core.windows import Window, as_volume, forward_windows, transposed_windows
from fastconv._layout import Layout, channels_hint, layout_of

# Weights that are already packed, and whether they are all finite.
PackedWeights = dict[Any, tuple[Array, bool]]


class Options(NamedTuple):
    """A convolution's options, fit to be a cache key. `output_padding` is None when forward."""

    stride: Any
    padding: Any
    output_padding: Any
    dilation: Any
    groups: int
    channels_last: bool

    def keywords(self) -> dict[str, Any]:
        """The options as the public functions and classes take them."""
        return {name: value for name, value in self._asdict().items() if value is not None}


def forward_options(
    stride: Any, padding: Any, dilation: Any, groups: Any, channels_last: Any
) -> Options:
    return Options(
        freeze(stride, "stride"),
        freeze(padding, "padding"),
        None,
        freeze(dilation, "dilation"),
        as_int(groups, "groups", minimum=1),
        as_flag(channels_last, "channels_last"),
    )


def transposed_options(
    stride: Any, padding: Any, output_padding: Any, groups: Any, dilation: Any, channels_last: Any
) -> Options:
    if output_padding is None:
        raise TypeError("output_padding must be an integer, got None")
    options = forward_options(stride, padding, dilation, groups, channels_last)
    return options._replace(output_padding=freeze(output_padding, "output_padding"))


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
    return Filters(transposed, groups, inputs, outputs, (1, 1, *shape[-rank:])[-3:])


def resolve(
    layout: Layout, weight_shape: tuple[int, ...], options: Options
) -> tuple[Filters, tuple[Window, ...], Layout]:
    """Check that an input and a weight go together, and give the layout of their result."""
    rank, (stride, padding, output_padding, dilation, groups, _) = len(layout.spatial), options
    bare = len(layout.shape) == rank
    if len(weight_shape) != (rank if bare else rank + 2):
        channels = "C_out, C_in / groups" if output_padding is None else "C_in, C_out / groups"
        expected = "a bare kernel, as x has no channel axis" if bare else f"({channels}, *kernel)"
        if len(weight_shape) == rank:
            expected += (
                ". To filter each of C channels with one kernel, pass np.tile(kernel, "
                f"(C{', 1' * (rank + 1)})) and groups=C{channels_hint(layout)}"
            )
        raise ValueError(
            f"weight has shape {weight_shape}, but for a {rank}-D convolution of x with shape "
            f"{layout.shape} it must have {rank if bare else rank + 2} axes: {expected}"
        )
    filters = read_filters(weight_shape, rank, options)
    if layout.channels != (inputs := filters.inputs * groups):
        raise ValueError(
            f"x has shape {layout.shape}, with {layout.channels} channels, but a weight of shape "
            f"{weight_shape} and groups={groups} takes {inputs}{channels_hint(layout, inputs)}"
        )
    size = weight_shape[-rank:]
    if filters.transposed:
        windows = transposed_windows(layout, size, stride, padding, output_padding, dilation)
    else:
        windows = forward_windows(layout, size, stride, padding, dilation)
    spatial = tuple(window.out_size for window in windows)
    return filters, windows, layout.resized(spatial, filters.outputs * groups)


def as_bias(bias: Any, channels: int) -> Array:
    array = as_native(bias, "bias")
    if array.shape != (channels,) and (array.ndim or channels != 1):
        raise ValueError(
            f"bias has shape {array.shape}, but must be ({channels},): one per output channel"
        )
    return array.reshape(channels)


@lru_cache(maxsize=256)
def _check(
    layout: Layout,
    x_dtype: DType,
    weight_shape: tuple[int, ...],
    weight_dtype: DType,
    options: Options,
) -> tuple[Problem, DType]:
    if not (is_float(x_dtype) or is_float(weight_dtype)):
        raise TypeError(
            f"x is {x_dtype} and weight is {weight_dtype}, but a convolution needs floats: "
            "cast one, as in weight.astype(np.float32)"
        )
    dtype = promote(x_dtype, weight_dtype)
    filters, windows, result = resolve(layout, weight_shape, options)
    paired = (
        c_type(x_dtype) == c_type(weight_dtype) == "BFloat16"
        and "bf16" in _isa.extensions
        and filters.inputs % 2 == 0
    )
    word = FLOAT64 if dtype == FLOAT64 else FLOAT32
    if filters.transposed:
        windows = tuple(map(_spread_lone_input, windows))
    depth = 2 if paired else 1
    return Problem(filters, as_volume(windows), layout, result, word, dtype != word, depth), dtype


def _spread_lone_input(window: Window) -> Window:
    """One input allows any stride. The kernel's span gives each tap a phase, and no padding."""
    span = window.dilation * (window.kernel - 1) + 1
    return window._replace(stride=span) if window.size == 1 else window


def convolve(
    x: Any,
    weight: Any,
    bias: Any,
    rank: int,
    options: Options,
    out: Any,
    kept: PackedWeights | None = None,
) -> Array:
    """Run any convolution. `kept` holds this weight's packed forms from earlier calls."""
    x, weight = as_native(x, "x"), as_native(weight, "weight")
    layout = layout_of(x, rank, options.channels_last)
    problem, dtype = _check(layout, x.dtype, weight.shape, weight.dtype, options)
    if bias is not None:
        bias = as_bias(bias, problem.result.channels)
    result = problem.result.destination(dtype, out, (x, weight, bias))
    if result.size == 0:
        return deliver(result, out)
    target = problem.result.memory(result, (result.size,))
    if weight.size == 0 or (x.size == 0 and problem.filters.transposed):
        _fill_with_bias(target, problem.result, bias)
        return deliver(result, out)

    def packed(packing: Packing) -> tuple[Array, bool]:
        found = None if kept is None else kept.get((packing.key, dtype))
        if found is None:
            rounded = None if bias is None else np.ascontiguousarray(bias, dtype)
            weights = packing.pack(np.ascontiguousarray(weight), rounded)
            check = specialise(kernel.all_finite, packing.word)
            found = weights, not problem.filters.transposed or check(weights, packing.depth)
            if kept is not None:
                kept[packing.key, dtype] = found
        return found

    chosen = plan(problem)
    weights, finite = packed(chosen.packing)
    if not finite:
        chosen = plan(problem, skip_padding=True)
        weights, _ = packed(chosen.packing)

    source = layout.memory(x, (x.size,))
    if chosen.leaves_gaps:
        _fill_with_bias(target, problem.result, bias)
    if chosen.tables is not None:
        run = specialise(kernel.convolve, problem.word)
        arrays = source, type_code(x.dtype), target, type_code(dtype)
        launch(run, chosen.nanoseconds, chosen.tables, weights, *arrays)
    return deliver(result, out)


def _fill_with_bias(memory: Array, layout: Layout, bias: Array | None) -> None:
    planes = (-1, layout.channels, 1) if layout.interleaved else (layout.batch, layout.channels, -1)
    memory.reshape(planes)[...] = 0 if bias is None else bias[:, None]
