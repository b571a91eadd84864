"""Pooling a volume whose windows are so large on all three axes that no block outweighs its halo.

A round makes some layers of the result in two steps, neither of which has such a halo. The first
reduces the depth and keeps its words. The second pools each layer of those as an image. The words
lie in the part of the result that later rounds will write, so the rounds get shorter:

    result     | done | this round |        its words         |

Once scratch holds more layers than that part, the words lie in scratch.
"""

from fastconv._core.dtypes cimport DOUBLE, INT16, INT32, UINT8, UINT16, TypeCode
from fastconv._shared.scratch cimport Scratch, budget
from fastconv._shared.sizes cimport CACHE_LINE, Range, ceil_div, magnitude
from fastconv._shared.tensor cimport AXES, Tensor, narrow

from .axis cimport (
    CHANNELS, COLUMNS, DEPTH, PLANES, ROWS, SLIDING, PoolAxis, cells_read, count_at, most_cells,
    most_taps, next_equal_counts, plain_axis
)
from .blocking cimport ROUND_BYTES
from .blocks cimport run_blocks
from .loops cimport MOST_LISTED_TAPS
from .plan cimport (
    ARRAYS, FROM_WORDS, INDICES, OUT, PLAIN, SUM_FLOAT64, SUM_INT16, SUM_INT32, TO_WORDS, X,
    pixel_bytes
)
from .planner cimport make_plan
from .sweep cimport dense_tensor

cdef enum:
    FEWEST_SHARERS = 64 * 64 * 64  # windows that hold one cell. With fewer, one step is as quick
    MOST_BANDED_LAYERS = 16  # each reads all of its windows

# Plans whose words the two steps take.
ctypedef struct Steps:
    PoolPlan depth, layers
    TypeCode code  # the dtype that the words between them pass for


cdef bint needs_rounds(const PoolPlan* plan) noexcept:
    cdef const PoolAxis* axis
    cdef double sharers = 1, along_axis
    cdef int along
    for along in range(DEPTH, CHANNELS):
        axis = &plan.axes[along]
        along_axis = min(ceil_div(most_taps(axis), axis.stride), axis.out_size)
        if axis.spacing != SLIDING or along_axis < 2:
            return False
        sharers *= along_axis
    return sharers >= budget(FEWEST_SHARERS) and sharers > MOST_LISTED_TAPS  # `track` has no words


cdef int run_rounds(const PoolPlan* plan) except -1:
    cdef PoolPlan volume
    cdef Steps steps = choose_words(plan)
    cdef Py_ssize_t item, plane
    cdef int array
    for item in range(plan.items):
        for plane in range(plan.axes[PLANES].size):
            volume = plan[0]
            volume.items, volume.axes[PLANES] = 1, plain_axis(1, 1)
            for array in range(ARRAYS):
                volume.arrays[array].data += item * plan.item_strides[array]
                narrow(&volume.arrays[array], PLANES, Range(plane, 1))
            while volume.axes[DEPTH].out_size:
                run_round(&volume, &steps)
    return 0


cdef Steps choose_words(const PoolPlan* plan) except *:
    """Small integers are summed along the depth in narrower words, so that more layers fit."""
    cdef Steps steps
    cdef Py_ssize_t taps = most_taps(&plan.axes[DEPTH])
    steps.layers, steps.code = plan[0], plan.element.code
    if plan.averages:
        steps.layers.cells_per_word = plan.axes[DEPTH].kernel
        steps.layers.axes[DEPTH] = plain_axis(1, 1)
    make_plan(&steps.layers)
    steps.depth = steps.layers
    if steps.layers.reduction not in (SUM_INT32, SUM_FLOAT64) or steps.code <= DOUBLE:
        return steps
    if plan.element.size == 1 and taps <= 1 << 8:
        steps.depth.reduction, steps.code = SUM_INT16, UINT16 if steps.code == UINT8 else INT16
        steps.depth.word_bytes = steps.depth.lane_bytes = 2
    elif plan.element.size <= 2 and taps <= 1 << 15:
        steps.depth.reduction, steps.code = SUM_INT32, INT32
        steps.depth.word_bytes = steps.depth.lane_bytes = 4
    return steps


