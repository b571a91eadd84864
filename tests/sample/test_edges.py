"""A point within rounding of the image's edge is on it, in the kernel and in the reference."""

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

import fastconv
from fastconv import reference
from tests.support import FLOATS, epsilon

pytestmark = [
    pytest.mark.parametrize("library", [fastconv, reference], ids=["kernel", "reference"]),
    pytest.mark.parametrize("mode", ["bilinear", "bicubic"]),
]


@pytest.mark.parametrize("turns", [1, 2, 3, 4])
@pytest.mark.parametrize("theta_dtype", [np.float32, np.float64])
@pytest.mark.parametrize("fill", [nan, -inf, 1e30])
def test_quarter_turns_keep_every_pixel(rng, library, mode, turns, theta_dtype, fill):
    angle = theta_dtype(turns * np.pi / 2)
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    for side, dtype, aligned in [(7, np.float64, False), (7, np.float32, True), (70, "f", False)]:
        x, centre = rng.random((side, side)).astype(dtype), np.full(2, (side - 1) / 2, theta_dtype)
        for units, shift in [("normalized", centre * 0), ("pixels", centre - rotation @ centre)]:
            options = {"mode": mode, "fill": fill, "align_corners": aligned, "units": units}
            result = library.affine_sample(x, np.c_[rotation, shift], **options)
            assert_allclose(result, np.rot90(x, turns), atol=1e-4)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("size", [(3, 3), (5, 5), (7, 7), (6, 21), (3, 5, 7)])
def test_the_grid_of_the_identity_keeps_every_pixel(rng, library, mode, dtype, size):
    grid = library.affine_grid(np.eye(len(size), len(size) + 1).astype(dtype), size)
    for x in (rng.random(size), rng.random(size, np.float32)):
        result = library.grid_sample(x, grid, mode, fill=nan)
        assert_allclose(result, x, atol=max(size) * epsilon(dtype) + 1e-6)


@pytest.mark.parametrize(("dtype", "distance"), [(np.float32, 1e-5), (np.float64, 1e-12)])
@pytest.mark.parametrize("image_dtype", [np.float32, np.float64])
def test_a_point_beyond_rounding_is_outside(library, mode, dtype, distance, image_dtype):
    xs = [-distance, -distance / 100, 6 + distance / 100, 6 + distance] * 5
    grid = np.array([[(x, 3) for x in xs]], dtype)
    result = library.grid_sample(np.ones((7, 7), image_dtype), grid, mode, fill=nan, units="pixels")
    assert_array_equal(result, [[nan, 1, 1, nan] * 5])


def test_a_fill_of_zero_moves_no_point(library, mode):
    grid = np.float32([[(-1e-7, 3)]])
    assert 1 - 2e-7 < library.grid_sample(np.ones((7, 7)), grid, mode, units="pixels") < 1
