"""Lazy sampling gives the in-memory result, and a warp reads only what it needs."""

import dask
import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastconv
import fastconv.dask as lazy
from tests.dask.support import assert_same, check, choose, draw_input, seeds, watched

pytestmark = pytest.mark.any_isa

MODES = ["nearest", "bilinear", "bicubic"]
PADDING_MODES = ["zeros", "border", "reflection", "circular"]


def draw_sampling(rng, rank, longest):
    channels, dtype = choose(rng, [1, 3]), choose(rng, [np.float64, np.float64, np.uint8])
    x, channels_last = draw_input(rng, rank, channels, dtype, longest)
    return x, {
        "mode": choose(rng, MODES) if dtype == np.float64 else "nearest",
        "padding_mode": choose(rng, PADDING_MODES),
        "align_corners": choose(rng, [False, True]),
        "fill": choose(rng, [0, 7, rng.integers(0, 9, channels)]),
        "ties": choose(rng, ["even", "away"]),
        "nonfinite": choose(rng, ["propagate", "center"]),
        "channels_last": channels_last,
    }


def batch_axis(rng, x, rank):
    return choose(rng, [(), (1,), x.shape[: max(x.ndim - rank - 1, 0)]])


@settings(max_examples=40)
@given(seeds, st.integers(2, 3), st.sampled_from(["normalized", "pixels", "flow"]))
def test_grid_sample(seed, rank, units):
    rng = np.random.default_rng(seed)
    x, options = draw_sampling(rng, rank, 8)
    grid = rng.normal(0, 2, (*batch_axis(rng, x, rank), *rng.integers(1, 7, rank), rank))
    grid[rng.random(grid.shape) < 0.02] = choose(rng, [np.nan, np.inf])
    grid = grid.astype(choose(rng, [np.float16, np.float32, np.float64]))
    check(rng, "grid_sample", [x, grid], units=units, **options)


@settings(max_examples=150)
@given(seeds, st.integers(2, 3), st.sampled_from(["normalized", "pixels"]))
def test_affine_sample(seed, rank, units):
    rng = np.random.default_rng(seed)
    x, options = draw_sampling(rng, rank, 80 // rank)
    theta = rng.normal(0, choose(rng, [0.1, 0.5]), (*batch_axis(rng, x, rank), rank, rank + 1))
    theta[..., -1] *= choose(rng, [1, 20]) * (10 if units == "pixels" else 1)
    if rng.random() < 0.5:
        theta = np.rint(2 * theta) / 2  # many points fall on ties
    if x.dtype == np.float64:
        x[rng.random(x.shape) < 0.01] = np.nan
    size = choose(rng, [None, rng.integers(1, 20, rank).tolist()])
    check(rng, "affine_sample", [x], theta, size, units=units, **options)


@pytest.mark.parametrize("align_corners", [False, True])
@pytest.mark.parametrize("padding_mode", PADDING_MODES)
@pytest.mark.parametrize(("mode", "ties"), [(m, "even") for m in MODES] + [("nearest", "away")])
def test_affine_sample_across_several_periods(rng, mode, ties, padding_mode, align_corners):
    options = {"mode": mode, "ties": ties, "padding_mode": padding_mode, "units": "pixels"}
    options["align_corners"] = align_corners
    # Each image of the batch is a chunk of its own, and is read at its own offset.
    thetas = [[[0.5, 0, shift], [0, 1, 0]] for shift in np.arange(-35, 45, 3.5)]
    x = rng.standard_normal((len(thetas), 1, 1, 15))
    result = lazy.affine_sample(da.from_array(x, (1, 1, 1, 8)), thetas, (1, 7), **options)
    assert_same(result, fastconv.affine_sample(x, thetas, (1, 7), **options))


@pytest.mark.parametrize("align_corners", [False, True])
@pytest.mark.parametrize("padding_mode", PADDING_MODES)
@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
@pytest.mark.parametrize("chunk", [1, 2])
def test_taps_of_weight_zero_spread_a_nan_as_in_memory(chunk, mode, padding_mode, align_corners):
    options = {"mode": mode, "padding_mode": padding_mode, "align_corners": align_corners}
    x = np.where(np.eye(9), np.nan, 1)[:, None]  # a channel for each place of the NaN
    theta, size = [[1, 0, -40], [0, 1, 0]], (1, 81)
    with dask.config.set({"array.chunk-size": 1}):
        result = lazy.affine_sample(
            da.from_array(x, (9, 1, chunk)), theta, size, units="pixels", **options
        )
    assert result.chunksize == (9, 1, chunk)
    assert_same(result, fastconv.affine_sample(x, theta, size, units="pixels", **options))


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30])
@pytest.mark.parametrize("padding_mode", PADDING_MODES)
def test_affine_sample_with_an_extreme_matrix(rng, value, padding_mode):
    x, theta = rng.standard_normal((9, 11)), [[1, 0, value], [0, 1, 0]]
    options = {"padding_mode": padding_mode, "nonfinite": "center", "units": "pixels"}
    check(rng, "affine_sample", [x], theta, (5, 7), **options)


