"""Grid and affine sampling: each band of the output goes through all stages while in cache."""

cimport cython
from cython.parallel cimport prange
from libc.math cimport isfinite, isnan
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t

from .backlog cimport Backlog, deal, take_task
from fastconv._core.dtypes cimport storage
from .sample_blend cimport (
    MAX_FIELDS,
    Lookahead,
    Pass,
    blend_channels,
    blend_points,
    blendable,
    copy_nearest,
)
from .sample_job cimport (
    DOUBLES,
    EDGE,
    FLOATS,
    MAX_BAND_WIDTH,
    MAX_RANK,
    MAX_TAPS,
    Band,
    Block,
    Detail,
    Plan,
    Positions,
    after,
)
from .sample_points cimport tabulate_columns
from .sample_single cimport Stencil, list_taps, sum_taps
from .scratch cimport CACHE_LINE, Scratch, allocate, ceil_div, round_up, share_of
from fastconv._simd.fields cimport Four, One, Three, Two, first_lane, splat_as
from fastconv._simd.gather cimport Real
from fastconv._simd.vec cimport SIMD_BYTES, any_true, is_nan, lanes, load

include "sample_place.pxi"

cdef enum:
    TABLE_BYTES = MAX_RANK * MAX_BAND_WIDTH * 8
    RUNS_PER_THREAD = 16  # to share out, as some parts of a warp cost more than others

ctypedef fused bits:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

ctypedef struct Job:
    const Plan* plan
    Band first  # the arrays' starts
    Py_ssize_t grid_step  # from one image's to the next's; 0 if all share one
    Py_ssize_t theta_step
    Py_ssize_t across, down, groups  # bands along x, y and the planes
    Py_ssize_t blocks_bytes, band_bytes  # room for a band's blocks, and for its details too
    Py_ssize_t bands, runs
    Backlog backlog  # of runs
    Scratch scratch

# A thread's way through runs of bands.
ctypedef struct Cursor:
    int thread
    Py_ssize_t index  # of the next band
    Py_ssize_t stop  # the end of its run
    Band band


@cython.final
cdef class Sampler:
    """A `Plan`, converted once from a dict."""

    cdef Plan plan

    def __init__(self, Plan plan):
        self.plan = plan


# Cutting the output into bands, and placing their taps.

cdef void seek(const Job* job, Py_ssize_t index, Band* band) noexcept nogil:
    """Find a band, all but its height. Bands are numbered down each column first."""
    cdef const Plan* plan = job.plan
    cdef Py_ssize_t planes = plan.channels // plan.fields, plane, image
    index, band.start[1] = index // job.down, index % job.down * plan.band_height
    index, band.start[2] = index // plan.size[2], index % plan.size[2]
    index, band.start[0] = index // job.across, index % job.across * plan.band_width
    image, plane = index // job.groups, index % job.groups * plan.band_planes
    band.width = min(plan.band_width, plan.size[0] - band.start[0])
    band.planes = min(plan.band_planes, planes - plane)
    band.fill = job.first.fill + plane * plan.element_bytes
    plane += image * planes
    band.source = job.first.source + plane * plan.source_plane * plan.element_bytes
    band.target = job.first.target + plane * plan.target_plane * plan.element_bytes
    band.grid = job.first.grid + image * job.grid_step
    band.theta = job.first.theta + image * job.theta_step
    if band.theta:
        tabulate_columns(plan.frame, band.theta, plan.rank, band.start[0], band.width, band.columns)


cdef void place_next(const Job* job, Cursor* cursor, Block* room) noexcept nogil:
    """Move on to the next band, and fill in its blocks. After the last band there are none."""
    cdef Band* band = &cursor.band
    cdef Py_ssize_t run
    band.blocks = band.end = room
    band.details = band.details_end = <Detail*>after(room, job.blocks_bytes)
    if cursor.index == cursor.stop:
        if not take_task(&job.backlog, cursor.thread, &run):
            return
        cursor.index, cursor.stop = run * job.bands // job.runs, (run + 1) * job.bands // job.runs
        seek(job, cursor.index, band)
    elif band.start[1] + job.plan.band_height < job.plan.size[1]:
        band.start[1] += job.plan.band_height
    else:
        seek(job, cursor.index, band)
    band.height = min(job.plan.band_height, job.plan.size[1] - band.start[1])
    cursor.index += 1
    place_blocks(job.plan, band)


# Reading taps.

