"""Extreme sizes keep their accuracy, and their scratch stays bounded."""

from functools import reduce

import numpy as np
import pytest

import fastconv
from tests.resize.support import FILTERS, PADDING_MODES, assert_matches_reference
from tests.routes import small_blocks
from tests.support import scratch_per_thread

SHRINK = {"mode": "lanczos", "antialias": True}
PILLOW = {"mode": "bicubic", "antialias": True, "compat": "pillow"}


@pytest.mark.any_isa
@pytest.mark.unsanitized
@pytest.mark.parametrize(
    ("name", "shape", "dtype", "options"),
    [
        ("interpolate", (3, 6000, 8000), "uint8", {"size": (600, 800), **SHRINK}),
        ("interpolate", (4000, 4000), "float32", {"size": (1, 1), **SHRINK}),
        ("interpolate", (8_000_000,), "float32", {"size": (3,), **SHRINK}),
        ("interpolate", (2, 3_000_000), "float32", {"size": (3, 1_000_000), "mode": "bilinear"}),
        ("interpolate", (3_000_000, 2), "uint8", {"size": (1_000_000, 3), "mode": "bilinear"}),
        ("interpolate", (2, 2), "uint8", {"size": (2, 4_000_000), "mode": "bicubic"}),
        ("interpolate", (5,), "float32", {"size": (4_000_000,)}),
        ("interpolate", (300, 300, 300), "int16", {"size": (7, 400, 9), **SHRINK}),
        ("interpolate", (2_000_000, 2, 2), "float32", {"size": (3, 3), "mode": "bilinear"}),
        ("interpolate", (9, 9), "uint8", {"size": (3000, 3000), "dtype": "float16", **PILLOW}),
        ("interpolate", (3, 4000, 5000), "uint8", {"size": (3, 4), **PILLOW}),
        ("gaussian_blur2d", (3000, 3000), "float32", {"sigma": 12}),
        ("gaussian_blur3d", (150, 150, 150), "float64", {"sigma": 12}),
        ("separable_filter2d", (2000, 2000), "int64", {"kernels": [[1, 1]] * 2, "dtype": "int8"}),
    ],
)
def test_scratch_is_bounded(name, shape, dtype, options, set_threads):
    set_threads(1)
    x = np.broadcast_to(np.ones((), dtype), shape)
    assert scratch_per_thread(lambda: getattr(fastconv, name)(x, **options)) < 8e6


@pytest.mark.parametrize("mode", [*FILTERS, "area"])
@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32])
def test_long_windows(rng, mode, dtype):
    for shape, size in [((2, 9000), (3, 2)), ((700, 5), (1, 5)), ((300, 400), (9, 7))]:
        x = rng.uniform(0, 255, shape).astype(dtype)
        arguments = {"x": x, "size": size, "mode": mode, "antialias": mode != "area"}
        assert_matches_reference("interpolate", arguments)


@pytest.mark.parametrize("mode", PADDING_MODES)
def test_a_kernel_much_longer_than_the_data(rng, mode):
    arguments = {"x": rng.random((5, 40), np.float32), "sigma": 200, "padding_mode": mode}
    assert_matches_reference("gaussian_blur2d", arguments)


@pytest.mark.parametrize("size", [(5, 100), (5, 700)])
def test_channels_that_do_not_fit_in_a_block(rng, size):
    x = rng.random((4, 1500, 70), np.float32)
    with small_blocks(12):
        arguments = {"x": x, "size": size, "channels_last": True, **SHRINK}
        assert_matches_reference("interpolate", arguments)


@pytest.mark.parametrize("shape", [(500, 700), (900, 400)])
def test_long_windows_as_pillow(rng, shape):
    x = rng.integers(0, 256, (*shape, 3), np.uint8)
    assert_matches_reference("interpolate", {"x": x, "size": (7, 9), "channels_last": 1, **PILLOW})


@pytest.mark.parametrize("mode", ["bicubic", "lanczos"])
@pytest.mark.parametrize("rank", [2, 3])
def test_the_largest_overshoot_saturates(mode, rank):
    """Each cell has the sign of its weight for the output in the middle."""
    signs = reduce(np.multiply.outer, [[1, -1, 1, 1, -1, 1]] * rank)
    for x in (np.uint8(255) * (signs > 0), np.uint8(255) * (signs < 0)):
        assert_matches_reference("interpolate", {"x": x, "size": (11,) * rank, "mode": mode})


def test_results_that_are_converted_slab_by_slab(rng):
    x = rng.integers(0, 256, (2, 30, 40), np.uint8)
    assert_matches_reference("interpolate", {"x": x, "size": (600, 700), "dtype": "f4", **PILLOW})
    x = rng.integers(-200, 200, (600, 700))
    arguments = {"x": x, "kernels": np.array([[1, 2, 1], [1, -1, 0]]), "dtype": np.int8}
    assert_matches_reference("separable_filter2d", arguments)
