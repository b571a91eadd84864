"""Choosing the order of the passes, the way along rows, and what is read or written in place.

What can change a bit of the result follows from the whole axes alone. So a box of outputs gets the
bits that it has in the whole, and a view gives those of its copy in the same memory order.
"""

from fastconv._shared.sizes cimport ceil_div, magnitude
from fastconv._shared.word cimport is_word

from .axis cimport IDENTITY, Map, slides, step_of
from .permuting cimport can_permute
from .picking cimport can_pick
from .plan cimport (
    CHANNEL,
    COLUMNS,
    DEPTH,
    ITEM,
    PERMUTES,
    PICKS,
    PIXELS,
    PLANE,
    RANK,
    SCALARS,
    SHIFTS,
    WIDTH,
    Array,
    RowPass,
)
from .sums cimport sums_read
from .table cimport DOUBLE, FIXED

cdef enum:
    FEW_LINES = 3  # too few to repay any preparation
    STAGED_TAPS = 48
    SPARSE = 2  # cells of a row for each one that is read


cdef void choose_passes(Plan* plan, int first_axis) noexcept:
    """`first_axis`, unless it is negative, goes before the others."""
    plan.gathers = gains_from_gathering(plan)
    plan.row_pass = choose_row_pass(plan)
    if plan.row_pass == PICKS:
        first_axis = WIDTH
        if not can_pick(plan):
            plan.row_pass = COLUMNS
    order_passes(plan, first_axis)
    if plan.row_pass != PICKS:
        turn_channels(plan)
    plan.reads_in_place = (
        has_rows(plan, True) and plan.x.format.native
        and sums_read(plan.x.format.code, plan.arithmetic) and not gains_from_stage(plan)
    )
    plan.sums_raw_rows = not has_rows(plan, True) and gains_from_raw_rows(plan)
    plan.writes_in_place = has_rows(plan, False) and plan.out.format.native and (
        plan.arithmetic >= FIXED or is_word(plan.out.format, plan.word)
    )


cdef void order_passes(Plan* plan, int first_axis) noexcept:
    """Passes across rows are the cheap ones, so they go where the data is largest.

    That is first for an axis that shrinks, and last for one that grows.
    """
    cdef int axis, turn
    cdef int turns[RANK]
    cdef const Map* map
    for axis in range(DEPTH, CHANNEL):
        map = &plan.maps[axis]
        turns[axis] = 1 + axis
        if (map.size > map.out_size) if map.transposed else (map.out_size > map.size):
            turns[axis] = 1 + 2 * WIDTH - axis
        if axis == first_axis:
            turns[axis] = 0
    plan.passes = 0
    for turn in range(2 * WIDTH):
        for axis in range(DEPTH, CHANNEL):
            if turns[axis] == turn and plan.maps[axis].filter != IDENTITY:
                plan.order[plan.passes] = axis
                plan.passes += 1


cdef RowPass choose_row_pass(const Plan* plan) noexcept:
    cdef Py_ssize_t channels = plan.maps[CHANNEL].size
    cdef double lines = <double>plan.maps[ITEM].size * plan.maps[PLANE].size * channels / plan.pixel
    cdef int axis
    for axis in range(DEPTH, WIDTH):
        lines *= min(plan.maps[axis].size, plan.maps[axis].out_size)
    if slides(&plan.maps[WIDTH]):
        return SHIFTS
    # A pixel of just one vector of floats is too short a row to repay the set-up of its sum.
    cdef Py_ssize_t wide = plan.word.lanes + (plan.arithmetic <= DOUBLE and can_permute())
    if plan.maps[WIDTH].filter == IDENTITY or channels >= wide:
        return PIXELS
    if plan.arithmetic == FIXED and plan.pixel <= 4:
        return PICKS if lines <= FEW_LINES or gains_from_picking(plan) else COLUMNS
    if plan.arithmetic > DOUBLE:
        return COLUMNS
    if lines <= FEW_LINES and plan.pixel < plan.word.lanes:
        return SCALARS
    return PERMUTES if can_permute() and (plan.gathers or gains_from_permuting(plan)) else COLUMNS


# Each of these two compares the cycles for a vector of the result with those of a transposition.

cdef bint gains_from_picking(const Plan* plan) noexcept:
    """Picking comes first, and so runs on more rows."""
    cdef Py_ssize_t pairs = ceil_div(plan.maps[WIDTH].taps, 2)
    cdef double step = step_of(&plan.maps[WIDTH]), rows = 1, across = 0, shrinkage
    cdef int axis
    for axis in range(DEPTH, WIDTH):
        shrinkage = min(step_of(&plan.maps[axis]), <double>plan.maps[axis].taps)
        if shrinkage > 1:
            rows, across = rows * shrinkage, across + 3 * ceil_div(plan.maps[axis].taps, 2) + 4
    cdef double elements = elements_in_reach(plan, plan.pixel, 16 - plan.pixel, 4)
    cdef double picked = rows * 8 / elements * (3 * pairs + 1)
    return picked + across < min(step, 16.0 * pairs) * (across + 6) + 3 * pairs + 12


