# Appending groups and edges to a block, for `placing.pyx`.

from libc.stdint cimport uint32_t

from fastconv._shared.tensor cimport D, H, W

from .groups cimport INSIDE, EdgeGroup, PlacedBlock, PointGroup, size_of_group, skip
from .sampling cimport Sampling

# The next free group and edge of a block, and the row that they are for.
ctypedef struct GroupWriter:
    PointGroup* group
    EdgeGroup* edge
    Py_ssize_t group_bytes, count, target_stride
    Py_ssize_t origin, layer, row, target
    uint32_t output_row


cdef inline GroupWriter start_groups(
    const Sampling* sampling, PlacedBlock* placed, int rank, int taps
) noexcept nogil:
    cdef GroupWriter writer
    writer.group, writer.edge = placed.groups, placed.edges
    writer.group_bytes, writer.origin = size_of_group(rank, taps), sampling.origin
    writer.count = min(placed.block.width, sampling.lanes)
    writer.target_stride = placed.target.strides[W]
    return writer


cdef inline void start_row(
    GroupWriter* writer, const PlacedBlock* placed, Py_ssize_t layer, Py_ssize_t row
) noexcept nogil:
    writer.layer, writer.row = layer, row
    writer.output_row = placed.block.parts[H].first + row + layer
    writer.target = layer * placed.target.strides[D] + row * placed.target.strides[H]


cdef inline void attach_edge(GroupWriter* writer, Py_ssize_t column, bint is_exact) noexcept nogil:
    """Leave the open group to `edges.pyx`. The next free edge has its positions already."""
    cdef EdgeGroup* edge = writer.edge
    writer.group.edge, edge.group, edge.is_exact = edge, writer.group, is_exact
    edge.layer, edge.row, edge.column = writer.layer, writer.row, column
    writer.edge += 1


cdef inline void open_group(GroupWriter* writer, Py_ssize_t column) noexcept nogil:
    cdef PointGroup* group = writer.group
    group.target = writer.target + column * writer.target_stride
    group.row, group.kind, group.count = writer.output_row, INSIDE, writer.count


cdef inline void close_group(GroupWriter* writer) noexcept nogil:
    writer.group.origin = writer.origin
    writer.group = skip(writer.group, writer.group_bytes)
