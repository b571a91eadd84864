# The shapes of tile that fit the vector registers.

from .sizes cimport ceil_div, even_block
from .word cimport Word

cdef enum:
    MAX_MR = 8
    MAX_VECTORS = 4
    USUAL_MR = 6
    PARTIAL_STORE_COST = 6
    BUSY_SUMS = 8  # with fewer, each multiply-add waits for the one before it


cdef inline Py_ssize_t mr_for(Py_ssize_t columns, Word word) noexcept nogil:
    """The most rows of a tile that is so many columns wide."""
    return min(<Py_ssize_t>MAX_MR, word.sums // ceil_div(columns, word.lanes))


cdef inline Py_ssize_t nr_for(Py_ssize_t columns, Py_ssize_t rows, Word word) noexcept nogil:
    """The width of the panels that cut `columns` evenly, and leave registers for so many rows."""
    cdef Py_ssize_t vectors = min(<Py_ssize_t>MAX_VECTORS, word.sums // rows)
    cdef Py_ssize_t needed = ceil_div(columns, word.lanes)
    if vectors == 2 and needed in (3, 5):  # a lone last vector costs more than a lower tile
        vectors = 3
    return even_block(needed, vectors) * word.lanes


cdef inline double partial_store_cost(Py_ssize_t columns, Word word) noexcept nogil:
    """The multiply-adds that a row's last vector costs on top, where stores have no masks."""
    return PARTIAL_STORE_COST if columns % word.lanes and word.lanes * word.size < 64 else 0
