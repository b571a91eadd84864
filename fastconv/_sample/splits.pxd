# Splitting positions into cells and fractions, with a point in each lane of a float vector.
#
# A float cannot hold a position accurately: at 4000 pixels, only 12 bits are left for the fraction.
# Both ways here take the cell off before the fraction is rounded, and so lose nothing.

from libc.stdint cimport int32_t, uint32_t

from fastconv._simd.convert cimport cast
from fastconv._simd.fields cimport to_cells, unzip
from fastconv._simd.vec cimport (
    Mask,
    Vec,
    absolute,
    bit_cast,
    equal,
    fma,
    less,
    minimum,
    round_down,
    round_even,
    splat,
)

from .padding cimport nearest_cell, taps_before
from .sampling cimport FLOAT_CELL_LIMIT

cdef enum:
    # The bits of the double FIXED_ZERO + position are a fixed-point number: the upper half is
    # FIXED_BITS plus the cell, and the lower half is the fraction.
    FIXED_ZERO = 3 * FLOAT_CELL_LIMIT
    FIXED_BITS = 0x41380000
    TIE_MARGIN = 4  # in last places of that fraction, which is more than its rounding errors

# A group's positions along one axis. They are valid where `first` is within FLOAT_CELL_LIMIT of 0,
# which that of a NaN never is.
ctypedef struct QuickSplit:
    Vec[uint32_t] first  # the first tap's cell. Negative ones wrap, and so compare as large.
    Vec[float] fraction
    Mask[uint32_t] tied  # instead, for nearest sampling: the point may be halfway between cells


cdef inline Vec[uint32_t] unsigned_lanes(Py_ssize_t value) noexcept nogil:
    return splat(<uint32_t>value)


cdef inline Vec[float] float_lanes(double value) noexcept nogil:
    return splat(<float>value)


cdef inline Vec[uint32_t] bits_of(Vec[float] v) noexcept nogil:
    return bit_cast(v, <uint32_t*>NULL)


cdef inline Vec[float] below_one(Vec[float] fraction) noexcept nogil:
    """A fraction that was rounded up to 1 would give a weight of 0, which turns inf into NaN."""
    return minimum(fraction, float_lanes(1 - 1 / 16777216.0))


cdef inline double fixed_point_bias(int taps) noexcept nogil:
    """What to add to a position, so that the cell of its fixed-point form is its first tap."""
    if taps == 1:
        return FIXED_ZERO + 0.5 + TIE_MARGIN / 4294967296.0
    return FIXED_ZERO - taps_before(taps)


cdef inline QuickSplit split_fixed(Vec[double] low, Vec[double] high, int taps) noexcept nogil:
    """Split two vectors of doubles, to which the bias has been added."""
    cdef Vec[uint32_t] halves[2]
    cdef QuickSplit split
    unzip(bit_cast(low, <uint32_t*>NULL), bit_cast(high, <uint32_t*>NULL), halves)
    split.first = halves[1] - unsigned_lanes(FIXED_BITS)
    if taps == 1:
        split.tied = equal(halves[0] & unsigned_lanes(-2 * TIE_MARGIN), unsigned_lanes(0))
    else:
        split.fraction = cast(bit_cast(halves[0] >> 1, <int32_t*>NULL), <float*>NULL)
        split.fraction = below_one(split.fraction * float_lanes(1 / 2147483648.0))
    return split


cdef inline QuickSplit split_fused(
    Vec[float] point, Vec[float] radius, Vec[float] centre, int taps
) noexcept nogil:
    """Split ``point * radius + centre``. This needs a multiply-add that rounds only once."""
    cdef Vec[float] position = fma(point, radius, centre)
    cdef Vec[float] cell = round_even(position) if taps == 1 else round_down(position)
    cdef Vec[int32_t] first = to_cells(cell), overshot
    cdef QuickSplit split
    if taps == 1:
        # Rounding the position may have made a tie, but cannot have crossed one.
        split.tied = equal(bits_of(absolute(position - cell)), bits_of(float_lanes(0.5)))
    else:
        # If the position was rounded up to the next cell, the exact fraction is negative.
        split.fraction = fma(point, radius, centre - cell)
        overshot = bit_cast(split.fraction, <int32_t*>NULL) >> 31
        first = first + overshot
        overshot = overshot & bit_cast(float_lanes(1), <int32_t*>NULL)
        split.fraction = below_one(split.fraction + bit_cast(overshot, <float*>NULL))
    split.first = bit_cast(first, <uint32_t*>NULL) - unsigned_lanes(taps_before(taps))
    return split


cdef inline QuickSplit split_fused_ties(
    Vec[float] point, Vec[float] radius, Vec[float] centre, bint ties_away
) noexcept nogil:
    """Split for nearest sampling, and settle the true ties. Those that rounding made stay tied."""
    cdef Vec[float] position = fma(point, radius, centre)
    cdef Vec[float] error = absolute(fma(point, radius, centre - position))
    cdef Vec[float] cell = nearest_cell(position, ties_away)
    cdef QuickSplit split = split_fused(cell, float_lanes(1), float_lanes(0), 1)
    cdef Mask[uint32_t] rounded = less(unsigned_lanes(0), bits_of(error))
    split.tied = split_fused(point, radius, centre, 1).tied & rounded
    return split
