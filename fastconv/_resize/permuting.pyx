"""The pass along rows of floats, for short windows and narrow pixels.

A group is as many outputs as have their first taps within one vector of the row. Each further tap
is the same permutation of a vector that starts one pixel later. The groups are worked out once for
a block's columns, and serve every row.

The sums are those of sums.pyx, bit for bit.
"""

from libc.stdint cimport int32_t

from fastconv._core.dtypes cimport real
from fastconv._shared.sizes cimport CACHE_LINE
from fastconv._simd.lanes cimport SIMD_PICKS_BYTES, permute
from fastconv._simd.vec cimport (
    SIMD_BYTES,
    Vec,
    bit_cast,
    fma,
    lanes,
    less,
    load,
    select,
    splat,
    store,
    store_part,
    zeros,
)

from .plan cimport CHANNEL, WIDTH
from .table cimport SINGLE, Table, Taps
from .worker cimport Cursor, count_lines, next_line

cdef enum:
    LINES = 4  # that share the loads of a group's weights
    INDICES = SIMD_BYTES // 4
    PADDING = CACHE_LINE - 3 * 8

# A vector of weights for each tap follows it. A group without taps ends the list.
ctypedef struct Group:
    int32_t indices[INDICES]  # a double is moved as two halves
    char counts[SIMD_BYTES]  # the taps of each lane, as a vector of words
    Py_ssize_t source, target, taps
    char padding[PADDING]


cdef bint can_permute() noexcept nogil:
    return SIMD_PICKS_BYTES


cdef Py_ssize_t permutes_bytes(const Plan* plan) noexcept nogil:
    """At worst, each group has one output."""
    return (plan.block[WIDTH] + 1) * (sizeof(Group) + plan.maps[WIDTH].taps * SIMD_BYTES)


cdef void permute_rows(Worker* worker, const Lines* source, const Lines* target) noexcept nogil:
    if worker.plan.arithmetic == SINGLE:
        permute_as(worker, source, target, <float*>NULL)
    else:
        permute_as(worker, source, target, <double*>NULL)


cdef inline void permute_as(
    Worker* worker, const Lines* source, const Lines* target, const real* like
) noexcept nogil:
    cdef Group* groups = <Group*>worker.columns
    cdef const char* sources[LINES]
    cdef char* targets[LINES]
    cdef Py_ssize_t left = count_lines(target)
    cdef Cursor reader = Cursor(source.data, 0, 0), writer = Cursor(target.data, 0, 0)
    cdef int line
    if worker.tables[WIDTH].is_new or worker.tables[CHANNEL].is_new:
        find_groups(&worker.tables[WIDTH], target.counts[CHANNEL], groups, like)
    while left:
        for line in range(LINES if left >= LINES else 1):
            sources[line], targets[line] = next_line(&reader, source), next_line(&writer, target)
        if left >= LINES:
            sum_lines(groups, sources, targets, LINES, target, like)
            left -= LINES
        else:
            sum_lines(groups, sources, targets, 1, target, like)
            left -= 1


cdef inline void sum_lines(
    const Group* group, const char** sources, char** targets, int lines, const Lines* target,
    const real* like,
) noexcept nogil:
    """A lane that has run out of taps is cleared, since 0 times an inf would be NaN."""
    cdef Vec[real] sums[LINES]
    cdef Vec[real] counts, number, values, zero = zeros(like)
    cdef Vec[int32_t] indices, halves
    cdef const real* weights
    cdef Py_ssize_t channels = target.counts[CHANNEL], length = target.length, x, tap
    cdef int line
    while group.taps:
        indices, counts = load(&group.indices[0]), load(<const real*>&group.counts[0])
        weights, x, number = <const real*>(group + 1), group.source, zero
        for line in range(lines):
            sums[line] = zero
        for tap in range(group.taps):
            for line in range(lines):
                halves = load(<const int32_t*>(<const real*>sources[line] + x + tap * channels))
                values = bit_cast(permute(halves, indices), like)
                values = select(less(number, counts), values, zero)
                sums[line] = fma(values, load(weights), sums[line])
            weights, number = weights + lanes(like), number + splat(<real>1)
        x, group = group.target, <const Group*>weights
        for line in range(lines):
            if x + lanes(like) <= length:
                store(<real*>targets[line] + x, sums[line])
            else:
                store_part(<real*>targets[line] + x, sums[line], length - x)


cdef void find_groups(
    const Table* table, Py_ssize_t channels, Group* group, const real* like
) noexcept nogil:
    cdef Py_ssize_t width = lanes(like), pixels = width // channels, halves = sizeof(real) // 4
    cdef Py_ssize_t first = 0, end, low, high, most, lane, output, tap, half
    cdef real* weights
    cdef Taps taps
    while first < table.outputs.count:
        end, low, high, most = first, table.cells, 0, 1
        while end < min(first + pixels, table.outputs.count):
            taps = table.taps[end]
            if taps.count:
                if max(high, taps.first) - min(low, taps.first) >= pixels and low <= high:
                    break
                low, high = min(low, taps.first), max(high, taps.first)
            end, most = end + 1, max(most, taps.count)
        low, weights = min(low, high), <real*>(group + 1)
        store(&group.indices[0], splat(<int32_t>0))
        store(<real*>&group.counts[0], zeros(like))
        for tap in range(most):
            store(weights + tap * width, zeros(like))
        group.source, group.target, group.taps = low * channels, first * channels, most
        for output in range(first, end):
            taps = table.taps[output]
            for lane in range((output - first) * channels, (output - first + 1) * channels):
                (<real*>&group.counts[0])[lane] = taps.count
                for half in range(halves if taps.count else 0):
                    group.indices[lane * halves + half] = (
                        lane + (taps.first - low - (output - first)) * channels
                    ) * halves + half
                for tap in range(taps.count):
                    weights[tap * width + lane] = (<const real*>taps.weights)[tap]
        first, group = end, <Group*>(weights + most * width)
    group.taps = 0


cdef void sum_singly(Worker* worker, const Lines* source, const Lines* target) noexcept nogil:
    """For a signal or two, which would not repay any preparation."""
    cdef Cursor reader = Cursor(source.data, 0, 0), writer = Cursor(target.data, 0, 0)
    cdef const Table* table = &worker.tables[WIDTH]
    cdef Py_ssize_t channels = target.counts[CHANNEL]
    cdef char* cells
    cdef char* sums
    for _ in range(count_lines(target)):
        cells, sums = next_line(&reader, source), next_line(&writer, target)
        if table.arithmetic == SINGLE:
            sum_line(table, channels, <float*>cells, <float*>sums)
        else:
            sum_line(table, channels, <double*>cells, <double*>sums)


cdef inline void sum_line(
    const Table* table, Py_ssize_t channels, const real* cells, real* sums
) noexcept nogil:
    cdef Py_ssize_t output, channel, tap
    cdef const real* weights
    cdef const real* window
    cdef real total
    cdef Taps taps
    for channel in range(channels):
        for output in range(table.outputs.count):
            taps, total = table.taps[output], 0
            weights = <const real*>taps.weights
            window = cells + taps.first * channels + channel
            if taps.count == 2:
                total = total + weights[0] * window[0] + weights[1] * window[channels]
            else:
                for tap in range(taps.count):
                    total += weights[tap] * window[tap * channels]
            sums[output * channels + channel] = total
