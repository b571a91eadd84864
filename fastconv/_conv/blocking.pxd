# Sizing the tasks of a direct convolution, and guessing what they cost.
#
# Everything here follows from shapes alone, so results have the same bits at any thread count.

from libc.math cimport INFINITY
from libc.string cimport memset

from fastconv._shared.scratch cimport budget
from fastconv._shared.sizes cimport Range, ceil_div, clamp, round_up
from fastconv._shared.tensor cimport AXES, C, D, H, N, W

from .convolution cimport Convolution, kernel_size, may_skip_padding, phase_count
from .direct cimport DirectRoute
from .phases cimport Phases, positions_writing
from .schedule cimport (
    COPY_COST,
    SLIDING_ROWS,
    Schedule,
    all_positions,
    block_pixels,
    lay_out_strip,
    lay_out_sums,
    pixel_blocks,
    task_count,
)

cdef enum:
    # A task's strip and sums: near L1 where weights are few, in L2 where they must be reused.
    SMALL_TASK_BYTES = 96 << 10
    LARGE_TASK_BYTES = 400 << 10
    MAX_TASK_BYTES = 3 << 20
    FEWEST_PIXELS = 64  # with fewer, loading the weights takes longer than using them
    PLANE_ROW_COST = 2048  # what starting a row of a plane costs, in pixels: memory likes long runs

    # Up to these numbers of tasks, those that are longer than these costs are cut in two.
    ENOUGH_TASKS = 48
    SHORT_TASK = 200_000
    FEWEST_TASKS = 8
    SHORTEST_TASK = 12_500

    TRANSPOSING_COST = 14  # of a vector
    ROW_COST = 4  # of starting to copy a row


