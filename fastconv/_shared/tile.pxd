# The micro-kernel behind every matrix product and dense convolution: a tile of C = A B, of up to
# MR rows by a few vectors, summed in registers.

from libc.stdint cimport int32_t

from fastconv._core.dtypes cimport number
from fastconv._simd.convert cimport load_up_to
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
    splat,
    store,
    store_part,
    zeros,
)

from .epilogue cimport Epilogue, add_bias, clip
from .registers cimport MAX_MR, MAX_VECTORS

cdef enum:
    SUM_REGISTERS = SIMD_REGISTERS * 3 // 4  # the rest hold operands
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

# Every distance counts words.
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
    const Py_ssize_t* offsets
    Epilogue epilogue
    Series series


cdef inline void multiply_shape(
    const Tile* tile, const number* like, Addressing addressing, int values, int rows, int vectors
) noexcept nogil:
    """The arguments after `like` are constants, so loops unroll and sums stay in registers."""
    cdef Vec[number] sums[MAX_MR][MAX_VECTORS]
    cdef Vec[number] left[MAX_MR]
    cdef Vec[number] right[MAX_VECTORS]
    cdef const number* a[MAX_MR]
    cdef const number* b
    cdef const number* b_row
    cdef Py_ssize_t width = lanes(like), turn, k, at, row, v

    for turn in range(tile.series.count):
        b = <const number*>tile.b + turn * tile.series.b
        for row in range(rows):
            a[row] = <const number*>tile.a + turn * tile.series.a
            a[row] += tile.a_rows[turn * tile.series.rows + row]
            for v in range(vectors):
                sums[row][v] = zeros(like)

        for k in range(tile.k):
            b_row = opaque(b + tile.offsets[k]) if addressing == INDEXED_B else b + k * tile.b_pitch
            at = tile.offsets[k] if addressing == INDEXED_A else k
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

        store_sums(tile, turn, sums, like, rows, vectors)


cdef inline void store_sums(
    const Tile* tile, Py_ssize_t turn, void* registers, const number* like, int rows, int vectors
) noexcept nogil:
    """Add C if the tile accumulates, apply the epilogue, and store."""
    cdef Vec[number]* sums = <Vec[number]*>registers
    cdef number* c = <number*>tile.c + turn * tile.series.c
    cdef const Py_ssize_t* c_rows = tile.c_rows + turn * tile.series.rows
    cdef const number* bias = <const number*>tile.epilogue.bias
    cdef Py_ssize_t width = lanes(like), last = vectors - 1, tail = tile.columns - last * width
    cdef Py_ssize_t row, v, i, count
    cdef number edge[EDGE_WORDS]
    if tile.accumulate:
        for row in range(rows):
            for v in range(vectors):
                i, count = row * MAX_VECTORS + v, tail if v == last else width
                sums[i] = sums[i] + load_up_to(c + c_rows[row] + v * width, count, like)
    if bias:
        bias += turn * tile.series.bias
        for row in range(rows):
            if tile.epilogue.column_pitch:
                for v in range(vectors):
                    i, count = row * MAX_VECTORS + v, tail if v == last else width
                    sums[i] = add_bias(sums[i], bias + v * width, count, True)
            else:
                for v in range(vectors):
                    i = row * MAX_VECTORS + v
                    sums[i] = add_bias(sums[i], bias, width, False)
            bias += tile.epilogue.row_pitch
    if tile.epilogue.bounds:
        for row in range(rows):
            for v in range(vectors):
                i = row * MAX_VECTORS + v
                sums[i] = clip(sums[i], &tile.epilogue, like)

    for row in range(rows):
        for v in range(last):
            store(c + c_rows[row] + v * width, sums[row * MAX_VECTORS + v])
        store(
            c + c_rows[row] + last * width if tail == width else &edge[row * width],
            sums[row * MAX_VECTORS + last],
        )
    if tail < width:  # a loop that is not unrolled, since a partial store is long code
        for row in range(tile.rows):
            store_part(c + c_rows[row] + last * width, load(&edge[row * width]), tail)


cdef inline void multiply_rows(
    const Tile* tile, const number* like, Addressing addressing, int values, int rows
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
    const Tile* tile, const number* like, Addressing addressing, int values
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
    if may_hold(like, 4) and tile.values == 4:
        multiply_words(&tile, like, addressing, 4)
    elif may_hold(like, 2) and tile.values == 2:
        multiply_words(&tile, like, addressing, 2)
    else:
        multiply_words(&tile, like, addressing, 1)
