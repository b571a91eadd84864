# One axis of a convolution, split into dense convolutions called phases.
#
# A transposed convolution of stride s has up to s phases. Each makes every s-th output from the few
# taps that reach it, so nothing is zero-stuffed or scattered. A forward convolution is one phase
# with every tap. At *position* q, in phase p:
#
#     tap i reads input   q * in_stride + first_input + i * dilation
#     the sum is output   q * out_stride + first_output + p * phase_gap

from fastconv._shared.sizes cimport Range, ceil_div, floor_div, gcd
from fastconv._shared.window cimport Window

cdef enum:
    FEW_PHASES = 8

ctypedef struct Phases:
    Py_ssize_t size, out_size, kernel
    Py_ssize_t count  # any further ones have no tap
    Py_ssize_t period  # elements of the kernel that lie this far apart share a phase
    Py_ssize_t taps
    Py_ssize_t full  # so many phases have all taps; the later ones lack tap 0
    Py_ssize_t in_stride, first_input, dilation
    Py_ssize_t out_stride, first_output, phase_gap


cdef inline Phases phases_of(Window window, bint transposed) noexcept nogil:
    cdef Phases axis = Phases(
        window.size, window.out_size, window.kernel, 1, 1, window.kernel, 1,
        window.stride, -window.begin, window.dilation, 1, 0, 1,
    )
    cdef Py_ssize_t common
    if transposed:
        common = gcd(window.stride, window.dilation)
        axis.period, axis.dilation = window.stride // common, window.dilation // common
        axis.count, axis.taps = min(axis.kernel, axis.period), ceil_div(axis.kernel, axis.period)
        if window.dilation == 1 and axis.period <= max(2 * axis.kernel, FEW_PHASES):
            axis.count = axis.period  # it is quicker to write the few without a tap with the rest
        axis.full = axis.kernel - (axis.taps - 1) * axis.period
        axis.in_stride, axis.first_input = 1, -(axis.taps - 1) * axis.dilation
        axis.out_stride, axis.first_output = window.stride, -window.begin
        axis.phase_gap = window.dilation
    return axis


cdef inline Range taps_of(const Phases* axis, Py_ssize_t phase) noexcept nogil:
    return Range(0, axis.taps) if phase < axis.full else Range(1, axis.taps - 1)


cdef inline Py_ssize_t taps_before(const Phases* axis, Py_ssize_t phase) noexcept nogil:
    """The taps of all earlier phases together."""
    return phase * (axis.taps - 1) + min(phase, axis.full)


cdef inline Range like_phases(const Phases* axis, Py_ssize_t first, Py_ssize_t end) noexcept nogil:
    """The phases from `first` on, and before `end`, that have the same taps."""
    return Range(first, (min(end, axis.full) if first < axis.full else end) - first)


cdef inline Range steps_that_meet(
    Py_ssize_t low, Py_ssize_t span, Py_ssize_t step, Py_ssize_t size
) noexcept nogil:
    """The n for which the stretch from `low + n * step` to `span` beyond it meets `range(size)`."""
    if step == 1:
        return Range(-low - span, size + span)
    cdef Py_ssize_t first = -floor_div(low + span, step)
    return Range(first, floor_div(size - 1 - low, step) + 1 - first)


cdef inline Range positions_writing(const Phases* axis, Range phases) noexcept nogil:
    """The positions at which one of these phases has an output that is not cropped."""
    return steps_that_meet(
        axis.first_output + phases.first * axis.phase_gap, (phases.count - 1) * axis.phase_gap,
        axis.out_stride, axis.out_size,
    )


cdef inline Range positions_reading(const Phases* axis, Range taps) noexcept nogil:
    """The positions at which one of these taps reads the input, and not its padding."""
    return steps_that_meet(
        axis.first_input + taps.first * axis.dilation, (taps.count - 1) * axis.dilation,
        axis.in_stride, axis.size,
    )


cdef inline Range taps_reading(const Phases* axis, Range positions) noexcept nogil:
    """The taps that read the input at one of these positions. It is not cut to the kernel."""
    return steps_that_meet(
        axis.first_input + positions.first * axis.in_stride,
        (positions.count - 1) * axis.in_stride, axis.dilation, axis.size,
    )
