"""Choosing the tiles and the tasks of Winograd's algorithm, and guessing what they cost."""

from libc.math cimport INFINITY, sqrt

from fastconv._shared.registers cimport BUSY_SUMS, USUAL_MR, mr_for, nr_for
from fastconv._shared.scratch cimport budget
from fastconv._shared.sizes cimport ceil_div, clamp, gcd, round_up
from fastconv._shared.tensor cimport AXES, C, D, H, N, W

from .blocking cimport copy_cost
from .convolution cimport Convolution, phase_count
from .phases cimport Phases
from .toom_cook cimport MAX_POINTS, toom_cook

cdef enum:
    # The growth of errors times the root of a sum's length. At this, float32 errs by up to 1e-5.
    MAX_GROWTH = 256
    TASK_COLUMN_BYTES = 256  # of one point's sums, for each tile
    TASK_BYTES = 300 << 10
    MAX_TASK_BYTES = 5 << 20
    FEWEST_TASKS = 8
    FEWEST_TILES = 14  # in a block that is cut only for the sake of more tasks
    L2_BYTES = 512 << 10
    L3_BYTES = 12 << 20

    # Costs in vector multiply-adds. They were fitted to random layers, on AVX2 and on AVX-512.
    CALL_COST = 30_000
    TASK_COST = 6000
    INPUT_TILE_COST = 100  # of starting to transform a tile along one axis
    OUTPUT_TILE_COST = 25
    INPUT_COST = 5  # of a vector of points, for each axis
    OUTPUT_COST = 2
    SUM_COST = 11  # of storing a vector of sums
    CELL_COST = 4  # of zeroing and checking a vector of the strip
    WEIGHT_COST = 36  # of making a vector of transformed weights

cdef double MARGIN = 1.1  # the guess errs either way, and "high" must not be the slower choice

# What a convolution's tiles add up to, over all phases.
ctypedef struct Counts:
    double tiles, points
    double pieces, products  # the same two, once for each piece of the kernel


cdef WinogradPlan cheapest_plan(const Convolution* conv) noexcept nogil:
    """Try each number of points. The cost is infinite if none will do."""
    cdef WinogradPlan best, plan
    cdef int points
    best.cost = INFINITY
    for points in range(3, MAX_POINTS + 1 if conv.cost_to_beat > 3 * CALL_COST else 0):
        if cut_kernel(conv, &plan, points) and cut_outputs(conv, &plan):
            plan.cost = cost_of(conv, &plan)
            if plan.cost < best.cost:
                best = plan
    return best


