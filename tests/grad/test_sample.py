import numpy as np
import pytest

import fastconv
from fastconv import grad
from tests.grad.support import (
    assert_adjoint,
    assert_like,
    assert_matches_a_direction,
    assert_matches_finite_differences,
    assert_same_bits_at_any_thread_count,
    random_dy,
)
from tests.routes import small_blocks
from tests.support import INTEGERS, scratch_per_thread

every_mode = pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic"])
every_padding = pytest.mark.parametrize(
    "padding_mode", ["zeros", "border", "reflection", "circular"]
)


@pytest.mark.parametrize(
    ("padding_mode", "expected"), [("border", [0, 30, 30, 0]), ("zeros", [10, 30, 30, -50])]
)
def test_the_slope_on_a_pixel_and_at_an_edge(padding_mode, expected):
    row, grid = np.float32([[10, 20, 50]]), np.float32([[(-1, 0), (0, 0), (0.5, 0), (1, 0)]])
    dgrid = grad.grid_sample(np.ones((1, 4)), row, grid, "bilinear", padding_mode, True, wrt="grid")
    assert dgrid[0, :, 0].tolist() == expected


def test_a_million_points_on_one_pixel():
    dy, grid = np.full((1000, 1000), 0.1, np.float32), np.zeros((1000, 1000, 2), np.float32)
    dx = grad.grid_sample(dy, np.zeros((3, 3), np.float32), grid)
    np.testing.assert_allclose(dx, [[0, 0, 0], [0, 1e5, 0], [0, 0, 0]], 1e-6)


@pytest.mark.parametrize("spread", [0, 1.2])
@pytest.mark.parametrize("channels", [1, 6])
def test_threads_change_no_bit(rng, channels, spread):
    x, dy = rng.standard_normal((channels, 50, 60)), rng.standard_normal((channels, 100, 110))
    grid = rng.uniform(-spread, spread, (100, 110, 2))
    assert_same_bits_at_any_thread_count(lambda: grad.grid_sample(dy, x, grid, wrt=("x", "grid")))


@every_mode
@every_padding
@pytest.mark.parametrize("units", ["normalized", "pixels", "flow"])
@pytest.mark.parametrize("size", [(5, 4), (1, 3, 2)])
def test_points_near_and_far(rng, mode, padding_mode, units, size):
    for batch, align_corners in ((1, False), (2, True)):
        grid = rng.uniform(-1, 1, (batch, *size[:-1], 9, len(size)))
        grid *= 3 if units == "normalized" else 9
        arguments = {"x": rng.standard_normal((2, 2, *size)), "grid": grid, "fill": (0.5, -2)}
        arguments |= {"mode": mode, "padding_mode": padding_mode, "units": units}
        arguments["align_corners"] = align_corners
        dy = random_dy(rng, "grid_sample", arguments)
        assert_adjoint(rng, "grid_sample", dy, arguments, "x")
        assert_matches_a_direction(rng, "grid_sample", dy, arguments, "grid")


@every_mode
@every_padding
def test_regions_leave_no_seam(rng, mode, padding_mode):
    """Smooth points let a region skip whole blocks, also where padding brings them back."""
    x, dy = np.zeros((2, 1, 40, 30)), rng.standard_normal((2, 1, 50, 12))
    grid = fastconv.affine_grid(
        [[[0.1, 1.5, 0], [0.1, 3, 0]], [[0, 0.2, 1], [0.05, 1.1, 0]]], (50, 12)
    )
    grid[0, 7, 3, 0] = np.inf
    options = {"mode": mode, "padding_mode": padding_mode, "nonfinite": "center"}
    arguments = {"x": x, "grid": grid, **options}
    dy[~np.isfinite(fastconv.grid_sample(**arguments))] = 0
    with small_blocks(12):
        dx = grad.grid_sample(dy, **arguments)
    v = rng.standard_normal(x.shape)
    assert np.isclose(np.sum(dx * v), np.nansum(dy * fastconv.grid_sample(v, grid, **options)))


