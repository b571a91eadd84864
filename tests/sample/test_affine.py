"""affine_grid and affine_sample."""

import itertools
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastconv import affine_grid, affine_sample, grid_sample, reference
from tests.sample.support import MODES, PADDINGS, assert_close, random_theta
from tests.support import FLOATS, epsilon, interleaved, random_array


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("size", [(1, 1), (3, 16), (35, 17), (2, 2100), (1, 2, 3), (3, 34, 33)])
@pytest.mark.parametrize("align_corners", [False, True])
def test_grid_matches_the_reference(rng, dtype, size, align_corners):
    theta = random_theta(rng, 2, len(size)).astype(dtype)
    actual = affine_grid(theta, size, align_corners)
    expected = reference.affine_grid(theta, size, align_corners)
    assert actual.dtype == dtype
    assert_allclose(
        actual.astype(float), expected.astype(float), 0, 4 * epsilon(dtype), strict=True
    )


def test_grid_takes_torch_sizes_and_integer_matrices():
    plain = affine_grid([[1, 0, 0], [0, 1, 0]], (2, 3), align_corners=True)
    expected = [[(x, y) for x in (-1.0, 0.0, 1.0)] for y in (-1.0, 1.0)]
    assert_array_equal(plain, expected, strict=True)
    assert_array_equal(affine_grid(np.eye(2, 3), (4, 9, 2, 3), True), [plain] * 4, strict=True)
    assert affine_grid(np.zeros((0, 2, 3)), (2, 3)).shape == (0, 2, 3, 2)
    assert affine_grid(np.eye(3, 4), (2, 0, 3)).shape == (2, 0, 3, 3)


def test_grid_may_overwrite_theta(rng):
    out = np.empty((2, 40, 3, 2))
    theta = out.reshape(-1)[:12].reshape(2, 2, 3)
    theta[:] = random_theta(rng, 2, 2)
    expected = affine_grid(theta, (40, 3))
    assert affine_grid(theta, (40, 3), out=out) is out
    assert_array_equal(out, expected)


@pytest.mark.parametrize(("mode", "padding"), list(itertools.product(MODES, PADDINGS)))
@pytest.mark.parametrize("size", [(19, 150), (3, 4, 37)])
@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
def test_sampling_matches_the_reference(rng, mode, padding, size, dtype):
    rank = len(size)
    x = random_array(rng, (2, 3, *(6, 15, 90)[-rank:]), dtype)
    for image, units, align_corners, batch in [
        (x, "normalized", False, 2),
        (interleaved(x), "normalized", True, 1),
        (x, "pixels", False, 2),
    ]:
        theta = random_theta(rng, batch, rank)
        options = {"mode": mode, "padding_mode": padding, "units": units, "fill": 3}
        options["align_corners"] = align_corners
        expected = reference.affine_sample(image, theta, size, **options)
        assert_close(affine_sample(image, theta, size, **options), expected, x, mode, 3)


def test_sampling_is_that_of_a_float64_grid(rng):
    theta = random_theta(rng, 1, 2).astype(np.float32)
    x = rng.random((1, 2, 30, 5000))
    expected = grid_sample(x, affine_grid(theta.astype(np.float64), (20, 300)))
    assert_allclose(affine_sample(x, theta, (20, 300)), expected, 0, 1e-11, strict=True)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("align_corners", [False, True])
def test_the_identity_and_a_flip_are_exact(rng, mode, dtype, align_corners):
    x = random_array(rng, (23, 49), dtype)
    for sign in (1, -1):
        theta = [[sign, 0, 0], [0, sign, 0]]
        result = affine_sample(x, theta, mode=mode, align_corners=align_corners, fill=np.nan)
        assert_array_equal(result, x[::sign, ::sign])


def test_resizing_with_aligned_corners_stays_inside(rng):
    x = rng.random((7, 11))
    for size in range(2, 60):
        result = affine_sample(x, np.eye(2, 3), (size, size), align_corners=True, fill=np.nan)
        assert_array_equal(result[:: size - 1, :: size - 1], x[::6, ::10])


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30])
@pytest.mark.parametrize("padding", PADDINGS[:2])
def test_a_wild_matrix(rng, value, padding):
    x, theta = random_array(rng, (9, 40), np.float32), [[1, 0, value], [0, 1, 0]]
    expected = reference.affine_sample(x, theta, padding_mode=padding)
    assert_array_equal(affine_sample(x, theta, padding_mode=padding), expected)


def test_sampling_makes_no_grid(set_threads):
    x = np.zeros((2000, 1000), np.uint8)
    set_threads(1)
    tracemalloc.start()
    affine_sample(x, np.eye(2, 3))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1.5 * x.nbytes


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("matrices", [1, 5])
def test_a_batch_of_small_images(rng, mode, matrices):
    for size, channels in itertools.product(
        [(1, 1), (3, 2), (14, 14), (50, 47), (3, 5, 4)], (1, 3)
    ):
        x = random_array(rng, (5, channels, *size), np.uint8)
        theta = random_theta(rng, matrices, len(size))
        expected = reference.affine_sample(x, theta, mode=mode)
        for image in (x, interleaved(x), np.asfortranarray(x)):
            assert_close(affine_sample(image, theta, mode=mode), expected, x, mode)
