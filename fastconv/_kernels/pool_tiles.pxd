# The walker: from one tile of outputs to the inputs that it reads, and through them axis by axis.

from libc.stdint cimport uint8_t

from .pool_boxes cimport Box, dense_box, extent, pitched_box, rows_in
from .pool_loops cimport OVERREAD
from .pool_passes cimport (
    Slide, Worker, copy_box, fold_axis, next_buffer, pad_rows, scan_axis, slide_over, slide_rows,
    spread_rows
)
from .pool_plan cimport (
    AXES, CHANNELS, COLUMNS, DEPTH, KEEP, SCAN, SLIDE, SPREAD, Axis, Plan, Range, cells_read
)
from .scratch cimport CACHE_LINE, ceil_div, round_up

# Outputs and inputs along each axis.
ctypedef struct Tile:
    Range outputs[AXES]
    Range cells[AXES]


cdef inline Py_ssize_t count_tiles(const Plan* plan) noexcept nogil:
    cdef Py_ssize_t tiles = 1
    cdef int along
    for along in range(AXES):
        tiles *= ceil_div(plan.axes[along].out_size, plan.axes[along].tile)
    return tiles


cdef inline Range take_part(Py_ssize_t* number, Range whole, Py_ssize_t size) noexcept nogil:
    """Cut `whole` into parts of `size`, and let the lowest digit of `number` choose one."""
    if whole.count <= size:
        return whole
    cdef Py_ssize_t parts = ceil_div(whole.count, size), first = number[0] % parts * size
    number[0] //= parts
    return Range(whole.first + first, min(size, whole.count - first))


cdef inline Tile tile_at(const Plan* plan, Py_ssize_t number) noexcept nogil:
    cdef Tile tile
    cdef const Axis* axis
    cdef int along
    for along in range(AXES - 1, -1, -1):
        axis = &plan.axes[along]
        tile.outputs[along] = take_part(&number, Range(0, axis.out_size), axis.tile)
        tile.cells[along] = tile.outputs[along]
        if axis.method != KEEP:
            tile.cells[along] = cells_read(axis, tile.outputs[along], Range(0, axis.size))
    return tile


cdef inline Py_ssize_t count_pieces(const Plan* plan, const Tile* tile) noexcept nogil:
    """Count the pieces in which a tile takes its inputs: one, unless its windows are huge."""
    cdef Py_ssize_t pieces = 1
    cdef int along
    for along in range(DEPTH, CHANNELS):
        if not 0 < tile.cells[along].count <= plan.axes[along].piece:
            pieces *= ceil_div(tile.cells[along].count, plan.axes[along].piece)
    return pieces


cdef inline bint take_piece(const Plan* plan, Tile* tile, Py_ssize_t number) noexcept nogil:
    """Narrow a tile's inputs to one piece, and tell whether any window reads it."""
    cdef const Axis* axis
    cdef Range cells
    cdef int along
    for along in range(COLUMNS, DEPTH - 1, -1):
        axis = &plan.axes[along]
        if tile.cells[along].count > axis.piece:
            cells = take_part(&number, tile.cells[along], axis.piece)
            tile.cells[along] = cells_read(axis, tile.outputs[along], cells)
            if tile.cells[along].count == 0:
                return False
    return True


cdef inline Slide layout_of_rows(const Plan* plan, const Tile* tile) noexcept nogil:
    """Say how rows must lie in scratch for the pass along them."""
    cdef Py_ssize_t width = tile.cells[COLUMNS].count
    if plan.axes[COLUMNS].method == SLIDE:
        return slide_over(&plan.axes[COLUMNS], tile.outputs[COLUMNS], tile.cells[COLUMNS])
    return Slide(1, 1, 1, 0, width, width)


cdef inline Box scratch_rows(Worker* worker, const Py_ssize_t* size, Slide slide) noexcept nogil:
    cdef Py_ssize_t cell_bytes = worker.plan.cell_bytes
    cdef Py_ssize_t gap = (slide.pitch - size[COLUMNS]) * size[CHANNELS] * cell_bytes
    return pitched_box(
        next_buffer(worker) + round_up(gap, CACHE_LINE), size, cell_bytes, slide.pitch
    )


cdef inline bint can_slide_in_place(const Box* rows, Slide slide, const uint8_t* end) noexcept nogil:
    """Tell whether rows of the input array already lie as they would in scratch."""
    cdef Py_ssize_t pixels = (rows_in(rows.size) - 1) * slide.pitch + slide.span
    return (
        slide.span == rows.size[COLUMNS]
        and (slide.span == slide.pitch or pixels == slide.span)
        and extent(rows) == pixels * rows.step[COLUMNS]
        and end - rows.start >= extent(rows) + OVERREAD
    )


cdef inline Box reduce_box(
    Worker* worker, const Tile* tile, Box box, Slide slide, const uint8_t* end, const Box* home
) noexcept nogil:
    """Reduce a tile's cells to its outputs, which go `home` if that is given and is quicker.

    `end` is the end of the input array if the cells lie there, and NULL if they are in scratch.
    """
    cdef const Plan* plan = worker.plan
    cdef int along, last = COLUMNS
    cdef Box results
    while last > DEPTH and plan.axes[last].method == KEEP:
        last -= 1
    for along in range(DEPTH, last + 1):
        if plan.axes[along].method == KEEP:
            continue
        if plan.axes[along].method in (SLIDE, SPREAD):
            return reduce_narrow_rows(worker, tile, box, slide, end, home)
        results = box
        results.size[along] = tile.outputs[along].count
        if along < last:
            results = scratch_rows(worker, results.size, slide)
        elif home:
            results = home[0]
        else:
            results = dense_box(next_buffer(worker), results.size, plan.cell_bytes)
        if plan.axes[along].method == SCAN:
            scan_axis(worker, along, tile.outputs[along], tile.cells[along], &box, &results)
        else:
            fold_axis(worker, along, tile.outputs[along], tile.cells[along], &box, &results)
        box = results
        end = NULL
    if end:  # no axis has windows
        results = home[0] if home else dense_box(next_buffer(worker), box.size, plan.cell_bytes)
        copy_box(worker, &box, &results)
        return results
    return box


cdef inline Box reduce_narrow_rows(
    Worker* worker, const Tile* tile, Box rows, Slide slide, const uint8_t* end, const Box* home
) noexcept nogil:
    cdef bint spreads = worker.plan.axes[COLUMNS].method == SPREAD, in_place
    cdef uint8_t* signal
    cdef Box copy
    if end:
        if spreads:
            in_place = end - rows.start >= extent(&rows) + OVERREAD
        else:
            in_place = can_slide_in_place(&rows, slide, end)
        if not in_place:
            copy = scratch_rows(worker, rows.size, slide)
            copy_box(worker, &rows, &copy)
            rows = copy
    if spreads:
        signal = spread_rows(worker, tile.outputs[COLUMNS], tile.cells[COLUMNS], &rows, &slide)
    else:
        if slide.span > rows.size[COLUMNS]:
            pad_rows(worker, &rows, slide)
        signal = rows.start - slide.margin * rows.step[COLUMNS]
    rows.size[COLUMNS] = tile.outputs[COLUMNS].count
    return slide_rows(worker, signal, slide, rows.size, home)
