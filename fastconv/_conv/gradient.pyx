"""The gradient to a convolution's weight: a product whose k runs over the batch and the pixels.

`gradient_plan.pxd` cuts it up, and `gradient_stages.pxd` copies each chunk to scratch. The GEMM or
`gradient_dots.pxd` then adds the chunk to a block's sums. A sum is made in four levels, so that it
stays accurate at any length: a chunk in registers, a few chunks in words, a part in doubles, and
last the parts in their order.
"""

cimport cython
from libc.stdint cimport uint8_t
from libc.string cimport memset

from fastconv._core.dtypes cimport real
from fastconv._shared.box cimport Box, add_axis, clear, sort_key
from fastconv._shared.convert cimport write_words
from fastconv._shared.epilogue cimport no_epilogue
from fastconv._shared.gemm cimport Gemm, matrix_at, multiply, word_of
from fastconv._shared.handover cimport tensor_of, window_of
from fastconv._shared.padding cimport PaddingMode
from fastconv._shared.scratch cimport Scratch, budget
from fastconv._shared.sizes cimport Range, take_block
from fastconv._shared.tasks cimport Team, run_tasks, team_for
from fastconv._shared.tensor cimport AXES, C, D, H, N, W, swap_axes
from fastconv._shared.window cimport Window
from fastconv._shared.word cimport skip
from fastconv._simd.vec cimport SIMD_BYTES

from .gradient_dots cimport Dots, add_dots
from .gradient_plan cimport (
    GROUP_LANES,
    OUTPUT_LANES,
    PIXEL_LANES,
    Lanes,
    StripAxis,
    WeightBlock,
    WeightGradient,
    cost_with,
    plan_gradient,
    share_out,
    taps_in,
)
from .gradient_stages cimport fill_strip, pack_panels

cdef enum:
    CHUNKS_IN_WORDS = 16
    MULTIPLY_ADDS_A_NANOSECOND = 4


@cython.final
cdef class LaneChoice:
    """What tests know a choice of `Lanes` by, as they do a route."""

    cdef readonly str name
    cdef public bint forced
    cdef public Py_ssize_t runs

    def __init__(self, name):
        self.name = name


LANES = (LaneChoice("outputs"), LaneChoice("pixels"), LaneChoice("groups"))


def weight_gradient(
    const uint8_t[:, :, :, :, :] x, const uint8_t[:, :, :, :, :] dy, uint8_t[:, :, :, :, :] dw,
    (int, int, int, int) types, tuple windows, Py_ssize_t groups, int padding_mode,
):
    """Fill `dw` for a forward convolution. No array is empty.

    `types` holds the codes of the three arrays and of the words.
    """
    cdef GradientCall call = GradientCall.__new__(GradientCall)
    cdef WeightGradient* job = &call.job
    cdef int axis
    job.x, job.dy, job.dw = tensor_of(x, types[0]), tensor_of(dy, types[1]), tensor_of(dw, types[2])
    job.word, job.padding_mode = word_of(types[3], 1), <PaddingMode>padding_mode
    job.groups, job.dy.shape[C] = groups, 1
    job.dw.shape[N] //= groups
    job.group_stride = job.dw.shape[N] * job.dw.strides[N]
    for axis in range(D, AXES):
        job.windows[axis] = Window(1, 1, 1, 1, 1, 0, 0)
        if axis >= AXES - len(windows):
            job.windows[axis] = window_of(windows[axis - AXES + len(windows)])
    follow_memory_order(job)
    job.lanes = choose_lanes(job)
    plan_gradient(job)

    cdef double positions = <double>job.dy.shape[N] * taps_in(job.dy.shape)
    cdef Team team = team_for(positions * cost_with(job, job.lanes) / MULTIPLY_ADDS_A_NANOSECOND)
    share_out(job, team.size)
    call.allocate(team.size)
    run_tasks(team, sum_part, <void*>call, job.blocks * job.parts)
    if job.parts > 1:
        run_tasks(team, join_parts, <void*>call, job.blocks)
    call.scratch.check_fences()


