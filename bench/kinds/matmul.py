"""Matrix products."""

import math
from typing import Any

import numpy as np

from bench.kinds.base import Arrays, Shape, Workload, random_array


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
        if self.dtype.kind not in "iu":
            self.precisions = ("highest", "high")
        elif self.dtype.itemsize < 4:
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
