"""Packing a convolution's weights in the order in which a route reads them."""

cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memset

from fastconv._core cimport dtypes
from fastconv._shared.box cimport Axis, Box, add_axis, clear
from fastconv._shared.pack cimport all_finite, pack_box
from fastconv._shared.sizes cimport clamp, take_block
from fastconv._shared.tasks cimport run_tasks
from fastconv._shared.tensor cimport AXES, C, N, Format, Tensor, narrow
from fastconv._shared.word cimport Word, skip

from .phases cimport Phases, like_phases

cdef enum:
    TASK_WORDS = 1 << 15
    STAGE_WORDS = 4096  # of 8 bytes


@cython.final
cdef class PackedWeights:
    pass


cdef PackedWeights packed_weights(
    const Convolution* conv, WeightLayout layout, Team team, dict kept
):
    """Pack all weights, unless `kept` has them in this form."""
    cdef PackedWeights packed
    cdef int axis
    if kept is not None:
        key = (
            <int>conv.word.code, conv.word.values, layout.channels, layout.joined, layout.repeats,
            layout.width, layout.taps_first, conv.groups,
        )
        for axis in range(D, AXES):
            key += conv.axes[axis].period, conv.weight.strides[axis]
        packed = kept.get(key)
        if packed is not None:
            return packed

    cdef Py_ssize_t pitch = group_pitch(conv, layout)
    packed = PackedWeights.__new__(PackedWeights)
    packed.conv, packed.layout, packed.finite = conv, layout, True
    packed.block_groups = clamp(TASK_WORDS // pitch, 1, conv.groups)
    packed.block_channels = max(TASK_WORDS // panel_pitch(conv, layout), 1) * layout.channels
    packed.memory = Scratch.__new__(Scratch)
    packed.memory.reserve(conv.groups * pitch * conv.word.size)
    packed.memory.allocate(1)
    run_tasks(
        team, pack_block, <void*>packed,
        ceil_div(conv.groups, packed.block_groups) * ceil_div(conv.outputs, packed.block_channels),
    )
    packed.memory.check_fences()
    return packed if kept is None else kept.setdefault(key, packed)


cdef void pack_block(void* packed, Py_ssize_t task, int thread) noexcept nogil:
    cdef const Convolution* conv = (<PackedWeights>packed).conv
    cdef WeightLayout layout = (<PackedWeights>packed).layout
    cdef Range channels = take_block(
        &task, Range(0, conv.outputs), (<PackedWeights>packed).block_channels
    )
    cdef Range groups = take_block(
        &task, Range(0, conv.groups), (<PackedWeights>packed).block_groups
    )
    cdef Py_ssize_t first = groups.first * group_pitch(conv, layout)
    first += channels.first // layout.channels * panel_pitch(conv, layout)
    cdef char* words = skip((<PackedWeights>packed).memory.start, first, conv.word)
    if not pack_panels(words, conv, layout, groups, channels):
        (<PackedWeights>packed).finite = False


cdef bint pack_panels(
    char* words, const Convolution* conv, WeightLayout layout, Range groups, Range channels
) noexcept nogil:
    """Pack some channels of one group, or whole groups. Return whether all weights are finite."""
    cdef Py_ssize_t pitch = panel_pitch(conv, layout)
    cdef Py_ssize_t panels = ceil_div(channels.count, layout.channels)
    cdef Py_ssize_t count = groups.count * panels * pitch, panel, first
    cdef Tensor source = conv.weight, part
    cdef Box outer
    narrow(&source, N, channels)
    source.data += groups.first * conv.group_stride
    cdef Py_ssize_t columns = channels.count * layout.joined * layout.repeats
    if layout.width == 1 or columns != panels * layout.width:
        memset(words, 0, count * conv.word.size)  # the gaps
    clear(&outer)
    add_axis(&outer, groups.count, conv.group_stride, panels * pitch)
    if layout.width == 1:
        add_axis(&outer, channels.count, source.strides[N], pitch)
        source.shape[N] = 1
        place_weights(words, conv, layout, conv.word, &source, outer)
    for panel in range(panels if layout.width > 1 else 0):
        part, first = source, panel * layout.channels
        narrow(&part, N, Range(first, min(layout.channels, channels.count - first)))
        if groups.count == 1 and kernel_size(conv) > 1:
            place_through_stage(skip(words, panel * pitch, conv.word), conv, layout, &part)
        else:
            place_weights(
                skip(words, panel * pitch, conv.word), conv, layout, conv.word, &part, outer
            )
    return conv.word.code > dtypes.DOUBLE or all_finite(words, conv.word, count)


cdef void place_through_stage(
    char* words, const Convolution* conv, WeightLayout layout, const Tensor* source
) noexcept nogil:
    """Transpose a few input channels at a time, with their taps as they lie, then sort the rows.

    A transposition needs long runs of the source, which sorting the taps would break up.
    """
    cdef int64_t stage[STAGE_WORDS]
    cdef Word word = conv.word, staged_word = conv.word
    cdef Py_ssize_t inputs = sizeof(stage) // (kernel_size(conv) * source.shape[N] * word.size)
    cdef Py_ssize_t first, values, pitch
    cdef Tensor staged = source[0]
    cdef Box box, no_axes
    cdef int axis
    clear(&no_axes)
    if inputs == 0:
        place_weights(words, conv, layout, word, source, no_axes)
        return
    staged.data, staged.format = <char*>stage, Format(word.code, word.size, False, True)
    staged.strides[N], staged_word.values = word.size, 1
    for first from 0 <= first < conv.inputs by inputs:
        clear(&box)
        add_axis(&box, source.shape[N], source.strides[N], 1)
        pitch = source.shape[N]
        for axis in range(W, C, -1):
            add_axis(&box, source.shape[axis], source.strides[axis], pitch)
            staged.strides[axis] = pitch * word.size
            pitch *= source.shape[axis]
        staged.shape[C], staged.strides[C] = min(inputs, conv.inputs - first), pitch * word.size
        values = min(inputs * word.values, source.shape[C] - first * word.values)
        pack_box(
            staged.data, word, source.data + first * word.values * source.strides[C], source.format,
            False, box, Axis(values, source.strides[C], pitch),
        )
        place_weights(
            skip(words, first * layout.width, word), conv, layout, staged_word, &staged, no_axes
        )


cdef void place_weights(
    char* words, const Convolution* conv, WeightLayout layout, Word word, const Tensor* source,
    Box outer,
) noexcept nogil:
    """Fill one panel for each element of `outer`, with one box for each set of like phases."""
    cdef Range phases[AXES]
    cdef int kinds, axis
    cdef const Phases* along
    add_axis(&outer, source.shape[N], source.strides[N], 1)
    add_axis(&outer, layout.joined, source.strides[W], source.shape[N])
    add_axis(&outer, layout.repeats, 0, source.shape[N])
    for kinds in range(8):  # a bit for each axis: the phases with all taps, or the others
        for axis in range(D, AXES):
            along = &conv.axes[axis]
            phases[axis] = like_phases(along, along.full * (kinds >> (axis - D) & 1), along.count)
        if phases[D].count and phases[H].count and phases[W].count:
            place_like_phases(words, conv, layout, word, source, outer, phases)


cdef void place_like_phases(
    char* words, const Convolution* conv, WeightLayout layout, Word word, const Tensor* source,
    Box box, const Range* phases,
) noexcept nogil:
    cdef Py_ssize_t phase_pitches[AXES]
    cdef Py_ssize_t pitch = layout.width * (conv.inputs if layout.taps_first else 1)
    cdef Py_ssize_t taps, stride, joined
    cdef const char* first = source.data
    cdef int axis
    words = skip(words, place_phases(conv, layout, phases, phase_pitches), word)
    for axis in range(W, C, -1):
        taps, stride = taps_of(&conv.axes[axis], phases[axis].first).count, source.strides[axis]
        joined = layout.joined if axis == W else 1
        add_axis(&box, phases[axis].count // joined, stride * joined, phase_pitches[axis])
        first += phases[axis].first * stride
        if conv.transposed and taps > 1:  # later elements of its kernel read earlier inputs
            stride *= -conv.axes[axis].period
            first -= (taps - 1) * stride
        add_axis(&box, taps, stride, pitch)
        pitch *= taps
    pack_box(
        words, word, first, source.format, False, box,
        Axis(source.shape[C], source.strides[C], layout.width if layout.taps_first else pitch),
    )
