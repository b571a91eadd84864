# One thread's scratch, and the state of a block between its passes.

from fastconv._core.dtypes cimport TypeCode

from .plan cimport CHANNEL, DEPTH, HEIGHT, ITEM, PLANE, RANK, Plan
from .table cimport Span, Table

ctypedef struct Worker:
    const Plan* plan
    Table tables[RANK]
    Span lone_spans[RANK]  # for the tables of axes that are not filtered
    char* buffers[2]  # each pass reads one and fills the other
    char* stage  # rows of `x` as words, for a first pass that cannot read them in place
    Py_ssize_t* offsets  # of each cell of the axis being summed
    char* columns  # for the pass along rows: transposed pixels, or what else it prepares
    char* column_sums  # and its sums on their way

# Contiguous rows of pixels, in a buffer or in `out`.
ctypedef struct Lines:
    char* data
    TypeCode code
    Py_ssize_t counts[RANK]
    Py_ssize_t strides[RANK]
    Py_ssize_t start, length  # the elements of each row that hold values

# A place among lines, for `next_line`.
ctypedef struct Cursor:
    char* plane
    Py_ssize_t depth, row


cdef inline const char* plane_of_x(const Worker* worker, Py_ssize_t plane) noexcept nogil:
    """One of the block's planes, at its first channel and at the start of the spatial axes."""
    cdef const Py_ssize_t* strides = &worker.plan.x.strides[0]
    return (
        worker.plan.x.data + worker.tables[ITEM].outputs.first * strides[ITEM]
        + (worker.tables[PLANE].outputs.first + plane) * strides[PLANE]
        + worker.tables[CHANNEL].outputs.first * strides[CHANNEL]
    )


cdef inline const char* row_of_x(
    const Worker* worker, Py_ssize_t plane, Py_ssize_t depth, Py_ssize_t row
) noexcept nogil:
    cdef const Table* tables = &worker.tables[0]
    return plane_of_x(worker, plane) + tables[DEPTH].sources[depth] + tables[HEIGHT].sources[row]


cdef inline Py_ssize_t count_lines(const Lines* lines) noexcept nogil:
    return lines.counts[PLANE] * lines.counts[DEPTH] * lines.counts[HEIGHT]


cdef inline char* next_line(Cursor* cursor, const Lines* lines) noexcept nogil:
    cdef char* line = (
        cursor.plane + cursor.depth * lines.strides[DEPTH] + cursor.row * lines.strides[HEIGHT]
    )
    cursor.row += 1
    if cursor.row == lines.counts[HEIGHT]:
        cursor.row, cursor.depth = 0, cursor.depth + 1
        if cursor.depth == lines.counts[DEPTH]:
            cursor.depth, cursor.plane = 0, cursor.plane + lines.strides[PLANE]
    return line
