"""Choosing the FFT's blocks and tasks: every fitting shape of block is given a cost."""

from libc.math cimport INFINITY, log2

from fastconv._shared.padding cimport ZEROS
from fastconv._shared.scratch cimport budget
from fastconv._shared.sizes cimport CACHE_LINE, clamp, even_block, round_up
from fastconv._shared.tensor cimport C, D, N

from .convolution cimport kernel_size
from .phases cimport Phases

cdef enum:
    MOST_CUTS = 64
    SHORTEST_PIECE = 16
    BLOCK_BYTES = 2 << 20
    SCRATCH_BYTES = 7 << 20
    SPECTRA_BYTES = 64 << 20  # of all weights, unless the weights themselves are nearly as large
    L1_BYTES = 32 << 10
    L2_BYTES = 512 << 10
    MOST_TASK_BLOCKS = 8
    FEWEST_TASKS = 4
    MANY_KERNELS = 8  # with so many, two threads seldom need the same one
    LIKELY_CALLS = 16  # among which a prepared operator shares the cost of its spectra

    # Costs in vector multiply-adds. Most are for one vector of complex numbers.
    CALL_COST = 50_000  # planning, and the tables of twiddles
    BLOCK_COST = 400
    LEVEL_COST = 2  # of each halving in a transform, and more where it leaves a cache
    TWIST_COST = 18
    COPY_COST = 26  # into a block or out of it
    PRODUCT_COST = 5
    NEAR_WEIGHT_COST = 3  # of loading a spectrum from L2, and from beyond
    FAR_WEIGHT_COST = 16
    OWN_PACKING_COST = 12  # of storing a spectrum in scratch, and in fresh memory
    PACKING_COST = 60


