"""The kinds of workload: what each takes, what it should give and how much arithmetic it is.

Shapes are written channels-first. With ``channels_last=True`` the arrays themselves are
C-contiguous ``(N, *spatial, C)``, in and out.
"""

import math
from typing import Any

import ml_dtypes
import numpy as np

Shape = tuple[int, ...]
Arrays = tuple[np.ndarray, ...]

# The error allowed, as a share of the largest expected value. Each is tight enough to expose
# arithmetic in the next narrower type.
TOLERANCES = {"float64": 1e-12, "float32": 2e-5, "float16": 2e-3, "bfloat16": 1.6e-2}
ANGLE = 0.3
FLOW = 0.04
LARGE = 1e8  # from this many multiply-adds or window cells on, a check skips rows or channels


def random_array(shape: Shape, dtype: np.dtype, seed: int) -> np.ndarray:
    """Return floats in [-1, 1), or integers over their whole range."""
    rng = np.random.default_rng(seed)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    drawn = rng.random(shape, np.float64 if dtype == np.float64 else np.float32)
    drawn *= 2
    drawn -= 1
    return drawn.astype(dtype, copy=False)


def first_and_last(length: int) -> slice:
    return slice(None, None, max(length - 1, 1))


class Workload:
    """One call to time. Only the part of its result that `checked` selects is verified."""

    peers: tuple[str, ...] | None = None  # all that have the operation, unless they are named
    calls_per_timing = 1

    def __init__(self, name: str, op: str, dtype: str, options: dict[str, Any]) -> None:
        self.name, self.op, self.options = name, op, options
        self.dtype = np.dtype(ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype)
        self.result_dtype = self.dtype

    def among(self, *peers: str) -> "Workload":
        self.peers = peers
        return self

    def inputs(self) -> Arrays:
        """Return the positional arguments, the same in every process."""
        raise NotImplementedError

    def expected(self, reference: Any) -> Arrays:
        """Return the checked part of each result, in float64 or in exact integers."""
        raise NotImplementedError

    def checked(self, result: np.ndarray) -> np.ndarray:
        return result

    def multiply_adds(self, outputs: int) -> int:
        return 0

    def bytes_moved(self, inputs: Arrays, results: Arrays) -> int:
        return sum(array.nbytes for array in inputs + results)

    def agrees(self, got: np.ndarray, expected: np.ndarray) -> bool:
        allowed = TOLERANCES.get(self.dtype.name, 0) * np.abs(expected).max()
        return bool((np.abs(got.astype(expected.dtype) - expected) <= allowed).all())


