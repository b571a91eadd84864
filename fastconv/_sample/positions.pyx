"""The first stage: where the points of a row lie in the image, in float64 pixels.

A position is a scaled point of the grid, an affine or projective function of the output's cell, or
the sum of a point and a cell, which is a flow. Later stages see only the `RowPositions`.
"""

from libc.float cimport DBL_MAX

from fastconv._core.dtypes cimport real
from fastconv._shared.box cimport Box, add_axis, clear
from fastconv._shared.convert cimport read_box
from fastconv._shared.sizes cimport CACHE_LINE, ceil_div, round_up
from fastconv._shared.tensor cimport AXES, C, D, H, N, W, narrow
from fastconv._simd.convert cimport load_up_to
from fastconv._simd.fields cimport load_fields
from fastconv._simd.vec cimport Mask, Vec, iota, less, load, prefetch_far, select, splat, store

from .affine cimport apply_matrix, divide_positions, read_matrix, tabulate_terms
from .blocks cimport largest_block, points_in, reverse_axis, stage_for
from .groups cimport DOUBLES, FLOATS
from .padding cimport clamp_lanes, is_finite
from .sampling cimport is_homography


cdef inline Py_ssize_t pitch_for(Py_ssize_t count) noexcept nogil:
    """Room for `count` doubles, and for whole vectors that start at any of them."""
    return round_up(count, DOUBLES) + FLOATS


