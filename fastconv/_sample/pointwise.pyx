"""Sampling a point on its own, tap by tap, in float64.

This serves what a footprint cannot: the seam of circular padding, non-finite values at the image's
edge, points of one group that lie gigabytes apart, and 64-bit integers.
"""

from libc.math cimport fabs, isnan, rintl
from libc.stdint cimport (
    INT64_MAX,
    INT64_MIN,
    UINT64_MAX,
    int8_t,
    int16_t,
    int32_t,
    int64_t,
    uint8_t,
    uint16_t,
    uint32_t,
    uint64_t,
)

from fastconv._core cimport dtypes
from fastconv._core.dtypes cimport storage
from fastconv._shared.tensor cimport C, W
from fastconv._simd.convert cimport BFloat16, Half, load_as, store_part_as
from fastconv._simd.fields cimport first_lane, splat_as
from fastconv._simd.gather cimport Real, read_ordered
from fastconv._simd.vec cimport Vec, any_true, is_nan, load, select, store

from .groups cimport DOUBLES, MOVED, PADDED, EdgeGroup
from .padding cimport (
    beyond,
    constant,
    pad_cell,
    screen_points,
    split_position,
    taps_before,
    weigh_taps,
)
from .sampling cimport MAX_RANK, MAX_TAPS, ZEROS, ImageAxis, TapRules

# One tap along one axis, for a vector of points.
ctypedef struct AxisTap:
    double cell[DOUBLES]  # the one that it reads
    double weight[DOUBLES]
    double outside[DOUBLES]  # 1 if it lay outside the image before padding

ctypedef struct PointTap:
    Py_ssize_t offset
    double weight
    bint reads_fill

# The taps of one point, the heaviest first.
ctypedef struct Stencil:
    int count
    PointTap taps[MAX_TAPS * MAX_TAPS * MAX_TAPS]


cdef void redo_points(
    const Sampling* sampling, const PlacedBlock* placed, const char* fill, const char* undefined
) noexcept nogil:
    """Sample the marked points of a block. `fill` and `undefined` have a value for each field."""
    cdef const EdgeGroup* edge = placed.edges
    cdef Vec[double] marks = constant(0) / constant(0)
    cdef Py_ssize_t first
    while edge != placed.edges_end:
        if sampling.pointwise or has_marks(edge, sampling.in_double):
            for first from 0 <= first < edge.group.count by DOUBLES:
                if not sampling.in_double:
                    marks = load_as(&edge.redo[first], <double*>NULL)
                elif not sampling.pointwise:
                    marks = load(<const double*>edge.redo)
                if any_true(is_nan(marks)):
                    redo_vector(sampling, placed, edge, first, marks, fill, undefined)
        edge += 1


cdef inline bint has_marks(const EdgeGroup* edge, bint in_double) noexcept nogil:
    if edge.group.kind not in (MOVED, PADDED):
        return False
    if in_double:
        return any_true(is_nan(load(<const double*>edge.redo)))
    return any_true(is_nan(load(&edge.redo[0])))


cdef void redo_vector(
    const Sampling* sampling,
    const PlacedBlock* placed,
    const EdgeGroup* edge,
    Py_ssize_t first,
    Vec[double] marks,
    const char* fill,
    const char* undefined,
) noexcept nogil:
    """Sample those whose mark is NaN, of a vector of points from lane `first` of a group."""
    cdef AxisTap axis_taps[MAX_RANK * MAX_TAPS]
    cdef double is_marked[DOUBLES]
    cdef double is_undefined[DOUBLES]
    cdef Stencil stencil
    cdef Py_ssize_t lane, target
    store(&is_marked[0], marks)
    store(&is_undefined[0], list_axis_taps(&sampling.rules, edge, first, axis_taps))
    for lane in range(min(<Py_ssize_t>DOUBLES, edge.group.count - first)):
        if not isnan(is_marked[lane]):
            continue
        target = edge.group.target + (first + lane) * placed.target.strides[W]
        if is_undefined[lane]:
            stencil.count, stencil.taps[0] = 1, PointTap(0, 1, True)
        else:
            list_taps(&sampling.rules, axis_taps, lane, &stencil)
        sample_point(sampling, placed, &stencil, undefined if is_undefined[lane] else fill, target)


