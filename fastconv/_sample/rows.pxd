# Reading a row's positions a group at a time, for `placing.pyx`.
#
# A float32 grid is split as it is read. Everything else comes as a table from `positions.pyx`.

from fastconv._shared.tensor cimport C, D, H, W
from fastconv._simd.fields cimport load_fields
from fastconv._simd.vec cimport Vec, iota, less, load, prefetch_far

from .groups cimport DOUBLES, FLOATS
from .padding cimport constant, nearest_cell
from .positions cimport Locator, RowPositions, locate_row
from .sampling cimport MAX_RANK, SampleBlock, Warp
from .splits cimport (
    QuickSplit,
    fixed_point_bias,
    float_lanes,
    split_fixed,
    split_fused,
    split_fused_ties,
    unsigned_lanes,
)

ctypedef struct RowSource:
    # Either a grid:
    const float* grid
    Py_ssize_t grid_plane  # floats from one coordinate to the next, if the grid is planar
    bint planar
    Py_ssize_t ahead  # floats to the same place in the next block
    bint is_flow  # then the row follows x
    Py_ssize_t first_x
    Vec[float] radius[MAX_RANK]
    Vec[float] centre[MAX_RANK]
    # Or a table:
    RowPositions positions
    Vec[double] shift[MAX_RANK]
    Vec[double] biased_shift[MAX_RANK]


cdef inline void open_grid_row(
    const Locator* locator, int rank, Py_ssize_t layer, Py_ssize_t row, RowSource* source
) noexcept nogil:
    cdef const Warp* warp = locator.warp
    cdef const SampleBlock* block = &locator.block
    cdef const Py_ssize_t* strides = &locator.grid.strides[0]
    cdef Py_ssize_t cell
    cdef int coordinate, axis
    source.grid = <const float*>(locator.grid.data + layer * strides[D] + row * strides[H])
    source.planar, source.grid_plane = warp.planar_grid, strides[C] >> 2
    source.ahead = locator.grid_ahead >> 2
    source.is_flow, source.first_x = warp.theta.data != NULL, block.parts[W].first
    for coordinate in range(rank):
        source.radius[coordinate] = float_lanes(warp.image_frames[coordinate].radius)
        source.centre[coordinate] = float_lanes(warp.image_frames[coordinate].centre)
        if source.is_flow and coordinate:
            axis = warp.output_axis[coordinate]
            cell = block.parts[axis].first + (layer if axis == D else row)
            source.centre[coordinate] = float_lanes(cell)


cdef inline void open_table_row(
    Locator* locator, int rank, int taps, Py_ssize_t layer, Py_ssize_t row, RowSource* source
) noexcept nogil:
    cdef RowPositions positions
    cdef double shift
    cdef int coordinate
    locate_row(locator, layer, row, &positions)
    source.positions = positions  # its address stays private, so that it can live in registers
    for coordinate in range(rank):
        shift = source.positions.shift[coordinate]
        source.shift[coordinate] = constant(shift)
        source.biased_shift[coordinate] = constant(shift + fixed_point_bias(taps))


cdef inline void read_points(
    const RowSource* source, int rank, Py_ssize_t x, Vec[float]* points
) noexcept nogil:
    cdef int coordinate, line
    if source.planar:
        for coordinate in range(rank):
            prefetch_far(&source.grid[coordinate * source.grid_plane + x + source.ahead])
            points[coordinate] = load(&source.grid[coordinate * source.grid_plane + x])
    else:
        for line in range((FLOATS * rank + 15) // 16):
            prefetch_far(&source.grid[x * rank + source.ahead + 16 * line])
        load_fields(&source.grid[x * rank], FLOATS, points, rank)


cdef inline void split_group(
    const RowSource* source,
    int rank,
    int taps,
    bint from_grid,
    Py_ssize_t x,
    const bint* ties_away,
    QuickSplit* splits,
) noexcept nogil:
    """Split the group at column `x`. If `ties_away` is given, settle ties by that rule."""
    cdef Vec[float] points[MAX_RANK]
    cdef Vec[float] centre
    cdef Vec[double] low, high, bias
    cdef int i
    if from_grid:
        read_points(source, rank, x, points)
    for i in range(rank):
        if from_grid:
            centre = source.centre[i]
            if i == 0 and source.is_flow:
                centre = iota(<float>(source.first_x + x))
            if ties_away:
                splits[i] = split_fused_ties(points[i], source.radius[i], centre, ties_away[0])
            else:
                splits[i] = split_fused(points[i], source.radius[i], centre, taps)
        else:
            low = load(source.positions.along[i] + x)
            high = load(source.positions.along[i] + x + DOUBLES)
            bias = source.biased_shift[i]
            if ties_away:
                low = nearest_cell(low + source.shift[i], ties_away[0])
                high = nearest_cell(high + source.shift[i], ties_away[0])
                bias = constant(fixed_point_bias(1))
            splits[i] = split_fixed(low + bias, high + bias, taps)
            if ties_away:
                splits[i].tied = less(unsigned_lanes(0), unsigned_lanes(0))
