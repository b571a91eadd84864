"""Dividing a block of sums by counts that differ at the edges, into the dtype of the result."""

from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from fastconv._core cimport dtypes
from fastconv._core.dtypes cimport storage
from fastconv._shared.sizes cimport Range
from fastconv._shared.tensor cimport Format, narrow
from fastconv._simd.convert cimport BFloat16, Half
from fastconv._simd.vec cimport lanes

from .axis cimport CHANNELS, COLUMNS, DEPTH, ROWS, PoolAxis, count_at, next_equal_counts
from .division cimport (
    Divisor, divide_exact_sums, divide_float_sums, divide_int16_sums, divide_int32_sums,
    divide_plain_sums
)
from .plan cimport (
    OUT, PLAIN, SUM_FLOAT32, SUM_FLOAT64, SUM_INT16, SUM_INT32, PoolPlan, count_bytes
)
from .sweep cimport (
    EXTRA, SOURCE, TARGET, Runs, Sweep, dense_tensor, next_runs, run_at, start_sweep
)


cdef void write_means(
    PoolWorker* worker, const PoolBlock* block, const Tensor* sums
) noexcept nogil:
    """Write `worker.out`, in parts whose depths and rows all have the same count."""
    cdef const PoolAxis* axes = &worker.plan.axes[0]
    cdef const Range* outputs = &block.outputs[0]
    cdef Range depths = Range(0, 0), rows
    cdef Tensor counts, some_sums, some_means
    cdef const Tensor* by_column = NULL
    cdef double across = worker.plan.cells_per_word, count
    if next_equal_counts(&axes[COLUMNS], outputs[COLUMNS], depths).count == sums.shape[COLUMNS]:
        across *= count_at(&axes[COLUMNS], outputs[COLUMNS].first)
    else:
        counts = column_counts(worker, outputs[COLUMNS], outputs[CHANNELS].count)
        by_column = &counts
    while depths.first + depths.count < outputs[DEPTH].count:
        depths = next_equal_counts(&axes[DEPTH], outputs[DEPTH], depths)
        rows = Range(0, 0)
        while rows.first + rows.count < outputs[ROWS].count:
            rows = next_equal_counts(&axes[ROWS], outputs[ROWS], rows)
            count = across * count_at(&axes[DEPTH], outputs[DEPTH].first + depths.first)
            count *= count_at(&axes[ROWS], outputs[ROWS].first + rows.first)
            some_sums, some_means = sums[0], worker.out
            narrow(&some_sums, DEPTH, depths)
            narrow(&some_sums, ROWS, rows)
            narrow(&some_means, DEPTH, depths)
            narrow(&some_means, ROWS, rows)
            divide_tensor(worker.plan, &some_sums, &some_means, by_column, count)


cdef Tensor column_counts(PoolWorker* worker, Range columns, Py_ssize_t channels) noexcept nogil:
    """Give each element of a row its column's count, as a tensor that repeats the row."""
    cdef Py_ssize_t size = count_bytes(worker.plan), column, x
    cdef double count
    if columns.first != worker.counted_column or channels != worker.counted_channels:
        worker.counted_column, worker.counted_channels = columns.first, channels
        for column in range(columns.count):
            count = count_at(&worker.plan.axes[COLUMNS], columns.first + column)
            for x in range(column * channels, (column + 1) * channels):
                if size == sizeof(float):
                    (<float*>worker.counts)[x] = count
                else:
                    (<double*>worker.counts)[x] = count
    cdef Tensor counts = dense_tensor(worker.counts, [1, 1, 1, columns.count, channels], size)
    counts.strides[0] = counts.strides[DEPTH] = counts.strides[ROWS] = 0
    return counts


