"""Turning elements into the wider words that an average sums. See WIDENED in `plan.pxd`."""

from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from fastconv._core cimport dtypes
from fastconv._core.dtypes cimport real
from fastconv._shared.box cimport Box, add_axis, clear
from fastconv._shared.convert cimport read_box
from fastconv._shared.move cimport read_tensor
from fastconv._shared.tensor cimport AXES, Format
from fastconv._simd.convert cimport load_up_to
from fastconv._simd.shuffle cimport zip_high, zip_low
from fastconv._simd.vec cimport Vec, is_nan, lanes, prefetch, select, splat, store, zeros

from .axis cimport int128_t
from .plan cimport SUM_FLOAT32, SUM_INT16, SUM_INT32, SUM_INT64, SUM_INT128, PoolPlan
from .sweep cimport SOURCE, TARGET, Sweep, dense_tensor, next_runs, run_at, start_sweep

cdef enum:
    AHEAD = 2048  # bytes from an element that is read to one that is prefetched

ctypedef fused byte:
    int8_t
    uint8_t


cdef void widen_elements(PoolWorker* worker, Tensor elements, const Tensor* words) noexcept nogil:
    """Fill `words` from any view of x."""
    cdef const PoolPlan* plan = worker.plan
    cdef Format format = elements.format
    cdef Tensor stage
    if plan.ignore_nan and (plan.stages_x or format.size != plan.lane_bytes):
        stage = dense_tensor(worker.x_stage, elements.shape, plan.lane_bytes)
        convert_tensor(plan, &elements, &stage)
        elements = stage
    elif not plan.ignore_nan and plan.reduction not in (SUM_INT16, SUM_INT64, SUM_INT128):
        convert_tensor(plan, &elements, words)
        return
    elif plan.stages_x:
        stage = dense_tensor(worker.x_stage, elements.shape, format.size)
        read_tensor(&stage, &elements)
        elements = stage

    cdef Sweep sweep
    cdef Py_ssize_t run
    start_sweep(&sweep, &elements, words, NULL)
    while True:
        for run in range(sweep.runs.count):
            widen_run(
                plan, format, run_at(&sweep.runs, SOURCE, run), run_at(&sweep.runs, TARGET, run),
                sweep.runs.length,
            )
        if not next_runs(&sweep):
            return


cdef void convert_tensor(
    const PoolPlan* plan, const Tensor* elements, const Tensor* words
) noexcept nogil:
    """The conversions that all families share."""
    cdef Box box
    cdef int along
    clear(&box)
    for along in range(AXES):
        add_axis(
            &box, elements.shape[along], elements.strides[along],
            words.strides[along] // plan.lane_bytes,
        )
    if plan.reduction == SUM_INT32:
        read_box(<int32_t*>words.data, elements.data, elements.format, &box)
    elif plan.reduction == SUM_FLOAT32:
        read_box(<float*>words.data, elements.data, elements.format, &box)
    else:
        read_box(<double*>words.data, elements.data, elements.format, &box)


cdef inline void widen_run(
    const PoolPlan* plan, Format format, const uint8_t* source, void* words, Py_ssize_t length
) noexcept nogil:
    if plan.reduction == SUM_INT128:
        widen_to_int128(source, <int128_t*>words, length, format)
    elif plan.reduction == SUM_INT64:
        widen_to_int64(<const uint32_t*>source, <int64_t*>words, length, format)
    elif format.code == dtypes.UINT8:
        widen_bytes(source, <int16_t*>words, length)
    elif format.code == dtypes.INT8:
        widen_bytes(<const int8_t*>source, <int16_t*>words, length)
    elif plan.reduction == SUM_FLOAT32:
        count_nans(<const float*>source, <float*>words, length)
    else:
        count_nans(<const double*>source, <double*>words, length)


cdef inline void widen_bytes(const byte* source, int16_t* words, Py_ssize_t length) noexcept nogil:
    cdef Py_ssize_t x
    for x from 0 <= x < length by lanes(words):
        prefetch(source + x + AHEAD)
        store(words + x, load_up_to(source + x, length - x, words))


cdef inline void widen_to_int64(
    const uint32_t* source, int64_t* words, Py_ssize_t length, Format format
) noexcept nogil:
    cdef int64_t sign = <int64_t>(format.code == dtypes.INT32) << 31
    cdef Py_ssize_t x
    for x in range(length):
        words[x] = (source[x] ^ sign) - sign


cdef inline void widen_to_int128(
    const uint8_t* source, int128_t* words, Py_ssize_t length, Format format
) noexcept nogil:
    cdef uint64_t sign = 0 if format.code >= dtypes.UINT8 else <uint64_t>1 << (8 * format.size - 1)
    cdef uint64_t bits
    cdef Py_ssize_t x
    for x in range(length):
        bits = 0
        if format.size == sizeof(bits):  # the usual case, which a constant size makes quick
            memcpy(&bits, source + x * sizeof(bits), sizeof(bits))
        else:
            memcpy(&bits, source + x * format.size, format.size)
        words[x] = <int128_t>(bits ^ sign) - <int128_t>sign


cdef inline void count_nans(const real* source, real* words, Py_ssize_t length) noexcept nogil:
    """Make each number the pair (number, 0), and each NaN the pair (0, 1)."""
    cdef Vec[real] values, nans
    cdef Py_ssize_t x
    for x from 0 <= x < length by lanes(words):
        prefetch(<const char*>(source + x) + AHEAD)
        values = load_up_to(source + x, length - x, words)
        nans = select(is_nan(values), splat(<real>1), zeros(words))
        values = select(is_nan(values), zeros(words), values)
        store(words + 2 * x, zip_low(values, nans))
        store(words + 2 * x + lanes(words), zip_high(values, nans))
