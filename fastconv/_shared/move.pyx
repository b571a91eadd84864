"""Copying a box between an array and a buffer of the same dtype, whatever their strides.

The buffer is in the CPU's byte order, and the array need not be. No byte outside the target's
elements is written, and none outside the span of the source's is read.
"""

from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from fastconv._simd.narrow cimport HAS_BYTE_MASKS
from fastconv._simd.shuffle cimport swap_bytes
from fastconv._simd.vec cimport (
    SIMD_BYTES,
    Vec,
    load,
    load_part,
    prefetch_far,
    store,
    store_part,
)

from .box cimport Axis, Cursor, add_axis, advance, clear, simplify, start_cursor
from .narrow cimport PIECE_BYTES, deal_narrow, take_pixel_axis, transpose_narrow, write_transposed
from .rectangle cimport AHEAD_BYTES, FEWEST_LANES, Rectangle, Side
from .sizes cimport magnitude
from .shuffling cimport plan_shuffle, plan_spread, shuffle_runs, spread_runs
from .tensor cimport AXES
from .transposing cimport deinterleave, interleave, subsample, transposed

cdef extern from * nogil:
    uint64_t reverse_bytes "__builtin_bswap64"(uint64_t bits)

ctypedef void (*Loop)(char* target, const char* source, const Rectangle* rectangle) noexcept nogil


cdef void move_box(
    char* buffer, char* array, Format format, Box* box, bint reading
) noexcept nogil:
    """Read the array's part of a box into the buffer, or write the buffer's part to the array."""
    if box.empty:
        return
    simplify(box, format.size)
    cdef Rectangle rectangle
    cdef char* source = array if reading else buffer
    cdef char* target = buffer if reading else array
    cdef Py_ssize_t size = format.size
    cdef bint takes_pixels = not format.swapped and size < (4 if reading else 8)
    cdef Axis pixels = take_pixel_axis(box, size) if takes_pixels else Axis(1, 0, 0)
    rectangle.pixels, rectangle.pixel_stride = pixels.extent, pixels.stride
    rectangle.size, rectangle.reading, rectangle.swaps = size, reading, format.swapped
    rectangle.next_row = box.axes[2].stride if box.rank > 2 else 0
    rectangle.columns = side_of(box.axes[0], size, reading)
    rectangle.rows = side_of(box.axes[1], size, reading)
    if pixels.extent == 1:
        orient(&rectangle, &source, &target)
    elif reading:
        rectangle.rows, rectangle.columns = rectangle.columns, rectangle.rows
    cdef Loop loop = choose_loop(&rectangle) if pixels.extent == 1 else choose_narrow(&rectangle)

    cdef Cursor cursor
    start_cursor(&cursor)
    while True:
        if reading:
            loop(target + cursor.in_buffer * size, source + cursor.in_array, &rectangle)
        else:
            loop(target + cursor.in_array, source + cursor.in_buffer * size, &rectangle)
        if not advance(&cursor, box):
            return


cdef void read_tensor(const Tensor* buffer, const Tensor* array) noexcept nogil:
    """Copy a view of an array to a buffer of its shape."""
    move_tensor(buffer, array, True)


cdef void write_tensor(const Tensor* buffer, const Tensor* array) noexcept nogil:
    """Copy a buffer to a view of an array of its shape."""
    move_tensor(buffer, array, False)


cdef void move_tensor(const Tensor* buffer, const Tensor* array, bint reading) noexcept nogil:
    cdef Box box
    cdef int axis
    clear(&box)
    for axis in range(AXES):
        add_axis(
            &box, array.shape[axis], array.strides[axis], buffer.strides[axis] // array.format.size
        )
    move_box(buffer.data, array.data, array.format, &box, reading)


cdef inline Side side_of(Axis axis, Py_ssize_t size, bint reading) noexcept nogil:
    if reading:
        return Side(axis.extent, axis.stride, axis.pitch * size)
    return Side(axis.extent, axis.pitch * size, axis.stride)


cdef inline void flip(Side* side, char** source, char** target) noexcept nogil:
    """Visit an axis from its other end."""
    source[0] += (side.extent - 1) * side.source
    target[0] += (side.extent - 1) * side.target
    side.source, side.target = -side.source, -side.target


