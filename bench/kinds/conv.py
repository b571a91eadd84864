"""Convolutions: layers of networks, and filters with long kernels."""

import math
from typing import Any

import numpy as np

from bench.kinds.base import LARGE, Arrays, Shape, Spatial, Workload, random_array


class Conv(Spatial):
    """A forward convolution with a bias."""

    stem = "conv"
    precisions = ("highest", "high")

    def __init__(self, name: str, shape: Shape, weight: Shape, **options: Any) -> None:
        super().__init__(name, f"{self.stem}{len(shape) - 2}d", shape, **options)
        self.weight, self.groups = weight, options.get("groups", 1)
        self.part += self.thinned() if self.is_large() else ()

    def is_dense(self) -> bool:
        """Say whether it has the channels and the taps that Winograd's algorithm needs."""
        channels = self.weight[0] // self.groups, self.weight[1]
        axes = zip(self.weight[2:], self.per_axis("stride", 1))
        return min(channels) >= 16 and any(taps >= max(3, 2 * stride) for taps, stride in axes)

    def is_large(self) -> bool:
        padded = (n + 2 * pad for n, pad in zip(self.shape[2:], self.per_axis("padding", 0)))
        return math.prod(padded) * math.prod(self.weight) > LARGE

    def thinned(self) -> tuple[slice, ...]:
        """The channels and rows that are checked, if the layer is large."""
        return slice(None), slice(None, None, 5)

    def out_channels(self) -> int:
        return self.weight[0]

    def inputs(self) -> Arrays:
        weight = random_array(self.weight, self.dtype, seed=1)
        return self.image(), weight, random_array((self.out_channels(),), self.dtype, seed=2)

    def expected(self, reference: Any) -> Arrays:
        x, weight, bias = self.inputs()
        x, options = self.channels_first(x)[self.part[0]], dict(self.options)
        channels, rows = (*self.part, slice(None), slice(None))[1:3]
        if channels.step:
            weight, bias = weight[:, channels], bias[channels]
        if rows.step:
            first, *others = self.per_axis("stride", 1)
            options["stride"] = (first * rows.step, *others)
        operands = (array.astype(np.float64) for array in (x, weight, bias))
        return (getattr(reference, self.op)(*operands, **options),)

    def multiply_adds(self, outputs: int) -> int:
        return outputs * math.prod(self.weight[1:])


class ConvTranspose(Conv):
    """A transposed convolution with a bias."""

    stem = "conv_transpose"

    def thinned(self) -> tuple[slice, ...]:
        return (slice(None, None, 5),) if self.groups == 1 else ()

    def out_channels(self) -> int:
        return self.weight[1] * self.groups

    def multiply_adds(self, outputs: int) -> int:
        return math.prod(self.shape) * math.prod(self.weight[1:])


class LongFilter(Workload):
    """A convolution that keeps the size, with so many taps that everyone uses the FFT.

    The arrays are bare, unless `groups` is given.
    """

    peers = ("opencv", "scipy")
    precisions = ("high",)

    def __init__(self, name: str, shape: Shape, weight: Shape, groups: int | None = None) -> None:
        self.rank = len(shape) - 2 * (groups is not None)
        options = {"padding": "same", "groups": groups or 1}
        super().__init__(name, f"conv{self.rank}d", "float32", options)
        self.shape, self.weight, self.groups = shape, weight, groups

    def inputs(self) -> Arrays:
        return random_array(self.shape, self.dtype, 0), random_array(self.weight, self.dtype, 1)

    def expected(self, reference: Any) -> Arrays:
        """The reference would take minutes, so NumPy's FFT in float64 stands in for it."""
        return (self.by_fft(np.fft, *(array.astype(np.float64) for array in self.inputs())),)

    def by_fft(self, fft: Any, x: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """Compute the result with the `fft` module of NumPy or SciPy."""
        axes = tuple(range(-self.rank, 0))
        pairs = [(x.shape[axis], weight.shape[axis]) for axis in axes]
        lengths = [round_length(cells + taps // 2) for cells, taps in pairs]
        signal, response = (fft.rfftn(a, lengths, axes) for a in (x, np.flip(weight, axes)))
        if self.groups:
            signal = signal.reshape(len(x), self.groups, -1, *signal.shape[2:])
            response = response.reshape(self.groups, -1, *response.shape[1:])
            product = np.einsum("ngi...,goi...->ngo...", signal, response)
            product = product.reshape(len(x), -1, *product.shape[3:])
        else:
            product = signal * response
        kept = (slice(taps // 2, taps // 2 + cells) for cells, taps in pairs)
        return fft.irfftn(product, lengths, axes)[(..., *kept)]


def round_length(least: int) -> int:
    """Return the shortest length from `least` on that is a power of two times a small factor."""
    return min(odd << (-(-least // odd) - 1).bit_length() for odd in (1, 3, 5, 9, 15, 25, 27))
