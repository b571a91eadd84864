"""Filling the table of one axis for the outputs of one block.

A table numbers only the cells that its block reads, so those that a strong reduction skips cost
nothing. Its size follows the block's, whatever the length of the axis.
"""

from libc.stdint cimport int16_t, int32_t, int64_t
from libc.string cimport memcpy

from fastconv._shared.padding cimport ZEROS, run_from
from fastconv._shared.sizes cimport overlap

from .axis cimport (
    CUBIC,
    IDENTITY,
    KERNEL,
    LINEAR,
    ceil_cell,
    position,
    readers,
    slides,
    step_of,
    widest_window,
    window,
)
from .weights cimport cubic_near, weigh


cdef inline Py_ssize_t weight_bytes(Arithmetic arithmetic) noexcept nogil:
    return 2 if arithmetic == FIXED else 4 if arithmetic in (SINGLE, PILLOW) else 8


cdef inline Py_ssize_t held_taps(const Map* map) noexcept nogil:
    return map.taps if slides(map) else min(map.taps, map.held.count)


cdef inline bint weighs_whole_windows(const Map* map) noexcept nogil:
    return map.normalises and map.filter != KERNEL


cdef Py_ssize_t most_cells(const Map* map, Py_ssize_t outputs, Py_ssize_t grain) noexcept nogil:
    """Bound the cells of a table for so many neighbouring outputs."""
    if map.filter == IDENTITY or slides(map):
        return outputs + map.taps - 1
    # Positions on a very long axis are rounded by more than a cell.
    cdef double reach = (outputs - 1) * step_of(map) + map.taps + 1 + 1e-15 * map.size
    cdef double apart = <double>outputs * (map.taps + 3 * grain)
    return min(ceil_cell(reach + grain if map.transposed else min(reach + grain, apart)),
               map.held.count)


cdef TableSizes table_sizes(
    const Map* map, Arithmetic arithmetic, Py_ssize_t outputs, Py_ssize_t grain
) noexcept nogil:
    cdef Py_ssize_t sources = 0 if grain else most_cells(map, outputs, 0) * sizeof(Py_ssize_t)
    if map.filter == IDENTITY:
        return TableSizes(0, 0, 0, sizeof(Span), sources, 0)
    cdef Py_ssize_t taps = held_taps(map), unrounded = taps
    # Pairs of int16 weights are read together, so one more lies after the last.
    cdef Py_ssize_t size = weight_bytes(arithmetic)
    if slides(map):
        return TableSizes(
            (1 if grain else outputs) * sizeof(Taps), (taps + 1) * size, 0, taps * sizeof(Span),
            sources, (outputs + taps) * sizeof(Py_ssize_t),
        )
    if map.transposed:
        unrounded = min(widest_window(map), map.size) if weighs_whole_windows(map) else outputs
    return TableSizes(
        outputs * sizeof(Taps), (outputs * taps + 1) * size, unrounded * sizeof(double),
        outputs * sizeof(Span), sources, 0,
    )


cdef void fill_table(Table* table, Range outputs) noexcept nogil:
    """`outputs` are counted along `out`. A table that already holds them is left as it is."""
    table.is_new = outputs.first != table.outputs.first or outputs.count != table.outputs.count
    if not table.is_new:
        return
    cdef const Map* map = table.map
    table.outputs, table.places, table.span_count = outputs, 0, 0
    table.pitch = held_taps(map) * weight_bytes(table.arithmetic)
    outputs.first += map.made.first
    if map.filter == IDENTITY:
        add_span(table, outputs.first, outputs.count)
    elif slides(map):
        fill_sliding(table, outputs)
    elif map.transposed:
        fill_transposed(table, outputs)
    else:
        fill_windows(table, outputs)
    if not slides(map):
        table.cells = table.places
    if table.sources != NULL:
        find_sources(table)


cdef inline void find_sources(Table* table) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef Span span
    for i in range(table.span_count):
        span = table.spans[i]
        for j in range(span.count):
            table.sources[span.place + j] = (span.source + j) * table.stride


