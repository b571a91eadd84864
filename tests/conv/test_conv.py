"""Forward and transposed convolution against the reference, by every route through the engine."""

import math
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastconv
from fastconv import reference, shapes
from fastconv._conv import kernel
from tests.conv.cases import NEEDS, ROUTES, convolutions
from tests.routes import forcing, routes_taken, small_blocks
from tests.support import (
    BFLOAT16,
    FLOATS,
    INTEGERS,
    epsilon,
    interleaved,
    random_array,
    scratch_per_thread,
)


def check(name, x, weight, bias=None, **options):
    """Compare within the rounding of the sum, and of the result's dtype."""
    actual = getattr(fastconv, name)(x, weight, bias, **options)
    stale = np.full_like(actual, 77)
    assert (
        getattr(fastconv, name)(x, weight, bias, **options, out=stale).tobytes() == actual.tobytes()
    )
    twin = getattr(reference, name)
    assert actual.dtype == twin(x, weight, bias, **options).dtype
    rounded = None if bias is None else bias.astype(actual.dtype)
    exact = [a if a is None else a.astype(np.float64) for a in (x, weight, rounded)]
    expected = twin(*exact, **options)
    assert actual.shape == expected.shape
    finite = np.isfinite(expected)
    np.testing.assert_array_equal(actual.astype(np.float64)[~finite], expected[~finite])
    size = twin(*(a if a is None else np.abs(a) for a in exact), **options)[finite]
    summing = epsilon(np.float64 if actual.dtype == np.float64 else np.float32)
    bound = summing * (2 + math.sqrt(weight.size)) * size
    bound += epsilon(actual.dtype) * np.abs(expected[finite]) + 2.0**-24 * (actual.itemsize == 2)
    assert (np.abs(actual.astype(np.float64)[finite] - expected[finite]) <= bound).all()
    return actual


@pytest.mark.parametrize("route", ROUTES)
@settings(max_examples=70)
@given(st.data(), st.sampled_from(FLOATS), st.booleans(), st.booleans(), st.booleans())
def test_matches_reference(route, data, dtype, channels_last, has_bias, has_seams):
    name, x_shape, weight_shape, outputs, options = data.draw(convolutions(**NEEDS[route]))
    rng = np.random.default_rng(0)
    x, weight = random_array(rng, x_shape, dtype), random_array(rng, weight_shape, dtype)
    bias = random_array(rng, outputs, np.float32) if has_bias else None
    x = interleaved(x) if channels_last else x
    with forcing(ROUTES[route]), small_blocks(10 * has_seams):
        result = check(name, x, weight, bias, **options)
        taken = routes_taken(kernel.ROUTES, lambda: getattr(fastconv, name)(x, weight, **options))
    assert taken == {route} or dtype == BFLOAT16  # pairs of channels have no depthwise route
    predict = getattr(shapes, f"{name[:-2]}_output_shape")
    assert predict(x_shape, weight_shape, **options) == result.shape


@settings(max_examples=60)
@given(convolutions(), st.sampled_from(FLOATS), st.booleans(), st.sampled_from([np.inf, np.nan]))
def test_a_non_finite_value_touches_only_the_outputs_it_reaches(case, dtype, in_weight, value):
    name, x_shape, weight_shape, _, options = case
    rng = np.random.default_rng(0)
    x, weight = random_array(rng, x_shape, dtype), random_array(rng, weight_shape, dtype)
    spoiled = weight if in_weight else x
    spoiled.flat[rng.integers(spoiled.size, size=2)] = value
    check(name, x, weight, **options)


@settings(max_examples=150)
@given(st.data(), st.integers(1, 3), st.integers(1, 9), st.integers(9, 120), st.integers(1, 3))
def test_sparse_phases_write_every_output(data, size, kernel, stride, dilation):
    full = (size - 1) * stride + (kernel - 1) * dilation + 1
    begin = data.draw(st.integers(0, full))
    padding = begin, data.draw(st.integers(0, full - begin))
    x, weight = np.arange(1.0, 1 + size), np.arange(1.0, 1 + kernel)
    check("conv_transpose1d", x, weight, stride=stride, dilation=dilation, padding=padding)


