"""The general route, as in BLIS: B is packed into panels that stay in L2, and A's rows pass by."""

from fastconv._shared.registers cimport BUSY_SUMS, MAX_VECTORS, USUAL_MR, nr_for, partial_store_cost
from fastconv._shared.sizes cimport ceil_div, round_up
from fastconv._shared.word cimport Word

from .product cimport COLUMNS, ROWS, Product, copy_cost, cost_of_a_and_c, holds_words
from .route cimport Packing, Route, block_bytes_for, packing_of, shortest_part_for

cdef enum:
    KC = 512
    LONGEST_KC = 1280  # rounding errors grow with it
    FEW_ROWS = 64  # for so few rows of A, packing B takes much of the time
    SHORT_KC = 64
    L1_BYTES = 24 << 10
    PANEL_BYTES = 256  # a B whose rows lie this close is nearly a panel already


cdef bint reads_b_in_place(const Product* product) noexcept nogil:
    """Whether B is small or narrow enough to stay in cache as it is, for the few rows of A."""
    if product.m > FEW_ROWS or product.b.constant:
        return False
    return holds_words(&product.b.tensor, product.word) and (
        product.k * product.n * product.word.size <= L1_BYTES
        or 0 < product.b.tensor.strides[ROWS] <= PANEL_BYTES
    )


cdef class Panels(Route):
    cdef double cost(self, const Product* product) noexcept nogil:
        cdef Word word = product.word
        cdef Py_ssize_t vectors = ceil_div(product.n, word.lanes)
        cdef double sums = product.m * min(vectors, <Py_ssize_t>MAX_VECTORS)
        cdef double cost = <double>product.m * vectors * (product.k + 4) * max(BUSY_SUMS / sums, 1)
        if vectors == 1:  # each multiply-add needs a broadcast of its own
            cost *= 1.2
        cost += product.m * partial_store_cost(product.n, word)
        if not (product.b.constant or reads_b_in_place(product)):
            cost += copy_cost(&product.b.tensor, COLUMNS, word) / word.values
        return cost + cost_of_a_and_c(product)

    cdef Packing packing(self, const Product* product) noexcept nogil:
        cdef bint in_place = reads_b_in_place(product)
        cdef bint packs_rows = product.b.tensor.strides[COLUMNS] == product.b.tensor.format.size
        cdef bint transposes_a = product.a.tensor.strides[COLUMNS] != product.a.tensor.format.size
        cdef Py_ssize_t rows = 3 if product.m <= 3 and not product.b.constant else USUAL_MR
        cdef Py_ssize_t kc = KC, block_bytes = block_bytes_for(product.word)
        cdef Py_ssize_t row_bytes = round_up(product.n, product.word.lanes) * product.word.size
        if product.m <= FEW_ROWS and packs_rows and not (in_place or product.b.constant):
            kc = SHORT_KC  # blocks grow wide, and packing is quickest along long rows
        elif transposes_a and not product.a.constant:
            kc = KC // 2  # A is transposed anew for each block of columns, so widen those
        elif product.k <= min(block_bytes // row_bytes, <Py_ssize_t>LONGEST_KC):
            kc = LONGEST_KC  # all of B fits a block, and whole rows of A are prefetched best
        cdef Packing packing = packing_of(
            in_place, nr_for(product.n, rows, product.word), kc, block_bytes
        )
        packing.shortest_part = shortest_part_for(product)
        return packing