cdef inline void orient(Rectangle* rectangle, char** source, char** target) noexcept nogil:
    """Let the columns be the side that is contiguous in the target, and run forwards there."""
    cdef Py_ssize_t size = rectangle.size
    if magnitude(rectangle.rows.target) == size and magnitude(rectangle.columns.target) != size:
        rectangle.rows, rectangle.columns = rectangle.columns, rectangle.rows
    if rectangle.columns.target < 0:
        flip(&rectangle.columns, source, target)
    cdef Side rows = rectangle.rows
    if rows.source == -size or (rows.target < 0 and rows.source != size):
        flip(&rectangle.rows, source, target)


cdef Loop choose_loop(Rectangle* rectangle) noexcept nogil:
    cdef Side rows = rectangle.rows, columns = rectangle.columns
    cdef Py_ssize_t size = rectangle.size, width = SIMD_BYTES // size
    cdef bint plain = not rectangle.swaps, words = plain and size >= 4
    cdef bint dense = rows.target == columns.extent * size, is_short
    cdef Py_ssize_t shorter = min(rows.extent, columns.extent)
    if columns.target == size:
        if plain and not words and rows.source == size and columns.source != size:
            if shorter * size >= PIECE_BYTES:
                return choose_narrow(rectangle)
            if 2 <= shorter <= 4 and max(rows.extent, columns.extent) * size >= PIECE_BYTES and (
                dense if shorter == columns.extent else columns.source == shorter * size
            ):
                return <Loop>deal_narrow[uint8_t] if size == 1 else <Loop>deal_narrow[uint16_t]
        if words and rows.source == size and columns.source != size:
            if dense and columns.extent in (2, 3, 4, 8) and rows.extent >= FEWEST_LANES:
                return <Loop>interleave[float] if size == 4 else <Loop>interleave[double]
            if columns.source == rows.extent * size and 2 <= rows.extent <= 4:
                if columns.extent >= FEWEST_LANES:
                    return <Loop>deinterleave[float] if size == 4 else <Loop>deinterleave[double]
            if shorter >= min(<Py_ssize_t>FEWEST_LANES, width):
                return <Loop>transposed[float] if size == 4 else <Loop>transposed[double]
        if dense and plan_shuffle(rectangle, columns, rows):
            rectangle.rows, rectangle.columns = Side(1, 0, 0), rows
            return shuffle_runs
        if rows.source == columns.extent * size and plan_spread(rectangle, columns, rows):
            rectangle.rows, rectangle.columns = Side(1, 0, 0), rows
            return spread_runs
        if columns.source == size:
            is_short = plain and not HAS_BYTE_MASKS and 2 <= columns.extent * size < SIMD_BYTES
            return copy_short_rows if is_short else copy_rows
        if words and columns.extent >= FEWEST_LANES and columns.source in (0, 2 * size):
            return <Loop>subsample[float] if size == 4 else <Loop>subsample[double]
        if plan_shuffle(rectangle, Side(1, 0, 0), columns):
            return shuffle_runs
    elif columns.source == size and plan_spread(rectangle, Side(1, 0, 0), columns):
        return spread_runs
    if columns.extent < min(rows.extent, 8):
        rectangle.rows, rectangle.columns = columns, rows
    return copy_singly


cdef Loop choose_narrow(const Rectangle* rectangle) noexcept nogil:
    """Choose among the transpositions in narrow.pxd."""
    cdef Py_ssize_t size = rectangle.size
    if size == 4:
        return <Loop>write_transposed[uint32_t]
    if not rectangle.reading and 2 * rectangle.columns.extent * size >= SIMD_BYTES:
        return <Loop>write_transposed[uint8_t] if size == 1 else <Loop>write_transposed[uint16_t]
    return <Loop>transpose_narrow[uint8_t] if size == 1 else <Loop>transpose_narrow[uint16_t]


# Rows that are contiguous on both sides.

