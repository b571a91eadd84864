# Planning how the image's pixels are loaded.
#
# Any strides can be read. They only decide how much one load brings: a row of taps with all their
# channels, one tap's pixel, or a single element.

from fastconv._shared.scratch cimport budget
from fastconv._shared.sizes cimport clamp, even_block, magnitude
from fastconv._shared.tensor cimport C, W, Tensor
from fastconv._simd.gather cimport is_useful_run, overread

from .blocks cimport densest_spatial_axis, is_denser, reverse_axis
from .sampling cimport (
    MAX_FIELDS,
    MAX_RANK,
    ImageAxis,
    PixelAccess,
    RunPair,
    Sampling,
    TapRules,
    fields_of,
)

cdef enum:
    MOST_PLANES = 32  # in a block, so that a small image of many channels feeds every thread
    MOST_INTERLEAVED = 512  # fields in a block
    SHORT_CHANNEL_STEP = 4  # beyond it, the elements between channels cost much to blend,
    LONGEST_CHANNEL_STEP = 16  # but less than many planes that each take a line for every tap


cdef inline Py_ssize_t plan_access(Sampling* sampling) noexcept nogil:
    """Fill in `sampling.access`, and return the number of channels in a block."""
    cdef PixelAccess* access = &sampling.access
    cdef Tensor* image = &sampling.image
    cdef Py_ssize_t channels = image.shape[C]
    access.channel_step = magnitude(image.strides[C]) // image.format.size
    access.interleaved = has_interleaved_channels(sampling)
    access.plane_fields = fields_of(access, channels)
    if sampling.rules.taps > 1 and not plan_blending(sampling):
        access.interleaved, access.plane_fields = False, 1
        plan_runs(sampling, 1, sampling.rules.taps)
    if not access.interleaved:
        return even_block(channels, budget(MOST_PLANES))
    if image.strides[C] < 0:  # loads go upwards, so the order is reversed on the way to `out`
        reverse_axis(image, C)
        reverse_axis(&sampling.out, C)
        reverse_axis(&sampling.fill, C)
    if sampling.rules.taps > 1 and not access.channels_in_lanes:
        return channels
    return even_block(channels, budget(MOST_INTERLEAVED // max(access.channel_step, 1)))


cdef inline bint plan_blending(Sampling* sampling) noexcept nogil:
    """Plan to read all fields of a pixel. Return False if no load of them would be safe."""
    cdef PixelAccess* access = &sampling.access
    cdef Py_ssize_t fields = access.plane_fields
    if fields <= MAX_FIELDS:
        return plan_runs(sampling, fields, sampling.rules.taps)
    # Channels that would leave most lanes idle are read in several passes.
    # Only the last, which may have fewer fields, can need more than its run.
    cdef Py_ssize_t last_fields = (fields - 1) % MAX_FIELDS + 1
    if 2 * fields <= sampling.lanes + MAX_FIELDS and plan_runs(sampling, last_fields, 1):
        access.plane_fields = MAX_FIELDS
    else:
        access.channels_in_lanes = True
    return True


cdef inline bint has_interleaved_channels(const Sampling* sampling) noexcept nogil:
    cdef const Tensor* image = &sampling.image
    cdef Py_ssize_t step = sampling.access.channel_step
    if image.shape[C] == 1 or image.strides[C] % image.format.size:
        return False
    if step == 0:  # one field can serve all channels, if they have the same fill
        return is_denser(&sampling.out, C, W) and not sampling.fill.strides[C]
    if step > 2 and image.shape[C] <= MAX_FIELDS:  # each channel would take a pass anyway
        return False
    if step > clamp(image.shape[C] // 4, SHORT_CHANNEL_STEP, LONGEST_CHANNEL_STEP):
        return False
    return is_denser(image, C, densest_spatial_axis(image))


cdef inline bint plan_runs(Sampling* sampling, Py_ssize_t fields, int run_taps) noexcept nogil:
    """List the longest safe runs of at most `run_taps`. Single elements are always safe."""
    cdef const TapRules* rules = &sampling.rules
    cdef Py_ssize_t size = sampling.image.format.size, step, surplus
    cdef int across, down
    while run_taps:
        for across in range(rules.rank):
            step = magnitude(rules.axes[across].stride) // size
            if not is_useful_run(run_taps, fields, step, size) or (run_taps > 1 and (
                rules.axes[across].stride % size or rules.axes[across].length < rules.taps
            )):
                continue
            surplus = overread(
                ((run_taps - 1) * step + fields) * size, size, 8 if sampling.in_double else 4
            )
            for down in range(rules.rank):
                if down != across and can_pair_runs(rules, down, run_taps, surplus):
                    sampling.access.run_taps, sampling.access.run_step = run_taps, step
                    list_runs(sampling, fields, across, down)
                    return True
        run_taps //= 2
    return False


cdef inline bint can_pair_runs(
    const TapRules* rules, int coordinate, int run_taps, Py_ssize_t surplus
) noexcept nogil:
    """A load may be longer than its run. That `surplus` must fit between the runs of a pair."""
    cdef const ImageAxis* axis = &rules.axes[coordinate]
    if surplus:
        return axis.length >= rules.taps and magnitude(axis.stride) >= surplus
    # A run that is paired with itself wastes half the loads, so it must be long, or the only one.
    return axis.length > 1 or run_taps == 4 or rules.axes[0].last + rules.axes[1].last == 0


cdef inline void list_runs(
    Sampling* sampling, Py_ssize_t fields, int across, int down
) noexcept nogil:
    """Runs lie along the coordinate `across`, and the two of a pair are neighbours along `down`.

    An image that is thinner than the taps has fewer runs. Its last row may be paired with itself.
    """
    cdef PixelAccess* access = &sampling.access
    cdef const ImageAxis* axes = &sampling.rules.axes[0]
    cdef int taps = sampling.rules.taps, run_taps = access.run_taps, deep = MAX_RANK - across - down
    cdef bint backwards = axes[across].stride < 0, upwards = axes[down].stride < 0
    cdef Py_ssize_t lanes = sampling.lanes, layer, row, column, first, top, bottom, start
    access.has_gaps = magnitude(axes[0].stride) > max(fields * sampling.image.format.size, 8)
    access.weight_step, access.pairs = -lanes if backwards else lanes, 0
    access.plain_rows = run_taps == taps and access.run_step == fields and across == 0 and down == 1
    access.plain_rows &= axes[sampling.rules.rank - 1].length >= taps and axes[1].length >= taps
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
