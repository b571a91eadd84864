"""Forward and transposed convolution, as the tasks that `_conv/plan.py` lays out.

A task copies a block of the input into a zero-padded *strip*, multiplies it by the packed weights
into a block of *sums*, and writes those out. It touches no other task's outputs.
"""

from cython.parallel cimport prange
from libc.string cimport memset

from .backlog cimport Backlog, deal, take_task
from .blocks cimport take_block
from fastconv._core.dtypes cimport real
from .scratch cimport CACHE_LINE, Scratch, allocate, ceil_div, round_up, share_of
from fastconv._simd.vec cimport (
    any_true,
    bit_cast,
    equal,
    fma,
    is_nan,
    opaque,
    select,
)
from .tile cimport (
    CHANNEL_LANES,
    DEPTHWISE,
    MAX_ROWS,
    MAX_VECTORS,
    PIXEL_LANES,
    SUM_REGISTERS,
    Tile,
    Walk,
    multiply_tile,
    rows_that_fit,
    rows_to_take,
)

include "box.pxi"
include "lookahead.pxi"
include "conv_plan.pxi"
include "conv_strip.pxi"
include "conv_slide.pxi"

VECTOR_BYTES = SIMD_BYTES
SLIDING_ROWS = SLIDE_ROWS
LONGEST_CHAIN = MAX_CHAIN
PANEL_VECTORS = SUM_REGISTERS // 6


cdef void multiply_pixel_lanes(const Tile* tile, const real* like) noexcept nogil:
    multiply_tile(tile, like, PIXEL_LANES)


cdef void multiply_channel_lanes(const Tile* tile, const real* like) noexcept nogil:
    multiply_tile(tile, like, CHANNEL_LANES)


cdef void multiply_real_pixels(
    const Tile* tile, const real* is_real, const Py_ssize_t* tap_offsets, Py_ssize_t taps
) noexcept nogil:
    """A PIXEL_LANES tile that skips padding, which an infinite weight would turn into NaN."""
    cdef Py_ssize_t row, start, k
    cdef const real* weights
    cdef Vec[real] total, grown, pixels
    for row in range(tile.rows):
        weights = <const real*>tile.a + tile.a_rows[row]
        for start from 0 <= start < tile.repeats * tile.columns by lanes(is_real):
            total = splat((weights - 1)[0])
            for k in range(tile.steps):
                pixels = load(<const real*>tile.b + start + tile.offsets[k])
                grown = fma(splat(weights[k]), pixels, total)
                pixels = load(is_real + start + tap_offsets[k % taps])
                total = select(equal(pixels, zeros(is_real)), total, grown)
            store(<real*>tile.c + tile.c_rows[row] + start, total)


