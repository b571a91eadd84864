"""The last stage of linear and cubic sampling: reading the taps, and summing them by their weights.

A footprint that was moved inside the image has cells of weight zero that are not taps of its point.
They add nothing unless they are NaN or infinite. So in a padded group, a point whose sum is not
finite is marked to be sampled again.
"""

from libc.stdint cimport int8_t, int16_t, int32_t, uint8_t, uint16_t, uint32_t

from fastconv._core cimport dtypes
from fastconv._shared.sizes cimport CACHE_LINE
from fastconv._simd.convert cimport BFloat16, Half, load_up_to, store_as, store_part_as
from fastconv._simd.fields cimport Four, One, Three, Two, count_of, splat_as, store_fields
from fastconv._simd.gather cimport Real, copy_pixel, gather_runs, is_useful_run, load_ordered
from fastconv._simd.vec cimport (
    Vec,
    any_true,
    equal,
    fma,
    is_nan,
    lanes,
    load,
    prefetch_far,
    select,
    store_part,
    zeros,
)

from .groups cimport OUTSIDE, PADDED, PointGroup, skip
from .reading cimport blank_pixel, prefetch_next_block, scatter_pixels
from .sampling cimport MAX_FIELDS, MAX_TAPS, ImageAxis, RunPair

# What a float or a double holds exactly.
ctypedef fused blendable:
    Half
    BFloat16
    float
    double
    int8_t
    int16_t
    int32_t
    uint8_t
    uint16_t
    uint32_t

ctypedef fused tap_count:
    One
    Two
    Four

ctypedef fused field_count:
    One
    Two
    Three
    Four


cdef void blend_plane(const Sampling* sampling, const PlaneToRead* plane) noexcept nogil:
    cdef dtypes.TypeCode code = sampling.image.format.code
    if code == dtypes.HALF:
        blend(sampling, plane, <Half*>NULL)
    elif code == dtypes.BFLOAT16:
        blend(sampling, plane, <BFloat16*>NULL)
    elif code == dtypes.FLOAT:
        blend(sampling, plane, <float*>NULL)
    elif code == dtypes.DOUBLE:
        blend(sampling, plane, <double*>NULL)
    elif code == dtypes.INT8:
        blend(sampling, plane, <int8_t*>NULL)
    elif code == dtypes.INT16:
        blend(sampling, plane, <int16_t*>NULL)
    elif code == dtypes.INT32:
        blend(sampling, plane, <int32_t*>NULL)
    elif code == dtypes.UINT8:
        blend(sampling, plane, <uint8_t*>NULL)
    elif code == dtypes.UINT16:
        blend(sampling, plane, <uint16_t*>NULL)
    else:
        blend(sampling, plane, <uint32_t*>NULL)


cdef void blend(
    const Sampling* sampling, const PlaneToRead* plane, const blendable* element
) noexcept nogil:
    """Choose a loop. `element` only names the type. The commonest cases pass constants."""
    cdef int taps = sampling.rules.taps, pairs = sampling.access.pairs
    cdef bint layered = sampling.rules.rank == 3, swapped = sampling.image.format.swapped
    cdef bint whole = plane.fields >= lanes(<const Real[blendable]*>NULL)
    cdef int rows = taps * taps if layered else taps
    swapped = swapped and sizeof(blendable) > 1
    if sampling.access.channels_in_lanes:
        if rows == 2 and whole and not swapped:
            blend_channels(sampling, plane, element, 2, 2, True, False)
        elif taps == 2:
            blend_channels(sampling, plane, element, 2, rows, whole, swapped)
        else:
            blend_channels(sampling, plane, element, 4, rows, whole, swapped)
    elif plane.fields == 1:
        if taps == sampling.access.run_taps == 2 and pairs == 1 and not (layered or swapped):
            blend_points(sampling, plane, element, <Two*>NULL, <One*>NULL, 1, False, False)
        else:
            blend_fields(sampling, plane, element, <One*>NULL, swapped)
    elif plane.fields == 2:
        blend_fields(sampling, plane, element, <Two*>NULL, swapped)
    elif plane.fields == 3:
        blend_fields(sampling, plane, element, <Three*>NULL, swapped)
    else:
        blend_fields(sampling, plane, element, <Four*>NULL, swapped)


