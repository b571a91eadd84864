"""Cutting a pooling into blocks of outputs, and a block's cells into sections that fit scratch.

A block's halo is the cells that it shares with the next block. Sizes in bytes are doubles here,
since a stride times a count of outputs may pass 64 bits.
"""

from fastconv._shared.scratch cimport budget
from fastconv._shared.sizes cimport CACHE_LINE, Range, ceil_div, clamp, even_block, magnitude
from fastconv._shared.tensor cimport AXES

from .axis cimport CHANNELS, COLUMNS, DEPTH, PLANES, ROWS, PoolAxis, most_cells, span_of
from .plan cimport OUT, PLAIN, X, needs_x_stage
from .route cimport PoolRoute

cdef enum:
    BLOCK_INPUT_BYTES = 256 << 10
    SECTION_INPUT_BYTES = 2 << 20
    SCAN_BLOCKS = 3  # a scan needs tall blocks, and memory streams best if they are wide too
    ENOUGH_BLOCKS = 16  # with more, blocks grow up to twice the size, as each edge has a set-up
    ENOUGH_TASKS = 64  # with fewer blocks, threads share a block's sections
    WORTH_SKIPPING_BYTES = 4096


cdef void cut_blocks(PoolPlan* plan) noexcept:
    """Choose the blocks, sections and splits of a plan with routes, and size its scratch."""
    choose_block(plan)
    choose_section(plan)
    cdef Py_ssize_t blocks = count_blocks(plan), sections = 1, windows = 0
    cdef Py_ssize_t total = <Py_ssize_t>product(plan.block) * plan.word_bytes
    cdef int along
    for along in range(DEPTH, CHANNELS):
        sections *= ceil_div(most_cells(&plan.axes[along], plan.block[along]), plan.section[along])
        if plan.routes[along] and (<PoolRoute>plan.routes[along]).lists_windows:
            windows = max(windows, plan.block[along])
    plan.splits, plan.sizes.windows = 1, windows * sizeof(Range)
    plan.sizes.buffer = <Py_ssize_t>buffer_bytes(plan, plan.block, plan.section)
    if sections > 1:
        plan.sizes.total = total
        plan.splits = min(<Py_ssize_t>ENOUGH_TASKS, budget(SECTION_BYTES) // total) // blocks
        plan.splits = clamp(plan.splits, 1, sections)
    if needs_x_stage(plan):
        plan.sizes.x_stage = <Py_ssize_t>product(plan.section) * plan.lane_bytes


cdef Py_ssize_t count_blocks(const PoolPlan* plan) noexcept:
    cdef Py_ssize_t blocks = plan.items
    cdef int along
    for along in range(AXES):
        if plan.block[along] < plan.axes[along].out_size:
            blocks *= ceil_div(plan.axes[along].out_size, plan.block[along])
    return blocks


# What a block needs.

cdef inline double product(const Py_ssize_t* shape) noexcept:
    return <double>shape[0] * shape[1] * shape[2] * shape[3] * shape[4]


cdef void find_cells(const PoolPlan* plan, const Py_ssize_t* outputs, Py_ssize_t* cells) noexcept:
    cdef int along
    for along in range(AXES):
        cells[along] = most_cells(&plan.axes[along], outputs[along])


cdef void find_cells_without_halo(
    const PoolPlan* plan, const Py_ssize_t* outputs, Py_ssize_t* cells
) noexcept:
    cdef int along
    for along in range(AXES):
        cells[along] = (outputs[along] - 1) * plan.axes[along].stride + 1
        cells[along] = min(cells[along], max(plan.axes[along].size, 1))


cdef int axes_read_in_place(const PoolPlan* plan) noexcept:
    """Count the axes that the first pass reduces straight from x, so that they need no room."""
    cdef int along = plan.first
    while not plan.routes[along]:
        along += 1
    return along + 1 if plan.reads_x and (<PoolRoute>plan.routes[along]).reads_in_place else 0


cdef double scratch_bytes(
    const PoolPlan* plan, const Py_ssize_t* outputs, const Py_ssize_t* cells, int extra_rows=0
) noexcept:
    """A bound on the size of what any pass leaves in scratch."""
    cdef int in_place = axes_read_in_place(plan), along
    cdef double rows = 1, pixels = outputs[COLUMNS]
    for along in range(COLUMNS):
        rows *= outputs[along] if along < in_place else max(outputs[along], cells[along])
    if plan.routes[COLUMNS]:
        pixels = (<PoolRoute>plan.routes[COLUMNS]).row_pixels(plan, pixels, cells[COLUMNS])
    if COLUMNS >= in_place:
        pixels = max(pixels, <double>cells[COLUMNS])
    return (rows + extra_rows) * pixels * outputs[CHANNELS] * plan.word_bytes


cdef double buffer_bytes(
    const PoolPlan* plan, const Py_ssize_t* outputs, const Py_ssize_t* cells
) noexcept:
    """The size of a buffer. Its extra row holds the padding before the first."""
    return scratch_bytes(plan, outputs, cells, plan.pads_rows)


cdef double weight_of(const PoolPlan* plan, const Py_ssize_t* block) noexcept:
    """The size of a block, in usual blocks."""
    cdef Py_ssize_t cells[AXES]
    cdef const PoolAxis* axis
    cdef int along
    find_cells(plan, block, cells)
    cdef double weight = scratch_bytes(plan, block, cells) / budget(BLOCK_BYTES)
    for along in range(axes_read_in_place(plan)):
        axis = &plan.axes[along]
        if axis.dilation > 1:  # the gaps between the taps are never read
            cells[along] = <Py_ssize_t>min(
                <double>cells[along], <double>block[along] * axis.stride * axis.kernel
            )
    return max(weight, product(cells) * plan.word_bytes / budget(BLOCK_INPUT_BYTES))


cdef Py_ssize_t halo_of(const PoolAxis* axis) noexcept:
    """In outputs."""
    return max(min(span_of(axis), axis.size) - 1, 0) // axis.stride


cdef Py_ssize_t outputs_for_halo(const PoolPlan* plan, int along) noexcept:
    """The outputs that make it worthwhile to take a halo through scratch."""
    cdef const PoolAxis* axis = &plan.axes[along]
    return min(halo_of(axis) * (16 if along == COLUMNS else 3) + 1, axis.out_size)


# The choices.

cdef Py_ssize_t least_outputs(const PoolPlan* plan, int along) noexcept:
    cdef const PoolAxis* axis = &plan.axes[along]
    cdef Py_ssize_t outputs = 1, stride = magnitude(plan.arrays[OUT].strides[along])
    if along >= axes_read_in_place(plan):
        outputs = outputs_for_halo(plan, along)
    elif plan.routes[along] and (<PoolRoute>plan.routes[along]).scans:
        outputs = halo_of(axis) + 2
    if plan.stages_out and 0 < stride < CACHE_LINE:  # fill whole lines of `out`
        outputs = max(outputs, CACHE_LINE // stride)
    return min(outputs, axis.out_size)


cdef bint has_wide_gaps(const PoolPlan* plan, int along) noexcept:
    """Whether loading the cells between windows would cost more than a block for each window."""
    cdef const PoolAxis* axis = &plan.axes[along]
    cdef double gap = axis.stride - span_of(axis)
    return (
        gap > span_of(axis)
        and gap * magnitude(plan.arrays[X].strides[along]) > WORTH_SKIPPING_BYTES
        and along >= axes_read_in_place(plan)
    )


cdef bint halve_channels(const PoolPlan* plan, Py_ssize_t* block, Py_ssize_t least_bytes) noexcept:
    """Halve a block's channels, to whole cache lines, if they are at least `least_bytes` wide."""
    cdef Py_ssize_t line = CACHE_LINE // plan.word_bytes
    if block[CHANNELS] * plan.word_bytes < least_bytes:
        return False
    block[CHANNELS] = ceil_div(block[CHANNELS], 2 * line) * line
    return True


cdef void choose_block(PoolPlan* plan) noexcept:
    """Start from the least block that outweighs its halos, and grow it from the innermost axis."""
    cdef Py_ssize_t* block = plan.block
    cdef Py_ssize_t cells[AXES]
    cdef int along, longest
    for along in range(AXES):
        block[along] = plan.axes[along].out_size
    cdef double weight = weight_of(plan, block)
    if weight <= 1:
        return
    weight = min(max(weight / ENOUGH_BLOCKS, 1.0), 2.0)
    if plan.routes[ROWS] and (<PoolRoute>plan.routes[ROWS]).scans:
        weight = SCAN_BLOCKS

    for along in range(CHANNELS):
        block[along] = least_outputs(plan, along)
    # Short runs read x slowly, which matters less where all the halo is converted too.
    cdef Py_ssize_t least_bytes = CACHE_LINE * (16 if axes_read_in_place(plan) else 4)
    while weight_of(plan, block) > 4 * weight and halve_channels(plan, block, least_bytes):
        pass
    while True:
        longest = PLANES
        for along in range(DEPTH, CHANNELS):
            if block[PLANES] == 1 and block[along] > block[longest]:
                longest = along
        find_cells_without_halo(plan, block, cells)
        if block[longest] == 1 or 2 * scratch_bytes(plan, block, cells) <= budget(SECTION_BYTES):
            break
        block[longest] = ceil_div(block[longest], 2)

    for along in range(COLUMNS, -1, -1):
        if not has_wide_gaps(plan, along):
            grow_block(plan, along, weight)
        if block[along] < plan.axes[along].out_size:
            if not (plan.routes[along] and (<PoolRoute>plan.routes[along]).scans):
                block[along] = even_block(plan.axes[along].out_size, block[along])
            return


cdef void grow_block(PoolPlan* plan, int along, double weight) noexcept:
    """Lengthen the block along one axis, as far as it stays within `weight`."""
    cdef Py_ssize_t fits = plan.block[along], too_long = plan.axes[along].out_size + 1
    cdef Py_ssize_t length = too_long - 1
    # The whole axis is always tried, since only then may the block grow along the next.
    while length == plan.axes[along].out_size > fits or too_long - fits > 1 + fits // 32:
        plan.block[along] = length
        if weight_of(plan, plan.block) <= weight:
            fits = length
        else:
            too_long = length
        length = min((fits + too_long) // 2, 8 * fits)
    plan.block[along] = fits


cdef void choose_section(PoolPlan* plan) noexcept:
    """A section is all of a block's cells, unless its windows are huge."""
    cdef Py_ssize_t* section = plan.section
    cdef Py_ssize_t least[AXES]
    cdef double room = 4 * budget(BLOCK_BYTES)
    cdef int in_place = axes_read_in_place(plan), along
    find_cells(plan, plan.block, section)
    if plan.has_indices and plan.encoding == PLAIN:
        return  # indices that are tracked, and not in keys, cannot be joined
    find_cells_without_halo(plan, plan.block, least)
    for along in range(DEPTH, CHANNELS):
        # Only overlapping windows gain from a section that is too large for the cache.
        if plan.block[along] > 1 and span_of(&plan.axes[along]) > plan.axes[along].stride:
            room = budget(SECTION_BYTES)
    for along in range(DEPTH, CHANNELS):
        while section[along] > least[along] and (
            (along >= in_place and scratch_bytes(plan, plan.block, section) > room)
            or product(section) * plan.word_bytes > budget(SECTION_INPUT_BYTES)
        ):
            section[along] = max(ceil_div(section[along], 2), least[along])
