"""Maximum, minimum and average pooling: the entry point, and a map of the rest.

The result is cut into blocks, which threads share out. Each block goes through three stages, so
that no option multiplies the others:

    stage                  knows about                 modules
    elements to words      dtypes, views, indices      words, maxima, sums
    reduce, axis by axis   windows                     the routes, on the vector loops of loops
    words to results       dtypes, views, divisors     words, maxima, means

Words turn every pooling into a plain extreme or a plain sum (see `plan.pxd`). Where the elements
are words already, the first pass reads x and the last one writes the result.

    route      serves
    fold       short windows
    track      the same, for floats with indices
    widen      the same, for sums of bytes
    scan       long windows that overlap
    slide      close windows along rows of pixels that are narrower than a vector
    prefix     the same, if they are very long
    spread     the same, if they are far apart or uneven
    chunked    windows so long that no block holds them

Before that, `arrange` puts the axes in memory order, `planner` chooses the words and the routes,
and `blocking` or `slabs` the sizes. `blocks` then runs the tasks, each with a thread's `worker`.
`rounds` turns the largest 3-D windows into several smaller poolings.
"""

from cpython.bytearray cimport PyByteArray_AS_STRING
from libc.stdint cimport uint8_t
from libc.string cimport memset

from fastconv._core cimport dtypes
from fastconv._shared.handover cimport tensor_of, window_of
from fastconv._shared.sizes cimport Range, ceil_div
from fastconv._shared.tensor cimport AXES
from fastconv._shared.window cimport Window

from .arrange cimport arrange_axes, count_subimages, take_subimage
from .axis cimport ADAPTIVE, CHANNELS, DEPTH, LISTED, SLIDING, ListedWindow, PoolAxis, plain_axis
from .blocks cimport run_blocks
from .plan cimport INDICES, OUT, X, PoolPlan
from .planner cimport make_plan
from .rounds cimport needs_rounds, run_rounds

from .planner import ROUTES  # no-cython-lint

LARGEST_COUNT = 10**100  # a larger count is cut to this, so that three multiply in a double
cdef double LARGEST_POSITION = 2.0**60


def pool(
    const uint8_t[:, :, :, :, :] x, int x_type,
    const uint8_t[:, :, :, :, :] out, int out_type,
    tuple windows, bint ignore_nan,
    bint minimises=False, bint averages=False, bint counts_padding=False, double divisor=0,
    const uint8_t[:, :, :, :, :] indices=None, int indices_type=0,
):
    """Pool `x` into `out`, which is not empty. A `divisor` of 0 divides by the count.

    There is a `Window` for each of the last axes, or none for an adaptive pooling.
    """
    cdef PoolPlan plan
    memset(&plan, 0, sizeof(plan))
    plan.arrays[X], plan.arrays[OUT] = tensor_of(x, x_type), tensor_of(out, out_type)
    plan.averages, plan.divisor, plan.has_indices = averages, divisor, indices is not None
    plan.minimises, plan.element, plan.cells_per_word = minimises, plan.arrays[X].format, 1
    plan.ignore_nan = ignore_nan and plan.arrays[X].format.code <= dtypes.DOUBLE
    if plan.has_indices:
        plan.arrays[INDICES] = tensor_of(indices, indices_type)

    cdef PoolAxis axes[AXES]
    cdef int first_windowed = AXES - len(windows), along
    tables = []
    for along in range(AXES):
        if along < first_windowed:
            axes[along] = adaptive_axis(x.shape[along], out.shape[along])
        else:
            axes[along] = sliding_axis(windows[along - first_windowed], counts_padding, tables)
    arrange_axes(&plan, axes)
    run_subimages(&plan, DEPTH)


cdef int run_subimages(PoolPlan* plan, int first) except -1:
    """Plan and run a pooling, one subimage at a time along those axes from `first` on that gain."""
    cdef PoolPlan part
    cdef Py_ssize_t subimages, subimage
    cdef int along
    for along in range(first, CHANNELS):
        subimages = count_subimages(plan, along)
        for subimage in range(subimages):
            part = plan[0]
            take_subimage(&part, along, subimage)
            run_subimages(&part, along + 1)
        if subimages:
            return 0
    if needs_rounds(plan):
        return run_rounds(plan)
    make_plan(plan)
    return run_blocks(plan)


cdef PoolAxis adaptive_axis(Py_ssize_t size, Py_ssize_t out_size) noexcept:
    cdef Py_ssize_t stride = ceil_div(size, out_size)
    if size and size == stride * out_size:
        return plain_axis(size, stride)
    return PoolAxis(
        ADAPTIVE, size, out_size, stride + 1, max(stride, 1), 1, 0, Range(0, size), NULL, 0
    )


cdef PoolAxis sliding_axis(window, bint counts_padding, list tables) except *:
    cdef Window w
    try:
        w = window_of(window)
    except OverflowError:
        return listed_axis(window, counts_padding, tables)
    cdef Py_ssize_t dilation = 1 if w.kernel == 1 else w.dilation
    cdef Py_ssize_t stride = w.kernel if w.out_size == 1 else w.stride
    cdef double longest = max(<double>w.out_size * stride, <double>w.kernel * dilation)
    if max(longest, <double>w.begin, <double>w.end) >= LARGEST_POSITION:
        return listed_axis(window, counts_padding, tables)
    cdef Range counted = Range(0, w.size)
    if counts_padding:
        counted = Range(-w.begin, w.begin + w.size + w.end)
    return PoolAxis(
        SLIDING, w.size, w.out_size, w.kernel, stride, dilation, w.begin, counted, NULL, 0
    )


cdef PoolAxis listed_axis(window, bint counts_padding, list tables) except *:
    """Work out each window in Python's integers. `tables` keeps the list alive."""
    size, out_size, kernel, stride, dilation, begin, end = window
    tables.append(bytearray(out_size * sizeof(ListedWindow)))
    cdef ListedWindow* listed = <ListedWindow*>PyByteArray_AS_STRING(tables[len(tables) - 1])
    cdef Py_ssize_t output
    for output in range(out_size):
        first, count = clip_window(output * stride - begin, kernel, dilation, size)
        listed[output].taps = Range(first, count)
        if counts_padding:
            count = clip_window(output * stride, kernel, dilation, begin + size + end)[1]
        listed[output].count = min(count, LARGEST_COUNT)
    kernel, dilation = min(kernel, size + 1), min(dilation, size + 1)
    return PoolAxis(LISTED, size, out_size, kernel, 1, dilation, 0, Range(0, 0), listed, 0)


cdef tuple clip_window(start, kernel, dilation, size):
    """A window's first tap in `range(size)`, and how many it has there."""
    skipped, reached = max(-(start // dilation), 0), min(-((start - size) // dilation), kernel)
    return min(start + skipped * dilation, size), max(reached - skipped, 0)
