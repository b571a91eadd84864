from .vec cimport Vec


cdef extern from "fastconv/_simd/pairs.h" namespace "simd" nogil:
    Vec[T] splat_bits[T](const T* source)
    Vec[T] larger_magnitude[T](Vec[T] largest, Vec[T] v)
    T largest_magnitude[T](Vec[T] magnitudes)
    T power_of_two_below[T](T value)