cdef void divide_tensor(
    const PoolPlan* plan, const Tensor* sums, const Tensor* means, const Tensor* counts,
    double count,
) noexcept nogil:
    """Write means whose count is `count`, times `counts` if these are given."""
    cdef Divisor divisor = Divisor(count, NULL, plan.divisor, 0)
    cdef int code = plan.arrays[OUT].format.code
    cdef bint varies = counts != NULL
    cdef Sweep sweep
    if not varies and not plan.ignore_nan and plan.divisor == 0 and 0 < count < 1e9:
        if can_multiply(plan, <int64_t>count):
            divisor.reciprocal = 1 / count
    start_sweep(&sweep, sums, means, counts)
    while True:
        if code == dtypes.HALF:
            divide_runs(plan, sweep.runs, divisor, varies, <Half*>NULL)
        elif code == dtypes.BFLOAT16:
            divide_runs(plan, sweep.runs, divisor, varies, <BFloat16*>NULL)
        elif code == dtypes.FLOAT:
            divide_runs(plan, sweep.runs, divisor, varies, <float*>NULL)
        elif code == dtypes.DOUBLE:
            divide_runs(plan, sweep.runs, divisor, varies, <double*>NULL)
        elif code == dtypes.INT8:
            divide_runs(plan, sweep.runs, divisor, varies, <int8_t*>NULL)
        elif code == dtypes.INT16:
            divide_runs(plan, sweep.runs, divisor, varies, <int16_t*>NULL)
        elif code == dtypes.INT32:
            divide_runs(plan, sweep.runs, divisor, varies, <int32_t*>NULL)
        elif code == dtypes.INT64:
            divide_runs(plan, sweep.runs, divisor, varies, <int64_t*>NULL)
        elif code == dtypes.UINT8:
            divide_runs(plan, sweep.runs, divisor, varies, <uint8_t*>NULL)
        elif code == dtypes.UINT16:
            divide_runs(plan, sweep.runs, divisor, varies, <uint16_t*>NULL)
        elif code == dtypes.UINT32:
            divide_runs(plan, sweep.runs, divisor, varies, <uint32_t*>NULL)
        else:
            divide_runs(plan, sweep.runs, divisor, varies, <uint64_t*>NULL)
        if not next_runs(&sweep):
            return


cdef inline bint can_multiply(const PoolPlan* plan, int64_t count) noexcept nogil:
    """Whether the reciprocal of a count gives the very results that a division would.

    That of a power of two is exact. With an odd count, no mean of integers comes nearer to a tie
    than `0.5 / count`, which is far more than the error while the sum is small for its float.
    """
    cdef Format format = plan.arrays[OUT].format
    if count & (count - 1) == 0:
        return True
    if count % 2 == 0 or format.code <= dtypes.DOUBLE or format.size > 2:
        return False
    return count_bytes(plan) == sizeof(double) or count << 8 * format.size <= 1 << 21


cdef void divide_runs(
    const PoolPlan* plan, Runs runs, Divisor divisor, bint varies, const storage* like
) noexcept nogil:
    cdef Py_ssize_t length = runs.length, run
    cdef const void* sums
    cdef storage* means
    if storage is float or storage is double:
        if plan.encoding == PLAIN and plan.divisor == 0 and length >= lanes(like):
            divide_plain_sums(runs, divisor, varies, like)
            return
    for run in range(runs.count):
        sums, means = run_at(&runs, SOURCE, run), <storage*>run_at(&runs, TARGET, run)
        if varies:
            divisor.columns = run_at(&runs, EXTRA, run)
        if plan.reduction == SUM_INT16:
            divide_int16_sums(<const int16_t*>sums, means, length, divisor)
        elif plan.reduction == SUM_INT32:
            divide_int32_sums(<const int32_t*>sums, means, length, divisor)
        elif plan.reduction == SUM_FLOAT32:
            divide_float_sums(<const float*>sums, means, length, divisor, plan.ignore_nan)
        elif plan.reduction == SUM_FLOAT64:
            divide_float_sums(<const double*>sums, means, length, divisor, plan.ignore_nan)
        else:
            divide_exact_sums(sums, plan.word_bytes, means, length, divisor)
