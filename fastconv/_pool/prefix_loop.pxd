# Running totals along a run of narrow pixels, by a prefix sum within each vector (Hillis and
# Steele, 1986), and a carry from one vector to the next.

from libc.stdint cimport uint8_t

from fastconv._simd.reduce cimport Bytes, Shift, combine, neutral, plan_shift, shifted
from fastconv._simd.vec cimport SIMD_BYTES, equal, iota, less_equal, load, prefetch, splat, store

from .loops cimport LoopArgs
from .reduction cimport reduction
from .sweep cimport SOURCE, TARGET, Runs, run_at

cdef enum:
    MOST_SHIFTS = 6  # log2 of the most pixels in a vector
    NEAR_VECTORS = 32  # carried apart from the rest, which keeps float sums accurate

# A vector holds whole pixels, from the end at which the totals start.
ctypedef struct PrefixShifts:
    int count
    Shift doubling[MOST_SHIFTS]  # by one pixel, two, four and so on
    Shift carry  # copies the final pixel over all the others


cdef inline void plan_shifts(
    PrefixShifts* shifts, int pixel, bint backwards, const reduction* how
) noexcept nogil:
    """Backwards, the number of each byte is mirrored."""
    cdef Bytes top = splat(<uint8_t>(SIMD_BYTES - 1)), distance
    cdef Bytes mirror = top if backwards else splat(<uint8_t>0), places = iota(<uint8_t>0) ^ mirror
    cdef uint8_t final[SIMD_BYTES]
    cdef int last = (SIMD_BYTES // pixel - 1) * pixel, byte = 0, i
    shifts.count = 0
    while pixel << shifts.count <= last:
        distance = splat(<uint8_t>(pixel << shifts.count))
        shifts.doubling[shifts.count] = plan_shift(
            ((places - distance) & top) ^ mirror, less_equal(distance, places), 1 << shifts.count,
            how,
        )
        shifts.count += 1
    for i in range(SIMD_BYTES):
        final[SIMD_BYTES - 1 - i if backwards else i] = last + byte
        byte = 0 if byte + 1 == pixel else byte + 1
    shifts.carry = plan_shift(load(&final[0]) ^ mirror, equal(top, top), 1, how)


cdef inline void add_shifted(
    Bytes* totals, int width, Shift shift, int group, const reduction* how
) noexcept nogil:
    cdef int i
    for i in range(width):
        totals[i] = combine(totals[i], shifted(totals[i], shift, group, how), how)


cdef inline Bytes accumulate_vectors(
    const uint8_t* source, uint8_t* target, Py_ssize_t step, int width, Bytes near, Bytes far,
    const PrefixShifts* shifts, const reduction* how,
) noexcept nogil:
    """Total one vector, or two that hide each other's latency. Return the new `near`."""
    cdef Bytes totals[2]
    cdef int shift, i
    for i in range(width):
        totals[i] = load(source + i * step)
    if shifts.count > 0:
        add_shifted(totals, width, shifts.doubling[0], 1, how)
    if shifts.count > 1:
        add_shifted(totals, width, shifts.doubling[1], 2, how)
    for shift in range(2, shifts.count):
        add_shifted(totals, width, shifts.doubling[shift], 4, how)
    for i in range(width):
        store(target + i * step, combine(totals[i], near, far, how))
        near = combine(near, shifted(totals[i], shifts.carry, 1, how), how)
    return near


cdef inline void accumulate_runs(
    Runs runs, bint backwards, const LoopArgs* args, const reduction* how
) noexcept nogil:
    """Give each pixel the total from the start of its segment, or `backwards` from the end.

    The last vector of a segment spills over. Segments and runs are taken in the direction of the
    totals, so that the next one overwrites the spill. Backwards, runs are whole segments.
    """
    cdef Py_ssize_t pixel = args.element_bytes, size = runs.length * pixel
    cdef Py_ssize_t used = SIMD_BYTES // pixel * pixel, step = -used if backwards else used
    cdef Py_ssize_t turn, run, first, left, place, count
    cdef uint8_t* source
    cdef uint8_t* target
    cdef PrefixShifts shifts
    cdef Bytes near, far
    plan_shifts(&shifts, pixel, backwards, how)
    for turn in range(runs.count):
        run = runs.count - 1 - turn if backwards else turn
        for first from 0 <= first < size by args.segment:
            place = size - SIMD_BYTES - first if backwards else first
            source, target = run_at(&runs, SOURCE, run) + place, run_at(&runs, TARGET, run) + place
            near, far, count, left = neutral(how), neutral(how), 0, min(args.segment, size - first)
            while left > used:
                prefetch(source + args.ahead)
                near = accumulate_vectors(source, target, step, 2, near, far, &shifts, how)
                source, target, left = source + 2 * step, target + 2 * step, left - 2 * used
                count += 2
                if count % NEAR_VECTORS == 0:
                    near, far = neutral(how), combine(near, far, how)
            if left > 0:
                accumulate_vectors(source, target, step, 1, near, far, &shifts, how)
