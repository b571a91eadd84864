# The tile for one output channel per group, where no pixel is shared between channels.
#
# It shares pixels between neighbouring outputs instead. Taps that lie one after another along the
# tile's rows form a *chain*, which slides along them: one load serves every tap.

cdef enum:
    SLIDE_ROWS = 8
    MAX_CHAIN = 5

ctypedef struct Chain:
    Py_ssize_t taps
    Py_ssize_t offset  # of the first tap, in the strip
    Py_ssize_t weight, link  # where the first tap's weight is, and the distance to the next

ctypedef struct Slide:
    const Chain* chains
    const Chain* end
    Py_ssize_t rows, columns, strip_row, target_row


cdef inline Vec[real] weight_at(const real* weights, bint per_lane) noexcept nogil:
    return load(weights) if per_lane else splat(weights[0])


cdef inline void add_chain(
    void* tile, const real* weights, Py_ssize_t link, const real* pixels, Py_ssize_t strip_row,
    bint per_lane, int taps,
) noexcept nogil:
    cdef Vec[real]* sums = <Vec[real]*>tile
    cdef Vec[real] factors[MAX_CHAIN]
    cdef Vec[real] inputs
    cdef int place, tap
    for tap in range(taps):
        factors[tap] = weight_at(weights + tap * link, per_lane)
    for place in range(SLIDE_ROWS + taps - 1):
        inputs = load(pixels)
        pixels = opaque(pixels + strip_row)
        for tap in range(taps):
            if 0 <= place - tap < SLIDE_ROWS:
                sums[place - tap] = fma(factors[tap], inputs, sums[place - tap])


cdef inline void slide_tile(
    const Slide* slide, const real* weights, const real* strip, real* target,
    Py_ssize_t rows, Py_ssize_t columns, bint per_lane,
) noexcept nogil:
    cdef Vec[real] sums[SLIDE_ROWS]
    cdef const Chain* chain = slide.chains
    cdef const real* first
    cdef const real* pixels
    cdef Py_ssize_t row
    for row in range(SLIDE_ROWS):
        sums[row] = weight_at(weights, per_lane)
    while chain != slide.end:
        first, pixels = weights + chain.weight, strip + chain.offset
        if chain.taps == 3:
            add_chain(sums, first, chain.link, pixels, slide.strip_row, per_lane, 3)
        elif chain.taps == 5:
            add_chain(sums, first, chain.link, pixels, slide.strip_row, per_lane, 5)
        elif chain.taps == 2:
            add_chain(sums, first, chain.link, pixels, slide.strip_row, per_lane, 2)
        elif chain.taps == 4:
            add_chain(sums, first, chain.link, pixels, slide.strip_row, per_lane, 4)
        else:
            add_chain(sums, first, chain.link, pixels, slide.strip_row, per_lane, 1)
        chain += 1
    if columns >= lanes(strip):
        for row in range(SLIDE_ROWS):
            if row < rows:
                store(target, sums[row])
                target = <real*>opaque(target + slide.target_row)
    else:
        for row in range(SLIDE_ROWS):
            if row < rows:
                store_part(target, sums[row], columns)
                target = <real*>opaque(target + slide.target_row)


cdef inline void slide_tiles(
    const Slide* slide, const real* weights, const real* strip, real* target, bint per_lane
) noexcept nogil:
    cdef Py_ssize_t row, column
    for row from 0 <= row < slide.rows by SLIDE_ROWS:
        for column from 0 <= column < slide.columns by lanes(strip):
            slide_tile(
                slide, weights + column * per_lane,
                strip + row * slide.strip_row + column, target + row * slide.target_row + column,
                slide.rows - row, slide.columns - column, per_lane,
            )


cdef void sum_sliding(
    const Job* job, const Task* task, const Pass* work,
    const real* weights, const real* strip, real* target,
) noexcept nogil:
    """Planes slide down their rows. Interleaved channels slide along a row."""
    cdef const Geometry* geometry = job.geometry
    cdef const Py_ssize_t* read = &geometry.strip_steps[0]
    cdef const Py_ssize_t* to = &geometry.sums_steps[0]
    cdef const Chain* chains = <const Chain*>(job.table + work.offsets)
    cdef bint per_lane = geometry.walk == DEPTHWISE
    cdef int along = W if per_lane else H
    cdef Slide slide = Slide(
        chains, chains + work.chains,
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
                    slide_tiles(&slide, weights, pixels + h * read[H], sums + h * to[H], True)
            else:
                slide_tiles(&slide, weights, pixels, sums, False)
