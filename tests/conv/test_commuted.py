"""A small input by a far larger kernel. The limits are lowered, so that small ones commute too."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import fastconv
from fastconv import reference
from fastconv._conv import commuted, run


@pytest.fixture(autouse=True, scope="module")
def low_limits():
    with mock.patch.multiple(commuted, _FEWEST_OUTPUTS=1, _FEWEST_PRODUCTS=1):
        run._check.cache_clear()
        yield
    run._check.cache_clear()


@settings(max_examples=150)
@given(st.data(), st.integers(1, 3), st.integers(0, 2), st.booleans(), st.booleans())
def test_matches_reference(data, rank, leading, channels_last, is_bare):
    def one_of(*values):
        return data.draw(st.sampled_from(values))

    def whole_numbers(shape, dtype):
        return rng.integers(0, 4, shape).astype(dtype)

    rng, is_bare = np.random.default_rng(0), is_bare or not leading
    groups, inputs, outputs = one_of(1, 2) if leading else 1, one_of(1, 3), one_of(1, 2)
    inputs, outputs = (1, 1) if is_bare else (inputs, outputs)
    size = [one_of(1, 2, 3) for _ in range(rank)]
    kernel = [one_of(1, 2, 5) for _ in range(rank - 1)] + [one_of(13, 30)]
    assume(4 * np.prod(size) <= np.prod(kernel))
    begins = [data.draw(st.integers(0, k + 3)) for k in kernel]
    padding = [
        (b, max(k - n - b, 0) + one_of(0, 1, k, k + 3)) for n, k, b in zip(size, kernel, begins)
    ]
    channels = [groups * inputs][: min(leading, 1)]
    shape = [2][: leading // 2] + (size + channels if channels_last else channels + size)
    x = whole_numbers(shape, one_of("f4", "f8", "f2", "u1", "?"))
    weight_shape = kernel if is_bare else [groups * outputs, inputs, *kernel]
    weight = whole_numbers(weight_shape, one_of("f4", "f2", "i1", "u2"))
    options = {"padding": padding, "groups": groups, "channels_last": channels_last}
    options |= {"clip": one_of(None, (2, 9)), "dtype": one_of(None, "u1", "f8")}
    function, twin = (getattr(module, f"conv{rank}d") for module in (fastconv, reference))
    if one_of(False, True):
        options["bias"] = whole_numbers(groups * outputs, "i1")
    else:
        options["residual"] = whole_numbers(twin(x, weight, **options).shape, "i1")
    with mock.patch.object(run, "convolve_commuted", wraps=commuted.convolve_commuted) as spy:
        result = function(x, weight, **options)
    assert spy.called
    np.testing.assert_array_equal(result, twin(x, weight, **options), strict=True)


def test_the_residual_may_be_out_and_come_with_a_bias():
    x, weight = np.float32([[1, 10]]), np.arange(9, dtype="f4")[None, None]
    expected, out = reference.conv1d(x, weight, padding=8), np.ones((1, 10), "f4")
    fastconv.conv1d(x, weight, padding=8, residual=out, out=out)
    np.testing.assert_array_equal(out, expected + 1)
    fastconv.conv1d(x, weight, [5], padding=8, residual=out, out=out)
    np.testing.assert_array_equal(out, 2 * expected + 6)


@pytest.mark.parametrize("spoiled", [0, 1])
def test_only_the_kernel_meets_the_padding(spoiled):
    operands = np.ones(2), np.ones(9)
    operands[spoiled][1] = np.inf
    np.testing.assert_array_equal(
        fastconv.conv1d(*operands, padding=12), reference.conv1d(*operands, padding=12)
    )
