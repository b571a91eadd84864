# One thread's scratch, and the state of a block between its passes.

from fastconv._core.dtypes cimport TypeCode

from .plan cimport RANK, Plan
from .table cimport Span, Table

ctypedef struct Worker:
    const Plan* plan
    Table tables[RANK]
    Span lone_spans[RANK]  # for the tables of axes that are not filtered
    char* buffers[2]  # each pass reads one and fills the other
    char* stage  # rows of `x` as words, for a first pass that cannot read them in place
    Py_ssize_t* offsets  # of each cell of the axis being summed, and then of each place
    char* columns
    char* column_sums

# Contiguous rows of pixels, in a buffer or in `out`.
ctypedef struct Lines:
    char* data
    TypeCode code
    Py_ssize_t counts[RANK]
    Py_ssize_t strides[RANK]
    Py_ssize_t start, length  # the elements of each row that hold values
