from fastconv._simd.fields cimport first_lane
from fastconv._simd.vec cimport Vec, load, splat, store

from .groups cimport DOUBLES, EdgeGroup, PlacedBlock
from .positions cimport Locator, RowPositions
from .sampling cimport LONGEST_OFFSET, Sampling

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


cdef inline Py_ssize_t origin_around(Vec[double] offsets) noexcept nogil:
    """In a huge image, the origin that puts a group's first point in the middle of its range."""
    return <Py_ssize_t>first_lane(offsets) - LONGEST_OFFSET // 2
