# Sampling one point on its own, tap by tap. This serves what a box of taps cannot: 64-bit
# integers, the seam of circular padding, and non-finite values at the image's edge.

from libc.math cimport fabs, fmod, isfinite, isnan, rintl
from libc.stdint cimport INT64_MAX, INT64_MIN, UINT64_MAX, int64_t, uint64_t

from fastconv._core.dtypes cimport storage
from .sample_job cimport CIRCULAR, MAX_RANK, MAX_TAPS, READS_FILL, REFLECTION, ZEROS, Plan
from .sample_taps cimport bring_near, first_tap, mirror_period
from fastconv._simd.convert cimport store_part_as
from fastconv._simd.fields cimport first_lane, splat_as
from fastconv._simd.gather cimport Real
from fastconv._simd.vec cimport Vec, splat

ctypedef struct Tap:
    Py_ssize_t offset  # or READS_FILL
    double weight
    bint outside

ctypedef struct Stencil:
    int count  # 0 if the point is undefined
    Tap taps[MAX_TAPS * MAX_TAPS * MAX_TAPS]


cdef inline Py_ssize_t pad_cell(const Plan* plan, int axis, Py_ssize_t cell) noexcept nogil:
    """Return the cell that stands in for one outside the image."""
    cdef Py_ssize_t length = plan.length[axis], period = <Py_ssize_t>mirror_period(plan, axis)
    if plan.padding == CIRCULAR:
        return (cell % length + length) % length
    if plan.padding == REFLECTION:
        cell = (cell % period + period) % period
        cell = min(cell, period - cell - (not plan.align_corners))
    return min(max(cell, 0), length - 1)


cdef inline void list_axis_taps(
    const Plan* plan, int axis, double position, Tap* taps
) noexcept nogil:
    cdef Py_ssize_t length = plan.length[axis], first, cell
    cdef Vec[double] weights[MAX_TAPS]
    cdef int tap
    if plan.padding == ZEROS:
        position = min(max(position, -3.0), length + 2.0)
    elif plan.padding == CIRCULAR:
        position = fmod(position, 2 * length)  # an even period keeps the side of a tie
    elif plan.padding == REFLECTION:
        position = fmod(position, mirror_period(plan, axis))
    if plan.padding != REFLECTION or plan.taps != 4:
        position = first_lane(bring_near(plan, axis, plan.taps, splat(position)))
    first = <Py_ssize_t>first_lane(first_tap(plan, plan.taps, splat(position), weights))
    for tap in range(plan.taps):
        cell = first + tap
        taps[tap].outside = not 0 <= cell < length
        taps[tap].offset = plan.stride[axis] * (
            pad_cell(plan, axis, cell) if taps[tap].outside else cell
        )
        taps[tap].weight = first_lane(weights[tap])


cdef inline void list_taps(
    const Plan* plan, const double* position, Stencil* stencil
) noexcept nogil:
    """List the taps that count. The heaviest comes first."""
    cdef Tap along[MAX_RANK][MAX_TAPS]
    cdef Tap tap
    cdef bint only_fill = True
    cdef int axis, x, y, z
    stencil.count = 0
    along[2][0] = Tap(0, 1, False)
    for axis in range(plan.rank):
        if isnan(position[axis]) or (plan.padding >= REFLECTION and not isfinite(position[axis])):
            return
        list_axis_taps(plan, axis, position[axis], along[axis])
    for z in range(plan.taps if plan.rank == 3 else 1):
        for y in range(plan.taps):
            for x in range(plan.taps):
                tap.offset = along[0][x].offset + along[1][y].offset + along[2][z].offset
                tap.weight = along[0][x].weight * along[1][y].weight * along[2][z].weight
                tap.outside = along[0][x].outside | along[1][y].outside | along[2][z].outside
                if tap.outside and tap.weight == 0:
                    continue
                if tap.outside and plan.padding == ZEROS:
                    tap.offset = READS_FILL
                only_fill &= tap.offset == READS_FILL
                if stencil.count and fabs(tap.weight) > fabs(stencil.taps[0].weight):
                    tap, stencil.taps[0] = stencil.taps[0], tap
                stencil.taps[stencil.count] = tap
                stencil.count += 1
    if only_fill:
        stencil.count = 1


cdef inline const storage* read_by(
    const Tap* tap, const storage* source, const storage* fill
) noexcept nogil:
    return fill if tap.offset == READS_FILL else source + tap.offset


cdef inline void sum_taps(
    const Stencil* stencil, const storage* source, const storage* fill, storage* target
) noexcept nogil:
    """Interpolate one channel of one defined point."""
    cdef const storage* heaviest = read_by(stencil.taps, source, fill)
    cdef const storage* value
    cdef double total = 0
    cdef long double wide, lowest, highest
    cdef int tap
    if stencil.count == 1:
        target[0] = heaviest[0]
    elif storage is int64_t or storage is uint64_t:
        # Summing differences keeps whole pixels and flat regions exact, beyond 2^53 too.
        for tap in range(1, stencil.count):
            value = read_by(&stencil.taps[tap], source, fill)
            total += stencil.taps[tap].weight * <double>(<long double>value[0] - heaviest[0])
        lowest = INT64_MIN if storage is int64_t else <int64_t>0
        highest = <uint64_t>INT64_MAX if storage is int64_t else UINT64_MAX
        wide = rintl(<long double>heaviest[0] + total)
        target[0] = <storage>min(max(wide, lowest), highest)
    else:
        for tap in range(stencil.count):
            value = read_by(&stencil.taps[tap], source, fill)
            total += stencil.taps[tap].weight * first_lane(splat_as(value, &total))
        store_part_as(target, splat_as(&total, <const Real[storage]*>NULL), 1)
