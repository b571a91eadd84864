"""The route for the extremes of small windows of floats, with their indices.

Each lane remembers which tap it took its value from, so x is read once and no keys are made. One
pass reduces all the axes.
"""

cimport cython
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint64_t

from fastconv._core cimport dtypes
from fastconv._core.dtypes cimport real
from fastconv._shared.sizes cimport Range
from fastconv._shared.tensor cimport AXES, Tensor
from fastconv._simd.convert cimport store_up_to
from fastconv._simd.reduce cimport (
    Bytes, ExtremeFloat64, MaxFloat32, even_elements, load_before
)
from fastconv._simd.shuffle cimport zip_high, zip_low
from fastconv._simd.vec cimport (
    SIMD_BYTES, Mask, Vec, bit_cast, iota, is_nan, lanes, less, load, prefetch, select, splat
)

from .axis cimport CHANNELS, COLUMNS, DEPTH, PoolAxis, is_regular, span_of, window_in
from .fold cimport FoldRegion, visit_regions
from .loops cimport MOST_LISTED_TAPS, TapList, repeat_taps
from .plan cimport X, PoolBlock, PoolPlan, has_words, window_taps
from .route cimport AxisPass, PoolRoute
from .sweep cimport (
    EXTRA, SOURCE, TARGET, Sweep, next_runs, run_at, start_sweep, take_pixels_as_elements
)
from .worker cimport PREFETCH_BYTES, PoolWorker, lies_in_x

# The taps of a region's windows, in the order of their indices.
ctypedef struct TrackedTaps:
    Py_ssize_t count
    Py_ssize_t offsets[MOST_LISTED_TAPS]
    int32_t places[MOST_LISTED_TAPS]  # each tap's index, less that of the first
    Py_ssize_t index_step  # from one lane's window to the next
    const uint8_t* end  # where loads must stop
    uint64_t flip  # for a minimum, the signs


@cython.final
cdef class Track(PoolRoute):
    def __cinit__(self):
        self.name, self.reads_in_place = "track", True

    cdef bint applies(self, const PoolPlan* plan, int along) noexcept:
        cdef double cells = 1
        cdef int other
        if along != plan.first or not plan.has_indices or plan.ignore_nan or has_words(plan):
            return False
        for other in range(DEPTH, CHANNELS):
            if not is_regular(&plan.axes[other]):
                return False
            cells *= span_of(&plan.axes[other])
        return (
            plan.arrays[X].format.code in (dtypes.FLOAT, dtypes.DOUBLE)
            and window_taps(plan) <= MOST_LISTED_TAPS
            and plan.index_limit <= INT32_MAX
            # It takes all of a block's cells at once, so a stage must have room for them.
            and (cells <= 2 * MOST_LISTED_TAPS or not plan.stages_x)
        )

    cdef double cost(self, const PoolPlan* plan, int along) noexcept:
        """It beats any route over keys, provided that its lanes are full."""
        cdef bint fills_lanes = plan.axes[CHANNELS].size > 1 or plan.axes[COLUMNS].stride <= 2
        return 0 if fills_lanes else PoolRoute.cost(self, plan, along)

    cdef bint can_join(self, const PoolPlan* plan, int along, double earlier_taps) noexcept:
        return True

    cdef Tensor run(
        self, PoolWorker* worker, const PoolBlock* block, const AxisPass* step
    ) noexcept nogil:
        return visit_regions(worker, block, step, track_region)


TRACK = Track()


cdef void track_region(PoolWorker* worker, const FoldRegion* region) noexcept nogil:
    cdef const PoolPlan* plan = worker.plan
    cdef const PoolAxis* axis
    cdef Tensor source = region.source, target = region.target
    cdef Tensor first_indices = source  # its addresses are the indices of the windows' first taps
    cdef TapList offsets, places
    cdef int along
    offsets.count, offsets.offsets[0], places.count, places.offsets[0] = 1, 0, 1, 0
    first_indices.data = <char*>plan.first_index
    for along in range(AXES):
        axis = &plan.axes[along]
        first_indices.strides[along] = axis.stride * axis.index_step
        first_indices.data += axis.index_step * (
            window_in(axis, region.outputs[along].first, Range(0, axis.size)).first
        )
        repeat_taps(&offsets, region.taps[along], region.tap_strides[along])
        repeat_taps(&places, region.taps[along], axis.dilation * axis.index_step)
    cdef TrackedTaps taps
    first_indices.data += sort_taps(&taps, &offsets, &places)

    cdef Py_ssize_t lane = plan.lane_bytes
    if target.shape[CHANNELS] == 1 and target.strides[COLUMNS] == lane:
        if source.strides[COLUMNS] in (lane, 2 * lane):  # the lanes can run along the row
            take_pixels_as_elements(&source)
            take_pixels_as_elements(&target)
            take_pixels_as_elements(&first_indices)
    cdef bint guarded = worker.is_near_end and lies_in_x(worker, &source)
    cdef Sweep sweep
    taps.index_step, taps.end = first_indices.strides[CHANNELS], <const uint8_t*>worker.x_end
    taps.flip = plan.flip
    start_sweep(&sweep, &source, &target, &first_indices)
    if lane == sizeof(float):
        track_sweep(worker, &sweep, &taps, guarded, <float*>NULL)
    else:
        track_sweep(worker, &sweep, &taps, guarded, <double*>NULL)


