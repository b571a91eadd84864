# The vector loops of pooling.
#
# `fold` and `scan` work element by element. The others serve pixels narrower than a vector, whose
# results have to move to other lanes.

from libc.stdint cimport int8_t, uint8_t

from .pool_boxes cimport SOURCE, TARGET, Block, row_of
from .pool_plan cimport Range
from .pool_strips cimport (
    FOLD_LOOP, HALVE_LOOP, MOST_LISTED, SCAN_LOOP, SPREAD_LOOP, STRIP, STRIPS_AHEAD,
    WHOLE, Job, Loop, Strip, absorb, clear, prefetch_strip, prefetch_taps, put, reduce_many_taps,
    reduce_taps, short_strip, spaced_strip, strip_across, strip_along
)
from fastconv._simd.reduce cimport (
    Bytes, MaxInt128, MaxUint32, MaxUint64, SumInt128, combine, divided, halved, load_before,
    move_elements, neutral, reduction, store_first
)
from fastconv._simd.convert cimport store_up_to
from fastconv._simd.vec cimport SIMD_BYTES, iota, less, load, prefetch, select, splat, store

cdef enum:
    STREAMS = 4  # places in memory that the hardware follows well at a time


cdef inline Bytes finished(Bytes total, const Job* job, const reduction* how) noexcept nogil:
    return divided(total, job.divisors, how) if job.divides else total


cdef inline void fold(
    const Strip* strip, Py_ssize_t taps, const Job* job, const reduction* how
) noexcept nogil:
    """Combine the taps. None fills the target, and one copies."""
    cdef Bytes totals[STRIP]
    cdef int i
    if taps > MOST_LISTED:
        reduce_many_taps(totals, strip, job, how)
    else:
        reduce_taps(totals, strip, taps, job, how)
    for i in range(strip.width):
        totals[i] = finished(totals[i], job, how)
    put(strip, totals, 0, how)


cdef inline void scan(const Strip* strip, const Job* job, const reduction* how) noexcept nogil:
    """Reduce windows that all touch the end of the first: scan back from there, then forward."""
    cdef Bytes running[STRIP]
    cdef Bytes totals[STRIP]
    cdef const Range* windows = job.windows
    cdef Py_ssize_t source_step = job.source_step, target_step = job.target_step
    cdef Py_ssize_t pivot = windows[0].first + windows[0].count, cell = pivot, j
    cdef const uint8_t* result
    cdef int i
    clear(running, strip, how)
    for j in range(job.window_count - 1, -1, -1):
        while cell > windows[j].first:
            cell -= 1
            absorb(running, strip, cell * source_step, job, how)
        put(strip, running, j * target_step, how)
    clear(running, strip, how)
    cell = pivot
    for j in range(1, job.window_count):
        while cell < windows[j].first + windows[j].count:
            prefetch_strip(strip, cell * source_step + STRIPS_AHEAD)
            absorb(running, strip, cell * source_step, job, how)
            cell += 1
        for i in range(strip.width):
            result = strip.targets[i] + j * target_step
            totals[i] = load_before(result, result + strip.part) if strip.guarded else load(result)
            totals[i] = combine(totals[i], running[i], how)
        put(strip, totals, j * target_step, how)


cdef inline void fold_in_groups(
    const uint8_t* source, uint8_t* target, Py_ssize_t run, const Job* job, const reduction* how
) noexcept nogil:
    """Fold many unlisted taps a few at a time, so that each is read in memory order."""
    cdef Bytes totals[STRIP]
    cdef Py_ssize_t first, stop, tap, x
    cdef Strip strip
    cdef int i
    for first from 0 <= first < job.taps.count by STREAMS:
        stop = min(first + STREAMS, job.taps.count)
        for x from 0 <= x < run by STRIP * SIMD_BYTES:
            strip = strip_along(source + x, target + x, STRIP)
            for i in range(STRIP):
                totals[i] = load(strip.targets[i]) if first else neutral(how)
            for tap in range(first, stop):
                absorb(totals, &strip, tap * job.taps.step, job, how)
            if stop == job.taps.count:
                for i in range(STRIP):
                    totals[i] = finished(totals[i], job, how)
            put(&strip, totals, 0, how)


