from libc.stdint cimport uint8_t

from .vec cimport Vec


cdef extern from "fastconv/_simd/shuffle.h" namespace "simd" nogil:
    Vec[T] zip_low[T](Vec[T] a, Vec[T] b)
    Vec[T] zip_high[T](Vec[T] a, Vec[T] b)
    Vec[T] even_lanes[T](Vec[T] a, Vec[T] b)
    Vec[T] odd_lanes[T](Vec[T] a, Vec[T] b)
    Vec[uint8_t] swap_bytes(Vec[uint8_t] v, int size)
    Vec[uint8_t] permute_bytes(Vec[uint8_t] v, Vec[uint8_t] index, bint whole_words)
    void transpose[T](void* rows, const T* like)  # Cython deduces nothing from a Vec[T]*
    void zip_three[T](void* three, const T* like)
    void unzip_three[T](void* three, const T* like)
