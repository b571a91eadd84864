"""A GEMM of floats with a third fewer multiply-adds, by Winograd's inner product of 1968:

    a0 b0 + a1 b1 = (a0 + b1) (a1 + b0) - a0 a1 - b0 b1

The last two terms are summed once for each row of A and each column of B. It pays on CPUs whose
adders have pipes of their own. k is cut into thirds: the first two make the pairs.

Adding a to b would lose the smaller, so the operands are balanced first, exactly, by powers of two.
Each row of B is scaled to about 1, and its column of A the other way. Each row of A is then scaled
to about 1, and its sums are scaled back. The error is thus small beside a row's largest product.
What cannot be balanced, such as inf and NaN, goes to the plain GEMM.

The sums depend on which columns share a block, and on which rows share a tile.
"""

from libc.math cimport ldexp

from fastconv._core cimport dtypes
from fastconv._core.dtypes cimport real
from fastconv._simd.convert cimport load_up_to
from fastconv._simd.pairs cimport larger_magnitude, largest_magnitude, power_of_two_below
from fastconv._simd.vec cimport Vec, fma, lanes, load, prefetch_far, splat, store, sum_lanes, zeros

from .gemm cimport multiply
from .pair_tile cimport (
    GROUP_WORDS,
    MOST_STEPS,
    PAIR_ROWS,
    PAIR_VECTORS,
    ROW_PITCH,
    THIRD,
    Pairing,
    multiply_paired_tile,
)
from .sizes cimport CACHE_LINE, ceil_div, round_up
from .tile cimport Tile
from .word cimport skip

# A balanced B holds these pieces, at distances that count words, and then its panels.
cdef enum:
    IS_BALANCED = 0
    SCALES = 16  # of the steps of k, laid out as a balanced row of A is
    COLUMN_TERMS = SCALES + ROW_PITCH

cdef enum:
    AHEAD_ROWS = 3  # of B, which are prefetched


cdef PairLimits pair_limits() noexcept nogil:
    return PairLimits(PAIR_ROWS, PAIR_VECTORS, 3 * MOST_STEPS)


cdef Py_ssize_t balanced_bytes(Py_ssize_t k, Py_ssize_t n, Word word) noexcept nogil:
    return (COLUMN_TERMS + (1 + round_up(k, 3)) * round_up(n, word.lanes)) * word.size


cdef void balance_b(const Gemm* gemm, char* balanced) noexcept nogil:
    """Fill `balanced`, which lies on a cache line, from the B of one item."""
    if gemm.word.code == dtypes.FLOAT:
        (<float*>balanced)[IS_BALANCED] = balance_panels(gemm, <float*>balanced)
    else:
        (<double*>balanced)[IS_BALANCED] = balance_panels(gemm, <double*>balanced)


cdef void multiply_in_pairs(const Gemm* gemm, const char* balanced) noexcept nogil:
    """Like `multiply`, for one item with no lists of rows or offsets, whose B is `balanced`."""
    if gemm.word.code == dtypes.FLOAT:
        multiply_rows(gemm, <const float*>balanced)
    else:
        multiply_rows(gemm, <const double*>balanced)


cdef inline bint can_balance(real largest) noexcept nogil:
    """Whether a scale leaves room for its inverse, and for sums that do not overflow."""
    cdef real limit = ldexp(1, 100 if real is float else 1000)
    return largest == 0 or 1 / limit <= largest <= limit


cdef inline Vec[real] inverse_of(real scale) noexcept nogil:
    return splat(<real>(1 / scale if scale else 0))


cdef bint balance_panels(const Gemm* gemm, real* balanced) noexcept nogil:
    """Each step of a panel holds three rows of B, one from each third."""
    cdef Py_ssize_t width = lanes(balanced), steps = ceil_div(gemm.k, 3), nr = gemm.nr, n = gemm.n
    cdef Py_ssize_t padded = round_up(n, width), step, third, k, column, x, pitch
    cdef real* terms = balanced + COLUMN_TERMS
    cdef real* panels = terms + padded
    cdef Vec[real] inverses[3]
    cdef Vec[real] values[3]
    cdef const real* rows[3]
    cdef real largest
    cdef real* to
    for x from 0 <= x < ROW_PITCH + padded by width:
        store(balanced + SCALES + x, zeros(balanced))
    for step in range(steps):
        for third in range(3):
            k = third * steps + step
            rows[third] = <const real*>gemm.b.data + min(k, gemm.k - 1) * gemm.b.row_pitch
            largest = largest_in_row(gemm, rows[third])
            if not can_balance(largest):
                return False
            largest = power_of_two_below(largest) if k < gemm.k else 0
            balanced[SCALES + third * THIRD + step], inverses[third] = largest, inverse_of(largest)
        for column from 0 <= column < n by nr:
            pitch = min(nr, padded - column)
            to = panels + 3 * (column * steps + step * pitch)
            for x from 0 <= x < pitch by width:
                for third in range(3):
                    values[third] = load_up_to(rows[third] + x, n - column - x, to)
                    values[third] = values[third] * inverses[third]
                    store(to + third * pitch + x, values[third])
                store(terms + column + x, load(terms + column + x) - values[0] * values[1])
            for third in range(3):
                rows[third] += gemm.b.panel_pitch
    return True


