# Converting rows between an array's elements, of a type known at run time, and a kernel's words.

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from fastconv._core cimport dtypes
from fastconv._core.dtypes cimport TypeCode, storage
from fastconv._simd.convert cimport BFloat16, Half, is_float, load_as, load_part_as, store_as, store_part_as

ctypedef fused narrow:
    int8_t
    uint8_t
    uint16_t

# A place in an array, and how its elements make words.
ctypedef struct Elements:
    char* data
    TypeCode code
    Py_ssize_t itemsize
    int depth  # elements in a word
    int present  # of which this many exist; the rest are zeros
    Py_ssize_t depth_step  # the distance between them
    bint flip  # turn int8 into uint8, or back, by adding 128


cdef Elements elements_of(array, TypeCode code) except *:
    """A memoryview fixes the dtype and the rank, and these operands may have any of either."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    cdef Elements first = Elements(<char*>view.buf, code, view.itemsize, 1, 1, 0, False)
    PyBuffer_Release(&view)  # the caller's reference keeps the memory
    return first


cdef inline Elements advanced(Elements array, Py_ssize_t distance) noexcept nogil:
    array.data += distance * array.itemsize
    return array


cdef inline bint holds_words(const Elements* array, const number* like) noexcept nogil:
    """Whether the elements are the kernel's words already."""
    if number is float:
        return array.code == dtypes.FLOAT
    elif number is double:
        return array.code == dtypes.DOUBLE
    else:
        return array.itemsize == sizeof(number)


cdef void read_rows(
    number* words, Py_ssize_t pitch, const Elements* array, Steps by,
    Py_ssize_t rows, Py_ssize_t columns,
) noexcept nogil:
    cdef TypeCode code = array.code
    cdef const char* data = array.data
    if array.depth > 1:
        if code == dtypes.INT8:
            bundle(<int32_t*>words, pitch, <const int8_t*>data, array[0], by, rows, columns)
        elif code == dtypes.UINT8:
            bundle(<int32_t*>words, pitch, <const uint8_t*>data, array[0], by, rows, columns)
        else:
            bundle(<int32_t*>words, pitch, <const uint16_t*>data, array[0], by, rows, columns)
    elif code == dtypes.HALF:
        widen(words, pitch, <const Half*>data, by, rows, columns)
    elif code == dtypes.BFLOAT16:
        widen(words, pitch, <const BFloat16*>data, by, rows, columns)
    elif code == dtypes.FLOAT:
        widen(words, pitch, <const float*>data, by, rows, columns)
    elif code == dtypes.INT8:
        widen(words, pitch, <const int8_t*>data, by, rows, columns)
    elif code == dtypes.INT16:
        widen(words, pitch, <const int16_t*>data, by, rows, columns)
    elif code == dtypes.INT32:
        widen(words, pitch, <const int32_t*>data, by, rows, columns)
    elif code == dtypes.INT64:
        widen(words, pitch, <const int64_t*>data, by, rows, columns)
    elif code == dtypes.UINT8 or code == dtypes.BOOL:
        widen(words, pitch, <const uint8_t*>data, by, rows, columns)
    elif code == dtypes.UINT16:
        widen(words, pitch, <const uint16_t*>data, by, rows, columns)
    elif code == dtypes.UINT32:
        widen(words, pitch, <const uint32_t*>data, by, rows, columns)
    elif code == dtypes.UINT64:
        widen(words, pitch, <const uint64_t*>data, by, rows, columns)


cdef void write_rows(
    const number* words, Py_ssize_t pitch, const Elements* array, Steps to,
    Py_ssize_t rows, Py_ssize_t columns,
) noexcept nogil:
    if number is float:
        if array.code == dtypes.HALF:
            shorten(words, pitch, <Half*>array.data, to, rows, columns)
        else:
            shorten(words, pitch, <BFloat16*>array.data, to, rows, columns)
    elif number is int32_t:
        shorten(words, pitch, <uint8_t*>array.data, to, rows, columns)


