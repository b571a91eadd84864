"""Choosing a convolution's route, from shapes alone, and running it."""

from fastconv._shared.tensor cimport AXES, C, D, N, narrow

from .phases cimport Phases
from .route cimport Route

from fastconv._conv.channel_lanes import ChannelLanes
from fastconv._conv.depthwise_channels import DepthwiseChannels
from fastconv._conv.depthwise_planes import DepthwisePlanes
from fastconv._conv.pixel_lanes import PixelLanes

cdef double MULTIPLY_ADDS_A_NANOSECOND = 4

DIRECT_ROUTES = (PixelLanes(), ChannelLanes(), DepthwisePlanes(), DepthwiseChannels())


cdef int run_cheapest(tuple routes, Convolution conv, dict kept) except -1:
    """A route that finds a weight which it cannot take leaves the call to be planned again."""
    cdef Route route, best = None
    cdef double cost, least = 0
    for route in routes:
        if route.applies(&conv):
            cost = route.cost(&conv)
            if best is None or (cost < least if route.forced == best.forced else route.forced):
                best, least = route, cost
    best.runs += 1
    if best.run(&conv, least / MULTIPLY_ADDS_A_NANOSECOND, kept) or conv.non_finite:
        return 0
    conv.non_finite = True
    return run_cheapest(DIRECT_ROUTES, conv, kept)


cdef int redo_directly(const Convolution* conv, const Range* outputs, dict kept) except -1:
    """Compute a box of outputs as plain sums, where a transform would spread a NaN or overflow.

    Its channels are whole groups, or lie in one. `kept` saves packing the weights for each box.
    """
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
    return run_cheapest(DIRECT_ROUTES, part, kept.setdefault((channels.first, channels.count), {}))
