# How a direct convolution is cut into tasks, and how each lays out its scratch.
#
# A task copies the inputs of a block of positions into a zero-padded *strip*, multiplies that by
# the weights into a block of *sums*, and writes those out. It touches no other task's outputs.
# All arrays here are indexed by the canonical axes, and all pitches count words.

from fastconv._shared.sizes cimport Range, ceil_div, gcd, spaced
from fastconv._shared.tensor cimport AXES, C, D, H, N, W

from .convolution cimport Convolution
from .phases cimport Phases

cdef enum:
    SLIDING_ROWS = 8  # of a depthwise tile
    # Costs count vector multiply-adds.
    SUM_COST = 2  # of starting a vector of sums and storing it
    COPY_COST = 4  # of a vector

# One axis of the strip. It holds a few *segments*, each a row of evenly spaced inputs. A stride is
# dealt out into segments so that a tap finds neighbouring positions side by side.
ctypedef struct StripAxis:
    Py_ssize_t segments, length  # cells in each
    Py_ssize_t step  # the inputs from one cell to the next
    Py_ssize_t spacing  # the cells from one position to the next
    Py_ssize_t period, shift  # tap i is in segment i % period, and (i // period) * shift cells on
    Py_ssize_t segment_pitch, pitch

ctypedef struct Schedule:
    # A route chooses these.
    bint pixels_in_lanes  # neighbouring positions must then be neighbours in the strip
    bint planar_strip, planar_sums  # otherwise their channels are interleaved
    bint per_channel  # each output channel reads the input channel of its own number
    bint reads_in_place, sums_in_place
    int skipping_axis  # up to this axis, a tap is multiplied only where it reads the input. Or 0
    int sliding_axis  # along which a depthwise tile slides, or 0
    Py_ssize_t groups  # in a task
    Py_ssize_t block[AXES]  # a task's positions, and its output channels in each group
    Py_ssize_t band[AXES]  # a task's phases
    Py_ssize_t joined[AXES]  # the most phases in one product

    # These follow.
    Py_ssize_t positions[AXES]  # in all
    Py_ssize_t chunk[AXES]  # the input channels and taps that one strip serves
    bint trims_taps[AXES]  # a task leaves out the taps that read only padding
    Py_ssize_t reach[AXES]  # and this many are left
    StripAxis strip[AXES]
    Py_ssize_t strip_group_pitch, strip_words
    Py_ssize_t sums_pitches[AXES]
    Py_ssize_t phase_pitches[AXES]
    Py_ssize_t sums_group_pitch, sums_words

# A part of the work: a task's, or that of one product.
ctypedef struct Region:
    Range groups
    Range positions[AXES]  # and output channels
    Range phases[AXES]
    Range taps[AXES]  # and input channels, in words


cdef inline double all_positions(const Schedule* plan) noexcept nogil:
    return <double>plan.positions[N] * plan.positions[D] * plan.positions[H] * plan.positions[W]


cdef inline Py_ssize_t block_pixels(const Schedule* plan) noexcept nogil:
    return plan.block[N] * plan.block[D] * plan.block[H] * plan.block[W]


cdef inline Py_ssize_t band_phases(const Schedule* plan) noexcept nogil:
    return plan.band[D] * plan.band[H] * plan.band[W]


cdef inline Py_ssize_t pixel_blocks(const Schedule* plan) noexcept nogil:
    cdef Py_ssize_t blocks = ceil_div(plan.positions[N], plan.block[N])
    cdef int axis
    for axis in range(D, AXES):
        blocks *= ceil_div(plan.positions[axis], plan.block[axis])
    return blocks


cdef inline Py_ssize_t task_count(const Convolution* conv, const Schedule* plan) noexcept nogil:
    cdef Py_ssize_t tasks = pixel_blocks(plan) * ceil_div(conv.groups, plan.groups)
    cdef int axis
    for axis in range(D, AXES if conv.transposed else D):
        tasks *= ceil_div(conv.axes[axis].count, plan.band[axis])
    return tasks * ceil_div(conv.outputs, plan.block[C])


cdef inline double taps_in_a_sum(const Convolution* conv, const Schedule* plan) noexcept nogil:
    """The taps that are multiplied for one output, on average."""
    cdef double taps = 1, all_taps
    cdef int axis
    for axis in range(D, AXES):
        all_taps = <double>conv.axes[axis].kernel / conv.axes[axis].count
        taps *= min(all_taps, plan.reach[axis]) if plan.trims_taps[axis] else all_taps
    return taps


