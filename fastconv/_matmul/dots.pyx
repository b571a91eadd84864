"""The route for a C too thin to fill a vector: dot products, whose lanes run along k."""

from fastconv._shared.dots cimport dot_products
from fastconv._shared.gemm cimport Gemm, apply_epilogue
from fastconv._shared.sizes cimport ceil_div

from .product cimport ROWS, Product, copy_cost, cost_of_a_and_c, holds_words_along_k
from .route cimport BLOCK_BYTES, Packing, Route, packing_of, shortest_part_for

cdef enum:
    KC = 4096


cdef class Dots(Route):
    cdef bint applies(self, const Product* product) noexcept nogil:
        return product.n <= product.word.lanes

    cdef double cost(self, const Product* product) noexcept nogil:
        cdef double vectors = ceil_div(product.k, product.word.lanes)
        cdef double one_dot = 1.5 * vectors + 14
        if product.n > 1:  # the rows are in the cache by then, and their loads set the pace
            one_dot = (0.5 + product.word.lanes * product.word.size / 40.0) * vectors + 6
        cdef double cost = one_dot * product.m * product.n
        if not (product.b.constant or holds_words_along_k(&product.b, ROWS, product.word)):
            cost += copy_cost(&product.b.tensor, ROWS, product.word) / product.word.values
        return cost + cost_of_a_and_c(product)

    cdef Packing packing(self, const Product* product) noexcept nogil:
        cdef bint in_place = holds_words_along_k(&product.b, ROWS, product.word)
        cdef Packing packing = packing_of(in_place, 1, KC, BLOCK_BYTES)
        packing.shortest_part, packing.reads_whole_vectors = shortest_part_for(product), False
        return packing

    cdef void run(self, const Gemm* block, const char* room) noexcept nogil:
        dot_products(block)
        apply_epilogue(block)
