"""The entry to convolution: it simplifies the axes, and runs the cheapest route."""

from libc.stdint cimport uint8_t

from fastconv._shared.box cimport Box, add_axis, clear
from fastconv._shared.convert cimport read_words
from fastconv._shared.gemm cimport word_of
from fastconv._shared.handover cimport tensor_of, window_of
from fastconv._shared.padding cimport PaddingMode
from fastconv._shared.scratch cimport Scratch
from fastconv._shared.tensor cimport AXES, C, Tensor
from fastconv._shared.window cimport Window
from fastconv._shared.word cimport Word

from .choice cimport run_cheapest
from .convolution cimport Convolution
from .simplify cimport describe_axes, fold_lone_inputs, simplify_axes, split_groups
from .sums cimport fill_with_bias

from fastconv._conv.choice import DIRECT_ROUTES
from fastconv._conv.fft import Fft
from fastconv._conv.winograd import Winograd

cdef tuple direct_routes = DIRECT_ROUTES
cdef tuple all_routes = (*DIRECT_ROUTES, Winograd(), Fft())

ROUTES = all_routes


def convolve(
    const uint8_t[:, :, :, :, :] x, const uint8_t[:, :, :, :, :] weight,
    const uint8_t[:, :, :, :, :] bias, const uint8_t[:, :, :, :, :] residual,
    uint8_t[:, :, :, :, :] out, (int, int, int, int, bint) types, (int, int, int) other_types,
    const uint8_t[::1] bounds, tuple windows, (Py_ssize_t, bint, int, bint) options, dict kept,
):
    """Convolve `x` into `out`, which is not empty. `bias`, `residual` and `bounds` may be None.

    `types` holds the codes of `x`, the weight and the words, the values in a word, and whether sums
    are unsigned. `other_types` holds the codes of the bias, the residual and `out`. `options` holds
    the groups, whether it is transposed, the padding mode, and whether the precision is "high".
    `kept` holds this weight's packed forms from earlier calls, or is None.
    """
    cdef Convolution conv
    conv.x, conv.weight = tensor_of(x, types[0]), tensor_of(weight, types[1])
    conv.out = conv.residual = tensor_of(out, other_types[2])
    conv.word, conv.is_unsigned = word_of(types[2], types[3]), types[4]
    conv.groups, conv.transposed = options[0], options[1]
    conv.padding_mode, conv.high = <PaddingMode>options[2], options[3]
    conv.keeps_weights, conv.non_finite = kept is not None, False
    conv.bias = conv.bounds = conv.residual.data = <char*>NULL
    if residual is not None:
        conv.residual = tensor_of(residual, other_types[1])
    if bounds is not None:
        conv.bounds = <const char*>&bounds[0]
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
        bias_words = as_words(tensor_of(bias, other_types[0]), folded, conv.word)
        conv.bias = bias_words.start
    if describe_axes(&conv, moves) or conv.inputs == 0:
        with nogil:
            fill_with_bias(&conv)
    if conv.inputs and not (conv.transposed and conv.x.data == NULL):
        run_cheapest(all_routes if conv.high else direct_routes, conv, kept)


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
