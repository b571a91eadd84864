# The rules of padding, and the weights of taps. Every way of sampling uses these.
#
# A position is held as a whole cell and a fraction. Padding moves cells only, which float lanes
# hold exactly, so it costs no accuracy. It has two steps: `pad_position` moves the point, and
# `pad_cell` tells which cell each of its taps then reads.

from libc.float cimport DBL_MAX
from libc.math cimport fmod

from fastconv._core.dtypes cimport real
from fastconv._simd.vec cimport (
    Mask,
    Vec,
    absolute,
    any_true,
    equal,
    fma,
    invert,
    is_nan,
    less,
    less_equal,
    load,
    maximum,
    minimum,
    round_down,
    round_even,
    select,
    splat,
    store,
)

from .groups cimport DOUBLES
from .sampling cimport BORDER, CIRCULAR, REFLECTION, ImageAxis, TapRules


cdef inline Vec[double] constant(double value) noexcept nogil:
    return splat(value)


cdef inline Mask[double] is_finite(Vec[double] v) noexcept nogil:
    return less_equal(absolute(v), constant(DBL_MAX))


cdef inline Mask[real] beyond(Vec[real] v, double low, double high) noexcept nogil:
    return less(v, splat(<real>low)) | less(splat(<real>high), v)


cdef inline Vec[real] clamp_lanes(Vec[real] v, double low, double high) noexcept nogil:
    return minimum(maximum(v, splat(<real>low)), splat(<real>high))


cdef inline int taps_before(int taps) noexcept nogil:
    """How many taps lie before a position's own cell."""
    return taps == 4


cdef inline void weigh_taps(Vec[real] t, int taps, Vec[real]* weights) noexcept nogil:
    """Weigh the taps around a point that lies a fraction `t` past its cell."""
    cdef Vec[real] one = splat(<real>1), u = one - t, outer
    if taps == 1:
        weights[0] = one
    elif taps == 2:
        weights[0], weights[1] = u, t
    else:
        # Keys' cubic with a = -3/4, factored so that a weight vanishes only with t or u.
        outer = splat(<real>-0.75) * t * u
        weights[0], weights[3] = outer * u, outer * t
        weights[1] = u * fma(t, fma(splat(<real>-1.25), t, one), one)
        weights[2] = t * fma(u, fma(splat(<real>-1.25), u, one), one)


cdef inline Vec[real] nearest_cell(Vec[real] position, bint ties_away) noexcept nogil:
    cdef Vec[real] cell = round_even(position), half = splat(<real>0.5), away
    if not ties_away:
        return cell
    away = select(less(position, splat(<real>0)), position - half, position + half)
    return select(equal(absolute(position - cell), half), away, cell)


