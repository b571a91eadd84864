"""Volumes that are pooled in rounds. The limits are lowered, so that small ones are."""

from functools import partial

import numpy as np
import pytest
from fastconv._pool.kernel import ROUTES

import fastconv
from tests.pool.checks import check, with_ties_and_holes
from tests.routes import small_blocks
from tests.support import interleaved, random_array, scratch_per_thread
from tests.views import VIEWS

SHAPE = (2, 2, 24, 7, 9)
WINDOWS = [
    {"kernel_size": 5, "stride": 1, "padding": 2},
    {"kernel_size": (4, 3, 7), "stride": 1, "padding": (2, 0, 3), "dilation": (2, 2, 1)},
    {"kernel_size": (11, 5, 6), "stride": (2, 1, 2), "padding": 2, "ceil_mode": True},
    {"kernel_size": 4, "stride": 1, "padding": 5},  # empty windows at both ends
]


@pytest.fixture(autouse=True)
def small_limits():
    """Scratch then holds one layer of words of four bytes, and none of wider ones."""
    with small_blocks(13):
        yield


@pytest.mark.parametrize("window", WINDOWS)
def test_a_volume_takes_several_rounds(window, rng):
    before = sum(route.runs for route in ROUTES)
    fastconv.max_pool3d(random_array(rng, (40, 7, 9), "f4"), **window)
    assert sum(route.runs for route in ROUTES) - before > 6


@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize("dtype", ["f2", "f4", "u1", "i8", "?"])
@pytest.mark.parametrize("ignore_nan", [False, True])
def test_extremes_and_their_ties(window, dtype, ignore_nan, rng):
    x = with_ties_and_holes(rng, SHAPE, np.dtype(dtype))
    if x.dtype.kind == "f":
        x[0, 0, :5], x[0, 1, :, :5] = np.nan, -np.inf
    check("max_pool", x, **window, ignore_nan=ignore_nan)
    check("min_pool", x, **window, ignore_nan=ignore_nan, return_indices=True)


@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("options", [{}, {"count_include_pad": False}, {"divisor_override": -70}])
def test_means_of_floats(window, dtype, options, rng):
    x = random_array(rng, SHAPE, dtype)
    check("avg_pool", x, **window, **options)
    x[0, 0, :6, :6], x[0, 1, 2:4], x[1, 0, 9, 3, 3] = np.nan, np.nan, np.inf
    check("avg_pool", x, **window, **options, ignore_nan=True)


@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize("dtype", ["i1", "u2", "i4", "u8"])
@pytest.mark.parametrize("options", [{}, {"count_include_pad": False}, {"divisor_override": -6}])
def test_means_of_integers_are_exact(window, dtype, options, rng):
    limits = np.iinfo(dtype)
    x = rng.integers(limits.min, limits.max, SHAPE, dtype, endpoint=True)
    check("avg_pool", x, **window, **options)


@pytest.mark.parametrize("window", [WINDOWS[0], *WINDOWS[2:]])
def test_layers_too_large_for_scratch_are_made_in_bands(window, rng):
    x = with_ties_and_holes(rng, (1, 1, 15, 20, 11), np.dtype("f4"))
    check("max_pool", x[..., ::-1, :], **window, return_indices=True)
    check("avg_pool", x, **window, count_include_pad=False, ignore_nan=True)
    check("avg_pool", random_array(rng, x.shape, "i2"), **window)
    check("min_pool", random_array(rng, (1, 1, 15, 40, 11), "i1"), **window)


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2"])
@pytest.mark.parametrize("depth", [256, 258])
def test_sums_along_the_depth_fit_their_narrow_words(dtype, depth):
    limits = np.iinfo(dtype)
    for value in (limits.min, limits.max):
        x = np.full((depth + 9, 3, 3), value, dtype)
        means = fastconv.avg_pool3d(x, (depth, 201, 201), 1, (0, 101, 101), count_include_pad=False)
        assert (means == value).all()


@pytest.mark.parametrize("view", [*VIEWS, interleaved])
def test_views_lend_only_their_own_memory(view, rng):
    x = random_array(rng, (1, 3, *SHAPE[2:]), "f4")
    check("avg_pool", view(x), **WINDOWS[0])
    check("avg_pool", x, **WINDOWS[0], out=view(np.zeros_like(x)))
    out = view(np.zeros_like(x)), view(np.zeros(x.shape, np.int64))
    check("max_pool", view(x), **WINDOWS[0], return_indices=True, out=out)


@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_the_gaps_of_a_cropped_result_are_left_alone(dtype, rng):
    x, frame = random_array(rng, SHAPE, dtype), np.ones((*SHAPE[:3], 9, 9), dtype)
    check("avg_pool", x, **WINDOWS[0], out=frame[..., 1:-1, :])
    assert (frame[..., [0, -1], :] == 1).all()


@pytest.mark.parametrize(("shape", "dtype"), [((8, 1024, 768), "i2"), ((3, 200, 5000), "f8")])
def test_rounds_keep_the_limit_on_scratch(shape, dtype, set_threads):
    set_threads(1)
    call = partial(fastconv.avg_pool3d, np.zeros(shape, dtype), 257, 1, 128, ignore_nan=True)
    with small_blocks(0):
        assert scratch_per_thread(call) < 8 << 20
