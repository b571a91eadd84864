# One axis of a pooling, and where its windows lie.
#
# A cell is a position along an axis of the input. Windows are clipped to the data before any tap is
# visited, so the size of a kernel or of its padding costs no time.

from fastconv._shared.sizes cimport Range, ceil_div, clamp

cdef extern from *:
    ctypedef long long int128_t "__int128"

# The kernel orders its axes as they lie in memory. Only the middle three have windows.
cdef enum:
    PLANES, DEPTH, ROWS, COLUMNS, CHANNELS

cdef enum Spacing:
    SLIDING
    ADAPTIVE
    LISTED  # in a table, because their arithmetic needs more than 64 bits

ctypedef struct ListedWindow:
    Range taps  # those within the data
    double count  # what an average divides by

ctypedef struct PoolAxis:
    Spacing spacing
    Py_ssize_t size, out_size
    Py_ssize_t kernel, stride  # upper bounds, unless the windows slide
    Py_ssize_t dilation
    Py_ssize_t begin  # the padding before the data; negative if the first window starts inside it
    Range counted  # the positions that an average counts
    const ListedWindow* listed
    Py_ssize_t index_step  # what one cell adds to a returned index


cdef inline PoolAxis plain_axis(Py_ssize_t size, Py_ssize_t kernel) noexcept nogil:
    """An axis that windows of `kernel` cells cover exactly. With 1, it is kept as it is."""
    return PoolAxis(SLIDING, size, size // kernel, kernel, kernel, 1, 0, Range(0, size), NULL, 0)


cdef inline Py_ssize_t span_of(const PoolAxis* axis) noexcept nogil:
    """The distance from a window's first tap to just past its last."""
    return (axis.kernel - 1) * axis.dilation + 1


cdef inline Py_ssize_t taps_below(Py_ssize_t distance, Py_ssize_t spacing) noexcept nogil:
    """Count evenly spaced points that lie less than `distance` after the first."""
    if distance <= 0:
        return 0
    return distance if spacing == 1 else ceil_div(distance, spacing)


cdef inline Py_ssize_t most_taps(const PoolAxis* axis) noexcept nogil:
    """The most cells of data that one window holds."""
    return min(axis.kernel, taps_below(axis.size, axis.dilation))


cdef inline Py_ssize_t most_cells(const PoolAxis* axis, Py_ssize_t outputs) noexcept nogil:
    """The longest stretch of data that so many neighbouring outputs read, and at least 1."""
    if axis.spacing == LISTED:
        return max(axis.size, 1)
    return max(min((outputs - 1) * axis.stride + span_of(axis), axis.size), 1)


cdef inline Py_ssize_t last_start(const PoolAxis* axis) noexcept nogil:
    return (axis.out_size - 1) * axis.stride - axis.begin


cdef inline bint is_kept(const PoolAxis* axis) noexcept nogil:
    """Whether each output is the input in its place."""
    cdef bint unmoved = axis.spacing == SLIDING and axis.size == axis.out_size and axis.begin == 0
    return unmoved and axis.kernel == axis.stride == 1


cdef inline bint is_global(const PoolAxis* axis) noexcept nogil:
    """Whether there is one window, which is exactly the data."""
    cdef bint alone = axis.spacing == SLIDING and axis.out_size == axis.dilation == 1
    return alone and axis.begin == 0 and axis.kernel == axis.size


cdef inline bint is_padded(const PoolAxis* axis) noexcept nogil:
    return axis.begin > 0 or last_start(axis) + span_of(axis) > axis.size


cdef inline bint is_regular(const PoolAxis* axis) noexcept nogil:
    """Whether the windows slide and all hold data, so that only those at the edges differ."""
    cdef bint meet_data = axis.begin < span_of(axis) and last_start(axis) < axis.size
    return axis.spacing == SLIDING and meet_data and axis.dilation <= axis.size


cdef inline bint has_one_count(const PoolAxis* axis) noexcept nogil:
    """Whether an average counts the whole of every window."""
    cdef Py_ssize_t first = axis.counted.first, stop = first + axis.counted.count
    return axis.spacing == SLIDING and (
        first <= -axis.begin and last_start(axis) + span_of(axis) <= stop
    )


cdef inline Range whole_window(const PoolAxis* axis, Py_ssize_t output) noexcept nogil:
    """The position of a window's first tap, and its number of taps."""
    cdef Py_ssize_t first, stop
    if axis.spacing == SLIDING:
        return Range(output * axis.stride - axis.begin, axis.kernel)
    if axis.spacing == LISTED:
        return axis.listed[output].taps
    first = <int128_t>output * axis.size // axis.out_size
    stop = (<int128_t>(output + 1) * axis.size + axis.out_size - 1) // axis.out_size
    return Range(first, stop - first)


cdef inline Range window_in(const PoolAxis* axis, Py_ssize_t output, Range cells) noexcept nogil:
    """The taps of a window that lie within `cells`, with positions counted from their first."""
    cdef Range window = whole_window(axis, output)
    cdef Py_ssize_t first = window.first - cells.first
    cdef Py_ssize_t skipped = taps_below(-first, axis.dilation)
    cdef Py_ssize_t reached = min(taps_below(cells.count - first, axis.dilation), window.count)
    return Range(min(first + skipped * axis.dilation, cells.count), max(reached - skipped, 0))


cdef inline double count_at(const PoolAxis* axis, Py_ssize_t output) noexcept nogil:
    """This axis's factor of an average's divisor."""
    if axis.spacing == LISTED:
        return axis.listed[output].count
    return window_in(axis, output, axis.counted).count


cdef inline Py_ssize_t alike_windows(
    const PoolAxis* axis, Py_ssize_t output, Range cells
) noexcept nogil:
    """Count the windows, from `output` on, that have the same taps within `cells`: at least 1."""
    cdef Range window = window_in(axis, output, cells)
    if axis.spacing != SLIDING or window.count == 0:
        return 1
    cdef Py_ssize_t travel = cells.count - window.first - (window.count - 1) * axis.dilation
    if whole_window(axis, output).first < cells.first:  # an earlier tap will enter the cells
        travel = min(travel, axis.dilation - window.first)
    return taps_below(travel, axis.stride)


cdef inline Range next_equal_counts(
    const PoolAxis* axis, Range outputs, Range previous
) noexcept nogil:
    """The stretch of `outputs` after `previous` in which the count does not change.

    Both stretches are counted from the first of `outputs`.
    """
    cdef Py_ssize_t done = previous.first + previous.count
    cdef Py_ssize_t first = outputs.first + done, left = outputs.count - done
    cdef Py_ssize_t count = min(alike_windows(axis, first, axis.counted), left)
    while count < left and count_at(axis, first + count) == count_at(axis, first):
        count += 1
    return Range(done, count)


cdef inline Range useful_taps(const PoolAxis* axis, Range outputs, Range cells) noexcept nogil:
    """Like `window_in`, for the taps that lie within `cells` for any of several sliding windows."""
    cdef Py_ssize_t travel = (outputs.count - 1) * axis.stride
    cdef Range taps = window_in(
        axis, outputs.first, Range(cells.first - travel, cells.count + travel)
    )
    return Range(taps.first - travel, taps.count)


cdef inline Range cells_read(const PoolAxis* axis, Range outputs, Range cells) noexcept nogil:
    """Narrow `cells` to the stretch that the windows of `outputs` read."""
    cdef Range taps, last
    cdef Py_ssize_t first, stop
    if axis.spacing == LISTED:
        return cells
    if axis.spacing == ADAPTIVE:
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