cdef inline Mask[real] sticks_out(const ImageAxis* axis, int taps, Vec[real] cell) noexcept nogil:
    """Find the points that have a tap outside the image."""
    return beyond(cell, taps_before(taps), axis.last - taps // 2)


cdef inline Vec[real] wrap(const ImageAxis* axis, Vec[real] cell) noexcept nogil:
    """A cell modulo the period. The half keeps the quotient clear of whole numbers."""
    cdef Vec[real] periods = (cell + splat(<real>0.5)) * splat(<real>axis.inverse_period)
    return cell - round_down(periods) * splat(<real>axis.period)


cdef inline Vec[real] mirror(
    const TapRules* rules, const ImageAxis* axis, Vec[real] cell
) noexcept nogil:
    """Reflect at the far end: about the last cell's centre if aligned, and else about its edge."""
    return splat(<real>(axis.period - 1 + rules.align_corners)) - cell


cdef inline Vec[real] pad_position(
    const TapRules* rules, const ImageAxis* axis, int taps, Vec[real] cell, Vec[real]& fraction
) noexcept nogil:
    """Return a point's new cell, and update its fraction.

    Border padding and reflection bring the point to the image. A cubic's taps are reflected singly.
    """
    cdef Vec[real] zero = splat(<real>0), one = splat(<real>1)
    cdef double margin = 2 * taps_before(taps)
    cdef bint reflects = rules.padding == REFLECTION and taps < 4
    cdef Mask[real] mirrored, between
    if reflects:
        cell = wrap(axis, cell)
        mirrored, between = less_equal(splat(<real>(axis.period / 2)), cell), less(zero, fraction)
        cell = select(mirrored, mirror(rules, axis, cell) - select(between, one, zero), cell)
        fraction = select(mirrored & between, one - fraction, fraction)
    if reflects or rules.padding == BORDER:
        fraction = select(beyond(cell, -margin, axis.last + margin - 1), zero, fraction)
        cell = clamp_lanes(cell, -margin, axis.last + margin)
    return cell


cdef inline Vec[real] pad_cell(
    const TapRules* rules, const ImageAxis* axis, int taps, Vec[real] cell
) noexcept nogil:
    """The cell that a tap reads. For one that reads the fill, it is the nearest."""
    if rules.padding == CIRCULAR:
        cell = wrap(axis, cell)
    elif rules.padding == REFLECTION and taps == 4:
        cell = wrap(axis, cell)
        cell = minimum(cell, mirror(rules, axis, cell))
    return clamp_lanes(cell, 0, axis.last)


# Positions as they come, in float64: any size, or not finite.

cdef inline Mask[double] screen_points(const TapRules* rules, Vec[double]* points) noexcept nogil:
    """Find the undefined points, and move them to 0. `points` has a vector for each coordinate."""
    cdef Mask[double] nonfinite = invert(is_finite(points[0])), undefined = is_nan(points[0])
    cdef Vec[double] replacement = constant(0)
    cdef int coordinate
    for coordinate in range(1, rules.rank):
        nonfinite = nonfinite | invert(is_finite(points[coordinate]))
        undefined = undefined | is_nan(points[coordinate])
    if not any_true(nonfinite):
        return nonfinite
    if rules.nonfinite_to_centre or rules.padding in (REFLECTION, CIRCULAR):
        undefined = nonfinite
    for coordinate in range(rules.rank):
        if rules.nonfinite_to_centre:
            replacement = constant(rules.axes[coordinate].last / 2)
        points[coordinate] = select(undefined, replacement, points[coordinate])
    return undefined & invert(nonfinite) if rules.nonfinite_to_centre else undefined


cdef inline Vec[double] remove_periods(Vec[double] position, double period) noexcept nogil:
    """C's fmod, which is exact and keeps the sign."""
    cdef Vec[double] size = absolute(position)
    cdef double lone[DOUBLES]
    cdef int lane
    if any_true(less(constant(1e15), size)):
        store(&lone[0], position)
        for lane in range(DOUBLES):
            lone[lane] = fmod(lone[lane], period)
        return load(&lone[0])
    size = size - round_down(size / constant(period)) * constant(period)
    return select(less(position, constant(0)), constant(0) - size, size)


cdef inline Vec[double] snap_to_edge(
    const TapRules* rules, const ImageAxis* axis, int taps, Vec[double] position
) noexcept nogil:
    """Move a point to a whole pixel, if only rounding errors give the fill a weight."""
    cdef Vec[double] whole = round_even(position)
    cdef Mask[double] close = less_equal(absolute(position - whole), constant(rules.edge_tolerance))
    cdef double margin = taps_before(taps)
    return select(close & beyond(position, margin, axis.last - margin), whole, position)


cdef inline Vec[double] split_position(
    const TapRules* rules,
    const ImageAxis* axis,
    int taps,
    Vec[double] position,
    Vec[double]& fraction,
) noexcept nogil:
    """Split a defined position and pad it. Return its cell; for one tap, the nearest cell."""
    cdef Vec[double] cell
    if rules.padding == CIRCULAR:
        position = remove_periods(position, 2 * axis.period)  # an even period keeps a tie's side
    elif rules.padding == REFLECTION:
        position = remove_periods(position, axis.period)
    else:
        position = clamp_lanes(position, -3, axis.last + 3)
        if rules.edge_tolerance:
            position = snap_to_edge(rules, axis, taps, position)
    cell = round_down(position)
    fraction = position - cell
    cell = pad_position(rules, axis, taps, cell, fraction)
    if taps > 1:
        return cell
    if rules.padding in (BORDER, REFLECTION):
        position = cell + fraction
    return nearest_cell(position, rules.ties_away)
