# Whether and how `gradient_search.pxd` searches for maxima, and what it works with.

from libc.stdint cimport int32_t, uint8_t

from fastconv._shared.scratch cimport budget
from fastconv._shared.sizes cimport CACHE_LINE, Range, ceil_div, clamp, round_up
from fastconv._shared.tensor cimport AXES, C, D, H, N, W
from fastconv._simd.vec cimport SIMD_BYTES, prefetch_far, splat, store, store_part

from .axis cimport LISTED, SLIDING, PoolAxis, most_cells, most_taps, span_of, window_in
from .gradient_tiles cimport elements_of

cdef enum:
    AHEAD_BYTES = 8192  # from what is read or cleared to what is prefetched
    FEW_TAPS = 27
    BATCH_WORDS = 512  # of the reduced rows
    MOST_WORDS = 256 << 10  # of a tile of x, and of a batch
    MOST_STEPS = 2  # vector steps for each element of x. Pooling with indices takes about as long.
    MOST_LISTED = 64  # rows of a window, taps along a row, or rows of a batch
    LAST_PLACE = 1 << 24  # floats count exactly up to here. It is the place of the padding.

# Where the lanes of a vector lie.
cdef enum SearchKind:
    ALL_WINDOWS  # along a row. Every cell is taken to start a window, as picking them is slower.
    EACH_WINDOW  # across the fields of one window's cells, once its rows are reduced
    EACH_TAP  # likewise, for windows so small that their taps are best visited directly

ctypedef struct SearchPlan:
    SearchKind kind
    Py_ssize_t read[AXES]  # the largest tile of x
    double sign  # -1 for a minimum
    Py_ssize_t phases  # 2 if a reduced row is dealt into its even and its odd cells, or else 1
    Py_ssize_t batch_rows, pitch  # of the reduced rows
    Py_ssize_t margin  # of padding, around a batch

# A block of dx is cleared just ahead of the search, so that fetching it overlaps the arithmetic.
ctypedef struct Clearing:
    char* done
    char* end

# One chunk of dy, with the tile of x that it reads. Distances count words.
ctypedef struct Search:
    SearchPlan plan
    const PoolAxis* axes
    const Range* chunk
    const Range* read  # the cells of the tile
    Range owned  # the cells of the block, in a flat plane
    Py_ssize_t planes, fields  # a cell has a field for each channel, if those are interleaved
    Clearing* clearing
    char* values
    char* places
    int32_t* winners

# The rows of a window, or all its taps. A *place* is an offset in a plane of the block of dx.
ctypedef struct WindowParts:
    Py_ssize_t count
    Py_ssize_t offsets[MOST_LISTED]  # in a plane of the tile
    Py_ssize_t places[MOST_LISTED]


cdef inline Py_ssize_t phase_words(const SearchPlan* plan) noexcept nogil:
    return plan.batch_rows * plan.pitch + 2 * plan.margin


cdef inline bint plan_search(
    SearchPlan* plan, const PoolAxis* axes, const Py_ssize_t* block, const Py_ssize_t* chunk,
    Py_ssize_t fields, Py_ssize_t wide,
) noexcept nogil:
    """Return whether a search fits its buffers, and is worth while. `wide` is a vector's lanes."""
    cdef const PoolAxis* across = &axes[W]
    cdef double words = block[N] * block[C], places = elements_of(block), pitch = fields
    cdef double rows = 1, reduced_rows = 1, vectors
    cdef Py_ssize_t length
    cdef int axis
    plan.read[N], plan.read[C] = block[N], block[C]
    for axis in range(W, C, -1):
        if axes[axis].spacing == LISTED:
            return False
        if max(span_of(&axes[axis]), axes[axis].stride, axes[axis].begin) > MOST_WORDS:
            return False
        plan.read[axis] = most_cells(&axes[axis], chunk[axis])
        words *= plan.read[axis]
        places += pitch * min(span_of(&axes[axis]), axes[axis].size)
        pitch *= axes[axis].size
        if axis < W:
            rows *= most_taps(&axes[axis])
            reduced_rows *= <double>axes[axis].out_size / axes[axis].size
    if max(rows, across.kernel) > MOST_LISTED or places >= LAST_PLACE or words > MOST_WORDS:
        return False
    plan.phases, plan.margin = 1, wide
    if 2 * fields > wide and rows * across.kernel <= FEW_TAPS:
        plan.kind = EACH_TAP
        return True
    if across.spacing == SLIDING and across.stride <= max(wide // fields, 1):
        plan.kind, plan.phases = ALL_WINDOWS, 2 if fields == 1 and across.stride % 2 == 0 else 1
        # A row has room for its padding, so that no window reaches the cells of another.
        length = ((chunk[W] - 1) * across.stride + span_of(across)) * fields
        plan.margin = round_up((max(across.begin, 0) + span_of(across)) * fields, wide)
        vectors = <double>length / (plan.phases * wide)
    else:
        plan.kind, length = EACH_WINDOW, max(plan.read[W], chunk[W]) * fields
        vectors = chunk[W] * ceil_div(fields, wide)
    plan.pitch = round_up(length, 2 * wide) // plan.phases
    plan.batch_rows = clamp(budget(BATCH_WORDS) // (plan.phases * plan.pitch), 1, MOST_LISTED)
    cdef double steps = rows / wide + vectors * across.kernel / (plan.read[W] * fields)
    return reduced_rows * steps <= MOST_STEPS and plan.phases * phase_words(plan) <= MOST_WORDS // 2


cdef inline void fetch_ahead(const void* start, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t at
    for at from 0 <= at < size by CACHE_LINE:
        prefetch_far(<const char*>start + at + AHEAD_BYTES)


cdef inline void clear_up_to(Clearing* clearing, const void* needed) noexcept nogil:
    cdef char* at = clearing.done
    cdef char* stop = min(<char*>needed, clearing.end - SIMD_BYTES + 1)
    while at < stop:
        fetch_ahead(at, 1)
        store(<uint8_t*>at, splat(<uint8_t>0))
        at += SIMD_BYTES
    if at < min(<char*>needed, clearing.end):
        store_part(<uint8_t*>at, splat(<uint8_t>0), clearing.end - at)
        at = clearing.end
    clearing.done = at


cdef inline void list_rows(
    const Search* search, Py_ssize_t d, Py_ssize_t h, WindowParts* rows
) noexcept nogil:
    """For the windows in this layer and row of the chunk."""
    cdef const Range* read = search.read
    cdef const PoolAxis* axes = search.axes
    cdef Range layers = window_in(&axes[D], search.chunk[D].first + d, read[D])
    cdef Range taps = window_in(&axes[H], search.chunk[H].first + h, read[H])
    cdef Py_ssize_t layer, tap, cell
    rows.count = 0
    for layer in range(layers.count):
        for tap in range(taps.count):
            d, h = layers.first + layer * axes[D].dilation, taps.first + tap * axes[H].dilation
            cell = ((read[D].first + d) * axes[H].size + read[H].first + h) * axes[W].size
            rows.offsets[rows.count] = (d * read[H].count + h) * read[W].count * search.fields
            rows.places[rows.count] = (cell + read[W].first - search.owned.first) * search.fields
            rows.count += 1
