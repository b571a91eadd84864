# What the tasks of one call share: the arrays in memory order, the passes, and a block's size.

from fastconv._shared.sizes cimport CACHE_LINE, ceil_div
from fastconv._shared.tensor cimport Format
from fastconv._shared.word cimport Word

from .axis cimport Map, slides
from .table cimport FIXED, Arithmetic

# The axes, outermost first. The three spatial ones are named by their order in memory. CHANNEL is
# a batch or channel axis that lies inside them, and ITEM and PLANE are those that do not.
cdef enum:
    ITEM, PLANE, DEPTH, HEIGHT, WIDTH, CHANNEL, RANK

cdef enum:
    MOST_BANDS = 4

ctypedef struct Array:
    char* data
    Py_ssize_t strides[RANK]
    Format format

ctypedef struct Plan:
    Array x, out
    Map maps[RANK]
    Arithmetic arithmetic
    Word word
    int passes
    int order[3]  # the axis of each pass
    bint reads_in_place, writes_in_place  # whether a pass can take whole rows of the arrays
    Py_ssize_t block[RANK]

    # The rest follow from the block.
    Py_ssize_t grain  # the pixels that fill the shortest row
    Py_ssize_t bands, chunk  # vectors of lines that are transposed together, and their outputs
    Py_ssize_t buffer_bytes, stage_bytes, column_bytes, sum_bytes


cdef inline Py_ssize_t shortest_row(const Plan* plan) noexcept nogil:
    """The elements in one vector of the narrowest type that a pass loads whole."""
    return plan.word.lanes * (2 if plan.arithmetic >= FIXED else 1)


cdef inline Py_ssize_t row_pitch(const Plan* plan, Py_ssize_t elements) noexcept nogil:
    """The bytes of a row in scratch, with room to be aligned and to be overrun by one store."""
    cdef Py_ssize_t lines = ceil_div((elements + shortest_row(plan)) * plan.word.size, CACHE_LINE)
    return ((lines + 1) | 1) * CACHE_LINE  # an odd number, so that rows fall in different sets


cdef inline bint transposes(const Plan* plan) noexcept nogil:
    """Whether the pass along rows needs a transposition to fill its vectors."""
    return not slides(&plan.maps[WIDTH]) and plan.block[CHANNEL] < plan.word.lanes
