"""Other libraries' arrays, played by small stand-ins. test_torch.py has the real thing."""

import array
import ctypes
import sys
from collections import deque

import numpy as np
import pytest

import fastconv
from fastconv import reference
from fastconv._core.arrays import as_array
from tests.support import BFLOAT16

pytestmark = pytest.mark.any_isa


class WithArray:
    def __init__(self, data):
        self.data = data

    def __array__(self, dtype=None, copy=None):
        return self.data.copy() if copy else self.data


class WithDLPack:
    def __init__(self, data, device_type=1, **attributes):
        self.data, self.device_type = data, device_type
        vars(self).update(attributes)

    def __dlpack__(self, **options):
        return self.data.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.device_type, 0


class Bfloat16(WithDLPack):
    """Exports uint16 data as bfloat16, in the form that DLPack had before version 1."""

    def __dlpack__(self, stream=None):
        capsule = self.data.__dlpack__()
        ctypes.c_uint8.from_address(struct_of(capsule) + 20).value = 4  # dtype.code = kDLBfloat
        return capsule


class WithoutData(WithDLPack):
    def __dlpack__(self, stream=None):
        capsule = self.data.__dlpack__()
        ctypes.c_void_p.from_address(struct_of(capsule)).value = None
        return capsule


class Sharded(WithArray):
    """Like a JAX array on several devices, which DLPack cannot describe."""

    device = "NamedSharding(spec=P('i',), memory_kind=device)"

    def __init__(self, data, *devices):
        self.data, self.dtype, self.devices = data, data.dtype, lambda: set(devices)

    def __dlpack__(self, **options):
        raise BufferError("__dlpack__ only supported for unsharded arrays.")

    __dlpack_device__ = __dlpack__


def struct_of(capsule):
    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")


@pytest.mark.parametrize("wrap", [WithArray, WithDLPack, memoryview])
def test_foreign_arrays_go_in_without_a_copy(wrap):
    data = np.arange(24.0).reshape(4, 6).T[::2]
    assert np.shares_memory(as_array(wrap(data), "x"), data)
    np.testing.assert_array_equal(fastconv.max_pool2d(wrap(data), 2), [[8, 20]])


def test_the_standard_library_array():
    assert fastconv.max_pool1d(array.array("h", [3, 1, 4, 1]), 2).tolist() == [3, 4]


@pytest.mark.parametrize("dtype", [np.dtype(np.float32), BFLOAT16], ids=str)
def test_an_array_that_is_sharded_over_cpu_devices(dtype):
    x = Sharded(np.array([1, 3, 5, 9], dtype), "CpuDevice(id=0)", "CpuDevice(id=1)")
    np.testing.assert_array_equal(fastconv.avg_pool1d(x, 2), np.array([2, 7], dtype), strict=True)


@pytest.mark.parametrize("library", [fastconv, reference])
@pytest.mark.parametrize(
    "hide",
    [
        WithArray,
        lambda row: [row],
        lambda row: ([[0.0, 0.0], row],),
        lambda row: [WithArray(row)],
        list,  # a masked cell becomes np.ma.masked
    ],
)
def test_a_hidden_mask_is_not_dropped(library, hide):
    with pytest.raises(TypeError, match="filled"):
        library.max_pool1d(hide(np.ma.masked_array([1.0, 9.0], [False, True])), 2)
    # netCDF4 gives a masked array even when no cell is missing.
    assert library.max_pool1d(hide(np.ma.masked_array([1.0, 9.0], False)), 2).max() == 9


@pytest.mark.parametrize("dtype", ["f4", "i2", "?"])
@pytest.mark.parametrize("hide", [np.ma.asarray, WithArray, lambda row: [row]])
def test_the_hint_for_a_mask_gives_nan_in_its_place(dtype, hide):
    row = np.ma.masked_array(np.ones(2, dtype), [False, True])
    with pytest.raises(TypeError) as refusal:
        as_array(hide(row), "x")
    hint = str(refusal.value).rpartition("pass ")[2]
    np.testing.assert_array_equal(eval(hint, {"np": np, "x": row, "array": row}), [1, np.nan])


def test_a_masked_sigma_or_fill_is_no_zero():
    pair, x = np.ma.masked_array([1.0, 1.0], [True, False]), np.ones((2, 3, 3))
    with pytest.raises(TypeError, match="masked"):
        fastconv.gaussian_blur2d(x, pair)
    with pytest.raises(TypeError, match="masked"):
        fastconv.affine_sample(x, np.eye(2, 3), fill=list(pair))


def test_a_masked_bound_is_no_zero():
    with pytest.raises(TypeError, match="clip"):
        fastconv.matmul([[-1.0]], [[1.0]], clip=np.ma.masked_array([-5.0, 5.0], [True, False]))


def test_any_sequence_is_searched_for_masks_but_not_for_ever():
    with pytest.raises(TypeError, match="filled"):
        as_array(deque([np.ma.masked_array([1.0], True)]), "x")
    endless = []
    endless += [endless, endless]
    with pytest.raises(ValueError, match="x is not an array"):
        as_array(endless, "x")


def test_bfloat16_through_dlpack(monkeypatch):
    data = np.array([1.5, -2, 3, 0.25], BFLOAT16)
    tensor = Bfloat16(data.view(np.uint16))
    taken = as_array(tensor, "x")
    assert taken.dtype == BFLOAT16 and np.shares_memory(taken, data)
    assert fastconv.avg_pool1d(tensor, 2).tolist() == [-0.25, 1.625]
    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    with pytest.raises(TypeError, match="pip install ml_dtypes"):
        fastconv.avg_pool1d(tensor, 2)


@pytest.mark.parametrize(
    ("value", "error", "words"),
    [
        (WithDLPack(np.ones(2), 2, device="cuda:0"), TypeError, r"on device cuda:0.*x\.cpu\(\)"),
        (WithDLPack(np.ones(2), requires_grad=True), TypeError, r"x\.detach\(\)"),
        (WithDLPack(np.ones(2, object)), TypeError, "x cannot be viewed as a NumPy array"),
        ([[1, 2], [3]], ValueError, "x is not an array"),
        ([1j, 2], TypeError, r"x has dtype complex128.*x\.real and x\.imag apart, or on \S+$"),
        (np.zeros(2, "f4, f4"), TypeError, r"pass one field, such as x\['f0'\]"),
        (np.array([2**24 + 1, 0], object), TypeError, r"np\.asarray\(x, np\.float64\)"),
        ([[1, 2], [None, 3]], TypeError, "x has dtype object"),
        ([WithDLPack(np.ones(2), 2, device="cuda:0")], TypeError, "on device cuda:0"),
        (Sharded(np.ones(2), "CpuDevice(id=0)", "CudaDevice(id=0)"), TypeError, "on device"),
        (WithoutData(np.ones(2)), TypeError, "x cannot be viewed as a NumPy array: it has no data"),
        (None, TypeError, "x must be an array, got NoneType"),
    ],
)
def test_refusals_name_the_argument(value, error, words):
    with pytest.raises(error, match=words):
        fastconv.max_pool1d(value, 2)
