"""Volumes that are pooled in two steps. The limits are lowered, so that small ones are."""

from functools import partial

import numpy as np
import pytest

import fastconv
from fastconv._pool import outsized, pooling
from tests.pool.checks import check, with_ties_and_holes
from tests.support import random_array, scratch_per_thread
from tests.views import VIEWS

WINDOWS = [
    {"kernel_size": 5, "stride": 1, "padding": 2},
    {"kernel_size": (4, 3, 6), "stride": 1, "padding": (2, 0, 3), "dilation": (1, 2, 1)},
    {"kernel_size": 3, "stride": (2, 1, 3), "padding": 1, "ceil_mode": True},
    {"kernel_size": 2, "stride": (3, 2, 1), "padding": (3, 3, (4, 0))},  # some windows are empty
]
EMPTY_AT_BOTH_ENDS = {"kernel_size": 3, "stride": 1, "padding": 4}
OVERHANGING_ROWS = {"kernel_size": (3, 5, 4), "stride": (1, 2, 2), "padding": 1, "ceil_mode": True}
OVERHANGING = {"kernel_size": (6, 3, 4), "stride": 2, "padding": 1, "ceil_mode": True}


@pytest.fixture(autouse=True)
def steps(monkeypatch):
    calls = []
    monkeypatch.setattr(outsized, "FEWEST_TAPS", 1)
    monkeypatch.setattr(outsized, "PART_BYTES", 700)
    monkeypatch.setattr(outsized, "SLOW_LAYERS", range(1000))
    monkeypatch.setattr(outsized, "SUMS_BYTES", 900)
    for name in ("pool_in_two_steps", "locate_in_two_steps", "average_running_sums"):

        def spy(*given, name=name):
            calls.append(name)
            getattr(outsized, name)(*given)

        monkeypatch.setattr(pooling, name, spy)
    return calls


@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize("dtype", ["f2", "f4", "u1", "i8"])
@pytest.mark.parametrize("ignore_nan", [False, True])
def test_extremes(window, dtype, ignore_nan, rng, steps):
    x = with_ties_and_holes(rng, (2, 2, 7, 8, 9), np.dtype(dtype))
    check("max_pool", x, **window, ignore_nan=ignore_nan)
    check("min_pool", x, **window, ignore_nan=ignore_nan)
    assert steps


@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "u1"])
@pytest.mark.parametrize(
    "options", [{}, {"count_include_pad": False}, {"divisor_override": -7}, {"ignore_nan": True}]
)
def test_means_take_two_steps_only_if_those_lose_nothing(window, dtype, options, rng, steps):
    check("avg_pool", random_array(rng, (2, 2, 7, 8, 9), dtype), **window, **options)
    assert ("pool_in_two_steps" in steps) == (dtype in ("f4", "f8") and "ignore_nan" not in options)


@pytest.mark.parametrize("window", [*WINDOWS[:2], EMPTY_AT_BOTH_ENDS])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "u1", "?"])
@pytest.mark.parametrize("ignore_nan", [False, True])
def test_indices_keep_their_ties(window, dtype, ignore_nan, rng, steps):
    x = with_ties_and_holes(rng, (2, 2, 7, 8, 9), np.dtype(dtype))
    if x.dtype.kind == "f":
        x[0, 0, :5], x[0, 1, :, :5] = np.nan, -np.inf
    for name in ("max_pool", "min_pool"):
        check(name, x, **window, ignore_nan=ignore_nan, return_indices=True)
    assert steps == ["locate_in_two_steps"] * 2


@pytest.mark.parametrize("window", [*WINDOWS[:2], EMPTY_AT_BOTH_ENDS, OVERHANGING])
@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2"])
@pytest.mark.parametrize(
    "options", [{}, {"count_include_pad": False}, {"divisor_override": -6}, {"divisor_override": 2}]
)
def test_running_sums_are_exact(window, dtype, options, rng, steps):
    limits = np.iinfo(dtype)
    x = rng.integers(limits.min, limits.max, (2, 2, 7, 8, 9), dtype, endpoint=True)
    check("avg_pool", x, **window, **options)
    assert steps == ["average_running_sums"]


@pytest.mark.parametrize("window", [WINDOWS[0], EMPTY_AT_BOTH_ENDS, OVERHANGING_ROWS])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("options", [{}, {"count_include_pad": False}, {"divisor_override": -70}])
def test_nans_are_counted_apart(window, dtype, options, rng, steps):
    x = with_ties_and_holes(rng, (2, 2, 7, 8, 9), np.dtype(dtype))
    x[0][np.isinf(x[0])] = 1
    x[0, 0, :6, :7], x[0, 1, 2:4] = np.nan, np.nan
    check("avg_pool", x, **window, **options, ignore_nan=True)
    assert steps == ["average_running_sums"]


@pytest.mark.parametrize(("dtype", "ignore_nan"), [("i2", False), ("f8", True)])
def test_running_sums_keep_the_limit_on_scratch(dtype, ignore_nan, monkeypatch, set_threads):
    monkeypatch.undo()
    monkeypatch.setattr(outsized, "FEWEST_TAPS", 1)
    set_threads(1)
    x = np.zeros((3, 512, 512) if ignore_nan else (3, 1024, 768), dtype)
    call = partial(fastconv.avg_pool3d, x, 257, 1, 128, ignore_nan=ignore_nan)
    assert scratch_per_thread(call) < 8 << 20


@pytest.mark.parametrize("view", VIEWS)
def test_views(view, rng):
    x = random_array(rng, (1, 3, 7, 8, 9), "f4")
    check("avg_pool", view(x), **WINDOWS[0], out=view(np.zeros_like(x)))
    out = view(np.zeros_like(x)), view(np.zeros(x.shape, np.int64))
    check("max_pool", view(x), **WINDOWS[0], return_indices=True, out=out)
    x[..., ::3] = np.nan
    check("avg_pool", view(x), **WINDOWS[0], ignore_nan=True, out=view(np.zeros_like(x)))
    x = random_array(rng, x.shape, "i2")
    check("avg_pool", view(x), **WINDOWS[0], out=view(np.zeros_like(x)))
    check("avg_pool", view(x), **WINDOWS[1], count_include_pad=False, channels_last=True)
