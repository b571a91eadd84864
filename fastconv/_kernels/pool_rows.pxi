# Two ways to reduce along rows of narrow pixels: sliding, for close windows, and spreading, for
# distant or uneven ones.

cdef enum:
    MOST_DIRECT_TAPS = 8  # a longer window is built from shorter ones
    MOST_LEVELS = 64

# Windows that slide along padded rows, in pixels. The rows lie a whole number of strides apart,
# so together they are one long signal, with a few unwanted windows between the rows.
ctypedef struct Slide:
    Py_ssize_t taps, stride, dilation
    Py_ssize_t margin  # padding before the data
    Py_ssize_t span  # of all the windows of a row
    Py_ssize_t pitch


cdef Slide layout_of_rows(const Plan* plan, const Tile* tile) noexcept nogil:
    """Say how rows must lie in scratch for the pass along them."""
    cdef const Axis* axis = &plan.axes[COLUMNS]
    cdef Range outputs = tile.outputs[COLUMNS], cells = tile.cells[COLUMNS]
    if axis.method != SLIDE:
        return Slide(1, 1, 1, 0, cells.count, cells.count)
    cdef Range taps = useful_taps(axis, outputs, cells)
    cdef Py_ssize_t window = (taps.count - 1) * axis.dilation + 1
    cdef Py_ssize_t stride = axis.stride if outputs.count > 1 else min(axis.stride, window)
    cdef Py_ssize_t span = (outputs.count - 1) * stride + window
    return Slide(taps.count, stride, axis.dilation, -taps.first, span, round_up(span, stride))


cdef Box scratch_rows(Worker* worker, const Py_ssize_t* size, Slide slide) noexcept nogil:
    cdef Py_ssize_t cell_bytes = worker.plan.cell_bytes
    cdef Py_ssize_t gap = (slide.pitch - size[COLUMNS]) * size[CHANNELS] * cell_bytes
    return pitched_box(
        next_buffer(worker) + round_up(gap, CACHE_LINE), size, cell_bytes, slide.pitch
    )


cdef void pad_rows(Worker* worker, const Box* rows, Slide slide) noexcept nogil:
    """Fill the gaps before, between and after the rows."""
    cdef Py_ssize_t pitch = slide.pitch * rows.step[COLUMNS], row, x
    cdef Py_ssize_t gap = pitch - rows.size[COLUMNS] * rows.step[COLUMNS]
    cdef Py_ssize_t last = (gap - 1) // SIMD_BYTES * SIMD_BYTES
    cdef Mask[int8_t] in_gap = less(iota(<int8_t>0), splat(<int8_t>(gap - last)))
    cdef Bytes padding = neutral_cells(worker)
    cdef uint8_t* start = rows.start - gap
    for row in range(rows_in(rows.size) + 1):
        for x from 0 <= x < last by SIMD_BYTES:
            store(start + x, padding)
        store(start + last, select(in_gap, padding, load(start + last)))
        start += pitch


cdef bint can_slide_in_place(const Box* rows, Slide slide, bint is_near_end) noexcept nogil:
    """Tell whether rows of the input array already lie as they would in scratch."""
    cdef Py_ssize_t pixels = (rows_in(rows.size) - 1) * slide.pitch + slide.span
    return (
        slide.span == rows.size[COLUMNS]
        and (slide.span == slide.pitch or pixels == slide.span)
        and extent(rows) == pixels * rows.step[COLUMNS]
        # A long window's last pass starts in scratch, so it does not watch for the array's end.
        and (slide.taps <= MOST_DIRECT_TAPS or not is_near_end)
    )


cdef void fold_signal(
    Worker* worker, Job* job, Slide slide, uint8_t* signal, uint8_t* target, Py_ssize_t results
) noexcept nogil:
    """Fold the job's taps, each repeated as `slide` says, for the first windows of a signal."""
    cdef Py_ssize_t cell = worker.plan.cell_bytes, channels = worker.plan.axes[CHANNELS].size
    cdef Box outputs = Box(target, [1, 1, 1, results, channels], [0, 0, 0, channels * cell, cell])
    cdef Box inputs = outputs
    inputs.start = signal
    inputs.step[COLUMNS] *= slide.stride
    fold_pixels(worker, job, slide.taps, slide.dilation * channels * cell, inputs, outputs)


cdef inline Slide every(Py_ssize_t stride, Py_ssize_t taps) noexcept nogil:
    return Slide(taps, stride, 1, 0, 0, 0)


cdef inline Py_ssize_t best_radix(Py_ssize_t taps) noexcept nogil:
    """Choose how many equal parts make up a long window, leaving few taps over."""
    return 5 if taps % 5 + 1 < taps % 4 else 4


