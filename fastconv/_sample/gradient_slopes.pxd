# The gradient to the positions of a block's points, in pixels.
#
# It is linear in the image, so the channels are summed first: each corner of each point gets the
# *product* of its pixel with the point's dy. The slopes of the weights then meet these once.

from libc.math cimport NAN
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from fastconv._core cimport dtypes
from fastconv._core.dtypes cimport real
from fastconv._shared.box cimport Box, add_axis, clear
from fastconv._shared.convert cimport read_box
from fastconv._shared.sizes cimport Range, round_up
from fastconv._shared.tensor cimport C, N, Format
from fastconv._simd.vec cimport (
    Mask,
    Vec,
    all_true,
    any_true,
    equal,
    fma,
    invert,
    load,
    select,
    splat,
    store,
)
from fastconv._simd.widening cimport gather_doubles, gather_pairs

from .gradient_points cimport (
    AxisTaps,
    SampledPoints,
    as_integers,
    box_of_block,
    find_slopes,
    find_taps,
    no_lanes,
)
from .groups cimport DOUBLES
from .padding cimport constant, is_finite, screen_points
from .sampling cimport MAX_RANK, MAX_TAPS, ZEROS, SampleBlock, TapRules

cdef enum:
    CHANNELS_AT_ONCE = 4

# One thread's buffers. Each row has room for the points of a block.
ctypedef struct SlopeTables:
    int64_t* offsets  # a row for each corner: bytes from a plane's first pixel
    double* products  # a row for each corner, and one for the fill
    double* dy  # a row for each of CHANNELS_AT_ONCE
    char* elements  # a row of pixels that need converting
    double* pixels  # and the same, converted
    double* gradients  # a row for each coordinate


cdef inline void list_offsets(
    const TapRules* rules, Vec[double]* points, int64_t* table, Py_ssize_t pitch, int rank,
    int taps, bint inside,
) noexcept nogil:
    """For a vector of points. The last three arguments are constants."""
    cdef Vec[int64_t] offsets[MAX_RANK][MAX_TAPS]
    cdef Vec[int64_t] offset
    cdef AxisTaps found
    cdef int coordinate, x, y, z
    if not inside:
        screen_points(rules, points)
    for coordinate in range(rank):
        find_taps(rules, coordinate, taps, inside, points[coordinate], &found)
        for x in range(taps):
            offsets[coordinate][x] = as_integers(
                found.cells[x] * constant(rules.axes[coordinate].stride)
            )
    for z in range(taps if rank == 3 else 1):
        for y in range(taps):
            offset = offsets[1][y] + offsets[2][z] if rank == 3 else offsets[1][y]
            for x in range(taps):
                store(table, offset + offsets[0][x])
                table += pitch


cdef inline void sum_products(
    const SampledPoints* points, const SampleBlock* block, Range images, const double* fill,
    const SlopeTables* tables,
) noexcept nogil:
    """Sum over the channels of some images. `fill` has a value for each channel, or is NULL."""
    cdef Py_ssize_t pitch = points.pitch, all_channels = points.image.shape[C], image, first, c, i
    cdef double* fill_products = tables.products + points.corners * pitch
    cdef Format format = points.image.format
    cdef const char* source
    cdef Range channels
    cdef Box box
    memset(tables.products, 0, (points.corners + 1) * pitch * sizeof(double))
    for image in range(images.first, images.first + images.count):
        for first from 0 <= first < all_channels by CHANNELS_AT_ONCE:
            channels = Range(first, min(<Py_ssize_t>CHANNELS_AT_ONCE, all_channels - first))
            source = box_of_block(&box, &points.dy, block, image, channels, 1, pitch)
            read_box(tables.dy, source, points.dy.format, &box)
            source = points.image.data + image * points.image.strides[N]
            source += first * points.image.strides[C]
            if format.native and format.code == dtypes.FLOAT:
                add_channels(points, <const float*>source, channels.count, block.width, tables)
            elif format.native and format.code == dtypes.DOUBLE:
                add_channels(points, <const double*>source, channels.count, block.width, tables)
            else:
                add_converted(points, source, channels.count, block.width, tables[0])
            for c in range(channels.count if fill else 0):
                for i in range(block.width):
                    fill_products[i] += fill[first + c] * tables.dy[c * pitch + i]


