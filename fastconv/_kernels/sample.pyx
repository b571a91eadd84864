"""Grid and affine sampling: each tile of the output goes through all stages while in cache."""

cimport cython
from cython.parallel cimport prange, threadid
from libc.float cimport DBL_MAX
from libc.math cimport isfinite, isnan
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t

from .dtypes cimport storage
from .sample_blend cimport MAX_FIELDS, blend_channels, blend_points, blendable, copy_nearest
from .sample_job cimport (
    DOUBLES,
    EDGE,
    FLOATS,
    GRID_FLOAT32,
    INSIDE,
    MAX_RANK,
    MAX_TILE_WIDTH,
    NO_GRID,
    Block,
    GridType,
    Plan,
    Tile,
)
from .sample_points cimport is_finite, load_points, row_term, tabulate_columns
from .sample_single cimport Stencil, list_taps, sum_taps
from .sample_taps cimport FIXED_ONE, clamp, constant, fixed_point_bias, place_anywhere, place_inside
from .scratch cimport Scratch, allocate, ceil_div, share_of
from .simd.fields cimport Four, One, Three, Two, first_lane, splat_as
from .simd.gather cimport Real
from .simd.vec cimport Vec, any_true, fma, is_nan, lanes, load, select, splat, store

cdef enum:
    COLUMN_BYTES = MAX_RANK * MAX_TILE_WIDTH * 8

ctypedef fused bits:
    uint8_t
    uint16_t
    uint32_t
    uint64_t


@cython.final
cdef class Sampler:
    """A `Plan`, converted once from a dict."""

    cdef Plan plan

    def __init__(self, Plan plan):
        self.plan = plan


# Placing taps.

cdef inline void locate(
    const Plan* plan, const Tile* tile, int rank, Py_ssize_t x, Py_ssize_t y, Block* block
) noexcept nogil:
    """Work out the positions of a block that starts at column `x` and row `y` of its tile."""
    cdef Vec[double] points[MAX_RANK]
    cdef Vec[double] position
    cdef Py_ssize_t half, lane
    cdef int axis
    for half in range(1 if plan.in_double else 2):
        lane = half * DOUBLES
        if tile.grid:
            load_points(
                tile.grid, plan.grid_type, rank, block.target + lane, block.count - lane, points
            )
        for axis in range(rank):
            position = constant(shift_of_row(plan, tile, rank, axis, y))
            if tile.theta:
                position = position + load(&tile.columns[axis * MAX_TILE_WIDTH + x + lane])
            if tile.grid:
                # Scaling must leave a finite coordinate finite, and an infinite one infinite.
                position = points[axis] * splat(plan.frame[axis].scale) + position
                position = clamp(position, -DBL_MAX, DBL_MAX)
                position = select(is_finite(points[axis]), position, points[axis])
            store(&block.position[axis][lane], position)


cdef inline void place_block_as(
    const Plan* plan, Tile* tile, int rank, Py_ssize_t x, Py_ssize_t y, Block* block
) noexcept nogil:
    locate(plan, tile, rank, x, y, block)
    if plan.taps == 1:
        place_anywhere(plan, rank, 1, tile.finite_fill, block, <float*>NULL)
    elif plan.taps == 2 and plan.in_double:
        place_anywhere(plan, rank, 2, tile.finite_fill, block, <double*>NULL)
    elif plan.taps == 2:
        place_anywhere(plan, rank, 2, tile.finite_fill, block, <float*>NULL)
    elif plan.in_double:
        place_anywhere(plan, rank, 4, tile.finite_fill, block, <double*>NULL)
    else:
        place_anywhere(plan, rank, 4, tile.finite_fill, block, <float*>NULL)
    tile.has_edge |= block.kind == EDGE


cdef void place_block(
    const Plan* plan, Tile* tile, Py_ssize_t x, Py_ssize_t y, Block* block
) noexcept nogil:
    place_block_as(plan, tile, plan.rank, x, y, block)


