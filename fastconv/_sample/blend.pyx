"""The last stage of linear and cubic sampling: reading the taps, and summing them by their weights.

A footprint that was moved inside the image has cells of weight zero that are not taps of its point.
They add nothing unless they are NaN or infinite. So in a padded group, a point whose sum is not
finite is marked to be sampled again.
"""

from libc.stdint cimport int8_t, int16_t, int32_t, uint8_t, uint16_t, uint32_t

from fastconv._core cimport dtypes
from fastconv._simd cimport gather
from fastconv._simd.convert cimport BFloat16, Half
from fastconv._simd.fields cimport splat_as
from fastconv._simd.gather cimport Real
from fastconv._simd.vec cimport Vec, equal, fma, lanes, load, select, zeros

from .channels cimport blend_wide_pixels
from .groups cimport OUTSIDE, PADDED, PointGroup, skip
from .reading cimport blank_pixel, blendable, likely, prefetch_next_block, scatter_pixels, unlikely
from .sampling cimport MAX_FIELDS, MAX_TAPS, PixelAccess, RunPair

ctypedef fused run_shape:
    gather.Run1x1
    gather.Run1x2
    gather.Run1x3
    gather.Run1x4
    gather.Run2x1
    gather.Run2x2
    gather.Run2x3
    gather.Run2x4
    gather.Run4x1
    gather.Run4x2
    gather.Run4x3
    gather.Run4x4
    gather.Run2x1Step2
    gather.Run2x1Step3
    gather.Run2x1Step4
    gather.Run2x3Step4

# What `blend_points` reads for each point.
ctypedef struct Runs:
    const RunPair* pairs
    int count
    Py_ssize_t weight_step
    bint layered  # the image is a volume
    bint swapped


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
    """Run the loop that suits a plane. `element` only names the type."""
    cdef int rank = sampling.rules.rank
    cdef bint swapped = sizeof(blendable) > 1 and sampling.image.format.swapped
    cdef bint plain = sampling.access.plain_linear and not swapped
    if sampling.access.channels_in_lanes:
        blend_wide_pixels(sampling, plane, element, swapped)
    elif plain and plane.fields == 1 and rank == 2:
        blend_plain(sampling, plane, element, <gather.Run2x1*>NULL, 2)
    elif plain and plane.fields == 1:
        blend_plain(sampling, plane, element, <gather.Run2x1*>NULL, 3)
    elif plain and plane.fields == 3 and rank == 2 and sizeof(blendable) == 1:
        blend_plain(sampling, plane, element, <gather.Run2x3*>NULL, 2)
    else:  # one of these has the planned shape
        blend_listed(sampling, plane, element, <gather.Run1x1*>NULL, swapped)
        blend_listed(sampling, plane, element, <gather.Run1x2*>NULL, swapped)
        blend_listed(sampling, plane, element, <gather.Run1x3*>NULL, swapped)
        blend_listed(sampling, plane, element, <gather.Run1x4*>NULL, swapped)
        blend_listed(sampling, plane, element, <gather.Run2x1*>NULL, swapped)
        blend_listed(sampling, plane, element, <gather.Run2x2*>NULL, swapped)
        blend_listed(sampling, plane, element, <gather.Run2x3*>NULL, swapped)
        blend_listed(sampling, plane, element, <gather.Run2x4*>NULL, swapped)
        blend_listed(sampling, plane, element, <gather.Run4x1*>NULL, swapped)
        blend_listed(sampling, plane, element, <gather.Run4x2*>NULL, swapped)
        blend_listed(sampling, plane, element, <gather.Run4x3*>NULL, swapped)
        blend_listed(sampling, plane, element, <gather.Run4x4*>NULL, swapped)
        blend_listed(sampling, plane, element, <gather.Run2x1Step2*>NULL, swapped)
        blend_listed(sampling, plane, element, <gather.Run2x1Step3*>NULL, swapped)
        blend_listed(sampling, plane, element, <gather.Run2x1Step4*>NULL, swapped)
        blend_listed(sampling, plane, element, <gather.Run2x3Step4*>NULL, swapped)


