# Copying inputs and weights to their points in a block of the FFT route, with zeros between them.

from libc.string cimport memset

from fastconv._shared.box cimport Box, add_axis, clear
from fastconv._shared.convert cimport read_words
from fastconv._shared.padding cimport ZEROS, Run, run_from
from fastconv._shared.sizes cimport Range, floor_div, overlap, take_block
from fastconv._shared.tensor cimport AXES, C, D, N, W
from fastconv._shared.word cimport skip

from .convolution cimport Convolution
from .fft_plan cimport FftPlan, GridAxis, block_pitch


cdef inline void locate_block(
    Range* outputs, const Convolution* conv, const FftPlan* plan, Py_ssize_t block
) noexcept nogil:
    """Set the outputs of a block, on all axes but that of the channels."""
    cdef int axis
    for axis in range(W, C, -1):
        outputs[axis] = take_block(
            &block, Range(0, conv.axes[axis].out_size), plan.cuts[axis].outputs
        )
    outputs[N] = Range(block, 1)


cdef inline void locate_piece(
    Range* taps, const Convolution* conv, const FftPlan* plan, Py_ssize_t piece
) noexcept nogil:
    cdef int axis
    for axis in range(W, C, -1):
        taps[axis] = take_block(&piece, Range(0, conv.axes[axis].kernel), plan.cuts[axis].taps)


cdef inline void read_piece(
    char* block, const Convolution* conv, const FftPlan* plan, const char* kernel, Py_ssize_t piece
) noexcept nogil:
    """Fill a block with a piece of the kernel of one pair of channels."""
    cdef Range taps[AXES]
    cdef Py_ssize_t stride
    cdef Box box
    cdef int axis
    locate_piece(taps, conv, plan, piece)
    clear(&box)
    for axis in range(D, AXES):
        stride = conv.weight.strides[axis]
        if conv.transposed:
            kernel, stride = kernel + (conv.axes[axis].kernel - 1) * stride, -stride
        kernel += taps[axis].first * stride
        add_axis(&box, taps[axis].count, stride, plan.grid[axis].tap_step * block_pitch(plan, axis))
    memset(block, 0, plan.words * plan.word.size)
    read_words(block, plan.word, kernel, conv.weight.format, &box)


cdef inline void read_inputs(
    char* blocks, const Convolution* conv, const FftPlan* plan, Range channels,
    const Range* outputs, Py_ssize_t piece,
) noexcept nogil:
    """Fill a block for each of some channels with what a piece of the kernel reads."""
    cdef Range taps[AXES]
    cdef Range cells[AXES]
    cdef const GridAxis* grid
    cdef Py_ssize_t first, points, filled = 1
    cdef char* corner = blocks
    cdef int axis
    locate_piece(taps, conv, plan, piece)
    for axis in range(D, AXES):
        grid = &plan.grid[axis]
        first = grid.first + outputs[axis].first * grid.output_step
        first += taps[axis].first * grid.tap_step
        points = (outputs[axis].count - 1) * grid.output_step
        points += (taps[axis].count - 1) * grid.tap_step + 1
        cells[axis].first = -floor_div(-first, grid.input_step)
        cells[axis].count = floor_div(first + points - 1, grid.input_step) + 1 - cells[axis].first
        if conv.padding_mode == ZEROS:
            cells[axis] = overlap(cells[axis], Range(0, conv.axes[axis].size))
        filled *= cells[axis].count
        if filled:
            first = cells[axis].first * grid.input_step - first
            corner = skip(corner, first * block_pitch(plan, axis), plan.word)
    if filled < plan.words:
        memset(blocks, 0, channels.count * plan.pitch * plan.word.size)
    cdef Box box
    clear(&box)
    add_axis(&box, channels.count, conv.x.strides[C], plan.pitch)
    first = outputs[N].first * conv.x.strides[N] + channels.first * conv.x.strides[C]
    if filled:
        read_runs(corner, conv.x.data + first, conv, plan, cells, &box)


cdef inline void read_runs(
    char* corner, const char* x, const Convolution* conv, const FftPlan* plan, const Range* cells,
    const Box* channels,
) noexcept nogil:
    """Read a box for each combination of runs of the padded axes."""
    cdef Py_ssize_t done[AXES]
    cdef Py_ssize_t counts[AXES]
    cdef Py_ssize_t in_block, in_x, pitch
    cdef Run run
    cdef Box box
    cdef int axis
    for axis in range(D, AXES):
        done[axis] = 0
    while done[D] < cells[D].count:
        box, in_block, in_x = channels[0], 0, 0
        for axis in range(D, AXES):
            run = run_from(cells[axis].first + done[axis], conv.axes[axis].size, conv.padding_mode)
            counts[axis] = min(run.count, cells[axis].count - done[axis])
            pitch = plan.grid[axis].input_step * block_pitch(plan, axis)
            add_axis(&box, counts[axis], run.direction * conv.x.strides[axis], pitch)
            in_block += done[axis] * pitch
            in_x += run.source * conv.x.strides[axis]
        read_words(skip(corner, in_block, plan.word), plan.word, x + in_x, conv.x.format, &box)
        for axis in range(W, C, -1):
            done[axis] += counts[axis]
            if done[axis] < cells[axis].count or axis == D:
                break
            done[axis] = 0
