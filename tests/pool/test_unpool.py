"""Max unpooling."""

import numpy as np
import pytest

import fastconv
from fastconv import reference
from tests.support import FLOATS, INTEGERS, interleaved, random_array


@pytest.mark.parametrize("dtype", [*FLOATS, *INTEGERS, np.dtype(bool)], ids=str)
@pytest.mark.parametrize("spatial", [(31,), (9, 14), (5, 6, 7)])
@pytest.mark.parametrize("arrange", [np.asarray, interleaved, np.asfortranarray])
def test_unpooling_matches_the_reference(rng, dtype, spatial, arrange):
    x, rank = arrange(random_array(rng, (2, 3, *spatial), dtype)), len(spatial)
    pooled = getattr(fastconv, f"max_pool{rank}d")(x, 3, 2, 1, return_indices=True)
    got, expected = (
        getattr(library, f"max_unpool{rank}d")(*pooled, 3, 2, 1, x.shape)
        for library in (fastconv, reference)
    )
    np.testing.assert_array_equal(got, expected, strict=True)
    assert got.strides == x.strides


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_the_last_value_stays_and_minus_one_is_skipped(rng, set_threads, threads):
    set_threads(threads)
    x, indices = rng.random(30_000), rng.integers(-1, 1000, 30_000, np.int32)
    np.testing.assert_array_equal(
        fastconv.max_unpool1d(x, indices, 2), reference.max_unpool1d(x, indices, 2)
    )


@pytest.mark.parametrize("shape", [(5, 9, 8, 3), (3, 9, 8, 1), (4, 2, 8, 700)])
@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("threads", [1, 3])
def test_the_last_value_stays_in_fortran_batches(rng, set_threads, shape, channels_last, threads):
    set_threads(threads)
    x, indices = rng.random(shape), rng.integers(-1, 30, shape)
    expected = reference.max_unpool2d(x, indices, 2, channels_last=channels_last)
    for orders in ("FFF", "FCF", "CCF", "FFC"):
        values, places, out = map(np.copy, (x, indices, np.ones_like(expected)), orders)
        fastconv.max_unpool2d(values, places, 2, channels_last=channels_last, out=out)
        np.testing.assert_array_equal(out, expected)


def test_no_values_give_zeros():
    assert fastconv.max_unpool1d([], np.zeros(0, int), 2, output_size=3).tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    ("indices", "error"),
    [
        ([0, 4], ValueError),
        ([-2, 1], ValueError),
        (np.array([0, 2**64 - 1], np.uint64), ValueError),
        ([0], ValueError),
        ([0.0, 1.0], TypeError),
    ],
)
def test_bad_indices_are_refused_before_anything_is_written(indices, error):
    out = np.full(4, 7.0)
    with pytest.raises(error, match="indices"):
        fastconv.max_unpool1d([1.0, 2.0], indices, 2, out=out)
    assert (out == 7).all()
