"""Copying a box between an array of any dtype and the words that a kernel computes with.

Conversion runs along contiguous rows. Any other box goes through a small stage, which `move` fills
or empties.
"""

from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from fastconv._core cimport dtypes
from fastconv._core.dtypes cimport number, storage
from fastconv._simd.convert cimport BFloat16, Half, is_float, load_as, load_part_as
from fastconv._simd.rounding cimport store_part_rounded, store_rounded
from fastconv._simd.vec cimport (
    SIMD_BYTES,
    Vec,
    lanes,
    load,
    load_part,
    minimum,
    splat,
    store,
    store_part,
)

from .box cimport MAX_AXES, Axis, Cursor, add_axis, advance, clear, simplify, start_cursor
from .move cimport move_box
from .scratch cimport budget
from .sizes cimport Range, ceil_div, take_block
from .word cimport is_word, skip

cdef enum:
    STAGE_ELEMENTS = 2048
    STAGE_ROWS = SIMD_BYTES // 4  # a stage that is transposed holds whole squares


cdef void read_words(
    char* words, Word word, const char* array, Format format, Box* box
) noexcept nogil:
    convert_box(words, word, <char*>array, format, box, True)


cdef void write_words(
    const char* words, Word word, char* array, Format format, Box* box
) noexcept nogil:
    """Floats become any dtype: they round once, ties to even, and saturate, and NaN gives 0.

    Integers become integers, and wrap.
    """
    convert_box(<char*>words, word, array, format, box, False)


cdef void convert_box(
    char* words, Word word, char* array, Format format, Box* box, bint reading
) noexcept nogil:
    if box.empty:
        return
    if is_word(format, word) and not format.swapped and not transposes_gaps(box, format.size):
        move_box(words, array, format, box, reading)
        return
    simplify(box, format.size)
    cdef Axis row = box.axes[0]
    if is_word(format, word) and row.pitch == 1:
        move_box(words, array, format, box, reading)
    elif format.native and row.stride == format.size and row.pitch == 1 and not has_short_rows(box):
        convert_rows(words, word, array, format, box, reading)
    else:
        convert_in_stages(words, word, array, format, box, reading)


cdef inline bint transposes_gaps(const Box* box, Py_ssize_t size) noexcept nogil:
    """Whether rows such as ``x[:, ::2]`` become columns. Vectors need a stage between the two."""
    cdef const Axis* row = &box.axes[0]
    return box.rank > 1 and row.stride == 2 * size and row.pitch > 1 and row.extent >= STAGE_ROWS


cdef inline bint has_short_rows(const Box* box) noexcept nogil:
    """Whether it pays to convert neighbouring rows together, as they are dense on one side."""
    cdef Axis row = box.axes[0], rows = box.axes[1]
    cdef bint dense = rows.stride == row.extent * row.stride or rows.pitch == row.extent
    return dense and 2 * row.extent <= STAGE_ROWS and rows.extent >= STAGE_ROWS


