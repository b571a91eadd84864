"""Maximum and average pooling: tiles are read into cells, reduced, and written back."""

from cython.parallel cimport prange, threadid
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t

from .dtypes cimport storage
from .pool_boxes cimport (
    COUNTS, SOURCE, TARGET, Block, Box, Sweep, advance, dense_box, extent, narrow, part_of, row_of,
    rows_in, start_sweep
)
from .pool_cells cimport (
    Divisor, Order, divide_rows, order_of, read_exact, read_keys, read_ordered, read_sums, word,
    write_exact, write_key_indices, write_key_values, write_means, write_ordered
)
from .pool_loops cimport OVERREAD, Job, run_loop
from .pool_passes cimport (
    BUFFERS, Slide, Worker, copy_box, fill_box, fold_box, next_buffer, prefetch_distance
)
from .pool_plan cimport (
    ADAPTIVE, AXES, CHANNELS, COLUMNS, DEPTH, EXACT_SUMS, FOLD, KEEP, KEYS, LISTED, ORDERED, PLAIN,
    ROWS, SCAN, SLIDE, SLIDING, SPREAD, SUMS, Axis, Plan, Range, count_at, whole_windows
)
from .pool_tiles cimport (
    Tile, count_pieces, count_tiles, layout_of_rows, reduce_box, scratch_rows, take_piece, tile_at
)
from .scratch cimport CACHE_LINE, Scratch, allocate, round_up, share_of
from .simd cimport reduce as by
from .simd.reduce cimport int128_t, reduction
from .simd.vec cimport SIMD_BYTES, lanes

VECTOR_BYTES = SIMD_BYTES

cpdef enum Reduction:
    MAX_INT8
    MAX_INT16
    MAX_INT32
    MAX_INT64
    MAX_INT128
    MAX_UINT8
    MAX_UINT16
    MAX_UINT32
    MAX_UINT64
    MAX_FLOAT32
    MAX_FLOAT64
    SUM_INT128
    SUM_FLOAT32
    SUM_FLOAT64

cdef enum:
    TOTALS = 3  # buffers for joining pieces: the total, a piece, and the two combined


cdef class Walk:
    """A plan in the form that the kernel reads, made once and used for many calls."""

    cdef Plan plan
    cdef object source  # keeps listed windows alive
    cdef Py_ssize_t shares, total_bytes, counts_bytes, windows_bytes

    def __cinit__(self, source):
        cdef Plan* plan = &self.plan
        cdef int along
        cells = source.cells
        self.source, self.shares = source, source.shares
        plan.cells = {
            "plain": PLAIN, "ordered": ORDERED, "keys": KEYS, "sums": SUMS, "exact": EXACT_SUMS
        }[cells.kind]
        plan.reduction = Reduction[cells.reduction]
        plan.averages = cells.reduction.startswith("SUM")
        plan.cell_bytes, plan.lane_bytes = cells.size, cells.lane_size
        plan.ignore_nan, plan.divisor, plan.spread = cells.ignore_nan, source.divisor, source.spread
        plan.buffer_bytes = with_slack(source.buffer_bytes)
        for along in range(AXES):
            describe(&plan.axes[along], source.axes[along])
            plan.axes[along].tile, plan.axes[along].piece = source.tile[along], source.piece[along]
            if plan.axes[along].method in (SCAN, SPREAD):
                self.windows_bytes = max(self.windows_bytes, source.tile[along] * sizeof(Range))
        self.total_bytes = with_slack(source.total_bytes)
        self.counts_bytes = with_slack(source.counts_bytes)


cdef Py_ssize_t with_slack(Py_ssize_t size) noexcept:
    return round_up(size + 2 * OVERREAD + CACHE_LINE, CACHE_LINE) if size else 0


