# The shapes of tile that fit the vector registers.

from .sizes cimport ceil_div, even_block
from .word cimport Word

cdef enum:
    MAX_MR = 8
    MAX_VECTORS = 4
    USUAL_MR = 6
    BUSY_SUMS = 8  # with fewer, each multiply-add waits for the one before it


cdef inline Py_ssize_t mr_for(Py_ssize_t columns, Word word) noexcept nogil:
    """The most rows of a tile that is so many columns wide."""
    return min(<Py_ssize_t>MAX_MR, word.sums // ceil_div(columns, word.lanes))


cdef inline Py_ssize_t nr_for(Py_ssize_t columns, Py_ssize_t rows, Word word) noexcept nogil:
    """The width of the panels that cut `columns` evenly, and leave registers for so many rows."""
    cdef Py_ssize_t vectors = min(<Py_ssize_t>MAX_VECTORS, word.sums // rows)
    return even_block(ceil_div(columns, word.lanes), vectors) * word.lanes
