# Between an array's elements and the cells that are reduced, so that every pooling is a plain
# maximum or a plain sum:
#
# PLAIN       the element itself
# ORDERED     a float as an integer that sorts like it, with NaN above or below all else
# KEYS        such an integer and below it the element's place, so the largest key holds the index
# SUMS        a float, followed by a count of NaNs if they are ignored; for a few bytes, an int16
# EXACT_SUMS  a 128-bit integer
#
# Cells lie in scratch, where a loop may read and write whole vectors past the end of a run.

from libc.math cimport NAN, ilogb
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t

from fastconv._core.dtypes cimport real, storage
from .pool_boxes cimport EXTRA, SOURCE, TARGET, Block, row_of
from fastconv._simd.convert cimport BFloat16, Half, load_as, store_as, store_part_as
from fastconv._simd.reduce cimport int128_t
from fastconv._simd.convert cimport load_up_to, store_up_to
from fastconv._simd.shuffle cimport even_lanes, odd_lanes, zip_high, zip_low
from fastconv._simd.vec cimport (
    SIMD_BYTES, Mask, Vec, bit_cast, equal, iota, is_nan, lanes, less, load, load_part, maximum,
    prefetch, round_down, select, splat, store, zeros
)

cdef enum:
    AHEAD = 2048  # bytes from an element that is read to one that is prefetched

# The bits of an element.
ctypedef fused word:
    int8_t
    int16_t
    int32_t
    int64_t

# Half of a key.
ctypedef fused half_key:
    int32_t
    int64_t

# How to make an element's bits sort like its value.
ctypedef struct Order:
    int64_t sign  # the sign bit, extended
    int64_t flip  # the same for an unsigned integer, otherwise 0
    int64_t infinity  # 0 for an integer
    int64_t nan  # where a NaN sorts

ctypedef struct Divisor:
    double count  # from depth and rows, and from columns if these are all alike
    const void* columns  # otherwise their counts, one per element
    double override
    double reciprocal  # 0 unless it is exact and serves the whole run


cdef inline Order order_of(const storage* like, bint ignore_nan) noexcept nogil:
    cdef int64_t sign = <int64_t>(~<uint64_t>0 << (8 * sizeof(storage) - 1))
    cdef int64_t flip = 0, infinity = 0, nan
    if storage is Half:
        infinity = 0x7C00
    elif storage is BFloat16:
        infinity = 0x7F80
    elif storage is float:
        infinity = 0x7F800000
    elif storage is double:
        infinity = <int64_t>0x7FF << 52
    else:
        flip = sign if <storage>-1 > 0 else 0
    nan = infinity | infinity >> 1
    return Order(sign, flip, infinity, ~nan if ignore_nan else nan)


cdef inline void read_ordered(
    const word* source, word* cells, Py_ssize_t run, Order order
) noexcept nogil:
    cdef Vec[word] bits, size
    cdef Py_ssize_t x = 0
    while x < run:
        prefetch(<const char*>(source + x) + AHEAD)
        bits = load_up_to(source + x, run - x, cells)
        size = bits & splat(<word>~order.sign)
        bits = size ^ (bits >> (8 * sizeof(word) - 1))
        bits = select(less(splat(<word>order.infinity), size), splat(<word>order.nan), bits)
        store(cells + x, bits)
        x += lanes(cells)


cdef inline void write_ordered(
    const word* cells, word* target, Py_ssize_t run, Order order
) noexcept nogil:
    cdef Vec[word] bits, sign = splat(<word>order.sign)
    cdef Py_ssize_t x = 0
    while x < run:
        bits = load(cells + x)
        bits = select(equal(bits, sign), splat(<word>~order.infinity), bits)
        bits = bits ^ ((bits >> (8 * sizeof(word) - 1)) & splat(<word>~order.sign))
        store_up_to(target + x, bits, run - x)
        x += lanes(cells)


cdef inline void read_keys(
    const word* source, half_key* cells, Py_ssize_t run, Order order, Py_ssize_t offset
) noexcept nogil:
    """Make keys of elements that start `offset` into the array.

    The low half falls with the offset, so the first of equals wins; for a NaN it rises. Its
    lowest bit keeps a float's sign, since both zeros sort alike.
    """
    cdef Vec[half_key] high, low, size, negative, ones = splat(<half_key>-1)
    cdef Vec[half_key] places = iota(<half_key>offset) << 1
    cdef Mask[half_key] nan
    cdef Py_ssize_t x = 0
    while x < run:
        prefetch(<const char*>(source + x) + AHEAD)
        high = load_up_to(source + x, run - x, cells)
        if order.infinity:
            size = high & splat(<half_key>~order.sign)
            negative = high >> (8 * sizeof(half_key) - 1)
            nan = less(splat(<half_key>order.infinity), size)
            high = select(nan, splat(<half_key>order.nan), (size ^ negative) - negative)
            low = places - negative
            low = select(nan, low, low ^ ones)
        else:
            high, low = high ^ splat(<half_key>order.flip), places ^ ones
        store(cells + 2 * x, zip_low(low, high))
        store(cells + 2 * x + lanes(cells), zip_high(low, high))
        places = places + splat(<half_key>(2 * lanes(cells)))
        x += lanes(cells)


