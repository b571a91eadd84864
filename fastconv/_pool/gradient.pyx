"""The gradient of a pooling: each element of dy goes back to the cells of its window.

A task owns a block of dx, so no two add to one cell. It clears the block, and adds the windows that
meet it, a chunk of dy at a time. Blocks and chunks follow from shapes alone.

An extreme's element goes to the one cell that its index names. An average's is spread along one
axis after another, with many planes side by side in a vector.
"""

cimport cython
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memset

from fastconv._core cimport dtypes
from fastconv._core.dtypes cimport real
from fastconv._shared.box cimport sort_key
from fastconv._shared.gemm cimport word_of
from fastconv._shared.handover cimport tensor_of
from fastconv._shared.scratch cimport Scratch, budget
from fastconv._shared.sizes cimport Range, ceil_div, even_block
from fastconv._shared.tasks cimport Team, run_tasks, team_for
from fastconv._shared.tensor cimport AXES, C, D, H, N, W, Tensor
from fastconv._shared.word cimport Word
from fastconv._simd.vec cimport Vec, lanes, load, splat, store

from .axis cimport ADAPTIVE, LISTED, PoolAxis, count_at, is_kept, span_of, whole_window, window_in
from .gradient_tiles cimport (
    INTERLEAVED,
    PLANAR,
    PLANES_INSIDE,
    PoolTile,
    TileOrder,
    count_boxes,
    elements_of,
    find_box,
    find_tile,
    read_tile,
    write_tile,
)
from .kernel cimport adaptive_axis, sliding_axis

cdef enum:
    BLOCK_WORDS = 32 << 10
    MOST_CHANNELS = 256  # of a block, if they are interleaved
    HALO_ROWS = 16  # a block of this height reads few rows of dy twice
    SHORTEST_CHUNK = 16  # along an axis
    MOST_FLOAT_TERMS = 64  # a longer sum is made in doubles

# Where one element of dy goes along one axis of a block, and its share for each of those cells.
ctypedef struct Spread:
    Range taps
    double share


def pool_gradient(
    const uint8_t[:, :, :, :, :] dy, uint8_t[:, :, :, :, :] dx, (int, int, int) types,
    tuple windows, tuple origin,
    const uint8_t[:, :, :, :, :] indices=None, bint counts_padding=False, double divisor=0,
):
    """Fill `dx`, for an extreme with these int64 `indices`, or else an average. None is empty.

    `types` holds the codes of `dy`, `dx` and the words. `windows`, `counts_padding` and `divisor`
    are as for `pool`. `dx` is the part of the pooled array that starts at `origin`.
    """
    cdef PoolGradient call = PoolGradient.__new__(PoolGradient)
    call.dy, call.dx = tensor_of(dy, types[0]), tensor_of(dx, types[1])
    call.averages, call.divisor = indices is None, divisor
    if not call.averages:
        call.indices = tensor_of(indices, dtypes.INT64)
    cdef int first_windowed = AXES - len(windows), axis
    tables = []
    for axis in range(AXES):
        if axis < first_windowed:
            call.axes[axis] = adaptive_axis(dx.shape[axis], dy.shape[axis])
        else:
            call.axes[axis] = sliding_axis(windows[axis - first_windowed], counts_padding, tables)
            call.whole[axis].first = -origin[axis - first_windowed]
        call.whole[axis].count = call.shape[axis] = call.axes[axis].size
    call.word = word_of(dtypes.DOUBLE if call.count_terms() > MOST_FLOAT_TERMS else types[2], 1)
    call.cut_blocks()
    cdef Team team = team_for(0.3 * elements_of(call.dx.shape) + elements_of(call.dy.shape))
    call.allocate(team.size)
    run_tasks(team, fill_block, <void*>call, count_boxes(call.whole, call.block))
    call.scratch.check_fences()


cdef void fill_block(void* call, Py_ssize_t task, int thread) noexcept nogil:
    (<PoolGradient>call).fill_block(task, thread)


