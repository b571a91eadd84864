"""The pass along rows of bytes, for short windows. It reads `x` where it lies.

Each 16-byte run of a vector is loaded from its own place in the row. A shuffle picks two taps for
each of up to four elements from it, and one instruction multiplies and adds them. The shuffles are
worked out once for a block's columns, and serve every row, whatever its strides.

The sums are those of fixed.pyx, bit for bit.
"""

from libc.stdint cimport int16_t, int32_t, uint8_t
from libc.string cimport memset

from fastconv._shared.sizes cimport CACHE_LINE, ceil_div, magnitude, round_up
from fastconv._simd.lanes cimport (
    SIMD_PICKS_BYTES,
    add_pair_products,
    load_runs,
    pack_runs,
    pick_bytes,
)
from fastconv._simd.shuffle cimport permute_bytes
from fastconv._simd.vec cimport SIMD_BYTES, Vec, bit_cast, load, prefetch_far, splat, store

from .plan cimport CHANNEL, DEPTH, HEIGHT, PLANE, WIDTH
from .table cimport FRACTION_BITS, WEIGHT_BITS, Table, Taps
from .worker cimport row_of_x

cdef enum:
    RUN_BYTES = 16
    RUN_SUMS = 4
    RUNS = SIMD_BYTES // RUN_BYTES
    GROUP_RUNS = 2 * RUNS  # two vectors of sums make one of words
    WORDS = SIMD_BYTES // 2
    PAIR_BYTES = 2 * SIMD_BYTES
    LINES = 4  # that share the loads of a group's shuffles and weights
    PREFETCHED_BYTES = 1024
    NO_BYTE = 0x80
    SHIFT = WEIGHT_BITS - FRACTION_BITS

# What makes one vector of words. The weights follow it: two vectors for each pair of taps.
ctypedef struct Group:
    uint8_t shuffles[2][SIMD_BYTES]
    Py_ssize_t starts[GROUP_RUNS]  # in the row. Even runs are in one vector, odd ones in the other

# A block's groups follow this, from a cache line on.
ctypedef struct Picks:
    uint8_t close_gaps[2][SIMD_BYTES]  # within runs and between them, if those are not full
    Py_ssize_t groups, pairs, per_run
    Py_ssize_t low, high  # the bytes of a row that are loaded


cdef bint can_pick(const Plan* plan) noexcept nogil:
    return SIMD_PICKS_BYTES and magnitude(plan.x.strides[WIDTH]) < RUN_BYTES


cdef inline Group* first_group(const Picks* picks) noexcept nogil:
    return <Group*>(<char*>picks + round_up(sizeof(Picks), CACHE_LINE))


cdef inline Py_ssize_t group_bytes(Py_ssize_t pairs) noexcept nogil:
    return sizeof(Group) + pairs * PAIR_BYTES


cdef Py_ssize_t picks_bytes(const Plan* plan) noexcept nogil:
    """At worst, each run has one element."""
    cdef Py_ssize_t groups = ceil_div(plan.block[WIDTH] * plan.block[CHANNEL], GROUP_RUNS)
    return sizeof(Picks) + CACHE_LINE + groups * group_bytes(ceil_div(plan.maps[WIDTH].taps, 2))


cdef void pick_rows(Worker* worker, const Lines* target) noexcept nogil:
    cdef const Plan* plan = worker.plan
    cdef Picks* picks = <Picks*>worker.columns
    cdef const char* sources[LINES]
    cdef char* targets[LINES]
    cdef Py_ssize_t plane, depth, row
    cdef const char* source
    cdef char* to = target.data
    cdef int count = 0, i
    if worker.tables[WIDTH].is_new or worker.tables[CHANNEL].is_new:
        find_picks(worker, picks)
    for plane in range(target.counts[PLANE]):
        for depth in range(target.counts[DEPTH]):
            for row in range(target.counts[HEIGHT]):
                if row + 2 * LINES < target.counts[HEIGHT]:
                    prefetch_start(row_of_x(worker, plane, depth, row + 2 * LINES), picks)
                source = row_of_x(worker, plane, depth, row)
                if source + picks.low < plan.x_start or source + picks.high > plan.x_end:
                    sum_singly(worker, source, <int16_t*>to)
                else:
                    sources[count], targets[count] = source, to
                    count += 1
                if count == LINES:
                    sum_lines(picks, sources, targets, LINES, plan.x.strides[WIDTH])
                    count = 0
                to += target.strides[HEIGHT]
    for i in range(count):
        sum_lines(picks, sources + i, targets + i, 1, plan.x.strides[WIDTH])


cdef inline void prefetch_start(const char* row, const Picks* picks) noexcept nogil:
    """The hardware takes a while to follow a new row, and rows may be short and far apart."""
    cdef Py_ssize_t x
    for x from picks.low <= x < min(picks.high, picks.low + PREFETCHED_BYTES) by CACHE_LINE:
        prefetch_far(row + x)