cdef void copy_rows(char* target, const char* source, const Rectangle* rectangle) noexcept nogil:
    if rectangle.swaps and rectangle.size > 1:
        copy_vectors(target, source, rectangle, True)
    else:
        copy_vectors(target, source, rectangle, False)


cdef inline Vec[uint8_t] reordered(Vec[uint8_t] vector, bint swaps, int size) noexcept nogil:
    return swap_bytes(vector, size) if swaps else vector


cdef inline Py_ssize_t array_bytes_ahead(
    const Rectangle* rectangle, Py_ssize_t length
) noexcept nogil:
    """Where to prefetch in the array, as the hardware is slow to pick up each new row."""
    cdef Side rows = rectangle.rows
    if length >= AHEAD_BYTES:
        return AHEAD_BYTES
    if rectangle.next_row and rows.extent * length <= 2 * AHEAD_BYTES:
        return rectangle.next_row
    return (rows.source if rectangle.reading else rows.target) * (AHEAD_BYTES // length)


cdef inline void copy_vectors(
    char* target, const char* source, const Rectangle* rectangle, bint swaps
) noexcept nogil:
    cdef int size = rectangle.size
    cdef Side rows = rectangle.rows
    cdef Py_ssize_t length = rectangle.columns.extent * size, row, x
    cdef Py_ssize_t last = length - SIMD_BYTES
    cdef Py_ssize_t ahead = array_bytes_ahead(rectangle, length)
    cdef const uint8_t* later
    cdef const uint8_t* start
    cdef uint8_t* to
    for row in range(rows.extent):
        start, to = <const uint8_t*>source + row * rows.source, <uint8_t*>target + row * rows.target
        later = (start if rectangle.reading else to) + ahead
        prefetch_far(later + length - 1)
        if last < 0:
            store_part(to, reordered(load_part(start, length), swaps, size), length)
            continue
        for x from 0 <= x < last by SIMD_BYTES:
            prefetch_far(later + x)
            store(to + x, reordered(load(start + x), swaps, size))
        # Overlapping the vector before is cheaper than a mask.
        store(to + last, reordered(load(start + last), swaps, size))


cdef void copy_short_rows(
    char* target, const char* source, const Rectangle* rectangle
) noexcept nogil:
    """Without masks, a part of a vector goes through memory. Two overlapping moves are quicker."""
    cdef Py_ssize_t length = rectangle.columns.extent * rectangle.size
    if length < 4:
        copy_ends(target, source, rectangle.rows, length, 2)
    elif length < 8:
        copy_ends(target, source, rectangle.rows, length, 4)
    elif length < 16:
        copy_ends(target, source, rectangle.rows, length, 8)
    else:
        copy_ends(target, source, rectangle.rows, length, 16)


cdef inline void copy_ends(
    char* target, const char* source, Side rows, Py_ssize_t length, Py_ssize_t move
) noexcept nogil:
    for _ in range(rows.extent):
        memcpy(target, source, move)
        memcpy(target + length - move, source + length - move, move)
        target, source = target + rows.target, source + rows.source


# Any strides, an element at a time.

cdef void copy_singly(char* target, const char* source, const Rectangle* rectangle) noexcept nogil:
    if rectangle.size == 1:
        copy_elements(target, source, rectangle, sizeof(uint8_t))
    elif rectangle.size == 2:
        copy_elements(target, source, rectangle, sizeof(uint16_t))
    elif rectangle.size == 4:
        copy_elements(target, source, rectangle, sizeof(uint32_t))
    else:
        copy_elements(target, source, rectangle, sizeof(uint64_t))


cdef inline void copy_elements(
    char* target, const char* source, const Rectangle* rectangle, int size
) noexcept nogil:
    cdef Side rows = rectangle.rows, columns = rectangle.columns
    cdef bint swaps = rectangle.swaps
    cdef Py_ssize_t row, column
    cdef uint64_t bits
    for row in range(rows.extent):
        for column in range(columns.extent):
            bits = 0
            memcpy(&bits, source + row * rows.source + column * columns.source, size)
            if swaps:
                bits = reverse_bytes(bits) >> (64 - 8 * size)
            memcpy(target + row * rows.target + column * columns.target, &bits, size)
