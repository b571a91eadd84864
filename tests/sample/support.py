"""Random warps, and the comparison with the reference, for the tests of sampling."""

import numpy as np
from numpy.testing import assert_allclose

from fastconv import grid_sample, reference
from tests.support import epsilon

MODES = ["nearest", "bilinear", "bicubic"]
PADDINGS = ["zeros", "border", "reflection", "circular"]


def assert_close(actual, expected, x, mode, fill=0):
    """Nearest is exact. The rest is within a few ulps of the largest value that may be a tap."""
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if mode == "nearest":
        assert actual.tobytes() == expected.tobytes()
        return
    values = np.append(x.astype(np.float64), fill)
    largest = np.abs(values[np.isfinite(values)]).max(initial=0)
    ulps = 4 if mode == "bilinear" else 8
    if x.dtype.kind in "iu":
        error = np.abs(actual.astype(object) - expected.astype(object))
        assert error.max() <= 1 + ulps * epsilon(np.float64) * largest
        assert x.itemsize == 8 or np.count_nonzero(error) <= 2 + error.size / 50
    else:
        tolerance = (ulps if x.itemsize > 2 else 2) * epsilon(x.dtype) * largest
        assert_allclose(actual.astype(np.float64), expected.astype(np.float64), 0, tolerance)


def check(x, grid, mode, *arguments, **options):
    actual = grid_sample(x, grid, mode, *arguments, **options)
    expected = reference.grid_sample(x, grid, mode, *arguments, **options)
    assert_close(actual, expected, x, mode, options.get("fill", 0))
    return actual


def mixed_grid(rng, size, rank, reach=1.6):
    """Points of which the first half lie well inside, so that both kinds of group occur."""
    grid = rng.uniform(-reach, reach, (*size, rank)).astype(np.float32)
    points = grid.reshape(-1, rank)
    points[: len(points) // 2] *= 0.3 / reach
    return grid


def random_theta(rng, batch, rank):
    return np.eye(rank, rank + 1) + rng.uniform(-0.4, 0.4, (batch, rank, rank + 1))


def random_homography(rng, batch, rank, extent=1):
    """Its horizon lies well beyond coordinates of size `extent`."""
    last_row = np.eye(rank + 1)[-1] + rng.uniform(-0.2, 0.2, (batch, 1, rank + 1)) / extent
    return np.concatenate([random_theta(rng, batch, rank), last_row], axis=1)