cdef int run_round(PoolPlan* rest, const Steps* steps) except -1:
    """Make some layers, and take them off the front of `rest`."""
    cdef Scratch scratch = Scratch.__new__(Scratch)
    cdef Tensor words = dense_tensor(NULL, rest.arrays[X].shape, steps.depth.word_bytes)
    cdef Py_ssize_t left = rest.axes[DEPTH].out_size, layer_bytes = words.strides[DEPTH]
    cdef Py_ssize_t layers = min(budget(ROUND_BYTES) // layer_bytes, left)
    cdef PoolPlan part = rest[0]
    words.format.code = steps.code
    cdef Tensor lent = borrow(words, rest.arrays[INDICES if rest.has_indices else OUT])
    if lent.shape[DEPTH] > layers:
        words, layers = lent, lent.shape[DEPTH]
    elif layers:
        scratch.reserve(layers * layer_bytes)
        scratch.allocate(1)
        words.data, words.shape[DEPTH] = scratch.piece(0, 0), layers
    if layers:
        take_outputs(&part, DEPTH, Range(0, layers))
        reduce_depth(part, &steps.depth, Range(0, words.shape[ROWS]), 0, &words)
        finish(&part, &steps.layers, DEPTH, &words)
    elif left <= MOST_BANDED_LAYERS and pool_in_bands(part, &steps.layers):
        layers = 1
    else:
        layers = left
        make_plan(&part)
        run_blocks(&part)
    take_outputs(rest, DEPTH, Range(layers, left - layers))
    return scratch.check_fences()


cdef bint pool_in_bands(PoolPlan layer, const PoolPlan* model) except -1:
    """Make one layer whose words fit nowhere, by rounds along its rows. Tell whether those fit.

    Their first step takes a few columns at a time, through a tile that holds the reduced depth.
    """
    cdef const PoolAxis* rows = &layer.axes[ROWS]
    cdef Py_ssize_t room = budget(ROUND_BYTES) // 2, pixel = pixel_bytes(model), first, column
    cdef Py_ssize_t columns = layer.axes[COLUMNS].size, height = room // (columns * pixel)
    cdef Py_ssize_t width = room // (most_cells(rows, max(height, 1)) * pixel)
    if height == 0 or width == 0:
        return False
    cdef Scratch scratch = Scratch.__new__(Scratch)
    cdef Py_ssize_t band_at = scratch.reserve(room), tile_at = scratch.reserve(room)
    cdef Py_ssize_t channels = layer.axes[CHANNELS].size
    cdef PoolPlan plain = model[0], part, step
    cdef Tensor band, tile, target
    cdef Range outputs, cells
    scratch.allocate(1)
    plain.encoding = PLAIN
    take_outputs(&layer, DEPTH, Range(0, 1))
    for first from 0 <= first < rows.out_size by height:
        part, outputs = layer, Range(first, min(height, rows.out_size - first))
        take_outputs(&part, ROWS, outputs)
        cells = cells_read(rows, outputs, Range(0, rows.size))
        cells = cells if cells.count else Range(0, 1)
        band = dense_tensor(
            scratch.piece(0, band_at), [1, 1, outputs.count, columns, channels], model.word_bytes
        )
        for column from 0 <= column < columns by width:
            target = band
            narrow(&target, COLUMNS, Range(column, min(width, columns - column)))
            tile = dense_tensor(
                scratch.piece(0, tile_at), [1, 1, cells.count, target.shape[COLUMNS], channels],
                model.word_bytes,
            )
            reduce_depth(part, model, cells, column, &tile)
            step = part
            step.arrays[X], step.axes[DEPTH] = tile, plain_axis(1, 1)
            step.axes[COLUMNS] = plain_axis(tile.shape[COLUMNS], 1)
            step.axes[ROWS].size = cells.count
            step.axes[ROWS].begin += cells.first
            run_to_words(&step, &plain, &target)
        part.cells_per_word, part.axes[DEPTH] = count_at(&layer.axes[DEPTH], 0), plain_axis(1, 1)
        finish(&part, model, ROWS, &band)
    scratch.check_fences()
    return True


cdef Tensor borrow(Tensor words, Tensor results) noexcept:
    """Put as many layers of words as fit in the last of some results, clear of their own."""
    cdef Py_ssize_t left = results.shape[DEPTH], layer_bytes = results.format.size
    cdef Py_ssize_t span = layer_bytes, layers = 0
    cdef bint fit_elements = words.format.size == results.format.size
    cdef int along
    for along in range(ROWS, AXES):
        layer_bytes *= results.shape[along]
        span += (results.shape[along] - 1) * magnitude(results.strides[along])
        fit_elements &= words.shape[along] <= results.shape[along]
    if span == layer_bytes == magnitude(results.strides[DEPTH]):  # there are no gaps
        layers = max(left * layer_bytes - CACHE_LINE, 0) // (layer_bytes + words.strides[DEPTH])
        narrow(&results, DEPTH, Range(layers, left - layers))
        words.data = lowest_byte(&results)
        words.data += -<size_t>words.data % CACHE_LINE
    elif fit_elements:
        layers = left // 2
        narrow(&results, DEPTH, Range(left - layers, layers))
        words.data, words.format.native = lowest_byte(&results), results.format.native
        for along in range(AXES):
            words.strides[along] = magnitude(results.strides[along])
    words.shape[DEPTH] = layers
    return words


cdef char* lowest_byte(const Tensor* tensor) noexcept:
    cdef char* lowest = tensor.data
    cdef int along
    for along in range(AXES):
        lowest += min((tensor.shape[along] - 1) * tensor.strides[along], 0)
    return lowest


# The steps.

cdef void take_outputs(PoolPlan* plan, int along, Range outputs) noexcept:
    plan.axes[along].begin -= outputs.first * plan.axes[along].stride
    plan.axes[along].out_size = outputs.count
    narrow(&plan.arrays[OUT], along, outputs)
    narrow(&plan.arrays[INDICES], along, outputs)


cdef void keep_cells(PoolPlan* plan, int along, Range cells) noexcept:
    """Narrow x along an axis, and take away its windows."""
    cdef Py_ssize_t index_step = plan.axes[along].index_step
    plan.axes[along] = plain_axis(cells.count, 1)
    plan.axes[along].index_step = index_step
    plan.first_index += cells.first * index_step
    narrow(&plan.arrays[X], along, cells)


cdef int reduce_depth(
    PoolPlan step, const PoolPlan* model, Range rows, Py_ssize_t first_column, const Tensor* words
) except -1:
    keep_cells(&step, ROWS, rows)
    keep_cells(&step, COLUMNS, Range(first_column, words.shape[COLUMNS]))
    return run_to_words(&step, model, words)


cdef int run_to_words(PoolPlan* step, const PoolPlan* model, const Tensor* words) except -1:
    step.step, step.arrays[OUT], step.has_indices = TO_WORDS, words[0], False
    make_plan(step, model)
    return run_blocks(step)


cdef int finish(
    const PoolPlan* plan, const PoolPlan* model, int along, const Tensor* words
) except -1:
    """Reduce the axes after `along`: for an average, a stretch of equal counts at a time."""
    cdef Range outputs = Range(0, words.shape[along]), part = Range(0, 0)
    cdef PoolPlan step
    while part.first + part.count < outputs.count:
        part = next_equal_counts(&plan.axes[along], outputs, part) if plan.averages else outputs
        step = plan[0]
        take_outputs(&step, along, part)
        step.cells_per_word *= count_at(&plan.axes[along], part.first)
        if words.format.size == model.word_bytes:  # or else they are widened like any x
            step.step = FROM_WORDS
        step.arrays[X], step.axes[along] = words[0], plain_axis(part.count, 1)
        narrow(&step.arrays[X], along, part)
        make_plan(&step, model)
        run_blocks(&step)
    return 0