class Spatial(Workload):
    """A workload on a batch of signals, images or volumes."""

    def __init__(
        self,
        name: str,
        op: str,
        shape: Shape,
        *,
        dtype: str = "float32",
        channels_last: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(name, op, dtype, options)
        self.shape, self.channels_last, self.rank = shape, channels_last, len(shape) - 2
        self.part: tuple[slice, ...] = (first_and_last(shape[0]),)

    def image(self) -> np.ndarray:
        batch, channels, *spatial = self.shape
        stored = (batch, *spatial, channels) if self.channels_last else self.shape
        return random_array(stored, self.dtype, seed=0)

    def channels_first(self, array: np.ndarray) -> np.ndarray:
        return np.moveaxis(array, -1, 1) if self.channels_last else array

    def checked(self, result: np.ndarray) -> np.ndarray:
        return self.channels_first(result)[self.part]

    def per_axis(self, option: str, default: int | Shape) -> Shape:
        value = self.options.get(option, default)
        return (value,) * self.rank if isinstance(value, int) else tuple(value)


class Conv(Spatial):
    """A forward convolution with a bias."""

    stem = "conv"

    def __init__(self, name: str, shape: Shape, weight: Shape, **options: Any) -> None:
        super().__init__(name, f"{self.stem}{len(shape) - 2}d", shape, **options)
        self.weight, self.groups = weight, options.get("groups", 1)
        self.part += self.thinned() if self.is_large() else ()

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


class Pool(Spatial):
    stem: str

    def __init__(self, name: str, shape: Shape, kernel_size: int | Shape, **options: Any) -> None:
        op = f"{self.stem}{len(shape) - 2}d"
        super().__init__(name, op, shape, kernel_size=kernel_size, **options)
        self.kernel = self.per_axis("kernel_size", 1)
        self.part += (first_and_last(shape[1]),)
        self.step = 1  # between the outputs that are checked, along each axis
        if options.get("stride") == 1 and math.prod(shape[2:]) * math.prod(self.kernel) > LARGE:
            self.step = 13
            self.part += (slice(None, None, self.step),) * self.rank

    def inputs(self) -> Arrays:
        return (self.image(),)

    def expected(self, reference: Any) -> Arrays:
        x = self.channels_first(self.image())[self.part[:2]]
        x = x.astype(np.int64 if self.dtype.kind in "iu" else np.float64)
        options = self.options | ({"stride": self.step} if self.step > 1 else {})
        result = getattr(reference, self.op)(x, **options)
        return result if isinstance(result, tuple) else (result,)


class MaxPool(Pool):
    stem = "max_pool"

    def agrees(self, got: np.ndarray, expected: np.ndarray) -> bool:
        return np.array_equal(got.astype(expected.dtype), expected)


class AvgPool(Pool):
    stem = "avg_pool"


class GlobalAverage(AvgPool):
    def __init__(self, name: str, shape: Shape) -> None:
        super().__init__(name, shape, shape[2:])
        self.op, self.options = f"adaptive_{self.op}", {"output_size": 1}


class Sample(Spatial):
    """Sampling at `size` points, placed by a `warp`: "rotate", "flow" or "random"."""

    op = "grid_sample"
    ROWS = slice(None, None, 7)

    def __init__(self, name: str, shape: Shape, size: Shape, warp: str, **options: Any) -> None:
        super().__init__(name, self.op, shape, **options)
        self.size, self.warp = size, warp
        self.mode = options.get("mode", "bilinear")
        self.padding_mode = options.get("padding_mode", "zeros")
        self.align_corners = options.get("align_corners", False)
        self.part += (slice(None), self.ROWS)

    def theta(self) -> np.ndarray:
        """Return the rotation, from output to input in normalised coordinates."""
        theta = np.eye(self.rank, self.rank + 1)
        theta[:2, :2] = [[math.cos(ANGLE), -math.sin(ANGLE)], [math.sin(ANGLE), math.cos(ANGLE)]]
        return np.tile(theta, (self.shape[0], 1, 1)).astype(np.float32)

    def grid(self, dtype: type) -> np.ndarray:
        grid = np.empty((self.shape[0], *self.size, self.rank), dtype)
        if self.warp == "random":
            return random_array(grid.shape, grid.dtype, seed=1)
        centres = [(2 * np.arange(n) + 1 - n) / (n - self.align_corners) for n in self.size]
        xyz = np.meshgrid(*centres, indexing="ij", sparse=True)[::-1]
        for axis, row in enumerate(self.theta()[0]):
            if self.warp == "rotate":
                grid[..., axis] = sum(factor * position for factor, position in zip(row, xyz))
            else:
                sway = np.sin(5 * xyz[axis - 1]) * np.cos(3 * xyz[axis])
                grid[..., axis] = xyz[axis] + FLOW * sway
        return grid

    def inputs(self) -> Arrays:
        return self.image(), self.grid(np.float32)

    def exact_grid(self) -> np.ndarray:
        return self.grid(np.float32)

    def expected(self, reference: Any) -> Arrays:
        batch = self.part[0]
        x = self.channels_first(self.image())[batch].astype(np.float64)
        grid = self.exact_grid()[batch, self.ROWS].astype(np.float64)
        result = reference.grid_sample(x, grid, **self.options)
        if self.dtype.kind in "iu":
            result = result.clip(np.iinfo(self.dtype).min, np.iinfo(self.dtype).max)
        return (result,)

    def agrees(self, got: np.ndarray, expected: np.ndarray) -> bool:
        error = np.abs(got.astype(np.float64) - expected)
        if self.mode == "nearest":
            # A float32 coordinate may fall on the other side of a near tie.
            return bool(np.mean(error != 0) < 1e-3)
        # Peers hold pixel coordinates in float32, so their error grows with the image.
        slip = 8 * np.finfo(np.float32).eps * max(self.shape[2:]) * (self.dtype != np.float64)
        allowed = (TOLERANCES.get(self.dtype.name, 0) + slip) * np.abs(expected).max()
        return bool((error <= allowed + 0.5 * (self.dtype.kind in "iu")).all())


class Affine(Sample):
    """A rotation given as a matrix instead of a grid."""

    op = "affine_sample"

    def __init__(self, name: str, shape: Shape, **options: Any) -> None:
        super().__init__(name, shape, shape[2:], "rotate", **options)

    def inputs(self) -> Arrays:
        return self.image(), self.theta()

    def exact_grid(self) -> np.ndarray:
        return self.grid(np.float64)


class MatMul(Workload):
    """A product of two operands, both inputs of the call.

    `axes` is ``(a_m, a_k, b_k, b_n, c_m, c_n)``. With `views`, fastconv gets the operands as
    transposed views instead of being told the axes.
    """

    def __init__(
        self,
        name: str,
        a: Shape,
        b: Shape,
        *,
        dtype: str = "float32",
        axes: Shape | None = None,
        views: bool = False,
    ) -> None:
        super().__init__(name, "matmul", dtype, {})
        self.a, self.b, self.axes, self.views = a, b, axes, views
        large_batch = len(a) == 3 and axes is None and math.prod(a) + math.prod(b) > 2e6
        self.part = slice(None, None, 5 if large_batch else 1)
        if self.dtype.kind in "iu" and self.dtype.itemsize < 4:
            self.result_dtype = np.dtype(np.int32)

    def inputs(self) -> Arrays:
        return random_array(self.a, self.dtype, seed=0), random_array(self.b, self.dtype, seed=1)

    def checked(self, result: np.ndarray) -> np.ndarray:
        return result[self.part]

    def orders(self) -> tuple[Shape, Shape, Shape]:
        """Return the transposes that make a and b fit ``np.matmul``, and its result fit `axes`."""
        ranks = len(self.a), len(self.b), max(len(self.a), len(self.b))
        if self.axes is None:
            return tuple(tuple(range(rank)) for rank in ranks)
        pairs = self.axes[:2], self.axes[2:4], self.axes[4:]
        a, b, c = (
            (*(axis for axis in range(rank) if axis not in pair), *pair)
            for rank, pair in zip(ranks, pairs)
        )
        return a, b, tuple(c.index(axis) for axis in range(len(c)))

    def expected(self, reference: Any) -> Arrays:
        wide = np.int64 if self.dtype.kind in "iu" else np.float64
        a, b = (array[self.part].astype(wide) for array in self.inputs())
        a_order, b_order, c_order = self.orders()
        product = reference.matmul(a.transpose(a_order), b.transpose(b_order)).transpose(c_order)
        return (product.astype(self.result_dtype).astype(wide) if wide is np.int64 else product,)

    def multiply_adds(self, outputs: int) -> int:
        return outputs * self.a[self.orders()[0][-1]]
