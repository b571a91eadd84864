# Copies that reorder words of 4 or 8 bytes: subsampling, interleaving and transposing.
#
# Their addresses need no alignment, so words move as bytes.

from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from fastconv._simd.convert cimport store_up_to
from fastconv._simd.shuffle cimport (
    even_lanes,
    odd_lanes,
    transpose,
    unzip_three,
    zip_high,
    zip_low,
    zip_three,
)
from fastconv._simd.vec cimport (
    SIMD_BYTES,
    Vec,
    bit_cast,
    lanes,
    load,
    load_part,
    prefetch_far,
    splat,
    zeros,
)

from .rectangle cimport AHEAD_BYTES, Rectangle, Side

cdef enum:
    MAX_LANES = SIMD_BYTES // 4

# Elements that are wide enough to transpose. Only their size matters.
ctypedef fused word:
    float
    double


cdef inline Vec[word] load_words(
    const char* source, Py_ssize_t count, const word* like
) noexcept nogil:
    """Load a vector, or the first `count` words of one."""
    cdef const uint8_t* start = <const uint8_t*>source
    if count >= lanes(like):
        return bit_cast(load(start), like)
    return load_part(<const word*>start, count)


cdef inline void store_words(char* target, Vec[word] words, Py_ssize_t count) noexcept nogil:
    store_up_to(<uint8_t*>target, bit_cast(words, <uint8_t*>target), count * sizeof(word))


cdef inline void subsample(
    word* target, const char* source, const Rectangle* rectangle
) noexcept nogil:
    """Fill rows from every other word, or from one word each."""
    cdef const word* like = NULL
    cdef Side rows = rectangle.rows, columns = rectangle.columns
    cdef Py_ssize_t width = lanes(like), count = min(columns.extent, width), row, x
    cdef Py_ssize_t last = (columns.extent - count) * sizeof(word)
    cdef const char* start
    cdef char* to
    cdef Vec[word] words, more = zeros(like)
    cdef word value
    for row in range(rows.extent):
        start, to = source + row * rows.source, <char*>target + row * rows.target
        if columns.source == 0:
            memcpy(&value, start, sizeof(word))
            words = repeat_bits(value)
            for x from 0 <= x < last by SIMD_BYTES:
                store_words(to + x, words, width)
        else:
            for x from 0 <= x < last by SIMD_BYTES:
                words = load_words(start + 2 * x, width, like)
                words = even_lanes(words, load_words(start + 2 * x + SIMD_BYTES, width, like))
                store_words(to + x, words, width)
            if 2 * count > width:
                more = load_words(start + 2 * last + SIMD_BYTES, 2 * count - 1 - width, like)
            words = even_lanes(load_words(start + 2 * last, 2 * count - 1, like), more)
        store_words(to + last, words, count)


cdef inline Vec[word] repeat_bits(word value) noexcept nogil:
    """Like `splat`, but by no float arithmetic, which could change a NaN's bits."""
    if word is float:
        return bit_cast(splat((<uint32_t*>&value)[0]), &value)
    else:
        return bit_cast(splat((<uint64_t*>&value)[0]), &value)


