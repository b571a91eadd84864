from libc.stdint cimport int16_t, uint8_t

from fastconv._simd.vec cimport Vec, splat

from .rows cimport Rows
from .table cimport FRACTION_BITS, PILLOW, Arithmetic

cdef void sum_fixed_rows(const Rows* rows) noexcept nogil
cdef void widen_bytes(
    int16_t* words, const uint8_t* data, Py_ssize_t count, Arithmetic arithmetic
) noexcept nogil
cdef void narrow_words(
    uint8_t* data, const int16_t* words, Py_ssize_t count, Arithmetic arithmetic
) noexcept nogil


cdef inline Vec[int16_t] whole_numbers(Vec[int16_t] words, Arithmetic arithmetic) noexcept nogil:
    """Round words to nearest, ties to even. Pillow's have no fraction."""
    if arithmetic == PILLOW:
        return words
    cdef Vec[int16_t] odd = (words >> FRACTION_BITS) & splat(<int16_t>1)
    return (words + odd + splat(<int16_t>((1 << FRACTION_BITS - 1) - 1))) >> FRACTION_BITS
