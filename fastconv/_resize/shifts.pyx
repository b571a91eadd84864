"""The pass along rows under a kernel: each output row is a sum of shifted copies of its input.

Those loads are unaligned, and would take longer than the products. So a long kernel is split into
four phases, w[0::4] to w[3::4], which share each load:

    z[p][x] = sum(w[4 t + p] * row[x + 4 t] for t)        y[x] = sum(z[p][x + p] for p)
"""

from libc.string cimport memcpy, memset

from fastconv._shared.sizes cimport CACHE_LINE, ceil_div
from fastconv._simd.gather cimport copy_pixel
from fastconv._simd.vec cimport prefetch_far

from .plan cimport CHANNEL, HEIGHT, PHASES, WIDTH, Plan, row_pitch, splits_kernel
from .rows cimport Rows
from .sums cimport sum_rows
from .table cimport DOUBLE, Table, Taps
from .worker cimport Cursor, count_lines, next_line

ctypedef struct Phases:
    Rows split, joined
    Taps split_taps[PHASES]
    Taps joined_taps
    Py_ssize_t joined_offsets[PHASES]


cdef void sum_shifts(Worker* worker, const Lines* source, const Lines* target) noexcept nogil:
    cdef const Table* table = &worker.tables[WIDTH]
    cdef bint splits = splits_kernel(worker.plan)
    cdef Py_ssize_t line, tap
    cdef Cursor reader = Cursor(source.data, 0, 0), writer = Cursor(target.data, 0, 0)
    cdef Phases phases
    cdef Rows rows
    for tap in range(table.map.length):
        worker.offsets[tap] = tap * source.strides[WIDTH] * (PHASES if splits else 1)
    rows.arithmetic, rows.taps, rows.offsets = table.arithmetic, table.taps, worker.offsets
    rows.source_code, rows.target_code, rows.prefetches = source.code, target.code, False
    rows.outputs, rows.target_stride = 1, 0
    rows.length = max(target.length, <Py_ssize_t>worker.plan.word.lanes)
    if splits:
        split_kernel(worker, &rows, &phases)
    for line in range(count_lines(source)):
        pad_row(source.data + line * source.strides[HEIGHT], table, source.strides[WIDTH])
    for _ in range(count_lines(target)):
        rows.source, rows.target = next_line(&reader, source), next_line(&writer, target)
        if splits:
            sum_in_phases(worker.plan, &rows, &phases)
        else:
            sum_rows(&rows)


cdef void split_kernel(Worker* worker, const Rows* rows, Phases* phases) noexcept nogil:
    """The last phase, which may be the shortest, comes first, as a tile of sums needs."""
    cdef const Plan* plan = worker.plan
    cdef Py_ssize_t size = plan.word.size, channels = worker.tables[CHANNEL].outputs.count
    cdef Py_ssize_t pitch = row_pitch(plan, plan.chunk + PHASES * channels), phase, tap
    cdef const char* kernel = <const char*>rows.taps.weights
    cdef char* weights = worker.columns
    cdef int i
    for i in range(PHASES):
        phase = PHASES - 1 - i
        phases.split_taps[i] = Taps(0, ceil_div(rows.taps.count - phase, PHASES), weights)
        phases.joined_offsets[i] = i * pitch + phase * channels * size
        for tap from phase <= tap < rows.taps.count by PHASES:
            memcpy(weights, kernel + tap * size, size)
            weights += size
    for i in range(PHASES):
        if rows.arithmetic == DOUBLE:
            (<double*>weights)[i] = 1
        else:
            (<float*>weights)[i] = 1
    phases.joined_taps = Taps(0, PHASES, weights)
    phases.split = phases.joined = rows[0]
    phases.split.taps, phases.split.outputs = phases.split_taps, PHASES
    phases.split.target, phases.split.target_stride = worker.column_sums, pitch
    phases.joined.taps, phases.joined.offsets = &phases.joined_taps, phases.joined_offsets
    phases.joined.source = worker.column_sums


cdef inline void sum_in_phases(const Plan* plan, const Rows* rows, Phases* phases) noexcept nogil:
    """Take a row in chunks, whose phases stay in L1."""
    cdef Py_ssize_t x, line, size = plan.word.size
    for x from 0 <= x < rows.length by plan.chunk:
        x = min(x, rows.length - plan.word.lanes)
        phases.joined.length = min(plan.chunk, rows.length - x)
        phases.split.length = phases.joined.length + (PHASES - 1) * plan.block[CHANNEL]
        phases.split.source, phases.joined.target = rows.source + x * size, rows.target + x * size
        for line from 0 <= line < phases.joined.length * size by CACHE_LINE:
            prefetch_far(phases.joined.target + line)  # the join is too quick to hide a miss
        sum_rows(&phases.split)
        sum_rows(&phases.joined)


cdef inline void pad_row(char* row, const Table* table, Py_ssize_t size) noexcept nogil:
    """Fill in the padding that was not read from `x`: zeros, and copies of other pixels."""
    cdef Py_ssize_t head = table.inside.first, tail = head + table.inside.count
    if size == 4:
        pad_cells(row, table.slots, 0, head, 4)
        pad_cells(row, table.slots, tail, table.cells, 4)
    else:
        pad_cells(row, table.slots, 0, head, size)
        pad_cells(row, table.slots, tail, table.cells, size)


cdef inline void pad_cells(
    char* row, const Py_ssize_t* slots, Py_ssize_t first, Py_ssize_t end, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t cell
    for cell in range(first, end):
        if slots[cell] < 0:
            memset(row + cell * size, 0, size)
        elif slots[cell] != cell:
            copy_pixel(row + cell * size, row + slots[cell] * size, size)