cdef double plan_fft(const Convolution* conv, FftPlan* plan) noexcept nogil:
    """Fill in the cheapest plan, and return its cost. That is infinite if none beats the others."""
    cdef Cut cuts[AXES][MOST_CUTS]
    cdef int counts[AXES]
    cdef FftPlan trial
    cdef Py_ssize_t square = conv.word.lanes * conv.word.lanes, words, outermost
    cdef Py_ssize_t most_words = max(budget(BLOCK_BYTES) // conv.word.size, 8 * square)
    cdef double cost, least = conv.cost_to_beat
    cdef int axis, d, h, w
    cdef double points = 1
    for axis in range(D, AXES):  # blocks overlap by a fifth, or else their transforms are long
        points *= (conv.axes[axis].out_size - 1.0) * conv.axes[axis].in_stride + 1
        points *= 1.2 if conv.axes[axis].kernel > 1 else 1
    if least_cost(conv, points, 1) >= least:
        return INFINITY
    trial.word = conv.word
    trial.word.values, trial.kernels = 1, conv.groups if conv.group_stride else 1
    for axis in range(D, AXES):
        trial.grid[axis] = grid_of(&conv.axes[axis], conv.transposed)
        counts[axis] = list_cuts(cuts[axis], conv, &trial.grid[axis], axis, most_words)
    for d in range(counts[D]):
        for h in range(counts[H]):
            outermost = cuts[D][d].length if cuts[D][d].length > 1 else cuts[H][h].length
            if outermost > 1 and outermost % 2:  # its halves serve as real and imaginary parts
                continue
            for w in range(counts[W]):
                words = cuts[D][d].length * cuts[H][h].length * cuts[W][w].length
                if words > most_words:
                    break
                if words & 2 * square - 1 or least <= least_cost(
                    conv, <double>words * cuts[D][d].blocks * cuts[H][h].blocks * cuts[W][w].blocks,
                    <double>cuts[D][d].pieces * cuts[H][h].pieces * cuts[W][w].pieces,
                ):
                    continue
                trial.cuts[D], trial.cuts[H], trial.cuts[W] = cuts[D][d], cuts[H][h], cuts[W][w]
                cost = cost_of(conv, &trial) if size_tasks(conv, &trial) else INFINITY
                if cost < least:
                    least, plan[0] = cost, trial
    return least if least < conv.cost_to_beat else INFINITY


cdef inline double least_cost(const Convolution* conv, double points, double pieces) noexcept nogil:
    """About the least that a plan can cost, from the points in all blocks of one plane."""
    cdef double terms = pieces * conv.weight.shape[C]
    cdef double vectors = points * conv.out.shape[N] * conv.groups * (0.5 / conv.word.lanes)
    cdef double cost = (terms + conv.outputs) * (8 * LEVEL_COST + TWIST_COST + COPY_COST)
    return CALL_COST + vectors * (cost + PRODUCT_COST * terms * conv.outputs)


cdef inline GridAxis grid_of(const Phases* along, bint transposed) noexcept nogil:
    if transposed:  # the taps are then taken from last to first
        return GridAxis(
            along.out_stride, along.phase_gap, 1,
            -along.first_output - (along.kernel - 1) * along.phase_gap,
        )
    return GridAxis(1, along.dilation, along.in_stride, along.first_input)


cdef int list_cuts(
    Cut* cuts, const Convolution* conv, const GridAxis* grid, int axis, Py_ssize_t longest
) noexcept nogil:
    """List the lengths from short to long, each 1, 3 or 5 times a power of two. Return how many."""
    cdef const Phases* along = &conv.axes[axis]
    cdef Py_ssize_t extent = (along.kernel - 1) * grid.tap_step + 1
    cdef Py_ssize_t span = (along.out_size - 1) * grid.output_step + 1
    cdef Py_ssize_t whole = span + extent - 1, unit = conv.word.lanes if axis == W else 1
    cdef Py_ssize_t after = whole + grid.first - (along.size - 1) * grid.input_step - 1
    if conv.padding_mode == ZEROS:  # the last taps may wrap around to the zeros before the input
        whole = max(whole - max(min(-grid.first, after), 0), span, extent)
    # A block needs whole squares of vectors, which the last axis can always provide.
    cdef Py_ssize_t enough = 2 * max(whole, 2 * unit * unit) if axis == W else 2 * whole - 1
    cdef Py_ssize_t length = unit, taps, power
    cdef int count = 0
    while length <= min(longest, enough):
        if length >= whole:
            cuts[count] = Cut(length, along.out_size, 1, along.kernel, 1)
            count += 1
        elif length >= min(extent, <Py_ssize_t>SHORTEST_PIECE) or length == unit:
            taps = along.kernel
            if extent + min(span - 1, length // 4) > length:
                taps = even_block(taps, (length - min(span, length // 2 + 1)) // grid.tap_step + 1)
            cuts[count].length, cuts[count].taps = length, taps
            cuts[count].outputs = (length - 1 - (taps - 1) * grid.tap_step) // grid.output_step + 1
            cuts[count].blocks = ceil_div(along.out_size, cuts[count].outputs)
            cuts[count].pieces = ceil_div(along.kernel, taps)
            count += 1
        power = length & -length
        length += max(power // 4 if length == power else power, unit)
    return count


cdef inline bint size_tasks(const Convolution* conv, FftPlan* plan) noexcept nogil:
    """Give a task what fits its scratch. Return False if these blocks are too large for that."""
    cdef Py_ssize_t inputs = conv.weight.shape[C], panel = panel_outputs(plan.word)
    cdef int axis
    plan.words, plan.blocks, plan.terms = 1, conv.out.shape[N], inputs
    for axis in range(D, AXES):
        plan.words *= plan.cuts[axis].length
        plan.blocks *= plan.cuts[axis].blocks
        plan.terms *= plan.cuts[axis].pieces
    plan.pitch = plan.words + CACHE_LINE // plan.word.size  # so that blocks fall in different sets
    cdef Py_ssize_t block_bytes = plan.pitch * plan.word.size, pairs = plan.terms * conv.outputs
    cdef Py_ssize_t room = max(budget(SCRATCH_BYTES) // block_bytes, 3)  # in blocks
    cdef double most_bytes = 8.0 * plan.kernels * inputs * conv.outputs * kernel_size(conv)
    cdef bint too_many = <double>plan.kernels * pairs * block_bytes > max(
        most_bytes * plan.word.size, <double>SPECTRA_BYTES
    )
    plan.own_weights = 3 * pairs <= room and (
        too_many or not conv.keeps_weights and (pairs == 1 or plan.kernels >= MANY_KERNELS)
    )
    if too_many and not plan.own_weights:
        return False

    # Groups whose channels share cache lines go together, if all their channels fit.
    cdef Py_ssize_t group_blocks = max(inputs, conv.outputs) + conv.outputs
    plan.task_groups = 1
    if conv.interleaved and inputs * conv.outputs < plan.word.lanes:
        plan.task_groups = clamp(
            min(room // (group_blocks + pairs * plan.own_weights), ceil_div(16, inputs)), 1,
            conv.groups,
        )
    room = room // plan.task_groups - pairs * plan.own_weights

    # Several blocks share the loading of the weights, while enough tasks are left.
    cdef Py_ssize_t blocks = 1 if pairs == 1 else 2
    if pairs * block_bytes > L2_BYTES // 2 and pairs > panel:
        blocks = MOST_TASK_BLOCKS
    blocks = min(blocks, ceil_div(plan.blocks * conv.groups, FEWEST_TASKS))
    blocks = clamp(room // (group_blocks if plan.task_groups > 1 else 2 * conv.outputs), 1, blocks)
    plan.task_blocks = even_block(plan.blocks, blocks)
    room //= plan.task_blocks
    plan.task_outputs = conv.outputs
    if plan.task_groups == 1:
        plan.task_outputs = even_block(conv.outputs, max(room // 2, 1))
        if fft_tasks(conv, plan) == 1:
            plan.task_outputs = ceil_div(conv.outputs, 2)
        plan.task_outputs = min(round_up(plan.task_outputs, panel), conv.outputs)
    # The smallest blocks may pass a budget that a test has shrunk, so that some plan remains.
    if 2 * plan.task_outputs > (SCRATCH_BYTES // block_bytes if block_bytes < L1_BYTES else room):
        return False
    plan.chunk = even_block(inputs, max(room - plan.task_outputs, 1))
    return True


cdef inline double cost_of(const Convolution* conv, const FftPlan* plan) noexcept nogil:
    cdef double block_bytes = plan.words * plan.word.size, pairs = plan.terms * conv.outputs
    cdef double vectors = plan.words // (2 * plan.word.lanes)
    cdef double task_bytes = block_bytes * plan.task_groups * plan.task_blocks * (
        plan.task_outputs + plan.chunk * (pairs > 1)
    )
    cdef double levels = log2(plan.words // 2) + max(log2(block_bytes / L1_BYTES), 0)
    levels += 1.5 * max(log2(task_bytes / L2_BYTES), 0)
    cdef double transform = vectors * (LEVEL_COST * levels + TWIST_COST) + BLOCK_COST
    cdef double transforms = plan.terms * ceil_div(conv.outputs, plan.task_outputs) + conv.outputs
    cdef double loading = FAR_WEIGHT_COST if pairs * block_bytes > L2_BYTES else NEAR_WEIGHT_COST
    cdef double copying = COPY_COST * (2.5 if conv.interleaved else 1)
    cdef double cost = transforms * (transform + vectors * copying)
    cost += pairs * vectors * (PRODUCT_COST + loading / plan.task_blocks)
    cdef double weights = plan.kernels * pairs * (
        transform + vectors * (OWN_PACKING_COST if plan.own_weights else PACKING_COST)
    )
    if conv.keeps_weights and not plan.own_weights:
        weights /= LIKELY_CALLS
    cost = cost * plan.blocks * conv.groups + weights
    return CALL_COST + cost * (1 + 0.5 / fft_tasks(conv, plan))  # few tasks leave threads idle
