"""Small cases with known values."""

import itertools

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

import fastconv
from fastconv import reference
from tests.resize.support import FILTERS, MODES, PADDING_MODES, assert_matches_reference
from tests.support import FLOATS, INTEGERS


@pytest.fixture(params=[fastconv, reference], ids=["fast", "reference"])
def library(request):
    return request.param


@pytest.mark.parametrize(
    ("x", "options", "expected"),
    [
        (range(6), {"size": [2], "mode": "nearest-exact"}, [1, 4]),
        (range(6), {"size": [2], "mode": "nearest"}, [0, 3]),
        ([0, 1], {"size": [7], "mode": "nearest-exact"}, [0, 0, 0, 1, 1, 1, 1]),
        (range(0, 50, 10), {"scale_factor": 0.5, "mode": "linear"}, [5, 25]),
        (range(0, 50, 10), {"size": 2, "mode": "linear"}, [7.5, 32.5]),
        (range(0, 50, 10), {"size": 3, "mode": "linear", "align_corners": True}, [0, 20, 40]),
        (range(0, 50, 10), {"size": [2], "mode": "area"}, [10, 30]),
        ([56, 0, 0, 0, 0, 0], {"size": 3, "mode": "linear", "antialias": True}, [24, 0, 0]),
    ],
)
def test_a_signal(library, x, options, expected):
    assert_allclose(library.interpolate(np.float32(x), **options), expected, rtol=1e-6)


def test_only_pillow_clips_between_the_passes(library):
    x, options = np.uint8([[0, 255], [255, 0]]), {"mode": "bicubic", "antialias": True}
    assert library.interpolate(x, 4, **options)[1].tolist() == [40, 84, 171, 215]
    assert library.interpolate(x, 4, compat="pillow", **options)[1].tolist() == [53, 84, 171, 202]


@pytest.mark.parametrize("mode", MODES)
def test_an_unchanged_axis_keeps_its_infinities(library, mode):
    x = np.float32([1, inf, 3])
    assert_array_equal(library.interpolate(x, [3], mode=mode), x)
    assert_allclose(library.interpolate(x[None], [2, 3], mode=mode)[:, ::2], [[1, 3]] * 2, 1e-6)


def test_an_output_on_a_cell_reads_no_other(library):
    x = np.float32([nan, 1, inf, nan, 2, -inf])
    for mode in FILTERS:
        assert library.interpolate(x, [2], mode=mode).tolist() == [1, 2]


@pytest.mark.parametrize("dtype", [dtype for dtype in INTEGERS if dtype.itemsize < 8])
@pytest.mark.parametrize("mode", [*FILTERS, "area"])
def test_a_constant_image_stays_constant(dtype, mode):
    for value in (np.iinfo(dtype).min, 77, np.iinfo(dtype).max):
        x = np.full((61, 347, 3), value, dtype)
        for size in [(1, 1), (7, 5), (60, 100), (130, 400)]:
            y = fastconv.interpolate(x, size, None, mode, antialias=mode != "area", channels_last=1)
            assert (y == value).all()


@pytest.mark.parametrize("sigma", [0.2, 0.7, 1.5, 5, 11.3, 40, 1000])
def test_white_stays_white(sigma):
    white = np.full((70, 90), 255, np.uint8)
    assert_array_equal(fastconv.gaussian_blur2d(white, sigma), white, strict=True)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_round_to_even_and_saturate(library, dtype):
    x = np.array([0, 1, 1, 2, 2, 3, 3, 4], dtype)
    assert library.interpolate(x, 4, mode="linear").tolist() == [0, 2, 2, 4]
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    y = library.interpolate(np.array([low] * 3 + [high] * 3, dtype), [12], mode="bicubic")
    assert y[3:5].tolist() == [low] * 2
    assert y[7:9].tolist() == [high] * 2


@pytest.mark.parametrize("dtype", [*FLOATS, *INTEGERS, np.dtype(bool)])
def test_nearest_copies_bits(dtype, rng):
    x = rng.integers(0, 256, (40, 50 * dtype.itemsize), np.uint8).view(dtype)
    y = fastconv.interpolate(x, (80, 150))
    assert y.tobytes() == x.repeat(2, 0).repeat(3, 1).tobytes()


def test_nearest_finds_its_source_in_exact_integers():
    size, out_size = 2**24 + 3, 1_000_003
    x = np.arange(size, dtype=np.int32)
    outputs = np.arange(out_size)
    assert_array_equal(fastconv.interpolate(x, [out_size]), outputs * size // out_size)
    centres = (2 * outputs + 1) * size // (2 * out_size)
    assert_array_equal(fastconv.interpolate(x, [out_size], mode="nearest-exact"), centres)


@pytest.mark.parametrize(
    ("shape", "mode", "expected"),
    [
        ((2, 3, 5), "linear", (2, 3, 7)),
        ((2, 3, 5), "bilinear", (2, 7, 7)),
        ((2, 3, 5), "lanczos", (2, 7, 7)),
        ((2, 3, 5), "trilinear", (7, 7, 7)),
        ((2, 3, 5), "nearest", (2, 3, 7)),
        ((2, 3, 5, 6), "area", (2, 3, 7, 7)),
        ((0, 3, 5, 6), "bicubic", (0, 3, 7, 7)),
    ],
)
def test_the_rank_of_a_scalar_size(library, shape, mode, expected):
    assert library.interpolate(np.ones(shape), 7, mode=mode).shape == expected


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("symmetric", [432, 333, 234]),
        ("reflect", [243, 252, 342]),
        ("circular", [333, 333, 333]),
        ("replicate", [315, 414, 513]),
        ("zeros", [111, 111, 111]),
    ],
)
def test_padding_wider_than_the_data_repeats(library, mode, expected):
    y = library.separable_filter1d([1, 10, 100], [np.ones(9, int)], padding_mode=mode)
    assert y.tolist() == expected


