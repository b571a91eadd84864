"""fastconv.dask gives the in-memory result, however its arrays are chunked."""

import subprocess
import sys
from itertools import pairwise

import dask
import dask.array as da
import numpy as np
import pytest
from dask.core import flatten
from distributed import Client, LocalCluster
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import fastconv
import fastconv.dask as lazy
from tests.processes import run_python
from tests.support import BFLOAT16, random_array

pytestmark = pytest.mark.any_isa

MODES = ["nearest", "bilinear", "bicubic"]
PADDING_MODES = ["zeros", "border", "reflection", "circular"]
SHIFT = [[1, 0, 0.5], [0, 1, 0.5]]
seeds = st.integers(0, 2**32)


@pytest.fixture(autouse=True)
def _one_task_at_a_time():
    with dask.config.set(scheduler="synchronous"):
        yield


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


def draw_sampling(rng, rank, longest):
    channels, dtype = choose(rng, [1, 3]), choose(rng, [np.float64, np.float64, np.uint8])
    x, channels_last = draw_input(rng, rank, channels, dtype, longest)
    return x, {
        "mode": choose(rng, MODES) if dtype == np.float64 else "nearest",
        "padding_mode": choose(rng, PADDING_MODES),
        "align_corners": choose(rng, [False, True]),
        "fill": choose(rng, [0, 7, rng.integers(0, 9, channels)]),
        "ties": choose(rng, ["even", "away"]),
        "nonfinite": choose(rng, ["propagate", "center"]),
        "channels_last": channels_last,
    }


def batch_axis(rng, x, rank):
    return choose(rng, [(), (1,), x.shape[: max(x.ndim - rank - 1, 0)]])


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


