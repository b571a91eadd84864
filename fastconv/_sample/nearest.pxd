# The last stage of nearest sampling: copying the bits of each point's pixel.

from libc.stdint cimport INT32_MAX, int32_t, uint8_t
from libc.string cimport memcpy, memset

from fastconv._shared.sizes cimport CACHE_LINE
from fastconv._simd.convert cimport load_up_to, store_up_to
from fastconv._simd.gather cimport copy_pixel, gather
from fastconv._simd.vec cimport (
    SIMD_BYTES,
    Vec,
    any_true,
    less,
    load,
    minimum,
    prefetch_far,
    splat,
    store,
)

from .groups cimport (
    FLOATS,
    INSIDE,
    PADDED,
    READS_FILL,
    READS_UNDEFINED,
    PlaneToRead,
    PointGroup,
    skip,
)
from .reading cimport blank_pixel, likely, prefetch_next_block


cdef inline void copy_plane(const PlaneToRead* plane, Py_ssize_t element_bytes) noexcept nogil:
    """A short pixel is copied by one move of a constant size."""
    cdef Py_ssize_t pixel_bytes = plane.fields * element_bytes
    if pixel_bytes == 1:
        copy_pixels(plane, 1, 1)
    elif pixel_bytes == 2:
        copy_pixels(plane, 2, 2)
    elif pixel_bytes == 3:
        copy_pixels(plane, 3, 4)
    elif pixel_bytes == 4:
        copy_pixels(plane, 4, 4)
    elif pixel_bytes == 8:
        copy_pixels(plane, 8, 8)
    elif pixel_bytes == 12:
        copy_pixels(plane, 12, 16)
    elif pixel_bytes < 8:
        copy_pixels(plane, pixel_bytes, 8)
    elif pixel_bytes <= 16:
        copy_pixels(plane, pixel_bytes, 16)
    elif pixel_bytes <= 32:
        copy_pixels(plane, pixel_bytes, 32)
    else:
        copy_pixels(plane, pixel_bytes, 0)


cdef inline void copy_pixels(
    const PlaneToRead* shared_plane, Py_ssize_t pixel_bytes, Py_ssize_t move_bytes
) noexcept nogil:
    """`move_bytes` is 0, or less than two pixels. The next pixel overwrites what a move adds."""
    cdef PlaneToRead plane = shared_plane[0]  # no store can reach a copy, so it stays in registers
    cdef const PointGroup* group = plane.groups
    cdef const int32_t* offsets
    cdef const char* source
    cdef const char* pixel
    cdef char* to
    cdef char blank[32]
    cdef Py_ssize_t stride = plane.target_stride, lane
    # Prefetching is quicker with a constant size, which need not be exact.
    cdef Py_ssize_t span = move_bytes if move_bytes else <Py_ssize_t>CACHE_LINE
    cdef bint dense = move_bytes and stride == pixel_bytes, whole
    memset(blank, 0, sizeof(blank))
    while group != plane.groups_end:
        prefetch_next_block(&plane, group, FLOATS, span, True)
        source, to = plane.source + group.origin, plane.target + group.target
        offsets, whole = <const int32_t*>&group.offsets[0], dense and group.count == FLOATS
        if likely(whole and group.kind == INSIDE) and (
            move_bytes == pixel_bytes or can_load(group, plane.source_end - source - move_bytes)
        ):
            if move_bytes == pixel_bytes == 4:
                store(<uint8_t*>to, gather(source, group.offsets))
            else:
                for lane in range(FLOATS - 1):
                    memcpy(to + lane * pixel_bytes, source + group.offsets[lane], move_bytes)
                pixel = source + group.offsets[FLOATS - 1]
                copy_pixel(to + (FLOATS - 1) * pixel_bytes, pixel, pixel_bytes)
        elif group.kind == INSIDE:
            prefetch_far(plane.next_target + group.target + FLOATS // 2 * stride)
            for lane in range(group.count):
                copy_pixel(to + lane * stride, source + group.offsets[lane], pixel_bytes)
        elif group.kind == PADDED:
            for lane in range(group.count):
                pixel = plane.fill if offsets[lane] == READS_FILL else plane.undefined
                pixel = source + offsets[lane] if offsets[lane] >= 0 else pixel
                copy_pixel(to + lane * stride, pixel, pixel_bytes)
        elif whole:  # from a local copy, and with a constant count, this becomes whole vectors
            memcpy(blank, blank_pixel(&plane, group), pixel_bytes)
            for lane in range(FLOATS - 1):
                memcpy(to + lane * pixel_bytes, blank, move_bytes)
            memcpy(to + (FLOATS - 1) * pixel_bytes, blank, pixel_bytes)
        else:
            for lane in range(group.count):
                copy_pixel(to + lane * stride, blank_pixel(&plane, group), pixel_bytes)
        group = skip(group, plane.group_bytes)


cdef inline bint can_load(const PointGroup* group, Py_ssize_t last_offset) noexcept nogil:
    cdef Vec[int32_t] last = splat(<int32_t>min(last_offset, INT32_MAX))
    return not any_true(less(last, load(<const int32_t*>&group.offsets[0])))


cdef inline void clean_bools(uint8_t* bools, Py_ssize_t count) noexcept nogil:
    """Any byte but 0 is true, as in Pillow's 1-bit images. A result has only 0 and 1."""
    cdef Vec[uint8_t] one = splat(<uint8_t>1)
    cdef Py_ssize_t i
    for i from 0 <= i < count by SIMD_BYTES:
        store_up_to(bools + i, minimum(load_up_to(bools + i, count - i, bools), one), count - i)