SHAPES = {
    "deep sum": ("conv2d", (1, 300, 6, 7), (20, 300, 3, 3), {"padding": 1}),
    "many tasks": ("conv2d", (2, 8, 150, 170), (9, 8, 3, 3), {"padding": 1, "stride": (1, 2)}),
    "image filter": ("conv2d", (1, 1, 200, 700), (1, 1, 5, 5), {"padding": "same"}),
    "depthwise": ("conv2d", (2, 150, 9, 9), (150, 1, 3, 3), {"padding": 1, "groups": 150}),
    "long filter": ("conv1d", (1, 1, 3000), (1, 1, 700), {"padding": 100}),
    "pointwise": ("conv2d", (2, 70, 9, 23), (50, 70, 1, 1), {}),
    "large weights": ("conv2d", (1, 130, 3, 4), (140, 130, 3, 3), {"padding": 1}),
    "large filter": ("conv2d", (1, 1, 50, 70), (1, 1, 33, 35), {"padding": "same"}),
    "kernel beyond the signal": ("conv1d", (1, 2, 100), (1, 2, 1501), {"padding": 1500}),
    "spread beyond the image": ("conv_transpose2d", (1, 2, 3, 5), (2, 3, 40, 90), {}),
    "patches back": ("conv_transpose2d", (1, 20, 3, 4), (20, 6, 16, 16), {"stride": 16}),
    "few channels back": ("conv_transpose2d", (1, 9, 7, 30), (9, 12, 2, 2), {"stride": 2}),
    "narrow depthwise": ("conv2d", (3, 8, 14, 14), (8, 1, 3, 3), {"padding": 1, "groups": 8}),
    "wide dilation": ("conv2d", (1, 4, 70, 90), (5, 4, 3, 3), {"dilation": 30, "padding": 30}),
    "patches": ("conv2d", (1, 3, 64, 48), (40, 3, 16, 16), {"stride": 16}),
    "inverse stft": ("conv_transpose1d", (1, 10, 21), (10, 1, 1024), {"stride": 256}),
    "bilinear x8": (
        "conv_transpose2d",
        (1, 3, 20, 20),
        (3, 1, 16, 16),
        {"stride": 8, "padding": 4, "groups": 3},
    ),
    "one pixel, groups": ("conv_transpose2d", (3, 4, 1, 1), (4, 3, 5, 2), {"groups": 2}),
    "stride beyond the kernel": (
        "conv_transpose2d",
        (2, 3, 5, 9),
        (3, 4, 1, 3),
        {"stride": (2, 5)},
    ),
    "pointwise back": ("conv_transpose2d", (1, 18, 2, 3), (18, 80, 1, 1), {"groups": 2}),
    "one pixel": ("conv_transpose2d", (2, 100, 1, 1), (100, 70, 4, 4), {}),
    "sparse phases": (
        "conv_transpose2d",
        (2, 3, 4, 5),
        (3, 20, 2, 3),
        {"stride": 40, "padding": 1},
    ),
    "all cropped": ("conv_transpose1d", (1, 2, 2), (2, 3, 1), {"stride": 50, "padding": 1}),
    "short of a stride": (
        "conv_transpose1d",
        (1, 1, 2),
        (1, 1, 2),
        {"stride": 17, "padding": (16, 1)},
    ),
    "sparse and short": (
        "conv_transpose1d",
        (1, 2, 2),
        (2, 9, 8),
        {"stride": 100, "padding": (97, 3)},
    ),
    "long depthwise sum": (
        "conv2d",
        (1, 16, 80, 80),
        (16, 1, 40, 40),
        {"stride": 40, "groups": 16},
    ),
    "classifier": ("conv2d", (1, 90, 3, 3), (70, 90, 3, 3), {}),
    "photo": ("conv2d", (1, 3, 20, 45), (3, 1, 3, 3), {"groups": 3}),
    "triple upsampling": ("conv_transpose2d", (1, 2, 5, 21), (2, 1, 3, 3), {"stride": 3}),
    "no inputs, one output": ("conv1d", (1, 0, 5), (1, 0, 3), {}),
    "no inputs, long kernel": ("conv_transpose1d", (1, 0, 3), (0, 1, 10**4), {}),
    "no inputs": ("conv_transpose2d", (2, 0, 4, 5), (0, 3, 2, 2), {"stride": 2}),
    "no input channels": ("conv1d", (2, 0, 9), (3, 0, 2), {}),
    "no batch": ("conv2d", (0, 2, 4, 5), (3, 2, 2, 2), {}),
    "no outputs": ("conv1d", (1, 2, 9), (0, 2, 2), {}),
    "only padding": ("conv1d", (1, 2, 0), (3, 2, 2), {"padding": 2}),
    "empty signal": ("conv_transpose1d", (1, 2, 0), (2, 3, 4), {"stride": 2}),
    "huge stride": ("conv1d", (1, 2, 9), (3, 2, 2), {"stride": 2**70}),
    "huge padding": ("conv1d", (1, 2, 9), (3, 2, 2), {"stride": 2**70, "padding": 2**70}),
    "huge dilation": ("conv1d", (1, 2, 9), (3, 2, 3), {"dilation": 2**70, "padding": 2**70}),
    "huge upsampling": (
        "conv_transpose1d",
        (1, 2, 3),
        (2, 3, 3),
        {"stride": 2**70, "padding": 2**70},
    ),
    "huge spread": (
        "conv_transpose1d",
        (1, 2, 5),
        (2, 3, 3),
        {"dilation": 2**70, "padding": 2**70},
    ),
}


