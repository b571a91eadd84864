"""Lazy pooling gives the in-memory result, however its array is chunked."""

import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastconv
import fastconv.dask as lazy
from tests.dask.support import assert_same, check, choose, draw_input, draw_window, seeds

pytestmark = pytest.mark.any_isa


@settings(max_examples=200)
@given(seeds, st.integers(1, 3), st.sampled_from(["max_pool", "min_pool", "avg_pool"]))
def test_pooling(seed, rank, kind):
    rng = np.random.default_rng(seed)
    dtype = choose(rng, [np.float64, np.int8])
    x, channels_last = draw_input(rng, rank, choose(rng, [1, 2]), dtype, 30 // rank)
    x //= 1 if dtype == np.float64 else 32  # few values, so that there are ties
    if dtype == np.float64:
        x[rng.random(x.shape) < 0.05] = np.nan
    options = draw_window(rng, rank) | {
        "kernel_size": rng.integers(1, 5, rank).tolist(),
        "ceil_mode": choose(rng, [False, True, "full"]),
        "ignore_nan": choose(rng, [False, True]),
        "channels_last": channels_last,
    }
    if kind != "avg_pool":
        options["return_indices"] = choose(rng, [False, True])
    else:
        options["count_include_pad"] = choose(rng, [False, True])
        options["divisor_override"] = choose(rng, [None, None, 3])
    check(rng, f"{kind}{rank}d", [x], **options)


@pytest.mark.parametrize("ceil_mode", [False, True, "full"])
@pytest.mark.parametrize(("kernel", "stride"), [(1, 3), (2, 5), (3, 2), (2, None)])
@pytest.mark.parametrize("padding", [(0, 0), (5, 1), (1, 6)])
def test_a_chunk_may_hold_one_window_that_overhangs(ceil_mode, kernel, stride, padding):
    x, window = np.arange(1.0, 9.0), (kernel, stride, padding, ceil_mode)
    assert_same(lazy.avg_pool1d(da.from_array(x, 1), *window), fastconv.avg_pool1d(x, *window))