cdef describe(Axis* axis, source):
    cdef const int64_t[:, ::1] windows
    cdef const double[::1] counts
    axis.rule = {"sliding": SLIDING, "adaptive": ADAPTIVE, "listed": LISTED}[source.rule]
    axis.method = {
        "keep": KEEP, "fold": FOLD, "scan": SCAN, "slide": SLIDE, "spread": SPREAD
    }[source.method]
    axis.size, axis.out_size, axis.kernel = source.size, source.out_size, source.kernel
    axis.stride, axis.dilation, axis.begin = source.stride, source.dilation, source.begin
    axis.counted.first, axis.counted.count = source.counted
    if axis.rule == LISTED:
        windows, counts = source.table
        axis.listed_windows, axis.listed_counts = &windows[0, 0], &counts[0]


# The arrays of a call.
ctypedef struct Arrays:
    Box x, out, indices
    const uint8_t* x_end

# A worker, and the scratch that only this file uses.
ctypedef struct Bench:
    Worker worker
    uint8_t* totals
    Py_ssize_t total_bytes
    uint8_t* counts
    Range counted_columns  # what `counts` holds, since the next tile often needs the same
    Py_ssize_t counted_channels


cdef void apply_as(const Job* job, Sweep* sweep, const reduction* how) noexcept nogil:
    while True:
        run_loop(sweep.block, job[0], how)
        if not advance(sweep):
            return


cdef void begin(Sweep* sweep, const Box* source, const Box* target, const Box* counts) noexcept nogil:
    start_sweep(sweep, source, target, counts)


cdef void apply(
    Worker* worker, const Job* wanted, const Box* source, const Box* target
) noexcept nogil:
    cdef const Plan* plan = worker.plan
    cdef Job job = wanted[0]
    cdef Sweep sweep
    if job.taps.count:
        job.ahead = prefetch_distance(worker, source)
    begin(&sweep, source, target, NULL)
    if plan.reduction == MAX_INT8:
        apply_as(&job, &sweep, <by.MaxInt8*>NULL)
    elif plan.reduction == MAX_INT16:
        apply_as(&job, &sweep, <by.MaxInt16*>NULL)
    elif plan.reduction == MAX_INT32:
        apply_as(&job, &sweep, <by.MaxInt32*>NULL)
    elif plan.reduction == MAX_INT64:
        apply_as(&job, &sweep, <by.MaxInt64*>NULL)
    elif plan.reduction == MAX_INT128:
        apply_as(&job, &sweep, <by.MaxInt128*>NULL)
    elif plan.reduction == MAX_UINT8:
        apply_as(&job, &sweep, <by.MaxUint8*>NULL)
    elif plan.reduction == MAX_UINT16:
        apply_as(&job, &sweep, <by.MaxUint16*>NULL)
    elif plan.reduction == MAX_UINT32:
        apply_as(&job, &sweep, <by.MaxUint32*>NULL)
    elif plan.reduction == MAX_UINT64:
        apply_as(&job, &sweep, <by.MaxUint64*>NULL)
    elif plan.reduction == MAX_FLOAT32:
        apply_as(&job, &sweep, <by.MaxFloat32*>NULL)
    elif plan.reduction == MAX_FLOAT64:
        apply_as(&job, &sweep, <by.MaxFloat64*>NULL)
    elif plan.reduction == SUM_INT128:
        apply_as(&job, &sweep, <by.SumInt128*>NULL)
    elif plan.reduction == SUM_FLOAT32:
        apply_as(&job, &sweep, <by.SumFloat32*>NULL)
    elif plan.reduction == SUM_FLOAT64:
        apply_as(&job, &sweep, <by.SumFloat64*>NULL)


cdef void read_words(
    const Plan* plan, const Block* block, Order order, const word* x
) noexcept nogil:
    cdef Py_ssize_t row
    cdef const word* source
    cdef uint8_t* cells
    for row in range(block.rows):
        source, cells = <const word*>row_of(block, SOURCE, row), row_of(block, TARGET, row)
        if plan.cells == ORDERED:
            read_ordered(source, <word*>cells, block.run, order)
        elif plan.cell_bytes == 16:
            read_keys(source, <int64_t*>cells, block.run, order, source - x)
        elif word is not int64_t:
            read_keys(source, <int32_t*>cells, block.run, order, source - x)


