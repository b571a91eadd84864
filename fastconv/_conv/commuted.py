"""Convolutions of a small input by a far larger kernel, with the two in each other's place.

A tile of outputs meets far more taps than any one of them needs, and those read only padding. The
input, as a kernel, has no such taps. Batch and output channels trade places, and the result is
written backwards.
"""

from collections.abc import Callable
from math import prod

import numpy as np

from fastconv._conv.arguments import Filters, Options
from fastconv._core.dtypes import Array
from fastconv._core.layout import Layout
from fastconv._core.windows import Window

_TILE_SIDE = 64
_FEWEST_OUTPUTS = 4096  # in a plane
_FEWEST_PRODUCTS = 1 << 20  # in a group, which is a call of its own


def gains_from_commuting(
    batch: int, filters: Filters, windows: tuple[Window, ...], options: Options
) -> bool:
    if filters.transposed or options.padding_mode != "zeros":
        return False
    if not any(window.kernel > window.size for window in windows):
        return False  # at once, as nearly every call ends here
    outputs = prod(window.out_size for window in windows)
    cells = prod(window.size for window in windows)
    taps = prod(min(window.kernel, window.size + _TILE_SIDE) for window in windows)
    return (
        all(window.stride == window.dilation == 1 for window in windows)
        and 0 < 3 * cells <= 2 * taps
        and 4 * cells <= prod(window.kernel for window in windows)
        and outputs >= _FEWEST_OUTPUTS
        and batch * filters.inputs * filters.outputs * outputs * taps >= _FEWEST_PRODUCTS
    )


def can_commute(x: Array, weight: Array, bias: Array | None, residual: Array | None) -> bool:
    """Only the kernel meets the padding, so neither may hold inf or NaN.

    The bias then varies along the batch, and takes the place of the residual.
    """
    return (bias is None or residual is None) and all(np.isfinite(a).all() for a in (x, weight))


def convolve_commuted(
    convolve: Callable[..., Array],
    x: Array,
    weight: Array,
    bias: Array | None,
    residual: Array | None,
    out: Array,
    result: Layout,
    windows: tuple[Window, ...],
    options: Options,
) -> None:
    """Fill `out`, given the function that runs an ordinary convolution."""
    rank = len(windows)
    x, out = _planar(x, result), _planar(out, result)
    addend = None if residual is None else _planar(residual, result)
    if bias is not None:
        addend = np.broadcast_to(bias.reshape(-1, *[1] * rank), out.shape)
    if weight.ndim == rank:
        weight = np.broadcast_to(weight, (result.channels, 1, *weight.shape))

    margins = [(w.out_size - 1 - w.begin, w.size - w.kernel + w.begin) for w in windows]
    crop = [slice(max(-begin, 0), min(end, 0) or None) for begin, end in margins]
    padding = tuple((max(begin, 0), max(end, 0)) for begin, end in margins)
    commuted = options._replace(padding=padding, groups=1, channels_last=False)
    inputs = weight.shape[1]
    outputs = result.channels * inputs // x.shape[1]

    def backwards(array: Array, channels: slice) -> Array:
        return np.flip(array[:, channels].swapaxes(0, 1), tuple(range(-rank, 0)))

    for group in range(x.shape[1] // inputs):
        channels = slice(group * outputs, (group + 1) * outputs)
        convolve(
            weight[(channels, slice(None), *crop)],
            x[:, group * inputs : (group + 1) * inputs],
            None,
            rank,
            commuted,
            None if addend is None else backwards(addend, channels),
            backwards(out, channels),
        )


def _planar(array: Array, layout: Layout) -> Array:
    """View an array with the axes of `layout` as (N, C, *spatial)."""
    leading = array.ndim - len(layout.spatial)
    if leading and layout.channels_last:
        array = np.moveaxis(array, -1, leading - 1)
    return array[(None,) * (2 - leading)]
