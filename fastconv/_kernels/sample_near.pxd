# Padding for the blocks that the quick way split but could not place. It works on whole cells,
# which floats hold exactly, so it needs no more lanes than the block's weights have.

from libc.math cimport NAN
from libc.stdint cimport int32_t

from fastconv._core.dtypes cimport real
from .sample_inside cimport REACH
from .sample_job cimport (
    BORDER,
    CIRCULAR,
    EDGE,
    MAX_TAPS,
    OUTSIDE,
    READS_FILL,
    REFLECTION,
    ZEROS,
    Block,
    Detail,
    Plan,
)
from .sample_taps cimport (
    beyond,
    either,
    fold_taps,
    mark_blank,
    mirror_period,
    spans_seam,
    weigh_taps,
    wrap,
)
from fastconv._simd.convert cimport cast, store_as
from fastconv._simd.vec cimport (
    Mask,
    Vec,
    absolute,
    all_true,
    any_true,
    equal,
    invert,
    lanes,
    less,
    load,
    round_down,
    select,
    splat,
    store,
)


cdef inline Vec[real] unwind(const Plan* plan, int axis, int taps, Vec[real] first) noexcept nogil:
    """Move a box by whole periods, until its point is in the image or the mirror image before."""
    cdef real period = mirror_period(plan, axis)
    cdef Vec[real] turns = (first + splat(<real>((taps == 4) + (period + 1) / 2))) / splat(period)
    return first - splat(period) * round_down(turns)


cdef inline Vec[int32_t] as_cells(Vec[real] first) noexcept nogil:
    """Convert whole numbers. Doubles fill only the lower lanes."""
    cdef Vec[int32_t] cells = splat(<int32_t>0)
    if real is float:
        cells = cast(first, <int32_t*>NULL)
    else:
        store_as(<int32_t*>&cells, first)
    return cells


cdef inline bint place_near(
    const Plan* plan, int rank, int taps, bint finite_fill, Block* block, const real* like
) noexcept nogil:
    """Place a block from its splits, unless it needs its exact positions. Tell whether it did."""
    cdef Vec[real] zero = splat(<real>0), one = splat(<real>1), fill_weight = zero, first, fraction
    cdef Vec[real] weights[MAX_TAPS + 1]
    cdef Vec[int32_t] offsets = splat(<int32_t>0)
    cdef Mask[real] blank = less(zero, zero), seam = blank, off, mirrored
    cdef Mask[real] clear = blank  # of the image, by more than any rounding
    cdef Mask[real] sound = invert(blank)
    cdef Detail* detail = block.detail
    cdef real last
    cdef int axis, tap
    for axis in range(rank):
        first = load(<const real*>&detail.first[axis])
        sound = sound & less(absolute(first), splat(<real>REACH))
        clear = clear | beyond(first, -taps, <real>plan.length[axis])
    if not all_true(sound):
        return False
    if plan.padding == ZEROS and all_true(clear):
        mark_blank(block, OUTSIDE)
        return True
    if plan.padding == ZEROS and taps > 1 and not finite_fill:  # the tiniest weight matters
        return False

    for axis in range(rank):
        first, last = load(<const real*>&detail.first[axis]), plan.length[axis] - 1
        fraction = load(<const real*>&detail.fraction[axis]) if taps > 1 else zero
        off = beyond(first, 1 - taps, last)
        if plan.padding == ZEROS:
            blank = blank | off
        elif plan.padding == BORDER:
            fraction = select(off, zero, fraction)  # so that the weights add up to exactly 1
        elif plan.padding == REFLECTION:
            first = unwind(plan, axis, taps, first)
            mirrored = less(first, splat(<real>-(taps == 4)))
            first = select(mirrored, splat(<real>(plan.align_corners - taps)) - first, first)
            if taps == 2:  # a whole position's idle tap lies after it, in a mirror image too
                first = first + select(mirrored & equal(fraction, zero), one, zero)
                mirrored = mirrored & less(zero, fraction)
            fraction = select(mirrored, one - fraction, fraction)
        elif plan.padding == CIRCULAR:
            first = wrap(plan, axis, first)
            seam = seam | spans_seam(plan, axis, taps, first)
        weights[0] = one
        if taps > 1:
            weigh_taps(fraction, taps, weights)
        if taps == 1 or any_true(beyond(first, 0, <real>(last + 1 - taps))):
            first = fold_taps(plan, axis, taps, first, weights)
            fill_weight = either(fill_weight, weights[taps])
        offsets = offsets + as_cells(first) * splat(<int32_t>plan.stride[axis])
        for tap in range(taps if taps > 1 else 0):
            store(<real*>block.weights + (axis * taps + tap) * lanes(like), weights[tap])

    if real is float and taps == 1:
        offsets = select(blank, splat(<int32_t>READS_FILL), offsets)
    if taps > 1 or plan.padding == ZEROS:
        block.kind = EDGE
        store(<real*>detail.fill_weight, select(blank, one, fill_weight))
        store(<real*>detail.doubt, select(seam, splat(<real>NAN), zero))
    store(<int32_t*>block.offsets, offsets)
    return True
