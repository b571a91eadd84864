"""The shape of an operation's result, without running it. Each raises what the operation would."""

from collections.abc import Sequence
from typing import Any

from fastconv._conv.arguments import Options, forward_options, resolve, transposed_options
from fastconv._core.arguments import Ints, Padding, as_int, freeze
from fastconv._core.layout import layout_of
from fastconv._core.windows import forward_windows

__all__ = ["conv_output_shape", "conv_transpose_output_shape", "pool_output_shape"]


def _as_shape(value: Any, name: str) -> tuple[int, ...]:
    if getattr(value, "ndim", 1) > 1:
        raise TypeError(f"{name} must be a sequence of sizes, got an array: pass its .shape")
    sizes = freeze(value, name)
    if not isinstance(sizes, tuple):
        raise TypeError(f"{name} must be a sequence of sizes, got {value!r}")
    return tuple(as_int(size, f"each size in {name}", minimum=0) for size in sizes)


def _checked_rank(rank: int, source: str) -> int:
    if not 1 <= rank <= 3:
        raise ValueError(f"{source} gives {rank} spatial axes, but there must be 1, 2 or 3")
    return rank


def _convolved_shape(x_shape: Any, weight_shape: Any, options: Options) -> tuple[int, ...]:
    x_shape, weight_shape = _as_shape(x_shape, "x_shape"), _as_shape(weight_shape, "weight_shape")
    axes = len(weight_shape)
    is_bare = axes < 3 or axes == 3 < len(x_shape)
    rank = _checked_rank(axes if is_bare else axes - 2, f"weight_shape {weight_shape}")
    _, _, result = resolve(layout_of(x_shape, rank, options.channels_last), weight_shape, options)
    return result.shape


def conv_output_shape(
    x_shape: Sequence[int],
    weight_shape: Sequence[int],
    stride: Ints = 1,
    padding: Padding = 0,
    dilation: Ints = 1,
    groups: int = 1,
    *,
    channels_last: bool = False,
) -> tuple[int, ...]:
    """Return the shape that `conv1d`, `conv2d` or `conv3d` gives.

    The weight's shape tells the rank, as it does for `Conv`. Three axes are a bare kernel only if
    `x` has more.

    Examples
    --------
    >>> conv_output_shape((1, 3, 224, 224), (64, 3, 7, 7), stride=2, padding=3)
    (1, 64, 112, 112)
    """
    options = forward_options(stride, padding, dilation, groups, channels_last)
    return _convolved_shape(x_shape, weight_shape, options)


def conv_transpose_output_shape(
    x_shape: Sequence[int],
    weight_shape: Sequence[int],
    stride: Ints = 1,
    padding: Padding = 0,
    output_padding: Ints = 0,
    groups: int = 1,
    dilation: Ints = 1,
    *,
    channels_last: bool = False,
) -> tuple[int, ...]:
    """Return the shape that `conv_transpose1d`, `conv_transpose2d` or `conv_transpose3d` gives.

    The weight's shape tells the rank, as it does for `ConvTranspose`.

    Examples
    --------
    >>> conv_transpose_output_shape((8, 8, 16), (16, 3, 4, 4), 2, 1, channels_last=True)
    (16, 16, 3)
    """
    options = transposed_options(stride, padding, output_padding, groups, dilation, channels_last)
    return _convolved_shape(x_shape, weight_shape, options)


def pool_output_shape(
    x_shape: Sequence[int],
    kernel_size: Sequence[int],
    stride: Ints | None = None,
    padding: Padding = 0,
    dilation: Ints = 1,
    ceil_mode: bool | str = False,
    *,
    channels_last: bool = False,
) -> tuple[int, ...]:
    """Return the shape that max or average pooling gives.

    `kernel_size` has one entry per spatial axis, since it tells the rank.

    Examples
    --------
    >>> pool_output_shape((3, 7, 7), (2, 2), ceil_mode=True)
    (3, 4, 4)
    """
    if isinstance(kernel_size, int):
        raise TypeError(
            f"kernel_size must be a sequence of one size per axis, such as {(kernel_size,) * 2}"
        )
    size = _as_shape(kernel_size, "kernel_size")
    rank = _checked_rank(len(size), f"kernel_size {size}")
    layout = layout_of(_as_shape(x_shape, "x_shape"), rank, channels_last)
    options = map(freeze, (stride, padding, dilation), ("stride", "padding", "dilation"))
    step, pads, gap = options
    windows = forward_windows(layout, size, size if step is None else step, pads, gap, ceil_mode)
    return layout.resized(tuple(window.out_size for window in windows)).shape
