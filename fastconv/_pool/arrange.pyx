"""Restating a pooling so that x is read forwards and in memory order, whatever view it is.

Axes are sorted by stride, flipped ones are mirrored with their windows, and neighbours that
continue each other become one. The results' axes follow suit. Each axis remembers what it adds to
an index, so indices and ties stay those of the user's order.
"""

from fastconv._shared.scratch cimport budget
from fastconv._shared.sizes cimport Range, floor_div, gcd, magnitude
from fastconv._shared.tensor cimport AXES, D, Tensor, swap_axes

from .axis cimport (
    CHANNELS, COLUMNS, DEPTH, PLANES, ROWS, SLIDING, ListedWindow, is_global, is_kept, is_padded,
    last_start, most_taps, plain_axis, span_of, taps_below
)
from .loops cimport vector_bytes
from .plan cimport ARRAYS, INDICES, OUT, X

cdef enum:
    MOST_MERGED_TAPS = 256  # wide pixels are summed in a chain, which this keeps accurate
    FEW_BYTES = 32 << 10  # too little for a task
    FEWEST_SUBIMAGE_TAPS = 12
    WIDE_HALO_CELLS = 32 * 32
    LONG_ROW_BYTES = 256 << 10

# An axis, with its stride in each array.
ctypedef struct Dimension:
    PoolAxis axis
    Py_ssize_t strides[ARRAYS]
    bint is_spatial


cdef void arrange_axes(PoolPlan* plan, const PoolAxis* canonical) noexcept:
    """Turn the plan's arrays from (N, C, D, H, W) to the kernel's axes, and fill in those."""
    cdef Dimension dimensions[AXES]
    cdef Dimension dimension
    cdef int count = 0, along, array, place
    plan.first_index, plan.index_limit = 0, 1
    for along in range(AXES - 1, -1, -1):
        dimension.axis, dimension.is_spatial = canonical[along], along >= D
        if dimension.is_spatial and plan.has_indices:
            dimension.axis.index_step = plan.index_limit
            plan.index_limit *= dimension.axis.size
        if dimension.axis.size == 1 and is_kept(&dimension.axis):
            continue
        for array in range(ARRAYS):
            dimension.strides[array] = plan.arrays[array].strides[along]
        if dimension.strides[X] < 0:
            mirror(plan, &dimension)
        place = count
        while place and lies_inside(&dimension, &dimensions[place - 1]):
            dimensions[place] = dimensions[place - 1]
            place -= 1
        dimensions[place] = dimension
        count += 1
    place_dimensions(plan, dimensions, merge_dimensions(plan, dimensions, count))
    dilate_over_steps(plan)


cdef bint lies_inside(const Dimension* a, const Dimension* b) noexcept:
    """Compare strides in x or, where it is broadcast or has one cell, in the result."""
    cdef int array
    for array in range(INDICES):
        if a.strides[array] and b.strides[array]:
            return magnitude(a.strides[array]) < magnitude(b.strides[array])
    return a.strides[X] != 0


cdef void mirror(PoolPlan* plan, Dimension* dimension) noexcept:
    """Visit an axis from its other end. Adaptive windows are their own mirror image."""
    cdef PoolAxis* axis = &dimension.axis
    cdef Py_ssize_t size
    cdef int array
    for array in range(ARRAYS):
        size = axis.size if array == X else axis.out_size
        plan.arrays[array].data += (size - 1) * dimension.strides[array]
        dimension.strides[array] = -dimension.strides[array]
    plan.first_index += (axis.size - 1) * axis.index_step
    axis.index_step = -axis.index_step
    axis.counted.first = axis.size - axis.counted.first - axis.counted.count
    if axis.spacing == SLIDING:
        axis.begin = last_start(axis) + span_of(axis) - axis.size
    elif axis.listed:
        mirror_table(axis)


