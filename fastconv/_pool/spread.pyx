"""The route for distant or uneven windows along rows of pixels narrower than a vector.

A vector runs along each window, which leaves a few partial totals in its lanes. Those of all the
windows are laid side by side, and a slide joins them.
"""

cimport cython
from libc.math cimport ceil

from fastconv._shared.sizes cimport CACHE_LINE, Range

from .axis cimport CHANNELS, COLUMNS, PoolAxis, most_taps
from .loops cimport SLACK, SPREAD_LOOP, LoopArgs, start_args, vector_bytes
from .plan cimport PoolBlock, PoolPlan, has_one_divisor, pixel_bytes
from .route cimport AxisPass, PoolRoute, is_narrow_row
from .slide cimport slide_rows
from .sweep cimport pitched_tensor
from .worker cimport BUFFERS, RowLayout, apply_loop, fold_tensors, list_windows, next_buffer


@cython.final
cdef class Spread(PoolRoute):
    def __cinit__(self):
        self.name = "spread"
        self.reads_in_place = self.lists_windows = True

    cdef bint applies(self, const PoolPlan* plan, int along) noexcept:
        return is_narrow_row(plan, along) and plan.axes[along].dilation == 1

    cdef double cost(self, const PoolPlan* plan, int along) noexcept:
        cdef const PoolAxis* axis = &plan.axes[along]
        cdef double partials = partials_for(plan, most_taps(axis))
        cdef double joining = partials * pixel_bytes(plan) / vector_bytes
        joining *= 3 if pixel_bytes(plan) == plan.lane_bytes else min(partials, 12.0)
        return axis.out_size * (ceil(most_taps(axis) / partials) + 2 + joining)

    cdef bint can_finish(self, const PoolPlan* plan) noexcept:
        return has_one_divisor(plan)

    cdef double row_pixels(self, const PoolPlan* plan, double outputs, double cells) noexcept:
        """Joining the partial totals uses all the buffers, which should fit the cache together."""
        return BUFFERS * outputs * partials_for(plan, most_taps(&plan.axes[COLUMNS]))

    cdef Tensor run(
        self, PoolWorker* worker, const PoolBlock* block, const AxisPass* step
    ) noexcept nogil:
        cdef Py_ssize_t partials = partials_for(worker.plan, most_taps(&worker.plan.axes[COLUMNS]))
        cdef Py_ssize_t pitch = block.outputs[COLUMNS].count * partials
        cdef char* signal = next_buffer(worker)
        cdef LoopArgs args
        start_args(&args, SPREAD_LOOP, worker.plan.word_bytes)
        list_windows(worker, &args, block, COLUMNS)
        spread_windows(worker, &args, &step.source, signal, partials)
        return slide_rows(
            worker, block, step, RowLayout(partials, partials, 1, 0, pitch, pitch), signal
        )


SPREAD = Spread()


cdef Py_ssize_t partials_for(const PoolPlan* plan, Py_ssize_t taps) noexcept nogil:
    """The partial totals of a window: a power of two that fits a vector and half the window."""
    cdef Py_ssize_t partials = 1
    while 2 * partials * pixel_bytes(plan) <= vector_bytes and 4 * partials <= taps:
        partials *= 2
    return partials


cdef void spread_windows(
    PoolWorker* worker, LoopArgs* args, const Tensor* rows, char* target, Py_ssize_t partials
) noexcept nogil:
    cdef Py_ssize_t pixel = pixel_bytes(worker.plan)
    cdef Tensor results = pitched_tensor(
        target, rows.shape, worker.plan.word_bytes, args.window_count * partials
    )
    args.source_stride, args.target_stride = pixel, partials * pixel
    args.taps.count = most_taps(&worker.plan.axes[COLUMNS])  # in any window
    # One element stands for a row. With no stride of its own, the sweep never joins it into a run.
    results.shape[COLUMNS], results.shape[CHANNELS], results.strides[CHANNELS] = 1, 1, 0
    apply_loop(worker, args, rows, &results)


cdef void total_of_row(PoolWorker* worker, const Tensor* row, const Tensor* total) noexcept nogil:
    """Reduce one row of narrow pixels to one pixel."""
    cdef char lanes[CACHE_LINE + SLACK]
    cdef Range window = Range(0, row.shape[COLUMNS])
    cdef Py_ssize_t partials = partials_for(worker.plan, window.count)
    cdef Tensor first = total[0]
    cdef LoopArgs args
    start_args(&args, SPREAD_LOOP, worker.plan.word_bytes)
    args.windows, args.window_count, first.data = &window, 1, lanes
    spread_windows(worker, &args, row, lanes, partials)
    fold_tensors(worker, &first, total, partials, pixel_bytes(worker.plan))
