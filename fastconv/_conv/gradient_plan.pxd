# The gradient to a convolution's weight, and how its work is cut up.
#
#     dw[o, i, tap] = sum over images and positions q of dy[o, q] * x[i, q stride + tap dilation]
#
# A *block* is a box of dw. The positions are cut into *chunks*, which are copied to scratch one at
# a time, and neighbouring chunks form a *part*. A task sums one part for one block. Chunks and
# parts follow from shapes alone, so the number of threads changes no sum.

from fastconv._shared.padding cimport PaddingMode
from fastconv._shared.registers cimport USUAL_MR, nr_for
from fastconv._shared.scratch cimport budget
from fastconv._shared.sizes cimport Range, ceil_div, clamp, even_block, gcd, round_up, spaced
from fastconv._shared.tensor cimport AXES, C, D, H, N, W, Tensor
from fastconv._shared.window cimport Window
from fastconv._shared.word cimport Word

cdef enum:
    MOST_ROWS = 288  # of a block: its inputs times its taps
    FEWEST_ROWS = 48  # to repay the copy of dy
    MOST_OUTPUTS = 128
    MOST_GROUPS = 256  # in lanes. Interleaved ones are read best in long stretches.
    MOST_GROUP_SUMS = 32 << 10
    MOST_STEPS = 512  # of a sum in registers. A longer one would lose accuracy.
    MOST_DOT_STEPS = 256  # so that a chunk of dots stays in L1
    HALO_ROWS = 8  # a chunk of this height copies few rows twice
    STAGE_BYTES = 512 << 10
    WANTED_TASKS = 32
    TASKS_A_THREAD = 3
    FEWEST_CHUNKS = 4  # in a part, to repay the adding of its sums to the others'
    PARTS_BYTES = 4 << 20

# What the lanes of a vector hold. In the order of `LANES` in `gradient.pyx`.
cdef enum Lanes:
    OUTPUT_LANES  # the GEMM, for all but the thinnest groups
    PIXEL_LANES  # dot products along rows
    GROUP_LANES  # the same, for many groups that are interleaved or small

# One axis of the strip, the padded copy of what a chunk reads of x. It is `phases` lines of cells.
# Tap t at position q reads, in line t % phases, cell q * position_step + t // phases * tap_step.
ctypedef struct StripAxis:
    Py_ssize_t phases, length
    Py_ssize_t cell_step  # in x, between a line's cells
    Py_ssize_t position_step, tap_step
    Py_ssize_t pitch  # between a line's cells

# Pitches in scratch, in words.
ctypedef struct Pitches:
    Py_ssize_t group, channel, item, size

ctypedef struct WeightGradient:
    Tensor x
    Tensor dy  # its shape counts positions only, so it is 1 along C
    Tensor dw  # of the first group: its output channels, its input channels, and the kernel
    Py_ssize_t groups, group_stride
    Window windows[AXES]
    PaddingMode padding_mode
    Word word
    bint interleaved  # the channels of a pixel of x lie together

    Lanes lanes
    Py_ssize_t block[AXES]  # of dw
    Py_ssize_t chunk[AXES]  # of dy
    Py_ssize_t block_groups, blocks, chunks, parts
    Py_ssize_t nr  # the outputs in a panel of dy
    StripAxis strip_axes[AXES]
    Pitches strip  # its items are images
    Pitches panels  # of dy. Its items are positions
    Pitches sums  # its channels are outputs, and its items are rows: pairs of an input and a tap

ctypedef struct WeightBlock:
    Range groups
    Range parts[AXES]


cdef inline Py_ssize_t taps_in(const Py_ssize_t* shape) noexcept nogil:
    return shape[D] * shape[H] * shape[W]


