"""Choosing the size of a block, and sizing the scratch for it.

A small block stays in the cache, and a large one repeats less of its neighbours' work. The block
has no effect on any bit of the result.
"""

from fastconv._shared.box cimport sort_key
from fastconv._shared.padding cimport CIRCULAR
from fastconv._shared.scratch cimport budget
from fastconv._shared.sizes cimport CACHE_LINE, ceil_div, clamp, round_up

from .axis cimport IDENTITY, KERNEL, Map, slides, step_of
from .permuting cimport permutes_bytes
from .picking cimport picks_bytes
from .plan cimport (
    CHANNEL,
    COLUMNS,
    DEPTH,
    HEIGHT,
    ITEM,
    MOST_BANDS,
    PERMUTES,
    PHASES,
    PICKS,
    PLANE,
    RANK,
    SCALARS,
    SHIFTS,
    WIDTH,
    Array,
    first_pass_reads_x,
    last_pass_writes_out,
    row_pitch,
    shortest_row,
    splits_kernel,
)
from .table cimport TableSizes, most_cells, table_sizes

cdef enum:
    CACHED_BYTES = 320 << 10  # of scratch that stays in L2 beside the arrays
    MOST_BYTES = 7 << 20
    STAGE_BYTES = 128 << 10
    STAGE_VECTORS = 12
    COLUMN_BYTES = 16 << 10  # of transposed pixels that stay in L1
    TASKS_PER_THREAD = 4
    # Costs, in multiply-adds of one vector.
    MOVE_COST = 2  # to read a vector from an array, or to store one
    TRANSPOSE_COST = 5
    SHUFFLE_COST = 2
    ROW_COST = 12
    WEIGHT_COST = 10
    RUN_COST = 40
    BLOCK_COST = 1500

ctypedef struct Estimate:
    double cost  # of the whole call
    double bytes, cached  # the scratch for a block, and how much of it should stay in the cache
    double blocks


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
        elif present.cached > 3 * budget(CACHED_BYTES):
            tolerance = 1.25
        elif present.cached > budget(CACHED_BYTES):
            tolerance = 1.08
        elif threads > 1 and present.blocks < TASKS_PER_THREAD * threads:
            tolerance = 1.04
        else:
            break
        chosen, least = -1, 1e301
        for axis in range(PLANE, RANK):
            extent = plan.block[axis]
            if extent == 1 or axis == CHANNEL and (extent <= plan.word.lanes or not overflows):
                continue
            plan.block[axis] = halved(plan, axis)
            trial = measure(plan)
            plan.block[axis] = extent
            # A cut is judged by what it costs for the scratch that it saves.
            saving = 1 - trial.cached / present.cached
            if overflows:
                saving = 1 - trial.bytes / present.bytes
            loss = (trial.cost / present.cost - 0.99) / max(saving, 0.05)
            pays = trial.cost <= tolerance * present.cost
            if saving > 0.1:
                pays |= overflows
            else:  # the scratch is mostly halo or weights, so only the threads can gain
                pays &= threads > 1 and present.blocks < TASKS_PER_THREAD * threads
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
    if axis == HEIGHT and plan.passes > 1 and plan.order[0] == WIDTH and plan.row_pass == COLUMNS:
        if map.filter != KERNEL and step_of(map) > 0:
            lines = round_up(most_cells(map, half, 0), lanes)
            rounded = <Py_ssize_t>min((lines - map.taps - 2) / step_of(map) + 1, <double>extent)
    return rounded if half <= rounded <= extent - extent // 4 - 1 else half


cdef Estimate measure(Plan* plan) noexcept:
    """Estimate a call with the plan's block, and size the scratch for that block."""
    cdef double extents[RANK]
    cdef double blocks = 1, shares = 1, tables = 0
    cdef Py_ssize_t grain
    cdef const Map* map
    cdef TableSizes sizes
    cdef int axis
    plan.grain = ceil_div(shortest_row(plan), plan.block[CHANNEL])
    if plan.row_pass == PICKS or plan.gathers:
        plan.grain = 0
    for axis in range(RANK):
        map = &plan.maps[axis]
        grain = plan.grain if axis == WIDTH else 0
        extents[axis] = most_cells(map, plan.block[axis], grain)
        blocks *= ceil_div(map.made.count, plan.block[axis])
        shares *= <double>map.made.count / plan.block[axis]
        if DEPTH <= axis <= WIDTH:
            sizes = table_sizes(map, plan.arithmetic, plan.block[axis], grain)
            tables += sizes.taps + sizes.weights + sizes.unrounded + sizes.spans + sizes.slots
            tables += sizes.sources + sizeof(Py_ssize_t) * extents[axis] * (sizes.taps > 0)
        if axis != WIDTH and map.padding != CIRCULAR:  # padding across rows takes no room
            extents[axis] = min(extents[axis], <double>map.held.count)

    cdef double cost = BLOCK_COST + table_cost(plan) + RUN_COST * count_runs(plan, &plan.x, extents)
    cost += measure_passes(plan, extents)
    cost += RUN_COST * count_runs(plan, &plan.out, extents)
    cdef double total = tables + plan.buffer_bytes[0] + plan.buffer_bytes[1]
    total += plan.stage_bytes + plan.column_bytes + plan.sum_bytes
    # The stage is passed through quickly, and shuffles seldom need more than a part of their room.
    cdef double cached = total - min(plan.stage_bytes, <Py_ssize_t>(8 * STAGE_BYTES))
    if plan.row_pass == PICKS or plan.row_pass == PERMUTES:
        cached -= 0.75 * plan.column_bytes
    return Estimate(cost * shares, total, cached, blocks)


