"""The route for rows of A and C so short that a vector holds several, as in points by a rotation.

With n = 3 and four rows in a vector, step k multiplies two permutations:

    a0k a0k a0k  a1k a1k a1k  a2k a2k a2k  a3k a3k a3k
    bk0 bk1 bk2  bk0 bk1 bk2  bk0 bk1 bk2  bk0 bk1 bk2

The sums are those of the tile, bit for bit, so the tile takes any block that lies otherwise.
"""

from libc.stdint cimport int32_t, int64_t

from fastconv._core cimport dtypes
from fastconv._core.dtypes cimport number
from fastconv._shared.epilogue cimport clip
from fastconv._shared.gemm cimport Gemm, multiply
from fastconv._shared.sizes cimport ceil_div
from fastconv._shared.tile cimport may_hold
from fastconv._simd.convert cimport load_up_to, store_up_to
from fastconv._simd.dot cimport dot_add
from fastconv._simd.vec cimport SIMD_BYTES, Vec, bit_cast, lanes, load, splat, zeros

from .product cimport (
    COLUMNS,
    ROWS,
    Product,
    copy_cost,
    cost_of_a_and_c,
    holds_words,
    holds_words_along_k,
)
from .route cimport Packing, Route, packing_of

cdef extern from "fastconv/_simd/shuffle.h" namespace "simd" nogil:
    Vec[T] permute[T, I](Vec[T] v, Vec[I] index)

cdef enum:
    INDICES = SIMD_BYTES // 4  # a permutation moves 32 bits at a time
    MOST_K = 8  # half of the widest vector
    MOST_BYTES = 1 << 20

ctypedef struct Pattern:
    Py_ssize_t rows  # in a vector
    int32_t of_a[INDICES]  # for the first step of k
    int32_t of_b[INDICES]