cdef inline double schedule_for(
    DirectRoute route, const Convolution* conv, Schedule* plan
) noexcept nogil:
    """Fill in a schedule, and return its cost."""
    start_schedule(conv, plan)
    route.arrange(conv, plan)
    cdef Py_ssize_t weight_bytes = conv.inputs * conv.outputs * kernel_size(conv) * conv.word.size
    cdef Py_ssize_t wanted = clamp(8 * weight_bytes, SMALL_TASK_BYTES, LARGE_TASK_BYTES)
    cdef Py_ssize_t whole, limit
    cdef double cost = lay_out(route, conv, plan), before, tolerance
    cdef int axis
    while True:
        limit = LARGE_TASK_BYTES if is_too_large(conv, plan, LARGE_TASK_BYTES, cost) else wanted
        axis = axis_to_halve(conv, plan) if is_too_large(conv, plan, limit, cost) else -1
        if axis < 0:
            break
        whole, before, tolerance = plan.block[axis], cost, INFINITY
        if limit < LARGE_TASK_BYTES:  # a nearer cache repays only a little more halo
            tolerance = 1.08
        elif task_count(conv, plan) >= FEWEST_TASKS and fits(conv, plan, LARGE_TASK_BYTES):
            tolerance = 1.25  # and more tasks do not repay half-empty tiles
        halve(conv, plan, axis)
        cost = lay_out(route, conv, plan)
        if cost > tolerance * before:
            plan.block[axis] = whole
            cost = lay_out(route, conv, plan)
            break
    while plan.strip_words * conv.word.size > budget(MAX_TASK_BYTES) and shrink_strip(plan):
        cost = lay_out(route, conv, plan)

    # Small groups go several to a task.
    if pixel_blocks(plan) == 1 and plan.block[C] == conv.outputs and plan.groups < conv.groups:
        whole = min(wanted // task_bytes(conv, plan), task_count(conv, plan) // FEWEST_TASKS)
        if whole > 1 and (plan.planar_sums or plan.joined[W] == 1):
            plan.groups = min(plan.groups * whole, conv.groups)
            cost = lay_out(route, conv, plan)
    return cost


cdef inline void start_schedule(const Convolution* conv, Schedule* plan) noexcept nogil:
    """Make one task of everything, unless the kernel reaches far beyond the input."""
    cdef const Phases* along
    cdef Py_ssize_t shortest
    cdef int axis
    memset(plan, 0, sizeof(Schedule))
    for axis in range(AXES):
        along = &conv.axes[axis]
        plan.band[axis] = plan.joined[axis] = 1
        if axis == C:
            continue
        plan.positions[axis] = ceil_div(along.out_size, along.out_stride)
        if along.phase_gap == 1:  # all phases share their positions
            plan.positions[axis] = positions_writing(along, Range(0, along.count)).count
        plan.block[axis], plan.chunk[axis] = max(plan.positions[axis], 1), along.taps
        # Trimming needs short blocks, so it pays only where most products would read padding.
        plan.trims_taps[axis] = conv.unpadded[axis] < 0.4 and may_skip_padding(conv)
        if plan.trims_taps[axis]:  # a block about as long as the input needs few of the taps
            shortest = 4 * conv.word.lanes if axis == W else SLIDING_ROWS
            plan.block[axis] = min(
                plan.block[axis], round_up(along.size // along.in_stride + 1, shortest)
            )
            plan.chunk[axis] = plan.reach[axis] = min(along.taps, ceil_div(
                along.size + plan.block[axis] * along.in_stride, along.dilation
            ))
    plan.groups, plan.block[C], plan.chunk[C] = 1, conv.outputs, conv.inputs


cdef inline double lay_out(
    DirectRoute route, const Convolution* conv, Schedule* plan
) noexcept nogil:
    """Lay out the scratch for the present size of block, and return the cost."""
    lay_out_strip(conv, plan)
    lay_out_sums(conv, plan)
    cdef double cost = route.arithmetic(conv, plan), words
    cdef Py_ssize_t step, row, channels
    if not plan.reads_in_place:
        words = <double>plan.strip_words * pixel_blocks(plan) * ceil_div(conv.groups, plan.groups)
        if plan.per_channel:
            words *= ceil_div(conv.outputs, plan.block[C])
        row, channels = plan.strip[W].length, plan.groups * plan.strip[C].length
        cost += words * copy_cost(conv, plan.planar_strip, row, plan.strip[W].step, conv.converts_x)
        cost += words * narrow_cost(conv, plan.planar_strip, row, channels)
    if not plan.sums_in_place:
        words = all_positions(plan) * conv.groups * conv.outputs * phase_count(conv)
        # Some numbers of phases are interleaved by a few shuffles. Others need a transposition.
        step = conv.axes[W].out_stride
        step = min(step, 2) if step <= 4 or step % 8 == 0 else 4
        row, channels = plan.block[W], plan.groups * plan.block[C]
        cost += words * copy_cost(conv, plan.planar_sums, row, step, False)
        cost += words * narrow_cost(conv, plan.planar_sums, row, channels)
    return cost


cdef inline double copy_cost(
    const Convolution* conv, bint planar, Py_ssize_t row, Py_ssize_t step, bint converts
) noexcept nogil:
    """The cost of copying a word between an array and scratch, in rows of every `step`-th pixel."""
    cdef double lanes = conv.word.lanes
    cdef double per_word = (TRANSPOSING_COST if planar == conv.interleaved else COPY_COST) / lanes
    if conv.interleaved or not planar:
        return per_word
    per_word *= min(step, conv.word.lanes // 2)
    if converts and step > 1:  # through a stage, or one by one if words hold pairs
        per_word = 2 * per_word if conv.word.values == 1 else 8
    return (per_word * round_up(row, conv.word.lanes) + ROW_COST * min(step, 3)) / row


cdef inline double narrow_cost(
    const Convolution* conv, bint planar, Py_ssize_t row, Py_ssize_t channels
) noexcept nogil:
    """What transposing a word costs on top, as short rows and few channels leave lanes idle."""
    if planar != conv.interleaved:
        return 0
    return 2.0 / row + (0 if planar else 4.0 / channels)


cdef inline Py_ssize_t task_bytes(const Convolution* conv, const Schedule* plan) noexcept nogil:
    return (plan.strip_words + plan.sums_words * (not plan.sums_in_place)) * conv.word.size


cdef inline bint fits(
    const Convolution* conv, const Schedule* plan, Py_ssize_t limit
) noexcept nogil:
    return task_bytes(conv, plan) <= budget(limit) and not has_outsized_sums(conv, plan)


cdef inline bint has_outsized_sums(const Convolution* conv, const Schedule* plan) noexcept nogil:
    """Sums that were meant to be in place still need room if `out` turns out not to suit."""
    return plan.sums_words * conv.word.size > MAX_TASK_BYTES


cdef inline bint is_too_large(
    const Convolution* conv, const Schedule* plan, Py_ssize_t limit, double cost
) noexcept nogil:
    if has_outsized_sums(conv, plan):
        return True
    # A budget counts bytes, so these pixels are scaled up to a size that tests shrink in step.
    cdef Py_ssize_t tasks = task_count(conv, plan)
    if block_pixels(plan) < budget(2 * FEWEST_PIXELS * 16) // 16:
        # Two threads should still get even shares, of a few tiles each.
        return tasks in (1, 3) and block_pixels(plan) >= 24 and 2 * cost > tasks * SHORT_TASK
    if not fits(conv, plan, limit):
        return True
    return tasks < ENOUGH_TASKS and cost > tasks * (
        SHORT_TASK if tasks >= FEWEST_TASKS else SHORTEST_TASK
    )


cdef inline int axis_to_halve(const Convolution* conv, const Schedule* plan) noexcept nogil:
    """The axis whose halo, and the cost of starting a row, grow the least by it. Or -1."""
    cdef double overhead, least = 0
    cdef int axis, best = -1
    if plan.block[N] > 1:
        return N
    for axis in range(D, AXES):
        overhead = <double>plan.strip[axis].length / plan.strip[axis].spacing - plan.block[axis]
        if axis == W:
            overhead += 2 if conv.interleaved and not plan.pixels_in_lanes else PLANE_ROW_COST
        else:
            overhead += 0.1 if axis == D else 0.2  # outer axes win ties
        if axis == plan.sliding_axis and plan.block[axis] <= SLIDING_ROWS:
            overhead += 8 * PLANE_ROW_COST  # a shorter block would leave rows of the tile idle
        overhead /= plan.block[axis]
        if plan.block[axis] > 1 and (best < 0 or overhead < least):
            best, least = axis, overhead
    return best


cdef inline void halve(const Convolution* conv, Schedule* plan, int axis) noexcept nogil:
    """Halve a block, but keep whole vectors and sliding tiles."""
    cdef Py_ssize_t half = ceil_div(plan.block[axis], 2), unit = 1
    if axis == W and plan.pixels_in_lanes:
        unit = conv.word.lanes * (4 if half > 8 * conv.word.lanes else 1)
    elif axis == plan.sliding_axis and axis != N:
        unit = SLIDING_ROWS
    plan.block[axis] = round_up(half, unit) if half > unit else half


cdef inline bint shrink_strip(Schedule* plan) noexcept nogil:
    """Let a strip serve fewer groups, channels or taps, if it can."""
    cdef int axis
    if plan.groups > 1:
        plan.groups //= 2
        return True
    for axis in range(C, AXES):
        if plan.chunk[axis] > 1:
            plan.chunk[axis] = ceil_div(plan.chunk[axis], 2)
            return True
    return False
