"""Random chunks and arguments, and the comparison with the in-memory result."""

from itertools import pairwise

import dask
import dask.array as da
import numpy as np
from dask.core import flatten
from hypothesis import assume
from hypothesis import strategies as st

import fastconv
import fastconv.dask as lazy
from tests.support import random_array

SHIFT = [[1, 0, 0.5], [0, 1, 0.5]]
seeds = st.integers(0, 2**32)


def choose(rng, options):
    return options[rng.integers(len(options))]


def chunked(rng, array):
    """Cut each axis at random, now and then into chunks with nothing in them."""
    most = 4 if array.ndim < 3 else 2
    cuts = [sorted(rng.integers(0, size + 1, rng.integers(most + 1))) for size in array.shape]
    sizes = [[b - a for a, b in pairwise([0, *c, n])] for c, n in zip(cuts, array.shape)]
    return da.from_array(array, [tuple(map(int, axis)) for axis in sizes])


def draw_input(rng, rank, channels, dtype, longest):
    """An array with or without batch and channel axes, and where its channels are."""
    spatial, channels_last = rng.integers(1, longest + 1, rank).tolist(), choose(rng, [False, True])
    with_channels = (*spatial, channels) if channels_last else (channels, *spatial)
    shapes = [with_channels, (rng.integers(1, 4), *with_channels), *[spatial] * (channels == 1)]
    return random_array(rng, choose(rng, shapes), dtype), channels_last


def draw_window(rng, rank):
    pairs = rng.integers(0, choose(rng, [3, 12]), (rank, 2)).tolist()
    return {
        "stride": rng.integers(1, 5, rank).tolist(),
        "dilation": rng.integers(1, 4, rank).tolist(),
        "padding": choose(rng, [pairs, pairs, pairs, 1, "valid", "same", "same_lower"]),
    }


def assert_same(result, expected, tolerance=1e-10):
    assert isinstance(result, da.Array)
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    blocks = dask.get(dict(result.__dask_graph__()), list(flatten(result.__dask_keys__())))
    for place, block in zip(da.core.slices_from_chunks(result.chunks), blocks, strict=True):
        assert block.dtype == expected.dtype
        actual, wanted = block.astype(np.float64), expected[place].astype(np.float64)
        np.testing.assert_allclose(actual, wanted, rtol=0, atol=tolerance, strict=True)


def check(rng, name, arrays, *arguments, **options):
    """Compare a lazy call, on randomly chunked `arrays`, with the in-memory one."""
    try:
        expected = getattr(fastconv, name)(*arrays, *arguments, **options)
    except ValueError as error:
        assume("padding" not in str(error))  # the window does not fit
        raise
    result = getattr(lazy, name)(*(chunked(rng, array) for array in arrays), *arguments, **options)
    for pair in zip(result, expected) if isinstance(expected, tuple) else [(result, expected)]:
        assert_same(*pair)


def watched(array, chunks):
    """Return `array` as a Dask array, and the set of its chunks that have been read."""
    read = set()

    def note(block, block_id):
        read.add(block_id)
        return block

    source = da.from_array(array, chunks, name=False)
    return source.map_blocks(note, meta=source._meta), read