cdef bint gains_from_permuting(const Plan* plan) noexcept:
    cdef Py_ssize_t lanes = plan.word.lanes, taps = plan.maps[WIDTH].taps
    cdef Py_ssize_t channels = plan.maps[CHANNEL].size
    cdef Py_ssize_t most = min(lanes // channels, plan.maps[WIDTH].out_size) * channels
    cdef double permuted = (2 * taps + 2) * lanes / elements_in_reach(plan, channels, lanes, most)
    return permuted < 5 * min(step_of(&plan.maps[WIDTH]), taps + 4.0) + 1.5 * taps + 12


cdef double elements_in_reach(
    const Plan* plan, Py_ssize_t channels, Py_ssize_t reach, Py_ssize_t most
) noexcept:
    """How many of the result's elements, up to `most`, have their first taps so near together."""
    cdef double spacing = max(channels * step_of(&plan.maps[WIDTH]), 0.01)
    return min((1 + <Py_ssize_t>((reach - channels) / spacing)) * channels, most)


cdef bint gains_from_gathering(const Plan* plan) noexcept:
    """Windows are copied whole, so the channels of a pixel must adjoin."""
    cdef const Map* map = &plan.maps[WIDTH]
    cdef Py_ssize_t channels = plan.maps[CHANNEL].size
    if plan.arithmetic > DOUBLE or map.transposed or channels >= plan.word.lanes:
        return False
    if channels > 1 and magnitude(plan.x.strides[CHANNEL]) != plan.x.format.size:
        return False
    return step_of(map) > SPARSE * map.taps


cdef bint gains_from_stage(const Plan* plan) noexcept:
    """Under a long kernel each row is loaded many times, so it pays to have it aligned and near."""
    if plan.passes == 0 or plan.arithmetic >= FIXED:
        return False
    return slides(&plan.maps[plan.order[0]]) and plan.maps[plan.order[0]].taps >= STAGED_TAPS


cdef bint gains_from_raw_rows(const Plan* plan) noexcept:
    """If the first pass shrinks the rows, its sums are quicker to put in order than `x` is."""
    cdef Py_ssize_t size = plan.x.format.size, channels = plan.maps[CHANNEL].size
    cdef Py_ssize_t pixel = magnitude(plan.x.strides[WIDTH])
    cdef Py_ssize_t inside = (channels - 1) * magnitude(plan.x.strides[CHANNEL])
    if plan.passes == 0 or plan.order[0] == WIDTH or not plan.x.format.native:
        return False
    cdef const Map* map = &plan.maps[plan.order[0]]
    cdef double shrinkage = min(step_of(map), <double>map.taps)
    return (
        sums_read(plan.x.format.code, plan.arithmetic) and inside < pixel <= 2 * channels * size
        and shrinkage >= 2 and shrinkage * size > plan.word.size
    )


cdef void turn_channels(Plan* plan) noexcept:
    """Reverse the channels of both arrays if that puts the larger one's in order, as for BGR.

    Gathering needs those of `x` in order.
    """
    cdef double shrinkage = 1
    cdef int axis
    for axis in range(DEPTH, CHANNEL):
        shrinkage *= <double>plan.maps[axis].held.count / plan.maps[axis].made.count
    cdef Py_ssize_t last = plan.maps[CHANNEL].size - 1
    cdef const Array* ordered = &plan.x if shrinkage > 1 or plan.gathers else &plan.out
    if ordered.strides[CHANNEL] < 0:
        plan.x.data += last * plan.x.strides[CHANNEL]
        plan.out.data += last * plan.out.strides[CHANNEL]
        plan.x.strides[CHANNEL] *= -1
        plan.out.strides[CHANNEL] *= -1


cdef bint has_rows(const Plan* plan, bint of_x) noexcept:
    """Whether the pixels of a row of `x` or of `out`, and their channels, are contiguous."""
    cdef const Array* array = &plan.out
    cdef Py_ssize_t width = plan.maps[WIDTH].made.count, channels = plan.maps[CHANNEL].size
    if of_x:
        array = &plan.x
        width = plan.maps[WIDTH].held.count
    return (
        (channels == 1 or array.strides[CHANNEL] == array.format.size)
        and (width == 1 or array.strides[WIDTH] == channels * array.format.size)
    )
