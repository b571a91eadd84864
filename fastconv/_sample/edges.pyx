"""Placing the groups that have a tap outside the image.

A footprint that sticks out is moved inside. The weights of its taps go to the cells that padding
makes them read, or to the fill. Most groups are padded from their split positions, in float lanes.
Those that a float cannot settle are padded from their exact positions, by the same code.
"""

from libc.math cimport NAN
from libc.stdint cimport int32_t

from fastconv._core cimport dtypes
from fastconv._core.dtypes cimport real
from fastconv._simd.convert cimport cast, store_as
from fastconv._simd.vec cimport (
    Mask,
    absolute,
    all_true,
    any_true,
    equal,
    fma,
    invert,
    less,
    minimum,
    select,
)

from .groups cimport (
    FLOATS,
    MOVED,
    OUTSIDE,
    PADDED,
    READS_FILL,
    READS_UNDEFINED,
    UNDEFINED,
    PointGroup,
    mark_blank,
)
from .padding cimport (
    beyond,
    constant,
    pad_cell,
    pad_position,
    screen_points,
    split_position,
    sticks_out,
    taps_before,
    weigh_taps,
)
from .positions cimport locate_grid_points, locate_row
from .sampling cimport (
    CIRCULAR,
    FLOAT_CELL_LIMIT,
    LONGEST_OFFSET,
    MAX_RANK,
    MAX_TAPS,
    ZEROS,
    ImageAxis,
    TapRules,
)


cdef void place_edges(
    const Sampling* sampling, Locator* locator, PlacedBlock* placed
) noexcept nogil:
    if sampling.rules.taps == 1:
        place_each(sampling, locator, placed, 1)
    elif sampling.rules.taps == 2:
        place_each(sampling, locator, placed, 2)
    else:
        place_each(sampling, locator, placed, 4)


