"""Steps of a data pipeline, where what a call costs besides its arithmetic counts.

A contender turns a job into a function of the one array that changes from call to call.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from bench.kinds.base import TOLERANCES, Arrays, Shape, Workload, random_array

WARP_SIZE = (224, 224)  # of a resize too
WARP_ANGLE = 0.1
FRESH_CALLS = 200

Step = Callable[[np.ndarray], np.ndarray]


class Job(Workload):
    """One of the operations in `step`, on an array of exactly this shape."""

    def __init__(self, name: str, op: str, shape: Shape, dtype: str) -> None:
        super().__init__(name, op, dtype, {})
        self.shape = shape
        if op == "blur":
            self.result_dtype = np.dtype(np.float32)

    def array(self) -> np.ndarray:
        return random_array(self.shape, self.dtype, seed=0)

    def inputs(self) -> Arrays:
        """The array, and the weights, matrix or grid that stay the same from call to call."""
        if self.op == "warp":
            cos, sin = math.cos(WARP_ANGLE), math.sin(WARP_ANGLE)
            return self.array(), np.array([[cos, -sin, 25], [sin, cos, 5]])
        constants = {
            "blur": [(5, 5)],
            "conv2d": [(3, 3)],
            "conv1d": [(32, 32, 5), (32,)],
            "matmul": [(self.shape[-1], 64)],
            "sample": [(4, 4, 2)],
        }.get(self.op, [])
        return self.array(), *(random_array(shape, np.dtype("f4"), seed=1) for shape in constants)

    def step(self, library: Any, *constants: np.ndarray) -> Step:
        """The job as a user of fastconv, or of its reference, would write it."""
        match self.op, *constants:
            case ("halve",):
                return lambda x: library.avg_pool2d(x, 2, channels_last=True)
            case ("dilate",):
                return lambda x: library.max_pool2d(x, 3, 1, 1, channels_last=True)
            case ("pool",):
                return lambda x: library.max_pool2d(x, 2)
            case "blur", kernel:
                weight = np.tile(kernel, (3, 1, 1, 1))
                return lambda x: library.conv2d(x, weight, padding=2, groups=3, channels_last=True)
            case "conv2d", kernel:
                return lambda x: library.conv2d(x, kernel)
            case "conv1d", weight, bias:
                return lambda x: library.conv1d(x, weight, bias)
            case "warp", theta:
                warp = partial(library.affine_sample, units="pixels", channels_last=True)
                return lambda x: warp(x, theta, WARP_SIZE)
            case ("resize",):
                resize = partial(library.interpolate, mode="bilinear", channels_last=True)
                return lambda x: resize(x, WARP_SIZE)
            case "matmul", b:
                return lambda x: library.matmul(x, b)
            case "sample", grid:
                return lambda x: library.grid_sample(x, grid)
        raise ValueError(f"there is no job {self.op!r}")

    def expected(self, reference: Any) -> Arrays:
        x, *constants = self.inputs()
        return (self.checked(self.step(reference, *constants)(self.needed(x).astype(np.float64))),)

    def needed(self, x: np.ndarray) -> np.ndarray:
        """The part of `x` that the checked part of the result depends on."""
        return x

    def multiply_adds(self, outputs: int) -> int:
        terms = {"blur": 25, "conv2d": 9, "conv1d": 32 * 5, "matmul": self.shape[-1]}
        return outputs * terms.get(self.op, 0)

    def agrees(self, got: np.ndarray, expected: np.ndarray) -> bool:
        allowed = TOLERANCES["float32"] * np.abs(expected).max()
        if self.result_dtype.kind == "u":
            # OpenCV's coordinates are float32, and everyone resizes in fixed point.
            allowed = {"warp": 0.6, "resize": 1.5}.get(self.op, 0.5)
        return bool((np.abs(got - expected) <= allowed).all())


class Fresh(Job):
    """A new shape on every call: each is one cell shorter along the axes in `varies`."""

    peers = ("opencv", "torch", "numpy")

    def __init__(self, name: str, op: str, shape: Shape, dtype: str, varies: Shape) -> None:
        super().__init__(name, op, shape, dtype)
        self.varies = varies

    def shortened(self, x: np.ndarray, cells: int) -> np.ndarray:
        return x[tuple(slice(n - cells * (i in self.varies)) for i, n in enumerate(x.shape))].copy()


class Tiny(Job):
    """The same call again and again, on an array so small that only the fixed cost is left."""

    peers = ("torch", "numpy")
    calls_per_timing = 20


class View(Job):
    """A call on a crop of a photo, which is not contiguous."""

    peers = ("opencv",)
    CORNER = 300

    def __init__(
        self, name: str, op: str, shape: Shape, dtype: str, crop: tuple[Shape, Shape]
    ) -> None:
        super().__init__(name, op, shape, dtype)
        self.crop = tuple(slice(*ends) for ends in crop)

    def array(self) -> np.ndarray:
        return super().array()[self.crop]

    def needed(self, x: np.ndarray) -> np.ndarray:
        return x if self.op == "resize" else x[: self.CORNER + 1, : self.CORNER + 1]

    def checked(self, result: np.ndarray) -> np.ndarray:
        return result[: self.CORNER, : self.CORNER]

    def bytes_moved(self, inputs: Arrays, results: Arrays) -> int:
        return 2 * results[0].nbytes
