"""The route for very long windows along rows of narrow pixels: `scan.pyx`, within vectors.

A padded row is cut into segments one pixel shorter than the window, so that each window is the
suffix of one segment and a prefix of the next. The cost does not grow with the window.
"""

cimport cython
from libc.math cimport ceil, log2

from fastconv._shared.sizes cimport CACHE_LINE, round_up

from .loops cimport (
    FOLD_LOOP, PREFIX_LOOP, SUFFIX_LOOP, LoopArgs, LoopKind, start_args, vector_bytes
)
from .plan cimport pixel_bytes
from .slide cimport PaddedRoute, fold_rows, padded_signal
from .sweep cimport pitched_tensor, rows_in
from .worker cimport RowLayout, apply_loop, next_buffer, row_layout


@cython.final
cdef class Prefix(PaddedRoute):
    def __cinit__(self):
        self.name, self.longest_sum = "prefix", 1 << 14

    cdef bint applies(self, const PoolPlan* plan, int along) noexcept:
        return PaddedRoute.applies(self, plan, along) and plan.axes[along].dilation == 1

    cdef double cost(self, const PoolPlan* plan, int along) noexcept:
        cdef double travel = <double>plan.axes[along].out_size * plan.axes[along].stride
        cdef double padded = self.row_vectors(plan) * vector_bytes / pixel_bytes(plan)
        cdef double cost = self.set_up_cost(plan) + running_cost(plan, padded + travel)
        return cost * self.halo_penalty(plan)

    cdef Tensor run(
        self, PoolWorker* worker, const PoolBlock* block, const AxisPass* step
    ) noexcept nogil:
        return scan_rows(worker, block, step)


PREFIX = Prefix()


cdef double running_cost(const PoolPlan* plan, double pixels) noexcept:
    """The cost of running totals over so many pixels. Shuffles of small lanes are slow."""
    cdef double per_vector = vector_bytes // pixel_bytes(plan)
    cdef double shuffles = 1.3 * (ceil(log2(per_vector)) + 1) + (0 if plan.lane_bytes >= 4 else 3)
    return (pixels / per_vector + 2) * (shuffles + 3)


cdef Tensor scan_rows(
    PoolWorker* worker, const PoolBlock* block, const AxisPass* step
) noexcept nogil:
    cdef RowLayout layout = row_layout(worker.plan, block)
    cdef char* signal = padded_signal(worker, block, step.source, layout)
    cdef Py_ssize_t segment = layout.taps - 1, starts = layout.span - segment
    cdef Py_ssize_t rows = rows_in(step.source.shape), to_last = segment * pixel_bytes(worker.plan)
    cdef char* suffixes
    cdef char* prefixes
    cdef LoopArgs args
    start_args(&args, FOLD_LOOP, worker.plan.word_bytes)
    if segment:
        suffixes = accumulate(worker, SUFFIX_LOOP, layout, signal, rows, round_up(starts, segment))
        prefixes = accumulate(worker, PREFIX_LOOP, layout, signal + to_last, rows, starts)
        args.taps.count, args.taps.offsets[1] = 2, prefixes - suffixes
        signal, layout.taps = suffixes, 1
    return fold_rows(worker, block, step, &args, layout, signal)


cdef char* accumulate(
    PoolWorker* worker, LoopKind kind, RowLayout layout, char* signal, Py_ssize_t rows,
    Py_ssize_t length,
) noexcept nogil:
    """Fill a buffer with running totals over the first `length` pixels of each row."""
    cdef Py_ssize_t pixel = pixel_bytes(worker.plan)
    cdef Tensor source = pitched_tensor(signal, [1, 1, rows, length, 1], pixel, layout.pitch)
    cdef Tensor totals = source
    cdef LoopArgs args
    totals.data = next_buffer(worker) + CACHE_LINE  # suffixes spill backwards
    start_args(&args, kind, pixel)
    args.segment = (layout.taps - 1) * pixel
    apply_loop(worker, &args, &source, &totals)
    return totals.data
