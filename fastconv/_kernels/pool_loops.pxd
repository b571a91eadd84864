# The vector loops of pooling. They see only bytes; `how` says what combining two vectors means.
#
# `fold` and `scan` touch nothing outside their runs. The others, which serve pixels narrower than
# a vector, may read up to OVERREAD bytes further.

from libc.stdint cimport int8_t, uint8_t

from .pool_boxes cimport SOURCE, TARGET, Block, row_of
from .pool_plan cimport Range
from .scratch cimport CACHE_LINE, ceil_div
from .simd.reduce cimport (
    Bytes, combine, even_elements, move_elements, neutral, odd_elements, reduction
)
from .simd.vec cimport (
    SIMD_BYTES, iota, less, load, load_part, prefetch, select, splat, store, store_part
)

cdef enum:
    OVERREAD = 3 * SIMD_BYTES
    STRIP = 4  # vectors that advance together, to share a loop and hide each other's latency
    WHOLE = 0  # as a `part`: a whole vector, not just its first bytes

cdef enum Loop:
    FOLD_LOOP
    SCAN_LOOP
    HALVE_LOOP
    COMPACT_LOOP
    SPREAD_LOOP

# Evenly spaced taps, in bytes from the source.
ctypedef struct Taps:
    Py_ssize_t offset, count, step

ctypedef struct Job:
    Loop loop
    Py_ssize_t element_bytes  # in the target
    Taps taps
    Taps more_taps  # fold
    Py_ssize_t source_step  # compact: from window to window
    Py_ssize_t target_step  # scan, spread: from result to result
    const Range* windows  # scan, spread: in units of `taps.step`
    Py_ssize_t window_count
    Py_ssize_t ahead  # from what is read to what is worth prefetching


cdef inline Bytes fetch(const uint8_t* source, Py_ssize_t part) noexcept nogil:
    return load(source) if part == WHOLE else load_part(source, part)


cdef inline void put(uint8_t* target, Bytes value, Py_ssize_t part) noexcept nogil:
    if part == WHOLE:
        store(target, value)
    else:
        store_part(target, value, part)


cdef inline Bytes reduce_taps(
    const uint8_t* source, Py_ssize_t count, Py_ssize_t step, Py_ssize_t part, const reduction* how
) noexcept nogil:
    cdef Bytes total = neutral(how) if count == 0 else fetch(source, part)
    cdef Py_ssize_t tap
    for tap in range(1, count):
        total = combine(total, fetch(source + tap * step, part), how)
    return total


# A strip is a few vectors of a run. Those that would pass the run's end overlap the others.
ctypedef struct Strip:
    int width
    Py_ssize_t part
    Py_ssize_t offsets[STRIP]


cdef inline Strip strip_at(Py_ssize_t first, Py_ssize_t run, int width) noexcept nogil:
    cdef Strip strip
    cdef int i
    strip.width, strip.part = width, WHOLE
    for i in range(width):
        strip.offsets[i] = min(first + i * SIMD_BYTES, run - SIMD_BYTES)
    return strip


cdef inline Strip short_strip(Py_ssize_t run) noexcept nogil:
    cdef Strip strip
    strip.width, strip.part, strip.offsets[0] = 1, run, 0
    return strip


cdef inline void clear(Bytes* totals, Strip strip, const reduction* how) noexcept nogil:
    cdef int i
    for i in range(strip.width):
        totals[i] = neutral(how)


cdef inline void absorb(
    Bytes* totals, const uint8_t* source, Strip strip, const reduction* how
) noexcept nogil:
    cdef int i
    for i in range(strip.width):
        totals[i] = combine(totals[i], fetch(source + strip.offsets[i], strip.part), how)


cdef inline void prefetch_strip(const uint8_t* source, Strip strip) noexcept nogil:
    cdef int i
    for i in range(ceil_div(strip.width * SIMD_BYTES, CACHE_LINE)):
        prefetch(source + strip.offsets[0] + i * CACHE_LINE)


cdef inline void put_strip(uint8_t* target, const Bytes* totals, Strip strip) noexcept nogil:
    cdef int i
    for i in range(strip.width):
        put(target + strip.offsets[i], totals[i], strip.part)


cdef inline void fold_strip(
    const uint8_t* source, uint8_t* target, const Job* job, Strip strip, const reduction* how
) noexcept nogil:
    cdef Bytes totals[STRIP]
    cdef Py_ssize_t tap
    cdef int i
    for i in range(strip.width):
        totals[i] = fetch(source + strip.offsets[i], strip.part)
    prefetch_strip(source + job.ahead, strip)
    for tap in range(1, job.taps.count):
        if job.taps.step > STRIP * SIMD_BYTES:
            prefetch_strip(source + tap * job.taps.step + job.ahead, strip)
        absorb(totals, source + tap * job.taps.step, strip, how)
    for tap in range(job.more_taps.count):
        absorb(totals, source + job.more_taps.offset + tap * job.more_taps.step, strip, how)
    put_strip(target, totals, strip)