cdef Vec[double] list_axis_taps(
    const TapRules* rules, const EdgeGroup* edge, Py_ssize_t first, AxisTap* axis_taps
) noexcept nogil:
    """List MAX_TAPS taps for each coordinate, and return 1 for each point that is undefined."""
    cdef Vec[double] points[MAX_RANK]
    cdef Vec[double] weights[MAX_TAPS]
    cdef Vec[double] zero = constant(0), one = constant(1), undefined, cell, fraction
    cdef const ImageAxis* axis
    cdef AxisTap* listed
    cdef int coordinate, tap
    for coordinate in range(rules.rank):
        if edge.is_exact:
            points[coordinate] = load(&edge.positions.exact[coordinate][first])
        else:
            cell = load_as(&edge.positions.split[coordinate].cell[first], <double*>NULL)
            fraction = load_as(&edge.positions.split[coordinate].fraction[first], <double*>NULL)
            points[coordinate] = cell + fraction
    undefined = select(screen_points(rules, points), one, zero)
    for coordinate in range(rules.rank):
        axis = &rules.axes[coordinate]
        cell = split_position(rules, axis, rules.taps, points[coordinate], fraction)
        weigh_taps(fraction, rules.taps, weights)
        cell = cell - constant(taps_before(rules.taps))
        for tap in range(rules.taps):
            listed = &axis_taps[coordinate * MAX_TAPS + tap]
            store(&listed.cell[0], pad_cell(rules, axis, rules.taps, cell))
            store(&listed.weight[0], weights[tap])
            store(&listed.outside[0], select(beyond(cell, 0, axis.last), one, zero))
            cell = cell + one
    return undefined


cdef inline void list_taps(
    const TapRules* rules, const AxisTap* axis_taps, Py_ssize_t lane, Stencil* stencil
) noexcept nogil:
    """Combine the axes. A tap outside the image counts only if it has a weight."""
    cdef PointTap along[MAX_RANK][MAX_TAPS]  # here, `reads_fill` means outside the image
    cdef const AxisTap* listed
    cdef PointTap tap
    cdef bint only_fill = True
    cdef int count = 0, heaviest = 0, coordinate, x, y, z
    along[2][0] = PointTap(0, 1, False)
    for coordinate in range(rules.rank):
        for x in range(rules.taps):
            listed = &axis_taps[coordinate * MAX_TAPS + x]
            along[coordinate][x] = PointTap(
                <Py_ssize_t>listed.cell[lane] * rules.axes[coordinate].stride,
                listed.weight[lane],
                listed.outside[lane] != 0,
            )
    for z in range(rules.taps if rules.rank == 3 else 1):
        for y in range(rules.taps):
            for x in range(rules.taps):
                tap.offset = along[0][x].offset + along[1][y].offset + along[2][z].offset
                tap.weight = along[0][x].weight * along[1][y].weight * along[2][z].weight
                tap.reads_fill = along[0][x].reads_fill | along[1][y].reads_fill
                tap.reads_fill |= along[2][z].reads_fill
                if tap.reads_fill and tap.weight == 0:
                    continue
                tap.reads_fill &= rules.padding == ZEROS
                only_fill &= tap.reads_fill
                stencil.taps[count] = tap
                if fabs(tap.weight) > fabs(stencil.taps[heaviest].weight):
                    heaviest = count
                count += 1
    stencil.taps[0], stencil.taps[heaviest] = stencil.taps[heaviest], stencil.taps[0]
    stencil.count = 1 if only_fill else count