cdef void mirror_table(const PoolAxis* axis) noexcept:
    cdef ListedWindow* windows = <ListedWindow*>axis.listed
    cdef Range* taps
    cdef Py_ssize_t i, last = axis.out_size - 1
    for i in range(axis.out_size // 2):
        windows[i], windows[last - i] = windows[last - i], windows[i]
    for i in range(axis.out_size):
        taps = &windows[i].taps
        if taps.count:
            taps.first = axis.size - 1 - taps.first - (taps.count - 1) * axis.dilation


cdef int merge_dimensions(const PoolPlan* plan, Dimension* dimensions, int count) noexcept:
    """Join neighbours, from the innermost, for longer rows. Return how many dimensions are left."""
    cdef Dimension* inner = dimensions
    cdef Dimension* outer
    cdef Py_ssize_t size, index_step, channels
    cdef int i
    for i in range(1, count):
        outer, size = &dimensions[i], inner.axis.size * dimensions[i].axis.size
        channels = 1 if dimensions[0].is_spatial else dimensions[0].axis.size
        index_step = inner.axis.index_step
        if is_kept(&inner.axis) and is_kept(&outer.axis) and continues(inner, outer, ARRAYS):
            inner.axis = plain_axis(size, 1)
        elif (
            is_global(&inner.axis) and is_global(&outer.axis) and continues(inner, outer, OUT)
            and (size <= MOST_MERGED_TAPS or channels * plan.arrays[X].format.size < vector_bytes)
        ):
            inner.axis = plain_axis(size, size)
        else:
            inner += 1
            inner[0] = outer[0]
            continue
        inner.axis.index_step = index_step
    return min(count, inner - dimensions + 1)


cdef bint continues(const Dimension* inner, const Dimension* outer, int arrays) noexcept:
    """Whether `outer` goes on where `inner` ends, in the indices and in the first few arrays."""
    cdef int array
    for array in range(arrays):
        if outer.strides[array] != inner.axis.size * inner.strides[array]:
            return False
    return (
        inner.is_spatial == outer.is_spatial
        and outer.axis.index_step == inner.axis.size * inner.axis.index_step
    )


cdef void place_dimensions(PoolPlan* plan, const Dimension* dimensions, int count) noexcept:
    """Give each dimension, from the innermost, one of the kernel's axes."""
    cdef Dimension unit = Dimension(plain_axis(1, 1), [0, 0, 0], False)
    cdef const Dimension* placed[AXES]
    cdef const Dimension* items = &unit
    cdef double plane_bytes = plan.arrays[X].format.size
    cdef int spatial = COLUMNS, i, along, array
    for along in range(AXES):
        placed[along] = &unit
    for i in range(count):
        if dimensions[i].is_spatial:
            placed[spatial] = &dimensions[i]
            plane_bytes *= dimensions[i].axis.size
            spatial -= 1
        elif i == 0:
            placed[CHANNELS] = &dimensions[i]
        elif placed[PLANES] == &unit:
            placed[PLANES] = &dimensions[i]
        else:
            items = &dimensions[i]
    if items.axis.size > placed[PLANES].axis.size and (
        plane_bytes * placed[PLANES].axis.size < FEW_BYTES
    ):
        items, placed[PLANES] = placed[PLANES], items  # a block holds planes of only one item

    cdef Tensor* tensor
    plan.items = items.axis.size
    for along in range(AXES):
        plan.axes[along] = placed[along].axis
    for array in range(ARRAYS):
        tensor, plan.item_strides[array] = &plan.arrays[array], items.strides[array]
        for along in range(AXES):
            tensor.shape[along] = plan.axes[along].size if array == X else plan.axes[along].out_size
            tensor.strides[along] = placed[along].strides[array]
        if tensor.shape[CHANNELS] == 1:
            tensor.strides[CHANNELS] = tensor.format.size
        if tensor.shape[COLUMNS] <= 1:
            tensor.strides[COLUMNS] = tensor.shape[CHANNELS] * tensor.strides[CHANNELS]


cdef void dilate_over_steps(PoolPlan* plan) noexcept:
    """Read a row of every other pixel in place, as a dense one under dilated windows.

    The loops then work on the gaps too, which beats a stage only for short windows side by side.
    """
    cdef Tensor* x = &plan.arrays[X]
    cdef PoolAxis* axis = &plan.axes[COLUMNS]
    cdef Py_ssize_t pixel = x.shape[CHANNELS] * x.strides[CHANNELS]
    if (
        x.strides[COLUMNS] == 2 * pixel < vector_bytes and x.strides[CHANNELS] == x.format.size
        and x.format.native and axis.spacing == SLIDING and axis.kernel == axis.stride == 2
        and axis.dilation == 1 and not is_padded(axis) and not plan.has_indices
    ):
        axis.size, axis.begin = 2 * axis.size - 1, 2 * axis.begin
        axis.stride, axis.dilation, axis.counted = 4, 2, Range(0, axis.size)
        x.shape[COLUMNS], x.strides[COLUMNS] = axis.size, pixel


cdef void put_widest_halo_first(PoolPlan* plan) noexcept:
    """Swap the depth with the rows if these gain more: only the first halo needs no scratch."""
    cdef PoolAxis* axes = plan.axes
    cdef double halo = most_taps(&axes[ROWS]) // axes[ROWS].stride
    cdef int array
    if (
        not is_kept(&axes[DEPTH]) and halo > most_taps(&axes[DEPTH]) // axes[DEPTH].stride
        and halo * most_taps(&axes[COLUMNS]) >= budget(WIDE_HALO_CELLS)
    ):
        axes[DEPTH], axes[ROWS] = axes[ROWS], axes[DEPTH]
        for array in range(ARRAYS):
            swap_axes(&plan.arrays[array], DEPTH, ROWS)


# A dilated window reads one subimage of the cells: those with one remainder modulo the dilation.
# Within its subimage it is not dilated, so it can share work with its neighbours there.

cdef Py_ssize_t count_subimages(const PoolPlan* plan, int along) noexcept:
    """The number of subimages to pool one by one along an axis, or 0 if that would gain nothing."""
    cdef const PoolAxis* axis = &plan.axes[along]
    if axis.dilation == 1 or axis.spacing != SLIDING:
        return 0
    cdef Py_ssize_t common = gcd(axis.stride, axis.dilation), subimages = axis.dilation // common
    cdef double pixel = plan.axes[CHANNELS].size * plan.arrays[X].format.size
    cdef Py_ssize_t fewest_taps = FEWEST_SUBIMAGE_TAPS
    if along == COLUMNS and pixel < vector_bytes:
        # A subimage of narrow pixels needs a stage, but a slide serves any that fit its buffers.
        if span_of(axis) * pixel < budget(LONG_ROW_BYTES):
            return 0
        fewest_taps *= vector_bytes // <Py_ssize_t>pixel
    if most_taps(axis) // fewest_taps < axis.stride // common or axis.out_size // subimages < 4:
        return 0
    return subimages


cdef void take_subimage(PoolPlan* plan, int along, Py_ssize_t subimage) noexcept:
    """Narrow an arranged plan to one subimage of an axis."""
    cdef PoolAxis* axis = &plan.axes[along]
    cdef Py_ssize_t dilation = axis.dilation, subimages = count_subimages(plan, along)
    cdef Py_ssize_t start = subimage * axis.stride - axis.begin
    cdef Py_ssize_t offset = start - floor_div(start, dilation) * dilation
    cdef Py_ssize_t first = -floor_div(offset - axis.counted.first, dilation)
    cdef Py_ssize_t stop = -floor_div(offset - axis.counted.first - axis.counted.count, dilation)
    axis.size = taps_below(axis.size - offset, dilation)
    axis.out_size = taps_below(axis.out_size - subimage, subimages)
    axis.stride, axis.dilation = axis.stride // (dilation // subimages), 1
    axis.begin, axis.counted = (offset - start) // dilation, Range(first, stop - first)
    plan.first_index += offset * axis.index_step
    axis.index_step *= dilation

    cdef Tensor* tensor
    cdef int array
    for array in range(ARRAYS):
        tensor = &plan.arrays[array]
        tensor.data += (offset if array == X else subimage) * tensor.strides[along]
        tensor.strides[along] *= dilation if array == X else subimages
        tensor.shape[along] = axis.size if array == X else axis.out_size
