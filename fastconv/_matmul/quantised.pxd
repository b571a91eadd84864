from libc.stdint cimport int32_t

from fastconv._shared.gemm cimport Gemm, Matrix, matrix_at
from fastconv._shared.sizes cimport round_up
from fastconv._shared.word cimport Word

from .product cimport Operand, Product

cdef void remove_zero_points(
    const Product* product, Gemm sums, Matrix by_row, Matrix by_column,
    Py_ssize_t first_row, Py_ssize_t first_column, Py_ssize_t k,
) noexcept nogil
cdef void rescale(
    const Product* product, const Gemm* sums, Py_ssize_t first_row, Py_ssize_t first_column
) noexcept nogil


cdef inline bint has_zero_points(const Operand* operand) noexcept nogil:
    return operand.flip_sign or operand.zero_points.values != NULL


cdef inline Matrix ones(char* words, Py_ssize_t k, Word word) noexcept nogil:
    """A row or column of ones, whose product with an operand sums it along k."""
    cdef int32_t one = 0x01010101 if word.values == 4 else 0x10001 if word.values == 2 else 1
    cdef Py_ssize_t step
    for step in range(k):
        (<int32_t*>words)[step] = one
    return matrix_at(words, 0, 0, 0)


cdef inline Matrix row_corrections(char* words, Py_ssize_t rows) noexcept nogil:
    """Two words for each row, of which the first starts out as the row's sum."""
    return matrix_at(words, 2 * rows, 2, 0)


cdef inline Matrix column_corrections(char* words, Py_ssize_t columns, Word word) noexcept nogil:
    """Two rows, of which the second holds the columns' sums."""
    cdef Py_ssize_t pitch = round_up(columns, word.lanes)
    return matrix_at(words, 2 * pitch, pitch, 0)
