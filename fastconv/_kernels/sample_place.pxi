# Taking a band of the output through the first two stages. Each block goes the first way that
# suits it: sample_inside.pxd, then sample_near.pxd, then sample_taps.pxd, which takes anything.

from libc.stdint cimport uint32_t

from fastconv._core.dtypes cimport FLOAT
from .sample_inside cimport (
    Split,
    any_tied,
    fixed_point_bias,
    place_doubles_inside,
    place_inside,
    single,
    split_fixed,
    split_fused,
    split_tie,
    word,
)
from .sample_job cimport (
    DOUBLES,
    FLOATS,
    INSIDE,
    MAX_BAND_WIDTH,
    MAX_RANK,
    REFLECTION,
    Band,
    Block,
    Detail,
    Plan,
    Positions,
    after,
)
from .sample_near cimport place_near
from .sample_points cimport locate, row_term, tabulate_points
from .sample_taps cimport constant, nearest_cell, place_anywhere
from fastconv._simd.fields cimport load_fields
from fastconv._simd.vec cimport SIMD_HAS_FMA, Vec, iota, load, prefetch_far

# Where the quick way finds the positions of one row of a band.
ctypedef struct Row:
    Py_ssize_t y
    Py_ssize_t first  # its first point's index in an output plane
    # Either straight in a grid of floats:
    const float* grid
    Py_ssize_t grid_plane
    Py_ssize_t ahead  # the same place in the next band
    bint is_flow
    Py_ssize_t column
    Vec[float] scale[MAX_RANK]
    Vec[float] centre[MAX_RANK]
    # Or in a table:
    const double* table
    Vec[double] shift[MAX_RANK]
    Vec[double] biased_shift[MAX_RANK]


cdef inline Py_ssize_t start_of_row(
    const Plan* plan, const Band* band, Py_ssize_t y
) noexcept nogil:
    return (band.start[2] * plan.size[1] + band.start[1] + y) * plan.size[0] + band.start[0]


cdef inline Py_ssize_t points_to_next(const Plan* plan, const Band* band) noexcept nogil:
    """Guess how far on in the grid the next band starts."""
    return band.height * plan.size[0] if plan.size[1] > 1 else band.width


cdef inline void open_block(
    Block* block, Py_ssize_t row, Py_ssize_t target, Py_ssize_t count
) noexcept nogil:
    block.kind, block.count, block.target, block.row = INSIDE, count, target, row


cdef inline Detail* attach(Detail* detail, Block* block) noexcept nogil:
    """Give a block a detail, and return the next free one."""
    detail.block, block.detail = block, detail
    return detail + 1


cdef void tabulate_row(const Plan* plan, const Band* band, Py_ssize_t first) noexcept nogil:
    if plan.rank == 2:
        tabulate_points(plan, band, 2, first)
    else:
        tabulate_points(plan, band, 3, first)


cdef void locate_block(
    const Plan* plan, const Band* band, const Block* block, Positions* positions
) noexcept nogil:
    if plan.rank == 2:
        locate(plan, band, block, 2, positions)
    else:
        locate(plan, band, block, 3, positions)


cdef inline void open_row(
    const Plan* plan, const Band* band, int rank, int taps, Py_ssize_t y, bint direct, Row* row
) noexcept nogil:
    """Describe a row, which is read from the grid if `direct`, and otherwise tabulated."""
    cdef double shift
    cdef int axis
    row.y, row.first = band.start[1] + y, start_of_row(plan, band, y)
    row.grid = <const float*>(band.grid + row.first * plan.point_bytes)
    row.grid_plane = plan.grid_plane
    row.ahead = points_to_next(plan, band) * (1 if plan.grid_plane else rank)
    row.is_flow, row.column = band.theta != NULL, band.start[0]
    row.table = band.row if band.grid else band.columns
    if band.grid and not direct:
        tabulate_row(plan, band, row.first)
    for axis in range(rank):
        shift = row_term(plan.frame, band.theta, rank, axis, row.y, band.start[2])
        row.scale[axis], row.centre[axis] = single(plan.frame[axis].scale), single(shift)
        row.shift[axis] = constant(shift)
        row.biased_shift[axis] = constant(shift + fixed_point_bias(taps))


