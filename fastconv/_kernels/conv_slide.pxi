# The tile for one output channel per group, where no pixel is shared between channels.
#
# It shares pixels between neighbouring outputs instead. Taps that lie one after another along the
# tile's rows form a *chain*, along which a window of registers slides: one load serves every row.

cdef enum:
    SLIDE_ROWS = 4 + SIMD_REGISTERS // 8

ctypedef struct Slide:
    const void* weights  # the bias, then each step's
    Py_ssize_t weight_step
    const Py_ssize_t* offsets
    Py_ssize_t steps
    Py_ssize_t chain, link  # a chain's length, and the steps from one of its taps to the next
    Py_ssize_t rows, columns, strip_row, target_row


cdef inline Vec[real] weight_at(const real* weights, bint per_lane) noexcept nogil:
    return load(weights) if per_lane else splat(weights[0])


cdef inline void slide_tile(
    const Slide* slide, const real* weights, const real* strip, real* target,
    Py_ssize_t rows, Py_ssize_t columns, bint per_lane, Py_ssize_t chain,
) noexcept nogil:
    cdef Vec[real] sums[SLIDE_ROWS]
    cdef Vec[real] window[SLIDE_ROWS]
    cdef Vec[real] weight
    cdef const real* pixels
    cdef Py_ssize_t first, step, tap, row, place
    for row in range(SLIDE_ROWS):
        sums[row] = weight_at(weights, per_lane)
    for first from 0 <= first < slide.steps by chain * slide.link:
        for step in range(first, first + slide.link):
            pixels = strip + slide.offsets[step]
            for row in range(1, SLIDE_ROWS):
                window[row] = load(pixels)
                pixels = opaque(pixels + slide.strip_row)
            for tap in range(chain):
                for row in range(1, SLIDE_ROWS):
                    window[row - 1] = window[row]
                window[SLIDE_ROWS - 1] = load(pixels)
                pixels = opaque(pixels + slide.strip_row)
                place = (1 + step + tap * slide.link) * slide.weight_step
                weight = weight_at(weights + place, per_lane)
                for row in range(SLIDE_ROWS):
                    sums[row] = fma(weight, window[row], sums[row])
    if columns >= lanes(strip):
        for row in range(SLIDE_ROWS):
            if row < rows:
                store(target + row * slide.target_row, sums[row])
    else:
        for row in range(SLIDE_ROWS):
            if row < rows:
                store_part(target + row * slide.target_row, sums[row], columns)


cdef inline void slide_tiles(
    const Slide* slide, const real* strip, real* target, bint per_lane, Py_ssize_t chain
) noexcept nogil:
    cdef Py_ssize_t row, column
    for row from 0 <= row < slide.rows by SLIDE_ROWS:
        for column from 0 <= column < slide.columns by lanes(strip):
            slide_tile(
                slide, <const real*>slide.weights + column * per_lane,
                strip + row * slide.strip_row + column, target + row * slide.target_row + column,
                slide.rows - row, slide.columns - column, per_lane, chain,
            )


cdef inline void slide_chains(
    const Slide* slide, const real* strip, real* target, bint per_lane
) noexcept nogil:
    """The usual lengths are unrolled, so that the window slides without moving a register."""
    if slide.chain == 1:
        slide_tiles(slide, strip, target, per_lane, 1)
    elif slide.chain == 3:
        slide_tiles(slide, strip, target, per_lane, 3)
    elif slide.chain == 5:
        slide_tiles(slide, strip, target, per_lane, 5)
    else:
        slide_tiles(slide, strip, target, per_lane, slide.chain)


cdef void sum_sliding(
    const Job* job, const Task* task, const Pass* work,
    const real* weights, const real* strip, real* target,
) noexcept nogil:
    """Planes slide down their rows. Interleaved channels slide along a row."""
    cdef const Geometry* geometry = job.geometry
    cdef const Py_ssize_t* read = &geometry.strip_steps[0]
    cdef const Py_ssize_t* to = &geometry.sums_steps[0]
    cdef bint per_lane = geometry.walk == DEPTHWISE
    cdef int along = W if per_lane else H
    cdef Slide slide = Slide(
        weights, geometry.block_channels if per_lane else 1, job.table + work.offsets,
        work.steps, work.chain, work.link,
        task.extent[along], task.channels if per_lane else task.extent[W], read[along], to[along],
    )
    cdef Py_ssize_t n, d, h
    cdef const real* pixels
    cdef real* sums
    for n in range(task.extent[N]):
        for d in range(task.extent[D]):
            pixels, sums = strip + n * read[N] + d * read[D], target + n * to[N] + d * to[D]
            if per_lane:
                for h in range(task.extent[H]):
                    slide_chains(&slide, pixels + h * read[H], sums + h * to[H], True)
            else:
                slide_chains(&slide, pixels, sums, False)
