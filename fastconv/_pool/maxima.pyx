"""Turning elements into integers whose plain maximum is the wanted extreme, and back.

See ORDERED and KEYS in `plan.pxd`. Words lie in scratch, where a loop may read and write whole
vectors past the end of a run.
"""

from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint64_t

from fastconv._core cimport dtypes
from fastconv._shared.tensor cimport AXES, Format
from fastconv._simd.convert cimport load_up_to, store_up_to
from fastconv._simd.shuffle cimport even_lanes, odd_lanes, zip_high, zip_low
from fastconv._simd.vec cimport (
    SIMD_BYTES, Mask, Vec, equal, lanes, less, load, maximum, prefetch, select, splat, store, zeros
)

from .axis cimport CHANNELS, COLUMNS
from .plan cimport ORDERED, flip_of
from .sweep cimport (
    EXTRA, SOURCE, TARGET, Runs, Sweep, next_runs, run_at, start_sweep, take_pixels_as_elements
)

cdef enum:
    AHEAD = 2048  # bytes from an element that is read to one that is prefetched

ctypedef fused element_bits:
    int8_t
    int16_t
    int32_t
    int64_t

ctypedef fused half_key:
    int32_t
    int64_t

# How to make an element's bits sort like its value.
ctypedef struct SortOrder:
    int64_t sign  # the sign bit, extended
    int64_t flip  # see `flip_of`
    int64_t infinity  # 0 for an integer
    int64_t nan  # where a NaN sorts
    bint is_bool

# The elements of a run are pixels of `channels`, whose indices grow by `step`.
ctypedef struct RunIndices:
    Py_ssize_t channels, step


cdef SortOrder sort_order(const PoolPlan* plan) noexcept nogil:
    cdef Format format = plan.element
    cdef int64_t sign = <int64_t>(~<uint64_t>0 << (8 * format.size - 1)), infinity = 0
    if format.code == dtypes.HALF:
        infinity = 0x7C00
    elif format.code == dtypes.BFLOAT16:
        infinity = 0x7F80
    elif format.code == dtypes.FLOAT:
        infinity = 0x7F800000
    elif format.code == dtypes.DOUBLE:
        infinity = <int64_t>0x7FF << 52
    cdef int64_t nan = infinity | infinity >> 1
    return SortOrder(
        sign, flip_of(plan), infinity, ~nan if plan.ignore_nan else nan, format.code == dtypes.BOOL
    )


cdef void encode_maxima(
    const PoolPlan* plan, const PoolBlock* block, Tensor elements, Tensor words
) noexcept nogil:
    """Make ordered words or keys of the elements that a block reads."""
    cdef SortOrder order = sort_order(plan)
    cdef RunIndices run_indices = RunIndices(1, 0)
    cdef Tensor indices = elements  # a tensor whose addresses are the indices of the cells
    cdef Sweep sweep
    cdef int along
    indices.data = <char*>plan.first_index
    for along in range(AXES):
        indices.strides[along] = plan.axes[along].index_step
        indices.data += block.cells[along].first * plan.axes[along].index_step
    if has_dense_rows(&elements) and has_dense_rows(&words):
        run_indices = RunIndices(words.shape[CHANNELS], indices.strides[COLUMNS])
        take_pixels_as_elements(&elements)
        take_pixels_as_elements(&words)
        take_pixels_as_elements(&indices)
    start_sweep(&sweep, &elements, &words, &indices)
    while True:
        if elements.format.size == 1:
            encode_runs(plan, sweep.runs, order, run_indices, <int8_t*>NULL)
        elif elements.format.size == 2:
            encode_runs(plan, sweep.runs, order, run_indices, <int16_t*>NULL)
        elif elements.format.size == 4:
            encode_runs(plan, sweep.runs, order, run_indices, <int32_t*>NULL)
        else:
            encode_runs(plan, sweep.runs, order, run_indices, <int64_t*>NULL)
        if not next_runs(&sweep):
            return


cdef inline bint has_dense_rows(const Tensor* tensor) noexcept nogil:
    return tensor.strides[COLUMNS] == tensor.shape[CHANNELS] * tensor.strides[CHANNELS]