cdef inline void add_span(Table* table, Py_ssize_t cell, Py_ssize_t count) noexcept nogil:
    """Give the next places to `count` cells of the axis."""
    cdef Py_ssize_t source = cell - table.map.held.first
    cdef Span* last = table.spans + table.span_count - 1
    if (table.span_count and last.source + last.count == source
            and last.place + last.count == table.places):
        last.count += count
    else:
        table.spans[table.span_count] = Span(source, count, table.places)
        table.span_count += 1
    table.places += count


cdef void fill_windows(Table* table, Range outputs) noexcept nogil:
    cdef const Map* map = table.map
    cdef Py_ssize_t most = held_taps(map), i = 0, low, high
    cdef double* weights = table.unrounded
    cdef Span span = Span(-1, 0, 0)
    cdef Range cells
    while True:
        if map.stretch == 1 and map.filter == LINEAR:
            i = fill_plain(table, outputs, i, &span, 2)
        elif map.stretch == 1 and map.filter == CUBIC:
            i = fill_plain(table, outputs, i, &span, 4)
        if i == outputs.count:
            break
        cells = overlap(window(map, outputs.first + i), map.held)
        cells.count = min(cells.count, most)
        weigh(map, outputs.first + i, cells, weights)
        # An output that falls on a cell reads no other, and so is safe from their inf and NaN.
        low, high = 0, cells.count
        while high > 1 and weights[high - 1] == 0:
            high -= 1
        while low < high - 1 and weights[low] == 0:
            low += 1
        put_taps(table, i, place_cells(table, cells, &span) + low, weights + low, high - low)
        i += 1
    add_span(table, span.source, span.count)