@pytest.mark.parametrize("size", [(21, 33), (14, 22), (50, 47), (400, 300)])
@pytest.mark.parametrize("options", [{"mode": "nearest"}, {"align_corners": True, "fill": np.nan}])
def test_resizing_keeps_ties_and_corners(rng, size, options):
    check(rng, "affine_sample", [rng.standard_normal((21, 33))], np.eye(2, 3), size, **options)


@pytest.mark.parametrize(
    ("padding_mode", "shift", "needed"),
    [
        ("zeros", 25, {(0, 2), (0, 3)}),
        ("zeros", -25, set()),
        ("border", 500, {(0, 9)}),
        ("reflection", -25, {(0, 1), (0, 2)}),
        ("reflection", 495, {(0, 9)}),
        ("circular", 295, {(0, 0), (0, 9)}),
    ],
)
def test_affine_sample_reads_only_what_it_needs(rng, padding_mode, shift, needed):
    x = rng.standard_normal((100, 100))
    source, read = watched(x, 10)
    theta, options = [[1, 0, shift], [0, 0.5, 2]], {"padding_mode": padding_mode, "units": "pixels"}
    corner = lazy.affine_sample(source, theta, **options).blocks[0, 0].compute()
    assert read == needed
    np.testing.assert_allclose(corner, fastconv.affine_sample(x, theta, **options)[:10, :10])


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_point_within_rounding_of_the_edge_is_on_it(rng, mode, dtype):
    x, options = rng.random((40, 7)), {"mode": mode, "fill": np.nan}
    cos, sin = np.cos(dtype(np.pi)), np.sin(dtype(np.pi))
    half_turn = np.array([[cos, -sin, 6], [sin, cos, 39]], dtype)
    check(rng, "affine_sample", [x], half_turn, units="pixels", **options)
    drift = np.full((40, 7, 2), np.finfo(dtype).eps * 30)
    check(rng, "grid_sample", [x, drift], units="flow", **options)


def test_a_warp_that_is_chunked_in_two_ways_has_two_names():
    image, names = da.ones((8, 8), chunks=4), set()
    for size in ("1 KiB", "1 MiB"):
        with dask.config.set({"array.chunk-size": size}):
            names.add(lazy.affine_sample(image, np.eye(2, 3), 100).name)
    assert len(names) == 2


@pytest.mark.parametrize(
    ("scale", "size", "chunk"), [(1, 150, 100), (4, 2500, 25), (0.5, 20_000, 200)]
)
def test_a_warps_chunks_suit_a_crop_or_a_resize(scale, size, chunk):
    image = da.zeros((100, 10_000), chunks=100)
    result = lazy.affine_sample(image, [[scale, 0, 0], [0, 1, 0]], (100, size), units="pixels")
    assert result.chunksize == (100, chunk)


@settings(max_examples=100)
@given(seeds, st.integers(2, 3), st.sampled_from(["normalized", "pixels"]))
def test_homographies(seed, rank, units):
    rng = np.random.default_rng(seed)
    x, options = draw_sampling(rng, rank, 60 // rank)
    theta = np.eye(rank + 1) + rng.normal(0, 0.3, (*batch_axis(rng, x, rank), rank + 1, rank + 1))
    theta[..., -1, :-1] *= choose(rng, [0.05, 3])  # the horizon is far away, or in view
    if rng.random() < 0.4:
        theta = np.rint(4 * theta) / 4  # points fall on ties, and on the horizon
    theta *= choose(rng, [1, -3, 1e300])
    size = choose(rng, [None, rng.integers(1, 20, rank).tolist()])
    check(rng, "affine_sample", [x], theta, size, units=units, **options)


def test_a_homography_reads_only_what_it_needs(rng):
    x, theta = rng.standard_normal((100, 100)), [[-1, 0, -25], [0, -1, -2], [-0.02, -0.02, -1]]
    source, read = watched(x, 10)
    corner = lazy.affine_sample(source, theta, units="pixels")[:10, :10].compute()
    assert read == {(0, 2), (1, 2)}
    np.testing.assert_allclose(corner, fastconv.affine_sample(x, theta, units="pixels")[:10, :10])