cdef Py_ssize_t sort_taps(
    TrackedTaps* taps, const TapList* offsets, const TapList* places
) noexcept nogil:
    """Order taps by index, which a flip or a transposition upsets. Return the lowest place."""
    cdef Py_ssize_t tap, slot
    taps.count = offsets.count
    for tap in range(taps.count):
        slot = tap
        while slot and taps.places[slot - 1] > places.offsets[tap]:
            taps.places[slot], taps.offsets[slot] = taps.places[slot - 1], taps.offsets[slot - 1]
            slot -= 1
        taps.places[slot], taps.offsets[slot] = places.offsets[tap], offsets.offsets[tap]
    cdef int32_t lowest = taps.places[0]
    for tap in range(taps.count):
        taps.places[tap] -= lowest
    return lowest


cdef void track_sweep(
    const PoolWorker* worker, Sweep* sweep, const TrackedTaps* taps, bint guarded, const real* like
) noexcept nogil:
    cdef Vec[int64_t] steps = iota(<int64_t>0) * splat(<int64_t>taps.index_step), first
    cdef Py_ssize_t length = sweep.runs.length, run
    cdef bint skips = sweep.strides[0][SOURCE] == 2 * sizeof(real)
    cdef const uint8_t* source
    cdef real* values
    cdef int64_t* indices
    while True:
        for run in range(sweep.runs.count):
            source = run_at(&sweep.runs, SOURCE, run)
            values = <real*>run_at(&sweep.runs, TARGET, run)
            # The two results have the same strides in elements, or else both are staged.
            indices = <int64_t*>worker.indices.data + (values - <real*>worker.out.data)
            first = steps + splat(<int64_t>run_at(&sweep.runs, EXTRA, run))
            if guarded:
                track_run(source, values, indices, length, first, skips, True, taps)
            elif skips:
                track_run(source, values, indices, length, first, True, False, taps)
            else:
                track_run(source, values, indices, length, first, False, False, taps)
        if not next_runs(sweep):
            return


cdef inline void track_run(
    const uint8_t* source, real* values, int64_t* indices, Py_ssize_t length, Vec[int64_t] first,
    bint skips, bint guarded, const TrackedTaps* taps,
) noexcept nogil:
    """Take `length` maxima. Their windows lie side by side or, if it `skips`, at stride 2."""
    cdef const uint8_t* end = taps.end
    cdef Bytes flip = bit_cast(splat(taps.flip), source)
    cdef Vec[real] best, place, cells
    cdef Mask[real] wins
    cdef Py_ssize_t x, tap
    for x from 0 <= x < length by lanes(values):
        best = load_cells(source + taps.offsets[0], skips, guarded, end, flip, values)
        place = bit_cast(splat(<int32_t>0), values)
        for tap in range(1, taps.count):
            cells = load_cells(source + taps.offsets[tap], skips, guarded, end, flip, values)
            wins = less(best, cells) | is_nan(cells)
            best = select(wins, cells, best)
            place = select(wins, bit_cast(splat(taps.places[tap]), values), place)
        store_up_to(values + x, bit_cast(bit_cast(best, source) ^ flip, values), length - x)
        store_indices(
            indices + x, length - x, bit_cast(place, &taps.places[0]), first, taps.index_step,
            values,
        )
        source += 2 * SIMD_BYTES if skips else SIMD_BYTES
        first = first + splat(<int64_t>(taps.index_step * lanes(values)))


cdef inline Vec[real] load_cells(
    const uint8_t* source, bint skips, bint guarded, const uint8_t* end, Bytes flip,
    const real* like,
) noexcept nogil:
    cdef Bytes cells = load_before(source, end) if guarded else load(source), more
    if skips:
        prefetch(source + PREFETCH_BYTES)
        more = load_before(source + SIMD_BYTES, end) if guarded else load(source + SIMD_BYTES)
        if real is float:
            cells = even_elements(cells, more, <MaxFloat32*>NULL)
        else:
            cells = even_elements(cells, more, <ExtremeFloat64*>NULL)
    return bit_cast(cells ^ flip, like)


cdef inline void store_indices(
    int64_t* indices, Py_ssize_t left, Vec[int32_t] places, Vec[int64_t] first, Py_ssize_t step,
    const real* like,
) noexcept nogil:
    cdef Vec[int32_t] zero = splat(<int32_t>0)
    if real is double:
        store_up_to(indices, first + (bit_cast(places, indices) & splat(<int64_t>INT32_MAX)), left)
    else:
        store_up_to(indices, first + bit_cast(zip_low(places, zero), indices), left)
        if left > lanes(indices):
            first = first + splat(<int64_t>(step * lanes(indices)))
            first = first + bit_cast(zip_high(places, zero), indices)
            store_up_to(indices + lanes(indices), first, left - lanes(indices))