cdef inline Py_ssize_t rows_in_a_vector(
    Py_ssize_t k, Py_ssize_t n, Py_ssize_t a_pitch, Py_ssize_t width
) noexcept nogil:
    return min(width // n, (width - k) // a_pitch + 1) if 0 < k <= a_pitch else 0


cdef inline Py_ssize_t rows_for(const Product* product) noexcept nogil:
    cdef Py_ssize_t pitch = product.k
    if not product.a.constant and holds_words_along_k(&product.a, COLUMNS, product.word):
        pitch = product.a.tensor.strides[ROWS] // product.word.size
    return rows_in_a_vector(product.k, product.n, pitch, product.word.lanes)


cdef class Narrow(Route):
    cdef bint applies(self, const Product* product) noexcept nogil:
        if SIMD_BYTES == 16:  # SSE2 cannot permute
            return False
        if 2 * max(product.k, product.n) > product.word.lanes:
            return False
        if holds_words(&product.c, product.word):
            if product.c.strides[ROWS] != product.n * product.word.size:
                return False
        return rows_for(product) > 1 and (product.bias.strides[ROWS] == 0 or product.m == 1)

    cdef double cost(self, const Product* product) noexcept nogil:
        cdef double vectors = ceil_div(product.m, rows_for(product))
        cdef double cost = vectors * (1.5 * product.k + 3) + product.k
        if not (product.b.constant or holds_words(&product.b.tensor, product.word)):
            cost += copy_cost(&product.b.tensor, COLUMNS, product.word) / product.word.values
        return cost + cost_of_a_and_c(product)

    cdef Packing packing(self, const Product* product) noexcept nogil:
        cdef bint in_place = holds_words(&product.b.tensor, product.word)
        return packing_of(in_place, product.word.lanes, MOST_K, MOST_BYTES)

    cdef void run(self, const Gemm* block, const char* room) noexcept nogil:
        cdef Pattern pattern
        pattern.rows = rows_in_a_vector(block.k, block.n, block.a.row_pitch, block.word.lanes)
        if (SIMD_BYTES == 16 or pattern.rows < 2 or block.accumulate
                or block.c.row_pitch != block.n or block.epilogue.row_pitch):
            multiply(block)
            return
        fill_pattern(&pattern, block)
        if block.word.code == dtypes.FLOAT:
            multiply_words(block, &pattern, <float*>NULL)
        elif block.word.code == dtypes.DOUBLE:
            multiply_words(block, &pattern, <double*>NULL)
        elif block.word.code == dtypes.INT32:
            multiply_words(block, &pattern, <int32_t*>NULL)
        else:
            multiply_words(block, &pattern, <int64_t*>NULL)


cdef void fill_pattern(Pattern* pattern, const Gemm* gemm) noexcept nogil:
    cdef int parts = gemm.word.size // 4, row = 0, within = 0, i
    for i in range(INDICES):
        pattern.of_a[i] = row * gemm.a.row_pitch * parts + (within & (parts - 1))
        pattern.of_b[i] = within
        within += 1
        if within == gemm.n * parts:
            row, within = min(row + 1, pattern.rows - 1), 0


cdef inline Vec[number] permuted(Vec[number] v, Vec[int32_t] index) noexcept nogil:
    return bit_cast(permute(bit_cast(v, <int32_t*>NULL), index), <number*>NULL)


cdef void multiply_words(
    const Gemm* shared, const Pattern* pattern, const number* like
) noexcept nogil:
    cdef Gemm gemm = shared[0]  # a copy, which no store to C can alias
    if may_hold(like, 2) and gemm.word.values == 2:
        multiply_steps(&gemm, pattern, like, 2)
    elif gemm.word.values == 1:
        multiply_steps(&gemm, pattern, like, 1)
    else:
        multiply(shared)


cdef inline void multiply_steps(
    const Gemm* gemm, const Pattern* pattern, const number* like, int values
) noexcept nogil:
    if gemm.k == 2:
        multiply_items(gemm, pattern, like, values, 2)
    elif gemm.k == 3 and lanes(like) > 4:
        multiply_items(gemm, pattern, like, values, 3)
    elif gemm.k == 4 and lanes(like) > 4:
        multiply_items(gemm, pattern, like, values, 4)
    else:
        multiply_items(gemm, pattern, like, values, gemm.k)


cdef inline void multiply_items(
    const Gemm* gemm, const Pattern* pattern, const number* like, int values, Py_ssize_t steps
) noexcept nogil:
    cdef Vec[int32_t] of_a[MOST_K]
    cdef Vec[number] right[MOST_K]
    cdef Vec[int32_t] of_b = load(&pattern.of_b[0])
    cdef Vec[number] left, sums, bias = zeros(like)
    cdef Py_ssize_t a_step = pattern.rows * gemm.a.row_pitch, c_step = pattern.rows * gemm.n
    cdef Py_ssize_t item, k, a_left, c_left
    cdef const number* a
    cdef const number* b
    cdef number* c
    for k in range(steps):
        of_a[k] = load(&pattern.of_a[0]) + splat(<int32_t>(k * sizeof(number) // 4))
    for item in range(gemm.items):
        a = <const number*>gemm.a.data + item * gemm.a.item_pitch
        b = <const number*>gemm.b.data + item * gemm.b.item_pitch
        c = <number*>gemm.c.data + item * gemm.c.item_pitch
        for k in range(steps):
            right[k] = permuted(load(b + k * gemm.b.row_pitch), of_b)
        if gemm.epilogue.bias:
            b = <const number*>gemm.epilogue.bias + item * gemm.epilogue.item_pitch
            bias = splat(b[0])
            if gemm.epilogue.column_pitch:
                bias = permuted(load_up_to(b, gemm.n, b), of_b)
        # Lanes beyond the last whole row are overwritten by the next vector.
        a_left, c_left = (gemm.m - 1) * gemm.a.row_pitch + steps, gemm.m * gemm.n
        while c_left > 0:
            left, sums = load_up_to(a, a_left, a), zeros(like)
            for k in range(steps):
                sums = dot_add(permuted(left, of_a[k]), right[k], sums, values)
            if gemm.epilogue.bias:
                sums = sums + bias
            if gemm.epilogue.bounds:
                sums = clip(sums, &gemm.epilogue, like)
            store_up_to(c, sums, c_left)
            a, a_left, c, c_left = a + a_step, a_left - a_step, c + c_step, c_left - c_step