cdef void blend_plane(const Plan* plan, const Pass* work, const blendable* source) noexcept nogil:
    cdef Py_ssize_t fields = plan.fields
    cdef bint whole = fields >= lanes(<const Real[blendable]*>NULL)
    cdef int rank = plan.rank, rows = plan.taps if rank == 2 else plan.taps * plan.taps
    if fields > MAX_FIELDS:
        if rows == 2 and whole:
            blend_channels(plan, work, source, 2, 2, True)
        elif plan.taps == 2:
            blend_channels(plan, work, source, 2, rows, whole)
        else:
            blend_channels(plan, work, source, 4, rows, whole)
    elif plan.taps == 2:
        if fields == 1 and rank == 2:
            blend_points(plan, work, source, 2, <Two*>NULL, <One*>NULL)
        elif fields == 1:
            blend_points(plan, work, source, 3, <Two*>NULL, <One*>NULL)
        elif fields == 2:
            blend_points(plan, work, source, rank, <Two*>NULL, <Two*>NULL)
        elif fields == 3:
            blend_points(plan, work, source, rank, <Two*>NULL, <Three*>NULL)
        else:
            blend_points(plan, work, source, rank, <Two*>NULL, <Four*>NULL)
    elif fields == 1:
        blend_points(plan, work, source, rank, <Four*>NULL, <One*>NULL)
    elif fields == 2:
        blend_points(plan, work, source, rank, <Four*>NULL, <Two*>NULL)
    elif fields == 3:
        blend_points(plan, work, source, rank, <Four*>NULL, <Three*>NULL)
    else:
        blend_points(plan, work, source, rank, <Four*>NULL, <Four*>NULL)


cdef void copy_plane(const Plan* plan, const Pass* work, const bits* source) noexcept nogil:
    if plan.fields == 1:
        copy_nearest(work, <const char*>source, sizeof(bits), sizeof(bits))
    elif plan.fields == 2:
        copy_nearest(work, <const char*>source, sizeof(bits), 2 * sizeof(bits))
    elif plan.fields == 3:
        copy_nearest(work, <const char*>source, sizeof(bits), 3 * sizeof(bits))
    elif plan.fields == 4:
        copy_nearest(work, <const char*>source, sizeof(bits), 4 * sizeof(bits))
    else:
        copy_nearest(work, <const char*>source, sizeof(bits), plan.fields * sizeof(bits))


cdef inline bint has_doubt(const Plan* plan, const Block* block) noexcept nogil:
    if plan.in_double:
        return any_true(is_nan(load(<const double*>block.detail.doubt)))
    return any_true(is_nan(load(<const float*>block.detail.doubt)))


cdef bint list_if_in_doubt(
    const Plan* plan,
    const Block* block,
    const Positions* positions,
    Py_ssize_t lane,
    Stencil* stencil,
) noexcept nogil:
    cdef const void* doubt = &block.detail.doubt[0]
    cdef double position[MAX_RANK]
    cdef int axis
    if not isnan((<const double*>doubt)[lane] if plan.in_double else (<const float*>doubt)[lane]):
        return False
    for axis in range(plan.rank):
        position[axis] = positions.along[axis][lane]
    list_taps(plan, position, stencil)
    return True


cdef void settle_doubts(const Plan* plan, const Band* band, const storage* source) noexcept nogil:
    cdef const storage* fill = <const storage*>band.fill
    cdef storage* target = <storage*>band.target
    cdef const Detail* detail = band.details
    cdef const Block* block
    cdef Py_ssize_t lane, plane, field, channel
    cdef Positions positions
    cdef Stencil stencil
    cdef storage* to
    while detail != band.details_end:
        block = detail.block
        if block.kind == EDGE and has_doubt(plan, block):
            locate_block(plan, band, block, &positions)
            for lane in range(block.count):
                if not list_if_in_doubt(plan, block, &positions, lane, &stencil):
                    continue
                for plane in range(band.planes):
                    to = target + plane * plan.target_plane + (block.target + lane) * plan.fields
                    for field in range(plan.fields):
                        channel = plane + field
                        if stencil.count:
                            sum_taps(
                                &stencil, source + plane * plan.source_plane + field,
                                fill + channel, to + field,
                            )
                        else:
                            to[field] = fill[plan.channels + channel]
        detail += 1


cdef inline Pass plan_pass(
    const Plan* plan, const Band* band, const Band* following, Py_ssize_t plane
) noexcept nogil:
    cdef Py_ssize_t size = plan.element_bytes, to_target = plane * plan.target_plane * size
    cdef Py_ssize_t last_row = (plan.taps - 1) * (plan.stride[1] + (plan.rank - 2) * plan.stride[2])
    cdef Py_ssize_t to_source = (plane * plan.source_plane + following.origin + last_row) * size
    cdef Py_ssize_t further = (following.blocks.target - band.blocks.target) * plan.fields * size
    cdef Lookahead ahead = Lookahead(
        <char*>following.blocks - <char*>band.blocks,
        following.source + to_source,
        following.target + to_target + further,
    )
    cdef const char* fill = band.fill + plane * size
    cdef const char* undefined = fill + plan.channels * size
    cdef const char* limit = band.source + (plane + 1) * plan.source_plane * size
    cdef char* target = band.target + to_target
    return Pass(band.blocks, band.end, band.block_bytes, fill, undefined, limit, target, ahead)


