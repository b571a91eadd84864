"""Weighted sums of rows in float, double or int64 words.

Each sum adds its taps in order, and reads no other row, however the loops are cut.
"""

from libc.stdint cimport int16_t, int64_t, uint8_t, uint16_t

from fastconv._core cimport dtypes
from fastconv._simd.convert cimport BFloat16, Half, load_as
from fastconv._simd.vec cimport SIMD_BYTES, Vec, fma, lanes, splat, store, zeros

from .fixed cimport sum_fixed_rows
from .table cimport DOUBLE, FIXED, INTEGER, SINGLE, Taps

cdef enum:
    VECTORS = 4  # of each output that are summed at once
    WORTH_PAIRING = 3  # rows that two outputs must share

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


cdef inline void sum_as(const Rows* rows, const element* source, word* target) noexcept nogil:
    """Sum whole groups of vectors, and then the rest, whose last vector overlaps the one before."""
    cdef Py_ssize_t width = lanes(target), length = rows.length
    cdef Py_ssize_t whole = length - length % (VECTORS * width), rest = length - whole
    if whole:
        sum_strip(rows, source, target, whole, VECTORS, (VECTORS - 1) * width)
    source, target = source + whole, target + whole
    if rest > 3 * width:
        sum_strip(rows, source, target, 1, 4, rest - width)
    elif rest > 2 * width:
        sum_strip(rows, source, target, 1, 3, rest - width)
    elif rest > width:
        sum_strip(rows, source, target, 1, 2, rest - width)
    elif rest:
        sum_strip(rows, source, target, 1, 1, rest - width)


cdef inline void sum_strip(
    const Rows* rows, const element* source, word* target, Py_ssize_t length, int vectors,
    Py_ssize_t last,
) noexcept nogil:
    """Sum each group of vectors that starts before `length`. Its last one starts at `last`.

    Two outputs whose windows overlap are made together, so the rows they share are loaded once.
    """
    cdef Vec[word] first_sums[VECTORS]
    cdef Vec[word] second_sums[VECTORS]
    cdef Py_ssize_t stride = rows.target_stride, output = 0, outputs = rows.outputs
    cdef Py_ssize_t step = vectors * lanes(target), x, shared, alone
    cdef const Py_ssize_t* offsets
    cdef const word* weights
    cdef const word* others
    cdef word* to
    cdef Taps a, b
    while output < outputs:
        a, b = rows.taps[output], rows.taps[min(output + 1, outputs - 1)]
        offsets, weights, others = rows.offsets + a.first, <word*>a.weights, <word*>b.weights
        to = <word*>(<char*>target + output * stride)
        alone = b.first - a.first
        shared = a.count - alone
        output += 1
        if output == outputs or alone < 0 or not WORTH_PAIRING <= shared <= b.count:
            for x from 0 <= x < length by step:
                clear(first_sums, vectors, target)
                add_rows(
                    first_sums, weights, NULL, NULL, source + x, offsets, a.count, vectors, last
                )
                put(to + x, first_sums, vectors, last)
            continue
        output += 1
        for x from 0 <= x < length by step:
            clear(first_sums, vectors, target)
            clear(second_sums, vectors, target)
            add_rows(first_sums, weights, NULL, NULL, source + x, offsets, alone, vectors, last)
            add_rows(
                first_sums, weights + alone, second_sums, others,
                source + x, offsets + alone, shared, vectors, last,
            )
            add_rows(
                second_sums, others + shared, NULL, NULL,
                source + x, offsets + a.count, b.count - shared, vectors, last,
            )
            put(to + x, first_sums, vectors, last)
            put(<word*>(<char*>to + stride) + x, second_sums, vectors, last)


cdef inline void add_rows(
    void* sums, const word* weights, void* other_sums, const void* others, const element* source,
    const Py_ssize_t* offsets, Py_ssize_t count, int vectors, Py_ssize_t last,
) noexcept nogil:
    cdef Vec[word]* first = <Vec[word]*>sums
    cdef Vec[word]* second = <Vec[word]*>other_sums
    cdef Vec[word] values
    cdef const element* row
    cdef Py_ssize_t tap
    cdef int i
    for tap in range(count):
        row = <const element*>(<const char*>source + offsets[tap])
        for i in range(vectors):
            values = load_as(row + (last if i == vectors - 1 else i * lanes(weights)), weights)
            first[i] = fma(values, splat(<word>weights[tap]), first[i])
            if second != NULL:
                second[i] = fma(values, splat((<word*>others)[tap]), second[i])


cdef inline void clear(void* sums, int vectors, const word* like) noexcept nogil:
    cdef int i
    for i in range(vectors):
        (<Vec[word]*>sums)[i] = zeros(like)


cdef inline void put(word* target, const void* sums, int vectors, Py_ssize_t last) noexcept nogil:
    cdef int i
    for i in range(vectors):
        store(target + (last if i == vectors - 1 else i * lanes(target)), (<Vec[word]*>sums)[i])
