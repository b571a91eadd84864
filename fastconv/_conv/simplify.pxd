# Bringing a convolution into the form that the routes plan from.

from fastconv._shared.sizes cimport Range, ceil_div, magnitude, overlap
from fastconv._shared.tensor cimport AXES, C, D, H, N, W, Tensor, swap_axes
from fastconv._shared.window cimport Window
from fastconv._shared.word cimport is_word

from .convolution cimport Convolution
from .phases cimport Phases, phases_of, positions_writing, steps_that_meet

cdef enum:
    COUNTED_TAPS = 16  # the padding of a longer kernel is estimated from so many taps


cdef inline void split_groups(Convolution* conv) noexcept:
    """Narrow the weight to its first group, with output channels first. A bare one serves all."""
    conv.weight.shape[N] = ceil_div(conv.weight.shape[N], conv.groups)
    conv.group_stride = conv.weight.shape[N] * conv.weight.strides[N]
    if conv.transposed:
        swap_axes(&conv.weight, N, C)
    conv.outputs = conv.weight.shape[N]
    conv.inputs = ceil_div(conv.weight.shape[C], conv.word.values)
    conv.converts_x = not is_word(conv.x.format, conv.word)
    conv.converts_out = not is_word(conv.out.format, conv.word)


cdef inline Py_ssize_t fold_lone_inputs(Convolution* conv, Window* windows) noexcept:
    """A transposed convolution of one pixel is a matrix product: count each tap as a channel.

    That needs planar weights and outputs. Return how many channels each has become.
    """
    cdef Py_ssize_t taps = 1, weight_size = conv.weight.format.size, out_size = conv.out.format.size
    cdef Window window
    cdef int axis
    if conv.residual.data:
        return 1
    for axis in range(W, C, -1):
        window = windows[axis]
        if not (conv.transposed and window.size == window.dilation == 1 and window.begin == 0):
            return 1
        if window.out_size != window.kernel or window.kernel > 1 and (
            conv.weight.strides[axis] != taps * weight_size
            or conv.out.strides[axis] != taps * out_size
        ):
            return 1
        taps *= window.kernel
    if conv.outputs > 1 and conv.weight.strides[N] != taps * weight_size:
        return 1
    if conv.out.shape[C] > 1 and conv.out.strides[C] != taps * out_size:
        return 1
    for axis in range(D, AXES):
        windows[axis] = Window(1, 1, 1, 1, 1, 0, 0)
        conv.weight.shape[axis] = conv.out.shape[axis] = 1
        conv.weight.strides[axis] = conv.out.strides[axis] = 0
    conv.outputs = conv.weight.shape[N] = conv.outputs * taps
    conv.out.shape[C] *= taps
    conv.weight.strides[N], conv.out.strides[C] = weight_size, out_size
    return taps


cdef inline bint is_pointwise(Window window) noexcept:
    cdef bint unpadded = window.begin == 0 and window.size == window.out_size
    return unpadded and window.kernel == window.stride == 1


cdef inline void simplify_axes(Convolution* conv, Window* windows) noexcept:
    """Put the spatial axes in the order of memory, and make rows as long as they can be."""
    cdef const Py_ssize_t* strides = &conv.x.strides[0]
    cdef Window* window
    cdef int axis, _round
    for axis in range(D, AXES):
        window = &windows[axis]
        if window.kernel == 1:
            window.dilation = 1
        if not conv.transposed and window.out_size == 1:
            window.stride = 1
        if conv.transposed and window.size == window.dilation == 1:
            window.stride = window.kernel  # each tap is then a phase, and none reads padding
    for _round in range(3):
        for axis in range(H, C, -1):
            window = &windows[axis + 1]
            if (is_pointwise(window[0]) and window.size == 1
                    or 0 < magnitude(strides[axis]) < magnitude(strides[axis + 1])):
                swap_axes(&conv.x, axis, axis + 1)
                swap_axes(&conv.out, axis, axis + 1)
                swap_axes(&conv.residual, axis, axis + 1)
                swap_axes(&conv.weight, axis, axis + 1)
                windows[axis], windows[axis + 1] = windows[axis + 1], windows[axis]
    for axis in range(H, C, -1):
        if (is_pointwise(windows[axis]) and is_pointwise(windows[W]) and continues(&conv.x, axis)
                and continues(&conv.out, axis) and continues(&conv.residual, axis)):
            windows[W].size = windows[W].out_size = windows[W].size * windows[axis].size
            conv.x.shape[W] = conv.out.shape[W] = conv.residual.shape[W] = windows[W].size
            conv.x.shape[axis] = conv.out.shape[axis] = conv.residual.shape[axis] = 1
            windows[axis].size = windows[axis].out_size = 1

    # With one channel in the input, it is the output that tells the order.
    cdef const Tensor* tensor = &conv.x if conv.x.strides[C] else &conv.out
    conv.interleaved = tensor.strides[C] != 0
    for axis in range(D, AXES):
        conv.interleaved &= not 0 < magnitude(tensor.strides[axis]) < magnitude(tensor.strides[C])


cdef inline bint continues(const Tensor* tensor, int axis) noexcept:
    return tensor.strides[axis] == tensor.shape[W] * tensor.strides[W]


cdef inline bint describe_axes(Convolution* conv, const Window* windows) noexcept:
    """Split each axis into phases. Return whether some outputs belong to none."""
    cdef bint has_gaps = conv.transposed and conv.x.data == NULL
    cdef const Phases* along
    cdef Range positions
    cdef int axis
    conv.has_padding = False
    for axis in range(AXES):
        conv.axes[axis] = phases_of(windows[axis], conv.transposed)
        along = &conv.axes[axis]
        has_gaps |= along.count < along.out_stride
        positions = positions_writing(along, Range(0, along.count))
        conv.unpadded[axis] = 1
        if positions.first * along.in_stride + along.first_input < 0 or along.size <= (
            (positions.first + positions.count - 1) * along.in_stride + along.first_input
            + (along.taps - 1) * along.dilation
        ):
            conv.has_padding = True
            conv.unpadded[axis] = unpadded_share(windows[axis], along, conv.transposed)
    return has_gaps


cdef inline double unpadded_share(Window window, const Phases* along, bint transposed) noexcept:
    """The share of an axis's products that read the input, and not its padding."""
    cdef Py_ssize_t few = window.size if transposed else window.out_size
    cdef Py_ssize_t many = window.out_size if transposed else window.size
    cdef Py_ssize_t step = ceil_div(window.kernel, COUNTED_TAPS), tap, counted = 0
    cdef double products = 0
    for tap from step // 2 <= tap < window.kernel by step:
        products += overlap(
            steps_that_meet(tap * window.dilation - window.begin, 0, window.stride, many),
            Range(0, few),
        ).count
        counted += 1
    return min(products * along.out_stride / (<double>counted * window.out_size), 1)
