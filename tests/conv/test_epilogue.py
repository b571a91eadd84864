"""Padding modes, the residual, the clip, `dtype=` and integers, by every direct route.

The data are small whole numbers, so every result must equal the reference's exactly.
"""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastconv
from fastconv import reference
from fastconv._core.windows import PADDING_MODES
from tests.conv.cases import NEEDS, ROUTES, convolutions
from tests.routes import forcing, small_blocks
from tests.support import FLOATS, INTEGERS, interleaved, scratch_per_thread

RESIDUALS = {
    "none": lambda array: None,
    "planar": np.asarray,
    "interleaved": interleaved,
    "swapped and wide": lambda array: array.astype(">i8"),
    "wide": lambda array: array.astype("f8" if array.dtype.kind == "f" else "i8"),
    "broadcast": lambda array: np.broadcast_to(array[..., :1], array.shape),
}


def whole_numbers(rng, shape, dtype="f4"):
    return rng.integers(-3, 4, shape).astype(dtype)


def same(name, *arguments, **options):
    expected = getattr(reference, name)(*arguments, **options)
    actual = getattr(fastconv, name)(*arguments, **options)
    np.testing.assert_array_equal(actual, expected, strict=True)
    return actual


@pytest.mark.parametrize("route", ROUTES)
@settings(max_examples=80)
@given(st.data())
def test_matches_reference(route, data):
    def one_of(*values):
        return data.draw(st.sampled_from(values))

    name, x_shape, weight_shape, outputs, options = data.draw(convolutions(**NEEDS[route]))
    rng, dtype = np.random.default_rng(0), one_of("f4", "f4", *FLOATS, "i1", "i4", "i8")
    x, weight = whole_numbers(rng, x_shape, dtype), whole_numbers(rng, weight_shape, dtype)
    x, bias = one_of(np.asarray, interleaved)(x), one_of(None, whole_numbers(rng, outputs, dtype))
    shape = getattr(fastconv, name)(x, weight, **options).shape
    residual = RESIDUALS[one_of(*RESIDUALS)](whole_numbers(rng, shape, dtype))
    options |= {"clip": one_of(None, (0, None), (-4, 6)), "dtype": one_of(None, None, "u1", "f8")}
    if "transpose" not in name:
        options["padding_mode"] = one_of(*PADDING_MODES)
    with forcing(ROUTES[route]), small_blocks(one_of(0, 10)):
        out = same(name, x, weight, bias, residual=residual, **options)
        expected = getattr(reference, name)(x, weight, bias, residual=out, **options)
        getattr(fastconv, name)(x, weight, bias, residual=out, out=out, **options)
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize("layout", [np.asarray, interleaved])
@pytest.mark.parametrize(
    ("name", "x_shape", "weight_shape", "options"),
    [
        ("conv2d", (1, 300, 4, 4), (300, 300, 3, 3), {"padding": 1}),
        ("conv1d", (1, 2, 100), (1, 2, 1501), {"padding": 1500}),
        ("conv1d", (2, 0, 9), (3, 0, 2), {}),
        ("conv1d", (1, 2, 9), (3, 2, 2), {"stride": 2**70, "padding": 2**70}),
        ("conv_transpose1d", (1, 2, 3), (2, 3, 3), {"stride": 2**70, "padding": 2**70}),
        ("conv_transpose2d", (2, 3, 4, 5), (3, 20, 2, 3), {"stride": 40}),
        ("conv_transpose2d", (2, 100, 1, 1), (100, 70, 4, 4), {}),
    ],
)
@pytest.mark.parametrize("spoiled", [False, True])
def test_the_residual_is_added_once(name, x_shape, weight_shape, options, layout, spoiled, rng):
    x, weight = layout(whole_numbers(rng, x_shape)), whole_numbers(rng, weight_shape)
    weight.flat[:spoiled] = np.inf
    out = getattr(fastconv, name)(x, weight, **options)
    out[...] = whole_numbers(rng, out.shape)
    options = options | {"bias": whole_numbers(rng, out.shape[1]), "clip": (-9, 20)}
    expected = same(name, x, weight, residual=out, **options)
    getattr(fastconv, name)(x, weight, residual=out, out=out, **options)
    np.testing.assert_array_equal(out, expected)


