"""Weighted sums of rows in float, double or int64 words.

Each sum adds its taps in order, and reads no other row, however the loops are cut.
"""

from libc.stdint cimport int16_t, int64_t, uint8_t, uint16_t

from fastconv._core cimport dtypes
from fastconv._shared.sizes cimport Range, ceil_div
from fastconv._simd.convert cimport BFloat16, Half, is_float, load_as
from fastconv._simd.vec cimport (
    SIMD_BYTES,
    SIMD_REGISTERS,
    Vec,
    fma,
    lanes,
    prefetch_far,
    splat,
    store,
    zeros,
)

from .fixed cimport sum_fixed_rows
from .rows cimport prefetch_rows, rows_ahead
from .table cimport DOUBLE, FIXED, INTEGER, SINGLE, Taps, end_of

cdef enum:
    OUTPUTS = 4  # in the tallest tile
    VECTORS = 2 + SIMD_REGISTERS // 16  # of each output in the widest
    SUMS = OUTPUTS * VECTORS
    WORTH_SHARING = 2  # rows that all outputs of a tile must read

ctypedef fused word:
    float
    double
    int64_t

ctypedef fused element:
    Half
    BFloat16
    float
    double
    uint8_t
    int16_t
    uint16_t
    int64_t


cdef Py_ssize_t vector_bytes() noexcept nogil:
    return SIMD_BYTES


cdef bint sums_read(TypeCode code, Arithmetic arithmetic) noexcept nogil:
    """Whether `sum_rows` takes a source of this type."""
    if arithmetic == SINGLE:
        return code <= dtypes.FLOAT or code in (dtypes.UINT8, dtypes.INT16, dtypes.UINT16)
    if arithmetic == DOUBLE:
        return code == dtypes.DOUBLE
    return code == (dtypes.INT64 if arithmetic == INTEGER else dtypes.UINT8)


cdef void sum_rows(const Rows* rows) noexcept nogil:
    if rows.arithmetic >= FIXED:
        sum_fixed_rows(rows)
    elif rows.source_code == dtypes.FLOAT:
        sum_as(rows, <const float*>rows.source, <float*>rows.target)
    elif rows.source_code == dtypes.DOUBLE:
        sum_as(rows, <const double*>rows.source, <double*>rows.target)
    elif rows.source_code == dtypes.INT64:
        sum_as(rows, <const int64_t*>rows.source, <int64_t*>rows.target)
    elif rows.source_code == dtypes.UINT8:
        sum_as(rows, <const uint8_t*>rows.source, <float*>rows.target)
    elif rows.source_code == dtypes.INT16:
        sum_as(rows, <const int16_t*>rows.source, <float*>rows.target)
    elif rows.source_code == dtypes.UINT16:
        sum_as(rows, <const uint16_t*>rows.source, <float*>rows.target)
    elif rows.source_code == dtypes.HALF:
        sum_as(rows, <const Half*>rows.source, <float*>rows.target)
    else:
        sum_as(rows, <const BFloat16*>rows.source, <float*>rows.target)


cdef void sum_as(const Rows* rows, const element* source, word* target) noexcept nogil:
    """Sum whole groups of vectors, and then the rest, whose last vector overlaps the one before."""
    cdef Py_ssize_t width = lanes(target), length = rows.length, output = 0
    cdef Py_ssize_t whole = length - length % (VECTORS * width), rest = length - whole
    cdef Py_ssize_t start = whole, last = rest - width, full = (VECTORS - 1) * width
    cdef int outputs, vectors = ceil_div(rest, width)
    cdef Range ahead
    if sizeof(element) == sizeof(word) and length <= 2 * width and not rows.prefetches:
        sum_short_rows(rows, source, target)
        return
    while output < rows.outputs:
        outputs = 1 if sizeof(word) == 8 and not is_float(target) else tile_height(rows, output)
        ahead = rows_ahead(rows, output + outputs, outputs)
        if whole:
            sum_tiles(rows, source, target, output, outputs, VECTORS, 0, whole, full, ahead)
        if sizeof(element) < sizeof(word):  # these are read from `x`, whose rows are seldom short
            for start from whole <= start < length by width:
                last = min(length - width - start, 0)
                sum_tiles(rows, source, target, output, outputs, 1, start, start + 1, last, ahead)
        elif vectors == 1:
            sum_tiles(rows, source, target, output, outputs, 1, start, start + 1, last, ahead)
        elif vectors == 2:
            sum_tiles(rows, source, target, output, outputs, 2, start, start + 1, last, ahead)
        elif vectors == VECTORS:
            sum_tiles(rows, source, target, output, outputs, VECTORS, start, start + 1, last, ahead)
        elif vectors == 3:
            sum_tiles(rows, source, target, output, outputs, 3, start, start + 1, last, ahead)
        output += outputs


