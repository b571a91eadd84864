"""The GEMM driver: C = epilogue(C + A B), a tile at a time, for operands that are in the cache.

             NR
          +------+------+         Callers cut a problem into blocks, and pack what does not lie
       k  |  B   |      |         well. This is the loop around the micro-kernel, for one block.
          +------+------+
    +---+ +------+------+         B is read in whole vectors, so it must be readable up to the
 MR | A | | tile |      |         next multiple of the lanes. With k = 0 only the epilogue is
    +---+ +------+------+         applied.
"""

from libc.stdint cimport int32_t, int64_t

from fastconv._core cimport dtypes
from fastconv._core.dtypes cimport TypeCode, number, real
from fastconv._simd.dot cimport SIMD_HAS_INT16_PAIRS
from fastconv._simd.vec cimport SIMD_BYTES

from .registers cimport MAX_MR, mr_for
from .sizes cimport ceil_div, magnitude
from .tile cimport (
    AHEAD_BYTES, INDEXED_A, INDEXED_B, STRIDED, SUM_REGISTERS, Series, Tile, multiply_tile
)
from .word cimport skip

cdef enum:
    FEW_TILES = 4
    AHEAD_ROWS = 8  # of B, at least. The hardware follows a walk down its rows poorly

ctypedef void (*MicroKernel)(const Tile* tile, const void* like) noexcept nogil

HAS_INT16_PAIRS = bool(SIMD_HAS_INT16_PAIRS)


