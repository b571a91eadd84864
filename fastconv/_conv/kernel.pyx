"""The entry to convolution: it simplifies the axes, chooses a route, and runs it."""

from libc.stdint cimport uint8_t

from fastconv._shared.box cimport Box, add_axis, clear
from fastconv._shared.convert cimport read_words
from fastconv._shared.gemm cimport word_of
from fastconv._shared.handover cimport tensor_of, window_of
from fastconv._shared.scratch cimport Scratch
from fastconv._shared.tensor cimport AXES, C, Tensor
from fastconv._shared.window cimport Window
from fastconv._shared.word cimport Word

from .convolution cimport Convolution
from .route cimport Route
from .simplify cimport describe_axes, fold_lone_inputs, simplify_axes, split_groups
from .sums cimport fill_with_bias

from fastconv._conv.channel_lanes import ChannelLanes
from fastconv._conv.depthwise_channels import DepthwiseChannels
from fastconv._conv.depthwise_planes import DepthwisePlanes
from fastconv._conv.pixel_lanes import PixelLanes

cdef tuple routes = (PixelLanes(), ChannelLanes(), DepthwisePlanes(), DepthwiseChannels())
cdef double MULTIPLY_ADDS_A_NANOSECOND = 4

ROUTES = routes


def convolve(
    const uint8_t[:, :, :, :, :] x, const uint8_t[:, :, :, :, :] weight,
    const uint8_t[:, :, :, :, :] bias, uint8_t[:, :, :, :, :] out,
    (int, int, int, int) types, int bias_type, int out_type, tuple windows, Py_ssize_t groups,
    bint transposed, dict kept,
):
    """Convolve `x` into `out`, which is not empty.

    `types` holds the codes of `x`, the weight and the sums, and the values in a word.
    `bias` may be None. `kept` holds this weight's packed forms from earlier calls, or is None.
    """
    cdef Convolution conv
    conv.x, conv.weight = tensor_of(x, types[0]), tensor_of(weight, types[1])
    conv.out, conv.word = tensor_of(out, out_type), word_of(types[2], types[3])
    conv.groups, conv.transposed, conv.non_finite = groups, transposed, False
    conv.bias = NULL
    split_groups(&conv)
    cdef Window moves[AXES]
    cdef int axis
    for axis in range(AXES):
        moves[axis] = Window(x.shape[axis], x.shape[axis], 1, 1, 1, 0, 0)
        if axis >= AXES - len(windows):
            moves[axis] = window_of(windows[axis - AXES + len(windows)])
    cdef Py_ssize_t folded = fold_lone_inputs(&conv, moves)
    simplify_axes(&conv, moves)

    cdef Scratch bias_words
    if bias is not None:
        bias_words = as_words(tensor_of(bias, bias_type), folded, conv.word)
        conv.bias = bias_words.start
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


cdef Scratch as_words(Tensor bias, Py_ssize_t repeats, Word word):
    cdef Scratch words = Scratch.__new__(Scratch)
    cdef Box box
    words.reserve(bias.shape[C] * repeats * word.size)
    words.allocate(1)
    clear(&box)
    add_axis(&box, bias.shape[C], bias.strides[C], repeats)
    add_axis(&box, repeats, 0, 1)
    read_words(words.start, word, bias.data, bias.format, &box)
    return words