@cython.final
@cython.no_gc
cdef class PoolGradient:
    cdef Tensor dy, dx, indices
    cdef PoolAxis axes[AXES]
    cdef Py_ssize_t shape[AXES]  # of the pooled array
    cdef Range whole[AXES]  # the same, counted from the start of dx
    cdef bint averages
    cdef double divisor
    cdef Word word
    cdef TileOrder order
    cdef Py_ssize_t block[AXES]  # of dx
    cdef Py_ssize_t chunk[AXES]  # of dy
    cdef Scratch scratch
    cdef Py_ssize_t block_at, spreads_at
    cdef Py_ssize_t stages_at[2]

    cdef double count_terms(self) noexcept:
        """The longest sum. An average's sums along different axes follow one another."""
        cdef double terms = 1
        cdef Py_ssize_t along
        cdef int axis
        for axis in range(D, AXES):
            along = most_windows(&self.axes[axis], 1)
            terms = max(terms, along) if self.averages else terms * along
        return terms

    cdef void cut_blocks(self) noexcept:
        """An extreme's block has whole rows and layers, so that its indices are one range."""
        cdef const Py_ssize_t* shape = self.shape
        cdef Py_ssize_t* block = self.block
        cdef Py_ssize_t room = budget(BLOCK_WORDS), least, most
        cdef bint interleaved = shape[C] > 1
        cdef int axis
        for axis in range(D, AXES):
            interleaved &= sort_key(self.dx.strides[C]) < sort_key(self.dx.strides[axis])
        self.order = PLANES_INSIDE if self.averages else INTERLEAVED if interleaved else PLANAR
        least = MOST_CHANNELS if interleaved else self.word.lanes if self.averages else 1
        block[C] = min(shape[C], least, room)
        room //= block[C]
        for axis in range(W, C, -1):
            most = room
            if self.averages and axis > D:
                most = max(room // min(shape[axis - 1], <Py_ssize_t>HALO_ROWS), 1)
            block[axis] = even_block(shape[axis], most)
            room = room // block[axis] if self.averages or block[axis] == shape[axis] else 1
        block[C] = min(shape[C], block[C] * room)
        block[N] = even_block(shape[N], max(budget(BLOCK_WORDS) // (
            shape[C] * block[D] * block[H] * block[W]
        ), 1))
        for axis in range(AXES):
            most = max(block[axis] + block[axis] // 2, budget(SHORTEST_CHUNK))
            self.chunk[axis] = min(most_windows(&self.axes[axis], block[axis]), most)
        self.chunk[N], self.chunk[C] = block[N], block[C]

    cdef int allocate(self, int threads) except -1:
        cdef Py_ssize_t staged = 1, longest = 0
        cdef int axis
        for axis in range(AXES):
            staged *= max(self.chunk[axis], self.block[axis] * self.averages)
            longest = max(longest, self.chunk[axis])
        self.scratch = Scratch()
        self.block_at = self.scratch.reserve(elements_of(self.block) * self.word.size)
        self.spreads_at = self.scratch.reserve(self.averages * longest * sizeof(Spread))
        self.stages_at[0] = self.scratch.reserve(staged * self.word.size)
        self.stages_at[1] = self.scratch.reserve(staged * (self.word.size if self.averages else 8))
        return self.scratch.allocate(threads)

    cdef void fill_block(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Range cells[AXES]
        cdef Range outputs[AXES]
        cdef Range chunk[AXES]
        cdef PoolTile tile
        cdef const char* dy
        cdef char* share = self.scratch.piece(thread, 0)
        cdef Py_ssize_t number
        cdef int axis
        find_box(cells, self.whole, self.block, task)
        find_tile(&tile, &self.dx, cells, self.order, self.word, share + self.block_at)
        memset(tile.words, 0, tile.size * self.word.size)
        for axis in range(AXES):
            cells[axis].first -= self.whole[axis].first
            outputs[axis] = windows_meeting(&self.axes[axis], cells[axis])
        for number in range(count_boxes(outputs, self.chunk)):
            find_box(chunk, outputs, self.chunk, number)
            dy = read_tile(&self.dy, chunk, self.order, self.word, share + self.stages_at[0])
            if self.averages:
                self.spread_chunk(tile.words, cells, dy, chunk, share)
            else:
                self.scatter_chunk(tile.words, cells, dy, chunk, share)
        write_tile(&tile, &self.dx, self.word)

    cdef void scatter_chunk(
        self, char* dx, const Range* cells, const char* dy, const Range* chunk, char* share
    ) noexcept nogil:
        cdef const int64_t* indices = <const int64_t*>read_tile(
            &self.indices, chunk, self.order, word_of(dtypes.INT64, 1), share + self.stages_at[1]
        )
        cdef Py_ssize_t planes = cells[N].count * cells[C].count, outputs = 1
        cdef Py_ssize_t fields = cells[C].count if self.order == INTERLEAVED else 1
        cdef Range owned = Range(0, 1)
        cdef int axis
        for axis in range(D, AXES):
            owned.first = owned.first * self.axes[axis].size + cells[axis].first
            owned.count *= cells[axis].count
            outputs *= chunk[axis].count
        planes //= fields
        if self.word.size == sizeof(float):
            scatter(<float*>dx, <const float*>dy, indices, planes, outputs, fields, owned)
        else:
            scatter(<double*>dx, <const double*>dy, indices, planes, outputs, fields, owned)

    cdef void spread_chunk(
        self, char* dx, const Range* cells, const char* dy, const Range* chunk, char* share
    ) noexcept nogil:
        """Each pass turns one axis from the chunk's outputs into the block's cells."""
        cdef Spread* spreads = <Spread*>(share + self.spreads_at)
        cdef Py_ssize_t inner = cells[N].count * cells[C].count, i
        cdef Py_ssize_t outer = chunk[D].count * chunk[H].count * chunk[W].count
        cdef const PoolAxis* along
        cdef char* target
        cdef int last = D, turn = 1, axis
        while last < W and is_kept(&self.axes[last]) and chunk[last].count == cells[last].count:
            last += 1
        for axis in range(W, last - 1, -1):
            along = &self.axes[axis]
            outer //= chunk[axis].count
            for i in range(chunk[axis].count):
                spreads[i].taps = window_in(along, chunk[axis].first + i, cells[axis])
                if self.divisor:
                    spreads[i].share = 1 / self.divisor if axis == W else 1
                else:
                    spreads[i].share = 1 / max(count_at(along, chunk[axis].first + i), 1)
            target = dx if axis == last else share + self.stages_at[turn]
            if axis != last:
                memset(target, 0, outer * cells[axis].count * inner * self.word.size)
            if self.word.size == sizeof(float):
                spread(
                    <float*>target, <const float*>dy, spreads, outer, chunk[axis].count,
                    cells[axis].count, inner, along.dilation,
                )
            else:
                spread(
                    <double*>target, <const double*>dy, spreads, outer, chunk[axis].count,
                    cells[axis].count, inner, along.dilation,
                )
            dy, turn = target, 1 - turn
            inner *= cells[axis].count


cdef Py_ssize_t most_windows(const PoolAxis* axis, Py_ssize_t cells) noexcept nogil:
    """The most windows that meet so many neighbouring cells."""
    if axis.spacing == LISTED:
        return axis.out_size
    cdef Py_ssize_t repeats = ceil_div(axis.out_size, axis.size) if axis.spacing == ADAPTIVE else 1
    return min(ceil_div(cells - 1 + span_of(axis), axis.stride) * repeats, axis.out_size)


cdef Range windows_meeting(const PoolAxis* axis, Range cells) noexcept nogil:
    if axis.spacing == LISTED:
        return Range(0, axis.out_size)
    cdef Py_ssize_t first = windows_before(axis, cells.first, True)
    return Range(first, max(windows_before(axis, cells.first + cells.count, False) - first, 0))


cdef Py_ssize_t windows_before(const PoolAxis* axis, Py_ssize_t cell, bint wholly) noexcept nogil:
    """Count the windows that start before a cell, or that lie wholly before it, by bisection."""
    cdef Py_ssize_t low = 0, high = axis.out_size, middle
    cdef Range window
    while low < high:
        middle = (low + high) // 2
        window = whole_window(axis, middle)
        if window.first + wholly * (window.count - 1) * axis.dilation < cell:
            low = middle + 1
        else:
            high = middle
    return low


cdef void scatter(
    real* dx, const real* dy, const int64_t* indices, Py_ssize_t planes, Py_ssize_t outputs,
    Py_ssize_t fields, Range owned,
) noexcept nogil:
    """Add each element to the cell of its index, if that is owned. A cell has so many fields."""
    cdef Py_ssize_t _plane, i, field
    cdef size_t cell
    for _plane in range(planes):
        for i in range(outputs if fields == 1 else 0):
            cell = indices[i] - owned.first
            if cell < <size_t>owned.count:
                dx[cell] += dy[i]
        for i in range(outputs if fields > 1 else 0):
            for field in range(fields):
                cell = indices[i * fields + field] - owned.first
                if cell < <size_t>owned.count:
                    dx[cell * fields + field] += dy[i * fields + field]
        dx += owned.count * fields
        dy += outputs * fields
        indices += outputs * fields


cdef void spread(
    real* target, const real* source, const Spread* spreads, Py_ssize_t outer, Py_ssize_t outputs,
    Py_ssize_t cells, Py_ssize_t inner, Py_ssize_t dilation,
) noexcept nogil:
    """Add an array of shape (outer, outputs, inner) to one of shape (outer, cells, inner)."""
    cdef Py_ssize_t width = lanes(source), whole = inner - inner % width, step = dilation * inner
    cdef Py_ssize_t _row, output, taps, tap, i
    cdef Vec[real] shares
    cdef real share, value
    cdef real* first
    for _row in range(outer):
        for output in range(outputs):
            first, taps = target + spreads[output].taps.first * inner, spreads[output].taps.count
            share = <real>spreads[output].share
            for i from 0 <= i < whole by width:
                shares = load(source + i) * splat(share)
                for tap in range(taps):
                    store(first + tap * step + i, load(first + tap * step + i) + shares)
            for i in range(whole, inner):
                value = source[i] * share
                for tap in range(taps):
                    first[tap * step + i] += value
            source += inner
        target += cells * inner