cdef void sum_pixel_lanes(
    const Job* job, const Task* task, const Pass* work,
    const real* weights, const real* strip, const real* is_real, real* sums,
) noexcept nogil:
    """One pass over one run of pixels. Rows are the pass's phases of each output channel."""
    cdef const Geometry* geometry = job.geometry
    cdef Py_ssize_t a_rows[MAX_ROWS]
    cdef Py_ssize_t c_rows[MAX_ROWS]
    cdef Py_ssize_t rows = task.channels * work.phases, row, i, channel, phase, first = 0, done
    cdef Py_ssize_t most_rows = rows_that_fit(3) if rows % rows_that_fit(3) == 0 else 6
    cdef Py_ssize_t columns = lanes(sums) * min(MAX_VECTORS, SUM_REGISTERS // min(rows, most_rows))
    cdef Py_ssize_t length = round_up(
        (task.extent[H] - 1) * geometry.strip_steps[H] + task.extent[W], lanes(sums)
    )
    cdef Tile tile
    for i in range(MAX_ROWS):
        a_rows[i] = i * work.weight_pitch
    tile.a_rows, tile.c_rows, tile.depth, tile.a_next = a_rows, c_rows, geometry.depth, 0
    weights += task.channel * work.phases * work.weight_pitch + 1

    while True:
        tile.steps, tile.accumulate = min(work.block_steps, work.steps - first), first > 0
        tile.offsets = job.table + work.offsets + first
        done = 0
        while done < length:
            tile.columns = tile.b_next = tile.c_next = min(columns, length - done)
            # Long sums keep one tile's pixels in cache for all rows; short ones save on calls.
            tile.repeats = 1
            if rows <= most_rows or tile.steps < 32:
                tile.repeats = (length - done) // tile.columns
            tile.b, tile.c = strip + done, sums + done
            row = channel = phase = 0
            while row < rows:
                tile.rows = rows_to_take(rows - row, most_rows)
                tile.a = weights + row * work.weight_pitch + first
                for i in range(tile.rows):
                    c_rows[i] = channel * geometry.sums_steps[C] + job.table[work.places + phase]
                    phase += 1
                    if phase == work.phases:
                        channel, phase = channel + 1, 0
                if geometry.skip_padding:
                    multiply_real_pixels(&tile, is_real + done, tile.offsets, work.taps)
                else:
                    multiply_pixel_lanes(&tile, sums)
                row += tile.rows
            done += tile.repeats * tile.columns
        first += tile.steps
        if first == work.steps:
            return


cdef void sum_channel_lanes(
    const Job* job, const Task* task, const Pass* work, Workspace* space,
    const real* weights, real* sums,
) noexcept nogil:
    """One pass over all of a task's pixels. Columns are one panel of output channels."""
    cdef const Geometry* geometry = job.geometry
    cdef Py_ssize_t most_rows = rows_that_fit(ceil_div(task.channels, lanes(weights)))
    cdef Py_ssize_t first = 0, pixel, lines = geometry.fetch_lines
    cdef Tile tile
    tile.a, tile.c = space.strip, sums + job.table[work.places]
    tile.columns, tile.depth, tile.b_step = task.channels, geometry.depth, geometry.block_channels
    tile.repeats, tile.a_next, tile.b_next, tile.c_next = 1, 0, 0, 0
    weights += task.channel // tile.b_step * work.weight_pitch + tile.b_step

    while True:
        tile.steps, tile.accumulate = min(work.block_steps, work.steps - first), first > 0
        tile.offsets, tile.b = job.table + work.offsets + first, weights + first * tile.b_step
        pixel = 0
        while pixel < space.pixels:
            tile.rows = rows_to_take(space.pixels - pixel, most_rows)
            tile.a_rows, tile.c_rows = space.strip_places + pixel, space.sums_places + pixel
            multiply_channel_lanes(&tile, weights)
            fetch_lines(&space.outputs, lines)
            fetch_lines(&space.inputs, lines)
            pixel += tile.rows
        first += tile.steps
        if first == work.steps:
            return


cdef void run_task(
    const Job* job, const real* weights, Workspace* space, Py_ssize_t index
) noexcept nogil:
    cdef const Geometry* geometry = job.geometry
    cdef Task task = locate(geometry, job.bands, index)
    cdef real* strip = <real*>space.strip
    cdef real* sums = <real*>space.sums
    cdef Py_ssize_t group, i, image, layer, start
    cdef const real* own_weights
    cdef const Pass* work
    cdef const real* own_strip
    if geometry.sums_in_place:
        sums = <real*>first_output(job, &task).data
    fill_strip(job, &task, space, strip)
    if geometry.walk == CHANNEL_LANES:
        plan_prefetches(job, &task, index, space)

    for group in range(task.groups):
        own_strip = strip + group * geometry.group_inputs * geometry.strip_steps[C]
        for i in range(task.band.first_pass, task.band.end_pass):
            work = &job.passes[i]
            own_weights = weights + (task.group + group) * geometry.group_weights + work.weights
            if geometry.slides:
                start = group * geometry.sums_steps[C] + job.table[work.places]
                sum_sliding(job, &task, work, own_weights, own_strip, sums + start)
                continue
            if geometry.walk == CHANNEL_LANES:
                sum_channel_lanes(job, &task, work, space, own_weights, sums)
                continue
            for image in range(task.extent[N]):
                for layer in range(task.extent[D]):
                    start = image * geometry.strip_steps[N] + layer * geometry.strip_steps[D]
                    sum_pixel_lanes(
                        job, &task, work, own_weights,
                        own_strip + start,
                        strip + start + geometry.real_plane,
                        sums + image * geometry.sums_steps[N] + layer * geometry.sums_steps[D]
                        + group * geometry.group_outputs * geometry.sums_steps[C],
                    )
    if not geometry.sums_in_place:
        write_sums(job, &task, sums)


cdef void run_tasks(
    const Job* job, const real* weights, char* memory, const Backlog* backlog, int thread
) noexcept nogil:
    cdef Py_ssize_t index = 0
    start_workspace(memory, job.geometry, sizeof(real))
    while take_task(backlog, thread, &index):
        run_task(job, weights, <Workspace*>memory, index)


def convolve(
    Plan plan, const real[::1] weights, x, TypeCode x_code, out, TypeCode out_code, int threads
):
    """`x` and `out` lie as the plan says, and `weights` is packed for it."""
    cdef Job job = plan.job
    cdef const Geometry* geometry = job.geometry
    job.x, job.out = elements_of(x, x_code), elements_of(out, out_code)
    job.x.depth = job.x.present = geometry.depth
    job.x.depth_step = geometry.x_steps[C]

    cdef Scratch scratch
    _memory = allocate(&scratch, workspace_bytes(geometry, sizeof(real)), threads)
    cdef Backlog backlog
    _runs = deal(&backlog, geometry.tasks, threads)
    cdef int thread
    for thread in prange(threads, nogil=True, num_threads=threads):
        run_tasks(&job, &weights[0], share_of(&scratch, thread), &backlog, thread)


cdef void pack_piece(
    real* packed, Elements array, const Py_ssize_t* piece, Py_ssize_t axes
) noexcept nogil:
    cdef Box box
    cdef Py_ssize_t i
    clear(&box)
    for i in range(1, axes + 1):
        add_axis(&box, piece[3 * i], piece[3 * i + 1], piece[3 * i + 2])
    read_box(packed + piece[2], advanced(array, piece[1]), &box)


def pack(
    real[::1] packed, source, TypeCode code, const Py_ssize_t[:, :, ::1] pieces,
    int depth, Py_ssize_t depth_step, int threads,
):
    """Copy boxes of `source`. A piece's first row places it; the others are its axes."""
    cdef Elements array = elements_of(source, code)
    array.depth, array.present, array.depth_step = depth, depth, depth_step
    cdef Py_ssize_t i
    for i in prange(pieces.shape[0], nogil=True, num_threads=threads, schedule="guided"):
        pack_piece(&packed[0], array, &pieces[i, 0, 0], pieces.shape[1] - 1)


def all_finite(const real[::1] packed, int depth):
    """Only a finite number less itself is not NaN. `packed` is a whole number of vectors long."""
    cdef Vec[real] words, low, probe = zeros(&packed[0])
    cdef const int32_t* bits = NULL
    cdef Py_ssize_t start
    with nogil:
        for start from 0 <= start < packed.shape[0] by lanes(&packed[0]):
            words = load(&packed[start])
            if depth == 2:  # a bfloat16 is the top half of a float
                low = bit_cast(bit_cast(words, bits) << 16, &packed[0])
                probe = probe + (low - low)
            probe = probe + (words - words)
    return not any_true(is_nan(probe))
