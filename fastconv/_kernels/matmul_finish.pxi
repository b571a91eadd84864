# From a block's raw sums to the result: zero points, bias, clip, scales and the one rounding.


cdef inline Vec[number] load_up_to(const number* source, Py_ssize_t count) noexcept nogil:
    return load(source) if count >= lanes(source) else load_part(source, count)


cdef inline void store_up_to(number* target, Vec[number] values, Py_ssize_t count) noexcept nogil:
    if count >= lanes(target):
        store(target, values)
    else:
        store_part(target, values, count)


cdef inline number value_of(Series series, Py_ssize_t index, const number* like) noexcept nogil:
    return (<const number*>series.values)[index if series.varies else 0]


cdef inline Vec[number] values_of(
    Series series, Py_ssize_t start, Py_ssize_t count, const number* like
) noexcept nogil:
    if series.varies:
        return load_up_to(<const number*>series.values + start, count)
    return splat(value_of(series, 0, like))


cdef Words ones(const Geometry* geometry, number* memory, Py_ssize_t steps) noexcept nogil:
    cdef int32_t word = 0x01010101 if geometry.depth == 4 else 0x10001 if geometry.depth == 2 else 1
    cdef Py_ssize_t k
    for k in range(steps):
        memory[geometry.ones_room + k] = word
    return Words(<char*>(memory + geometry.ones_room), 0, 0, 0)


cdef void sum_columns(
    const Geometry* geometry, number* memory, Words b, Shape shape, bint accumulate
) noexcept nogil:
    cdef Words totals = Words(<char*>(memory + geometry.column_totals_room), 0, 0, shape.columns)
    shape.rows = 1
    multiply(geometry, memory, ones(geometry, memory, shape.steps), b, totals, shape, accumulate)


cdef void sum_rows(
    const Geometry* geometry, number* memory, Words a, Py_ssize_t row, Shape shape, bint accumulate
) noexcept nogil:
    cdef Words totals = Words(<char*>(memory + geometry.row_totals_room + row), 1, 0, shape.rows)
    shape.columns = 1
    cdef Words column = ones(geometry, memory, shape.steps)
    multiply_by_rows(geometry, memory, a, column, totals, shape, accumulate)


cdef void remove_zero_points(
    const Job* job, const Task* task, number* memory, Words sums, Py_ssize_t first_row, Shape shape
) noexcept nogil:
    """sum((a - za) (b - zb)) is sum(a b) - zb (sum(a) - k za) - za sum(b)."""
    cdef const Geometry* geometry = job.geometry
    cdef ZeroPoints offsets = job.offsets
    cdef Py_ssize_t first_k = task.first_step * geometry.depth
    cdef Py_ssize_t k = min(task.end_step * geometry.depth, geometry.k) - first_k
    cdef Py_ssize_t item, row, column, left
    cdef number zero_point, row_total = 0
    cdef number* line
    cdef const number* row_totals = memory + geometry.row_totals_room + first_row
    cdef const number* column_totals
    cdef Vec[number] total
    if number is int32_t:
        for item in range(shape.items if offsets.by_left or offsets.by_right else 0):
            column_totals = memory + geometry.column_totals_room + item * shape.columns
            for row in range(shape.rows):
                line = <number*>sums.start + item * sums.item + row * sums.row
                zero_point = value_of(offsets.left, task.row + first_row + row, memory)
                if offsets.by_right:
                    row_total = row_totals[item * shape.rows + row] - <number>k * zero_point
                for column from 0 <= column < shape.columns by lanes(line):
                    left = shape.columns - column
                    total = load_up_to(line + column, left)
                    if offsets.by_right:
                        total = total - splat(row_total) * values_of(
                            offsets.right, task.column + column, left, memory
                        )
                    if offsets.by_left:
                        total = total - splat(zero_point) * load_up_to(column_totals + column, left)
                    store_up_to(line + column, total, left)


cdef void add_row(number* line, const number* addend, Py_ssize_t columns) noexcept nogil:
    cdef Py_ssize_t column
    for column in range(columns):
        line[column] += addend[column]


