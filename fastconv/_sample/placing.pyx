"""The second stage: from positions to the offset of each point's footprint, and its weights.

The loops here finish the groups whose taps all lie inside the image, which are most. Each of the
others gets an `EdgeGroup`, for `edges.pyx`. A row's last group overlaps the one before it, so only
a row that is shorter than a vector has lanes to spare.
"""

from libc.stdint cimport int32_t, uint32_t

from fastconv._shared.tensor cimport D, H, W
from fastconv._simd.convert cimport cast, store_as
from fastconv._simd.fields cimport first_lane
from fastconv._simd.vec cimport (
    SIMD_HAS_FMA,
    Mask,
    Vec,
    absolute,
    all_true,
    any_true,
    bit_cast,
    fma,
    less,
    less_equal,
    load,
    round_down,
    select,
    store,
)

from .edges cimport copy_positions, place_edges
from .groups cimport DOUBLES, FLOATS, INSIDE, EdgeGroup, PointGroup, size_of_group, skip
from .padding cimport constant, nearest_cell, taps_before, weigh_taps
from .positions cimport locate_block
from .rows cimport RowSource, open_grid_row, open_table_row, split_group
from .sampling cimport FLOAT_CELL_LIMIT, LONGEST_OFFSET, MAX_RANK, MAX_TAPS, REFLECTION, Warp
from .splits cimport QuickSplit, float_lanes, unsigned_lanes

# The next free group and edge of a block, and the row that they are for.
ctypedef struct GroupWriter:
    PointGroup* group
    EdgeGroup* edge
    Py_ssize_t group_bytes, count, target_stride
    Py_ssize_t layer, row, target
    uint32_t output_row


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
    if taps > 1 and sampling.in_double:
        place_in_doubles(sampling, locator, placed, rank, taps, 1)
    elif not sampling.float_cells:
        place_in_doubles(sampling, locator, placed, rank, taps, 2)
    elif SIMD_HAS_FMA and float_grid and not (warp.theta.data and locator.joins_rows):
        place_in_floats(sampling, locator, placed, rank, taps, True)
    else:
        place_in_floats(sampling, locator, placed, rank, taps, False)


# Writing groups.

cdef inline GroupWriter start_groups(const Sampling* sampling, PlacedBlock* placed) noexcept nogil:
    cdef GroupWriter writer
    writer.group, writer.edge = placed.groups, placed.edges
    writer.group_bytes = size_of_group(&sampling.rules)
    writer.count = min(placed.block.width, sampling.lanes)
    writer.target_stride = placed.target.strides[W]
    return writer


cdef inline void start_row(
    GroupWriter* writer, const PlacedBlock* placed, Py_ssize_t layer, Py_ssize_t row
) noexcept nogil:
    writer.layer, writer.row, writer.output_row = layer, row, placed.block.parts[H].first + row
    writer.target = layer * placed.target.strides[D] + row * placed.target.strides[H]


cdef inline void finish_group(
    GroupWriter* writer, Py_ssize_t column, Py_ssize_t origin, bint inside, bint is_exact
) noexcept nogil:
    cdef PointGroup* group = writer.group
    cdef EdgeGroup* edge = writer.edge
    group.origin, group.target = origin, writer.target + column * writer.target_stride
    group.row, group.kind, group.count = writer.output_row, INSIDE, writer.count
    if not inside:
        group.edge, edge.group, edge.is_exact = edge, group, is_exact
        edge.layer, edge.row, edge.column = writer.layer, writer.row, column
        writer.edge += 1
    writer.group = skip(group, writer.group_bytes)


# Placing in float lanes.

cdef inline bint place_if_inside(
    const QuickSplit* splits,
    const Vec[uint32_t]* limits,
    const Vec[uint32_t]* strides,
    int rank,
    int taps,
    GroupWriter* writer,
) noexcept nogil:
    """Place a group whose first taps are all below `limits`, or else keep its splits."""
    cdef Vec[uint32_t] offsets = splits[0].first * strides[0]
    cdef Mask[uint32_t] unplaced = less_equal(limits[0], splits[0].first)
    cdef Vec[float] cell
    cdef int i
    for i in range(1, rank):
        unplaced = unplaced | less_equal(limits[i], splits[i].first)
        offsets = offsets + splits[i].first * strides[i]
    for i in range(rank if taps == 1 else 0):
        unplaced = unplaced | splits[i].tied
    if not any_true(unplaced):
        store(<uint32_t*>writer.group.offsets, offsets)
        for i in range(rank if taps > 1 else 0):
            weigh_taps(splits[i].fraction, taps, writer.group.weights + i * taps)
        return True
    for i in range(rank):
        cell = cast(bit_cast(splits[i].first, <int32_t*>NULL), <float*>NULL)
        if taps == 1:  # a cell beyond the limit asks for the exact position
            cell = select(splits[i].tied, float_lanes(FLOAT_CELL_LIMIT), cell)
        else:
            store(&writer.edge.positions.split[i].fraction[0], splits[i].fraction)
        store(&writer.edge.positions.split[i].cell[0], cell + float_lanes(1) if taps == 4 else cell)
    return False


cdef inline void place_in_floats(
    const Sampling* sampling,
    Locator* locator,
    PlacedBlock* placed,
    int rank,
    int taps,
    bint from_grid,
) noexcept nogil:
    cdef GroupWriter writer = start_groups(sampling, placed)
    cdef QuickSplit splits[MAX_RANK]
    cdef Vec[uint32_t] limits[MAX_RANK]
    cdef Vec[uint32_t] strides[MAX_RANK]
    cdef Py_ssize_t width = placed.block.width, last = width - writer.count, layer, row, column, x
    # Halving an image makes every point a tie. But reflection comes first, and may turn one round.
    cdef bint settles_ties = taps == 1 and sampling.rules.padding != REFLECTION, inside
    cdef bint ties_away = sampling.rules.ties_away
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
                inside = place_if_inside(splits, limits, strides, rank, taps, &writer)
                if settles_ties and not inside and (
                    any_true(splits[0].tied | splits[1].tied | splits[rank - 1].tied)
                ):
                    split_group(&source, rank, taps, from_grid, x, &ties_away, splits)
                    inside = place_if_inside(splits, limits, strides, rank, taps, &writer)
                finish_group(&writer, x, 0, inside, False)
    placed.groups_end, placed.edges_end = writer.group, writer.edge


# Placing in double lanes: for sums in doubles, and for images too large for float lanes.

cdef inline void place_in_doubles(
    const Sampling* sampling, Locator* locator, PlacedBlock* placed, int rank, int taps, int halves
) noexcept nogil:
    """A group is one vector of doubles, or two `halves` whose weights become floats."""
    cdef GroupWriter writer = start_groups(sampling, placed)
    cdef Vec[double] limits[MAX_RANK]
    cdef Vec[double] strides[MAX_RANK]
    cdef Vec[double] weights[MAX_TAPS]
    cdef Vec[double] zero = constant(0), point, cell, offsets
    cdef Mask[double] inside
    cdef Py_ssize_t width = placed.block.width, last = width - writer.count, layer, row, column, x
    cdef Py_ssize_t origin = 0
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
                    if wide:
                        if half == 0:
                            origin = <Py_ssize_t>first_lane(select(inside, offsets, zero))
                        offsets = offsets - constant(origin)
                        inside = inside & less(absolute(offsets), constant(LONGEST_OFFSET))
                    store_as(&writer.group.offsets[half * DOUBLES], offsets)
                if not all_true(inside):
                    copy_positions(&source.positions, rank, x, halves, writer.edge)
                finish_group(&writer, x, origin, all_true(inside), True)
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
