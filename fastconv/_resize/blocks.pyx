"""The tasks of a call: each takes one block through all of its passes."""

from libc.stdint cimport int16_t, uint8_t
from libc.string cimport memset

from fastconv._shared.box cimport Box, add_axis, clear
from fastconv._shared.convert cimport read_words, write_words
from fastconv._shared.move cimport move_box
from fastconv._shared.scratch cimport Scratch
from fastconv._shared.sizes cimport (
    CACHE_LINE,
    Range,
    ceil_div,
    even_block,
    gcd,
    magnitude,
    take_block,
)
from fastconv._shared.tasks cimport run_tasks
from fastconv._shared.tensor cimport Format
from fastconv._shared.word cimport is_word

from .axis cimport IDENTITY, slides
from .columns cimport resample_columns
from .fixed cimport narrow_words, widen_bytes
from .nearest cimport copy_row
from .permuting cimport permute_rows, sum_singly
from .picking cimport pick_rows
from .pixels cimport sum_pixels
from .plan cimport (
    CHANNEL,
    COLUMNS,
    DEPTH,
    HEIGHT,
    ITEM,
    PERMUTES,
    PICKS,
    PLANE,
    RANK,
    SCALARS,
    SHIFTS,
    WIDTH,
    first_pass_reads_x,
    last_pass_writes_out,
    row_pitch,
    shortest_row,
)
from .rows cimport Rows
from .shifts cimport sum_shifts
from .sums cimport sum_rows
from .table cimport FIXED, Span, Table, TableSizes, Taps, fill_table, most_cells, table_sizes
from .worker cimport Lines, Worker, count_lines, plane_of_x, row_of_x

ctypedef struct Workers:
    char* first
    Py_ssize_t spacing


cdef int run_blocks(const Plan* plan, Team team) except -1:
    cdef Scratch scratch = Scratch()
    cdef Worker layout  # its pointers are offsets in a share of the scratch
    cdef Table* table
    cdef TableSizes sizes
    cdef Py_ssize_t blocks = 1, cells = 0, thread
    cdef int axis
    scratch.reserve(sizeof(Worker))
    memset(&layout, 0, sizeof(Worker))
    layout.plan = plan
    for axis in range(RANK):
        blocks *= ceil_div(plan.maps[axis].made.count, plan.block[axis])
        table = &layout.tables[axis]
        table.map = &plan.maps[axis]
        table.arithmetic = plan.arithmetic
        table.grain = plan.grain if axis == WIDTH else 0
        table.stride = plan.x.strides[axis]
        sizes = table_sizes(table.map, plan.arithmetic, plan.block[axis], table.grain)
        if DEPTH <= axis <= WIDTH and sizes.sources:
            table.sources = <Py_ssize_t*>scratch.reserve(sizes.sources)
        if table.map.filter != IDENTITY:
            table.taps = <Taps*>scratch.reserve(sizes.taps)
            table.weights = <char*>scratch.reserve(sizes.weights)
            table.spans = <Span*>scratch.reserve(sizes.spans)
            if slides(table.map):
                table.slots = <Py_ssize_t*>scratch.reserve(sizes.slots)
            else:
                table.unrounded = <double*>scratch.reserve(sizes.unrounded)
            cells = max(cells, most_cells(table.map, plan.block[axis], table.grain))
    layout.offsets = <Py_ssize_t*>scratch.reserve(cells * sizeof(Py_ssize_t))
    layout.buffers[0] = <char*>scratch.reserve(plan.buffer_bytes[0])
    layout.buffers[1] = <char*>scratch.reserve(plan.buffer_bytes[1])
    layout.stage = <char*>scratch.reserve(plan.stage_bytes)
    layout.columns = <char*>scratch.reserve(plan.column_bytes)
    layout.column_sums = <char*>scratch.reserve(plan.sum_bytes)
    cdef int shares = team.size if blocks > 1 else 1
    scratch.allocate(shares)
    for thread in range(shares):
        place_worker(scratch.piece(thread, 0), &layout)
    cdef Workers workers = Workers(scratch.start, scratch.share_bytes)
    run_tasks(team, run_block, &workers, blocks)
    return scratch.check_fences()


