"""Grid and affine sampling.

The output is cut into *blocks*, a few rows high, and a block into *groups*, with one point in each
lane of a vector. A block goes through three stages while it is in the cache. Each option lives in
one stage, so none multiplies the code for another.

=========  ==========================  ===========================  =========================
stage      modules                     knows about                  makes
=========  ==========================  ===========================  =========================
positions  positions                   grid, matrix, units          pixel coordinates
placing    placing, splits,            mode, padding, ties,         for each point, an offset
           edges, padding              non-finite points            and weights: see groups
reading    blend, nearest, pointwise   dtype, channels, byte order  the result
=========  ==========================  ===========================  =========================

Placing is done once for all the channels of a block. It runs one block ahead of reading, which can
so prefetch the pixels of a warp that the hardware could not foresee. Its groups are also all that
the transpose of sampling would need.
"""

cimport cython
from libc.stdint cimport uint8_t
from libc.string cimport memset

from fastconv._core cimport dtypes
from fastconv._shared.handover cimport format_of, tensor_of
from fastconv._shared.move cimport read_tensor, write_tensor
from fastconv._shared.scratch cimport Scratch
from fastconv._shared.sizes cimport Range, ceil_div
from fastconv._shared.tasks cimport Team, run_tasks, team_for
from fastconv._shared.tensor cimport C, N, W, Format, Tensor, end_of, narrow
from fastconv._simd.vec cimport SIMD_BYTES

from .blend cimport blend_plane
from .blocks cimport find_block, largest_block, part_of, points_in, stage_for
from .groups cimport EdgeGroup, PlacedBlock, PlaneToRead, PointGroup, size_of_group
from .nearest cimport clean_bools, copy_plane
from .placing cimport place_taps
from .planning cimport estimate_nanoseconds, plan_sampling
from .pointwise cimport redo_points
from .positions cimport Locator, LocatorPieces, reserve_locator, start_locator
from .sampling cimport SampleBlock, Sampling, TapRules, Units, fields_of

# What one thread keeps from task to task.
ctypedef struct SampleWorker:
    Locator locator
    PlacedBlock blocks[2]
    PlacedBlock* placed_ahead  # one of those
    Py_ssize_t task_ahead  # its number
    Py_ssize_t last_task
    char* stage  # for a block of the result
    char* fill  # for the channels from `fill_channel` on, laid out as the fields of a pixel
    char* undefined  # likewise
    Py_ssize_t fill_channel


