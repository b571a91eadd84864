# The second stage of sampling: from positions to a box of taps and its weights.
#
# Padding never reaches the interpolation. A box that sticks out of the image is moved inside, and
# the weights of its outer taps go to the cells that they would have read, or to the fill.

from libc.math cimport NAN
from libc.stdint cimport int32_t, uint32_t

from fastconv._core.dtypes cimport real
from .sample_job cimport (
    CIRCULAR,
    DOUBLES,
    EDGE,
    INSIDE,
    MAX_TAPS,
    OUTSIDE,
    READS_FILL,
    READS_UNDEFINED,
    REFLECTION,
    UNDEFINED,
    ZEROS,
    Band,
    Block,
    Kind,
    Plan,
    Positions,
)
from .sample_points cimport clamp, is_finite
from fastconv._simd.convert cimport store_as
from fastconv._simd.fields cimport first_lane
from fastconv._simd.vec cimport (
    Mask,
    Vec,
    absolute,
    all_true,
    any_true,
    equal,
    fma,
    invert,
    is_nan,
    lanes,
    less,
    load,
    maximum,
    minimum,
    round_down,
    round_even,
    select,
    splat,
    store,
)

# What padding learns about the points of one vector, axis by axis.
ctypedef struct Survey:
    Vec[double] offset
    Vec[double] fill_weight
    Mask[double] blank  # reads nothing from the image
    Mask[double] hard  # has no box
    bint padded


cdef inline Vec[double] constant(double value) noexcept nogil:
    return splat(value)


cdef inline Mask[real] beyond(Vec[real] v, double low, double high) noexcept nogil:
    return less(v, splat(<real>low)) | less(splat(<real>high), v)


cdef inline void mark_blank(Block* block, Kind kind) noexcept nogil:
    block.kind = kind
    store(<uint32_t*>block.offsets, splat(<uint32_t>0))  # they still serve for prefetching


cdef inline void weigh_taps(Vec[real] t, int taps, Vec[real]* weights) noexcept nogil:
    """Weigh the taps around a point that lies a fraction `t` past a cell."""
    cdef Vec[real] one = splat(<real>1), u = one - t, outer
    if taps == 2:
        weights[0], weights[1] = u, t
    else:
        # Keys' cubic with a = -3/4, factored so that a weight vanishes only with t or u.
        outer = splat(<real>-0.75) * t * u
        weights[0], weights[3] = outer * u, outer * t
        weights[1] = u * fma(t, fma(splat(<real>-1.25), t, one), one)
        weights[2] = t * fma(u, fma(splat(<real>-1.25), u, one), one)


cdef inline Vec[real] mirror(const Plan* plan, int axis, Vec[real] position) noexcept nogil:
    """Reflect once at each end: about the outer pixels' centres if aligned, else their edges."""
    cdef Py_ssize_t overhang = not plan.align_corners
    position = maximum(position, splat(<real>-overhang) - position)
    return minimum(position, splat(<real>(2 * (plan.length[axis] - 1) + overhang)) - position)


cdef inline double mirror_period(const Plan* plan, int axis) noexcept nogil:
    return 2 * max(plan.length[axis] - plan.align_corners, 1)


cdef inline Vec[double] bring_near(
    const Plan* plan, int axis, int taps, Vec[double] position
) noexcept nogil:
    """Move a position to one near the image that samples the same. Wrapping is left to cells."""
    cdef double period, margin = 2 if taps == 4 else 0  # cubic taps are padded one by one
    if plan.padding == ZEROS or plan.padding == CIRCULAR:
        return position
    if plan.padding == REFLECTION:
        period = mirror_period(plan, axis)
        position = position - splat(period) * round_even(position * constant(1 / period))
        position = mirror(plan, axis, position)
    return clamp(position, -margin, plan.length[axis] - 1 + margin)


cdef inline Vec[real] nearest_cell(Vec[real] position, bint ties_away) noexcept nogil:
    cdef Vec[real] cell = round_even(position), half = splat(<real>0.5), away
    if not ties_away:
        return cell
    away = select(less(position, splat(<real>0)), position - half, position + half)
    return select(equal(absolute(position - cell), half), away, cell)


