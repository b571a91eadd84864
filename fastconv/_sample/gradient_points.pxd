# What the gradients of sampling share: their arguments, and the taps of each point.
#
# They take the points a block at a time, as one row, from the `Locator` that sampling uses, and
# pad them by its rules. All their arithmetic is in float64, so that long sums stay accurate.

from libc.stdint cimport int64_t

from fastconv._shared.box cimport Box, add_axis, clear
from fastconv._shared.scratch cimport budget
from fastconv._shared.sizes cimport Range, ceil_div, even_block, round_up
from fastconv._shared.tensor cimport AXES, C, D, H, N, W, Tensor
from fastconv._simd.vec cimport (
    Mask,
    Vec,
    all_true,
    bit_cast,
    equal,
    fma,
    invert,
    less,
    load,
    round_down,
    select,
)

from .groups cimport DOUBLES
from .padding cimport (
    beyond,
    constant,
    nearest_cell,
    pad_cell,
    remove_periods,
    split_position,
    taps_before,
    weigh_taps,
    wrap,
)
from .planning cimport plan_grid_access, plan_warp
from .positions cimport RowPositions
from .sampling cimport (
    BORDER,
    CIRCULAR,
    MAX_RANK,
    MAX_TAPS,
    REFLECTION,
    ZEROS,
    ImageAxis,
    SampleBlock,
    SampleBlocking,
    TapRules,
    Units,
    Warp,
)

cdef enum:
    BLOCK_POINTS = 1024
    BLOCK_TAPS = 2048  # of all its points, so that their tables stay in the cache

ctypedef struct SampledPoints:
    Tensor image  # or its gradient
    Tensor dy  # its spatial axes are in memory order, as those of the grid in `warp` are
    Warp warp
    TapRules rules
    SampleBlocking blocking  # of one image's points, with all channels
    int corners  # the taps of a point
    Py_ssize_t pitch  # room for a block's points, in whole vectors

# The taps of a vector of points, along one coordinate.
ctypedef struct AxisTaps:
    Vec[double] cells[MAX_TAPS]
    Vec[double] weights[MAX_TAPS]
    Mask[double] unread[MAX_TAPS]  # it reads the fill, or lies beyond an edge and has no weight
    Vec[double] slopes[MAX_TAPS]
    Vec[double] fraction


