import math
from contextlib import nullcontext
from functools import partial

import numpy as np
import pytest
from fastconv._conv.gradient import LANES
from hypothesis import given, settings
from hypothesis import strategies as st

import fastconv
from fastconv import grad
from fastconv._core.windows import PADDING_MODES
from fastconv.grad import _convolution, _padding, _weight
from tests.conv.cases import convolutions
from tests.grad.support import (
    assert_adjoint,
    assert_like,
    assert_matches_finite_differences,
    assert_same_bits_at_any_thread_count,
    random_dy,
)
from tests.routes import forcing, routes_taken, small_blocks
from tests.support import BFLOAT16, FLOATS, interleaved, random_array, scratch_per_thread

all_lanes = pytest.mark.parametrize("lanes", LANES, ids=lambda lanes: lanes.name)


def test_a_worked_case():
    x, weight = np.arange(1, 7, dtype=np.float32), np.float32([1, 10, 100])
    dx, dw = grad.conv1d(np.float32([1, 2]), x, weight, stride=2, wrt=("x", "weight"))
    assert (dx.tolist(), dw.tolist()) == ([1, 10, 102, 20, 200, 0], [7, 10, 13])


@all_lanes
@settings(max_examples=40)
@given(convolutions(), st.sampled_from(PADDING_MODES), st.sampled_from(FLOATS), st.integers(0, 3))
def test_the_adjoint_identity(lanes, convolution, padding_mode, dtype, variant):
    name, x_shape, weight_shape, _, options = convolution
    rng = np.random.default_rng(0)
    x, weight = (random_array(rng, shape, dtype) for shape in (x_shape, weight_shape))
    arguments = {"x": interleaved(x) if variant % 2 else x, "weight": weight, **options}
    if "transpose" not in name:
        arguments["padding_mode"] = padding_mode
    dy = random_dy(rng, name, arguments)
    with forcing(lanes), small_blocks(4) if variant > 1 else nullcontext():
        for wrt in ("x", "weight"):
            assert_adjoint(rng, name, dy, arguments, wrt)


@pytest.mark.any_isa
@pytest.mark.parametrize("name", ["conv2d", "conv_transpose2d"])
@pytest.mark.parametrize(
    "shapes",
    [
        [(2, 2, 3, 4), (2, 2, 2, 2), (2,)],
        [(3, 4), (2, 3), ()],
        [(3, 3, 4), (2, 2), (1,)],
        [(2, 3, 3, 4), (2, 2), (3,)],
    ],
    ids=str,
)
def test_finite_differences_through_the_epilogue(rng, name, shapes):
    arrays = [np.asarray(rng.standard_normal(shape)) for shape in shapes]
    arguments = dict(zip(("x", "weight", "bias"), arrays), stride=(1, 2), padding=1, clip=(-1, 1.5))
    dy = random_dy(rng, name, arguments)
    arguments["residual"] = rng.standard_normal(dy.shape)
    for wrt in ("x", "weight", "bias", "residual"):
        assert_matches_finite_differences(name, dy, arguments, wrt)


@pytest.mark.any_isa
@pytest.mark.parametrize("padding_mode", PADDING_MODES)
@pytest.mark.parametrize(
    "options",
    [
        {"padding": ((9, 11), (1, 7))},
        {"padding": ((2, 0), (1, 2)), "stride": 2, "dilation": (1, 2)},
        {"padding": (1, 10**6), "stride": (1, 10**6 - 1)},
        {"padding": (2**70, 1), "stride": (2**70 - 1, 1), "dilation": (2**69 + 1, 1)},
    ],
    ids=str,
)
@pytest.mark.parametrize("box", [1, 7, 1 << 18])
def test_padding_of_any_width_is_folded_back(rng, monkeypatch, padding_mode, options, box):
    monkeypatch.setattr(_padding, "BOX_ELEMENTS", box)
    x, weight = rng.standard_normal((2, 1, 3, 4)), rng.standard_normal((2, 1, 2, 3))
    arguments = {"x": x, "weight": weight, "padding_mode": padding_mode, **options}
    dy = random_dy(rng, "conv2d", arguments)
    for wrt in ("x", "weight"):
        # The reference would make the padding. A convolution is linear in each argument.
        v = rng.standard_normal(arguments[wrt].shape)
        expected = np.sum(dy * fastconv.conv2d(**arguments | {wrt: v}))
        assert np.isclose(np.sum(grad.conv2d(dy, **arguments, wrt=wrt) * v), expected, 1e-12)


@pytest.mark.any_isa
@pytest.mark.parametrize(
    "options",
    [
        {"stride": 2**70, "padding": (2**70, 2**70 - 3)},
        {"padding": (9, 0), "output_padding": 6},
        {"padding": (2, 3)},
    ],
    ids=str,
)
def test_a_transposed_convolution_that_is_mostly_cropped(rng, options):
    arguments = {"x": rng.standard_normal(3), "weight": rng.standard_normal(3), **options}
    dy = random_dy(rng, "conv_transpose1d", arguments)
    for wrt in ("x", "weight"):
        assert_matches_finite_differences("conv_transpose1d", dy, arguments, wrt)


