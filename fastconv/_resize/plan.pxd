# What the tasks of one call share: the arrays in memory order, the passes, and a block's size.

from fastconv._shared.sizes cimport CACHE_LINE, ceil_div
from fastconv._shared.tensor cimport Format
from fastconv._shared.word cimport Word

from .axis cimport Map, slides
from .table cimport DOUBLE, FIXED, Arithmetic

# The axes, outermost first. The three spatial ones are named by their order in memory. CHANNEL is
# a batch or channel axis that lies inside them, and ITEM and PLANE are those that do not.
cdef enum:
    ITEM, PLANE, DEPTH, HEIGHT, WIDTH, CHANNEL, RANK

cdef enum:
    MOST_BANDS = 4
    PHASES = 4

# The ways to make the pass along rows.
cdef enum RowPass:
    SHIFTS  # a kernel sums shifted copies of a row
    PIXELS  # each pixel is a row of its own
    COLUMNS  # lines are transposed
    PICKS  # bytes are shuffled
    PERMUTES  # floats are
    SCALARS  # there are too few lines for any of that

ctypedef struct Array:
    char* data
    Py_ssize_t strides[RANK]
    Format format

ctypedef struct Plan:
    Array x, out
    const char* x_start  # nothing may be read before this
    const char* x_end  # or from here on
    Map maps[RANK]
    Py_ssize_t pixel  # its elements in `x`: more than CHANNEL has, if gaps keep two axes apart
    Arithmetic arithmetic
    Word word
    int passes
    int order[3]  # the axis of each pass
    bint reads_in_place, writes_in_place  # whether a pass can take whole rows of the arrays
    bint gathers  # windows lie far apart along rows, so only their pixels are copied from `x`
    bint sums_raw_rows  # the first pass takes rows with their gaps, and in any order of pixels
    RowPass row_pass
    Py_ssize_t block[RANK]

    # The rest follow from the block.
    Py_ssize_t grain  # the pixels that fill the shortest row
    Py_ssize_t bands, chunk  # vectors of lines that are transposed together, and their outputs
    Py_ssize_t buffer_bytes[2]
    Py_ssize_t stage_bytes, column_bytes, sum_bytes


cdef inline Py_ssize_t shortest_row(const Plan* plan) noexcept nogil:
    """The elements in one vector of the narrowest type that a pass loads whole."""
    return plan.word.lanes * (2 if plan.arithmetic >= FIXED else 1)


cdef inline Py_ssize_t row_pitch(const Plan* plan, Py_ssize_t elements) noexcept nogil:
    """The bytes of a row in scratch, with room to be aligned and to be overrun by one store."""
    cdef Py_ssize_t lines = ceil_div((elements + shortest_row(plan)) * plan.word.size, CACHE_LINE)
    return ((lines + 1) | 1) * CACHE_LINE  # an odd number, so that rows fall in different sets


cdef inline bint splits_kernel(const Plan* plan) noexcept nogil:
    """Whether a kernel along rows is long enough to gain from being split into phases."""
    return plan.arithmetic <= DOUBLE and plan.maps[WIDTH].taps >= 4 * PHASES and plan.pixel <= 4


cdef inline bint first_pass_reads_x(const Plan* plan) noexcept nogil:
    """Otherwise the block is copied to a buffer first."""
    if plan.passes == 0 or plan.gathers:
        return False
    return plan.order[0] != WIDTH or plan.row_pass == PICKS or (
        plan.row_pass == PIXELS and plan.reads_in_place
        and plan.block[CHANNEL] == plan.maps[CHANNEL].size >= shortest_row(plan)
    )


cdef inline bint last_pass_writes_out(const Plan* plan) noexcept nogil:
    """Otherwise, or where a block's rows are shorter than a vector, it fills a buffer."""
    if not (plan.passes and plan.writes_in_place) or plan.block[CHANNEL] < plan.maps[CHANNEL].size:
        return False
    if plan.order[plan.passes - 1] != WIDTH:
        return plan.passes > 1 or plan.reads_in_place  # the stage's strips overrun their ends
    if plan.row_pass == PIXELS:
        return plan.block[CHANNEL] >= shortest_row(plan)
    return plan.row_pass != PICKS