cdef void decode_maxima(
    const PoolPlan* plan, const Tensor* words, const Tensor* values, const Tensor* indices
) noexcept nogil:
    """Write the values of ordered words or keys, and the indices of keys."""
    cdef SortOrder order = sort_order(plan)
    cdef Sweep sweep
    start_sweep(&sweep, words, values, indices if plan.has_indices else NULL)
    while True:
        if values.format.size == 1:
            decode_runs(plan, sweep.runs, order, <int8_t*>NULL)
        elif values.format.size == 2:
            decode_runs(plan, sweep.runs, order, <int16_t*>NULL)
        elif values.format.size == 4:
            decode_runs(plan, sweep.runs, order, <int32_t*>NULL)
        else:
            decode_runs(plan, sweep.runs, order, <int64_t*>NULL)
        if not next_runs(&sweep):
            return


cdef inline void encode_runs(
    const PoolPlan* plan, Runs runs, SortOrder order, RunIndices indices, const element_bits* like
) noexcept nogil:
    cdef Py_ssize_t run
    if plan.encoding == ORDERED:
        for run in range(runs.count):
            encode_ordered(
                <const element_bits*>run_at(&runs, SOURCE, run),
                <element_bits*>run_at(&runs, TARGET, run), runs.length * indices.channels, order,
            )
    elif plan.word_bytes == 16:
        encode_keys(runs, order, indices, like, <int64_t*>NULL)
    elif element_bits is not int64_t:
        encode_keys(runs, order, indices, like, <int32_t*>NULL)


cdef inline void decode_runs(
    const PoolPlan* plan, Runs runs, SortOrder order, const element_bits* like
) noexcept nogil:
    cdef Py_ssize_t run
    cdef const void* words
    cdef element_bits* values
    for run in range(runs.count):
        words, values = run_at(&runs, SOURCE, run), <element_bits*>run_at(&runs, TARGET, run)
        if plan.encoding == ORDERED:
            decode_ordered(<const element_bits*>words, values, runs.length, order)
            continue
        if plan.word_bytes == 16:
            decode_values(<const int64_t*>words, values, runs.length, order)
        elif element_bits is not int64_t:
            decode_values(<const int32_t*>words, values, runs.length, order)
        decode_indices(
            <const int64_t*>words, <int64_t*>run_at(&runs, EXTRA, run), runs.length,
            plan.word_bytes == 16,
        )


cdef inline void encode_ordered(
    const element_bits* source, element_bits* words, Py_ssize_t length, SortOrder order
) noexcept nogil:
    cdef Vec[element_bits] bits, size, infinity = splat(<element_bits>order.infinity)
    cdef Py_ssize_t x
    for x from 0 <= x < length by lanes(words):
        prefetch(<const char*>(source + x) + AHEAD)
        bits = load_up_to(source + x, length - x, words) ^ splat(<element_bits>order.flip)
        size = bits & splat(<element_bits>~order.sign)
        bits = size ^ (bits >> (8 * sizeof(element_bits) - 1))
        store(words + x, select(less(infinity, size), splat(<element_bits>order.nan), bits))


cdef inline void decode_ordered(
    const element_bits* words, element_bits* target, Py_ssize_t length, SortOrder order
) noexcept nogil:
    cdef Vec[element_bits] bits, empty = splat(<element_bits>order.sign)
    cdef Py_ssize_t x
    for x from 0 <= x < length by lanes(words):
        bits = load(words + x)
        bits = select(equal(bits, empty), splat(<element_bits>~order.infinity), bits)
        bits = bits ^ ((bits >> (8 * sizeof(element_bits) - 1)) & splat(<element_bits>~order.sign))
        store_up_to(target + x, bits ^ splat(<element_bits>order.flip), length - x)


