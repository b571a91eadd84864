# Along one axis, every convolution is a sum of dense filters, called *pieces*:
#
#     a long kernel    is cut into pieces of a few taps
#     a stride         deals the taps out to pieces, which read every s-th input
#     a dilation       makes a tile of every d-th position, so d tiles interleave
#
# Pieces are transformed apart, and then count as more input channels.

from fastconv._shared.tensor cimport AXES

from .convolution cimport Convolution
from .phases cimport Phases
from .toom_cook cimport ToomCook

cdef enum:
    KC = 128  # short, since the transforms magnify the error of a sum

# How some phases' taps are cut along one axis.
ctypedef struct Pieces:
    const ToomCook* filtering
    Py_ssize_t classes  # neighbouring taps of a piece lie so many apart in the kernel
    Py_ssize_t count  # in all classes
    Py_ssize_t spacing  # and neighbouring outputs of a tile so many positions

ctypedef struct WinogradPlan:
    Pieces pieces[AXES][2]  # for the phases with all taps, and for those with one fewer
    Py_ssize_t spans[AXES]  # the outputs of a set of interleaved tiles, in all phases
    Py_ssize_t sets[AXES]  # of those
    Py_ssize_t blocks[AXES]  # among which the sets are shared out
    Py_ssize_t nr, channels  # output channels in a panel, and in a task
    Py_ssize_t tiles, points, k  # the most in one product
    Py_ssize_t panel_words  # of transformed weights, for all phases
    double cost

cdef WinogradPlan cheapest_plan(const Convolution* conv) noexcept nogil


cdef inline const Pieces* pieces_of(
    const Convolution* conv, const WinogradPlan* plan, int axis, Py_ssize_t phase
) noexcept nogil:
    return &plan.pieces[axis][phase >= conv.axes[axis].full]


cdef inline Py_ssize_t first_tap(const Pieces* pieces, Py_ssize_t piece) noexcept nogil:
    return piece % pieces.classes + piece // pieces.classes * pieces.filtering.taps * pieces.classes


cdef inline Py_ssize_t tiles_in(const Pieces* pieces, Py_ssize_t positions) noexcept nogil:
    cdef Py_ssize_t span = pieces.filtering.outputs * pieces.spacing
    return positions // span * pieces.spacing + min(positions % span, pieces.spacing)


cdef inline Py_ssize_t padded_taps(const Phases* along, const Pieces* pieces) noexcept nogil:
    """The taps that whole pieces cover. A phase with fewer taps starts at the second."""
    cdef Py_ssize_t taps = pieces[0].count * pieces[0].filtering.taps
    if along.count == along.full:
        return taps
    return max(taps, 1 + pieces[1].count * pieces[1].filtering.taps)
