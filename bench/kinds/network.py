"""A whole network, where what happens between the layers counts too."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from bench.kinds.base import Arrays, Spatial, random_array

Value = TypeVar("Value")
STAGES = [(64, 3), (128, 4), (256, 6), (512, 3)]  # the width and the number of blocks


class Layer(NamedTuple):
    inputs: int
    outputs: int
    kernel: int
    stride: int = 1
    relu: bool = True


def blocks() -> Iterator[list[Layer]]:
    """Yield each block's three layers, and a fourth if its shortcut has a projection."""
    inputs = 64
    for width, count in STAGES:
        for number in range(count):
            stride = 2 if number == 0 and width > 64 else 1
            branch = [Layer(inputs, width, 1), Layer(width, width, 3, stride)]
            branch.append(Layer(width, 4 * width, 1))
            yield branch + [Layer(inputs, 4 * width, 1, stride, relu=False)] * (number == 0)
            inputs = 4 * width


class ResNet50(Spatial):
    """ResNet-50 without its classifier, with random weights and the normalisation folded in."""

    peers = ("onnxruntime", "openvino")
    precisions = ("highest", "high")
    POOL = (3, 2, 1)  # kernel, stride and padding

    def __init__(self, name: str, channels_last: bool = False) -> None:
        super().__init__(name, "network", (1, 3, 224, 224), channels_last=channels_last)

    def inputs(self) -> Arrays:
        return (self.image(),)

    def build(
        self,
        conv: Callable[[Layer, np.ndarray, np.ndarray], Callable[..., Value]],
        pool: Callable[[Value], Value],
    ) -> Callable[[Value], Value]:
        """Return the network as a function.

        ``conv(layer, weight, bias)`` makes one layer, which takes `x` and perhaps a `residual`.
        """
        seeds = iter(range(1, 1000))

        def make(layer: Layer) -> Callable[..., Value]:
            shape = (layer.outputs, layer.inputs, layer.kernel, layer.kernel)
            weight = random_array(shape, self.dtype, next(seeds))
            weight *= math.sqrt(4 / math.prod(shape[1:]))  # keeps the activations near 1
            return conv(layer, weight, random_array(shape[:1], self.dtype, next(seeds)) / 10)

        stem, body = make(Layer(3, 64, 7, 2)), [list(map(make, block)) for block in blocks()]

        def forward(x: Value) -> Value:
            x = pool(stem(x))
            for narrow, middle, widen, *projection in body:
                shortcut = projection[0](x) if projection else x
                x = widen(middle(narrow(x)), residual=shortcut)
            return x

        return forward

    def expected(self, reference: Any) -> Arrays:
        def conv(layer: Layer, weight: np.ndarray, bias: np.ndarray) -> Callable[..., np.ndarray]:
            def apply(x: np.ndarray, residual: Any = 0) -> np.ndarray:
                y = reference.conv2d(x, weight, bias, layer.stride, layer.kernel // 2) + residual
                return np.maximum(y, 0) if layer.relu else y

            return apply

        forward = self.build(conv, lambda x: reference.max_pool2d(x, *self.POOL))
        return (forward(self.channels_first(self.image()).astype(np.float64)),)

    def multiply_adds(self, outputs: int) -> int:
        total, side = 3 * 64 * 7**2 * 112**2, 56
        for narrow, *others in blocks():
            total += narrow.inputs * narrow.outputs * side**2
            side //= others[0].stride
            total += sum(each.inputs * each.outputs * (each.kernel * side) ** 2 for each in others)
        return total
