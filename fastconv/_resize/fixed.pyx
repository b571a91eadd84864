"""Weighted sums of rows of bytes, in 16-bit fixed point.

Two rows are interleaved, and one instruction multiplies each pair by its two weights and adds them
in 32 bits. Between passes a word has 6 bits after the point and room for a filter's overshoot.

Pillow's weights have 22 bits, so they take two rounds, and it clips each pass to whole bytes.
"""

from libc.stdint cimport int32_t
from libc.string cimport memcpy

from fastconv._core cimport dtypes
from fastconv._shared.sizes cimport Range
from fastconv._simd.convert cimport load_as
from fastconv._simd.lanes cimport (
    add_pair_products,
    alternate_runs,
    pack_runs,
    store_saturated,
    zip_runs_high,
    zip_runs_low,
)
from fastconv._simd.vec cimport SIMD_BYTES, load, maximum, minimum, store, zeros

from .rows cimport prefetch_rows, rows_ahead
from .table cimport FIXED, LOW_BITS, PILLOW_BITS, WEIGHT_BITS, Taps

cdef enum:
    WORDS = SIMD_BYTES // 2  # in a vector
    VECTORS = 4  # of words that are summed at once
    SUMS = 2 * VECTORS

ctypedef fused element:
    uint8_t
    int16_t


cdef void widen_bytes(
    int16_t* words, const uint8_t* data, Py_ssize_t count, Arithmetic arithmetic
) noexcept nogil:
    """`count` is a multiple of a vector of words, here and in `narrow_words`."""
    cdef int bits = 0 if arithmetic == PILLOW else FRACTION_BITS
    cdef Py_ssize_t x
    for x from 0 <= x < count by WORDS:
        store(words + x, load_as(data + x, words) << bits)


cdef void narrow_words(
    uint8_t* data, const int16_t* words, Py_ssize_t count, Arithmetic arithmetic
) noexcept nogil:
    cdef Py_ssize_t x
    for x from 0 <= x < count by WORDS:
        store_saturated(data + x, whole_numbers(load(words + x), arithmetic), WORDS)


cdef void sum_fixed_rows(const Rows* rows) noexcept nogil:
    if rows.source_code == dtypes.UINT8 and rows.arithmetic == FIXED:
        sum_as(rows, <const uint8_t*>rows.source, FIXED)
    elif rows.source_code == dtypes.UINT8:
        sum_as(rows, <const uint8_t*>rows.source, PILLOW)
    elif rows.arithmetic == FIXED:
        sum_as(rows, <const int16_t*>rows.source, FIXED)
    else:
        sum_as(rows, <const int16_t*>rows.source, PILLOW)


cdef inline void sum_as(
    const Rows* rows, const element* source, Arithmetic arithmetic
) noexcept nogil:
    """Sum whole groups of vectors, and then the rest, whose last load overlaps the one before."""
    cdef Py_ssize_t width = SIMD_BYTES // sizeof(element), length = rows.length
    cdef Py_ssize_t whole = length - length % (VECTORS * WORDS), rest = length - whole
    if whole:
        sum_strip(rows, source, 0, whole, VECTORS, VECTORS * WORDS - width, arithmetic)
    if rest > (2 if sizeof(element) == 1 else 3) * WORDS:
        sum_strip(rows, source, whole, whole + 1, 4, rest - width, arithmetic)
    elif element is int16_t and rest > 2 * WORDS:
        sum_strip(rows, source, whole, whole + 1, 3, rest - width, arithmetic)
    elif rest > (0 if sizeof(element) == 1 else WORDS):
        sum_strip(rows, source, whole, whole + 1, 2, rest - width, arithmetic)
    elif element is int16_t and rest:
        sum_strip(rows, source, whole, whole + 1, 1, rest - width, arithmetic)


