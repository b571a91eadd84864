# Strided five-axis views, and how to visit them in as few and as long runs as possible.

from libc.stdint cimport uint8_t

from .pool_plan cimport AXES, CHANNELS, COLUMNS, Range

ctypedef struct Box:
    uint8_t* start
    Py_ssize_t size[AXES]
    Py_ssize_t step[AXES]  # in bytes

cdef enum:
    SOURCE
    TARGET
    EXTRA  # an average's divisors, or a maximum's indices
    OPERANDS

# What a vector loop works on: `rows` runs of `run` consecutive elements, in each operand.
ctypedef struct Block:
    uint8_t* start[OPERANDS]
    Py_ssize_t step[OPERANDS]
    Py_ssize_t run, rows

# Yields the blocks that make up boxes of one size.
ctypedef struct Sweep:
    Block block
    int depth  # loops around the run; the block holds the first
    Py_ssize_t size[AXES]
    Py_ssize_t done[AXES]
    Py_ssize_t step[AXES][OPERANDS]


cdef inline Box pitched_box(
    uint8_t* start, const Py_ssize_t* size, Py_ssize_t element_bytes, Py_ssize_t pitch
) noexcept nogil:
    """Lay out a box whose rows start `pitch` pixels apart."""
    cdef Box box
    cdef int axis
    box.start = start
    for axis in range(AXES - 1, -1, -1):
        box.size[axis] = size[axis]
        box.step[axis] = element_bytes
        element_bytes *= pitch if axis == COLUMNS else size[axis]
    return box


cdef inline Box dense_box(
    uint8_t* start, const Py_ssize_t* size, Py_ssize_t element_bytes
) noexcept nogil:
    return pitched_box(start, size, element_bytes, size[COLUMNS])


cdef inline void narrow(Box* box, int axis, Range part) noexcept nogil:
    box.start += part.first * box.step[axis]
    box.size[axis] = part.count


cdef inline void take_pixels_as_elements(Box* box) noexcept nogil:
    """Make runs go along the rows, whatever lies between one pixel and the next."""
    box.size[CHANNELS], box.step[CHANNELS] = 1, box.step[COLUMNS]


cdef inline Box part_of(const Box* whole, const Range* parts) noexcept nogil:
    cdef Box box = whole[0]
    cdef int axis
    for axis in range(AXES):
        narrow(&box, axis, parts[axis])
    return box


cdef inline Py_ssize_t rows_in(const Py_ssize_t* size) noexcept nogil:
    return size[0] * size[1] * size[2]


cdef inline Py_ssize_t extent(const Box* box) noexcept nogil:
    """Give the distance from a box's first byte to its end."""
    cdef Py_ssize_t distance = box.step[CHANNELS]
    cdef int axis
    for axis in range(AXES):
        distance += (box.size[axis] - 1) * box.step[axis]
    return distance


cdef inline bint is_dense(const Box* box) noexcept nogil:
    cdef Py_ssize_t elements = rows_in(box.size) * box.size[COLUMNS] * box.size[CHANNELS]
    return extent(box) == elements * box.step[CHANNELS]


cdef inline void start_sweep(
    Sweep* sweep, const Box* source, const Box* target, const Box* extra
) noexcept nogil:
    """Make the first block, joining axes that follow on in every box. `target` sets the size."""
    cdef const Box* boxes[OPERANDS]
    cdef int axis, operand, depth = 0
    cdef bint follows
    boxes[SOURCE], boxes[TARGET], boxes[EXTRA] = source, target, extra if extra else source
    sweep.size[0], sweep.size[1] = target.size[CHANNELS], 1
    for operand in range(OPERANDS):
        sweep.block.start[operand] = boxes[operand].start
        sweep.step[0][operand], sweep.step[1][operand] = boxes[operand].step[CHANNELS], 0
    for axis in range(COLUMNS, -1, -1):
        if target.size[axis] == 1:
            continue
        follows = True
        for operand in range(OPERANDS):
            follows &= boxes[operand].step[axis] == sweep.size[depth] * sweep.step[depth][operand]
        if follows:
            sweep.size[depth] *= target.size[axis]
            continue
        depth += 1
        sweep.size[depth], sweep.done[depth] = target.size[axis], 0
        for operand in range(OPERANDS):
            sweep.step[depth][operand] = boxes[operand].step[axis]
    sweep.depth = depth
    sweep.block.run, sweep.block.rows = sweep.size[0], sweep.size[1]
    for operand in range(OPERANDS):
        sweep.block.step[operand] = sweep.step[1][operand]


cdef inline bint advance(Sweep* sweep) noexcept nogil:
    """Move on to the next block, in memory order, if there is one."""
    cdef int depth, operand
    for depth in range(2, sweep.depth + 1):
        if sweep.done[depth] + 1 < sweep.size[depth]:
            sweep.done[depth] += 1
            for operand in range(OPERANDS):
                sweep.block.start[operand] += sweep.step[depth][operand]
            return True
        for operand in range(OPERANDS):
            sweep.block.start[operand] -= sweep.done[depth] * sweep.step[depth][operand]
        sweep.done[depth] = 0
    return False


cdef inline uint8_t* row_of(const Block* block, int operand, Py_ssize_t row) noexcept nogil:
    return block.start[operand] + row * block.step[operand]
