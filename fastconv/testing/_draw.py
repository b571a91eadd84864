"""The arrays and arguments from which cases are made."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from fastconv._core.dtypes import Array, DType, is_float
from fastconv.testing._floats import least_normal
from fastconv.testing._memory import Layout

Draft = tuple[str, tuple[Any, ...], dict[str, Any]]  # a label, arrays or operands, and options
Drafts = Iterator[Draft]

# Just under, at and just over the widths of vectors and tiles.
TAILS = (3, 7, 9, 16, 17, 31, 33, 65)
# Those that a kernel's fast path may want, and the neighbours of the larger ones.
MULTIPLES = (8, 32, 63, 64, 127, 128, 129, 255, 256, 257)
LAUNCH_LIMIT = 65535  # the most blocks along the second and third axes of a GPU's launch grid

REPEATED = "repeated"  # the label of the case that is run hundreds of times
VAST = "vast"  # that of the case with over 2^24 cells to a plane
MIX = "mix_"  # how the labels of a covering design's cases start


def draft(name: str, *arrays: Any, **options: Any) -> Draft:
    return name, arrays, options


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

    def along(self, axis: int, value: int, elsewhere: int = 1) -> tuple[int, ...]:
        return tuple(value if i == axis else elsewhere for i in range(self.rank))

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

    def summable(self, *shape: int) -> Array:
        """Normal floats, or integers whose long sums of products stay in range."""
        return self.random(*shape, bits=24 if self.dtype.itemsize == 8 else 8)

    def whole(self, *shape: int) -> Array:
        """Small whole numbers, whose sums are exact. None is 0, so each term that is lost shows."""
        values = np.array((1, 2, 3, 4) if self.dtype.kind == "u" else (-2, -1, 1, 2), self.dtype)
        return np.asarray(values[self.rng.integers(0, 4, shape, np.uint8)])

    def sparse(self, *shape: int) -> Array:
        """Whole numbers among zeros, as after a ReLU. Half of one axis holds only zeros."""
        values, axis = self.whole(*shape), self.rng.integers(len(shape))
        values[self.rng.integers(0, 2, shape, bool)] = 0
        np.moveaxis(values, axis, 0)[: shape[axis] // 2] = 0
        return values

    def negative(self, *shape: int) -> Array:
        """For an unsigned dtype, values that a signed one would take for negative."""
        values = self.positive(*shape)
        return values if self.dtype.kind == "u" else -values

    def extreme(self, *shape: int) -> Array:
        """Mostly the largest integer, and else the least, of at most 32 bits."""
        limits = np.iinfo(f"{self.dtype.kind}{min(self.dtype.itemsize, 4)}")
        values = np.array([limits.min, *[limits.max] * 3], self.dtype)
        return np.asarray(values[self.rng.integers(0, 4, shape, np.uint8)])

    def with_nan(self, *shape: int) -> Array:
        return self._sprinkled(shape, [np.nan] * 3)

    def nonfinite(self, *shape: int) -> Array:
        return self._sprinkled(shape, [np.inf, -np.inf, np.nan] * 2)

    def _sprinkled(self, shape: tuple[int, ...], odd: list[float]) -> Array:
        values = self.whole(*shape)
        values.flat[self.rng.integers(values.size, size=len(odd))] = odd
        return values

    def outliers(self, *shape: int) -> Array:
        """A few huge floats among normal ones, which must not spoil the results beside them."""
        values = self.random(*shape)
        values.flat[self.rng.integers(values.size, size=4)] = 100 * math.sqrt(self.huge)
        return values

    def offset(self, *shape: int) -> Array:
        return (np.abs(self.rng.standard_normal(shape)) + 3).astype(self.dtype)

    def flat(self, *shape: int) -> Array:
        """Floats so alike that a rounded coordinate errs by less than a lost digit would."""
        return self.rng.uniform(1, 1 + 2**-7, shape).astype(self.dtype)

    def subnormal(self, *shape: int) -> Array:
        return (self.rng.uniform(-0.5, 0.5, shape) * least_normal(self.dtype)).astype(self.dtype)

    @property
    def keeps_subnormals(self) -> bool:
        """CPUs' own instructions for bfloat16 flush them."""
        return self.floats and self.dtype.name != "bfloat16"

    def plane(self, *sizes: int) -> tuple[int, ...]:
        """Choose among a length, a height and width, and a depth, height and width."""
        return (sizes[:1], sizes[1:3], sizes[3:])[self.rank - 1]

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


class Operand(NamedTuple):
    """An array that is drawn only while its case runs, so that large cases hold no memory."""

    shape: tuple[int, ...]
    values: Callable[..., Array] = Draw.random
    layout: Layout = np.asarray

    def make(self, draw: Draw) -> Array:
        return self.layout(self.values(draw, *self.shape))