cdef inline void sum_lines(
    const Picks* picks, const char** sources, char** targets, int lines, Py_ssize_t pixel_stride
) noexcept nogil:
    cdef Vec[int32_t] sums[2 * LINES]
    cdef Vec[uint8_t] shuffle, cells
    cdef Vec[int32_t] pair_weights
    cdef Vec[int16_t] words
    cdef const uint8_t* like = NULL
    cdef const Group* group = first_group(picks)
    cdef const int32_t* weights
    cdef Py_ssize_t pairs = picks.pairs, per_run = picks.per_run, x = 0, pair
    cdef int half, line
    for _ in range(picks.groups):
        weights = <const int32_t*>(group + 1)
        for line in range(2 * lines):
            sums[line] = splat(<int32_t>(1 << SHIFT - 1))
        for pair in range(pairs):
            for half in range(2):
                shuffle, pair_weights = load(&group.shuffles[half][0]), load(weights)
                for line in range(lines):
                    cells = load_runs(
                        sources[line] + 2 * pair * pixel_stride, &group.starts[half], 2
                    )
                    sums[2 * line + half] = add_pair_products(
                        pick_bytes(cells, shuffle), pair_weights, sums[2 * line + half]
                    )
                weights += RUNS * RUN_SUMS
        for line in range(lines):
            words = pack_runs(sums[2 * line] >> SHIFT, sums[2 * line + 1] >> SHIFT)
            cells = bit_cast(words, like)
            if per_run < RUN_SUMS:
                cells = pick_bytes(cells, load(&picks.close_gaps[0][0]))
                cells = permute_bytes(cells, load(&picks.close_gaps[1][0]), True)
            store(<uint8_t*>targets[line] + x, cells)
        x += 2 * GROUP_RUNS * per_run
        group = <const Group*>weights


cdef void sum_singly(const Worker* worker, const char* source, int16_t* target) noexcept nogil:
    """For a row whose loads would pass an end of the array."""
    cdef const Table* table = &worker.tables[WIDTH]
    cdef Py_ssize_t channels = worker.tables[CHANNEL].outputs.count, output, channel, tap
    cdef const uint8_t* cells
    cdef int32_t total
    cdef Taps taps
    for output in range(table.outputs.count):
        taps = table.taps[output]
        for channel in range(channels):
            cells = <const uint8_t*>source + channel * worker.plan.x.strides[CHANNEL]
            total = 1 << SHIFT - 1
            for tap in range(taps.count):
                total += cells[table.sources[taps.first + tap]] * (<int16_t*>taps.weights)[tap]
            target[output * channels + channel] = total >> SHIFT


cdef void find_picks(const Worker* worker, Picks* picks) noexcept nogil:
    """Give each run as many elements as always lie within its reach."""
    cdef const Table* table = &worker.tables[WIDTH]
    cdef Py_ssize_t most = 1, i, byte, kept
    for i in range(table.outputs.count):
        most = max(most, table.taps[i].count)
    picks.pairs, picks.per_run = ceil_div(most, 2), RUN_SUMS
    while not fill_groups(worker, picks):
        picks.per_run -= 1
    kept = 2 * picks.per_run  # bytes of each run's words
    for i in range(SIMD_BYTES):
        byte = i % RUN_BYTES
        picks.close_gaps[0][i] = (byte if byte < kept else byte - kept + 2 * RUN_SUMS) % RUN_BYTES
        picks.close_gaps[1][i] = (i // (2 * kept) * RUN_BYTES + i % (2 * kept)) % SIMD_BYTES


cdef bint fill_groups(const Worker* worker, Picks* picks) noexcept nogil:
    """Return False if some run's elements lie too far apart."""
    cdef const Table* table = &worker.tables[WIDTH]
    cdef Py_ssize_t step = worker.plan.x.strides[WIDTH], spacing = worker.plan.x.strides[CHANNEL]
    cdef Py_ssize_t channels = worker.tables[CHANNEL].outputs.count, per_run = picks.per_run
    cdef Py_ssize_t left = table.outputs.count * channels, pairs = picks.pairs
    cdef Py_ssize_t channel = 0, low = 0, count, run, lane, tap
    cdef Py_ssize_t firsts[RUN_SUMS]
    cdef const Taps* taps = table.taps
    cdef Group* group = first_group(picks)
    cdef uint8_t* shuffle
    cdef int16_t* weights
    picks.groups = ceil_div(left, GROUP_RUNS * per_run)
    picks.low = picks.high = table.sources[taps.first]
    for _ in range(picks.groups):
        memset(group.shuffles, NO_BYTE, 2 * SIMD_BYTES)
        memset(group + 1, 0, pairs * PAIR_BYTES)
        for run in range(GROUP_RUNS):
            count = min(per_run, left)
            shuffle = &group.shuffles[run & 1][(run >> 1) * RUN_BYTES]
            weights = <int16_t*>(group + 1) + (run & 1) * WORDS + (run >> 1) * 2 * RUN_SUMS
            for lane in range(count):
                firsts[lane] = table.sources[taps.first] + channel * spacing
                low = min(low, firsts[lane]) if lane else firsts[0]
                for tap in range(taps.count):
                    weights[(tap >> 1) * 2 * WORDS + 2 * lane + (tap & 1)] = (
                        (<int16_t*>taps.weights)[tap]
                    )
                channel += 1
                if channel == channels:
                    channel, taps = 0, taps + 1
            group.starts[run] = low + min(step, 0)
            for lane in range(count):
                if firsts[lane] - low + magnitude(step) >= RUN_BYTES:
                    return False
                shuffle[4 * lane] = firsts[lane] - group.starts[run]
                shuffle[4 * lane + 2] = firsts[lane] - group.starts[run] + step
            picks.low = min(picks.low, group.starts[run])
            picks.high = max(picks.high, group.starts[run])
            left -= count
        group = <Group*>(<char*>group + group_bytes(pairs))
    picks.low += min(2 * (pairs - 1) * step, 0)
    picks.high += max(2 * (pairs - 1) * step, 0) + RUN_BYTES
    return True
