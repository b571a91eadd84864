"""Gradients."""

import importlib
from typing import Any

import numpy as np

from bench.kinds.base import TOLERANCES, Arrays, Shape, Workload, float32_slip, random_array
from bench.kinds.sample import Sample


class Gradient(Workload):
    """The gradient of another workload to one argument. `dy` is the shape of that one's result.

    The inputs are `dy` and then those of `forward`.
    """

    peers = ("torch",)

    def __init__(self, wrt: str, forward: Any, dy: Shape) -> None:
        super().__init__(forward.name, f"grad.{forward.op}", "float32", forward.options)
        self.wrt, self.forward, self.channels_last = wrt, forward, forward.channels_last
        self.dy = (dy[0], *dy[2:], dy[1]) if self.channels_last else dy

    def inputs(self) -> Arrays:
        return random_array(self.dy, self.dtype, seed=3), *self.forward.inputs()

    def call(self, module: Any, inputs: Arrays) -> np.ndarray:
        function = getattr(module, self.forward.op)
        return function(*inputs, **self.options, channels_last=self.channels_last, wrt=self.wrt)

    def expected(self, reference: Any) -> Arrays:
        """fastconv's own float64 path, which the tests hold against the reference."""
        inputs = tuple(array.astype(np.float64) for array in self.inputs())
        return (self.call(importlib.import_module("fastconv.grad"), inputs),)

    def in_layout(self, result: np.ndarray) -> bool:
        """A weight's gradient may lie as the weight does in the contender."""
        return self.wrt == "weight" or super().in_layout(result)

    def multiply_adds(self, outputs: int) -> int:
        return self.forward.multiply_adds(int(np.prod(self.dy)))

    def agrees(self, got: np.ndarray, expected: np.ndarray) -> bool:
        tolerance = TOLERANCES["float32"]
        if isinstance(self.forward, Sample):
            tolerance += float32_slip(self.forward.shape[2:])
        wrong = ~(np.abs(got - expected) <= tolerance * np.abs(expected).max())
        # The slope jumps at each pixel, and a float32 coordinate may fall on the other side.
        return bool(wrong.mean() <= (1e-3 if self.wrt == "grid" else 0))