cdef inline void scan_strip(
    const uint8_t* source, uint8_t* target, const Job* job, Strip strip, const reduction* how
) noexcept nogil:
    """Reduce windows that all touch the end of the first: scan back from there, then forward."""
    cdef Bytes running[STRIP]
    cdef Bytes totals[STRIP]
    cdef const Range* windows = job.windows
    cdef Py_ssize_t pivot = windows[0].first + windows[0].count, cell = pivot, j
    cdef int i
    clear(running, strip, how)
    for j in range(job.window_count - 1, -1, -1):
        while cell > windows[j].first:
            cell -= 1
            absorb(running, source + cell * job.taps.step, strip, how)
        put_strip(target + j * job.target_step, running, strip)
    clear(running, strip, how)
    cell = pivot
    for j in range(1, job.window_count):
        while cell < windows[j].first + windows[j].count:
            prefetch_strip(source + cell * job.taps.step + 2 * STRIP * SIMD_BYTES, strip)
            absorb(running, source + cell * job.taps.step, strip, how)
            cell += 1
        for i in range(strip.width):
            totals[i] = running[i]
        absorb(totals, target + j * job.target_step, strip, how)
        put_strip(target + j * job.target_step, totals, strip)


cdef inline void reduce_strip(
    Loop loop, const Block* block, Py_ssize_t row, const Job* job, Strip strip, const reduction* how
) noexcept nogil:
    if loop == SCAN_LOOP:
        scan_strip(row_of(block, SOURCE, row), row_of(block, TARGET, row), job, strip, how)
    else:
        fold_strip(row_of(block, SOURCE, row), row_of(block, TARGET, row), job, strip, how)


cdef inline void in_strips(Loop loop, Block block, Job job, const reduction* how) noexcept nogil:
    cdef Py_ssize_t run = block.run * job.element_bytes, row, first
    for row in range(block.rows):
        if run < SIMD_BYTES:
            reduce_strip(loop, &block, row, &job, short_strip(run), how)
            continue
        first = 0
        while run - first > 2 * SIMD_BYTES:
            reduce_strip(loop, &block, row, &job, strip_at(first, run, STRIP), how)
            first += STRIP * SIMD_BYTES
        while first < run:
            reduce_strip(loop, &block, row, &job, strip_at(first, run, 1), how)
            first += SIMD_BYTES


cdef inline void fold_few(
    Block block, Job job, Py_ssize_t taps, const reduction* how
) noexcept nogil:
    cdef Py_ssize_t run = block.run * job.element_bytes, last = run - SIMD_BYTES, row, x, tap
    cdef const uint8_t* source
    cdef uint8_t* target
    for row in range(block.rows):
        source, target = row_of(&block, SOURCE, row), row_of(&block, TARGET, row)
        if last < 0:
            store_part(target, reduce_taps(source, taps, job.taps.step, run, how), run)
            continue
        x = 0
        while x < last:
            for tap in range(max(taps - 2, 0), taps):
                prefetch(source + x + tap * job.taps.step + job.ahead)
            store(target + x, reduce_taps(source + x, taps, job.taps.step, WHOLE, how))
            x += SIMD_BYTES
        for tap in range(max(taps - 2, 0), taps):
            prefetch(source + last + tap * job.taps.step + job.ahead)
        store(target + last, reduce_taps(source + last, taps, job.taps.step, WHOLE, how))


cdef inline void fold(Block block, Job job, const reduction* how) noexcept nogil:
    """Combine the runs at each tap, element by element. No taps fill, and one copies."""
    if job.taps.count > 3 or job.more_taps.count:
        in_strips(FOLD_LOOP, block, job, how)
    elif job.taps.count == 3:
        fold_few(block, job, 3, how)
    elif job.taps.count == 2:
        fold_few(block, job, 2, how)
    elif job.taps.count == 1:
        fold_few(block, job, 1, how)
    else:
        fold_few(block, job, 0, how)


cdef inline Bytes halved(
    const uint8_t* source, Py_ssize_t third_tap, Py_ssize_t ahead, const reduction* how
) noexcept nogil:
    cdef Bytes low = load(source), high = load(source + SIMD_BYTES)
    cdef Bytes total = combine(even_elements(low, high, how), odd_elements(low, high, how), how)
    prefetch(source + ahead)
    prefetch(source + ahead + SIMD_BYTES)
    if third_tap:
        low, high = load(source + third_tap), load(source + third_tap + SIMD_BYTES)
        total = combine(total, even_elements(low, high, how), how)
    return total


