# The quick way through the first two stages, for blocks that need no padding.
# Positions are split into a whole cell and a fraction, and lose nothing on the way.

from libc.stdint cimport int32_t, uint32_t

from .sample_job cimport MAX_RANK, Block, Detail
from .sample_taps cimport nearest_cell, weigh_taps
from fastconv._simd.convert cimport cast, store_as
from fastconv._simd.fields cimport to_cells, unzip
from fastconv._simd.vec cimport (
    Mask,
    Vec,
    absolute,
    all_true,
    any_true,
    bit_cast,
    equal,
    fma,
    less,
    less_equal,
    round_down,
    round_even,
    select,
    splat,
    store,
)

cdef enum:
    REACH = 1 << 19  # a split holds if its cell is nearer to 0 than this, which NaN's never is
    # The bits of the double FIXED_ZERO + position are a fixed-point number: the upper word is
    # FIXED_BITS plus the cell, and the lower word is the fraction.
    FIXED_ZERO = 3 * REACH
    FIXED_BITS = 0x41380000
    TIE_MARGIN = 4  # in last places of that fraction: more than its rounding errors

# A block's positions along one axis.
ctypedef struct Split:
    Vec[uint32_t] first  # the first tap's cell; a negative one wraps, and so is large
    Vec[float] fraction
    Mask[uint32_t] tied  # instead, for nearest sampling: the point may be a tie


cdef inline Vec[uint32_t] word(Py_ssize_t value) noexcept nogil:
    return splat(<uint32_t>value)


cdef inline Vec[float] single(double value) noexcept nogil:
    return splat(<float>value)


cdef inline Vec[uint32_t] as_words(Vec[float] v) noexcept nogil:
    return bit_cast(v, <uint32_t*>NULL)


cdef inline double fixed_point_bias(int taps) noexcept nogil:
    """Return what to add to a position so that its fixed-point cell is its first tap."""
    if taps == 1:
        return FIXED_ZERO + 0.5 + TIE_MARGIN / 4294967296.0
    return FIXED_ZERO + 1 - taps // 2


cdef inline Split split_fixed(Vec[double] low, Vec[double] high, int taps) noexcept nogil:
    """Split the biased positions of a block's two halves."""
    cdef Vec[uint32_t] words[2]
    cdef Split split
    unzip(bit_cast(low, <uint32_t*>NULL), bit_cast(high, <uint32_t*>NULL), words)
    split.first = words[1] - word(FIXED_BITS)
    if taps == 1:
        split.tied = equal(words[0] & word(-2 * TIE_MARGIN), word(0))
    else:
        split.fraction = cast(bit_cast(words[0] >> 1, <int32_t*>NULL), <float*>NULL)
        split.fraction = split.fraction * single(1 / 2147483648.0)
    return split


cdef inline Split split_fused(
    Vec[float] point, Vec[float] scale, Vec[float] centre, int taps
) noexcept nogil:
    """Split ``point * scale + centre``. This needs a multiply-add that rounds only once."""
    cdef Vec[float] position = fma(point, scale, centre)
    cdef Vec[float] cell = round_even(position) if taps == 1 else round_down(position)
    cdef Vec[int32_t] first = to_cells(cell), overshot
    cdef Split split
    if taps == 1:
        # Rounding the position may have made a tie, but cannot have crossed one.
        split.tied = equal(as_words(absolute(position - cell)), as_words(single(0.5)))
    else:
        # Taking the cell off first leaves all of a float's bits to the fraction.
        split.fraction = fma(point, scale, centre - cell)
        overshot = bit_cast(split.fraction, <int32_t*>NULL) >> 31
        first = first + overshot
        overshot = overshot & bit_cast(single(1), <int32_t*>NULL)
        split.fraction = split.fraction + bit_cast(overshot, <float*>NULL)
    split.first = bit_cast(first, <uint32_t*>NULL) - word(taps == 4)
    return split


cdef inline Split split_tie(
    Vec[float] point, Vec[float] scale, Vec[float] centre, bint ties_away
) noexcept nogil:
    """Split again for nearest sampling, and settle the ties that no rounding has made."""
    cdef Vec[float] position = fma(point, scale, centre)
    cdef Vec[float] error = absolute(fma(point, scale, centre - position))
    cdef Split split = split_fused(nearest_cell(position, ties_away), single(1), single(0), 1)
    split.tied = split_fused(point, scale, centre, 1).tied & less(word(0), as_words(error))
    return split


cdef inline bint any_tied(const Split* splits, int rank) noexcept nogil:
    return any_true(splits[0].tied | splits[1].tied | splits[rank - 1].tied)


cdef inline bint place_inside(
    const Split* splits,
    const Vec[uint32_t]* starts,
    const Vec[uint32_t]* stride,
    int rank,
    int taps,
    Block* block,
    Detail* detail,
) noexcept nogil:
    """Place a block if every box starts at a cell below `starts`. Otherwise fill in `detail`."""
    cdef Vec[uint32_t] offsets = splits[0].first * stride[0]
    cdef Mask[uint32_t] strayed = less_equal(starts[0], splits[0].first)
    cdef Vec[float] rest
    cdef int axis
    for axis in range(1, rank):
        strayed = strayed | less_equal(starts[axis], splits[axis].first)
        offsets = offsets + splits[axis].first * stride[axis]
    for axis in range(rank if taps == 1 else 0):
        strayed = strayed | splits[axis].tied
    if not any_true(strayed):
        store(<uint32_t*>block.offsets, offsets)
        for axis in range(rank if taps > 1 else 0):
            weigh_taps(splits[axis].fraction, taps, block.weights + axis * taps)
        return True
    for axis in range(rank):
        rest = cast(bit_cast(splits[axis].first, <int32_t*>NULL), <float*>NULL)
        if taps == 1:  # only the exact position can settle a tie
            rest = select(splits[axis].tied, single(REACH), rest)
        else:
            detail.fraction[axis] = splits[axis].fraction
        detail.first[axis] = rest
    return False


cdef inline bint place_doubles_inside(
    const Vec[double]* positions,
    const Vec[double]* starts,
    const Vec[double]* stride,
    int rank,
    int taps,
    Block* block,
    Detail* detail,
) noexcept nogil:
    """The same for a block of doubles, whose positions need no care."""
    cdef Vec[double] first[MAX_RANK]
    cdef Vec[double] fraction[MAX_RANK]
    cdef Vec[double] zero = splat(<double>0), offsets = zero
    cdef Mask[double] inside = less(zero, starts[0])
    cdef int axis
    for axis in range(rank):
        first[axis] = round_down(positions[axis])
        fraction[axis] = positions[axis] - first[axis]
        first[axis] = first[axis] - splat(<double>(taps == 4))
        inside = inside & less_equal(zero, first[axis]) & less(first[axis], starts[axis])
        offsets = fma(first[axis], stride[axis], offsets)
    if all_true(inside):
        store_as(<int32_t*>block.offsets, offsets)
        for axis in range(rank):
            weigh_taps(fraction[axis], taps, <Vec[double]*>block.weights + axis * taps)
        return True
    for axis in range(rank):
        store(<double*>&detail.first[axis], first[axis])
        store(<double*>&detail.fraction[axis], fraction[axis])
    return False