cdef inline void blend_listed(
    const Sampling* sampling,
    const PlaneToRead* plane,
    const blendable* element,
    const run_shape* shape,
    bint swapped,
) noexcept nogil:
    """Read the runs that planning has listed, if they have this shape."""
    cdef const PixelAccess* access = &sampling.access
    cdef int taps = gather.pixels_in(shape), fields = gather.fields_in(shape)
    cdef Runs runs = Runs(
        &sampling.run_pairs[0], access.pairs, access.weight_step, sampling.rules.rank == 3, swapped
    )
    if (
        gather.is_useful_run(taps, fields, gather.step_in(shape), sizeof(blendable))
        and access.run_taps == taps
        and plane.fields == fields
        and (taps == 1 or access.run_step == gather.step_in(shape))
    ):
        blend_points(plane[0], runs, element, shape)


cdef inline void blend_plain(
    const Sampling* sampling,
    const PlaneToRead* plane,
    const blendable* element,
    const run_shape* shape,
    int rank,
) noexcept nogil:
    """The commonest lists of runs, as constants that free the loop's registers."""
    cdef Py_ssize_t step = lanes(<const Real[blendable]*>NULL)
    cdef Py_ssize_t row = sampling.rules.axes[1].stride, layer = sampling.rules.axes[2].stride
    cdef RunPair pairs[2]
    pairs[0] = RunPair(0, row, 0, 2 * step, 3 * step, 4 * step)
    pairs[1] = RunPair(layer, layer + row, 0, 2 * step, 3 * step, 5 * step)
    cdef Runs runs = Runs(&pairs[0], rank - 1, step, rank == 3, False)
    blend_points(plane[0], runs, element, shape)


cdef inline void blend_points(
    PlaneToRead plane,  # no store can reach a copy, so it stays in registers
    Runs runs,
    const blendable* element,
    const run_shape* shape,
) noexcept nogil:
    """Blend a plane of up to MAX_FIELDS interleaved channels, with a point in each lane."""
    cdef const RunPair* pair
    cdef const Real[blendable]* like = NULL
    cdef int taps = gather.pixels_in(shape), fields = gather.fields_in(shape), number, tap, field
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
        if unlikely(group.kind >= OUTSIDE):
            for field in range(fields):
                sums[field] = splat_as(<const blendable*>blank_pixel(&plane, group) + field, like)
        else:
            source, weights = plane.source + group.origin, <const Real[blendable]*>group.weights
            for field in range(fields):
                sums[field] = zero
            for number in range(runs.count):
                pair = runs.pairs + number
                gather.gather_runs(
                    source + pair.top, source + pair.bottom, group.offsets, runs.swapped,
                    upper, lower, element, shape,
                )
                top_weight = load(weights + pair.top_weight)
                bottom_weight = load(weights + pair.bottom_weight)
                if runs.layered:
                    weight = load(weights + pair.layer_weight)
                    top_weight, bottom_weight = top_weight * weight, bottom_weight * weight
                for tap in range(taps):
                    across[tap] = load(weights + pair.across_weight + tap * runs.weight_step)
                for field in range(fields):
                    top, bottom = across[0] * upper[field], across[0] * lower[field]
                    for tap in range(1, taps):
                        top = fma(across[tap], upper[tap * fields + field], top)
                        bottom = fma(across[tap], lower[tap * fields + field], bottom)
                    sums[field] = fma(bottom_weight, bottom, fma(top_weight, top, sums[field]))
        if unlikely(group.kind == PADDED):
            weight = load(<const Real[blendable]*>group.edge.fill_weight)
            redo = <Vec[Real[blendable]]*>group.edge.redo
            for field in range(fields):
                redo[0] = fma(sums[field], zero, redo[0])  # NaN, unless the sum is finite
                top = fma(weight, splat_as(<const blendable*>plane.fill + field, like), sums[field])
                sums[field] = select(equal(weight, zero), sums[field], top)

        if likely(group.count == dense_count):
            gather.store_pixels(<blendable*>(plane.target + group.target), sums, shape)
        else:
            gather.store_pixels(<blendable*>spare, sums, shape)
            scatter_pixels(&plane, group, <const char*>spare, lanes(like), pixel_bytes)
        group = skip(group, plane.group_bytes)
