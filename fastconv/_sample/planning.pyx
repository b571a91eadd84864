"""From shapes and strides to a `Sampling`.

The image is always read where it lies. Its strides only decide how much one load brings: a row of
taps, one tap's pixel, or one element. The grid and `out` are used in place where their order and
format allow it, and otherwise pass through scratch, a block at a time.
"""

from fastconv._core cimport dtypes
from fastconv._shared.scratch cimport budget
from fastconv._shared.sizes cimport even_block, magnitude
from fastconv._shared.tensor cimport C, D, H, N, W, swap_axes
from fastconv._simd.gather cimport is_useful_run, overread

from .blocks cimport cut_output, densest_spatial_axis, is_denser, rows_adjoin
from .sampling cimport (
    CIRCULAR,
    FLOAT_CELL_LIMIT,
    LONGEST_OFFSET,
    MAX_FIELDS,
    MAX_RANK,
    NORMALIZED,
    Frame,
    ImageAxis,
    PixelAccess,
    RunPair,
    TapRules,
    fields_of,
)

cdef enum:
    MOST_PLANES = 32  # in a block, so that a small image of many channels feeds every thread
    MOST_INTERLEAVED = 512  # channels in a block
    BULKY_PIXEL = 32  # fields: from here on, blocks have fewer points
    LONGEST_CHANNEL_STEP = 4  # beyond it, the elements between channels cost too much to blend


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
    measure_image(sampling)
    plan_warp(&sampling.warp, out, &sampling.image, units, rules.align_corners)
    cdef Py_ssize_t channels = plan_access(sampling), fields = fields_of(access, channels)
    cdef int halvings = sampling.in_double
    while fields >> (halvings - sampling.in_double) >= BULKY_PIXEL:
        halvings += 1
    # Long rows stream well from memory. Wide vectors use a line up sooner, and gain less by them.
    cdef Py_ssize_t longest_row = 512 if vector_bytes >= 64 else 2048
    cut_output(
        &sampling.blocking, out, &sampling.warp, channels, vector_bytes // 4, longest_row, halvings
    )
    if sampling.warp.grid.data:
        plan_grid_access(&sampling.warp, &sampling.blocking)
    sampling.stages_out = not can_write_in_place(sampling)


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
        return
    image.strides[C], out.strides[C] = image.strides[inner], out.strides[inner]
    image.shape[C] = out.shape[C] = out.shape[N] * out.shape[C]
    image.shape[N] = out.shape[N] = 1
    image.strides[N] = out.strides[N] = 0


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
        longest = max(longest, length, sampling.out.shape[W - coordinate])
    sampling.wide_offsets = span >= LONGEST_OFFSET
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
    for _pass in range(2):  # a bubble sort
        for axis in range(D, W):
            if is_denser(out, axis, axis + 1):
                swap_axes(out, axis, axis + 1)
                swap_axes(&warp.grid, axis, axis + 1)
                for coordinate in range(MAX_RANK):
                    if axis <= warp.output_axis[coordinate] <= axis + 1:
                        warp.output_axis[coordinate] ^= axis ^ (axis + 1)


cdef void plan_grid_access(Warp* warp, const Blocking* blocking) noexcept nogil:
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


cdef bint can_write_in_place(const Sampling* sampling) noexcept nogil:
    cdef const Tensor* out = &sampling.out
    cdef const PixelAccess* access = &sampling.access
    cdef const Blocking* blocking = &sampling.blocking
    if out.format.swapped or not out.format.native or out.format.code == dtypes.BOOL:
        return False
    if access.interleaved and (access.channel_step != 1 or out.strides[C] != out.format.size):
        return False
    return not blocking.joins_rows or rows_adjoin(out, blocking.block)


cdef Py_ssize_t plan_access(Sampling* sampling) noexcept nogil:
    """Decide how the image is read, and return the number of channels in a block."""
    cdef PixelAccess* access = &sampling.access
    cdef Tensor* image = &sampling.image
    cdef Py_ssize_t channels = image.shape[C], fields
    access.channel_step = magnitude(image.strides[C]) // image.format.size
    access.interleaved = has_interleaved_channels(sampling)
    fields = fields_of(access, channels)
    access.channels_in_lanes = fields > MAX_FIELDS
    if access.channels_in_lanes or sampling.rules.taps == 1:
        access.pairs, access.last_run = 0, 0
    elif not plan_runs(sampling, fields):
        access.interleaved = False
        plan_runs(sampling, 1)
    if not access.interleaved:
        return even_block(channels, budget(MOST_PLANES))
    if image.strides[C] < 0:  # loads go upwards, so the order is reversed on the way to `out`
        reverse_channels(image, channels)
        reverse_channels(&sampling.out, channels)
        reverse_channels(&sampling.fill, channels)
    return even_block(channels, max(budget(MOST_INTERLEAVED), MAX_FIELDS))


