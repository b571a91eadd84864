"""The route whose vectors hold output channels: pixels are the rows of A, and weights are B.

It suits many channels, small images and interleaved memory. Since a pixel may lie anywhere, it can
read the input in place, and leave out each tap where that would read padding.
"""

from libc.string cimport memcpy

from fastconv._shared.gemm cimport Gemm, matrix_at, multiply
from fastconv._shared.registers cimport BUSY_SUMS, USUAL_MR, mr_for, nr_for, partial_store_cost
from fastconv._shared.sizes cimport Range, ceil_div, round_up
from fastconv._shared.tensor cimport AXES, C, D, H, N, W

from .convolution cimport Convolution, groups_in_a_line, may_skip_padding, must_skip_padding
from .direct cimport DirectRoute, Pass, has_contiguous_steps
from .phases cimport Phases
from .schedule cimport SUM_COST, Schedule, block_pixels, position_pitch, taps_in_a_sum
from .weights cimport WeightLayout

cdef enum:
    FEW_PLANES = 64  # a pixel that is broadcast may lie anywhere, so these need no transposing
    BAND_PHASES = 8
    PIXEL_COST = 8  # of listing a row of A and of C
    LONG_TAP = 96  # steps of k that repay loading and storing the sums


cdef class ChannelLanes(DirectRoute):
    cdef bint applies(self, const Convolution* conv) noexcept nogil:
        return True

    cdef WeightLayout weight_layout(self, const Convolution* conv) noexcept nogil:
        cdef Py_ssize_t joined = phases_to_join(conv)
        cdef Py_ssize_t width = nr_for(joined * conv.outputs, USUAL_MR, conv.word)
        return WeightLayout(min(width, conv.outputs), joined, 1, width, True)

    cdef void arrange(self, const Convolution* conv, Schedule* plan) noexcept nogil:
        cdef WeightLayout layout = self.weight_layout(conv)
        cdef Py_ssize_t room = max(BAND_PHASES // layout.joined, 1) * layout.joined
        cdef int axis
        plan.block[C], plan.joined[W] = layout.channels, layout.joined
        plan.planar_strip = not conv.interleaved and conv.inputs <= FEW_PLANES
        plan.skipping_axis = skipping_axis(conv)
        plan.reads_in_place = not conv.converts_x and (conv.interleaved or plan.planar_strip) and (
            plan.skipping_axis == W or not conv.has_padding
        )
        plan.sums_in_place = conv.interleaved and not conv.converts_out
        # Phases along W share cache lines of the output, and all phases share the strip.
        for axis in range(W, C, -1):
            if conv.axes[axis].phase_gap == 1:
                plan.band[axis] = min(conv.axes[axis].count, room)
                room = max(room // plan.band[axis], 1)
        if conv.interleaved and plan.block[C] == conv.outputs and layout.joined == 1:
            plan.groups = groups_in_a_line(conv)

    cdef double arithmetic(self, const Convolution* conv, Schedule* plan) noexcept nogil:
        cdef Py_ssize_t columns = plan.block[C] * plan.joined[W]
        cdef double vectors = ceil_div(conv.outputs * plan.joined[W], conv.word.lanes)
        cdef double sums = ceil_div(columns, conv.word.lanes) * min(
            block_pixels(plan), mr_for(columns, conv.word)
        )
        cdef double outputs = <double>conv.groups * plan.positions[N] / plan.joined[W]
        cdef double taps = taps_in_a_sum(conv, plan), steps = conv.inputs * taps + SUM_COST
        cdef int axis
        for axis in range(D, AXES):
            outputs *= <double>conv.axes[axis].out_size / conv.axes[axis].out_stride
            outputs *= conv.axes[axis].count
        if plan.skipping_axis:
            steps = taps * conv.inputs * (1 + 2.0 * SUM_COST / unbroken_k(conv, plan.skipping_axis))
            for axis in range(D, plan.skipping_axis + 1):
                steps *= 1 if plan.trims_taps[axis] else conv.unpadded[axis]
        # A lone vector needs a broadcast for each multiply-add.
        cdef double per_pixel = max(vectors, 1.2) * (steps + 1) * max(BUSY_SUMS / sums, 1)
        return outputs * (per_pixel + PIXEL_COST + partial_store_cost(columns, conv.word))

    cdef Py_ssize_t list_bytes(self, const Convolution* conv, const Schedule* plan) noexcept nogil:
        cdef Py_ssize_t bias_bytes = plan.joined[W] * plan.block[C] * conv.word.size
        return 2 * block_pixels(plan) * sizeof(Py_ssize_t) + bias_bytes

    cdef void run_pass(
        self, const Convolution* conv, const Schedule* plan, const Pass* work
    ) noexcept nogil:
        cdef Py_ssize_t channels = work.region.positions[C].count, joined = plan.joined[W], i
        cdef Py_ssize_t* lists = <Py_ssize_t*>work.lists
        cdef char* repeated_bias = <char*>(lists + 2 * block_pixels(plan))
        cdef Py_ssize_t bias_bytes = channels * conv.word.size
        cdef Gemm gemm
        gemm.word, gemm.accumulate = conv.word, work.accumulate
        gemm.items = work.region.groups.count
        gemm.n, gemm.k, gemm.nr = joined * channels, work.k, work.width
        gemm.a = matrix_at(work.strip, plan.strip_group_pitch, 0, 0)
        gemm.b = matrix_at(work.weights, work.group_pitch, work.width, 0)
        gemm.c = matrix_at(work.sums, plan.sums_group_pitch, 0, 0)
        gemm.epilogue = work.epilogue
        gemm.epilogue.item_pitch, gemm.epilogue.column_pitch = conv.outputs, 1
        if work.epilogue.bias and joined > 1:
            for i in range(joined):
                memcpy(repeated_bias + i * bias_bytes, work.epilogue.bias, bias_bytes)
            gemm.epilogue.bias = repeated_bias
        if has_contiguous_steps(work):
            gemm.a.data += work.offsets[0] * conv.word.size
        else:
            gemm.a.offsets = work.offsets
        list_pixels(&gemm, plan, work, lists, lists + block_pixels(plan))
        multiply(&gemm)


cdef inline Py_ssize_t unbroken_k(const Convolution* conv, int skipping_axis) noexcept nogil:
    return conv.inputs * (conv.axes[W].taps if skipping_axis < W else 1)


cdef int skipping_axis(const Convolution* conv) noexcept nogil:
    """Whether to leave out padding tap by tap (W), for whole rows of taps (H), or not at all."""
    cdef double unpadded = conv.unpadded[D], least = 1, share, k
    cdef int axis, best = 0
    if must_skip_padding(conv):
        return W
    for axis in range(H, AXES if may_skip_padding(conv) else H):
        unpadded *= conv.unpadded[axis]
        k = unbroken_k(conv, axis)
        # Short products cost about 6% more, and more still if they are very short.
        share = unpadded + 0.06 * max(LONG_TAP / k, 1)
        if k >= LONG_TAP // 2 and share < least:
            best, least = axis, share
    return best


cdef Py_ssize_t phases_to_join(const Convolution* conv) noexcept nogil:
    """The phases along W that best fill vectors, if few channels leave lanes idle.

    They must have the same taps, and be cropped together.
    """
    cdef const Phases* along = &conv.axes[W]
    cdef Py_ssize_t lanes = conv.word.lanes, most = conv.word.sums // USUAL_MR * lanes
    cdef Py_ssize_t best = 1, joined, width
    if along.phase_gap != 1 or along.full != along.out_stride:
        return 1
    for joined in range(2, min(along.count, most // conv.outputs) + 1):
        if along.count % joined == along.first_output % joined == along.out_size % joined == 0:
            width = round_up(joined * conv.outputs, lanes)
            if width * best <= round_up(best * conv.outputs, lanes) * joined:
                best = joined
    return best


cdef inline void list_pixels(
    Gemm* gemm, const Schedule* plan, const Pass* work, Py_ssize_t* in_strip, Py_ssize_t* in_sums
) noexcept nogil:
    """Make each position a row of A and of C. Those of one axis need no list."""
    cdef const Range* positions = &work.region.positions[0]
    cdef Py_ssize_t count, pitch, sums_pitch, copy, i
    cdef int axis
    gemm.m = positions[W].count
    pitch, sums_pitch = position_pitch(plan, W), plan.sums_pitches[W]
    if positions[N].count == positions[D].count == positions[H].count == 1:
        gemm.a.row_pitch, gemm.c.row_pitch = pitch, sums_pitch
        return
    for i in range(gemm.m):
        in_strip[i], in_sums[i] = i * pitch, i * sums_pitch
    for axis in range(H, -1, -1):
        count = 1 if axis == C else positions[axis].count
        pitch, sums_pitch = position_pitch(plan, axis), plan.sums_pitches[axis]
        for copy in range(1, count):
            for i in range(gemm.m):
                in_strip[copy * gemm.m + i] = in_strip[i] + copy * pitch
                in_sums[copy * gemm.m + i] = in_sums[i] + copy * sums_pitch
        gemm.m *= count
    gemm.a.rows, gemm.c.rows = in_strip, in_sums
