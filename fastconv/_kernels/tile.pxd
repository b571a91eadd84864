# The register tile behind every matrix product and convolution: a few rows by a few vectors of
# C = A B, summed in registers.
#
# A and B hold *words*. A word is one number, or `depth` narrow values for a dot product.

from libc.stdint cimport int32_t

from fastconv._core.dtypes cimport number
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
    load_part,
    opaque,
    splat,
    store,
    store_part,
    zeros,
)

cdef enum:
    MAX_ROWS = 8
    MAX_VECTORS = 4
    EDGE_WORDS = MAX_ROWS * SIMD_BYTES // 4
    SUM_REGISTERS = SIMD_REGISTERS * 3 // 4

# Where step k finds its operands. In a convolution one operand is the weights, with the bias
# stored just before step 0, and the other is pixels, found through a table of offsets.
cdef enum Walk:
    MATRICES        # a[row, k] times the vectors at b[k]
    PIXEL_LANES     # weight a[row, k] times the pixels at b[offsets[k]]
    CHANNEL_LANES   # pixel a[row, offsets[k]] times the weights at b[k]
    DEPTHWISE       # each lane is a channel of its own, in conv_slide.pxi

# Every distance counts words.
ctypedef struct Tile:
    Py_ssize_t rows  # 1, 2, 3, 4, 6 or 8: see `rows_to_take`
    Py_ssize_t columns  # only MATRICES leaves the rest of a last vector of C untouched
    Py_ssize_t steps
    int depth
    bint accumulate  # add to C, and leave out the bias
    const void* a
    const Py_ssize_t* a_rows
    const void* b
    Py_ssize_t b_step
    const Py_ssize_t* offsets
    void* c
    const Py_ssize_t* c_rows
    # A run of like tiles, so that short sums do not pay for a call each.
    Py_ssize_t repeats, a_next, b_next, c_next


