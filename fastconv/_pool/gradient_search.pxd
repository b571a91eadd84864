# The gradient of a maximum over short windows, in one pass over x and with no array of indices.
#
# Each lane carries a value and its place in dx. First the rows of each window are reduced to one,
# for a batch of rows, and then the cells along those. Of equal values the lower place wins, as it
# does for `return_indices`. A search knows no rules for NaN: it sums all that it reads, and its
# caller takes another way if that sum is NaN.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from fastconv._core.dtypes cimport real
from fastconv._shared.sizes cimport Range, floor_div
from fastconv._shared.tensor cimport D, H, W
from fastconv._simd.convert cimport cast, load_up_to, store_as, store_up_to
from fastconv._simd.shuffle cimport even_lanes, odd_lanes
from fastconv._simd.vec cimport (
    Mask,
    Vec,
    any_true,
    equal,
    iota,
    is_nan,
    lanes,
    less,
    load,
    maximum,
    select,
    splat,
    store,
    zeros,
)

from .axis cimport PoolAxis, whole_window, window_in
from .gradient_search_plan cimport (
    ALL_WINDOWS,
    LAST_PLACE,
    MOST_LISTED,
    Search,
    WindowParts,
    clear_up_to,
    fetch_ahead,
    list_rows,
    phase_words,
)

# Reduced rows that wait for their cells to be reduced.
ctypedef struct RowBatch:
    Py_ssize_t count
    const char* dy[MOST_LISTED]
    char* dx[MOST_LISTED]  # each row's plane
    Py_ssize_t taps[MOST_LISTED]  # for ALL_WINDOWS: from a window's word to each tap's


cdef inline bint search_rows(Search search, const real* x, const real* dy, real* dx) noexcept nogil:
    """Add each element of dy to the cell of its maximum. Return whether x may have a NaN."""
    cdef const PoolAxis* across = &search.axes[W]
    cdef Py_ssize_t length = search.read[W].count * search.fields, _plane, d, h, at, tap, cell
    cdef Py_ssize_t phases = search.plan.phases, words = phase_words(&search.plan)
    cdef Vec[real] total = zeros(x)
    cdef WindowParts rows
    cdef RowBatch batch
    for at from 0 <= at < phases * words by lanes(x):
        store(<real*>search.values + at, splat(<real>-INFINITY))
        store(<real*>search.places + at, splat(<real>LAST_PLACE))
    search.values += search.plan.margin * sizeof(real)
    search.places += search.plan.margin * sizeof(real)
    cell = whole_window(across, search.chunk[W].first).first - search.read[W].first
    for tap in range(across.kernel if search.plan.kind == ALL_WINDOWS else 0):
        batch.taps[tap] = floor_div(cell, phases) * search.fields + (cell & (phases - 1)) * words
        cell += across.dilation
    batch.count = 0
    for _plane in range(search.planes):
        for d in range(search.chunk[D].count):
            for h in range(search.chunk[H].count):
                list_rows(&search, d, h, &rows)
                if rows.count:
                    total = total + reduce_rows(&search, x, &rows, batch.count * search.plan.pitch)
                    batch.dy[batch.count], batch.dx[batch.count] = <const char*>dy, <char*>dx
                    clear_up_to(search.clearing, dx + rows.places[rows.count - 1] + length)
                    batch.count += 1
                if batch.count == search.plan.batch_rows:
                    finish_batch(&search, &batch, x)
                dy += search.chunk[W].count * search.fields
        x += search.read[D].count * search.read[H].count * length
        dx += search.owned.count * search.fields
    if batch.count:
        finish_batch(&search, &batch, x)
    return any_true(is_nan(total))


cdef inline Vec[real] reduce_rows(
    const Search* search, const real* x, const WindowParts* rows, Py_ssize_t at
) noexcept nogil:
    if rows.count == 1:
        return reduce_so_many(search, x, rows, 1, at)
    if rows.count == 2:
        return reduce_so_many(search, x, rows, 2, at)
    if rows.count == 3:
        return reduce_so_many(search, x, rows, 3, at)
    if rows.count == 4:
        return reduce_so_many(search, x, rows, 4, at)
    return reduce_so_many(search, x, rows, rows.count, at)


