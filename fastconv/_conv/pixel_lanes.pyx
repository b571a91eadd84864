"""The route whose vectors hold neighbouring pixels: weights are the rows of A, and the strip is B.

It suits few output channels and planar memory. Phases that read the same inputs count as more
channels, so a stride of 256 fills the tile from one channel. Vectors run on through the halo from
one row to the next where that saves any.
"""

from libc.string cimport memcpy

from fastconv._core cimport dtypes
from fastconv._shared.gemm cimport Gemm, matrix_at, multiply
from fastconv._shared.registers cimport MAX_MR, USUAL_MR, nr_for
from fastconv._shared.sizes cimport Range, ceil_div, even_block, round_up, take_block
from fastconv._shared.tensor cimport AXES, C, D, H, W
from fastconv._shared.word cimport Word, skip

from .convolution cimport Convolution, groups_in_a_line, kernel_size, must_skip_padding, phase_count
from .direct cimport DirectRoute, Pass
from .phases cimport Phases
from .schedule cimport (
    COPY_COST,
    SUM_COST,
    Schedule,
    all_positions,
    band_phases,
    block_pixels,
    taps_in_a_sum,
)
from .weights cimport WeightLayout

cdef enum:
    TASK_ROWS = 64
    ENOUGH_ROWS = 24  # phases stop being joined once A has this many rows
    LONG_K = 32
    RUN_COST = 100  # of starting a product

# A block's positions as runs of consecutive words. The inner axes may be joined into one run.
ctypedef struct PixelRuns:
    Py_ssize_t length, count
    int outer_axis  # the innermost that is not joined, or -1


