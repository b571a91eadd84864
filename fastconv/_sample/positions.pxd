from fastconv._shared.scratch cimport Scratch
from fastconv._shared.sizes cimport Range
from fastconv._shared.tensor cimport Tensor

from .sampling cimport MAX_RANK, MAX_ROWS, SampleBlocking, SampleBlock, Warp

# One thread's means of finding the points of a block.
ctypedef struct Locator:
    const Warp* warp
    bint joins_rows
    SampleBlock block
    Tensor grid  # the block's points, as floats or doubles with dense rows
    Py_ssize_t grid_ahead  # bytes to the same place in the next block, for prefetching
    Py_ssize_t image  # whose matrix this is
    double matrix[MAX_ROWS][MAX_ROWS]
    double matrix_scale  # what theta was multiplied by
    # For each coordinate of the output, what its cells add to each coordinate of the position.
    Range term_cells[MAX_RANK]
    Py_ssize_t term_pitch[MAX_RANK]
    double* terms[MAX_RANK]
    Py_ssize_t table_pitch
    double* table  # a row's positions
    char* grid_stage

# Where a `Locator` has its buffers in a thread's scratch.
ctypedef struct LocatorPieces:
    Py_ssize_t terms[MAX_RANK]
    Py_ssize_t table, grid_stage

# Point i of a row lies at `along[coordinate][i] + shift[coordinate]`. A row that is shorter than a
# vector of floats is filled up with other points.
ctypedef struct RowPositions:
    const double* along[MAX_ROWS]
    double shift[MAX_ROWS]

cdef LocatorPieces reserve_locator(
    Scratch scratch, const Warp* warp, const SampleBlocking* blocking
) except *
cdef void start_locator(
    Locator* locator,
    const Warp* warp,
    const SampleBlocking* blocking,
    const LocatorPieces* pieces,
    char* scratch,
) noexcept nogil
cdef void locate_block(Locator* locator, const SampleBlock* block) noexcept nogil
cdef void locate_row(
    Locator* locator, Py_ssize_t layer, Py_ssize_t row, RowPositions* positions
) noexcept nogil
cdef void locate_grid_points(
    Locator* locator, Py_ssize_t layer, Py_ssize_t row, Py_ssize_t column, RowPositions* positions
) noexcept nogil
