# The positions that a matrix gives, for `positions.pyx`.
#
# Each coordinate of the output adds a *term* to a position, which is tabulated once for a block.
# A position is always summed as x + (((y + z) + offset) + centre), whichever of the output's axes
# the row follows, so that ties fall the same way in every memory order. A homography's rows
# are summed in the same way, and the centre is added after the division.

from libc.math cimport copysign, fabs, fmax, frexp, isfinite, ldexp

from fastconv._shared.box cimport Box, add_axis, clear
from fastconv._shared.convert cimport read_box
from fastconv._shared.sizes cimport Range
from fastconv._shared.tensor cimport D, H, N, W, Tensor
from fastconv._simd.vec cimport Vec, iota, load, splat, store

from .groups cimport DOUBLES
from .positions cimport Locator, RowPositions
from .sampling cimport MAX_RANK, MAX_ROWS, Frame, Warp, is_homography


cdef inline void read_matrix(Locator* locator, Py_ssize_t image) noexcept nogil:
    cdef const Tensor* theta = &locator.warp.theta
    cdef Box box
    clear(&box)
    add_axis(&box, theta.shape[H], theta.strides[H], MAX_ROWS)
    add_axis(&box, theta.shape[W], theta.strides[W], 1)
    read_box(&locator.matrix[0][0], theta.data + image * theta.strides[N], theta.format, &box)
    locator.image, locator.matrix_scale = image, 1
    cdef double* first = locator.matrix[0]
    cdef double* last = locator.matrix[locator.warp.rank - 1]
    cdef int column
    for column in range(theta.shape[W] if locator.warp.reversed else 0):
        first[column], last[column] = last[column], first[column]
    if is_homography(locator.warp):
        normalise_matrix(locator)


cdef inline void normalise_matrix(Locator* locator) noexcept nogil:
    """Scale a homography exactly, so that its multiples neither overflow nor differ in sign."""
    cdef int rank = locator.warp.rank, exponent = 0, row, column
    cdef double largest = 0, sign = 1
    for column in range(rank + 1):
        largest = fmax(largest, fabs(locator.matrix[rank][column]))
        sign = locator.matrix[rank][column] or sign
    if isfinite(largest):
        frexp(largest, &exponent)
    locator.matrix_scale = copysign(ldexp(1, min(-exponent, 1023)), sign)
    for row in range(rank + 1):
        for column in range(rank + 1):
            locator.matrix[row][column] *= locator.matrix_scale


cdef inline void tabulate_terms(Locator* locator, int source, Range cells) noexcept nogil:
    """Work out what these cells of the output's coordinate `source` add to a position."""
    cdef const Warp* warp = locator.warp
    cdef Frame frame = warp.output_frames[source]
    cdef Vec[double] radius, centre, factor, offsets
    cdef double* terms
    cdef Py_ssize_t i
    cdef int coordinate
    locator.term_cells[source] = cells
    for coordinate in range(warp.theta.shape[H]):
        terms = locator.terms[source] + coordinate * locator.term_pitch[source]
        radius = splat(warp.image_frames[coordinate].radius)
        centre = splat(centre_of(warp, coordinate))
        factor = splat(locator.matrix[coordinate][source])
        for i from 0 <= i < cells.count by DOUBLES:
            # Dividing last keeps an identity and aligned corners on whole pixels.
            offsets = iota(<double>(cells.first + i - frame.centre)) * radius / splat(frame.radius)
            offsets = offsets * factor
            if warp.rank == 2 and source == 1:  # an image's terms in y include the constants
                offsets = offsets + splat(offset_of(locator, coordinate)) + centre
            store(terms + i, offsets)


cdef inline double offset_of(const Locator* locator, int coordinate) noexcept nogil:
    """The matrix's last column, in pixels."""
    cdef const Warp* warp = locator.warp
    return locator.matrix[coordinate][warp.rank] * warp.image_frames[coordinate].radius


cdef inline double centre_of(const Warp* warp, int coordinate) noexcept nogil:
    return 0 if is_homography(warp) else warp.image_frames[coordinate].centre


