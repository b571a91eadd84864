"""The gradient of a pooling: each element of dy goes back to the cells of its window.

A task owns a block of dx, so no two add to one cell. It clears the block, and adds the windows that
meet it, a chunk of dy at a time. Blocks and chunks follow from shapes alone.

An extreme's element goes to one cell, which `gradient_search.pxd` finds or an index names. An
average's is spread over its window, by `gradient_means.pxd`.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t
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

from .axis cimport ADAPTIVE, LISTED, PoolAxis, cells_read, span_of, whole_window
from .gradient_means cimport Spread, Spreading, spread_chunk
from .gradient_search cimport search_rows, search_taps
from .gradient_search_plan cimport (
    EACH_TAP,
    Clearing,
    Search,
    SearchPlan,
    clear_up_to,
    phase_words,
    plan_search,
)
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
    SEARCH_WORDS = 64 << 10  # a search's block is larger, as it reads its halo twice
    STAGE_WORDS = 160 << 10
    MOST_CHANNELS = 256  # of a block, if they are interleaved
    HALO_ROWS = 8  # a block has up to twice as many, so that it reads few rows of dy twice
    SHORTEST_CHUNK = 16  # along an axis
    MOST_FLOAT_TERMS = 64  # a longer sum is made in doubles


def average_gradient(
    const uint8_t[:, :, :, :, :] dy, uint8_t[:, :, :, :, :] dx, (int, int, int) types,
    tuple windows, tuple origin, bint counts_padding, double divisor,
):
    """Fill `dx`, which is the part of the pooled array that starts at `origin`. No array is empty.

    `types` holds the codes of `dy`, `dx` and the words. The other arguments are as for `pool`.
    """
    cdef PoolGradient call = PoolGradient.__new__(PoolGradient)
    call.averages, call.divisor = True, divisor
    call.plan(dy, dx, types, windows, origin, counts_padding)
    call.run()


def indexed_gradient(
    const uint8_t[:, :, :, :, :] dy, uint8_t[:, :, :, :, :] dx, (int, int, int) types,
    tuple windows, tuple origin, const uint8_t[:, :, :, :, :] indices,
):
    """The same, for the extremes that have these int64 indices."""
    cdef PoolGradient call = PoolGradient.__new__(PoolGradient)
    call.indices = tensor_of(indices, dtypes.INT64)
    call.plan(dy, dx, types, windows, origin, False)
    call.run()


def searched_gradient(
    const uint8_t[:, :, :, :, :] dy, uint8_t[:, :, :, :, :] dx, (int, int, int) types,
    tuple windows, tuple origin, const uint8_t[:, :, :, :, :] x, int x_type, bint minimises,
):
    """The same, for the extremes of `x`. Return False for long windows, and for NaN."""
    cdef PoolGradient call = PoolGradient.__new__(PoolGradient)
    call.x, call.search.sign = tensor_of(x, x_type), -1 if minimises else 1
    call.plan(dy, dx, types, windows, origin, False)
    cdef Py_ssize_t fields = call.block[C] if call.order == INTERLEAVED else 1
    if not plan_search(&call.search, call.axes, call.block, call.chunk, fields, call.word.lanes):
        return False
    call.run()
    return not call.found_nan


cdef void fill_block(void* call, Py_ssize_t task, int thread) noexcept nogil:
    (<PoolGradient>call).fill_block(task, thread)


@cython.final
@cython.no_gc
cdef class PoolGradient:
    cdef Tensor dy, dx
    cdef Tensor x, indices  # an extreme has one of these
    cdef list tables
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

    # For a search.
    cdef SearchPlan search
    cdef bint found_nan
    cdef Py_ssize_t batch_at[3]

    cdef int plan(
        self, const uint8_t[:, :, :, :, :] dy, const uint8_t[:, :, :, :, :] dx,
        (int, int, int) types, tuple windows, tuple origin, bint counts_padding,
    ) except -1:
        cdef int first_windowed = AXES - len(windows), axis
        self.dy, self.dx, self.tables = tensor_of(dy, types[0]), tensor_of(dx, types[1]), []
        for axis in range(AXES):
            if axis < first_windowed:
                self.axes[axis] = adaptive_axis(dx.shape[axis], dy.shape[axis])
            else:
                window = windows[axis - first_windowed]
                self.axes[axis] = sliding_axis(window, counts_padding, self.tables)
                self.whole[axis].first = -origin[axis - first_windowed]
            self.whole[axis].count = self.shape[axis] = self.axes[axis].size
        self.word = word_of(dtypes.DOUBLE if self.count_terms() > MOST_FLOAT_TERMS else types[2], 1)
        self.cut_blocks()
        return 0

    cdef int run(self) except -1:
        cdef Team team = team_for(0.3 * elements_of(self.shape) + elements_of(self.dy.shape))
        self.allocate(team.size)
        run_tasks(team, fill_block, <void*>self, count_boxes(self.whole, self.block))
        return self.scratch.check_fences()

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
        cdef Py_ssize_t room = budget(SEARCH_WORDS if self.x.data else BLOCK_WORDS), least, most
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
                least = min(shape[axis - 1], span_of(&self.axes[axis - 1]), <Py_ssize_t>HALO_ROWS)
                most = max(room // min(2 * least, shape[axis - 1]), 1)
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
        for axis in range(D, AXES):
            if self.staged_words() > STAGE_WORDS:
                self.chunk[axis] = min(self.chunk[axis], block[axis])

    cdef Py_ssize_t staged_words(self) noexcept:
        """For a chunk of dy, and for what an average's passes make of it."""
        cdef Py_ssize_t words = 1
        cdef int axis
        for axis in range(AXES):
            words *= max(self.chunk[axis], self.block[axis] * self.averages)
        return words

    cdef int allocate(self, int threads) except -1:
        cdef Py_ssize_t staged = self.staged_words()
        cdef Py_ssize_t longest = max(self.chunk[D], self.chunk[H], self.chunk[W])
        cdef int i
        cdef Py_ssize_t batch_words = self.search.phases * phase_words(&self.search)
        batch_words += self.search.batch_rows * self.word.lanes
        self.scratch = Scratch()
        self.block_at = self.scratch.reserve(elements_of(self.block) * self.word.size)
        self.spreads_at = self.scratch.reserve(self.averages * longest * sizeof(Spread))
        self.stages_at[0] = self.scratch.reserve(staged * self.word.size)
        if self.x.data:
            staged = elements_of(self.search.read)
        staged *= sizeof(int64_t) if self.indices.data else self.word.size
        self.stages_at[1] = self.scratch.reserve(staged)
        for i in range(3 if self.x.data else 0):
            self.batch_at[i] = self.scratch.reserve(batch_words * self.word.size)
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
        cdef Clearing clearing = Clearing(tile.words, tile.words + tile.size * self.word.size)
        for axis in range(AXES):
            cells[axis].first -= self.whole[axis].first
            outputs[axis] = windows_meeting(&self.axes[axis], cells[axis])
        cdef Py_ssize_t chunks = count_boxes(outputs, self.chunk)
        if self.indices.data or (self.averages and chunks != 1):
            memset(tile.words, 0, tile.size * self.word.size)
        for number in range(chunks):
            find_box(chunk, outputs, self.chunk, number)
            dy = read_tile(&self.dy, chunk, self.order, self.word, share + self.stages_at[0])
            if self.averages:
                self.average_chunk(tile.words, cells, dy, chunk, share, chunks == 1)
            elif self.x.data:
                self.search_chunk(tile.words, cells, dy, chunk, share, &clearing)
            else:
                self.scatter_chunk(tile.words, cells, dy, chunk, share)
        if self.x.data:
            clear_up_to(&clearing, clearing.end)
        write_tile(&tile, &self.dx, self.word)

    cdef Range flat_range(self, const Range* cells) noexcept nogil:
        """The indices of an extreme's block."""
        cdef Range flat = Range(0, 1)
        cdef int axis
        for axis in range(D, AXES):
            flat.first = flat.first * self.shape[axis] + cells[axis].first
            flat.count *= cells[axis].count
        return flat

    cdef void search_chunk(
        self, char* dx, const Range* cells, const char* dy, const Range* chunk, char* share,
        Clearing* clearing,
    ) noexcept nogil:
        cdef Py_ssize_t fields = cells[C].count if self.order == INTERLEAVED else 1
        cdef Range read[AXES]
        cdef int axis
        for axis in range(AXES):
            read[axis] = cells_read(&self.axes[axis], chunk[axis], Range(0, self.shape[axis]))
            if read[axis].count == 0:
                return
        cdef Search search = Search(
            plan=self.search, axes=&self.axes[0], chunk=chunk, read=&read[0],
            owned=self.flat_range(cells), planes=cells[N].count * cells[C].count // fields,
            fields=fields, clearing=clearing,
            values=share + self.batch_at[0], places=share + self.batch_at[1],
            winners=<int32_t*>(share + self.batch_at[2]),
        )
        cdef char* stage = share + self.stages_at[1]
        cdef const char* x = read_tile(&self.x, read, self.order, self.word, stage)
        if self.word.size == sizeof(float):
            if run_search(&search, <const float*>x, <const float*>dy, <float*>dx):
                self.found_nan = True
        elif run_search(&search, <const double*>x, <const double*>dy, <double*>dx):
            self.found_nan = True

    cdef void average_chunk(
        self, char* dx, const Range* cells, const char* dy, const Range* chunk, char* share,
        bint is_alone,
    ) noexcept nogil:
        cdef Spreading job
        job.axes, job.chunk, job.cells, job.divisor = &self.axes[0], chunk, cells, self.divisor
        job.spreads, job.is_alone = <Spread*>(share + self.spreads_at), is_alone
        job.stages[0], job.stages[1] = share + self.stages_at[0], share + self.stages_at[1]
        if self.word.size == sizeof(float):
            spread_chunk(&job, <const float*>dy, <float*>dx)
        else:
            spread_chunk(&job, <const double*>dy, <double*>dx)

    cdef void scatter_chunk(
        self, char* dx, const Range* cells, const char* dy, const Range* chunk, char* share
    ) noexcept nogil:
        cdef const int64_t* indices = <const int64_t*>read_tile(
            &self.indices, chunk, self.order, word_of(dtypes.INT64, 1), share + self.stages_at[1]
        )
        cdef Py_ssize_t planes = cells[N].count * cells[C].count, outputs
        cdef Py_ssize_t fields = cells[C].count if self.order == INTERLEAVED else 1
        cdef Range owned = self.flat_range(cells)
        outputs = chunk[D].count * chunk[H].count * chunk[W].count
        planes //= fields
        if self.word.size == sizeof(float):
            scatter(<float*>dx, <const float*>dy, indices, planes, outputs, fields, owned)
        else:
            scatter(<double*>dx, <const double*>dy, indices, planes, outputs, fields, owned)


cdef bint run_search(const Search* search, const real* x, const real* dy, real* dx) noexcept nogil:
    if search.plan.kind == EACH_TAP:
        return search_taps(search[0], x, dy, dx)
    return search_rows(search[0], x, dy, dx)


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
