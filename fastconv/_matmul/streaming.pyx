"""The route for a few rows of A, for which packing B would cost more than it saves.

B streams from where it lies, a few of its rows side by side, and the sums wait in the cache.
"""

from fastconv._shared.registers cimport USUAL_MR, nr_for, partial_store_cost
from fastconv._shared.sizes cimport ceil_div, magnitude

from .product cimport ROWS, Product, cost_of_a_and_c, holds_words
from .route cimport Packing, Route, packing_of

cdef enum:
    STREAMS = 8  # rows of B at a time: the ways of an L1 set
    NEARBY_BYTES = 4 << 10  # or more of them, if they lie this close together
    SAME_SET_BYTES = 4096  # rows this far apart compete for one L1 set
    SUMS_BYTES = 128 << 10
    MEMORY_BOUND_ROWS = 3  # so few rows wait for memory, and leave registers for a wider tile
    SHORTEST_PART = 256


cdef class Streaming(Route):
    cdef bint applies(self, const Product* product) noexcept nogil:
        return not product.b.constant and holds_words(&product.b.tensor, product.word)

    cdef double cost(self, const Product* product) noexcept nogil:
        cdef double vectors = ceil_div(product.n, product.word.lanes)
        cdef double rows = max(1.5 * product.m, 2.5)  # the sums are stored every few steps
        cdef double edges = product.m * partial_store_cost(product.n, product.word)
        return rows * vectors * (product.k + 4) + edges + cost_of_a_and_c(product)

    cdef Packing packing(self, const Product* product) noexcept nogil:
        cdef Py_ssize_t pitch = max(magnitude(product.b.tensor.strides[ROWS]), 1)
        cdef bint memory_bound = product.m <= MEMORY_BOUND_ROWS
        cdef Py_ssize_t kc = STREAMS if memory_bound or pitch % SAME_SET_BYTES == 0 else 2 * STREAMS
        cdef Py_ssize_t rows = MEMORY_BOUND_ROWS if memory_bound else USUAL_MR
        cdef Packing packing = packing_of(
            True, nr_for(product.n, rows, product.word), max(kc, min(NEARBY_BYTES // pitch, 512)),
            SUMS_BYTES,
        )
        # Threads that share k read whole rows of B, which memory serves faster than half rows.
        packing.shortest_part = SHORTEST_PART if memory_bound else 0
        return packing
