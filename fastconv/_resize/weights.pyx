"""The weights of each filter, in float64."""

from libc.math cimport M_PI, cos, fabs, sin
from libc.stdint cimport uint8_t

from fastconv._shared.padding cimport PaddingMode, Run, run_from
from fastconv._shared.sizes cimport overlap

from .axis cimport (
    AREA,
    CUBIC,
    KERNEL,
    LANCZOS,
    LINEAR,
    NEAREST,
    Filter,
    ceil_cell,
    floor_cell,
    position,
    readers,
    slides,
    step_of,
    support,
    widest_window,
    window,
)

cdef enum:
    ROTATIONS = 32  # steps of a sine's recurrence before its error is reset


def most_taps(axis):
    """Return the most elements of `x` that one element of the result reads along an axis."""
    cdef Map map
    read_map(&map, axis, 0, 0)
    return map.taps


def cells_read(axis, Py_ssize_t start, Py_ssize_t stop):
    """Return the range of cells that some outputs read."""
    cdef Map map
    read_map(&map, axis, 0, 0)
    cdef Range last = window(&map, stop - 1)
    return range(window(&map, start).first, last.first + last.count)


def outputs_reading(axis, Py_ssize_t start, Py_ssize_t stop):
    """Return the range of outputs that read any of some cells."""
    cdef Map map
    read_map(&map, axis, 0, 0)
    cdef Range outputs = readers(&map, Range(start, stop - start))
    return range(outputs.first, outputs.first + outputs.count)


cdef int read_map(Map* map, axis, Py_ssize_t held, Py_ssize_t made) except -1:
    """Read an `AxisMap`, along which `x` has `held` elements and `out` has `made`."""
    cdef const uint8_t[::1] kernel_bytes
    cdef int code, padding
    (
        code, map.size, map.out_size, map.numerator, map.denominator, map.centre, map.offset,
        map.stretch, map.cubic, map.excludes_outside, map.rounds_up, kernel, map.before, padding,
        map.normalises, map.transposed, map.held.first, map.made.first,
    ) = axis
    map.filter, map.padding = <Filter>code, <PaddingMode>padding
    map.held.count, map.made.count, map.kernel, map.length = held, made, NULL, 0
    if kernel is not None:
        kernel_bytes = kernel.view("B")
        map.kernel, map.length = &kernel_bytes[0], len(kernel)
    if map.filter == LANCZOS:
        map.turn_sine, map.turn_cosine = sin(M_PI / 3 / map.stretch), cos(M_PI / 3 / map.stretch)
    if slides(map):
        map.taps = map.length
    elif map.transposed:
        map.taps = min(ceil_cell(widest_window(map) * step_of(map)) + 2, map.out_size)
    else:
        map.taps = min(widest_window(map), map.size)
    return 0


cdef void weigh(const Map* map, Py_ssize_t output, Range cells, double* weights) noexcept nogil:
    """Give an output's weights for `cells`: its window or, unless it normalises, a part of that."""
    cdef Py_ssize_t i
    cdef double total = 0, place
    if map.filter == KERNEL:
        fold_kernel(map, output, cells, weights)
        return
    if map.filter == NEAREST or map.filter == AREA:
        for i in range(cells.count):
            weights[i] = 1
    else:
        place = position(map, output)
        sample_filter(map, place, cells, weights)
        if not map.excludes_outside:
            add_outside(map, place, cells, weights)
    if map.normalises:
        for i in range(cells.count):
            total += weights[i]
        if total == 0:  # the whole filter is outside
            weights[0] = total = 1
        total = 1 / total
        for i in range(cells.count):
            weights[i] *= total


cdef inline void sample_filter(
    const Map* map, double place, Range cells, double* weights
) noexcept nogil:
    cdef double step = 1 / map.stretch, start = cells.first - place, a = map.cubic, x
    cdef Py_ssize_t i
    if map.filter == LINEAR:
        for i in range(cells.count):
            weights[i] = max(1 - fabs((start + i) * step), 0.0)
    elif map.filter == CUBIC:  # Keys' cubic
        for i in range(cells.count):
            x = min(fabs((start + i) * step), 2.0)
            if x < 1:
                weights[i] = cubic_near(x, a)
            else:
                weights[i] = a * (x - 1) * (x - 2) * (x - 2)
    else:
        sample_lanczos(map, start, step, cells.count, weights)


cdef void sample_lanczos(
    const Map* map, double start, double step, Py_ssize_t count, double* weights
) noexcept nogil:
    """sinc(x) sinc(x / 3). A sine for each weight would take as long as resizing a photo.

    With t = pi x / 3, the sine of t comes from turning by one step, and sin 3t from sin t.
    """
    cdef double turn_sine = map.turn_sine, turn_cosine = map.turn_cosine
    cdef double sine = 0, cosine = 0, x, angle
    cdef Py_ssize_t i
    for i in range(count):
        x = (start + i) * step
        angle = M_PI / 3 * x
        if i % ROTATIONS == 0 or fabs(x) < 0.01:  # a small sine must be accurate to its last bits
            sine, cosine = sin(angle), cos(angle)
        if fabs(x) >= 3 or x == <int>x:
            weights[i] = x == 0
        else:
            weights[i] = sine * sine * (3 - 4 * sine * sine) / (3 * angle * angle)
        sine, cosine = (
            sine * turn_cosine + cosine * turn_sine, cosine * turn_cosine - sine * turn_sine
        )


cdef inline void add_outside(
    const Map* map, double place, Range cells, double* weights
) noexcept nogil:
    """Give the weights of the cells beyond each end to the cell at that end."""
    cdef Py_ssize_t first, end
    if cells.first == 0 or cells.first + cells.count == map.size:
        first, end = floor_cell(place - support(map)) + 1, ceil_cell(place + support(map))
        if cells.first == 0:
            weights[0] += sum_filter(map, place, first, min(end, 0))
        if cells.first + cells.count == map.size:
            weights[cells.count - 1] += sum_filter(map, place, max(first, map.size), end)


cdef double sum_filter(
    const Map* map, double place, Py_ssize_t first, Py_ssize_t end
) noexcept nogil:
    cdef double total = 0, weight
    cdef Py_ssize_t cell
    for cell in range(first, end):
        sample_filter(map, place, Range(cell, 1), &weight)
        total += weight
    return total


cdef void fold_kernel(
    const Map* map, Py_ssize_t output, Range cells, double* weights
) noexcept nogil:
    """Add each tap of a kernel to the cell that it reads, directly or as padding."""
    cdef const double* kernel = <const double*>map.kernel
    cdef Py_ssize_t tap = 0, i, skipped
    cdef Range wanted
    cdef Run run
    for i in range(cells.count):
        weights[i] = 0
    while tap < map.length:
        run = run_from(output - map.before + tap, map.size, map.padding)
        run.count, skipped = min(run.count, map.length - tap), run.source - cells.first
        if run.direction:
            wanted = Range(-skipped, cells.count)
            if run.direction < 0:
                wanted.first = skipped - cells.count + 1
        else:
            wanted = Range(0, run.count if 0 <= skipped < cells.count else 0)
        wanted = overlap(wanted, Range(0, run.count))
        for i in range(wanted.first, wanted.first + wanted.count):
            weights[skipped + i * run.direction] += kernel[tap + i]
        tap += run.count
