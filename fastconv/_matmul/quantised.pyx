"""Zero points and scales, for a block of int32 sums.

    sum((a - za) (b - zb)) = sum(a b) + (sum(a) - k za) (-zb) + (-za) sum(b)

The last two terms are themselves a product, with k = 2, of the *corrections* of the rows and
those of the columns. The GEMM adds it.
"""

from libc.stdint cimport int32_t

from fastconv._core cimport dtypes
from fastconv._shared.gemm cimport multiply
from fastconv._shared.registers cimport USUAL_MR, nr_for
from fastconv._simd.convert cimport cast, load_up_to, store_up_to
from fastconv._simd.vec cimport Vec, lanes, maximum, minimum, round_even, splat

from .product cimport Parameter


cdef inline int32_t zero_point(const Operand* operand, Py_ssize_t index) noexcept nogil:
    """The zero point of a row of A or a column of B, as packed."""
    cdef Parameter given = operand.zero_points
    cdef int32_t shift = 128 if operand.tensor.format.code == dtypes.INT8 else -128
    cdef int32_t value = (<const int32_t*>given.values)[index * given.varies] if given.values else 0
    return value + shift * operand.flip_sign


cdef void remove_zero_points(
    const Product* product, Gemm sums, Matrix by_row, Matrix by_column,
    Py_ssize_t first_row, Py_ssize_t first_column, Py_ssize_t k,
) noexcept nogil:
    """Correct the C of `sums`, which holds `k` products each, and apply its epilogue."""
    cdef bint first_term = has_zero_points(&product.b), second_term = has_zero_points(&product.a)
    cdef int32_t* pair
    cdef int32_t* line
    cdef Py_ssize_t item, i
    for item in range(sums.items):
        for i in range(sums.m):
            pair = <int32_t*>by_row.data + item * by_row.item_pitch + 2 * i
            pair[1] = -zero_point(&product.a, first_row + i)
            pair[0] += <int32_t>k * pair[1]
        line = <int32_t*>by_column.data + item * by_column.item_pitch
        for i in range(sums.n if first_term else 0):
            line[i] = -zero_point(&product.b, first_column + i)
    if not first_term:
        by_row.data += sizeof(int32_t)
        by_column.data += by_column.row_pitch * sizeof(int32_t)
    sums.word.values, sums.k, sums.accumulate = 1, first_term + second_term, True
    sums.nr = by_column.panel_pitch = nr_for(sums.n, USUAL_MR, sums.word)
    sums.a, sums.b = by_row, by_column
    multiply(&sums)


cdef void rescale(
    const Product* product, const Gemm* sums, Py_ssize_t first_row, Py_ssize_t first_column
) noexcept nogil:
    """Turn the sums into 8-bit levels, which are still held as int32."""
    cdef const float* row_scales = <const float*>product.a.scales.values
    cdef const float* column_scales = <const float*>product.b.scales.values
    cdef bint by_column = product.b.scales.varies
    cdef float lowest = -128 if product.c.format.code == dtypes.INT8 else 0
    cdef Vec[float] low = splat(lowest), high = splat(<float>(lowest + 255))
    cdef Vec[float] divisor = splat(product.scale), shift = splat(product.zero_point)
    cdef Vec[float] row_scale, factor, level
    cdef Py_ssize_t item, row, column, left
    cdef int32_t* line
    for item in range(sums.items):
        for row in range(sums.m):
            line = <int32_t*>sums.c.data + item * sums.c.item_pitch + row * sums.c.row_pitch
            row_scale = splat(row_scales[(first_row + row) * product.a.scales.varies])
            factor = row_scale * splat(column_scales[0]) / divisor
            for column from 0 <= column < sums.n by lanes(line):
                left = sums.n - column
                if by_column:
                    factor = load_up_to(column_scales + first_column + column, left, row_scales)
                    factor = row_scale * factor / divisor
                level = cast(load_up_to(line + column, left, line), row_scales) * factor
                level = minimum(maximum(round_even(level) + shift, low), high)
                store_up_to(line + column, cast(level, line), left)