cdef void write_words(
    const Plan* plan, const Block* block, Order order, const word* like
) noexcept nogil:
    cdef Py_ssize_t row
    cdef const uint8_t* cells
    cdef word* target
    for row in range(block.rows):
        cells, target = row_of(block, SOURCE, row), <word*>row_of(block, TARGET, row)
        if plan.cells == ORDERED:
            write_ordered(<const word*>cells, target, block.run, order)
        elif plan.cell_bytes == 16:
            write_key_values(<const int64_t*>cells, target, block.run, order)
        elif word is not int64_t:
            write_key_values(<const int32_t*>cells, target, block.run, order)


cdef void convert_words(
    const Plan* plan, const Box* source, const Box* target, Order order, const void* x
) noexcept nogil:
    """Read elements of `x` into ordered cells or keys or, if it is NULL, write them back."""
    cdef Sweep sweep
    begin(&sweep, source, target, NULL)
    while True:
        if order.sign == -0x80:
            convert_block(plan, &sweep.block, order, <const int8_t*>x)
        elif order.sign == -0x8000:
            convert_block(plan, &sweep.block, order, <const int16_t*>x)
        elif order.sign == <int32_t>order.sign:
            convert_block(plan, &sweep.block, order, <const int32_t*>x)
        else:
            convert_block(plan, &sweep.block, order, <const int64_t*>x)
        if not advance(&sweep):
            return


cdef inline void convert_block(
    const Plan* plan, const Block* block, Order order, const word* x
) noexcept nogil:
    if x:
        read_words(plan, block, order, x)
    else:
        write_words(plan, block, order, x)


cdef void write_indices(const Plan* plan, const Box* keys, const Box* target) noexcept nogil:
    cdef double plane = plan.axes[DEPTH].size * plan.axes[ROWS].size * plan.axes[COLUMNS].size
    cdef Sweep sweep
    cdef Py_ssize_t row
    begin(&sweep, keys, target, NULL)
    while True:
        for row in range(sweep.block.rows):
            write_key_indices(
                <const int64_t*>row_of(&sweep.block, SOURCE, row),
                <int64_t*>row_of(&sweep.block, TARGET, row),
                sweep.block.run, plan.cell_bytes == 16, plan.axes[CHANNELS].size, max(plane, 1),
            )
        if not advance(&sweep):
            return


cdef void read_summands(
    const Plan* plan, const Box* source, const Box* target, const storage* like
) noexcept nogil:
    cdef Sweep sweep
    cdef Py_ssize_t row
    cdef const storage* elements
    cdef uint8_t* cells
    begin(&sweep, source, target, NULL)
    while True:
        for row in range(sweep.block.rows):
            elements = <const storage*>row_of(&sweep.block, SOURCE, row)
            cells = row_of(&sweep.block, TARGET, row)
            if plan.lane_bytes == 4:
                read_sums(elements, <float*>cells, sweep.block.run, plan.ignore_nan)
            elif plan.lane_bytes == 8:
                read_sums(elements, <double*>cells, sweep.block.run, plan.ignore_nan)
            else:
                read_exact(elements, <int128_t*>cells, sweep.block.run)
        if not advance(&sweep):
            return


cdef void divide(
    const Plan* plan, const Box* sums, const Box* target, const Box* counts, double count,
    const storage* like,
) noexcept nogil:
    """Write means whose divisor is `count`, times `counts` if these are given."""
    cdef Divisor divisor = Divisor(count, NULL, plan.divisor, 0)
    cdef Sweep sweep
    cdef Py_ssize_t row
    cdef const uint8_t* cells
    cdef storage* means
    if counts == NULL and not plan.ignore_nan and plan.divisor == 0 and 0 < count < 1e9:
        if <int64_t>count & (<int64_t>count - 1) == 0:
            divisor.reciprocal = 1 / count
    begin(&sweep, sums, target, counts)
    if storage is float or storage is double:
        if plan.cells == PLAIN and plan.divisor == 0 and sweep.block.run >= lanes(like):
            while True:
                divide_rows(sweep.block, divisor, counts != NULL, like)
                if not advance(&sweep):
                    return
    while True:
        for row in range(sweep.block.rows):
            cells = row_of(&sweep.block, SOURCE, row)
            means = <storage*>row_of(&sweep.block, TARGET, row)
            if counts:
                divisor.columns = row_of(&sweep.block, COUNTS, row)
            if plan.lane_bytes == 4:
                write_means(<const float*>cells, means, sweep.block.run, divisor, plan.ignore_nan)
            elif plan.lane_bytes == 8:
                write_means(<const double*>cells, means, sweep.block.run, divisor, plan.ignore_nan)
            else:
                write_exact(<const int128_t*>cells, means, sweep.block.run, divisor)
        if not advance(&sweep):
            return


