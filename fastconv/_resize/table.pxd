# An axis's table: for each output of a block, the first cell that it reads and its weights.

from fastconv._shared.sizes cimport Range

from .axis cimport Map

# What sums are made in. In the order of run.py.
cdef enum Arithmetic:
    SINGLE, DOUBLE, INTEGER, FIXED, PILLOW

cdef enum:
    WEIGHT_BITS = 14  # after the point, in a FIXED weight
    FRACTION_BITS = 6  # and in a FIXED word
    PILLOW_BITS = 22  # after the point, in a PILLOW weight
    LOW_BITS = 11  # which is two int16: all the high parts of an output, then all the low ones

ctypedef struct Taps:
    Py_ssize_t first, count  # among the table's cells
    const void* weights

# Neighbouring elements of `x` that a block reads, and the first one's place in the block.
ctypedef struct Span:
    Py_ssize_t source, count, place

ctypedef struct Table:
    # Fixed for a call.
    const Map* map
    Arithmetic arithmetic
    # Along rows, the shortest span worth reading; across them, 0. Only rows leave room for padding.
    Py_ssize_t grain
    Py_ssize_t stride  # of the axis in `x`
    Taps* taps
    char* weights
    Py_ssize_t pitch  # from one output's weights to the next, in bytes
    double* unrounded  # one output's weights
    Span* spans
    Py_ssize_t* sources  # the offset in `x` of each place. Rows are read by spans, and have none
    Py_ssize_t* slots  # the place of each cell of a kernel's padded axis, or -1 for a zero

    # Set for a block.
    Range outputs
    bint is_new  # the block before had other outputs
    Py_ssize_t cells, places, span_count
    Range inside  # the cells that are not padding

# The bytes of each of a table's arrays.
ctypedef struct TableSizes:
    Py_ssize_t taps, weights, unrounded, spans, sources, slots


cdef inline Py_ssize_t end_of(Taps taps) noexcept nogil:
    return taps.first + taps.count


cdef Py_ssize_t most_cells(const Map* map, Py_ssize_t outputs, Py_ssize_t grain) noexcept nogil
cdef TableSizes table_sizes(
    const Map* map, Arithmetic arithmetic, Py_ssize_t outputs, Py_ssize_t grain
) noexcept nogil
cdef void fill_table(Table* table, Range outputs) noexcept nogil
