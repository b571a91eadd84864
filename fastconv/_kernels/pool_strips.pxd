# A job for pooling's vector loops, and the step that they share: reducing a strip over some taps.
#
# All this sees only bytes. `how` says what combining two vectors means.

from libc.stdint cimport uint8_t

from .pool_boxes cimport SOURCE, TARGET, Block, row_of
from .pool_plan cimport Range
from .scratch cimport CACHE_LINE
from fastconv._simd.reduce cimport Bytes, combine, load_before, neutral, reduction, store_first
from fastconv._simd.vec cimport SIMD_BYTES, load, prefetch, store

cdef enum:
    MOST_LISTED = 32
    STRIP = 4  # vectors that advance together, to share a loop and hide each other's latency
    STRIPS_AHEAD = 2 * STRIP * SIMD_BYTES
    WHOLE = 0  # as a `part`: a whole vector, not just its first bytes

# A window, in bytes from its first tap.
ctypedef struct Taps:
    Py_ssize_t count
    Py_ssize_t offsets[MOST_LISTED]
    Py_ssize_t step  # spaces taps that are too many to list

cdef enum Loop:
    FOLD_LOOP
    SCAN_LOOP
    HALVE_LOOP
    COMPACT_LOOP
    SPREAD_LOOP

ctypedef struct Job:
    Loop loop
    Py_ssize_t element_bytes  # in the target
    const uint8_t* end  # where loads must stop
    bint is_near_end
    Py_ssize_t ahead  # from what is read to what is worth prefetching
    Taps taps  # fold, halve, compact
    bint divides  # the same three may divide their totals
    double divisor
    Bytes divisors  # in each lane
    bint triples  # halve: windows are three wide, not two
    Py_ssize_t source_step  # compact: from window to window; scan, spread: from cell to cell
    Py_ssize_t target_step  # scan, spread: from result to result
    const Range* windows  # scan, spread
    Py_ssize_t window_count

# A few vectors of work. They may overlap, or be the same one.
ctypedef struct Strip:
    const uint8_t* sources[STRIP]
    uint8_t* targets[STRIP]
    int width
    bint guarded  # a load might pass the end of the source
    Py_ssize_t part


cdef inline void start_job(Job* job, Loop loop, Py_ssize_t element_bytes) noexcept nogil:
    """Make a job with one tap and no divisor."""
    job.loop, job.element_bytes, job.divides, job.divisor = loop, element_bytes, False, 1
    job.taps.count, job.taps.offsets[0] = 1, 0


cdef inline void repeat_taps(Taps* taps, Py_ssize_t count, Py_ssize_t step) noexcept nogil:
    """Replace each tap by `count` evenly spaced ones. Only a lone tap may outgrow the list."""
    cdef Py_ssize_t old, new
    if count == 1:
        return
    if count <= MOST_LISTED:
        for old in range(taps.count - 1, -1, -1):
            for new in range(count - 1, -1, -1):
                taps.offsets[old * count + new] = taps.offsets[old] + new * step
    taps.count, taps.step = taps.count * count, step


cdef inline Strip spaced_strip(
    const uint8_t* source, Py_ssize_t source_step, uint8_t* target, Py_ssize_t target_step,
    int width,
) noexcept nogil:
    cdef Strip strip
    cdef int i
    strip.width, strip.guarded, strip.part = width, False, WHOLE
    for i in range(width):
        strip.sources[i], strip.targets[i] = source + i * source_step, target + i * target_step
    return strip


cdef inline Strip strip_along(const uint8_t* source, uint8_t* target, int width) noexcept nogil:
    return spaced_strip(source, SIMD_BYTES, target, SIMD_BYTES, width)