@pytest.mark.parametrize("layout", [np.asarray, interleaved])
@pytest.mark.parametrize("case", SHAPES)
def test_shape_families(case, layout, rng, set_threads):
    name, x_shape, weight_shape, options = SHAPES[case]
    x, weight = layout(random_array(rng, x_shape, "f4")), random_array(rng, weight_shape, "f4")
    outputs = weight_shape[1] * options.get("groups", 1) if "transpose" in name else weight_shape[0]
    bias = random_array(rng, outputs, "f4")
    result = check(name, x, weight, bias, **options)
    for threads in (1, 3):
        set_threads(threads)
        assert getattr(fastconv, name)(x, weight, bias, **options).tobytes() == result.tobytes()


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("layout", [np.asarray, interleaved])
@pytest.mark.parametrize("case", SHAPES)
def test_every_route_on_shapes_that_barely_suit_it(case, layout, route, rng):
    name, x_shape, weight_shape, options = SHAPES[case]
    x, weight = (rng.integers(-3, 4, shape).astype("f4") for shape in (x_shape, weight_shape))
    expected = getattr(fastconv, name)(x, weight, **options)  # test_shape_families checks this
    with forcing(ROUTES[route]):
        np.testing.assert_array_equal(
            getattr(fastconv, name)(layout(x), weight, **options), expected
        )


def test_each_route_is_the_cheapest_for_some_shape():
    taken = set()
    for name, x_shape, weight_shape, options in SHAPES.values():
        for layout in (np.asarray, interleaved):
            x, weight = layout(np.ones(x_shape, "f4")), np.ones(weight_shape, "f4")
            taken |= routes_taken(
                kernel.ROUTES, partial(getattr(fastconv, name), x, weight, **options)
            )
    assert taken == set(ROUTES)