cdef void follow_memory_order(WeightGradient* job) noexcept:
    """Sort the spatial axes until W is the densest in x. If x is a constant, dy decides."""
    cdef const Py_ssize_t* strides = &job.x.strides[0]
    if not (strides[C] or strides[D] or strides[H] or strides[W]):
        strides = &job.dy.strides[0]
    cdef int axis
    for axis in (D, H, D):
        if sort_key(strides[axis]) < sort_key(strides[axis + 1]):
            swap_axes(&job.x, axis, axis + 1)
            swap_axes(&job.dy, axis, axis + 1)
            swap_axes(&job.dw, axis, axis + 1)
            job.windows[axis], job.windows[axis + 1] = job.windows[axis + 1], job.windows[axis]
    job.interleaved = sort_key(strides[C]) < sort_key(strides[W])


cdef Lanes choose_lanes(const WeightGradient* job) except *:
    cdef Lanes best = OUTPUT_LANES, lanes
    for lanes in (PIXEL_LANES, GROUP_LANES):
        if cost_with(job, lanes) < cost_with(job, best):
            best = lanes
    for lanes in (OUTPUT_LANES, PIXEL_LANES, GROUP_LANES):
        if (<LaneChoice>LANES[lanes]).forced:
            best = lanes
    (<LaneChoice>LANES[best]).runs += 1
    return best


# One thread's scratch.
ctypedef struct Pieces:
    char* strip
    char* panels
    char* sums
    double* totals
    Py_ssize_t* strip_rows
    Py_ssize_t* sum_rows
    Py_ssize_t* steps  # where each position lies in the strip; for dots, each line


@cython.final
@cython.no_gc
cdef class GradientCall:
    cdef WeightGradient job
    cdef Scratch scratch  # a thread's share starts with its Pieces
    cdef Scratch parts  # a share of sums for each task, if a block has several

    cdef int allocate(self, int threads) except -1:
        cdef const WeightGradient* job = &self.job
        cdef Py_ssize_t size = job.word.size, rows = job.block[C] * taps_in(job.block)
        cdef Scratch scratch = Scratch()
        scratch.reserve(sizeof(Pieces))
        cdef Py_ssize_t strip = scratch.reserve(job.strip.size * size + SIMD_BYTES)
        cdef Py_ssize_t panels = scratch.reserve(job.panels.size * size)
        cdef Py_ssize_t sums = scratch.reserve(job.sums.size * size)
        cdef Py_ssize_t totals = scratch.reserve(job.sums.size * sizeof(double))
        cdef Py_ssize_t strip_rows = scratch.reserve(rows * sizeof(Py_ssize_t))
        cdef Py_ssize_t sum_rows = scratch.reserve(rows * sizeof(Py_ssize_t))
        cdef Py_ssize_t steps = scratch.reserve(
            job.chunk[N] * taps_in(job.chunk) * sizeof(Py_ssize_t)
        )
        scratch.allocate(threads)
        cdef char* share
        cdef int thread
        for thread in range(threads):
            share = scratch.piece(thread, 0)
            (<Pieces*>share)[0] = Pieces(
                share + strip, share + panels, share + sums, <double*>(share + totals),
                <Py_ssize_t*>(share + strip_rows), <Py_ssize_t*>(share + sum_rows),
                <Py_ssize_t*>(share + steps),
            )
        self.scratch, self.parts = scratch, Scratch()
        if job.parts > 1:
            self.parts.reserve(job.sums.size * size)
            self.parts.allocate(job.blocks * job.parts)
        return 0


cdef void sum_part(void* call, Py_ssize_t task, int thread) noexcept nogil:
    """Neighbouring tasks read the same part, for different blocks."""
    cdef const WeightGradient* job = &(<GradientCall>call).job
    cdef Pieces pieces = (<Pieces*>(<GradientCall>call).scratch.piece(thread, 0))[0]
    cdef WeightBlock block = find_block(job, task % job.blocks)
    cdef Py_ssize_t part = task // job.blocks, first = job.chunks * part // job.parts
    cdef Py_ssize_t count = job.chunks * (part + 1) // job.parts - first
    cdef Py_ssize_t at_once = budget(CHUNKS_IN_WORDS), done, number
    if job.parts > 1:
        pieces.sums = (<GradientCall>call).parts.piece(task, 0)
    list_rows(job, &block, &pieces)
    for done from 0 <= done < count by at_once:
        memset(pieces.sums, 0, job.sums.size * job.word.size)
        for number in range(first + done, first + min(done + at_once, count)):
            add_chunk(job, &block, number, &pieces)
        if count > at_once:
            carry(job, pieces.sums, pieces.totals, done == 0, done + at_once >= count)
    if job.parts == 1:
        write_block(job, &block, pieces.sums)


