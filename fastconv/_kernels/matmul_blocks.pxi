# Packing blocks of A and B, and multiplying them.

# A block of words. `row` is the distance between rows, which in a panel are the steps of k.
ctypedef struct Words:
    char* start
    Py_ssize_t row, panel, item

ctypedef struct Shape:
    Py_ssize_t items, rows, columns, steps

cdef enum:
    DOT_ROWS = 4
    PACKED_ROWS = 8


cdef void pack_along_k(
    number* words, Elements source, Box* outer, Py_ssize_t k, Py_ssize_t word_step
) noexcept nogil:
    """Read a box that has k as one more axis. Zeros complete a last word that k does not fill."""
    cdef Py_ssize_t whole = k // source.depth, array_step = source.depth * source.depth_step
    cdef Box box = outer[0]
    add_axis(&box, whole, array_step, word_step)
    read_box(words, source, &box)
    source.present = k % source.depth
    if source.present:
        read_box(words + whole * word_step, advanced(source, whole * array_step), outer)


cdef Words pack_rows(
    number* words, Elements source, Strides by, Py_ssize_t items, Py_ssize_t rows, Py_ssize_t k
) noexcept nogil:
    cdef Py_ssize_t pitch = ceil_div(k, source.depth)
    cdef Box box
    clear(&box)
    add_axis(&box, items, by.item, rows * pitch)
    add_axis(&box, rows, by.row, pitch)
    pack_along_k(words, source, &box, k, 1)
    return Words(<char*>words, pitch, 0, rows * pitch)


cdef Words pack_panels(
    number* words, Elements source, Strides by,
    Py_ssize_t items, Py_ssize_t k, Py_ssize_t columns, Py_ssize_t panel,
) noexcept nogil:
    cdef Py_ssize_t size = ceil_div(k, source.depth) * panel, whole = columns // panel
    cdef Py_ssize_t item_size = ceil_div(columns, panel) * size, item
    cdef Box box
    clear(&box)
    add_axis(&box, items, by.item, item_size)
    add_axis(&box, whole, panel * by.column, size)
    add_axis(&box, panel, by.column, 1)
    # A few rows at a time go to every panel, so that both reading and writing are in long runs.
    cdef Py_ssize_t first, group = PACKED_ROWS * source.depth if by.column == 1 else max(k, 1)
    for first from 0 <= first < k by group:
        pack_along_k(
            words + first // source.depth * panel, advanced(source, first * by.row),
            &box, min(group, k - first), panel,
        )
    if columns % lanes(words):  # stale subnormals in the unused lanes would be slow
        for item in range(items):
            memset(words + item * item_size + whole * size, 0, size * sizeof(number))
    clear(&box)
    add_axis(&box, items, by.item, item_size)
    add_axis(&box, columns % panel, by.column, 1)
    pack_along_k(words + whole * size, advanced(source, whole * panel * by.column), &box, k, panel)
    return Words(<char*>words, panel, size, item_size)


cdef inline void multiply(
    const Geometry* geometry, const number* like,
    Words a, Words b, Words c, Shape shape, bint accumulate,
) noexcept nogil:
    if geometry.dots:
        multiply_by_rows(geometry, like, a, b, c, shape, accumulate)
    else:
        multiply_by_panels(geometry, like, a, b, c, shape, accumulate)


cdef void multiply_tiles(const Tile* tile, const number* like) noexcept nogil:
    multiply_tile(tile, like, MATRICES)