cdef inline Vec[real] reduce_so_many(
    const Search* search, const real* x, const WindowParts* rows, Py_ssize_t count, Py_ssize_t at
) noexcept nogil:
    """Store the reduced row from word `at` of the batch, two vectors at a time. Return its sums."""
    cdef Py_ssize_t width = lanes(x), left = search.read[W].count * search.fields
    cdef Py_ssize_t second = phase_words(&search.plan) if search.plan.phases == 2 else width
    cdef Py_ssize_t step = width if search.plan.phases == 2 else 2 * width
    cdef real* values = <real*>search.values + at
    cdef real* places = <real*>search.places + at
    cdef Vec[real] best[2]
    cdef Vec[real] place[2]
    cdef Vec[real] firsts[4]  # the places of the first rows, which stay in registers
    cdef Vec[real] signs = splat(<real>search.plan.sign), columns = iota(<real>0), total = zeros(x)
    cdef Vec[real] cells, sums, own
    cdef Mask[real] in_row
    cdef Py_ssize_t half, row
    for row in range(min(count, 4)):
        firsts[row] = splat(<real>rows.places[row])
    while left > 0:
        for half in range(2):
            best[half], place[half] = splat(<real>-INFINITY), splat(<real>LAST_PLACE)
            if left > 0:
                sums = best[half] = load_up_to(x + rows.offsets[0], left, x) * signs
                place[half] = firsts[0]
                fetch_ahead(x + rows.offsets[count - 1], 1)
                for row in range(1, count):
                    cells = load_up_to(x + rows.offsets[row], left, x) * signs
                    fetch_ahead(x + rows.offsets[row - 1], 1)
                    own = firsts[row] if row < 4 else splat(<real>rows.places[row])
                    place[half] = select(less(best[half], cells), own, place[half])
                    best[half], sums = maximum(best[half], cells), sums + cells
                place[half], total = place[half] + columns, total + sums
                if left < width:
                    in_row = less(iota(<real>0), splat(<real>left))
                    best[half] = select(in_row, best[half], splat(<real>-INFINITY))
                    place[half] = select(in_row, place[half], splat(<real>LAST_PLACE))
            x += width
            left -= width
            columns = columns + splat(<real>width)
        if step == width:
            best[0], best[1] = even_lanes(best[0], best[1]), odd_lanes(best[0], best[1])
            place[0], place[1] = even_lanes(place[0], place[1]), odd_lanes(place[0], place[1])
        for half in range(2):
            store(values + half * second, best[half])
            store(places + half * second, place[half])
        values += step
        places += step
    return total


cdef inline void finish_batch(
    const Search* search, RowBatch* batch, const real* like
) noexcept nogil:
    cdef const real* values = <const real*>search.values
    cdef const real* places = <const real*>search.places
    cdef const PoolAxis* across = &search.axes[W]
    cdef Range outputs = search.chunk[W], window
    cdef Py_ssize_t fields = search.fields, pitch = search.plan.pitch, step = fields
    cdef Py_ssize_t output, row, at
    if search.plan.kind == ALL_WINDOWS:
        step = across.stride // search.plan.phases * fields
        at = batch.count * pitch
        if across.kernel == 2:
            find_winners(values, places, at, batch.taps, 2, search.winners)
        elif across.kernel == 3:
            find_winners(values, places, at, batch.taps, 3, search.winners)
        else:
            find_winners(values, places, at, batch.taps, across.kernel, search.winners)
    else:
        for at in range(min(across.kernel, search.read[W].count)):
            batch.taps[at] = at * across.dilation * fields
        for output in range(outputs.count):
            window = window_in(across, outputs.first + output, search.read[W])
            for row in range(batch.count):
                at = row * pitch + window.first * fields
                find_winners(
                    values + at, places + at, fields, batch.taps, window.count,
                    search.winners + row * (pitch + search.plan.margin) + output * fields,
                )
        pitch += search.plan.margin
    for row in range(batch.count):
        fetch_ahead(batch.dy[row], outputs.count * fields * sizeof(real))
        add_to_winners(
            <real*>batch.dx[row], search.owned.count * fields, <const real*>batch.dy[row],
            search.winners + row * pitch, outputs.count, step, fields,
        )
    batch.count = 0


cdef inline void find_winners(
    const real* values, const real* places, Py_ssize_t length, const Py_ssize_t* taps,
    Py_ssize_t count, int32_t* winners,
) noexcept nogil:
    """For the windows of `length` neighbouring words. It reads and writes whole vectors."""
    cdef Vec[real] best, place, cells, other
    cdef Mask[real] wins
    cdef Py_ssize_t at, tap
    for at from 0 <= at < length by lanes(values):
        best = load(values + at + taps[0])
        place = load(places + at + taps[0]) if count else splat(<real>LAST_PLACE)
        for tap in range(1, count):
            cells, other = load(values + at + taps[tap]), load(places + at + taps[tap])
            wins = less(best, cells) | (equal(best, cells) & less(other, place))
            best, place = maximum(best, cells), select(wins, other, place)
        if real is float:
            store(winners + at, cast(place, winners))
        else:
            store_as(winners + at, place)


