"""The routes that multiply less, forced, against float64."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import fastconv
from fastconv import reference
from fastconv._conv import kernel
from fastconv._core.windows import PADDING_MODES
from tests.conv.cases import convolutions
from tests.routes import forcing, routes_taken, small_blocks
from tests.support import FLOATS, epsilon, interleaved

ROUTES = {route.name: route for route in kernel.ROUTES}
CHANNELS = (3, 8, 17, 34, 70)

DENSE = {
    "3x3": ("conv2d", (2, 64, 29, 31), (70, 64, 3, 3), {"padding": 1}),
    "deep 3x3": ("conv2d", (1, 600, 14, 14), (16, 600, 3, 3), {"padding": 1}),
    "5x5": ("conv2d", (1, 40, 24, 24), (32, 40, 5, 5), {"padding": 2}),
    "7x7 stem": ("conv2d", (1, 3, 80, 80), (32, 3, 7, 7), {"stride": 2, "padding": 3}),
    "3x3x3": ("conv3d", (1, 32, 12, 12, 12), (16, 32, 3, 3, 3), {"padding": 1}),
    "dilated": ("conv1d", (1, 64, 900), (32, 64, 11), {"padding": 25, "dilation": 5}),
    "groups": ("conv2d", (1, 48, 20, 20), (48, 16, 3, 3), {"groups": 3}),
    "k4 s2": ("conv_transpose2d", (2, 64, 14, 14), (64, 24, 4, 4), {"stride": 2, "padding": 1}),
    "k3 s2": ("conv_transpose2d", (1, 32, 21, 20), (32, 32, 3, 3), {"stride": 2}),
    "k11 s5": ("conv_transpose1d", (1, 48, 300), (48, 20, 11), {"stride": 5, "padding": 3}),
}
LONG = {
    "filter": ("conv1d", (30000,), (1025,), {"padding": "same"}),
    "longer than x": ("conv1d", (2, 1, 700), (1, 1, 3000), {"padding": 2999}),
    "channels": ("conv1d", (1, 9, 3000), (7, 9, 200), {}),
    "depthwise": ("conv2d", (1, 20, 40, 50), (20, 1, 13, 13), {"groups": 20, "padding": 6}),
    "blur": ("conv2d", (3, 150, 170), (21, 17), {"padding": "same", "padding_mode": "reflect"}),
    "volume": ("conv3d", (30, 40, 50), (7, 8, 9), {"stride": (1, 2, 1), "dilation": (2, 1, 1)}),
    "upsampling": ("conv_transpose1d", (1, 4, 2000), (4, 3, 130), {"stride": 3, "padding": 70}),
}
LAYERS = DENSE | LONG


def route_for(layer):
    return "winograd" if layer in DENSE else "fft"


def high(route, name, x, weight, **options):
    """Return the result, and the routes that made it."""
    results = []
    function = getattr(fastconv, name)
    with forcing(ROUTES[route]):
        taken = routes_taken(
            kernel.ROUTES, lambda: results.append(function(x, weight, precision="high", **options))
        )
    return results[0], taken


def error_of(actual, expected):
    """As the contract measures it: a share of the largest result, in float32's terms."""
    error = np.abs(actual.astype(np.float64) - expected).max() / (np.abs(expected).max() or 1)
    return error * epsilon(np.float32) / epsilon(actual.dtype)


def exactly(name, x, weight, **options):
    return getattr(reference, name)(x.astype(np.float64), weight.astype(np.float64), **options)


@pytest.mark.parametrize(
    ("route", "cases"),
    [
        ("winograd", convolutions(groups=(1, 1, 2), inputs=CHANNELS, outputs=CHANNELS)),
        ("fft", convolutions(groups=(1, 1, 2, 19), inputs=(1, 1, 2, 5), outputs=(1, 1, 3, 9))),
    ],
    ids=["winograd", "fft"],
)
@settings(max_examples=80)
@given(data=st.data())
def test_matches_reference(route, cases, data):
    def one_of(*values):
        return data.draw(st.sampled_from(values))

    name, x_shape, weight_shape, outputs, options = data.draw(cases)
    rng, dtype = np.random.default_rng(0), one_of("f4", "f4", *FLOATS)
    x, weight = (rng.normal(size=shape).astype(dtype) for shape in (x_shape, weight_shape))
    x = one_of(np.asarray, interleaved)(x)
    if "transpose" not in name:
        options["padding_mode"] = one_of(*PADDING_MODES)
    with small_blocks(one_of(0, 5)):
        out, taken = high(route, name, x, weight, **options)
        assume(route in taken)
        assert taken == {route}
        assert error_of(out, exactly(name, x, weight, **options)) < 2e-5
        options |= {"bias": rng.normal(size=outputs).astype(dtype), "clip": (-3, None)}
        expected = exactly(name, x, weight, residual=out, **options)
        residual = one_of(out, out.copy("F"))
        high(route, name, x, weight, residual=residual, out=out, **options)
    assert error_of(out, expected) < 2e-5


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("depth", range(1, 8))
@pytest.mark.parametrize(("size", "taps"), [((700,), (9,)), ((3, 300), (2, 9)), ((30, 30), (3, 3))])
def test_fft_of_thin_arrays(size, taps, depth, dtype, rng):
    """The transform halves a block's outermost axis, even where 3 or 5 points would be enough."""
    name, x = f"conv{len(size) + 1}d", rng.normal(size=(4, 1, depth, *size)).astype(dtype)
    for padding in (0, "same"):
        weight = rng.normal(size=(depth, *taps)).astype(dtype)
        actual, taken = high("fft", name, x, weight, padding=padding)
        assert taken == {"fft"}
        assert error_of(actual, getattr(fastconv, name)(x, weight, padding=padding)) < 2e-5