cdef void multiply_by_panels(
    const Geometry* geometry, const number* like,
    Words a, Words b, Words c, Shape shape, bint accumulate,
) noexcept nogil:
    cdef Py_ssize_t a_rows[MAX_ROWS]
    cdef Py_ssize_t c_rows[MAX_ROWS]
    cdef Py_ssize_t panel = geometry.panel, most_rows = rows_that_fit(panel // lanes(like))
    cdef Py_ssize_t i, row = 0, column, down, across
    cdef Tile tile
    for i in range(MAX_ROWS):
        a_rows[i], c_rows[i] = i * a.row, i * c.row
    tile.a_rows, tile.c_rows, tile.b_step = a_rows, c_rows, b.row
    tile.steps, tile.depth, tile.accumulate = shape.steps, geometry.depth, accumulate

    while row < shape.rows:
        tile.rows, column, down, across = rows_to_take(shape.rows - row, most_rows), 0, 1, 1
        while column < shape.columns:
            tile.columns = min(panel, shape.columns - column)
            tile.a = <const number*>a.start + row * a.row
            tile.b = <const number*>b.start + column // panel * b.panel
            tile.c = <number*>c.start + row * c.row + column
            # One call runs along the batch, down a thin product or across a wide one.
            if shape.items > 1:
                tile.repeats = shape.items
                tile.a_next, tile.b_next, tile.c_next = a.item, b.item, c.item
            elif shape.columns <= panel:
                tile.repeats = down = max((shape.rows - row - 2) // tile.rows, 1)
                tile.a_next, tile.b_next, tile.c_next = tile.rows * a.row, 0, tile.rows * c.row
            else:
                tile.repeats = across = (shape.columns - column) // tile.columns
                tile.a_next, tile.b_next, tile.c_next = 0, b.panel, panel
            multiply_tiles(&tile, like)
            column += across * tile.columns
        row += down * tile.rows


cdef void multiply_by_rows(
    const Geometry* geometry, const number* like,
    Words a, Words b, Words c, Shape shape, bint accumulate,
) noexcept nogil:
    """Dot products of A's rows with B's, for a product too thin to fill a vector."""
    if may_have_depth(like, 4) and geometry.depth == 4:
        dot_blocks(like, a, b, c, shape, accumulate, 4)
    elif may_have_depth(like, 2) and geometry.depth == 2:
        dot_blocks(like, a, b, c, shape, accumulate, 2)
    else:
        dot_blocks(like, a, b, c, shape, accumulate, 1)


cdef inline void dot_blocks(
    const number* like, Words a, Words b, Words c, Shape shape, bint accumulate, int depth
) noexcept nogil:
    cdef Py_ssize_t item, row, rows, column
    cdef const number* left
    cdef const number* right
    cdef number* totals
    for item in range(shape.items):
        row = 0
        while row < shape.rows:
            rows = DOT_ROWS if row + DOT_ROWS <= shape.rows else 1
            left = <const number*>a.start + item * a.item + row * a.row
            for column in range(shape.columns):
                right = <const number*>b.start + item * b.item + column * b.row
                totals = <number*>c.start + item * c.item + row * c.row + column
                if rows == 1:
                    dot_rows(totals, 0, left, 0, right, shape.steps, accumulate, depth, 1)
                else:
                    dot_rows(
                        totals, c.row, left, a.row, right, shape.steps, accumulate, depth, DOT_ROWS
                    )
            row += rows


cdef inline void dot_rows(
    number* totals, Py_ssize_t total_step, const number* left, Py_ssize_t pitch,
    const number* right, Py_ssize_t steps, bint accumulate, int depth, int rows,
) noexcept nogil:
    cdef Vec[number] sums[DOT_ROWS]
    cdef Vec[number] part
    cdef Py_ssize_t width = lanes(right), k = 0, i
    for i in range(DOT_ROWS):
        sums[i] = zeros(right)
    if rows == 1:  # one sum would wait for itself at every step
        while k + DOT_ROWS * width <= steps:
            for i in range(DOT_ROWS):
                sums[i] = dot_add(load(left + k), load(right + k), sums[i], depth)
                k += width
        for i in range(1, DOT_ROWS):
            sums[0] = sums[0] + sums[i]
    while k + width <= steps:
        for i in range(rows):
            sums[i] = dot_add(load(left + i * pitch + k), load(right + k), sums[i], depth)
        k += width
    if k < steps:
        part = load_part(right + k, steps - k)
        for i in range(rows):
            sums[i] = dot_add(load_part(left + i * pitch + k, steps - k), part, sums[i], depth)
    for i in range(rows):
        totals[i * total_step] = sum_lanes(sums[i]) + (totals[i * total_step] if accumulate else 0)
