# The last stage of nearest sampling: copying the bits of each point's pixel.

from libc.stdint cimport INT32_MAX, int32_t, uint8_t
from libc.string cimport memcpy

from fastconv._simd.convert cimport load_up_to, store_up_to
from fastconv._simd.gather cimport copy_pixel, gather
from fastconv._simd.vec cimport SIMD_BYTES, Vec, any_true, less, load, minimum, splat, store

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
    """A pixel of a constant size is copied by one or two moves."""
    cdef Py_ssize_t pixel_bytes = plane.fields * element_bytes
    if plane.target_stride != pixel_bytes or pixel_bytes > 16:
        copy_pixels(plane, pixel_bytes, plane.target_stride)
    elif pixel_bytes == 1:
        copy_pixels(plane, 1, 1)
    elif pixel_bytes == 2:
        copy_pixels(plane, 2, 2)
    elif pixel_bytes == 3:
        copy_pixels(plane, 3, 3)
    elif pixel_bytes == 4:
        copy_pixels(plane, 4, 4)
    elif pixel_bytes == 6:
        copy_pixels(plane, 6, 6)
    elif pixel_bytes == 8:
        copy_pixels(plane, 8, 8)
    elif pixel_bytes == 12:
        copy_pixels(plane, 12, 12)
    elif pixel_bytes == 16:
        copy_pixels(plane, 16, 16)
    else:
        copy_pixels(plane, pixel_bytes, pixel_bytes)


cdef inline void copy_pixels(
    const PlaneToRead* shared_plane, Py_ssize_t pixel_bytes, Py_ssize_t target_stride
) noexcept nogil:
    cdef PlaneToRead plane = shared_plane[0]  # no store can reach a copy, so it stays in registers
    cdef const PointGroup* group = plane.groups
    cdef const int32_t* offsets
    cdef const char* source
    cdef const char* pixel
    cdef char* to
    cdef char blank[16]
    cdef bint dense = target_stride == pixel_bytes, full
    # Three elements are moved as four, if the image goes on. The next pixel overwrites the fourth.
    cdef bint is_triple = dense and pixel_bytes in (3, 6, 12)
    cdef Py_ssize_t padded_bytes = pixel_bytes // 3 * 4, lane, room
    while group != plane.groups_end:
        prefetch_next_block(&plane, group, FLOATS, pixel_bytes)
        source, to = plane.source + group.origin, plane.target + group.target
        offsets = <const int32_t*>&group.offsets[0]
        full, room = group.count == FLOATS, min(plane.source_end - source - padded_bytes, INT32_MAX)
        if likely(group.kind == INSIDE and full):
            if dense and pixel_bytes == 4:
                store(<uint8_t*>to, gather(source, group.offsets))
            elif is_triple and not any_true(less(splat(<int32_t>room), load(offsets))):
                for lane in range(FLOATS - 1):
                    memcpy(to + lane * pixel_bytes, source + group.offsets[lane], padded_bytes)
                memcpy(to + (FLOATS - 1) * pixel_bytes, source + offsets[FLOATS - 1], pixel_bytes)
            else:
                for lane in range(FLOATS):
                    copy_pixel(to + lane * target_stride, source + group.offsets[lane], pixel_bytes)
        elif group.kind <= PADDED:
            for lane in range(group.count):
                pixel = plane.fill if offsets[lane] == READS_FILL else plane.undefined
                pixel = source + offsets[lane] if offsets[lane] >= 0 else pixel
                copy_pixel(to + lane * target_stride, pixel, pixel_bytes)
        elif full and dense and pixel_bytes <= 16:
            # From a local copy, and with a constant count, this becomes whole vectors.
            memcpy(blank, blank_pixel(&plane, group), pixel_bytes)
            for lane in range(FLOATS):
                memcpy(to + lane * pixel_bytes, blank, pixel_bytes)
        else:
            for lane in range(group.count):
                copy_pixel(to + lane * target_stride, blank_pixel(&plane, group), pixel_bytes)
        group = skip(group, plane.group_bytes)


cdef inline void clean_bools(uint8_t* bools, Py_ssize_t count) noexcept nogil:
    """Any byte but 0 is true, as in Pillow's 1-bit images. A result has only 0 and 1."""
    cdef Vec[uint8_t] one = splat(<uint8_t>1)
    cdef Py_ssize_t i
    for i from 0 <= i < count by SIMD_BYTES:
        store_up_to(bools + i, minimum(load_up_to(bools + i, count - i, bools), one), count - i)
