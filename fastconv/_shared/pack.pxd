from .box cimport Axis, Box
from .tensor cimport Format
from .word cimport Word

cdef void pack_box(
    char* words, Word word, const char* array, Format format, bint flip_sign, Box box, Axis k
) noexcept nogil
cdef bint all_finite(const char* words, Word word, Py_ssize_t count) noexcept nogil