def test_kernels_are_not_flipped_and_an_extra_tap_comes_after(library):
    y = library.separable_filter1d([1, 2, 3], [[1, 10]], padding_mode="zeros")
    assert y.tolist() == [21, 32, 3]


def test_a_filter_promotes_as_a_convolution_does(library):
    x = np.uint16([[200, 300, 700]])
    y = library.separable_filter2d(x, [None, np.uint16([500, 100])], padding_mode="zeros")
    assert_array_equal(y, np.int32([[130000, 220000, 350000]]), strict=True)
    assert library.separable_filter2d(x, [np.float32([1]), None]).dtype == np.float32
    assert library.separable_filter2d(x, [[1], [1]], dtype=np.uint8).tolist() == [[200, 255, 255]]


@pytest.mark.parametrize("mode", PADDING_MODES)
def test_a_sigma_of_zero_leaves_an_axis_alone(library, mode):
    x = np.float32([[1, inf, nan, 4]] * 3)
    assert_array_equal(library.gaussian_blur2d(x, 0, padding_mode=mode), x)
    y = library.gaussian_blur2d(x, (1, 0), padding_mode=mode)
    assert_array_equal(np.isfinite(y), np.isfinite(x))


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(
    ("x", "expected"),
    [
        (np.uint64([2**60 + 1, 2**64 - 1]), np.int64([2**60 + 1, 2**63 - 1])),
        (np.int64([2**60 + 1, -5]), np.uint64([2**60 + 1, 0])),
    ],
)
def test_large_labels_survive_a_change_of_dtype(library, x, expected, order):
    x, dtype = x.astype(x.dtype.newbyteorder(order)), expected.dtype
    assert library.interpolate(x, [4], dtype=dtype).tolist() == expected.repeat(2).tolist()
    assert library.gaussian_blur1d(x, 0, dtype=dtype).tolist() == expected.tolist()
    assert library.separable_filter1d(x, [None], dtype=dtype).tolist() == expected.tolist()
    out = np.zeros(2, dtype.newbyteorder(order))
    assert fastconv.interpolate(x, [2], dtype=dtype, out=out).tolist() == expected.tolist()


@pytest.mark.parametrize(("dtype", "gain"), [(np.uint8, 1e6), (np.int16, 1e4), (np.uint16, 1e3)])
def test_large_taps_that_cancel_leave_integers_within_1(dtype, gain):
    ramp = np.iinfo(dtype).max - np.arange(100, dtype=dtype)
    kernels = [[gain + 0.3, -2 * gain, gain]]
    y = fastconv.separable_filter1d(ramp, kernels, dtype=dtype)
    assert_allclose(y[1:-1], 0.3 * ramp[:-2], rtol=0, atol=1)


@pytest.mark.parametrize("tap", [inf, -inf, nan])
@pytest.mark.parametrize("shape", [(1, 5), (40, 70), (3, 9, 20)])
@pytest.mark.parametrize("taps", [3, 4, 17])
def test_a_non_finite_tap_does_not_read_zero_padding(rng, tap, shape, taps):
    x = rng.uniform(1, 2, shape).astype(np.float32)
    for place, axis in itertools.product([0, -1], [0, 1]):
        kernels = [np.ones(taps, np.float32), np.ones(taps, np.float32)]
        kernels[axis][place] = tap
        expected = reference.separable_filter2d(x, kernels, padding_mode="zeros")
        assert np.isfinite(expected).any()
        for cells in (x, np.asfortranarray(x)):
            y = fastconv.separable_filter2d(cells, kernels, padding_mode="zeros")
            assert_allclose(y, expected, rtol=1e-5)
        flipped = [kernel[::-1] for kernel in kernels]
        if taps % 2:
            dx = fastconv.grad.separable_filter2d(x, x, flipped, padding_mode="zeros")
            assert_allclose(dx, expected, rtol=1e-5)


@pytest.mark.parametrize("dtype", ["f2", "f4", ">f4", "f8", "i2", "u1"])
@pytest.mark.parametrize("mode", ["bilinear", "bicubic", "nearest"])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_windows_far_apart(rng, dtype, mode, channels):
    """To 30 columns every output falls on a cell, to 36 some do, and to 37 one does."""
    x = rng.uniform(0, 255, (21, 810, channels)).astype(dtype)
    for cells, size in itertools.product(
        [x, x[..., ::-1], x[:, ::-1], x[:, ::2]], [(4, 30), (21, 36), (500, 37), (2, 1)]
    ):
        options = {"size": size, "mode": mode, "channels_last": True}
        assert_matches_reference("interpolate", options | {"x": cells})
        assert_matches_reference("interpolate", options | {"x": cells, "dtype": np.float32})
