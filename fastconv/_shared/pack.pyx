"""Reading a box of an operand into the words that the tile multiplies.

Where a word holds several narrow values, those are neighbours along k, the first in the low bits.
"""

from libc.stdint cimport int8_t, int32_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy

from fastconv._core cimport dtypes
from fastconv._core.dtypes cimport real
from fastconv._simd.convert cimport load_up_to, store_up_to
from fastconv._simd.narrow cimport HAS_BYTE_MASKS
from fastconv._simd.vec cimport Vec, any_true, bit_cast, is_nan, lanes, splat, zeros

from .box cimport Cursor, add_axis, advance, simplify, start_cursor
from .convert cimport read_words
from .move cimport move_box
from .sizes cimport round_up
from .word cimport skip

cdef enum:
    STAGE_WORDS = 256
    FEW_WORDS = 4  # are quicker to make one by one than by partial loads; with masks, half as many

ctypedef fused narrow:
    int8_t
    uint8_t
    uint16_t

ctypedef fused field:
    uint8_t
    uint16_t

# The values of one word.
ctypedef struct WordValues:
    Format format
    int values
    int present  # the rest lie beyond the end of k, and are zeros
    Py_ssize_t stride
    int flip  # 128 turns int8 into uint8, or back


cdef void pack_box(
    char* words, Word word, const char* array, Format format, bint flip_sign, Box box, Axis k
) noexcept nogil:
    """Read a box that has `k` as one more axis. Its extent counts values, and its pitch words."""
    cdef WordValues bundle = WordValues(format, word.values, word.values, k.stride, 128 * flip_sign)
    cdef Py_ssize_t whole = k.extent // word.values, stride = k.stride * word.values
    cdef Box last
    if k.extent % word.values and k.stride == format.size and k.pitch == 1:
        if format.native and not flip_sign:
            pack_ragged_rows(<int32_t*>words, array, bundle, &box, k.extent)
            return
    if k.extent % word.values:
        last, bundle.present = box, k.extent % word.values
        read_bundles(skip(words, whole * k.pitch, word), array + whole * stride, bundle, &last)
        bundle.present = word.values
    add_axis(&box, whole, stride, k.pitch)
    if word.values == 1:
        read_words(words, word, array, format, &box)
    elif k.stride == format.size == 4 // word.values and not (flip_sign or format.swapped):
        move_box(words, <char*>array, Format(dtypes.INT32, 4, False, False), &box, True)
    else:
        read_bundles(words, array, bundle, &box)


cdef void pack_ragged_rows(
    int32_t* words, const char* array, WordValues bundle, Box* box, Py_ssize_t length
) noexcept nogil:
    """Pack contiguous rows along k whose last word is not full, each in one pass."""
    cdef Py_ssize_t padded = round_up(length, bundle.values), i, j
    cdef const char* start
    cdef int32_t* to
    cdef Cursor cursor
    simplify(box, 0)
    start_cursor(&cursor)
    while not box.empty:
        for j in range(box.axes[1].extent):
            for i in range(box.axes[0].extent):
                start = array + cursor.in_array + i * box.axes[0].stride + j * box.axes[1].stride
                to = words + cursor.in_buffer + i * box.axes[0].pitch + j * box.axes[1].pitch
                if bundle.format.size == 2:
                    copy_fields(<uint16_t*>to, <const uint16_t*>start, length, padded, <uint16_t>0)
                elif bundle.values == 4:
                    copy_fields(<uint8_t*>to, <const uint8_t*>start, length, padded, <uint8_t>0)
                elif bundle.format.code == dtypes.INT8:
                    copy_fields(<uint16_t*>to, <const int8_t*>start, length, padded, <uint16_t>0)
                else:
                    copy_fields(<uint16_t*>to, <const uint8_t*>start, length, padded, <uint16_t>0)
        if not advance(&cursor, box):
            return


cdef void read_bundles(char* words, const char* array, WordValues bundle, Box* box) noexcept nogil:
    if box.empty:
        return
    simplify(box, bundle.format.size)
    cdef Cursor cursor
    cdef int32_t* to
    cdef const char* start
    start_cursor(&cursor)
    while True:
        to, start = <int32_t*>words + cursor.in_buffer, array + cursor.in_array
        if bundle.format.code == dtypes.INT8:
            bundle_rectangle(to, <const int8_t*>start, bundle, box.axes[0], box.axes[1])
        elif bundle.format.size == 1:
            bundle_rectangle(to, <const uint8_t*>start, bundle, box.axes[0], box.axes[1])
        else:
            bundle_rectangle(to, <const uint16_t*>start, bundle, box.axes[0], box.axes[1])
        if not advance(&cursor, box):
            return


