"""Copying a block's inputs into the strip, and finding each tap there."""

from libc.string cimport memset

from fastconv._shared.box cimport Axis, Box, add_axis, clear
from fastconv._shared.pack cimport pack_box
from fastconv._shared.padding cimport ZEROS, Run, run_from
from fastconv._shared.sizes cimport Range, overlap
from fastconv._shared.tensor cimport AXES, C, D, N, W
from fastconv._shared.word cimport skip

from .phases cimport Phases, steps_that_meet
from .schedule cimport StripAxis


cdef void fill_strip(
    char* strip, const Convolution* conv, const Schedule* plan, const Region* region, Region* held
) noexcept nogil:
    """Copy what a region reads, unless the strip `held` that already. It starts with no groups."""
    cdef bint lacks_zeros = held.groups.count == 0
    cdef bint same = not lacks_zeros and is_same(held.groups, region.groups)
    cdef int axis
    same &= is_same(held.positions[N], region.positions[N])
    same &= is_same(held.taps[C], region.taps[C])
    same &= not plan.per_channel or is_same(held.positions[C], region.positions[C])
    for axis in range(D, AXES):
        if not (is_same(held.positions[axis], region.positions[axis])
                and is_same(held.taps[axis], region.taps[axis])):
            same = False
            lacks_zeros |= conv.padding_mode == ZEROS and reads_padding(conv, region, axis)
    if same:
        return
    if lacks_zeros:
        memset(strip, 0, plan.strip_words * conv.word.size)
    held[0] = region[0]

    cdef Py_ssize_t group_channels = conv.weight.shape[C], stride = conv.x.strides[C]
    cdef Range words = region.taps[C], channels = region.positions[C]
    if not plan.per_channel:
        channels = Range(words.first * conv.word.values, words.count * conv.word.values)
        channels = overlap(channels, Range(0, group_channels))
    cdef const char* source = conv.x.data + region.positions[N].first * conv.x.strides[N]
    source += (region.groups.first * group_channels + channels.first) * stride
    cdef Box box
    clear(&box)
    add_axis(&box, region.positions[N].count, conv.x.strides[N], plan.strip[N].pitch)
    add_axis(&box, region.groups.count, group_channels * stride, plan.strip_group_pitch)
    cdef Axis channel_axis = Axis(channels.count, stride, plan.strip[C].pitch)
    fill_segments(strip, source, conv, plan, region, &box, channel_axis, D)


cdef inline bint is_same(Range a, Range b) noexcept nogil:
    return a.first == b.first and a.count == b.count


cdef inline Py_ssize_t first_input(
    const Phases* along, const Region* region, int axis
) noexcept nogil:
    cdef Py_ssize_t position = region.positions[axis].first, tap = region.taps[axis].first
    return position * along.in_stride + along.first_input + tap * along.dilation


cdef inline bint reads_padding(
    const Convolution* conv, const Region* region, int axis
) noexcept nogil:
    cdef const Phases* along = &conv.axes[axis]
    cdef Py_ssize_t first = first_input(along, region, axis)
    cdef Py_ssize_t span = (region.positions[axis].count - 1) * along.in_stride
    return first < 0 or first + span + (region.taps[axis].count - 1) * along.dilation >= along.size


cdef void fill_segments(
    char* strip, const char* source, const Convolution* conv, const Schedule* plan,
    const Region* region, const Box* outer, Axis channels, int axis,
) noexcept nogil:
    """Copy the inputs of each combination of one segment from each axis, from `axis` on."""
    if axis > W:
        pack_box(strip, conv.word, source, conv.x.format, False, outer[0], channels)
        return
    cdef const Phases* along = &conv.axes[axis]
    cdef const StripAxis* layout = &plan.strip[axis]
    cdef Py_ssize_t taps = region.taps[axis].count, segments = min(layout.segments, taps)
    cdef Py_ssize_t start = first_input(along, region, axis), stride = conv.x.strides[axis]
    cdef Py_ssize_t first = 0, end, lag
    cdef Range cells, following
    cdef Range needed = Range(0, (region.positions[axis].count - 1) * layout.spacing + 1)
    cdef Box box
    needed.count += (taps - 1) // layout.period * layout.shift
    while first < segments:
        # Like segments make one box, which can then be read in order. A pair may also be a cell
        # out of step, as padding leaves the two halves of a stride of 2.
        cells, end, lag = cells_with_inputs(along, layout, start, first, needed), first + 1, 0
        while end < segments and lag == 0:
            following = cells_with_inputs(along, layout, start, end, needed)
            if following.count != cells.count:
                break
            if following.first != cells.first and end > first + 1:
                break
            lag, end = following.first - cells.first, end + 1
        if cells.count:
            box = outer[0]
            add_axis(&box, cells.count, layout.step * stride, layout.pitch)
            add_axis(
                &box, end - first, (along.dilation + lag * layout.step) * stride,
                layout.segment_pitch + lag * layout.pitch,
            )
            fill_segments(
                skip(strip, first * layout.segment_pitch + cells.first * layout.pitch, conv.word),
                source + (start + first * along.dilation + cells.first * layout.step) * stride,
                conv, plan, region, &box, channels, axis + 1,
            )
        first = end
    if conv.padding_mode == ZEROS:
        return

    cdef Py_ssize_t segment, cell, origin
    cdef Run run
    for segment in range(segments):
        cell = 0
        while cell < needed.count:
            origin = start + segment * along.dilation + cell * layout.step
            run = run_from(origin, along.size, conv.padding_mode)
            run.count = min((run.count - 1) // layout.step + 1, needed.count - cell)
            if not 0 <= origin < along.size:
                box = outer[0]
                add_axis(&box, run.count, run.direction * layout.step * stride, layout.pitch)
                fill_segments(
                    skip(strip, segment * layout.segment_pitch + cell * layout.pitch, conv.word),
                    source + run.source * stride, conv, plan, region, &box, channels, axis + 1,
                )
            cell += run.count


cdef inline Range cells_with_inputs(
    const Phases* along, const StripAxis* layout, Py_ssize_t start, Py_ssize_t segment, Range cells
) noexcept nogil:
    return overlap(
        steps_that_meet(start + segment * along.dilation, 0, layout.step, along.size), cells
    )


cdef Py_ssize_t list_offsets(
    Py_ssize_t* offsets, const Schedule* plan, const Region* region, const Region* held,
    const int* order,
) noexcept nogil:
    """List where a region's steps of k lie in a strip that `held` them, and count them.

    `order` names the four axes of k, the fastest first.
    """
    cdef Py_ssize_t count = 1, tap, segment, cell, distance, first, i, j
    cdef const StripAxis* layout
    cdef Range taps
    cdef int place
    offsets[0] = 0
    for place in range(4):
        layout = &plan.strip[order[place]]
        taps = region.taps[order[place]]
        tap = taps.first + taps.count - 1 - held.taps[order[place]].first
        segment, cell = tap % layout.period, tap // layout.period * layout.shift
        for i in range(taps.count - 1, -1, -1):  # backwards, since the first copy is the original
            distance, first = segment * layout.segment_pitch + cell * layout.pitch, i * count
            for j in range(count):
                offsets[first + j] = offsets[j] + distance
            if segment == 0:
                segment, cell = layout.period, cell - layout.shift
            segment -= 1
        count *= taps.count
    return count