@pytest.mark.parametrize(("x", "weight"), [((2, 32, 20, 20), (32, 32, 3, 3)), ((9000,), (1, 700))])
def test_high_precision_stays_within_its_bound(rng, x, weight):
    function, weight = (grad.conv2d, weight) if len(x) > 1 else (grad.conv1d, weight[1:])
    dy, x, weight = (random_array(rng, shape, np.float32) for shape in (x, x, weight))
    high, highest = (
        function(dy, x, weight, padding="same", precision=precision, wrt=("x", "weight"))
        for precision in ("high", "highest")
    )
    for got, expected in zip(high, highest):
        assert np.abs(got - expected).max() <= 2e-5 * np.abs(expected).max()


@pytest.mark.any_isa
@pytest.mark.parametrize("padding_mode", PADDING_MODES[1:])
@pytest.mark.parametrize("shape", [(2, 40), (2, 20, 30), (2, 15, 12, 17)])
def test_thin_margins_are_folded_in_place(rng, monkeypatch, padding_mode, shape):
    monkeypatch.setattr(_padding, "BOX_ELEMENTS", math.prod(shape) // 3 - 1)
    rank = len(shape) - 1
    arguments = {"x": np.zeros(shape), "weight": rng.standard_normal((3, 2, *[3] * rank))}
    arguments |= {"padding": ((2, 3), (1, 0), (1, 1))[:rank], "padding_mode": padding_mode}
    assert_adjoint(rng, f"conv{rank}d", random_dy(rng, f"conv{rank}d", arguments), arguments, "x")


@pytest.mark.parametrize("padding_mode", PADDING_MODES)
@pytest.mark.parametrize(
    ("x", "weight", "groups"), [((2, 2, 40_000), (4, 1, 500), 2), ((2, 190, 200), (21, 23), 1)]
)
def test_a_long_kernel_at_high_precision(rng, monkeypatch, padding_mode, x, weight, groups):
    monkeypatch.setattr(_weight, "FFT_ELEMENTS", 15_000)
    name = "conv1d" if groups > 1 else "conv2d"
    arguments = {"x": abs(random_array(rng, x, np.float32)) + 3, "weight": np.zeros(weight, "f")}
    arguments |= {"padding": "same", "padding_mode": padding_mode, "groups": groups}
    call = partial(getattr(grad, name), random_dy(rng, name, arguments), **arguments, wrt="weight")
    assert not routes_taken(LANES, lambda: call(precision="high"))
    assert np.abs(call(precision="high") - call()).max() <= 2e-5 * np.abs(call()).max()
    arguments["x"].flat[0] = np.inf
    np.testing.assert_array_equal(np.isfinite(call(precision="high")), np.isfinite(call()))


@pytest.mark.any_isa
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_a_clip_takes_a_few_images_at_a_time(rng, monkeypatch, dtype):
    shapes = {"x": (5, 2, 6, 7), "weight": (3, 2, 1, 1), "bias": (3,), "residual": (5, 3, 6, 7)}
    arrays = {key: random_array(rng, shape, dtype) for key, shape in shapes.items()}
    dy = rng.standard_normal(shapes["residual"])
    call = partial(grad.conv2d, dy, **arrays, clip=(0, 1), wrt=tuple(shapes))
    expected = call()
    monkeypatch.setattr(_convolution, "CLIPPED_ELEMENTS", 300)
    for got, whole in zip(call(), expected):
        assert_like(got, whole)


@all_lanes
def test_inf_reaches_only_the_taps_that_read_it(lanes):
    x = np.ones((2, 19), np.float32)
    x[0, -1] = np.inf
    with forcing(lanes):
        dw = grad.conv1d(np.ones((2, 17)), x, np.ones((2, 1, 3)), groups=2, wrt="weight")
    assert dw.ravel().tolist() == [17, 17, np.inf, 17, 17, 17]


@all_lanes
@pytest.mark.parametrize("convert", [np.asarray, interleaved])
def test_long_sums_stay_accurate(lanes, convert):
    x, dy = (convert(np.full((4, 2, 500, 500), value, np.float32)) for value in (1, 0.1))
    weight, bias = np.ones((2, 2, 1, 1), np.float32), np.ones(2, np.float32)
    with forcing(lanes):
        for gradient in grad.conv2d(dy, x, weight, bias, wrt=("weight", "bias")):
            np.testing.assert_allclose(gradient, 1e5, 5e-6)


@all_lanes
@pytest.mark.parametrize("groups", [1, 10])
def test_threads_change_no_bit(rng, lanes, groups):
    x, dy = (random_array(rng, (3, 20, 60, 70), np.float32) for _ in range(2))
    weight = np.zeros((20, 20 // groups, 3, 3), np.float32)
    with forcing(lanes):
        assert_same_bits_at_any_thread_count(
            lambda: grad.conv2d(dy, x, weight, padding=1, groups=groups, wrt="weight")
        )


@pytest.mark.parametrize(
    ("lanes", "groups", "convert"),
    [("outputs", 1, np.asarray), ("pixels", 32, np.asarray), ("groups", 32, interleaved)],
)
def test_each_choice_of_lanes_is_taken(lanes, groups, convert):
    x, weight = (
        convert(np.ones((1, 32, 64, 64), np.float32)),
        np.ones((32, 32 // groups, 3, 3), "f"),
    )
    taken = routes_taken(
        LANES, lambda: grad.conv2d(x, x, weight, None, 1, 1, 1, groups, wrt="weight")
    )
    assert taken == {lanes}


@pytest.mark.any_isa
@pytest.mark.parametrize("dtype", [np.float16, np.float64])
@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("mode", PADDING_MODES)
def test_mostly_unread_padding_is_folded_in_boxes(monkeypatch, rng, mode, channels_last, dtype):
    monkeypatch.setattr(_padding, "BOX_ELEMENTS", 300)
    x, weight = (rng.standard_normal(s).astype(dtype) for s in [(2, 4, 9, 4), (2, 4, 2, 3)])
    arguments = {"x": x, "weight": weight, "padding_mode": mode, "channels_last": channels_last}
    arguments |= {"stride": (2, 1), "padding": (1, 101), "dilation": (1, 100)}
    assert_adjoint(rng, "conv2d", random_dy(rng, "conv2d", arguments), arguments, "x")


@pytest.mark.any_isa
@pytest.mark.parametrize(("mode", "stride"), [("circular", 1), ("circular", 9), ("replicate", 9)])
def test_many_folds_stay_accurate(mode, stride):
    x, weight = np.ones(2, np.float32), np.ones(1, np.float32)
    options = {"stride": stride, "padding": 10_000 * stride, "padding_mode": mode}
    dy = np.full_like(fastconv.conv1d(x, weight, **options), 0.1)
    np.testing.assert_allclose(grad.conv1d(dy, x, weight, **options).sum(), dy.size / 10, 1e-6)


def test_a_photo_of_bytes_has_a_gradient_to_its_filter():
    photo = np.array([[[1, 10], [2, 20], [3, 30]]], np.uint8)
    dw = grad.conv2d(
        np.ones((1, 2, 2)), photo, np.ones((1, 2), "f"), channels_last=True, wrt="weight"
    )
    np.testing.assert_array_equal(dw, np.float32([[33, 55]]), strict=True)
    with pytest.raises(TypeError, match="only a convolution of floats"):
        grad.conv2d(np.ones((1, 2)), photo[..., 0], np.ones((1, 2)), dtype=np.uint8, wrt="weight")


def test_a_clip_passes_none_where_it_clipped():
    x = np.array([-1.0, 0, 1, 2, 3, np.nan])
    assert grad.conv1d(np.full(6, np.inf), x, [1.0], clip=(0, 2)).tolist() == [
        0,
        *[np.inf] * 3,
        0,
        0,
    ]


@pytest.mark.any_isa
@pytest.mark.unsanitized
@pytest.mark.parametrize(
    ("x", "weight", "options"),
    [
        ((1, 2, 2000, 2000), (2, 2, 3, 3), {"padding_mode": "reflect"}),
        ((1, 1, 1, 6_000_000), (1, 1, 1, 5), {"padding_mode": "circular"}),
        ((1, 2, 500, 500), (2, 2, 3, 3), {"padding_mode": "reflect", "dilation": (1, 20_000)}),
        ((30, 2, 300, 300), (2, 2, 3, 3), {"clip": (0, 6)}),
        ((1, 1, 1500, 1500), (1, 1, 21, 21), {"precision": "high"}),
        ((2, 640, 4, 4), (640, 640, 3, 3), {}),
    ],
    ids=str,
)
def test_scratch_stays_within_its_limit(set_threads, x, weight, options):
    set_threads(1)
    x, weight = (np.broadcast_to(np.float32(1), shape) for shape in (x, weight))
    for wrt, packed in (("x", weight.nbytes), ("weight", 0)):
        held = scratch_per_thread(
            lambda wrt=wrt: grad.conv2d(x, x, weight, padding="same", wrt=wrt, **options)
        )
        assert held < 8e6 + packed


def test_a_true_dy_is_one_whatever_its_byte():
    dy, x = np.uint8([255, 0]).view(bool), np.ones(2, BFLOAT16)
    gradient = grad.conv1d(dy, x, x[:1], residual=x, wrt="residual")
    assert gradient.tolist() == [1, 0]
