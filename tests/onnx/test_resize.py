"""Resize and ConvInteger against the evaluator's own operators and ONNX Runtime."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.onnx.test_onnx import BYTES, Node, choose, draw_window, ranks, seeds, signal
from tests.support import random_array

pytestmark = pytest.mark.any_isa

TRANSFORMS = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_crop_and_resize",
]
NEAREST_MODES = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
CROP = {"coordinate_transformation_mode": "tf_crop_and_resize"}


@settings(max_examples=250)
@given(seeds, st.integers(1, 6), st.sampled_from(TRANSFORMS), st.sampled_from(["linear", "cubic"]))
def test_blends_on_any_axes(seed, rank, transform, mode):
    """With other lengths, the evaluator's own operator misplaces a nearly whole position."""
    rng, lengths = np.random.default_rng(seed), [1, 2, 4, 8, 16, 32, 64][: 8 - rank]
    x = rng.standard_normal(rng.choice(lengths, rank))
    axes = rng.permutation(rank)[: rng.integers(1, rank + 1)] - choose(rng, [0, rank])
    attributes = {
        "mode": mode,
        "coordinate_transformation_mode": transform,
        "axes": axes.tolist(),
        "antialias": choose(rng, [0, 1]),
        "exclude_outside": choose(rng, [0, 1]),
        "cubic_coeff_a": choose(rng, [-0.75, -0.5]),
        "extrapolation_value": 7.0,
    }
    roi, scales, sizes = rng.uniform(-0.1, 1.1, 2 * len(axes)), None, None
    if rng.random() < 0.5:
        scales = np.float32(rng.choice([0.375, 0.5, 0.75, 1, 1.125, 2, 2.5], len(axes)))
    else:
        sizes = rng.choice(lengths, len(axes))
        policies = ["stretch", "stretch", "not_larger", *["not_smaller"] * (rank < 3)]
        attributes["keep_aspect_ratio_policy"] = choose(rng, policies)
    node = Node(
        "Resize", x, roi if transform in CROP.values() else None, scales, sizes, **attributes
    )
    with np.errstate(invalid="ignore"):  # it divides by the weights of outputs that it extrapolates
        expected = node.run(new_ops=None)
    node.assert_gives(expected)  # its cubic weights are float32


@given(seeds, st.sampled_from(TRANSFORMS[:-1]), st.sampled_from(["linear", "cubic"]))
def test_images_of_any_size(seed, transform, mode):
    rng = np.random.default_rng(seed)
    x, sizes = rng.random((2, 3, *rng.integers(2, 60, 2)), np.float32), rng.integers(2, 60, 2)
    attributes = {"coordinate_transformation_mode": transform, "antialias": choose(rng, [0, 1])}
    attributes["exclude_outside"] = choose(rng, [0, 1]) if mode == "cubic" else 0
    node = Node("Resize", x, None, None, [2, 3, *sizes], mode=mode, **attributes)
    node.assert_gives(node.run_in_onnxruntime())


@settings(max_examples=200)
@given(seeds, st.sampled_from(TRANSFORMS), st.sampled_from(NEAREST_MODES))
def test_nearest(seed, transform, nearest_mode):
    """These scales and sizes leave every tie exact."""
    rng = np.random.default_rng(seed)
    x = random_array(rng, (2, 2, *rng.choice([4, 8, 16], 2)), choose(rng, [np.float32, np.int32]))
    attributes = {"coordinate_transformation_mode": transform, "nearest_mode": nearest_mode}
    if transform in ("align_corners", "tf_crop_and_resize"):
        inputs = np.float32([0, 0, -0.25, 1, 1, 1, 0.75, 0]), None, [2, 2, 9, choose(rng, [3, 17])]
    else:
        inputs = None, np.float32([1, 1, *rng.choice([0.25, 0.5, 2, 4], 2)])
    node = Node("Resize", x, *inputs, **attributes)
    node.assert_gives(node.run(new_ops=None), atol=0)
    node.assert_gives(node.run_in_onnxruntime(), atol=0)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize("scales", [(1, 1, 2, 3), (1, 1, 0.6, 0.7), (1, 1, 1.7, 0.4)])
def test_opset_10(rng, mode, scales):
    x = rng.random((1, 2, 4, 3), np.float32)
    node = Node("Resize", x, np.float32(scales), opset=10, mode=mode)
    node.assert_gives(node.run_in_onnxruntime())


def test_opset_11_has_empty_inputs_and_a_mode_of_its_own(rng):
    x, none = rng.random((1, 2, 5, 7), np.float32), np.float32([])
    mode = {"coordinate_transformation_mode": "tf_half_pixel_for_nn", "nearest_mode": "floor"}
    node = Node("Resize", x, none, none, [1, 2, 3, 12], opset=11, **mode)
    node.assert_gives(node.run_in_onnxruntime())


def test_a_scale_sizes_the_result_in_float32():
    node = Node("Resize", signal(*range(10)), None, np.float32([1, 1, 0.7]), mode="linear")
    assert node.run()[0].shape == (1, 1, 7)
    node.assert_gives(node.run_in_onnxruntime())


