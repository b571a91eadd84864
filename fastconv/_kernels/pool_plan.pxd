# What `_pool/plan.py` decided, and where each window lies.

from libc.math cimport NAN
from libc.stdint cimport int64_t

from .scratch cimport ceil_div
from fastconv._simd.reduce cimport int128_t

# Memory is seen as five axes. Only the middle three have windows.
cdef enum:
    PLANES
    DEPTH
    ROWS
    COLUMNS
    CHANNELS
    AXES

ctypedef struct Range:
    Py_ssize_t first
    Py_ssize_t count

# Where the windows of an axis lie.
cdef enum Rule:
    SLIDING
    ADAPTIVE
    LISTED  # in a table, because the arithmetic needs more than 64 bits

# How an axis is reduced: see pool_passes.pxi and pool_rows.pxi.
cdef enum Method:
    KEEP
    JOIN  # folded in the same pass as the next axis that has windows
    FOLD
    SCAN
    SLIDE
    SPREAD

ctypedef struct Axis:
    Rule rule
    Method method
    Py_ssize_t size, out_size, kernel, stride, dilation, begin
    Range counted  # the positions that an average's divisor counts
    Py_ssize_t tile  # outputs in a task
    Py_ssize_t piece  # inputs that a task takes at a time
    const int64_t* listed_windows
    const double* listed_counts

# What a cell of scratch holds: see pool_cells.pxd.
cdef enum Cells:
    PLAIN
    ORDERED
    KEYS
    SUMS
    EXACT_SUMS

ctypedef struct Plan:
    Axis axes[AXES]
    Cells cells
    int reduction
    bint averages, ignore_nan
    bint tracks  # indices come from pool_track.pxi, not from keys
    bint finishes  # the last pass may write the result itself
    double divisor  # 0 unless overridden
    Py_ssize_t cell_bytes, lane_bytes  # a cell is one lane of the reduction, or two
    Py_ssize_t spread  # partial results per window
    Py_ssize_t shares  # tasks that split one tile's pieces
    Py_ssize_t buffer_bytes, total_bytes, counts_bytes, windows_bytes


cdef inline Py_ssize_t clamp(Py_ssize_t value, Py_ssize_t low, Py_ssize_t high) noexcept nogil:
    return min(max(value, low), high)


cdef inline Py_ssize_t taps_below(Py_ssize_t distance, Py_ssize_t dilation) noexcept nogil:
    """Count the taps that lie less than `distance` after the first."""
    if distance <= 0:
        return 0
    return distance if dilation == 1 else ceil_div(distance, dilation)


cdef inline Range whole_window(const Axis* axis, Py_ssize_t output) noexcept nogil:
    """Give the position of a window's first tap, and the number of taps."""
    cdef Py_ssize_t first, stop
    if axis.rule == SLIDING:
        return Range(output * axis.stride - axis.begin, axis.kernel)
    if axis.rule == LISTED:
        return Range(axis.listed_windows[2 * output], axis.listed_windows[2 * output + 1])
    first = <int128_t>output * axis.size // axis.out_size
    stop = (<int128_t>(output + 1) * axis.size + axis.out_size - 1) // axis.out_size
    return Range(first, stop - first)


cdef inline Range window_in(const Axis* axis, Py_ssize_t output, Range cells) noexcept nogil:
    """Give the taps of a window that lie within `cells`, counting from the first of those."""
    cdef Range window = whole_window(axis, output)
    cdef Py_ssize_t first = window.first - cells.first
    cdef Py_ssize_t skipped = taps_below(-first, axis.dilation)
    cdef Py_ssize_t reached = min(taps_below(cells.count - first, axis.dilation), window.count)
    return Range(min(first + skipped * axis.dilation, cells.count), max(reached - skipped, 0))


cdef inline double count_at(const Axis* axis, Py_ssize_t output) noexcept nogil:
    """Give this axis's factor of an average's divisor."""
    if axis.rule == LISTED:
        return axis.listed_counts[output]
    return window_in(axis, output, axis.counted).count


cdef inline double divisor_at(const Plan* plan, const Range* outputs) noexcept nogil:
    """Give the divisor of the first average in a box of outputs."""
    cdef double count = 1
    cdef int along
    for along in range(DEPTH, CHANNELS):
        count *= count_at(&plan.axes[along], outputs[along].first)
    return (plan.divisor or count) if count else NAN


cdef inline Py_ssize_t alike_windows(
    const Axis* axis, Py_ssize_t output, Range cells
) noexcept nogil:
    """Count windows, from `output` on, that have the same taps within `cells`: at least one."""
    cdef Range window = window_in(axis, output, cells)
    if axis.rule != SLIDING or window.count == 0:
        return 1
    cdef Py_ssize_t travel = cells.count - window.first - (window.count - 1) * axis.dilation
    if whole_window(axis, output).first < cells.first:  # an earlier tap will come in
        travel = min(travel, axis.dilation - window.first)
    return taps_below(travel, axis.stride)


cdef inline Range useful_taps(const Axis* axis, Range outputs, Range cells) noexcept nogil:
    """Like `window_in`, for the taps that bring any of several sliding windows to `cells`."""
    cdef Py_ssize_t travel = (outputs.count - 1) * axis.stride
    cdef Range taps = window_in(
        axis, outputs.first, Range(cells.first - travel, cells.count + travel)
    )
    return Range(taps.first - travel, taps.count)


cdef inline Range cells_read(const Axis* axis, Range outputs, Range cells) noexcept nogil:
    """Narrow `cells` to the stretch that the windows of `outputs` read."""
    cdef Range taps, last
    cdef Py_ssize_t first, stop
    if axis.rule == LISTED:
        return cells
    if axis.rule == ADAPTIVE:
        last = whole_window(axis, outputs.first + outputs.count - 1)
        first = whole_window(axis, outputs.first).first - cells.first
        stop = last.first + last.count - cells.first
    else:
        taps = useful_taps(axis, outputs, cells)
        if taps.count == 0:
            return Range(cells.first, 0)
        first = taps.first
        stop = first + (outputs.count - 1) * axis.stride + (taps.count - 1) * axis.dilation + 1
    first = clamp(first, 0, cells.count)
    return Range(cells.first + first, clamp(stop, first, cells.count) - first)