cdef inline int plan_points(SampledPoints* points, tuple options) except -1:
    """Complete what has its tensors. `options` are the rank and `Options.codes`."""
    cdef TapRules* rules = &points.rules
    cdef Warp* warp = &points.warp
    cdef SampleBlocking* blocking = &points.blocking
    cdef Units units
    cdef Py_ssize_t length, room
    cdef double period
    cdef int axis
    (
        rules.rank, rules.taps, rules.padding, units, rules.align_corners, rules.ties_away,
        rules.nonfinite_to_centre,
    ) = options
    warp.rank, points.corners = rules.rank, rules.taps ** <unsigned>rules.rank
    for axis in range(D, AXES):
        length = points.image.shape[axis]
        period = length if rules.padding == CIRCULAR else 2.0 * max(length - rules.align_corners, 1)
        rules.axes[W - axis] = ImageAxis(
            length, points.image.strides[axis], length - 1, period, 1 / period
        )
    cdef const Tensor* image = &points.image if points.image.data else NULL
    plan_warp(warp, &points.dy, image, units, rules.align_corners)

    room = budget(min(<Py_ssize_t>BLOCK_POINTS, BLOCK_TAPS // points.corners))
    blocking.joins_rows, blocking.count, points.pitch = True, 1, 1
    blocking.shape[N], blocking.block[N] = points.dy.shape[N], 1
    blocking.shape[C] = blocking.block[C] = points.dy.shape[C]
    for axis in range(W, C, -1):
        blocking.shape[axis] = points.dy.shape[axis]
        blocking.block[axis] = even_block(blocking.shape[axis], room)
        blocking.count *= ceil_div(blocking.shape[axis], blocking.block[axis])
        points.pitch *= blocking.block[axis]
        room //= blocking.block[axis]
    points.pitch = round_up(points.pitch, 2 * DOUBLES) + DOUBLES  # odd, to spread over the cache
    if warp.grid.data:
        plan_grid_access(warp, blocking)
    return 0


cdef inline char* box_of_block(
    Box* box, const Tensor* array, const SampleBlock* block, Py_ssize_t image, Range channels,
    Py_ssize_t point_pitch, Py_ssize_t channel_pitch,
) noexcept nogil:
    """Describe some channels of a block's points, and return where they start in the array."""
    cdef char* start = array.data + image * array.strides[N] + channels.first * array.strides[C]
    cdef int axis
    clear(box)
    add_axis(box, channels.count, array.strides[C], channel_pitch)
    for axis in range(W, C, -1):
        start += block.parts[axis].first * array.strides[axis]
        add_axis(box, block.parts[axis].count, array.strides[axis], point_pitch)
        point_pitch *= block.parts[axis].count
    return start


cdef inline void load_points(
    const RowPositions* positions, int rank, Py_ssize_t first, Vec[double]* points
) noexcept nogil:
    cdef int coordinate
    for coordinate in range(rank):
        points[coordinate] = load(positions.along[coordinate] + first)
        points[coordinate] = points[coordinate] + constant(positions.shift[coordinate])


cdef inline Mask[double] no_lanes() noexcept nogil:
    return less(constant(0), constant(0))


cdef inline bint all_inside(
    const TapRules* rules, const Vec[double]* points, int rank, int taps
) noexcept nogil:
    """Whether no point comes near an edge. Most vectors are so, and skip the rules of padding."""
    cdef Mask[double] inside = invert(no_lanes())
    cdef Vec[double] point
    cdef int coordinate
    for coordinate in range(rank):
        point = points[coordinate]
        inside = inside & less(constant(taps_before(taps)), point)
        inside = inside & less(point, constant(rules.axes[coordinate].last - taps_before(taps)))
    return all_true(inside)


cdef inline void find_taps(
    const TapRules* rules, int coordinate, int taps, bint inside, Vec[double] position,
    AxisTaps* found,
) noexcept nogil:
    """`position` is `inside`, or has passed `screen_points`."""
    cdef const ImageAxis* axis = &rules.axes[coordinate]
    cdef Vec[double] first, cell
    cdef int tap
    if inside:
        first = round_down(position) if taps > 1 else nearest_cell(position, rules.ties_away)
        found.fraction = position - first
    else:
        first = split_position(rules, axis, taps, position, found.fraction)
    weigh_taps(found.fraction, taps, found.weights)
    for tap in range(taps):
        cell = first + constant(tap - taps_before(taps))
        if inside:
            found.cells[tap], found.unread[tap] = cell, no_lanes()
            continue
        found.cells[tap] = pad_cell(rules, axis, taps, cell)
        found.unread[tap] = beyond(cell, 0, axis.last)
        if rules.padding != ZEROS:
            found.unread[tap] = found.unread[tap] & equal(found.weights[tap], constant(0))


cdef inline void find_slopes(
    const TapRules* rules, int coordinate, int taps, bint inside, Vec[double] position,
    AxisTaps* found,
) noexcept nogil:
    """How fast each tap's weight grows with the position.

    As in torch, a point on a pixel takes the slope beyond it, and one that padding holds at the
    first or the last pixel has none.
    """
    cdef const ImageAxis* axis = &rules.axes[coordinate]
    cdef Vec[double] t = found.fraction, u = constant(1) - t, sign = constant(1), cell
    cdef Vec[double]* slopes = found.slopes
    if taps == 4:
        slopes[0] = constant(0.75) * u * (t + t - u)
        slopes[1] = t * fma(constant(3.75), t, constant(-4.5))
        slopes[2] = u * fma(constant(-3.75), u, constant(4.5))
        slopes[3] = constant(0.75) * t * (t - u - u)
        return
    if not inside and rules.padding == REFLECTION:
        cell = wrap(axis, round_down(remove_periods(position, axis.period)))
        sign = select(less(cell, constant(axis.period / 2)), sign, constant(-1))
    if not inside and rules.padding in (BORDER, REFLECTION):
        cell = found.cells[0] + t
        sign = select(less(constant(0), cell) & less(cell, constant(axis.last)), sign, constant(0))
    slopes[0], slopes[1] = constant(0) - sign, sign


cdef inline Vec[int64_t] as_integers(Vec[double] whole) noexcept nogil:
    """For whole numbers below 2^51 in size. Only AVX-512 has an instruction for it."""
    cdef Vec[double] shift = constant(3 * 2.0**51)
    return bit_cast(whole + shift, <int64_t*>NULL) - bit_cast(shift, <int64_t*>NULL)