cdef inline void halve(Block block, Job job, const reduction* how) noexcept nogil:
    """Reduce two or three neighbours at stride 2, where a pixel is one lane."""
    cdef Py_ssize_t run = block.run * job.element_bytes, last = run - SIMD_BYTES, row, x
    cdef Py_ssize_t third_tap = 2 * job.taps.step if job.taps.count == 3 else 0
    cdef const uint8_t* source
    cdef uint8_t* target
    for row in range(block.rows):
        source, target = row_of(&block, SOURCE, row), row_of(&block, TARGET, row)
        if last < 0:
            store_part(target, halved(source, third_tap, job.ahead, how), run)
            continue
        x = 0
        while x < last:
            store(target + x, halved(source + 2 * x, third_tap, job.ahead, how))
            x += SIMD_BYTES
        store(target + last, halved(source + 2 * last, third_tap, job.ahead, how))


cdef inline Bytes wanted_bytes(int pixel_bytes, Py_ssize_t window_step) noexcept nogil:
    """List the bytes of a vector that belong to the first pixel of each window."""
    cdef uint8_t index[SIMD_BYTES]
    cdef int reciprocal = 4096 // pixel_bytes + 1, i  # exact for the bytes of a vector
    cdef uint8_t gap = <uint8_t>(window_step - pixel_bytes)
    for i in range(SIMD_BYTES):
        index[i] = (i + (i * reciprocal >> 12) * gap) & (SIMD_BYTES - 1)
    return load(&index[0])


cdef inline void compact_taps(
    Block block, Job job, Py_ssize_t taps, const reduction* how
) noexcept nogil:
    cdef Py_ssize_t pixel = job.element_bytes, run = block.run * pixel, row, x
    cdef Py_ssize_t windows = (SIMD_BYTES - pixel) // job.source_step + 1
    cdef Bytes wanted = wanted_bytes(pixel, job.source_step), results
    cdef const uint8_t* source
    cdef uint8_t* target
    for row in range(block.rows):
        source, target = row_of(&block, SOURCE, row), row_of(&block, TARGET, row)
        x = 0
        while x < run:
            prefetch(source + job.ahead)
            results = reduce_taps(source, taps, job.taps.step, WHOLE, how)
            results = move_elements(results, wanted, how)
            if x + SIMD_BYTES <= run:
                store(target + x, results)
            else:
                store_part(target + x, results, run - x)
            source += windows * job.source_step
            x += windows * pixel


cdef inline void compact(Block block, Job job, const reduction* how) noexcept nogil:
    """Reduce at stride 1, and move the results that any other stride wants together."""
    if job.taps.count == 2:
        compact_taps(block, job, 2, how)
    elif job.taps.count == 3:
        compact_taps(block, job, 3, how)
    elif job.taps.count == 4:
        compact_taps(block, job, 4, how)
    elif job.taps.count == 5:
        compact_taps(block, job, 5, how)
    else:
        compact_taps(block, job, job.taps.count, how)


cdef inline void spread(Block block, Job job, const reduction* how) noexcept nogil:
    """Run a vector along each window, which leaves `target_step` bytes of partial results.

    It stores whole vectors, so the target must be scratch.
    """
    cdef Py_ssize_t step = job.target_step, row, j, left
    cdef const uint8_t* source
    cdef Bytes total, low, high
    for row in range(block.rows):
        for j in range(job.window_count):
            source = row_of(&block, SOURCE, row) + job.windows[j].first * job.taps.step
            left = job.windows[j].count * job.taps.step
            total = neutral(how)
            while left > 4 * step:
                prefetch_strip(source + job.ahead, strip_at(0, 4 * SIMD_BYTES, 4))
                low = reduce_taps(source, 2, step, WHOLE, how)
                high = reduce_taps(source + 2 * step, 2, step, WHOLE, how)
                total = combine(total, combine(low, high, how), how)
                source += 4 * step
                left -= 4 * step
            while left > step:
                prefetch(source + job.ahead)
                total = combine(total, load(source), how)
                source += step
                left -= step
            low = select(less(iota(<int8_t>0), splat(<int8_t>left)), load(source), neutral(how))
            store(row_of(&block, TARGET, row) + j * step, combine(total, low, how))


cdef inline void run_loop(Block block, Job job, const reduction* how) noexcept nogil:
    if job.loop == FOLD_LOOP:
        fold(block, job, how)
    elif job.loop == SCAN_LOOP:
        in_strips(SCAN_LOOP, block, job, how)
    elif job.loop == HALVE_LOOP:
        halve(block, job, how)
    elif job.loop == COMPACT_LOOP:
        compact(block, job, how)
    else:
        spread(block, job, how)
