"""Choosing the order of the passes and the size of a block.

A small block stays in the cache, and a large one repeats less of its neighbours' work. The order
follows from the whole axes alone, and the block has no effect on any bit of the result.
"""

from fastconv._shared.padding cimport CIRCULAR
from fastconv._shared.scratch cimport budget
from fastconv._shared.sizes cimport ceil_div, clamp, round_up

from .axis cimport IDENTITY, KERNEL, Map, slides, step_of
from .plan cimport (
    CHANNEL,
    DEPTH,
    HEIGHT,
    ITEM,
    MOST_BANDS,
    PLANE,
    RANK,
    WIDTH,
    row_pitch,
    shortest_row,
    transposes,
)
from .table cimport TableSizes, most_cells, table_sizes

cdef enum:
    CACHED_BYTES = 320 << 10  # of scratch that stays in L2 beside the arrays
    MOST_BYTES = 7 << 19  # so that a second buffer of that size is within the limit too
    STAGE_BYTES = 64 << 10
    COLUMN_BYTES = 16 << 10  # of transposed pixels that stay in L1
    TASKS_PER_THREAD = 4
    # Costs, in multiply-adds of one vector.
    MOVE_COST = 2  # to read a vector from an array, or to store one
    TRANSPOSE_COST = 5
    ROW_COST = 12
    WEIGHT_COST = 10
    BLOCK_COST = 1500

ctypedef struct Estimate:
    double cost  # of the whole call
    double bytes  # of scratch for a block
    double blocks


cdef void order_passes(Plan* plan, int first_axis) noexcept:
    """Passes across rows are the cheap ones, so they go where the data is largest.

    That is first for an axis that shrinks, and last for one that grows. `first_axis`, unless it is
    negative, goes before the others.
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


cdef double estimate_nanoseconds(Plan* plan) noexcept:
    cdef int axis
    for axis in range(RANK):
        plan.block[axis] = plan.maps[axis].made.count if axis != ITEM else 1
    return measure(plan).cost / 3


cdef void choose_block(Plan* plan, int threads) noexcept:
    """Halve the block, each time along the axis that loses least, for as long as that pays."""
    cdef Estimate present = measure(plan), trial, best
    cdef Py_ssize_t extent
    cdef double tolerance, saving, loss, least
    cdef bint overflows, pays
    cdef int axis, chosen
    while True:
        overflows = present.bytes > budget(MOST_BYTES)
        if present.blocks < threads:
            tolerance = 1.5
        elif present.bytes > 3 * budget(CACHED_BYTES):
            tolerance = 1.25
        elif present.bytes > budget(CACHED_BYTES):
            tolerance = 1.08
        elif threads > 1 and present.blocks < TASKS_PER_THREAD * threads:
            tolerance = 1.04
        else:
            break
        chosen, least = -1, 1e301
        for axis in range(PLANE, RANK):
            extent = plan.block[axis]
            if extent == 1 or (axis == CHANNEL and not overflows):
                continue
            plan.block[axis] = halved(plan, axis)
            trial = measure(plan)
            plan.block[axis] = extent
            # A cut is judged by what it costs for the scratch that it saves.
            saving = 1 - trial.bytes / present.bytes
            loss = (trial.cost / present.cost - 0.99) / max(saving, 0.05)
            pays = trial.cost <= tolerance * present.cost or overflows and saving > 0.1
            if pays and loss < least:
                chosen, least, best = axis, loss, trial
        if chosen < 0:
            break
        plan.block[chosen], present = halved(plan, chosen), best
    measure(plan)


cdef Py_ssize_t halved(const Plan* plan, int axis) noexcept:
    """About half of a block's extent, such that the lines or pixels fill whole vectors."""
    cdef Py_ssize_t extent = plan.block[axis], half = ceil_div(extent, 2), lanes = plan.word.lanes
    cdef Py_ssize_t rounded = round_up(half, lanes), lines
    cdef const Map* map = &plan.maps[axis]
    if axis == HEIGHT and plan.passes > 1 and plan.order[0] == WIDTH and transposes(plan):
        if map.filter != KERNEL and step_of(map) > 0:
            lines = round_up(most_cells(map, half, 0), lanes)
            rounded = <Py_ssize_t>min((lines - map.taps - 2) / step_of(map) + 1, <double>extent)
    return rounded if half <= rounded <= extent - extent // 4 - 1 else half


