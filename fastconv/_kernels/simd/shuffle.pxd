from .vec cimport Vec


cdef extern from "simd/shuffle.h" namespace "simd" nogil:
    Vec[T] zip_low[T](Vec[T] a, Vec[T] b)
    Vec[T] zip_high[T](Vec[T] a, Vec[T] b)
    Vec[T] even_lanes[T](Vec[T] a, Vec[T] b)
    Vec[T] odd_lanes[T](Vec[T] a, Vec[T] b)
    Vec[T] permute[T, I](Vec[T] v, Vec[I] index)
    void transpose[T](void* rows, const T* like)  # Cython deduces nothing from a Vec[T]*
    void zip_three[T](void* three, const T* like)
    void unzip_three[T](void* three, const T* like)