cdef inline void interleave_ways(
    char* target, const char* source, Py_ssize_t pitch, Py_ssize_t length, Py_ssize_t count,
    int ways, const word* like,
) noexcept nogil:
    """Deal `ways` rows, a constant 2, 3, 4 or 8, into one, `count` words of each at a time."""
    cdef Vec[word] parts[8]
    cdef Vec[word] zipped[8]
    cdef Py_ssize_t width = lanes(like), x, way, _round
    for x from 0 <= x < length by count:
        x = min(x, length - count)
        for way in range(ways):
            parts[way] = load_words(source + way * pitch + x * sizeof(word), count, like)
        if ways == 3:
            zip_three(parts, like)
        for _round in range(0 if ways == 3 else 1 + ways // 4):  # log2(ways)
            for way in range(ways // 2):
                zipped[2 * way] = zip_low(parts[way], parts[way + ways // 2])
                zipped[2 * way + 1] = zip_high(parts[way], parts[way + ways // 2])
            for way in range(ways):
                parts[way] = zipped[way]
        for way in range(ways):
            if count * ways > way * width:
                store_words(
                    target + (x * ways + way * width) * sizeof(word), parts[way],
                    count * ways - way * width,
                )
                prefetch_far(target + (x * ways + way * width) * sizeof(word) + AHEAD_BYTES)


cdef inline void interleave_rows(
    char* target, const char* source, Py_ssize_t pitch, Py_ssize_t length, int ways,
    const word* like,
) noexcept nogil:
    if length >= lanes(like):
        interleave_ways(target, source, pitch, length, lanes(like), ways, like)
    else:
        interleave_ways(target, source, pitch, length, length, ways, like)


cdef inline void interleave(
    word* target, const char* source, const Rectangle* rectangle
) noexcept nogil:
    cdef const word* like = NULL
    cdef Py_ssize_t pitch = rectangle.columns.source, length = rectangle.rows.extent
    if rectangle.columns.extent == 2:
        interleave_rows(<char*>target, source, pitch, length, 2, like)
    elif rectangle.columns.extent == 3:
        interleave_rows(<char*>target, source, pitch, length, 3, like)
    elif rectangle.columns.extent == 4:
        interleave_rows(<char*>target, source, pitch, length, 4, like)
    else:
        interleave_rows(<char*>target, source, pitch, length, 8, like)


cdef inline void deinterleave_ways(
    char* target, Py_ssize_t pitch, const char* source, Py_ssize_t length, Py_ssize_t count,
    int ways, const word* like,
) noexcept nogil:
    """Deal one row into a constant 2, 3 or 4, `count` words of each at a time."""
    cdef Vec[word] parts[4]
    cdef Vec[word] low, high
    cdef Py_ssize_t width = lanes(like), x, way, _round
    for x from 0 <= x < length by count:
        x = min(x, length - count)
        for way in range(ways):
            parts[way] = load_words(
                source + (x * ways + way * width) * sizeof(word),
                max(count * ways - way * width, 0), like,
            )
        if ways == 2:
            parts[0], parts[1] = even_lanes(parts[0], parts[1]), odd_lanes(parts[0], parts[1])
        if ways == 3:
            unzip_three(parts, like)
        for _round in range(2 if ways == 4 else 0):
            low, high = odd_lanes(parts[0], parts[1]), odd_lanes(parts[2], parts[3])
            parts[0] = even_lanes(parts[0], parts[1])
            parts[1] = even_lanes(parts[2], parts[3])
            parts[2], parts[3] = low, high
        for way in range(ways):
            store_words(target + way * pitch + x * sizeof(word), parts[way], count)


cdef inline void deinterleave_row(
    char* target, Py_ssize_t pitch, const char* source, Py_ssize_t length, int ways,
    const word* like,
) noexcept nogil:
    if length >= lanes(like):
        deinterleave_ways(target, pitch, source, length, lanes(like), ways, like)
    else:
        deinterleave_ways(target, pitch, source, length, length, ways, like)


cdef inline void deinterleave(
    word* target, const char* source, const Rectangle* rectangle
) noexcept nogil:
    cdef const word* like = NULL
    cdef Py_ssize_t pitch = rectangle.rows.target, length = rectangle.columns.extent
    if rectangle.rows.extent == 2:
        deinterleave_row(<char*>target, pitch, source, length, 2, like)
    elif rectangle.rows.extent == 3:
        deinterleave_row(<char*>target, pitch, source, length, 3, like)
    else:
        deinterleave_row(<char*>target, pitch, source, length, 4, like)


cdef inline void transposed(
    word* target, const char* source, const Rectangle* rectangle
) noexcept nogil:
    cdef const word* like = NULL
    cdef Side rows = rectangle.rows, columns = rectangle.columns
    cdef Py_ssize_t width = lanes(like), row, column
    # The inner loop follows the array's rows, since the buffer is in the cache.
    if rectangle.reading:
        for column from 0 <= column < columns.extent by width:
            for row from 0 <= row < rows.extent by width:
                transpose_square(<char*>target, source, rows, columns, row, column, True, like)
    else:
        for row from 0 <= row < rows.extent by width:
            for column from 0 <= column < columns.extent by width:
                transpose_square(<char*>target, source, rows, columns, row, column, False, like)


cdef inline void transpose_square(
    char* target, const char* source, Side rows, Side columns, Py_ssize_t row, Py_ssize_t column,
    bint reading, const word* like,
) noexcept nogil:
    """Also prefetch the array's part of the square that is due one row of squares later."""
    cdef Vec[word] square[MAX_LANES]
    cdef Py_ssize_t width = lanes(like), i
    cdef Py_ssize_t high = min(rows.extent, width), wide = min(columns.extent, width)
    # A last square overlaps the one before it.
    row, column = min(row, rows.extent - high), min(column, columns.extent - wide)
    source += row * sizeof(word) + column * columns.source
    target += row * rows.target + column * sizeof(word)
    for i in range(width):
        if reading:
            prefetch_far(source + (width + i) * columns.source)
        else:
            prefetch_far(target + (width + i) * rows.target)
    if high == width:
        for i in range(width):
            square[i] = load_words(source + min(i, wide - 1) * columns.source, width, like)
    else:
        for i in range(width):
            square[i] = load_words(source + min(i, wide - 1) * columns.source, high, like)
    transpose(square, like)
    if wide == width:
        for i in range(width):
            if i < high:
                store_words(target + i * rows.target, square[i], width)
    else:
        for i in range(width):
            if i < high:
                store_words(target + i * rows.target, square[i], wide)
