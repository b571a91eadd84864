"""The route for long windows that overlap, by running totals (van Herk; Gil and Werman).

Neighbouring windows that all touch one pivot are each a total that runs backward from it, combined
with one that runs forward. That is three steps a cell at any size of window, and nothing is ever
subtracted.
"""

cimport cython

from fastconv._shared.sizes cimport Range
from fastconv._shared.tensor cimport narrow

from .axis cimport CHANNELS, PoolAxis, most_cells, most_taps
from .blocking cimport outputs_for_halo
from .loops cimport SCAN_LOOP, LoopArgs, start_args
from .plan cimport PoolPlan, pixel_bytes
from .route cimport AxisPass, PoolRoute, cache_penalty, is_narrow_row, target_of
from .worker cimport apply_loop, list_windows


@cython.final
cdef class Scan(PoolRoute):
    def __cinit__(self):
        self.name, self.longest_sum = "scan", 256
        self.reads_in_place = self.lists_windows = self.scans = True

    cdef bint applies(self, const PoolPlan* plan, int along) noexcept:
        return plan.axes[along].dilation == 1

    cdef double cost(self, const PoolPlan* plan, int along) noexcept:
        """A step waits for the one before it, and handles one cell however narrow that is."""
        cdef const PoolAxis* axis = &plan.axes[along]
        cdef double taps = most_taps(axis), block_bytes = min(pixel_bytes(plan), 1024)
        cdef double steps = max(5.0 * axis.out_size * axis.stride, 4 * taps) + 1
        cdef int inner
        if is_narrow_row(plan, along):
            return 3 * steps
        if along != plan.first:
            return steps
        if taps > self.longest_sum:
            return 2 * steps
        for inner in range(along + 1, CHANNELS):
            block_bytes *= most_cells(&plan.axes[inner], outputs_for_halo(plan, inner))
        return steps * cache_penalty(block_bytes * min(taps / axis.stride, <double>axis.out_size))

    cdef Tensor run(
        self, PoolWorker* worker, const PoolBlock* block, const AxisPass* step
    ) noexcept nogil:
        cdef Tensor target = target_of(worker, block, step)
        scan_axis(worker, block, step.along, &step.source, &target)
        return target


SCAN = Scan()


cdef void scan_axis(
    PoolWorker* worker, const PoolBlock* block, int along, const Tensor* source,
    const Tensor* target,
) noexcept nogil:
    cdef Py_ssize_t first = 0, stop, pivot, count = block.outputs[along].count
    cdef const Range* windows = worker.windows
    cdef Tensor results
    cdef LoopArgs args
    start_args(&args, SCAN_LOOP, worker.plan.word_bytes)
    list_windows(worker, &args, block, along)
    args.source_stride, args.target_stride = source.strides[along], target.strides[along]
    while first < count:
        pivot, stop = windows[first].first + windows[first].count, first + 1
        while stop < count and windows[stop].first <= pivot:
            stop += 1
        args.windows, args.window_count = windows + first, stop - first
        results = target[0]
        narrow(&results, along, Range(first, 1))
        apply_loop(worker, &args, source, &results)
        first = stop
