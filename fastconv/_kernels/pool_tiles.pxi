# The walker: from one tile of outputs to the inputs that it reads, and through them axis by axis.

cdef Py_ssize_t count_tiles(const Plan* plan) noexcept nogil:
    cdef Py_ssize_t tiles = 1
    cdef int along
    for along in range(AXES):
        tiles *= ceil_div(plan.axes[along].out_size, plan.axes[along].tile)
    return tiles


cdef Range take_part(Py_ssize_t* number, Range whole, Py_ssize_t size) noexcept nogil:
    """Cut `whole` into parts of `size`, and let the lowest digit of `number` choose one."""
    if whole.count <= size:
        return whole
    cdef Py_ssize_t parts = ceil_div(whole.count, size), first = number[0] % parts * size
    number[0] //= parts
    return Range(whole.first + first, min(size, whole.count - first))


cdef Tile tile_at(const Plan* plan, Py_ssize_t number) noexcept nogil:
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


cdef Py_ssize_t count_pieces(const Plan* plan, const Tile* tile) noexcept nogil:
    """Count the pieces in which a tile takes its inputs: one, unless its windows are huge."""
    cdef Py_ssize_t pieces = 1
    cdef int along
    for along in range(DEPTH, CHANNELS):
        if not 0 < tile.cells[along].count <= plan.axes[along].piece:
            pieces *= ceil_div(tile.cells[along].count, plan.axes[along].piece)
    return pieces


cdef bint take_piece(const Plan* plan, Tile* tile, Py_ssize_t number) noexcept nogil:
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


cdef Box reduce_box(
    Worker* worker, const Tile* tile, Box box, Slide slide, const Box* home
) noexcept nogil:
    """Reduce a tile's cells to its outputs, which go `home` if that is given and is quicker."""
    cdef const Plan* plan = worker.plan
    cdef int along, first = DEPTH, last = COLUMNS
    cdef Box results = box
    cdef Region region
    cdef bint divides
    while plan.axes[last].method == KEEP:
        last -= 1
    for along in range(DEPTH, last + 1):
        if plan.axes[along].method in (SLIDE, SPREAD):
            return reduce_narrow_rows(worker, tile, box, slide, home)
        results.size[along] = tile.outputs[along].count
        if plan.axes[along].method in (KEEP, JOIN):
            continue
        if along < last:
            results = scratch_rows(worker, results.size, slide)
        else:
            results = home[0] if home else cells_for(plan, tile, next_buffer(worker))
        if plan.axes[along].method == SCAN:
            scan_axis(worker, tile, along, &box, &results)
        else:
            divides = plan.averages and along == last and home != NULL
            region = region_of(tile, &box, &results, divides)
            fold_by_counts(worker, tile, DEPTH, first, along, &region)
        box, first = results, along + 1
    return box


cdef Box reduce_piece(
    Worker* worker, const Tile* piece, const Box* home, const storage* like
) noexcept nogil:
    cdef const Plan* plan = worker.plan
    cdef Box source = part_of(&worker.arrays.x, piece.cells)
    cdef Slide slide = layout_of_rows(plan, piece)
    look_at(worker, &source)
    if plan.cells == PLAIN:
        return reduce_box(worker, piece, source, slide, home)
    cdef Box cells = scratch_rows(worker, source.size, slide)
    if plan.averages:
        read_summands(plan, &source, &cells, like)
    else:
        convert_words(plan, &source, &cells, order_of(like, plan.ignore_nan), worker.arrays.x.start)
    return reduce_box(worker, piece, cells, slide, NULL)


cdef Box cells_for(const Plan* plan, const Tile* tile, uint8_t* start) noexcept nogil:
    cdef Py_ssize_t size[AXES]
    cdef int along
    for along in range(AXES):
        size[along] = tile.outputs[along].count
    return dense_box(start, size, plan.cell_bytes)


cdef Box join(Worker* worker, const Box* total, const Box* more) noexcept nogil:
    """Combine `total`, which is in one of the first two totals, with `more`, into the other."""
    cdef Py_ssize_t size = worker.plan.total_bytes
    cdef Box copy = total[0], joined = total[0]
    copy.start = worker.totals + 2 * size
    joined.start = worker.totals + (size if total.start == worker.totals else 0)
    copy_box(worker, more, &copy)
    fold_box(worker, total, &joined, 2, copy.start - total.start)
    return joined


cdef Box reduce_share(
    Worker* worker, const Tile* tile, Py_ssize_t share, const storage* like
) noexcept nogil:
    """Reduce one of the plan's shares: equal stretches of a tile's pieces."""
    cdef const Plan* plan = worker.plan
    cdef Py_ssize_t pieces = count_pieces(plan, tile), number
    cdef Box total, more
    cdef Tile piece
    if plan.tracks or pieces == plan.shares == 1:
        total = part_of(&worker.arrays.out, tile.outputs)
        return reduce_piece(worker, tile, &total if plan.finishes else <Box*>NULL, like)
    total = cells_for(plan, tile, worker.totals if pieces > 1 else next_buffer(worker))
    fill_box(worker, &total)
    for number in range(pieces * share // plan.shares, pieces * (share + 1) // plan.shares):
        piece = tile[0]
        if take_piece(plan, &piece, number):
            more = reduce_piece(worker, &piece, NULL, like)
            total = join(worker, &total, &more) if pieces > 1 else more
    return total


cdef void write_tile(
    Worker* worker, const Tile* tile, const Box* cells, const storage* like
) noexcept nogil:
    cdef const Plan* plan = worker.plan
    cdef Box target = part_of(&worker.arrays.out, tile.outputs)
    if cells.start == target.start:  # the last pass has written it
        return
    if plan.averages:
        write_averages(worker, tile, cells, &target, like)
    elif plan.cells == PLAIN:
        copy_box(worker, cells, &target)
    else:
        convert_words(plan, cells, &target, order_of(like, plan.ignore_nan), NULL)
    if plan.cells == KEYS:
        target = part_of(&worker.arrays.indices, tile.outputs)
        write_indices(plan, cells, &target)
