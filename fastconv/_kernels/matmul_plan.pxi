# A product's plan as the kernel reads it. `_matmul/plan.py` fills it in.

# The distances to the next matrix of a run, row and column, in an array's elements.
ctypedef struct Strides:
    Py_ssize_t item, row, column

ctypedef struct Geometry:
    Py_ssize_t batch, m, n, k, steps  # steps is k in words
    int depth
    TypeCode a_code, b_code, c_code, bias_code
    Strides a, b, c, bias
    bint a_ready, b_ready, c_ready  # holds words as the tile takes them
    bint flip_a, flip_b, has_bias, unsigned_sums
    bint dots  # lanes run along k, and B is packed as rows like A
    Py_ssize_t panel, b_panel  # a panel's columns, and the distance between them in a ready B
    Py_ssize_t b_end  # where a ready B's memory ends, or 0 if whole vectors fit its rows

    Py_ssize_t tasks, block_items, block_rows, block_columns, block_steps, chunk_rows
    Py_ssize_t parts, part_steps  # k is split where C is too small to share out

    # Where each buffer starts in a thread's scratch, and the size of it all, in words.
    Py_ssize_t left_room, right_room, sums_room, bias_room
    Py_ssize_t ones_room, row_totals_room, column_totals_room, room
    Py_ssize_t bias_words  # the least that the bias's buffer holds

ctypedef struct BatchAxis:
    Py_ssize_t extent, a, b, c, bias

# One value, or one for each row or column.
ctypedef struct Series:
    const void* values
    bint varies

ctypedef struct ZeroPoints:
    bint by_left, by_right  # whether any of that operand's is not zero
    Series left, right

ctypedef struct Scales:
    bint given
    Series left, right
    float scale, zero_point, low, high

ctypedef struct Job:
    const Geometry* geometry
    const BatchAxis* batch_axes  # fastest first; a task takes a run along the first
    Py_ssize_t batch_rank
    Elements a, b, c, bias
    const void* bounds
    ZeroPoints offsets
    Scales scales
    void* partial_sums

ctypedef struct Task:
    Elements a, b, c, bias  # at the start of its first matrix
    Py_ssize_t item, items, row, rows, column, columns, part, first_step, end_step


cdef class Plan:
    cdef Geometry geometry
    cdef Job job
    cdef const Py_ssize_t[:, ::1] batch_axes

    def __init__(self, Geometry geometry, const Py_ssize_t[:, ::1] batch_axes):
        self.geometry, self.batch_axes = geometry, batch_axes
        self.job.geometry = &self.geometry
        self.job.batch_axes = <const BatchAxis*>&batch_axes[0, 0]
        self.job.batch_rank = batch_axes.shape[0]


cdef class Quantisation:
    """Zero points to take from the operands, and scales that turn the sums into 8-bit levels."""

    cdef ZeroPoints offsets
    cdef Scales scales
    cdef list arrays

    def __init__(self):
        self.arrays = []

    def subtract(self, const int32_t[::1] left, const int32_t[::1] right):
        self.arrays += [left, right]
        self.offsets.left = Series(&left[0], left.shape[0] > 1)
        self.offsets.right = Series(&right[0], right.shape[0] > 1)
        self.offsets.by_left = left.shape[0] > 1 or left[0] != 0
        self.offsets.by_right = right.shape[0] > 1 or right[0] != 0

    def rescale(
        self, const float[::1] left, const float[::1] right,
        float scale, float zero_point, float low, float high,
    ):
        self.arrays += [left, right]
        self.scales = Scales(
            True, Series(&left[0], left.shape[0] > 1), Series(&right[0], right.shape[0] > 1),
            scale, zero_point, low, high,
        )


cdef Elements operand_of(array, TypeCode code, int depth, Py_ssize_t k_step, bint flip) except *:
    cdef Elements operand = elements_of(array, code)
    operand.depth, operand.present, operand.depth_step, operand.flip = depth, depth, k_step, flip
    return operand


cdef inline Elements corner_of(
    Elements matrix, Strides by, const Task* task, Py_ssize_t row
) noexcept nogil:
    return advanced(matrix, (task.row + row) * by.row + task.column * by.column)


cdef Task locate(const Job* job, Py_ssize_t index) noexcept nogil:
    cdef const Geometry* geometry = job.geometry
    cdef Task task
    task.part = take_block(&index, geometry.parts, 1)
    task.first_step = task.part * geometry.part_steps
    task.end_step = min(task.first_step + geometry.part_steps, geometry.steps)
    task.column = take_block(&index, geometry.n, geometry.block_columns)
    task.columns = min(geometry.block_columns, geometry.n - task.column)
    task.row = take_block(&index, geometry.m, geometry.block_rows)
    task.rows = min(geometry.block_rows, geometry.m - task.row)

    task.item, task.a, task.b, task.c, task.bias = index, job.a, job.b, job.c, job.bias
    cdef const BatchAxis* axis
    cdef Py_ssize_t i, at
    for i in range(job.batch_rank):
        axis = &job.batch_axes[i]
        at = take_block(&index, axis.extent, 1 if i else geometry.block_items)
        if i == 0:
            task.items = min(geometry.block_items, axis.extent - at)
        task.a, task.b = advanced(task.a, at * axis.a), advanced(task.b, at * axis.b)
        task.c, task.bias = advanced(task.c, at * axis.c), advanced(task.bias, at * axis.bias)
    return task
