"""Square matrices in affine_grid and affine_sample."""

import itertools

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

from fastconv import affine_grid, affine_sample, grid_sample, reference
from tests.sample.support import MODES, PADDINGS, assert_close, random_homography
from tests.support import FLOATS, epsilon, interleaved, random_array


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("size", [(1, 1), (35, 17), (2, 2100), (1, 2, 3), (3, 9, 70)])
def test_grid_matches_the_reference(rng, dtype, size):
    theta = random_homography(rng, 2, len(size)).astype(dtype)
    for aligned in (False, True):
        actual, expected = (f(theta, size, aligned) for f in (affine_grid, reference.affine_grid))
        assert actual.dtype == dtype
        assert_allclose(actual.astype(float), expected.astype(float), 0, 16 * epsilon(dtype))


@pytest.mark.parametrize(("mode", "padding"), list(itertools.product(MODES, PADDINGS)))
@pytest.mark.parametrize("size", [(19, 150), (7, 5), (3, 4, 67)])
def test_sampling_matches_the_reference(rng, mode, padding, size):
    rank = len(size)
    x = random_array(rng, (2, 3, *(6, 15, 90)[-rank:]), np.float32)
    for image, units, batch in [
        (x, "normalized", 2),
        (interleaved(x), "pixels", 1),
        (np.asfortranarray(x), "normalized", 2),
    ]:
        theta = random_homography(rng, batch, rank, max(size) if units == "pixels" else 1)
        options = {"mode": mode, "padding_mode": padding, "units": units, "fill": 3}
        expected = reference.affine_sample(image, theta, size, **options)
        assert_close(affine_sample(image, theta, size, **options), expected, x, mode, 3)


@pytest.mark.parametrize("rank", [2, 3])
def test_sampling_is_that_of_the_grid(rng, rank):
    x, theta = rng.random((2, 2, *(5, 20, 70)[-rank:])), random_homography(rng, 2, rank)
    expected = grid_sample(x, affine_grid(theta, x.shape))
    assert_allclose(affine_sample(x, theta), expected, 0, 1e-12, strict=True)


@pytest.mark.parametrize("factor", [1, -1, 3, -49, 2.0**-1060, 2.0**1020])
@pytest.mark.parametrize("mode", MODES)
def test_any_multiple_is_the_same_map(rng, factor, mode):
    x, halving = rng.random((23, 70)), np.array([[2, 0, 0.5], [0, 2, 0.5], [0, 0, 1]])
    assert_array_equal(affine_sample(x, factor * np.eye(3), mode=mode, units="pixels", fill=nan), x)
    expected = affine_sample(x, halving[:2], mode=mode, units="pixels")
    assert_array_equal(affine_sample(x, factor * halving, mode=mode, units="pixels"), expected)


@pytest.mark.parametrize("grid", [affine_grid, reference.affine_grid])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_point_on_the_horizon_is_not_finite(grid, sign):
    points = grid(sign * np.array([[0, 0, 1.0], [0, 1, 0], [1, 0, 0]]), (3, 3), True)
    assert_array_equal(points[:, 1], [[inf, -inf], [inf, nan], [inf, inf]])


@pytest.mark.parametrize("padding", PADDINGS)
@pytest.mark.parametrize("last_row", [(-1, 0, 32), (0, 1, -4), (0, 0, 0), (nan, 0, 1)])
def test_sampling_across_the_horizon(rng, padding, last_row):
    x, theta = random_array(rng, (9, 70), np.float32), [[8, 0, 1], [0, 8, 0], last_row]
    options = {"padding_mode": padding, "units": "pixels", "fill": 3}
    expected = reference.affine_sample(x, theta, **options)
    assert_close(affine_sample(x, theta, **options), expected, x, "bilinear", 3)