cdef Word word_of(int type_code, int values) noexcept nogil:
    cdef int size = 8 if type_code in (dtypes.DOUBLE, dtypes.INT64) else 4
    return Word(<TypeCode>type_code, size, SIMD_BYTES // size, SUM_REGISTERS, values)


cdef void multiply(const Gemm* gemm) noexcept nogil:
    if gemm.m == 0 or gemm.n == 0:
        return
    cdef MicroKernel kernel = micro_kernel(gemm)
    cdef Py_ssize_t a_rows[MAX_MR]
    cdef Py_ssize_t c_rows[MAX_MR]
    cdef Py_ssize_t mr = mr_for(min(gemm.nr, gemm.n), gemm.word), item, i
    cdef Tile tile
    for i in range(MAX_MR):
        a_rows[i], c_rows[i] = i * gemm.a.row_pitch, i * gemm.c.row_pitch
    tile.a_rows, tile.c_rows, tile.b_pitch = a_rows, c_rows, gemm.b.row_pitch
    tile.offsets = gemm.a.offsets if gemm.a.offsets else gemm.b.offsets
    tile.k, tile.values, tile.accumulate = gemm.k, gemm.word.values, gemm.accumulate
    tile.epilogue = gemm.epilogue
    tile.b_ahead = gemm.b.row_pitch * max(
        <Py_ssize_t>AHEAD_ROWS, AHEAD_BYTES // max(magnitude(gemm.b.row_pitch) * gemm.word.size, 1)
    )

    if gemm.items > 1 and gemm.n <= gemm.nr and gemm.m <= FEW_TILES * mr:
        along_items(gemm, kernel, &tile, mr)
        return
    for item in range(gemm.items):
        if gemm.n <= gemm.nr or (gemm.b.offsets and gemm.reuses_b and gemm.m > mr):
            down_panels(gemm, kernel, &tile, mr, item)
        else:
            across_rows(gemm, kernel, &tile, mr, item)


cdef inline Py_ssize_t rows_to_take(Py_ssize_t left, Py_ssize_t mr) noexcept nogil:
    """The height of the next tile. A lone last row would leave the multiply-add units idle."""
    if left == mr + 1 or left == 5 or left == 7:
        return min(mr, (left + 1) // 2, 4)
    return min(left, mr)


cdef inline void place(
    Tile* tile, const Gemm* gemm, Py_ssize_t item, Py_ssize_t row, Py_ssize_t column
) noexcept nogil:
    """Point a tile at its first row and column."""
    cdef const Epilogue* epilogue = &gemm.epilogue
    cdef Py_ssize_t panel = column // gemm.nr if column else 0
    tile.columns = min(gemm.nr, gemm.n - column)
    tile.a = skip(gemm.a.data, item * gemm.a.item_pitch + row * gemm.a.row_pitch, gemm.word)
    tile.b = skip(gemm.b.data, item * gemm.b.item_pitch + panel * gemm.b.panel_pitch, gemm.word)
    tile.c = skip(gemm.c.data, item * gemm.c.item_pitch + row * gemm.c.row_pitch, gemm.word)
    tile.c = skip(tile.c, column, gemm.word)
    if gemm.a.rows:
        tile.a_rows, tile.c_rows = gemm.a.rows + row, gemm.c.rows + row
    if epilogue.bias:
        tile.epilogue.bias = skip(
            epilogue.bias,
            item * epilogue.item_pitch + row * epilogue.row_pitch + column * epilogue.column_pitch,
            gemm.word,
        )


cdef inline void aim_prefetch(Tile* tile, const Gemm* gemm, Py_ssize_t turns) noexcept nogil:
    """Let so many tiles of the same rows fetch A for the rows after next.

    The hardware does not follow a few short rows at once. Rows that lie close are fetched in one
    walk, and others one in each turn.
    """
    cdef Py_ssize_t size = gemm.word.size
    cdef Py_ssize_t pitch = (tile.a_rows[tile.rows > 1] - tile.a_rows[0]) * size
    tile.a_ahead, tile.a_ahead_step, tile.series.a_ahead = 2 * tile.rows * pitch, size, pitch
    if 0 < 2 * pitch <= 3 * gemm.k * size:
        tile.a_ahead_step = ceil_div(tile.rows * pitch, turns * gemm.k)
        tile.series.a_ahead = tile.a_ahead_step * gemm.k
    if turns == 1:
        tile.series.a_ahead = 0


cdef void along_items(
    const Gemm* gemm, MicroKernel kernel, Tile* tile, Py_ssize_t mr
) noexcept nogil:
    """For small matrices: each call does the same tile of every item."""
    cdef Py_ssize_t row = 0
    tile.series = Series(
        gemm.items, gemm.a.item_pitch, gemm.b.item_pitch, gemm.c.item_pitch,
        gemm.epilogue.item_pitch, 0, 0,
    )
    tile.a_ahead, tile.a_ahead_step = 2 * gemm.a.item_pitch * gemm.word.size, mr * gemm.word.size
    while row < gemm.m:
        tile.rows = rows_to_take(gemm.m - row, mr)
        place(tile, gemm, 0, row, 0)
        kernel(tile, NULL)
        row += tile.rows


cdef void down_panels(
    const Gemm* gemm, MicroKernel kernel, Tile* tile, Py_ssize_t mr, Py_ssize_t item
) noexcept nogil:
    """Each panel of B meets all rows of A in turn."""
    cdef Py_ssize_t column, row, rows
    for column from 0 <= column < gemm.n by gemm.nr:
        row = 0
        while row < gemm.m:
            rows = tile.rows = rows_to_take(gemm.m - row, mr)
            tile.series = Series(
                (gemm.m - row) // rows, rows * gemm.a.row_pitch, 0, rows * gemm.c.row_pitch,
                rows * gemm.epilogue.row_pitch, rows if gemm.a.rows else 0, 0,
            )
            if tile.series.count > 1 and (gemm.m - row) % rows == 1:
                tile.series.count -= 1
            place(tile, gemm, item, row, column)
            aim_prefetch(tile, gemm, 1)
            kernel(tile, NULL)
            row += tile.series.count * rows


cdef void across_rows(
    const Gemm* gemm, MicroKernel kernel, Tile* tile, Py_ssize_t mr, Py_ssize_t item
) noexcept nogil:
    """Each few rows of A meet all panels of B in turn."""
    cdef Py_ssize_t nr = gemm.nr, whole = gemm.n // nr, row = 0
    tile.series = Series(0, 0, gemm.b.panel_pitch, nr, nr * gemm.epilogue.column_pitch, 0, 0)
    while row < gemm.m:
        tile.rows, tile.series.count = rows_to_take(gemm.m - row, mr), whole
        place(tile, gemm, item, row, 0)
        aim_prefetch(tile, gemm, whole)
        kernel(tile, NULL)
        if whole * nr < gemm.n:
            tile.series.count = 1
            place(tile, gemm, item, row, whole * nr)
            kernel(tile, NULL)
        row += tile.rows


cdef MicroKernel micro_kernel(const Gemm* gemm) noexcept nogil:
    cdef bint single = gemm.word.code == dtypes.FLOAT
    if gemm.word.code == dtypes.INT32:
        return <MicroKernel>indexed_a[int32_t] if gemm.a.offsets else <MicroKernel>strided[int32_t]
    if gemm.word.code == dtypes.INT64:
        return <MicroKernel>indexed_a[int64_t] if gemm.a.offsets else <MicroKernel>strided[int64_t]
    if gemm.a.offsets:
        return <MicroKernel>indexed_a[float] if single else <MicroKernel>indexed_a[double]
    if gemm.b.offsets:
        return <MicroKernel>indexed_b[float] if single else <MicroKernel>indexed_b[double]
    return <MicroKernel>strided[float] if single else <MicroKernel>strided[double]


cdef void strided(const Tile* tile, const number* like) noexcept nogil:
    multiply_tile(tile, like, STRIDED)


cdef void indexed_a(const Tile* tile, const number* like) noexcept nogil:
    multiply_tile(tile, like, INDEXED_A)


cdef void indexed_b(const Tile* tile, const real* like) noexcept nogil:
    multiply_tile(tile, like, INDEXED_B)