cdef Estimate measure(Plan* plan) noexcept:
    """Estimate a call with the plan's block, and size the scratch for that block."""
    cdef Py_ssize_t channels = plan.block[CHANNEL], lanes = plan.word.lanes
    cdef double extents[RANK]
    cdef double cost = BLOCK_COST, tables = 0, blocks = 1, shares = 1, largest = 0, lines, vectors
    cdef const Map* map
    cdef TableSizes sizes
    cdef int axis, step
    plan.grain = ceil_div(shortest_row(plan), channels)
    plan.stage_bytes = plan.column_bytes = plan.sum_bytes = 0
    for axis in range(RANK):
        map = &plan.maps[axis]
        extents[axis] = most_cells(map, plan.block[axis], plan.grain if axis == WIDTH else 0)
        blocks *= ceil_div(map.made.count, plan.block[axis])
        shares *= <double>map.made.count / plan.block[axis]
        if map.filter != IDENTITY:
            sizes = table_sizes(
                map, plan.arithmetic, plan.block[axis], plan.grain if axis == WIDTH else 0
            )
            tables += sizes.taps + sizes.weights + sizes.unrounded + sizes.spans + sizes.slots
            tables += 2 * sizeof(Py_ssize_t) * extents[axis]
        if axis != WIDTH and map.padding != CIRCULAR:  # padding across rows takes no room
            extents[axis] = min(extents[axis], <double>map.held.count)
    # The width's table serves all blocks in a column, and the height's a whole stack of planes.
    if plan.passes and not slides(&plan.maps[HEIGHT]):
        cost += WEIGHT_COST * plan.block[HEIGHT] * plan.maps[HEIGHT].taps * (
            <double>plan.block[PLANE] / plan.maps[PLANE].made.count
            * plan.block[DEPTH] / plan.maps[DEPTH].made.count
        )

    lines = extents[PLANE] * extents[DEPTH] * extents[HEIGHT]
    vectors = ceil_div(<Py_ssize_t>extents[WIDTH] * channels, lanes)
    cost += lines * (MOVE_COST * vectors + ROW_COST)
    if plan.passes == 0 or plan.order[0] == WIDTH:
        largest = lines * row_pitch(plan, <Py_ssize_t>extents[WIDTH] * channels)
    else:
        plan.stage_bytes = max(
            <Py_ssize_t>extents[plan.order[0]] * row_pitch(plan, plan.grain * channels),
            budget(STAGE_BYTES),
        )
    for step in range(plan.passes):
        axis = plan.order[step]
        if axis == WIDTH and transposes(plan):
            size_columns(plan, lines)
            lines = round_up(<Py_ssize_t>min(lines, 1e15), lanes)
            cost += TRANSPOSE_COST * lines / lanes * channels * (extents[WIDTH] + plan.block[WIDTH])
            cost += lines / lanes * channels * plan.block[WIDTH] * plan.maps[WIDTH].taps
        extents[axis] = plan.block[axis]
        lines = extents[PLANE] * extents[DEPTH] * extents[HEIGHT]
        vectors = ceil_div(<Py_ssize_t>extents[WIDTH] * channels, lanes)
        if axis != WIDTH or not transposes(plan):
            cost += lines * (vectors * (plan.maps[axis].taps + MOVE_COST) + ROW_COST)
        # The last pass needs a buffer only for rows that are too short to be written in place.
        if step == plan.passes - 1 and writes_rows(plan):
            largest = max(largest, lines * row_pitch(plan, shortest_row(plan)))
        else:
            largest = max(largest, lines * row_pitch(plan, <Py_ssize_t>extents[WIDTH] * channels))
    plan.buffer_bytes = <Py_ssize_t>min(largest, 1e17)
    if plan.passes != 2 or plan.order[0] == WIDTH or not writes_rows(plan):
        largest *= 2  # both buffers are in use
    tables += plan.column_bytes + plan.sum_bytes + max(plan.stage_bytes - STAGE_BYTES, 0)
    return Estimate(cost * shares, largest + tables, blocks)


cdef inline bint writes_rows(const Plan* plan) noexcept:
    return plan.writes_in_place and plan.block[CHANNEL] == plan.maps[CHANNEL].size


cdef void size_columns(Plan* plan, double lines) noexcept:
    """Take enough lines at once to keep several sums going, and as many pixels as stay in L1."""
    cdef const Map* map = &plan.maps[WIDTH]
    cdef Py_ssize_t channels = plan.block[CHANNEL], lanes = plan.word.lanes
    plan.bands = clamp(
        ceil_div(<Py_ssize_t>min(lines, 1e15), lanes), 1, max(MOST_BANDS // channels, 1)
    )
    cdef Py_ssize_t column = plan.bands * lanes * plan.word.size
    cdef double step = min(step_of(map), <double>map.taps + plan.grain)
    cdef double chunk = budget(COLUMN_BYTES) / (column * channels * (step + 1))
    if step > 0:  # neighbouring chunks both transpose the pixels that they share
        chunk = max(chunk, 4 * (map.taps - step) / step)
    plan.chunk = min(round_up(<Py_ssize_t>min(chunk + 1, 1e15), lanes), plan.block[WIDTH])
    plan.column_bytes = (most_cells(map, plan.chunk, plan.grain) * channels + lanes) * column
    plan.sum_bytes = round_up(plan.chunk * channels, lanes) * column
