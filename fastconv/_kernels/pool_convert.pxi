# Turning whole boxes of elements into the cells of pool_cells.pxd, and maxima back into elements.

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
    start_sweep(&sweep, source, target, NULL)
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
    start_sweep(&sweep, keys, target, NULL)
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
    start_sweep(&sweep, source, target, NULL)
    while True:
        for row in range(sweep.block.rows):
            elements = <const storage*>row_of(&sweep.block, SOURCE, row)
            cells = row_of(&sweep.block, TARGET, row)
            if plan.lane_bytes == 2:
                read_short_sums(elements, <int16_t*>cells, sweep.block.run)
            elif plan.lane_bytes == 4:
                read_sums(elements, <float*>cells, sweep.block.run, plan.ignore_nan)
            elif plan.lane_bytes == 8:
                read_sums(elements, <double*>cells, sweep.block.run, plan.ignore_nan)
            else:
                read_exact(elements, <int128_t*>cells, sweep.block.run)
        if not advance(&sweep):
            return
