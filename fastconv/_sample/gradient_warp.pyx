"""The gradients of sampling to the grid or to the matrix, and that of an affine grid.

Each block of points gets the gradient to its positions, from `gradient_slopes.pxd`. For a grid that
is the result, once scaled. For a matrix it is summed against the output's coordinates: a task sums
a *part* of the blocks, which follows from shapes alone, and the parts are added in order.
"""

cimport cython
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memset

from fastconv._core cimport dtypes
from fastconv._shared.box cimport Box, add_axis, clear
from fastconv._shared.convert cimport read_box, write_words
from fastconv._shared.gemm cimport word_of
from fastconv._shared.handover cimport tensor_of
from fastconv._shared.scratch cimport Scratch
from fastconv._shared.sizes cimport Range, ceil_div
from fastconv._shared.tasks cimport Team, run_tasks, team_for
from fastconv._shared.tensor cimport AXES, C, D, H, N, W, Tensor
from fastconv._simd.vec cimport (
    Mask,
    Vec,
    equal,
    fma,
    iota,
    less,
    load,
    select,
    store,
    sum_lanes,
)

from .blocks cimport find_block
from .gradient_points cimport SampledPoints, all_inside, box_of_block, load_points, plan_points
from .gradient_slopes cimport (
    CHANNELS_AT_ONCE,
    SlopeTables,
    apply_slopes,
    list_offsets,
    sum_products,
)
from .groups cimport DOUBLES
from .padding cimport constant
from .positions cimport (
    Locator,
    LocatorPieces,
    RowPositions,
    locate_block,
    locate_row,
    reserve_locator,
    start_locator,
)
from .sampling cimport MAX_RANK, MAX_ROWS, Frame, SampleBlock, TapRules

cdef enum:
    WANTED_PARTS = 256  # of all warps together

ctypedef struct MatrixSums:
    double entries[MAX_ROWS][MAX_ROWS]


def warp_gradient(
    const uint8_t[:, :, :, :, :] dy not None, const uint8_t[:, :, :, :, :] image,
    const uint8_t[:, :, :, :, :] grid, const uint8_t[:, :, :, :, :] theta,
    uint8_t[:, :, :, :, :] out not None, (int, int, int, int, int) types, tuple options,
    double edge_tolerance, const double[::1] fill,
):
    """Fill `out` with the gradient to `grid` or, without one, to `theta`. No array is empty.

    `types` has the codes of the five arrays. Without an image, `dy` is the gradient to the grid of
    `theta`. `fill` has a value for each channel, or is None for zeros. Sampling must blend.
    """
    cdef WarpGradient call = WarpGradient.__new__(WarpGradient)
    cdef SampledPoints* points = &call.points
    cdef Tensor given = tensor_of(out, types[4])
    points.dy, call.out = tensor_of(dy, types[0]), given
    if image is not None:
        points.image = tensor_of(image, types[1])
    if grid is not None:
        points.warp.grid = tensor_of(grid, types[2])
    if theta is not None:
        points.warp.theta = tensor_of(theta, types[3])
    if fill is not None:
        call.fill = &fill[0]
    plan_points(points, options)
    points.rules.edge_tolerance = edge_tolerance
    cdef int coordinate
    for coordinate in range(MAX_RANK if grid is not None else 0):
        call.out.strides[points.warp.output_axis[coordinate]] = given.strides[W - coordinate]

    cdef Py_ssize_t warps = out.shape[N]
    cdef double count = <double>points.blocking.count * points.pitch * dy.shape[N]
    cdef Team team = team_for(count * (3 + 0.3 * points.corners * dy.shape[C]))
    call.images = dy.shape[N] // warps
    call.parts = min(ceil_div(WANTED_PARTS, warps), points.blocking.count)
    call.allocate(team.size)
    run_tasks(team, run_part, <void*>call, warps * call.parts)
    if grid is None and call.parts > 1:
        call.join_parts()
    call.scratch.check_fences()


