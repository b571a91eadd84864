# A convolution, as every route sees it.

from fastconv._shared.epilogue cimport Epilogue, no_epilogue
from fastconv._shared.padding cimport ZEROS, PaddingMode
from fastconv._shared.sizes cimport Range, ceil_div
from fastconv._shared.tensor cimport AXES, C, D, H, N, W, Tensor, narrow
from fastconv._shared.word cimport Word

from .phases cimport Phases

ctypedef struct Convolution:
    Tensor x, out
    Tensor weight  # of the first group: its output channels, its input channels, and the kernel
    Py_ssize_t group_stride  # from one group's weights to the next's
    const char* bias  # a word for each output channel, or NULL
    Tensor residual  # it may be `out` itself. Without one, its data is NULL
    const char* bounds  # two words, or NULL
    bint is_unsigned
    Word word
    Py_ssize_t groups, outputs  # channels in each group
    Py_ssize_t inputs  # words of channels in each group
    bint transposed
    PaddingMode padding_mode
    bint high  # the precision allows routes that multiply less
    bint keeps_weights  # they are packed once for many calls
    Phases axes[AXES]  # the batch is an axis with one tap; that of the channels is unused

    # Routes plan from the shapes and from these, and never from strides. A view of an array
    # is then summed in the same order as a copy of it.
    bint interleaved  # the channels of a pixel lie together
    bint converts_x, converts_out  # their dtypes are not the word's
    double unpadded[AXES]  # the share of the products along each axis that read no padding
    bint has_padding
    # A weight is inf or NaN. Forward, it must then meet the padding, and transposed it must not.
    bint non_finite
    double cost_to_beat  # a route that cannot get below this may stop planning


cdef inline Py_ssize_t kernel_size(const Convolution* conv) noexcept nogil:
    return conv.axes[D].kernel * conv.axes[H].kernel * conv.axes[W].kernel


cdef inline Py_ssize_t phase_count(const Convolution* conv) noexcept nogil:
    return conv.axes[D].count * conv.axes[H].count * conv.axes[W].count


cdef inline Py_ssize_t groups_in_a_line(const Convolution* conv) noexcept nogil:
    """The groups whose interleaved inputs fill a cache line, which holds 16 floats."""
    return min(ceil_div(16, conv.inputs), conv.groups)


cdef inline bint must_skip_padding(const Convolution* conv) noexcept nogil:
    return conv.non_finite and conv.transposed and conv.has_padding


cdef inline bint may_skip_padding(const Convolution* conv) noexcept nogil:
    return conv.transposed or (conv.padding_mode == ZEROS and not conv.non_finite)


cdef inline Epilogue last_epilogue(const Convolution* conv) noexcept nogil:
    """What follows the last product of a sum: the clip."""
    cdef Epilogue epilogue = no_epilogue()
    epilogue.bounds, epilogue.is_unsigned = conv.bounds, conv.is_unsigned
    return epilogue


cdef inline Convolution unpaired(const Convolution* conv) noexcept nogil:
    """The same convolution with one value in each word, as a transform needs them."""
    cdef Convolution plain = conv[0]
    plain.word.values, plain.inputs = 1, conv.weight.shape[C]
    return plain


cdef inline Convolution narrowed(const Convolution* conv, const Range* outputs) noexcept nogil:
    """The convolution that makes one box of outputs, of whole groups or within one."""
    cdef Convolution part = conv[0]
    cdef Range channels = outputs[C]
    cdef Py_ssize_t group = channels.first // conv.outputs, group_inputs = conv.weight.shape[C]
    cdef Phases* along
    cdef int axis
    part.groups = max(channels.count // conv.outputs, 1)
    part.outputs = min(channels.count, conv.outputs)
    part.weight.data += group * conv.group_stride
    narrow(&part.weight, N, Range(channels.first % conv.outputs, part.outputs))
    narrow(&part.x, C, Range(group * group_inputs, part.groups * group_inputs))
    narrow(&part.x, N, outputs[N])
    if conv.bias:
        part.bias += channels.first * conv.word.size
    for axis in range(AXES):
        narrow(&part.out, axis, outputs[axis])
        if conv.residual.data:
            narrow(&part.residual, axis, outputs[axis])
        along = &part.axes[axis]
        along.out_size = outputs[axis].count
        if axis >= D and conv.transposed:
            along.first_output -= outputs[axis].first
        elif axis >= D:
            along.first_input += outputs[axis].first * along.in_stride
    part.axes[N].size = outputs[N].count
    return part