cdef inline void add_channels(
    const SampledPoints* points, const real* planes, Py_ssize_t channels, Py_ssize_t count,
    const SlopeTables* tables,
) noexcept nogil:
    if channels == 1:
        add_planes(points, planes, 1, count, tables[0])
    elif channels == 2:
        add_planes(points, planes, 2, count, tables[0])
    elif channels == 3:
        add_planes(points, planes, 3, count, tables[0])
    else:
        add_planes(points, planes, 4, count, tables[0])


cdef inline void add_planes(
    const SampledPoints* points, const real* planes, int channels, Py_ssize_t count,
    SlopeTables tables,
) noexcept nogil:
    """Two corners at a time, which are neighbours along x. Elements that adjoin share a load."""
    cdef Py_ssize_t pitch = points.pitch, stride = points.image.strides[C], _corner, at, c, side
    cdef Vec[int64_t] element = splat(<int64_t>sizeof(real))
    cdef Vec[double] pixels[2][CHANNELS_AT_ONCE]
    cdef Vec[double] pair[2]
    cdef Vec[double] total
    cdef const int64_t* offsets
    cdef const real* plane
    for _corner from 0 <= _corner < points.corners by 2:
        for at from 0 <= at < count by DOUBLES:
            offsets = tables.offsets + at
            if all_true(equal(load(offsets) + element, load(offsets + pitch))):
                for c in range(channels):
                    gather_pairs(<const real*>(<const char*>planes + c * stride), offsets, pair)
                    pixels[0][c], pixels[1][c] = pair[0], pair[1]
            else:
                for side in range(2):
                    for c from 0 <= c < channels by 2:
                        plane = <const real*>(<const char*>planes + c * stride)
                        gather_channels(plane, stride, channels - c, offsets + side * pitch, pair)
                        pixels[side][c], pixels[side][c + 1] = pair[0], pair[1]
            for side in range(2):
                total = load(tables.products + side * pitch + at)
                for c in range(channels):
                    total = fma(pixels[side][c], load(tables.dy + c * pitch + at), total)
                store(tables.products + side * pitch + at, total)
        tables.offsets += 2 * pitch
        tables.products += 2 * pitch


cdef inline void gather_channels(
    const real* plane, Py_ssize_t stride, Py_ssize_t left, const int64_t* offsets, Vec[double]* pair
) noexcept nogil:
    """Read two channels, if so many are left."""
    if left == 1:
        pair[0] = pair[1] = gather_doubles(plane, offsets)
    elif stride == sizeof(real):
        gather_pairs(plane, offsets, pair)
    else:
        pair[0] = gather_doubles(plane, offsets)
        pair[1] = gather_doubles(<const real*>(<const char*>plane + stride), offsets)


cdef inline void add_converted(
    const SampledPoints* points, const char* planes, Py_ssize_t channels, Py_ssize_t count,
    SlopeTables tables,
) noexcept nogil:
    """The same, for pixels of any dtype, alignment and byte order."""
    cdef Format format = points.image.format
    cdef Py_ssize_t pitch = points.pitch, corner, c, first
    cdef const char* plane
    cdef const int64_t* offsets
    cdef double* products
    cdef Box box
    format.native, count = not format.swapped, round_up(count, DOUBLES)
    for c in range(channels):
        plane = planes + c * points.image.strides[C]
        for corner in range(points.corners):
            offsets = tables.offsets + corner * pitch
            copy_elements(tables.elements, plane, offsets, count, format.size)
            clear(&box)
            add_axis(&box, count, format.size, 1)
            read_box(tables.pixels, tables.elements, format, &box)
            products = tables.products + corner * pitch
            for first from 0 <= first < count by DOUBLES:
                store(products + first, fma(
                    load(tables.pixels + first), load(tables.dy + c * pitch + first),
                    load(products + first),
                ))


cdef inline void copy_elements(
    char* target, const char* plane, const int64_t* offsets, Py_ssize_t count, int size
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count if size == 1 else 0):
        target[i] = plane[offsets[i]]
    for i in range(count if size == 2 else 0):
        memcpy(target + 2 * i, plane + offsets[i], 2)
    for i in range(count if size == 4 else 0):
        memcpy(target + 4 * i, plane + offsets[i], 4)
    for i in range(count if size == 8 else 0):
        memcpy(target + 8 * i, plane + offsets[i], 8)


