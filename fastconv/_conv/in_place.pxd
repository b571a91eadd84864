# Using the arrays themselves as the strip, the sums and the packed weights, where they lie well.

from fastconv._shared.tensor cimport AXES, C, D, N, W, Tensor
from fastconv._shared.word cimport is_word

from .convolution cimport Convolution, kernel_size
from .phases cimport Phases
from .schedule cimport Region, Schedule, StripAxis


cdef inline bint holds_words(const Convolution* conv, const Tensor* tensor) noexcept nogil:
    return tensor.format.native and is_word(tensor.format, conv.word)


cdef inline void settle_in_place(const Convolution* conv, Schedule* plan) noexcept nogil:
    """Give the strip and the sums the arrays' strides, if those suit the route."""
    cdef Py_ssize_t size = conv.word.size, pitch
    cdef const Py_ssize_t* strides = &conv.out.strides[0]
    cdef int axis, lanes_axis = W if plan.planar_sums else C
    plan.reads_in_place &= holds_words(conv, &conv.x)
    if plan.reads_in_place:
        for axis in range(AXES):
            pitch = conv.x.strides[axis] // size
            plan.strip[axis] = StripAxis(1, 0, 1, 1, 1, 1, 0, pitch)
            if axis >= D:
                plan.strip[axis].spacing = conv.axes[axis].in_stride
                plan.strip[axis].shift = conv.axes[axis].dilation
        plan.strip_group_pitch = conv.inputs * plan.strip[C].pitch

    plan.sums_in_place &= holds_words(conv, &conv.out) and (
        strides[lanes_axis] == size or conv.out.shape[lanes_axis] == 1
    )
    if conv.residual.data:  # the tile finds it at a fixed distance from its sums
        plan.sums_in_place &= holds_words(conv, &conv.residual)
        for axis in range(AXES):
            plan.sums_in_place &= conv.residual.strides[axis] == strides[axis]
    if not plan.planar_sums and (plan.joined[W] > 1 or plan.pixels_in_lanes):
        plan.sums_in_place &= strides[W] == conv.outputs * size  # vectors run on to the next pixel
    if plan.sums_in_place:
        for axis in range(AXES):
            plan.sums_pitches[axis] = strides[axis] // size
            if axis >= D:
                plan.phase_pitches[axis] = plan.sums_pitches[axis] * conv.axes[axis].phase_gap
                plan.sums_pitches[axis] *= conv.axes[axis].out_stride
        plan.sums_group_pitch = conv.outputs * plan.sums_pitches[C]


cdef inline const char* input_address(const Convolution* conv, const Region* region) noexcept nogil:
    """Where a region's first tap reads at its first position. That may be in the padding."""
    cdef Py_ssize_t offset = region.positions[N].first * conv.x.strides[N]
    cdef const Phases* along
    cdef int axis
    offset += (region.groups.first * conv.inputs + region.taps[C].first) * conv.x.strides[C]
    for axis in range(D, AXES):
        along = &conv.axes[axis]
        offset += conv.x.strides[axis] * (
            region.positions[axis].first * along.in_stride + along.first_input
            + region.taps[axis].first * along.dilation
        )
    return conv.x.data + offset


cdef inline char* first_output(const Convolution* conv, const Region* region) noexcept nogil:
    """Where a region's first phase writes at its first position. That may be cropped."""
    cdef Py_ssize_t offset = region.positions[N].first * conv.out.strides[N]
    cdef const Phases* along
    cdef int axis
    offset += (region.groups.first * conv.outputs + region.positions[C].first) * conv.out.strides[C]
    for axis in range(D, AXES):
        along = &conv.axes[axis]
        offset += conv.out.strides[axis] * (
            region.positions[axis].first * along.out_stride + along.first_output
            + region.phases[axis].first * along.phase_gap
        )
    return conv.out.data + offset


cdef inline bint weights_lie_as_rows(const Convolution* conv) noexcept nogil:
    """Whether each output channel's weights are words in the order [inputs][taps]."""
    cdef Py_ssize_t stride = conv.word.size
    cdef int axis
    for axis in range(W, N, -1):
        if conv.weight.shape[axis] > 1 and conv.weight.strides[axis] != stride:
            return False
        stride *= conv.weight.shape[axis]
    return holds_words(conv, &conv.weight) and not conv.transposed


cdef inline bint weights_lie_as_columns(const Convolution* conv) noexcept nogil:
    """Whether the weights are a matrix of words whose rows are whole vectors of output channels.

    Only packing finds a non-finite weight, which matters where there is padding.
    """
    cdef const Tensor* weight = &conv.weight
    return (
        holds_words(conv, weight) and kernel_size(conv) == 1 and not conv.has_padding
        and conv.outputs % conv.word.lanes == 0 and weight.strides[N] == conv.word.size
        and weight.strides[C] >= conv.outputs * conv.word.size
    )