def sample(
    const uint8_t[:, :, :, :, :] image not None,
    uint8_t[:, :, :, :, :] out not None,
    int out_type,
    const uint8_t[:, :, :, :, :] grid,
    const uint8_t[:, :, :, :, :] theta,
    tuple codes not None,
    bytes fill not None,
    bint finite_fill,
    double edge_tolerance,
):
    """Sample `image` into `out`, neither of which is empty. `grid` or `theta` may be None.

    `sampling.pxd` tells how their axes are used, and `checks.py` what `codes` holds. `fill` is the
    table of a `Fill`.
    """
    cdef SamplingCall call = SamplingCall.__new__(SamplingCall)
    cdef Sampling* sampling = &call.sampling
    cdef TapRules* rules = &sampling.rules
    cdef int image_type, grid_type, theta_type
    cdef Units units
    (
        image_type, grid_type, theta_type, rules.rank, rules.taps, rules.padding, units,
        rules.align_corners, rules.ties_away, rules.nonfinite_to_centre,
    ) = codes
    rules.finite_fill, rules.edge_tolerance = finite_fill, edge_tolerance
    rules.zero_fill = is_all_zero(fill, len(fill) // 2)
    sampling.image, sampling.out = tensor_of(image, image_type), tensor_of(out, out_type)
    sampling.warp.rank = rules.rank
    if grid is not None:
        sampling.warp.grid = tensor_of(grid, grid_type)
    if theta is not None:
        sampling.warp.theta = tensor_of(theta, theta_type)
    sampling.fill = fill_tensor(fill, format_of(image_type & ~dtypes.SWAPPED))
    plan_sampling(sampling, units, SIMD_BYTES)

    cdef Team team = team_for(estimate_nanoseconds(sampling))
    call.start_workers(team.size)
    run_tasks(team, run_task, <void*>call, sampling.blocking.count)
    call.scratch.check_fences()


cdef bint is_all_zero(const char* data, Py_ssize_t size) noexcept nogil:
    while size and not data[size - 1]:
        size -= 1
    return size == 0


cdef Tensor fill_tensor(bytes table, Format format) noexcept:
    cdef Py_ssize_t row = len(table) // 2, step = format.size if row > format.size else 0
    return Tensor(table, [2, row // format.size, 1, 1, 1], [row, step, 0, 0, 0], format)


@cython.final
@cython.no_gc
cdef class SamplingCall:
    cdef Sampling sampling  # starts as zeros
    cdef Scratch scratch  # a thread's share starts with its SampleWorker

    cdef int start_workers(self, int threads) except -1:
        cdef const Sampling* sampling = &self.sampling
        cdef SampleBlock block = largest_block(&sampling.blocking)
        cdef Py_ssize_t groups = block.depth * block.height * ceil_div(block.width, sampling.lanes)
        cdef Py_ssize_t pixel_bytes = pixel_bytes_of(sampling, block.parts[C].count)
        cdef Py_ssize_t group_bytes = size_of_group(sampling.rules.rank, sampling.rules.taps)
        cdef Py_ssize_t groups_at[2]
        cdef Py_ssize_t edges_at[2]
        cdef Scratch scratch = Scratch.__new__(Scratch)
        cdef SampleWorker* worker
        cdef char* share
        cdef int thread, i
        self.scratch = scratch
        scratch.reserve(sizeof(SampleWorker))
        cdef LocatorPieces pieces = reserve_locator(scratch, &sampling.warp, &sampling.blocking)
        for i in range(2):
            groups_at[i] = scratch.reserve(groups * group_bytes)
            edges_at[i] = scratch.reserve(groups * sizeof(EdgeGroup))
        cdef Py_ssize_t staged = points_in(&block) if sampling.stages_out else 0
        cdef Py_ssize_t stage_at = scratch.reserve(staged * pixel_bytes)
        cdef Py_ssize_t fill_at = scratch.reserve(pixel_bytes)
        cdef Py_ssize_t undefined_at = scratch.reserve(pixel_bytes)
        scratch.allocate(threads)
        for thread in range(threads):
            share = scratch.piece(thread, 0)
            worker = <SampleWorker*>share
            start_locator(&worker.locator, &sampling.warp, &sampling.blocking, &pieces, share)
            for i in range(2):
                worker.blocks[i].groups = <PointGroup*>(share + groups_at[i])
                worker.blocks[i].edges = <EdgeGroup*>(share + edges_at[i])
            worker.placed_ahead = &worker.blocks[0]
            worker.task_ahead = worker.last_task = worker.fill_channel = -1
            worker.stage, worker.fill = share + stage_at, share + fill_at
            worker.undefined = share + undefined_at
            memset(worker.fill, 0, pixel_bytes)  # for the fields between channels
            memset(worker.undefined, 0, pixel_bytes)
        return 0


cdef inline Py_ssize_t pixel_bytes_of(const Sampling* sampling, Py_ssize_t channels) noexcept nogil:
    """The scratch that a point's result takes, in all planes together."""
    cdef Py_ssize_t elements = fields_of(&sampling.access, channels)
    return (elements if sampling.access.interleaved else channels) * sampling.image.format.size


cdef void run_task(void* call, Py_ssize_t task, int thread) noexcept nogil:
    """Make one block, after placing the one that this thread is likely to get next."""
    cdef const Sampling* sampling = &(<SamplingCall>call).sampling
    cdef SampleWorker* worker = <SampleWorker*>(<SamplingCall>call).scratch.piece(thread, 0)
    cdef PlacedBlock* current = worker.placed_ahead
    if worker.task_ahead != task:
        place_block(sampling, worker, task, current)
    # A thread that has run out of its own tasks takes another's, from the last one backwards.
    cdef bint backwards = worker.last_task >= 0 and task != worker.last_task + 1
    worker.last_task, worker.task_ahead = task, task - 1 if backwards else task + 1
    if 0 <= worker.task_ahead < sampling.blocking.count:
        worker.placed_ahead = &worker.blocks[current == &worker.blocks[0]]
        place_block(sampling, worker, worker.task_ahead, worker.placed_ahead)
    read_block(sampling, worker, current, worker.placed_ahead)


cdef void place_block(
    const Sampling* sampling, SampleWorker* worker, Py_ssize_t task, PlacedBlock* placed
) noexcept nogil:
    cdef const SampleBlock* block = &placed.block
    cdef Py_ssize_t size = sampling.image.format.size
    placed.block = find_block(&sampling.blocking, task)
    placed.source = sampling.image.data + block.parts[N].first * sampling.image.strides[N]
    placed.source += block.parts[C].first * sampling.image.strides[C]
    placed.target = part_of(&sampling.out, block)
    if sampling.stages_out and sampling.access.interleaved:
        placed.target = stage_for(
            &placed.target,
            worker.stage,
            pixel_bytes_of(sampling, block.parts[C].count),
            sampling.access.channel_step * size,
        )
    elif sampling.stages_out:
        placed.target = stage_for(&placed.target, worker.stage, size, points_in(block) * size)
    place_taps(sampling, &worker.locator, placed)


cdef inline Py_ssize_t bytes_of_groups(const PlacedBlock* placed) noexcept nogil:
    return <char*>placed.groups_end - <char*>placed.groups


cdef void read_block(
    const Sampling* sampling,
    SampleWorker* worker,
    const PlacedBlock* placed,
    const PlacedBlock* ahead,
) noexcept nogil:
    cdef Range channels = placed.block.parts[C]
    cdef Py_ssize_t size = sampling.image.format.size, field
    cdef bint interleaved = sampling.access.interleaved
    cdef Py_ssize_t fields = pixel_bytes_of(sampling, channels.count) // size
    cdef Py_ssize_t step = sampling.access.plane_fields
    cdef Py_ssize_t source_step = step * size if interleaved else sampling.image.strides[C]
    cdef Tensor part
    fetch_fill(sampling, worker, channels)
    if bytes_of_groups(ahead) < bytes_of_groups(placed):
        ahead = placed  # each group prefetches for its counterpart, so there must be one
    cdef PlaneToRead plane = PlaneToRead(
        groups=placed.groups,
        groups_end=placed.groups_end,
        group_bytes=size_of_group(sampling.rules.rank, sampling.rules.taps),
        fields=step,
        source=placed.source,
        source_end=end_of(&sampling.image),
        fill=worker.fill,
        undefined=worker.undefined,
        target=placed.target.data,
        target_stride=placed.target.strides[W],
        to_next_group=<char*>ahead.groups - <char*>placed.groups,
        next_source=ahead.source + sampling.access.last_run,
        next_target=ahead.target.data,
    )
    for field from 0 <= field < fields by step:
        plane.fields = min(step, fields - field)
        if sampling.rules.taps == 1:
            copy_plane(&plane, size)
        elif not sampling.pointwise:
            blend_plane(sampling, &plane)
        plane.source += source_step
        plane.next_source += source_step
        plane.target += step * size if interleaved else placed.target.strides[C]
        plane.next_target += step * size if interleaved else ahead.target.strides[C]
        plane.fill += step * size
        plane.undefined += step * size
    redo_points(sampling, placed, worker.fill, worker.undefined)

    if sampling.image.format.code == dtypes.BOOL:
        size = points_in(&placed.block) * pixel_bytes_of(sampling, channels.count)
        clean_bools(<uint8_t*>worker.stage, size)
    if sampling.stages_out:
        part = part_of(&sampling.out, &placed.block)
        write_tensor(&placed.target, &part)


cdef void fetch_fill(const Sampling* sampling, SampleWorker* worker, Range channels) noexcept nogil:
    """Copy the fill of these channels to scratch, unless it is there already."""
    if not sampling.fill.strides[C]:
        channels = Range(0, sampling.blocking.block[C])
    if channels.first == worker.fill_channel:
        return
    cdef Tensor part = sampling.fill
    cdef Py_ssize_t step = sampling.access.channel_step if sampling.access.interleaved else 1
    narrow(&part, C, channels if step else Range(0, 1))
    cdef Tensor stage = stage_for(&part, worker.fill, 0, step * part.format.size)
    stage.strides[N] = worker.undefined - worker.fill
    read_tensor(&stage, &part)
    worker.fill_channel = channels.first
