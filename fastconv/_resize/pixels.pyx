"""The pass along rows, where it needs no transposition.

Under a kernel, each output row is a sum of shifted copies of its input row. And a pixel of many
channels is itself a row of vectors.
"""

from libc.string cimport memset

from fastconv._simd.gather cimport copy_pixel

from .axis cimport slides
from .plan cimport CHANNEL, DEPTH, HEIGHT, PLANE, WIDTH
from .rows cimport Rows
from .sums cimport sum_rows
from .table cimport Table


cdef void sum_pixels(Worker* worker, const Lines* source, const Lines* target) noexcept nogil:
    cdef const Table* table = &worker.tables[WIDTH]
    cdef bint sliding = slides(table.map)
    cdef Py_ssize_t pixel_bytes = source.strides[WIDTH], plane, depth, i
    cdef Rows rows
    for i in range(table.map.length if sliding else table.cells):
        worker.offsets[i] = i * pixel_bytes
    rows.arithmetic, rows.taps, rows.offsets = table.arithmetic, table.taps, worker.offsets
    rows.source_code, rows.target_code = source.code, target.code
    rows.outputs, rows.target_stride = 1 if sliding else target.counts[WIDTH], target.strides[WIDTH]
    rows.length = max(
        target.length if sliding else target.counts[CHANNEL], <Py_ssize_t>worker.plan.word.lanes
    )
    if sliding:
        pad_rows(source, table)
    for plane in range(target.counts[PLANE]):
        for depth in range(target.counts[DEPTH]):
            rows.source = source.data + plane * source.strides[PLANE]
            rows.source += depth * source.strides[DEPTH]
            rows.target = target.data + plane * target.strides[PLANE]
            rows.target += depth * target.strides[DEPTH]
            for _ in range(target.counts[HEIGHT]):
                sum_rows(&rows)
                rows.source += source.strides[HEIGHT]
                rows.target += target.strides[HEIGHT]


cdef void pad_rows(const Lines* lines, const Table* table) noexcept nogil:
    """Fill in the padding that was not read from `x`: zeros, and copies of other pixels."""
    cdef Py_ssize_t size = lines.strides[WIDTH], cell = 0
    while cell < table.cells:
        if cell == table.inside.first:
            cell += table.inside.count
            continue
        if table.slots[cell] != cell:
            pad_column(lines, cell, table.slots[cell], size)
        cell += 1


cdef inline void pad_column(
    const Lines* lines, Py_ssize_t cell, Py_ssize_t slot, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t pitch = lines.strides[HEIGHT]
    cdef char* row = lines.data
    for _ in range(lines.counts[PLANE] * lines.counts[DEPTH] * lines.counts[HEIGHT]):
        if slot < 0:
            memset(row + cell * size, 0, size)
        else:
            copy_pixel(row + cell * size, row + slot * size, size)
        row += pitch
