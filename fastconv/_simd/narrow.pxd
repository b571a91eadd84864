from libc.stdint cimport uint8_t, uint64_t

from .vec cimport Vec


cdef extern from "fastconv/_simd/narrow.h" namespace "simd" nogil:
    const bint HAS_BYTE_MASKS

    void transpose_pieces[T](
        char* target, const Py_ssize_t* target_rows, const char* source,
        const Py_ssize_t* source_rows, const T* like,
    )
    void deal_pieces[T](
        char* target, const char* source, Py_ssize_t pitch, int ways, bint together, const T* like
    )
    void store_masked(uint8_t* target, Vec[uint8_t] v, uint64_t mask)
