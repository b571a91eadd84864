# The micro-kernel behind every matrix product and dense convolution: a tile of C = A B, of up to
# MR rows by a few vectors, summed in registers.

from libc.stdint cimport int32_t

from fastconv._core.dtypes cimport number
from fastconv._simd.convert cimport load_up_to, store_up_to
from fastconv._simd.dot cimport (
    SIMD_HAS_INT16_PAIRS,
    SIMD_MAY_HAVE_BFLOAT16_PAIRS,
    SIMD_MAY_HAVE_BYTE_QUADS,
    dot_add,
)
from fastconv._simd.vec cimport (
    SIMD_BYTES,
    SIMD_REGISTERS,
    Vec,
    lanes,
    load,
    opaque,
    prefetch,
    prefetch_far,
    splat,
    store,
    store_part,
    zeros,
)

from .epilogue cimport Epilogue, add_bias, clip
from .registers cimport MAX_MR, MAX_VECTORS
from .sizes cimport CACHE_LINE

cdef enum:
    SUM_REGISTERS = SIMD_REGISTERS * 3 // 4  # the rest hold operands
    AHEAD_BYTES = 8 << 10  # how far ahead B is prefetched
    PREFETCH_K = 16  # a shorter sum casts no shadow
    PREFETCH_ROWS = 4  # a lower tile waits for B, and not for A
    HAS_MASKED_STORES = SIMD_BYTES // 64
    EDGE_WORDS = MAX_MR * SIMD_BYTES // 4

# Where step k finds its operands. A convolution reads its pixels through a table of offsets.
cdef enum Addressing:
    STRIDED  # a[row][k] times the vectors at b[k * b_pitch]
    INDEXED_A  # a[row][offsets[k]] times the same
    INDEXED_B  # a[row][k] times the vectors at b[offsets[k]]

# The distances between the like tiles of a series, so that short sums do not pay for a call each.
ctypedef struct Series:
    Py_ssize_t count
    Py_ssize_t a, b, c, bias
    Py_ssize_t rows  # in the lists of rows
    Py_ssize_t a_ahead  # in bytes

# Distances count words, unless they say otherwise.
ctypedef struct Tile:
    Py_ssize_t rows  # 1, 2, 3, 4, 6 or 8
    Py_ssize_t columns  # B is read in whole vectors, but C is written no further than this
    Py_ssize_t k
    int values  # in each word of A and B
    bint accumulate  # add to what C holds
    const char* a
    const char* b
    char* c
    const Py_ssize_t* a_rows
    const Py_ssize_t* c_rows
    Py_ssize_t b_pitch
    Py_ssize_t b_ahead  # from a row of B to the one that is prefetched meanwhile
    Py_ssize_t a_ahead, a_ahead_step  # in bytes: where the prefetch of A starts, and how it moves
    const Py_ssize_t* offsets
    Epilogue epilogue
    Series series


cdef inline void multiply_shape(
    Tile* tile, const number* like, Addressing addressing, int values, int rows, int vectors
) noexcept nogil:
    """The arguments after `like` are constants, so loops unroll and sums stay in registers."""
    cdef Vec[number] sums[MAX_MR][MAX_VECTORS]
    cdef Vec[number] left[MAX_MR]
    cdef Vec[number] right[MAX_VECTORS]
    cdef const number* a[MAX_MR]
    cdef const number* b
    cdef const number* b_row
    cdef const number* later_b
    cdef const char* later_a
    cdef number edge_words[EDGE_WORDS]
    cdef number* edge = edge_words
    cdef Py_ssize_t width = lanes(like), tail = tile.columns - (vectors - 1) * width
    cdef Py_ssize_t _turn, k, at, row, v
    # Integer tiles are short of instruction slots, and not of data.
    cdef bint prefetches = addressing != INDEXED_B and (number is float or number is double)

    for _turn in range(tile.series.count):
        b = <const number*>tile.b
        for row in range(rows):
            a[row] = opaque(<const number*>tile.a + tile.a_rows[row])
            for v in range(vectors):
                sums[row][v] = zeros(like)

        if tile.k >= PREFETCH_K:
            prefetch_sums(tile, like, rows, vectors)

        later_a = <const char*>a[0] + tile.a_ahead
        for k in range(tile.k):
            b_row = opaque(b + tile.offsets[k]) if addressing == INDEXED_B else b + k * tile.b_pitch
            at = tile.offsets[k] if addressing == INDEXED_A else k
            if addressing == STRIDED and rows >= PREFETCH_ROWS:
                prefetch_far(later_a)  # a line at a time, since a burst would stall the loads
                later_a += tile.a_ahead_step
            if addressing == INDEXED_A:  # B is packed, and a fixed distance saves a register
                later_b = b_row + AHEAD_BYTES // sizeof(number)
            elif prefetches:
                later_b = opaque(b_row + tile.b_ahead)
            for v in range(vectors if prefetches else 0):
                if v * SIMD_BYTES % CACHE_LINE == 0:
                    prefetch(later_b + v * width)
            # Beside the sums, registers hold the tile's shorter side and one of the other.
            if rows < vectors:
                for row in range(rows):
                    left[row] = splat(a[row][at])
                for v in range(vectors):
                    right[v] = load(b_row + v * width)
                    for row in range(rows):
                        sums[row][v] = dot_add(left[row], right[v], sums[row][v], values)
            else:
                for v in range(vectors):
                    right[v] = load(b_row + v * width)
                for row in range(rows):
                    left[row] = splat(a[row][at])
                    for v in range(vectors):
                        sums[row][v] = dot_add(left[row], right[v], sums[row][v], values)

        # Written out, since a compiler that declined to unroll this would keep the sums in memory.
        store_row(tile, 0, sums[0], edge, vectors)
        if rows > 1:
            store_row(tile, 1, sums[1], edge, vectors)
        if rows > 2:
            store_row(tile, 2, sums[2], edge, vectors)
        if rows > 3:
            store_row(tile, 3, sums[3], edge, vectors)
        if rows > 4:
            store_row(tile, 4, sums[4], edge, vectors)
            store_row(tile, 5, sums[5], edge, vectors)
        if rows > 6:
            store_row(tile, 6, sums[6], edge, vectors)
            store_row(tile, 7, sums[7], edge, vectors)
        if not HAS_MASKED_STORES and tail < width:
            for row in range(tile.rows):
                store_part(
                    <number*>tile.c + tile.c_rows[row] + tile.columns - tail,
                    load(edge + row * width), tail,
                )
        advance(tile, sizeof(number))