cdef inline void apply_slopes(
    const TapRules* rules, Vec[double]* points, double* products, Vec[double]* gradients,
    Py_ssize_t pitch, int rank, int taps, bint inside,
) noexcept nogil:
    """Find the gradients of a vector of points. The last three arguments are constants."""
    cdef AxisTaps found[MAX_RANK]
    cdef Mask[double] finite, all_unread, held, undefined = no_lanes(), outside, some_unread
    cdef int coordinate, tap
    if not inside:
        finite = is_finite(points[0]) & is_finite(points[1]) & is_finite(points[rank - 1])
        undefined = screen_points(rules, points)
    outside = some_unread = no_lanes()
    for coordinate in range(rank):
        find_taps(rules, coordinate, taps, inside, points[coordinate], &found[coordinate])
        find_slopes(rules, coordinate, taps, inside, points[coordinate], &found[coordinate])
        all_unread = found[coordinate].unread[0]
        for tap in range(taps):
            all_unread = all_unread & found[coordinate].unread[tap]
            some_unread = some_unread | found[coordinate].unread[tap]
        outside = outside | all_unread
    if not inside and rules.nonfinite_to_centre:
        outside = invert(finite)
    if not inside and rules.padding == ZEROS and any_true(some_unread):
        take_fill(found, products, pitch, rank, taps)
    contract(found, products, pitch, gradients, rank, taps, inside)
    for coordinate in range(0 if inside else rank):
        held = equal(found[coordinate].slopes[1], constant(0)) if taps == 2 else no_lanes()
        gradients[coordinate] = select(outside | held, constant(0), gradients[coordinate])
        gradients[coordinate] = select(undefined, constant(NAN), gradients[coordinate])


cdef inline void take_fill(
    const AxisTaps* found, double* products, Py_ssize_t pitch, int rank, int taps
) noexcept nogil:
    """Give the corners that lie outside the image the fill's product."""
    cdef int layers = taps if rank == 3 else 1, x, y, z
    cdef Vec[double] fill = load(products + layers * taps * taps * pitch)
    cdef Mask[double] unread
    for z in range(layers):
        for y in range(taps):
            unread = found[1].unread[y] | found[2].unread[z] if rank == 3 else found[1].unread[y]
            for x in range(taps):
                store(products, select(unread | found[0].unread[x], fill, load(products)))
                products += pitch


cdef inline Vec[double] add_tap(
    Vec[double] total, Vec[double] factor, Vec[double] value, Mask[double] unread, bint inside
) noexcept nogil:
    """As in sampling, a tap outside the image with no weight adds nothing, even if it is NaN."""
    if inside:
        return fma(factor, value, total)
    return select(unread & equal(factor, constant(0)), total, fma(factor, value, total))


cdef inline void contract(
    const AxisTaps* found, const double* products, Py_ssize_t pitch, Vec[double]* gradients,
    int rank, int taps, bint inside,
) noexcept nogil:
    """Sum over one axis after another, by slopes along a gradient's own and else by weights."""
    cdef Vec[double] zero = constant(0), product, row, row_dx, layer, layer_dx, layer_dy
    cdef Mask[double] unread
    cdef int x, y, z
    gradients[0] = gradients[1] = gradients[2] = zero
    for z in range(taps if rank == 3 else 1):
        layer = layer_dx = layer_dy = zero
        for y in range(taps):
            row = row_dx = zero
            for x in range(taps):
                product, unread = load(products), found[0].unread[x]
                row = add_tap(row, found[0].weights[x], product, unread, inside)
                row_dx = add_tap(row_dx, found[0].slopes[x], product, unread, inside)
                products += pitch
            unread = found[1].unread[y]
            layer = add_tap(layer, found[1].weights[y], row, unread, inside)
            layer_dx = add_tap(layer_dx, found[1].weights[y], row_dx, unread, inside)
            layer_dy = add_tap(layer_dy, found[1].slopes[y], row, unread, inside)
        if rank == 2:
            gradients[0], gradients[1] = layer_dx, layer_dy
        else:
            unread = found[2].unread[z]
            gradients[0] = add_tap(gradients[0], found[2].weights[z], layer_dx, unread, inside)
            gradients[1] = add_tap(gradients[1], found[2].weights[z], layer_dy, unread, inside)
            gradients[2] = add_tap(gradients[2], found[2].slopes[z], layer, unread, inside)