@pytest.mark.parametrize("value", [np.inf, np.nan])
@pytest.mark.parametrize(
    "case", ["deep sum", "kernel beyond the signal", "spread beyond the image", "large weights"]
)
def test_padding_that_is_skipped_still_meets_a_non_finite_weight(case, value, rng):
    name, x_shape, weight_shape, options = SHAPES[case]
    x, weight = random_array(rng, x_shape, "f4"), random_array(rng, weight_shape, "f4")
    weight.flat[0] = value
    result = check(name, x, weight, **options)
    layer = (fastconv.ConvTranspose if "transpose" in name else fastconv.Conv)(weight, **options)
    for _ in range(2):
        np.testing.assert_array_equal(layer(x), result)


def test_a_non_finite_pointwise_weight_is_found_in_any_order():
    weight = np.ones((2, 16, 1), "f4")
    weight[0, 0, 0] = np.inf
    result = fastconv.conv_transpose1d(np.ones((2, 1), "f4"), weight, stride=2, output_padding=1)
    np.testing.assert_array_equal(result[0], [np.inf, 0])
    weight = np.ones((16, 64, 1), "f4", order="F")
    weight[0, 0, 0] = np.inf
    result = fastconv.conv1d(np.ones((64, 1), "f4"), weight, padding=1)
    np.testing.assert_array_equal(result[0], [np.nan, np.inf, np.nan])


@pytest.mark.parametrize("case", ["deep sum", "large weights", "depthwise", "pointwise", "photo"])
@pytest.mark.parametrize("layout", [np.asarray, interleaved])
def test_a_view_and_a_prepared_operator_give_the_same_bits(case, layout, rng):
    name, x_shape, weight_shape, options = SHAPES[case]
    larger = layout(random_array(rng, np.add(x_shape, (0, 0, 2, 3)), "f4"))
    view, weight = larger[..., 1:-1, 3:], random_array(rng, weight_shape, "f4")
    expected = getattr(fastconv, name)(view.copy("K"), weight, **options)
    for x in (view, view.astype(">f4")):
        np.testing.assert_array_equal(getattr(fastconv, name)(x, weight, **options), expected)
    np.testing.assert_array_equal(fastconv.Conv(weight, **options)(view), expected)


def test_a_bool_is_one_whatever_its_byte():
    pixels = np.array([[255, 2, 0, 0]], np.uint8).view(bool)
    assert fastconv.conv2d(pixels, np.ones((1, 2), "f4")).tolist() == [[2, 1, 0]]
    assert fastconv.conv2d(np.ones((1, 4)), pixels).tolist() == [[2]]


@pytest.mark.parametrize("x_dtype", [*FLOATS, *INTEGERS, bool])
@pytest.mark.parametrize("weight_dtype", FLOATS)
@pytest.mark.parametrize("name", ["conv2d", "conv_transpose2d"])
def test_mixed_dtypes_promote(name, x_dtype, weight_dtype, rng):
    x = rng.integers(0, 100, (1, 4, 5, 37)).astype(x_dtype)
    weight = random_array(rng, (4, 4, 2, 3), weight_dtype)
    check(name, x, weight, stride=2)
    check(name, interleaved(x), weight, stride=2)
    check(name, weight, x[..., :2, :2].repeat(4, axis=0))


def test_the_result_keeps_the_memory_order(rng):
    x, weight = random_array(rng, (2, 3, 6, 7), "f4"), random_array(rng, (5, 3, 2, 2), "f4")
    planar = fastconv.conv2d(x, weight)
    assert planar.flags.c_contiguous
    assert np.moveaxis(fastconv.conv2d(interleaved(x), weight), 1, -1).flags.c_contiguous
    photo = fastconv.conv2d(np.moveaxis(x[0], 0, -1).copy(), weight, channels_last=True)
    assert photo.flags.c_contiguous
    np.testing.assert_allclose(np.moveaxis(photo, -1, 0), planar[0], atol=1e-5)


def test_bfloat16_sums_in_float32():
    ones = np.ones((1, 3000, 1), BFLOAT16)
    assert fastconv.conv1d(ones, ones).item() == 3008