cdef void place_worker(char* share, const Worker* layout) noexcept:
    cdef Worker* worker = <Worker*>share
    cdef Table* table
    cdef int axis
    worker[0] = layout[0]
    for axis in range(RANK):
        table = &worker.tables[axis]
        table.taps = <Taps*>(share + <size_t>table.taps)
        table.weights = share + <size_t>table.weights
        table.unrounded = <double*>(share + <size_t>table.unrounded)
        table.slots = <Py_ssize_t*>(share + <size_t>table.slots)
        table.spans = <Span*>(share + <size_t>table.spans)
        if table.sources != NULL:
            table.sources = <Py_ssize_t*>(share + <size_t>table.sources)
        if table.map.filter == IDENTITY:
            table.spans = &worker.lone_spans[axis]
    worker.offsets = <Py_ssize_t*>(share + <size_t>worker.offsets)
    worker.buffers[0] = share + <size_t>worker.buffers[0]
    worker.buffers[1] = share + <size_t>worker.buffers[1]
    worker.stage = share + <size_t>worker.stage
    worker.columns = share + <size_t>worker.columns
    worker.column_sums = share + <size_t>worker.column_sums


cdef void run_block(void* context, Py_ssize_t task, int thread) noexcept nogil:
    cdef const Workers* workers = <const Workers*>context
    cdef Worker* worker = <Worker*>(workers.first + thread * workers.spacing)
    cdef const Plan* plan = worker.plan
    cdef const Table* columns = &worker.tables[WIDTH]
    cdef Lines source, target, result
    cdef int axis, step, turn = 0
    # Items and planes change fastest, so that neighbouring tasks have the same tables.
    result.data = plan.out.data
    for axis in range(RANK):
        fill_table(
            &worker.tables[axis],
            take_block(&task, Range(0, plan.maps[axis].made.count), plan.block[axis]),
        )
        target.counts[axis] = worker.tables[axis].places
        result.counts[axis] = worker.tables[axis].outputs.count
        result.strides[axis] = plan.out.strides[axis]
        result.data += worker.tables[axis].outputs.first * plan.out.strides[axis]
    cdef Py_ssize_t channels = result.counts[CHANNEL]
    cdef Span last = columns.spans[columns.span_count - 1]
    result.code, result.start = plan.out.format.code, 0
    result.length = result.counts[WIDTH] * channels
    target.start = columns.spans[0].place * channels
    target.length = (last.place + last.count) * channels - target.start

    if not first_pass_reads_x(plan):
        lay_out(plan, &target, worker.buffers[1])
        if plan.gathers:
            gather_block(worker, &target, worker.buffers[0])
        else:
            load_block(worker, &target, worker.buffers[0])
    for step in range(plan.passes):
        axis, source = plan.order[step], target
        target.counts[axis] = result.counts[axis]
        if axis == WIDTH:
            target.start, target.length = 0, result.length
        if step == plan.passes - 1 and fits_in_place(plan, &result):
            target = result
        else:
            lay_out(plan, &target, worker.buffers[turn])
        turn = 1 - turn
        if axis != WIDTH and step == 0 and not plan.gathers:
            sum_array_rows(worker, axis, &target)
        elif axis != WIDTH:
            sum_buffer_rows(worker, axis, &source, &target)
        elif plan.row_pass == SHIFTS:
            sum_shifts(worker, &source, &target)
        elif plan.row_pass == COLUMNS:
            resample_columns(worker, &source, &target)
        elif plan.row_pass == PICKS:
            pick_rows(worker, &target)
        elif plan.row_pass == PERMUTES:
            permute_rows(worker, &source, &target)
        elif plan.row_pass == SCALARS:
            sum_singly(worker, &source, &target)
        elif step == 0 and first_pass_reads_x(plan):
            sum_pixels(worker, NULL, &target)
        else:
            sum_pixels(worker, &source, &target)
    if target.data != result.data:
        store_block(plan, &target, &result, worker.buffers[turn])


cdef inline bint fits_in_place(const Plan* plan, const Lines* result) noexcept nogil:
    if not last_pass_writes_out(plan):
        return False
    if plan.order[plan.passes - 1] != WIDTH or plan.row_pass == SHIFTS:
        return result.length >= (plan.word.lanes if plan.passes > 1 else shortest_row(plan))
    return True


