# Two ways to reduce the axes of a box: folding, tap by tap, and scanning, for long windows that
# overlap. Neither knows the dtype or the reduction. pool_rows.pxi has two more.

# Outputs whose windows all hold the same taps. The source starts at the first window's first tap,
# and steps from window to window.
ctypedef struct Region:
    Box source, target
    Range outputs[AXES]
    Py_ssize_t taps[AXES]
    Py_ssize_t tap_step[AXES]
    bint divides


cdef Region region_of(
    const Tile* tile, const Box* source, const Box* target, bint divides
) noexcept nogil:
    """Make a region whose windows are single cells."""
    cdef Region region
    cdef int along
    region.source, region.target, region.divides = source[0], target[0], divides
    for along in range(AXES):
        region.outputs[along] = tile.outputs[along]
        region.taps[along], region.tap_step[along] = 1, 0
    return region


cdef void fold_pixels(
    Worker* worker, Job* job, Py_ssize_t taps, Py_ssize_t tap_step, Box source, Box target
) noexcept nogil:
    """Fold the job's taps, each repeated along the row, in the loop that suits the stride."""
    cdef Py_ssize_t pixel = target.size[CHANNELS] * worker.plan.cell_bytes
    cdef Py_ssize_t stride = source.step[COLUMNS]
    cdef bint shrinks = target.size[COLUMNS] > 1 and target.step[COLUMNS] == pixel < stride
    cdef bint in_lanes = tap_step == pixel == worker.plan.lane_bytes < SIMD_BYTES
    if shrinks and in_lanes and stride == 2 * pixel and 2 <= taps <= 3:
        job.loop, job.triples = HALVE_LOOP, taps == 3
    else:
        shrinks &= pixel < SIMD_BYTES and taps <= MOST_LISTED
        job.loop = COMPACT_LOOP if shrinks else FOLD_LOOP
        repeat_taps(&job.taps, taps, tap_step)
    if job.loop != FOLD_LOOP:
        job.element_bytes, job.source_step = pixel, stride
        take_pixels_as_elements(&source)
        take_pixels_as_elements(&target)
    apply(worker, job, &source, &target)


cdef void fold_region(Worker* worker, const Region* region) noexcept nogil:
    cdef Job job
    start_job(&job, FOLD_LOOP, worker.plan.cell_bytes)
    repeat_taps(&job.taps, region.taps[DEPTH], region.tap_step[DEPTH])
    repeat_taps(&job.taps, region.taps[ROWS], region.tap_step[ROWS])
    if worker.plan.tracks:
        repeat_taps(&job.taps, region.taps[COLUMNS], region.tap_step[COLUMNS])
        track_maxima(worker, &job.taps, region.source, region.target)
        return
    if region.divides:
        job.divides, job.divisor = True, divisor_at(worker.plan, region.outputs)
    fold_pixels(
        worker, &job, region.taps[COLUMNS], region.tap_step[COLUMNS], region.source, region.target
    )


cdef void fold_axes(
    Worker* worker, const Tile* tile, int along, int last, const Region* whole
) noexcept nogil:
    """Reduce the axes from `along` to `last` in one pass: the inside, and each edge on its own."""
    cdef const Axis* axis = &worker.plan.axes[along]
    cdef Range outputs = tile.outputs[along], cells = tile.cells[along], window
    cdef Py_ssize_t done = 0, count, output
    cdef Region region
    while done < outputs.count:
        output = outputs.first + done
        count = min(alike_windows(axis, output, cells), outputs.count - done)
        if whole.divides:
            count = min(alike_windows(axis, output, axis.counted), count)
        window = window_in(axis, output, cells)
        region = whole[0]
        narrow(&region.source, along, window)
        narrow(&region.target, along, Range(done, count))
        region.outputs[along], region.taps[along] = Range(output, count), window.count
        region.tap_step[along] = region.source.step[along] * axis.dilation
        region.source.step[along] *= axis.stride
        if along < last:
            fold_axes(worker, tile, along + 1, last, &region)
        else:
            fold_region(worker, &region)
        done += count


cdef void fold_by_counts(
    Worker* worker, const Tile* tile, int along, int first, int last, const Region* whole
) noexcept nogil:
    """Fold the axes from `first` on, cutting those before wherever a divisor would change."""
    cdef Range outputs = tile.outputs[along], part = Range(0, 0)
    cdef Region region
    if along == first or not whole.divides:
        fold_axes(worker, tile, first, last, whole)
        return
    while part.first + part.count < outputs.count:
        part = same_counts(&worker.plan.axes[along], outputs, part.first + part.count)
        region = whole[0]
        narrow(&region.source, along, part)
        narrow(&region.target, along, part)
        region.outputs[along] = Range(outputs.first + part.first, part.count)
        fold_by_counts(worker, tile, along + 1, first, last, &region)


cdef void scan_axis(
    Worker* worker, const Tile* tile, int along, const Box* source, const Box* target
) noexcept nogil:
    """Share the work of overlapping windows, at three steps a cell whatever their size."""
    cdef Py_ssize_t first = 0, stop, pivot, count = tile.outputs[along].count
    cdef Box results
    cdef Job job
    start_job(&job, SCAN_LOOP, worker.plan.cell_bytes)
    list_windows(worker, &job, tile, along)
    job.source_step, job.target_step = source.step[along], target.step[along]
    while first < count:
        pivot = worker.windows[first].first + worker.windows[first].count
        stop = first + 1
        while stop < count and worker.windows[stop].first <= pivot:
            stop += 1
        job.windows, job.window_count = worker.windows + first, stop - first
        results = target[0]
        narrow(&results, along, Range(first, 1))
        apply(worker, &job, source, &results)
        first = stop
