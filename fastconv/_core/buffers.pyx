"""The arrays that kernels take: new ones, and any one as a typed memoryview.

Each call of every operation passes through here, so these use NumPy's C interface.
"""

cimport cython
cimport numpy as cnp
from cpython.buffer cimport PyBUF_WRITABLE
from cpython.pyport cimport PY_SSIZE_T_MAX
from cpython.ref cimport Py_INCREF

cdef extern from "numpy/arrayobject.h":
    object new_array "PyArray_Empty"(int rank, cnp.npy_intp* shape, cnp.dtype dtype, bint fortran)

cnp.import_array()

cdef enum:
    AXES = 5
    MAX_RANK = 64
    CACHE_LINE = 64
    WORTH_ALIGNING_BYTES = 1 << 15

cdef object LARGEST = PY_SSIZE_T_MAX


@cython.final
@cython.no_gc
@cython.freelist(8)
cdef class Canonical:
    """A five-axis buffer of the first byte of each of an array's elements.

    Indexing and transposing can make the same view, but take ten times as long.
    """

    cdef cnp.ndarray array
    cdef Py_ssize_t shape[AXES]
    cdef Py_ssize_t strides[AXES]

    def __getbuffer__(self, Py_buffer* view, int flags):
        view.readonly = not cnp.PyArray_ISWRITEABLE(self.array)
        if flags & PyBUF_WRITABLE and view.readonly:
            raise ValueError("the array is read-only")
        view.obj, view.buf, view.format = self, cnp.PyArray_DATA(self.array), "B"
        view.itemsize, view.ndim, view.shape, view.strides = 1, AXES, self.shape, self.strides
        view.len = self.shape[0] * self.shape[1] * self.shape[2] * self.shape[3] * self.shape[4]
        view.suboffsets = NULL


def canonical(cnp.ndarray array not None, tuple axes not None):
    """View an array of any dtype and strides with five axes, without copying it.

    `axes` names the array's axis for each of the five, or None for a new axis of size 1.
    An axis of size 1 gets a stride of 0, so that it broadcasts.
    """
    cdef Canonical view = Canonical.__new__(Canonical)
    cdef int place, axis
    view.array = array
    for place in range(AXES):
        view.shape[place] = 1
        if axes[place] is not None:
            axis = axes[place]
            view.shape[place] = array.shape[axis]
            view.strides[place] = array.strides[axis] if array.shape[axis] > 1 else 0
    return view


def empty(tuple shape not None, cnp.dtype dtype not None):
    """Like ``np.empty``, but a large array starts on a cache line, so no vector straddles two."""
    cdef cnp.npy_intp lengths[MAX_RANK]
    cdef cnp.npy_intp size = dtype.itemsize, padded
    cdef bint is_empty = False
    cdef int rank = len(shape), axis
    assert rank <= MAX_RANK
    for axis in range(rank):
        lengths[axis] = min(shape[axis], LARGEST)
        if lengths[axis] > (PY_SSIZE_T_MAX - CACHE_LINE) // size:
            raise MemoryError(f"an array of shape {shape} and dtype {dtype} cannot fit in memory")
        size *= max(lengths[axis], 1)
        is_empty |= lengths[axis] == 0
    if is_empty or size < WORTH_ALIGNING_BYTES:
        Py_INCREF(dtype)  # the new array takes this reference
        return new_array(rank, lengths, dtype, False)
    padded = size + CACHE_LINE
    cdef cnp.ndarray memory = cnp.PyArray_EMPTY(1, &padded, cnp.NPY_UINT8, False)
    return cnp.ndarray(shape, dtype, memory, -<size_t>cnp.PyArray_DATA(memory) % CACHE_LINE)
