"""The route of paired products, for ``precision="high"``. `_shared/pairs.pyx` does the sums."""

from fastconv._core cimport dtypes
from fastconv._shared.gemm cimport Gemm
from fastconv._shared.pairs cimport (
    PairLimits,
    balance_b,
    balanced_bytes,
    multiply_in_pairs,
    pair_limits,
)
from fastconv._shared.scratch cimport budget
from fastconv._shared.sizes cimport ceil_div, even_block, round_up
from fastconv._shared.word cimport Word

from .product cimport COLUMNS, Product, copy_cost, cost_of_a_and_c, holds_words
from .route cimport Packing, Route, block_bytes_for, packing_of, shortest_part_for

from fastconv._core import isa

cdef bint suits_cpu = isa.suits_paired_products
cdef double STEP_COST = 0.85  # of one step of k, beside a plain one's. Its floor is 2 / 3


cdef class Paired(Route):
    cdef bint applies(self, const Product* product) noexcept nogil:
        cdef Word word = product.word
        cdef bint is_real = word.code in (dtypes.FLOAT, dtypes.DOUBLE) and word.values == 1
        return product.high and is_real and product.k > 0 and (suits_cpu or self.forced)

    cdef double cost(self, const Product* product) noexcept nogil:
        cdef Word word = product.word
        cdef Packing packing = self.packing(product)
        cdef double k = product.k, rows = round_up(product.m, pair_limits().mr)
        cdef double vectors = ceil_div(product.n, word.lanes)
        cdef double blocks = ceil_div(product.n, packing.nc)
        cdef double passes = ceil_div(product.k, packing.kc)
        cdef double cost = rows * vectors * (STEP_COST * k + 10 * passes)
        cost += rows * blocks * (6 * k / word.lanes + 60 * passes)  # to balance A
        cost += k * (10 * vectors + 30 * blocks)  # and B
        if not (product.b.constant or packing.in_place):
            cost += copy_cost(&product.b.tensor, COLUMNS, word)
        return cost + cost_of_a_and_c(product)

    cdef Packing packing(self, const Product* product) noexcept nogil:
        cdef Word word = product.word
        cdef PairLimits limits = pair_limits()
        cdef Py_ssize_t kc = min(limits.k, product.k), block_bytes = block_bytes_for(word)
        cdef Py_ssize_t vectors = even_block(ceil_div(product.n, word.lanes), limits.vectors)
        cdef Py_ssize_t nr = vectors * word.lanes
        cdef Py_ssize_t most_panels = max(budget(block_bytes) // (limits.k * nr * word.size), 1)
        cdef Py_ssize_t nc = even_block(ceil_div(product.n, nr), most_panels) * nr
        cdef bint in_place = holds_words(&product.b.tensor, word)
        cdef Packing packing = packing_of(in_place, nr, limits.k, block_bytes)
        packing.shortest_part = shortest_part_for(product)
        packing.nc, packing.room = nc, balanced_bytes(kc, nc, word)
        return packing

    cdef void prepare(self, const Gemm* block, char* room) noexcept nogil:
        balance_b(block, room)

    cdef void run(self, const Gemm* block, const char* room) noexcept nogil:
        multiply_in_pairs(block, room)
