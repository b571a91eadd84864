# A box pairs a strided part of an array with a part of a buffer, element for element.
#
# This is all the packing there is. Matrix panels, convolution weights, padded pixels, the
# interleaving of results and the staging of awkward views are each a box with other strides.
# `move` copies a box as it is, and `convert` changes its dtype on the way.

from .sizes cimport magnitude

cdef enum:
    MAX_AXES = 12

ctypedef struct Axis:
    Py_ssize_t extent
    Py_ssize_t stride  # in the array, in bytes
    Py_ssize_t pitch  # in the buffer, in its elements

ctypedef struct Box:
    int rank
    bint empty
    Axis axes[MAX_AXES]  # by stride, shortest first, so that the array is visited in order

# A position along the outer axes of a box.
ctypedef struct Cursor:
    Py_ssize_t index[MAX_AXES]
    Py_ssize_t in_array, in_buffer


cdef inline void clear(Box* box) noexcept nogil:
    box.rank, box.empty = 0, False


cdef inline size_t sort_key(Py_ssize_t distance) noexcept nogil:
    """Orders strides or pitches by length, with a broadcast's 0 last."""
    return <size_t>magnitude(distance) - 1


cdef inline void add_axis(
    Box* box, Py_ssize_t extent, Py_ssize_t stride, Py_ssize_t pitch
) noexcept nogil:
    cdef int place = box.rank
    box.empty |= extent <= 0
    if extent > 1:
        while place and sort_key(box.axes[place - 1].stride) > sort_key(stride):
            box.axes[place] = box.axes[place - 1]
            place -= 1
        box.axes[place] = Axis(extent, stride, pitch)
        box.rank += 1


cdef inline void simplify(Box* box, Py_ssize_t element_bytes) noexcept nogil:
    """Join axes that continue each other, and leave at least two.

    The first is then the densest in the array, and the second the densest of the rest in the
    buffer. Copies loop over those two.
    """
    cdef int rank = min(box.rank, 1), densest = 1, i
    cdef Axis* inner
    for i in range(1, box.rank):
        inner = &box.axes[rank - 1]
        if (box.axes[i].stride == inner.extent * inner.stride
                and box.axes[i].pitch == inner.extent * inner.pitch):
            inner.extent *= box.axes[i].extent
        else:
            box.axes[rank] = box.axes[i]
            if sort_key(box.axes[rank].pitch) < sort_key(box.axes[densest].pitch):
                densest = rank
            rank += 1
    for i in range(densest, 1, -1):
        box.axes[i], box.axes[i - 1] = box.axes[i - 1], box.axes[i]
    for i in range(rank, 2):
        box.axes[i] = Axis(1, element_bytes, 1) if i == 0 else Axis(1, 0, 0)
    box.rank = max(rank, 2)


cdef inline void start_cursor(Cursor* cursor) noexcept nogil:
    cdef int i
    cursor.in_array = cursor.in_buffer = 0
    for i in range(2, MAX_AXES):
        cursor.index[i] = 0


cdef inline bint advance(Cursor* cursor, const Box* box) noexcept nogil:
    """Step along the axes after the first two. Return False at the end of the box."""
    cdef int i
    for i in range(2, box.rank):
        cursor.index[i] += 1
        cursor.in_array += box.axes[i].stride
        cursor.in_buffer += box.axes[i].pitch
        if cursor.index[i] < box.axes[i].extent:
            return True
        cursor.in_array -= cursor.index[i] * box.axes[i].stride
        cursor.in_buffer -= cursor.index[i] * box.axes[i].pitch
        cursor.index[i] = 0
    return False