cdef Range same_counts(const Axis* axis, Range outputs, Py_ssize_t done) noexcept nogil:
    """Find the next stretch of `outputs` whose divisors are alike."""
    cdef Py_ssize_t first = outputs.first + done, left = outputs.count - done
    cdef Py_ssize_t count = min(max(whole_windows(axis, first, axis.counted), 1), left)
    while count < left and count_at(axis, first + count) == count_at(axis, first):
        count += 1
    return Range(done, count)


cdef Box column_counts(Bench* bench, Range columns, Py_ssize_t channels) noexcept nogil:
    """Give each element of a row its column's count, as a box that repeats the row."""
    cdef const Plan* plan = bench.worker.plan
    cdef Py_ssize_t size = min(plan.lane_bytes, 8), column, x
    cdef double count
    if columns.first != bench.counted_columns.first or channels != bench.counted_channels:
        bench.counted_columns, bench.counted_channels = columns, channels
        for column in range(columns.count):
            count = count_at(&plan.axes[COLUMNS], columns.first + column)
            for x in range(column * channels, (column + 1) * channels):
                if size == 4:
                    (<float*>bench.counts)[x] = count
                else:
                    (<double*>bench.counts)[x] = count
    return Box(bench.counts, [1, 1, 1, columns.count, channels], [0, 0, 0, channels * size, size])


cdef void write_averages(
    Bench* bench, const Tile* tile, const Box* sums, const Box* target, const storage* like
) noexcept nogil:
    cdef const Axis* axes = &bench.worker.plan.axes[0]
    cdef const Range* outputs = &tile.outputs[0]
    cdef Box counts, some_sums, some_means
    cdef Range depths = Range(0, 0), rows
    cdef double across = 1, count
    cdef bint alike = same_counts(&axes[COLUMNS], outputs[COLUMNS], 0).count == sums.size[COLUMNS]
    if alike:
        across = count_at(&axes[COLUMNS], outputs[COLUMNS].first)
    else:
        counts = column_counts(bench, outputs[COLUMNS], outputs[CHANNELS].count)
    while depths.first + depths.count < outputs[DEPTH].count:
        depths = same_counts(&axes[DEPTH], outputs[DEPTH], depths.first + depths.count)
        rows = Range(0, 0)
        while rows.first + rows.count < outputs[ROWS].count:
            rows = same_counts(&axes[ROWS], outputs[ROWS], rows.first + rows.count)
            count = across * count_at(&axes[DEPTH], outputs[DEPTH].first + depths.first)
            count *= count_at(&axes[ROWS], outputs[ROWS].first + rows.first)
            some_sums, some_means = sums[0], target[0]
            narrow(&some_sums, DEPTH, depths)
            narrow(&some_sums, ROWS, rows)
            narrow(&some_means, DEPTH, depths)
            narrow(&some_means, ROWS, rows)
            divide(
                bench.worker.plan, &some_sums, &some_means, <Box*>NULL if alike else &counts, count, like
            )


cdef void write_tile(
    Bench* bench, const Arrays* arrays, const Tile* tile, const Box* cells, const storage* like
) noexcept nogil:
    cdef const Plan* plan = bench.worker.plan
    cdef Box target = part_of(&arrays.out, tile.outputs)
    if plan.averages:
        write_averages(bench, tile, cells, &target, like)
    elif plan.cells != PLAIN:
        convert_words(plan, cells, &target, order_of(like, plan.ignore_nan), NULL)
    elif cells.start != target.start:
        copy_box(&bench.worker, cells, &target)
    if plan.cells == KEYS:
        target = part_of(&arrays.indices, tile.outputs)
        write_indices(plan, cells, &target)