cdef inline void reduce_strip(
    Loop loop, Strip strip, const Job* job, const reduction* how
) noexcept nogil:
    if loop == SCAN_LOOP:
        scan(&strip, job, how)
    else:
        fold(&strip, job.taps.count, job, how)


cdef inline void in_strips(
    Loop loop, Block block, const Job* job, const reduction* how
) noexcept nogil:
    """Lay strips along each row while they fit, and across the rows for the rest."""
    cdef Py_ssize_t run = block.run * job.element_bytes, rest = run - run % (STRIP * SIMD_BYTES)
    cdef Py_ssize_t first, row, x
    cdef uint8_t* source
    cdef uint8_t* target
    for first from 0 <= first < block.rows by STRIP:
        for row in range(first, min(first + STRIP, block.rows)):
            source, target = row_of(&block, SOURCE, row), row_of(&block, TARGET, row)
            if loop == FOLD_LOOP and job.taps.count > MOST_LISTED:
                fold_in_groups(source, target, rest, job, how)
                continue
            for x from 0 <= x < rest by STRIP * SIMD_BYTES:
                reduce_strip(loop, strip_along(source + x, target + x, STRIP), job, how)
        for x from rest <= x < run by SIMD_BYTES:
            reduce_strip(loop, strip_across(&block, first, min(x, run - SIMD_BYTES)), job, how)


cdef inline void in_short_rows(
    Loop loop, Block block, bint guarded, const Job* job, const reduction* how
) noexcept nogil:
    cdef Py_ssize_t run = block.run * job.element_bytes, row
    cdef Strip strip
    for row in range(block.rows):
        strip = short_strip(row_of(&block, SOURCE, row), row_of(&block, TARGET, row), run, guarded)
        reduce_strip(loop, strip, job, how)


cdef inline void fold_few(
    Block block, Py_ssize_t taps, const Job* job, const reduction* how
) noexcept nogil:
    cdef Py_ssize_t last = block.run * job.element_bytes - SIMD_BYTES, row, x
    cdef uint8_t* source
    cdef uint8_t* target
    cdef Strip strip
    for row in range(block.rows):
        source, target = row_of(&block, SOURCE, row), row_of(&block, TARGET, row)
        for x from 0 <= x < last - SIMD_BYTES by 2 * SIMD_BYTES:
            strip = strip_along(source + x, target + x, 2)
            prefetch_taps(&strip, taps, job)
            fold(&strip, taps, job, how)
        if x < last:
            strip = strip_along(source + x, target + x, 1)
            fold(&strip, taps, job, how)
        strip = strip_along(source + last, target + last, 1)
        prefetch_taps(&strip, taps, job)
        fold(&strip, taps, job, how)


cdef inline Bytes halved_at(
    const uint8_t* source, Py_ssize_t taps, bint triples, bint guarded, const Job* job,
    const reduction* how,
) noexcept nogil:
    cdef Bytes totals[STRIP]
    cdef Strip strip = strip_along(source, NULL, 2)
    prefetch_taps(&strip, taps, job)
    strip.width, strip.guarded = 4 if triples else 2, guarded
    strip.sources[2] = strip.sources[0] + job.element_bytes
    strip.sources[3] = strip.sources[1] + job.element_bytes
    reduce_taps(totals, &strip, taps, job, how)
    if triples:
        return finished(halved(totals[0], totals[1], totals[2], totals[3], how), job, how)
    return finished(halved(totals[0], totals[1], how), job, how)


