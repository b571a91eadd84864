from .vec cimport Vec


cdef extern from "fastconv/_simd/rounding.h" namespace "simd" nogil:
    void store_rounded[S, T](S* target, Vec[T] v)
    void store_part_rounded[S, T](S* target, Vec[T] v, Py_ssize_t count)