cdef LocatorPieces reserve_locator(
    Scratch scratch, const Warp* warp, const SampleBlocking* blocking
) except *:
    cdef SampleBlock block = largest_block(blocking)
    cdef Py_ssize_t point_bytes = (warp.rank + is_homography(warp)) * sizeof(double)
    cdef Py_ssize_t cells, staged = 0
    cdef LocatorPieces pieces
    cdef int coordinate
    for coordinate in range(warp.rank if warp.theta.data else 0):
        cells = blocking.block[warp.output_axis[coordinate]]
        pieces.terms[coordinate] = scratch.reserve(pitch_for(cells) * point_bytes)
    pieces.table = scratch.reserve(pitch_for(block.width) * point_bytes)
    if warp.stages_grid:
        staged = points_in(&block) * (point_bytes if warp.double_grid else point_bytes // 2)
    pieces.grid_stage = scratch.reserve(staged)
    return pieces


cdef void start_locator(
    Locator* locator,
    const Warp* warp,
    const SampleBlocking* blocking,
    const LocatorPieces* pieces,
    char* scratch,
) noexcept nogil:
    cdef int coordinate
    locator.warp, locator.joins_rows, locator.image = warp, blocking.joins_rows, -1
    locator.grid_ahead = 0
    for coordinate in range(warp.rank if warp.theta.data else 0):
        locator.term_pitch[coordinate] = pitch_for(blocking.block[warp.output_axis[coordinate]])
        locator.terms[coordinate] = <double*>(scratch + pieces.terms[coordinate])
    locator.table_pitch = pitch_for(largest_block(blocking).width)
    locator.table = <double*>(scratch + pieces.table)
    locator.grid_stage = scratch + pieces.grid_stage


cdef void locate_block(Locator* locator, const SampleBlock* block) noexcept nogil:
    """Prepare for the rows of a block. Terms that the last block has left are used again."""
    cdef const Warp* warp = locator.warp
    locator.block = block[0]
    if warp.grid.data:
        find_grid(locator)
    if not warp.theta.data:
        return
    cdef Py_ssize_t image = block.parts[N].first if warp.theta.strides[N] else 0
    cdef bint is_new = image != locator.image
    cdef Range cells, known
    cdef int coordinate
    if is_new:
        read_matrix(locator, image)
    for coordinate in range(warp.rank):
        cells, known = block.parts[warp.output_axis[coordinate]], locator.term_cells[coordinate]
        if is_new or cells.first != known.first or cells.count != known.count:
            tabulate_terms(locator, coordinate, cells)


cdef void find_grid(Locator* locator) noexcept nogil:
    cdef const Warp* warp = locator.warp
    cdef Tensor part = warp.grid
    cdef int axis
    for axis in range(AXES):
        if axis != C:
            narrow(&part, axis, locator.block.parts[axis])
    if not warp.stages_grid:
        locator.grid = part
        axis = H if part.strides[H] else W
        locator.grid_ahead = part.shape[axis] * part.strides[axis]
        return
    cdef Py_ssize_t size = sizeof(double) if warp.double_grid else sizeof(float)
    cdef Tensor* stage = &locator.grid
    cdef bint backwards = warp.planar_grid and part.strides[C] < 0
    if backwards:  # the copy is quicker in the grid's own order
        reverse_axis(&part, C)
    if not warp.planar_grid:
        stage[0] = stage_for(&part, locator.grid_stage, warp.rank * size, size)
    else:
        # A row's coordinates lie together, so that transposing a grid can treat them as rows too.
        stage[0] = stage_for(&part, locator.grid_stage, size, locator.block.width * size)
        if not locator.joins_rows:
            stage.strides[H] *= warp.rank
            stage.strides[D] *= warp.rank
    cdef Box box
    clear(&box)
    for axis in range(AXES):
        add_axis(&box, part.shape[axis], part.strides[axis], stage.strides[axis] // size)
    if warp.double_grid:
        read_box(<double*>stage.data, part.data, part.format, &box)
    else:
        read_box(<float*>stage.data, part.data, part.format, &box)
    if backwards:
        reverse_axis(stage, C)


cdef void locate_row(
    Locator* locator, Py_ssize_t layer, Py_ssize_t row, RowPositions* positions
) noexcept nogil:
    """Find the positions of a row of the block. They hold until the next call."""
    cdef const Warp* warp = locator.warp
    if warp.theta.data and warp.rank == 2:
        apply_matrix(locator, 2, layer, row, positions)
    elif warp.theta.data:
        apply_matrix(locator, 3, layer, row, positions)
    if is_homography(warp):
        divide_positions(locator, positions)
    if warp.grid.data:
        apply_grid(locator, layer, row, Range(0, locator.block.width), positions)
    fill_up_short_row(locator, positions)


cdef void locate_grid_points(
    Locator* locator, Py_ssize_t layer, Py_ssize_t row, Py_ssize_t column, RowPositions* positions
) noexcept nogil:
    """Like `locate_row`, but only for the group at `column`, of a warp that has no matrix."""
    apply_grid(locator, layer, row, Range(column, min(locator.block.width, FLOATS)), positions)
    fill_up_short_row(locator, positions)


cdef inline void fill_up_short_row(const Locator* locator, RowPositions* positions) noexcept nogil:
    cdef Py_ssize_t width = locator.block.width, i
    cdef double* along
    cdef Mask[double] in_row
    cdef int coordinate
    for coordinate in range(locator.warp.rank if width < FLOATS else 0):
        along = <double*>positions.along[coordinate]
        for i from 0 <= i < FLOATS by DOUBLES:
            in_row = less(iota(<double>i), splat(<double>width))
            store(along + i, select(in_row, load(along + i), splat(along[0])))


cdef void apply_grid(
    Locator* locator, Py_ssize_t layer, Py_ssize_t row, Range columns, RowPositions* positions
) noexcept nogil:
    cdef const Tensor* grid = &locator.grid
    cdef const char* points = grid.data + layer * grid.strides[D] + row * grid.strides[H]
    if locator.warp.double_grid:
        scale_columns(locator, <const double*>points, columns, positions)
    else:
        scale_columns(locator, <const float*>points, columns, positions)


cdef inline void scale_columns(
    Locator* locator, const real* points, Range columns, RowPositions* positions
) noexcept nogil:
    cdef const Warp* warp = locator.warp
    cdef Range whole = Range(columns.first, columns.count - columns.count % DOUBLES)
    cdef Range rest = Range(whole.first + whole.count, columns.count % DOUBLES)
    cdef int coordinate
    if warp.rank == 2:
        scale_points(locator, points, 2, whole, DOUBLES, positions)
    else:
        scale_points(locator, points, 3, whole, DOUBLES, positions)
    scale_points(locator, points, warp.rank, rest, rest.count, positions)
    for coordinate in range(warp.rank):
        positions.along[coordinate] = locator.table + coordinate * locator.table_pitch
        if not warp.theta.data:
            positions.shift[coordinate] = warp.image_frames[coordinate].centre


cdef inline void scale_points(
    Locator* locator,
    const real* points,
    int rank,
    Range columns,
    Py_ssize_t count,
    const RowPositions* affine,
) noexcept nogil:
    """Fill some columns of the table from the grid, `count` at a time. A flow adds to `affine`."""
    cdef const Warp* warp = locator.warp
    cdef bint planar = warp.planar_grid, is_flow = warp.theta.data != NULL
    cdef Py_ssize_t plane = locator.grid.strides[C] // <Py_ssize_t>sizeof(real)
    cdef Py_ssize_t ahead = locator.grid_ahead // <Py_ssize_t>sizeof(real)
    cdef Py_ssize_t pitch = locator.table_pitch, x, line
    cdef double* table = locator.table
    cdef Vec[double] given[MAX_RANK]
    cdef Vec[double] radii[MAX_RANK]
    cdef Vec[double] position
    cdef int coordinate
    for coordinate in range(rank):
        radii[coordinate] = splat(warp.image_frames[coordinate].radius)
    for x from columns.first <= x < columns.first + columns.count by DOUBLES:
        if planar:
            for coordinate in range(rank):
                prefetch_far(points + coordinate * plane + x + ahead)
                given[coordinate] = load_up_to(points + coordinate * plane + x, count, table)
        else:
            for line in range(ceil_div(DOUBLES * rank * sizeof(real), CACHE_LINE)):
                prefetch_far(<const char*>(points + x * rank + ahead) + line * CACHE_LINE)
            load_fields(points + x * rank, count, given, rank)
        for coordinate in range(rank):
            if is_flow:
                position = given[coordinate] + load(affine.along[coordinate] + x)
            else:
                position = given[coordinate] * radii[coordinate]
                if real is double:  # scaling must not turn a finite coordinate into an infinite one
                    position = clamp_lanes(position, -DBL_MAX, DBL_MAX)
                position = select(is_finite(given[coordinate]), position, given[coordinate])
            store(table + coordinate * pitch + x, position)
