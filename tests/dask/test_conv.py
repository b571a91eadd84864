"""Lazy convolutions give the in-memory result, however their arrays are chunked."""

import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastconv
import fastconv.dask as lazy
from fastconv._core.windows import PADDING_MODES
from tests.dask.support import (
    assert_same,
    check,
    choose,
    chunked,
    draw_input,
    draw_window,
    seeds,
    watched,
)

pytestmark = pytest.mark.any_isa


@settings(max_examples=120)
@given(seeds, st.integers(1, 3), st.sampled_from(["conv", "conv_transpose"]))
def test_convolutions(seed, rank, kind):
    rng = np.random.default_rng(seed)
    groups, inputs, outputs = rng.integers(1, 3, 3).tolist()
    x, channels_last = draw_input(rng, rank, groups * inputs, np.float64, 30 // rank)
    options = draw_window(rng, rank) | {"groups": groups, "channels_last": channels_last}
    leading = (groups * outputs, inputs) if kind == "conv" else (groups * inputs, outputs)
    leading, channels = ((), 1) if x.ndim == rank else (leading, groups * outputs)
    weight = rng.standard_normal((*leading, *rng.integers(1, 5, rank)))
    if kind == "conv_transpose" and options["padding"] not in ("same", "same_lower"):
        options["output_padding"] = rng.integers(0, 7, rank).tolist()
    if rng.random() < 0.2:
        choose(rng, [x, weight]).flat[-1] = np.inf
    check(rng, f"{kind}{rank}d", [x], weight, choose(rng, [None, rng.random(channels)]), **options)


def test_weights_may_be_lazy(rng):
    x, weight, bias = rng.random((4, 20)), rng.random((4, 3, 5)), rng.random(3)
    (lazy_weight, weight_read), (lazy_bias, bias_read) = watched(weight, 2), watched(bias, 2)
    result = lazy.conv_transpose1d(da.from_array(x, 7), lazy_weight, lazy_bias, stride=2)
    assert not weight_read and not bias_read
    assert_same(result, fastconv.conv_transpose1d(x, weight, bias, stride=2))


@settings(max_examples=150)
@given(seeds, st.integers(1, 3), st.sampled_from(PADDING_MODES[1:]))
def test_padding_modes(seed, rank, padding_mode):
    rng = np.random.default_rng(seed)
    x, channels_last = draw_input(rng, rank, 2, np.float64, choose(rng, [3, 24 // rank]))
    weight = rng.standard_normal((*choose(rng, [(), (3, 2)]), *rng.integers(1, 5, rank)))
    options = draw_window(rng, rank) | {"channels_last": channels_last}
    check(rng, f"conv{rank}d", [x], weight, padding_mode=padding_mode, **options)


@pytest.mark.parametrize(
    ("padding_mode", "needed"),
    [("reflect", {2, 3}), ("symmetric", {2}), ("replicate", {0}), ("circular", {7})],
)
def test_a_chunk_in_the_padding_reads_only_the_cells_that_it_repeats(padding_mode, needed):
    x, options = np.arange(100.0), {"padding": 30, "padding_mode": padding_mode}
    source, read = watched(x, 10)
    first = lazy.conv1d(source, [1.0], **options).blocks[0].compute()
    assert read == {(index,) for index in needed}
    np.testing.assert_array_equal(first, fastconv.conv1d(x, [1.0], **options)[:10])


@settings(max_examples=100)
@given(seeds, st.sampled_from(["conv2d", "conv_transpose2d"]))
def test_epilogues_dtypes_and_bare_kernels(seed, name):
    rng = np.random.default_rng(seed)
    x, channels_last = draw_input(rng, 2, 3, choose(rng, [np.uint8, np.int16, bool]), 9)
    weight = rng.integers(-3, 4, (*choose(rng, [(), (3, 3)]), 3, 2))
    weight = weight.astype(choose(rng, [np.int8, np.float32]))  # whole numbers, so all is exact
    options = {
        "bias": choose(rng, [None, rng.integers(0, 9, 3), *[5] * (weight.ndim == 2)]),
        "padding": "same",
        "groups": choose(rng, [1, 3]) if weight.ndim == 2 else 1,
        "clip": choose(rng, [None, (0, None), (-50, 300)]),
        "dtype": choose(rng, [None, np.uint8, np.float64]),
        "channels_last": channels_last,
    }
    residual = rng.integers(-99, 99, x.shape, np.int16)
    expected = getattr(fastconv, name)(x, weight, residual=residual, **options)
    options["residual"] = choose(rng, [residual, chunked(rng, residual)])
    assert_same(getattr(lazy, name)(chunked(rng, x), weight, **options), expected, tolerance=0)


def test_a_bare_kernel_keeps_the_channels_apart():
    source, read = watched(np.ones((3, 8)), (1, 8))
    assert lazy.conv1d(source, [1.0, 1.0], [1, 2, 3])[1].compute().tolist() == [4] * 7
    assert read == {(1, 0)}


@pytest.mark.parametrize("name", ["conv2d", "conv_transpose2d"])
def test_high_precision_reaches_each_chunk(rng, monkeypatch, name):
    x, weight = rng.standard_normal((32, 24, 24)), rng.standard_normal((32, 32, 3, 3))
    eager, seen = getattr(fastconv, name), []

    def spy(*arguments, precision, **options):
        seen.append(precision)
        return eager(*arguments, precision=precision, **options)

    monkeypatch.setattr(fastconv, name, spy)
    result = getattr(lazy, name)(
        da.from_array(x, (32, 12, 24)), weight, padding=1, precision="high"
    )
    assert_same(result, eager(x, weight, padding=1))
    assert seen == ["high", "high"]
