"""The tile for one output channel per group, where no pixel is shared between channels.

It shares pixels between neighbouring outputs instead. The tile is a few rows by one vector. Taps
that lie one row apart form a *chain*, which slides down the rows, so one load serves every tap.
"""

from fastconv._core cimport dtypes
from fastconv._core.dtypes cimport real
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
        plan.sums_pitches[along], 1, work.strip, work.weights, work.bias, work.sums,
        work.accumulate,
    )


cdef void slide(const SlidingPlane* plane) noexcept nogil:
    if plane.word.code == dtypes.FLOAT:
        slide_words(plane, <float*>NULL)
    else:
        slide_words(plane, <double*>NULL)


cdef void slide_words(const SlidingPlane* shared, const real* like) noexcept nogil:
    cdef SlidingPlane plane = shared[0]  # a copy, which no store can alias
    if plane.period == 1:
        slide_tiles(&plane, like, False)
    else:
        slide_tiles(&plane, like, True)


cdef inline void slide_tiles(
    const SlidingPlane* plane, const real* like, bint per_lane
) noexcept nogil:
    cdef Py_ssize_t step = lanes(like) % plane.period, row, column, channel
    for row from 0 <= row < plane.rows by SLIDING_ROWS:
        channel = 0
        for column from 0 <= column < plane.columns by lanes(like):
            slide_tile(
                plane, <const real*>plane.strip + row * plane.strip_pitch + column,
                <real*>plane.sums + row * plane.sums_pitch + column, channel,
                plane.rows - row, plane.columns - column, per_lane,
            )
            if per_lane:
                channel += step - plane.period if channel + step >= plane.period else step


cdef inline void slide_tile(
    const SlidingPlane* plane, const real* strip, real* target, Py_ssize_t channel,
    Py_ssize_t rows, Py_ssize_t columns, bint per_lane,
) noexcept nogil:
    cdef Vec[real] sums[SLIDING_ROWS]
    cdef Vec[real] first = zeros(strip)
    cdef const Chain* chain = plane.chains
    cdef const real* weights
    cdef const real* pixels
    cdef Py_ssize_t row
    if plane.bias:
        first = factor_at(<const real*>plane.bias + channel, per_lane)
    for row in range(SLIDING_ROWS):
        sums[row] = first
    while chain != plane.end:
        weights, pixels = <const real*>plane.weights + chain.weight + channel, strip + chain.offset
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

    if plane.accumulate:
        for row in range(SLIDING_ROWS):
            if row < rows:
                sums[row] = sums[row] + load_up_to(target + row * plane.sums_pitch, columns, strip)
    if columns >= lanes(strip):
        for row in range(SLIDING_ROWS):
            if row < rows:
                store(target, sums[row])
                target = <real*>opaque(target + plane.sums_pitch)
    else:
        for row in range(SLIDING_ROWS):
            if row < rows:
                store_part(target, sums[row], columns)
                target = <real*>opaque(target + plane.sums_pitch)


cdef inline Vec[real] factor_at(const real* weights, bint per_lane) noexcept nogil:
    return load(weights) if per_lane else splat(weights[0])


cdef inline void add_chain(
    void* tile, const real* weights, const real* pixels, const SlidingPlane* plane, bint per_lane,
    int taps,
) noexcept nogil:
    cdef Vec[real]* sums = <Vec[real]*>tile
    cdef Vec[real] factors[MAX_CHAIN]
    cdef Vec[real] inputs
    cdef int place, tap
    for tap in range(taps):
        factors[tap] = factor_at(weights + tap * plane.link, per_lane)
    for place in range(SLIDING_ROWS + taps - 1):
        inputs = load(pixels)
        pixels = opaque(pixels + plane.strip_pitch)
        for tap in range(taps):
            if 0 <= place - tap < SLIDING_ROWS:
                sums[place - tap] = fma(factors[tap], inputs, sums[place - tap])
