"""The route for image filters and planar depthwise layers.

Each group has one output channel. Vectors hold neighbouring pixels, and the tile slides down the
rows of a plane.
"""

from fastconv._shared.registers cimport partial_store_cost
from fastconv._shared.sizes cimport ceil_div, round_up
from fastconv._shared.tensor cimport D, H, N, W
from fastconv._shared.word cimport Word, skip

from .convolution cimport Convolution, groups_in_a_line, kernel_size
from .direct cimport KC, DirectRoute, Pass
from .schedule cimport SLIDING_ROWS, Schedule, all_positions, taps_in_a_sum
from .sliding cimport Chain, SlidingPlane, slide, start_slide
from .weights cimport WeightLayout

cdef double PLANE_COST = 30  # of starting on a plane


cdef class DepthwisePlanes(DirectRoute):
    cdef bint applies(self, const Convolution* conv) noexcept nogil:
        return conv.outputs == conv.word.values == 1 and not conv.transposed

    cdef WeightLayout weight_layout(self, const Convolution* conv) noexcept nogil:
        return WeightLayout(1, 1, 1, 1, False)

    cdef void arrange(self, const Convolution* conv, Schedule* plan) noexcept nogil:
        plan.pixels_in_lanes = plan.planar_strip = plan.planar_sums = True
        plan.sliding_axis, plan.sums_in_place = H, not (conv.interleaved or conv.converts_out)
        if conv.interleaved:
            plan.groups = groups_in_a_line(conv)

    cdef double arithmetic(self, const Convolution* conv, Schedule* plan) noexcept nogil:
        cdef double rows = <double>round_up(plan.block[H], SLIDING_ROWS) / plan.block[H]
        cdef double vectors = <double>ceil_div(plan.block[W], conv.word.lanes) / plan.block[W]
        cdef double per_pixel = vectors * rows * (conv.inputs * taps_in_a_sum(conv, plan) + 2)
        if plan.block[W] < conv.word.lanes:  # in the copy to the strip, and in the tile
            per_pixel += 2 * partial_store_cost(plan.block[W], conv.word) / plan.block[W]
        per_pixel += PLANE_COST / (plan.block[H] * plan.block[W])
        return per_pixel * all_positions(plan) * conv.groups

    cdef Py_ssize_t list_bytes(self, const Convolution* conv, const Schedule* plan) noexcept nogil:
        return min(conv.inputs * kernel_size(conv), <Py_ssize_t>KC) * sizeof(Chain)

    cdef void run_pass(
        self, const Convolution* conv, const Schedule* plan, const Pass* work
    ) noexcept nogil:
        cdef Word word = conv.word
        cdef SlidingPlane plane = start_slide(plan, work, word)
        cdef Py_ssize_t group, image, layer, in_strip, in_sums
        plane.columns = work.region.positions[W].count
        for group in range(work.region.groups.count):
            plane.weights = skip(work.weights, group * work.group_pitch, word)
            if work.epilogue.bias:
                plane.epilogue.bias = skip(work.epilogue.bias, group, word)
            for image in range(work.region.positions[N].count):
                in_strip = group * plan.strip_group_pitch + image * plan.strip[N].pitch
                in_sums = group * plan.sums_group_pitch + image * plan.sums_pitches[N]
                for layer in range(work.region.positions[D].count):
                    plane.strip = skip(work.strip, in_strip + layer * plan.strip[D].pitch, word)
                    plane.sums = skip(work.sums, in_sums + layer * plan.sums_pitches[D], word)
                    slide(&plane)
