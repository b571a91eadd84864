"""Maximum and average pooling: tiles are read into cells, reduced, and written back.

docs/pooling.md ends with a map of the parts.
"""

from cpython.pyport cimport PY_SSIZE_T_MAX
from cython.parallel cimport prange, threadid
from libc.stdint cimport INT32_MAX, int8_t, int16_t, int32_t, int64_t, uint8_t

from .backlog cimport Backlog, deal, take_task
from fastconv._core.dtypes cimport real, storage
from .pool_boxes cimport (
    EXTRA, SOURCE, TARGET, Block, Box, Sweep, advance, dense_box, extent, is_dense, narrow,
    part_of, pitched_box, row_of, rows_in, start_sweep, take_pixels_as_elements
)
from .pool_cells cimport (
    Divisor, Order, divide_rows, order_of, read_exact, read_keys, read_ordered, read_short_sums,
    read_sums, word, write_exact, write_key_indices, write_key_values, write_means, write_ordered,
    write_short_means
)
from .pool_loops cimport run_loop
from .pool_plan cimport (
    ADAPTIVE, AXES, CHANNELS, COLUMNS, DEPTH, EXACT_SUMS, FOLD, JOIN, KEEP, KEYS, LISTED, ORDERED,
    PLAIN, PLANES, ROWS, SCAN, SLIDE, SLIDING, SPREAD, SUMS, Axis, Plan, Range, alike_windows,
    cells_read, count_at, divisor_at, useful_taps, window_in
)
from .pool_strips cimport (
    COMPACT_LOOP, FOLD_LOOP, HALVE_LOOP, MOST_LISTED, SCAN_LOOP, SPREAD_LOOP, Job, Taps,
    repeat_taps, start_job
)
from .scratch cimport CACHE_LINE, Scratch, allocate, ceil_div, round_up, share_of
from fastconv._simd cimport reduce as by
from fastconv._simd.reduce cimport (
    Bytes, divisors_of, even_elements, int128_t, load_before, reduction
)
from fastconv._simd.convert cimport store_up_to
from fastconv._simd.shuffle cimport zip_high, zip_low
from fastconv._simd.vec cimport (
    SIMD_BYTES, Mask, Vec, bit_cast, iota, is_nan, lanes, less, load, prefetch, select, splat,
    store, zeros
)

VECTOR_BYTES = SIMD_BYTES
MOST_JOINED_TAPS = MOST_LISTED

include "pool_walk.pxi"
include "pool_worker.pxi"
include "pool_track.pxi"
include "pool_passes.pxi"
include "pool_rows.pxi"
include "pool_convert.pxi"
include "pool_means.pxi"
include "pool_tiles.pxi"


cdef void pool_tiles(
    Worker worker, const Backlog* backlog, int thread, const storage* like
) noexcept nogil:
    cdef Py_ssize_t number = 0
    cdef Tile tile
    cdef Box cells
    while take_task(backlog, thread, &number):
        worker.turn = 0  # the same buffers each time, while they are in the cache
        tile = tile_at(worker.plan, number)
        cells = reduce_share(&worker, &tile, 0, like)
        write_tile(&worker, &tile, &cells, like)


cdef void pool_share(
    Worker worker, Py_ssize_t task, const Scratch* kept, const storage* like
) noexcept nogil:
    cdef Tile tile = tile_at(worker.plan, task // worker.plan.shares)
    cdef Box cells = reduce_share(&worker, &tile, task % worker.plan.shares, like)
    cdef Box target = cells_for(worker.plan, &tile, <uint8_t*>share_of(kept, task))
    copy_box(&worker, &cells, &target)


cdef void join_shares(
    Worker worker, Py_ssize_t number, const Scratch* kept, const storage* like
) noexcept nogil:
    cdef const Plan* plan = worker.plan
    cdef Tile tile = tile_at(plan, number)
    cdef Box first = cells_for(plan, &tile, <uint8_t*>share_of(kept, number * plan.shares))
    cdef Box total = cells_for(plan, &tile, worker.totals)
    fold_box(&worker, &first, &total, plan.shares, kept.thread_bytes)
    write_tile(&worker, &tile, &total, like)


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
    cdef const Plan* plan = &walk.plan
    cdef int64_t* first_index = <int64_t*>NULL if indices is None else &indices[0]
    cdef Arrays arrays = arrays_of(plan, &x[0], &out[0], first_index, sizeof(storage))
    cdef Py_ssize_t tiles = count_tiles(plan), task
    cdef Scratch scratch, kept
    cdef Backlog backlog
    _owner = allocate(&scratch, worker_bytes(plan), threads)
    if plan.shares == 1:
        _runs = deal(&backlog, tiles, threads)
        for task in prange(threads, nogil=True, num_threads=threads):
            pool_tiles(new_worker(plan, &arrays, share_of(&scratch, task)), &backlog, task, like)
        return
    # Few tiles with huge windows: threads share each tile's pieces.
    _kept_owner = allocate(&kept, plan.total_bytes, tiles * plan.shares)
    for task in prange(tiles * plan.shares, nogil=True, num_threads=threads):
        pool_share(new_worker(plan, &arrays, share_of(&scratch, threadid())), task, &kept, like)
    with nogil:
        for task in range(tiles):
            join_shares(new_worker(plan, &arrays, share_of(&scratch, 0)), task, &kept, like)