cdef inline Vec[double] first_tap(
    const Plan* plan, int taps, Vec[double] position, Vec[double]* weights
) noexcept nogil:
    """Return the cell of the first tap, before padding, and weigh the taps."""
    cdef Vec[double] cell
    if taps > 1:
        cell = round_down(position)
        weigh_taps(position - cell, taps, weights)
        return cell - constant(taps // 2 - 1)
    weights[0] = constant(1)
    return nearest_cell(position, plan.ties_away)


cdef inline Vec[real] wrap(const Plan* plan, int axis, Vec[real] cell) noexcept nogil:
    cdef Vec[real] length = splat(<real>plan.length[axis])
    return cell - length * round_down(cell / length)


cdef inline Mask[real] spans_seam(
    const Plan* plan, int axis, int taps, Vec[real] first
) noexcept nogil:
    """Find the wrapped boxes that read both ends of an axis. A lone cell has no seam."""
    return less(splat(<real>(plan.length[axis] - taps if plan.length[axis] > 1 else 0)), first)


cdef inline Vec[real] fold_taps(
    const Plan* plan, int axis, int taps, Vec[real] first, Vec[real]* weights
) noexcept nogil:
    """Move a box inside the image along one axis. Return its first cell, and update its weights.

    One more weight follows them: the fill's.
    """
    cdef real last = plan.length[axis] - 1
    cdef Vec[real] zero = splat(<real>0), lost = zero, start, cell
    cdef Vec[real] folded[MAX_TAPS]
    cdef Mask[real] outside
    cdef int tap, slot
    start = clamp(first, 0, <real>max(plan.length[axis] - taps, 0))
    for slot in range(taps):
        folded[slot] = zero
    for tap in range(taps):
        cell = first + splat(<real>tap)
        if plan.padding == ZEROS:
            outside = beyond(cell, 0, last)
            lost = lost + select(outside, weights[tap], zero)
            weights[tap] = select(outside, zero, weights[tap])
        elif plan.padding == REFLECTION and taps == 4:  # one cell out, a mirror is a border
            cell = mirror(plan, axis, cell)
        cell = clamp(cell, 0, last) - start
        for slot in range(taps):
            folded[slot] = folded[slot] + select(equal(cell, splat(<real>slot)), weights[tap], zero)
    for slot in range(taps):
        weights[slot] = folded[slot]
    weights[taps] = lost
    return start


cdef inline Vec[real] either(Vec[real] a, Vec[real] b) noexcept nogil:
    """Combine the fill's weights along two axes."""
    return fma(b, splat(<real>1) - a, a)


cdef inline Mask[double] screen(
    const Plan* plan, int rank, const Positions* positions, Py_ssize_t lane, Mask[double]* undefined
) noexcept nogil:
    """Find the points that are undefined, and return those that surely read only the fill."""
    cdef Mask[double] outside = less(constant(0), constant(0))
    cdef Vec[double] position
    cdef double reach = plan.taps / 2.0
    cdef int axis
    undefined[0] = outside
    for axis in range(rank):
        position = load(&positions.along[axis][lane])
        undefined[0] = undefined[0] | is_nan(position)
        if plan.padding >= REFLECTION:
            undefined[0] = undefined[0] | invert(is_finite(position))
        if plan.padding == ZEROS:
            outside = outside | beyond(position, -reach, plan.length[axis] - 1 + reach)
    return outside & invert(undefined[0])


cdef inline void place_on_axis(
    const Plan* plan, int axis, int taps, Vec[double] position, Survey* survey, real* to
) noexcept nogil:
    """Add one axis to the boxes of one vector of points, and store its weights."""
    cdef Vec[double] weights[MAX_TAPS + 1]
    cdef Vec[double] first
    cdef Mask[double] huge
    cdef int tap
    position = select(survey.blank, constant(0), position)
    first = first_tap(plan, taps, position, weights)
    if any_true(beyond(first, 0, plan.length[axis] - taps) | survey.blank):
        survey.padded = True
        if plan.padding >= REFLECTION:
            huge = less(constant(1e12), absolute(position))  # only fmod reduces these exactly
            survey.hard = survey.hard | huge
            position = select(huge, constant(0), position)
        first = first_tap(plan, taps, bring_near(plan, axis, taps, position), weights)
        if plan.padding == CIRCULAR:
            first = wrap(plan, axis, first)
            survey.hard = survey.hard | spans_seam(plan, axis, taps, first)
        first = fold_taps(plan, axis, taps, first, weights)
        survey.fill_weight = either(survey.fill_weight, weights[taps])
    survey.offset = fma(first, constant(plan.stride[axis]), survey.offset)
    if taps > 1:
        for tap in range(taps):
            store_as(to + tap * lanes(to), select(survey.blank, constant(0), weights[tap]))


cdef inline void narrow_offsets(Band* band, bint is_first, Survey* survey) noexcept nogil:
    """Count offsets from an origin near the band's first point. Points far from it are hard."""
    cdef Mask[double] far
    if is_first:
        band.origin = max(<Py_ssize_t>first_lane(survey.offset) - (1 << 30), 0)
    survey.offset = survey.offset - constant(band.origin)
    far = beyond(survey.offset, 0, 2147483647)
    survey.offset = select(far, constant(0), survey.offset)
    survey.hard = survey.hard | far
    survey.padded |= any_true(far)


cdef inline void place_anywhere(
    const Plan* plan,
    Band* band,
    int taps,
    const Positions* positions,
    Block* block,
    const real* like,
) noexcept nogil:
    """Fill in a block that was opened as INSIDE from its positions, whatever they are."""
    cdef Py_ssize_t halves = lanes(like) // DOUBLES, half, lane
    cdef Vec[double] zero = constant(0), one = constant(1), nan = constant(NAN)
    cdef Mask[double] outside[2]
    cdef Mask[double] undefined[2]
    cdef Survey survey
    cdef int rank = plan.rank, axis
    for half in range(halves):
        outside[half] = screen(plan, rank, positions, half * DOUBLES, undefined + half)
    if all_true(outside[0] & outside[halves - 1]) and plan.vectorised:
        mark_blank(block, OUTSIDE)
        return
    if all_true(undefined[0] & undefined[halves - 1]) and plan.vectorised:
        mark_blank(block, UNDEFINED)
        return

    survey.padded = not plan.vectorised or block.count < lanes(like)
    for half in range(halves):
        lane = half * DOUBLES
        survey.offset = survey.fill_weight = zero
        survey.blank = outside[half] | undefined[half]
        survey.hard = less(constant(plan.vectorised), one)
        for axis in range(rank):
            place_on_axis(
                plan, axis, taps, load(&positions.along[axis][lane]), &survey,
                <real*>(block.weights + axis * taps) + lane,
            )
        if plan.wide_offsets:
            narrow_offsets(band, half == 0 and block == band.blocks, &survey)
        if taps == 1:
            survey.blank = survey.blank | equal(survey.fill_weight, one)
            survey.offset = select(survey.blank, constant(READS_FILL), survey.offset)
            survey.offset = select(undefined[half], constant(READS_UNDEFINED), survey.offset)
        else:
            if not band.finite_fill:  # then each tap's own weight matters, not just their sum
                survey.hard = survey.hard | invert(equal(survey.fill_weight, zero) | survey.blank)
            survey.fill_weight = select(survey.blank, one, survey.fill_weight)
            if plan.is_float:
                survey.fill_weight = select(undefined[half], nan, survey.fill_weight)
            store_as(<real*>block.detail.fill_weight + lane, survey.fill_weight)
        store_as(<int32_t*>block.offsets + lane, survey.offset)
        store_as(<real*>block.detail.doubt + lane, select(survey.hard, nan, zero))
    block.kind = EDGE if survey.padded else INSIDE
