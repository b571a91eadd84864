"""The route for short sums of bytes: a fold that widens its taps as it loads them from x.

It saves the pass that would first turn all of a block's elements into words.
"""

cimport cython
from libc.stdint cimport int8_t, int16_t, uint8_t

from fastconv._core cimport dtypes
from fastconv._shared.tensor cimport Tensor
from fastconv._simd.convert cimport load_as, load_part_as
from fastconv._simd.vec cimport Vec, lanes, prefetch, store, store_part, zeros

from .axis cimport CHANNELS, DEPTH, PoolAxis, most_taps
from .fold cimport Region, gains_by_joining, visit_regions
from .loops cimport MOST_LISTED_TAPS, TapList, repeat_taps
from .plan cimport SUM_INT16, X, PoolBlock, PoolPlan
from .route cimport AxisPass, PoolRoute, is_narrow_row
from .sweep cimport SOURCE, TARGET, Runs, Sweep, next_runs, run_at, start_sweep
from .worker cimport PREFETCH_BYTES, PoolWorker

ctypedef fused small_integer:
    int8_t
    uint8_t


@cython.final
cdef class Widen(PoolRoute):
    def __cinit__(self):
        self.name = "widen"
        self.reads_in_place = self.converts = True

    cdef bint applies(self, const PoolPlan* plan, int along) noexcept:
        return (
            along == plan.first and plan.reduction == SUM_INT16 and not plan.stages_x
            and most_taps(&plan.axes[along]) <= MOST_LISTED_TAPS and not is_narrow_row(plan, along)
        )

    cdef double cost(self, const PoolPlan* plan, int along) noexcept:
        """That of a fold, less that of widening the cells."""
        cdef const PoolAxis* axis = &plan.axes[along]
        return max(<double>most_taps(axis) * axis.out_size - 2.0 * axis.size, 0.0)

    cdef bint can_join(self, const PoolPlan* plan, int along, double earlier_taps) noexcept:
        return not is_narrow_row(plan, along) and gains_by_joining(plan, along, earlier_taps)

    cdef Tensor run(
        self, PoolWorker* worker, const PoolBlock* block, const AxisPass* step
    ) noexcept nogil:
        return visit_regions(worker, block, step, widen_region)


WIDEN = Widen()


cdef void widen_region(PoolWorker* worker, const Region* region) noexcept nogil:
    cdef TapList taps
    cdef Sweep sweep
    cdef int along
    taps.count, taps.offsets[0] = 1, 0
    for along in range(DEPTH, CHANNELS):
        repeat_taps(&taps, region.taps[along], region.tap_strides[along])
    start_sweep(&sweep, &region.source, &region.target, NULL)
    while True:
        if worker.plan.arrays[X].format.code == dtypes.INT8:
            choose_taps(sweep.runs, &taps, <int8_t*>NULL)
        else:
            choose_taps(sweep.runs, &taps, <uint8_t*>NULL)
        if not next_runs(&sweep):
            return


cdef inline void choose_taps(
    Runs runs, const TapList* taps, const small_integer* like
) noexcept nogil:
    """A constant number of taps unrolls the loop over them."""
    if taps.count == 2:
        sum_runs(runs, taps.offsets, 2, like)
    elif taps.count == 3:
        sum_runs(runs, taps.offsets, 3, like)
    else:
        sum_runs(runs, taps.offsets, taps.count, like)


cdef inline void sum_runs(
    Runs runs, const Py_ssize_t* offsets, Py_ssize_t taps, const small_integer* like
) noexcept nogil:
    cdef const small_integer* source
    cdef int16_t* sums = NULL
    cdef Vec[int16_t] total
    cdef Py_ssize_t last = runs.length - lanes(sums), run, x, tap
    for run in range(runs.count):
        source = <const small_integer*>run_at(&runs, SOURCE, run)
        sums = <int16_t*>run_at(&runs, TARGET, run)
        if last < 0:
            total = zeros(sums)
            for tap in range(taps):
                total = total + load_part_as(source + offsets[tap], runs.length, sums)
            store_part(sums, total, runs.length)
            continue
        for x from 0 <= x < runs.length by lanes(sums):
            x, total = min(x, last), zeros(sums)
            for tap in range(taps):
                prefetch(source + offsets[tap] + x + PREFETCH_BYTES)
                total = total + load_as(source + offsets[tap] + x, sums)
            store(sums + x, total)
