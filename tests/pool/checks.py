"""Comparing a pooling with its twin."""

import numpy as np

import fastconv
from fastconv import reference
from tests.support import FLOATS, epsilon


def check(name, x, *arguments, out=None, **options):
    """Compare a call with its twin: exactly, unless it averages floats."""
    name = f"{name}{x.ndim - 2}d"
    got = getattr(fastconv, name)(x, *arguments, **options, out=out)
    if out is not None:
        got = tuple(map(plain_copy, out)) if isinstance(out, tuple) else plain_copy(out)
    x = plain_copy(x)
    expected = getattr(reference, name)(x, *arguments, **options)
    if isinstance(expected, tuple):
        np.testing.assert_array_equal(got[1], expected[1], strict=True)
        got, expected = got[0], expected[0]
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    if x.dtype in FLOATS:
        got, expected = got.astype(np.float64), expected.astype(np.float64)
    if "avg" in name and x.dtype in FLOATS:
        summed = 16 * min(epsilon(x.dtype), epsilon(np.float32))
        np.testing.assert_allclose(got, expected, rtol=4 * epsilon(x.dtype), atol=summed)
    else:
        np.testing.assert_array_equal(got, expected)


def plain_copy(array):
    return np.ascontiguousarray(
        array, array.dtype.newbyteorder("=") if not array.dtype.isnative else None
    )


def with_ties_and_holes(rng, shape, dtype):
    x = rng.integers(0, 4, shape).astype(dtype)
    if x.dtype in FLOATS:
        x *= rng.choice([-1, 1], shape).astype(dtype)
        for value, share in ((np.nan, 0.03), (np.inf, 0.01), (-np.inf, 0.05)):
            x[rng.random(shape) < share] = value
    return x
