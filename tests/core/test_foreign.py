"""Other libraries' arrays, played by small stand-ins. test_torch.py has the real thing."""

import array
import ctypes
import sys

import numpy as np
import pytest

import fastconv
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
        prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        tensor = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        ctypes.c_uint8.from_address(tensor + 20).value = 4  # dtype.code = kDLBfloat
        return capsule


@pytest.mark.parametrize("wrap", [WithArray, WithDLPack, memoryview])
def test_foreign_arrays_go_in_without_a_copy(wrap):
    data = np.arange(24.0).reshape(4, 6).T[::2]
    assert np.shares_memory(as_array(wrap(data), "x"), data)
    np.testing.assert_array_equal(fastconv.max_pool2d(wrap(data), 2), [[8, 20]])


def test_the_standard_library_array():
    assert fastconv.max_pool1d(array.array("h", [3, 1, 4, 1]), 2).tolist() == [3, 4]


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
        ([1j, 2], TypeError, "x has dtype complex128"),
        (None, TypeError, "x must be an array, got NoneType"),
    ],
)
def test_refusals_name_the_argument(value, error, words):
    with pytest.raises(error, match=words):
        fastconv.max_pool1d(value, 2)
