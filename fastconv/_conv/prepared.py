"""Convolutions that keep their packed weights."""

from typing import Any

import numpy as np

from fastconv._conv.arguments import (
    Options,
    as_bias,
    forward_options,
    read_filters,
    transposed_options,
)
from fastconv._conv.run import convolve
from fastconv._core.arguments import Ints, Padding, per_axis
from fastconv._core.arrays import as_native
from fastconv._core.dtypes import Array
from fastconv._core.prepared import Prepared
from fastconv._core.windows import as_output_padding, as_padding


class _Convolution(Prepared):
    def _prepare(self, weight: Any, bias: Any, options: Options) -> None:
        self._weight = np.array(as_native(weight, "weight"), order="C")
        shape = self._weight.shape
        if not 1 <= len(shape) <= 5:
            raise ValueError(
                f"weight has shape {shape}, but must have two channel axes and then one to three "
                "kernel axes, or be a bare 1-D or 2-D kernel"
            )
        self._rank = len(shape) - 2 if len(shape) > 2 else len(shape)
        is_bare = len(shape) == self._rank
        filters = read_filters(
            shape, self._rank, options._replace(groups=1) if is_bare else options
        )
        per_axis(options.stride, "stride", self._rank, 1)
        per_axis(options.dilation, "dilation", self._rank, 1)
        padding = as_padding(options.padding, self._rank)
        if filters.transposed:
            as_output_padding(options.output_padding, padding)
        self._bias = None if bias is None else as_native(bias, "bias").copy()
        if self._bias is not None:  # a bare kernel takes any number of channels
            channels = self._bias.size if is_bare else filters.outputs * filters.groups
            self._bias = np.array(as_bias(self._bias, channels))
        self._options = options
        self._packed: dict[Any, Any] = {}

    def _arguments(self) -> dict[str, Any]:
        return {"weight": self._weight, "bias": self._bias, **self._options.keywords()}

    def __call__(self, x: Any, *, residual: Any = None, out: Array | None = None) -> Array:
        """Convolve `x`, of any size, layout and dtype, and add `residual` before the clip."""
        return convolve(
            x, self._weight, self._bias, self._rank, self._options, residual, out, self._packed
        )


class Conv(_Convolution):
    """A forward convolution whose weights are packed once, on first use.

    It keeps its own copy of the weights, may be called from several threads, and pickles.

    Parameters
    ----------
    weight : array_like
        ``(C_out, C_in / groups, *kernel)``, with one to three kernel axes; or a bare 1-D or 2-D
        kernel.
    bias, stride, padding, dilation, groups, channels_last, padding_mode, precision, clip, dtype
        As for `conv2d`.

    Examples
    --------
    >>> difference = Conv([-1.0, 1.0])
    >>> difference([1.0, 4.0, 9.0])
    array([3., 5.])
    """

    __module__ = "fastconv"

    def __init__(
        self,
        weight: Any,
        bias: Any = None,
        *,
        stride: Ints = 1,
        padding: Padding = 0,
        dilation: Ints = 1,
        groups: int = 1,
        channels_last: bool = False,
        padding_mode: str = "zeros",
        precision: str = "highest",
        clip: tuple[Any, Any] | None = None,
        dtype: Any = None,
    ) -> None:
        options = forward_options(
            stride, padding, dilation, groups, channels_last, padding_mode, precision, clip, dtype
        )
        self._prepare(weight, bias, options)


class ConvTranspose(_Convolution):
    """A transposed convolution whose weights are packed once, on first use.

    It keeps its own copy of the weights, may be called from several threads, and pickles.

    Parameters
    ----------
    weight : array_like
        ``(C_in, C_out / groups, *kernel)``, with one to three kernel axes; or a bare 1-D or 2-D
        kernel.
    bias, stride, padding, output_padding, groups, dilation, channels_last, precision, clip, dtype
        As for `conv_transpose2d`.

    Examples
    --------
    >>> repeat = ConvTranspose([1.0, 1.0], stride=2)
    >>> repeat([3.0, 4.0])
    array([3., 3., 4., 4.])
    """

    __module__ = "fastconv"

    def __init__(
        self,
        weight: Any,
        bias: Any = None,
        *,
        stride: Ints = 1,
        padding: Padding = 0,
        output_padding: Ints = 0,
        groups: int = 1,
        dilation: Ints = 1,
        channels_last: bool = False,
        precision: str = "highest",
        clip: tuple[Any, Any] | None = None,
        dtype: Any = None,
    ) -> None:
        options = transposed_options(
            stride, padding, output_padding, groups, dilation, channels_last, precision, clip, dtype
        )
        self._prepare(weight, bias, options)
