"""Choosing a convolution's route, from shapes alone, and running it."""

from libc.math cimport INFINITY

from fastconv._shared.tensor cimport C

from .convolution cimport narrowed
from .route cimport Route

from fastconv._conv.channel_lanes import ChannelLanes
from fastconv._conv.depthwise_channels import DepthwiseChannels
from fastconv._conv.depthwise_planes import DepthwisePlanes
from fastconv._conv.dots import Dots
from fastconv._conv.pixel_lanes import PixelLanes

cdef double MULTIPLY_ADDS_A_NANOSECOND = 4

DIRECT_ROUTES = (PixelLanes(), ChannelLanes(), DepthwisePlanes(), DepthwiseChannels(), Dots())


cdef int run_cheapest(tuple routes, Convolution conv, dict kept) except -1:
    return run_part(routes, conv, NULL, kept)


cdef int redo_directly(const Convolution* conv, const Range* outputs, dict kept) except -1:
    """Compute a box of outputs as plain sums, where a transform would spread a NaN or overflow.

    `kept` saves packing the weights for each box.
    """
    kept = kept.setdefault((outputs[C].first, outputs[C].count), {})
    return run_part(DIRECT_ROUTES, conv[0], outputs, kept)


cdef int run_part(tuple routes, Convolution conv, const Range* outputs, dict kept) except -1:
    """The route suits the whole, so a part's sums have the order, and the overflows, of its."""
    cdef Convolution part = narrowed(&conv, outputs) if outputs else conv
    cdef Route route, best = None
    cdef double cost, least = INFINITY, had_to_beat = INFINITY
    for route in routes:
        if route.applies(&conv):
            conv.cost_to_beat = INFINITY if route.forced else least
            cost = route.cost(&conv)
            if cost == INFINITY:
                continue
            if best is None or (cost < least if route.forced == best.forced else route.forced):
                best, least, had_to_beat = route, cost, conv.cost_to_beat
    best.runs += 1
    part.cost_to_beat = had_to_beat  # so that the route makes the same plan again
    if outputs:
        least = best.cost(&part)
    if best.run(&part, least / MULTIPLY_ADDS_A_NANOSECOND, kept) or conv.non_finite:
        return 0
    # The route found a weight that it cannot take.
    conv.non_finite = best in DIRECT_ROUTES
    return run_part(DIRECT_ROUTES, conv, outputs, kept)
