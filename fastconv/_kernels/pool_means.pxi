# Dividing a tile of sums by counts that differ at the edges.

cdef void divide(
    const Plan* plan, const Box* sums, const Box* target, const Box* counts, double count,
    const storage* like,
) noexcept nogil:
    """Write means whose divisor is `count`, times `counts` if these are given."""
    cdef Divisor divisor = Divisor(count, NULL, plan.divisor, 0)
    cdef Sweep sweep
    cdef Py_ssize_t row
    cdef const uint8_t* cells
    cdef storage* means
    if counts == NULL and not plan.ignore_nan and plan.divisor == 0 and 0 < count < 1e9:
        if <int64_t>count & (<int64_t>count - 1) == 0:
            divisor.reciprocal = 1 / count
    start_sweep(&sweep, sums, target, counts)
    if storage is float or storage is double:
        if plan.cells == PLAIN and plan.divisor == 0 and sweep.block.run >= lanes(like):
            while True:
                divide_rows(sweep.block, divisor, counts != NULL, like)
                if not advance(&sweep):
                    return
    while True:
        for row in range(sweep.block.rows):
            cells = row_of(&sweep.block, SOURCE, row)
            means = <storage*>row_of(&sweep.block, TARGET, row)
            if counts:
                divisor.columns = row_of(&sweep.block, EXTRA, row)
            if plan.lane_bytes == 2:
                write_short_means(<const int16_t*>cells, means, sweep.block.run, divisor)
            elif plan.lane_bytes == 4:
                write_means(<const float*>cells, means, sweep.block.run, divisor, plan.ignore_nan)
            elif plan.lane_bytes == 8:
                write_means(<const double*>cells, means, sweep.block.run, divisor, plan.ignore_nan)
            else:
                write_exact(<const int128_t*>cells, means, sweep.block.run, divisor)
        if not advance(&sweep):
            return


cdef Range same_counts(const Axis* axis, Range outputs, Py_ssize_t done) noexcept nogil:
    """Find the next stretch of `outputs` whose divisors are alike."""
    cdef Py_ssize_t first = outputs.first + done, left = outputs.count - done
    cdef Py_ssize_t count = min(alike_windows(axis, first, axis.counted), left)
    while count < left and count_at(axis, first + count) == count_at(axis, first):
        count += 1
    return Range(done, count)


cdef Box column_counts(Worker* worker, Range columns, Py_ssize_t channels) noexcept nogil:
    """Give each element of a row its column's count, as a box that repeats the row."""
    cdef const Plan* plan = worker.plan
    cdef Py_ssize_t size = 4 if plan.lane_bytes <= 4 else 8, column, x
    cdef double count
    if columns.first != worker.counted_column or channels != worker.counted_channels:
        worker.counted_column, worker.counted_channels = columns.first, channels
        for column in range(columns.count):
            count = count_at(&plan.axes[COLUMNS], columns.first + column)
            for x in range(column * channels, (column + 1) * channels):
                if size == 4:
                    (<float*>worker.counts)[x] = count
                else:
                    (<double*>worker.counts)[x] = count
    return Box(worker.counts, [1, 1, 1, columns.count, channels], [0, 0, 0, channels * size, size])


cdef void write_averages(
    Worker* worker, const Tile* tile, const Box* sums, const Box* target, const storage* like
) noexcept nogil:
    cdef const Axis* axes = &worker.plan.axes[0]
    cdef const Range* outputs = &tile.outputs[0]
    cdef Box counts, some_sums, some_means
    cdef Range depths = Range(0, 0), rows
    cdef double across = 1, count
    cdef const Box* by_column = NULL
    if same_counts(&axes[COLUMNS], outputs[COLUMNS], 0).count == sums.size[COLUMNS]:
        across = count_at(&axes[COLUMNS], outputs[COLUMNS].first)
    else:
        counts = column_counts(worker, outputs[COLUMNS], outputs[CHANNELS].count)
        by_column = &counts
    while depths.first + depths.count < outputs[DEPTH].count:
        depths = same_counts(&axes[DEPTH], outputs[DEPTH], depths.first + depths.count)
        rows = Range(0, 0)
        while rows.first + rows.count < outputs[ROWS].count:
            rows = same_counts(&axes[ROWS], outputs[ROWS], rows.first + rows.count)
            count = across * count_at(&axes[DEPTH], outputs[DEPTH].first + depths.first)
            count *= count_at(&axes[ROWS], outputs[ROWS].first + rows.first)
            some_sums, some_means = sums[0], target[0]
            narrow(&some_sums, DEPTH, depths)
            narrow(&some_sums, ROWS, rows)
            narrow(&some_means, DEPTH, depths)
            narrow(&some_means, ROWS, rows)
            divide(worker.plan, &some_sums, &some_means, by_column, count, like)