cdef inline void blend_fields(
    const Sampling* sampling,
    const PlaneToRead* plane,
    const blendable* element,
    const field_count* fields,
    bint swapped,
) noexcept nogil:
    cdef Py_ssize_t pixel_bytes = count_of(fields) * sizeof(blendable)
    cdef int run_taps = sampling.access.run_taps, pairs = sampling.access.pairs
    cdef bint layered = sampling.rules.rank == 3
    if is_useful_run(4, pixel_bytes) and run_taps == 4:
        blend_points(sampling, plane, element, <Four*>NULL, fields, pairs, layered, swapped)
    elif is_useful_run(2, pixel_bytes) and run_taps == 2:
        blend_points(sampling, plane, element, <Two*>NULL, fields, pairs, layered, swapped)
    else:
        blend_points(sampling, plane, element, <One*>NULL, fields, pairs, layered, swapped)


cdef inline void blend_points(
    const Sampling* sampling,
    const PlaneToRead* shared_plane,
    const blendable* element,
    const tap_count* tap_type,
    const field_count* field_type,
    int pairs,
    bint layered,
    bint swapped,
) noexcept nogil:
    """Blend a plane of up to MAX_FIELDS interleaved channels, with a point in each lane."""
    cdef PlaneToRead plane = shared_plane[0]  # no store can reach a copy, so it stays in registers
    cdef RunPair pair = sampling.run_pairs[0]
    cdef Py_ssize_t weight_step = sampling.access.weight_step
    cdef const Real[blendable]* like = NULL
    cdef int taps = count_of(tap_type), fields = count_of(field_type), number, tap, field
    cdef Vec[Real[blendable]] upper[MAX_TAPS * MAX_FIELDS]
    cdef Vec[Real[blendable]] lower[MAX_TAPS * MAX_FIELDS]
    cdef Vec[Real[blendable]] across[MAX_TAPS]
    cdef Vec[Real[blendable]] sums[MAX_FIELDS]
    cdef Vec[Real[blendable]] spare[MAX_FIELDS]
    cdef Vec[Real[blendable]] zero = zeros(like), top, bottom, top_weight, bottom_weight, weight
    cdef Vec[Real[blendable]]* redo
    cdef const Real[blendable]* weights
    cdef const char* source
    cdef PointGroup* group = plane.groups
    cdef Py_ssize_t pixel_bytes = fields * sizeof(blendable)
    cdef int dense_count = lanes(like) if plane.target_stride == pixel_bytes else -1

    while group != plane.groups_end:
        prefetch_next_block(&plane, group, lanes(like), pixel_bytes)
        if group.kind >= OUTSIDE:
            for field in range(fields):
                sums[field] = splat_as(<const blendable*>blank_pixel(&plane, group) + field, like)
        else:
            source, weights = plane.source + group.origin, <const Real[blendable]*>group.weights
            for field in range(fields):
                sums[field] = zero
            for number in range(pairs):
                if pairs > 1:
                    pair = sampling.run_pairs[number]
                gather_runs(
                    source + pair.top, source + pair.bottom, group.offsets, swapped,
                    upper, lower, element, tap_type, field_type,
                )
                top_weight = load(weights + pair.top_weight)
                bottom_weight = load(weights + pair.bottom_weight)
                if layered:
                    weight = load(weights + pair.layer_weight)
                    top_weight, bottom_weight = top_weight * weight, bottom_weight * weight
                for tap in range(taps):
                    across[tap] = load(weights + pair.across_weight + tap * weight_step)
                for field in range(fields):
                    top, bottom = across[0] * upper[field], across[0] * lower[field]
                    for tap in range(1, taps):
                        top = fma(across[tap], upper[tap * fields + field], top)
                        bottom = fma(across[tap], lower[tap * fields + field], bottom)
                    sums[field] = fma(bottom_weight, bottom, fma(top_weight, top, sums[field]))
        if group.kind == PADDED:
            weight = load(<const Real[blendable]*>group.edge.fill_weight)
            redo = <Vec[Real[blendable]]*>group.edge.redo
            for field in range(fields):
                redo[0] = fma(sums[field], zero, redo[0])  # NaN, unless the sum is finite
                top = fma(weight, splat_as(<const blendable*>plane.fill + field, like), sums[field])
                sums[field] = select(equal(weight, zero), sums[field], top)

        if group.count == dense_count:
            store_fields(<blendable*>(plane.target + group.target), sums, field_type)
        else:
            store_fields(<blendable*>spare, sums, field_type)
            scatter_pixels(&plane, group, <const char*>spare, lanes(like), pixel_bytes)
        group = skip(group, plane.group_bytes)


