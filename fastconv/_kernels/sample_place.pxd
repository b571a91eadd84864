# Taking a band of the output through the first two stages, block by block.

from libc.float cimport DBL_MAX
from libc.stdint cimport uint32_t

from .dtypes cimport FLOAT
from .sample_inside cimport (
    Split,
    fixed_point_bias,
    place_astray,
    place_inside,
    single,
    split_fixed,
    split_fused,
    word,
)
from .sample_job cimport (
    DOUBLES,
    EDGE,
    FLOATS,
    INSIDE,
    MAX_RANK,
    MAX_BAND_WIDTH,
    Band,
    Block,
    Plan,
)
from .sample_points cimport is_finite, load_points, row_term
from .sample_taps cimport clamp, constant, place_anywhere
from .simd.fields cimport load_fields
from .simd.vec cimport SIMD_HAS_FMA, Vec, fma, iota, load, prefetch_far, select, splat, store

# Where the quick way takes its positions from.
cdef enum Source:
    MATRIX, FLOAT_GRID, ANY_GRID

# A block that is left to the general way, and its place in the band.
ctypedef struct Pending:
    Block* block
    Py_ssize_t x
    Py_ssize_t y


cdef inline Py_ssize_t start_of_row(
    const Plan* plan, const Band* band, Py_ssize_t y
) noexcept nogil:
    return (band.start[2] * plan.size[1] + band.start[1] + y) * plan.size[0] + band.start[0]


cdef inline double shift_of_row(
    const Plan* plan, const Band* band, int rank, int axis, Py_ssize_t y
) noexcept nogil:
    return row_term(plan.frame, band.theta, rank, axis, band.start[1] + y, band.start[2])


cdef inline Py_ssize_t points_to_next(const Plan* plan, const Band* band) noexcept nogil:
    """Guess how far on in the grid the next band starts."""
    return band.height * plan.size[0] if plan.size[1] > 1 else band.width


cdef inline void open_block(Block* block, Py_ssize_t target, Py_ssize_t count) noexcept nogil:
    block.kind, block.count, block.target, block.origin = INSIDE, count, target, 0


cdef inline void locate(
    const Plan* plan, const Band* band, int rank, Py_ssize_t x, Py_ssize_t y, Block* block
) noexcept nogil:
    """Work out the positions of a block that starts at column `x` and row `y` of its band."""
    cdef Vec[double] points[MAX_RANK]
    cdef Vec[double] position
    cdef const char* grid = band.grid
    cdef Py_ssize_t half, lane
    cdef int axis
    for half in range(1 if plan.in_double else 2):
        lane = half * DOUBLES
        if grid:
            load_points(grid, plan.grid_type, rank, block.target + lane, block.count - lane, points)
        for axis in range(rank):
            position = constant(shift_of_row(plan, band, rank, axis, y))
            if band.theta:
                position = position + load(&band.columns[axis * MAX_BAND_WIDTH + x + lane])
            if grid:
                # Scaling must leave a finite coordinate finite, and an infinite one infinite.
                position = points[axis] * splat(plan.frame[axis].scale) + position
                position = clamp(position, -DBL_MAX, DBL_MAX)
                position = select(is_finite(points[axis]), position, points[axis])
            store(&block.position[axis][lane], position)


cdef inline void place_generally(
    const Plan* plan, Band* band, int rank, const Pending* pending
) noexcept nogil:
    cdef Block* block = pending.block
    locate(plan, band, rank, pending.x, pending.y, block)
    if plan.taps == 1:
        place_anywhere(plan, rank, 1, band.finite_fill, block, <float*>NULL)
    elif plan.taps == 2 and plan.in_double:
        place_anywhere(plan, rank, 2, band.finite_fill, block, <double*>NULL)
    elif plan.taps == 2:
        place_anywhere(plan, rank, 2, band.finite_fill, block, <float*>NULL)
    elif plan.in_double:
        place_anywhere(plan, rank, 4, band.finite_fill, block, <double*>NULL)
    else:
        place_anywhere(plan, rank, 4, band.finite_fill, block, <float*>NULL)
    band.has_edge |= block.kind == EDGE


cdef inline void split_doubles(
    const Plan* plan,
    const Band* band,
    int rank,
    int taps,
    Source source,
    Py_ssize_t x,
    Py_ssize_t first,
    const Vec[double]* shift,
    Split* splits,
) noexcept nogil:
    """Split the positions of the block at column `x` of its band, and at `first` in the grid."""
    cdef Vec[double] points[MAX_RANK]
    cdef Vec[double] position[MAX_RANK][2]
    cdef Vec[double] term
    cdef int half, axis
    for half in range(2):
        if source != MATRIX:
            load_points(band.grid, plan.grid_type, rank, first + half * DOUBLES, DOUBLES, points)
        for axis in range(rank):
            term = shift[axis]
            if source == MATRIX or band.theta:
                term = term + load(&band.columns[axis * MAX_BAND_WIDTH + x + half * DOUBLES])
            if source != MATRIX:
                term = fma(points[axis], splat(plan.frame[axis].scale), term)
            position[axis][half] = term
    for axis in range(rank):
        splits[axis] = split_fixed(position[axis][0], position[axis][1], taps)


