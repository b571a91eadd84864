"""Copies that reorder elements, seen through a pooling whose x and `out` lie in different ways."""

import itertools

import numpy as np
import pytest

from fastconv import max_pool2d
from tests.support import random_array

GAP = 77


def layouts(array):
    """Yield each view of these values with the memory that it lies in."""
    height, width, channels = array.shape
    for order in itertools.permutations(range(3)):
        memory = array.transpose(order).copy()
        yield memory.transpose(np.argsort(order)), memory
    for step, spare in [(1, 1), (2, 0), (3, 0), (-2, 1)]:
        memory = np.full((height, width * abs(step), channels + spare), GAP, array.dtype)
        view = memory[:, ::step, :channels]
        view[...] = array
        yield view, memory


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8"])
@pytest.mark.parametrize("channels", [1, 2, 3, 4, 5, 8, 17])
@pytest.mark.parametrize("size", [(9, 16), (17, 71), (70, 18)])
def test_from_any_layout_to_any_other(dtype, channels, size, rng):
    image = random_array(rng, (*size, channels), dtype)
    expected = np.maximum(image[:-1], image[1:])
    for x, _ in layouts(image):
        pairs = zip(layouts(np.zeros_like(expected)), layouts(expected))
        for (out, memory), (_, expected_memory) in pairs:
            max_pool2d(x, (2, 1), 1, channels_last=True, out=out)
            assert memory.tobytes() == expected_memory.tobytes()