cdef inline double cost_with(const WeightGradient* job, Lanes lanes) noexcept nogil:
    """A guess at the time for one position, in vector multiply-adds."""
    cdef Py_ssize_t outputs = job.dw.shape[N], width = job.dy.shape[W], wide = job.word.lanes
    cdef double rows = <double>job.dw.shape[C] * taps_in(job.dw.shape), products
    cdef double x_words = job.dw.shape[C], transposed
    cdef int axis
    for axis in range(D, AXES):
        x_words *= min(job.windows[axis].stride, job.windows[axis].kernel)
    if lanes == OUTPUT_LANES:
        products = ceil_div(outputs, wide) + 0.3
        transposed = x_words if job.interleaved else max(outputs, wide // 2)
    elif lanes == PIXEL_LANES:
        products = (1.4 * outputs + 0.6) * (ceil_div(width, wide) + 0.3) / width
        transposed = x_words + outputs if job.interleaved else 0
        transposed += (x_words + outputs) * 6.0 / width  # each row is copied on its own
    else:
        products = (1.4 * outputs + 0.3) * ceil_div(job.groups, wide) / job.groups
        transposed = 0 if job.interleaved and job.dw.shape[C] == outputs == 1 else x_words + outputs
    return job.groups * (rows * products + transposed * 6 / wide)


cdef inline void plan_gradient(WeightGradient* job) noexcept nogil:
    """Complete a job that has its `lanes`."""
    cut_blocks(job, budget(MOST_ROWS))
    cut_chunks(job)
    cdef Py_ssize_t most = min(
        job.chunks // budget(FEWEST_CHUNKS),
        PARTS_BYTES // (job.blocks * job.sums.size * job.word.size),
    )
    job.parts = clamp(ceil_div(WANTED_TASKS, job.blocks), 1, max(most, 1))


cdef inline void share_out(WeightGradient* job, int threads) noexcept nogil:
    """Make the blocks smaller until each thread has a few tasks. Chunks and parts stay."""
    cdef Py_ssize_t rows = job.block[C] * taps_in(job.block)
    while job.lanes != GROUP_LANES and rows >= 2 * FEWEST_ROWS and 1 < threads and (
        job.blocks * job.parts < TASKS_A_THREAD * threads
    ):
        rows //= 2
        cut_blocks(job, rows)
        lay_out_stages(job)


cdef inline void cut_blocks(WeightGradient* job, Py_ssize_t room) noexcept nogil:
    """`room` is the most rows."""
    cdef const Py_ssize_t* shape = &job.dw.shape[0]
    cdef Py_ssize_t wide = job.word.lanes, rows
    cdef int axis
    for axis in range(W, N, -1):
        job.block[axis] = even_block(shape[axis], room)
        room //= job.block[axis]
    rows = job.block[C] * taps_in(job.block)
    job.nr = nr_for(shape[N], USUAL_MR, job.word) if job.lanes == OUTPUT_LANES else 1
    job.block[N] = job.nr * even_block(
        ceil_div(shape[N], job.nr), max(budget(MOST_OUTPUTS) // job.nr, 1)
    )
    job.block_groups = 1
    if job.lanes == GROUP_LANES:
        job.block[N] = min(job.block[N], wide)
        room = budget(MOST_GROUP_SUMS) // (rows * job.block[N]) if job.interleaved else 1
        job.block_groups = wide * even_block(
            ceil_div(job.groups, wide), max(min(room, <Py_ssize_t>MOST_GROUPS) // wide, 1)
        )
        job.sums.group, job.sums.channel = 1, job.block_groups
        job.sums.item = job.block[N] * job.block_groups
        job.sums.size = rows * job.sums.item
    else:
        if job.interleaved:  # enough to fill a cache line
            job.block_groups = min(ceil_div(16, max(shape[C], shape[N])), job.groups)
        job.sums = Pitches(rows * job.block[N], 1, job.block[N], 0)
        job.sums.size = round_up(job.block_groups * job.sums.group, wide)
    job.blocks = ceil_div(job.groups, job.block_groups)
    for axis in range(AXES):
        job.blocks *= ceil_div(shape[axis], job.block[axis])


cdef inline void cut_chunks(WeightGradient* job) noexcept nogil:
    cdef const Py_ssize_t* shape = &job.dy.shape[0]
    cdef Py_ssize_t wide = job.word.lanes if job.lanes == PIXEL_LANES else 1
    cdef Py_ssize_t room = budget(MOST_STEPS if job.lanes == OUTPUT_LANES else MOST_DOT_STEPS)
    cdef Py_ssize_t steps = room
    cdef int axis
    if job.lanes != OUTPUT_LANES and job.block[H] > 1:
        steps = max(room // min(shape[H], <Py_ssize_t>HALO_ROWS), 1)
    steps = even_block(ceil_div(shape[W], wide), steps)
    job.chunk[W] = min(steps * wide, shape[W])
    room //= steps
    for axis in range(H, -1, -1):
        job.chunk[axis] = even_block(shape[axis], room)
        room //= job.chunk[axis]
    lay_out_stages(job)
    for axis in range(AXES):
        while job.chunk[axis] > 1 and (
            (job.strip.size + job.panels.size) * job.word.size > STAGE_BYTES
        ):
            job.chunk[axis] = ceil_div(job.chunk[axis], 2)
            lay_out_stages(job)
    job.chunks = 1
    for axis in range(AXES):
        job.chunks *= ceil_div(shape[axis], job.chunk[axis])


cdef inline void lay_out_stages(WeightGradient* job) noexcept nogil:
    cdef Py_ssize_t wide = job.word.lanes, inputs = job.block[C], outputs = job.block[N]
    cdef Py_ssize_t groups = job.block_groups, pitch = 1
    cdef Py_ssize_t lines = job.chunk[N] * job.chunk[D] * job.chunk[H], steps = lines * job.chunk[W]
    cdef int axis
    if job.lanes == GROUP_LANES:
        job.strip.group, job.strip.channel, pitch = 1, groups, spaced(inputs * groups)
    for axis in range(W, C, -1):
        job.strip_axes[axis] = strip_axis(
            &job.windows[axis], job.chunk[axis], job.block[axis],
            axis == W and job.lanes == PIXEL_LANES, pitch,
        )
        pitch *= job.strip_axes[axis].phases * job.strip_axes[axis].length
    job.strip.item, job.strip.size = pitch, job.chunk[N] * pitch
    if job.lanes != GROUP_LANES:  # planes, so that a sum reads whole cache lines
        job.strip.channel = spaced(job.strip.size)
        job.strip.group = inputs * job.strip.channel
        job.strip.size = groups * job.strip.group

    if job.lanes == GROUP_LANES:
        job.panels = Pitches(1, groups, spaced(outputs * groups), steps * spaced(outputs * groups))
    else:  # `channel` leads from one panel to the next
        if job.lanes == PIXEL_LANES:
            steps = spaced(lines * round_up(job.chunk[W], wide))
        job.panels = Pitches(steps * outputs, steps * job.nr, job.nr, groups * steps * outputs)


cdef inline StripAxis strip_axis(
    const Window* window, Py_ssize_t positions, Py_ssize_t taps, bint in_lanes, Py_ssize_t pitch
) noexcept nogil:
    """Copy the axis as it is, unless that takes many cells which no tap reads.

    Then, and where a vector holds neighbouring positions, a line has every stride-th cell.
    """
    cdef Py_ssize_t stride = window.stride, common = gcd(stride, window.dilation)
    cdef StripAxis whole = StripAxis(1, 0, 1, stride, window.dilation, pitch)
    cdef StripAxis dealt = StripAxis(
        min(stride // common, taps), 0, stride, 1, window.dilation // common, pitch
    )
    if dealt.tap_step > positions:  # the taps share no cell
        dealt.phases = taps
    whole.length = line_length(&whole, positions, taps)
    dealt.length = line_length(&dealt, positions, ceil_div(taps, dealt.phases))
    return dealt if in_lanes or whole.length > dealt.phases * dealt.length else whole


cdef inline Py_ssize_t line_length(
    const StripAxis* axis, Py_ssize_t positions, Py_ssize_t taps
) noexcept nogil:
    return (positions - 1) * axis.position_step + (taps - 1) * axis.tap_step + 1
