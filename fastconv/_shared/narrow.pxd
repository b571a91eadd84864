# Copies that reorder elements of 1 or 2 bytes, or pixels of a few floats, in pieces of 16 bytes.

from libc.stdint cimport uint8_t, uint16_t, uint32_t

from fastconv._simd.convert cimport store_up_to
from fastconv._simd.lanes cimport load_runs, zip_runs_high, zip_runs_low
from fastconv._simd.narrow cimport deal_pieces, transpose_pieces
from fastconv._simd.vec cimport SIMD_BYTES, Vec, bit_cast, lanes, opaque, prefetch_far

from .box cimport Axis, Box
from .rectangle cimport Rectangle, Side
from .sizes cimport CACHE_LINE

cdef enum:
    PIECE_BYTES = 16
    PIECES = SIMD_BYTES // PIECE_BYTES

ctypedef fused element:
    uint8_t
    uint16_t

ctypedef fused lane:
    uint8_t
    uint16_t
    uint32_t


cdef inline Axis take_pixel_axis(Box* box, Py_ssize_t size) noexcept nogil:
    """Remove and return the axis that continues a short second one in the buffer, if there is one.

    Together, a photo's channels and columns are long enough to be the side of a square.
    """
    cdef Axis row = box.axes[0], channels = box.axes[1], pixels
    cdef int i, later
    if row.stride == size and channels.pitch == 1 and (
        channels.extent * size < PIECE_BYTES <= row.extent * size
    ):
        for i in range(2, box.rank):
            pixels = box.axes[i]
            if pixels.pitch == channels.extent and pixels.extent * size >= PIECE_BYTES:
                box.rank -= 1
                for later in range(i, box.rank):
                    box.axes[later] = box.axes[later + 1]
                return pixels
    return Axis(1, 0, 0)


cdef inline void transpose_narrow(
    element* target, const char* source, const Rectangle* rectangle
) noexcept nogil:
    """Transpose squares. The side that is contiguous in the buffer may span several pixels."""
    cdef bint reading = rectangle.reading
    cdef Side along = rectangle.rows if reading else rectangle.columns  # contiguous in the array
    cdef Side across = rectangle.columns if reading else rectangle.rows
    cdef Py_ssize_t size = sizeof(element), width = PIECE_BYTES // size, first, x, i, pixel, channel
    cdef Py_ssize_t stride = across.source if reading else across.target
    cdef Py_ssize_t pitch = along.target if reading else along.source
    cdef Py_ssize_t length = across.extent * rectangle.pixels
    cdef Py_ssize_t ahead = PIECE_BYTES * (rectangle.pixel_stride or stride)
    cdef Py_ssize_t in_array[PIECE_BYTES]
    cdef Py_ssize_t in_buffer[PIECE_BYTES]
    cdef char* array = <char*>source if reading else <char*>target
    cdef char* buffer = <char*>target if reading else <char*>source
    cdef char* square
    for i in range(width):
        in_buffer[i] = i * pitch
    for first from 0 <= first < length by width:
        first = min(first, length - width)
        pixel, channel = first // across.extent, first % across.extent
        for i in range(width):
            in_array[i] = pixel * rectangle.pixel_stride + channel * stride
            channel += 1
            if channel == across.extent:
                pixel, channel = pixel + 1, 0
        for x from 0 <= x < along.extent by width:
            for i in range(width if x * size % CACHE_LINE == 0 else 0):
                prefetch_far(array + in_array[i] + x * size + ahead)
            x = min(x, along.extent - width)
            square = buffer + x * pitch + first * size
            if reading:
                transpose_pieces(square, in_buffer, array + x * size, in_array, target)
            else:
                transpose_pieces(array + x * size, in_array, square, in_buffer, target)


cdef inline void write_transposed(
    lane* target, const char* source, const Rectangle* rectangle
) noexcept nogil:
    """Store whole vectors to the array. Each takes one element from as many rows of the buffer."""
    cdef Side along = rectangle.columns, across = rectangle.rows
    cdef int step = PIECE_BYTES // sizeof(lane), i
    cdef Py_ssize_t size = sizeof(lane), first, x
    cdef Py_ssize_t count = min(along.extent - along.extent % step, lanes(target))
    cdef Py_ssize_t length = across.extent * rectangle.pixels, pixel, channel
    cdef Py_ssize_t ahead = PIECE_BYTES * (rectangle.pixel_stride or across.target)
    cdef Py_ssize_t pieces[PIECES]
    cdef const char* row
    cdef char* rows[PIECE_BYTES]
    cdef Vec[lane] square[PIECE_BYTES]
    for i in range(PIECES):
        pieces[i] = min(i * step, count - step) * along.source
    for first from 0 <= first < length by step:
        first = min(first, length - step)
        pixel, channel = first // across.extent, first % across.extent
        for i in range(step):
            rows[i] = <char*>target + pixel * rectangle.pixel_stride + channel * across.target
            channel += 1
            if channel == across.extent:
                pixel, channel = pixel + 1, 0
        for x from 0 <= x < along.extent by count:
            x = min(x, along.extent - count)
            row = source + x * along.source + first * size
            for i in range(step):
                square[i] = bit_cast(load_runs(row, pieces, 1), target)
                row = opaque(row + along.source)
            transpose_runs(square, target)
            for i in range(step):
                prefetch_far(rows[i] + x * size + ahead)
                store_up_to(
                    <uint8_t*>rows[i] + x * size, bit_cast(square[i], <uint8_t*>NULL), count * size
                )


cdef inline void transpose_runs(void* square, const lane* like) noexcept nogil:
    """Transpose the squares that a few vectors hold side by side, one in each piece."""
    cdef Vec[lane]* rows = <Vec[lane]*>square
    cdef Vec[lane] zipped[PIECE_BYTES]
    cdef int half = PIECE_BYTES // sizeof(lane) // 2, i, _round
    for _round in range(4 - <int>sizeof(lane) // 2):  # log2 of a square's side
        for i in range(half):
            zipped[2 * i] = zip_runs_low(rows[i], rows[i + half])
            zipped[2 * i + 1] = zip_runs_high(rows[i], rows[i + half])
        for i in range(2 * half):
            rows[i] = zipped[i]


cdef inline void deal_narrow(
    element* target, const char* source, const Rectangle* rectangle
) noexcept nogil:
    """Deal 2, 3 or 4 rows into one, or one row into so many."""
    cdef Side rows = rectangle.rows, columns = rectangle.columns
    cdef bint together = columns.extent < rows.extent
    cdef int ways = columns.extent if together else rows.extent
    cdef Py_ssize_t size = max(rows.extent, columns.extent) * sizeof(element), x
    for x from 0 <= x < size by PIECE_BYTES:
        x = min(x, size - PIECE_BYTES)
        if together:
            deal_pieces(<char*>target + x * ways, source + x, columns.source, ways, True, target)
        else:
            deal_pieces(<char*>target + x, source + x * ways, rows.target, ways, False, target)
