"""What holds for every lazy operation: its tasks, its errors, and the schedulers."""

import subprocess
import sys

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster

import fastconv
import fastconv.dask as lazy
from tests.dask.support import (
    SHIFT,
    assert_same,
    check,
    watched,
)
from tests.processes import run_python
from tests.support import BFLOAT16

pytestmark = pytest.mark.any_isa


CALLS = {
    "conv": lambda module, x: module.conv2d(x, np.ones((3, 3), np.float32), padding="same"),
    "conv_padded": lambda module, x: module.conv2d(
        x, np.ones((3, 3), np.float32), padding=1, padding_mode="circular", residual=x
    ),
    "conv_transpose": lambda module, x: module.conv_transpose2d(x, np.ones((4, 4)), None, 2, 1),
    "max_pool": lambda module, x: module.max_pool2d(x, 3, 2, 1, return_indices=True)[1],
    "min_pool": lambda module, x: module.min_pool2d(x, 3, 1, 1),
    "avg_pool": lambda module, x: module.avg_pool2d(x, 3, 2, 1),
    "affine_sample": lambda module, x: module.affine_sample(x, SHIFT, units="pixels"),
    "homography": lambda module, x: module.affine_sample(x, [*SHIFT, [1e-3, 0, 1]], units="pixels"),
    "grid_sample": lambda module, x: module.grid_sample(
        x, x[..., None] * np.ones(2), units="flow", mode="nearest"
    ),
}


@pytest.mark.parametrize("name", CALLS)
def test_nothing_is_read_until_a_chunk_asks_for_its_neighbours(name):
    source, read = watched(np.ones((40, 40)), 8)
    result = CALLS[name](lazy, source)
    assert not read
    assert result.numblocks == (5, 5)
    result.blocks[2, 2].compute()
    reach = range(5) if name == "grid_sample" else range(1, 4)
    assert (2, 2) in read and read <= {(i, j) for i in reach for j in reach}


@pytest.mark.parametrize("dtype", [np.float16, BFLOAT16, np.uint8, ">f4"])
@pytest.mark.parametrize("name", CALLS)
def test_dtypes(rng, name, dtype):
    x = (4 * rng.integers(0, 8, (9, 10))).astype(dtype)
    assert_same(CALLS[name](lazy, da.from_array(x, 4)), CALLS[name](fastconv, x), tolerance=1e-5)


def test_later_changes_to_the_arguments_do_not_reach_the_graph():
    x, weight, stride, theta = da.arange(6.0, chunks=2), np.ones(2), [2], np.eye(2, 3)
    sums, same = lazy.conv1d(x, weight, stride=stride), lazy.affine_sample(x[None], theta)
    weight[:], stride[0], theta[:] = 0, 1, 0
    assert sums.compute().tolist() == [1, 5, 9]
    assert same.compute().tolist() == [[0, 1, 2, 3, 4, 5]]


def test_different_calls_do_not_share_tasks():
    x = da.arange(8.0, chunks=3)
    calls = [{}, {"padding": 1}, {"padding": 1, "count_include_pad": False}, {"dilation": 2}]
    assert len({lazy.avg_pool1d(x, 2, **options).name for options in calls}) == len(calls)
    assert lazy.avg_pool1d(x, 2).name == lazy.avg_pool1d(x, 2).name


def test_arrays_with_the_same_bytes_in_another_order_do_not_share_tasks(rng):
    x, image = rng.random((2, 3, 3)), da.from_array(rng.random((2, 1, 6, 6)), 3)
    for name, make, shape in [
        ("affine_sample", lambda theta: (image, theta), (2, 2, 3)),
        ("conv2d", lambda weight: (image, weight), (2, 1, 3, 3)),
        ("max_pool2d", lambda array: (array, 2), (2, 4, 4)),
        ("grid_sample", lambda grid: (x, grid), (3, 4, 2)),
    ]:
        values = rng.random(shape)
        twins = [make(values), make(values.ravel().reshape(shape, order="F"))]
        results = da.compute(*(getattr(lazy, name)(*arguments) for arguments in twins))
        for result, arguments in zip(results, twins):
            expected = getattr(fastconv, name)(*da.compute(*arguments))
            np.testing.assert_allclose(result, expected, atol=1e-12, err_msg=name)


