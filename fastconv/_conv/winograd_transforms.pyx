"""Winograd's transforms of one tile. Each lane is a channel, so nothing is shuffled."""

from fastconv._core cimport dtypes
from fastconv._core.dtypes cimport real
from fastconv._shared.epilogue cimport clip
from fastconv._shared.tensor cimport D, H, W
from fastconv._shared.word cimport skip
from fastconv._simd.convert cimport load_up_to, store_up_to
from fastconv._simd.vec cimport Vec, fma, lanes, load, splat, store, zeros

from .toom_cook cimport EVALUATION, MAX_PAIRS, MAX_POINTS, POWERS, PRODUCT, QUOTIENTS

cdef enum:
    L1_BYTES = 12 << 10  # of half-transformed cells, which should not leave the cache

# The terms of a line's outputs. Before these come the sum and the difference of each pair.
cdef enum:
    AT_ZERO = 2 * MAX_PAIRS
    AT_INFINITY = AT_ZERO + 1
    BIAS = AT_ZERO + 2
    TERMS = AT_ZERO + 3

# Lines of cells along one axis, which are transformed alike. Every distance counts words.
ctypedef struct Lines:
    const ToomCook* filtering
    const char* source
    char* target
    Py_ssize_t sources, source_pitch, targets, target_pitch  # the cells of one line
    Py_ssize_t count, source_spacing, target_spacing  # from one line to the next
    Py_ssize_t channels
    int with_infinity  # the output to which that point adds, or 0 if there is no such point
    bint finishes, accumulate
    Epilogue epilogue


cdef void transform_tile(const Transform* transform) noexcept nogil:
    """Transform a few channels at a time along each axis, by way of the spare cells."""
    cdef Word word = transform.word
    cdef Py_ssize_t across = transform.axes[W].points, down = transform.axes[H].points
    cdef Py_ssize_t width = transform.channels, first, layer, points = across * down
    cdef Cells spare, source
    cdef const Cells* target
    cdef char* start
    cdef Lines lines
    cdef int axis, outer, inner
    points *= transform.axes[D].points
    if points > across:
        width = word.lanes
        while width < transform.channels and 2 * width * points * word.size <= L1_BYTES:
            width *= 2
    spare.data, spare.pitches[W] = transform.spare, width
    spare.pitches[H], spare.pitches[D] = across * width, down * across * width
    lines.accumulate, lines.epilogue = transform.accumulate, transform.epilogue
    for first from 0 <= first < transform.channels by width:
        lines.channels = min(width, transform.channels - first)
        source = transform.source
        source.data = skip(source.data, first, word)
        if transform.epilogue.bias:
            lines.epilogue.bias = skip(transform.epilogue.bias, first, word)
        for axis in range(D, AXES):
            lines.filtering = transform.axes[axis]
            if lines.filtering.points == 1 and axis != W:
                continue
            target = &transform.target if axis == W else &spare
            outer, inner = H if axis == D else D, H if axis == W else W
            lines.sources, lines.targets = source.counts[axis], transform.target.counts[axis]
            lines.source_pitch, lines.target_pitch = source.pitches[axis], target.pitches[axis]
            lines.source_spacing = source.pitches[inner]
            lines.target_spacing = target.pitches[inner]
            lines.count, lines.finishes = source.counts[inner], axis == W
            lines.with_infinity = 0 if lines.filtering.points % 2 else lines.filtering.outputs - 1
            start = skip(target.data, first if axis == W else 0, word)
            for layer in range(source.counts[outer]):
                lines.source = skip(source.data, layer * source.pitches[outer], word)
                lines.target = skip(start, layer * target.pitches[outer], word)
                if word.code == dtypes.FLOAT:
                    transform_lines(&lines, transform.stage, <const float*>lines.filtering.floats)
                else:
                    transform_lines(&lines, transform.stage, <const double*>lines.filtering.doubles)
            source.data, source.counts[axis] = spare.data, lines.targets
            source.pitches[D], source.pitches[H] = spare.pitches[D], spare.pitches[H]
            source.pitches[W] = width


cdef void transform_lines(const Lines* lines, Stage stage, const real* factors) noexcept nogil:
    if stage == WEIGHTS:
        evaluate_weights(lines[0], factors)
    elif lines.filtering.pairs == 3:
        transform_pairs(lines[0], stage, factors, 3)
    elif lines.filtering.pairs == 2:
        transform_pairs(lines[0], stage, factors, 2)
    elif lines.filtering.pairs == 1:
        transform_pairs(lines[0], stage, factors, 1)
    else:
        transform_pairs(lines[0], stage, factors, 0)


cdef inline void transform_pairs(
    Lines lines, Stage stage, const real* factors, int pairs
) noexcept nogil:
    """`pairs` is a constant, so the loops over it unroll, and a line stays in registers."""
    if stage == INPUTS:
        spread_inputs(&lines, factors, pairs)
    elif lines.finishes:
        gather_outputs(&lines, factors, pairs, True)
    else:
        gather_outputs(&lines, factors, pairs, False)


cdef inline Vec[real] every_other(
    const void* cells, int first, const void* coefficients, int degree, const real* like
) noexcept nogil:
    """Multiply every other cell by the coefficients of a polynomial, whose highest is 1."""
    cdef Vec[real] total = (<const Vec[real]*>cells)[first + 2 * degree]
    cdef int i
    for i in range(degree):
        total = fma(
            (<const Vec[real]*>coefficients)[i], (<const Vec[real]*>cells)[first + 2 * i], total
        )
    return total


