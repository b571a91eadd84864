"""The tile for one output channel per group, where no pixel is shared between channels.

It shares pixels between neighbouring outputs instead. The tile is a few rows by one vector. Taps
that lie one row apart form a *chain*, which slides down the rows, so one load serves every tap.
"""

from libc.stdint cimport int32_t, int64_t

from fastconv._core cimport dtypes
from fastconv._core.dtypes cimport number
from fastconv._shared.epilogue cimport clip
from fastconv._shared.sizes cimport ceil_div
from fastconv._shared.tensor cimport AXES
from fastconv._simd.convert cimport load_up_to
from fastconv._simd.vec cimport Vec, fma, lanes, load, opaque, splat, store, store_part, zeros

from .schedule cimport SLIDING_ROWS, StripAxis, position_pitch


cdef SlidingPlane start_slide(const Schedule* plan, const Pass* work, Word word) noexcept nogil:
    """Describe a pass, but for its columns. The chains go to the start of `work.lists`."""
    cdef int along = plan.sliding_axis, axis
    cdef const StripAxis* layout = &plan.strip[along]
    cdef Py_ssize_t taps = work.region.taps[along].count, inner = 1, outer, tap, step, length
    # Taps `gap` apart read neighbouring rows of the strip.
    cdef Py_ssize_t gap = layout.period * layout.spacing
    cdef Py_ssize_t longest = MAX_CHAIN if layout.shift == 1 else 1
    cdef Chain* chain = <Chain*>work.lists
    for axis in range(along + 1, AXES):
        inner *= work.region.taps[axis].count
    for outer from 0 <= outer < work.k by taps * inner:
        for tap in range(taps):
            if tap // gap % longest == 0:
                length = min(ceil_div(taps - tap, gap), longest)
                for step in range(outer + tap * inner, outer + (tap + 1) * inner):
                    chain[0] = Chain(length, work.offsets[step], step * work.width)
                    chain += 1
    return SlidingPlane(
        word, <Chain*>work.lists, chain, gap * inner * work.width,
        work.region.positions[along].count, 0, position_pitch(plan, along),
        plan.sums_pitches[along], 1, work.strip, work.weights, work.epilogue, work.sums,
        work.accumulate,
    )


cdef void slide(const SlidingPlane* plane) noexcept nogil:
    if plane.word.code == dtypes.FLOAT:
        slide_words(plane, <float*>NULL)
    elif plane.word.code == dtypes.DOUBLE:
        slide_words(plane, <double*>NULL)
    elif plane.word.code == dtypes.INT32:
        slide_words(plane, <int32_t*>NULL)
    else:
        slide_words(plane, <int64_t*>NULL)


cdef void slide_words(const SlidingPlane* shared, const number* like) noexcept nogil:
    cdef SlidingPlane plane = shared[0]  # a copy, which no store can alias
    if plane.period == 1:
        slide_tiles(&plane, like, False)
    else:
        slide_tiles(&plane, like, True)


cdef inline void slide_tiles(
    const SlidingPlane* plane, const number* like, bint per_lane
) noexcept nogil:
    cdef Py_ssize_t step = lanes(like) % plane.period, row, column, channel
    # A last vector that overlaps the one before it is cheaper than a partial store.
    cdef bint overlaps = not (per_lane or plane.accumulate) and plane.columns > lanes(like)
    cdef Py_ssize_t last = plane.columns - lanes(like) if overlaps else plane.columns
    for row from 0 <= row < plane.rows by SLIDING_ROWS:
        channel = 0
        for column from 0 <= column < plane.columns by lanes(like):
            column = min(column, last)
            slide_tile(
                plane, <const number*>plane.strip + row * plane.strip_pitch + column,
                <number*>plane.sums + row * plane.sums_pitch + column, channel,
                plane.rows - row, plane.columns - column, per_lane,
            )
            if per_lane:
                channel += step - plane.period if channel + step >= plane.period else step


cdef inline void slide_tile(
    const SlidingPlane* plane, const number* strip, number* target, Py_ssize_t channel,
    Py_ssize_t rows, Py_ssize_t columns, bint per_lane,
) noexcept nogil:
    cdef Vec[number] sums[SLIDING_ROWS]
    cdef Vec[number] first = zeros(strip)
    cdef const Chain* chain = plane.chains
    cdef const number* weights
    cdef const number* pixels
    cdef Py_ssize_t row
    if plane.epilogue.bias:
        first = factor_at(<const number*>plane.epilogue.bias + channel, per_lane)
    for row in range(SLIDING_ROWS):
        sums[row] = first
    while chain != plane.end:
        weights = <const number*>plane.weights + chain.weight + channel
        pixels = strip + chain.offset
        if chain.taps == 3:
            add_chain(sums, weights, pixels, plane, per_lane, 3)
        elif chain.taps == 5:
            add_chain(sums, weights, pixels, plane, per_lane, 5)
        elif chain.taps == 2:
            add_chain(sums, weights, pixels, plane, per_lane, 2)
        elif chain.taps == 4:
            add_chain(sums, weights, pixels, plane, per_lane, 4)
        else:
            add_chain(sums, weights, pixels, plane, per_lane, 1)
        chain += 1

    cdef const number* addend = <const number*>(<char*>target + plane.epilogue.residual)
    if plane.accumulate:
        for row in range(SLIDING_ROWS):
            if row < rows:
                sums[row] = sums[row] + load_up_to(addend + row * plane.sums_pitch, columns, strip)
    if plane.epilogue.bounds:
        for row in range(SLIDING_ROWS):
            sums[row] = clip(sums[row], &plane.epilogue, strip)
    if columns >= lanes(strip):
        for row in range(SLIDING_ROWS):
            if row < rows:
                store(target, sums[row])
                target = <number*>opaque(target + plane.sums_pitch)
    else:
        for row in range(SLIDING_ROWS):
            if row < rows:
                store_part(target, sums[row], columns)
                target = <number*>opaque(target + plane.sums_pitch)


cdef inline Vec[number] factor_at(const number* weights, bint per_lane) noexcept nogil:
    return load(weights) if per_lane else splat(weights[0])


cdef inline void add_chain(
    void* tile, const number* weights, const number* pixels, const SlidingPlane* plane,
    bint per_lane, int taps,
) noexcept nogil:
    cdef Vec[number]* sums = <Vec[number]*>tile
    cdef Vec[number] factors[MAX_CHAIN]
    cdef Vec[number] inputs
    cdef int place, tap
    for tap in range(taps):
        factors[tap] = factor_at(weights + tap * plane.link, per_lane)
    for place in range(SLIDING_ROWS + taps - 1):
        inputs = load(pixels)
        pixels = opaque(pixels + plane.strip_pitch)
        for tap in range(taps):
            if 0 <= place - tap < SLIDING_ROWS:
                sums[place - tap] = fma(factors[tap], inputs, sums[place - tap])