cdef void read_band(
    const Plan* plan, const Band* band, const Band* following, const storage* source
) noexcept nogil:
    cdef Py_ssize_t plane
    cdef Pass work
    if <char*>following.end - <char*>following.blocks < <char*>band.end - <char*>band.blocks:
        following = band  # each block prefetches for its own counterpart, so there must be one
    for plane in range(band.planes if plan.vectorised else 0):
        work = plan_pass(plan, band, following, plane)
        if storage in bits:
            if plan.taps == 1:
                copy_plane(plan, &work, source + band.origin + plane * plan.source_plane)
        if storage in blendable:
            if plan.taps > 1:
                blend_plane(plan, &work, source + band.origin + plane * plan.source_plane)
    settle_doubts(plan, band, source)


cdef void sample_bands(const Job* job, int thread, const storage* like) noexcept nogil:
    """Do a thread's share. Placing stays one band ahead, so that reading can prefetch."""
    cdef char* scratch = share_of(&job.scratch, thread)
    cdef Block* blocks = <Block*>(scratch + 2 * TABLE_BYTES)
    cdef Block* spare = after(blocks, job.band_bytes)
    cdef Cursor cursor = Cursor(thread, 0, 0, job.first)
    cdef Band band
    cursor.band.columns = <double*>scratch
    cursor.band.row = <double*>(scratch + TABLE_BYTES)
    place_next(job, &cursor, blocks)
    while cursor.band.end != cursor.band.blocks:
        band = cursor.band
        place_next(job, &cursor, spare)
        read_band(job.plan, &band, &cursor.band, <const storage*>band.source)
        spare = band.blocks


cdef bytes prepare(
    Job* job, const unsigned char[:, ::1] grid, const double[:, ::1] theta, int threads
):
    """Fill in what does not depend on the image's type. Return the owner of the scratch."""
    cdef const Plan* plan = job.plan
    job.first.grid = NULL
    job.first.theta = NULL
    job.grid_step = job.theta_step = 0
    if grid is not None:
        job.first.grid = <const char*>&grid[0, 0]
        job.grid_step = grid.shape[1] if grid.shape[0] > 1 else 0
    if theta is not None:
        job.first.theta = &theta[0, 0]
        job.theta_step = theta.shape[1] if theta.shape[0] > 1 else 0
    job.across = ceil_div(plan.size[0], plan.band_width)
    job.down = ceil_div(plan.size[1], plan.band_height)
    job.groups = ceil_div(plan.channels // plan.fields, plan.band_planes)
    cdef Py_ssize_t row_blocks = ceil_div(plan.band_width, DOUBLES if plan.in_double else FLOATS)
    cdef Py_ssize_t blocks = plan.band_height * row_blocks
    cdef Py_ssize_t weights = plan.rank * plan.taps if plan.taps > 1 else 0
    job.first.block_bytes = sizeof(Block) - (MAX_RANK * MAX_TAPS - weights) * SIMD_BYTES
    job.blocks_bytes = round_up(blocks * job.first.block_bytes, CACHE_LINE)
    job.band_bytes = round_up(job.blocks_bytes + blocks * sizeof(Detail), CACHE_LINE)
    return allocate(&job.scratch, 2 * (TABLE_BYTES + job.band_bytes), threads)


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
    job.plan = &sampler.plan
    _owner = prepare(&job, grid, theta, threads)
    job.first.source, job.first.target = <const char*>&image[0, 0, 0], <char*>&out[0, 0, 0]
    job.first.fill = <const char*>&fill[0, 0]
    job.first.finite_fill = True
    cdef Py_ssize_t channel
    cdef int thread
    for channel in range(fill.shape[1]):
        if not isfinite(first_lane(splat_as(&fill[0, channel], <double*>NULL))):
            job.first.finite_fill = False

    job.bands = image.shape[0] * job.groups * job.plan.size[2] * job.down * job.across
    job.runs = 1 if threads == 1 else min(job.bands, RUNS_PER_THREAD * threads)
    _dealer = deal(&job.backlog, job.runs, threads)
    for thread in prange(threads, nogil=True, num_threads=threads, schedule="static"):
        sample_bands(&job, thread, &image[0, 0, 0])
