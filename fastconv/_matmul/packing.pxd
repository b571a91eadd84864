# Blocks of A and B as the tile reads them: where they lie, or packed.
#
# A packed B is a row of panels, each NR columns wide with its steps of k one after another.
# A packed A is the same thing for its transpose, with NR = 1.

from libc.string cimport memset

from fastconv._shared.box cimport Axis, Box, add_axis, clear
from fastconv._shared.gemm cimport Matrix, matrix_at
from fastconv._shared.pack cimport pack_box
from fastconv._shared.sizes cimport ceil_div, round_up
from fastconv._shared.tensor cimport Tensor, swap_axes
from fastconv._shared.word cimport Word, skip

from .product cimport COLUMNS, ITEMS, ROWS

cdef enum:
    ROWS_AT_A_TIME = 8


cdef inline Matrix as_rows(const Tensor* block, Word word) noexcept nogil:
    """View a block of A or C where it lies."""
    return matrix_at(
        block.data, block.strides[ITEMS] // word.size, block.strides[ROWS] // word.size, 0
    )


cdef inline Matrix as_panels(const Tensor* b, Word word, Py_ssize_t nr) noexcept nogil:
    """View a block of B where it lies."""
    return matrix_at(
        b.data, b.strides[ITEMS] // word.size, b.strides[ROWS] * word.values // word.size,
        b.strides[COLUMNS] * nr // word.size,
    )


cdef inline Matrix pack_rows(char* words, Tensor a, Word word, bint flip_sign) noexcept nogil:
    swap_axes(&a, ROWS, COLUMNS)
    cdef Matrix packed = pack_panels(words, &a, word, flip_sign, 1)
    return matrix_at(words, packed.item_pitch, packed.panel_pitch, 0)


cdef inline Matrix pack_panels(
    char* words, const Tensor* b, Word word, bint flip_sign, Py_ssize_t nr
) noexcept nogil:
    cdef Py_ssize_t k = b.shape[ROWS], columns = b.shape[COLUMNS], whole = columns // nr
    cdef Py_ssize_t panel_pitch = ceil_div(k, word.values) * nr
    cdef Py_ssize_t item_pitch = ceil_div(columns, nr) * panel_pitch, item, first
    cdef Box items, box
    clear(&items)
    add_axis(&items, b.shape[ITEMS], b.strides[ITEMS], item_pitch)

    # A few rows at a time go to every panel, so that both reading and writing are in long runs.
    cdef bint by_rows = nr > 1 and whole > 1 and b.strides[COLUMNS] == b.format.size
    cdef Py_ssize_t rows = ROWS_AT_A_TIME * word.values if by_rows else k
    box = items
    add_axis(&box, whole, nr * b.strides[COLUMNS], panel_pitch)
    add_axis(&box, nr, b.strides[COLUMNS], 1)
    for first from 0 <= first < k by rows:
        pack_box(
            skip(words, first // word.values * nr, word), word, b.data + first * b.strides[ROWS],
            b.format, flip_sign, box, Axis(min(rows, k - first), b.strides[ROWS], nr),
        )

    cdef char* last = skip(words, whole * panel_pitch, word)
    if whole * nr < columns:
        # Stale subnormals in the unused lanes would be slow to multiply.
        for item in range(b.shape[ITEMS] if columns % word.lanes else 0):
            memset(skip(last, item * item_pitch, word), 0, panel_pitch * word.size)
        add_axis(&items, columns - whole * nr, b.strides[COLUMNS], 1)
        pack_box(
            last, word, b.data + whole * nr * b.strides[COLUMNS], b.format, flip_sign, items,
            Axis(k, b.strides[ROWS], nr),
        )
    return matrix_at(words, item_pitch, nr, panel_pitch)


cdef inline Py_ssize_t packed_bytes(
    Py_ssize_t items, Py_ssize_t k, Py_ssize_t columns, Py_ssize_t nr, Word word
) noexcept nogil:
    return items * k * round_up(columns, nr) * word.size