cdef inline void place_rows(
    const Plan* plan, Tile* tile, int rank, int taps, GridType grid_type, bint affine
) noexcept nogil:
    """Place a tile's blocks of floats, trying the fixed-point way first."""
    cdef Vec[double] position[2][MAX_RANK]
    cdef Vec[double] points[MAX_RANK]
    cdef Vec[double] scale[MAX_RANK]
    cdef Vec[double] shift[MAX_RANK]
    cdef Vec[uint32_t] last_start[MAX_RANK]
    cdef Vec[uint32_t] stride[MAX_RANK]
    cdef Vec[double] term
    cdef Py_ssize_t x, y, half, lane, row_start, width = tile.width
    cdef const void* grid = tile.grid
    cdef const double* columns = tile.columns
    cdef Block* block = tile.blocks
    cdef int axis
    for axis in range(rank):
        scale[axis] = splat(plan.frame[axis].scale)
        last_start[axis] = splat(<uint32_t>(plan.length[axis] - taps))
        stride[axis] = splat(<uint32_t>plan.stride[axis])

    for y in range(tile.height):
        row_start = start_of_row(plan, tile, y)
        for axis in range(rank):
            shift[axis] = constant(shift_of_row(plan, tile, rank, axis, y) + fixed_point_bias(taps))
        x = 0
        while x + FLOATS <= width:
            for half in range(2):
                lane = x + half * DOUBLES
                if grid_type != NO_GRID:
                    load_points(grid, grid_type, rank, row_start + lane, DOUBLES, points)
                for axis in range(rank):
                    term = shift[axis]
                    if affine:
                        term = term + load(columns + axis * MAX_TILE_WIDTH + lane)
                    if grid_type != NO_GRID:
                        term = fma(points[axis], scale[axis], term)
                    position[half][axis] = term
            open_block(block, row_start + x, FLOATS)
            if not place_inside(position[0], position[1], last_start, stride, rank, taps, block):
                block.kind = EDGE
            block += 1
            x += FLOATS
        if x < width:
            open_block(block, row_start + x, width - x)
            block.kind = EDGE
            block += 1


cdef inline Py_ssize_t start_of_row(const Plan* plan, const Tile* tile, Py_ssize_t y) noexcept nogil:
    return (tile.start[2] * plan.size[1] + tile.start[1] + y) * plan.size[0] + tile.start[0]


cdef inline double shift_of_row(
    const Plan* plan, const Tile* tile, int rank, int axis, Py_ssize_t y
) noexcept nogil:
    return row_term(plan.frame, tile.theta, rank, axis, tile.start[1] + y, tile.start[2])


cdef inline void open_block(Block* block, Py_ssize_t target, Py_ssize_t count) noexcept nogil:
    block.kind, block.count, block.target, block.origin = INSIDE, count, target, 0


cdef inline void place_rows_from(const Plan* plan, Tile* tile, int rank, int taps) noexcept nogil:
    if plan.grid_type == NO_GRID:
        place_rows(plan, tile, rank, taps, NO_GRID, True)
    elif plan.grid_type == GRID_FLOAT32 and not tile.theta:
        place_rows(plan, tile, rank, taps, GRID_FLOAT32, False)
    else:
        place_rows(plan, tile, rank, taps, plan.grid_type, tile.theta != NULL)


cdef inline void place_rows_of(const Plan* plan, Tile* tile, int rank) noexcept nogil:
    if plan.taps == 1:
        place_rows_from(plan, tile, rank, 1)
    elif plan.taps == 2:
        place_rows_from(plan, tile, rank, 2)
    else:
        place_rows_from(plan, tile, rank, 4)


cdef bint suits_fixed_point(const Plan* plan) noexcept nogil:
    cdef int axis
    for axis in range(plan.rank):
        if not plan.taps <= plan.length[axis] <= FIXED_ONE:
            return False
    return plan.vectorised and not plan.in_double and not plan.wide_offsets


cdef void place_tile(const Plan* plan, Tile* tile) noexcept nogil:
    cdef Py_ssize_t step = DOUBLES if plan.in_double else FLOATS, x, y
    cdef bint tried = suits_fixed_point(plan)
    cdef Block* block = tile.blocks
    if tile.theta:
        tabulate_columns(plan.frame, tile.theta, plan.rank, tile.start[0], tile.width, tile.columns)
    if tried and plan.rank == 2:
        place_rows_of(plan, tile, 2)
    elif tried:
        place_rows_of(plan, tile, 3)
    tile.has_edge = False
    for y in range(tile.height):
        x = 0
        while x < tile.width:
            if not tried or block.kind == EDGE:
                open_block(block, start_of_row(plan, tile, y) + x, min(step, tile.width - x))
                place_block(plan, tile, x, y, block)
            block += 1
            x += step
    tile.end = block


# Reading taps.