cdef inline real largest_in_row(const Gemm* gemm, const real* row) noexcept nogil:
    cdef Vec[real] largest = zeros(row)
    cdef Py_ssize_t column, x
    for column from 0 <= column < gemm.n by gemm.nr:
        for x from 0 <= x < min(gemm.nr, gemm.n - column) by lanes(row):
            prefetch_far(row + x + AHEAD_ROWS * gemm.b.row_pitch)
            largest = larger_magnitude(largest, load_up_to(row + x, gemm.n - column - x, row))
        row += gemm.b.panel_pitch
    return largest_magnitude(largest)


cdef bint balance_rows(
    const Gemm* gemm, Py_ssize_t first, const real* scales, real* group, real* row_scales,
    real* row_terms,
) noexcept nogil:
    """Fill `group` with a tile's rows of A. Where A ends, its last row is repeated."""
    cdef Py_ssize_t width = lanes(group), steps = ceil_div(gemm.k, 3), row, third, count, x
    cdef Vec[real] largest, values, partners, terms, inverse
    cdef const real* a
    cdef real* to
    for row in range(PAIR_ROWS):
        a = <const real*>gemm.a.data + min(first + row, gemm.m - 1) * gemm.a.row_pitch
        to, largest = group + row * ROW_PITCH, zeros(group)
        for third in range(3):
            count = gemm.k - third * steps  # what lies beyond a third meets a scale of zero
            for x from 0 <= x < steps by width:
                values = load_up_to(a + third * steps + x, max(count - x, 0), a)
                values = values * load(scales + third * THIRD + x)
                largest = larger_magnitude(largest, values)
                store(to + third * THIRD + x, values)
        row_scales[row] = largest_magnitude(largest)
    for row in range(PAIR_ROWS):
        if not can_balance(row_scales[row]):
            return False
        row_scales[row] = power_of_two_below(row_scales[row])
        to, terms, inverse = group + row * ROW_PITCH, zeros(group), inverse_of(row_scales[row])
        for x from 0 <= x < steps by width:
            values, partners = load(to + x) * inverse, load(to + THIRD + x) * inverse
            terms = fma(values, partners, terms)
            store(to + x, values)
            store(to + THIRD + x, partners)
            store(to + 2 * THIRD + x, load(to + 2 * THIRD + x) * inverse)
        row_terms[row] = -sum_lanes(terms)
    return True


cdef void multiply_rows(const Gemm* gemm, const real* balanced) noexcept nogil:
    """Each few rows of A are balanced, and meet all panels of B in turn."""
    cdef real room[GROUP_WORDS + CACHE_LINE]
    cdef real row_scales[PAIR_ROWS]
    cdef real row_terms[PAIR_ROWS]
    cdef real* group = <real*>round_up(<Py_ssize_t>&room[0], CACHE_LINE)
    cdef Py_ssize_t row
    cdef Pairing pairing
    cdef Gemm rows = gemm[0]
    if balanced[IS_BALANCED] == 0:
        multiply(gemm)
        return
    pairing.row_scales, pairing.row_terms = <char*>row_scales, <char*>row_terms
    for row from 0 <= row < gemm.m by PAIR_ROWS:
        rows.m = min(gemm.m - row, <Py_ssize_t>PAIR_ROWS)
        rows.a.data = skip(gemm.a.data, row * gemm.a.row_pitch, gemm.word)
        rows.c.data = skip(gemm.c.data, row * gemm.c.row_pitch, gemm.word)
        if gemm.epilogue.bias:
            rows.epilogue.bias = skip(gemm.epilogue.bias, row * gemm.epilogue.row_pitch, gemm.word)
        if balance_rows(gemm, row, balanced + SCALES, group, &row_scales[0], &row_terms[0]):
            across_panels(&rows, pairing, group, balanced)
        else:
            multiply(&rows)


cdef void across_panels(
    const Gemm* gemm, Pairing pairing, const real* group, const real* balanced
) noexcept nogil:
    cdef const real* terms = balanced + COLUMN_TERMS
    cdef const real* panels = terms + round_up(gemm.n, lanes(group))
    cdef Py_ssize_t c_rows[PAIR_ROWS]
    cdef Py_ssize_t row, column, half = 0
    cdef Tile tile
    for row in range(PAIR_ROWS):
        c_rows[row] = row * gemm.c.row_pitch
    tile.rows, tile.k, tile.accumulate = gemm.m, ceil_div(gemm.k, 3), gemm.accumulate
    tile.a, tile.c_rows, tile.epilogue = <const char*>group, c_rows, gemm.epilogue
    pairing.ahead_stride = gemm.a.row_pitch * sizeof(real)
    for column from 0 <= column < gemm.n by gemm.nr:
        tile.columns = min(gemm.nr, gemm.n - column)
        tile.b = <const char*>(panels + 3 * tile.k * column)
        tile.c = gemm.c.data + column * sizeof(real)
        if gemm.epilogue.bias:
            tile.epilogue.bias = gemm.epilogue.bias
            tile.epilogue.bias += column * gemm.epilogue.column_pitch * sizeof(real)
        pairing.column_terms = <const char*>(terms + column)
        pairing.ahead = gemm.a.data + (PAIR_ROWS + half) * pairing.ahead_stride
        half = PAIR_ROWS // 2 - half
        multiply_paired_tile(&tile, &pairing, group)
