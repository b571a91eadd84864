from libc.stdint cimport int64_t

from .vec cimport Vec


cdef extern from "fastconv/_simd/widening.h" namespace "simd" nogil:
    Vec[double] gather_doubles[S](const S* source, const int64_t* offsets)
    void gather_pairs[S](const S* source, const int64_t* offsets, Vec[double]* pair)