cdef inline void halve_rows(
    Block block, Py_ssize_t taps, bint triples, const Job* job, const reduction* how
) noexcept nogil:
    cdef Py_ssize_t last = block.run * job.element_bytes - SIMD_BYTES, row, x
    cdef uint8_t* source
    cdef uint8_t* target
    for row in range(block.rows):
        source, target = row_of(&block, SOURCE, row), row_of(&block, TARGET, row)
        for x from 0 <= x < last by SIMD_BYTES:
            store(target + x, halved_at(source + 2 * x, taps, triples, False, job, how))
        store(target + last, halved_at(source + 2 * last, taps, triples, False, job, how))


cdef inline void halve(
    Block block, Py_ssize_t taps, const Job* job, const reduction* how
) noexcept nogil:
    """Combine the taps, and then two or three neighbours at stride 2. A pixel is one lane."""
    if job.triples:
        halve_rows(block, taps, True, job, how)
    else:
        halve_rows(block, taps, False, job, how)


cdef inline void halve_short_rows(Block block, const Job* job, const reduction* how) noexcept nogil:
    cdef const uint8_t* source
    cdef Py_ssize_t row
    cdef Bytes results
    for row in range(block.rows):
        source = row_of(&block, SOURCE, row)
        if job.triples:
            results = halved_at(source, job.taps.count, True, True, job, how)
        else:
            results = halved_at(source, job.taps.count, False, True, job, how)
        store_first(row_of(&block, TARGET, row), results, block.run * job.element_bytes, how)


cdef inline Bytes wanted_bytes(int pixel_bytes, Py_ssize_t window_step) noexcept nogil:
    """List the bytes of a vector that belong to the first pixel of each window."""
    cdef uint8_t index[SIMD_BYTES]
    cdef int reciprocal = 4096 // pixel_bytes + 1, i  # exact for the bytes of a vector
    cdef uint8_t gap = <uint8_t>(window_step - pixel_bytes)
    for i in range(SIMD_BYTES):
        index[i] = (i + (i * reciprocal >> 12) * gap) & (SIMD_BYTES - 1)
    return load(&index[0])


cdef inline void compact_strip(
    Bytes* totals, const Strip* strip, Py_ssize_t taps, Bytes wanted, const Job* job,
    const reduction* how,
) noexcept nogil:
    cdef int i
    reduce_taps(totals, strip, taps, job, how)
    for i in range(strip.width):
        totals[i] = finished(move_elements(totals[i], wanted, how), job, how)


cdef inline void compact(
    Block block, Py_ssize_t taps, int width, const Job* job, const reduction* how
) noexcept nogil:
    """Combine the taps at stride 1, and move the results that another stride wants together."""
    cdef Py_ssize_t pixel = job.element_bytes, windows = (SIMD_BYTES - pixel) // job.source_step + 1
    cdef Py_ssize_t source_step = windows * job.source_step, target_step = windows * pixel, row
    cdef Bytes wanted = wanted_bytes(pixel, job.source_step)
    cdef Bytes totals[STRIP]
    cdef Strip strip
    cdef uint8_t* source
    cdef uint8_t* target
    cdef const uint8_t* stop
    for row in range(block.rows):
        source, target = row_of(&block, SOURCE, row), row_of(&block, TARGET, row)
        stop = target + block.run * pixel
        while stop - target >= (width - 1) * target_step + SIMD_BYTES:
            strip = spaced_strip(source, source_step, target, target_step, width)
            prefetch_strip(&strip, job.ahead)
            if taps == 4:  # mostly two rows of two
                prefetch_strip(&strip, job.taps.offsets[2] + job.ahead)
            compact_strip(totals, &strip, taps, wanted, job, how)
            put(&strip, totals, 0, how)
            source, target = source + width * source_step, target + width * target_step
        while target < stop:
            strip = short_strip(source, target, WHOLE, True)
            compact_strip(totals, &strip, job.taps.count, wanted, job, how)
            store_up_to(target, totals[0], stop - target)
            source, target = source + source_step, target + target_step


