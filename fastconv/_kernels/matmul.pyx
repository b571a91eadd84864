"""Matrix products, as the tasks that `_matmul/plan.py` lays out.

A task owns a block of C. For each block of k it packs B into panels that stay in L2, then takes A
a few rows at a time. An operand whose words already lie well is read where it is.
"""

from cython.parallel cimport prange, threadid
from libc.string cimport memset

from .backlog cimport Backlog, deal, take_task
from .blocks cimport take_block
from .scratch cimport Scratch, allocate, ceil_div, round_up, share_of
from fastconv._simd.convert cimport cast
from fastconv._simd.dot cimport SIMD_HAS_INT16_PAIRS, dot_add
from fastconv._simd.vec cimport maximum, minimum, round_even, sum_lanes
from .tile cimport (
    MATRICES,
    MAX_ROWS,
    MAX_VECTORS,
    SUM_REGISTERS,
    Tile,
    may_have_depth,
    multiply_tile,
    rows_that_fit,
    rows_to_take,
)

include "box.pxi"
include "matmul_plan.pxi"
include "matmul_blocks.pxi"
include "matmul_finish.pxi"

VECTOR_BYTES = SIMD_BYTES
PANEL_VECTORS = SUM_REGISTERS // 6
TILE_VECTORS = MAX_VECTORS
DOTTED_ROWS = DOT_ROWS
HAS_INT16_PAIRS = bool(SIMD_HAS_INT16_PAIRS)


cdef Words left_block(
    const Job* job, const Task* task, Shape shape, Py_ssize_t row, Py_ssize_t step, number* room
) noexcept nogil:
    cdef const Geometry* geometry = job.geometry
    cdef Strides by = geometry.a
    if geometry.a_ready:
        return Words(advanced(task.a, row * by.row + step).data, by.row, 0, by.item)
    cdef Py_ssize_t k = step * geometry.depth
    return pack_rows(
        room, advanced(task.a, row * by.row + k * by.column), by,
        shape.items, shape.rows, min(shape.steps * geometry.depth, geometry.k - k),
    )


