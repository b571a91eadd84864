"""The second stage: from positions to the offset of each point's footprint, and its weights.

The loops here finish the groups whose taps all lie inside the image, which are most. Each of the
others gets an `EdgeGroup`, for `edges.pyx`. A row's last group overlaps the one before it, so only
a row that is shorter than a vector has lanes to spare.
"""

from libc.stdint cimport int32_t, uint32_t

from fastconv._shared.tensor cimport W
from fastconv._simd.convert cimport cast, store_as
from fastconv._simd.vec cimport (
    SIMD_HAS_FMA,
    Mask,
    Vec,
    all_true,
    any_true,
    bit_cast,
    fma,
    invert,
    less,
    less_equal,
    load,
    round_down,
    select,
    store,
)

from .edges cimport copy_positions, origin_around, place_edges
from .groups cimport DOUBLES, FLOATS, OUTSIDE, EdgeGroup, mark_blank
from .padding cimport beyond, constant, nearest_cell, taps_before, weigh_taps
from .positions cimport locate_block
from .rows cimport RowSource, open_grid_row, open_table_row, split_group
from .sampling cimport FLOAT_CELL_LIMIT, LONGEST_OFFSET, MAX_RANK, MAX_TAPS, REFLECTION, ZEROS, Warp
from .splits cimport QuickSplit, float_lanes, unsigned_lanes
from .writer cimport GroupWriter, attach_edge, close_group, open_group, start_groups, start_row


cdef void place_taps(
    const Sampling* sampling, Locator* locator, PlacedBlock* placed
) noexcept nogil:
    """Fill in the groups of a block that has its source and its target."""
    locate_block(locator, &placed.block)
    if sampling.rules.rank == 2:
        place_with_rank(sampling, locator, placed, 2)
    else:
        place_with_rank(sampling, locator, placed, 3)
    if not sampling.pointwise:
        place_edges(sampling, locator, placed)


cdef inline void place_with_rank(
    const Sampling* sampling, Locator* locator, PlacedBlock* placed, int rank
) noexcept nogil:
    if sampling.rules.taps == 1:
        place_with_taps(sampling, locator, placed, rank, 1)
    elif sampling.rules.taps == 2:
        place_with_taps(sampling, locator, placed, rank, 2)
    else:
        place_with_taps(sampling, locator, placed, rank, 4)


cdef inline void place_with_taps(
    const Sampling* sampling, Locator* locator, PlacedBlock* placed, int rank, int taps
) noexcept nogil:
    cdef const Warp* warp = &sampling.warp
    cdef bint float_grid = warp.grid.data and not warp.double_grid and placed.block.width >= FLOATS
    cdef bint rows_follow_x = warp.output_axis[0] == W and not (locator.joins_rows or warp.reversed)
    if taps > 1 and sampling.in_double:
        place_in_doubles(sampling, locator, placed, rank, taps, 1)
    elif not sampling.float_cells:
        place_in_doubles(sampling, locator, placed, rank, taps, 2)
    elif SIMD_HAS_FMA and float_grid and (rows_follow_x or not warp.theta.data):
        place_in_floats(sampling, locator, placed, rank, taps, True)
    else:
        place_in_floats(sampling, locator, placed, rank, taps, False)


# Placing in float lanes.

cdef inline bint place_if_inside(
    const QuickSplit* splits,
    const Vec[uint32_t]* limits,
    const Vec[uint32_t]* strides,
    int rank,
    int taps,
    GroupWriter* writer,
) noexcept nogil:
    """Place a group if its first taps are all below `limits`."""
    cdef Vec[uint32_t] offsets = splits[0].first * strides[0] - unsigned_lanes(writer.origin)
    cdef Mask[uint32_t] unplaced = less_equal(limits[0], splits[0].first)
    cdef int i
    for i in range(1, rank):
        unplaced = unplaced | less_equal(limits[i], splits[i].first)
        offsets = offsets + splits[i].first * strides[i]
    for i in range(rank if taps == 1 else 0):
        unplaced = unplaced | splits[i].tied
    if any_true(unplaced):
        return False
    store(&writer.group.offsets[0], offsets)
    for i in range(rank if taps > 1 else 0):
        weigh_taps(splits[i].fraction, taps, writer.group.weights + i * taps)
    return True


cdef inline bint is_outside(
    const QuickSplit* splits, const Vec[uint32_t]* limits, int rank, int taps
) noexcept nogil:
    """Whether all splits are valid, and no point comes within a pixel of reading the image."""
    cdef Mask[uint32_t] near = less_equal(limits[0], limits[0]), invalid = invert(near)
    cdef Vec[uint32_t] first, limit = unsigned_lanes(FLOAT_CELL_LIMIT)
    cdef int i
    for i in range(rank):
        first = splits[i].first
        near = near & less(first + unsigned_lanes(taps), limits[i] + unsigned_lanes(2 * taps))
        invalid = invalid | less_equal(limit + limit, first + limit)
    return not any_true(near | invalid)


cdef inline void copy_splits(
    const QuickSplit* splits, int rank, int taps, EdgeGroup* edge
) noexcept nogil:
    cdef Vec[float] cell
    cdef int i
    for i in range(rank):
        cell = cast(bit_cast(splits[i].first, <int32_t*>NULL), <float*>NULL)
        if taps == 1:  # a cell beyond the limit asks for the exact position
            cell = select(splits[i].tied, float_lanes(FLOAT_CELL_LIMIT), cell)
        else:
            store(&edge.positions.split[i].fraction[0], splits[i].fraction)
        store(&edge.positions.split[i].cell[0], cell + float_lanes(taps_before(taps)))