cdef inline void place_each(
    const Sampling* sampling, Locator* locator, PlacedBlock* placed, int taps
) noexcept nogil:
    cdef TapRules rules = sampling.rules  # no store can reach a copy, so it stays in registers
    cdef EdgeGroup* edge = placed.edges
    cdef const EdgeGroup* located = NULL  # the last edge for which `row` was found
    cdef RowPositions row
    cdef bint done
    while edge != placed.edges_end:
        if edge.is_exact:
            done = False
        elif rules.rank == 2:
            done = place_split(&rules, 2, taps, edge)
        else:
            done = place_split(&rules, 3, taps, edge)
        if not done:
            if not edge.is_exact:
                if not sampling.warp.theta.data:
                    locate_grid_points(locator, edge.layer, edge.row, edge.column, &row)
                elif not located or located.layer != edge.layer or located.row != edge.row:
                    locate_row(locator, edge.layer, edge.row, &row)
                    located = edge
                copy_positions(&row, rules.rank, edge.column, FLOATS // DOUBLES, edge)
                edge.is_exact = True
            place_exact(sampling, &rules, taps, edge)
        edge += 1


cdef inline Vec[real] place_footprint(
    const TapRules* rules,
    const ImageAxis* axis,
    int taps,
    Vec[real] cell,
    Vec[real] fraction,
    Vec[real]* weights,
    Vec[real]& fill_weight,
    Mask[real]& redo,
    bint* moved,
) noexcept nogil:
    """Place footprints along one axis: weigh their cells, and return the first.

    This adds the axis to `fill_weight`, and to `redo` the points whose taps no footprint can hold.
    It sets `moved` if any footprint stuck out.
    """
    cdef Vec[real] zero = splat(<real>0), one = splat(<real>1), lost = zero, start
    cdef Vec[real] first = cell - splat(<real>taps_before(taps))
    cdef Vec[real] tap_weights[MAX_TAPS]
    cdef Vec[real] cells[MAX_TAPS]
    cdef Mask[real] outside
    cdef int tap, slot
    if taps > 1 and not any_true(sticks_out(axis, taps, cell)):
        weigh_taps(fraction, taps, weights)
        return first
    moved[0] = True
    weigh_taps(fraction, taps, tap_weights)
    start = splat(<real>max(axis.length - taps, 0))
    for tap in range(taps):
        cell = first + splat(<real>tap)
        cells[tap] = pad_cell(rules, axis, taps, cell)
        start = minimum(start, cells[tap])
        if rules.padding == ZEROS:
            outside = invert(equal(cell, cells[tap]))
            lost = lost + select(outside, tap_weights[tap], zero)
            tap_weights[tap] = select(outside, zero, tap_weights[tap])
    for slot in range(taps):
        weights[slot] = zero
        for tap in range(taps):
            cell = select(equal(cells[tap], start + splat(<real>slot)), tap_weights[tap], zero)
            weights[slot] = weights[slot] + cell if tap else cell
    if rules.padding == CIRCULAR:  # on the seam, the first tap is at the image's far end
        for tap in range(taps - 1):
            redo = redo | less(start + splat(<real>(taps - 1)), cells[tap])
    if rules.padding == ZEROS:
        # The inside weights of the axes multiply, and the fill gets what they leave of 1.
        fill_weight = fma(lost, one - fill_weight, fill_weight)
        outside = beyond(first, 1 - taps, axis.last)
        fill_weight = select(outside, one, fill_weight)
    return start


cdef inline Mask[real] mixes_signs_of_fill(
    const TapRules* rules, int taps, Vec[real] fill_weight, Mask[real] outside
) noexcept nogil:
    """A cubic has weights of both signs. With an infinite fill, their sum cannot stand for them."""
    cdef Mask[real] partial = less(splat(<real>0), splat(<real>0))
    if taps == 4 and not rules.finite_fill:
        partial = invert(equal(fill_weight, splat(<real>0)) | outside)
    return partial


cdef inline bint place_split(
    const TapRules* rules, int rank, int taps, EdgeGroup* edge
) noexcept nogil:
    """Place a group from its split positions. Return False if it needs the exact ones."""
    cdef PointGroup* group = edge.group
    cdef Vec[float] zero = splat(<float>0), fill_weight = zero, cell, fraction = zero
    cdef Vec[float] weights[MAX_TAPS]
    cdef Vec[int32_t] offsets = splat(<int32_t>-group.origin)
    cdef Mask[float] redo = less(zero, zero), outside = redo, unsure = redo, whole
    cdef const ImageAxis* axis
    cdef bint moved = False, adds_fill
    cdef int coordinate, tap
    for coordinate in range(rank):
        axis = &rules.axes[coordinate]
        cell = load(&edge.positions.split[coordinate].cell[0])
        unsure = unsure | invert(less(absolute(cell), splat(<float>FLOAT_CELL_LIMIT)))
        if taps > 1 and rules.edge_tolerance:
            # Whether a point is within the tolerance of a whole pixel is left to the doubles.
            fraction = load(&edge.positions.split[coordinate].fraction[0]) - splat(<float>0.5)
            whole = less(splat(<float>(0.499999 - rules.edge_tolerance)), absolute(fraction))
            whole = whole & invert(beyond(cell, -taps, axis.last + taps))
            unsure = unsure | (whole & sticks_out(axis, taps, cell))
    if any_true(unsure):
        return False

    for coordinate in range(rank):
        axis = &rules.axes[coordinate]
        cell = load(&edge.positions.split[coordinate].cell[0])
        fraction = load(&edge.positions.split[coordinate].fraction[0]) if taps > 1 else zero
        outside = outside | beyond(cell, -taps, axis.last + taps)
        cell = pad_position(rules, axis, taps, cell, fraction)
        cell = place_footprint(
            rules, axis, taps, cell, fraction, weights, fill_weight, redo, &moved
        )
        offsets = offsets + cast(cell, <int32_t*>NULL) * splat(<int32_t>axis.stride)
        for tap in range(taps if taps > 1 else 0):
            group.weights[coordinate * taps + tap] = weights[tap]
    if taps == 1:
        offsets = select(less(zero, fill_weight), splat(<int32_t>READS_FILL), offsets)
    if moved and (taps > 1 or rules.padding == ZEROS):
        redo = redo | mixes_signs_of_fill(rules, taps, fill_weight, outside)
        adds_fill = rules.padding == ZEROS and not (taps > 1 and rules.zero_fill)
        group.kind = PADDED if adds_fill else MOVED
        store(&edge.fill_weight[0], fill_weight)
        store(&edge.redo[0], select(redo, splat(<float>NAN), zero))
    store(<int32_t*>group.offsets, offsets)
    return True


cdef inline void store_lanes(
    const Sampling* sampling, void* target, Py_ssize_t lane, Vec[double] values
) noexcept nogil:
    """Store to a vector of the type that sums are made in, from `lane` on."""
    if sampling.in_double:
        store(<double*>target, values)
    else:
        store_as(<float*>target + lane, values)


cdef inline void place_exact(
    const Sampling* sampling, const TapRules* rules, int taps, EdgeGroup* edge
) noexcept nogil:
    """Place a group from its exact positions, whatever they are, a vector of doubles at a time."""
    cdef PointGroup* group = edge.group
    cdef Vec[double] zero = constant(0), nan = constant(NAN), fill_weight, offsets, cell, fraction
    cdef Vec[double] points[2][MAX_RANK]
    cdef Vec[double] weights[MAX_TAPS]
    cdef Mask[double] undefined[2]
    cdef Mask[double] outside[2]
    cdef Mask[double] redo, far
    cdef const ImageAxis* axis
    cdef Py_ssize_t halves = sampling.lanes // DOUBLES, half, lane
    cdef bint moved = False
    cdef int coordinate, tap
    for half in range(halves):
        for coordinate in range(rules.rank):
            points[half][coordinate] = load(&edge.positions.exact[coordinate][half * DOUBLES])
        undefined[half], outside[half] = screen_points(rules, points[half]), less(zero, zero)
        for coordinate in range(rules.rank if rules.padding == ZEROS else 0):
            outside[half] = outside[half] | beyond(
                points[half][coordinate], -taps / 2.0, rules.axes[coordinate].last + taps / 2.0
            )
    if all_true(outside[0] & outside[halves - 1]):
        mark_blank(group, OUTSIDE)
        return
    if all_true(undefined[0] & undefined[halves - 1]):
        mark_blank(group, UNDEFINED)
        return

    group.kind = PADDED
    for half in range(halves):
        lane, offsets, fill_weight, redo = half * DOUBLES, zero, zero, less(zero, zero)
        for coordinate in range(rules.rank):
            axis = &rules.axes[coordinate]
            cell = split_position(rules, axis, taps, points[half][coordinate], fraction)
            cell = place_footprint(
                rules, axis, taps, cell, fraction, weights, fill_weight, redo, &moved
            )
            offsets = fma(cell, constant(axis.stride), offsets)
            for tap in range(taps if taps > 1 else 0):
                cell = select(undefined[half], zero, weights[tap])
                store_lanes(sampling, group.weights + coordinate * taps + tap, lane, cell)
        if sampling.wide_offsets and half == 0:
            group.origin = origin_around(offsets)
        offsets = offsets - constant(group.origin)
        if sampling.wide_offsets:  # a point that is out of range reads the first point's pixels
            far = beyond(offsets, 0, LONGEST_OFFSET)
            offsets, redo = select(far, constant(LONGEST_OFFSET // 2), offsets), redo | far
        if taps == 1:
            offsets = select(less(zero, fill_weight), constant(READS_FILL), offsets)
            offsets = select(undefined[half], constant(READS_UNDEFINED), offsets)
        redo = redo | mixes_signs_of_fill(rules, taps, fill_weight, outside[half])
        # An undefined point is NaN if the dtype has that, and otherwise the fill.
        cell = nan if sampling.image.format.code <= dtypes.DOUBLE else constant(1)
        store_lanes(sampling, edge.fill_weight, lane, select(undefined[half], cell, fill_weight))
        store_lanes(sampling, edge.redo, lane, select(redo, nan, zero))
        store_as(<int32_t*>group.offsets + lane, offsets)