def test_a_residual_that_overlaps_out_is_read_first():
    cells = np.arange(9.0)
    fastconv.conv1d(np.ones(8), [10.0], residual=cells[:-1], out=cells[1:])
    assert cells.tolist() == [0, *range(10, 18)]


@pytest.mark.any_isa
def test_a_residual_in_place_costs_no_memory():
    x, out = np.ones((2, 16, 500, 500), "f4")
    layer = fastconv.Conv(np.ones((16, 16, 1, 1), "f4"), clip=(0, None))
    assert scratch_per_thread(lambda: (layer(x, residual=out, out=out), np.empty(0))[1]) < 1e6


def test_half_floats_are_rounded_once():
    """2049 is no float16, but 2050 is."""
    x, residual = np.array([2048, 1], "f2"), np.ones(1, "f2")
    assert fastconv.conv1d(x, np.ones(2, "f2"), residual=residual) == 2050


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("symmetric", [432, 333, 234]),
        ("reflect", [243, 252, 342]),
        ("circular", [333, 333, 333]),
        ("replicate", [315, 414, 513]),
    ],
)
def test_padding_wider_than_the_data_repeats(mode, expected):
    x = np.array([1.0, 10, 100])
    assert same("conv1d", x, np.ones(9), padding=4, padding_mode=mode).tolist() == expected
    # 12 is a multiple of every mode's period.
    far = {"padding": 12 << 70, "stride": 12 << 70, "padding_mode": mode}
    first = {"replicate": [2, 11, 200]}.get(mode, [11, 11, 11])
    assert fastconv.conv1d(x, np.ones(2), **far).tolist() == first


@pytest.mark.parametrize("x_dtype", [*INTEGERS, bool])
@pytest.mark.parametrize("weight_dtype", ["?", "u1", "i2", "u4"])
@pytest.mark.parametrize("dtype", [None, "i1", "u2", "i8", "u8"])
def test_integers_wrap_in_their_sums_and_saturate_in_the_result(x_dtype, weight_dtype, dtype, rng):
    x = rng.integers(-(2**62), 2**62, (3, 5, 19)).astype(x_dtype)
    weight = rng.integers(-(2**62), 2**62, (4, 3, 2, 3)).astype(weight_dtype)
    if x.dtype == np.uint64 and weight.dtype.kind == "i":
        with pytest.raises(TypeError, match="no integer dtype"):
            fastconv.conv2d(x, weight, dtype=dtype)
    else:
        same("conv2d", x, weight, dtype=dtype)
        same("conv2d", x, weight[0, 0], dtype=dtype, clip=(3, 10**6))


@pytest.mark.parametrize("name", ["conv2d", "conv_transpose2d"])
@pytest.mark.parametrize("bias", [None, 2.0, [1.0, 2.0, 3.0]])
def test_a_bare_kernel_filters_each_channel(name, bias, rng):
    photo, kernel = rng.integers(0, 256, (20, 31, 3), np.uint8), whole_numbers(rng, (3, 5)) / 8
    options = {"padding": "same", "channels_last": True, "dtype": np.uint8}
    filtered = same(name, photo, kernel, bias, **options)
    red = getattr(fastconv, name)(photo[..., 0], kernel, bias and np.ravel(bias)[0], **options)
    np.testing.assert_array_equal(filtered[..., 0], red)
    layer = (fastconv.Conv if name == "conv2d" else fastconv.ConvTranspose)(kernel, bias, **options)
    np.testing.assert_array_equal(layer(photo), filtered)
    np.testing.assert_array_equal(
        layer(photo.transpose(2, 0, 1).copy().transpose(1, 2, 0)), filtered
    )


def test_an_operator_pickles_with_its_options():
    options = {"padding_mode": "circular", "precision": "high", "clip": (0, 25), "dtype": "u1"}
    layer = pickle.loads(pickle.dumps(fastconv.Conv([1.0, 1.0], padding=(1, 0), **options)))
    result = layer([1.0, 2.0, 30.0], residual=[0.0, -9.0, -12.0])
    np.testing.assert_array_equal(result, np.array([25, 0, 20], "u1"), strict=True)
    assert "precision='high'" in repr(layer)


def test_a_wide_residual_is_not_copied(set_threads):
    set_threads(1)
    x, residual = np.ones((1024, 1024), "f4"), np.ones((1024, 1024))
    assert scratch_per_thread(lambda: fastconv.conv2d(x, x[:1, :1], residual=residual)) < 1 << 20