cdef inline void write_key_values(
    const half_key* cells, word* target, Py_ssize_t run, Order order
) noexcept nogil:
    cdef Vec[half_key] first, second, high, low, bits, sign = splat(<half_key>order.sign)
    cdef int top = 8 * sizeof(half_key) - 1
    cdef Py_ssize_t x = 0
    while x < run:
        first, second = load(cells + 2 * x), load(cells + 2 * x + lanes(cells))
        high = maximum(odd_lanes(first, second), sign)  # only an empty window's is lower
        if order.infinity:
            low = even_lanes(first, second)
            bits = (((low ^ (low >> top)) << top) >> top) & sign
            bits = bits | maximum(high, zeros(cells) - high)
            bits = select(equal(high, sign), sign | splat(<half_key>order.infinity), bits)
        else:
            bits = high ^ splat(<half_key>order.flip)
        store_up_to(target + x, bits, run - x)
        x += lanes(cells)


cdef inline void write_key_indices(
    const int64_t* cells, int64_t* target, Py_ssize_t run, bint wide, double channels, double plane
) noexcept nogil:
    """Turn offsets in the array into indices in a plane. Doubles divide them, exactly."""
    cdef Vec[double] half = splat(<double>0.5), shift = splat(<double>(<int64_t>1 << 52)), pixel
    cdef Vec[double] per_channel = splat(1 / channels), per_plane = splat(1 / plane)
    cdef Vec[int64_t] first, second, low, index, lowest = splat(<int64_t>(<uint64_t>1 << 63))
    cdef Vec[int64_t] shift_bits = bit_cast(shift, cells)
    cdef Mask[int64_t] empty
    cdef Py_ssize_t x = 0
    while x < run:
        if wide:
            first, second = load(cells + 2 * x), load(cells + 2 * x + lanes(cells))
            low = even_lanes(first, second)
            empty = equal(odd_lanes(first, second) ^ lowest | low, zeros(cells))
        else:
            low = load(cells + x)
            empty = equal(low, lowest)
            low = (low << 32) >> 32
        pixel = bit_cast(((low ^ (low >> 63)) >> 1) | shift_bits, &plane) - shift
        pixel = round_down((pixel + half) * per_channel)
        pixel = pixel - round_down((pixel + half) * per_plane) * splat(plane)
        index = select(empty, splat(<int64_t>-1), bit_cast(pixel + shift, cells) ^ shift_bits)
        store_up_to(target + x, index, run - x)
        x += lanes(cells)


cdef inline void read_sums(
    const storage* source, real* cells, Py_ssize_t run, bint ignore_nan
) noexcept nogil:
    cdef Vec[real] values, nans
    cdef Py_ssize_t x = 0
    while x < run:
        prefetch(<const char*>(source + x) + AHEAD)
        values = load_up_to(source + x, run - x, cells)
        if ignore_nan:
            nans = select(is_nan(values), splat(<real>1), zeros(cells))
            values = select(is_nan(values), zeros(cells), values)
            store(cells + 2 * x, zip_low(values, nans))
            store(cells + 2 * x + lanes(cells), zip_high(values, nans))
        else:
            store(cells + x, values)
        x += lanes(cells)


cdef inline void read_short_sums(
    const storage* source, int16_t* cells, Py_ssize_t run
) noexcept nogil:
    cdef Py_ssize_t x
    if storage is int8_t or storage is uint8_t:
        for x from 0 <= x < run by lanes(cells):
            store(cells + x, load_up_to(source + x, run - x, cells))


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
    cdef Vec[int16_t] is_odd = (sums >> bits) & splat(<int16_t>1)
    return (sums + is_odd + splat(<int16_t>((1 << (bits - 1)) - 1))) >> bits


