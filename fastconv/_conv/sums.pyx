"""Writing a block of sums to the output, which interleaves the phases and crops the padding."""

from libc.stdint cimport int64_t

from fastconv._shared.box cimport Box, add_axis, clear
from fastconv._shared.convert cimport write_words
from fastconv._shared.sizes cimport Range, overlap
from fastconv._shared.tensor cimport AXES, C, D, N, W
from fastconv._shared.word cimport skip

from .phases cimport Phases, steps_that_meet


cdef void write_sums(
    const char* sums, const Convolution* conv, const Schedule* plan, const Region* block
) noexcept nogil:
    cdef const Py_ssize_t* strides = &conv.out.strides[0]
    cdef Py_ssize_t channel = block.groups.first * conv.outputs + block.positions[C].first
    cdef char* target = conv.out.data + block.positions[N].first * strides[N] + channel * strides[C]
    cdef Box box
    clear(&box)
    add_axis(&box, block.positions[N].count, strides[N], plan.sums_pitches[N])
    add_axis(&box, block.groups.count, conv.outputs * strides[C], plan.sums_group_pitch)
    add_axis(&box, block.positions[C].count, strides[C], plan.sums_pitches[C])
    write_axes(sums, target, conv, plan, block, &box, D)


cdef void write_axes(
    const char* sums, char* target, const Convolution* conv, const Schedule* plan,
    const Region* block, Box* outer, int axis,
) noexcept nogil:
    """Add the axes from `axis` on to a box. Only the first and last positions can lack phases."""
    if axis > W:
        write_words(sums, conv.word, target, conv.out.format, outer)
        return
    cdef const Phases* along = &conv.axes[axis]
    cdef Py_ssize_t positions = block.positions[axis].count, phases = block.phases[axis].count
    cdef Py_ssize_t pitch = plan.sums_pitches[axis], phase_pitch = plan.phase_pitches[axis]
    cdef Py_ssize_t stride = conv.out.strides[axis], done = 0, count, first
    cdef Py_ssize_t start = block.positions[axis].first * along.out_stride + along.first_output
    cdef Range kept
    cdef Box box
    start += block.phases[axis].first * along.phase_gap
    if phases == along.out_stride and pitch == phases * phase_pitch:  # the sums lie as outputs do
        positions, phases = 1, positions * phases
    while done < positions:
        first, count = start + done * along.out_stride, 1
        kept = overlap(steps_that_meet(first, 0, 1, along.out_size), Range(0, phases))
        if kept.count == phases:
            count = min(positions - done, (along.out_size - first - phases) // along.out_stride + 1)
        if kept.count:
            box = outer[0]
            add_axis(&box, count, along.out_stride * stride, pitch)
            add_axis(&box, kept.count, stride, phase_pitch)
            write_axes(
                skip(sums, done * pitch + kept.first * phase_pitch, conv.word),
                target + (first + kept.first) * stride, conv, plan, block, &box, axis + 1,
            )
        done += count


cdef void fill_with_bias(const Convolution* conv) noexcept nogil:
    """Give every output the value that it has if no tap reaches it."""
    cdef int64_t zero = 0
    cdef const char* words = conv.bias if conv.bias else <const char*>&zero
    cdef Box box
    cdef int axis
    clear(&box)
    for axis in range(AXES):
        add_axis(
            &box, conv.out.shape[axis], conv.out.strides[axis], axis == C and conv.bias != NULL
        )
    write_words(words, conv.word, conv.out.data, conv.out.format, &box)
