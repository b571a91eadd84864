# The last stage of sampling, and the only one that knows the image's type: reading the taps.
#
# A box that was moved inside holds cells of weight zero that are not the point's taps. They are
# harmless unless NaN or infinite, so a sum at the edge that is not finite is marked as in doubt.

from libc.stdint cimport INT32_MAX, int8_t, int16_t, int32_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy

from .sample_job cimport EDGE, FLOATS, INSIDE, MAX_TAPS, OUTSIDE, READS_FILL, Block, Plan, after
from fastconv._simd.convert cimport BFloat16, Half, load_as, load_part_as, store_as, store_part_as
from fastconv._simd.fields cimport Four, One, Three, Two, count_of, splat_as, store_fields
from fastconv._simd.gather cimport Real, copy_pixel, gather, gather_rows
from fastconv._simd.vec cimport (
    Vec,
    any_true,
    equal,
    fma,
    is_nan,
    lanes,
    less,
    load,
    prefetch_far,
    select,
    splat,
    store,
    store_part,
    zeros,
)

cdef enum:
    MAX_FIELDS = 4
    MAX_ROWS = MAX_TAPS * MAX_TAPS

# What a float or a double holds exactly.
ctypedef fused blendable:
    Half
    BFloat16
    float
    double
    int8_t
    int16_t
    int32_t
    uint8_t
    uint16_t
    uint32_t

ctypedef fused tap_count:
    Two
    Four

ctypedef fused field_count:
    One
    Two
    Three
    Four

# Where the next band will read and write this plane.
ctypedef struct Lookahead:
    Py_ssize_t distance  # in bytes, from a block to its counterpart
    const char* source  # of the last row of a box at offset 0
    const char* target  # of the counterpart of a block at point 0

# One plane of one band.
ctypedef struct Pass:
    Block* blocks
    Block* end
    Py_ssize_t block_bytes
    const char* fill
    const char* undefined
    const char* limit  # the end of the image's plane
    char* target
    Lookahead ahead


cdef inline const char* value_of_blank(const Pass* work, const Block* block) noexcept nogil:
    return work.fill if block.kind == OUTSIDE else work.undefined