cdef void clip_row(
    number* line, const number* bounds, bint unsigned_sums, Py_ssize_t columns
) noexcept nogil:
    cdef Vec[number] low = splat(bounds[0]), high = splat(bounds[1]), shift = zeros(line), total
    cdef Py_ssize_t column
    if number is int32_t or number is int64_t:
        if unsigned_sums:  # adding the top bit makes unsigned numbers compare as signed ones
            shift = splat(<number>1) << 8 * sizeof(number) - 1
    low, high = low - shift, high - shift
    for column from 0 <= column < columns by lanes(line):
        total = minimum(high, maximum(low, load_up_to(line + column, columns - column) - shift))
        store_up_to(line + column, total - (zeros(line) - shift), columns - column)


cdef void rescale_row(
    int32_t* line, Scales scales, Py_ssize_t row, Py_ssize_t first_column, Py_ssize_t columns
) noexcept nogil:
    cdef const float* like = NULL
    cdef Vec[float] row_scale = splat(value_of(scales.left, row, like)), factor, level
    cdef Py_ssize_t column, left
    for column from 0 <= column < columns by lanes(line):
        left = columns - column
        if column == 0 or scales.right.varies:
            factor = row_scale * values_of(scales.right, first_column + column, left, like)
            factor = factor / splat(scales.scale)
        level = round_even(cast(load_up_to(line + column, left), like) * factor)
        level = level + splat(scales.zero_point)
        level = minimum(maximum(level, splat(scales.low)), splat(scales.high))
        store_up_to(line + column, cast(level, line), left)


cdef Shape longest_line(const Job* job, Words sums, Shape shape) noexcept nogil:
    """As many short rows, or small matrices, as can be finished as one line."""
    cdef Py_ssize_t rows = job.geometry.bias_words // shape.columns
    if job.scales.given or (sums.row != shape.columns and shape.rows > 1):
        return Shape(1, 1, shape.columns, 0)
    if rows >= shape.rows and sums.item == shape.rows * shape.columns:
        return Shape(rows // shape.rows, shape.rows, shape.columns, 0)
    return Shape(1, max(rows, 1), shape.columns, 0)


cdef void adjust_sums(
    const Job* job, const Task* task, number* memory, Words sums, Py_ssize_t first_row, Shape shape
) noexcept nogil:
    cdef const Geometry* geometry = job.geometry
    cdef Shape most = longest_line(job, sums, shape)
    cdef Py_ssize_t item, row, items, rows, length, length_held = 0
    cdef number* line
    cdef number* bias_line = memory + geometry.bias_room
    cdef const char* bias_held = NULL
    cdef Elements bias
    cdef Box box
    for item from 0 <= item < shape.items by most.items:
        for row from 0 <= row < shape.rows by most.rows:
            items, rows = min(most.items, shape.items - item), min(most.rows, shape.rows - row)
            line = <number*>sums.start + item * sums.item + row * sums.row
            length = items * rows * shape.columns
            if geometry.has_bias:
                bias = corner_of(task.bias, geometry.bias, task, first_row + row)
                bias = advanced(bias, item * geometry.bias.item)
                if bias.data != bias_held or length > length_held:
                    clear(&box)
                    add_axis(&box, items, geometry.bias.item, rows * shape.columns)
                    add_axis(&box, rows, geometry.bias.row, shape.columns)
                    add_axis(&box, shape.columns, geometry.bias.column, 1)
                    read_box(bias_line, bias, &box)
                    bias_held, length_held = bias.data, length
                add_row(line, bias_line, length)
            if job.bounds:
                clip_row(line, <const number*>job.bounds, geometry.unsigned_sums, length)
            if number is int32_t:
                if job.scales.given:
                    rescale_row(line, job.scales, task.row + first_row + row, task.column, length)


cdef void finish(
    const Job* job, const Task* task, number* memory, Words sums, Py_ssize_t first_row, Shape shape
) noexcept nogil:
    cdef const Geometry* geometry = job.geometry
    cdef Box box
    if geometry.has_bias or job.bounds or job.scales.given:
        adjust_sums(job, task, memory, sums, first_row, shape)
    if not geometry.c_ready:
        clear(&box)
        add_axis(&box, shape.items, geometry.c.item, sums.item)
        add_axis(&box, shape.rows, geometry.c.row, sums.row)
        add_axis(&box, shape.columns, geometry.c.column, 1)
        write_box(<const number*>sums.start, corner_of(task.c, geometry.c, task, first_row), &box)
