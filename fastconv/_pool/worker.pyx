"""One thread's scratch, and the way from tensors to a vector loop."""

from cpython.pyport cimport PY_SSIZE_T_MAX
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memset

from fastconv._shared.tensor cimport AXES, end_of

from .axis cimport window_in
from .loops cimport FOLD_LOOP, SLACK, repeat_taps, run_loop, start_args
from .plan cimport OUT, PieceSizes, count_bytes
from .sweep cimport Sweep, is_dense, start_sweep


cdef int make_workers(Scratch scratch, const PoolPlan* plan, int threads) except -1:
    """Allocate the scratch of a call. Each thread's share begins with its `PoolWorker`."""
    cdef PieceSizes sizes = plan.sizes
    cdef Py_ssize_t staged = plan.stages_out, along
    for along in range(AXES):
        staged *= plan.slab_part if plan.slab_part and along == plan.first else plan.block[along]
    cdef Py_ssize_t counts = plan.averages * plan.block[COLUMNS] * plan.block[CHANNELS]
    cdef Py_ssize_t buffers[BUFFERS]
    cdef Py_ssize_t totals[TOTALS]
    cdef int thread, i

    scratch.reserve(sizeof(PoolWorker))
    for i in range(BUFFERS):
        buffers[i] = reserve(scratch, sizes.buffer + 2 * CACHE_LINE)
    for i in range(TOTALS):
        totals[i] = reserve(scratch, sizes.total)
    cdef Py_ssize_t x_stage = reserve(scratch, sizes.x_stage)
    cdef Py_ssize_t out_stage = reserve(scratch, staged * plan.arrays[OUT].format.size)
    cdef Py_ssize_t indices_stage = reserve(scratch, staged * plan.has_indices * sizeof(int64_t))
    cdef Py_ssize_t windows = scratch.reserve(sizes.windows)
    cdef Py_ssize_t row_counts = reserve(scratch, counts * count_bytes(plan))
    cdef Py_ssize_t slab = reserve(scratch, sizes.slab), ring = reserve(scratch, sizes.ring)
    scratch.allocate(threads)

    cdef PoolWorker* worker
    for thread in range(threads):
        worker = worker_of(scratch, thread)
        memset(worker, 0, sizeof(PoolWorker))
        worker.plan = plan
        worker.x_end = end_of(&plan.arrays[X]) + (plan.items - 1) * plan.item_strides[X]
        for i in range(BUFFERS):
            worker.buffers[i] = scratch.piece(thread, buffers[i])
        for i in range(TOTALS):
            worker.totals[i] = scratch.piece(thread, totals[i])
        worker.x_stage = scratch.piece(thread, x_stage)
        worker.out_stage = scratch.piece(thread, out_stage)
        worker.indices_stage = scratch.piece(thread, indices_stage)
        worker.windows = <Range*>scratch.piece(thread, windows)
        worker.counts = scratch.piece(thread, row_counts)
        worker.slab, worker.ring = scratch.piece(thread, slab), scratch.piece(thread, ring)
    return 0


cdef Py_ssize_t reserve(Scratch scratch, Py_ssize_t size) except -1:
    return scratch.reserve(size + SLACK if size else 0)


cdef void look_ahead(PoolWorker* worker, const Tensor* section) noexcept nogil:
    """Note what lies after the part of x that is about to be reduced."""
    worker.upcoming = end_of(section)
    worker.upcoming_bytes = worker.upcoming - section.data if is_dense(section) else 0
    worker.is_near_end = worker.x_end - worker.upcoming < SLACK


cdef Py_ssize_t prefetch_distance(PoolWorker* worker, const Tensor* source) noexcept nogil:
    """Keep memory busy: a pass over scratch prefetches the next block's input as it goes."""
    if lies_in_x(worker, source):
        return PREFETCH_BYTES
    if worker.upcoming_bytes <= 0:
        return 0
    cdef Py_ssize_t distance = worker.upcoming - source.data, covered = end_of(source) - source.data
    worker.upcoming += covered
    worker.upcoming_bytes -= covered
    return distance


cdef void list_windows(
    PoolWorker* worker, LoopArgs* args, const PoolBlock* block, int along
) noexcept nogil:
    cdef const PoolAxis* axis = &worker.plan.axes[along]
    cdef Range outputs = block.outputs[along]
    cdef Py_ssize_t j
    for j in range(outputs.count):
        worker.windows[j] = window_in(axis, outputs.first + j, block.cells[along])
    args.windows, args.window_count = worker.windows, outputs.count


cdef void apply_loop(
    PoolWorker* worker, LoopArgs* args, const Tensor* source, const Tensor* target
) noexcept nogil:
    """Run a loop from one tensor to another, with the plan's reduction."""
    cdef Sweep sweep
    start_sweep(&sweep, source, target, NULL)
    # Scratch has slack after it, so only a load from x ever needs cutting short.
    args.is_near_end = worker.is_near_end and lies_in_x(worker, source)
    args.end = <const uint8_t*>worker.x_end if args.is_near_end else <uint8_t*>PY_SSIZE_T_MAX
    args.ahead = prefetch_distance(worker, source) if args.taps.count else 0
    args.longest_sum, args.flip = worker.plan.longest_sum, worker.plan.flip
    run_loop(worker.plan.reduction, args, &sweep)


cdef void fold_tensors(
    PoolWorker* worker, const Tensor* first, const Tensor* target, Py_ssize_t count,
    Py_ssize_t stride,
) noexcept nogil:
    """Combine `count` tensors like `first`, which lie `stride` bytes apart."""
    cdef LoopArgs args
    start_args(&args, FOLD_LOOP, worker.plan.word_bytes)
    repeat_taps(&args.taps, count, stride)
    apply_loop(worker, &args, first, target)
