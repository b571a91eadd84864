"""The sizes of the blocks, the slab, the ring and the slices of `chunked.pyx`.

A block of `n` outputs needs `n` rows of slab and `taps / n` of ring, so the least memory is at the
square root of the window. Where even that is too much, as in a large volume, there is no ring, and
each block scans all of its cells.
"""

from libc.math cimport INFINITY, ceil, sqrt

from fastconv._shared.scratch cimport budget
from fastconv._shared.sizes cimport CACHE_LINE, Range, ceil_div, even_block
from fastconv._shared.tensor cimport AXES

from .axis cimport CHANNELS, COLUMNS, most_cells, most_taps
from .blocking cimport BLOCK_BYTES, ROUND_BYTES, buffer_bytes, halve_channels, outputs_for_halo
from .plan cimport SUM_FLOAT32, WHOLE_POOLING, X, needs_x_stage
from .route cimport is_narrow_row
from .worker cimport BUFFERS

cdef enum:
    CHUNK_CELLS = 32
    CHUNK_BYTES = 16 << 10  # small cells make longer chunks, to outweigh a block's set-up
    MOST_FLOAT32_CELLS = 128  # a running total of so many stays accurate
    SLICE_BYTES = 192 << 10
    CACHED_BYTES = 1 << 20  # the scratch is kept within this, if the halos allow
    MOST_BYTES = 7 << 20
    LEAST_PIXEL_BYTES = 4 * CACHE_LINE
    MOST_TAPS_WITHOUT_RING = 512  # beyond this, a running total is neither quick nor accurate
    INNER_PASSES = 4


cdef Py_ssize_t room_for(const PoolPlan* plan) noexcept:
    """The steps of a round leave room for the words between them."""
    cdef bint reads_words = plan.arrays[X].format.size != plan.element.size
    cdef bint is_step = plan.step != WHOLE_POOLING or reads_words
    return MOST_BYTES - is_step * <Py_ssize_t>ROUND_BYTES