cdef inline Vec[double] look_up(const Row* row, int axis, Py_ssize_t x) noexcept nogil:
    return load(&row.table[axis * MAX_BAND_WIDTH + x])


cdef inline Vec[float] centre_of(const Row* row, int axis, Py_ssize_t x) noexcept nogil:
    return iota(<float>(row.column + x)) if axis == 0 and row.is_flow else row.centre[axis]


cdef inline void read_points(
    const Row* row, int rank, Py_ssize_t x, Vec[float]* points
) noexcept nogil:
    cdef int axis, line
    if row.grid_plane:
        for axis in range(rank):
            prefetch_far(&row.grid[axis * row.grid_plane + x + row.ahead])
            points[axis] = load(&row.grid[axis * row.grid_plane + x])
    else:
        for line in range((FLOATS * rank + 15) // 16):
            prefetch_far(&row.grid[x * rank + row.ahead + 16 * line])
        load_fields(&row.grid[x * rank], FLOATS, points, rank)


cdef inline void split_block(
    const Row* row, int rank, int taps, bint direct, Py_ssize_t x, Split* splits
) noexcept nogil:
    cdef Vec[float] points[MAX_RANK]
    cdef Vec[double] low, high
    cdef int axis
    if direct:
        read_points(row, rank, x, points)
    for axis in range(rank):
        if direct:
            splits[axis] = split_fused(points[axis], row.scale[axis], centre_of(row, axis, x), taps)
        else:
            low = look_up(row, axis, x) + row.biased_shift[axis]
            high = look_up(row, axis, x + DOUBLES) + row.biased_shift[axis]
            splits[axis] = split_fixed(low, high, taps)


cdef inline void split_ties(
    const Row* row, int rank, bint away, bint direct, Py_ssize_t x, Split* splits
) noexcept nogil:
    """Split a block again, more slowly. Halving an image makes every point a tie."""
    cdef Vec[float] points[MAX_RANK]
    cdef Vec[double] bias = constant(fixed_point_bias(1)), low, high
    cdef int axis
    if direct:
        read_points(row, rank, x, points)
    for axis in range(rank):
        if direct:
            splits[axis] = split_tie(points[axis], row.scale[axis], centre_of(row, axis, x), away)
        else:
            low = nearest_cell(look_up(row, axis, x) + row.shift[axis], away)
            high = nearest_cell(look_up(row, axis, x + DOUBLES) + row.shift[axis], away)
            splits[axis] = split_fixed(low + bias, high + bias, 1)


# These two place the blocks that need no padding, and attach details to the others.
# A row's last block overlaps the one before, so that it is whole too.

cdef inline void place_floats(
    const Plan* plan, Band* band, int rank, int taps, bint direct
) noexcept nogil:
    cdef Split splits[MAX_RANK]
    cdef Vec[uint32_t] starts[MAX_RANK]
    cdef Vec[uint32_t] stride[MAX_RANK]
    cdef Py_ssize_t last = band.width - FLOATS, column, x, y
    cdef bint placed
    cdef Block* block = band.blocks
    cdef Detail* detail = band.details
    cdef Py_ssize_t block_bytes = band.block_bytes
    cdef Row row
    cdef int axis
    for axis in range(rank):
        starts[axis] = word(max(plan.length[axis] + 1 - taps, 0))
        stride[axis] = word(plan.stride[axis])
    for y in range(band.height):
        open_row(plan, band, rank, taps, y, direct, &row)
        for column from 0 <= column < last + FLOATS by FLOATS:
            x = min(column, last)
            split_block(&row, rank, taps, direct, x, splits)
            open_block(block, row.y, row.first + x, FLOATS)
            placed = place_inside(splits, starts, stride, rank, taps, block, detail)
            # Reflection comes before rounding, so it needs to see the tie.
            if taps == 1 and not placed and any_tied(splits, rank) and plan.padding != REFLECTION:
                split_ties(&row, rank, plan.ties_away, direct, x, splits)
                placed = place_inside(splits, starts, stride, rank, taps, block, detail)
            if not placed:
                detail = attach(detail, block)
            block = after(block, block_bytes)
    band.end, band.details_end = block, detail


cdef inline void place_doubles(const Plan* plan, Band* band, int rank, int taps) noexcept nogil:
    cdef Vec[double] positions[MAX_RANK]
    cdef Vec[double] starts[MAX_RANK]
    cdef Vec[double] stride[MAX_RANK]
    cdef Py_ssize_t last = band.width - DOUBLES, column, x, y
    cdef Block* block = band.blocks
    cdef Detail* detail = band.details
    cdef Py_ssize_t block_bytes = band.block_bytes
    cdef Row row
    cdef int axis
    for axis in range(rank):
        starts[axis] = constant(plan.length[axis] + 1 - taps)
        stride[axis] = constant(plan.stride[axis])
    for y in range(band.height):
        open_row(plan, band, rank, taps, y, False, &row)
        for column from 0 <= column < last + DOUBLES by DOUBLES:
            x = min(column, last)
            for axis in range(rank):
                positions[axis] = look_up(&row, axis, x) + row.shift[axis]
            open_block(block, row.y, row.first + x, DOUBLES)
            if not place_doubles_inside(positions, starts, stride, rank, taps, block, detail):
                detail = attach(detail, block)
            block = after(block, block_bytes)
    band.end, band.details_end = block, detail


cdef inline void place_quickly(const Plan* plan, Band* band, int rank, int taps) noexcept nogil:
    cdef Plan local = plan[0]  # the stores cannot reach a copy, so its values leave the loops
    cdef bint in_double = taps > 1 and plan.in_double, placed
    cdef const Detail* detail = band.details
    if in_double:
        place_doubles(plan, band, rank, taps)
    elif SIMD_HAS_FMA and band.grid and plan.grid_type == FLOAT:
        place_floats(plan, band, rank, taps, True)
    else:
        place_floats(plan, band, rank, taps, False)
    while detail != band.details_end:
        if in_double:
            placed = place_near(&local, rank, taps, band.finite_fill, detail.block, <double*>NULL)
        else:
            placed = place_near(&local, rank, taps, band.finite_fill, detail.block, <float*>NULL)
        if not placed:
            place_generally(plan, band, detail.block)
        detail += 1


cdef inline void place_with_rank(const Plan* plan, Band* band, int rank) noexcept nogil:
    if plan.taps == 1:
        place_quickly(plan, band, rank, 1)
    elif plan.taps == 2:
        place_quickly(plan, band, rank, 2)
    else:
        place_quickly(plan, band, rank, 4)


cdef void place_generally(const Plan* plan, Band* band, Block* block) noexcept nogil:
    cdef Positions positions
    locate_block(plan, band, block, &positions)
    if plan.taps == 1:
        place_anywhere(plan, band, 1, &positions, block, <float*>NULL)
    elif plan.taps == 2 and plan.in_double:
        place_anywhere(plan, band, 2, &positions, block, <double*>NULL)
    elif plan.taps == 2:
        place_anywhere(plan, band, 2, &positions, block, <float*>NULL)
    elif plan.in_double:
        place_anywhere(plan, band, 4, &positions, block, <double*>NULL)
    else:
        place_anywhere(plan, band, 4, &positions, block, <float*>NULL)


cdef void place_blocks(const Plan* plan, Band* band) noexcept nogil:
    """Fill in all of a band's blocks."""
    cdef Py_ssize_t step = DOUBLES if plan.in_double else FLOATS, first, x, y
    band.origin = 0
    if not plan.splits or band.width < step:
        for y in range(band.height):
            for x from 0 <= x < band.width by step:
                first = start_of_row(plan, band, y) + x
                open_block(band.end, band.start[1] + y, first, min(step, band.width - x))
                band.details_end = attach(band.details_end, band.end)
                place_generally(plan, band, band.end)
                band.end = after(band.end, band.block_bytes)
    elif plan.rank == 2:
        place_with_rank(plan, band, 2)
    else:
        place_with_rank(plan, band, 3)
