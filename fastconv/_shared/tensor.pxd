# A strided five-axis view of an array or of scratch.

from libc.stdint cimport uint8_t

from fastconv._core.dtypes cimport TypeCode

from .sizes cimport Range

# The canonical axes. A signal or an image is a volume whose first axes have size 1.
cdef enum:
    N, C, D, H, W, AXES

# How elements are stored.
ctypedef struct Format:
    TypeCode code
    uint8_t size  # in bytes
    uint8_t swapped  # in the other byte order
    uint8_t native  # aligned and not swapped, so that a typed pointer can read them

ctypedef struct Tensor:
    char* data
    Py_ssize_t shape[AXES]
    Py_ssize_t strides[AXES]  # in bytes, of any sign
    Format format


cdef inline void narrow(Tensor* tensor, int axis, Range part) noexcept nogil:
    tensor.data += part.first * tensor.strides[axis]
    tensor.shape[axis] = part.count


cdef inline void swap_axes(Tensor* tensor, int a, int b) noexcept nogil:
    tensor.shape[a], tensor.shape[b] = tensor.shape[b], tensor.shape[a]
    tensor.strides[a], tensor.strides[b] = tensor.strides[b], tensor.strides[a]


cdef inline const char* end_of(const Tensor* tensor) noexcept nogil:
    """The address after the last byte of any element. Nothing may be read from there on."""
    cdef const char* end = tensor.data + tensor.format.size
    cdef int axis
    for axis in range(AXES):
        end += max((tensor.shape[axis] - 1) * tensor.strides[axis], 0)
    return end