cdef inline void encode_keys(
    Runs runs, SortOrder order, RunIndices indices, const element_bits* element,
    const half_key* like,
) noexcept nogil:
    """The high half of a key sorts like the element.

    The low half falls as the index grows, so that the first of equals wins; for a NaN it rises. Its
    lowest bit keeps a float's sign, since both zeros sort alike.
    """
    cdef half_key first_channels[SIMD_BYTES]
    cdef half_key first_places[SIMD_BYTES]
    cdef Py_ssize_t channel = 0, pixel = 0, length = runs.length * indices.channels, run, x
    for x in range(lanes(like)):
        first_channels[x], first_places[x] = channel, 2 * pixel * indices.step
        channel += 1
        if channel == indices.channels:
            channel, pixel = 0, pixel + 1

    # From one vector to the next, each lane advances by `pixel` pixels and `channel` channels.
    cdef Vec[half_key] count = splat(<half_key>indices.channels), ones = splat(<half_key>-1)
    cdef Vec[half_key] step = splat(<half_key>(2 * indices.step))
    cdef Vec[half_key] channels, places, high, low, size, negative
    cdef Mask[half_key] nan, same_pixel
    cdef const element_bits* source
    cdef half_key* keys
    for run in range(runs.count):
        source = <const element_bits*>run_at(&runs, SOURCE, run)
        keys = <half_key*>run_at(&runs, TARGET, run)
        channels = load(&first_channels[0])
        places = splat(<half_key>(2 * <Py_ssize_t>run_at(&runs, EXTRA, run)))
        places = places + load(&first_places[0])
        for x from 0 <= x < length by lanes(like):
            prefetch(<const char*>(source + x) + AHEAD)
            high = load_up_to(source + x, length - x, like)
            if order.is_bool:
                high = select(equal(high, zeros(like)), high, splat(<half_key>1))
            high, low = high ^ splat(<half_key>order.flip), places ^ ones
            if order.infinity:
                size = high & splat(<half_key>~order.sign)
                negative = high >> (8 * sizeof(half_key) - 1)
                nan = less(splat(<half_key>order.infinity), size)
                high = select(nan, splat(<half_key>order.nan), (size ^ negative) - negative)
                low = select(nan, places - negative, (places - negative) ^ ones)
            store(keys + 2 * x, zip_low(low, high))
            store(keys + 2 * x + lanes(like), zip_high(low, high))
            places = places + splat(<half_key>(2 * pixel * indices.step))
            if channel:
                channels = channels + splat(<half_key>channel)
                same_pixel = less(channels, count)
                channels = select(same_pixel, channels, channels - count)
                places = select(same_pixel, places, places + step)


cdef inline void decode_values(
    const half_key* keys, element_bits* target, Py_ssize_t length, SortOrder order
) noexcept nogil:
    cdef Vec[half_key] first, second, high, low, bits, sign = splat(<half_key>order.sign)
    cdef int top = 8 * sizeof(half_key) - 1
    cdef Py_ssize_t x
    for x from 0 <= x < length by lanes(keys):
        first, second = load(keys + 2 * x), load(keys + 2 * x + lanes(keys))
        high = maximum(odd_lanes(first, second), sign)  # only an empty window's is lower
        if order.infinity:
            low = even_lanes(first, second)
            bits = (((low ^ (low >> top)) << top) >> top) & sign
            bits = bits | maximum(high, zeros(keys) - high)
            high = select(equal(high, sign), sign | splat(<half_key>order.infinity), bits)
        store_up_to(target + x, high ^ splat(<half_key>order.flip), length - x)


cdef void decode_indices(
    const int64_t* keys, int64_t* target, Py_ssize_t length, bint wide
) noexcept nogil:
    """Keys have 128 bits if they are `wide`, and otherwise 64. An empty window gives -1."""
    cdef Vec[int64_t] first, second, low, lowest = splat(<int64_t>(<uint64_t>1 << 63))
    cdef Mask[int64_t] empty
    cdef Py_ssize_t x
    for x from 0 <= x < length by lanes(keys):
        if wide:
            first, second = load(keys + 2 * x), load(keys + 2 * x + lanes(keys))
            low = even_lanes(first, second)
            empty = equal(odd_lanes(first, second) ^ lowest | low, zeros(keys))
        else:
            low = load(keys + x)
            empty = equal(low, lowest)
            low = (low << 32) >> 32
        low = select(empty, splat(<int64_t>-1), (low ^ (low >> 63)) >> 1)
        store_up_to(target + x, low, length - x)