cdef void lay_out(const Plan* plan, Lines* lines, char* buffer) noexcept nogil:
    """Put lines of known counts in a buffer, with the first value of each on a cache line."""
    cdef int axis
    lines.code = plan.word.code
    lines.data = buffer + -<size_t>(lines.start * plan.word.size) % CACHE_LINE
    lines.strides[CHANNEL] = plan.word.size
    lines.strides[WIDTH] = plan.word.size * lines.counts[CHANNEL]
    lines.strides[HEIGHT] = row_pitch(plan, lines.counts[WIDTH] * lines.counts[CHANNEL])
    for axis in range(DEPTH, -1, -1):
        lines.strides[axis] = lines.strides[axis + 1] * lines.counts[axis + 1]


# Passes across rows.

cdef const Py_ssize_t* cell_offsets(
    Worker* worker, const Table* table, Py_ssize_t stride, bint in_array
) noexcept nogil:
    """Find each cell's row, in `x` or among rows that are in the order of their places."""
    cdef Py_ssize_t cell, place
    for cell in range(table.cells):
        place = max(table.slots[cell], 0) if slides(table.map) else cell
        worker.offsets[cell] = table.sources[place] if in_array else place * stride
    return worker.offsets


cdef inline Rows rows_across(const Worker* worker, int axis, const Lines* target) noexcept nogil:
    cdef Rows rows
    rows.arithmetic, rows.taps = worker.plan.arithmetic, worker.tables[axis].taps
    rows.outputs, rows.target_stride = target.counts[axis], target.strides[axis]
    rows.source_code, rows.target_code = worker.plan.word.code, target.code
    rows.prefetches = False
    return rows


cdef void sum_buffer_rows(
    Worker* worker, int axis, const Lines* source, const Lines* target
) noexcept nogil:
    cdef int other = DEPTH + HEIGHT - axis
    cdef Py_ssize_t start = source.start * source.strides[CHANNEL], plane, line
    cdef Rows rows = rows_across(worker, axis, target)
    rows.offsets = cell_offsets(worker, &worker.tables[axis], source.strides[axis], False)
    rows.length = max(source.length, <Py_ssize_t>worker.plan.word.lanes)
    for plane in range(target.counts[PLANE]):
        for line in range(target.counts[other]):
            rows.source = source.data + start + plane * source.strides[PLANE]
            rows.source += line * source.strides[other]
            rows.target = target.data + start + plane * target.strides[PLANE]
            rows.target += line * target.strides[other]
            sum_rows(&rows)


