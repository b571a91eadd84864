"""The arrays and arguments from which cases are made."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fastconv._core.dtypes import Array, DType, is_float

Draft = tuple[str, tuple[Array, ...], dict[str, Any]]
Drafts = Iterator[Draft]

# Just under, at and just over the widths of vectors and tiles.
TAILS = (3, 7, 9, 16, 17, 31, 33, 65)


def draft(name: str, *arrays: Array, **options: Any) -> Draft:
    return name, arrays, options


def channels_last(x: Array) -> Array:
    """Keep the shape (N, C, *spatial), and interleave the channels in memory."""
    return np.moveaxis(np.moveaxis(x, 1, -1).copy(), -1, 1)


class Draw(NamedTuple):
    """A source of arrays of one dtype, and of arguments of one rank."""

    rng: np.random.Generator
    dtype: DType
    rank: int

    @property
    def floats(self) -> bool:
        return is_float(self.dtype)

    @property
    def huge(self) -> float:
        """A float that a dtype of fewer exponent bits cannot hold, nor float16 the sum of two."""
        return {"float16": 6e4, "float64": 1e200}.get(self.dtype.name, 1e20)

    @property
    def lowest(self) -> float:
        if self.floats:
            return float(np.nextafter(*np.array([-np.inf, 0]).astype(self.dtype)))
        return np.iinfo(self.dtype).min

    def axes(self, *values: int) -> tuple[int, ...]:
        """Take the last `rank` of the values for depth, height and width, or repeat one value."""
        return (values * 3)[-self.rank :]

    def random(self, *shape: int, bits: int = 64) -> Array:
        """Normal floats, or integers over as much of their range as fits in `bits`."""
        if self.floats:
            return self.rng.standard_normal(shape).astype(self.dtype)
        limits = np.iinfo(self.dtype)
        low, high = max(limits.min, -(2**bits)), min(limits.max, 2**bits - 1)
        return self.rng.integers(low, high, shape, self.dtype, endpoint=True)

    def large(self, *shape: int) -> Array:
        """Floats beyond the range of any narrower dtype, which leave room for sums of products."""
        return self.rng.normal(0, math.sqrt(self.huge), shape).astype(self.dtype)

    def plane_of_tiles(self) -> tuple[int, ...]:
        """An odd size that a kernel cuts into several tiles along each axis."""
        return {1: (2053,), 2: (35, 131), 3: (9, 17, 35)}[self.rank]

    def positive(self, *shape: int) -> Array:
        """Values whose sum grows steadily, so that a narrow accumulator stalls or overflows."""
        scale = 1 if self.floats else min(np.iinfo(self.dtype).max, 2**31)
        return (self.rng.uniform(0.5, 1, shape) * scale).astype(self.dtype)

    def distinct(self, *shape: int) -> Array:
        """Whole numbers that do not repeat within a plane, in any dtype: at most 256 to a plane."""
        cells = math.prod(shape[-self.rank :])
        levels = np.arange(cells) - (0 if self.dtype.kind == "u" else cells // 2)
        planes = np.tile(levels, (math.prod(shape[: -self.rank]), 1))
        return self.rng.permuted(planes, axis=1).reshape(shape).astype(self.dtype)

    def locally_distinct(self, *shape: int) -> Array:
        """Whole numbers that do not repeat within three cells along each axis, in any dtype."""
        cell = sum(
            index % 3 * 3**axis for axis, index in enumerate(np.indices(shape)[-self.rank :])
        )
        return np.asarray(27 * self.rng.integers(0, 4, shape) + cell).astype(self.dtype)

    def row(self, *values: float) -> Array:
        """These values along the last axis, with N = C = 1."""
        with np.errstate(over="ignore"):
            return np.array(values).astype(self.dtype).reshape(1, 1, *self.axes(1, 1, len(values)))

    def along_row(self, **options: int) -> dict[str, Any]:
        """Window arguments for a `row`, which leave its other axes alone."""
        idle = {name: 0 if "padding" in name else 1 for name in options}
        return {name: self.axes(idle[name], idle[name], value) for name, value in options.items()}
