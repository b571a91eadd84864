from .epilogue cimport Epilogue
from .word cimport Word

# A batch of matrices of words, whose rows are contiguous. Every distance counts words.
ctypedef struct Matrix:
    char* data
    Py_ssize_t item_pitch, row_pitch
    Py_ssize_t panel_pitch  # B only: from one panel of NR columns to the next
    # These may be NULL. A convolution lists where its pixels and its taps lie.
    const Py_ssize_t* rows  # both A and C: where each row starts. Their `row_pitch` is then 0
    const Py_ssize_t* offsets  # A, or a B of floats: where each step of k lies

ctypedef struct Gemm:
    Word word
    Py_ssize_t items, m, n, k, nr
    Matrix a, b, c
    bint accumulate
    bint reuses_b  # with offsets into B: its steps overlap, so a panel should stay in L1
    Epilogue epilogue

cdef Word word_of(int type_code, int values) noexcept nogil
cdef void multiply(const Gemm* gemm) noexcept nogil


cdef inline Matrix matrix_at(
    const char* data, Py_ssize_t item_pitch, Py_ssize_t row_pitch, Py_ssize_t panel_pitch
) noexcept nogil:
    return Matrix(<char*>data, item_pitch, row_pitch, panel_pitch, NULL, NULL)


cdef inline void apply_epilogue(const Gemm* block) noexcept nogil:
    """Finish sums that are in C already, for a route that does not use the tile."""
    cdef Gemm finish
    if block.epilogue.bias or block.epilogue.bounds:
        finish = block[0]
        finish.k, finish.nr, finish.accumulate = 0, block.word.lanes, True
        multiply(&finish)
