"""Each of pooling's routes: forced on shapes that suit it and that barely do, and chosen."""

from contextlib import nullcontext

import numpy as np
import pytest
from fastconv._pool.kernel import ROUTES

import fastconv
from tests.pool.checks import check, with_ties_and_holes
from tests.routes import forcing, routes_taken, small_blocks
from tests.support import interleaved, random_array, scratch_per_thread

BY_NAME = {route.name: route for route in ROUTES}

# Shape, and then kernel size, stride and padding.
SHORT = [
    ((2, 3, 9, 70), (3, 2, 1)),
    ((1, 2, 4, 5, 35), (2, 1, 0)),
    ((1, 1, 1), (1, 1, 0)),
    ((1, 2, 2, 3), (4, 3, 3)),
]
LONG = [
    ((1, 2, 900), (301, 1, 150)),
    ((1, 3, 45, 80), (35, 1, 17)),
    ((1, 1, 60, 70), ((41, 16), (2, 4), ((50, 3), (0, 9)))),
    ((1, 2, 30, 9, 20), ((23, 7, 7), 1, (11, 3, 0))),
    ((1, 1, 20, 3), ((9, 2), 1, (0, 4))),
    ((2, 1, 4), (3, 1, 0)),
]
CASES = {
    "fold": SHORT + LONG,
    "track": SHORT,
    "widen": [
        *SHORT[:2],
        ((1, 70, 5), (3, 2, 1)),
        ((1, 3, 5, 409), (2, 2, 1)),
        ((1, 1, 2, 3), (4, 3, 3)),
    ],
    "scan": SHORT + LONG,
    "slide": SHORT + LONG,
    "spread": SHORT + LONG + [((2, 2, 5000), (5000, 1, 0))],
    "prefix": SHORT + LONG,
    "chunked": LONG,
}
# A call that takes each route unforced, with any width of vector.
CHOSEN = {
    "fold": lambda x: fastconv.max_pool2d(x, 2),
    "track": lambda x: fastconv.max_pool2d(x, 2, return_indices=True),
    "widen": lambda x: fastconv.avg_pool2d(x.astype(np.uint8), 2),
    "scan": lambda x: fastconv.max_pool2d(x, (15, 1), 1),
    "slide": lambda x: fastconv.max_pool2d(x, (1, 15), 1, (0, 7)),
    "spread": lambda x: fastconv.adaptive_avg_pool1d(x, 3),
    "prefix": lambda x: fastconv.avg_pool1d(x.ravel(), 2047, 1),
    "chunked": lambda x: fastconv.avg_pool2d(x, 301, 1, 150),
}


@pytest.mark.parametrize("route", ROUTES, ids=lambda route: route.name)
def test_every_route_is_chosen_for_some_shape(route):
    x = np.ones((400, 500), np.float32)
    assert route.name in routes_taken(ROUTES, lambda: CHOSEN[route.name](x))


@pytest.mark.parametrize("halvings", [0, 3, 8])
@pytest.mark.parametrize(
    ("name", "shape", "window"), [(name, *case) for name in CASES for case in CASES[name]]
)
def test_a_forced_route_matches_the_reference(rng, name, shape, window, halvings):
    route = BY_NAME[name]
    floats = with_ties_and_holes(rng, shape, np.float32)
    with forcing(route), small_blocks(halvings):
        runs = route.runs
        for x in (floats, interleaved(random_array(rng, shape, np.float64))):
            check("max_pool", x, *window, return_indices=True)
            check("avg_pool", x, *window, count_include_pad=False, ignore_nan=x is floats)
        for x in (random_array(rng, shape, np.int16), interleaved(random_array(rng, shape, "u1"))):
            check("max_pool", x, *window)
            check("avg_pool", x, *window)
        check("max_pool", floats, *window)
        assert route.runs > runs


@pytest.mark.parametrize("halvings", [0, 6])
@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
@pytest.mark.parametrize(("stride", "dilation"), [(1, 2), (2, 2), (2, 3), (1, 5)])
def test_long_dilated_windows_are_pooled_by_subimages(rng, stride, dilation, dtype, halvings):
    options = {"stride": stride, "dilation": dilation, "ceil_mode": True}
    image, signal = (random_array(rng, shape, dtype) for shape in ((1, 2, 150, 9), (1, 1, 9001)))
    with small_blocks(halvings):
        for x, kernel, padding in (
            (image, (29, 3), ((31, 8), 2)),
            (image[:, :, ::-1], (29, 1), 0),
            (signal, 1600, ((0, 5),)),
        ):
            check("max_pool", x, kernel, padding=padding, **options, return_indices=True)
            check("avg_pool", x, kernel, padding=padding, **options)


@pytest.mark.parametrize("order", ["C", "F"])
def test_shallow_windows_with_long_rows_are_reduced_along_the_rows_first(rng, order):
    x = with_ties_and_holes(rng, (1, 2, 5, 23, 19), np.float32).copy(order)
    options = {"stride": (2, 1, 1), "padding": (1, 4, 3)}
    with small_blocks():
        check("max_pool", x, (3, 11, 9), **options, return_indices=True)
        check("avg_pool", x, (3, 11, 9), **options, count_include_pad=False)


@pytest.mark.parametrize(
    ("shape", "kernel"), [((700, 300), 257), ((200_000,), 70_001), ((90, 60, 50), 65)]
)
@pytest.mark.parametrize("force", [False, True])
def test_the_bits_of_long_windows_do_not_depend_on_the_threads(
    rng, set_threads, shape, kernel, force
):
    x, pool = rng.standard_normal(shape, np.float32), getattr(fastconv, f"avg_pool{len(shape)}d")
    results = set()
    with forcing(BY_NAME["chunked"]) if force else nullcontext():
        for threads in (1, 2, 3, 16):
            set_threads(threads)
            results.add(pool(x, kernel, 1, "same").tobytes())
    assert len(results) == 1


@pytest.mark.parametrize(
    ("shape", "kernel"),
    [((1500, 1500), 801), ((600, 9000), 301), ((2_000_000,), 900_001), ((60, 300, 300), 101)],
)
def test_long_windows_stay_accurate_within_bounded_scratch(set_threads, shape, kernel):
    set_threads(1)
    x, out = np.full(shape, 0.1, np.float32), np.empty(shape, np.float32)
    pool = getattr(fastconv, f"avg_pool{x.ndim}d")
    peak = scratch_per_thread(lambda: pool(x, kernel, 1, "same", False, False, out=out))
    assert peak + out.nbytes < 8 << 20
    assert 1 - 3e-6 < out.min() / x.flat[0] <= out.max() / x.flat[0] < 1 + 3e-6


@pytest.mark.parametrize("outlier", [np.nan, np.inf, 1e30])
def test_an_outlier_stays_in_its_own_huge_windows(outlier):
    x = np.ones((700, 800), np.float32)
    x[340, 450] = outlier
    touched = np.zeros(x.shape, bool)
    touched[190:491, 300:601] = True
    means = fastconv.avg_pool2d(x, 301, 1, 150, count_include_pad=False)
    np.testing.assert_array_equal(means != 1, touched)
    np.testing.assert_array_equal(fastconv.max_pool2d(x, 301, 1, 150) != 1, touched)
