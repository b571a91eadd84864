# Numbering the blocks of a many-dimensional piece of work, so that one `prange` runs them all.

cimport cython

from .scratch cimport ceil_div


cdef inline Py_ssize_t take_block(
    Py_ssize_t* index, Py_ssize_t size, Py_ssize_t block
) noexcept nogil:
    """Split the last digit off a task's number, and return where its block starts."""
    if size <= block:
        return 0
    cdef Py_ssize_t blocks = ceil_div(size, block), digit = cython.cmod(index[0], blocks)
    index[0] = cython.cdiv(index[0], blocks)
    return digit * block