@settings(max_examples=120)
@given(seeds, st.integers(1, 3), st.sampled_from(["conv", "conv_transpose"]))
def test_convolutions(seed, rank, kind):
    rng = np.random.default_rng(seed)
    groups, inputs, outputs = rng.integers(1, 3, 3).tolist()
    x, channels_last = draw_input(rng, rank, groups * inputs, np.float64, 30 // rank)
    options = draw_window(rng, rank) | {"groups": groups, "channels_last": channels_last}
    leading = (groups * outputs, inputs) if kind == "conv" else (groups * inputs, outputs)
    leading, channels = ((), 1) if x.ndim == rank else (leading, groups * outputs)
    weight = rng.standard_normal((*leading, *rng.integers(1, 5, rank)))
    if kind == "conv_transpose" and options["padding"] not in ("same", "same_lower"):
        options["output_padding"] = rng.integers(0, 7, rank).tolist()
    if rng.random() < 0.2:
        choose(rng, [x, weight]).flat[-1] = np.inf
    check(rng, f"{kind}{rank}d", [x], weight, choose(rng, [None, rng.random(channels)]), **options)


@settings(max_examples=160)
@given(seeds, st.integers(1, 3), st.sampled_from(["max_pool", "avg_pool"]))
def test_pooling(seed, rank, kind):
    rng = np.random.default_rng(seed)
    dtype = choose(rng, [np.float64, np.int8])
    x, channels_last = draw_input(rng, rank, choose(rng, [1, 2]), dtype, 30 // rank)
    x //= 1 if dtype == np.float64 else 32  # few values, so that there are ties
    if dtype == np.float64:
        x[rng.random(x.shape) < 0.05] = np.nan
    options = draw_window(rng, rank) | {
        "kernel_size": rng.integers(1, 5, rank).tolist(),
        "ceil_mode": choose(rng, [False, True, "full"]),
        "ignore_nan": choose(rng, [False, True]),
        "channels_last": channels_last,
    }
    if kind == "max_pool":
        options["return_indices"] = choose(rng, [False, True])
    else:
        options["count_include_pad"] = choose(rng, [False, True])
        options["divisor_override"] = choose(rng, [None, None, 3])
    check(rng, f"{kind}{rank}d", [x], **options)


@pytest.mark.parametrize("ceil_mode", [False, True, "full"])
@pytest.mark.parametrize(("kernel", "stride"), [(1, 3), (2, 5), (3, 2), (2, None)])
@pytest.mark.parametrize("padding", [(0, 0), (5, 1), (1, 6)])
def test_a_chunk_may_hold_one_window_that_overhangs(ceil_mode, kernel, stride, padding):
    x, window = np.arange(1.0, 9.0), (kernel, stride, padding, ceil_mode)
    assert_same(lazy.avg_pool1d(da.from_array(x, 1), *window), fastconv.avg_pool1d(x, *window))


@settings(max_examples=40)
@given(seeds, st.integers(2, 3), st.sampled_from(["normalized", "pixels", "flow"]))
def test_grid_sample(seed, rank, units):
    rng = np.random.default_rng(seed)
    x, options = draw_sampling(rng, rank, 8)
    grid = rng.normal(0, 2, (*batch_axis(rng, x, rank), *rng.integers(1, 7, rank), rank))
    grid[rng.random(grid.shape) < 0.02] = choose(rng, [np.nan, np.inf])
    grid = grid.astype(choose(rng, [np.float16, np.float32, np.float64]))
    check(rng, "grid_sample", [x, grid], units=units, **options)


@settings(max_examples=150)
@given(seeds, st.integers(2, 3), st.sampled_from(["normalized", "pixels"]))
def test_affine_sample(seed, rank, units):
    rng = np.random.default_rng(seed)
    x, options = draw_sampling(rng, rank, 80 // rank)
    theta = rng.normal(0, choose(rng, [0.1, 0.5]), (*batch_axis(rng, x, rank), rank, rank + 1))
    theta[..., -1] *= choose(rng, [1, 20]) * (10 if units == "pixels" else 1)
    if rng.random() < 0.5:
        theta = np.rint(2 * theta) / 2  # many points fall on ties
    if x.dtype == np.float64:
        x[rng.random(x.shape) < 0.01] = np.nan
    size = choose(rng, [None, rng.integers(1, 20, rank).tolist()])
    check(rng, "affine_sample", [x], theta, size, units=units, **options)


@pytest.mark.parametrize("align_corners", [False, True])
@pytest.mark.parametrize("padding_mode", PADDING_MODES)
@pytest.mark.parametrize(("mode", "ties"), [(m, "even") for m in MODES] + [("nearest", "away")])
def test_affine_sample_across_several_periods(rng, mode, ties, padding_mode, align_corners):
    options = {"mode": mode, "ties": ties, "padding_mode": padding_mode, "units": "pixels"}
    options["align_corners"] = align_corners
    # Each image of the batch is a chunk of its own, and is read at its own offset.
    thetas = [[[0.5, 0, shift], [0, 1, 0]] for shift in np.arange(-35, 45, 3.5)]
    x = rng.standard_normal((len(thetas), 1, 1, 15))
    result = lazy.affine_sample(da.from_array(x, (1, 1, 1, 8)), thetas, (1, 7), **options)
    assert_same(result, fastconv.affine_sample(x, thetas, (1, 7), **options))


@pytest.mark.parametrize("align_corners", [False, True])
@pytest.mark.parametrize("padding_mode", PADDING_MODES)
@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
@pytest.mark.parametrize("chunk", [1, 2])
def test_taps_of_weight_zero_spread_a_nan_as_in_memory(chunk, mode, padding_mode, align_corners):
    options = {"mode": mode, "padding_mode": padding_mode, "align_corners": align_corners}
    x = np.where(np.eye(9), np.nan, 1)[:, None]  # a channel for each place of the NaN
    theta, size = [[1, 0, -40], [0, 1, 0]], (1, 81)
    with dask.config.set({"array.chunk-size": 1}):
        result = lazy.affine_sample(
            da.from_array(x, (9, 1, chunk)), theta, size, units="pixels", **options
        )
    assert result.chunksize == (9, 1, chunk)
    assert_same(result, fastconv.affine_sample(x, theta, size, units="pixels", **options))


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30])
@pytest.mark.parametrize("padding_mode", PADDING_MODES)
def test_affine_sample_with_an_extreme_matrix(rng, value, padding_mode):
    x, theta = rng.standard_normal((9, 11)), [[1, 0, value], [0, 1, 0]]
    options = {"padding_mode": padding_mode, "nonfinite": "center", "units": "pixels"}
    check(rng, "affine_sample", [x], theta, (5, 7), **options)


@pytest.mark.parametrize("size", [(21, 33), (14, 22), (50, 47), (400, 300)])
@pytest.mark.parametrize("options", [{"mode": "nearest"}, {"align_corners": True, "fill": np.nan}])
def test_resizing_keeps_ties_and_corners(rng, size, options):
    check(rng, "affine_sample", [rng.standard_normal((21, 33))], np.eye(2, 3), size, **options)


@pytest.mark.parametrize(
    ("padding_mode", "shift", "needed"),
    [
        ("zeros", 25, {(0, 2), (0, 3)}),
        ("zeros", -25, set()),
        ("border", 500, {(0, 9)}),
        ("reflection", -25, {(0, 1), (0, 2)}),
        ("reflection", 495, {(0, 9)}),
        ("circular", 295, {(0, 0), (0, 9)}),
    ],
)
def test_affine_sample_reads_only_what_it_needs(rng, padding_mode, shift, needed):
    x = rng.standard_normal((100, 100))
    source, read = watched(x, 10)
    theta, options = [[1, 0, shift], [0, 0.5, 2]], {"padding_mode": padding_mode, "units": "pixels"}
    corner = lazy.affine_sample(source, theta, **options).blocks[0, 0].compute()
    assert read == needed
    np.testing.assert_allclose(corner, fastconv.affine_sample(x, theta, **options)[:10, :10])


CALLS = {
    "conv": lambda module, x: module.conv2d(x, np.ones((3, 3), np.float32), padding="same"),
    "conv_transpose": lambda module, x: module.conv_transpose2d(x, np.ones((4, 4)), None, 2, 1),
    "max_pool": lambda module, x: module.max_pool2d(x, 3, 2, 1, return_indices=True)[1],
    "avg_pool": lambda module, x: module.avg_pool2d(x, 3, 2, 1),
    "affine_sample": lambda module, x: module.affine_sample(x, SHIFT, units="pixels"),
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


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_point_within_rounding_of_the_edge_is_on_it(rng, mode, dtype):
    x, options = rng.random((40, 7)), {"mode": mode, "fill": np.nan}
    cos, sin = np.cos(dtype(np.pi)), np.sin(dtype(np.pi))
    half_turn = np.array([[cos, -sin, 6], [sin, cos, 39]], dtype)
    check(rng, "affine_sample", [x], half_turn, units="pixels", **options)
    drift = np.full((40, 7, 2), np.finfo(dtype).eps * 30)
    check(rng, "grid_sample", [x, drift], units="flow", **options)


def test_weights_may_be_lazy(rng):
    x, weight, bias = rng.random((4, 20)), rng.random((4, 3, 5)), rng.random(3)
    (lazy_weight, weight_read), (lazy_bias, bias_read) = watched(weight, 2), watched(bias, 2)
    result = lazy.conv_transpose1d(da.from_array(x, 7), lazy_weight, lazy_bias, stride=2)
    assert not weight_read and not bias_read
    assert_same(result, fastconv.conv_transpose1d(x, weight, bias, stride=2))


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


def test_a_warp_that_is_chunked_in_two_ways_has_two_names():
    image, names = da.ones((8, 8), chunks=4), set()
    for size in ("1 KiB", "1 MiB"):
        with dask.config.set({"array.chunk-size": size}):
            names.add(lazy.affine_sample(image, np.eye(2, 3), 100).name)
    assert len(names) == 2


def test_regular_chunks_stay_regular():
    x = da.zeros(24, chunks=8)
    assert lazy.conv1d(x, np.ones(3)).chunks == ((8, 8, 6),)
    assert lazy.max_pool1d(x, 3, 2, 1).chunks == ((4, 4, 4),)
    assert lazy.conv_transpose1d(x, np.ones(3), stride=2).chunks == ((16, 16, 16, 1),)
    assert lazy.conv_transpose1d(x, np.ones(40), stride=2).chunks == ((16,) * 5 + (6,),)
    assert lazy.max_pool1d(x, 1, padding=9).chunks == ((8,) * 5 + (2,),)


@pytest.mark.parametrize(
    ("scale", "size", "chunk"), [(1, 150, 100), (4, 2500, 25), (0.5, 20_000, 200)]
)
def test_a_warps_chunks_suit_a_crop_or_a_resize(scale, size, chunk):
    image = da.zeros((100, 10_000), chunks=100)
    result = lazy.affine_sample(image, [[scale, 0, 0], [0, 1, 0]], (100, size), units="pixels")
    assert result.chunksize == (100, chunk)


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
        ("conv1d", np.ones(8, int), ([1, 2],), {}),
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
        ("affine_sample", np.ones((4, 4)), (np.eye(3),), {}),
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
    with pytest.raises(TypeError, match="masked"):
        fastconv.max_pool1d(da.from_array(x, 2), 3)


def test_with_query_planning():
    run_python(
        """
        import dask.array as da, numpy as np, fastconv, fastconv.dask as lazy
        from tests.dask.test_dask import assert_same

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
