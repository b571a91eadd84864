"""Between a block of sums and the output, which interleaves the phases and crops the padding."""

from libc.stdint cimport int64_t
from libc.string cimport memset

from fastconv._shared.box cimport Box, add_axis, clear
from fastconv._shared.convert cimport read_words, write_words
from fastconv._shared.gemm cimport Gemm, matrix_at, multiply
from fastconv._shared.registers cimport nr_for
from fastconv._shared.sizes cimport ceil_div, overlap, take_block
from fastconv._shared.tensor cimport AXES, C, D, H, N, W, Format, Tensor, narrow
from fastconv._shared.word cimport skip

from .convolution cimport last_epilogue
from .phases cimport Phases, steps_that_meet

cdef enum:
    STAGE_WORDS = 2048


cdef void read_residual(
    char* sums, const Convolution* conv, const Schedule* plan, const Region* block
) noexcept nogil:
    """Start a block of sums from its part of the residual."""
    move_block(sums, &conv.residual, conv, plan, block)


cdef void write_sums(
    char* sums, const Convolution* conv, const Schedule* plan, const Region* block
) noexcept nogil:
    move_block(sums, &conv.out, conv, plan, block)


cdef void move_block(
    char* sums, const Tensor* array, const Convolution* conv, const Schedule* plan,
    const Region* block,
) noexcept nogil:
    cdef const Py_ssize_t* strides = &array.strides[0]
    cdef Py_ssize_t channel = block.groups.first * conv.outputs + block.positions[C].first
    cdef char* corner = array.data + block.positions[N].first * strides[N] + channel * strides[C]
    cdef Box box
    clear(&box)
    add_axis(&box, block.positions[N].count, strides[N], plan.sums_pitches[N])
    add_axis(&box, block.groups.count, conv.outputs * strides[C], plan.sums_group_pitch)
    add_axis(&box, block.positions[C].count, strides[C], plan.sums_pitches[C])
    move_axes(sums, corner, array, conv, plan, block, &box, D)


cdef void move_axes(
    char* sums, char* corner, const Tensor* array, const Convolution* conv, const Schedule* plan,
    const Region* block, Box* outer, int axis,
) noexcept nogil:
    """Add the axes from `axis` on to a box. Only the first and last positions can lack phases."""
    if axis > W:
        if array == &conv.out:
            write_words(sums, conv.word, corner, array.format, outer)
        else:
            read_words(sums, conv.word, corner, array.format, outer)
        return
    cdef const Phases* along = &conv.axes[axis]
    cdef Py_ssize_t positions = block.positions[axis].count, phases = block.phases[axis].count
    cdef Py_ssize_t pitch = plan.sums_pitches[axis], phase_pitch = plan.phase_pitches[axis]
    cdef Py_ssize_t stride = array.strides[axis], done = 0, count, first
    cdef Py_ssize_t start = block.positions[axis].first * along.out_stride + along.first_output
    cdef Range kept
    cdef Box box
    start += block.phases[axis].first * along.phase_gap
    if phases == along.out_stride and pitch == phases * phase_pitch:  # the sums lie as outputs do
        positions, phases = 1, positions * phases
    while done < positions:
        first, count = start + done * along.out_stride, 1
        kept = overlap(steps_that_meet(first, 0, 1, along.out_size), Range(0, phases))
        if kept.count == phases:
            count = min(positions - done, (along.out_size - first - phases) // along.out_stride + 1)
        if kept.count:
            box = outer[0]
            add_axis(&box, count, along.out_stride * stride, pitch)
            add_axis(&box, kept.count, stride, phase_pitch)
            move_axes(
                skip(sums, done * pitch + kept.first * phase_pitch, conv.word),
                corner + (first + kept.first) * stride, array, conv, plan, block, &box, axis + 1,
            )
        done += count


cdef void finish_outputs(
    char* sums, char* spare, const Py_ssize_t* pitches, const Convolution* conv,
    const Range* outputs,
) noexcept nogil:
    """Add the residual to a box of sums that have their bias, clip them, and write them.

    All words that the box spans may change. With a residual, `spare` needs room for as many.
    """
    cdef Tensor array = conv.residual
    cdef Box box
    cdef Gemm gemm
    cdef int axis
    gemm.word, gemm.items, gemm.m, gemm.n, gemm.k, gemm.accumulate = conv.word, 1, 1, 1, 0, True
    gemm.a = gemm.b = gemm.c = matrix_at(sums, 0, 0, 0)
    gemm.epilogue = last_epilogue(conv)
    for axis in range(AXES):
        gemm.n += (outputs[axis].count - 1) * pitches[axis]
    gemm.nr = nr_for(gemm.n, 1, conv.word)
    if conv.residual.data:
        box = box_of(&array, outputs, pitches)
        read_words(spare, conv.word, array.data, array.format, &box)
        gemm.epilogue.bias, gemm.epilogue.column_pitch = spare, 1
    if conv.residual.data or conv.bounds:
        multiply(&gemm)
    array = conv.out
    box = box_of(&array, outputs, pitches)
    write_words(sums, conv.word, array.data, array.format, &box)


cdef inline Box box_of(Tensor* array, const Range* part, const Py_ssize_t* pitches) noexcept nogil:
    """Narrow an array to a part, and pair that with a buffer."""
    cdef Box box
    cdef int axis
    clear(&box)
    for axis in range(AXES):
        narrow(array, axis, part[axis])
        add_axis(&box, part[axis].count, array.strides[axis], pitches[axis])
    return box


cdef void fill_with_bias(const Convolution* conv) noexcept nogil:
    """Give every output the value that it has if no tap reaches it."""
    cdef int64_t sums[STAGE_WORDS]
    cdef int64_t spare[STAGE_WORDS]
    cdef Py_ssize_t block[AXES]
    cdef Py_ssize_t pitches[AXES]
    cdef Range outputs[AXES]
    cdef int order[AXES]
    cdef Py_ssize_t pitch = 1, blocks = 1, number, digits
    cdef Tensor bias = Tensor(
        NULL, [0, 0, 0, 0, 0], [0, conv.word.size, 0, 0, 0],
        Format(conv.word.code, conv.word.size, False, True),
    )
    cdef Box box
    cdef int axis
    if conv.interleaved:
        order[:] = [C, W, H, D, N]
    else:
        order[:] = [W, H, D, C, N]
    for axis in order:
        block[axis], pitches[axis] = min(conv.out.shape[axis], STAGE_WORDS // pitch), pitch
        pitch *= block[axis]
        blocks *= ceil_div(conv.out.shape[axis], block[axis])
    for number in range(blocks):
        digits = number
        for axis in order:
            outputs[axis] = take_block(&digits, Range(0, conv.out.shape[axis]), block[axis])
        if conv.bias:
            bias.data = <char*>conv.bias
            box = box_of(&bias, outputs, pitches)
            read_words(<char*>sums, conv.word, bias.data, bias.format, &box)
        else:
            memset(sums, 0, pitch * conv.word.size)
        finish_outputs(<char*>sums, <char*>spare, pitches, conv, outputs)
