"""Every kind of array, as every array argument and as `out=`, of every operation.

test_views.py has the ways in which an array can lie in memory.
"""

import numpy as np
import pytest

import fastconv
from tests.core.test_foreign import WithArray, WithDLPack
from tests.operations import OPERATIONS, assert_close, bits, draw, placed
from tests.support import BFLOAT16

pytestmark = pytest.mark.any_isa
every_operation = pytest.mark.parametrize("name", OPERATIONS)


class Subclass(np.ndarray):
    pass


def read_only(array):
    view = array.view()
    view.flags.writeable = False
    return view


def subclass(array):
    return array.copy().view(Subclass)


KINDS = [
    subclass,
    read_only,
    WithArray,
    lambda array: array if array.dtype == BFLOAT16 else WithDLPack(array),
]


@every_operation
def test_any_array_gives_the_result_of_a_clean_one(name):
    for seed, kind in enumerate(KINDS * 2):
        call = draw(name, seed)
        before, expected = bits(call.arrays.values()), call.run()
        for changed in [call.converted(kind), *(call.converted(kind, key) for key in call.arrays)]:
            results = changed.run()
            assert all(type(result) is np.ndarray and result.dtype.isnative for result in results)
            assert_close(results, expected, changed)
        assert bits(call.arrays.values()) == before


@every_operation
def test_lists(name):
    call = draw(name, dtype=np.float64)
    lists = call.converted(lambda array: array if array.itemsize == 1 else array.tolist())
    assert_close(lists.run(), call.run(), call)


@every_operation
def test_broadcast_arrays(name, rng):
    for seed in range(6):
        call = draw(name, seed).converted(
            lambda a: np.broadcast_to(a.take([0], rng.integers(a.ndim)), a.shape)
        )
        assert_close(call.run(), call.converted(np.ascontiguousarray).run(), call)


@every_operation
def test_memory_mapped_files(name, tmp_path):
    def mapped(array, mode):
        path = tmp_path / str(len(list(tmp_path.iterdir())))
        array.tofile(path)
        return np.memmap(path, array.dtype, mode, shape=array.shape)

    call = draw(name)
    expected = call.run()
    out = tuple(mapped(np.zeros_like(result), "r+") for result in expected)
    call.converted(lambda array: mapped(array, "r")).run(out)
    assert_close(out, expected, call)


@every_operation
def test_masked_arrays_are_refused(name):
    call = draw(name)
    for key in call.arrays:
        with pytest.raises(TypeError, match=rf"{key}(\.astype\(float\))?\.filled\(np\.nan\)"):
            call.converted(np.ma.masked_array, key).run()


@every_operation
def test_empty_axes_act_as_in_the_reference(name):
    for seed in range(3):
        call = draw(name, seed)
        sizes = {size for array in call.arrays.values() for size in array.shape}
        for size in sizes:  # axes that must match are emptied together
            emptied = call.converted(
                lambda a, size=size: a[tuple(slice(0 if n == size else n) for n in a.shape)]
            )
            try:
                expected = emptied.run_reference()
            except ValueError:
                with pytest.raises(ValueError):
                    emptied.run()
            else:
                assert_close(emptied.run(), expected, emptied)


@every_operation
def test_any_out_takes_the_result(name):
    for seed, kind in enumerate([subclass, np.copy, np.ascontiguousarray]):
        call = draw(name, seed)
        expected = call.run()
        out = tuple(kind(np.full_like(result, 77)) for result in expected)
        assert all(result is given for result, given in zip(call.run(out), out))
        assert_close(out, expected, call)


@every_operation
def test_out_may_overlap_any_input(name):
    for seed in range(3):
        call = draw(name, seed, large=seed == 0)
        expected = call.run()
        for key, array in call.arrays.items():
            memory = np.zeros(max(a.nbytes for a in (array, *expected)), np.uint8)
            out = [np.empty_like(result) for result in expected]
            out[-seed % len(out)] = placed(out[-seed % len(out)], memory, 0)
            call.changed(**{key: placed(array, memory, 0)}).run(tuple(out))
            assert_close(out, expected, call)


@every_operation
@pytest.mark.parametrize(
    ("spoil", "error"),
    [
        (lambda out: out[None], ValueError),
        (lambda out: out.astype(np.complex64), TypeError),
        (read_only, ValueError),
        (np.ma.masked_array, TypeError),
        (np.ndarray.tolist, TypeError),
    ],
)
def test_a_bad_out_is_refused_before_anything_is_written(name, spoil, error):
    call = draw(name, dtype=np.float32)
    if "return_indices" in call.arguments:
        call = call.changed(return_indices=True)
    *others, last = (np.full_like(result, 77) for result in call.run())
    out = (*others, spoil(last))
    with pytest.raises(error, match="out"):
        call.run(out)
    assert all((np.asarray(array) == 77).all() for array in out)


@pytest.mark.unsanitized
def test_offsets_beyond_two_to_the_31():
    """Pages that are never written all share one page of zeros, so this takes little memory."""
    side = 2**16
    x = np.zeros((side // 2 + 2, side), np.uint8)
    x[-2:, -2:] = corner = np.array([[1, 2], [3, 9]], np.uint8)
    ones, last = np.ones((2, 2), np.float32), x.shape[0] - 2
    far = (last, side - 2)

    values, indices = fastconv.max_pool2d(x, 2, far, return_indices=True)
    assert (values[1, 1], indices[1, 1]) == (9, x.size - 1)
    assert fastconv.avg_pool2d(x, 2, far)[1, 1] == 4
    assert fastconv.adaptive_max_pool2d(x, 2).tolist() == [[0, 0], [0, 9]]
    assert fastconv.conv2d(x, ones, stride=far).tolist() == [[0, 0], [0, 15]]
    assert fastconv.min_pool2d(x, 2, far).tolist() == [[0, 0], [0, 1]]
    assert fastconv.interpolate(x, (2, 2), mode="bilinear", align_corners=True)[1, 1] == 9
    cropped = fastconv.conv_transpose2d(x, ones[:1, :1], padding=[(size, 0) for size in far])
    np.testing.assert_array_equal(cropped, corner)
    shift = [[1, 0, side - 2], [0, 1, last]]
    np.testing.assert_array_equal(fastconv.affine_sample(x, shift, 2, units="pixels"), corner)
    assert fastconv.grid_sample(x, [[(side - 1.5, last + 1)]], units="pixels") == 6
    assert fastconv.matmul(x[:, -2:], corner)[-1].tolist() == [30, 87]
    assert fastconv.matmul(x[:, -1], x[:, -2:]).tolist() == [29, 85]
