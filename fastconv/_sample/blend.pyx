"""The last stage of linear and cubic sampling: reading the taps, and summing them by their weights.

A footprint that was moved inside the image has cells of weight zero that are not taps of its point.
They add nothing unless they are NaN or infinite. So in such a group, a point whose sum is not
finite is marked to be sampled again.
"""

from libc.stdint cimport int8_t, int16_t, int32_t, uint8_t, uint16_t, uint32_t

from fastconv._core cimport dtypes
from fastconv._simd cimport gather
from fastconv._simd.convert cimport BFloat16, Half, is_float
from fastconv._simd.fields cimport splat_as
from fastconv._simd.gather cimport Real
from fastconv._simd.vec cimport Vec, equal, fma, lanes, load, select, zeros

from .channels cimport blend_wide_pixels
from .groups cimport INSIDE, OUTSIDE, PADDED, PointGroup, size_of_group, skip
from .reading cimport (
    blank_pixel,
    blendable,
    likely,
    prefetch_next_block,
    prefetch_spread_points,
    scatter_pixels,
    unlikely,
)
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
ctypedef struct PointRuns:
    const RunPair* pairs
    int count
    Py_ssize_t weight_step
    bint layered  # the image is a volume
    bint swapped
    bint has_gaps
    bint has_origins  # a group's origin may be other than 0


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
    cdef const PixelAccess* access = &sampling.access
    cdef int rank = sampling.rules.rank, taps = sampling.rules.taps
    cdef bint swapped = sizeof(blendable) > 1 and sampling.image.format.swapped
    # The usual images have loops of their own: native, neither flipped nor huge.
    cdef bint usual = not (swapped or sampling.origin or sampling.wide_offsets)
    cdef bint plain = usual and access.plain_rows, grey = plane.fields == 1
    cdef bint usual_dtype = blendable is uint8_t or blendable is float
    cdef bint is_signal = taps == rank == 2 and access.pairs == access.run_taps == 1
    if access.channels_in_lanes:
        blend_wide_pixels(sampling, plane, element, swapped)
    elif plain and grey and taps == 2 and rank == 2:
        blend_plain(sampling, plane[0], element, <gather.Run2x1*>NULL, 2)
    elif plain and grey and taps == 2:
        blend_plain(sampling, plane[0], element, <gather.Run2x1*>NULL, 3)
    elif usual_dtype and plain and grey and rank == 2:
        blend_plain(sampling, plane[0], element, <gather.Run4x1*>NULL, 2)
    elif usual_dtype and plain and plane.fields == 3 and taps == 2 and rank == 2:
        blend_plain(sampling, plane[0], element, <gather.Run2x3*>NULL, 2)
    elif usual_dtype and usual and grey and is_signal:
        blend_plain(sampling, plane[0], element, <gather.Run1x1*>NULL, 2)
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
    cdef PointRuns runs = PointRuns(
        pairs=&sampling.run_pairs[0],
        count=access.pairs,
        weight_step=access.weight_step,
        layered=sampling.rules.rank == 3,
        swapped=swapped,
        has_gaps=access.has_gaps,
        has_origins=True,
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
    PlaneToRead plane,
    const blendable* element,
    const run_shape* shape,
    int rank,
) noexcept nogil:
    """The commonest lists of runs, as constants that free the loop's registers."""
    cdef Py_ssize_t step = lanes(<const Real[blendable]*>NULL)
    cdef Py_ssize_t row = sampling.rules.axes[1].stride, layer = sampling.rules.axes[2].stride
    cdef int taps = max(gather.pixels_in(shape), 2), count = 1 if taps == rank == 2 else 2
    cdef RunPair pairs[2]
    pairs[0] = RunPair(0, row, 0, taps * step, (taps + 1) * step, 4 * step)
    if gather.pixels_in(shape) == 1:  # a signal may lie along either axis
        pairs[0] = sampling.run_pairs[0]
    elif taps == 2:
        pairs[1] = RunPair(layer, layer + row, 0, 2 * step, 3 * step, 5 * step)
    else:
        pairs[1] = RunPair(2 * row, 3 * row, 0, 6 * step, 7 * step, 0)
    plane.group_bytes = size_of_group(rank, taps)
    cdef PointRuns runs = PointRuns(&pairs[0], count, step, rank == 3, False, False, False)
    blend_points(plane, runs, element, shape)


cdef inline void blend_points(
    PlaneToRead plane,  # no store can reach a copy, so it stays in registers
    PointRuns runs,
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
        prefetch_next_block(&plane, group, lanes(like), pixel_bytes, runs.has_origins)
        if runs.has_gaps:
            prefetch_spread_points(&plane, group, lanes(like))
        if unlikely(group.kind >= OUTSIDE):
            for field in range(fields):
                sums[field] = splat_as(<const blendable*>blank_pixel(&plane, group) + field, like)
        else:
            source = plane.source + group.origin if runs.has_origins else plane.source
            weights = <const Real[blendable]*>group.weights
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
            if unlikely(group.kind != INSIDE):
                redo = <Vec[Real[blendable]]*>group.edge.redo
                for field in range(fields if is_float(element) else 0):
                    redo[0] = fma(sums[field], zero, redo[0])  # NaN, unless the sum is finite
                if group.kind == PADDED:
                    weight = load(<const Real[blendable]*>group.edge.fill_weight)
                    for field in range(fields):
                        top = splat_as(<const blendable*>plane.fill + field, like)
                        top = fma(weight, top, sums[field])
                        sums[field] = select(equal(weight, zero), sums[field], top)

        if likely(group.count == dense_count):
            gather.store_pixels(<blendable*>(plane.target + group.target), sums, shape)
        else:
            gather.store_pixels(<blendable*>spare, sums, shape)
            scatter_pixels(&plane, group, <const char*>spare, lanes(like), pixel_bytes)
        group = skip(group, plane.group_bytes)
