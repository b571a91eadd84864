# What happens to finished sums while they are still in registers: a residual and the bias are
# added, and the result is clipped. Rounding to a narrower dtype comes after, as the words are
# written out.

from libc.stdint cimport int32_t, int64_t

from fastconv._core.dtypes cimport number
from fastconv._simd.convert cimport load_up_to
from fastconv._simd.vec cimport Vec, maximum, minimum, splat

ctypedef struct Epilogue:
    const char* bias  # words, or NULL
    # From the bias of one item, row and column to the next. Each may be 0, and the last is 0 or 1.
    Py_ssize_t item_pitch, row_pitch, column_pitch
    const char* bounds  # two words, low and high, or NULL
    bint is_unsigned
    # A tile that accumulates adds what lies this many bytes from its sums: 0 for C itself.
    Py_ssize_t residual


cdef inline Epilogue no_epilogue() noexcept nogil:
    return Epilogue(NULL, 0, 0, 0, NULL, False, 0)


cdef inline Vec[number] add_bias(
    Vec[number] sums, const number* bias, Py_ssize_t columns, bint by_column
) noexcept nogil:
    """Add one value to all lanes or, `by_column`, one to each of the first `columns`."""
    return sums + (load_up_to(bias, columns, bias) if by_column else splat(bias[0]))


cdef inline Vec[number] clip(
    Vec[number] sums, const Epilogue* epilogue, const number* like
) noexcept nogil:
    """Keep sums within the bounds. NaN stays NaN."""
    cdef const number* bounds = <const number*>epilogue.bounds
    cdef Vec[number] low = splat(bounds[0]), high = splat(bounds[1]), top
    if number is int32_t or number is int64_t:
        # With their top bits flipped, unsigned numbers compare as signed ones do.
        top = splat(<number>epilogue.is_unsigned) << 8 * sizeof(number) - 1
        return minimum(high ^ top, maximum(low ^ top, sums ^ top)) ^ top
    else:
        return minimum(high, maximum(low, sums))
