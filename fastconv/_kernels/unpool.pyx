"""The inverse of max pooling: zeros, with each value back at its index."""

from cython.parallel cimport prange
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from .scratch cimport ceil_div

# Values are only moved, so their width is all that matters.
ctypedef fused bits:
    uint8_t
    uint16_t
    uint32_t
    uint64_t


cdef void scatter(
    const bits* values, const int64_t* indices, bits* plane, Py_ssize_t pixels,
    Py_ssize_t channels, Py_ssize_t first, Py_ssize_t stop,
) noexcept nogil:
    """Fill the pixels of a plane from `first` to `stop`. Of values that meet, the last stays."""
    cdef Py_ssize_t pixel, channel, x
    memset(plane + first * channels, 0, (stop - first) * channels * sizeof(bits))
    if channels == 1:
        for x in range(pixels):
            if <size_t>(indices[x] - first) < <size_t>(stop - first):
                plane[indices[x]] = values[x]
        return
    for pixel in range(pixels):
        for channel in range(channels):
            x = pixel * channels + channel
            if <size_t>(indices[x] - first) < <size_t>(stop - first):
                plane[indices[x] * channels + channel] = values[x]


def unpool(
    const bits[:, :, ::1] x, const int64_t[:, :, ::1] indices, bits[:, :, ::1] out, int threads
):
    """Scatter (planes, pixels, channels) arrays. An index outside the plane is skipped."""
    # With too few planes, threads share a plane by its output, so none races another.
    cdef Py_ssize_t parts = ceil_div(threads, out.shape[0]), cells = out.shape[1], task, plane
    for task in prange(out.shape[0] * parts, nogil=True, num_threads=threads):
        plane = task // parts
        scatter(
            &x[plane, 0, 0], &indices[plane, 0, 0], &out[plane, 0, 0], x.shape[1], x.shape[2],
            cells * (task % parts) // parts, cells * (task % parts + 1) // parts,
        )
