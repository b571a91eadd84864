"""The gradient of sampling to the image: each point adds its element of dy to its taps.

A task owns a *region* of dx, which it sums in float64 scratch. It goes through the points in their
own order and leaves out the taps beyond its region. So no cell has two writers, and the order of a
cell's sum does not depend on how the image is cut. Where an image has several regions, a first pass
finds the cells that each run of blocks can reach, so that a task skips most of the others' points.
"""

cimport cython
from libc.float cimport DBL_MAX
from libc.math cimport isfinite
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memset

from fastconv._core cimport dtypes
from fastconv._shared.box cimport Box, add_axis, clear, sort_key
from fastconv._shared.convert cimport read_box, write_words
from fastconv._shared.gemm cimport word_of
from fastconv._shared.handover cimport tensor_of
from fastconv._shared.scratch cimport Scratch, budget
from fastconv._shared.sizes cimport Range, ceil_div, even_block, round_up, take_block
from fastconv._shared.tasks cimport Team, run_tasks, team_for
from fastconv._shared.tensor cimport AXES, C, D, H, N, W
from fastconv._simd.vec cimport (
    Mask,
    Vec,
    all_true,
    fma,
    invert,
    iota,
    less,
    load,
    maximum,
    minimum,
    select,
    splat,
    store,
)

from .blocks cimport find_block
from .gradient_points cimport (
    AxisTaps,
    SampledPoints,
    all_inside,
    as_integers,
    box_of_block,
    find_taps,
    load_points,
    no_lanes,
    plan_points,
)
from .groups cimport DOUBLES
from .padding cimport beyond, constant, screen_points
from .positions cimport (
    Locator,
    LocatorPieces,
    RowPositions,
    locate_block,
    locate_row,
    reserve_locator,
    start_locator,
)
from .sampling cimport CIRCULAR, MAX_RANK, MAX_TAPS, REFLECTION, SampleBlock, TapRules

cdef enum:
    REGION_BYTES = 2 << 20
    MOST_CHANNELS = 16  # of a region
    FEW_CHANNELS = 4  # more are padded to whole vectors
    TASKS_A_THREAD = 2
    MOST_RUNS = 1 << 15  # of all images together

# The first and the last cell along each coordinate.
ctypedef struct CellBounds:
    double low[MAX_RANK]
    double high[MAX_RANK]

ctypedef struct Region:
    Range parts[AXES]
    CellBounds bounds
    Py_ssize_t fields
    double pitches[MAX_RANK]  # in its sums
    Py_ssize_t size  # of its sums. After them, each lane has a cell for the taps that are left out.

# The points of a block that have a tap in the region, in whole vectors.
ctypedef struct TapTable:
    int64_t* offsets  # for each vector of points: each corner's, for all its lanes
    double* weights  # likewise
    Py_ssize_t* firsts  # each vector's first point
    Py_ssize_t vectors


def image_gradient(
    const uint8_t[:, :, :, :, :] dy not None, uint8_t[:, :, :, :, :] dx not None,
    const uint8_t[:, :, :, :, :] grid, const uint8_t[:, :, :, :, :] theta,
    (int, int, int, int) types, tuple options, double edge_tolerance,
):
    """Fill `dx`. No array is empty, but `grid` or `theta` may be None. `types` has their codes."""
    cdef ImageGradient call = ImageGradient.__new__(ImageGradient)
    cdef SampledPoints* points = &call.points
    points.dy, points.image = tensor_of(dy, types[0]), tensor_of(dx, types[1])
    if grid is not None:
        points.warp.grid = tensor_of(grid, types[2])
    if theta is not None:
        points.warp.theta = tensor_of(theta, types[3])
    plan_points(points, options)
    points.rules.edge_tolerance = edge_tolerance

    cdef double count = <double>points.blocking.count * points.pitch * dy.shape[N]
    cdef double cells = <double>dx.shape[N] * dx.shape[C] * dx.shape[D] * dx.shape[H] * dx.shape[W]
    cdef Team team = team_for(count * (3 + 0.3 * points.corners * dy.shape[C]) + 0.3 * cells)
    cdef Py_ssize_t regions = call.cut_regions(team.size)
    call.allocate(team.size)
    if call.runs:
        run_tasks(team, bound_run, <void*>call, call.warps * call.runs)
    run_tasks(team, fill_region, <void*>call, regions)
    call.scratch.check_fences()


