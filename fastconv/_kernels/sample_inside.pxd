# The quick way through the first two stages, for float blocks that need no padding.
# Positions are split into an integer cell and a float fraction, and lose nothing on the way.

from libc.stdint cimport int32_t, uint32_t

from .sample_job cimport BORDER, EDGE, OUTSIDE, READS_FILL, ZEROS, Block, Plan
from .sample_taps cimport weigh_taps
from .simd.convert cimport cast
from .simd.shuffle cimport even_lanes, odd_lanes
from .simd.vec cimport (
    Mask,
    Vec,
    absolute,
    all_true,
    any_true,
    bit_cast,
    equal,
    fma,
    less,
    maximum,
    round_down,
    round_even,
    select,
    splat,
    store,
)

cdef enum:
    # The bits of the double FIXED_ONE + position are a fixed-point number, if the position is
    # below FIXED_ONE: the upper word is FIXED_BITS plus the cell, the lower word the fraction.
    FIXED_ONE = 1 << 20
    FIXED_BITS = 0x41300000
    TIE_MARGIN = 4  # in last places of that fraction: more than its rounding errors
    WILD = 1 << 28  # the cell of a position that is not finite is further from 0 than this

# A block's positions along one axis.
ctypedef struct Split:
    Vec[uint32_t] first  # the first tap's cell; a negative one wraps, and so is large
    Vec[float] fraction  # for nearest sampling, 0 if the point may be a tie


cdef inline Vec[uint32_t] word(Py_ssize_t value) noexcept nogil:
    return splat(<uint32_t>value)


cdef inline Vec[float] single(double value) noexcept nogil:
    return splat(<float>value)


cdef inline double fixed_point_bias(int taps) noexcept nogil:
    """Return what to add to a position so that its fixed-point cell is its first tap."""
    if taps == 1:
        return FIXED_ONE + 0.5 + TIE_MARGIN / 4294967296.0
    return FIXED_ONE + 1 - taps // 2


cdef inline Split split_fixed(Vec[double] low, Vec[double] high, int taps) noexcept nogil:
    """Split the biased positions of a block's two halves."""
    cdef const uint32_t* words = NULL
    cdef Vec[uint32_t] bits = even_lanes(bit_cast(low, words), bit_cast(high, words))
    cdef Split split
    split.first = odd_lanes(bit_cast(low, words), bit_cast(high, words)) - word(FIXED_BITS)
    if taps == 1:
        split.fraction = select(less(bits, word(2 * TIE_MARGIN)), single(0), single(1))
    else:
        split.fraction = cast(bit_cast(bits >> 1, <int32_t*>NULL), <float*>NULL)
        split.fraction = split.fraction * single(1 / 2147483648.0)
    return split


cdef inline Split split_fused(
    Vec[float] point, Vec[float] scale, Vec[float] centre, int taps
) noexcept nogil:
    """Split ``point * scale + centre``. This needs a multiply-add that rounds only once."""
    cdef Vec[float] position = maximum(fma(point, scale, centre), single(-2 * WILD)), cell
    cdef Mask[float] overshot
    cdef Split split
    if taps == 1:
        # Rounding the position may have made a tie, but cannot have crossed one.
        cell = round_even(position)
        split.fraction = absolute(position - cell) - single(0.5)
    else:
        # Taking the cell off first leaves all of a float's bits to the fraction.
        cell = round_down(position)
        split.fraction = fma(point, scale, centre - cell)
        overshot = less(split.fraction, single(0))
        split.fraction = select(overshot, split.fraction + single(1), split.fraction)
        cell = select(overshot, cell - single(1), cell)
    split.first = bit_cast(cast(cell, <int32_t*>NULL), <uint32_t*>NULL) - word(taps == 4)
    return split


cdef inline bint may_be_tied(const Split* splits, int rank) noexcept nogil:
    cdef Mask[float] tied = equal(splits[0].fraction, single(0))
    cdef int axis
    for axis in range(1, rank):
        tied = tied | equal(splits[axis].fraction, single(0))
    return any_true(tied)


cdef inline bint place_inside(
    const Split* splits,
    const Vec[uint32_t]* last_start,
    const Vec[uint32_t]* stride,
    int rank,
    int taps,
    Block* block,
) noexcept nogil:
    """Fill in a block's offsets and weights, and tell whether they hold."""
    cdef Vec[uint32_t] offsets = splits[0].first * stride[0]
    cdef Mask[uint32_t] strayed = less(last_start[0], splits[0].first)
    cdef int axis
    for axis in range(1, rank):
        strayed = strayed | less(last_start[axis], splits[axis].first)
        offsets = offsets + splits[axis].first * stride[axis]
    store(<uint32_t*>block.offsets, offsets)
    if taps > 1:
        for axis in range(rank):
            weigh_taps(splits[axis].fraction, taps, block.weights + axis * taps)
    return not (any_true(strayed) or (taps == 1 and may_be_tied(splits, rank)))


cdef inline bint place_astray(
    const Split* splits, const Plan* plan, int rank, int taps, Block* block
) noexcept nogil:
    """Place a block that is not wholly inside, if that needs no weights. Tell whether it did."""
    # Below 0, a fixed-point cell is only half a pixel.
    cdef Py_ssize_t margin = 0 if taps == 1 else 2 * taps, last
    cdef Mask[uint32_t] clear = less(word(0), word(0)), wild = clear, beyond
    cdef Vec[uint32_t] first, offsets = word(0)
    cdef int axis
    if plan.padding != ZEROS and (taps > 1 or plan.padding != BORDER):
        return False
    for axis in range(rank):
        first, last = splits[axis].first, plan.length[axis] - 1
        wild = wild | less(word(2 * WILD), first + word(WILD))
        beyond = less(word(last + 2 * margin), first + word(margin))
        clear = clear | beyond
        first = select(beyond, select(less(first, word(2 * WILD)), word(last), word(0)), first)
        offsets = offsets + first * word(plan.stride[axis])
    if any_true(wild) or (taps == 1 and may_be_tied(splits, rank)):
        return False
    if plan.padding == ZEROS:
        block.kind = OUTSIDE if all_true(clear) else EDGE
        offsets = select(clear, word(READS_FILL), offsets)
    store(<uint32_t*>block.offsets, offsets)
    store(<float*>block.doubt, single(0))
    return taps == 1 or block.kind == OUTSIDE
