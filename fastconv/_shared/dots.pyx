"""Matrix products as dot products, whose lanes run along k, for a C too thin to fill a vector."""

from libc.stdint cimport int32_t, int64_t

from fastconv._core cimport dtypes
from fastconv._core.dtypes cimport number
from fastconv._simd.dot cimport dot_add
from fastconv._simd.shuffle cimport even_lanes, odd_lanes
from fastconv._simd.vec cimport Vec, lanes, load, load_part, store, zeros

from .tile cimport may_hold

cdef enum:
    DOT_ROWS = 4  # rows of A that share each load of B
    MOST_TOTALS = 16  # a vector of any width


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
    """Rows that share a load of B lie far apart, so that each is one long stream."""
    cdef Py_ssize_t apart = gemm.m // DOT_ROWS, item, row
    cdef const number* a
    cdef const number* b
    cdef number* c
    for item in range(gemm.items):
        a = <const number*>gemm.a.data + item * gemm.a.item_pitch
        b = <const number*>gemm.b.data + item * gemm.b.item_pitch
        c = <number*>gemm.c.data + item * gemm.c.item_pitch
        for row in range(apart):
            dot_columns(gemm, a, b, c, row, apart, values, DOT_ROWS)
        for row in range(apart * DOT_ROWS, gemm.m):
            dot_columns(gemm, a, b, c, row, 0, values, 1)


cdef inline void dot_columns(
    const Gemm* gemm, const number* a, const number* b, number* c, Py_ssize_t row,
    Py_ssize_t apart, int values, int rows,
) noexcept nogil:
    cdef number totals[MOST_TOTALS]
    cdef number* to
    cdef Py_ssize_t column, i
    for column in range(gemm.n):
        dot_rows(
            &totals[0], a + row * gemm.a.row_pitch, apart * gemm.a.row_pitch,
            b + column * gemm.b.panel_pitch, gemm.k, values, rows,
        )
        for i in range(rows):
            to = c + (row + i * apart) * gemm.c.row_pitch + column
            to[0] = totals[i] + (to[0] if gemm.accumulate else 0)


cdef inline void dot_rows(
    number* totals, const number* a, Py_ssize_t pitch, const number* b, Py_ssize_t length,
    int values, int rows,
) noexcept nogil:
    cdef Vec[number] sums[DOT_ROWS]
    cdef Vec[number] right
    cdef Py_ssize_t width = lanes(b), k = 0, i, _fold
    for i in range(DOT_ROWS):
        sums[i] = zeros(b)
    if rows == 1:  # a lone sum would wait for itself at every step
        while k + DOT_ROWS * width <= length:
            for i in range(DOT_ROWS):
                sums[i] = dot_add(load(a + k), load(b + k), sums[i], values)
                k += width
        sums[0] = (sums[0] + sums[1]) + (sums[2] + sums[3])
    while k + width <= length:
        right = load(b + k)
        for i in range(rows):
            sums[i] = dot_add(load(a + i * pitch + k), right, sums[i], values)
        k += width
    if k < length:
        right = load_part(b + k, length - k)
        for i in range(rows):
            sums[i] = dot_add(load_part(a + i * pitch + k, length - k), right, sums[i], values)

    # The four vectors are summed together, and leave their totals in the first four lanes.
    sums[0], sums[1] = add_neighbours(sums[0], sums[1]), add_neighbours(sums[2], sums[3])
    if width == 2:
        store(totals + 2, sums[1])
    for _fold in range(1 + width // 8 if width > 2 else 0):  # log2(width) - 1
        sums[0] = add_neighbours(sums[0], sums[1])
    store(totals, sums[0])


cdef inline Vec[number] add_neighbours(Vec[number] a, Vec[number] b) noexcept nogil:
    return even_lanes(a, b) + odd_lanes(a, b)