cdef class PixelLanes(DirectRoute):
    cdef bint applies(self, const Convolution* conv) noexcept nogil:
        return conv.word.code <= dtypes.DOUBLE and not must_skip_padding(conv)

    cdef WeightLayout weight_layout(self, const Convolution* conv) noexcept nogil:
        return WeightLayout(1, 1, 1, 1, False)

    cdef void arrange(self, const Convolution* conv, Schedule* plan) noexcept nogil:
        cdef Py_ssize_t room = TASK_ROWS, rows = conv.outputs
        cdef const Phases* along
        cdef int axis
        plan.pixels_in_lanes = plan.planar_strip = plan.planar_sums = True
        for axis in range(W, C, -1):
            along = &conv.axes[axis]
            if along.phase_gap == 1:
                plan.band[axis] = even_block(along.count, room)
                room = max(room // plan.band[axis], 1)
                # Joined phases are all computed at a position where only some are not cropped.
                if axis == W or rows < ENOUGH_ROWS or along.first_output % along.out_stride == 0:
                    plan.joined[axis] = plan.band[axis]
                    rows *= plan.band[axis]
        room = max(TASK_ROWS // band_phases(plan), conv.word.lanes if conv.interleaved else MAX_MR)
        plan.block[C] = min(round_up(even_block(conv.outputs, room), MAX_MR), conv.outputs)
        if conv.interleaved and plan.block[C] == conv.outputs:
            plan.groups = groups_in_a_line(conv)

    cdef double arithmetic(self, const Convolution* conv, Schedule* plan) noexcept nogil:
        cdef double rows = conv.outputs, phases = phase_count(conv)
        cdef double blocks = all_positions(plan) / block_pixels(plan)
        cdef int axis
        for axis in range(D, AXES):
            rows *= min(plan.joined[axis], conv.axes[axis].full)
        # Loads that straddle cache lines are slow, the more so the fewer rows share them.
        cdef double per_row = max(1.15 if kernel_size(conv) > phases else 1.0, 1.7 / rows)
        cdef double per_vector = per_row * (conv.inputs * taps_in_a_sum(conv, plan) + SUM_COST)
        cdef PixelRuns joined = runs_of(plan, plan.block, conv.word, True)
        cdef PixelRuns apart = runs_of(plan, plan.block, conv.word, False)
        cdef double through_halo = vectors_in(joined, conv.word)
        cdef double exact = vectors_in(apart, conv.word)
        plan.sums_in_place = not (conv.interleaved or conv.converts_out) and (
            conv.axes[W].out_stride == phases == 1
            and (exact - through_halo) * per_vector <= COPY_COST * through_halo
        )
        cdef PixelRuns runs = apart if plan.sums_in_place else joined
        cdef double cost = vectors_in(runs, conv.word) * per_vector + runs.count * RUN_COST / rows
        return blocks * cost * conv.groups * conv.outputs * phases

    cdef Py_ssize_t list_bytes(self, const Convolution* conv, const Schedule* plan) noexcept nogil:
        cdef Py_ssize_t rows = plan.block[C] * band_phases(plan)
        return rows * (2 * sizeof(Py_ssize_t) + plan.groups * conv.word.size)

    cdef void run_pass(
        self, const Convolution* conv, const Schedule* plan, const Pass* work
    ) noexcept nogil:
        cdef Word word = conv.word
        cdef Py_ssize_t counts[AXES]
        cdef Py_ssize_t number, digits, in_strip, in_sums, index
        cdef Gemm gemm
        cdef int axis
        for axis in range(AXES):
            counts[axis] = work.region.positions[axis].count
        cdef PixelRuns runs = runs_of(plan, counts, word, not plan.sums_in_place)
        gemm.word, gemm.items, gemm.accumulate = word, work.region.groups.count, work.accumulate
        gemm.m, gemm.n, gemm.k = counts[C], runs.length, work.k
        gemm.a = matrix_at(work.weights, work.group_pitch, work.panel_pitch, 0)
        gemm.c = matrix_at(NULL, plan.sums_group_pitch, plan.sums_pitches[C], 0)
        gemm.epilogue = work.epilogue
        gemm.epilogue.item_pitch, gemm.epilogue.row_pitch = conv.outputs, 1
        list_phases(&gemm, conv, plan, work)
        gemm.nr = panel_width(gemm.m, gemm.n, word)
        gemm.b = matrix_at(NULL, plan.strip_group_pitch, 0, gemm.nr)
        gemm.b.offsets = work.offsets
        gemm.reuses_b = work.k >= LONG_K and (kernel_size(conv) > 1 or not plan.sums_in_place)
        for number in range(runs.count):
            digits, in_strip, in_sums = number, 0, 0
            for axis in range(runs.outer_axis, -1, -1):
                if axis != C:
                    index = take_block(&digits, Range(0, counts[axis]), 1).first
                    in_strip += index * plan.strip[axis].pitch
                    in_sums += index * plan.sums_pitches[axis]
            gemm.b.data = skip(work.strip, in_strip, word)
            gemm.c.data = skip(work.sums, in_sums, word)
            multiply(&gemm)


cdef inline Py_ssize_t panel_width(Py_ssize_t rows, Py_ssize_t columns, Word word) noexcept nogil:
    cdef Py_ssize_t tall = word.sums // 3
    cdef Py_ssize_t mr = tall if rows % tall == 0 else min(rows, <Py_ssize_t>USUAL_MR)
    return nr_for(columns, mr, word)


cdef PixelRuns runs_of(
    const Schedule* plan, const Py_ssize_t* counts, Word word, bint through_halo
) noexcept nogil:
    """Join each axis that saves vectors. Only `through_halo` may a run have gaps."""
    cdef PixelRuns runs = PixelRuns(counts[W], 1, -1)
    cdef Py_ssize_t pitch, length
    cdef bint joins
    cdef int axis
    for axis in range(H, -1, -1):
        if axis == C or counts[axis] == 1:
            continue
        pitch = plan.strip[axis].pitch
        length = (counts[axis] - 1) * pitch + runs.length
        joins = pitch == runs.length and plan.sums_pitches[axis] == pitch
        if through_halo:
            joins = length <= counts[axis] * (round_up(runs.length, word.lanes) + word.lanes // 2)
        if joins and runs.outer_axis < 0:
            runs.length = length
        else:
            runs.outer_axis = max(runs.outer_axis, axis)
            runs.count *= counts[axis]
    return runs


cdef inline double vectors_in(PixelRuns runs, Word word) noexcept nogil:
    """The cost of some runs, in whole vectors. A tile of one or two keeps few sums busy."""
    cdef Py_ssize_t vectors = ceil_div(runs.length, word.lanes)
    return runs.count * (vectors + (0.4 if vectors == 1 else 0.1))


cdef inline void list_phases(
    Gemm* gemm, const Convolution* conv, const Schedule* plan, const Pass* work
) noexcept nogil:
    """Make each phase of each output channel a row of A and of C, with a bias of its own."""
    cdef Py_ssize_t most = plan.block[C] * band_phases(plan), channels = gemm.m
    cdef Py_ssize_t* in_weights = <Py_ssize_t*>work.lists
    cdef Py_ssize_t* in_sums = in_weights + most
    cdef char* bias = <char*>(in_sums + most)
    cdef Py_ssize_t size = conv.word.size, copy, group, i
    cdef const Range* phases = &work.region.phases[0]
    cdef int axis
    if phases[D].count == phases[H].count == phases[W].count == 1:
        return
    for i in range(channels):
        in_weights[i], in_sums[i] = i * gemm.a.row_pitch, i * gemm.c.row_pitch
    for axis in range(W, C, -1):
        for copy in range(1, phases[axis].count):
            for i in range(gemm.m):
                in_weights[copy * gemm.m + i] = in_weights[i] + copy * work.phase_pitches[axis]
                in_sums[copy * gemm.m + i] = in_sums[i] + copy * plan.phase_pitches[axis]
        gemm.m *= phases[axis].count
    gemm.a.rows, gemm.c.rows = in_weights, in_sums
    gemm.a.row_pitch = gemm.c.row_pitch = 0
    if work.epilogue.bias:
        for group in range(gemm.items):
            for i from 0 <= i < gemm.m by channels:
                memcpy(
                    bias + (group * gemm.m + i) * size,
                    work.epilogue.bias + group * conv.outputs * size, channels * size,
                )
        gemm.epilogue.bias, gemm.epilogue.item_pitch = bias, gemm.m
