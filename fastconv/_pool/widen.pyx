"""The route for short sums of bytes: a fold that widens its taps as it loads them from x.

It saves the pass that would first turn all of a block's elements into words.
"""

cimport cython
from libc.stdint cimport int8_t, int16_t, uint8_t

from fastconv._core cimport dtypes
from fastconv._shared.tensor cimport Tensor
from fastconv._simd.convert cimport load_as, load_part_as, store_up_to
from fastconv._simd.reduce cimport Bytes, SumInt16, move_elements
from fastconv._simd.vec cimport SIMD_BYTES, Vec, bit_cast, lanes, prefetch, zeros

from .axis cimport CHANNELS, COLUMNS, DEPTH, PoolAxis, is_regular, most_taps
from .fold cimport FoldRegion, gains_by_joining, visit_regions
from .loops cimport MOST_LISTED_TAPS, MOST_UNROLLED_TAPS, TapList, repeat_taps
from .pixel_loops cimport wanted_bytes
from .plan cimport SUM_INT16, WHOLE_POOLING, X, PoolBlock, PoolPlan, pixel_bytes
from .route cimport AxisPass, PoolRoute, is_narrow_row
from .sweep cimport (
    SOURCE, TARGET, Runs, Sweep, next_runs, run_at, start_sweep, take_pixels_as_elements
)
from .worker cimport PREFETCH_BYTES, PoolWorker

ctypedef fused small_integer:
    int8_t
    uint8_t

# A run's windows, in bytes of x. At stride 1 each element counts as a pixel.
ctypedef struct ByteWindows:
    Py_ssize_t pixel, stride
    TapList taps
    const char* last_whole  # the last place in x from which each tap can load a whole vector


@cython.final
cdef class Widen(PoolRoute):
    def __cinit__(self):
        self.name = "widen"
        self.reads_in_place = self.converts = True

    cdef bint applies(self, const PoolPlan* plan, int along) noexcept:
        return (
            along == plan.first and plan.reduction == SUM_INT16 and not plan.stages_x
            and most_taps(&plan.axes[along]) <= MOST_LISTED_TAPS and not is_narrow_row(plan, along)
            and plan.step == WHOLE_POOLING
        )

    cdef double cost(self, const PoolPlan* plan, int along) noexcept:
        """Each tap costs a load and a conversion, but the cells need no widening."""
        cdef const PoolAxis* axis = &plan.axes[along]
        return max(1.5 * most_taps(axis) * axis.out_size - 2.0 * axis.size, 0.0)

    cdef bint can_join(self, const PoolPlan* plan, int along, double earlier_taps) noexcept:
        cdef const PoolAxis* axis = &plan.axes[along]
        cdef double pixel = pixel_bytes(plan)
        if not is_narrow_row(plan, along):
            return gains_by_joining(plan, along, earlier_taps)
        return (
            is_regular(axis) and earlier_taps * most_taps(axis) <= MOST_UNROLLED_TAPS
            and 2 * axis.stride * pixel <= SIMD_BYTES and axis.out_size * pixel >= 6 * SIMD_BYTES
        )

    cdef Tensor run(
        self, PoolWorker* worker, const PoolBlock* block, const AxisPass* step
    ) noexcept nogil:
        return visit_regions(worker, block, step, widen_region)


WIDEN = Widen()


cdef void widen_region(PoolWorker* worker, const FoldRegion* region) noexcept nogil:
    cdef Tensor source = region.source, target = region.target
    cdef Py_ssize_t channels = target.shape[CHANNELS], stride = source.strides[COLUMNS]
    cdef ByteWindows windows
    cdef Sweep sweep
    cdef int along
    windows.pixel, windows.stride, windows.taps.count, windows.taps.offsets[0] = 1, 1, 1, 0
    for along in range(DEPTH, CHANNELS):
        repeat_taps(&windows.taps, region.taps[along], region.tap_strides[along])
    windows.last_whole = (
        worker.x_end - windows.taps.offsets[windows.taps.count - 1] - SIMD_BYTES // 2
    )
    if channels < stride < SIMD_BYTES // 2 and target.strides[COLUMNS] == 2 * channels:
        windows.pixel, windows.stride = channels, stride
        take_pixels_as_elements(&source)
        take_pixels_as_elements(&target)
    start_sweep(&sweep, &source, &target, NULL)
    while True:
        if worker.plan.arrays[X].format.code == dtypes.INT8:
            choose_taps(sweep.runs, windows, <int8_t*>NULL)
        else:
            choose_taps(sweep.runs, windows, <uint8_t*>NULL)
        if not next_runs(&sweep):
            return


cdef inline void choose_taps(
    Runs runs, ByteWindows windows, const small_integer* like
) noexcept nogil:
    """Constants make versions with no loop over the taps, or no shuffle."""
    cdef Py_ssize_t taps = windows.taps.count
    if windows.stride > 1 and taps == 4:
        sum_runs(runs, &windows, 4, True, like)
    elif windows.stride > 1:
        sum_runs(runs, &windows, taps, True, like)
    elif taps == 2:
        sum_runs(runs, &windows, 2, False, like)
    elif taps == 3:
        sum_runs(runs, &windows, 3, False, like)
    else:
        sum_runs(runs, &windows, taps, False, like)


cdef inline void sum_runs(
    Runs runs, const ByteWindows* windows, Py_ssize_t taps, bint compacts, const small_integer* like
) noexcept nogil:
    """Sum the taps as if the stride were 1, and if it `compacts` move the wanted sums together."""
    cdef const Py_ssize_t* offsets = &windows.taps.offsets[0]
    cdef const small_integer* source
    cdef int16_t* sums = NULL
    cdef Py_ssize_t width = lanes(sums), pixel = windows.pixel, stride = windows.stride
    cdef Py_ssize_t per_vector = (width - pixel) // stride + 1, run, cells, outputs, tap
    cdef Bytes wanted = wanted_bytes(2 * pixel, 2 * stride)
    cdef Vec[int16_t] total
    # Parts of vectors are slow, so a store spills into the later runs if these follow at once.
    cdef Py_ssize_t spill = runs.length * pixel * (runs.stride[TARGET] == 2 * runs.length * pixel)
    for run in range(runs.count):
        source = <const small_integer*>run_at(&runs, SOURCE, run)
        sums = <int16_t*>run_at(&runs, TARGET, run)
        cells, outputs = (runs.length - 1) * stride + pixel, runs.length * pixel  # those left
        while outputs > 0:
            total = zeros(sums)
            if <const char*>source <= windows.last_whole:
                for tap in range(taps):
                    if not compacts or tap % 2 == 0:  # mostly rows of two
                        prefetch(source + offsets[tap] + PREFETCH_BYTES)
                    total = total + load_as(source + offsets[tap], sums)
            else:
                for tap in range(taps):
                    total = total + load_part_as(source + offsets[tap], min(cells, width), sums)
            if compacts:
                total = bit_cast(
                    move_elements(bit_cast(total, <uint8_t*>NULL), wanted, <SumInt16*>NULL), sums
                )
            store_up_to(sums, total, outputs + (runs.count - 1 - run) * spill)
            source, cells = source + per_vector * stride, cells - per_vector * stride
            sums, outputs = sums + per_vector * pixel, outputs - per_vector * pixel
