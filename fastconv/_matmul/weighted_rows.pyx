"""The route for a vector by a matrix: each row of C is a weighted sum of the rows of B.

With so few rows of A, all the time goes into reading B. A few of its rows stream side by side from
end to end, while their weights stay in registers and the sums in the cache.
"""

from libc.stdint cimport int32_t, int64_t

from fastconv._core cimport dtypes
from fastconv._core.dtypes cimport number
from fastconv._shared.gemm cimport Gemm, apply_epilogue
from fastconv._shared.sizes cimport ceil_div
from fastconv._simd.convert cimport load_up_to, store_up_to
from fastconv._simd.vec cimport Vec, fma, lanes, prefetch_far, splat, zeros

from .product cimport Product, cost_of_a_and_c, holds_words
from .route cimport Packing, Route, packing_of

cdef enum:
    MOST_ROWS = 3
    STREAMS = 4  # rows of B at a time, which leave ways of an L1 set for the sums
    AHEAD_BYTES = 2048
    KC = 4096
    SUMS_BYTES = 32 << 10
    SHORTEST_PART = 256  # threads that share k read whole rows, which memory serves best


cdef class WeightedRows(Route):
    cdef bint applies(self, const Product* product) noexcept nogil:
        if product.m > MOST_ROWS or product.k == 0 or product.b.constant:
            return False
        return holds_words(&product.b.tensor, product.word)

    cdef double cost(self, const Product* product) noexcept nogil:
        cdef double vectors = ceil_div(product.n, product.word.lanes)
        cdef double step = vectors * (1.8 + 0.4 * product.m) + product.m
        return step * (product.k + 4) + cost_of_a_and_c(product)

    cdef Packing packing(self, const Product* product) noexcept nogil:
        cdef Packing packing = packing_of(True, 4 * product.word.lanes, KC, SUMS_BYTES)
        packing.shortest_part, packing.reads_whole_vectors = SHORTEST_PART, False
        return packing

    cdef void run(self, const Gemm* block, const char* room) noexcept nogil:
        if block.word.code == dtypes.FLOAT:
            weigh_words(block, <float*>NULL)
        elif block.word.code == dtypes.DOUBLE:
            weigh_words(block, <double*>NULL)
        elif block.word.code == dtypes.INT32:
            weigh_words(block, <int32_t*>NULL)
        else:
            weigh_words(block, <int64_t*>NULL)
        apply_epilogue(block)


cdef void weigh_words(const Gemm* shared, const number* like) noexcept nogil:
    cdef Gemm gemm = shared[0]  # a copy, which no store to C can alias
    if gemm.m == 1:
        weigh_items(&gemm, like, 1)
    elif gemm.m == 2:
        weigh_items(&gemm, like, 2)
    else:
        weigh_items(&gemm, like, MOST_ROWS)


cdef inline void weigh_items(const Gemm* gemm, const number* like, int rows) noexcept nogil:
    """Rows of B that are read together lie far apart, so that each goes on with one long stream."""
    cdef Py_ssize_t apart = gemm.k // STREAMS, pitch = gemm.b.row_pitch, item, k
    cdef bint accumulate
    cdef const number* a
    cdef const number* b
    cdef number* c
    for item in range(gemm.items):
        a = <const number*>gemm.a.data + item * gemm.a.item_pitch
        b = <const number*>gemm.b.data + item * gemm.b.item_pitch
        c = <number*>gemm.c.data + item * gemm.c.item_pitch
        accumulate = gemm.accumulate
        for k in range(apart):
            add_rows(gemm, a + k, b + k * pitch, c, apart, accumulate, rows, STREAMS)
            accumulate = True
        for k in range(apart * STREAMS, gemm.k):
            add_rows(gemm, a + k, b + k * pitch, c, 0, accumulate, rows, 1)
            accumulate = True


cdef inline void add_rows(
    const Gemm* gemm, const number* a, const number* b, number* c, Py_ssize_t apart,
    bint accumulate, int rows, int streams,
) noexcept nogil:
    cdef Vec[number] weights[MOST_ROWS * STREAMS]
    cdef Py_ssize_t width = lanes(b), tail = gemm.n % width, whole = gemm.n - tail, row, i, x
    for row in range(rows):
        for i in range(streams):
            weights[row * STREAMS + i] = splat(a[row * gemm.a.row_pitch + i * apart])
    for x from 0 <= x < whole by width:
        add_vectors(gemm, weights, b + x, c + x, width, apart, accumulate, rows, streams)
    if tail:
        add_vectors(gemm, weights, b + whole, c + whole, tail, apart, accumulate, rows, streams)


cdef inline void add_vectors(
    const Gemm* gemm, const void* registers, const number* b, number* c, Py_ssize_t columns,
    Py_ssize_t apart, bint accumulate, int rows, int streams,
) noexcept nogil:
    cdef const Vec[number]* weights = <const Vec[number]*>registers
    cdef Vec[number] sums[MOST_ROWS]
    cdef Vec[number] right
    cdef Py_ssize_t row, i
    for row in range(rows):
        sums[row] = zeros(b)
    for i in range(streams):
        if rows > 1:  # more arithmetic leaves fewer loads in flight
            prefetch_far(<const char*>(b + i * apart * gemm.b.row_pitch) + AHEAD_BYTES)
        right = load_up_to(b + i * apart * gemm.b.row_pitch, columns, b)
        for row in range(rows):
            sums[row] = fma(weights[row * STREAMS + i], right, sums[row])
    for row in range(rows):
        if accumulate:
            sums[row] = sums[row] + load_up_to(c + row * gemm.c.row_pitch, columns, b)
        store_up_to(c + row * gemm.c.row_pitch, sums[row], columns)