cdef inline Py_ssize_t fill_plain(
    Table* table, Range outputs, Py_ssize_t start, Span* span, int taps
) noexcept nogil:
    """Take a short cut to linear or cubic windows. Return the first near an end or on a cell."""
    cdef const Map* map = table.map
    cdef double place, t, a = map.cubic, last = map.size - 2
    cdef double weights[4]
    cdef Py_ssize_t i, cell
    for i in range(start, outputs.count):
        place = position(map, outputs.first + i)
        if not 1 < place < last:
            return i
        cell = <Py_ssize_t>place
        t = place - cell
        if not t > 0:
            return i
        if taps == 2:
            weights[0], weights[1] = 1 - t, t
        else:
            weights[0], weights[3] = a * t * (1 - t) * (1 - t), a * (1 - t) * t * t
            weights[1], weights[2] = cubic_near(t, a), cubic_near(1 - t, a)
        cell = place_cells(table, Range(cell + 1 - taps // 2, taps), span)
        put_taps(table, i, cell, weights, taps)
    return outputs.count


cdef inline Py_ssize_t place_cells(Table* table, Range cells, Span* span) noexcept nogil:
    """Return the place of a window. `span` grows until there is a gap, and only then is added."""
    cdef Range held = table.map.held
    if span.source < 0 or cells.first > span.source + span.count + 2 * table.grain:
        if span.source >= 0:
            add_span(table, span.source, span.count)
        span.source, span.place = cells.first, table.places
        span.count = min(table.grain, held.first + held.count - cells.first)
    span.count = max(span.count, cells.first + cells.count - span.source)
    return span.place + cells.first - span.source


cdef inline void put_taps(
    Table* table, Py_ssize_t output, Py_ssize_t first, const double* weights, Py_ssize_t count
) noexcept nogil:
    cdef char* rounded = table.weights + output * table.pitch
    table.taps[output] = Taps(first, count, rounded)
    round_weights(rounded, weights, count, table.arithmetic)


cdef void fill_transposed(Table* table, Range cells) noexcept nogil:
    """Here each of the map's cells is a sum over the outputs that read it."""
    cdef const Map* map = table.map
    cdef Py_ssize_t most = held_taps(map), size = weight_bytes(table.arithmetic), i, cell, tap
    cdef const double* weight
    cdef Range outputs = overlap(readers(map, cells), map.held), whole, part
    cdef Taps* taps
    for i in range(cells.count):
        table.taps[i] = Taps(0, 0, table.weights + i * table.pitch)
    add_span(table, outputs.first if outputs.count else map.held.first, max(outputs.count, 1))
    for i in range(outputs.count):
        whole = window(map, outputs.first + i)
        whole.count = min(whole.count, widest_window(map))
        part = overlap(whole, cells)
        if not weighs_whole_windows(map):
            whole = part
        weigh(map, outputs.first + i, whole, table.unrounded)
        for cell in range(part.first, part.first + part.count):
            taps = &table.taps[cell - cells.first]
            weight = table.unrounded + cell - whole.first
            if taps.count == 0:
                taps.first = i
            tap = i - taps.first
            if tap < most:
                round_weights(<char*>taps.weights + tap * size, weight, 1, table.arithmetic)
                if weight[0] != 0:  # as in `fill_windows`, zeros at the ends are not taps
                    taps.count = tap + 1


cdef void fill_sliding(Table* table, Range outputs) noexcept nogil:
    """The cells are those of the padded axis. Padding that repeats a cell shares its place."""
    cdef const Map* map = table.map
    cdef Range padded = Range(outputs.first - map.before, outputs.count + map.length - 1), cells
    cdef Range inside = overlap(padded, Range(0, map.size))
    cdef Py_ssize_t head = inside.first - padded.first, size = weight_bytes(table.arithmetic), i
    table.cells, table.inside = padded.count, Range(head, inside.count)

    if table.grain:
        place_padding(table, padded.first, Range(0, head), inside, head)
        table.places = head
        add_span(table, inside.first, inside.count)
    else:
        add_span(table, inside.first, inside.count)
        place_padding(table, padded.first, Range(0, head), inside, 0)
        for i in range(inside.count):
            table.slots[head + i] = i
    cells = Range(head + inside.count, padded.count - head - inside.count)
    place_padding(table, padded.first, cells, inside, head if table.grain else 0)

    if table.arithmetic == INTEGER:
        memcpy(table.weights, map.kernel, map.length * sizeof(int64_t))
    else:
        round_weights(table.weights, <const double*>map.kernel, map.length, table.arithmetic)
    if table.grain:
        table.places, table.taps[0] = padded.count, Taps(0, map.length, table.weights)
        return
    for i in range(outputs.count):
        cells = Range(i, map.length)
        if map.padding == ZEROS:
            cells = overlap(cells, table.inside)
        table.taps[i] = Taps(cells.first, cells.count, table.weights + (cells.first - i) * size)


cdef void place_padding(
    Table* table, Py_ssize_t origin, Range cells, Range inside, Py_ssize_t inside_place
) noexcept nogil:
    """The table's cell 0 is the axis's cell `origin`. `inside` has places from `inside_place`."""
    cdef Py_ssize_t cell, source
    for cell in range(cells.first, cells.first + cells.count):
        source = run_from(origin + cell, table.map.size, table.map.padding).source
        if source < 0:
            table.slots[cell] = -1
        elif inside.first <= source < inside.first + inside.count:
            table.slots[cell] = inside_place + source - inside.first
        else:
            if table.grain:
                table.places = cell
            table.slots[cell] = table.places
            add_span(table, source, 1)


cdef inline int32_t round_away(double value) noexcept nogil:
    return <int32_t>(value + (0.5 if value >= 0 else -0.5))


cdef inline void round_weights(
    char* target, const double* weights, Py_ssize_t count, Arithmetic arithmetic
) noexcept nogil:
    cdef int16_t* shorts = <int16_t*>target
    cdef int32_t whole, given = 0
    cdef double total = 0
    cdef Py_ssize_t i
    if arithmetic == SINGLE:
        for i in range(count):
            (<float*>target)[i] = <float>weights[i]
    elif arithmetic == DOUBLE:
        for i in range(count):
            (<double*>target)[i] = weights[i]
    elif arithmetic == FIXED:
        # Rounding the running total makes the weights sum to exactly 1.
        for i in range(count):
            total += weights[i]
            whole = round_away(total * (1 << WEIGHT_BITS))
            shorts[i], given = whole - given, whole
    else:
        for i in range(count):
            whole = round_away(weights[i] * (1 << PILLOW_BITS))
            shorts[i], shorts[count + i] = whole >> LOW_BITS, whole & ((1 << LOW_BITS) - 1)