cdef inline void write_short_means(
    const int16_t* cells, storage* target, Py_ssize_t run, Divisor divisor
) noexcept nogil:
    cdef const float* like = NULL
    cdef Vec[float] means
    cdef Py_ssize_t x
    cdef int bits
    if storage is int8_t or storage is uint8_t:
        if divisor.reciprocal and 2 <= divisor.count <= 128:
            bits = ilogb(divisor.count)
            for x from 0 <= x < run by lanes(cells):
                store_up_to(target + x, shift_to_even(load(cells + x), bits), run - x)
            return
        for x from 0 <= x < run by lanes(like):
            means = means_of(load_as(cells + x, like), counts_at(&divisor, x, like), &divisor, like)
            store_up_to(target + x, select(is_nan(means), zeros(like), means), run - x)


cdef inline void write_means(
    const real* cells, storage* target, Py_ssize_t run, Divisor divisor, bint ignore_nan
) noexcept nogil:
    cdef Vec[real] sums, counts, second, means, zero = zeros(cells)
    cdef float singles[SIMD_BYTES]
    cdef Py_ssize_t x = 0
    while x < run:
        counts = counts_at(&divisor, x, cells)
        if ignore_nan:
            sums, second = load(cells + 2 * x), load(cells + 2 * x + lanes(cells))
            sums, counts = even_lanes(sums, second), counts - odd_lanes(sums, second)
        else:
            sums = load(cells + x)
        means = means_of(sums, counts, &divisor, cells)

        if real is double and (storage is Half or storage is BFloat16):
            store_as(&singles[0], means)
            store_part_as(
                target + x, load_part(&singles[0], lanes(cells)), min(run - x, lanes(cells))
            )
        elif real is float and storage is double:
            pass  # never planned
        elif storage is Half or storage is BFloat16 or storage is float or storage is double:
            store_up_to(target + x, means, run - x)
        elif storage is int64_t or storage is uint64_t:
            pass  # these take exact sums
        elif real is double or not (storage is int32_t or storage is uint32_t):
            means = select(is_nan(means), zero, means)
            store_up_to(target + x, means, run - x)
        x += lanes(cells)


cdef inline Vec[real] quotients(
    const real* sums, const real* columns, real count, real reciprocal
) noexcept nogil:
    if columns:
        return load(sums) / (load(columns) * splat(count))
    return load(sums) * splat(reciprocal) if reciprocal else load(sums) / splat(count)


cdef inline void divide_rows(
    Block block, Divisor divisor, bint has_columns, const real* like
) noexcept nogil:
    """Like `write_means`, for plain cells in runs of a vector or more: short rows cost less."""
    cdef Py_ssize_t last = block.run - lanes(like), row, x
    cdef real count = divisor.count, reciprocal = divisor.reciprocal
    cdef const real* sums
    cdef const real* columns = NULL
    cdef real* means
    for row in range(block.rows):
        sums, means = <const real*>row_of(&block, SOURCE, row), <real*>row_of(&block, TARGET, row)
        x = 0
        while True:
            if has_columns:
                columns = <const real*>row_of(&block, EXTRA, row) + x
            store(means + x, quotients(sums + x, columns, count, reciprocal))
            if x == last:
                break
            x = min(x + lanes(like), last)


cdef inline void read_exact(const storage* source, int128_t* cells, Py_ssize_t run) noexcept nogil:
    cdef Py_ssize_t x
    if not (storage is Half or storage is BFloat16 or storage is float or storage is double):
        for x in range(run):
            cells[x] = source[x]


cdef inline int128_t divide_to_even(int128_t total, int128_t count) noexcept nogil:
    if count < 0:
        total, count = -total, -count
    cdef int128_t size = -total if total < 0 else total
    cdef int128_t quotient = size // count
    quotient += 2 * (size - quotient * count) + (quotient & 1) > count
    return -quotient if total < 0 else quotient


cdef inline void write_exact(
    const int128_t* cells, storage* target, Py_ssize_t run, Divisor divisor
) noexcept nogil:
    cdef Order order = order_of(target, False)
    cdef int128_t low = order.sign - order.flip, high = <int128_t>~order.sign - order.flip, mean
    cdef double columns = 1, count
    cdef Py_ssize_t x
    if not (storage is Half or storage is BFloat16 or storage is float or storage is double):
        for x in range(run):
            if divisor.columns:
                columns = (<const double*>divisor.columns)[x]
            count = divisor.count * columns
            if count == 0 or abs(divisor.override or count) > 1e37:  # far above any sum
                mean = 0
            elif divisor.override:
                mean = divide_to_even(cells[x], <int128_t>divisor.override)
            else:
                mean = divide_to_even(cells[x], <int128_t>divisor.count * <int128_t>columns)
            target[x] = <storage>(low if mean < low else high if mean > high else mean)