cdef inline Py_ssize_t offset_of_tap(const ImageAxis* axis, Py_ssize_t tap) noexcept nogil:
    """From a footprint's first cell. An image that is thinner than the taps repeats its last."""
    return min(tap, axis.length - 1) * axis.stride


cdef inline void blend_channels(
    const Sampling* sampling,
    const PlaneToRead* shared_plane,
    const blendable* element,
    int taps,
    int rows,
    bint whole,
    bint swapped,
) noexcept nogil:
    """Blend many interleaved channels, with one in each lane. If `whole`, they fill a vector."""
    cdef PlaneToRead plane = shared_plane[0]
    cdef const ImageAxis* axes = &sampling.rules.axes[0]
    cdef const Real[blendable]* like = NULL
    cdef Py_ssize_t channels = plane.fields, step = lanes(like), size = sizeof(blendable)
    cdef Py_ssize_t lines = min((channels * size + CACHE_LINE - 1) // CACHE_LINE, 4)
    cdef Py_ssize_t furthest = 0, lane, channel, count, i
    cdef Py_ssize_t column_offsets[MAX_TAPS]
    cdef Py_ssize_t row_offsets[MAX_TAPS * MAX_TAPS]
    cdef Vec[Real[blendable]] across[MAX_TAPS]
    cdef Vec[Real[blendable]] down[MAX_TAPS * MAX_TAPS]
    cdef Vec[Real[blendable]] zero = zeros(like), fill_weight, check, line, total, value
    cdef const Real[blendable]* weights
    cdef const char* footprint
    cdef const char* cell
    cdef blendable* to
    cdef const PointGroup* counterpart
    cdef PointGroup* group = plane.groups
    cdef int row, tap
    for tap in range(taps):
        column_offsets[tap] = offset_of_tap(&axes[0], tap)
    for row in range(rows):
        row_offsets[row] = offset_of_tap(&axes[1], row % taps)
        row_offsets[row] += offset_of_tap(&axes[2], row // taps)
        furthest = max(furthest, row_offsets[row] + max(column_offsets[taps - 1], 0))
    # Up to this footprint, whole vectors stay inside the image. They load quicker than parts.
    cdef const char* last_with_room = plane.source_end - furthest - step * size

    while group != plane.groups_end:
        counterpart = skip(group, plane.to_next_group)
        for lane in range(group.count):
            cell = plane.next_source + counterpart.origin + counterpart.offsets[lane]
            for i in range(lines):
                prefetch_far(cell + row_offsets[rows - 1] + CACHE_LINE * i)
            to = <blendable*>(plane.target + group.target + lane * plane.target_stride)
            if group.kind >= OUTSIDE:
                copy_pixel(to, blank_pixel(&plane, group), channels * size)
                continue
            footprint = plane.source + group.origin + group.offsets[lane]
            count = step if whole or footprint <= last_with_room else channels
            weights = <const Real[blendable]*>group.weights + lane
            for tap in range(taps):
                across[tap] = splat_as(weights + tap * step, like)
            for row in range(rows):
                down[row] = splat_as(weights + (taps + row % taps) * step, like)
                if rows > taps:
                    value = splat_as(weights + (2 * taps + row // taps) * step, like)
                    down[row] = down[row] * value
            fill_weight = check = zero
            if group.kind == PADDED:
                fill_weight = splat_as(<const Real[blendable]*>group.edge.fill_weight + lane, like)

            channel = 0
            while True:
                total = zero
                for row in range(rows):
                    for tap in range(taps):
                        cell = footprint + row_offsets[row] + column_offsets[tap] + channel * size
                        value = load_ordered(<const blendable*>cell, count, swapped, like)
                        line = fma(across[tap], value, line) if tap else across[0] * value
                    total = fma(down[row], line, total)
                if group.kind == PADDED:
                    check = fma(total, zero, check)  # NaN, unless the sum is finite
                    cell = plane.fill + channel * size
                    value = load_up_to(<const blendable*>cell, step if whole else channels, like)
                    total = select(equal(fill_weight, zero), total, fma(fill_weight, value, total))
                if not whole:
                    store_part_as(to, total, channels)
                    break
                store_as(to + channel, total)
                if channel + step == channels:
                    break
                channel = min(channel + step, channels - step)  # the last vector may overlap
            if group.kind == PADDED and any_true(is_nan(check)):
                store_part(<Real[blendable]*>group.edge.redo + lane, zero / zero, 1)
        group = skip(group, plane.group_bytes)