@pytest.mark.any_isa
@pytest.mark.parametrize("units", ["normalized", "pixels"])
@pytest.mark.parametrize("shape", [(2, 3), (2, 2, 3), (3, 3), (2, 3, 4), (1, 4, 4)], ids=str)
def test_a_matrix_by_finite_differences(rng, shape, units):
    size = (3, 4, 5)[-(shape[-1] - 1) :]
    theta = np.eye(*shape[-2:]) + 0.05 * rng.standard_normal(shape)
    theta *= -7 if shape[-1] == shape[-2] else 1
    arguments = {"x": rng.standard_normal((2, 2, *size)), "theta": theta, "units": units}
    dy = random_dy(rng, "affine_sample", arguments)
    assert_matches_finite_differences("affine_sample", dy, arguments, "theta", 1e-7)
    arguments = {"theta": theta, "size": (2, 1, *size), "align_corners": units == "pixels"}
    dy = random_dy(rng, "affine_grid", arguments)
    assert_matches_finite_differences("affine_grid", dy, arguments, "theta")


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_an_image_of_integers_has_a_gradient_to_its_grid(rng, dtype):
    x, grid = rng.integers(0, 100, (3, 6, 7), dtype), rng.uniform(-1.2, 1.2, (4, 5, 2))
    dy = rng.standard_normal((3, 4, 5))
    got, expected = (
        grad.grid_sample(dy, a, grid, fill=9, wrt="grid") for a in (x, x.astype(float))
    )
    assert_like(got, expected)


@pytest.mark.parametrize(
    ("options", "dx", "slopes"),
    [
        ({}, [0, 0, 0], [np.nan, 0]),
        ({"fill": np.nan}, [0, 0, 0], [np.nan, 0]),
        ({"padding_mode": "border"}, [0, 0, 10], [np.nan, 0]),
        ({"padding_mode": "border", "nonfinite": "center"}, [0, 11, 0], [0, 0]),
        ({"padding_mode": "circular"}, [0, 0, 0], [np.nan, np.nan]),
    ],
    ids=str,
)
def test_points_that_are_not_finite(options, dx, slopes):
    arrays = [[1.0, 10.0]], [[1.0, 2.0, 4.0]], [[(np.nan, 0), (np.inf, 0)]]
    got, dgrid = grad.grid_sample(*arrays, **options, wrt=("x", "grid"))
    assert got.tolist() == [dx]
    np.testing.assert_array_equal(dgrid[0, :, 0], slopes)


def test_a_fill_of_nan_spoils_only_the_slopes_that_read_it():
    dgrid = grad.grid_sample(
        [[1.0]], [[1.0, 3.0]], [[(0.5, 0.0)]], units="pixels", fill=np.nan, wrt="grid"
    )
    np.testing.assert_array_equal(dgrid, [[[2, np.nan]]])


def test_a_point_on_the_horizon_adds_nothing_to_a_homography():
    theta, x = np.array([[1.0, 0, 1], [0, 1, 1], [1, 0, 0]]), np.arange(12.0).reshape(3, 4)
    with_it, without = (
        grad.affine_sample([dy], x, theta, (1, 3), units="pixels", wrt="theta")
        for dy in ([1, 1, 1], [0, 1, 1])
    )
    assert with_it.any()
    assert with_it.tolist() == without.tolist()


@pytest.mark.any_isa
@pytest.mark.unsanitized
@pytest.mark.parametrize("shape", [(1500, 2000), (1, 3_000_000), (300, 100, 100)])
def test_scratch_stays_within_its_limit(set_threads, shape):
    set_threads(1)
    x = np.broadcast_to(np.float32(1), shape)
    for wrt in ("x", "theta"):
        assert (
            scratch_per_thread(lambda wrt=wrt: grad.affine_sample(x, x, np.eye(2, 3), wrt=wrt))
            < 8e6
        )
