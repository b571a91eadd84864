"""Pooling."""

import math
from typing import Any

import numpy as np

from bench.kinds.base import LARGE, Arrays, Shape, Spatial, first_and_last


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


class MinPool(MaxPool):
    stem = "min_pool"
    peers = ("opencv", "torch")


class AvgPool(Pool):
    stem = "avg_pool"


class GlobalAverage(AvgPool):
    def __init__(self, name: str, shape: Shape) -> None:
        super().__init__(name, shape, shape[2:])
        self.op, self.options = f"adaptive_{self.op}", {"output_size": 1}
