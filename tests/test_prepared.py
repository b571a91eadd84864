"""`Conv`, `ConvTranspose` and `MatMul`: what they keep, and how they pickle."""

import pickle
import pickletools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fastconv
from fastconv import Conv, ConvTranspose, MatMul, MatMulAxes, reference
from tests.support import interleaved, random_array

OPERATORS = {
    "Conv": (
        lambda w, b: Conv(w, b, stride=2, padding="same"),
        lambda x, w, b: reference.conv2d(x, w, b, stride=2, padding="same"),
    ),
    "ConvTranspose": (
        lambda w, b: ConvTranspose(w, b, stride=2, padding=1, output_padding=(0, 1)),
        lambda x, w, b: reference.conv_transpose2d(x, w, b, 2, 1, (0, 1)),
    ),
    "MatMul": (
        lambda w, b: MatMul(
            b=w[..., 0, 0], axes=MatMulAxes(3, 1, 0, 1, 2, 3), bias=b, clip=(-9, 9)
        ),
        lambda x, w, b: np.clip(np.einsum("nchw,cd->nhwd", x, w[..., 0, 0]) + b, -9, 9),
    ),
}


@pytest.fixture(params=OPERATORS)
def operator(request, rng):
    """An operator whose weights were overwritten after it was made, and its right answers."""
    make, twin = OPERATORS[request.param]
    weight, bias = random_array(rng, (20, 20, 3, 3), "f4"), random_array(rng, 20, "f4")
    given = weight.copy(), bias.copy()
    made = make(*given)
    for array in given:
        array[...] = np.nan
    return made, lambda x: twin(x, weight, bias)


def inputs(rng):
    for shape in [(1, 20, 2, 2), (2, 20, 9, 40), (1, 20, 64, 64), (3, 20, 1, 7)]:
        for dtype in ("f4", "f8", "f2"):
            x = random_array(rng, shape, dtype)
            yield from (x, interleaved(x))


def test_takes_any_input_from_several_threads(operator, rng):
    made, twin = operator
    xs = list(inputs(rng))
    with ThreadPoolExecutor(4) as pool:
        for x, result in zip(xs, pool.map(made, xs)):
            np.testing.assert_allclose(result, twin(x), atol=1e-4, strict=True)


def test_a_pickle_holds_plain_weights_and_public_names(operator, rng):
    made, _ = operator
    fresh = pickle.dumps(made)
    x = random_array(rng, (2, 20, 9, 11), "f4")
    result = made(x)
    assert pickle.dumps(made) == fresh
    names = {argument for _, argument, _ in pickletools.genops(fresh) if isinstance(argument, str)}
    assert {name for name in names if "fastconv" in name} == {"fastconv"}
    np.testing.assert_array_equal(pickle.loads(fresh)(x), result)


# As format 1 stores them. These must open in every later release.
FORMAT_1 = [
    (
        "Conv",
        {
            "weight": np.array([1.0, 10.0]),
            "bias": None,
            "stride": 1,
            "padding": ((0, 1),),
            "dilation": 1,
            "groups": 1,
            "channels_last": False,
        },
        [21, 2],
    ),
    (
        "ConvTranspose",
        {
            "weight": np.array([1.0, 10.0]),
            "bias": np.array([1.0]),
            "stride": 2,
            "padding": 0,
            "output_padding": 1,
            "dilation": 1,
            "groups": 1,
            "channels_last": False,
        },
        [2, 11, 3, 21, 1],
    ),
    (
        "MatMul",
        {"a": np.array([[1.0, 10.0]]), "axes": None, "dtype": None, "bias": None, "clip": (0, 20)},
        [20],
    ),
]


@pytest.mark.parametrize(("name", "arguments", "expected"), FORMAT_1)
def test_format_1_opens(name, arguments, expected):
    restored = object.__new__(getattr(fastconv, name))
    restored.__setstate__({"version": 1, "arguments": arguments})
    assert restored([1.0, 2.0]).tolist() == expected


def test_a_newer_format_is_refused():
    with pytest.raises(ValueError, match="upgrade fastconv"):
        object.__new__(Conv).__setstate__({"version": 2})


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: Conv(np.ones((1,) * 6)), ValueError, "kernel axes"),
        (lambda: Conv(np.ones((3, 1, 2)), groups=2), ValueError, "groups=2"),
        (lambda: Conv(np.ones((3, 1, 2)), np.ones(2)), ValueError, "bias"),
        (lambda: ConvTranspose(np.ones((3, 1, 2)), stride=(1, 2)), ValueError, "stride"),
        (lambda: MatMul(), TypeError, "exactly one"),
        (lambda: MatMul(a=[1.0], b=[1.0]), TypeError, "exactly one"),
    ],
)
def test_bad_options_are_refused_when_it_is_made(make, error, message):
    with pytest.raises(error, match=message):
        make()


def test_repr_shows_the_options():
    assert repr(Conv(np.ones((3, 1, 2), "f4"), stride=2)).startswith(
        "Conv(weight=<float32 (3, 1, 2)>, stride=2,"
    )
