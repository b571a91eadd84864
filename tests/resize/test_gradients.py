"""The gradients of resizing and filtering."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastconv import grad
from tests.grad.support import (
    assert_adjoint,
    assert_matches_finite_differences,
    assert_same_bits_at_any_thread_count,
    random_dy,
)
from tests.resize.support import FILTERS, MODES, PADDING_MODES, blocks, blurs, filters, resizes
from tests.support import FLOATS
from tests.views import VIEWS

calls = st.one_of(resizes(FLOATS), blurs(FLOATS), filters(FLOATS, ["float16"]))


@settings(max_examples=200)
@given(calls, st.sampled_from([np.asarray, *VIEWS]), blocks)
def test_the_adjoint_identity(call, view, cut):
    (name, arguments), rng = call, np.random.default_rng(0)
    dy = view(random_dy(rng, name, arguments) / 16)
    with cut():
        assert_adjoint(rng, name, dy, arguments, "x")


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("size", [(2, 9), (7, 1), (3, 2, 4)])
def test_interpolate_against_finite_differences(rng, mode, size):
    for antialias in (False, True)[: 1 + (mode in FILTERS)]:
        arguments = {"x": rng.random((2, 3, 5)), "size": size, "mode": mode, "antialias": antialias}
        dy = random_dy(rng, "interpolate", arguments)
        assert_matches_finite_differences("interpolate", dy, arguments, "x")


@pytest.mark.parametrize("mode", PADDING_MODES)
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("gaussian_blur2d", {"sigma": (2, 0.6)}),
        ("separable_filter2d", {"kernels": [np.arange(12.0), [1.0, -2.0, 5.0, 3.0]]}),
    ],
)
def test_the_filters_against_finite_differences(rng, name, options, mode):
    arguments = {"x": rng.random((3, 11)), "padding_mode": mode, **options}
    assert_matches_finite_differences(name, random_dy(rng, name, arguments), arguments, "x", 1e-3)


@pytest.mark.parametrize("mode", FILTERS)
def test_an_infinity_reaches_only_the_cells_that_its_output_read(mode):
    dx = grad.interpolate([np.inf, 1.0], np.zeros(6), [2], mode=mode)
    assert dx.tolist() == [0, np.inf, 0, 0, 1, 0]


@pytest.mark.parametrize("count", [1000, 5000, 1_000_000])
@pytest.mark.parametrize("mode", ["nearest", "linear", "bicubic"])
def test_a_long_sum_stays_accurate(count, mode):
    dx = grad.interpolate(np.full(count, 0.1, np.float32), np.float32([0]), [count], mode=mode)
    np.testing.assert_allclose(dx, np.float32([count / 10]), 2e-6, strict=True)


def test_the_threads_change_no_bit(rng):
    x, dy = np.broadcast_to(np.float32(0), (5, 90, 110)), rng.random((5, 200, 70), np.float32)
    assert_same_bits_at_any_thread_count(
        lambda: (
            grad.interpolate(dy, x, (200, 70), mode="bicubic", antialias=True),
            grad.gaussian_blur2d(dy, dy, 3),
        )
    )


@pytest.mark.any_isa
def test_the_gradient_has_the_memory_order_of_x():
    x = np.zeros((3, 4, 5), np.float16, order="F")
    dx = grad.interpolate(np.ones((3, 8, 10)), x, (8, 10))
    assert (dx.strides, dx.dtype, set(dx.flat)) == (x.strides, x.dtype, {4})


@pytest.mark.any_isa
def test_what_has_no_gradient_is_refused():
    x = np.zeros((4, 5))
    with pytest.raises(ValueError, match=r"the shape of the result, \(8, 10\)"):
        grad.interpolate(x, x, (8, 10))
    with pytest.raises(TypeError, match="x has dtype uint8"):
        grad.gaussian_blur2d(x, np.uint8(x), 1)
    with pytest.raises(TypeError, match="the result has dtype uint8"):
        grad.gaussian_blur2d(x, x, 1, dtype=np.uint8)
    with pytest.raises(ValueError, match="wrt must be one of 'x'"):
        grad.separable_filter2d(x, x, [[1.0], None], wrt="kernels")
    assert grad.gaussian_blur2d(x, x, 1, wrt=()) == ()
