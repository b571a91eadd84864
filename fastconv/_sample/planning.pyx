"""From shapes and strides to a `Sampling`.

The image is always read where it lies, as `access.pxd` decides. The grid and `out` are used in
place where their order and format allow it, and otherwise pass through scratch, a block at a time.
"""

from fastconv._core cimport dtypes
from fastconv._shared.sizes cimport magnitude
from fastconv._shared.tensor cimport AXES, C, D, H, N, W, swap_axes

from .access cimport plan_access
from .blocks cimport (
    BlockLimits,
    cut_output,
    densest_spatial_axis,
    is_denser,
    reverse_axis,
    rows_adjoin,
)
from .sampling cimport (
    CIRCULAR,
    FLOAT_CELL_LIMIT,
    LONGEST_OFFSET,
    MAX_RANK,
    NORMALIZED,
    Frame,
    ImageAxis,
    PixelAccess,
    TapRules,
    fields_of,
)

cdef enum:
    BULKY_PIXEL = 32  # fields: from here on, blocks have fewer points
    SQUARE_ROW = 64


cdef void plan_sampling(Sampling* sampling, Units units, Py_ssize_t vector_bytes) noexcept nogil:
    """Complete a `Sampling` that has its tensors, and the options in its rules."""
    cdef TapRules* rules = &sampling.rules
    cdef PixelAccess* access = &sampling.access
    cdef Tensor* out = &sampling.out
    cdef bint blends = rules.taps > 1, is_integer = out.format.code > dtypes.DOUBLE
    sampling.in_double = blends and out.format.size >= 4 and out.format.code != dtypes.FLOAT
    sampling.pointwise = blends and is_integer and out.format.size == 8
    sampling.lanes = vector_bytes // (8 if sampling.in_double else 4)
    if not blends:  # bits are copied as they are, and change their order on the way to `out`
        sampling.fill.format.swapped = sampling.image.format.swapped
        out.format.swapped ^= sampling.image.format.swapped
        sampling.image.format.swapped = False

    merge_batch_into_channels(sampling)
    reverse_coordinates_if_denser(sampling)
    measure_image(sampling)
    plan_warp(&sampling.warp, out, &sampling.image, units, rules.align_corners)
    cdef Py_ssize_t channels = plan_access(sampling), fields = fields_of(access, channels)
    cdef int halvings = sampling.in_double
    while fields >> (halvings - sampling.in_double) >= BULKY_PIXEL:
        halvings += 1
    # Long rows stream well from memory. Wide vectors use a line up sooner, and gain less by them.
    cdef Py_ssize_t longest_row = 1024 if vector_bytes >= 64 else 2048
    if is_denser(&sampling.image, N, W):  # images share lines, and more so under square blocks
        longest_row = SQUARE_ROW
    cdef BlockLimits limits = BlockLimits(channels, longest_row, halvings, vector_bytes // 4)
    cut_output(&sampling.blocking, out, &sampling.warp, crossing_axis(sampling), limits)
    if sampling.warp.grid.data:
        plan_grid_access(&sampling.warp, &sampling.blocking)
    sampling.stages_out = not can_write_in_place(sampling, vector_bytes)


cdef double estimate_nanoseconds(const Sampling* sampling) noexcept nogil:
    cdef const Py_ssize_t* shape = &sampling.out.shape[0]
    cdef double taps = sampling.rules.taps ** sampling.rules.rank
    cdef double per_point = 0.5 + shape[C] * taps * (3 if sampling.pointwise else 0.1)
    return per_point * shape[N] * shape[D] * shape[H] * shape[W]


cdef void merge_batch_into_channels(Sampling* sampling) noexcept nogil:
    """Images that share their points can count as channels of one, whose taps are placed once."""
    cdef Tensor* image = &sampling.image
    cdef Tensor* out = &sampling.out
    cdef int inner = N if out.shape[C] == 1 or is_denser(out, N, C) else C, outer = N + C - inner
    if sampling.warp.grid.strides[N] or sampling.warp.theta.strides[N] or sampling.fill.strides[C]:
        return
    if out.shape[outer] > 1 and (
        image.strides[outer] != image.shape[inner] * image.strides[inner]
        or out.strides[outer] != out.shape[inner] * out.strides[inner]
    ):
        if inner == N:  # they cannot be one axis, so the denser plays the channels
            swap_axes(image, N, C)
            swap_axes(out, N, C)
        return
    image.strides[C], out.strides[C] = image.strides[inner], out.strides[inner]
    image.shape[C] = out.shape[C] = out.shape[N] * out.shape[C]
    image.shape[N] = out.shape[N] = 1
    image.strides[N] = out.strides[N] = 0


cdef void reverse_coordinates_if_denser(Sampling* sampling) noexcept nogil:
    """Transpose an image in Fortran order, and reverse the coordinates of every point to match."""
    cdef Warp* warp = &sampling.warp
    cdef int slowest = AXES - warp.rank
    warp.reversed = densest_spatial_axis(&sampling.image) == slowest and sampling.image.shape[W] > 1
    if warp.reversed:
        swap_axes(&sampling.image, slowest, W)
        reverse_axis(&warp.grid, C)


cdef int crossing_axis(const Sampling* sampling) noexcept nogil:
    """The output's axis along which the grid is dense, or else the image, if it is not turned."""
    cdef const Warp* warp = &sampling.warp
    cdef int coordinate = W - densest_spatial_axis(&sampling.image)
    if warp.grid.data and densest_spatial_axis(&warp.grid) != W:
        return densest_spatial_axis(&warp.grid)
    return warp.output_axis[warp.rank - 1 - coordinate if warp.reversed else coordinate]


cdef void measure_image(Sampling* sampling) noexcept nogil:
    cdef TapRules* rules = &sampling.rules
    cdef Py_ssize_t length, stride, longest = 0
    cdef double period, span = 0
    cdef int coordinate
    for coordinate in range(MAX_RANK):
        length = sampling.image.shape[W - coordinate]
        stride = sampling.image.strides[W - coordinate]
        period = length if rules.padding == CIRCULAR else 2.0 * max(length - rules.align_corners, 1)
        rules.axes[coordinate] = ImageAxis(length, stride, length - 1, period, 1 / period)
        span += (length - 1.0) * magnitude(stride)
        sampling.origin += min((length - 1) * stride, 0)
        longest = max(longest, length, sampling.out.shape[W - coordinate])
    sampling.wide_offsets = span > LONGEST_OFFSET
    sampling.float_cells = longest <= FLOAT_CELL_LIMIT and not sampling.wide_offsets


cdef void plan_warp(
    Warp* warp, Tensor* out, const Tensor* image, Units units, bint align_corners
) noexcept nogil:
    """Work out the frames, and put the spatial axes of `out` and the grid in out's memory order.

    Without an image, positions stay normalised coordinates.
    """
    cdef double length
    cdef int coordinate, axis, _pass
    for coordinate in range(MAX_RANK):
        warp.output_axis[coordinate] = axis = W - coordinate
        warp.image_frames[coordinate] = warp.output_frames[coordinate] = Frame(1, 0)
        if units == NORMALIZED:
            length = out.shape[axis]
            warp.output_frames[coordinate] = Frame(
                max(length - align_corners, 1) / 2, (length - 1) / 2
            )
        if units == NORMALIZED and image:
            length = image.shape[axis]
            warp.image_frames[coordinate] = Frame((length - align_corners) / 2, (length - 1) / 2)
    warp.image_frames[warp.rank] = Frame(1, 0)  # for a homography's denominator
    for _pass in range(2):  # a bubble sort
        for axis in range(D, W):
            if is_denser(out, axis, axis + 1):
                swap_axes(out, axis, axis + 1)
                swap_axes(&warp.grid, axis, axis + 1)
                for coordinate in range(MAX_RANK):
                    if axis <= warp.output_axis[coordinate] <= axis + 1:
                        warp.output_axis[coordinate] ^= axis ^ (axis + 1)


cdef void plan_grid_access(Warp* warp, const SampleBlocking* blocking) noexcept nogil:
    cdef const Tensor* grid = &warp.grid
    cdef Py_ssize_t size = grid.format.size
    cdef bint is_float = grid.format.code in (dtypes.FLOAT, dtypes.DOUBLE), dense
    warp.double_grid = size >= 4 and grid.format.code != dtypes.FLOAT
    warp.planar_grid = densest_spatial_axis(grid) != W or not is_denser(grid, C, W)
    if warp.planar_grid:
        dense = grid.strides[W] == size
    else:
        dense = grid.strides[C] == size and grid.strides[W] == warp.rank * size
    if blocking.joins_rows:
        dense = dense and rows_adjoin(grid, blocking.block)
    warp.stages_grid = not (is_float and grid.format.native and dense)


cdef bint can_write_in_place(const Sampling* sampling, Py_ssize_t vector_bytes) noexcept nogil:
    cdef const Tensor* out = &sampling.out
    cdef const PixelAccess* access = &sampling.access
    cdef const SampleBlocking* blocking = &sampling.blocking
    if out.format.swapped or not out.format.native or out.format.code == dtypes.BOOL:
        return False
    if access.interleaved and (access.channel_step != 1 or out.strides[C] != out.format.size):
        return False
    cdef Py_ssize_t pixel = fields_of(access, out.shape[C]), stride = out.strides[W]
    if out.format.size == 1 and (stride == -pixel or vector_bytes >= 64 and pixel < stride <= 16):
        return False  # shuffles mirror bytes quicker than single stores, and masks leave gaps
    return not blocking.joins_rows or rows_adjoin(out, blocking.block)
