# Whether values are safe to transform. A transform mixes many of them, so one NaN or inf would
# spread beyond the outputs that read it, and a huge one could overflow where a plain sum does not.

from fastconv._core cimport dtypes
from fastconv._core.dtypes cimport real
from fastconv._shared.word cimport Word
from fastconv._simd.convert cimport load_up_to
from fastconv._simd.vec cimport Vec, fma, lanes, load, sum_lanes, zeros

cdef enum:
    CHAINS = 4


cdef inline bint are_moderate(const char* words, Word word, Py_ssize_t count) noexcept nogil:
    """The limits leave room for a product of two such sets, and for the transforms' growth."""
    if word.code == dtypes.DOUBLE:
        return sum_of_squares(<const double*>words, count) < 1e290
    return sum_of_squares(<const float*>words, count) < 1e28


cdef inline double sum_of_squares(const real* words, Py_ssize_t count) noexcept nogil:
    cdef Vec[real] sums[CHAINS]
    cdef Vec[real] values
    cdef Py_ssize_t width = lanes(words), x = 0, chain
    for chain in range(CHAINS):
        sums[chain] = zeros(words)
    while x + CHAINS * width <= count:
        for chain in range(CHAINS):
            values = load(words + x)
            sums[chain] = fma(values, values, sums[chain])
            x += width
    for x from x <= x < count by width:
        values = load_up_to(words + x, count - x, words)
        sums[0] = fma(values, values, sums[0])
    return sum_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]))
