# Weighted sums of rows, which is what every pass comes down to.

from fastconv._core.dtypes cimport TypeCode
from fastconv._shared.sizes cimport CACHE_LINE, Range, ceil_div
from fastconv._simd.vec cimport prefetch_far

from .table cimport Arithmetic, Taps, end_of

# Row i of the target is the sum of the source's rows that `taps[i]` names.
ctypedef struct Rows:
    Arithmetic arithmetic
    const Taps* taps
    Py_ssize_t outputs
    Py_ssize_t length  # of each row, in elements: at least one vector of them on either side
    const char* source
    const Py_ssize_t* offsets  # of each cell's row, in bytes
    TypeCode source_code
    char* target
    Py_ssize_t target_stride
    TypeCode target_code
    bint prefetches  # the source is `x`, and may not be in the cache


cdef inline Range rows_ahead(const Rows* rows, Py_ssize_t output, int count) noexcept nogil:
    """The cells that `count` outputs are the first to read, if those are to be prefetched."""
    if not rows.prefetches or output == rows.outputs:
        return Range(0, 0)
    cdef Py_ssize_t first = max(end_of(rows.taps[output - 1]), rows.taps[output].first)
    return Range(first, end_of(rows.taps[min(output + count, rows.outputs) - 1]) - first)


cdef inline void prefetch_rows(
    const void* source, const Py_ssize_t* offsets, Range cells, int size
) noexcept nogil:
    """A window has more rows than the hardware follows at once."""
    cdef Py_ssize_t cell
    cdef int line
    for cell in range(cells.first, cells.first + cells.count):
        for line in range(ceil_div(size, CACHE_LINE)):
            prefetch_far(<const char*>source + offsets[cell] + line * CACHE_LINE)
