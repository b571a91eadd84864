# The four ways to reduce one axis of a box. None knows the dtype or the reduction.
#
# Where a vector's worth of bytes follows each position (depth, rows, many channels), `fold_axis`
# and `scan_axis` work element by element. Along a row of narrow pixels, `slide_rows` serves close
# windows and `spread_rows` distant or uneven ones.

from libc.stdint cimport uint8_t

from .pool_boxes cimport Box, extent, narrow, pitched_box, rows_in
from .pool_loops cimport (
    COMPACT_LOOP, FOLD_LOOP, HALVE_LOOP, SCAN_LOOP, SPREAD_LOOP, Job, Loop, Taps
)
from .pool_plan cimport (
    CHANNELS, COLUMNS, Axis, Plan, Range, useful_taps, whole_windows, window_in
)
from .scratch cimport round_up
from .simd.vec cimport SIMD_BYTES

cdef enum:
    BUFFERS = 3  # a pass's source, and two for its steps to alternate between
    MOST_DIRECT_TAPS = 8  # a longer window is built from shorter ones
    MOST_LEVELS = 64
    PREFETCH_BYTES = 3072

# One thread's tools.
cdef struct Worker:
    const Plan* plan
    # Runs a job from one box to another, with the plan's reduction.
    void (*apply)(Worker*, const Job*, const Box*, const Box*) noexcept nogil
    uint8_t* buffers
    int turn
    Range* windows
    const uint8_t* upcoming  # input that the next tile will read, and nothing has prefetched yet
    Py_ssize_t upcoming_bytes

# Windows that slide along padded rows, in pixels. The rows lie a whole number of strides apart,
# so together they are one long signal, with a few unwanted windows between the rows.
ctypedef struct Slide:
    Py_ssize_t taps, stride, dilation
    Py_ssize_t margin  # padding before the data
    Py_ssize_t span  # of all the windows of a row
    Py_ssize_t pitch


cdef inline uint8_t* next_buffer(Worker* worker) noexcept nogil:
    worker.turn = (worker.turn + 1) % BUFFERS
    return worker.buffers + worker.turn * worker.plan.buffer_bytes


cdef inline Py_ssize_t prefetch_distance(Worker* worker, const Box* source) noexcept nogil:
    """Keep memory busy: a pass over scratch fetches the next tile's input as it goes."""
    if <size_t>(source.start - worker.buffers) >= <size_t>(BUFFERS * worker.plan.buffer_bytes):
        return PREFETCH_BYTES
    if worker.upcoming_bytes <= 0:
        return 0
    cdef Py_ssize_t distance = worker.upcoming - source.start, covered = extent(source)
    worker.upcoming += covered
    worker.upcoming_bytes -= covered
    return distance


cdef inline Job new_job(
    Loop loop, Py_ssize_t element_bytes, Py_ssize_t taps, Py_ssize_t tap_step
) noexcept nogil:
    return Job(loop, element_bytes, Taps(0, taps, tap_step), Taps(0, 0, 0), 0, 0, NULL, 0, 0)


cdef inline void fold_box(
    Worker* worker, const Box* source, const Box* target, Py_ssize_t taps, Py_ssize_t tap_step
) noexcept nogil:
    cdef Job job = new_job(FOLD_LOOP, worker.plan.cell_bytes, taps, tap_step)
    worker.apply(worker, &job, source, target)


cdef inline void fill_box(Worker* worker, const Box* target) noexcept nogil:
    fold_box(worker, target, target, 0, 0)


cdef inline void copy_box(Worker* worker, const Box* source, const Box* target) noexcept nogil:
    fold_box(worker, source, target, 1, 0)