cdef inline Strip strip_across(const Block* block, Py_ssize_t first, Py_ssize_t x) noexcept nogil:
    """Take one vector from each of a few rows."""
    cdef Strip strip
    cdef Py_ssize_t row
    cdef int i
    strip.width, strip.guarded, strip.part = STRIP, False, WHOLE
    for i in range(STRIP):
        row = min(first + i, block.rows - 1)
        strip.sources[i] = row_of(block, SOURCE, row) + x
        strip.targets[i] = row_of(block, TARGET, row) + x
    return strip


cdef inline Strip short_strip(
    const uint8_t* source, uint8_t* target, Py_ssize_t part, bint guarded
) noexcept nogil:
    cdef Strip strip = strip_along(source, target, 1)
    strip.guarded, strip.part = guarded, part
    return strip


cdef inline Bytes fetch(
    const Strip* strip, int i, Py_ssize_t offset, const Job* job
) noexcept nogil:
    cdef const uint8_t* source = strip.sources[i] + offset
    return load_before(source, job.end) if strip.guarded else load(source)


cdef inline void put(
    const Strip* strip, const Bytes* totals, Py_ssize_t offset, const reduction* how
) noexcept nogil:
    cdef int i
    for i in range(strip.width):
        if strip.part == WHOLE:
            store(strip.targets[i] + offset, totals[i])
        else:
            store_first(strip.targets[i] + offset, totals[i], strip.part, how)


cdef inline void clear(Bytes* totals, const Strip* strip, const reduction* how) noexcept nogil:
    cdef int i
    for i in range(strip.width):
        totals[i] = neutral(how)


cdef inline void absorb(
    Bytes* totals, const Strip* strip, Py_ssize_t offset, const Job* job, const reduction* how
) noexcept nogil:
    cdef int i
    for i in range(strip.width):
        totals[i] = combine(totals[i], fetch(strip, i, offset, job), how)


cdef inline void absorb_two(
    Bytes* totals, const Strip* strip, Py_ssize_t first, Py_ssize_t second, const Job* job,
    const reduction* how,
) noexcept nogil:
    cdef int i
    for i in range(strip.width):
        totals[i] = combine(
            totals[i], fetch(strip, i, first, job), fetch(strip, i, second, job), how
        )


cdef inline void prefetch_strip(const Strip* strip, Py_ssize_t offset) noexcept nogil:
    cdef int i
    for i in range(strip.width):
        if i * SIMD_BYTES % CACHE_LINE == 0:
            prefetch(strip.sources[i] + offset)


cdef inline void prefetch_taps(const Strip* strip, Py_ssize_t count, const Job* job) noexcept nogil:
    """Fetch ahead of each tap but, of three, the first: it has mostly been read just before."""
    cdef Py_ssize_t tap
    for tap in range(count == 3, count):
        prefetch_strip(strip, job.taps.offsets[tap] + job.ahead)


cdef inline void reduce_taps(
    Bytes* totals, const Strip* strip, Py_ssize_t count, const Job* job, const reduction* how
) noexcept nogil:
    """Combine the job's `count` listed taps. Where that is a constant, the loop unrolls."""
    cdef const Py_ssize_t* offsets = &job.taps.offsets[0]
    cdef Py_ssize_t tap
    cdef int i
    if count == 0:
        clear(totals, strip, how)
        return
    for i in range(strip.width):
        totals[i] = fetch(strip, i, 0, job)
    for tap in range(2, count, 2):
        absorb_two(totals, strip, offsets[tap - 1], offsets[tap], job, how)
    if count % 2 == 0:
        absorb(totals, strip, offsets[count - 1], job, how)


cdef inline void reduce_many_taps(
    Bytes* totals, const Strip* strip, const Job* job, const reduction* how
) noexcept nogil:
    """Combine taps that are not listed. The hardware cannot foresee a walk down so many rows."""
    cdef Py_ssize_t tap
    clear(totals, strip, how)
    for tap in range(job.taps.count):
        prefetch_strip(strip, tap * job.taps.step + STRIPS_AHEAD)
        absorb(totals, strip, tap * job.taps.step, job, how)