cdef inline void advance(Tile* tile, Py_ssize_t size) noexcept nogil:
    """Move on to the next tile of the series."""
    tile.a += tile.series.a * size
    tile.b += tile.series.b * size
    tile.c += tile.series.c * size
    if tile.epilogue.bias:
        tile.epilogue.bias += tile.series.bias * size
    tile.a_ahead += tile.series.a_ahead
    tile.a_rows += tile.series.rows
    tile.c_rows += tile.series.rows


cdef inline void prefetch_sums(
    const Tile* tile, const number* like, int rows, int vectors
) noexcept nogil:
    """Fetch the tile's part of C, and of the residual, in the shadow of its arithmetic."""
    cdef const number* c
    cdef Py_ssize_t row, v
    for row in range(rows):
        c = <const number*>tile.c + tile.c_rows[row]
        for v in range(vectors):
            if v * SIMD_BYTES % CACHE_LINE == 0:
                prefetch(c + v * lanes(like))
                prefetch(<const char*>(c + v * lanes(like)) + tile.epilogue.residual)


cdef inline void store_row(
    const Tile* tile, int row, void* registers, number* edge, int vectors
) noexcept nogil:
    """Add C or the residual if the tile accumulates, apply the epilogue, and store.

    Without masked stores, a partial store is long code. Such a last vector goes to `edge`.
    """
    cdef Vec[number]* sums = <Vec[number]*>registers
    cdef number* c = <number*>tile.c + tile.c_rows[row]
    cdef const number* addend = <const number*>(<char*>c + tile.epilogue.residual)
    cdef const number* bias = <const number*>tile.epilogue.bias
    cdef Py_ssize_t width = lanes(c), last = vectors - 1, tail = tile.columns - last * width, v
    if tile.accumulate:
        for v in range(last):
            sums[v] = sums[v] + load(addend + v * width)
        sums[last] = sums[last] + load_up_to(addend + last * width, tail, c)
    if bias:
        bias += row * tile.epilogue.row_pitch
        if tile.epilogue.column_pitch:
            for v in range(last):
                sums[v] = add_bias(sums[v], bias + v * width, width, True)
            sums[last] = add_bias(sums[last], bias + last * width, tail, True)
        else:
            for v in range(vectors):
                sums[v] = add_bias(sums[v], bias, width, False)
    if tile.epilogue.bounds:
        for v in range(vectors):
            sums[v] = clip(sums[v], &tile.epilogue, c)
    for v in range(last):
        store(c + v * width, sums[v])
    if HAS_MASKED_STORES:
        store_up_to(c + last * width, sums[last], tail)
    else:
        store(c + last * width if tail == width else edge + row * width, sums[last])


cdef inline void multiply_rows(
    Tile* tile, const number* like, Addressing addressing, int values, int rows
) noexcept nogil:
    cdef Py_ssize_t width = lanes(like)
    if rows * 4 <= SUM_REGISTERS and tile.columns > 3 * width:
        multiply_shape(tile, like, addressing, values, rows, 4)
    elif rows * 3 <= SUM_REGISTERS and tile.columns > 2 * width:
        multiply_shape(tile, like, addressing, values, rows, 3)
    elif rows * 2 <= SUM_REGISTERS and tile.columns > width:
        multiply_shape(tile, like, addressing, values, rows, 2)
    else:
        multiply_shape(tile, like, addressing, values, rows, 1)


cdef inline void multiply_words(
    Tile* tile, const number* like, Addressing addressing, int values
) noexcept nogil:
    if tile.rows == 8:
        multiply_rows(tile, like, addressing, values, 8)
    elif tile.rows == 6:
        multiply_rows(tile, like, addressing, values, 6)
    elif tile.rows == 4:
        multiply_rows(tile, like, addressing, values, 4)
    elif tile.rows == 3:
        multiply_rows(tile, like, addressing, values, 3)
    elif tile.rows == 2:
        multiply_rows(tile, like, addressing, values, 2)
    else:
        multiply_rows(tile, like, addressing, values, 1)


cdef inline bint may_hold(const number* like, int values) noexcept nogil:
    """Whether this build has an instruction for such words. Other tiles are never compiled."""
    if number is int32_t:
        return SIMD_HAS_INT16_PAIRS if values == 2 else SIMD_MAY_HAVE_BYTE_QUADS
    elif number is float:
        return values == 2 and SIMD_MAY_HAVE_BFLOAT16_PAIRS
    else:
        return False


cdef inline void multiply_tile(
    const Tile* shared, const number* like, Addressing addressing
) noexcept nogil:
    """Expands to every shape of tile, so call it from one place for each kind of addressing."""
    cdef Tile tile = shared[0]  # a copy, which no store to C can alias
    if may_hold(like, 4) and addressing == STRIDED and tile.values == 4:
        multiply_words(&tile, like, addressing, 4)
    elif may_hold(like, 2) and tile.values == 2:
        multiply_words(&tile, like, addressing, 2)
    else:
        multiply_words(&tile, like, addressing, 1)