cdef Box reduce_cells(
    Worker* worker, const Tile* tile, const Box* cells, Slide slide, const uint8_t* end,
    const Box* home,
) noexcept nogil:
    return reduce_box(worker, tile, cells[0], slide, end, home)


cdef Box reduce_piece(
    Worker* worker, const Arrays* arrays, const Tile* piece, const Box* home, const storage* like
) noexcept nogil:
    cdef const Plan* plan = worker.plan
    cdef Box source = part_of(&arrays.x, piece.cells)
    cdef Slide slide = layout_of_rows(plan, piece)
    cdef Py_ssize_t size = extent(&source)
    cdef bint dense = size == rows_in(source.size) * source.size[COLUMNS] * source.step[COLUMNS]
    worker.upcoming, worker.upcoming_bytes = source.start + size, size if dense else 0
    if plan.cells == PLAIN:
        return reduce_cells(worker, piece, &source, slide, arrays.x_end, home)
    cdef Box cells = scratch_rows(worker, source.size, slide)
    if plan.averages:
        read_summands(plan, &source, &cells, like)
    else:
        convert_words(plan, &source, &cells, order_of(like, plan.ignore_nan), arrays.x.start)
    return reduce_cells(worker, piece, &cells, slide, NULL, NULL)


cdef Box cells_for(const Plan* plan, const Tile* tile, uint8_t* start) noexcept nogil:
    cdef Py_ssize_t size[AXES]
    cdef int along
    for along in range(AXES):
        size[along] = tile.outputs[along].count
    return dense_box(start, size, plan.cell_bytes)


cdef Box join(Bench* bench, const Box* total, const Box* more) noexcept nogil:
    """Combine `total`, which is in one of the first two totals, with `more`, into the other."""
    cdef Box copy = total[0], joined = total[0]
    copy.start = bench.totals + 2 * bench.total_bytes
    joined.start = bench.totals + (bench.total_bytes if total.start == bench.totals else 0)
    copy_box(&bench.worker, more, &copy)
    fold_box(&bench.worker, total, &joined, 2, copy.start - total.start)
    return joined


