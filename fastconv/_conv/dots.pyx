"""The route whose vectors hold steps of k: each output is a dot product with a row of weights.

It suits a lone output pixel, as in a classifier's head. All the time then goes into the weights,
and this route reads them where they lie.
"""

from libc.math cimport INFINITY
from libc.stdint cimport uint32_t, uint64_t

from fastconv._shared.dots cimport dot_products
from fastconv._shared.gemm cimport Gemm, apply_epilogue, matrix_at
from fastconv._shared.sizes cimport Range, ceil_div, round_up, take_block
from fastconv._shared.tensor cimport AXES, C, D, H, N, W
from fastconv._shared.word cimport Word, skip

from .convolution cimport Convolution, kernel_size
from .direct cimport KC, DirectRoute, Pass, has_contiguous_steps
from .schedule cimport Schedule, all_positions, position_pitch
from .weights cimport WeightLayout

cdef enum:
    TASKS = 8
    FEWEST_ROWS = 32  # of weights in a task, which share one gathering of the inputs
    MOST_ROWS = 256
    FEW_PIXELS = 4
    TOTAL_COST = 6  # of adding up the lanes


cdef class Dots(DirectRoute):
    cdef bint applies(self, const Convolution* conv) noexcept nogil:
        return conv.word.values == 1 and not conv.transposed

    cdef double cost(self, const Convolution* conv) noexcept nogil:
        cdef const Py_ssize_t* shape = &conv.out.shape[0]
        if shape[N] * shape[D] * shape[H] * shape[W] > FEW_PIXELS and conv.cost_to_beat < INFINITY:
            return INFINITY
        return DirectRoute.cost(self, conv)

    cdef WeightLayout weight_layout(self, const Convolution* conv) noexcept nogil:
        return WeightLayout(1, 1, 1, 1, False)

    cdef void arrange(self, const Convolution* conv, Schedule* plan) noexcept nogil:
        cdef Py_ssize_t rows = round_up(ceil_div(conv.outputs, TASKS), FEWEST_ROWS)
        cdef int axis
        plan.block[C] = min(rows, <Py_ssize_t>MOST_ROWS, conv.outputs)
        plan.planar_strip = not conv.interleaved
        plan.reads_in_place = not (conv.converts_x or conv.has_padding)
        for axis in range(D, AXES):  # a trimmed kernel would break up the rows of weights
            plan.trims_taps[axis], plan.chunk[axis] = False, conv.axes[axis].taps

    cdef double arithmetic(self, const Convolution* conv, Schedule* plan) noexcept nogil:
        cdef Py_ssize_t k = conv.inputs * kernel_size(conv)
        cdef double dot = ceil_div(k, conv.word.lanes) + TOTAL_COST * ceil_div(k, KC)
        cdef double gathering = <double>k / plan.block[C] * (kernel_size(conv) > 1)
        return all_positions(plan) * conv.groups * conv.outputs * (dot + gathering)

    cdef Py_ssize_t list_bytes(self, const Convolution* conv, const Schedule* plan) noexcept nogil:
        return min(conv.inputs * kernel_size(conv), <Py_ssize_t>KC) * conv.word.size

    cdef void run_pass(
        self, const Convolution* conv, const Schedule* plan, const Pass* work
    ) noexcept nogil:
        cdef const Range* positions = &work.region.positions[0]
        cdef Py_ssize_t groups = work.region.groups.count, number, digits, index, in_strip, in_sums
        cdef Word word = conv.word
        cdef Pass pixel = work[0]
        cdef int axis
        for number in range(
            groups * positions[N].count * positions[D].count * positions[H].count
            * positions[W].count
        ):
            digits, in_strip, in_sums = number, 0, 0
            for axis in range(W, -1, -1):
                if axis != C:
                    index = take_block(&digits, Range(0, positions[axis].count), 1).first
                    in_strip += index * position_pitch(plan, axis)
                    in_sums += index * plan.sums_pitches[axis]
            index = digits  # of the group
            pixel.strip = skip(work.strip, in_strip + index * plan.strip_group_pitch, word)
            pixel.sums = skip(work.sums, in_sums + index * plan.sums_group_pitch, word)
            pixel.weights = skip(work.weights, index * work.group_pitch, word)
            if work.epilogue.bias:
                pixel.epilogue.bias = skip(work.epilogue.bias, index * conv.outputs, word)
            sum_pixel(&pixel, word)


cdef void sum_pixel(const Pass* work, Word word) noexcept nogil:
    cdef Gemm gemm
    gemm.word, gemm.items, gemm.accumulate = word, 1, work.accumulate
    gemm.m, gemm.n, gemm.k = work.region.positions[C].count, 1, work.k
    gemm.a = matrix_at(work.weights, 0, work.panel_pitch, 0)
    gemm.b = matrix_at(contiguous_inputs(work, word), 0, 0, 0)
    gemm.c = matrix_at(work.sums, 0, 1, 0)
    dot_products(&gemm)
    gemm.m, gemm.n, gemm.epilogue = 1, gemm.m, work.epilogue  # that column is also one row
    gemm.epilogue.column_pitch = 1
    apply_epilogue(&gemm)


cdef const char* contiguous_inputs(const Pass* work, Word word) noexcept nogil:
    cdef Py_ssize_t i
    if has_contiguous_steps(work):
        return skip(work.strip, work.offsets[0], word)
    for i in range(work.k):
        if word.size == 4:
            (<uint32_t*>work.lists)[i] = (<const uint32_t*>work.strip)[work.offsets[i]]
        else:
            (<uint64_t*>work.lists)[i] = (<const uint64_t*>work.strip)[work.offsets[i]]
    return work.lists
