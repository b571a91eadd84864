# What a family's front hands to its kernel.
#
# Every array arrives as a memoryview with the five canonical axes and any strides, which
# `canonical` in `_core/buffers.pyx` makes, and its dtype as the integer from `type_code`. The view
# holds the first byte of each element, so one signature serves every dtype and byte order.

from libc.stdint cimport uint8_t

from fastconv._core cimport dtypes
from fastconv._core.dtypes cimport SWAPPED, TypeCode

from .tensor cimport AXES, Format, Tensor
from .window cimport Window


cdef inline Format format_of(int type_code) noexcept nogil:
    """The format of aligned elements."""
    cdef TypeCode code = <TypeCode>(type_code & ~SWAPPED)
    cdef uint8_t size = 1, swapped = type_code >= SWAPPED
    if code in (dtypes.HALF, dtypes.BFLOAT16, dtypes.INT16, dtypes.UINT16):
        size = 2
    elif code in (dtypes.FLOAT, dtypes.INT32, dtypes.UINT32):
        size = 4
    elif code in (dtypes.DOUBLE, dtypes.INT64, dtypes.UINT64):
        size = 8
    return Format(code, size, swapped, not swapped)


cdef inline Tensor tensor_of(const uint8_t[:, :, :, :, :] view, int type_code) noexcept:
    cdef Tensor tensor
    cdef size_t address_bits = 0
    cdef bint empty = False
    cdef int axis
    for axis in range(AXES):
        tensor.shape[axis], tensor.strides[axis] = view.shape[axis], view.strides[axis]
        address_bits |= view.strides[axis]
        empty |= view.shape[axis] == 0
    tensor.data = <char*>NULL if empty else <char*>&view[0, 0, 0, 0, 0]
    tensor.format = format_of(type_code)
    if (address_bits | <size_t>tensor.data) % tensor.format.size:
        tensor.format.native = False
    return tensor


cdef inline Window window_of(window) except *:
    return Window(window[0], window[1], window[2], window[3], window[4], window[5], window[6])
