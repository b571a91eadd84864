cimport cython

from fastconv._shared.scratch cimport Scratch
from fastconv._shared.sizes cimport Range, ceil_div, spaced
from fastconv._shared.tasks cimport Team
from fastconv._shared.tensor cimport D, H, W

from .convolution cimport Convolution, kernel_size
from .phases cimport taps_before, taps_of

# Packed weights are [group][panel][phase][k][column]. With one column, a panel is a row of A.
ctypedef struct WeightLayout:
    Py_ssize_t channels  # output channels in a panel
    Py_ssize_t joined  # phases along W whose channels lie side by side in it
    Py_ssize_t repeats  # or the times that the channels are repeated
    Py_ssize_t width  # its columns: all of those, rounded up to whole vectors
    bint taps_first  # k runs over [taps][inputs], and not over [inputs][taps]


@cython.final
cdef class PackedWeights:
    cdef const Convolution* conv  # only while they are being packed
    cdef WeightLayout layout
    cdef Py_ssize_t block_groups, block_channels
    cdef Scratch memory
    cdef bint finite


cdef PackedWeights packed_weights(
    const Convolution* conv, WeightLayout layout, Team team, dict kept
)
cdef bint pack_panels(
    char* words, const Convolution* conv, WeightLayout layout, Range groups, Range channels
) noexcept nogil


cdef inline Py_ssize_t panel_pitch(const Convolution* conv, WeightLayout layout) noexcept nogil:
    cdef Py_ssize_t words = conv.inputs * kernel_size(conv) // layout.joined * layout.width
    return spaced(words) if layout.width == 1 else words


cdef inline Py_ssize_t group_pitch(const Convolution* conv, WeightLayout layout) noexcept nogil:
    return ceil_div(conv.outputs, layout.channels) * panel_pitch(conv, layout)


cdef inline Py_ssize_t place_phases(
    const Convolution* conv, WeightLayout layout, const Range* phases, Py_ssize_t* pitches
) noexcept nogil:
    """Return where some like phases start in a panel, and set the pitch between them on each axis.

    Along W, that is the pitch between sets of joined phases.
    """
    cdef Py_ssize_t outer = conv.inputs * layout.width, inner = kernel_size(conv), start = 0, taps
    cdef int axis
    for axis in range(D, W + 1):
        inner //= conv.axes[axis].kernel
        taps = taps_of(&conv.axes[axis], phases[axis].first).count
        start += taps_before(&conv.axes[axis], phases[axis].first) * outer * inner
        outer *= taps
        pitches[axis] = outer if axis == W else outer * inner // layout.joined
    return start // layout.joined
