# Copies of elements that lie close together, by one shuffle of bytes. They serve flipped and
# stepped rows and reversed or dropped channels, in either byte order.

from libc.stdint cimport uint8_t, uint64_t

from fastconv._simd.convert cimport load_up_to
from fastconv._simd.narrow cimport HAS_BYTE_MASKS, store_masked
from fastconv._simd.shuffle cimport permute_bytes
from fastconv._simd.vec cimport SIMD_BYTES, Vec, load, prefetch_far, splat, store, store_part

from .rectangle cimport AHEAD_BYTES, FEWEST_LANES, Rectangle, Side
from .sizes cimport ceil_div, floor_div, magnitude


cdef inline bint plan_shuffle(Rectangle* rectangle, Side group, Side along) noexcept nogil:
    """Plan to fill a contiguous row with groups of elements, such as pixels, if that pays."""
    cdef Py_ssize_t size = rectangle.size, group_bytes = group.extent * size
    cdef Py_ssize_t span = (group.extent - 1) * magnitude(group.source) + size
    if max(span, 2 * group_bytes) > SIMD_BYTES or along.extent * group_bytes < SIMD_BYTES:
        return False
    cdef Py_ssize_t groups = min(SIMD_BYTES // group_bytes, along.extent)
    if along.source:
        groups = min(groups, (SIMD_BYTES - span) // magnitude(along.source) + 1)
    if groups < 2 or groups * group.extent < min(<Py_ssize_t>FEWEST_LANES, SIMD_BYTES // size):
        return False

    cdef Py_ssize_t start = min((group.extent - 1) * group.source, 0)
    start += min((groups - 1) * along.source, 0)
    rectangle.group_bytes, rectangle.run_groups, rectangle.run_start = group_bytes, groups, start
    rectangle.run_span = span + (groups - 1) * magnitude(along.source)
    cdef Py_ssize_t i, j, byte, place = 0
    store(&rectangle.control[0], splat(<uint8_t>0))
    for i in range(groups):
        for j in range(group.extent):
            for byte in range(size):
                rectangle.control[place] = i * along.source + j * group.source - start + (
                    size - 1 - byte if rectangle.swaps else byte
                )
                place += 1
    rectangle.whole_words = (size | along.source | group.source) % 4 == 0 and not rectangle.swaps
    return True


cdef inline void shuffle_runs(
    char* target, const char* source, const Rectangle* rectangle
) noexcept nogil:
    if rectangle.whole_words:
        shuffle_units(target, source, rectangle, True)
    else:
        shuffle_units(target, source, rectangle, False)


cdef inline void shuffle_units(
    char* target, const char* source, const Rectangle* rectangle, bint whole_words
) noexcept nogil:
    cdef Side rows = rectangle.rows, along = rectangle.columns
    cdef Vec[uint8_t] control = load(&rectangle.control[0]), run
    cdef Py_ssize_t groups = rectangle.run_groups, last = along.extent - groups, row, x
    cdef Py_ssize_t run_bytes = groups * rectangle.group_bytes
    # Whole vectors may pass the end of a run, but not the end of the row.
    cdef Py_ssize_t source_bytes = max(last * along.source, 0) + rectangle.run_span
    cdef Py_ssize_t target_bytes = along.extent * along.target
    cdef Py_ssize_t ahead = bytes_ahead(rectangle)
    # Runs that start before this group have room for whole vectors on both sides.
    cdef Py_ssize_t unchecked = along.extent - ceil_div(SIMD_BYTES, along.target) + 1, first
    if along.source > 0:
        unchecked = min(unchecked, floor_div(source_bytes - SIMD_BYTES, along.source) + 1)
    elif source_bytes < SIMD_BYTES:
        unchecked = 0
    cdef const uint8_t* start
    cdef uint8_t* to
    for row in range(rows.extent):
        start = <const uint8_t*>source + row * rows.source + rectangle.run_start
        to = <uint8_t*>target + row * rows.target
        first = 0
        while first < unchecked:
            prefetch_far(start + first * along.source + ahead)
            run = permute_bytes(load(start + first * along.source), control, whole_words)
            store(to + first * along.target, run)
            first += groups
        for x from first <= x < along.extent by groups:
            x = min(x, last)
            run = load_up_to(start + x * along.source, source_bytes - x * along.source, start)
            prefetch_far(start + x * along.source + ahead)
            run = permute_bytes(run, control, whole_words)
            if x * along.target + SIMD_BYTES <= target_bytes:
                store(to + x * along.target, run)
            else:
                store_part(to + x * along.target, run, run_bytes)


cdef inline Py_ssize_t bytes_ahead(const Rectangle* rectangle) noexcept nogil:
    """Where to prefetch in the source. What lies beyond a short row may never be read."""
    cdef Side columns = rectangle.columns
    cdef Py_ssize_t length = columns.extent * max(magnitude(columns.source), 1)
    if length >= 2 * AHEAD_BYTES:
        return AHEAD_BYTES if columns.source > 0 else -AHEAD_BYTES
    return (rectangle.rows.source or rectangle.next_row) * ceil_div(AHEAD_BYTES, length)


cdef inline bint plan_spread(Rectangle* rectangle, Side group, Side along) noexcept nogil:
    """Plan the reverse: from a contiguous row to groups with gaps between them."""
    cdef Py_ssize_t size = rectangle.size, group_bytes = group.extent * size
    if not HAS_BYTE_MASKS or rectangle.swaps or not group_bytes < along.target <= SIMD_BYTES // 4:
        return False
    cdef Py_ssize_t groups = (SIMD_BYTES - group_bytes) // along.target + 1, i, byte
    if along.extent < 2 * groups or (group.extent > 1 and group.source != size):
        return False
    rectangle.run_groups, rectangle.written = groups, 0
    rectangle.whole_words = (size | along.target) % 4 == 0
    store(&rectangle.control[0], splat(<uint8_t>0))
    for i in range(groups):
        for byte in range(group_bytes):
            rectangle.control[i * along.target + byte] = i * group_bytes + byte
            rectangle.written |= <uint64_t>1 << (i * along.target + byte)
    return True


cdef inline void spread_runs(
    char* target, const char* source, const Rectangle* rectangle
) noexcept nogil:
    cdef Side rows = rectangle.rows, along = rectangle.columns
    cdef Vec[uint8_t] control = load(&rectangle.control[0]), run
    cdef bint whole_words = rectangle.whole_words
    cdef uint64_t written = rectangle.written
    cdef Py_ssize_t groups = rectangle.run_groups, row, x
    cdef const uint8_t* start
    cdef uint8_t* to
    for row in range(rows.extent):
        start, to = <const uint8_t*>source + row * rows.source, <uint8_t*>target + row * rows.target
        for x from 0 <= x < along.extent by groups:
            x = min(x, along.extent - groups)
            run = load_up_to(start + x * along.source, (along.extent - x) * along.source, start)
            prefetch_far(to + x * along.target + AHEAD_BYTES)
            store_masked(to + x * along.target, permute_bytes(run, control, whole_words), written)