cdef inline void sample_point(
    const Sampling* sampling,
    const PlacedBlock* placed,
    const Stencil* stencil,
    const char* fill,
    Py_ssize_t target,
) noexcept nogil:
    cdef dtypes.TypeCode code = sampling.image.format.code
    cdef char* to = placed.target.data + target
    if code == dtypes.HALF:
        sum_channels(sampling, placed, stencil, <const Half*>fill, <Half*>to)
    elif code == dtypes.BFLOAT16:
        sum_channels(sampling, placed, stencil, <const BFloat16*>fill, <BFloat16*>to)
    elif code == dtypes.FLOAT:
        sum_channels(sampling, placed, stencil, <const float*>fill, <float*>to)
    elif code == dtypes.DOUBLE:
        sum_channels(sampling, placed, stencil, <const double*>fill, <double*>to)
    elif code == dtypes.INT8:
        sum_channels(sampling, placed, stencil, <const int8_t*>fill, <int8_t*>to)
    elif code == dtypes.INT16:
        sum_channels(sampling, placed, stencil, <const int16_t*>fill, <int16_t*>to)
    elif code == dtypes.INT32:
        sum_channels(sampling, placed, stencil, <const int32_t*>fill, <int32_t*>to)
    elif code == dtypes.INT64:
        sum_channels(sampling, placed, stencil, <const int64_t*>fill, <int64_t*>to)
    elif code == dtypes.UINT16:
        sum_channels(sampling, placed, stencil, <const uint16_t*>fill, <uint16_t*>to)
    elif code == dtypes.UINT32:
        sum_channels(sampling, placed, stencil, <const uint32_t*>fill, <uint32_t*>to)
    elif code == dtypes.UINT64:
        sum_channels(sampling, placed, stencil, <const uint64_t*>fill, <uint64_t*>to)
    else:
        sum_channels(sampling, placed, stencil, <const uint8_t*>fill, <uint8_t*>to)


cdef void sum_channels(
    const Sampling* sampling,
    const PlacedBlock* placed,
    const Stencil* stencil,
    const storage* fill,
    storage* target,
) noexcept nogil:
    cdef Py_ssize_t fill_step = sampling.access.channel_step if sampling.access.interleaved else 1
    cdef Py_ssize_t channel
    for channel in range(placed.block.parts[C].count):
        sum_taps(
            stencil,
            placed.source + channel * sampling.image.strides[C],
            sampling.image.format.swapped,
            fill + channel * fill_step,
            <storage*>(<char*>target + channel * placed.target.strides[C]),
        )


cdef inline storage value_of(
    const PointTap* tap, const char* source, bint swapped, const storage* fill
) noexcept nogil:
    return fill[0] if tap.reads_fill else read_ordered(source + tap.offset, swapped, fill)


cdef inline void sum_taps(
    const Stencil* stencil, const char* source, bint swapped, const storage* fill, storage* target
) noexcept nogil:
    cdef storage heaviest = value_of(stencil.taps, source, swapped, fill), value
    cdef double total = 0
    cdef long double wide, lowest, highest
    cdef int tap
    if stencil.count == 1:
        target[0] = heaviest
    elif storage is int64_t or storage is uint64_t:
        # Summing differences keeps whole pixels and flat regions exact, beyond 2^53 too.
        for tap in range(1, stencil.count):
            value = value_of(&stencil.taps[tap], source, swapped, fill)
            total += stencil.taps[tap].weight * <double>(<long double>value - heaviest)
        lowest = INT64_MIN if storage is int64_t else <int64_t>0
        highest = <uint64_t>INT64_MAX if storage is int64_t else UINT64_MAX
        wide = rintl(<long double>heaviest + total)
        target[0] = <storage>min(max(wide, lowest), highest)
    else:
        for tap in range(stencil.count):
            value = value_of(&stencil.taps[tap], source, swapped, fill)
            total += stencil.taps[tap].weight * first_lane(splat_as(&value, &total))
        store_part_as(target, splat_as(&total, <const Real[storage]*>NULL), 1)
