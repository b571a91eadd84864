from libc.stdint cimport int32_t

from .vec cimport Vec


cdef extern from "fastconv/_simd/fields.h" namespace "simd" nogil:
    ctypedef struct Two:
        pass

    ctypedef struct Three:
        pass

    # `vectors` is an array of Vec, from which Cython cannot deduce a type.
    void unzip[T](Vec[T] a, Vec[T] b, void* vectors)
    void load_fields[S](const S* source, Py_ssize_t count, void* vectors, int fields)
    void store_fields[S, N](S* target, const void* vectors, const N* fields)
    Vec[T] splat_as[S, T](const S* source, const T* like)
    Vec[int32_t] to_cells(Vec[float] v)
    T first_lane[T](Vec[T] v)
