# The micro-kernel of paired products. Each of its steps takes three steps of k: a pair, with two
# adds and a multiply-add, and a plain one. That keeps adders and multipliers equally busy.

from fastconv._core.dtypes cimport real
from fastconv._simd.pairs cimport splat_bits
from fastconv._simd.vec cimport (
    SIMD_BYTES,
    SIMD_REGISTERS,
    Vec,
    fma,
    lanes,
    load,
    prefetch_far,
    splat,
    store_part,
)

from .tile cimport HAS_MASKED_STORES, Tile, prefetch_sums, store_row

cdef enum:
    # Beside the sums, registers hold two rows of B, two values of A and two factors.
    PAIR_ROWS = 2 + SIMD_REGISTERS // 8
    PAIR_VECTORS = 1 + SIMD_REGISTERS // 16
    MOST_STEPS = 128
    THIRD = MOST_STEPS + 16  # from one third of a balanced row to the next, in other cache sets
    ROW_PITCH = 3 * THIRD
    GROUP_WORDS = PAIR_ROWS * ROW_PITCH
    EDGE_WORDS = PAIR_ROWS * SIMD_BYTES // 4

# What a `Tile` of balanced operands needs beside them. Its `k` counts steps of three.
ctypedef struct Pairing:
    const char* row_terms  # minus the sum of a0 a1, for each row
    const char* column_terms  # minus the sum of b0 b1
    const char* row_scales
    const char* ahead  # half a tile's rows of A, which are prefetched meanwhile
    Py_ssize_t ahead_stride


cdef inline void multiply_paired_shape(
    const Tile* tile, const Pairing* pairing, const real* like, int vectors
) noexcept nogil:
    cdef Vec[real] sums[PAIR_ROWS][PAIR_VECTORS]
    cdef Vec[real] b0[PAIR_VECTORS]
    cdef Vec[real] b1[PAIR_VECTORS]
    cdef Vec[real] a0, a1
    cdef const real* a = <const real*>tile.a
    cdef const real* b = <const real*>tile.b
    cdef const char* ahead = pairing.ahead
    cdef real edge_words[EDGE_WORDS]
    cdef real* edge = edge_words
    cdef Py_ssize_t width = lanes(like), tail = tile.columns - (vectors - 1) * width, _step, row, v
    for row in range(PAIR_ROWS):
        a0 = splat((<const real*>pairing.row_terms)[row])
        for v in range(vectors):
            sums[row][v] = a0 + load(<const real*>pairing.column_terms + v * width)
    prefetch_sums(tile, like, PAIR_ROWS, vectors)

    for _step in range(tile.k):
        for row in range(PAIR_ROWS // 2):
            prefetch_far(ahead + row * pairing.ahead_stride)
        for v in range(vectors):
            b0[v], b1[v] = load(b + v * width), load(b + (vectors + v) * width)
        for row in range(PAIR_ROWS):
            a0, a1 = splat_bits(a + row * ROW_PITCH), splat_bits(a + row * ROW_PITCH + THIRD)
            for v in range(vectors):
                sums[row][v] = fma(a0 + b1[v], a1 + b0[v], sums[row][v])
        for v in range(vectors):
            b0[v] = load(b + (2 * vectors + v) * width)
        for row in range(PAIR_ROWS):
            a0 = splat_bits(a + row * ROW_PITCH + 2 * THIRD)
            for v in range(vectors):
                sums[row][v] = fma(a0, b0[v], sums[row][v])
        a, b, ahead = a + 1, b + 3 * vectors * width, ahead + 3 * sizeof(real)

    # Written out, as in the plain tile, so that the sums stay in registers.
    finish_row(tile, pairing, 0, sums[0], edge, vectors)
    finish_row(tile, pairing, 1, sums[1], edge, vectors)
    finish_row(tile, pairing, 2, sums[2], edge, vectors)
    finish_row(tile, pairing, 3, sums[3], edge, vectors)
    if PAIR_ROWS > 4:
        finish_row(tile, pairing, PAIR_ROWS - 2, sums[PAIR_ROWS - 2], edge, vectors)
        finish_row(tile, pairing, PAIR_ROWS - 1, sums[PAIR_ROWS - 1], edge, vectors)
    if not HAS_MASKED_STORES and tail < width:
        for row in range(tile.rows):
            store_part(
                <real*>tile.c + tile.c_rows[row] + tile.columns - tail, load(edge + row * width),
                tail,
            )


cdef inline void finish_row(
    const Tile* tile, const Pairing* pairing, int row, void* registers, real* edge, int vectors
) noexcept nogil:
    cdef Vec[real]* sums = <Vec[real]*>registers
    cdef int v
    if row < tile.rows:
        for v in range(vectors):
            sums[v] = sums[v] * splat((<const real*>pairing.row_scales)[row])
        store_row(tile, row, registers, edge, vectors)


cdef inline void multiply_paired_tile(
    const Tile* tile, const Pairing* pairing, const real* like
) noexcept nogil:
    if PAIR_VECTORS > 2 and tile.columns > 2 * lanes(like):
        multiply_paired_shape(tile, pairing, like, PAIR_VECTORS)
    elif tile.columns > lanes(like):
        multiply_paired_shape(tile, pairing, like, 2)
    else:
        multiply_paired_shape(tile, pairing, like, 1)
