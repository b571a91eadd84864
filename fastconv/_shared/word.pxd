# A word is what one lane of a sum holds: a float, a double, an int32 or an int64.
#
# An operand's word is one such number, or several narrow values that a dot-product instruction
# multiplies at once: two bfloat16 or int16, or four bytes.

from fastconv._core cimport dtypes
from fastconv._core.dtypes cimport TypeCode

from .tensor cimport Format

# `word_of` in gemm.pyx makes one. Code that learns the vector width from it serves every
# instruction set.
ctypedef struct Word:
    TypeCode code
    int size  # in bytes
    int lanes  # words in a vector
    int sums  # vectors of sums that fit the registers
    int values  # in each word of an operand: 1, 2 or 4


cdef inline bint is_word(Format format, Word word) noexcept nogil:
    """Whether an element has the bits of a word. Signed and unsigned sums are the same bits."""
    return format.size == word.size and (format.code == word.code or word.code > dtypes.DOUBLE)


cdef inline char* skip(const char* words, Py_ssize_t count, Word word) noexcept nogil:
    return <char*>words + count * word.size