cdef void bound_run(void* call, Py_ssize_t task, int thread) noexcept nogil:
    (<ImageGradient>call).bound_run(task, thread)


cdef void fill_region(void* call, Py_ssize_t task, int thread) noexcept nogil:
    (<ImageGradient>call).fill_region(task, thread)


@cython.final
@cython.no_gc
cdef class ImageGradient:
    cdef SampledPoints points  # starts as zeros
    cdef Py_ssize_t region[AXES]
    cdef int order[MAX_RANK]  # the spatial axes of dx, from the densest on
    cdef Py_ssize_t fields  # the sums that a cell has room for
    cdef Py_ssize_t warps  # one for each image, or one for all
    cdef Py_ssize_t runs  # of each warp's blocks, or 0 if no image is cut
    cdef Py_ssize_t run_blocks
    cdef Scratch scratch  # a thread's share starts with its Locator
    cdef Scratch reaches  # the CellBounds of each run
    cdef Py_ssize_t sums_at, dy_at, offsets_at, weights_at, firsts_at

    cdef Py_ssize_t cut_regions(self, int threads) noexcept:
        """Choose the shape of a region, and return their number."""
        cdef const Py_ssize_t* shape = &self.points.image.shape[0]
        cdef const Py_ssize_t* strides = &self.points.image.strides[0]
        cdef Py_ssize_t cells = shape[D] * shape[H] * shape[W], blocks = self.points.blocking.count
        cdef int axis, place
        for axis in range(W, C, -1):  # an insertion sort
            place = W - axis
            while place and sort_key(strides[self.order[place - 1]]) > sort_key(strides[axis]):
                self.order[place] = self.order[place - 1]
                place -= 1
            self.order[place] = axis
        self.region[N], self.region[C] = 1, min(shape[C], <Py_ssize_t>MOST_CHANNELS)
        self.fields = self.region[C]
        if self.fields > FEW_CHANNELS:
            self.fields = round_up(self.fields, DOUBLES)
        cdef Py_ssize_t planes = shape[N] * ceil_div(shape[C], self.region[C]), cuts = 1
        cdef Py_ssize_t room = max(budget(REGION_BYTES) // (self.fields * 8), 1)
        if threads > 1:
            room = min(room, ceil_div(cells, ceil_div(TASKS_A_THREAD * threads, planes)))
        for axis in self.order:
            self.region[axis] = even_block(shape[axis], room + room // 8)
            room = max(room // self.region[axis], 1)
            cuts *= ceil_div(shape[axis], self.region[axis])
        self.warps = 1
        if self.points.warp.grid.strides[N] or self.points.warp.theta.strides[N]:
            self.warps = shape[N]
        self.run_blocks = blocks
        if cuts > 1:
            self.run_blocks = ceil_div(blocks, max(budget(MOST_RUNS) // self.warps, 1))
            self.runs = ceil_div(blocks, self.run_blocks)
        return planes * cuts

    cdef int allocate(self, int threads) except -1:
        cdef const SampledPoints* points = &self.points
        cdef Py_ssize_t cells = self.region[D] * self.region[H] * self.region[W]
        cdef Scratch scratch = Scratch()
        scratch.reserve(sizeof(Locator))
        cdef LocatorPieces pieces = reserve_locator(scratch, &points.warp, &points.blocking)
        self.sums_at = scratch.reserve((cells + DOUBLES) * self.fields * sizeof(double))
        self.dy_at = scratch.reserve(points.pitch * self.fields * sizeof(double))
        self.offsets_at = scratch.reserve(points.pitch * points.corners * sizeof(int64_t))
        self.weights_at = scratch.reserve(points.pitch * points.corners * sizeof(double))
        self.firsts_at = scratch.reserve(points.pitch // DOUBLES * sizeof(Py_ssize_t))
        scratch.allocate(threads)
        cdef char* share
        cdef int thread
        for thread in range(threads):
            share = scratch.piece(thread, 0)
            start_locator(<Locator*>share, &points.warp, &points.blocking, &pieces, share)
            memset(share + self.dy_at, 0, points.pitch * self.fields * sizeof(double))
        self.scratch, self.reaches = scratch, Scratch()
        self.reaches.reserve(self.warps * self.runs * sizeof(CellBounds))
        return self.reaches.allocate(1)

    cdef inline SampleBlock locate(
        self, Py_ssize_t image, Py_ssize_t number, int thread, RowPositions* positions
    ) noexcept nogil:
        cdef Locator* locator = <Locator*>self.scratch.piece(thread, 0)
        cdef SampleBlock block = find_block(
            &self.points.blocking, image * self.points.blocking.count + number
        )
        locate_block(locator, &block)
        locate_row(locator, 0, 0, positions)
        return block

    cdef void bound_run(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef CellBounds* bounds = <CellBounds*>self.reaches.start + task
        cdef Range blocks = take_block(&task, Range(0, self.points.blocking.count), self.run_blocks)
        cdef RowPositions positions
        cdef Py_ssize_t number, count
        cdef int coordinate
        for coordinate in range(MAX_RANK):
            bounds.low[coordinate], bounds.high[coordinate] = DBL_MAX, -DBL_MAX
        for number in range(blocks.first, blocks.first + blocks.count):
            count = self.locate(task, number, thread, &positions).width
            for coordinate in range(self.points.rules.rank):
                widen_bounds(&self.points.rules, &positions, coordinate, count, bounds)

    cdef void fill_region(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef const SampledPoints* points = &self.points
        cdef Region region = self.find_region(task)
        cdef Py_ssize_t run = region.parts[N].first % self.warps * self.runs, first, number
        cdef const CellBounds* reaches = <CellBounds*>self.reaches.start
        cdef char* share = self.scratch.piece(thread, 0)
        cdef double* sums = <double*>(share + self.sums_at)
        memset(sums, 0, (region.size + DOUBLES * self.fields) * sizeof(double))
        for first from 0 <= first < points.blocking.count by self.run_blocks:
            if not self.runs or meet(reaches + run, &region.bounds, points.rules.rank):
                for number in range(first, min(first + self.run_blocks, points.blocking.count)):
                    self.add_block(&region, number, thread)
            run += 1

        cdef char* target = points.image.data
        cdef Box box
        cdef int axis
        clear(&box)
        for axis in range(AXES):
            target += region.parts[axis].first * points.image.strides[axis]
            add_axis(
                &box, region.parts[axis].count, points.image.strides[axis],
                1 if axis < D else <Py_ssize_t>region.pitches[W - axis],
            )
        write_words(<char*>sums, word_of(dtypes.DOUBLE, 1), target, points.image.format, &box)

    cdef Region find_region(self, Py_ssize_t task) noexcept nogil:
        cdef const Py_ssize_t* shape = &self.points.image.shape[0]
        cdef Region region
        cdef Range cells
        cdef int axis
        region.size = region.fields = self.fields
        for axis in self.order:
            cells = region.parts[axis] = take_block(&task, Range(0, shape[axis]), self.region[axis])
            region.bounds.low[W - axis] = cells.first
            region.bounds.high[W - axis] = cells.first + cells.count - 1
            region.pitches[W - axis] = region.size
            region.size *= cells.count
        region.parts[C] = take_block(&task, Range(0, shape[C]), self.region[C])
        region.parts[N] = Range(task, 1)
        return region

    cdef void add_block(self, const Region* region, Py_ssize_t number, int thread) noexcept nogil:
        cdef const SampledPoints* points = &self.points
        cdef char* share = self.scratch.piece(thread, 0)
        cdef double* dy = <double*>(share + self.dy_at)
        cdef RowPositions positions
        cdef SampleBlock block = self.locate(region.parts[N].first, number, thread, &positions)
        cdef TapTable table = TapTable(
            <int64_t*>(share + self.offsets_at), <double*>(share + self.weights_at),
            <Py_ssize_t*>(share + self.firsts_at), 0,
        )
        if points.rules.rank == 2:
            tabulate_of_rank(points.rules, &positions, block.width, region[0], &table, 2)
        else:
            tabulate_of_rank(points.rules, &positions, block.width, region[0], &table, 3)
        if table.vectors == 0:
            return
        cdef Box box
        cdef const char* source = box_of_block(
            &box, &points.dy, &block, region.parts[N].first, region.parts[C], self.fields, 1
        )
        read_box(dy, source, points.dy.format, &box)
        scatter(<double*>(share + self.sums_at), dy, table, points.corners, self.fields)


cdef inline bint meet(const CellBounds* a, const CellBounds* b, int rank) noexcept nogil:
    cdef int coordinate
    for coordinate in range(rank):
        if a.high[coordinate] < b.low[coordinate] or b.high[coordinate] < a.low[coordinate]:
            return False
    return True


cdef void widen_bounds(
    const TapRules* rules, const RowPositions* positions, int coordinate, Py_ssize_t count,
    CellBounds* bounds,
) noexcept nogil:
    """Take in all cells that these points may reach. That is quicker than finding their taps."""
    cdef const double* along = positions.along[coordinate]
    cdef Vec[double] low = constant(DBL_MAX), high = constant(-DBL_MAX), point
    cdef double lows[DOUBLES]
    cdef double highs[DOUBLES]
    cdef double least = DBL_MAX, most = -DBL_MAX, last = rules.axes[coordinate].last
    cdef Py_ssize_t first, lane
    for first from 0 <= first < count by DOUBLES:
        point = load(along + max(min(first, count - DOUBLES), 0))
        low, high = minimum(point, low), maximum(point, high)  # these skip NaN
    store(&lows[0], low)
    store(&highs[0], high)
    for lane in range(DOUBLES):
        least, most = min(least, lows[lane]), max(most, highs[lane])
    least += positions.shift[coordinate] - rules.taps // 2 - 1
    most += positions.shift[coordinate] + rules.taps // 2 + 1
    if rules.padding == REFLECTION:
        least, most = min(least, 2 * last - most), max(most, -least)
    if rules.padding == CIRCULAR and (least < 0 or most > last):
        least, most = 0, last
    if rules.nonfinite_to_centre and has_nonfinite(positions, rules.rank, count):
        least, most = 0, last
    bounds.low[coordinate] = min(bounds.low[coordinate], least, last)
    bounds.high[coordinate] = max(bounds.high[coordinate], most, 0)


cdef bint has_nonfinite(const RowPositions* positions, int rank, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    cdef int coordinate
    for coordinate in range(rank):
        for i in range(count):
            if not isfinite(positions.along[coordinate][i] + positions.shift[coordinate]):
                return True
    return False


cdef inline void tabulate_of_rank(
    TapRules rules, const RowPositions* positions, Py_ssize_t count, Region region, TapTable* table,
    int rank,
) noexcept nogil:
    rules.rank = rank
    if rules.taps == 1:
        tabulate(&rules, positions[0], count, &region, table, rank, 1)
    elif rules.taps == 2:
        tabulate(&rules, positions[0], count, &region, table, rank, 2)
    else:
        tabulate(&rules, positions[0], count, &region, table, rank, 4)


cdef inline void tabulate(
    const TapRules* rules, RowPositions positions, Py_ssize_t count, const Region* region,
    TapTable* table, int rank, int taps,
) noexcept nogil:
    """`rank` and `taps` are constants."""
    cdef Vec[double] points[MAX_RANK]
    cdef Vec[double] awkward[MAX_RANK]  # a copy, so that `points` can stay in registers
    cdef Mask[double] skipped
    cdef TapTable rest = table[0]
    cdef Py_ssize_t corners = taps * taps * (taps if rank == 3 else 1), first
    cdef bint is_needed
    for first from 0 <= first < count by DOUBLES:
        load_points(&positions, rank, first, points)
        skipped = invert(less(iota(<double>first), constant(count)))
        if all_inside(rules, points, rank, taps):
            is_needed = tabulate_vector(rules, points, skipped, region, &rest, rank, taps, True)
        else:
            load_points(&positions, rank, first, awkward)
            skipped = skipped | screen_points(rules, awkward)
            is_needed = tabulate_vector(rules, awkward, skipped, region, &rest, rank, taps, False)
        if is_needed:
            rest.firsts[rest.vectors] = first
            rest.vectors += 1
            rest.offsets += corners * DOUBLES
            rest.weights += corners * DOUBLES
    table.vectors = rest.vectors


cdef inline bint tabulate_vector(
    const TapRules* rules, const Vec[double]* points, Mask[double] skipped, const Region* region,
    const TapTable* table, int rank, int taps, bint inside,
) noexcept nogil:
    """Fill the start of the table, unless no tap lies in the region. Return whether one does."""
    cdef Vec[double] offsets[MAX_RANK][MAX_TAPS]
    cdef AxisTaps found[MAX_RANK]
    cdef Vec[double] spare = fma(iota(<double>0), constant(region.fields), constant(region.size))
    cdef Vec[double] offset, weight
    cdef Mask[double] left_out, all_left_out
    cdef double low, high
    cdef int coordinate, corner = 0, tap, x, y, z
    for coordinate in range(rank - 1, -1, -1):  # regions are mostly cut along the last
        find_taps(rules, coordinate, taps, inside, points[coordinate], &found[coordinate])
        low, high = region.bounds.low[coordinate], region.bounds.high[coordinate]
        all_left_out = invert(no_lanes())
        for tap in range(taps):
            left_out = skipped | found[coordinate].unread[tap]
            left_out = left_out | beyond(found[coordinate].cells[tap], low, high)
            offset = found[coordinate].cells[tap] - constant(low)
            offset = offset * constant(region.pitches[coordinate])
            offsets[coordinate][tap] = select(left_out, spare, offset)
            all_left_out = all_left_out & left_out
        if all_true(all_left_out):
            return False
    for z in range(taps if rank == 3 else 1):
        for y in range(taps):
            offset, weight = offsets[1][y], found[1].weights[y]
            if rank == 3:
                offset, weight = offset + offsets[2][z], weight * found[2].weights[z]
            for x in range(taps):
                store(table.offsets + corner, as_integers(minimum(offset + offsets[0][x], spare)))
                store(table.weights + corner, weight * found[0].weights[x])
                corner += DOUBLES
    return True


cdef void scatter(
    double* sums, const double* dy, TapTable table, int corners, Py_ssize_t fields
) noexcept nogil:
    if fields == 1:
        scatter_fields(sums, dy, table, corners, 1)
    elif fields == 2:
        scatter_fields(sums, dy, table, corners, 2)
    elif fields == 3:
        scatter_fields(sums, dy, table, corners, 3)
    elif fields == 4:
        scatter_fields(sums, dy, table, corners, 4)
    elif fields == MOST_CHANNELS:
        scatter_fields(sums, dy, table, corners, MOST_CHANNELS)
    else:
        scatter_fields(sums, dy, table, corners, fields)


cdef inline void scatter_fields(
    double* sums, const double* dy, TapTable table, int corners, Py_ssize_t fields
) noexcept nogil:
    """Each corner of a vector of points in turn, since those seldom share a cell."""
    cdef Py_ssize_t vector, _corner, lane, field
    cdef const double* values
    cdef double* cell
    cdef double weight
    cdef Vec[double] total
    for vector in range(table.vectors):
        for _corner in range(corners):
            values = dy + table.firsts[vector] * fields
            for lane in range(DOUBLES):
                cell, weight = sums + table.offsets[lane], table.weights[lane]
                for field in range(fields if fields <= FEW_CHANNELS else 0):
                    cell[field] += weight * values[field]
                for field from 0 <= field < (fields if fields > FEW_CHANNELS else 0) by DOUBLES:
                    total = fma(splat(weight), load(values + field), load(cell + field))
                    store(cell + field, total)
                values += fields
            table.offsets += DOUBLES
            table.weights += DOUBLES