cdef void sum_array_rows(Worker* worker, int axis, const Lines* target) noexcept nogil:
    """The first pass. It reads `x` in place where it can, and else by strips through the stage.

    A short span is summed as one vector, and the next span then overwrites the excess. That vector
    is read in place too, unless it would pass the end of `x`.
    """
    cdef const Plan* plan = worker.plan
    cdef int other = DEPTH + HEIGHT - axis
    cdef const Table* table = &worker.tables[axis]
    cdef const Table* others = &worker.tables[other]
    cdef Py_ssize_t channels = target.counts[CHANNEL], shortest = shortest_row(plan)
    cdef Py_ssize_t room = plan.stage_bytes // table.places - 3 * CACHE_LINE
    cdef Py_ssize_t strip = (room // plan.word.size - shortest) // channels
    strip = max(strip - strip % plan.word.lanes if strip > plan.word.lanes else strip, plan.grain)
    cdef Py_ssize_t pitch = row_pitch(plan, strip * channels), pixels, count, i, plane, line, x
    cdef Rows rows = rows_across(worker, axis, target)
    cdef bint readable = plan.reads_in_place and channels == plan.maps[CHANNEL].size
    cdef int in_place, was_in_place = -1
    cdef Py_ssize_t reach = table.sources[0]  # of one vector from each row
    for i in range(table.places):
        reach = max(reach, table.sources[i])
    reach += shortest * plan.x.format.size
    cdef const char* source
    cdef char* to
    cdef Span span
    for i in range(worker.tables[WIDTH].span_count):
        span = worker.tables[WIDTH].spans[i]
        for plane in range(target.counts[PLANE]):
            for line in range(others.places):
                source = plane_of_x(worker, plane) + others.sources[line]
                source += span.source * plan.x.strides[WIDTH]
                to = target.data + plane * target.strides[PLANE] + line * target.strides[other]
                to += span.place * target.strides[WIDTH]
                if plan.sums_raw_rows and sum_raw_rows(
                    worker, axis, source, span.count, to, target
                ):
                    was_in_place = -1
                    continue
                in_place = readable and plan.x_end - source >= reach
                if in_place != was_in_place:
                    rows.offsets = cell_offsets(worker, table, pitch, in_place)
                    rows.source_code, rows.prefetches = plan.word.code, in_place
                    if in_place or plan.arithmetic >= FIXED:
                        rows.source_code = plan.x.format.code
                was_in_place, pixels = in_place, span.count if in_place else strip
                for x from 0 <= x < span.count by pixels:
                    rows.source = source + x * plan.x.strides[WIDTH]
                    rows.target = to + x * target.strides[WIDTH]
                    count = min(pixels, span.count - x)
                    rows.length = max(count * channels, shortest)
                    if not in_place:
                        fill_stage(worker, axis, rows.source, count, pitch)
                        rows.source = worker.stage
                    sum_rows(&rows)


cdef bint sum_raw_rows(
    Worker* worker, int axis, const char* source, Py_ssize_t pixels, char* to, const Lines* target
) noexcept nogil:
    """Sum a span of mirrored or gapped rows as they lie, into the stage, and then put it in order.

    Tell whether the span is long enough for that, and the stage large enough.
    """
    cdef const Plan* plan = worker.plan
    cdef Py_ssize_t size = plan.word.size, channels = target.counts[CHANNEL], x, count, lowest
    cdef Py_ssize_t step = plan.x.strides[WIDTH] // plan.x.format.size
    cdef Py_ssize_t channel_step = plan.x.strides[CHANNEL] // plan.x.format.size
    cdef Rows rows = rows_across(worker, axis, target)
    cdef Py_ssize_t room = (plan.stage_bytes // rows.outputs - 3 * CACHE_LINE) // size
    cdef Py_ssize_t strip = min((room - shortest_row(plan)) // magnitude(step), pixels)
    cdef Box box
    count = even_block(pixels, max(strip, 1))
    rows.length = (count - 1) * magnitude(step) + (channels - 1) * magnitude(channel_step) + 1
    if strip < 1 or rows.length < shortest_row(plan):
        return False
    lowest = min((count - 1) * step, 0) + min((channels - 1) * channel_step, 0)
    rows.offsets = cell_offsets(worker, &worker.tables[axis], 0, True)
    rows.source_code, rows.prefetches = plan.x.format.code, True
    rows.target, rows.target_stride = worker.stage, row_pitch(plan, rows.length)
    for x from 0 <= x < pixels by count:
        x = min(x, pixels - count)
        rows.source = source + (x * step + lowest) * plan.x.format.size
        sum_rows(&rows)
        clear(&box)
        add_axis(&box, channels, channel_step * size, 1)
        add_axis(&box, count, step * size, channels)
        add_axis(&box, rows.outputs, rows.target_stride, target.strides[axis] // size)
        move_box(
            to + x * target.strides[WIDTH], worker.stage - lowest * size,
            Format(plan.word.code, size, False, True), &box, True,
        )
    return True


# Copies between the arrays and scratch. Bytes that are summed in fixed point stay bytes.

cdef inline void read_array(
    const Plan* plan, char* target, const char* source, Box* box
) noexcept nogil:
    if plan.arithmetic >= FIXED:
        move_box(target, <char*>source, plan.x.format, box, True)
    else:
        read_words(target, plan.word, source, plan.x.format, box)


cdef void fill_stage(
    Worker* worker, int axis, const char* source, Py_ssize_t pixels, Py_ssize_t pitch
) noexcept nogil:
    cdef const Plan* plan = worker.plan
    cdef Py_ssize_t channels = worker.tables[CHANNEL].outputs.count, i
    cdef Py_ssize_t size = 1 if plan.arithmetic >= FIXED else plan.word.size
    cdef Span span
    cdef Box box
    for i in range(worker.tables[axis].span_count):
        span = worker.tables[axis].spans[i]
        clear(&box)
        add_axis(&box, channels, plan.x.strides[CHANNEL], 1)
        add_axis(&box, pixels, plan.x.strides[WIDTH], channels)
        add_axis(&box, span.count, plan.x.strides[axis], pitch // size)
        read_array(
            plan, worker.stage + span.place * pitch, source + span.source * plan.x.strides[axis],
            &box,
        )


cdef void load_block(Worker* worker, const Lines* lines, char* spare) noexcept nogil:
    cdef const Plan* plan = worker.plan
    cdef const Table* tables = worker.tables
    cdef bint as_bytes = plan.arithmetic >= FIXED
    cdef Py_ssize_t number, digits, which, place
    cdef const char* source
    cdef Span span
    cdef Box box
    cdef int axis
    for number in range(
        tables[DEPTH].span_count * tables[HEIGHT].span_count * tables[WIDTH].span_count
    ):
        digits, place, source = number, 0, plan.x.data
        clear(&box)
        for axis in range(CHANNEL, -1, -1):
            which = take_block(&digits, Range(0, tables[axis].span_count), 1).first
            span = tables[axis].spans[which]
            add_axis(&box, span.count, plan.x.strides[axis], lines.strides[axis] // plan.word.size)
            source += span.source * plan.x.strides[axis]
            place += span.place * lines.strides[axis]
        place += lines.data - worker.buffers[1]
        read_array(
            plan, spare + place // 2 if as_bytes else worker.buffers[1] + place, source, &box
        )
    if as_bytes:
        widen_bytes(
            <int16_t*>worker.buffers[1], <uint8_t*>spare, lines.strides[ITEM] // 2, plan.arithmetic
        )


cdef void gather_block(Worker* worker, const Lines* lines, char* spare) noexcept nogil:
    """Load short spans, which are too many to get a box each, as pieces of one size."""
    cdef const Plan* plan = worker.plan
    cdef const Table* table = &worker.tables[WIDTH]
    cdef Format format = plan.x.format
    cdef Py_ssize_t pixel_bytes = lines.counts[CHANNEL] * format.size, pitch = lines.strides[HEIGHT]
    cdef Py_ssize_t pixels = 0 if table.stride == pixel_bytes else 1, i, plane, depth, row
    for i in range(table.span_count):
        if table.spans[i].count != pixels:
            pixels = gcd(pixels, table.spans[i].count)
    cdef Py_ssize_t pieces = table.places // pixels
    for i in range(pieces):
        worker.offsets[i] = table.sources[i * pixels]

    cdef bint converts = format.swapped or not is_word(format, plan.word)
    cdef char* to = spare if converts else lines.data
    cdef const char* source
    for plane in range(lines.counts[PLANE]):
        for depth in range(lines.counts[DEPTH]):
            for row in range(lines.counts[HEIGHT]):
                source = row_of_x(worker, plane, depth, row)
                copy_row(to, source, worker.offsets, pieces, pixels * pixel_bytes)
                to += pitch
    cdef Box box
    if converts:
        clear(&box)
        add_axis(&box, lines.length, format.size, 1)
        add_axis(&box, count_lines(lines), pitch, pitch // plan.word.size)
        format.native = not format.swapped
        read_words(lines.data, plan.word, spare, format, &box)


cdef void store_block(
    const Plan* plan, const Lines* lines, const Lines* result, char* spare
) noexcept nogil:
    cdef Box box
    cdef int axis
    clear(&box)
    for axis in range(RANK):
        add_axis(
            &box, result.counts[axis], result.strides[axis], lines.strides[axis] // plan.word.size
        )
    if plan.arithmetic >= FIXED:
        narrow_words(
            <uint8_t*>spare, <int16_t*>lines.data, lines.strides[ITEM] // 2, plan.arithmetic
        )
        move_box(spare, result.data, plan.out.format, &box, False)
    else:
        write_words(lines.data, plan.word, result.data, plan.out.format, &box)