cdef void convert_in_stages(
    char* words, Word word, char* array, Format format, const Box* box, bint reading
) noexcept nogil:
    """Cut a box into blocks that fit a stage."""
    cdef Py_ssize_t block[MAX_AXES]
    cdef Py_ssize_t room = max(budget(STAGE_ELEMENTS), 2 * STAGE_ROWS)
    cdef Py_ssize_t blocks = 1, block_number, digits, in_words, in_array
    cdef Range part
    cdef Box piece = box[0]
    cdef int i
    for i in range(box.rank):
        if i == 0:
            block[0] = min(box.axes[0].extent, room // min(box.axes[1].extent, STAGE_ROWS))
        elif box.axes[i].extent > room >= STAGE_ROWS:
            block[i] = room - room % STAGE_ROWS
        else:
            block[i] = min(box.axes[i].extent, room)
        room //= block[i]
        blocks *= ceil_div(box.axes[i].extent, block[i])
    for block_number in range(blocks):
        digits, in_words, in_array = block_number, 0, 0
        for i in range(box.rank):
            part = take_block(&digits, Range(0, box.axes[i].extent), block[i])
            piece.axes[i].extent = part.count
            in_words += part.first * box.axes[i].pitch
            in_array += part.first * box.axes[i].stride
        convert_block(skip(words, in_words, word), word, array + in_array, format, &piece, reading)


cdef void convert_block(
    char* words, Word word, char* array, Format format, const Box* box, bint reading
) noexcept nogil:
    """Convert by way of a dense stage: of elements if those are awkward, and else of words."""
    cdef int64_t stage[STAGE_ELEMENTS]
    cdef Axis row = box.axes[0], rows = box.axes[1]
    # A box drops an axis of one cell, and the next axis is not contiguous.
    cdef bint stages_words = format.native and row.stride == format.size and row.extent > 1
    if has_short_rows(box) and row.pitch == 1 and rows.stride != row.extent * row.stride:
        stages_words = False
    cdef Py_ssize_t size = word.size if stages_words else format.size, pitch = 1
    cdef Format staged = Format(format.code, size, False, True)
    cdef Box outer, inner  # between the array and the stage, and between that and the words
    cdef int i
    clear(&outer)
    clear(&inner)
    for i in range(box.rank):
        add_axis(&outer, box.axes[i].extent, box.axes[i].stride, pitch)
        add_axis(&inner, box.axes[i].extent, pitch * size, box.axes[i].pitch)
        pitch *= box.axes[i].extent

    cdef int step
    for step in range(2):
        if (step == 0) == reading and stages_words:
            simplify(&outer, format.size)
            convert_rows(<char*>stage, word, array, format, &outer, reading)
        elif (step == 0) == reading:
            move_box(<char*>stage, array, format, &outer, reading)
        elif stages_words:
            move_box(words, <char*>stage, staged, &inner, reading)
        else:
            convert_box(words, word, <char*>stage, staged, &inner, reading)


cdef void convert_rows(
    char* words, Word word, char* array, Format format, const Box* box, bint reading
) noexcept nogil:
    """Convert a box whose first axis is contiguous on both sides."""
    if word.code == dtypes.FLOAT:
        convert_rows_as(<float*>words, array, format, box, reading)
    elif word.code == dtypes.DOUBLE:
        convert_rows_as(<double*>words, array, format, box, reading)
    elif word.code == dtypes.INT32:
        convert_rows_as(<int32_t*>words, array, format, box, reading)
    else:
        convert_rows_as(<int64_t*>words, array, format, box, reading)


cdef void convert_rows_as(
    number* words, char* array, Format format, const Box* box, bint reading
) noexcept nogil:
    cdef Cursor cursor
    start_cursor(&cursor)
    while True:
        if reading:
            read_rows(words + cursor.in_buffer, array + cursor.in_array, format, box.axes)
        else:
            write_rows(words + cursor.in_buffer, array + cursor.in_array, format, box.axes)
        if not advance(&cursor, box):
            return


cdef inline void read_rows(
    number* words, const char* data, Format format, const Axis* axes
) noexcept nogil:
    if format.code == dtypes.HALF:
        widen(words, <const Half*>data, axes, False)
    elif format.code == dtypes.BFLOAT16:
        widen(words, <const BFloat16*>data, axes, False)
    elif format.code == dtypes.FLOAT:
        widen(words, <const float*>data, axes, False)
    elif format.code == dtypes.DOUBLE:
        widen(words, <const double*>data, axes, False)
    elif format.code == dtypes.INT8:
        widen(words, <const int8_t*>data, axes, False)
    elif format.code == dtypes.INT16:
        widen(words, <const int16_t*>data, axes, False)
    elif format.code == dtypes.INT32:
        widen(words, <const int32_t*>data, axes, False)
    elif format.code == dtypes.INT64:
        widen(words, <const int64_t*>data, axes, False)
    elif format.code == dtypes.UINT8:
        widen(words, <const uint8_t*>data, axes, False)
    elif format.code == dtypes.UINT16:
        widen(words, <const uint16_t*>data, axes, False)
    elif format.code == dtypes.UINT32:
        widen(words, <const uint32_t*>data, axes, False)
    elif format.code == dtypes.UINT64:
        widen(words, <const uint64_t*>data, axes, False)
    elif format.code == dtypes.BOOL:
        widen(words, <const uint8_t*>data, axes, True)


cdef inline void write_rows(
    const number* words, char* data, Format format, const Axis* axes
) noexcept nogil:
    if number is float or number is double:
        if format.code == dtypes.HALF:
            shorten(words, <Half*>data, axes)
        elif format.code == dtypes.BFLOAT16:
            shorten(words, <BFloat16*>data, axes)
        elif format.code == dtypes.FLOAT:
            shorten(words, <float*>data, axes)
        elif format.code == dtypes.DOUBLE:
            shorten(words, <double*>data, axes)
        elif format.code == dtypes.INT8:
            shorten(words, <int8_t*>data, axes)
        elif format.code == dtypes.INT16:
            shorten(words, <int16_t*>data, axes)
        elif format.code == dtypes.INT32:
            shorten(words, <int32_t*>data, axes)
        elif format.code == dtypes.INT64:
            shorten(words, <int64_t*>data, axes)
        elif format.code == dtypes.UINT16:
            shorten(words, <uint16_t*>data, axes)
        elif format.code == dtypes.UINT32:
            shorten(words, <uint32_t*>data, axes)
        elif format.code == dtypes.UINT64:
            shorten(words, <uint64_t*>data, axes)
        else:
            shorten(words, <uint8_t*>data, axes)
    elif format.size == 1:  # integers wrap, so the sign makes no difference
        shorten(words, <uint8_t*>data, axes)
    elif format.size == 2:
        shorten(words, <uint16_t*>data, axes)
    elif format.size == 4:
        shorten(words, <uint32_t*>data, axes)
    else:
        shorten(words, <uint64_t*>data, axes)


cdef inline void widen(
    number* words, const storage* data, const Axis* axes, bint is_bool
) noexcept nogil:
    """A bool is true whatever its byte, if that is not zero."""
    cdef Py_ssize_t width = lanes(words), length = axes[0].extent, row, x
    cdef Axis rows = axes[1]
    cdef Vec[number] values, one = splat(<number>1)
    cdef const storage* start
    cdef number* to
    if is_float(data) and not is_float(words):
        return  # never asked for, and so never compiled
    if sizeof(storage) > sizeof(number):
        read_wider(words, data, axes)
        return
    for row in range(rows.extent):
        start = <const storage*>(<const char*>data + row * rows.stride)
        to = words + row * rows.pitch
        if length < width:
            values = load_part_as(start, length, words)
            store_part(to, minimum(values, one) if is_bool else values, length)
            continue
        for x from 0 <= x < length by width:
            x = min(x, length - width)
            values = load_as(start + x, words)
            store(to + x, minimum(values, one) if is_bool else values)


cdef inline void read_wider(number* words, const storage* data, const Axis* axes) noexcept nogil:
    """Only an addend, such as a residual, is wider than the words. Integers wrap."""
    cdef Py_ssize_t row, x
    cdef const storage* start
    if storage is double or storage is int64_t or storage is uint64_t:
        for row in range(axes[1].extent):
            start = <const storage*>(<const char*>data + row * axes[1].stride)
            for x in range(axes[0].extent):
                words[row * axes[1].pitch + x] = <number>start[x]


cdef inline void shorten(const number* words, storage* data, const Axis* axes) noexcept nogil:
    cdef Py_ssize_t width = lanes(words), length = axes[0].extent, row, x
    cdef Axis rows = axes[1]
    cdef const number* start
    cdef storage* to
    for row in range(rows.extent):
        start, to = words + row * rows.pitch, <storage*>(<char*>data + row * rows.stride)
        if length < width:
            store_part_rounded(to, load_part(start, length), length)
            continue
        for x from 0 <= x < length by width:
            x = min(x, length - width)
            store_rounded(to + x, load(start + x))