cdef inline void sum_strip(
    const Rows* rows, const element* source, Py_ssize_t start, Py_ssize_t end, int vectors,
    Py_ssize_t last, Arithmetic arithmetic,
) noexcept nogil:
    """Sum each group of vectors that starts in a range. Its last load starts at `last`."""
    cdef Vec[int32_t] sums[SUMS]
    cdef Vec[int16_t] words[VECTORS]
    cdef bint to_bytes = rows.target_code == dtypes.UINT8
    cdef int shift = WEIGHT_BITS - (FRACTION_BITS if sizeof(element) == 1 else 0), i
    cdef Py_ssize_t output, x, place
    cdef const Py_ssize_t* offsets
    cdef const int16_t* weights
    cdef char* target
    cdef Range ahead
    cdef Taps taps
    if arithmetic == PILLOW:
        shift = PILLOW_BITS
    cdef int32_t half = 1 << shift - 1 - (LOW_BITS if arithmetic == PILLOW else 0)
    for output in range(rows.outputs):
        taps, target = rows.taps[output], rows.target + output * rows.target_stride
        offsets, weights = rows.offsets + taps.first, <const int16_t*>taps.weights
        ahead = rows_ahead(rows, output + 1, 1)
        for x from start <= x < end by vectors * WORDS:
            if element is uint8_t:
                prefetch_rows(source + x, rows.offsets, ahead, vectors * WORDS)
            for i in range(2 * vectors):
                sums[i] = splat(half)
            add_rows(sums, source + x, offsets, weights, taps.count, vectors, last)
            if arithmetic == PILLOW:
                for i in range(2 * vectors):
                    sums[i] = sums[i] << LOW_BITS
                add_rows(sums, source + x, offsets, weights + taps.count, taps.count, vectors, last)

            for i in range(vectors):
                words[i] = pack_runs(sums[2 * i] >> shift, sums[2 * i + 1] >> shift)
                if arithmetic == PILLOW:
                    words[i] = minimum(maximum(words[i], splat(<int16_t>0)), splat(<int16_t>255))
                if element is uint8_t and i % 2:
                    alternate_runs(words[i - 1], words[i])
            for i in range(vectors):
                place = last if i == vectors - 1 else i * WORDS
                if element is uint8_t and i >= vectors - 2:
                    place = last + i % 2 * WORDS
                if to_bytes:
                    store_saturated(
                        <uint8_t*>target + x + place, whole_numbers(words[i], arithmetic), WORDS
                    )
                else:
                    store(<int16_t*>target + x + place, words[i])


cdef inline void add_rows(
    Vec[int32_t]* sums, const element* source, const Py_ssize_t* offsets, const int16_t* weights,
    Py_ssize_t count, int vectors, Py_ssize_t last,
) noexcept nogil:
    cdef Py_ssize_t tap
    for tap in range(0, count - 1, 2):
        add_pair(sums, source, offsets + tap, weights + tap, True, vectors, last)
    if count & 1:
        add_pair(sums, source, offsets + count - 1, weights + count - 1, False, vectors, last)


cdef inline void add_pair(
    Vec[int32_t]* sums, const element* source, const Py_ssize_t* offsets, const int16_t* weights,
    bint both, int vectors, Py_ssize_t last,
) noexcept nogil:
    """Add two rows, or one and a row of zeros."""
    cdef const element* first = <const element*>(<const char*>source + offsets[0])
    cdef const element* second = <const element*>(<const char*>source + offsets[both])
    cdef int loads = vectors * sizeof(element) // 2, i
    cdef Vec[element] a, b, low, high, zero = zeros(source)
    cdef Py_ssize_t x
    cdef int32_t two_weights
    memcpy(&two_weights, weights, 4)
    cdef Vec[int32_t] pair = splat(two_weights)
    for i in range(loads):
        x = last if i == loads - 1 else i * (SIMD_BYTES // sizeof(element))
        a, b = load(first + x), load(second + x) if both else zero
        low, high = zip_runs_low(a, b), zip_runs_high(a, b)
        if element is uint8_t:
            sums[4 * i] = add_pair_products(zip_runs_low(low, zero), pair, sums[4 * i])
            sums[4 * i + 1] = add_pair_products(zip_runs_high(low, zero), pair, sums[4 * i + 1])
            sums[4 * i + 2] = add_pair_products(zip_runs_low(high, zero), pair, sums[4 * i + 2])
            sums[4 * i + 3] = add_pair_products(zip_runs_high(high, zero), pair, sums[4 * i + 3])
        else:
            sums[2 * i] = add_pair_products(low, pair, sums[2 * i])
            sums[2 * i + 1] = add_pair_products(high, pair, sums[2 * i + 1])
