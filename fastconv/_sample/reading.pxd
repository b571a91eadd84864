# What the loops that read the image have in common.

from libc.stdint cimport int8_t, int16_t, int32_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy

from fastconv._shared.sizes cimport CACHE_LINE
from fastconv._simd.convert cimport BFloat16, Half
from fastconv._simd.vec cimport opaque, prefetch_far

from .groups cimport OUTSIDE, PlaneToRead, PointGroup, skip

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

cdef extern from * nogil:
    bint likely(bint condition)  # Cython's own macros, which tell the compiler what to expect
    bint unlikely(bint condition)


cdef inline const char* blank_pixel(
    const PlaneToRead* plane, const PointGroup* group
) noexcept nogil:
    """The result of every point of a group that reads nothing from the image."""
    return plane.fill if group.kind == OUTSIDE else plane.undefined


cdef inline void prefetch_next_block(
    const PlaneToRead* plane,
    const PointGroup* group,
    Py_ssize_t points,
    Py_ssize_t pixel_bytes,
    bint has_origins,
) noexcept nogil:
    """Prefetch for a group's counterpart in the next block. The hardware cannot follow a warp.

    Neighbouring groups share their cache lines, so a few points of each cover nearly all.
    Which ones changes from row to row, in case the warp turns rows into columns.
    """
    cdef Py_ssize_t size = points * pixel_bytes, i
    cdef Py_ssize_t probes = min(max((size + 31) // 32, points // 8), points)
    cdef size_t spacing = points // probes
    cdef const PointGroup* counterpart = skip(group, plane.to_next_group)
    cdef const uint32_t* offsets = &counterpart.offsets[group.row % spacing]
    cdef const char* source = plane.next_source
    if has_origins:
        source += counterpart.origin
        source = opaque(source)  # or the compiler adds the origin for every probe
    for i in range(min((size + CACHE_LINE - 1) // CACHE_LINE, points)):
        prefetch_far(plane.next_target + group.target + CACHE_LINE * i)
    for i in range(probes):
        prefetch_far(source + offsets[i * spacing])


cdef inline void prefetch_spread_points(
    const PlaneToRead* plane, const PointGroup* group, Py_ssize_t points
) noexcept nogil:
    """Prefetch more, for an image with gaps, in which fewer points share a cache line."""
    cdef const PointGroup* counterpart = skip(group, plane.to_next_group)
    cdef const char* source = plane.next_source + counterpart.origin
    cdef Py_ssize_t lane
    for lane from 1 <= lane < points by 2:
        prefetch_far(source + counterpart.offsets[lane])


cdef inline void scatter_pixels(
    const PlaneToRead* plane,
    const PointGroup* group,
    const char* pixels,
    Py_ssize_t lanes,
    Py_ssize_t pixel_bytes,
) noexcept nogil:
    """Store a group's results one by one, as it has spare lanes or `out` has gaps."""
    cdef char* to = plane.target + group.target
    cdef Py_ssize_t stride = plane.target_stride, lane
    if group.count < lanes:
        for lane in range(group.count):
            memcpy(to + lane * stride, pixels + lane * pixel_bytes, pixel_bytes)
        return
    for lane in range(lanes):  # a constant count, which is unrolled
        memcpy(to, pixels + lane * pixel_bytes, pixel_bytes)
        if lane % 4 == 2:
            prefetch_far(to + (plane.next_target - plane.target))
        to += stride
