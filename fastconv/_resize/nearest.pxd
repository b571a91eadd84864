from .plan cimport Plan

cdef int copy_nearest(Plan* plan) except -1
cdef void copy_row(
    char* target, const char* source, const Py_ssize_t* sources, Py_ssize_t pieces, Py_ssize_t size
) noexcept nogil