cdef Box reduce_share(
    Bench* bench, const Arrays* arrays, const Tile* tile, Py_ssize_t share, Py_ssize_t shares,
    const storage* like,
) noexcept nogil:
    """Reduce one of `shares` equal stretches of a tile's pieces."""
    cdef const Plan* plan = bench.worker.plan
    cdef Py_ssize_t pieces = count_pieces(plan, tile), number
    cdef Box total, more
    cdef Tile piece
    if pieces == shares == 1:
        total = part_of(&arrays.out, tile.outputs)
        return reduce_piece(&bench.worker, arrays, tile, <Box*>NULL if plan.averages else &total, like)
    total = cells_for(plan, tile, bench.totals if pieces > 1 else next_buffer(&bench.worker))
    fill_box(&bench.worker, &total)
    for number in range(pieces * share // shares, pieces * (share + 1) // shares):
        piece = tile[0]
        if take_piece(plan, &piece, number):
            more = reduce_piece(&bench.worker, arrays, &piece, NULL, like)
            total = join(bench, &total, &more) if pieces > 1 else more
    return total


cdef void pool_tiles(
    Bench bench, const Arrays* arrays, Py_ssize_t first, Py_ssize_t stop, const storage* like
) noexcept nogil:
    cdef Py_ssize_t number
    cdef Tile tile
    cdef Box cells
    for number in range(first, stop):
        bench.worker.turn = 0  # the same buffers each time, while they are in the cache
        tile = tile_at(bench.worker.plan, number)
        cells = reduce_share(&bench, arrays, &tile, 0, 1, like)
        write_tile(&bench, arrays, &tile, &cells, like)


cdef void pool_share(
    Bench bench, const Arrays* arrays, Py_ssize_t task, Py_ssize_t shares, const Scratch* kept,
    const storage* like,
) noexcept nogil:
    cdef Tile tile = tile_at(bench.worker.plan, task // shares)
    cdef Box cells = reduce_share(&bench, arrays, &tile, task % shares, shares, like)
    cdef Box target = cells_for(bench.worker.plan, &tile, <uint8_t*>share_of(kept, task))
    copy_box(&bench.worker, &cells, &target)


cdef void join_shares(
    Bench bench, const Arrays* arrays, Py_ssize_t number, Py_ssize_t shares, const Scratch* kept,
    const storage* like,
) noexcept nogil:
    cdef Tile tile = tile_at(bench.worker.plan, number)
    cdef Box first = cells_for(bench.worker.plan, &tile, <uint8_t*>share_of(kept, number * shares))
    cdef Box total = cells_for(bench.worker.plan, &tile, bench.totals)
    fold_box(&bench.worker, &first, &total, shares, kept.thread_bytes)
    write_tile(&bench, arrays, &tile, &total, like)


cdef Bench bench_of(Walk walk, const Scratch* scratch, int thread) noexcept nogil:
    cdef uint8_t* buffers = <uint8_t*>share_of(scratch, thread)
    cdef uint8_t* totals = buffers + BUFFERS * walk.plan.buffer_bytes
    cdef uint8_t* counts = totals + TOTALS * walk.total_bytes
    cdef Range* windows = <Range*>(counts + walk.counts_bytes)
    cdef Worker worker = Worker(&walk.plan, apply, buffers, 0, windows, NULL, 0)
    return Bench(worker, totals, walk.total_bytes, counts, Range(0, 0), 0)


cdef Arrays arrays_of(
    const Plan* plan, const void* x, void* out, int64_t* indices, Py_ssize_t item_bytes
) noexcept nogil:
    cdef Py_ssize_t size[AXES]
    cdef Py_ssize_t out_size[AXES]
    cdef Arrays arrays
    cdef int along
    for along in range(AXES):
        size[along], out_size[along] = plan.axes[along].size, plan.axes[along].out_size
    arrays.x = dense_box(<uint8_t*>x, size, item_bytes)
    arrays.out = dense_box(<uint8_t*>out, out_size, item_bytes)
    arrays.indices = dense_box(<uint8_t*>indices, out_size, sizeof(int64_t))
    arrays.x_end = arrays.x.start + size[0] * arrays.x.step[0]
    return arrays


def pool(Walk walk, storage[::1] out, const storage[::1] x, int64_t[::1] indices, int threads):
    """Pool flat arrays as `walk` says. `out` is not empty; `indices` may be None."""
    cdef const storage* like = NULL
    cdef Arrays arrays = arrays_of(
        &walk.plan, &x[0], &out[0], <int64_t*>NULL if indices is None else &indices[0], sizeof(storage)
    )
    cdef Py_ssize_t tiles = count_tiles(&walk.plan), shares = walk.shares, task
    cdef Scratch scratch, kept
    cdef Py_ssize_t thread_bytes = BUFFERS * walk.plan.buffer_bytes + TOTALS * walk.total_bytes
    _owner = allocate(&scratch, thread_bytes + walk.counts_bytes + walk.windows_bytes, threads)
    if shares == 1:
        for task in prange(threads, nogil=True, num_threads=threads):
            pool_tiles(
                bench_of(walk, &scratch, threadid()), &arrays,
                tiles * task // threads, tiles * (task + 1) // threads, like,
            )
        return
    # Few tiles with huge windows: threads share each tile's pieces.
    _kept_owner = allocate(&kept, walk.total_bytes, tiles * shares)
    for task in prange(tiles * shares, nogil=True, num_threads=threads):
        pool_share(bench_of(walk, &scratch, threadid()), &arrays, task, shares, &kept, like)
    with nogil:
        for task in range(tiles):
            join_shares(bench_of(walk, &scratch, 0), &arrays, task, shares, &kept, like)