cdef inline void divide_positions(Locator* locator, RowPositions* positions) noexcept nogil:
    """Divide a homography's rows by its last. A reciprocal would move whole pixels and ties."""
    cdef int rank = locator.warp.rank, coordinate
    cdef const double* denominators = positions.along[rank]
    cdef const double* numerators
    cdef double* table
    # Adding 0 turns -0 into 0, so that only a numerator gives an infinity its sign.
    cdef Vec[double] lower = splat(positions.shift[rank] + 0.0), upper
    cdef Py_ssize_t x
    for coordinate in range(rank):
        numerators, upper = positions.along[coordinate], splat(positions.shift[coordinate])
        table = locator.table + coordinate * locator.table_pitch
        for x from 0 <= x < locator.block.width by DOUBLES:
            store(table + x, (load(numerators + x) + upper) / (load(denominators + x) + lower))
        positions.along[coordinate] = table
        positions.shift[coordinate] = locator.warp.image_frames[coordinate].centre


cdef inline void apply_matrix(
    Locator* locator, int rank, Py_ssize_t layer, Py_ssize_t row, RowPositions* positions
) noexcept nogil:
    cdef const Warp* warp = locator.warp
    cdef int along_row = 0 if warp.output_axis[0] == W else 1 if warp.output_axis[1] == W else 2
    cdef double total
    cdef int coordinate
    if locator.joins_rows or (rank == 3 and along_row != 0):
        if along_row == 0:
            tabulate_matrix(locator, rank, 0, layer, row)
        elif along_row == 1 or rank == 2:
            tabulate_matrix(locator, rank, 1, layer, row)
        else:
            tabulate_matrix(locator, rank, 2, layer, row)
        for coordinate in range(warp.theta.shape[H]):
            positions.along[coordinate] = locator.table + coordinate * locator.table_pitch
            positions.shift[coordinate] = 0
        return
    # Only one operand of the last addition changes along this row, so it needs no table of sums.
    for coordinate in range(warp.theta.shape[H]):
        total = term_of_row(locator, 1 - along_row, coordinate, layer, row)[0]
        if rank == 3:
            total = total + term_of_row(locator, 2, coordinate, layer, row)[0]
            total = total + offset_of(locator, coordinate) + centre_of(warp, coordinate)
        positions.along[coordinate] = term_of_row(locator, along_row, coordinate, layer, row)
        positions.shift[coordinate] = total


cdef inline const double* term_of_row(
    const Locator* locator, int source, int coordinate, Py_ssize_t layer, Py_ssize_t row
) noexcept nogil:
    """What the output's coordinate `source` adds to `coordinate`, at the start of a row."""
    cdef int axis = locator.warp.output_axis[source]
    cdef Py_ssize_t cell = layer if axis == D else row if axis == H else 0
    return locator.terms[source] + coordinate * locator.term_pitch[source] + cell


cdef inline void tabulate_matrix(
    Locator* locator, int rank, int along_row, Py_ssize_t layer, Py_ssize_t row
) noexcept nogil:
    """Fill the table with a row that follows the coordinate `along_row`, or with joined rows."""
    cdef const Range* parts = &locator.block.parts[0]
    cdef Py_ssize_t layers = parts[D].count if locator.joins_rows else 1
    cdef Py_ssize_t rows = parts[H].count if locator.joins_rows else 1
    cdef Py_ssize_t width = parts[W].count, z, y, x
    cdef Py_ssize_t steps[MAX_RANK]  # through each source's terms, from row to row
    cdef const double* starts[MAX_RANK]
    cdef Vec[double] terms[MAX_RANK]
    cdef Vec[double] offset, centre, total
    cdef double* table
    cdef int coordinate, source
    for source in range(rank):
        steps[source] = locator.warp.output_axis[source] == H
    for coordinate in range(locator.warp.theta.shape[H]):
        table = locator.table + coordinate * locator.table_pitch
        offset = splat(offset_of(locator, coordinate))
        centre = splat(centre_of(locator.warp, coordinate))
        for z in range(layer, layer + layers):
            for source in range(rank):
                starts[source] = term_of_row(locator, source, coordinate, z, row)
            for y in range(rows):
                for source in range(rank):
                    terms[source] = splat(starts[source][y * steps[source]])
                # The last vector runs over, into what the next row then writes.
                for x from 0 <= x < width by DOUBLES:
                    for source in range(rank):
                        if source == along_row:
                            terms[source] = load(starts[source] + x)
                    total = terms[1] + terms[2] + offset + centre if rank == 3 else terms[1]
                    store(table + x, terms[0] + total)
                table += width