cdef inline Bytes spread_window(
    const uint8_t* source, Py_ssize_t size, bint guarded, const Job* job, const reduction* how
) noexcept nogil:
    cdef Py_ssize_t step = job.target_step
    cdef Bytes total = neutral(how), part
    while size >= 3 * step + SIMD_BYTES:
        prefetch(source + job.ahead)
        prefetch(source + job.ahead + 2 * step)
        part = combine(load(source), load(source + step), load(source + 2 * step), how)
        total = combine(part, load(source + 3 * step), total, how)
        source, size = source + 4 * step, size - 4 * step
    while True:
        prefetch(source + job.ahead)
        part = load_before(source, job.end) if guarded else load(source)
        if size <= step:
            part = select(less(iota(<int8_t>0), splat(<int8_t>size)), part, neutral(how))
            return combine(total, part, how)
        total = combine(total, part, how)
        source, size = source + step, size - step


cdef inline void spread(
    Block block, bint guarded, const Job* job, const reduction* how
) noexcept nogil:
    """Run a vector along each window, which leaves `target_step` bytes of partial results.

    It stores whole vectors, so the target must be scratch.
    """
    cdef const uint8_t* source
    cdef Py_ssize_t row, j
    for row in range(block.rows):
        for j in range(job.window_count):
            source = row_of(&block, SOURCE, row) + job.windows[j].first * job.source_step
            store(
                row_of(&block, TARGET, row) + j * job.target_step,
                spread_window(source, job.windows[j].count * job.source_step, guarded, job, how),
            )


cdef inline void run_with_taps(
    Block block, Py_ssize_t taps, const Job* job, const reduction* how
) noexcept nogil:
    if job.loop == FOLD_LOOP:
        fold_few(block, taps, job, how)
    elif job.loop == HALVE_LOOP:
        halve(block, taps, job, how)
    else:
        compact(block, taps, 2, job, how)


cdef inline bint run_unrolled(Block block, const Job* job, const reduction* how) noexcept nogil:
    """Run a job in a loop made for its number of taps, if there is one."""
    if reduction is MaxInt128 or reduction is SumInt128:
        return False  # their arithmetic dwarfs a loop's
    elif reduction is MaxUint32 or reduction is MaxUint64:
        return False  # too rare to repay the code
    else:
        if job.taps.count == 1:
            run_with_taps(block, 1, job, how)
        elif job.taps.count == 2:
            run_with_taps(block, 2, job, how)
        elif job.taps.count == 3:
            run_with_taps(block, 3, job, how)
        elif job.taps.count == 4:
            run_with_taps(block, 4, job, how)
        return 1 <= job.taps.count <= 4


cdef inline void run_loop(Block block, const Job* job, const reduction* how) noexcept nogil:
    """Choose a loop. Each constant that is passed on makes a version with fewer branches."""
    cdef bint is_short = block.run * job.element_bytes < SIMD_BYTES
    if job.loop == SPREAD_LOOP and job.is_near_end:
        spread(block, True, job, how)
    elif job.loop == SPREAD_LOOP:
        spread(block, False, job, how)
    elif job.loop == SCAN_LOOP and is_short:
        in_short_rows(SCAN_LOOP, block, True, job, how)
    elif job.loop == SCAN_LOOP:
        in_strips(SCAN_LOOP, block, job, how)
    elif job.loop == HALVE_LOOP and is_short:
        halve_short_rows(block, job, how)
    elif job.loop == FOLD_LOOP and is_short and job.is_near_end:
        in_short_rows(FOLD_LOOP, block, True, job, how)
    elif job.loop == FOLD_LOOP and is_short:
        in_short_rows(FOLD_LOOP, block, False, job, how)
    elif run_unrolled(block, job, how):
        pass
    elif job.loop == FOLD_LOOP:
        in_strips(FOLD_LOOP, block, job, how)
    elif job.loop == HALVE_LOOP:
        halve(block, job.taps.count, job, how)
    else:
        compact(block, job.taps.count, STRIP, job, how)
