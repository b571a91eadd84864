# The loops that divide a run of sums, and round the means to an array's dtype.
#
# Each is empty for the dtypes that are never summed in its type.

from libc.math cimport NAN, fabs, ilogb, rint
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from fastconv._core.dtypes cimport real, storage
from fastconv._simd.convert cimport BFloat16, Half, load_as, store_as, store_part_as, store_up_to
from fastconv._simd.shuffle cimport even_lanes, odd_lanes
from fastconv._simd.vec cimport (
    SIMD_BYTES, Vec, is_nan, lanes, less, load, load_part, select, splat, store, zeros
)

from .axis cimport int128_t
from .sweep cimport EXTRA, SOURCE, TARGET, Runs, run_at

ctypedef struct Divisor:
    double count  # of depth and rows, and of the columns if these are all alike
    const void* columns  # otherwise their counts, one for each element
    double override  # 0 if there is none
    double reciprocal  # 0 unless it may stand in for the division, in the whole run


cdef inline Vec[real] counts_at(
    const Divisor* divisor, Py_ssize_t x, const real* like
) noexcept nogil:
    cdef Vec[real] counts = splat(<real>divisor.count)
    return counts * load(<const real*>divisor.columns + x) if divisor.columns else counts


cdef inline Vec[real] means_of(
    Vec[real] sums, Vec[real] counts, const Divisor* divisor, const real* like
) noexcept nogil:
    if divisor.reciprocal:
        return sums * splat(<real>divisor.reciprocal)
    if divisor.override:
        sums = sums / splat(<real>divisor.override)
        return select(less(zeros(like), counts), sums, splat(<real>NAN))
    return sums / counts


cdef inline Vec[int16_t] shift_to_even(Vec[int16_t] sums, int bits) noexcept nogil:
    """Divide by a power of two, to nearest, with ties to even."""
    cdef Vec[int16_t] is_odd = (sums >> bits) & splat(<int16_t>1)
    return (sums + is_odd + splat(<int16_t>((1 << (bits - 1)) - 1))) >> bits


cdef inline void divide_int16_sums(
    const int16_t* sums, storage* target, Py_ssize_t length, Divisor divisor
) noexcept nogil:
    cdef const float* like = NULL
    cdef Vec[float] means
    cdef Py_ssize_t x
    cdef int bits
    if storage is int8_t or storage is uint8_t:
        if divisor.reciprocal and divisor.count <= 128 and <int>divisor.count % 2 == 0:
            bits = ilogb(divisor.count)
            for x from 0 <= x < length by lanes(sums):
                store_up_to(target + x, shift_to_even(load(sums + x), bits), length - x)
            return
        for x from 0 <= x < length by lanes(like):
            means = means_of(load_as(sums + x, like), counts_at(&divisor, x, like), &divisor, like)
            store_up_to(target + x, select(is_nan(means), zeros(like), means), length - x)


cdef inline void divide_int32_sums(
    const int32_t* sums, storage* target, Py_ssize_t length, Divisor divisor
) noexcept nogil:
    cdef const double* like = NULL
    cdef Vec[double] means
    cdef Py_ssize_t x
    if storage is int8_t or storage is uint8_t or storage is int16_t or storage is uint16_t:
        for x from 0 <= x < length by lanes(like):
            means = means_of(load_as(sums + x, like), counts_at(&divisor, x, like), &divisor, like)
            store_up_to(target + x, select(is_nan(means), zeros(like), means), length - x)


cdef inline void divide_float_sums(
    const real* words, storage* target, Py_ssize_t length, Divisor divisor, bint ignore_nan
) noexcept nogil:
    cdef Vec[real] sums, counts, second, means, zero = zeros(words)
    cdef float singles[SIMD_BYTES]
    cdef Py_ssize_t width = lanes(words), x
    for x from 0 <= x < length by width:
        counts = counts_at(&divisor, x, words)
        if ignore_nan:
            sums, second = load(words + 2 * x), load(words + 2 * x + width)
            sums, counts = even_lanes(sums, second), counts - odd_lanes(sums, second)
        else:
            sums = load(words + x)
        means = means_of(sums, counts, &divisor, words)

        if real is double and (storage is Half or storage is BFloat16):
            store_as(&singles[0], means)
            store_part_as(target + x, load_part(&singles[0], width), min(length - x, width))
        elif storage is int64_t or storage is uint64_t or (real is float and storage is double):
            pass
        elif storage is Half or storage is BFloat16 or storage is float or storage is double:
            store_up_to(target + x, means, length - x)
        elif real is double or not (storage is int32_t or storage is uint32_t):
            store_up_to(target + x, select(is_nan(means), zero, means), length - x)


cdef inline void divide_plain_sums(
    Runs runs, Divisor divisor, bint varies, const real* like
) noexcept nogil:
    """A quicker `divide_float_sums`, for plain sums in runs of a vector or more."""
    cdef Py_ssize_t last = runs.length - lanes(like), run, x
    cdef Vec[real] count = splat(<real>divisor.count), reciprocal = splat(<real>divisor.reciprocal)
    cdef const real* sums
    cdef const real* columns
    cdef real* means
    for run in range(runs.count):
        sums, means = <const real*>run_at(&runs, SOURCE, run), <real*>run_at(&runs, TARGET, run)
        columns = <const real*>run_at(&runs, EXTRA, run)
        for x from 0 <= x < runs.length by lanes(like):
            x = min(x, last)
            if varies:
                store(means + x, load(sums + x) / (load(columns + x) * count))
            elif divisor.reciprocal:
                store(means + x, load(sums + x) * reciprocal)
            else:
                store(means + x, load(sums + x) / count)


cdef inline int128_t divide_to_even(int128_t total, int128_t count) noexcept nogil:
    if count < 0:
        total, count = -total, -count
    cdef int128_t size = -total if total < 0 else total
    cdef int128_t quotient = size // count
    quotient += 2 * (size - quotient * count) + (quotient & 1) > count
    return -quotient if total < 0 else quotient


cdef inline bint rounds_surely(double quotient) noexcept nogil:
    """Whether it is further from a tie than the error of three roundings."""
    return fabs(quotient - rint(quotient)) + fabs(quotient) * 1e-15 < 0.5


cdef inline void divide_exact_sums(
    const void* sums, Py_ssize_t word_bytes, storage* target, Py_ssize_t length, Divisor divisor
) noexcept nogil:
    """Divide integers of 8 or 16 bytes. Doubles settle all quotients that are far from a tie."""
    cdef int128_t values = <int128_t>1 << (8 * sizeof(storage)), low, high, total, mean
    cdef double columns = 1, count, quotient
    cdef Py_ssize_t x
    if not (storage is Half or storage is BFloat16 or storage is float or storage is double):
        low = 0 if <storage>-1 > 0 else -values // 2
        high = low + values - 1
        for x in range(length):
            total = (<const int64_t*>sums)[x] if word_bytes == 8 else (<const int128_t*>sums)[x]
            if divisor.columns:
                columns = (<const double*>divisor.columns)[x]
            count = divisor.count * columns
            quotient = <int64_t>total / (divisor.override or count)
            if count == 0 or fabs(divisor.override or count) > 1e37:  # far above any sum
                mean = 0
            elif total == <int64_t>total and rounds_surely(quotient):
                mean = <int64_t>rint(quotient)
            elif divisor.override:
                mean = divide_to_even(total, <int128_t>divisor.override)
            else:
                mean = divide_to_even(total, <int128_t>divisor.count * <int128_t>columns)
            target[x] = <storage>(low if mean < low else high if mean > high else mean)
