"""The route for depthwise layers whose channels are interleaved. Each lane is a channel of its own.

With many channels, the tile slides along a row of pixels. With few, a vector runs on through
several pixels, with the weights repeated to match, and the tile slides down the rows.
"""

from libc.string cimport memcpy

from fastconv._shared.registers cimport partial_store_cost
from fastconv._shared.sizes cimport ceil_div, even_block, round_up
from fastconv._shared.tensor cimport C, D, H, N, W
from fastconv._shared.word cimport Word, skip

from .convolution cimport Convolution, kernel_size, must_skip_padding, phase_count
from .direct cimport KC, DirectRoute, Pass
from .schedule cimport SLIDING_ROWS, Schedule, all_positions, position_pitch, taps_in_a_sum
from .sliding cimport Chain, SlidingPlane, slide, start_slide
from .weights cimport WeightLayout

cdef enum:
    PANEL_CHANNELS = 256
    BAND_PHASES = 8


cdef inline bint spans_pixels(const Convolution* conv) noexcept nogil:
    """Whether vectors run through several pixels, as one pixel would leave many lanes idle."""
    cdef bint has_rows = conv.axes[H].kernel > 1 and conv.axes[W].out_stride == 1
    return has_rows and 8 * conv.outputs < 7 * round_up(conv.outputs, conv.word.lanes)


cdef class DepthwiseChannels(DirectRoute):
    cdef bint applies(self, const Convolution* conv) noexcept nogil:
        cdef bint depthwise = conv.weight.shape[C] == conv.outputs == conv.word.values == 1
        return depthwise and conv.groups > 1 and not must_skip_padding(conv)

    cdef Convolution view(self, const Convolution* conv) noexcept nogil:
        """The groups count as the output channels of one group."""
        cdef Convolution view = conv[0]
        view.groups, view.outputs = 1, conv.groups
        view.weight.shape[N], view.weight.strides[N] = conv.groups, conv.group_stride
        return view

    cdef WeightLayout weight_layout(self, const Convolution* conv) noexcept nogil:
        cdef Py_ssize_t lanes = conv.word.lanes, channels = conv.outputs, repeats = 1
        if spans_pixels(conv):
            repeats += ceil_div(lanes, channels)
        else:
            channels = min(round_up(even_block(channels, PANEL_CHANNELS), lanes), channels)
        return WeightLayout(channels, 1, repeats, round_up(repeats * channels, lanes), True)

    cdef void arrange(self, const Convolution* conv, Schedule* plan) noexcept nogil:
        plan.per_channel, plan.pixels_in_lanes = True, spans_pixels(conv)
        plan.sliding_axis = H if plan.pixels_in_lanes else W
        plan.sums_in_place = conv.interleaved and not conv.converts_out
        plan.block[C] = self.weight_layout(conv).channels
        cdef Py_ssize_t room = BAND_PHASES
        cdef int axis
        for axis in range(W, C, -1):
            if conv.axes[axis].phase_gap == 1:
                plan.band[axis] = min(conv.axes[axis].count, room)
                room = max(room // plan.band[axis], 1)

    cdef double arithmetic(self, const Convolution* conv, Schedule* plan) noexcept nogil:
        cdef Py_ssize_t rows = plan.block[plan.sliding_axis], columns = plan.block[C]
        if plan.pixels_in_lanes:
            columns *= plan.block[W]
        cdef double per_row = ceil_div(columns, conv.word.lanes) * (taps_in_a_sum(conv, plan) + 2)
        if columns < conv.word.lanes:
            per_row += partial_store_cost(columns, conv.word)
        per_row *= <double>round_up(rows, SLIDING_ROWS) / rows
        return per_row / columns * conv.outputs * all_positions(plan) * phase_count(conv)

    cdef Py_ssize_t list_bytes(self, const Convolution* conv, const Schedule* plan) noexcept nogil:
        return chain_bytes(conv) + self.weight_layout(conv).width * conv.word.size

    cdef void run_pass(
        self, const Convolution* conv, const Schedule* plan, const Pass* work
    ) noexcept nogil:
        cdef Word word = conv.word
        cdef SlidingPlane plane = start_slide(plan, work, word)
        cdef Py_ssize_t channels = work.region.positions[C].count, image, layer, row, first
        cdef Py_ssize_t rows = 1 if plan.pixels_in_lanes else work.region.positions[H].count
        cdef Py_ssize_t in_strip, in_sums, copied
        cdef char* bias = work.lists + chain_bytes(conv)
        plane.columns, plane.period = channels, work.width
        if plan.pixels_in_lanes:
            plane.columns, plane.period = channels * work.region.positions[W].count, channels
        if work.epilogue.bias:  # it is read as the weights are, in whole vectors
            for first from 0 <= first < work.width by channels:
                copied = min(channels, work.width - first)
                memcpy(skip(bias, first, word), work.epilogue.bias, copied * word.size)
            plane.epilogue.bias = bias
        for image in range(work.region.positions[N].count):
            for layer in range(work.region.positions[D].count):
                in_strip = image * plan.strip[N].pitch + layer * position_pitch(plan, D)
                in_sums = image * plan.sums_pitches[N] + layer * plan.sums_pitches[D]
                for row in range(rows):
                    plane.strip = skip(work.strip, in_strip + row * position_pitch(plan, H), word)
                    plane.sums = skip(work.sums, in_sums + row * plan.sums_pitches[H], word)
                    slide(&plane)


cdef inline Py_ssize_t chain_bytes(const Convolution* conv) noexcept nogil:
    return min(kernel_size(conv), <Py_ssize_t>KC) * sizeof(Chain)
