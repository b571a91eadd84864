from libc.stdint cimport int32_t

from fastconv._core cimport dtypes
from fastconv._core.dtypes cimport number

from .box cimport Box
from .tensor cimport Format
from .word cimport Word

cdef void read_words(
    char* words, Word word, const char* array, Format format, Box* box
) noexcept nogil
cdef void write_words(
    const char* words, Word word, char* array, Format format, Box* box
) noexcept nogil


cdef inline void read_box(number* words, const char* array, Format format, Box* box) noexcept nogil:
    """`read_words`, for a caller that knows its type of word."""
    cdef Word word = Word(dtypes.INT64, sizeof(number), 0, 0, 1)
    if number is float:
        word.code = dtypes.FLOAT
    elif number is double:
        word.code = dtypes.DOUBLE
    elif number is int32_t:
        word.code = dtypes.INT32
    read_words(<char*>words, word, array, format, box)