def test_regular_chunks_stay_regular():
    x = da.zeros(24, chunks=8)
    assert lazy.conv1d(x, np.ones(3)).chunks == ((8, 8, 6),)
    assert lazy.max_pool1d(x, 3, 2, 1).chunks == ((4, 4, 4),)
    assert lazy.conv_transpose1d(x, np.ones(3), stride=2).chunks == ((16, 16, 16, 1),)
    assert lazy.conv_transpose1d(x, np.ones(40), stride=2).chunks == ((16,) * 5 + (6,),)
    assert lazy.max_pool1d(x, 1, padding=9).chunks == ((8,) * 5 + (2,),)


@pytest.mark.parametrize(
    ("name", "shape", "arguments"),
    [
        ("conv1d", (0, 2, 9), (np.ones((3, 2, 2)),)),
        ("conv1d", (2, 0, 9), (np.ones((3, 0, 2)), np.ones(3))),
        ("conv_transpose1d", (2,), (np.ones(1), None, 1, 1)),
        ("max_pool1d", (2, 0, 9), (2, 2, 0, 1, False, True)),
        ("max_pool2d", (0, 4), (2, 2, 1, 1, False, True)),
        ("grid_sample", (4, 4), (np.ones((0, 3, 2)),)),
        ("affine_sample", (4, 4), (SHIFT, (3, 0))),
        ("affine_sample", (0, 2, 4, 4), (SHIFT,)),
    ],
)
def test_empty_arrays(rng, name, shape, arguments):
    check(rng, name, [np.ones(shape)], *arguments)


@pytest.mark.parametrize(
    ("name", "x", "arguments", "options"),
    [
        ("conv2d", np.ones((8, 8, 3)), (np.ones((2, 3, 3, 3)),), {}),
        ("conv1d", np.ones(8, np.uint64), ([1, 2],), {}),
        ("conv1d", np.ones(8, int), ([1, 2], 0.5), {}),
        ("conv1d", np.ones(8, int), ([1, 2],), {"residual": np.ones(7)}),
        ("conv1d", np.ones(8), ([1, 2],), {"residual": np.ones(8)}),
        ("conv1d", np.ones(8), ([1, 2],), {"clip": (1, 0)}),
        ("conv1d", np.ones(8), ([1, 2],), {"precision": "low"}),
        ("conv1d", np.ones(8), ([1, 2],), {"padding_mode": "wrap"}),
        ("conv1d", np.ones(0), ([1, 2],), {"padding": 1, "padding_mode": "reflect"}),
        ("conv1d", np.ones(8), ([1, 2],), {"dtype": bool}),
        ("conv1d", np.ones((2, 8)), (np.ones((3, 2, 2)), np.ones(2)), {}),
        ("conv1d", np.ones(8, complex), ([1.0],), {}),
        ("conv1d", np.ma.ones(8), ([1.0],), {}),
        ("conv_transpose1d", np.ones(2), ([1.0],), {"padding": 2}),
        ("max_pool1d", np.ones(2), (3,), {}),
        ("max_pool1d", np.ones(8), (2,), {"ceil_mode": "half"}),
        ("max_pool1d", np.ones(8), (2,), {"ignore_nan": "yes"}),
        ("avg_pool1d", np.ones(8, bool), (2,), {}),
        ("avg_pool1d", np.ones(8), (2,), {"divisor_override": 0}),
        ("grid_sample", np.ones((4, 4)), (np.ones((4, 2)),), {}),
        ("grid_sample", np.ones((2, 1, 4, 4)), (np.ones((3, 4, 4, 2)),), {}),
        ("grid_sample", np.ones((0, 4)), (np.ones((4, 4, 2)),), {}),
        ("grid_sample", np.ones((4, 4), np.uint8), (np.ones((4, 4, 2)),), {"fill": -1}),
        ("affine_sample", np.ones((4, 4)), (np.eye(2),), {}),
        ("affine_sample", np.ones((4, 4)), (SHIFT, (2, -1)), {}),
        ("affine_sample", np.ones((0, 4)), (SHIFT, 2), {}),
        ("affine_sample", np.ones((4, 4)), (SHIFT,), {"units": "flow"}),
        ("affine_sample", np.ones((3, 4, 4)), (SHIFT,), {"fill": [1, 2]}),
    ],
)
def test_the_in_memory_error_is_raised_at_once(name, x, arguments, options):
    with pytest.raises((ValueError, TypeError)) as expected:
        getattr(fastconv, name)(x, *arguments, **options)
    with pytest.raises(expected.type) as raised:
        getattr(lazy, name)(da.from_array(x, 2), *arguments, **options)
    assert str(raised.value) == str(expected.value)


