"""Copying a box between an array and a buffer of the same dtype, whatever their strides.

The buffer is in the CPU's byte order, and the array need not be. No byte outside the target's
elements is written, and none outside the span of the source's is read.
"""

from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from fastconv._simd.convert cimport load_up_to
from fastconv._simd.shuffle cimport permute_bytes, swap_bytes
from fastconv._simd.vec cimport (
    SIMD_BYTES,
    Vec,
    load,
    load_part,
    prefetch_far,
    splat,
    store,
    store_part,
)

from .box cimport Axis, Cursor, add_axis, advance, clear, simplify, start_cursor
from .rectangle cimport AHEAD_BYTES, Rectangle, Side
from .sizes cimport magnitude
from .tensor cimport AXES
from .transposing cimport deinterleave, interleave, subsample, transposed

cdef extern from * nogil:
    uint64_t reverse_bytes "__builtin_bswap64"(uint64_t bits)

cdef enum:
    FEWEST_LANES = 4  # fewer elements than this are quicker to copy one by one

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
    rectangle.size, rectangle.reading, rectangle.swaps = size, reading, format.swapped
    rectangle.columns = side_of(box.axes[0], size, reading)
    rectangle.rows = side_of(box.axes[1], size, reading)
    if magnitude(rectangle.rows.target) == size and magnitude(rectangle.columns.target) != size:
        rectangle.rows, rectangle.columns = rectangle.columns, rectangle.rows
    if rectangle.columns.target < 0:
        flip(&rectangle.columns, &source, &target)
    cdef Side rows = rectangle.rows
    if rows.source == -size or (rows.target < 0 and rows.source != size):
        flip(&rectangle.rows, &source, &target)

    cdef Loop loop = choose_loop(&rectangle)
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


cdef Loop choose_loop(Rectangle* rectangle) noexcept nogil:
    cdef Side rows = rectangle.rows, columns = rectangle.columns
    cdef Py_ssize_t size = rectangle.size, width = SIMD_BYTES // size
    cdef bint plain = not rectangle.swaps, words = plain and size >= 4
    cdef bint dense = rows.target == columns.extent * size
    if columns.target == size:
        if words and rows.source == size and columns.source != size:
            if dense and columns.extent in (2, 3, 4, 8) and rows.extent >= FEWEST_LANES:
                return <Loop>interleave[float] if size == 4 else <Loop>interleave[double]
            if columns.source == rows.extent * size and 2 <= rows.extent <= 4:
                if columns.extent >= FEWEST_LANES:
                    return <Loop>deinterleave[float] if size == 4 else <Loop>deinterleave[double]
            if min(rows.extent, columns.extent) >= min(<Py_ssize_t>FEWEST_LANES, width):
                return <Loop>transposed[float] if size == 4 else <Loop>transposed[double]
        if dense and plan_shuffle(rectangle, columns, rows):
            rectangle.rows, rectangle.columns = Side(1, 0, 0), rows
            return shuffle_runs
        if columns.source == size:
            return copy_rows
        if words and columns.extent >= FEWEST_LANES and columns.source in (0, 2 * size):
            return <Loop>subsample[float] if size == 4 else <Loop>subsample[double]
        if plan_shuffle(rectangle, Side(1, 0, 0), columns):
            return shuffle_runs
    if columns.extent < min(rows.extent, 8):
        rectangle.rows, rectangle.columns = columns, rows
    return copy_singly


# Rows that are contiguous on both sides.

cdef void copy_rows(char* target, const char* source, const Rectangle* rectangle) noexcept nogil:
    if rectangle.swaps and rectangle.size > 1:
        copy_vectors(target, source, rectangle, True)
    else:
        copy_vectors(target, source, rectangle, False)


cdef inline Vec[uint8_t] reordered(Vec[uint8_t] vector, bint swaps, int size) noexcept nogil:
    return swap_bytes(vector, size) if swaps else vector