cdef inline Py_ssize_t position_pitch(const Schedule* plan, int axis) noexcept nogil:
    """The distance in the strip from one position to the next."""
    return plan.strip[axis].pitch * plan.strip[axis].spacing


cdef inline StripAxis strip_axis(
    const Phases* axis, Py_ssize_t positions, Py_ssize_t taps, Py_ssize_t longest_stride
) noexcept nogil:
    """Up to the `longest_stride`, the strip holds every input that the block spans."""
    cdef Py_ssize_t stride = axis.in_stride, period = 1, shift = axis.dilation, common
    if axis.dilation == 1 and stride <= max(longest_stride, 1):
        return StripAxis(1, (positions - 1) * stride + taps, 1, stride, 1, 1, 0, 0)
    common = gcd(stride, axis.dilation)
    period, shift = stride // common, axis.dilation // common
    if shift > positions or period >= taps:  # no two taps share an input
        return StripAxis(taps, positions, stride, 1, taps, 0, 0, 0)
    return StripAxis(
        period, positions + (taps - 1) // period * shift, stride, 1, period, shift, 0, 0
    )


cdef inline void lay_out_strip(const Convolution* conv, Schedule* plan) noexcept nogil:
    """The strip is [channel][segments][batch][cells] if planar. Otherwise channels come last."""
    cdef Py_ssize_t channels = plan.block[C] if plan.per_channel else plan.chunk[C]
    cdef Py_ssize_t pitch = 1 if plan.planar_strip else plan.groups * channels
    cdef Py_ssize_t taps, longest_stride
    cdef int axis
    if pitch % 256 == 0 and not plan.pixels_in_lanes:
        pitch = spaced(pitch)
    for axis in range(W, C, -1):
        taps = plan.chunk[axis]
        longest_stride = 1 if plan.pixels_in_lanes else taps
        if axis == W and not (conv.interleaved or plan.pixels_in_lanes):
            longest_stride = 4 * taps - 3  # a row copies as quickly as a quarter of its cells
        plan.strip[axis] = strip_axis(&conv.axes[axis], plan.block[axis], taps, longest_stride)
        plan.strip[axis].pitch = pitch
        pitch *= plan.strip[axis].length
    plan.strip[N] = StripAxis(1, plan.block[N], 1, 1, 1, 1, 0, pitch)
    pitch *= plan.block[N]
    for axis in range(W, C, -1):
        plan.strip[axis].segment_pitch = pitch
        pitch *= plan.strip[axis].segments
    plan.strip[C] = StripAxis(1, channels, 1, 1, 1, 1, 0, spaced(pitch) if plan.planar_strip else 1)
    plan.strip_group_pitch = channels * plan.strip[C].pitch
    plan.strip_words = plan.groups * plan.strip_group_pitch if plan.planar_strip else pitch


cdef inline void lay_out_sums(const Convolution* conv, Schedule* plan) noexcept nogil:
    """Planar sums are planes of positions, with the strip's pitches, one for each channel and
    phase. Those two are in the output's order, so that one transposition interleaves both.

    Interleaved sums lie as an interleaved output does.
    """
    cdef bint channels_inside = conv.interleaved or not plan.planar_sums
    cdef Py_ssize_t channels = plan.groups * plan.block[C], pitch = 1
    cdef int axis
    if plan.planar_sums:
        for axis in range(AXES):
            if axis != C:
                plan.sums_pitches[axis] = plan.strip[axis].pitch
                pitch += (plan.block[axis] - 1) * plan.strip[axis].pitch
        pitch = spaced(pitch)
    if channels_inside:
        plan.sums_pitches[C], pitch = pitch, pitch * channels
    for axis in range(W, C, -1):
        plan.phase_pitches[axis], pitch = pitch, pitch * plan.band[axis]
        if not plan.planar_sums:
            plan.sums_pitches[axis], pitch = pitch, pitch * plan.block[axis]
    if not channels_inside:
        plan.sums_pitches[C], pitch = pitch, pitch * channels
    if not plan.planar_sums:
        plan.sums_pitches[N], pitch = pitch, pitch * plan.block[N]
    plan.sums_group_pitch, plan.sums_words = plan.block[C] * plan.sums_pitches[C], pitch