cdef uint8_t* build_long_windows(
    Worker* worker, Job* job, Slide slide, uint8_t* signal, Py_ssize_t length
) noexcept nogil:
    """Give the job a few taps that stand for many, and return their source.

    A window is a few shorter ones side by side, and the taps left over. Nothing is subtracted,
    so a NaN or a huge value stays within its own windows.
    """
    cdef Py_ssize_t step = slide.dilation * worker.plan.axes[CHANNELS].size * worker.plan.cell_bytes
    cdef Py_ssize_t taps[MOST_LEVELS]
    cdef Py_ssize_t radix, tap
    cdef uint8_t* spare[2]
    cdef uint8_t* source = signal
    cdef uint8_t* shorter
    cdef int level = 0
    taps[0] = slide.taps
    while taps[level] > MOST_DIRECT_TAPS:
        taps[level + 1] = taps[level] // best_radix(taps[level])
        level += 1
    spare[0] = next_buffer(worker)
    spare[1] = next_buffer(worker)
    repeat_taps(&job.taps, taps[level], step)
    while level > 0:
        shorter = spare[level % 2]
        fold_signal(
            worker, job, every(1, 1), source, shorter, length - (taps[level] - 1) * slide.dilation
        )
        source, radix = shorter, best_radix(taps[level - 1])
        job.taps.count = 1
        repeat_taps(&job.taps, radix, taps[level] * step)
        for tap in range(radix * taps[level], taps[level - 1]):
            job.taps.offsets[job.taps.count] = signal - source + tap * step
            job.taps.count += 1
        level -= 1
    next_buffer(worker)  # leaves `spare[0]`, which is free, as the next one
    return source


cdef Box slide_rows(
    Worker* worker, const Tile* tile, Slide slide, uint8_t* signal, const Py_ssize_t* size,
    const Box* home,
) noexcept nogil:
    """Reduce padded rows to a box of `size`, which goes `home` if that is given and is quicker."""
    cdef Py_ssize_t cell = worker.plan.cell_bytes, pixel = size[CHANNELS] * cell
    cdef Py_ssize_t length = (rows_in(size) - 1) * slide.pitch + slide.span
    cdef bint halves = pixel == worker.plan.lane_bytes and slide.dilation == 1
    cdef uint8_t* source
    cdef Box inputs, results
    cdef Job job

    while halves and slide.taps > 2 and slide.taps % 2 == slide.stride % 2 == 0:
        source, signal = signal, next_buffer(worker)
        length //= 2
        start_job(&job, FOLD_LOOP, cell)
        fold_signal(worker, &job, every(2, 2), source, signal, length)
        slide.taps, slide.stride, slide.pitch = slide.taps // 2, slide.stride // 2, slide.pitch // 2

    start_job(&job, FOLD_LOOP, cell)
    if slide.taps > MOST_DIRECT_TAPS:
        signal = build_long_windows(worker, &job, slide, signal, length)
        slide.taps = 1

    cdef bint gapless = slide.pitch == size[COLUMNS] * slide.stride
    gapless = gapless and home != NULL and is_dense(home)
    if home == NULL or not (gapless or size[COLUMNS] * pixel >= SIMD_BYTES):
        results = pitched_box(next_buffer(worker), size, cell, slide.pitch // slide.stride)
        fold_signal(worker, &job, slide, signal, results.start, extent(&results) // pixel)
        return results
    if worker.plan.averages:
        job.divides, job.divisor = True, divisor_at(worker.plan, tile.outputs)
    if gapless:
        fold_signal(worker, &job, slide, signal, home.start, extent(home) // pixel)
    else:
        inputs = pitched_box(signal, size, cell, slide.pitch)
        inputs.step[COLUMNS] *= slide.stride
        fold_pixels(worker, &job, slide.taps, slide.dilation * pixel, inputs, home[0])
    return home[0]


cdef uint8_t* spread_rows(
    Worker* worker, const Tile* tile, const Box* source, Slide* rest
) noexcept nogil:
    """Leave a few partial results of each window side by side, and the slide that joins them."""
    cdef Py_ssize_t partials = worker.plan.spread, pitch = tile.outputs[COLUMNS].count * partials
    cdef Box results = pitched_box(next_buffer(worker), source.size, worker.plan.cell_bytes, pitch)
    cdef Job job
    start_job(&job, SPREAD_LOOP, worker.plan.cell_bytes)
    list_windows(worker, &job, tile, COLUMNS)
    job.source_step, job.target_step = source.step[COLUMNS], partials * source.step[COLUMNS]
    # One element stands for a row. With no step of its own, it is never joined into a run.
    results.size[COLUMNS], results.size[CHANNELS], results.step[CHANNELS] = 1, 1, 0
    apply(worker, &job, source, &results)
    rest[0] = Slide(partials, partials, 1, 0, pitch, pitch)
    return results.start


cdef Box reduce_narrow_rows(
    Worker* worker, const Tile* tile, Box rows, Slide slide, const Box* home
) noexcept nogil:
    cdef uint8_t* signal
    cdef Box copy
    if worker.plan.axes[COLUMNS].method == SPREAD:
        signal = spread_rows(worker, tile, &rows, &slide)
    else:
        if is_input(worker, &rows) and not can_slide_in_place(&rows, slide, worker.is_near_end):
            copy = scratch_rows(worker, rows.size, slide)
            copy_box(worker, &rows, &copy)
            rows = copy
        if slide.span > rows.size[COLUMNS]:
            pad_rows(worker, &rows, slide)
        signal = rows.start - slide.margin * rows.step[COLUMNS]
    rows.size[COLUMNS] = tile.outputs[COLUMNS].count
    return slide_rows(worker, tile, slide, signal, rows.size, home)
