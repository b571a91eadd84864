# How the FFT route cuts a convolution into blocks and tasks.
#
# Along each axis, inputs, taps and outputs lie on one grid, with zeros between the inputs of a
# transposed convolution and between dilated taps. Every convolution is a dense one on that grid.

from fastconv._shared.sizes cimport ceil_div
from fastconv._shared.tensor cimport AXES, H, W
from fastconv._shared.word cimport Word

from .convolution cimport Convolution

ctypedef struct GridAxis:
    Py_ssize_t input_step, tap_step, output_step  # in points of the grid
    Py_ssize_t first  # the point that the first tap of the first output reads. Input 0 is point 0

# One way to cut an axis.
ctypedef struct Cut:
    Py_ssize_t length  # of a block, in points
    Py_ssize_t outputs, blocks  # of a block, and the blocks that make all outputs
    Py_ssize_t taps, pieces  # of a piece of the kernel, and the pieces that make it up

ctypedef struct FftPlan:
    Word word
    GridAxis grid[AXES]
    Cut cuts[AXES]
    Py_ssize_t words, pitch  # in a block, and from one block to the next in scratch
    Py_ssize_t blocks  # of a channel, in the whole batch
    Py_ssize_t terms  # in a sum: each piece of the kernel with each input channel
    Py_ssize_t kernels  # the groups, or 1 if they share their weights
    Py_ssize_t task_groups, task_blocks, task_outputs
    Py_ssize_t chunk  # the input channels whose spectra a task holds at once
    bint own_weights  # each thread transforms the weights that it needs, into its scratch

cdef double plan_fft(const Convolution* conv, FftPlan* plan) noexcept nogil


cdef inline Py_ssize_t panel_outputs(Word word) noexcept nogil:
    """The output channels whose complex sums, for two blocks, leave registers for the operands."""
    return 4 if word.sums >= 16 else 2


cdef inline Py_ssize_t block_pitch(const FftPlan* plan, int axis) noexcept nogil:
    """The words from one point of a block to the next, along a spatial axis."""
    return (plan.cuts[W].length if axis < W else 1) * (plan.cuts[H].length if axis < H else 1)


cdef inline Py_ssize_t fft_tasks(const Convolution* conv, const FftPlan* plan) noexcept nogil:
    cdef Py_ssize_t tasks = ceil_div(plan.blocks, plan.task_blocks)
    tasks *= ceil_div(conv.outputs, plan.task_outputs)
    return tasks * ceil_div(conv.groups, plan.task_groups)
