"""Resizing and blurring. A shape is the array's own, with or without a batch and channels."""

import math
from typing import Any

import numpy as np

from bench.kinds.base import TOLERANCES, Arrays, Shape, Workload, float32_slip, random_array


class Separable(Workload):
    """An operation along each of `rank` spatial axes."""

    def __init__(
        self,
        name: str,
        op: str,
        shape: Shape,
        rank: int,
        *,
        dtype: str = "float32",
        channels_last: bool = False,
        order: str = "C",
        **options: Any,
    ) -> None:
        super().__init__(name, op, dtype, options)
        self.shape, self.rank, self.channels_last, self.order = shape, rank, channels_last, order
        first = len(shape) - rank - channels_last
        self.axes = tuple(range(first, first + rank))
        self.lengths = shape[first : first + rank]

    def inputs(self) -> Arrays:
        x = random_array(self.shape, self.dtype, seed=0)
        if self.dtype == np.uint8:
            # Peers clip between their passes, which would be wrong on noise of the full range.
            x = x // 2 + 64
        return (np.asarray(x, order=self.order),)

    def planes(self, array: np.ndarray) -> np.ndarray:
        """Return the first and the last channel as a batch, or of a large image only the last."""
        array = np.moveaxis(array, -1, -1 - self.rank) if self.channels_last else array
        others = array.ndim - self.rank
        ends = [-1] if others == 0 or math.prod(self.lengths) > 1e6 else [0, -1]
        return np.stack([array[(end,) * others] for end in ends])[:, None]

    def agrees(self, got: np.ndarray, expected: np.ndarray) -> bool:
        allowed = self.tolerance() * np.abs(expected).max()
        if self.dtype.kind in "iu":
            allowed += 1.5 if self.dtype.itemsize == 1 else 0.5  # 8 bits may use fixed point
        return bool((np.abs(got.astype(np.float64) - expected) <= allowed).all())

    def tolerance(self) -> float:
        return TOLERANCES["float32"]


class Resize(Separable):
    def __init__(self, name: str, shape: Shape, size: Shape, mode: str, **options: Any) -> None:
        super().__init__(name, "interpolate", shape, len(size), size=size, mode=mode, **options)
        self.size, self.mode = size, mode
        self.antialias, self.compat = options.get("antialias", False), options.get("compat")
        others = ("pillow", "fast_image_resize") if self.antialias else ("opencv",)
        self.peers = ("pillow",) if self.compat else ("torch", *others)

    def result_shape(self) -> Shape:
        sizes = dict(zip(self.axes, self.size))
        return tuple(sizes.get(axis, length) for axis, length in enumerate(self.shape))

    def checked(self, result: np.ndarray) -> np.ndarray:
        return self.planes(result)

    def expected(self, reference: Any) -> Arrays:
        x = self.planes(*self.inputs())
        return (reference.interpolate(x if self.compat else x.astype(np.float64), **self.options),)

    def tolerance(self) -> float:
        return super().tolerance() + float32_slip(self.lengths)

    def agrees(self, got: np.ndarray, expected: np.ndarray) -> bool:
        if self.compat:
            return np.array_equal(got, expected)
        if self.mode.startswith("nearest"):
            # A peer's rounded coordinate may put a few rows and columns on the other side of a tie.
            return bool(np.mean(got != expected) < 0.02)
        return super().agrees(got, expected)


class Blur(Separable):
    """A Gaussian blur of all axes but the channels. One corner of the result is checked."""

    peers = ("opencv", "scipy")

    def __init__(self, name: str, shape: Shape, sigma: float, **options: Any) -> None:
        rank = options.pop("rank", len(shape) - options.get("channels_last", False))
        super().__init__(name, f"gaussian_blur{rank}d", shape, rank, sigma=sigma, **options)
        self.sigma, self.radius = sigma, int(4 * sigma + 0.5)

    def corner(self, planes: np.ndarray, margin: int = 0) -> np.ndarray:
        side = round(250_000 ** (1 / self.rank))
        return planes[(..., *[slice(side + margin)] * self.rank)]

    def checked(self, result: np.ndarray) -> np.ndarray:
        return self.corner(self.planes(result))

    def expected(self, reference: Any) -> Arrays:
        x = self.corner(self.planes(*self.inputs()), self.radius).astype(np.float64)
        return (self.corner(getattr(reference, self.op)(x, self.sigma)),)
