"""Lazy resizing and filtering give the in-memory result, however their array is chunked."""

import pickle

import dask
import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastconv
import fastconv.dask as lazy
from tests.dask.support import assert_same, check, chunked, seeds, watched
from tests.resize.support import FILTERS, blurs, filters, images, lengths, resizes

pytestmark = pytest.mark.any_isa


@settings(max_examples=120)
@given(seeds, st.one_of(resizes([np.float64]), blurs([np.float64]), filters([np.int16], ["int8"])))
def test_any_chunks(seed, call):
    name, options = call[0], dict(call[1])
    check(np.random.default_rng(seed), name, [options.pop("x")], **options)


@settings(max_examples=50)
@given(seeds, images(2, [np.uint8]), st.tuples(lengths(2), lengths(2)), st.sampled_from(FILTERS))
def test_pillows_bits_survive_the_seams(seed, image, size, mode):
    options = {"size": size, "mode": mode, "antialias": True, "compat": "pillow"}
    options["channels_last"] = image[0]["channels_last"]
    check(np.random.default_rng(seed), "interpolate", [image[0]["x"]], **options)


@pytest.mark.parametrize(("size", "mode"), [((20, 25), "bilinear"), ((8, 10), "area")])
def test_a_whole_factor(rng, size, mode):
    check(rng, "interpolate", [rng.integers(0, 256, (40, 50), np.uint8)], size, mode=mode)


def test_windows_longer_than_a_block(rng):
    x, options = rng.random(30_000), {"size": [7], "mode": "lanczos", "antialias": True}
    assert_same(lazy.interpolate(chunked(rng, x), **options), fastconv.interpolate(x, **options))


def test_a_chunk_reads_only_its_neighbours():
    x, read = watched(np.ones((100, 100)), 10)
    lazy.interpolate(x, (50, 200), mode="bicubic", antialias=True).blocks[0, 9].compute()
    assert read == {(0, 8), (0, 9), (1, 8), (1, 9)}
    read.clear()
    lazy.gaussian_blur2d(x, (1, 0), padding_mode="circular").blocks[0, 3].compute()
    assert read == {(9, 3), (0, 3), (1, 3)}


def test_chunks_scale_and_stay_regular():
    x = da.ones((100, 64), chunks=(30, 32))
    assert lazy.interpolate(x, (50, 96)).chunks == ((15, 15, 15, 5), (48, 48))
    assert lazy.gaussian_blur2d(x, 9).chunks == x.chunks
    with dask.config.set({"array.chunk-size": "1 MiB"}):
        assert np.prod(lazy.interpolate(x, (10_000, 6400)).chunksize) * 8 <= 2**20


def test_other_arguments_make_other_tasks():
    x = da.arange(8.0, chunks=3)
    results = [lazy.separable_filter1d(x, [kernel]) for kernel in ([1.0, 2.0], [2.0, 1.0])]
    first, second = dask.compute(*pickle.loads(pickle.dumps(results)))
    assert (first[0], second[0]) == (2, 1)


def test_a_bad_argument_is_refused_at_the_call():
    x, read = watched(np.ones((8, 8)), 4)
    with pytest.raises(ValueError, match="size must be at least 1"):
        lazy.interpolate(x, (0, 4))
    with pytest.raises(MemoryError):
        lazy.interpolate(x, (2**70, 2**70))
    with pytest.raises(ValueError, match="sigma must be finite"):
        lazy.gaussian_blur2d(x, np.nan)
    assert not read