cdef inline void sum_short_rows(
    const Rows* rows, const element* source, word* target
) noexcept nogil:
    """Rows of one or two vectors would not repay the set-up of a tile."""
    cdef Py_ssize_t last = rows.length - lanes(target), output, tap
    cdef Vec[word] head, tail, weight
    cdef const element* row
    cdef Taps taps
    for output in range(rows.outputs):
        taps, head, tail = rows.taps[output], zeros(target), zeros(target)
        for tap in range(taps.count):
            row = <const element*>(<const char*>source + rows.offsets[taps.first + tap])
            weight = splat(<word>(<const word*>taps.weights)[tap])
            head = fma(load_as(row, target), weight, head)
            tail = fma(load_as(row + last, target), weight, tail)
        store(target, head)
        store(target + last, tail)
        target = <word*>(<char*>target + rows.target_stride)


cdef inline int tile_height(const Rows* rows, Py_ssize_t output) noexcept nogil:
    """How many outputs to make together, so that the rows they share are loaded once."""
    cdef const Taps* taps = rows.taps + output
    cdef Py_ssize_t most = min(rows.outputs - output, <Py_ssize_t>OUTPUTS), count = 1
    while (
        count < most
        and taps[count - 1].first <= taps[count].first <= end_of(taps[0]) - WORTH_SHARING
        and end_of(taps[count - 1]) <= end_of(taps[count])
    ):
        count += 1
    return 2 if count == 3 else count


cdef inline void sum_tiles(
    const Rows* rows, const element* source, word* target, Py_ssize_t output, int outputs,
    int vectors, Py_ssize_t start, Py_ssize_t end, Py_ssize_t last, Range ahead,
) noexcept nogil:
    if outputs == 1:
        sum_strip(rows, source, target, output, 1, vectors, start, end, last, ahead)
    elif outputs == 2:
        sum_strip(rows, source, target, output, 2, vectors, start, end, last, ahead)
    else:
        sum_strip(rows, source, target, output, OUTPUTS, vectors, start, end, last, ahead)


cdef inline void sum_strip(
    const Rows* rows, const element* source, word* target, Py_ssize_t output, int outputs,
    int vectors, Py_ssize_t start, Py_ssize_t end, Py_ssize_t last, Range ahead,
) noexcept nogil:
    """Sum each tile that starts in a range of elements. Its last vector starts at `last`.

    The outputs join in one by one as their windows start, and then drop out as those end.
    """
    cdef Vec[word] sums[SUMS]
    cdef const word* weights[OUTPUTS]  # indexed by cell
    cdef Py_ssize_t edges[2 * OUTPUTS]
    cdef Py_ssize_t width = lanes(target), stride = rows.target_stride, x
    cdef const Py_ssize_t* offsets = rows.offsets
    cdef word* to
    cdef Taps taps
    cdef int i, j
    for j in range(outputs):
        taps = rows.taps[output + j]
        weights[j] = <const word*>taps.weights - taps.first
        edges[j], edges[outputs + j] = taps.first, end_of(taps)
    for x from start <= x < end by vectors * width:
        prefetch_rows(source + x, offsets, ahead, vectors * width * sizeof(element))
        for i in range(outputs * vectors):
            sums[i] = zeros(target)
        add_rows(sums, weights, source + x, offsets, edges, 0, outputs, vectors, last, target)
        if outputs > 1:
            add_rows(sums, weights, source + x, offsets, edges, 1, outputs, vectors, last, target)
            add_rows(sums, weights, source + x, offsets, edges, 2, outputs, vectors, last, target)
        if outputs > 2:
            add_rows(sums, weights, source + x, offsets, edges, 3, outputs, vectors, last, target)
            add_rows(sums, weights, source + x, offsets, edges, 4, outputs, vectors, last, target)
            add_rows(sums, weights, source + x, offsets, edges, 5, outputs, vectors, last, target)
            add_rows(sums, weights, source + x, offsets, edges, 6, outputs, vectors, last, target)
        for j in range(outputs):
            to = <word*>(<char*>target + (output + j) * stride) + x
            for i in range(vectors):
                # The hardware is slow to follow several short rows that are written in turns.
                prefetch_far(<char*>to + outputs * stride + i * SIMD_BYTES)
                store(to + (last if i == vectors - 1 else i * width), sums[j * vectors + i])


cdef inline void add_rows(
    void* tile, void* tile_weights, const element* source, const Py_ssize_t* offsets,
    const Py_ssize_t* edges, int stage, int outputs, int vectors, Py_ssize_t last, const word* like,
) noexcept nogil:
    """Add the cells between two edges of windows to the outputs that read them."""
    cdef Vec[word]* sums = <Vec[word]*>tile
    cdef const word** weights = <const word**>tile_weights
    cdef Vec[word] values[VECTORS]
    cdef Vec[word] weight
    cdef const element* row
    cdef Py_ssize_t cell
    cdef int i, j
    for cell in range(edges[stage], edges[stage + 1]):
        row = <const element*>(<const char*>source + offsets[cell])
        for i in range(vectors):
            values[i] = load_as(row + (last if i == vectors - 1 else i * lanes(like)), like)
        for j in range(max(stage + 1 - outputs, 0), min(stage + 1, outputs)):
            weight = splat(<word>weights[j][cell])
            for i in range(vectors):
                sums[j * vectors + i] = fma(values[i], weight, sums[j * vectors + i])