cdef inline Py_ssize_t rows_to_take(Py_ssize_t left, Py_ssize_t most) noexcept nogil:
    """The height of the next tile. A lone last row would leave the multiply-add units idle."""
    if left == most + 1 or left == 5 or left == 7:
        return min(most, (left + 1) // 2, 4)
    return min(left, most)


cdef inline Py_ssize_t rows_that_fit(Py_ssize_t vectors) noexcept nogil:
    return min(<Py_ssize_t>MAX_ROWS, SUM_REGISTERS // vectors)


cdef inline void multiply_shape(
    const Tile* tile, const number* like, Walk walk, int depth, int rows, int vectors
) noexcept nogil:
    """The arguments after `like` are constants, so loops unroll and sums stay in registers."""
    cdef Vec[number] sums[MAX_ROWS][MAX_VECTORS]
    cdef Vec[number] right[MAX_VECTORS]
    cdef number edge[EDGE_WORDS]
    cdef Vec[number] left[MAX_ROWS]
    cdef const number* a[MAX_ROWS]
    cdef const number* b
    cdef const number* b_row
    cdef number* c
    cdef Py_ssize_t width = lanes(like), last = vectors - 1, tail = tile.columns - last * width
    cdef Py_ssize_t repeat, k, at, row, v

    for repeat in range(tile.repeats):
        b = <const number*>tile.b + repeat * tile.b_next
        for row in range(rows):
            a[row] = <const number*>tile.a + repeat * tile.a_next + tile.a_rows[row]
            for v in range(vectors):
                sums[row][v] = zeros(like)
        if walk != MATRICES and not tile.accumulate:
            for row in range(rows):
                for v in range(vectors):
                    if walk == PIXEL_LANES:
                        sums[row][v] = splat((a[row] - 1)[0])
                    else:
                        sums[row][v] = load(b - tile.b_step + v * width)

        for k in range(tile.steps):
            b_row = opaque(b + tile.offsets[k]) if walk == PIXEL_LANES else b + k * tile.b_step
            at = tile.offsets[k] if walk == CHANNEL_LANES else k
            # Beside the sums, registers hold the tile's shorter side and one of the other.
            if rows < vectors:
                for row in range(rows):
                    left[row] = splat(a[row][at])
                for v in range(vectors):
                    right[v] = load(b_row + v * width)
                    for row in range(rows):
                        sums[row][v] = dot_add(left[row], right[v], sums[row][v], depth)
            else:
                for v in range(vectors):
                    right[v] = load(b_row + v * width)
                for row in range(rows):
                    left[row] = splat(a[row][at])
                    for v in range(vectors):
                        sums[row][v] = dot_add(left[row], right[v], sums[row][v], depth)

        c = <number*>tile.c + repeat * tile.c_next
        if walk != MATRICES or tail == width:
            if tile.accumulate:
                for row in range(rows):
                    for v in range(vectors):
                        sums[row][v] = sums[row][v] + load(c + tile.c_rows[row] + v * width)
            for row in range(rows):
                for v in range(vectors):
                    store(c + tile.c_rows[row] + v * width, sums[row][v])
        else:
            for row in range(rows):
                store(&edge[row * width], sums[row][last])
                for v in range(last):
                    if tile.accumulate:
                        sums[row][v] = sums[row][v] + load(c + tile.c_rows[row] + v * width)
                    store(c + tile.c_rows[row] + v * width, sums[row][v])
            store_edge(tile, c + last * width, &edge[0], tail)


cdef inline void store_edge(
    const Tile* tile, number* c, const number* edge, Py_ssize_t columns
) noexcept nogil:
    cdef Py_ssize_t row
    cdef Vec[number] total
    for row in range(tile.rows):
        total = load(edge + row * lanes(c))
        if tile.accumulate:
            total = total + load_part(c + tile.c_rows[row], columns)
        store_part(c + tile.c_rows[row], total, columns)


cdef inline void multiply_rows(
    const Tile* tile, const number* like, Walk walk, int depth, int rows
) noexcept nogil:
    cdef Py_ssize_t width = lanes(like)
    if rows * 4 <= SUM_REGISTERS and tile.columns > 3 * width:
        multiply_shape(tile, like, walk, depth, rows, 4)
    elif rows * 3 <= SUM_REGISTERS and tile.columns > 2 * width:
        multiply_shape(tile, like, walk, depth, rows, 3)
    elif rows * 2 <= SUM_REGISTERS and tile.columns > width:
        multiply_shape(tile, like, walk, depth, rows, 2)
    else:
        multiply_shape(tile, like, walk, depth, rows, 1)


cdef inline void multiply_words(
    const Tile* tile, const number* like, Walk walk, int depth
) noexcept nogil:
    if tile.rows == 8:
        multiply_rows(tile, like, walk, depth, 8)
    elif tile.rows == 6:
        multiply_rows(tile, like, walk, depth, 6)
    elif tile.rows == 4:
        multiply_rows(tile, like, walk, depth, 4)
    elif tile.rows == 3:
        multiply_rows(tile, like, walk, depth, 3)
    elif tile.rows == 2:
        multiply_rows(tile, like, walk, depth, 2)
    else:
        multiply_rows(tile, like, walk, depth, 1)


cdef inline bint may_have_depth(const number* like, int depth) noexcept nogil:
    """Whether this build has an instruction for such words. Other tiles are never compiled."""
    if number is int32_t:
        return SIMD_HAS_INT16_PAIRS if depth == 2 else SIMD_MAY_HAVE_BYTE_QUADS
    elif number is float:
        return depth == 2 and SIMD_MAY_HAVE_BFLOAT16_PAIRS
    else:
        return False


cdef inline void multiply_tile(const Tile* shared, const number* like, Walk walk) noexcept nogil:
    """Expands to every shape of tile, so call it from one place for each walk."""
    cdef Tile tile = shared[0]  # a copy that no store to C can alias
    if may_have_depth(like, 4) and tile.depth == 4:
        multiply_words(&tile, like, walk, 4)
    elif may_have_depth(like, 2) and tile.depth == 2:
        multiply_words(&tile, like, walk, 2)
    else:
        multiply_words(&tile, like, walk, 1)
