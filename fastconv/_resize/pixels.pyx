"""The pass along rows, where a pixel has so many channels that it is itself a row of vectors."""

from .plan cimport CHANNEL, DEPTH, HEIGHT, PLANE, WIDTH
from .rows cimport Rows
from .sums cimport sum_rows
from .table cimport Table
from .worker cimport Cursor, next_line, row_of_x


cdef void sum_pixels(Worker* worker, const Lines* source, const Lines* target) noexcept nogil:
    """Without a `source`, read `x` in place."""
    cdef const Table* table = &worker.tables[WIDTH]
    cdef Py_ssize_t plane, depth, row, i, cell
    cdef Cursor writer = Cursor(target.data, 0, 0), reader = writer
    cdef Rows rows
    if source != NULL:
        reader.plane = source.data
    for i in range(table.span_count):
        for cell in range(table.spans[i].place, table.spans[i].place + table.spans[i].count):
            if source == NULL:
                worker.offsets[cell] = (
                    (table.spans[i].source + cell - table.spans[i].place) * table.stride
                )
            else:
                worker.offsets[cell] = cell * source.strides[WIDTH]
    rows.arithmetic, rows.taps, rows.offsets = table.arithmetic, table.taps, worker.offsets
    rows.source_code = worker.plan.x.format.code if source == NULL else source.code
    rows.target_code, rows.prefetches = target.code, False
    rows.outputs, rows.target_stride = target.counts[WIDTH], target.strides[WIDTH]
    # If the last block has few channels, each sum overwrites the excess of the one before.
    rows.length = max(target.counts[CHANNEL], <Py_ssize_t>worker.plan.word.lanes)
    for plane in range(target.counts[PLANE]):
        for depth in range(target.counts[DEPTH]):
            for row in range(target.counts[HEIGHT]):
                if source == NULL:
                    rows.source = row_of_x(worker, plane, depth, row)
                else:
                    rows.source = next_line(&reader, source)
                rows.target = next_line(&writer, target)
                sum_rows(&rows)