cdef inline void add_to_winners(
    real* dx, size_t size, const real* dy, const int32_t* winners, Py_ssize_t outputs,
    Py_ssize_t step, Py_ssize_t fields,
) noexcept nogil:
    cdef Py_ssize_t output, field
    cdef size_t place
    for output in range(outputs if fields == 1 else 0):
        place = winners[output * step]
        if place < size:
            dx[place] += dy[output]
    for output in range(outputs if fields > 1 else 0):
        for field in range(fields):
            place = winners[output * step + field]
            if place < size:
                dx[place] += dy[output * fields + field]


cdef inline bint search_taps(Search search, const real* x, const real* dy, real* dx) noexcept nogil:
    """Like `search_rows`, for EACH_TAP."""
    cdef const PoolAxis* across = &search.axes[W]
    cdef Py_ssize_t fields = search.fields, _plane, d, h, output, row, tap, at, count
    cdef Vec[real] total = zeros(x), signs = splat(<real>search.plan.sign)
    cdef WindowParts rows, taps
    cdef Range window
    cdef Py_ssize_t fresh = min(across.stride, across.kernel) * fields  # in a row of each window
    cdef size_t size = search.owned.count * fields
    for _plane in range(search.planes):
        for d in range(search.chunk[D].count):
            for h in range(search.chunk[H].count):
                list_rows(&search, d, h, &rows)
                for output in range(search.chunk[W].count):
                    window = window_in(across, search.chunk[W].first + output, search.read[W])
                    taps.count = 0
                    for row in range(rows.count):
                        at = rows.offsets[row] + window.first * fields
                        fetch_ahead(x + at, fresh * sizeof(real))
                        for tap in range(window.count):
                            at = (window.first + tap * across.dilation) * fields
                            taps.offsets[taps.count] = rows.offsets[row] + at
                            taps.places[taps.count] = rows.places[row] + at
                            taps.count += 1
                    count = taps.count
                    if count:
                        clear_up_to(search.clearing, dx + taps.places[count - 1] + fields)
                    if count == 4:
                        total = total + search_window(x, dy, dx, size, fields, &taps, 4, signs)
                    elif count == 9:
                        total = total + search_window(x, dy, dx, size, fields, &taps, 9, signs)
                    elif count:
                        total = total + search_window(x, dy, dx, size, fields, &taps, count, signs)
                    dy += fields
        x += search.read[D].count * search.read[H].count * search.read[W].count * fields
        dx += size
    return any_true(is_nan(total))


cdef inline Vec[real] search_window(
    const real* x, const real* dy, real* dx, size_t size, Py_ssize_t fields,
    const WindowParts* taps, Py_ssize_t count, Vec[real] signs,
) noexcept nogil:
    cdef Py_ssize_t width = lanes(x), whole = fields - fields % width, at
    cdef Vec[real] total = zeros(x)
    for at from 0 <= at < whole by width:
        total = total + search_fields(x + at, dy + at, dx + at, size, width, taps, count, signs)
    if whole < fields:
        total = total + search_fields(
            x + whole, dy + whole, dx + whole, size, fields - whole, taps, taps.count, signs
        )
    return total


cdef inline Vec[real] search_fields(
    const real* x, const real* dy, real* dx, size_t size, Py_ssize_t width,
    const WindowParts* taps, Py_ssize_t count, Vec[real] signs,
) noexcept nogil:
    """Find the first tap that holds the maximum, in each of `width` lanes, and add to it."""
    cdef Vec[real] best = load_up_to(x + taps.offsets[0], width, x) * signs, total = best
    cdef Vec[real] zero = zeros(x), winner = zero, given = load_up_to(dy, width, x), cells
    cdef real* target
    cdef Py_ssize_t tap
    for tap in range(1, count):
        cells = load_up_to(x + taps.offsets[tap], width, x) * signs
        winner = select(less(best, cells), splat(<real>tap), winner)
        best, total = maximum(best, cells), total + cells
    for tap in range(count):
        if <size_t>taps.places[tap] < size:
            target = dx + taps.places[tap]
            cells = select(equal(winner, splat(<real>tap)), given, zero)
            store_up_to(target, load_up_to(target, width, x) + cells, width)
    return total