cdef inline void widen(
    number* words, Py_ssize_t pitch, const storage* data, Steps by,
    Py_ssize_t rows, Py_ssize_t columns,
) noexcept nogil:
    cdef storage gathered[MAX_LANES]
    cdef Py_ssize_t width = lanes(words), row, column, count, i
    cdef const storage* start
    if sizeof(storage) > sizeof(number) or (is_float(data) and not is_float(words)):
        return  # never asked for, and so never compiled
    for row in range(rows):
        column = 0
        while by.column == 1 and column + width <= columns:
            store(words + row * pitch + column, load_as(data + row * by.row + column, words))
            column += width
        while column < columns:
            count = min(width, columns - column)
            start = data + row * by.row + column * by.column
            if by.column != 1:
                for i in range(count):
                    gathered[i] = start[i * by.column]
                start = gathered
            store_part(words + row * pitch + column, load_part_as(start, count, words), count)
            column += width


cdef inline void shorten(
    const number* words, Py_ssize_t pitch, storage* data, Steps to,
    Py_ssize_t rows, Py_ssize_t columns,
) noexcept nogil:
    cdef storage rounded[MAX_LANES]
    cdef Py_ssize_t width = lanes(words), row, column, count, i
    cdef storage* start
    for row in range(rows):
        column = 0
        while to.column == 1 and column + width <= columns:
            store_as(data + row * to.row + column, load(words + row * pitch + column))
            column += width
        while column < columns:
            count = min(width, columns - column)
            start = data + row * to.row + column * to.column
            if to.column == 1:
                store_part_as(start, load_part(words + row * pitch + column, count), count)
            else:
                store_as(&rounded[0], load_part(words + row * pitch + column, count))
                for i in range(count):
                    start[i * to.column] = rounded[i]
            column += width


cdef void bundle(
    int32_t* words, Py_ssize_t pitch, const narrow* data, Elements array, Steps by,
    Py_ssize_t rows, Py_ssize_t columns,
) noexcept nogil:
    """Put `depth` elements in each word, the first in its low bits."""
    cdef Py_ssize_t row
    cdef bint adjacent = array.depth_step == 1 and by.column == array.depth == array.present
    for row in range(rows):
        if adjacent and array.depth == 4:
            copy_fields(<uint8_t*>words, data, columns * 4, <uint8_t>(128 * array.flip))
        elif adjacent:
            copy_fields(<uint16_t*>words, data, columns * 2, <uint16_t>0)
        elif array.present == array.depth == 4:
            merge_fields(words, data, &array, by.column, columns, 4, 4)
        elif array.present == array.depth == 2:
            merge_fields(words, data, &array, by.column, columns, 2, 2)
        else:
            merge_fields(words, data, &array, by.column, columns, array.depth, array.present)
        words += pitch
        data += by.row


ctypedef fused field:
    uint8_t
    uint16_t


cdef inline void copy_fields(
    field* fields, const narrow* data, Py_ssize_t count, field flip
) noexcept nogil:
    cdef Py_ssize_t width = lanes(fields), done = 0
    while done + width <= count:
        store(fields + done, load_as(data + done, fields) ^ splat(flip))
        done += width
    if done < count:
        count -= done
        store_part(fields + done, load_part_as(data + done, count, fields) ^ splat(flip), count)


cdef inline void merge_fields(
    int32_t* words, const narrow* data, const Elements* array, Py_ssize_t step, Py_ssize_t columns,
    int depth, int present,
) noexcept nogil:
    cdef int bits = 32 // depth, i
    cdef int32_t mask = (1 << bits) - 1, flip = 128 * array.flip
    cdef Py_ssize_t width = lanes(words), done = 0, column
    cdef Vec[int32_t] merged, part
    cdef uint32_t word, value
    while step == 1 and done + width <= columns:
        merged = zeros(words)
        for i in range(present):
            part = load_as(data + done + i * array.depth_step, words) ^ splat(flip)
            merged = merged | (part & splat(mask)) << i * bits
        store(words + done, merged)
        done += width
    for column in range(done, columns):
        word = 0
        for i in range(present):
            value = (data[column * step + i * array.depth_step] ^ flip) & mask
            word |= value << i * bits
        words[column] = word
