# Everything that is decided about a pooling before its tasks start.
#
# It follows from shapes, strides and dtypes alone, so the bits of a result do not depend on the
# number of threads.

from libc.math cimport NAN
from libc.stdint cimport int64_t, uint64_t

from fastconv._core.dtypes cimport BOOL, DOUBLE, UINT8
from fastconv._shared.sizes cimport Range
from fastconv._shared.tensor cimport AXES, Format, Tensor, narrow

from .axis cimport CHANNELS, DEPTH, PoolAxis, count_at, has_one_count, most_taps

# The arrays of a call.
cdef enum:
    X, OUT, INDICES, ARRAYS

# How elements become words, so that every pooling is a plain extreme or a plain sum of words.
cdef enum Encoding:
    PLAIN  # the element itself
    ORDERED  # a float as an integer that sorts like it, with NaN above or below all else
    KEYS  # such an integer, and below it the element's index, so that the largest key holds both
    WIDENED  # a type in which sums are exact or accurate; under `ignore_nan`, then a count of NaNs

# The commonest dtypes have loops of their own. An EXTREME is the maximum after `PoolPlan.flip`.
cdef enum Reduction:
    MAX_UINT8, MIN_UINT8, MAX_FLOAT32, MIN_FLOAT32
    EXTREME_INT8, EXTREME_INT16, EXTREME_INT32, EXTREME_INT64, MAX_INT128, EXTREME_FLOAT64
    SUM_INT16, SUM_INT32, SUM_INT64, SUM_INT128, SUM_FLOAT32, SUM_FLOAT64

# A whole pooling, or one of the two steps of a round in `rounds.pyx`.
cdef enum Step:
    WHOLE_POOLING
    TO_WORDS  # the result is left as words
    FROM_WORDS  # x holds words already

# The bytes that one thread needs for each of the pieces of scratch in `PoolWorker`.
ctypedef struct PieceSizes:
    Py_ssize_t buffer, total, x_stage, windows, slab, ring

ctypedef struct PoolPlan:
    # What was asked for.
    bint averages, minimises, has_indices, ignore_nan
    double divisor  # 0 unless it overrides the count
    Format element  # of the caller's x
    Step step
    double cells_per_word  # those that a word of x stands for, in an average's count

    # The arrays, from `arrange.pyx`. Batch and channels that cannot be one axis make `items`.
    Tensor arrays[ARRAYS]
    Py_ssize_t items
    Py_ssize_t item_strides[ARRAYS]
    PoolAxis axes[AXES]
    Py_ssize_t first_index, index_limit  # the index of the first cell, and the number of indices

    # The words and the routes, from `planner.pyx`.
    Encoding encoding
    Reduction reduction
    uint64_t flip  # the bits to flip in eight bytes of plain words: see `flip_of`
    Py_ssize_t word_bytes, lane_bytes  # a word is one lane of the reduction, or two
    Py_ssize_t longest_sum  # a fold of more float32 taps is summed in float64
    bint stages_x, stages_out  # whether the loops cannot use the array where it lies
    int first, last  # the outermost and the innermost axis with windows
    void* routes[AXES]  # the `PoolRoute` of each pass, at the last axis that it reduces
    bint pads_rows  # rows lie in scratch with their padding between them
    bint reads_x  # the first pass is given x itself, not words made from it
    bint last_pass_writes  # it may write the result itself

    # The cuts, from `blocking.pyx` or `slabs.pyx`.
    Py_ssize_t block[AXES]  # the outputs of a task
    Py_ssize_t section[AXES]  # the cells that it loads at a time
    Py_ssize_t splits  # the tasks that share one block's sections
    Py_ssize_t ring_slots, slab_part  # see `chunked.pyx`
    PieceSizes sizes

# Some outputs, and the cells of input that are being reduced to them.
ctypedef struct PoolBlock:
    Py_ssize_t item
    Range outputs[AXES]
    Range cells[AXES]


cdef inline Py_ssize_t pixel_bytes(const PoolPlan* plan) noexcept nogil:
    return plan.axes[CHANNELS].size * plan.word_bytes


cdef inline Py_ssize_t count_bytes(const PoolPlan* plan) noexcept nogil:
    """The size of the floats in which sums are divided."""
    return sizeof(float) if plan.reduction in (SUM_INT16, SUM_FLOAT32) else sizeof(double)


cdef inline int64_t flip_of(const PoolPlan* plan) noexcept nogil:
    """The bits to flip in a sign-extended element, so that the wanted one is the signed maximum."""
    cdef Format format = plan.element
    cdef int64_t sign = <int64_t>(~<uint64_t>0 << (8 * format.size - 1))
    cdef int64_t reversal = sign if format.code <= DOUBLE else 1 if format.code == BOOL else -1
    return (sign if format.code >= UINT8 else 0) ^ (reversal if plan.minimises else 0)


cdef inline bint needs_finish(const PoolPlan* plan) noexcept nogil:
    """Whether plain totals differ from results: sums are divided, and bools are made 0 or 1."""
    return plan.step != TO_WORDS and (plan.averages or plan.element.code == BOOL)


cdef inline bint has_words(const PoolPlan* plan) noexcept nogil:
    """Whether the elements of x are words as they are."""
    return plan.encoding == PLAIN or plan.step == FROM_WORDS


cdef inline bint needs_x_stage(const PoolPlan* plan) noexcept nogil:
    """Whether elements may pass through `PoolWorker.x_stage` on their way to becoming words."""
    return not has_words(plan) and (plan.stages_x or plan.ignore_nan)


cdef inline double window_taps(const PoolPlan* plan) noexcept nogil:
    """The most cells of data that one window holds, over all axes."""
    cdef double taps = 1
    cdef int along
    for along in range(DEPTH, CHANNELS):
        taps *= most_taps(&plan.axes[along])
    return taps


cdef inline bint has_one_divisor(const PoolPlan* plan) noexcept nogil:
    cdef int along
    for along in range(DEPTH, CHANNELS):
        if plan.averages and not has_one_count(&plan.axes[along]):
            return False
    return True


cdef inline double divisor_at(const PoolPlan* plan, const Range* outputs) noexcept nogil:
    """The divisor of the first of some outputs: NaN if its window counts nothing."""
    cdef double count = plan.cells_per_word
    cdef int along
    if not plan.averages:
        return 1
    for along in range(DEPTH, CHANNELS):
        count *= count_at(&plan.axes[along], outputs[along].first)
    return (plan.divisor or count) if count else NAN


cdef inline Tensor part_of(const PoolPlan* plan, int array, const PoolBlock* block) noexcept nogil:
    """The cells of `x` that a block reads, or its part of a result."""
    cdef Tensor part = plan.arrays[array]
    cdef int along
    part.data += block.item * plan.item_strides[array]
    for along in range(AXES):
        narrow(&part, along, block.cells[along] if array == X else block.outputs[along])
    return part