cdef inline Pending* place_rows(
    const Plan* plan, Band* band, Pending* pending, int rank, int taps, Source source
) noexcept nogil:
    """Place the blocks that the quick way can, list the others, and return the list's end."""
    cdef Split splits[MAX_RANK]
    cdef Vec[double] shift[MAX_RANK]
    cdef Vec[float] points[MAX_RANK]
    cdef Vec[float] scale[MAX_RANK]
    cdef Vec[float] centre[MAX_RANK]
    cdef Vec[uint32_t] last_start[MAX_RANK]
    cdef Vec[uint32_t] stride[MAX_RANK]
    cdef Vec[float] advance = single(FLOATS if band.theta else 0)  # a flow's centre moves along x
    cdef Py_ssize_t x, y, first, line, width = band.width
    cdef Py_ssize_t point_bytes = 4 * rank if source == FLOAT_GRID else plan.point_bytes
    cdef const char* grid = band.grid
    cdef const char* next_grid = grid + points_to_next(plan, band) * point_bytes
    cdef Block* block = band.blocks
    cdef double row_shift
    cdef int axis
    for axis in range(rank):
        scale[axis] = single(plan.frame[axis].scale)
        last_start[axis] = word(plan.length[axis] - taps)
        stride[axis] = word(plan.stride[axis])

    for y in range(band.height):
        for axis in range(rank):
            row_shift = shift_of_row(plan, band, rank, axis, y)
            centre[axis] = single(row_shift)
            shift[axis] = constant(row_shift + fixed_point_bias(taps))
        if band.theta:
            centre[0] = iota(<float>band.start[0])
        x, first = 0, start_of_row(plan, band, y)
        while x + FLOATS <= width:
            for line in range(0 if source == MATRIX else (FLOATS * point_bytes + 63) // 64):
                prefetch_far(next_grid + (first + x) * point_bytes + 64 * line)
            if source == FLOAT_GRID:
                load_fields(<const float*>grid + (first + x) * rank, FLOATS, points, rank)
                for axis in range(rank):
                    splits[axis] = split_fused(points[axis], scale[axis], centre[axis], taps)
                centre[0] = centre[0] + advance
            else:
                split_doubles(plan, band, rank, taps, source, x, first + x, shift, splits)
            open_block(block, first + x, FLOATS)
            if not (
                place_inside(splits, last_start, stride, rank, taps, block)
                or place_astray(splits, plan, rank, taps, block)
            ):
                pending[0] = Pending(block, x, y)
                pending += 1
            block += 1
            x += FLOATS
        if x < width:
            open_block(block, first + x, width - x)
            pending[0] = Pending(block, x, y)
            pending += 1
            block += 1
    band.end = block
    return pending


cdef inline Pending* place_rows_from(
    const Plan* plan, Band* band, Pending* pending, int rank, int taps
) noexcept nogil:
    if not band.grid:
        return place_rows(plan, band, pending, rank, taps, MATRIX)
    if plan.grid_type == FLOAT and SIMD_HAS_FMA:
        return place_rows(plan, band, pending, rank, taps, FLOAT_GRID)
    return place_rows(plan, band, pending, rank, taps, ANY_GRID)


cdef inline Pending* place_quickly(
    const Plan* plan, Band* band, Pending* pending, int rank
) noexcept nogil:
    if plan.taps == 1:
        return place_rows_from(plan, band, pending, rank, 1)
    if plan.taps == 2:
        return place_rows_from(plan, band, pending, rank, 2)
    return place_rows_from(plan, band, pending, rank, 4)


cdef inline Pending* list_all(const Plan* plan, Band* band, Pending* pending) noexcept nogil:
    cdef Py_ssize_t step = DOUBLES if plan.in_double else FLOATS, x, y
    band.end = band.blocks
    for y in range(band.height):
        x = 0
        while x < band.width:
            open_block(band.end, start_of_row(plan, band, y) + x, min(step, band.width - x))
            pending[0] = Pending(band.end, x, y)
            pending += 1
            band.end += 1
            x += step
    return pending


cdef inline void place_blocks(
    const Plan* plan, Band* band, Pending* pending, int rank
) noexcept nogil:
    """Fill in all of a band's blocks. `pending` has room to list them."""
    cdef Pending* end
    if plan.quick:
        end = place_quickly(plan, band, pending, rank)
    else:
        end = list_all(plan, band, pending)
    band.has_edge = False
    while pending != end:
        place_generally(plan, band, rank, pending)
        pending += 1