cdef void blend_plane(
    const Plan* plan, const Tile* tile, const blendable* source, const blendable* fill, blendable* to
) noexcept nogil:
    cdef Py_ssize_t fields = plan.fields
    cdef bint whole = fields >= lanes(<const Real[blendable]*>NULL)
    cdef int rows = plan.taps if plan.rank == 2 else plan.taps * plan.taps
    if fields > MAX_FIELDS:
        if rows == 2 and whole:
            blend_channels(plan, tile, source, fill, to, 2, 2, True)
        elif plan.taps == 2:
            blend_channels(plan, tile, source, fill, to, 2, rows, whole)
        else:
            blend_channels(plan, tile, source, fill, to, 4, rows, whole)
    elif plan.taps == 2:
        if fields == 1:
            blend_points(plan, tile, source, fill, to, <Two*>NULL, <One*>NULL)
        elif fields == 2:
            blend_points(plan, tile, source, fill, to, <Two*>NULL, <Two*>NULL)
        elif fields == 3:
            blend_points(plan, tile, source, fill, to, <Two*>NULL, <Three*>NULL)
        else:
            blend_points(plan, tile, source, fill, to, <Two*>NULL, <Four*>NULL)
    elif fields == 1:
        blend_points(plan, tile, source, fill, to, <Four*>NULL, <One*>NULL)
    elif fields == 2:
        blend_points(plan, tile, source, fill, to, <Four*>NULL, <Two*>NULL)
    elif fields == 3:
        blend_points(plan, tile, source, fill, to, <Four*>NULL, <Three*>NULL)
    else:
        blend_points(plan, tile, source, fill, to, <Four*>NULL, <Four*>NULL)


cdef void copy_plane(
    const Plan* plan,
    const Tile* tile,
    const storage* source,
    const storage* fill,
    storage* target,
) noexcept nogil:
    cdef const char* image = <const char*>source
    cdef const char* undefined = <const char*>(fill + plan.channels)
    cdef Py_ssize_t size = sizeof(storage)
    if storage in bits:
        if plan.fields == 1:
            copy_nearest(tile, image, <const char*>fill, undefined, <char*>target, size, size)
        elif plan.fields == 2:
            copy_nearest(tile, image, <const char*>fill, undefined, <char*>target, size, 2 * size)
        elif plan.fields == 3:
            copy_nearest(tile, image, <const char*>fill, undefined, <char*>target, size, 3 * size)
        elif plan.fields == 4:
            copy_nearest(tile, image, <const char*>fill, undefined, <char*>target, size, 4 * size)
        else:
            copy_nearest(
                tile, image, <const char*>fill, undefined, <char*>target, size, plan.fields * size
            )


cdef inline bint has_doubt(const Plan* plan, const Block* block) noexcept nogil:
    if plan.in_double:
        return any_true(is_nan(load(<const double*>block.doubt)))
    return any_true(is_nan(load(<const float*>block.doubt)))


cdef bint list_if_in_doubt(
    const Plan* plan, const Block* block, Py_ssize_t lane, Stencil* stencil
) noexcept nogil:
    cdef const void* doubt = &block.doubt[0]
    cdef double position[MAX_RANK]
    cdef int axis
    if not isnan((<const double*>doubt)[lane] if plan.in_double else (<const float*>doubt)[lane]):
        return False
    for axis in range(plan.rank):
        position[axis] = block.position[axis][lane]
    list_taps(plan, position, stencil)
    return True


cdef void settle_doubts(
    const Plan* plan, const Tile* tile, const storage* source, const storage* fill, storage* target
) noexcept nogil:
    cdef const Block* block = tile.blocks
    cdef Py_ssize_t lane, plane, field, channel
    cdef Stencil stencil
    cdef storage* to
    while block != tile.end:
        if block.kind == EDGE and has_doubt(plan, block):
            for lane in range(block.count):
                if not list_if_in_doubt(plan, block, lane, &stencil):
                    continue
                for plane in range(tile.planes):
                    to = target + plane * tile.target_plane + (block.target + lane) * plan.fields
                    for field in range(plan.fields):
                        channel = plane + field
                        if stencil.count:
                            sum_taps(
                                &stencil, source + plane * tile.source_plane + field,
                                fill + channel, to + field,
                            )
                        else:
                            to[field] = fill[plan.channels + channel]
        block += 1


cdef void sample_tile(
    const Plan* plan, Tile* tile, const storage* source, const storage* fill, storage* target
) noexcept nogil:
    cdef const storage* image
    cdef storage* to
    cdef Py_ssize_t plane
    place_tile(plan, tile)
    for plane in range(tile.planes if plan.vectorised else 0):
        image, to = source + plane * tile.source_plane, target + plane * tile.target_plane
        if plan.taps == 1:
            copy_plane(plan, tile, image, fill + plane, to)
        elif storage in blendable:
            blend_plane(plan, tile, image, fill + plane, to)
    if tile.has_edge:
        settle_doubts(plan, tile, source, fill, target)