cdef void run_part(void* call, Py_ssize_t task, int thread) noexcept nogil:
    (<WarpGradient>call).run_part(task, thread)


@cython.final
@cython.no_gc
cdef class WarpGradient:
    cdef SampledPoints points  # starts as zeros
    cdef Tensor out
    cdef const double* fill
    cdef Py_ssize_t images  # that share each warp
    cdef Py_ssize_t parts  # of each warp
    cdef Scratch scratch  # a thread's share starts with its Locator
    cdef Scratch matrices  # the MatrixSums of each task, if a warp has several
    cdef Py_ssize_t tables_at

    cdef int allocate(self, int threads) except -1:
        cdef const SampledPoints* points = &self.points
        cdef Py_ssize_t row = points.pitch * sizeof(double)
        cdef Scratch scratch = Scratch()
        scratch.reserve(sizeof(Locator))
        cdef LocatorPieces pieces = reserve_locator(scratch, &points.warp, &points.blocking)
        self.tables_at = scratch.reserve(sizeof(SlopeTables))
        cdef Py_ssize_t offsets = scratch.reserve(points.corners * row)
        cdef Py_ssize_t products = scratch.reserve((points.corners + 1) * row)
        cdef Py_ssize_t dy = scratch.reserve(CHANNELS_AT_ONCE * row)
        cdef Py_ssize_t elements = scratch.reserve(row), pixels = scratch.reserve(row)
        cdef Py_ssize_t gradients = scratch.reserve(MAX_RANK * row + DOUBLES * sizeof(double))
        scratch.allocate(threads)
        cdef char* share
        cdef int thread
        for thread in range(threads):
            share = scratch.piece(thread, 0)
            start_locator(<Locator*>share, &points.warp, &points.blocking, &pieces, share)
            (<SlopeTables*>(share + self.tables_at))[0] = SlopeTables(
                <int64_t*>(share + offsets), <double*>(share + products), <double*>(share + dy),
                share + elements, <double*>(share + pixels), <double*>(share + gradients),
            )
        self.scratch, self.matrices = scratch, Scratch()
        self.matrices.reserve(2 * WANTED_PARTS * sizeof(MatrixSums))
        return self.matrices.allocate(1)

    cdef void run_part(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef const SampledPoints* points = &self.points
        cdef Locator* locator = <Locator*>self.scratch.piece(thread, 0)
        cdef const SlopeTables* tables = <SlopeTables*>self.scratch.piece(thread, self.tables_at)
        cdef Py_ssize_t warp = task // self.parts, part = task % self.parts, number
        cdef Py_ssize_t blocks = points.blocking.count
        cdef Range images = Range(warp * self.images, self.images)
        cdef RowPositions positions
        cdef SampleBlock block
        cdef MatrixSums sums
        memset(&sums, 0, sizeof(sums))
        for number in range(blocks * part // self.parts, blocks * (part + 1) // self.parts):
            block = find_block(&points.blocking, warp * blocks + number)
            locate_block(locator, &block)
            locate_row(locator, 0, 0, &positions)
            if points.image.data:
                find_gradients(points, &block, &positions, images, self.fill, tables)
            else:
                sum_images(points, &block, images, tables[0])
            if points.warp.grid.data:
                self.write_block(&block, tables.gradients)
            else:
                add_to_matrix(locator, tables.gradients, points.pitch, &sums)
        if not points.warp.grid.data and self.parts == 1:
            self.write_matrix(warp, &sums)
        elif not points.warp.grid.data:
            (<MatrixSums*>self.matrices.start)[task] = sums

    cdef void write_block(self, const SampleBlock* block, const double* gradients) noexcept nogil:
        cdef Box box
        cdef char* target = box_of_block(
            &box, &self.out, block, block.parts[N].first, Range(0, self.points.warp.rank), 1,
            self.points.pitch,
        )
        write_words(<char*>gradients, word_of(dtypes.DOUBLE, 1), target, self.out.format, &box)

    cdef void join_parts(self) noexcept nogil:
        cdef MatrixSums* sums = <MatrixSums*>self.matrices.start
        cdef Py_ssize_t warp, part
        cdef int row, column
        for warp in range(self.out.shape[N]):
            for part in range(1, self.parts):
                for row in range(MAX_ROWS):
                    for column in range(MAX_ROWS):
                        sums.entries[row][column] += sums[part].entries[row][column]
            self.write_matrix(warp, sums)
            sums += self.parts

    cdef void write_matrix(self, Py_ssize_t warp, const MatrixSums* sums) noexcept nogil:
        cdef char* target = self.out.data + warp * self.out.strides[N]
        cdef Box box
        clear(&box)
        add_axis(&box, self.out.shape[H], self.out.strides[H], MAX_ROWS)
        add_axis(&box, self.out.shape[W], self.out.strides[W], 1)
        write_words(<char*>sums, word_of(dtypes.DOUBLE, 1), target, self.out.format, &box)


cdef void find_gradients(
    const SampledPoints* points, const SampleBlock* block, const RowPositions* positions,
    Range images, const double* fill, const SlopeTables* tables,
) noexcept nogil:
    run_stage(points, positions, block.width, tables, False)
    sum_products(points, block, images, fill, tables)
    run_stage(points, positions, block.width, tables, True)


cdef void run_stage(
    const SampledPoints* points, const RowPositions* positions, Py_ssize_t count,
    const SlopeTables* tables, bint is_last,
) noexcept nogil:
    """List the offsets, or apply the slopes, with the rank and the taps as constants."""
    if points.rules.rank == 2 and points.rules.taps == 2:
        run_stage_as(points, positions, count, tables, is_last, 2, 2)
    elif points.rules.rank == 2:
        run_stage_as(points, positions, count, tables, is_last, 2, 4)
    elif points.rules.taps == 2:
        run_stage_as(points, positions, count, tables, is_last, 3, 2)
    else:
        run_stage_as(points, positions, count, tables, is_last, 3, 4)


cdef inline void run_stage_as(
    const SampledPoints* job, const RowPositions* positions, Py_ssize_t count,
    const SlopeTables* tables, bint is_last, int rank, int taps,
) noexcept nogil:
    cdef TapRules rules = job.rules
    cdef RowPositions row = positions[0]
    cdef int64_t* offsets = tables.offsets
    cdef double* products = tables.products
    cdef double* target = tables.gradients
    cdef Vec[double] points[MAX_RANK]
    cdef Vec[double] awkward[MAX_RANK]  # a copy, so that `points` can stay in registers
    cdef Vec[double] slopes[MAX_RANK]
    cdef Vec[double] radius
    cdef Py_ssize_t pitch = job.pitch, at
    cdef int coordinate
    rules.rank = rank
    for at from 0 <= at < count by DOUBLES:
        load_points(&row, rank, at, points)
        if not all_inside(&rules, points, rank, taps):
            load_points(&row, rank, at, awkward)
            if is_last:
                apply_slopes(&rules, awkward, products + at, slopes, pitch, rank, taps, False)
            else:
                list_offsets(&rules, awkward, offsets + at, pitch, rank, taps, False)
        elif is_last:
            apply_slopes(&rules, points, products + at, slopes, pitch, rank, taps, True)
        else:
            list_offsets(&rules, points, offsets + at, pitch, rank, taps, True)
        for coordinate in range(rank if is_last else 0):  # from pixels to the units of the warp
            radius = constant(job.warp.image_frames[coordinate].radius)
            store(target + coordinate * pitch + at, slopes[coordinate] * radius)


cdef void sum_images(
    const SampledPoints* points, const SampleBlock* block, Range images, SlopeTables tables
) noexcept nogil:
    """For an affine grid, dy holds the gradients to the positions themselves."""
    cdef Py_ssize_t pitch = points.pitch, rank = points.warp.rank, image, i
    cdef const char* source
    cdef Box box
    memset(tables.gradients, 0, rank * pitch * sizeof(double))
    for image in range(images.first, images.first + images.count):
        source = box_of_block(&box, &points.dy, block, image, Range(0, rank), 1, pitch)
        read_box(tables.dy, source, points.dy.format, &box)
        for i from 0 <= i < rank * pitch by DOUBLES:
            store(tables.gradients + i, load(tables.gradients + i) + load(tables.dy + i))


cdef void add_to_matrix(
    const Locator* locator, const double* gradients,
    Py_ssize_t pitch, MatrixSums* sums,
) noexcept nogil:
    """Sum a block's gradients against (x, y[, z], 1) of the output, a row at a time."""
    cdef const Range* parts = &locator.block.parts[0]
    cdef Py_ssize_t layer, row, done = 0
    cdef double cells[AXES]
    cdef double start[MAX_ROWS]
    cdef double step[MAX_ROWS]
    cdef Frame frame
    cdef int rank = locator.warp.rank, column, axis
    start[rank], step[rank], cells[W] = 1, 0, parts[W].first
    for layer in range(parts[D].count):
        for row in range(parts[H].count):
            cells[D], cells[H] = parts[D].first + layer, parts[H].first + row
            for column in range(rank):
                frame, axis = locator.warp.output_frames[column], locator.warp.output_axis[column]
                start[column] = (cells[axis] - frame.centre) / frame.radius
                step[column] = (axis == W) / frame.radius
            add_row(locator, gradients + done, pitch, start, step, sums)
            done += parts[W].count


cdef inline void add_row(
    const Locator* locator, const double* gradients, Py_ssize_t pitch, const double* start,
    const double* step, MatrixSums* sums,
) noexcept nogil:
    """Point i of the row has the coordinates ``start + i * step``.

    A homography gives n / w, so its rows for n get the gradient over w, and its last row gets the
    sum of those times -n / w.
    """
    cdef int rank = locator.warp.rank, rows = locator.warp.theta.shape[H], row, column
    cdef Py_ssize_t count = locator.block.parts[W].count, first
    cdef Vec[double] zero = constant(0), places, inverse, gradient, last
    cdef Vec[double] totals[MAX_ROWS]
    cdef Vec[double] moments[MAX_ROWS]  # the totals, weighted by each point's place in the row
    cdef double at_start[MAX_ROWS]  # the matrix times `start`
    cdef double at_step[MAX_ROWS]
    cdef Mask[double] ignored
    for row in range(rows):
        totals[row] = moments[row] = zero
        at_start[row] = at_step[row] = 0
        for column in range(rank + 1):
            at_start[row] += locator.matrix[row][column] * start[column]
            at_step[row] += locator.matrix[row][column] * step[column]
    for first from 0 <= first < count by DOUBLES:
        places, last = iota(<double>first), zero
        if rows > rank:
            inverse = constant(1) / fma(places, constant(at_step[rank]), constant(at_start[rank]))
        for row in range(rank):
            gradient = load(gradients + row * pitch + first)
            ignored = less(constant(count - 1), places) | equal(gradient, zero)
            if rows > rank:
                gradient = gradient * inverse
                last = select(ignored, last, last - gradient * inverse * fma(
                    places, constant(at_step[row]), constant(at_start[row])
                ))
            gradient = select(ignored, zero, gradient)
            totals[row], moments[row] = totals[row] + gradient, fma(gradient, places, moments[row])
        if rows > rank:
            totals[rank], moments[rank] = totals[rank] + last, fma(last, places, moments[rank])
    cdef double total, moment
    for row in range(rows):
        total, moment = sum_lanes(totals[row]), sum_lanes(moments[row])
        for column in range(rank + 1):
            sums.entries[row][column] += locator.matrix_scale * (
                total * start[column] + (moment * step[column] if step[column] else 0)
            )
