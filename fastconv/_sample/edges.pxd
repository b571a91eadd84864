from fastconv._simd.vec cimport Vec, load, splat, store

from .groups cimport DOUBLES, EdgeGroup, PlacedBlock
from .positions cimport Locator, RowPositions
from .sampling cimport Sampling

cdef void place_edges(
    const Sampling* sampling, Locator* locator, PlacedBlock* placed
) noexcept nogil


cdef inline void copy_positions(
    const RowPositions* row, int rank, Py_ssize_t column, int vectors, EdgeGroup* edge
) noexcept nogil:
    """Give an edge the exact positions of so many vectors of doubles."""
    cdef Vec[double] position
    cdef int coordinate, lane
    for coordinate in range(rank):
        for lane from 0 <= lane < vectors * DOUBLES by DOUBLES:
            position = load(row.along[coordinate] + column + lane)
            store(&edge.positions.exact[coordinate][lane], position + splat(row.shift[coordinate]))