def test_what_a_graph_cannot_be_built_from_is_refused():
    x = da.ones((4, 4), chunks=2)
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        lazy.max_pool1d(x[x > 0], 2)
    with pytest.raises(TypeError, match=r"theta\.compute"):
        lazy.affine_sample(x, da.eye(3)[:2])


def test_masked_chunks_are_refused():
    x = np.ma.masked_greater(np.arange(6.0), 4)

    class Store:
        shape, ndim, dtype, chunks = x.shape, x.ndim, x.dtype, (2,)
        __getitem__ = x.__getitem__

    unannounced = da.arange(6.0, chunks=2).map_blocks(np.ma.masked_greater, 4, meta=np.empty(0))
    for masked in (da.from_array(x, 2), Store(), unannounced):
        with pytest.raises(TypeError, match="masked"):
            lazy.max_pool1d(masked, 3).compute()
    for masked in (da.from_array(x, 2), [da.from_array(x, 2)]):
        with pytest.raises(TypeError, match=r"masked.*dask\.array\.ma\.filled"):
            fastconv.max_pool1d(masked, 3)


def test_with_query_planning():
    run_python(
        """
        import dask.array as da, numpy as np, fastconv, fastconv.dask as lazy
        from tests.dask.support import assert_same

        rng = np.random.default_rng(0)
        x = rng.random((2, 3, 9, 9))
        planned = (da.from_array(x[::-1], 4) + 0).rechunk(5)[::-1]
        assert hasattr(planned, "expr")
        for name, argument in [
            ("avg_pool2d", 2),
            ("conv_transpose2d", rng.random((3, 2, 2, 2))),
            ("grid_sample", rng.random((4, 4, 2))),
            ("affine_sample", np.eye(2, 3) * 0.7),
        ]:
            result = getattr(lazy, name)(planned, argument)
            expected = getattr(fastconv, name)(x, argument)
            assert_same(result, expected)
            pairs = da.compute(*lazy.max_pool2d(result + 1, 2, return_indices=True))
            np.testing.assert_allclose(pairs, fastconv.max_pool2d(expected + 1, 2, 2, 0, 1, 0, 1))
        """,
        DASK_ARRAY__QUERY_PLANNING="True",
    )


def test_importing_fastconv_does_not_import_dask():
    code = "import sys, fastconv; assert not {'dask', 'fastconv.dask'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_on_a_cluster_of_processes(rng):
    x = rng.standard_normal((21, 18))
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=2,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    with cluster, Client(cluster, set_as_default=False) as client:
        source = da.from_array(x, ((3, 11, 7), (10, 8)))
        results = client.compute([call(lazy, source) for call in CALLS.values()], sync=True)
    for call, result in zip(CALLS.values(), results):
        np.testing.assert_allclose(result, call(fastconv, x), rtol=0, atol=1e-12, strict=True)