cdef inline void list_windows(
    Worker* worker, const Axis* axis, Range outputs, Range cells
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(outputs.count):
        worker.windows[j] = window_in(axis, outputs.first + j, cells)


cdef inline void fold_axis(
    Worker* worker, int along, Range outputs, Range cells, const Box* source, const Box* target
) noexcept nogil:
    """Combine each window's taps: all the whole windows in one go, the others one by one."""
    cdef const Axis* axis = &worker.plan.axes[along]
    cdef Py_ssize_t done = 0, count, step = source.step[along]
    cdef Range window
    cdef Box inputs, results
    while done < outputs.count:
        window = window_in(axis, outputs.first + done, cells)
        count = max(min(whole_windows(axis, outputs.first + done, cells), outputs.count - done), 1)
        inputs, results = source[0], target[0]
        narrow(&inputs, along, window)
        narrow(&results, along, Range(done, count))
        inputs.step[along] *= axis.stride
        fold_box(worker, &inputs, &results, window.count, axis.dilation * step)
        done += count


cdef inline void scan_axis(
    Worker* worker, int along, Range outputs, Range cells, const Box* source, const Box* target
) noexcept nogil:
    """Share the work of overlapping windows, at three steps a cell whatever their size."""
    cdef Job job = new_job(SCAN_LOOP, worker.plan.cell_bytes, 0, source.step[along])
    cdef Py_ssize_t first = 0, stop, pivot
    cdef Box results
    list_windows(worker, &worker.plan.axes[along], outputs, cells)
    job.target_step = target.step[along]
    while first < outputs.count:
        pivot = worker.windows[first].first + worker.windows[first].count
        stop = first + 1
        while stop < outputs.count and worker.windows[stop].first <= pivot:
            stop += 1
        job.windows, job.window_count = worker.windows + first, stop - first
        results = target[0]
        narrow(&results, along, Range(first, 1))
        worker.apply(worker, &job, source, &results)
        first = stop


cdef inline Slide slide_over(const Axis* axis, Range outputs, Range cells) noexcept nogil:
    cdef Range taps = useful_taps(axis, outputs, cells)
    cdef Py_ssize_t window = (taps.count - 1) * axis.dilation + 1
    cdef Py_ssize_t stride = axis.stride if outputs.count > 1 else min(axis.stride, window)
    cdef Py_ssize_t span = (outputs.count - 1) * stride + window
    return Slide(taps.count, stride, axis.dilation, -taps.first, span, round_up(span, stride))


cdef inline Box signal_box(uint8_t* start, Py_ssize_t length, Py_ssize_t step) noexcept nogil:
    return Box(start, [1, 1, 1, 1, length], [0, 0, 0, 0, step])


cdef inline void run_along(
    Worker* worker, const Job* job, uint8_t* source, uint8_t* target, Py_ssize_t results
) noexcept nogil:
    cdef Box inputs = signal_box(source, results, job.element_bytes)
    cdef Box outputs = signal_box(target, results, job.element_bytes)
    worker.apply(worker, job, &inputs, &outputs)


cdef inline void pad_rows(Worker* worker, const Box* rows, Slide slide) noexcept nogil:
    """Fill the gaps before, between and after the rows."""
    cdef Py_ssize_t gap = slide.pitch - rows.size[COLUMNS]
    cdef Py_ssize_t size[5]
    size[:] = [1, 1, rows_in(rows.size) + 1, gap, rows.size[CHANNELS]]
    cdef Box gaps = pitched_box(
        rows.start - gap * rows.step[COLUMNS], size, rows.step[CHANNELS], slide.pitch
    )
    fill_box(worker, &gaps)


cdef inline Py_ssize_t best_radix(Py_ssize_t taps) noexcept nogil:
    """Choose how many equal parts make up a long window, leaving few taps over."""
    return 5 if taps % 5 + 1 < taps % 4 else 4


cdef inline uint8_t* build_long_windows(
    Worker* worker, uint8_t* signal, Py_ssize_t length, Py_ssize_t pixel, Slide slide, Job* job
) noexcept nogil:
    """Prepare a stride-1 fold that stands for many taps, and return its source.

    A window is a few shorter ones side by side, and the taps left over. Nothing is subtracted,
    so a NaN or a huge value stays within its own windows.
    """
    cdef Py_ssize_t taps[MOST_LEVELS]
    cdef Py_ssize_t step = slide.dilation * pixel, radix, covered
    cdef uint8_t* spare[2]
    cdef uint8_t* source = signal
    cdef int level = 0
    taps[0] = slide.taps
    while taps[level] > MOST_DIRECT_TAPS:
        taps[level + 1] = taps[level] // best_radix(taps[level])
        level += 1
    job[0] = new_job(FOLD_LOOP, pixel, taps[level], step)
    spare[0] = next_buffer(worker)
    spare[1] = next_buffer(worker)
    while level > 0:
        run_along(worker, job, source, spare[level % 2], length - (taps[level] - 1) * slide.dilation)
        source = spare[level % 2]
        radix = best_radix(taps[level - 1])
        covered = radix * taps[level]
        job.taps = Taps(0, radix, taps[level] * step)
        job.more_taps = Taps(signal - source + covered * step, taps[level - 1] - covered, step)
        level -= 1
    next_buffer(worker)  # leaves `spare[0]`, which is free, as the next one
    return source


cdef inline Box slide_rows(
    Worker* worker, uint8_t* signal, Slide slide, const Py_ssize_t* size, const Box* home
) noexcept nogil:
    """Reduce padded rows to a box of `size`, which goes `home` if that is given and is quicker."""
    cdef Py_ssize_t pixel = size[CHANNELS] * worker.plan.cell_bytes
    cdef Py_ssize_t length = (rows_in(size) - 1) * slide.pitch + slide.span
    cdef bint halves = pixel == worker.plan.lane_bytes and slide.dilation == 1
    cdef Job job = new_job(HALVE_LOOP, pixel, 2, pixel)
    cdef uint8_t* source
    cdef Box inputs, results

    while halves and slide.taps > 2 and slide.taps % 2 == slide.stride % 2 == 0:
        source, signal = signal, next_buffer(worker)
        length //= 2
        run_along(worker, &job, source, signal, length)
        slide.taps, slide.stride, slide.pitch = slide.taps // 2, slide.stride // 2, slide.pitch // 2

    job = new_job(FOLD_LOOP, pixel, slide.taps, slide.dilation * pixel)
    if slide.taps > MOST_DIRECT_TAPS:
        signal = build_long_windows(worker, signal, length, pixel, slide, &job)
        if slide.stride > 1:
            source, signal = signal, next_buffer(worker)
            run_along(worker, &job, source, signal, length - (slide.taps - 1) * slide.dilation)
            job = new_job(FOLD_LOOP, pixel, 1, pixel)
    if slide.stride > 1:
        halves &= slide.stride == 2 and 2 <= job.taps.count <= 3
        job.loop = HALVE_LOOP if halves else COMPACT_LOOP
        job.source_step = slide.stride * pixel

    if home and job.loop != COMPACT_LOOP and size[COLUMNS] * pixel >= SIMD_BYTES:
        inputs, results = pitched_box(signal, size, worker.plan.cell_bytes, slide.pitch), home[0]
        inputs.step[COLUMNS] = inputs.step[CHANNELS] = slide.stride * pixel
        results.size[CHANNELS], results.step[CHANNELS] = 1, pixel
        worker.apply(worker, &job, &inputs, &results)
        return home[0]
    slide.pitch //= slide.stride
    results = pitched_box(next_buffer(worker), size, worker.plan.cell_bytes, slide.pitch)
    run_along(worker, &job, signal, results.start, (rows_in(size) - 1) * slide.pitch + size[COLUMNS])
    return results


cdef inline uint8_t* spread_rows(
    Worker* worker, Range outputs, Range cells, const Box* source, Slide* rest
) noexcept nogil:
    """Leave a few partial results of each window side by side, and the slide that joins them."""
    cdef Py_ssize_t partials = worker.plan.spread, pitch = outputs.count * partials
    cdef Job job = new_job(SPREAD_LOOP, worker.plan.cell_bytes, 0, source.step[COLUMNS])
    cdef Box results = pitched_box(next_buffer(worker), source.size, worker.plan.cell_bytes, pitch)
    list_windows(worker, &worker.plan.axes[COLUMNS], outputs, cells)
    job.windows, job.window_count = worker.windows, outputs.count
    job.target_step = partials * source.step[COLUMNS]
    # One element stands for a row. With no step of its own, it is never joined into a run.
    results.size[COLUMNS], results.size[CHANNELS], results.step[CHANNELS] = 1, 1, 0
    worker.apply(worker, &job, source, &results)
    rest[0] = Slide(partials, partials, 1, 0, pitch, pitch)
    return results.start