cdef inline void place_in_floats(
    const Sampling* sampling,
    Locator* locator,
    PlacedBlock* placed,
    int rank,
    int taps,
    bint from_grid,
) noexcept nogil:
    cdef GroupWriter writer = start_groups(sampling, placed, rank, taps)
    cdef QuickSplit splits[MAX_RANK]
    cdef Vec[uint32_t] limits[MAX_RANK]
    cdef Vec[uint32_t] strides[MAX_RANK]
    cdef Py_ssize_t width = placed.block.width, last = width - writer.count, layer, row, column, x
    # Halving an image makes every point a tie. But reflection comes first, and may turn one round.
    cdef bint settles_ties = taps == 1 and sampling.rules.padding != REFLECTION, inside
    cdef bint ties_away = sampling.rules.ties_away, has_fill = sampling.rules.padding == ZEROS
    cdef RowSource source
    cdef int i
    for i in range(rank):
        limits[i] = unsigned_lanes(max(sampling.rules.axes[i].length + 1 - taps, 0))
        strides[i] = unsigned_lanes(sampling.rules.axes[i].stride)
    for layer in range(placed.block.depth):
        for row in range(placed.block.height):
            start_row(&writer, placed, layer, row)
            if from_grid:
                open_grid_row(locator, rank, layer, row, &source)
            else:
                open_table_row(locator, rank, taps, layer, row, &source)
            for column from 0 <= column < width by FLOATS:
                x = min(column, last)
                split_group(&source, rank, taps, from_grid, x, NULL, splits)
                open_group(&writer, x)
                inside = place_if_inside(splits, limits, strides, rank, taps, &writer)
                if settles_ties and not inside and (
                    any_true(splits[0].tied | splits[1].tied | splits[rank - 1].tied)
                ):
                    split_group(&source, rank, taps, from_grid, x, &ties_away, splits)
                    inside = place_if_inside(splits, limits, strides, rank, taps, &writer)
                if not inside and has_fill and is_outside(splits, limits, rank, taps):
                    mark_blank(writer.group, OUTSIDE)
                elif not inside:
                    copy_splits(splits, rank, taps, writer.edge)
                    attach_edge(&writer, x, False)
                close_group(&writer)
    placed.groups_end, placed.edges_end = writer.group, writer.edge


# Placing in double lanes: for sums in doubles, and for images too large for float lanes.

cdef inline void place_in_doubles(
    const Sampling* sampling, Locator* locator, PlacedBlock* placed, int rank, int taps, int halves
) noexcept nogil:
    """A group is one vector of doubles, or two `halves` whose weights become floats."""
    cdef GroupWriter writer = start_groups(sampling, placed, rank, taps)
    cdef Vec[double] limits[MAX_RANK]
    cdef Vec[double] strides[MAX_RANK]
    cdef Vec[double] weights[MAX_TAPS]
    cdef Vec[double] zero = constant(0), point, cell, offsets
    cdef Mask[double] inside
    cdef Py_ssize_t width = placed.block.width, last = width - writer.count, layer, row, column, x
    cdef bint wide = sampling.wide_offsets, ties_away = sampling.rules.ties_away
    cdef RowSource source
    cdef int i, half
    for i in range(rank):
        limits[i] = constant(0 if sampling.pointwise else sampling.rules.axes[i].length + 1 - taps)
        strides[i] = constant(sampling.rules.axes[i].stride)
    for layer in range(placed.block.depth):
        for row in range(placed.block.height):
            start_row(&writer, placed, layer, row)
            open_table_row(locator, rank, taps, layer, row, &source)
            for column from 0 <= column < width by halves * DOUBLES:
                x, inside = min(column, last), less(zero, constant(1))
                for half in range(halves):
                    offsets = zero
                    for i in range(rank):
                        point = load(source.positions.along[i] + x + half * DOUBLES)
                        point = point + source.shift[i]
                        cell = nearest_cell(point, ties_away) if taps == 1 else round_down(point)
                        weigh_taps(point - cell, taps, weights)
                        store_weights(writer.group.weights + i * taps, taps, half, halves, weights)
                        cell = cell - constant(taps_before(taps))
                        inside = inside & less_equal(zero, cell) & less(cell, limits[i])
                        offsets = fma(cell, strides[i], offsets)
                    if wide and half == 0:
                        writer.origin = origin_around(select(inside, offsets, zero))
                    offsets = offsets - constant(writer.origin)
                    if wide:
                        inside = inside & invert(beyond(offsets, 0, LONGEST_OFFSET))
                    store_as(<int32_t*>writer.group.offsets + half * DOUBLES, offsets)
                open_group(&writer, x)
                if not all_true(inside):
                    copy_positions(&source.positions, rank, x, halves, writer.edge)
                    attach_edge(&writer, x, True)
                close_group(&writer)
    placed.groups_end, placed.edges_end = writer.group, writer.edge


cdef inline void store_weights(
    Vec[float]* target, int taps, int half, int halves, const Vec[double]* weights
) noexcept nogil:
    cdef int tap
    for tap in range(taps if taps > 1 else 0):
        if halves == 1:
            store(<double*>(target + tap), weights[tap])
        else:
            store_as(<float*>(target + tap) + half * DOUBLES, weights[tap])
