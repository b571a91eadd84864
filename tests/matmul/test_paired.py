"""Paired products, the route that ``precision="high"`` allows."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastconv import MatMul, matmul, reference
from fastconv._core import isa
from fastconv._matmul import kernel
from tests.matmul.test_matmul import products, restride
from tests.routes import forcing, routes_taken, small_blocks
from tests.support import FLOATS, epsilon, random_array

(PAIRED,) = (route for route in kernel.ROUTES if route.name == "paired")
ERROR = 2e-5  # of the largest element, in float32


def in_pairs(a, b, **options):
    with forcing(PAIRED):
        return matmul(a, b, precision="high", **options)


def assert_near(actual, expected, largest):
    summing = epsilon("f8" if actual.dtype == "f8" else "f4") / epsilon("f4")
    bound = (ERROR * summing + epsilon(actual.dtype)) * largest
    assert np.abs(actual.astype("f8") - expected.astype("f8")).max(initial=0) <= bound


@pytest.mark.parametrize("dtype", FLOATS)
@settings(max_examples=30)
@given(products(), st.booleans())
def test_any_shape_and_strides_with_an_epilogue(dtype, case, has_seams):
    a_shape, b_shape, axes, rng = case
    a, b = (restride(rng, random_array(rng, shape, dtype)) for shape in (a_shape, b_shape))
    shape = axes.output_shape(a_shape, b_shape)
    bias = random_array(rng, [rng.choice([1, size]) for size in shape], dtype)
    options = {"axes": axes, "bias": bias, "clip": (-2, 3)}
    expected = reference.matmul(a, b, **options)
    largest = max(np.abs(reference.matmul(a, b, axes=axes).astype("f8")).max(), 3)
    with forcing(PAIRED), small_blocks(8 * has_seams):
        assert_near(matmul(a, b, precision="high", **options), expected, largest)
        assert_near(MatMul(a=a, precision="high", **options)(b), expected, largest)
        assert_near(MatMul(b=b, precision="high", **options)(a), expected, largest)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("has_offset", [False, True])
@pytest.mark.parametrize(("spread", "ratio"), [(0, 1), (4, 1), (0, 1e6), (4, 1e-6)])
def test_the_error_is_small_however_the_operands_are_scaled(dtype, has_offset, spread, ratio, rng):
    a, b = rng.standard_normal((50, 2000)), rng.standard_normal((2000, 70))
    if has_offset:
        a = np.abs(a) + 3
    scales = 10 ** rng.uniform(-spread, spread, 2000)
    a, b = (a * scales * ratio).astype(dtype), (b / scales[:, None]).astype(dtype)
    expected = reference.matmul(a.astype("f8"), b.astype("f8"))
    assert_near(in_pairs(a, b), expected, np.abs(expected).max())


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 3e38, 1e-42, 0])
@pytest.mark.parametrize("operand", [0, 1])
@pytest.mark.parametrize("step", [0, 127, 128, 383, 384, 767])
def test_extreme_values_stay_where_they_belong(value, operand, step, rng):
    a, b = random_array(rng, (26, 768), "f4") / 8, random_array(rng, (768, 50), "f4") / 8
    (b, a.T)[operand][step, :7] = 0  # inf times these is NaN
    (a.T, b)[operand][step, [5, 6, -1]] = value
    actual, expected = in_pairs(a, b), matmul(a, b)
    finite = np.isfinite(expected)
    np.testing.assert_array_equal(actual[~finite], expected[~finite])
    assert_near(actual[finite], expected[finite], np.abs(expected[finite]).max())


@pytest.mark.parametrize("shape", [(301, 500, 700), (40, 9000, 50)])
def test_threads_change_no_bit(shape, rng, set_threads):
    a, b = random_array(rng, shape[:2], "f4"), random_array(rng, shape[1:], "f4")
    a[17, 3] = np.inf  # its tile takes the plain route
    results = set()
    for threads in (1, 2, 3, 16):
        set_threads(threads)
        results.add(in_pairs(a, b).tobytes())
    assert len(results) == 1


def test_only_large_floats_of_high_precision_are_paired():
    def is_paired(size, dtype, precision):
        x = np.ones((size, size), dtype)
        return routes_taken([PAIRED], lambda: matmul(x, x, precision=precision)) == {"paired"}

    assert is_paired(768, "f4", "high") == isa.suits_paired_products
    assert not is_paired(768, "f4", "highest")
    assert not is_paired(256, "i4", "high")
    assert not is_paired(24, "f4", "high")
