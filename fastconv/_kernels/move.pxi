# Copying a rectangle of words between any two sets of strides.

from fastconv._core.dtypes cimport number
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
    lanes,
    load,
    load_part,
    prefetch_far,
    splat,
    store,
    store_part,
    zeros,
)

cdef enum:
    MAX_LANES = SIMD_BYTES // 4

# The distances to the next row and the next column, in elements.
ctypedef struct Steps:
    Py_ssize_t row, column


cdef void move_rectangle(
    number* target, Steps to, const number* source, Steps by, Py_ssize_t rows, Py_ssize_t columns
) noexcept nogil:
    if to.row == 1 and to.column != 1:
        rows, columns = columns, rows
        to, by = Steps(to.column, to.row), Steps(by.column, by.row)

    cdef bint crossed = to.column == 1 and by.row == 1 and by.column != 1
    if crossed and to.row == columns == 2:
        interleave(target, source, by.column, rows, 2)
    elif crossed and to.row == columns == 3:
        interleave(target, source, by.column, rows, 3)
    elif crossed and to.row == columns == 4:
        interleave(target, source, by.column, rows, 4)
    elif crossed and to.row == columns == 8:
        interleave(target, source, by.column, rows, 8)
    elif crossed and by.column == rows == 3 and columns >= lanes(target):
        deinterleave(target, to.row, source, columns, 3)
    elif crossed and by.column == rows == 4 and columns >= lanes(target):
        deinterleave(target, to.row, source, columns, 4)
    elif crossed and min(rows, columns) >= min(4, lanes(target)):
        transpose_rectangle(target, to.row, source, by.column, rows, columns)
    elif to.column == 1 and by.column == 1:
        copy_rows(target, to.row, source, by.row, rows, columns, 1)
    elif to.column == 1 and by.column == 2 and columns >= 4:
        copy_rows(target, to.row, source, by.row, rows, columns, 2)
    elif to.column == 1 and by.column == 0:
        copy_rows(target, to.row, source, by.row, rows, columns, 0)
    elif columns >= min(rows, 8):
        copy_singly(target, to, source, by, rows, columns)
    else:
        copy_singly(
            target, Steps(to.column, to.row), source, Steps(by.column, by.row), columns, rows
        )


cdef inline void copy_singly(
    number* target, Steps to, const number* source, Steps by, Py_ssize_t rows, Py_ssize_t columns
) noexcept nogil:
    cdef Py_ssize_t row, column
    for row in range(rows):
        for column in range(columns):
            target[row * to.row + column * to.column] = source[row * by.row + column * by.column]


cdef inline void copy_rows(
    number* target, Py_ssize_t target_pitch, const number* source, Py_ssize_t source_pitch,
    Py_ssize_t rows, Py_ssize_t columns, int step,
) noexcept nogil:
    """Fill contiguous rows from every `step`-th element, for a constant step of 0, 1 or 2."""
    cdef Py_ssize_t width = lanes(target), whole = columns // width * width, tail = columns - whole
    cdef Py_ssize_t row, column
    cdef number* to
    cdef const number* start
    for row in range(rows):
        to, start = target + row * target_pitch, source + row * source_pitch
        for column from 0 <= column < whole by width:
            store(to + column, load_every(start + column * step, step, width))
        if tail and whole:  # overlap the last whole vector: cheaper than a mask
            column = columns - width
            store(to + column, load_every(start + column * step, step, width))
        elif tail:
            store_part(to, load_every(start, step, tail), tail)


cdef inline Vec[number] load_every(const number* source, int step, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t width = lanes(source), span = 2 * count - 1
    if step == 0:
        return splat(source[0])
    if step == 1:
        return load(source) if count == width else load_part(source, count)
    if span <= width:
        return even_lanes(load_part(source, span), zeros(source))
    return even_lanes(load(source), load_part(source + width, span - width))


cdef inline void interleave(
    number* target, const number* source, Py_ssize_t pitch, Py_ssize_t length, int ways
) noexcept nogil:
    """Deal `ways` rows, a constant 2, 3, 4 or 8, into one."""
    cdef Vec[number] parts[8]
    cdef Vec[number] zipped[8]
    cdef Py_ssize_t width = lanes(target), start = 0, way, _round
    if length < width:
        copy_singly(target, Steps(1, ways), source, Steps(pitch, 1), ways, length)
        return
    while start < length:
        start = min(start, length - width)
        for way in range(ways):
            parts[way] = load(source + way * pitch + start)
        if ways == 3:
            zip_three(parts, target)
        for _round in range(0 if ways == 3 else 1 + ways // 4):  # log2(ways)
            for way in range(ways // 2):
                zipped[2 * way] = zip_low(parts[way], parts[way + ways // 2])
                zipped[2 * way + 1] = zip_high(parts[way], parts[way + ways // 2])
            for way in range(ways):
                parts[way] = zipped[way]
        for way in range(ways):
            store(target + start * ways + way * width, parts[way])
        start += width


cdef inline void deinterleave(
    number* target, Py_ssize_t pitch, const number* source, Py_ssize_t length, int ways
) noexcept nogil:
    """Deal one row, such as a photo's, into a constant 3 or 4 that are at least a vector long."""
    cdef Vec[number] parts[4]
    cdef Vec[number] low, high
    cdef Py_ssize_t width = lanes(target), start = 0, way, _round
    while start < length:
        start = min(start, length - width)
        for way in range(ways):
            parts[way] = load(source + start * ways + way * width)
        if ways == 3:
            unzip_three(parts, target)
        for _round in range(2 if ways == 4 else 0):
            low, high = odd_lanes(parts[0], parts[1]), odd_lanes(parts[2], parts[3])
            parts[0] = even_lanes(parts[0], parts[1])
            parts[1] = even_lanes(parts[2], parts[3])
            parts[2], parts[3] = low, high
        for way in range(ways):
            store(target + way * pitch + start, parts[way])
        start += width


cdef void transpose_rectangle(
    number* target, Py_ssize_t target_pitch, const number* source, Py_ssize_t source_pitch,
    Py_ssize_t rows, Py_ssize_t columns,
) noexcept nogil:
    """`rows` and `columns` are the target's."""
    cdef Vec[number] square[MAX_LANES]
    cdef Py_ssize_t width = lanes(target), high = min(rows, width), wide = min(columns, width)
    cdef Py_ssize_t row, column, i
    cdef number* to
    cdef const number* start
    for column from 0 <= column < columns by width:
        for row from 0 <= row < rows by width:
            # A last square overlaps the one before it.
            to = target + min(row, rows - high) * target_pitch + min(column, columns - wide)
            start = source + min(column, columns - wide) * source_pitch + min(row, rows - high)
            if high == width:
                for i in range(width):
                    square[i] = load(start + min(i, wide - 1) * source_pitch)
                    prefetch_far(start + (width + i) * source_pitch)
            else:
                for i in range(width):
                    square[i] = load_part(start + min(i, wide - 1) * source_pitch, high)
            transpose(square, target)
            if wide == width:
                for i in range(width):
                    if i < high:
                        store(to + i * target_pitch, square[i])
            else:
                for i in range(width):
                    if i < high:
                        store_part(to + i * target_pitch, square[i], wide)
