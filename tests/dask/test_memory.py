"""fastconv.dask reads and holds no more than a chunk needs."""

import math
import tracemalloc

import dask
import dask.array as da
import numpy as np
import pytest

import fastconv
import fastconv.dask as lazy

pytestmark = pytest.mark.any_isa

IDENTITY = np.eye(2, 3)
MIB = 2**20


def traced(make):
    """Make and compute a lazy array. Return it, and the most memory that this took."""
    tracemalloc.start()
    try:
        return make().compute(scheduler="synchronous"), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


class Store:
    """Ones, behind the interface of a Zarr or HDF5 array."""

    shape, ndim, dtype = (1000, 1000), 2, np.dtype(np.float32)

    def __init__(self, chunks):
        self.chunks, self.cells_read = chunks, 0

    def __getitem__(self, place):
        block = np.broadcast_to(np.float32(1), self.shape)[place]
        self.cells_read += block.size
        return block


@pytest.mark.parametrize(("chunks", "cells"), [((100, 50), 5000), (None, 1000**2)])
def test_a_store_is_read_in_its_own_chunks(chunks, cells):
    store = Store(chunks)
    view = lazy.affine_sample(store, IDENTITY, 8, units="pixels")
    assert view.compute(scheduler="synchronous").sum() == 64
    assert store.cells_read == cells


@pytest.mark.parametrize("dtype", ["<f4", ">f4"])
@pytest.mark.parametrize("view", [lambda x: x, np.asarray, lambda x: x.T[::-1]])
def test_a_mapped_file_is_not_read_at_the_call(tmp_path, dtype, view):
    x = view(np.memmap(tmp_path / "image", dtype, "w+", shape=(4096, 4096)))

    def corner():
        with dask.config.set({"array.chunk-size": "4 MiB"}):
            result = lazy.affine_sample(x, IDENTITY, 2, units="pixels")
        x[:2, :2] = [[1, 2], [3, 4]]
        return result

    result, peak = traced(corner)
    assert result.tolist() == [[1, 2], [3, 4]]
    assert peak < x.nbytes / 8


@pytest.mark.parametrize("chunks", [500, -1, (1, 500, 500)])
@pytest.mark.parametrize("size", [(100_000, 100_000), (1000, 10**7), (1, 10**10)])
@pytest.mark.parametrize("options", [{}, {"units": "pixels", "padding_mode": "circular"}])
def test_upsampling_and_tiling_keep_chunks_bounded(chunks, size, options):
    image = da.ones((3, 1000, 1000), chunks=chunks, dtype=np.uint8)
    result = lazy.affine_sample(image, IDENTITY, size, **options)
    assert result.shape == (3, *size)
    assert 64 * MIB <= math.prod(result.chunksize) <= 128 * MIB


def test_a_warp_tabulates_a_long_row_in_parts(rng):
    x, size = rng.random((2, 9), np.float32), (1, 2**20)
    result, peak = traced(lambda: lazy.affine_sample(x, IDENTITY, size))
    np.testing.assert_allclose(result, fastconv.affine_sample(x, IDENTITY, size), atol=1e-6)
    assert peak < 4 * result.nbytes


def test_indices_take_memory_in_proportion_to_the_result():
    x = da.from_array(np.zeros((2048, 2048), np.uint8), chunks=-1)
    indices, peak = traced(lambda: lazy.max_pool2d(x, 16, return_indices=True)[1])
    assert indices[1, 1] == 16 * 2048 + 16
    assert peak < 2 * x.nbytes


@pytest.mark.parametrize("chunks", [3, -1])
@pytest.mark.parametrize("huge", [2**40, 2**70, 10**400], ids=["2**40", "2**70", "10**400"])
@pytest.mark.parametrize(
    "call",
    [
        lambda x, n: lazy.max_pool2d(x, 2, padding=n),
        lambda x, n: lazy.avg_pool2d(x, 2, padding=n),
        lambda x, n: lazy.conv2d(x, np.ones((2, 2)), padding=n),
        lambda x, n: lazy.conv_transpose2d(x, np.ones((2, 2)), stride=n),
        lambda x, n: lazy.affine_sample(x, IDENTITY, n),
    ],
)
def test_an_impossible_result_is_refused_at_the_call(call, huge, chunks):
    with pytest.raises(MemoryError, match="cannot fit in memory"):
        call(da.ones((8, 8), chunks=chunks), huge)


@pytest.mark.parametrize("size", [2**28, (1, 2**56)])
def test_an_impossible_graph_is_refused_at_the_call(size):
    with pytest.raises(MemoryError, match="chunks of a result"):
        lazy.affine_sample(da.ones((8, 8)), IDENTITY, size)