cdef Words right_block(
    const Job* job, const Task* task, Shape shape, Py_ssize_t step, number* room
) noexcept nogil:
    cdef const Geometry* geometry = job.geometry
    cdef Strides by = geometry.b
    cdef Elements start
    if geometry.b_ready and geometry.dots:
        return Words(advanced(task.b, task.column * by.column + step).data, by.column, 0, by.item)
    if geometry.b_ready:
        start = advanced(task.b, task.column // geometry.panel * geometry.b_panel + step * by.row)
        # Whole vectors run past the end of a row. That is harmless, short of the array's end.
        if geometry.b_end == 0 or advanced(
            start,
            max((shape.items - 1) * by.item, 0) + max((shape.steps - 1) * by.row, 0)
            + round_up(shape.columns, lanes(room)),
        ).data <= advanced(job.b, geometry.b_end).data:
            return Words(start.data, by.row, geometry.b_panel, by.item)

    cdef Py_ssize_t k = step * geometry.depth
    start = advanced(task.b, task.column * by.column + k * by.row)
    k = min(shape.steps * geometry.depth, geometry.k - k)
    if geometry.dots:
        by.row, by.column = by.column, by.row
        return pack_rows(room, start, by, shape.items, shape.columns, k)
    return pack_panels(room, start, by, shape.items, k, shape.columns, geometry.panel)


cdef void run_task(const Job* job, number* memory, Py_ssize_t index) noexcept nogil:
    cdef const Geometry* geometry = job.geometry
    cdef Task task = locate(job, index)
    cdef Shape block = Shape(task.items, 0, task.columns, 0)
    cdef Py_ssize_t step = task.first_step, row
    cdef Words left, right, sums
    cdef bint later
    while True:
        block.steps, later = min(geometry.block_steps, task.end_step - step), step > task.first_step
        right = right_block(job, &task, block, step, memory + geometry.right_room)
        if job.offsets.by_left:
            sum_columns(geometry, memory, right, block, later)
        row = 0
        while row < task.rows:
            block.rows = min(geometry.chunk_rows, task.rows - row)
            left = left_block(job, &task, block, task.row + row, step, memory + geometry.left_room)
            sums = sums_block(job, &task, row, memory)
            multiply(geometry, memory, left, right, sums, block, later)
            if job.offsets.by_right:
                sum_rows(geometry, memory, left, row, block, later)
            if step + block.steps == task.end_step:
                remove_zero_points(job, &task, memory, sums, row, block)
                if geometry.parts == 1:
                    finish(job, &task, memory, sums, row, block)
            row += block.rows
        step += block.steps
        if step == task.end_step:
            return


cdef void run_tasks(
    const Job* job, number* memory, const Backlog* backlog, int thread
) noexcept nogil:
    cdef Py_ssize_t index = 0
    while take_task(backlog, thread, &index):
        run_task(job, memory, index)


cdef Words sums_block(
    const Job* job, const Task* task, Py_ssize_t row, number* memory
) noexcept nogil:
    """Where a task sums its rows from `row` on: in C itself if that can hold them."""
    cdef const Geometry* geometry = job.geometry
    cdef Py_ssize_t pitch = geometry.block_columns
    cdef Strides c = geometry.c
    if geometry.parts > 1:
        row += (task.part * geometry.batch + task.item) * geometry.m + task.row
        memory = <number*>job.partial_sums + row * geometry.n + task.column
        return Words(<char*>memory, geometry.n, 0, 0)
    if geometry.c_ready:
        return Words(corner_of(task.c, c, task, row).data, c.row, 0, c.item)
    if geometry.block_steps == geometry.steps:  # each chunk of rows is finished before the next
        row = 0
    return Words(<char*>(memory + geometry.sums_room + row * pitch), pitch, 0, task.rows * pitch)


cdef void join_parts(const Job* job, number* memory, Py_ssize_t index) noexcept nogil:
    """Add the parts of a split k, in order, and finish their block."""
    cdef const Geometry* geometry = job.geometry
    cdef Task task = locate(job, index * geometry.parts)
    cdef Words sums = sums_block(job, &task, 0, memory)
    cdef Py_ssize_t row, part, size = geometry.batch * geometry.m * geometry.n
    cdef number* total
    for row in range(task.rows):
        total = <number*>sums.start + row * sums.row
        for part in range(1, geometry.parts):
            add_row(total, total + part * size, task.columns)
    finish(job, &task, memory, sums, 0, Shape(1, task.rows, task.columns, 0))


def product(
    Plan plan, a, b, c, bias, const number[::1] bounds, Quantisation quantisation, int threads
):
    """The arrays lie as the plan says. `bounds` is the clip's low and high, or None."""
    cdef Job job = plan.job
    cdef const Geometry* geometry = job.geometry
    job.a = operand_of(a, geometry.a_code, geometry.depth, geometry.a.column, geometry.flip_a)
    job.b = operand_of(b, geometry.b_code, geometry.depth, geometry.b.row, geometry.flip_b)
    job.c = job.bias = elements_of(c, geometry.c_code)
    if geometry.has_bias:
        job.bias = elements_of(bias, geometry.bias_code)
    job.bounds = <const void*>NULL if bounds is None else <const void*>&bounds[0]
    job.offsets, job.scales = quantisation.offsets, quantisation.scales

    cdef Scratch scratch, shared
    _memory = allocate(&scratch, geometry.room * sizeof(number), threads)
    if geometry.parts > 1:
        _parts = allocate(
            &shared, geometry.parts * geometry.batch * geometry.m * geometry.n * sizeof(number), 1
        )
        job.partial_sums = shared.start
    cdef Backlog backlog
    _runs = deal(&backlog, geometry.tasks, threads)
    cdef Py_ssize_t i
    for i in prange(threads, nogil=True, num_threads=threads):
        run_tasks(&job, <number*>share_of(&scratch, i), &backlog, i)
    if geometry.parts > 1:
        for i in prange(geometry.tasks // geometry.parts, nogil=True, num_threads=threads):
            join_parts(&job, <number*>share_of(&scratch, threadid()), i)


def pack(
    number[::1] packed, source, TypeCode code, Py_ssize_t items, Py_ssize_t width, Py_ssize_t k,
    int depth, bint flip, Py_ssize_t panel,
):
    """Pack a C-contiguous (items, width, k) constant, into panels unless `panel` is 0."""
    cdef Elements start = operand_of(source, code, depth, 1, flip)
    with nogil:
        if panel:
            pack_panels(&packed[0], start, Strides(width * k, 1, k), items, k, width, panel)
        else:
            pack_rows(&packed[0], start, Strides(width * k, k, 1), items, width, k)
