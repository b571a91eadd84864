# The gradient to the weight of groups that are too thin for the GEMM, such as depthwise ones.
#
# Both operands are whole vectors, of neighbouring pixels or of neighbouring groups. A tile holds
# the sums of a few rows of the strip with a few outputs.

from fastconv._core.dtypes cimport real
from fastconv._simd.vec cimport (
    Mask,
    Vec,
    fma,
    iota,
    lanes,
    less,
    load,
    select,
    splat,
    store,
    sum_lanes,
    zeros,
)

cdef enum:
    MOST_TILE_ROWS = 9
    MOST_TILE_OUTPUTS = 3

# Every distance counts words.
ctypedef struct Dots:
    Py_ssize_t rows, outputs, lines
    Py_ssize_t vectors, tail  # in each line: whole vectors, and the lanes of one more
    const Py_ssize_t* strip_rows
    const Py_ssize_t* sum_rows
    const Py_ssize_t* line_starts  # in the strip
    Py_ssize_t strip_step, dy_step  # from one vector of a line to the next
    Py_ssize_t dy_pitch, sum_pitch  # from one output to the next
    bint adds_lanes


cdef inline void add_dots(
    const Dots* dots, const real* strip, const real* dy, real* sums
) noexcept nogil:
    cdef Py_ssize_t output, row, left
    for output from 0 <= output < dots.outputs by MOST_TILE_OUTPUTS:
        row, left = 0, dots.outputs - output
        while row < dots.rows:
            if left >= 3:
                row += add_tile(dots[0], strip, dy, sums, row, 3, 3)
            elif left == 2:
                row += add_tile(dots[0], strip, dy, sums, row, 5, 2)
            elif dots.rows - row > 5:
                row += add_tile(dots[0], strip, dy, sums, row, 9, 1)
            else:
                row += add_tile(dots[0], strip, dy, sums, row, 5, 1)
        dy += MOST_TILE_OUTPUTS * dots.dy_pitch
        sums += MOST_TILE_OUTPUTS * dots.sum_pitch


cdef inline Py_ssize_t add_tile(
    Dots dots, const real* strip, const real* dy, real* sums, Py_ssize_t first,
    int rows, int outputs,
) noexcept nogil:
    """`rows` and `outputs` are constants. Return how many of those rows the block has."""
    cdef Vec[real] tile[MOST_TILE_ROWS][MOST_TILE_OUTPUTS]
    cdef Vec[real] right[MOST_TILE_OUTPUTS]
    cdef Vec[real] left, zero = zeros(dy)
    cdef Mask[real] in_tail = less(iota(<real>0), splat(<real>dots.tail))
    cdef Py_ssize_t starts[MOST_TILE_ROWS]
    cdef Py_ssize_t count = min(dots.rows - first, rows), line, _vector, row, output
    cdef const real* x
    cdef real* target
    for row in range(rows):
        starts[row] = dots.strip_rows[first + min(row, count - 1)]
        for output in range(outputs):
            tile[row][output] = zero
    for line in range(dots.lines):
        x = strip + dots.line_starts[line]
        for _vector in range(dots.vectors):
            for output in range(outputs):
                right[output] = load(dy + output * dots.dy_pitch)
            for row in range(rows):
                left = load(x + starts[row])
                for output in range(outputs):
                    tile[row][output] = fma(left, right[output], tile[row][output])
            x += dots.strip_step
            dy += dots.dy_step
        if dots.tail:  # both sides are masked, since 0 times inf is NaN
            for output in range(outputs):
                right[output] = select(in_tail, load(dy + output * dots.dy_pitch), zero)
            for row in range(rows):
                left = select(in_tail, load(x + starts[row]), zero)
                for output in range(outputs):
                    tile[row][output] = fma(left, right[output], tile[row][output])
            dy += lanes(dy)
    for row in range(rows):
        for output in range(outputs if row < count else 0):
            target = sums + dots.sum_rows[first + row] + output * dots.sum_pitch
            if dots.adds_lanes:
                target[0] += sum_lanes(tile[row][output])
            else:
                store(target, load(target) + tile[row][output])
    return count
