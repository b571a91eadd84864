# Copying a strided box between an array and a kernel's words, converting on the way.
#
# This is all the packing there is: matrix panels, convolution weights, padded strips of pixels
# and the interleaving of results are each a box with other strides.

include "move.pxi"
include "recode.pxi"

cdef enum:
    MAX_AXES = 10
    STAGE_WORDS = 2048

ctypedef struct Axis:
    Py_ssize_t extent
    Py_ssize_t array_step  # in elements
    Py_ssize_t word_step

# Its axes are kept in order of array step, shortest first, so the array is visited in order.
ctypedef struct Box:
    int rank
    bint empty
    Axis axes[MAX_AXES]


cdef inline void clear(Box* box) noexcept nogil:
    box.rank, box.empty = 0, False


cdef inline size_t nearness(Py_ssize_t step) noexcept nogil:
    """Orders steps by length, with a broadcast's step of 0 last."""
    return <size_t>(step if step > 0 else -step) - 1


cdef void add_axis(
    Box* box, Py_ssize_t extent, Py_ssize_t array_step, Py_ssize_t word_step
) noexcept nogil:
    cdef int place = box.rank
    box.empty |= extent <= 0
    if extent > 1:
        while place and nearness(box.axes[place - 1].array_step) > nearness(array_step):
            box.axes[place] = box.axes[place - 1]
            place -= 1
        box.axes[place] = Axis(extent, array_step, word_step)
        box.rank += 1


cdef void simplify(Box* box) noexcept nogil:
    """Join axes that continue each other, and bring second the one densest in words."""
    cdef int rank = min(box.rank, 1), i, densest = 1
    cdef Axis* inner
    for i in range(1, box.rank):
        inner = &box.axes[rank - 1]
        if (box.axes[i].array_step == inner.extent * inner.array_step
                and box.axes[i].word_step == inner.extent * inner.word_step):
            inner.extent *= box.axes[i].extent
        else:
            box.axes[rank] = box.axes[i]
            if box.axes[rank].word_step < box.axes[densest].word_step:
                densest = rank
            rank += 1
    for i in range(densest, 1, -1):
        box.axes[i], box.axes[i - 1] = box.axes[i - 1], box.axes[i]
    for i in range(rank, 2):
        box.axes[i] = Axis(1, 1, 1) if i == 0 else Axis(1, 0, 0)
    box.rank = max(rank, 2)


cdef inline void read_box(number* words, Elements array, Box* box) noexcept nogil:
    copy_box(words, array, box, True)


cdef inline void write_box(const number* words, Elements array, Box* box) noexcept nogil:
    copy_box(<number*>words, array, box, False)


cdef void copy_box(number* words, Elements array, Box* box, bint reading) noexcept nogil:
    cdef Py_ssize_t position[MAX_AXES]
    cdef Py_ssize_t word = 0, element = 0
    cdef int i
    if box.empty:
        return
    simplify(box)
    for i in range(MAX_AXES):
        position[i] = 0
    while True:
        copy_rectangle(words + word, advanced(array, element), box.axes[1], box.axes[0], reading)
        for i in range(2, box.rank):
            position[i] += 1
            word += box.axes[i].word_step
            element += box.axes[i].array_step
            if position[i] < box.axes[i].extent:
                break
            word -= position[i] * box.axes[i].word_step
            element -= position[i] * box.axes[i].array_step
            position[i] = 0
        else:
            return


cdef inline void copy_rectangle(
    number* words, Elements array, Axis rows, Axis columns, bint reading
) noexcept nogil:
    cdef Steps in_words = Steps(rows.word_step, columns.word_step)
    cdef Steps in_array = Steps(rows.array_step, columns.array_step)
    cdef number* data = <number*>array.data
    if holds_words(&array, words):
        if reading:
            move_rectangle(words, in_words, data, in_array, rows.extent, columns.extent)
        else:
            move_rectangle(data, in_array, words, in_words, rows.extent, columns.extent)
    elif in_words.column == 1:
        convert_rows(words, in_words.row, array, in_array, rows.extent, columns.extent, reading)
    else:
        convert_and_move(words, in_words, array, in_array, rows.extent, columns.extent, reading)


cdef inline void convert_rows(
    number* words, Py_ssize_t pitch, Elements array, Steps steps,
    Py_ssize_t rows, Py_ssize_t columns, bint reading,
) noexcept nogil:
    if pitch == columns and steps.row == columns * steps.column:
        rows, columns = 1, rows * columns
    if reading:
        read_rows(words, pitch, &array, steps, rows, columns)
    else:
        write_rows(words, pitch, &array, steps, rows, columns)


cdef void convert_and_move(
    number* words, Steps in_words, Elements array, Steps in_array,
    Py_ssize_t rows, Py_ssize_t columns, bint reading,
) noexcept nogil:
    """Convert along the array's rows and transpose, by way of a buffer that stays in cache."""
    cdef number stage[STAGE_WORDS]
    cdef Py_ssize_t pitch = min(columns, STAGE_WORDS // MAX_LANES)
    cdef Py_ssize_t height = STAGE_WORDS // pitch // MAX_LANES * MAX_LANES
    cdef Py_ssize_t row = 0, column, high, wide
    cdef number* corner
    cdef Elements place
    while row < rows:
        column = 0
        while column < columns:
            high, wide = min(height, rows - row), min(pitch, columns - column)
            corner = words + row * in_words.row + column * in_words.column
            place = advanced(array, row * in_array.row + column * in_array.column)
            if not reading:
                move_rectangle(&stage[0], Steps(pitch, 1), corner, in_words, high, wide)
            convert_rows(&stage[0], pitch, place, in_array, high, wide, reading)
            if reading:
                move_rectangle(corner, in_words, &stage[0], Steps(pitch, 1), high, wide)
            column += pitch
        row += height