cdef inline void spread_inputs(const Lines* lines, const real* factors, int pairs) noexcept nogil:
    cdef Vec[real] cells[MAX_POINTS]
    cdef Vec[real] product[MAX_PAIRS]
    cdef Vec[real] quotients[MAX_PAIRS][MAX_PAIRS]
    cdef Vec[real] points[MAX_PAIRS]
    cdef Vec[real] even, odd
    cdef const real* source
    cdef real* target
    cdef Py_ssize_t pitch = lines.target_pitch, _line, channel
    cdef int last = 2 * pairs + 1, pair, i
    for pair in range(pairs):
        product[pair] = splat(factors[PRODUCT + pair])
        points[pair] = splat(factors[POWERS + pair * MAX_POINTS + 1])
        for i in range(pairs - 1):
            quotients[pair][i] = splat(factors[QUOTIENTS + pair * (MAX_PAIRS + 1) + i])
    for channel from 0 <= channel < lines.channels by lanes(factors):
        source, target = <const real*>lines.source + channel, <real*>lines.target + channel
        for _line in range(lines.count):
            for i in range(last):
                cells[i] = load(source + i * lines.source_pitch)
            if lines.with_infinity:
                cells[last] = load(source + last * lines.source_pitch)
                store(target + last * pitch, every_other(cells, 1, product, pairs, factors))
            store(target, every_other(cells, 0, product, pairs, factors))
            for pair in range(pairs):
                even = every_other(cells, 2, quotients[pair], pairs - 1, factors)
                odd = every_other(cells, 1, quotients[pair], pairs - 1, factors) * points[pair]
                store(target + (2 * pair + 1) * pitch, even + odd)
                store(target + (2 * pair + 2) * pitch, even - odd)
            source += lines.source_spacing
            target += lines.target_spacing


cdef inline void gather_outputs(
    const Lines* lines, const real* factors, int pairs, bint finishes
) noexcept nogil:
    cdef Vec[real] terms[TERMS]
    cdef Vec[real] plus, minus
    cdef const real* source
    cdef real* target
    cdef Py_ssize_t pitch = lines.source_pitch, _line, channel, left
    cdef int last = 2 * pairs + 1, pair
    terms[BIAS] = terms[AT_INFINITY] = zeros(factors)
    for channel from 0 <= channel < lines.channels by lanes(factors):
        source, target = <const real*>lines.source + channel, <real*>lines.target + channel
        left = lines.channels - channel
        if finishes and lines.epilogue.bias:
            terms[BIAS] = load_up_to(<const real*>lines.epilogue.bias + channel, left, factors)
        for _line in range(lines.count):
            terms[AT_ZERO] = load(source)
            for pair in range(pairs):
                plus = load(source + (2 * pair + 1) * pitch)
                minus = load(source + (2 * pair + 2) * pitch)
                terms[2 * pair], terms[2 * pair + 1] = plus + minus, plus - minus
            if lines.with_infinity:
                terms[AT_INFINITY] = load(source + last * pitch)
            # Written out, since the compiler declines to unroll this.
            store_output(target, 0, terms, lines, factors, left, pairs, finishes)
            if pairs > 0:
                store_output(target, 1, terms, lines, factors, left, pairs, finishes)
                store_output(target, 2, terms, lines, factors, left, pairs, finishes)
            if pairs > 1:
                store_output(target, 3, terms, lines, factors, left, pairs, finishes)
                store_output(target, 4, terms, lines, factors, left, pairs, finishes)
            if pairs > 2:
                store_output(target, 5, terms, lines, factors, left, pairs, finishes)
                store_output(target, 6, terms, lines, factors, left, pairs, finishes)
            source += lines.source_spacing
            target += lines.target_spacing


cdef inline void store_output(
    real* target, int output, const void* registers, const Lines* lines, const real* factors,
    Py_ssize_t left, int pairs, bint finishes,
) noexcept nogil:
    """Even outputs take the sums of the pairs, and odd ones their differences."""
    cdef const Vec[real]* terms = <const Vec[real]*>registers
    cdef Vec[real] total = terms[BIAS]
    cdef int pair
    if output >= lines.targets:
        return
    if output == 0:
        total = total + terms[AT_ZERO]
    elif output == lines.with_infinity:
        total = total + terms[AT_INFINITY]
    for pair in range(pairs):
        total = fma(
            splat(factors[POWERS + pair * MAX_POINTS + output]), terms[2 * pair + output % 2], total
        )
    target += output * lines.target_pitch
    if not finishes:
        store(target, total)
        return
    if lines.accumulate:
        total = total + load_up_to(<real*>(<char*>target + lines.epilogue.residual), left, target)
    if lines.epilogue.bounds:
        total = clip(total, &lines.epilogue, target)
    store_up_to(target, total, left)


cdef inline void evaluate_weights(Lines lines, const real* factors) noexcept nogil:
    cdef Vec[real] taps[MAX_POINTS]
    cdef Vec[real] total
    cdef const real* row
    cdef const real* source
    cdef real* target
    cdef Py_ssize_t line, channel, point, tap
    for line in range(lines.count):
        for channel from 0 <= channel < lines.channels by lanes(factors):
            source = <const real*>lines.source + line * lines.source_spacing + channel
            target = <real*>lines.target + line * lines.target_spacing + channel
            for tap in range(lines.sources):
                taps[tap] = load(source + tap * lines.source_pitch)
            for point in range(lines.targets):
                total, row = zeros(factors), factors + EVALUATION + point * MAX_POINTS
                for tap in range(lines.sources):
                    total = fma(splat(row[tap]), taps[tap], total)
                store(target + point * lines.target_pitch, total)