cdef bint slabs_can_fit(const PoolPlan* plan) noexcept:
    """Whether the least block fits, with room to spare, since the inner routes may yet change."""
    cdef PoolPlan trial = plan[0]
    trial.block[:] = [1, 1, 1, 1, plan.axes[CHANNELS].size]
    while halve_channels(plan, trial.block, LEAST_PIXEL_BYTES):
        pass
    return fit_outputs(&trial, room_for(plan) // 2) < INFINITY


cdef void cut_slabs(PoolPlan* plan) noexcept:
    """Start from whole inner axes, and halve them for as long as that gains."""
    cdef PoolPlan trial
    cdef int along
    plan.splits = 1
    for along in range(AXES):
        plan.block[along] = plan.axes[along].out_size if along > plan.first else 1
    plan.block[plan.first] = usual_outputs(plan)
    while size_pieces(plan, True) > budget(CACHED_BYTES) and halve_cheaply(plan):
        pass

    cdef double least = fit_outputs(plan, room_for(plan)), cost
    trial = plan[0]
    while (least == INFINITY or trial.block[plan.first] < usual_outputs(plan)) and (
        halve_channels(plan, trial.block, LEAST_PIXEL_BYTES) or halve_longest(&trial)
    ):
        cost = fit_outputs(&trial, room_for(plan))
        if cost < least:
            plan[0], least = trial, cost


cdef Py_ssize_t usual_outputs(const PoolPlan* plan) noexcept:
    """The length of a block, where memory is no concern. Whole chunks nearly fill a window."""
    cdef const PoolAxis* axis = &plan.axes[plan.first]
    cdef Py_ssize_t cells = budget(CHUNK_BYTES) // plan.word_bytes
    cdef Py_ssize_t strides = axis.kernel // axis.stride
    cdef int along
    for along in range(plan.first + 1, AXES):
        cells //= max(plan.axes[along].size, 1)
    if plan.reduction == SUM_FLOAT32 and not is_narrow_row(plan, plan.first):
        cells = min(cells, <Py_ssize_t>MOST_FLOAT32_CELLS)
    cells = max(cells, budget(CHUNK_CELLS))
    cdef Py_ssize_t outputs = max(cells // axis.stride, leanest_outputs(axis))
    if strides >= 2 * outputs:
        outputs = strides // (strides // outputs)
    return min(outputs, axis.out_size)


cdef Py_ssize_t leanest_outputs(const PoolAxis* axis) noexcept:
    return <Py_ssize_t>ceil(sqrt(<double>most_taps(axis) / axis.stride))


cdef double fit_outputs(PoolPlan* plan, double room) noexcept:
    """Shorten a block until its scratch fits, if need be without a ring. Return its cost."""
    cdef const PoolAxis* axis = &plan.axes[plan.first]
    cdef Py_ssize_t* outputs = &plan.block[plan.first]
    cdef Py_ssize_t usual = usual_outputs(plan)
    outputs[0] = usual
    while size_pieces(plan, True) > room:
        if outputs[0] <= leanest_outputs(axis):
            break
        outputs[0] = outputs[0] * 7 // 8
    else:
        return block_cost(plan)
    outputs[0] = usual
    while size_pieces(plan, False) > room:
        outputs[0] = outputs[0] * 7 // 8
        if outputs[0] == 0 or most_taps(axis) > MOST_TAPS_WITHOUT_RING:
            return INFINITY
    return block_cost(plan) if most_taps(axis) <= MOST_TAPS_WITHOUT_RING else INFINITY


cdef double block_cost(const PoolPlan* plan) noexcept:
    """The passes over a block's cells, for each of its outputs."""
    cdef const PoolAxis* axis = &plan.axes[plan.first]
    cdef double outputs = plan.block[plan.first], passes = most_cells(axis, plan.block[plan.first])
    cdef int along
    if plan.ring_slots:
        passes = 4 * outputs * axis.stride + plan.ring_slots
    passes = passes / outputs + INNER_PASSES
    for along in range(plan.first + 1, CHANNELS):
        passes *= <double>most_cells(&plan.axes[along], plan.block[along]) / plan.block[along]
    return passes


cdef bint halve_cheaply(PoolPlan* plan) noexcept:
    """Halve an inner axis of the block that would still outweigh its halo, if there is one."""
    cdef int along
    for along in range(plan.first + 1, CHANNELS):
        if plan.block[along] >= 2 * outputs_for_halo(plan, along):
            plan.block[along] = ceil_div(plan.block[along], 2)
            return True
    return halve_channels(plan, plan.block, 2 * LEAST_PIXEL_BYTES)


cdef bint halve_longest(PoolPlan* plan) noexcept:
    """Halve the inner axis of the block that is longest for its windows, if any can be."""
    cdef double windows, most = 0
    cdef int along, longest = 0
    for along in range(plan.first + 1, CHANNELS):
        windows = <double>plan.block[along] / most_cells(&plan.axes[along], 1)
        if plan.block[along] > 1 and windows > most:
            longest, most = along, windows
    plan.block[longest] = ceil_div(plan.block[longest], 2)
    return most > 0


cdef double size_pieces(PoolPlan* plan, bint has_ring) noexcept:
    """Work out all other sizes from the block. Return the bytes of scratch that they come to."""
    cdef int first = plan.first, along
    cdef const PoolAxis* axis = &plan.axes[first]
    cdef Py_ssize_t outputs = plan.block[first], chunk = outputs * axis.stride
    cdef Py_ssize_t chunks = core_chunks(axis, outputs), windows = outputs
    if not has_ring or (chunks == 1 and plan.reads_x and not is_narrow_row(plan, first)):
        chunks = 0  # a lone chunk is cheaper to scan in place
    cdef Py_ssize_t scanned = min(3 * chunk, axis.size) if chunks else most_cells(axis, outputs)
    plan.ring_slots = min(chunks, ceil_div(axis.size, chunk) + 1)

    # One output along the first axis, and one slice of the cells that it stands for.
    cdef Py_ssize_t one[AXES]
    cdef Py_ssize_t cells[AXES]
    cdef Py_ssize_t room = budget(SLICE_BYTES) // (scanned * plan.word_bytes)
    cdef double layer_bytes = plan.word_bytes, slice_bytes = scanned * plan.word_bytes
    for along in range(AXES - 1, -1, -1):
        one[along] = cells[along] = plan.section[along] = 1
        if along > first:
            one[along] = plan.block[along]
            cells[along] = most_cells(&plan.axes[along], one[along])
            plan.section[along] = slice_length(cells[along], room)
            room //= plan.section[along]
            layer_bytes *= cells[along]
            slice_bytes *= plan.section[along]
            if plan.routes[along]:
                windows = max(windows, one[along])

    cdef double part_bytes, slab_bytes = 0
    if is_narrow_row(plan, first):
        plan.slab_part, one[first], cells[first] = outputs, outputs, scanned
        part_bytes = slice_bytes = buffer_bytes(plan, one, cells)
    else:
        part_bytes = buffer_bytes(plan, one, cells)
        slab_bytes = outputs * layer_bytes
        if plan.pads_rows and is_slab_padded(plan):
            one[first] = cells[first] = outputs
            slab_bytes = buffer_bytes(plan, one, cells)
        plan.slab_part = even_block(outputs, <Py_ssize_t>(budget(BLOCK_BYTES) / part_bytes) + 1)
        one[first] = cells[first] = plan.slab_part
        part_bytes = buffer_bytes(plan, one, cells)

    cdef double buffer = max(part_bytes, slice_bytes), ring_bytes = plan.ring_slots * layer_bytes
    cdef double stage = slice_bytes * needs_x_stage(plan)
    # Stages for the results and a row of counts are each no larger than a part.
    cdef double total = (BUFFERS + 2 * plan.stages_out) * buffer + slab_bytes + ring_bytes + stage
    total += windows * sizeof(Range) + plan.averages * 8.0 * one[COLUMNS] * one[CHANNELS]
    if total <= 4 * MOST_BYTES:
        plan.sizes.buffer, plan.sizes.x_stage = <Py_ssize_t>buffer, <Py_ssize_t>stage
        plan.sizes.slab = <Py_ssize_t>slab_bytes + 2 * CACHE_LINE
        plan.sizes.ring, plan.sizes.windows = <Py_ssize_t>ring_bytes, windows * sizeof(Range)
    return total


cdef Py_ssize_t slice_length(Py_ssize_t cells, Py_ssize_t room) noexcept:
    """Cut an axis evenly, and at multiples of a cache line's worth of cells where there is room."""
    cdef Py_ssize_t length = even_block(cells, max(room, 1))
    if CACHE_LINE < length < cells:
        length += -length & (CACHE_LINE - 1)
    return length