cdef void join_parts(void* call, Py_ssize_t task, int thread) noexcept nogil:
    cdef const WeightGradient* job = &(<GradientCall>call).job
    cdef const Pieces* pieces = <Pieces*>(<GradientCall>call).scratch.piece(thread, 0)
    cdef WeightBlock block = find_block(job, task)
    cdef char* sums = NULL
    cdef Py_ssize_t part
    for part in range(job.parts):
        sums = (<GradientCall>call).parts.piece(part * job.blocks + task, 0)
        carry(job, sums, pieces.totals, part == 0, part == job.parts - 1)
    write_block(job, &block, sums)


cdef void carry(
    const WeightGradient* job, char* sums, double* totals, bint is_first, bint is_last
) noexcept nogil:
    """Add the sums to the totals. After the last, the sums become the totals."""
    if is_first:
        memset(totals, 0, job.sums.size * sizeof(double))
    if job.word.size == sizeof(float):
        carry_words(<float*>sums, totals, job.sums.size, is_last)
    else:
        carry_words(<double*>sums, totals, job.sums.size, is_last)


cdef inline void carry_words(
    real* sums, double* totals, Py_ssize_t count, bint is_last
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        totals[i] += sums[i]
    for i in range(count if is_last else 0):
        sums[i] = <real>totals[i]


cdef WeightBlock find_block(const WeightGradient* job, Py_ssize_t number) noexcept nogil:
    cdef WeightBlock block
    cdef int axis
    for axis in range(W, -1, -1):
        block.parts[axis] = take_block(&number, Range(0, job.dw.shape[axis]), job.block[axis])
    block.groups = take_block(&number, Range(0, job.groups), job.block_groups)
    return block


cdef inline Py_ssize_t place_of_tap(const StripAxis* axis, Py_ssize_t tap) noexcept nogil:
    return (tap % axis.phases * axis.length + tap // axis.phases * axis.tap_step) * axis.pitch


cdef inline Py_ssize_t rows_of(const WeightBlock* block) noexcept nogil:
    cdef const Range* parts = &block.parts[0]
    return parts[C].count * parts[D].count * parts[H].count * parts[W].count


cdef void list_rows(
    const WeightGradient* job, const WeightBlock* block, const Pieces* pieces
) noexcept nogil:
    """List where each pair of an input and a tap lies in the strip and in the sums."""
    cdef Py_ssize_t inputs = block.parts[C].count, taps = rows_of(block) // inputs
    cdef Py_ssize_t tap = 0, d, h, w, channel, start, row
    for d in range(block.parts[D].count):
        for h in range(block.parts[H].count):
            for w in range(block.parts[W].count):
                start = place_of_tap(&job.strip_axes[D], d) + place_of_tap(&job.strip_axes[H], h)
                start += place_of_tap(&job.strip_axes[W], w)
                for channel in range(inputs):
                    row = channel * taps + tap
                    pieces.strip_rows[row] = start + channel * job.strip.channel
                    pieces.sum_rows[row] = row * job.sums.item
                tap += 1


cdef inline Py_ssize_t position_pitch(const WeightGradient* job, int axis) noexcept nogil:
    return job.strip_axes[axis].position_step * job.strip_axes[axis].pitch


cdef Py_ssize_t list_steps(
    const WeightGradient* job, const Range* chunk, Py_ssize_t width, Py_ssize_t* steps
) noexcept nogil:
    """List the first `width` positions of each line, and return how many that makes."""
    cdef Py_ssize_t pitch = position_pitch(job, W), count = 0, n, d, h, w, start
    for n in range(chunk[N].count):
        for d in range(chunk[D].count):
            for h in range(chunk[H].count):
                start = n * job.strip.item + d * position_pitch(job, D) + h * position_pitch(job, H)
                for w in range(width):
                    steps[count + w] = start + w * pitch
                count += width
    return count


cdef void add_chunk(
    const WeightGradient* job, const WeightBlock* block, Py_ssize_t number, const Pieces* pieces
) noexcept nogil:
    cdef Range chunk[AXES]
    cdef int axis
    for axis in range(W, -1, -1):
        chunk[axis] = take_block(&number, Range(0, job.dy.shape[axis]), job.chunk[axis])
    fill_strip(job, block, chunk, pieces.strip)
    pack_panels(job, block, chunk, pieces.panels)
    if job.lanes == OUTPUT_LANES:
        add_by_gemm(job, block, chunk, pieces)
    else:
        add_by_dots(job, block, chunk, pieces)


cdef void add_by_gemm(
    const WeightGradient* job, const WeightBlock* block, const Range* chunk, const Pieces* pieces
) noexcept nogil:
    cdef Gemm gemm
    memset(&gemm, 0, sizeof(gemm))
    gemm.word, gemm.nr, gemm.accumulate, gemm.epilogue = job.word, job.nr, True, no_epilogue()
    gemm.items, gemm.m, gemm.n = block.groups.count, rows_of(block), block.parts[N].count
    gemm.k = list_steps(job, chunk, chunk[W].count, pieces.steps)
    gemm.a = matrix_at(pieces.strip, job.strip.group, 0, 0)
    gemm.b = matrix_at(pieces.panels, job.panels.group, job.nr, job.panels.channel)
    gemm.c = matrix_at(pieces.sums, job.sums.group, 0, 0)
    gemm.a.rows, gemm.a.offsets, gemm.c.rows = pieces.strip_rows, pieces.steps, pieces.sum_rows
    multiply(&gemm)


cdef void add_by_dots(
    const WeightGradient* job, const WeightBlock* block, const Range* chunk, const Pieces* pieces
) noexcept nogil:
    cdef Py_ssize_t wide = job.word.lanes, width = chunk[W].count, group
    cdef Dots dots = Dots(
        rows=rows_of(block), outputs=block.parts[N].count,
        lines=list_steps(job, chunk, 1, pieces.steps), vectors=width, tail=0,
        strip_rows=pieces.strip_rows, sum_rows=pieces.sum_rows, line_starts=pieces.steps,
        strip_step=position_pitch(job, W), dy_step=job.panels.item,
        dy_pitch=job.panels.channel, sum_pitch=job.sums.channel, adds_lanes=False,
    )
    if job.lanes == PIXEL_LANES:
        dots.vectors, dots.tail, dots.adds_lanes = width // wide, width % wide, True
        dots.strip_step = dots.dy_step = wide
    cdef char* strip
    cdef char* dy
    cdef char* sums
    for group from 0 <= group < block.groups.count by (1 if dots.adds_lanes else wide):
        strip = skip(pieces.strip, group * job.strip.group, job.word)
        dy = skip(pieces.panels, group * job.panels.group, job.word)
        sums = skip(pieces.sums, group * job.sums.group, job.word)
        if job.word.size == sizeof(float):
            add_dots(&dots, <const float*>strip, <const float*>dy, <float*>sums)
        else:
            add_dots(&dots, <const double*>strip, <const double*>dy, <double*>sums)


cdef void write_block(
    const WeightGradient* job, const WeightBlock* block, const char* sums
) noexcept nogil:
    cdef char* target = job.dw.data + block.groups.first * job.group_stride
    cdef Py_ssize_t pitch = job.sums.item
    cdef Box box
    cdef int axis
    clear(&box)
    add_axis(&box, block.groups.count, job.group_stride, job.sums.group)
    for axis in range(W, -1, -1):
        target += block.parts[axis].first * job.dw.strides[axis]
        add_axis(
            &box, block.parts[axis].count, job.dw.strides[axis],
            job.sums.channel if axis == N else pitch,
        )
        pitch *= block.parts[axis].count
    write_words(sums, job.word, target, job.dw.format, &box)
