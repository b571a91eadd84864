"""The grid of an affine map: the first stage of sampling, with its positions as the result."""

cimport cython
from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from fastconv._core cimport dtypes
from fastconv._shared.handover cimport tensor_of
from fastconv._shared.move cimport write_tensor
from fastconv._shared.scratch cimport Scratch
from fastconv._shared.tasks cimport Team, run_tasks, team_for
from fastconv._shared.tensor cimport C, D, H, N, W, Tensor
from fastconv._simd.convert cimport BFloat16, Half, store_as
from fastconv._simd.fields cimport Three, Two, store_fields
from fastconv._simd.gather cimport Real
from fastconv._simd.vec cimport Vec, lanes, load, splat

from .blocks cimport (
    BlockLimits,
    cut_output,
    find_block,
    largest_block,
    part_of,
    points_in,
    rows_adjoin,
    stage_for,
)
from .groups cimport DOUBLES, FLOATS
from .planning cimport plan_warp
from .positions cimport (
    Locator,
    LocatorPieces,
    RowPositions,
    locate_block,
    locate_row,
    reserve_locator,
    start_locator,
)
from .sampling cimport MAX_RANK, NORMALIZED, SampleBlocking, SampleBlock, Warp

cdef enum:
    LONGEST_ROW = 2048

ctypedef fused coordinate:
    Half
    BFloat16
    float
    double


def fill_grid(
    const uint8_t[:, :, :, :, :] theta not None,
    int theta_type,
    uint8_t[:, :, :, :, :] grid not None,
    int grid_type,
    bint align_corners,
):
    """Fill a grid that is not empty, and has its coordinates along C."""
    cdef GridCall call = GridCall.__new__(GridCall)
    cdef Tensor* out = &call.out
    call.out, call.warp.theta = tensor_of(grid, grid_type), tensor_of(theta, theta_type)
    cdef Py_ssize_t rank = out.shape[C], size = out.format.size
    call.warp.rank = rank
    plan_warp(&call.warp, out, NULL, NORMALIZED, align_corners)
    cut_output(&call.blocking, out, &call.warp, W, BlockLimits(rank, LONGEST_ROW, 0, FLOATS))
    call.stages_out = not (
        out.format.native
        and out.strides[C] == size
        and out.strides[W] == rank * size
        and (rows_adjoin(out, call.blocking.block) or not call.blocking.joins_rows)
    )

    cdef SampleBlock block = largest_block(&call.blocking)
    cdef Py_ssize_t points = out.shape[N] * out.shape[D] * out.shape[H] * out.shape[W]
    cdef Team team = team_for(0.2 * rank * points)
    cdef Scratch scratch = Scratch()
    scratch.reserve(sizeof(Locator))
    cdef LocatorPieces pieces = reserve_locator(scratch, &call.warp, &call.blocking)
    call.stage_at = scratch.reserve(call.stages_out * points_in(&block) * rank * size)
    scratch.allocate(team.size)
    cdef char* share
    cdef int thread
    for thread in range(team.size):
        share = scratch.piece(thread, 0)
        start_locator(<Locator*>share, &call.warp, &call.blocking, &pieces, share)
    call.scratch = scratch
    run_tasks(team, fill_block, <void*>call, call.blocking.count)
    scratch.check_fences()


@cython.final
@cython.no_gc
cdef class GridCall:
    cdef Warp warp  # starts as zeros
    cdef Tensor out
    cdef SampleBlocking blocking
    cdef bint stages_out
    cdef Scratch scratch  # a thread's share starts with its Locator
    cdef Py_ssize_t stage_at

    cdef void fill_block(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Locator* locator = <Locator*>self.scratch.piece(thread, 0)
        cdef SampleBlock block = find_block(&self.blocking, task)
        cdef Tensor part = part_of(&self.out, &block), target = part
        cdef Py_ssize_t size = part.format.size, layer, row
        cdef int rank = self.warp.rank
        cdef RowPositions positions
        cdef char* to
        if self.stages_out:
            target = stage_for(&part, self.scratch.piece(thread, self.stage_at), rank * size, size)
        locate_block(locator, &block)
        for layer in range(block.depth):
            for row in range(block.height):
                locate_row(locator, layer, row, &positions)
                to = target.data + layer * target.strides[D] + row * target.strides[H]
                if part.format.code == dtypes.HALF:
                    write_row(&positions, rank, block.width, <Half*>to)
                elif part.format.code == dtypes.BFLOAT16:
                    write_row(&positions, rank, block.width, <BFloat16*>to)
                elif part.format.code == dtypes.FLOAT:
                    write_row(&positions, rank, block.width, <float*>to)
                else:
                    write_row(&positions, rank, block.width, <double*>to)
        if self.stages_out:
            write_tensor(&target, &part)


cdef void fill_block(void* call, Py_ssize_t task, int thread) noexcept nogil:
    (<GridCall>call).fill_block(task, thread)


cdef void write_row(
    const RowPositions* positions, int rank, Py_ssize_t width, coordinate* row
) noexcept nogil:
    if rank == 2:
        write_points(positions[0], 2, width, row)
    else:
        write_points(positions[0], 3, width, row)


cdef inline void write_points(
    RowPositions positions, int rank, Py_ssize_t width, coordinate* row
) noexcept nogil:
    """The last vector overlaps the one before it. A row that is shorter goes through `spare`."""
    cdef Py_ssize_t step = lanes(<const Real[coordinate]*>NULL), column, x, lane
    cdef Vec[Real[coordinate]] points[MAX_RANK]
    cdef Vec[Real[coordinate]] spare[MAX_RANK]
    cdef coordinate* to = row if width >= step else <coordinate*>spare
    cdef int i
    for column from 0 <= column < width by step:
        x = max(min(column, width - step), 0)
        for i in range(rank):
            for lane from 0 <= lane < step by DOUBLES:
                store_as(
                    <Real[coordinate]*>(points + i) + lane,
                    load(positions.along[i] + x + lane) + splat(positions.shift[i]),
                )
        if rank == 2:
            store_fields(to + x * rank, points, <Two*>NULL)
        else:
            store_fields(to + x * rank, points, <Three*>NULL)
    if width < step:
        memcpy(row, spare, width * rank * sizeof(coordinate))