cdef inline void copy_vectors(
    char* target, const char* source, const Rectangle* rectangle, bint swaps
) noexcept nogil:
    cdef int size = rectangle.size
    cdef Side rows = rectangle.rows
    cdef Py_ssize_t length = rectangle.columns.extent * size, row, x
    cdef Py_ssize_t last = length - SIMD_BYTES
    # The hardware is slow to pick up each new row.
    cdef Py_ssize_t ahead = AHEAD_BYTES
    if length < AHEAD_BYTES:
        ahead = rows.source * (AHEAD_BYTES // length)
    cdef const uint8_t* start
    cdef uint8_t* to
    for row in range(rows.extent):
        start, to = <const uint8_t*>source + row * rows.source, <uint8_t*>target + row * rows.target
        if last < 0:
            store_part(to, reordered(load_part(start, length), swaps, size), length)
            continue
        for x from 0 <= x < last by SIMD_BYTES:
            prefetch_far(start + ahead + x)
            store(to + x, reordered(load(start + x), swaps, size))
        # Overlapping the vector before is cheaper than a mask.
        store(to + last, reordered(load(start + last), swaps, size))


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


# Elements that lie close together in the source, by one shuffle of bytes. This serves flipped and
# stepped rows and reversed or dropped channels, in either byte order.

cdef bint plan_shuffle(Rectangle* rectangle, Side group, Side along) noexcept nogil:
    """Plan to fill a contiguous row with groups of elements, such as pixels, if that pays."""
    cdef Py_ssize_t size = rectangle.size, group_bytes = group.extent * size
    cdef Py_ssize_t span = (group.extent - 1) * magnitude(group.source) + size
    if max(span, 2 * group_bytes) > SIMD_BYTES or along.extent * group_bytes < SIMD_BYTES:
        return False
    cdef Py_ssize_t groups = min(SIMD_BYTES // group_bytes, along.extent)
    if along.source:
        groups = min(groups, (SIMD_BYTES - span) // magnitude(along.source) + 1)
    if groups < 2 or groups * group.extent < min(<Py_ssize_t>FEWEST_LANES, SIMD_BYTES // size):
        return False

    cdef Py_ssize_t start = min((group.extent - 1) * group.source, 0)
    start += min((groups - 1) * along.source, 0)
    rectangle.group_bytes, rectangle.run_groups, rectangle.run_start = group_bytes, groups, start
    rectangle.run_span = span + (groups - 1) * magnitude(along.source)
    cdef Py_ssize_t i, j, byte, place = 0
    store(&rectangle.control[0], splat(<uint8_t>0))
    for i in range(groups):
        for j in range(group.extent):
            for byte in range(size):
                rectangle.control[place] = i * along.source + j * group.source - start + (
                    size - 1 - byte if rectangle.swaps else byte
                )
                place += 1
    rectangle.whole_words = (size | along.source | group.source) % 4 == 0 and not rectangle.swaps
    return True


cdef void shuffle_runs(char* target, const char* source, const Rectangle* rectangle) noexcept nogil:
    cdef Side rows = rectangle.rows, along = rectangle.columns
    cdef Vec[uint8_t] control = load(&rectangle.control[0]), run
    cdef bint whole_words = rectangle.whole_words
    cdef Py_ssize_t groups = rectangle.run_groups, last = along.extent - groups, row, x
    cdef Py_ssize_t run_bytes = groups * rectangle.group_bytes
    # Whole vectors may pass the end of a run, but not the end of the row.
    cdef Py_ssize_t source_bytes = max(last * along.source, 0) + rectangle.run_span
    cdef Py_ssize_t target_bytes = along.extent * along.target
    cdef const uint8_t* start
    cdef uint8_t* to
    for row in range(rows.extent):
        start = <const uint8_t*>source + row * rows.source + rectangle.run_start
        to = <uint8_t*>target + row * rows.target
        for x from 0 <= x < along.extent by groups:
            x = min(x, last)
            run = load_up_to(start + x * along.source, source_bytes - x * along.source, start)
            run = permute_bytes(run, control, whole_words)
            if x * along.target + SIMD_BYTES <= target_bytes:
                store(to + x * along.target, run)
            else:
                store_part(to + x * along.target, run, run_bytes)