# Sharing out tiles.

ctypedef struct Job:
    const Plan* plan
    Tile shared  # what all tiles have in common
    Py_ssize_t grid_step  # from one image's to the next's, in bytes; 0 if all share one
    Py_ssize_t theta_step
    Py_ssize_t across, down, groups  # tiles along x, y and the planes
    Scratch scratch


cdef Py_ssize_t cut_tile(const Job* job, Py_ssize_t index, int thread, Tile* tile) noexcept nogil:
    """Describe a tile, and return the index of its first plane within the batch."""
    cdef const Plan* plan = job.plan
    cdef Py_ssize_t planes = plan.channels // plan.fields, plane, image
    tile[0] = job.shared
    index, tile.start[0] = index // job.across, index % job.across * plan.tile_width
    index, tile.start[1] = index // job.down, index % job.down * plan.tile_height
    index, tile.start[2] = index // plan.size[2], index % plan.size[2]
    image, plane = index // job.groups, index % job.groups * plan.tile_planes
    tile.width = min(plan.tile_width, plan.size[0] - tile.start[0])
    tile.height = min(plan.tile_height, plan.size[1] - tile.start[1])
    tile.planes = min(plan.tile_planes, planes - plane)
    tile.grid = <const char*>tile.grid + image * job.grid_step
    tile.theta += image * job.theta_step
    tile.columns = <double*>share_of(&job.scratch, thread)
    tile.blocks = <Block*>(<char*>tile.columns + COLUMN_BYTES)
    return image * planes + plane


cdef void run_tile(
    const Job* job, Py_ssize_t index, const storage* source, const storage* fill, storage* target
) noexcept nogil:
    cdef Tile tile
    cdef Py_ssize_t plane = cut_tile(job, index, threadid(), &tile)
    sample_tile(
        job.plan,
        &tile,
        source + plane * tile.source_plane,
        fill + plane % (job.plan.channels // job.plan.fields),
        target + plane * tile.target_plane,
    )


cdef bytes prepare(
    Job* job, const Plan* plan, const unsigned char[:, ::1] grid, const double[:, ::1] theta, int threads
):
    """Fill in all that does not depend on the image's type. Return the owner of the scratch."""
    job.plan = plan
    job.shared.grid = NULL
    job.shared.theta = NULL
    job.grid_step = job.theta_step = 0
    if grid is not None:
        job.shared.grid = &grid[0, 0]
        job.grid_step = grid.shape[1] if grid.shape[0] > 1 else 0
    if theta is not None:
        job.shared.theta = &theta[0, 0]
        job.theta_step = theta.shape[1] if theta.shape[0] > 1 else 0
    job.across = ceil_div(plan.size[0], plan.tile_width)
    job.down = ceil_div(plan.size[1], plan.tile_height)
    job.groups = ceil_div(plan.channels // plan.fields, plan.tile_planes)
    cdef Py_ssize_t step = DOUBLES if plan.in_double else FLOATS
    cdef Py_ssize_t blocks = plan.tile_height * ceil_div(plan.tile_width, step)
    return allocate(&job.scratch, COLUMN_BYTES + blocks * sizeof(Block), threads)


def sample(
    Sampler sampler,
    storage[:, :, ::1] out,  # first, as Cython cannot dispatch on a const view of a struct
    const storage[:, :, ::1] image,
    const unsigned char[:, ::1] grid,
    const double[:, ::1] theta,
    const storage[:, ::1] fill,
    int threads,
):
    """Sample `image` into `out`. Both are (batch, planes, rest), and neither is empty.

    `grid` and `theta` are None, or have one row for each image or one for all. The two rows of
    `fill` hold each channel's fill, and its value at an undefined point. Nearest sampling takes
    the image as unsigned integers.
    """
    cdef Job job
    _owner = prepare(&job, &sampler.plan, grid, theta, threads)
    cdef Py_ssize_t tiles = image.shape[0] * job.groups * job.plan.size[2] * job.down * job.across
    cdef Py_ssize_t _chunk = ceil_div(tiles, 16 * threads), index
    job.shared.source_plane, job.shared.target_plane = image.shape[2], out.shape[2]
    job.shared.finite_fill = True
    for index in range(fill.shape[1]):
        job.shared.finite_fill &= isfinite(first_lane(splat_as(&fill[0, index], <double*>NULL))) != 0
    for index in prange(
        tiles, nogil=True, num_threads=threads, schedule="dynamic", chunksize=_chunk
    ):
        run_tile(&job, index, &image[0, 0, 0], &fill[0, 0], &out[0, 0, 0])
