"""The one engine of resizing, separable filters and their gradients.

Each axis has a map (axis.pxd), which says what each output reads, and with which weights
(weights.pyx). There is one pass for each axis (passes.pyx), and the result is cut into blocks that
fit the cache (planner.pyx). A task fills a table for each axis of its block (table.pyx) and takes
the block through all passes (blocks.pyx), so no whole intermediate image exists.

A pass across rows is a weighted sum of rows: in floats or integers (sums.pyx) or, from bytes to
bytes, in fixed point (fixed.pyx). A pass along rows is made in one of these ways:

    shifts.pyx      a kernel          the same sum, of shifted copies of the row
    pixels.pyx      many channels     the same sum, of whole pixels
    columns.pyx     long windows      the same sum, of the columns of transposed lines
    picking.pyx     short, of bytes   shuffles within 16 bytes, straight from `x`
    permuting.pyx   short, of floats  permutations of whole vectors

Where windows lie far apart along rows, a block starts as a copy of just their pixels.

Nearest neighbours need no sums, and are copied (nearest.pyx).
"""

from libc.stdint cimport uint8_t
from libc.string cimport memset

from fastconv._core cimport dtypes
from fastconv._shared.handover cimport tensor_of
from fastconv._shared.sizes cimport Range, magnitude
from fastconv._shared.tasks cimport Team, team_for
from fastconv._shared.tensor cimport AXES, C, D, N, Tensor, end_of
from fastconv._shared.word cimport Word

from .axis cimport IDENTITY, NEAREST, Map
from .blocks cimport run_blocks
from .nearest cimport copy_nearest
from .passes cimport choose_passes, has_rows
from .plan cimport CHANNEL, DEPTH, ITEM, PLANE, RANK, WIDTH, Plan
from .planner cimport choose_block, estimate_nanoseconds
from .sums cimport vector_bytes
from .table cimport DOUBLE, FIXED, SINGLE, Arithmetic
from .weights cimport read_map


def resample(
    const uint8_t[:, :, :, :, :] x_view, int x_type, uint8_t[:, :, :, :, :] out_view, int out_type,
    tuple axes, int arithmetic, first=None,
):
    """Fill a non-empty `out`. `axes` has an `AxisMap` for each of the last one to three axes.

    `first` is the one of those whose pass must come first, if any must.
    """
    cdef Tensor x = tensor_of(x_view, x_type), out = tensor_of(out_view, out_type)
    cdef Map maps[AXES]
    cdef int places[AXES]
    cdef int axis, skipped = AXES - len(axes)
    cdef bint copies = x.format.code == out.format.code
    for axis in range(AXES):
        maps[axis] = identity(x.shape[axis])
        if axis >= skipped:
            read_map(&maps[axis], axes[axis - skipped], x.shape[axis], out.shape[axis])
        copies &= maps[axis].filter <= NEAREST and not maps[axis].transposed

    cdef Plan plan
    place_axes(places, &x, maps)
    plan.x.data, plan.x.format = x.data, x.format
    plan.out.data, plan.out.format = out.data, out.format
    plan.x_start, plan.x_end = x.data, end_of(&x)
    for axis in range(RANK):
        plan.maps[axis], plan.x.strides[axis], plan.out.strides[axis] = identity(1), 0, 0
    for axis in range(AXES):
        plan.maps[places[axis]] = maps[axis]
        plan.x.strides[places[axis]] = x.strides[axis]
        plan.out.strides[places[axis]] = out.strides[axis]
        plan.x_start += min((x.shape[axis] - 1) * x.strides[axis], 0)
    plan.pixel = count_pixel(&plan)
    join_axes(&plan, ITEM, CHANNEL)
    join_axes(&plan, PLANE, CHANNEL)
    join_axes(&plan, ITEM, PLANE)
    plan.pixel = max(plan.pixel, plan.maps[CHANNEL].size)  # pixels may overlap
    if 0 < magnitude(plan.out.strides[ITEM]) < magnitude(plan.out.strides[PLANE]):
        swap_places(&plan, ITEM, PLANE)  # a block has one item, but may have many planes
    if copies:
        plan.writes_in_place = has_rows(&plan, False)
        copy_nearest(&plan)
        return

    plan.arithmetic, plan.word = <Arithmetic>arithmetic, word_for(<Arithmetic>arithmetic)
    choose_passes(&plan, -1 if first is None else places[skipped + <int>first])
    cdef Team team = team_for(estimate_nanoseconds(&plan))
    choose_block(&plan, team.size)
    run_blocks(&plan, team)