X, WEIGHT = np.ones((1, 4, 5, 5), "f4"), np.ones((6, 4, 3, 3), "f4")


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"x": np.ones((8, 8, 4))}, ValueError, "channels_last=True"),
        ({"x": X.astype("u8"), "weight": WEIGHT.astype("i4")}, TypeError, "no integer dtype"),
        ({"x": np.ones((5, 5))}, ValueError, "bare kernel"),
        ({"weight": WEIGHT[0]}, ValueError, "4 axes"),
        ({"weight": WEIGHT[:, :, :0]}, ValueError, "empty"),
        ({"bias": np.ones(5)}, ValueError, r"bias has shape \(5,\)"),
        ({"groups": 4}, ValueError, "groups=4"),
        ({"groups": 0}, ValueError, "groups"),
        ({"stride": 0}, ValueError, "stride"),
        ({"stride": 1.0}, TypeError, "stride"),
        ({"stride": (1, 1, 1)}, ValueError, "stride"),
        ({"x": np.ones((9, 9, 3)), "weight": np.ones((5, 5))}, ValueError, "channels_last=True"),
        ({"weight": WEIGHT[0, 0], "groups": 3}, ValueError, "groups=3"),
        ({"precision": "medium"}, ValueError, "precision"),
        ({"padding_mode": "edge"}, ValueError, "replicate"),
        ({"x": X[..., :0], "padding": 3, "padding_mode": "reflect"}, ValueError, "nothing to pad"),
        ({"clip": (1, 0)}, ValueError, "low <= high"),
        ({"residual": X}, ValueError, "residual has shape"),
        ({"dtype": bool}, TypeError, "dtype"),
        ({"x": X > 0, "weight": WEIGHT > 0, "bias": np.ones(len(WEIGHT))}, TypeError, "dtype=np"),
        ({"x": X[..., :0], "padding": "same"}, ValueError, "empty spatial axis"),
        ({"padding": (1, 1, 2, 2)}, ValueError, "begin, end"),
        ({"padding": -1}, ValueError, "padding"),
        ({"padding": "full"}, ValueError, "same_lower"),
        ({"padding": 2**62}, MemoryError, "cannot fit"),
        ({"dilation": 3}, ValueError, "no output"),
    ],
)
def test_bad_arguments_are_named(arguments, error, message):
    with pytest.raises(error, match=message):
        fastconv.conv2d(**{"x": X, "weight": WEIGHT, **arguments})


def test_same_refuses_output_padding():
    with pytest.raises(ValueError, match="output_padding must be 0"):
        fastconv.conv_transpose1d([1.0], [1.0], stride=2, padding="same", output_padding=1)
    with pytest.raises(ValueError, match="output_padding must be 0"):
        fastconv.ConvTranspose([1.0], stride=2, padding="same", output_padding=1)


@pytest.mark.any_isa
@pytest.mark.parametrize("layout", [np.asarray, interleaved])
@pytest.mark.parametrize(
    ("name", "x_shape", "weight_shape", "options"),
    [
        ("conv_transpose2d", (1, 32, 400, 400), (32, 16, 3, 3), {"stride": 2}),
        ("conv_transpose1d", (1, 64, 2240), (64, 1, 1024), {"stride": 256}),
        ("conv2d", (1, 1, 3400, 6000), (1, 1, 5, 5), {"padding": 2}),
        ("conv2d", (1, 4096, 12, 12), (2, 4096, 3, 3), {"padding": 1}),
        ("conv2d", (1, 16, 1024, 1024), (16, 1, 512, 512), {"stride": 512, "groups": 16}),
        ("conv3d", (1, 8, 70, 70, 70), (8, 8, 3, 3, 3), {"dilation": 20, "padding": 20}),
    ],
)
def test_scratch_is_bounded(name, x_shape, weight_shape, options, layout):
    x, weight = layout(np.zeros(x_shape, "f4")), np.zeros(weight_shape, "f4")
    scratch = scratch_per_thread(lambda: getattr(fastconv, name)(x, weight, **options))
    assert scratch - weight.nbytes / fastconv.get_num_threads() < 8e6  # beyond the packed weights
