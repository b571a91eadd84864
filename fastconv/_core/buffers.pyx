"""Presenting any array as the typed memoryview that every kernel takes."""

cimport cython
from cpython.buffer cimport PyBUF_STRIDES, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer

cdef enum:
    AXES = 5


@cython.final
@cython.no_gc
@cython.freelist(8)
cdef class Canonical:
    """A five-axis buffer of the first byte of each of an array's elements.

    NumPy can make the same view by indexing and transposing, but takes ten times as long.
    """

    cdef Py_buffer array
    cdef Py_ssize_t shape[AXES]
    cdef Py_ssize_t strides[AXES]

    def __getbuffer__(self, Py_buffer* view, int flags):
        if flags & PyBUF_WRITABLE and self.array.readonly:
            raise ValueError("the array is read-only")
        view.obj, view.buf, view.readonly = self, self.array.buf, self.array.readonly
        view.format, view.itemsize, view.len = "B", 1, self.array.len // self.array.itemsize
        view.ndim, view.shape, view.strides = AXES, self.shape, self.strides
        view.suboffsets = NULL

    def __dealloc__(self):
        PyBuffer_Release(&self.array)


def canonical(array, tuple axes not None):
    """View an array of any dtype and strides with five axes, without copying it.

    `axes` names the array's axis for each of the five, or None for a new axis of size 1.
    An axis of size 1 gets a stride of 0, so that it broadcasts.
    """
    cdef Canonical view = Canonical.__new__(Canonical)
    cdef int place, axis
    PyObject_GetBuffer(array, &view.array, PyBUF_STRIDES)
    for place in range(AXES):
        view.shape[place] = 1
        if axes[place] is not None:
            axis = axes[place]
            view.shape[place] = view.array.shape[axis]
            view.strides[place] = view.array.strides[axis] if view.shape[place] > 1 else 0
    return view


def address(array):
    """Where an array starts. NumPy's own ways to ask take several times as long."""
    cdef Canonical view = Canonical.__new__(Canonical)
    PyObject_GetBuffer(array, &view.array, PyBUF_STRIDES)
    return <size_t>view.array.buf
