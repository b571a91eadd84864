"""The entry to convolution: it simplifies the axes, chooses a route, and runs it."""

from libc.stdint cimport uint8_t

from fastconv._shared.box cimport Box, add_axis, clear
from fastconv._shared.convert cimport read_words
from fastconv._shared.gemm cimport word_of
from fastconv._shared.handover cimport tensor_of, window_of
from fastconv._shared.scratch cimport Scratch
from fastconv._shared.sizes cimport Range, ceil_div, magnitude, overlap
from fastconv._shared.tensor cimport AXES, C, D, H, N, W, Tensor, swap_axes
from fastconv._shared.window cimport Window
from fastconv._shared.word cimport is_word

from .convolution cimport Convolution
from .phases cimport Phases, phases_of, positions_writing, steps_that_meet
from .route cimport Route
from .sums cimport fill_with_bias

from fastconv._conv.channel_lanes import ChannelLanes
from fastconv._conv.depthwise_channels import DepthwiseChannels
from fastconv._conv.depthwise_planes import DepthwisePlanes
from fastconv._conv.pixel_lanes import PixelLanes

cdef enum:
    COUNTED_TAPS = 16  # the padding of a longer kernel is only estimated

cdef tuple routes = (PixelLanes(), ChannelLanes(), DepthwisePlanes(), DepthwiseChannels())
cdef double MULTIPLY_ADDS_A_NANOSECOND = 4

ROUTES = routes


def convolve(
    const uint8_t[:, :, :, :, :] x, const uint8_t[:, :, :, :, :] weight,
    const uint8_t[:, :, :, :, :] bias, uint8_t[:, :, :, :, :] out,
    (int, int, int, int, int) types, int out_type, tuple windows, Py_ssize_t groups,
    bint transposed, dict kept,
):
    """Convolve `x` into `out`, which is not empty.

    `types` holds the codes of the three inputs and of the sums, and the values in a word.
    `bias` may be None. `kept` holds this weight's packed forms from earlier calls, or is None.
    """
    cdef Convolution conv
    conv.x, conv.weight = tensor_of(x, types[0]), tensor_of(weight, types[1])
    conv.out, conv.word = tensor_of(out, out_type), word_of(types[3], types[4])
    conv.groups, conv.transposed, conv.non_finite = groups, transposed, False
    conv.bias = NULL
    cdef Scratch bias_words
    if bias is not None:
        bias_words = as_words(tensor_of(bias, types[2]), &conv)
        conv.bias = bias_words.start

    split_groups(&conv)
    cdef Window moves[AXES]
    cdef int axis
    for axis in range(AXES):
        moves[axis] = Window(x.shape[axis], x.shape[axis], 1, 1, 1, 0, 0)
        if axis >= AXES - len(windows):
            moves[axis] = window_of(windows[axis - AXES + len(windows)])
    simplify_axes(&conv, moves)
    if describe_axes(&conv, moves) or conv.inputs == 0:
        with nogil:
            fill_with_bias(&conv)
    if conv.inputs and not (transposed and conv.x.data == NULL) and not run_cheapest(&conv, kept):
        conv.non_finite = True
        run_cheapest(&conv, kept)


cdef int run_cheapest(const Convolution* conv, dict kept) except -1:
    cdef Route route, best = None
    cdef double cost, least = 0
    for route in routes:
        if route.applies(conv):
            cost = route.cost(conv)
            if best is None or (cost < least if route.forced == best.forced else route.forced):
                best, least = route, cost
    best.runs += 1
    return best.run(conv, least / MULTIPLY_ADDS_A_NANOSECOND, kept)


cdef Scratch as_words(Tensor bias, const Convolution* conv):
    cdef Scratch words = Scratch.__new__(Scratch)
    cdef Box box
    words.reserve(bias.shape[C] * conv.word.size)
    words.allocate(1)
    clear(&box)
    add_axis(&box, bias.shape[C], bias.strides[C], 1)
    read_words(words.start, conv.word, bias.data, bias.format, &box)
    return words


cdef void split_groups(Convolution* conv) noexcept:
    """Narrow the weight to its first group, with output channels first."""
    conv.weight.shape[N] //= conv.groups
    conv.group_stride = conv.weight.shape[N] * conv.weight.strides[N]
    if conv.transposed:
        swap_axes(&conv.weight, N, C)
    conv.outputs = conv.weight.shape[N]
    conv.inputs = ceil_div(conv.weight.shape[C], conv.word.values)
    conv.converts_x = not is_word(conv.x.format, conv.word)
    conv.converts_out = not is_word(conv.out.format, conv.word)


cdef inline bint is_pointwise(Window window) noexcept:
    cdef bint unpadded = window.begin == 0 and window.size == window.out_size
    return unpadded and window.kernel == window.stride == 1


cdef void simplify_axes(Convolution* conv, Window* windows) noexcept:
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
                swap_axes(&conv.weight, axis, axis + 1)
                windows[axis], windows[axis + 1] = windows[axis + 1], windows[axis]
    for axis in range(H, C, -1):
        if (is_pointwise(windows[axis]) and is_pointwise(windows[W])
                and continues(&conv.x, axis) and continues(&conv.out, axis)):
            windows[W].size = windows[W].out_size = windows[W].size * windows[axis].size
            conv.x.shape[W] = conv.out.shape[W] = windows[W].size
            conv.x.shape[axis] = conv.out.shape[axis] = 1
            windows[axis].size = windows[axis].out_size = 1

    # With one channel in the input, it is the output that tells the order.
    cdef const Tensor* tensor = &conv.x if conv.x.strides[C] else &conv.out
    conv.interleaved = tensor.strides[C] != 0
    for axis in range(D, AXES):
        conv.interleaved &= not 0 < magnitude(tensor.strides[axis]) < magnitude(tensor.strides[C])


cdef inline bint continues(const Tensor* tensor, int axis) noexcept:
    return tensor.strides[axis] == tensor.shape[W] * tensor.strides[W]


cdef bint describe_axes(Convolution* conv, const Window* windows) noexcept:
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


cdef double unpadded_share(Window window, const Phases* along, bint transposed) noexcept:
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