cdef bint cut_kernel(const Convolution* conv, WinogradPlan* plan, int points) noexcept nogil:
    """Return whether any axis gains by so many points, and the errors stay within bounds."""
    cdef double growth = 1
    cdef const Phases* along
    cdef const Pieces* pieces
    cdef int axis
    plan.nr = nr_for(conv.outputs, USUAL_MR, conv.word)
    plan.channels = max(TASK_COLUMN_BYTES // (plan.nr * conv.word.size), 1) * plan.nr
    plan.points, plan.k, plan.panel_words = 1, conv.inputs, conv.inputs * plan.nr
    for axis in range(D, AXES):
        along = &conv.axes[axis]
        pieces = plan.pieces[axis]
        cut_taps(plan.pieces[axis], along, points)
        plan.spans[axis] = pieces.filtering.outputs * pieces.spacing * along.out_stride
        plan.sets[axis] = ceil_div(along.out_size, plan.spans[axis])
        plan.points *= pieces.filtering.points
        plan.k *= pieces.count
        plan.panel_words *= products_along(along, pieces)
        growth *= pieces.filtering.growth
    plan.spans[N], plan.sets[N] = 1, conv.out.shape[N]
    plan.spans[C] = plan.sets[C] = 1  # channels are cut apart from the blocks
    return plan.points > 1 and growth * sqrt(min(plan.k, <Py_ssize_t>KC) + 16) <= MAX_GROWTH


cdef Py_ssize_t products_along(const Phases* along, const Pieces* pieces) noexcept nogil:
    """The points of all pieces of all phases."""
    return (
        along.full * pieces[0].count * pieces[0].filtering.points
        + (along.count - along.full) * pieces[1].count * pieces[1].filtering.points
    )


cdef void cut_taps(Pieces* pieces, const Phases* along, int points) noexcept nogil:
    """Find the length of piece that needs the fewest products."""
    cdef Py_ssize_t common = gcd(along.in_stride, along.dilation)
    cdef Py_ssize_t classes = along.in_stride // common, spacing = along.dilation // common
    cdef Py_ssize_t longest = ceil_div(along.taps, classes), count, outputs
    cdef Py_ssize_t positions = ceil_div(along.out_size, along.out_stride * spacing)
    cdef double products, fewest = along.taps
    cdef int taps
    pieces[0] = Pieces(toom_cook(1, 1), 1, along.taps, 1)
    pieces[1] = Pieces(toom_cook(1, 1), 1, along.taps - 1, 1)
    for taps in range(2, min(longest + 1, points) if positions > 1 else 0):
        count, outputs = ceil_div(longest, taps), min(points - taps + 1, positions)
        products = classes * count * (outputs + taps - 0.75) / outputs
        if products < fewest:
            fewest = products
            pieces[0] = Pieces(toom_cook(outputs, taps), classes, classes * count, spacing)
    # Only a transposed convolution has phases with fewer taps, and it has one class.
    taps = ceil_div(along.taps - 1, pieces[0].count)
    if taps > 1 and pieces[0].filtering.points > 1:
        pieces[1] = pieces[0]
        pieces[1].filtering = toom_cook(pieces[0].filtering.outputs, taps)


cdef bint cut_outputs(const Convolution* conv, WinogradPlan* plan) noexcept nogil:
    """Share the tiles out among blocks, outer axes first. Return whether they fit scratch."""
    cdef Py_ssize_t size = conv.word.size, tiles = 1, cells = 1, outputs = 1, sets, wanted
    cdef Py_ssize_t channels = min(plan.channels, round_up(conv.outputs, conv.word.lanes))
    cdef const Pieces* pieces
    cdef int axis
    for axis in range(D, AXES):
        pieces = plan.pieces[axis]
        tiles *= plan.sets[axis] * pieces.spacing
        cells *= pieces.filtering.outputs * conv.axes[axis].in_stride
        outputs *= pieces.filtering.outputs * conv.axes[axis].out_stride
    tiles *= plan.sets[N]
    cdef Py_ssize_t tile_bytes = size * (
        plan.points * (plan.k + channels) + 2 * cells * conv.inputs + outputs * channels
    )
    # Weights that do not stay in the cache need many tiles to repay their fetching.
    cdef Py_ssize_t fewest = 24 if weight_bytes(conv, plan) <= L2_BYTES else 48
    cdef Py_ssize_t most = clamp(TASK_BYTES // tile_bytes, fewest, 96)
    cdef Py_ssize_t others = conv.groups * ceil_div(conv.outputs, plan.channels)
    most = budget(clamp(MAX_TASK_BYTES // 2 // tile_bytes, 1, most) * 64) // 64 or 1
    wanted = max(ceil_div(tiles, most), min(ceil_div(FEWEST_TASKS, others), tiles // FEWEST_TILES))
    if wanted * others % 2 and tiles >= (8 if wanted * others > 1 else 4) * (wanted + 1):
        wanted += 1  # threads mostly come in even numbers

    plan.tiles = 1
    for axis in range(AXES):
        sets = plan.sets[axis]
        if axis in (D, H) and plan.sets[W] >= 16:  # a flat block would be mostly halo
            sets = ceil_div(sets, 2 if plan.pieces[axis][0].filtering.points > 1 else 1)
        plan.blocks[axis] = min(wanted, sets)
        wanted = ceil_div(wanted, plan.blocks[axis])
    return block_bytes(conv, plan) <= MAX_TASK_BYTES


cdef double weight_bytes(const Convolution* conv, const WinogradPlan* plan) noexcept nogil:
    return <double>plan.panel_words * ceil_div(conv.outputs, plan.nr) * conv.word.size


cdef double cells_along(
    const Convolution* conv, const WinogradPlan* plan, int axis, double sets
) noexcept nogil:
    """The inputs of so many sets, at most."""
    cdef const Phases* along = &conv.axes[axis]
    cdef Py_ssize_t taps = padded_taps(along, plan.pieces[axis])
    cdef double positions = sets * (plan.spans[axis] // along.out_stride) + (along.count > 1)
    cdef double span = (positions - 1) * along.in_stride + (taps - 1) * along.dilation + 1
    return min(span, positions * taps)


cdef double block_bytes(const Convolution* conv, WinogradPlan* plan) noexcept nogil:
    """The scratch of the largest block. This also counts its tiles."""
    cdef double tiles = ceil_div(plan.sets[N], plan.blocks[N]), cells = tiles, outputs = tiles
    cdef Py_ssize_t sets, span
    cdef int axis
    for axis in range(D, AXES):
        sets, span = ceil_div(plan.sets[axis], plan.blocks[axis]), plan.spans[axis]
        tiles *= sets * plan.pieces[axis][0].spacing
        cells *= cells_along(conv, plan, axis, sets)
        outputs *= sets * span + conv.axes[axis].out_stride
    plan.tiles = <Py_ssize_t>min(tiles, 1e9)
    cdef double transformed = tiles * plan.points * (plan.k + plan.channels)
    return conv.word.size * (transformed + cells * conv.inputs + outputs * plan.channels)


cdef Counts count_tiles(const Convolution* conv, const WinogradPlan* plan) noexcept nogil:
    """Each count is a product over the axes, of a sum over the phases."""
    cdef double batch = plan.sets[N], tiles
    cdef Counts total = Counts(batch, batch, batch, batch), sums
    cdef const Phases* along
    cdef const Pieces* cut
    cdef int axis, kind
    for axis in range(D, AXES):
        along = &conv.axes[axis]
        sums = Counts(0, 0, 0, 0)
        for kind in range(2 if along.count > along.full else 1):
            cut = &plan.pieces[axis][kind]
            tiles = tiles_in(cut, ceil_div(along.out_size, along.out_stride))
            tiles *= along.count - along.full if kind else along.full
            sums.tiles += tiles
            sums.points += tiles * cut.filtering.points
            sums.pieces += tiles * cut.count
            sums.products += tiles * cut.count * cut.filtering.points
        total.tiles *= sums.tiles
        total.points *= sums.points
        total.pieces *= sums.pieces
        total.products *= sums.products
    return total


cdef double cost_of(const Convolution* conv, const WinogradPlan* plan) noexcept nogil:
    cdef Counts counts = count_tiles(conv, plan)
    cdef double cells = plan.sets[N], outputs = cells, blocks = plan.blocks[N], axes = 0, row = 0
    cdef int axis
    for axis in range(D, AXES):
        row = cells_along(conv, plan, axis, <double>plan.sets[axis] / plan.blocks[axis])
        cells *= row * plan.blocks[axis]
        outputs *= conv.axes[axis].out_size
        blocks *= plan.blocks[axis]
        axes += plan.pieces[axis][0].filtering.points > 1 or axis == W

    cdef double lanes = conv.word.lanes, inputs = ceil_div(conv.inputs, conv.word.lanes)
    cdef double vectors = ceil_div(conv.outputs, conv.word.lanes)
    cdef double busy = BUSY_SUMS * lanes / (min(plan.tiles, mr_for(plan.nr, conv.word)) * plan.nr)
    cdef double cost = counts.products * conv.inputs * max(vectors, 1.2) * max(busy, 1)
    cost += counts.points * vectors * ceil_div(plan.k, KC) * SUM_COST

    # The tasks of a block mostly share its strip, and with one phase its transform too.
    cdef double block_tasks = ceil_div(conv.outputs, plan.channels), reads = min(block_tasks, 2)
    cdef double input_cost = INPUT_COST
    if <double>plan.tiles * plan.points * plan.k * conv.word.size > L2_BYTES:
        input_cost *= 1.4
    input_cost = counts.products * inputs * input_cost + counts.pieces * INPUT_TILE_COST
    cost += axes * input_cost * (block_tasks if phase_count(conv) > 1 else reads)
    cost += axes * counts.points * vectors * OUTPUT_COST
    cost += (axes * counts.tiles * OUTPUT_TILE_COST + blocks * TASK_COST) * block_tasks
    cost += cells * inputs * reads * (
        CELL_COST + lanes * copy_cost(conv, False, <Py_ssize_t>row, 1, conv.converts_x)
    )
    if conv.converts_out or not conv.interleaved:
        cost += outputs * vectors * lanes * copy_cost(conv, False, 1, 1, False)

    cdef double weights = weight_bytes(conv, plan), vector_bytes = lanes * conv.word.size
    cost += weights / vector_bytes * blocks * (2 if weights * conv.groups <= L3_BYTES else 5)
    cost *= idle_factor(blocks * block_tasks * conv.groups)
    if not conv.keeps_weights:
        cost += weights / vector_bytes * WEIGHT_COST * idle_factor(
            conv.groups * ceil_div(conv.outputs, plan.nr)
        )
    return CALL_COST + cost * conv.groups * MARGIN


cdef inline double idle_factor(double tasks) noexcept nogil:
    """Few tasks leave threads idle."""
    return 1 + 1 / (tasks * tasks)
