# What placing hands to the stage that reads the image.
#
# A point's *footprint* is the square or cube of cells that are read for it, `taps` along each axis.
# It always lies wholly inside the image, so reading knows nothing of padding.

from libc.stdint cimport uint8_t, uint32_t

from fastconv._shared.tensor cimport Tensor
from fastconv._simd.vec cimport SIMD_BYTES, Vec, splat, store

from .sampling cimport MAX_RANK, MAX_TAPS, SampleBlock

cdef enum:
    FLOATS = SIMD_BYTES // 4
    DOUBLES = SIMD_BYTES // 8

cdef enum GroupKind:
    INSIDE  # every cell of a footprint is a tap
    MOVED  # some footprints have other cells too, so see the edge's `redo`
    PADDED  # and see its `fill_weight`
    OUTSIDE  # every point is the fill
    UNDEFINED  # every point is undefined

# Nearest sampling has no weights, so two negative offsets stand for points that read no pixel.
cdef enum:
    READS_FILL = -1
    READS_UNDEFINED = -2

# Neighbouring output points, one for each lane. Doubles take the place of floats if sums need them.
ctypedef struct PointGroup:
    uint32_t offsets[FLOATS]  # in bytes, from `origin` to each footprint's first cell
    Py_ssize_t origin  # in bytes, from the plane's first pixel
    Py_ssize_t target  # in bytes, from the block's first result to the group's
    EdgeGroup* edge  # only if the group was not plainly inside the image
    uint32_t row  # of the output, modulo 2^32
    uint8_t kind
    uint8_t count  # lanes in use. The others hold points that are safe to read.
    # `taps` weights for each coordinate in turn. A group ends after those that it needs.
    Vec[float] weights[MAX_RANK * MAX_TAPS]

# A position along one axis, as a whole cell and the fraction of a cell beyond it.
ctypedef struct SplitPosition:
    float cell[FLOATS]
    float fraction[FLOATS]

ctypedef union EdgePositions:
    SplitPosition split[MAX_RANK]
    double exact[MAX_RANK][FLOATS]
    Vec[float] _alignment  # puts every array of an EdgeGroup on a whole vector

# The rest of a group that may need padding.
ctypedef struct EdgeGroup:
    EdgePositions positions
    float fill_weight[FLOATS]
    float redo[FLOATS]  # NaN for each point that must be sampled again, by `pointwise.pyx`
    PointGroup* group
    Py_ssize_t layer, row, column  # of the first point, in its block
    bint is_exact  # which member of `positions` is in use

# A block whose taps have been placed.
ctypedef struct PlacedBlock:
    SampleBlock block
    const char* source  # the image, at the block's first channel
    Tensor target  # the block's part of `out`, or its stage
    PointGroup* groups
    PointGroup* groups_end
    EdgeGroup* edges
    EdgeGroup* edges_end

# What one pass over a block reads: one channel, or some that are interleaved.
ctypedef struct PlaneToRead:
    PointGroup* groups
    PointGroup* groups_end
    Py_ssize_t group_bytes
    Py_ssize_t fields
    const char* source
    const char* source_end  # of the whole image
    const char* fill  # a pixel
    const char* undefined  # the pixel of an undefined point
    char* target
    Py_ssize_t target_stride  # from one point to the next
    # The same plane of the next block, for prefetching.
    Py_ssize_t to_next_group  # in bytes
    const char* next_source  # moved on to a footprint's last run
    const char* next_target


cdef inline Py_ssize_t size_of_group(int rank, int taps) noexcept nogil:
    cdef int weights = rank * taps if taps > 1 else 0
    return sizeof(PointGroup) - (MAX_RANK * MAX_TAPS - weights) * SIMD_BYTES


cdef inline PointGroup* skip(const PointGroup* group, Py_ssize_t distance) noexcept nogil:
    return <PointGroup*>(<const char*>group + distance)


cdef inline void mark_blank(PointGroup* group, GroupKind kind) noexcept nogil:
    """Mark a group that reads nothing. Its offsets are still used, for prefetching."""
    group.kind = kind
    store(&group.offsets[0], splat(<uint32_t>0))
