"""Views are read, and `out=` is written, where they lie."""

from contextlib import nullcontext
from functools import partial

import numpy as np
import pytest

import fastconv
from fastconv._core.arrays import copy_into
from tests.operations import OPERATIONS, Call, assert_close, bits, draw
from tests.routes import small_blocks
from tests.support import BFLOAT16, scratch_per_thread
from tests.views import VIEWS

every_operation = pytest.mark.parametrize("name", OPERATIONS)
SPATIAL = [name for name in OPERATIONS if "x" in draw(name).arguments]


def calls_of(name):
    """Each kind of view meets small calls, a large one, and one that is cut into many blocks."""
    for seed, view in enumerate(VIEWS * 4):
        turn = seed // len(VIEWS)
        call = draw(name, seed, large=turn == 0 and seed % 4 == len(name) % 4)
        yield call, view, small_blocks if turn == 1 else nullcontext


@every_operation
def test_a_view_as_any_input_gives_the_result_of_a_clean_array(name):
    for call, view, cut in calls_of(name):
        expected = call.run()
        for changed in [call.converted(view), *(call.converted(view, key) for key in call.arrays)]:
            before = bits(changed.arrays.values())
            with cut():
                results = changed.run()
            assert all(result.dtype.isnative for result in results)
            assert_close(results, expected, changed)
            assert bits(changed.arrays.values()) == before


def memory_of(view):
    while view.base is not None:
        view = view.base
    return view.tobytes()


@every_operation
def test_a_view_as_out_takes_the_result_and_its_gaps_stay(name):
    for call, view, cut in calls_of(name):
        expected = call.run()
        out = tuple(view(np.full_like(result, 77)) for result in expected)
        before = list(map(memory_of, out))
        with cut():
            assert all(result is given for result, given in zip(call.run(out), out))
        assert_close(out, expected, call)
        for array, memory in zip(out, before):
            array[...] = 77
            assert memory_of(array) == memory, f"{view.__name__}: {call}"


def axes_in_memory(array, among):
    return sorted(among, key=lambda axis: -abs(array.strides[axis]))


@pytest.mark.any_isa
@pytest.mark.parametrize("name", SPATIAL)
def test_the_result_has_the_memory_order_of_x(name):
    for seed, view in enumerate(VIEWS * 3):
        call = draw(name, seed).converted(view, "x")
        x = call.arguments["x"]
        for result in call.run():
            long = [axis for axis in range(x.ndim) if min(x.shape[axis], result.shape[axis]) > 1]
            assert axes_in_memory(result, long) == axes_in_memory(x, long), str(call)
            assert result.transpose(axes_in_memory(result, range(x.ndim))).flags.c_contiguous


@every_operation
def test_a_bool_is_true_whatever_its_byte(name, rng):
    """Pillow's 1-bit images hold 255, for one."""
    for seed, view in enumerate([np.copy, np.copy, np.copy, *VIEWS]):
        call = draw(name, seed)
        call = call.changed(mode="nearest") if "sample" in name and seed % 2 else call
        for key, array in call.arrays.items():
            clean = view(rng.random(array.shape) < 0.6)
            dirty = view(clean * rng.choice(np.uint8([1, 2, 128, 255]), array.shape)).view(bool)
            try:
                expected = call.changed(**{key: clean}).run()
            except (TypeError, ValueError) as error:
                with pytest.raises(type(error)):
                    call.changed(**{key: dirty}).run()
            else:
                results = call.changed(**{key: dirty}).run()
                results = [a.view(np.uint8) != 0 if a.dtype == bool else a for a in results]
                assert_close(results, expected, call.changed(**{key: clean}))


def ones(*shape, dtype=np.float32):
    """Broadcast, so that it takes no memory until its test copies it."""
    return np.broadcast_to(dtype(1), shape)


