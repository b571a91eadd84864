"""`fastconv.shapes` gives the shape, or raises the error, of the operation itself."""

import numpy as np
import pytest

import fastconv
from fastconv import shapes
from tests.operations import OPERATIONS, draw

pytestmark = pytest.mark.any_isa

ABOUT_SHAPES = {"kernel_size", "stride", "padding", "output_padding", "dilation", "groups"}
ABOUT_SHAPES |= {"ceil_mode", "channels_last"}


def predict(call):
    options = {key: value for key, value in call.arguments.items() if key in ABOUT_SHAPES}
    if "pool" in call.name:
        return shapes.pool_output_shape(call.arrays["x"].shape, **options)
    function = getattr(shapes, f"{call.name[:-2]}_output_shape")
    return function(call.arrays["x"].shape, call.arrays["weight"].shape, **options)


def outcome(function):
    try:
        return function()
    except ValueError as error:
        return str(error)


@pytest.mark.parametrize("padding", [0, 4, "same"])
@pytest.mark.parametrize(
    "name",
    [name for name in OPERATIONS if name.startswith(("conv", "max_pool", "min_pool", "avg_pool"))],
)
def test_shapes_agree_with_the_operations(name, padding):
    for seed in range(6):
        call = draw(name, seed).changed(padding=padding)
        call.arguments.pop("residual", None)  # it has the shape of another padding
        assert outcome(lambda c=call: predict(c)) == outcome(lambda c=call: c.run()[0].shape)


def test_sizes_are_python_integers_of_any_size():
    shape = shapes.conv_transpose_output_shape(np.array([1, 1, 2**40]), (1, 1, 3), stride=2**40)
    assert shape == (1, 1, (2**40 - 1) * 2**40 + 3)
    assert {type(size) for size in shape} == {int}
    assert shapes.pool_output_shape((10**30,), (10,)) == (10**29,)


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ((8, (2,)), TypeError, "x_shape must be a sequence"),
        (((8, -1), (2,)), ValueError, "each size in x_shape must be at least 0"),
        (((8, 8), 2), TypeError, "kernel_size must be a sequence"),
        (((8,) * 4, (2,) * 4), ValueError, "4 spatial axes"),
    ],
)
def test_bad_shapes_are_refused(arguments, error, words):
    with pytest.raises(error, match=words):
        fastconv.shapes.pool_output_shape(*arguments)
