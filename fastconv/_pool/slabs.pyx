"""The sizes of the blocks, the slab, the ring and the slices of `chunked.pyx`.

A block of `n` outputs needs `n` rows of slab and `taps / n` of ring, so the least memory is at the
square root of the window.
"""

from libc.math cimport ceil, sqrt

from fastconv._shared.scratch cimport budget
from fastconv._shared.sizes cimport CACHE_LINE, Range, ceil_div, clamp, even_block
from fastconv._shared.tensor cimport AXES

from .axis cimport CHANNELS, COLUMNS, most_cells, most_taps
from .blocking cimport BLOCK_BYTES, buffer_bytes, halve_channels, outputs_for_halo
from .plan cimport needs_x_stage, pixel_bytes
from .route cimport is_narrow_row
from .worker cimport BUFFERS

cdef enum:
    CHUNK_CELLS = 32  # a running total of so many float32 stays accurate
    NARROW_CHUNK_BYTES = 16 << 10
    SLICE_BYTES = 192 << 10
    CACHED_BYTES = 1 << 20  # the scratch is kept within this, if the halos allow
    MOST_BYTES = 7 << 20
    LEAST_PIXEL_BYTES = 4 * CACHE_LINE


cdef bint slabs_can_fit(const PoolPlan* plan) noexcept:
    """Whether the least block fits the scratch."""
    cdef PoolPlan trial = plan[0]
    trial.block[:] = [1, 1, 1, 1, plan.axes[CHANNELS].size]
    while halve_channels(plan, trial.block, LEAST_PIXEL_BYTES):
        pass
    trial.block[plan.first] = least_outputs(plan)
    return 2 * size_pieces(&trial) <= MOST_BYTES  # the routes, which are not final, may need more


cdef void cut_slabs(PoolPlan* plan) noexcept:
    """Start from whole inner axes, and halve what costs least until the scratch is small enough."""
    cdef Py_ssize_t* block = plan.block
    cdef Py_ssize_t least = least_outputs(plan), cells = budget(CHUNK_CELLS)
    cdef int first = plan.first, along
    for along in range(AXES):
        block[along] = plan.axes[along].out_size if along > first else 1
    if is_narrow_row(plan, first):
        cells = budget(NARROW_CHUNK_BYTES) // pixel_bytes(plan)
    block[first] = clamp(cells // plan.axes[first].stride, least, plan.axes[first].out_size)
    plan.splits = 1

    while size_pieces(plan) > budget(CACHED_BYTES) and halve_cheaply(plan):
        pass
    while size_pieces(plan) > MOST_BYTES:
        if block[first] > least:
            block[first] = max(block[first] * 3 // 4, least)
        elif not (halve_channels(plan, block, LEAST_PIXEL_BYTES) or halve_longest(plan)):
            return


cdef Py_ssize_t least_outputs(const PoolPlan* plan) noexcept:
    cdef const PoolAxis* axis = &plan.axes[plan.first]
    return min(<Py_ssize_t>ceil(sqrt(<double>most_taps(axis) / axis.stride)), axis.out_size)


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


cdef double size_pieces(PoolPlan* plan) noexcept:
    """Work out all other sizes from the block. Return the bytes of scratch that they come to."""
    cdef int first = plan.first, along
    cdef const PoolAxis* axis = &plan.axes[first]
    cdef Py_ssize_t outputs = plan.block[first], chunk = outputs * axis.stride
    cdef Py_ssize_t chunks = core_chunks(axis, outputs), windows = outputs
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
