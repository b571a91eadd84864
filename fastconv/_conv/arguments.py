"""Checks of a convolution's options and shapes."""

from functools import lru_cache
from typing import Any, NamedTuple

from fastconv._core.arguments import as_flag, as_int, freeze
from fastconv._core.arrays import as_array
from fastconv._core.dtypes import Array
from fastconv._core.layout import Layout, channels_hint
from fastconv._core.windows import Window, forward_windows, transposed_windows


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

    def keywords(self) -> dict[str, Any]:
        """The options as the public functions and classes take them."""
        return {name: value for name, value in self._asdict().items() if value is not None}


def forward_options(
    stride: Any, padding: Any, dilation: Any, groups: Any, channels_last: Any
) -> Options:
    integers = type(stride) is type(padding) is type(dilation) is type(groups) is int
    check = _plain_options if integers and type(channels_last) is bool else _options
    return check(stride, padding, None, dilation, groups, channels_last)


def transposed_options(
    stride: Any, padding: Any, output_padding: Any, groups: Any, dilation: Any, channels_last: Any
) -> Options:
    if output_padding is None:
        raise TypeError("output_padding must be an integer, got None")
    return _options(stride, padding, output_padding, dilation, groups, channels_last)


def _options(
    stride: Any, padding: Any, output_padding: Any, dilation: Any, groups: Any, channels_last: Any
) -> Options:
    return Options(
        freeze(stride, "stride"),
        freeze(padding, "padding"),
        freeze(output_padding, "output_padding"),
        freeze(dilation, "dilation"),
        as_int(groups, "groups", minimum=1),
        as_flag(channels_last, "channels_last"),
    )


_plain_options = lru_cache(maxsize=64)(_options)  # for integers, which need no freezing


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
    array = as_array(bias, "bias")
    if array.shape != (channels,) and (array.ndim or channels != 1):
        raise ValueError(
            f"bias has shape {array.shape}, but must be ({channels},): one per output channel"
        )
    return array.reshape(channels)