@pytest.mark.parametrize("halvings", range(10))
@pytest.mark.parametrize(("inputs", "outputs"), [(3, 1), (5, 1), (3, 2), (2, 3)])
def test_fft_of_interleaved_groups_in_any_room(inputs, outputs, halvings, rng):
    """A task that has several groups must hold all their input channels at once."""
    x = rng.normal(size=(2, 3000, 7 * inputs)).astype("f4")
    weight = rng.normal(size=(7 * outputs, inputs, 100)).astype("f4")
    options = {"groups": 7, "channels_last": True}
    with small_blocks(halvings):
        actual, taken = high("fft", "conv1d", x, weight, **options)
    assert taken == {"fft"}
    assert error_of(actual, fastconv.conv1d(x, weight, **options)) < 2e-5


@pytest.mark.parametrize("data", ["normal", "offset", "positive", "channel scales", "lopsided"])
@pytest.mark.parametrize("layer", LAYERS)
def test_error_is_within_the_contract(layer, data, rng):
    name, x_shape, weight_shape, options = LAYERS[layer]
    x, weight = rng.normal(size=x_shape), rng.normal(size=weight_shape)
    if data in ("offset", "positive"):
        x, weight = np.abs(x) + 3, np.abs(weight) + 3 if data == "positive" else weight
    elif data == "channel scales" and weight.ndim > int(name[-2]):
        groups, ones = options.get("groups", 1), (1,) * (x.ndim - 2)
        scales = 10 ** rng.uniform(-4, 4, (x_shape[1] // groups, *ones))
        x *= np.tile(scales, (groups, *ones))
        weight /= scales[:, None] if "transpose" in name else scales
    elif data == "lopsided":
        x *= 1e6
    x, weight = x.astype("f4"), weight.astype("f4")
    actual, taken = high(route_for(layer), name, x, weight, **options)
    assert taken == {route_for(layer)}
    plain_sums = getattr(fastconv, name)(x.astype("f8"), weight.astype("f8"), **options)
    assert error_of(actual, plain_sums) < 2e-5


@pytest.mark.parametrize(
    ("value", "layout"), [(np.nan, interleaved), (np.inf, np.asarray), (3e38, np.asarray)]
)
@pytest.mark.parametrize("layer", LAYERS)
def test_non_finite_results_stand_where_plain_sums_put_them(layer, value, layout, rng):
    """Blocks of one tile make every cell lie at a seam."""
    name, x_shape, weight_shape, options = LAYERS[layer]
    x, weight = (rng.normal(size=shape).astype("f4") for shape in (x_shape, weight_shape))
    x = layout(x) if weight.ndim > int(name[-2]) else x
    for spoiled, halvings in ((x, 0), (x, 12), (weight, 0)):
        # Whether two huge values overflow a sum depends on its order, so there is only one.
        cells = rng.integers(spoiled.size, size=1 if np.isfinite(value) else 2)
        spoiled.flat[cells] = [value, -value][: len(cells)]
        out = np.ones_like(getattr(fastconv, name)(x, weight, **options))
        with small_blocks(halvings):
            expected = getattr(fastconv, name)(x, weight, residual=out, **options)
            high(route_for(layer), name, x, weight, residual=out, out=out, **options)
        spoiled.flat[cells] = 1
        np.testing.assert_allclose(out, expected, rtol=1e-4, atol=1e-2)


@pytest.mark.parametrize("layer", LAYERS)
def test_threads_and_views_change_no_bit(layer, rng, set_threads):
    name, x_shape, weight_shape, options = LAYERS[layer]
    x, weight = (rng.normal(size=shape).astype("f4") for shape in (x_shape, weight_shape))
    x.flat[77] = np.nan
    expected = high(route_for(layer), name, x, weight, **options)[0]
    for threads, view in ((1, x.astype(">f4")), (3, x.repeat(2, -1)[..., ::2]), (16, x)):
        set_threads(threads)
        np.testing.assert_array_equal(
            high(route_for(layer), name, view, weight, **options)[0], expected
        )


@pytest.mark.parametrize(
    ("route", "x_shape", "weight_shape"),
    [("winograd", (64, 56, 56), (64, 64, 3, 3)), ("fft", (1, 20000), (1, 1, 500))],
)
@pytest.mark.parametrize("precision", ["high", "highest"])
@pytest.mark.parametrize("dtype", ["f4", "i4"])
def test_only_floats_at_high_precision_take_them(route, x_shape, weight_shape, precision, dtype):
    layer = fastconv.Conv(np.ones(weight_shape, dtype), precision=precision)
    taken = routes_taken(kernel.ROUTES, lambda: layer(np.ones(x_shape, dtype)))
    assert (route in taken) == (precision == "high" and dtype == "f4")


@pytest.mark.parametrize("weight_shape", [(24, 16, 3, 3), (2, 16, 15, 15)])
def test_an_operator_keeps_transformed_weights_apart(weight_shape, rng):
    """Each size, layout and dtype of `x` may call for other tiles or blocks."""
    weight = rng.normal(size=weight_shape).astype("f4")
    layer = fastconv.Conv(weight, padding="same", precision="high")
    for size in [(90, 90), (9, 200), (33, 31), (200, 9), (1, 900), (60, 61), (90, 90)]:
        x = rng.normal(size=(1, 16, *size)).astype("f4")
        expected = fastconv.conv2d(x.astype("f8"), weight, padding="same")
        for form in (x, interleaved(x), np.asfortranarray(x), x.astype("f8")):
            assert error_of(layer(form), expected) < 2e-5