cdef inline void fetch_ahead(
    const Lookahead* ahead,
    const Block* block,
    Py_ssize_t points,
    Py_ssize_t element_bytes,
    Py_ssize_t pixel_bytes,
) noexcept nogil:
    """Prefetch for a block's counterpart in the next band. The hardware cannot follow a warp.

    Neighbouring blocks share their cache lines, so a few points of each cover nearly all.
    Which ones changes from row to row, in case the warp turns rows into columns.
    """
    cdef Py_ssize_t size = points * pixel_bytes, i
    cdef Py_ssize_t probes = min(max((size + 31) // 32, points // 8), points)
    cdef size_t spacing = points // probes
    cdef const int32_t* offsets = <const int32_t*>after(block, ahead.distance).offsets
    offsets += block.row % spacing
    for i in range(min((size + 63) // 64, points)):
        prefetch_far(ahead.target + block.target * pixel_bytes + 64 * i)
    for i in range(probes):
        prefetch_far(ahead.source + offsets[i * spacing] * element_bytes)


cdef inline int list_rows(const Plan* plan, int rank, int taps, Py_ssize_t* offsets) noexcept nogil:
    """List where the rows of a box start, and count them. Too thin an image repeats its last."""
    cdef int rows = taps if rank == 2 else taps * taps, row
    for row in range(rows):
        offsets[row] = min(row % taps, plan.length[1] - 1) * plan.stride[1]
        offsets[row] += min(row // taps, plan.length[2] - 1) * plan.stride[2]
    return rows


cdef inline void blend_points(
    const Plan* plan,
    const Pass* work,
    const blendable* source,
    int rank,
    const tap_count* tap_type,
    const field_count* field_type,
) noexcept nogil:
    """Interpolate one plane of at most MAX_FIELDS interleaved channels, a point in each lane."""
    cdef const Real[blendable]* like = NULL
    cdef int taps = count_of(tap_type), fields = count_of(field_type), tap, field
    cdef Py_ssize_t row_offsets[MAX_ROWS]
    cdef unsigned rows = list_rows(plan, rank, taps, row_offsets), row
    cdef Vec[Real[blendable]] upper[MAX_TAPS * MAX_FIELDS]
    cdef Vec[Real[blendable]] lower[MAX_TAPS * MAX_FIELDS]
    cdef Vec[Real[blendable]] sums[MAX_FIELDS]
    cdef Vec[Real[blendable]] spare[MAX_FIELDS]
    cdef Vec[Real[blendable]] zero = zeros(like), top, bottom, top_weight, bottom_weight, share
    cdef Vec[Real[blendable]]* weights
    cdef Vec[Real[blendable]]* doubt
    cdef blendable* to
    cdef const blendable* fill = <const blendable*>work.fill
    cdef blendable* target = <blendable*>work.target
    cdef Block* block = work.blocks
    cdef Py_ssize_t block_bytes = work.block_bytes
    cdef Block* end = work.end
    cdef Lookahead ahead = work.ahead

    while block != end:
        fetch_ahead(&ahead, block, lanes(like), sizeof(blendable), fields * sizeof(blendable))
        weights = <Vec[Real[blendable]]*>block.weights
        if block.kind >= OUTSIDE:
            for field in range(fields):
                sums[field] = splat_as(<const blendable*>value_of_blank(work, block) + field, like)
        else:
            for field in range(fields):
                sums[field] = zero
            row = 0
            while row < rows:
                gather_rows(
                    source + row_offsets[row], source + row_offsets[row + 1],
                    block.offsets, upper, lower, tap_type, field_type,
                )
                top_weight = weights[taps + row % taps]
                bottom_weight = weights[taps + row % taps + 1]
                if rows > <unsigned>taps:
                    top_weight = top_weight * weights[2 * taps + row // taps]
                    bottom_weight = bottom_weight * weights[2 * taps + row // taps]
                for field in range(fields):
                    top, bottom = weights[0] * upper[field], weights[0] * lower[field]
                    for tap in range(1, taps):
                        top = fma(weights[tap], upper[tap * fields + field], top)
                        bottom = fma(weights[tap], lower[tap * fields + field], bottom)
                    sums[field] = fma(bottom_weight, bottom, fma(top_weight, top, sums[field]))
                row += 2
        if block.kind == EDGE:
            share = load(<const Real[blendable]*>block.detail.fill_weight)
            doubt = <Vec[Real[blendable]]*>block.detail.doubt
            for field in range(fields):
                doubt[0] = fma(sums[field], zero, doubt[0])
                top = fma(share, splat_as(fill + field, like), sums[field])
                sums[field] = select(equal(share, zero), sums[field], top)

        to = target + block.target * fields
        if block.count == lanes(like):
            store_fields(to, sums, field_type)
        else:
            store_fields(<blendable*>spare, sums, field_type)
            memcpy(to, spare, block.count * fields * sizeof(blendable))
        block = after(block, block_bytes)


cdef inline void blend_channels(
    const Plan* plan,
    const Pass* work,
    const blendable* source,
    int taps,
    int rows,
    bint whole,
) noexcept nogil:
    """Interpolate many interleaved channels, one in each lane. If `whole`, they fill a vector."""
    cdef const Real[blendable]* like = NULL
    cdef Py_ssize_t channels = plan.channels, step = lanes(like), lane, channel
    cdef Py_ssize_t row_offsets[MAX_ROWS]
    cdef Vec[Real[blendable]] across[MAX_TAPS]
    cdef Vec[Real[blendable]] down[MAX_ROWS]
    cdef Vec[Real[blendable]] zero = zeros(like), share, doubt, line, total, value
    cdef const Real[blendable]* weights
    cdef const blendable* box
    cdef const blendable* cell
    cdef blendable* to
    cdef const blendable* fill = <const blendable*>work.fill
    cdef blendable* target = <blendable*>work.target
    cdef Block* block = work.blocks
    cdef Py_ssize_t block_bytes = work.block_bytes
    cdef const blendable* wanted
    cdef bint roomy
    cdef int row, tap
    list_rows(plan, 2 if rows == taps else 3, taps, row_offsets)
    # Up to this box, whole vectors can be read, which is much quicker than parts of them.
    cdef const blendable* last_roomy = <const blendable*>work.limit - row_offsets[rows - 1]
    last_roomy -= taps * step
    cdef Py_ssize_t lines = min((channels * <Py_ssize_t>sizeof(blendable) + 63) // 64, 4), i

    while block != work.end:
        for lane in range(block.count):
            wanted = <const blendable*>work.ahead.source
            wanted += after(block, work.ahead.distance).offsets[lane]
            for i in range(lines):
                prefetch_far(<const char*>wanted + 64 * i)
            to = target + (block.target + lane) * channels
            if block.kind >= OUTSIDE:
                copy_pixel(to, value_of_blank(work, block), channels * sizeof(blendable))
                continue
            box = source + block.offsets[lane]
            roomy = whole or box <= last_roomy
            weights = <const Real[blendable]*>block.weights + lane
            for tap in range(taps):
                across[tap] = splat_as(weights + tap * step, like)
            for row in range(rows):
                down[row] = splat_as(weights + (taps + row % taps) * step, like)
                if rows > taps:
                    value = splat_as(weights + (2 * taps + row // taps) * step, like)
                    down[row] = down[row] * value
            share = doubt = zero
            if block.kind == EDGE:
                share = splat_as(<const Real[blendable]*>block.detail.fill_weight + lane, like)

            channel = 0
            while True:
                total = zero
                for row in range(rows):
                    for tap in range(taps):
                        cell = box + row_offsets[row] + tap * channels + channel
                        value = load_as(cell, like) if roomy else load_part_as(cell, channels, like)
                        line = fma(across[tap], value, line) if tap else across[0] * value
                    total = fma(down[row], line, total)
                if block.kind == EDGE:
                    doubt = fma(total, zero, doubt)
                    cell = fill + channel
                    value = load_as(cell, like) if whole else load_part_as(cell, channels, like)
                    total = select(equal(share, zero), total, fma(share, value, total))
                if not whole:
                    store_part_as(to, total, channels)
                    break
                store_as(to + channel, total)
                if channel + step == channels:
                    break
                channel = min(channel + step, channels - step)  # the last vector may overlap
            if block.kind == EDGE and any_true(is_nan(doubt)):
                store_part(<Real[blendable]*>block.detail.doubt + lane, zero / zero, 1)
        block = after(block, block_bytes)


cdef inline void copy_nearest(
    const Pass* work, const char* source, Py_ssize_t element_bytes, Py_ssize_t pixel_bytes
) noexcept nogil:
    """Copy the bits of each point's pixel."""
    cdef const Block* block = work.blocks
    cdef Py_ssize_t block_bytes = work.block_bytes
    cdef const Block* end = work.end
    cdef char* target = work.target
    cdef Lookahead ahead = work.ahead
    cdef const int32_t* offsets
    cdef const char* pixel
    cdef char* to
    cdef Py_ssize_t lane
    cdef char small[16]
    cdef bint is_triple = pixel_bytes == 3 * element_bytes and element_bytes < 8
    cdef Py_ssize_t room = (work.limit - source) // element_bytes - 4
    cdef Vec[int32_t] last_roomy = splat(<int32_t>min(room, INT32_MAX))
    while block != end:
        fetch_ahead(&ahead, block, FLOATS, element_bytes, pixel_bytes)
        offsets, to = <const int32_t*>block.offsets, target + block.target * pixel_bytes
        if block.kind == INSIDE and pixel_bytes == element_bytes == 4:
            store(<float*>to, gather(<const float*>source, block.offsets))
        elif block.kind == INSIDE and is_triple and not any_true(less(last_roomy, load(offsets))):
            # Four elements are one move, and the next pixel overwrites the fourth.
            for lane in range(FLOATS):
                pixel = source + offsets[lane] * element_bytes
                memcpy(to + lane * pixel_bytes, pixel, (3 + (lane < FLOATS - 1)) * element_bytes)
        elif block.kind == INSIDE:
            for lane in range(FLOATS):
                pixel = source + offsets[lane] * element_bytes
                copy_pixel(to + lane * pixel_bytes, pixel, pixel_bytes)
        elif block.kind == EDGE:
            for lane in range(block.count):
                pixel = work.fill if offsets[lane] == READS_FILL else work.undefined
                pixel = source + offsets[lane] * element_bytes if offsets[lane] >= 0 else pixel
                copy_pixel(to + lane * pixel_bytes, pixel, pixel_bytes)
        elif block.count == FLOATS and pixel_bytes <= 16:
            # From a local copy, and with a constant count, this becomes whole vectors.
            memcpy(small, value_of_blank(work, block), pixel_bytes)
            for lane in range(FLOATS):
                memcpy(to + lane * pixel_bytes, small, pixel_bytes)
        else:
            for lane in range(block.count):
                copy_pixel(to + lane * pixel_bytes, value_of_blank(work, block), pixel_bytes)
        block = after(block, block_bytes)
