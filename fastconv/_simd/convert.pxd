from libc.stdint cimport uint16_t

from .vec cimport Vec


cdef extern from "fastconv/_simd/convert.h" namespace "simd" nogil:
    ctypedef struct Half:
        uint16_t bits

    ctypedef struct BFloat16:
        uint16_t bits

    bint is_float[S](const S* like)
    Vec[T] load_as[S, T](const S* source, const T* like)
    Vec[T] load_part_as[S, T](const S* source, Py_ssize_t count, const T* like)
    void store_as[S, T](S* target, Vec[T] v)
    void store_part_as[S, T](S* target, Vec[T] v, Py_ssize_t count)
    Vec[T] load_up_to[S, T](const S* source, Py_ssize_t left, const T* like)
    void store_up_to[S, T](S* target, Vec[T] v, Py_ssize_t left)
    Vec[T] cast[T, F](Vec[F] v, const T* like)