@pytest.mark.parametrize(
    ("scale", "nearest_mode", "expected"),
    [
        (1 / 3, "floor", [0, 3, 6, 9]),
        (0.6, "floor", [0, 1, 3, 5, 6, 8, 10]),
        (0.7, "ceil", [0, 2, 3, 5, 6, 8, 9, 10]),
        (0.4, "round_prefer_ceil", [0, 3, 5, 8]),
    ],
)
def test_the_rounding_of_a_scale_moves_no_cell(scale, nearest_mode, expected):
    attributes = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": nearest_mode}
    node = Node("Resize", signal(*range(12)), None, np.float32([1, 1, scale]), **attributes)
    node.assert_gives([signal(*expected)], atol=0)
    node.assert_gives(node.run_in_onnxruntime(), atol=0)


@pytest.mark.parametrize("nearest_mode", NEAREST_MODES)
@pytest.mark.parametrize(
    ("roi", "expected"),
    [((0.8, 1), [4, 5]), ((-0.2, 0.6), [9, 0, 1, 2, 3]), ((1.2, 0.2), [9, 5, 4, 3, 2, 1])],
)
def test_the_rounding_of_a_region_moves_no_cell(roi, expected, nearest_mode):
    inputs = np.arange(6.0), np.float32(roi), None, [len(expected)]
    node = Node("Resize", *inputs, nearest_mode=nearest_mode, extrapolation_value=9.0, **CROP)
    node.assert_gives([np.float64(expected)], atol=0)


def test_a_region_holds_along_an_axis_that_keeps_its_length():
    x = np.float32([[0, 0], [10, 10], [20, 20]])
    node = Node("Resize", x, np.float32([0, 0, 0.5, 1]), None, [3, 4], mode="linear", **CROP)
    node.assert_gives([np.float32([[0] * 4, [5] * 4, [10] * 4])])


@pytest.mark.parametrize(("value", "filled"), [(300.0, 255), (-1.0, 0), (2.7, 3), (np.nan, 0)])
def test_integers_round_and_saturate(value, filled):
    inputs = np.uint8([0, 11]), np.float32([0.25, 1.25]), None, [3]
    node = Node("Resize", *inputs, mode="linear", extrapolation_value=value, **CROP)
    node.assert_gives([np.uint8([3, 8, filled])])


@pytest.mark.parametrize(
    ("inputs", "attributes", "message"),
    [
        ((None, None, None), {}, "got neither"),
        ((None, [1.0, 2.0], [4, 4]), {}, "got both"),
        ((None, [2.0]), {}, "must be 2 positive numbers"),
        ((None, [np.nan, 1.0]), {}, "must be 2 positive numbers"),
        ((None, [0.0, 1.0]), {}, "must be 2 positive numbers"),
        ((None, None, [-1, 4]), {}, "must be 2 positive numbers"),
        ((None, None, [4, 4]), {"axes": [1, -1]}, "different axes"),
        ((None, None, [4]), {"axes": [2]}, "different axes"),
        ((None, None, [4, 4]), CROP, "must be 4 finite numbers"),
        (([0, 0, 1, np.inf], None, [4, 4]), CROP, "must be 4 finite numbers"),
        ((None, None, [4, 4]), {"mode": "area"}, "mode must be one of"),
        ((None, None, [4, 4]), {"mode": "cubic", "cubic_coeff_a": np.nan}, "must be finite"),
    ],
)
def test_a_malformed_resize_is_refused(inputs, attributes, message):
    with pytest.raises(ValueError, match=message):
        Node("Resize", np.ones((2, 3)), *inputs, **attributes).run()


@given(seeds, ranks)
def test_conv_integer(seed, rank):
    rng = np.random.default_rng(seed)
    (window, spatial), group = draw_window(rng, rank), choose(rng, [1, 2])
    x = random_array(rng, (2, 2 * group, *spatial), choose(rng, BYTES))
    weight = random_array(rng, (3 * group, 2, *window["kernel_shape"]), choose(rng, BYTES))
    x_zero = choose(rng, [None, random_array(rng, (), x.dtype)])
    w_zero = choose(rng, [None, *(random_array(rng, n, weight.dtype) for n in [(), 3 * group])])
    centred_x = np.float32(x) - (0 if x_zero is None else x_zero)
    centred_weight = (np.float32(weight).T - (0 if w_zero is None else w_zero)).T
    (sums,) = Node("Conv", centred_x, centred_weight, group=group, **window).run_in_onnxruntime()
    node = Node("ConvInteger", x, weight, x_zero, w_zero, group=group, **window)
    node.assert_gives([np.int32(sums)])


@pytest.mark.parametrize("name", ["x_zero_point", "w_zero_point"])
def test_a_zero_point_of_the_wrong_shape_is_refused(name):
    ones, wrong = np.ones((2, 2, 2), np.uint8), np.ones(3, np.uint8)
    with pytest.raises(ValueError, match=f"{name} has shape"):
        Node("ConvInteger", ones, ones, *[None] * (name[0] == "w"), wrong).run()