cdef void bundle_rectangle(
    int32_t* words, const narrow* data, WordValues bundle, Axis columns, Axis rows
) noexcept nogil:
    cdef Py_ssize_t size = sizeof(narrow), length = columns.extent, row
    cdef bint full = bundle.present == bundle.values
    cdef bint adjacent = full and bundle.stride == size and columns.stride == size * bundle.values
    cdef bint scattered = columns.pitch != 1  # such words are made in a stage, and spread from it
    cdef Py_ssize_t most = STAGE_WORDS if scattered else length, first, count, i
    cdef int32_t stage[STAGE_WORDS]
    cdef const narrow* start
    cdef int32_t* to
    cdef bint merges_rows = columns.stride == size and length > FEW_WORDS // (1 + HAS_BYTE_MASKS)
    if not bundle.format.native or not (adjacent or merges_rows):
        if length < rows.extent:
            columns, rows = rows, columns
        if bundle.format.native and full and bundle.values == 2:
            merge_singly(words, data, bundle, columns, rows, 2, 2, False)
        else:
            merge_singly(
                words, data, bundle, columns, rows, bundle.values, bundle.present,
                bundle.format.swapped,
            )
        return
    for row in range(rows.extent):
        for first from 0 <= first < length by most:
            count, to = min(length - first, most), words + row * rows.pitch + first * columns.pitch
            start = <const narrow*>(<const char*>data + row * rows.stride + first * columns.stride)
            bundle_row(&stage[0] if scattered else to, start, bundle, count, adjacent)
            for i in range(count if scattered else 0):
                to[i * columns.pitch] = stage[i]


cdef inline void bundle_row(
    int32_t* words, const narrow* data, WordValues bundle, Py_ssize_t count, bint adjacent
) noexcept nogil:
    if adjacent and bundle.values == 4:
        copy_fields(<uint8_t*>words, data, count * 4, count * 4, <uint8_t>bundle.flip)
    elif adjacent:
        copy_fields(<uint16_t*>words, data, count * 2, count * 2, <uint16_t>0)
    elif bundle.present == bundle.values == 4:
        merge_rows(words, data, bundle, count, 4, 4)
    elif bundle.present == bundle.values == 2:
        merge_rows(words, data, bundle, count, 2, 2)
    else:
        merge_rows(words, data, bundle, count, bundle.values, bundle.present)


cdef inline void copy_fields(
    field* fields, const narrow* data, Py_ssize_t count, Py_ssize_t padded, field flip
) noexcept nogil:
    """Make words of values that already lie side by side, with zeros up to `padded`."""
    cdef Py_ssize_t x
    for x from 0 <= x < count by lanes(fields):
        store_up_to(fields + x, load_up_to(data + x, count - x, fields) ^ splat(flip), padded - x)


cdef inline void merge_rows(
    int32_t* words, const narrow* data, WordValues bundle, Py_ssize_t count, int values, int present
) noexcept nogil:
    """Make words of one value from each of a few contiguous rows."""
    cdef int bits = 32 // values, i
    cdef Vec[int32_t] mask = splat(<int32_t>((1 << bits) - 1)), merged, part
    cdef Py_ssize_t x
    for x from 0 <= x < count by lanes(words):
        merged = zeros(words)
        for i in range(present):
            part = load_up_to(
                <const narrow*>(<const char*>data + i * bundle.stride) + x, count - x, words
            )
            merged = merged | ((part ^ splat(<int32_t>bundle.flip)) & mask) << i * bits
        store_up_to(words + x, merged, count - x)


cdef inline void merge_singly(
    int32_t* words, const narrow* data, WordValues bundle, Axis columns, Axis rows, int values,
    int present, bint swaps,
) noexcept nogil:
    cdef int bits = 32 // values, i
    cdef const char* start
    cdef narrow value
    cdef uint32_t word
    cdef Py_ssize_t row, x
    for row in range(rows.extent):
        for x in range(columns.extent):
            start, word = <const char*>data + row * rows.stride + x * columns.stride, 0
            for i in range(present):
                memcpy(&value, start + i * bundle.stride, sizeof(narrow))
                if narrow is uint16_t and swaps:
                    value = value << 8 | value >> 8
                word |= <uint32_t>((value ^ bundle.flip) & ((1 << bits) - 1)) << i * bits
            words[row * rows.pitch + x * columns.pitch] = word


cdef bint all_finite(const char* words, Word word, Py_ssize_t count) noexcept nogil:
    """Whether packed floats are all finite."""
    if word.code == dtypes.DOUBLE:
        return are_finite(<const double*>words, count, False)
    return are_finite(<const float*>words, count, word.values == 2)


cdef inline bint are_finite(const real* words, Py_ssize_t count, bint pairs) noexcept nogil:
    """`w - w` is 0 for a finite number, and NaN for inf and NaN."""
    cdef const int32_t* bits = NULL
    cdef Vec[int32_t] found = zeros(bits)
    cdef Vec[real] values
    cdef Py_ssize_t x
    for x from 0 <= x < count by lanes(words):
        values = load_up_to(words + x, count - x, words)
        found = found | bit_cast(values - values, bits)
        if pairs:  # a bfloat16 is the top half of a float
            values = bit_cast(bit_cast(values, bits) << 16, words)
            found = found | bit_cast(values - values, bits)
    return not any_true(is_nan(bit_cast(found, words)))
