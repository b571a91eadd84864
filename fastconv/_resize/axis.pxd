# Which cells of an axis each output reads. `AxisMap` in maps.py describes the fields of a `Map`.

from fastconv._shared.padding cimport PaddingMode
from fastconv._shared.sizes cimport Range, clamp

cdef extern from * nogil:
    """
    static inline Py_ssize_t scaled(size_t a, size_t b, size_t extra, size_t c) {
        unsigned __int128 sum = (unsigned __int128)a * b + extra;
        return sum >> 64 ? size_t(sum / c) : size_t(sum) / c;
    }
    """
    Py_ssize_t scaled(size_t a, size_t b, size_t extra, size_t c)  # (a * b + extra) // c, exactly

# In the order of maps.py.
cdef enum Filter:
    IDENTITY, NEAREST, AREA, LINEAR, CUBIC, LANCZOS, KERNEL

ctypedef struct Map:
    Filter filter
    Py_ssize_t size, out_size
    double numerator, denominator, centre, offset, stretch, cubic
    double turn_sine, turn_cosine  # of the angle from one of Lanczos' taps to the next
    bint excludes_outside, rounds_up, normalises, transposed
    const void* kernel  # of doubles, or of int64 for integer sums
    Py_ssize_t length, before
    PaddingMode padding
    Range held, made  # the part of the axis that `x` holds, and the part that `out` does
    Py_ssize_t taps  # the most that one element of the result reads, whatever is held


cdef inline double position(const Map* map, Py_ssize_t output) noexcept nogil:
    """Dividing last keeps a position that is a whole number exact."""
    return (output + map.centre) * map.numerator / map.denominator + map.offset


cdef inline double support(const Map* map) noexcept nogil:
    """How far the filter reaches to each side."""
    return map.stretch * (1 if map.filter == LINEAR else 2 if map.filter == CUBIC else 3)


cdef inline Py_ssize_t floor_cell(double value) noexcept nogil:
    value = min(max(value, -4e18), 4e18)
    cdef Py_ssize_t whole = <Py_ssize_t>value
    return whole - (whole > value)


cdef inline Py_ssize_t ceil_cell(double value) noexcept nogil:
    return -floor_cell(-value)


cdef inline Py_ssize_t nearest_cell(const Map* map, Py_ssize_t output) noexcept nogil:
    if map.filter == IDENTITY:
        return output
    if map.numerator == map.size and map.denominator == map.out_size:
        if map.offset == 0 and not map.rounds_up:
            if map.centre == 0:
                return scaled(output, map.size, 0, map.out_size)
            if map.centre == 0.5:
                return scaled(output, map.size, map.size // 2, map.out_size)
    # A factor such as 1.1 is inexact, so a position within rounding of a whole number is on it.
    cdef double place = position(map, output), slack = 1e-15 * max(place, 0.0)
    cdef Py_ssize_t cell = ceil_cell(place - slack) if map.rounds_up else floor_cell(place + slack)
    return clamp(cell, 0, map.size - 1)


cdef inline Range window(const Map* map, Py_ssize_t output) noexcept nogil:
    """The cells that an output reads, with those beyond the ends folded in, unless they wrap.

    It is never empty, and neither of its ends moves back from one output to the next.
    """
    cdef Py_ssize_t first, end, radius
    cdef double place
    if map.filter <= NEAREST:
        return Range(nearest_cell(map, output), 1)
    if map.filter == AREA:
        first = scaled(output, map.size, 0, map.out_size)
        end = scaled(output + 1, map.size, map.out_size - 1, map.out_size)
    elif map.filter == KERNEL:
        radius = max(map.before, map.length - 1 - map.before)
        first, end = output - radius, output + radius + 1
    elif map.stretch == 1:  # here no rounding may drop a cell, since table.pyx counts on it
        place, radius = position(map, output), <Py_ssize_t>support(map)
        first, end = floor_cell(place) + 1 - radius, ceil_cell(place) + radius
    else:
        place = position(map, output)
        first, end = floor_cell(place - support(map)) + 1, ceil_cell(place + support(map))
    first = clamp(first, 0, map.size - 1)
    return Range(first, clamp(end, first + 1, map.size) - first)


cdef inline Range readers(const Map* map, Range cells) noexcept nogil:
    """The outputs that read any of some cells."""
    cdef Py_ssize_t first = outputs_before(map, cells.first, True)
    return Range(first, outputs_before(map, cells.first + cells.count, False) - first)


cdef inline Py_ssize_t outputs_before(const Map* map, Py_ssize_t cell, bint wholly) noexcept nogil:
    """Count the outputs whose windows start before a cell, or lie wholly before it."""
    cdef Py_ssize_t low = 0, high = map.out_size, middle
    cdef Range cells
    while low < high:
        middle = low + (high - low) // 2
        cells = window(map, middle)
        if cells.first + (cells.count - 1 if wholly else 0) < cell:
            low = middle + 1
        else:
            high = middle
    return low


cdef inline double step_of(const Map* map) noexcept nogil:
    """The distance in `x` between neighbours in the result."""
    if map.transposed:
        return map.denominator / map.numerator if map.numerator else <double>map.out_size
    return map.numerator / map.denominator


cdef inline Py_ssize_t widest_window(const Map* map) noexcept nogil:
    """The most cells that an output would read if the axis had no ends."""
    if map.filter <= NEAREST:
        return 1
    if map.filter == AREA:
        return map.size // map.out_size + (2 if map.size % map.out_size else 0)
    if map.filter == KERNEL:
        return 2 * max(map.before, map.length - 1 - map.before) + 1
    return ceil_cell(2 * support(map))


cdef inline bint slides(const Map* map) noexcept nogil:
    """Whether all outputs have the same weights, each one cell after the last."""
    return map.filter == KERNEL and not map.transposed
