"""The route for a C too thin to fill a vector: dot products, whose lanes run along k."""

from libc.stdint cimport int32_t, int64_t

from fastconv._core cimport dtypes
from fastconv._core.dtypes cimport number
from fastconv._shared.gemm cimport multiply
from fastconv._shared.sizes cimport ceil_div
from fastconv._shared.tile cimport may_hold
from fastconv._simd.dot cimport dot_add
from fastconv._simd.vec cimport Vec, lanes, load, load_part, sum_lanes, zeros

from .product cimport ROWS, Product, copy_cost, cost_of_a_and_c, holds_words_along_k
from .route cimport Packing, Route

cdef enum:
    DOT_ROWS = 4  # rows of A that share each load of B
    KC = 4096
    BLOCK_BYTES = 256 << 10
    SHORTEST_PART = 2048


cdef class Dots(Route):
    cdef bint applies(self, const Product* product) noexcept nogil:
        return product.n <= product.word.lanes

    cdef double cost(self, const Product* product) noexcept nogil:
        cdef double vectors = ceil_div(product.k, product.word.lanes)
        cdef double cost = <double>product.m * product.n * (
            (1.5 if product.n == 1 else 2.5) * vectors + 14
        )
        if not (product.b.constant or holds_words_along_k(&product.b, ROWS, product.word)):
            cost += copy_cost(&product.b.tensor, ROWS, product.word) / product.word.values
        return cost + cost_of_a_and_c(product)

    cdef Packing packing(self, const Product* product) noexcept nogil:
        cdef bint in_place = holds_words_along_k(&product.b, ROWS, product.word)
        return Packing(in_place, 1, KC, BLOCK_BYTES, SHORTEST_PART if product.m <= 256 else 0)

    cdef void run(self, const Gemm* block) noexcept nogil:
        cdef Gemm finish
        dot_products(block)
        if block.epilogue.bias or block.epilogue.bounds:
            finish = block[0]
            finish.k, finish.nr, finish.accumulate = 0, block.word.lanes, True
            multiply(&finish)


cdef void dot_products(const Gemm* gemm) noexcept nogil:
    """Multiply A by a B whose columns are contiguous. There is no epilogue."""
    if gemm.word.code == dtypes.FLOAT:
        dot_words(gemm, <float*>NULL)
    elif gemm.word.code == dtypes.DOUBLE:
        dot_words(gemm, <double*>NULL)
    elif gemm.word.code == dtypes.INT32:
        dot_words(gemm, <int32_t*>NULL)
    else:
        dot_words(gemm, <int64_t*>NULL)


cdef void dot_words(const Gemm* shared, const number* like) noexcept nogil:
    cdef Gemm gemm = shared[0]  # a copy, which no store to C can alias
    if may_hold(like, 4) and gemm.word.values == 4:
        dot_matrices(&gemm, like, 4)
    elif may_hold(like, 2) and gemm.word.values == 2:
        dot_matrices(&gemm, like, 2)
    else:
        dot_matrices(&gemm, like, 1)


cdef inline void dot_matrices(const Gemm* gemm, const number* like, int values) noexcept nogil:
    cdef Py_ssize_t item, row, rows, column
    cdef const number* a
    cdef const number* b
    cdef number* c
    for item in range(gemm.items):
        row = 0
        while row < gemm.m:
            rows = DOT_ROWS if row + DOT_ROWS <= gemm.m else 1
            a = <const number*>gemm.a.data + item * gemm.a.item_pitch + row * gemm.a.row_pitch
            c = <number*>gemm.c.data + item * gemm.c.item_pitch + row * gemm.c.row_pitch
            for column in range(gemm.n):
                b = <const number*>gemm.b.data + item * gemm.b.item_pitch
                b += column * gemm.b.panel_pitch
                if rows == 1:
                    dot_rows(gemm, a, b, c + column, values, 1)
                else:
                    dot_rows(gemm, a, b, c + column, values, DOT_ROWS)
            row += rows


cdef inline void dot_rows(
    const Gemm* gemm, const number* a, const number* b, number* c, int values, int rows
) noexcept nogil:
    cdef Vec[number] sums[DOT_ROWS]
    cdef Vec[number] tail
    cdef Py_ssize_t width = lanes(b), pitch = gemm.a.row_pitch, k = 0, i
    for i in range(DOT_ROWS):
        sums[i] = zeros(b)
    if rows == 1:  # a lone sum would wait for itself at every step
        while k + DOT_ROWS * width <= gemm.k:
            for i in range(DOT_ROWS):
                sums[i] = dot_add(load(a + k), load(b + k), sums[i], values)
                k += width
        for i in range(1, DOT_ROWS):
            sums[0] = sums[0] + sums[i]
    while k + width <= gemm.k:
        for i in range(rows):
            sums[i] = dot_add(load(a + i * pitch + k), load(b + k), sums[i], values)
        k += width
    if k < gemm.k:
        tail = load_part(b + k, gemm.k - k)
        for i in range(rows):
            sums[i] = dot_add(load_part(a + i * pitch + k, gemm.k - k), tail, sums[i], values)
    for i in range(rows):
        c[0] = sum_lanes(sums[i]) + (c[0] if gemm.accumulate else 0)
        c += gemm.c.row_pitch