cdef inline double table_cost(const Plan* plan) noexcept:
    """The width's table serves all blocks in a column, and the height's a whole stack of planes."""
    cdef const Map* map = &plan.maps[HEIGHT]
    if map.filter == IDENTITY or slides(map):
        return 0
    return WEIGHT_COST * plan.block[HEIGHT] * (map.taps + 4.0) * (
        <double>plan.block[PLANE] / plan.maps[PLANE].made.count
        * plan.block[DEPTH] / plan.maps[DEPTH].made.count
    )


cdef double count_runs(const Plan* plan, const Array* array, const double* extents) noexcept:
    """The contiguous runs of a block in a dense array. Memory is slow to start each one."""
    cdef double runs = 1
    cdef size_t cut = -1  # the densest axis that the block cuts
    cdef int axis
    for axis in range(RANK):
        if plan.block[axis] < plan.maps[axis].made.count:
            cut = min(cut, sort_key(array.strides[axis]))
    for axis in range(RANK):
        runs *= extents[axis] if array.strides[axis] and sort_key(array.strides[axis]) > cut else 1
    return runs


cdef double measure_passes(Plan* plan, double* extents) noexcept:
    """Take a block's extents from those in `x` to those in `out`. Return the cost."""
    cdef double cost = row_costs(plan, extents, MOVE_COST), largest = 0, last = 0
    cdef Py_ssize_t channels = plan.block[CHANNEL]
    cdef int axis, step
    plan.stage_bytes = plan.column_bytes = plan.sum_bytes = 0
    if not first_pass_reads_x(plan):
        largest = buffer_for(plan, extents, <Py_ssize_t>extents[WIDTH] * channels)
    elif plan.order[0] != WIDTH:
        size_stage(plan, <Py_ssize_t>extents[plan.order[0]])
    for step in range(plan.passes):
        axis = plan.order[step]
        cost += measure_row_pass(plan, extents) if axis == WIDTH else 0
        extents[axis] = plan.block[axis]
        cost += row_costs(plan, extents, plan.maps[axis].taps + MOVE_COST)
        # The last pass needs a buffer only for rows that are too short to be written in place.
        if step == plan.passes - 1 and last_pass_writes_out(plan):
            last = buffer_for(plan, extents, shortest_row(plan))
        else:
            last = buffer_for(plan, extents, <Py_ssize_t>extents[WIDTH] * channels)
        largest = max(largest, last)
    plan.buffer_bytes[0] = plan.buffer_bytes[1] = <Py_ssize_t>min(largest, 1e17)
    if plan.passes <= 2 and first_pass_reads_x(plan):
        plan.buffer_bytes[1] = <Py_ssize_t>min(last, 1e17)
    return cost


cdef inline double lines_in(const double* extents) noexcept:
    return extents[PLANE] * extents[DEPTH] * extents[HEIGHT]


cdef inline double buffer_for(const Plan* plan, const double* extents, Py_ssize_t length) noexcept:
    """The phases of a kernel read a few pixels beyond the last row."""
    return lines_in(extents) * row_pitch(plan, length) + 2 * CACHE_LINE


cdef inline double row_costs(const Plan* plan, const double* extents, double per_vector) noexcept:
    cdef Py_ssize_t length = <Py_ssize_t>extents[WIDTH] * plan.block[CHANNEL]
    return lines_in(extents) * (ceil_div(length, plan.word.lanes) * per_vector + ROW_COST)


cdef double measure_row_pass(Plan* plan, const double* extents) noexcept:
    """Size its scratch, and return what it costs beyond a pass across rows."""
    cdef double lines = lines_in(extents), lanes = plan.word.lanes, bands
    cdef double outputs = plan.block[WIDTH] * plan.block[CHANNEL], taps = plan.maps[WIDTH].taps
    if plan.row_pass == SHIFTS and splits_kernel(plan):
        size_phases(plan)
    elif plan.row_pass == PICKS or plan.row_pass == PERMUTES:
        plan.column_bytes = picks_bytes(plan) if plan.row_pass == PICKS else permutes_bytes(plan)
        return SHUFFLE_COST * lines * outputs / lanes * taps
    elif plan.row_pass == SCALARS:
        return (lines + WEIGHT_COST) * outputs * taps
    elif plan.row_pass == COLUMNS:
        size_columns(plan, lines)
        bands = ceil_div(<Py_ssize_t>min(lines, 1e15), plan.word.lanes)
        return (
            TRANSPOSE_COST * bands * (extents[WIDTH] * plan.block[CHANNEL] + outputs)
            + (bands - lines / lanes) * outputs * taps
        )
    return 0


cdef void size_stage(Plan* plan, Py_ssize_t rows) noexcept:
    """It must take spans shorter than a vector. If it takes all, it should hold several tiles."""
    cdef Py_ssize_t shortest = plan.grain * plan.block[CHANNEL]
    cdef Py_ssize_t wanted = rows * row_pitch(plan, STAGE_VECTORS * plan.word.lanes)
    plan.stage_bytes = rows * row_pitch(plan, shortest)
    if not plan.reads_in_place or plan.block[CHANNEL] < plan.maps[CHANNEL].size:
        wanted = clamp(wanted, budget(STAGE_BYTES), budget(8 * STAGE_BYTES))
        plan.stage_bytes = max(plan.stage_bytes, wanted)


cdef void size_phases(Plan* plan) noexcept:
    cdef Py_ssize_t channels = plan.block[CHANNEL], size = plan.word.size
    plan.chunk = round_up(ceil_div(budget(COLUMN_BYTES), PHASES * size), plan.word.lanes)
    plan.column_bytes = (plan.maps[WIDTH].taps + 2 * PHASES) * size
    plan.sum_bytes = PHASES * row_pitch(plan, plan.chunk + PHASES * channels)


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
