"""Volumes that are pooled in two steps. The limits are lowered, so that small ones are."""

import numpy as np
import pytest

from fastconv._pool import outsized, pooling
from tests.pool.checks import check, with_ties_and_holes
from tests.support import random_array
from tests.views import VIEWS

WINDOWS = [
    {"kernel_size": 5, "stride": 1, "padding": 2},
    {"kernel_size": (4, 3, 6), "stride": 1, "padding": (2, 0, 3), "dilation": (1, 2, 1)},
    {"kernel_size": 3, "stride": (2, 1, 3), "padding": 1, "ceil_mode": True},
    {"kernel_size": 2, "stride": (3, 2, 1), "padding": (3, 3, (4, 0))},  # some windows are empty
]


@pytest.fixture(autouse=True)
def steps(monkeypatch):
    calls = []
    monkeypatch.setattr(outsized, "FEWEST_TAPS", 1)
    monkeypatch.setattr(outsized, "PART_BYTES", 700)
    monkeypatch.setattr(
        pooling,
        "pool_in_two_steps",
        lambda *given: calls.append(outsized.pool_in_two_steps(*given)),
    )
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
    assert bool(steps) == (dtype in ("f4", "f8") and "ignore_nan" not in options)


@pytest.mark.parametrize("view", VIEWS)
def test_views(view, rng):
    x = random_array(rng, (1, 3, 7, 8, 9), "f4")
    check("avg_pool", view(x), **WINDOWS[0], out=view(np.zeros_like(x)))
