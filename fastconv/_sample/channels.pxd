# Blending pixels of many interleaved channels: a point at a time, with a channel in each lane.

from fastconv._shared.sizes cimport CACHE_LINE
from fastconv._simd.convert cimport is_float, load_up_to, store_as, store_part_as
from fastconv._simd.fields cimport splat_as
from fastconv._simd.gather cimport Real, copy_pixel, load_ordered
from fastconv._simd.vec cimport (
    Vec,
    any_true,
    equal,
    fma,
    is_nan,
    lanes,
    prefetch_far,
    select,
    store_part,
    zeros,
)

from .groups cimport INSIDE, OUTSIDE, PADDED, PlaneToRead, PointGroup, skip
from .reading cimport blank_pixel, blendable
from .sampling cimport MAX_TAPS, ImageAxis, Sampling


cdef inline void blend_wide_pixels(
    const Sampling* sampling, const PlaneToRead* plane, const blendable* element, bint swapped
) noexcept nogil:
    """Run the loop with constants, for the commonest cases."""
    cdef int taps = sampling.rules.taps, rows = taps * taps if sampling.rules.rank == 3 else taps
    cdef bint whole = plane.fields >= lanes(<const Real[blendable]*>NULL)
    if rows == 2 and whole and not swapped:
        blend_channels(sampling, plane, element, 2, 2, True, False)
    elif rows == 2:
        blend_channels(sampling, plane, element, 2, 2, whole, swapped)
    elif taps == 2:
        blend_channels(sampling, plane, element, 2, 4, whole, swapped)
    else:
        blend_channels(sampling, plane, element, 4, rows, whole, swapped)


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
    """A footprint has `rows` rows of `taps`. If `whole`, the channels fill at least a vector."""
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
                if is_float(element) and group.kind != INSIDE:
                    check = fma(total, zero, check)  # NaN, unless the sum is finite
                if group.kind == PADDED:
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
            if is_float(element) and group.kind != INSIDE and any_true(is_nan(check)):
                store_part(<Real[blendable]*>group.edge.redo + lane, zero / zero, 1)
        group = skip(group, plane.group_bytes)