def large_calls():
    """Calls whose arrays have megabytes, and whose weights do not."""
    photo = {"x": ones(1100, 1200, 3, dtype=np.uint8), "channels_last": True}
    planes, volume, signal = ones(2, 8, 250, 260), ones(100, 100, 104), ones(2, 2, 260_000)
    features, mirrored = ones(1, 32, 180, 182), {"padding_mode": "reflect", "dtype": np.uint8}
    scales = {"a_scale": 1, "a_zero_point": 0, "b_scale": 1, "b_zero_point": 0}
    indices = ones(*planes.shape, dtype=np.int32)
    quantised = {"a": ones(65_000, 64, dtype=np.uint8), "b": ones(64, 64, dtype=np.int8)}
    return [
        Call("conv1d", {"x": signal, "weight": ones(2, 2, 5)}),
        Call("conv2d", {"x": planes, "weight": ones(8, 8, 1, 1)}),
        Call("conv2d", {"x": planes, "weight": ones(8, 8, 3, 3)}),
        Call("conv2d", {**photo, "weight": ones(3, 1, 3, 3), "groups": 3, "stride": 2}),
        Call("conv2d", {"x": planes, "weight": ones(3, 3), "padding": 1, "residual": planes}),
        Call("conv2d", {**photo, "weight": ones(5, 5), "padding": 2, **mirrored}),
        Call("conv2d", {"x": features, "weight": ones(32, 32, 3, 3), "precision": "high"}),
        Call("conv1d", {"x": signal, "weight": ones(1025), "precision": "high"}),
        Call("Conv", {"x": volume[None], "weight": ones(1, 1, 2, 2, 2)}),
        Call("conv_transpose2d", {"x": planes, "weight": ones(8, 2, 2, 2), "stride": 2}),
        Call("max_pool2d", {**photo, "kernel_size": 3, "stride": 1}),
        Call("max_pool2d", {"x": planes, "kernel_size": 2, "stride": 1, "return_indices": True}),
        Call("avg_pool3d", {"x": volume, "kernel_size": 3, "stride": 1}),
        Call("adaptive_avg_pool1d", {"x": signal, "output_size": 1}),
        Call("adaptive_max_pool2d", {"x": planes, "output_size": 240}),
        Call("max_unpool2d", {"x": planes, "indices": indices, "kernel_size": 1}),
        Call("min_pool2d", {**photo, "kernel_size": 3, "stride": 1}),
        Call("interpolate", {**photo, "size": (1000, 900), "mode": "bicubic", "antialias": True}),
        Call("interpolate", {"x": volume, "size": (90, 110, 99), "mode": "trilinear"}),
        Call("interpolate", {"x": planes, "scale_factor": 1.1}),
        Call("gaussian_blur2d", {**photo, "sigma": 1.5}),
        Call("separable_filter3d", {"x": volume, "kernels": (ones(3), None, ones(5))}),
        Call("grid_sample", {**photo, "grid": ones(800, 700, 2)}),
        Call("affine_sample", {**photo, "theta": np.eye(2, 3)}),
        Call("affine_sample", {**photo, "theta": np.eye(3) + 0.01}),
        Call("affine_sample", {"x": volume, "theta": np.eye(3, 4)}),
        Call("affine_grid", {"theta": ones(2, 3), "size": (800, 700)}),
        Call("matmul", {"a": ones(65_000, 16), "b": ones(16, 16), "bias": ones(65_000, 16)}),
        Call("matmul", {"a": ones(3, 1000), "b": ones(1000, 1000)}),
        Call("matmul", {"a": ones(4000, 16, 16), "b": ones(4000, 16, 16)}),
        Call("MatMul", {"other": ones(65_000, 16), "b": ones(16, 16)}),
        Call("qmatmul", {**quantised, **scales, "scale": 1, "zero_point": 0}),
    ]


@pytest.mark.any_isa
@pytest.mark.unsanitized
@pytest.mark.parametrize("broadcast", large_calls(), ids=lambda call: call.name)
def test_no_memory_grows_with_a_view(broadcast, set_threads):
    set_threads(1)
    call = broadcast.converted(np.ndarray.copy)
    out = call.run()

    def held(call, out):
        return scratch_per_thread(lambda: call.run(out)[0][:0])

    most = held(call, out) + 2**20  # a quarter of each large array
    large = [key for key, array in call.arrays.items() if array.nbytes > 2**21]
    for view in VIEWS:
        assert held(call.converted(view, *large), out) < most, f"{view.__name__}: {call}"
        assert held(call, tuple(map(view, out))) < most, f"{view.__name__} as out: {call}"
    assert held(broadcast, out) < most, str(broadcast)


@pytest.mark.parametrize("dtype", [np.float64, np.int64, np.bool_])
def test_a_broadcast_addend_of_another_dtype_is_not_spelled_out(dtype, set_threads):
    set_threads(1)
    x, row = np.ones((2**17, 8), np.float32), np.arange(8).astype(dtype)
    addend = np.broadcast_to(row, x.shape)
    for call in (
        partial(fastconv.conv2d, x, np.float32([[1]]), residual=addend),
        partial(fastconv.matmul, x, np.eye(8, dtype=np.float32), bias=addend),
    ):
        assert scratch_per_thread(call) < x.nbytes // 4
        assert (call() == 1 + row).all()


def test_a_bool_is_copied_as_one_whatever_its_byte():
    target = np.empty(3, BFLOAT16)
    copy_into(target, np.uint8([255, 0, 2]).view(bool))
    assert target.tolist() == [1, 0, 1]