cdef bint has_interleaved_channels(const Sampling* sampling) noexcept nogil:
    cdef const Tensor* image = &sampling.image
    cdef Py_ssize_t step = sampling.access.channel_step
    if image.shape[C] == 1 or image.strides[C] % image.format.size:
        return False
    if step == 0:  # one field can serve all channels, if they have the same fill
        return is_denser(&sampling.out, C, W) and not sampling.fill.strides[C]
    return step <= LONGEST_CHANNEL_STEP and is_denser(image, C, densest_spatial_axis(image))


cdef inline void reverse_channels(Tensor* tensor, Py_ssize_t channels) noexcept nogil:
    tensor.data += (channels - 1) * tensor.strides[C]
    tensor.strides[C] = -tensor.strides[C]


cdef bint plan_runs(Sampling* sampling, Py_ssize_t fields) noexcept nogil:
    """Find the longest runs that are safe to load, and list them. Single elements always are.

    A load may be longer than its run. The surplus is taken from between the two runs of a pair,
    so they must lie that far apart.
    """
    cdef const TapRules* rules = &sampling.rules
    cdef Py_ssize_t size = sampling.image.format.size, pixel = fields * size, surplus
    cdef const ImageAxis* run_axis
    cdef const ImageAxis* pair_axis
    cdef int run_taps = rules.taps, across, down
    cdef bint adjoins
    while run_taps:
        surplus = overread(run_taps * pixel, size, 8 if sampling.in_double else 4)
        for across in range(rules.rank if is_useful_run(run_taps, pixel) else 0):
            run_axis = &rules.axes[across]
            adjoins = magnitude(run_axis.stride) == pixel and run_axis.length >= rules.taps
            if run_taps > 1 and not adjoins:
                continue
            for down in range(rules.rank):
                pair_axis = &rules.axes[down]
                if down != across and (
                    not surplus
                    or (pair_axis.length >= rules.taps and magnitude(pair_axis.stride) >= surplus)
                ):
                    list_runs(sampling, run_taps, across, down)
                    return True
        run_taps //= 2
    return False


cdef void list_runs(Sampling* sampling, int run_taps, int across, int down) noexcept nogil:
    """Runs lie along the coordinate `across`, and the two of a pair are neighbours along `down`.

    An image that is thinner than the taps has fewer runs. Its last row may be paired with itself.
    """
    cdef PixelAccess* access = &sampling.access
    cdef const ImageAxis* axes = &sampling.rules.axes[0]
    cdef int taps = sampling.rules.taps, deep = MAX_RANK - across - down
    cdef bint backwards = axes[across].stride < 0, upwards = axes[down].stride < 0
    cdef Py_ssize_t lanes = sampling.lanes, layer, row, column, first, top, bottom, start
    access.run_taps, access.weight_step, access.pairs = run_taps, -lanes if backwards else lanes, 0
    for layer in range(min(taps, axes[deep].length)):
        for row from 0 <= row < min(taps, axes[down].length) by 2:
            top, bottom = row + upwards, row + 1 - upwards
            for column from 0 <= column < min(taps, axes[across].length) by run_taps:
                first = column + backwards * (run_taps - 1)
                start = first * axes[across].stride + layer * axes[deep].stride
                access.last_run = start + min(row + 1, axes[down].length - 1) * axes[down].stride
                sampling.run_pairs[access.pairs] = RunPair(
                    start + min(top, axes[down].length - 1) * axes[down].stride,
                    start + min(bottom, axes[down].length - 1) * axes[down].stride,
                    (across * taps + first) * lanes,
                    (down * taps + top) * lanes,
                    (down * taps + bottom) * lanes,
                    (deep * taps + layer) * lanes,
                )
                access.pairs += 1
