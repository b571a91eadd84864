from fastconv._core cimport dtypes
from fastconv._core.dtypes cimport number

from .box cimport Box
from .tensor cimport Format

cdef void read_box(number* words, const char* array, Format format, Box* box) noexcept nogil
cdef void write_box(const number* words, char* array, Format format, Box* box) noexcept nogil


cdef inline bint is_word(Format format, const number* like) noexcept nogil:
    """Whether elements have the dtype of a kernel's words. Their byte order may differ."""
    if number is float:
        return format.code == dtypes.FLOAT
    elif number is double:
        return format.code == dtypes.DOUBLE
    else:
        return format.size == sizeof(number)