cdef Map identity(Py_ssize_t size) noexcept:
    cdef Map map
    memset(&map, 0, sizeof(Map))
    map.filter, map.size, map.out_size, map.taps = IDENTITY, size, size, 1
    map.numerator = map.denominator = 1
    map.held = map.made = Range(0, size)
    return map


cdef Word word_for(Arithmetic arithmetic) noexcept:
    cdef Word word = Word(dtypes.INT64, 8, 0, 0, 1)
    if arithmetic == SINGLE:
        word.code, word.size = dtypes.FLOAT, 4
    elif arithmetic == DOUBLE:
        word.code = dtypes.DOUBLE
    elif arithmetic >= FIXED:
        word.code, word.size = dtypes.INT16, 2
    word.lanes = vector_bytes() // word.size
    return word


cdef void place_axes(int* places, const Tensor* x, const Map* maps) noexcept:
    """Give each of the five axes its place in a plan, by the memory order of `x`.

    A spatial axis without a stride keeps its turn, and one that is and stays 1 goes first.
    """
    cdef int order[3]
    cdef int count = 0, axis, i, j
    for i in range(2):
        for axis in range(D, AXES):
            if (maps[axis].size == maps[axis].out_size == 1) != i:
                order[count] = axis
                count += 1
    for i in range(3):
        for j in range(i + 1, 3):
            if 0 < magnitude(x.strides[order[i]]) < magnitude(x.strides[order[j]]):
                order[i], order[j] = order[j], order[i]
        places[order[i]] = DEPTH + i

    cdef Py_ssize_t pixel = magnitude(x.strides[order[2]])
    cdef int inner = C, outer = N
    if x.shape[C] == 1 or 0 < magnitude(x.strides[N]) < magnitude(x.strides[C]):
        inner, outer = N, C
    if pixel == 0:
        pixel = 2 * x.format.size
    if 0 < magnitude(x.strides[inner]) < pixel:
        places[inner], places[outer] = CHANNEL, PLANE
    else:
        places[inner], places[outer] = PLANE, ITEM


cdef Py_ssize_t count_pixel(const Plan* plan) noexcept:
    """The batch and the channels may both lie inside the spatial axes, as in Fortran order."""
    cdef Py_ssize_t stride = magnitude(plan.x.strides[PLANE])
    cdef bint inside = 0 < stride < magnitude(plan.x.strides[WIDTH]) or plan.x.strides[WIDTH] == 0
    cdef Py_ssize_t channels = plan.maps[CHANNEL].size
    return channels * plan.maps[PLANE].size if inside and channels > 1 else channels


cdef void join_axes(Plan* plan, int outer, int inner) noexcept:
    """Make two unfiltered axes one, if they continue each other in both arrays."""
    cdef Py_ssize_t size = plan.maps[inner].size
    if (size > 1 and plan.x.strides[outer] == size * plan.x.strides[inner]
            and plan.out.strides[outer] == size * plan.out.strides[inner]):
        plan.maps[inner], plan.maps[outer] = identity(size * plan.maps[outer].size), identity(1)


cdef void swap_places(Plan* plan, int a, int b) noexcept:
    plan.maps[a], plan.maps[b] = plan.maps[b], plan.maps[a]
    plan.x.strides[a], plan.x.strides[b] = plan.x.strides[b], plan.x.strides[a]
    plan.out.strides[a], plan.out.strides[b] = plan.out.strides[b], plan.out.strides[a]
