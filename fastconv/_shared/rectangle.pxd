# The two inner axes of a box that is being copied.

from libc.stdint cimport uint8_t, uint64_t

from fastconv._simd.vec cimport SIMD_BYTES

cdef enum:
    AHEAD_BYTES = 4096  # from what is copied to what is prefetched
    FEWEST_LANES = 4  # fewer elements than this are quicker to copy one by one

# One axis of a copy, in bytes.
ctypedef struct Side:
    Py_ssize_t extent, source, target

ctypedef struct Rectangle:
    Side rows, columns  # if either is contiguous in the target, the columns are
    int size
    bint reading, swaps
    Py_ssize_t pixels, pixel_stride  # see `take_pixel_axis`
    # For `shuffle_runs`: a run is as many groups of elements as one shuffle can bring together.
    Py_ssize_t group_bytes, run_groups, run_start, run_span
    Py_ssize_t next_row  # in the array, for prefetching
    bint whole_words
    uint8_t control[SIMD_BYTES]
    uint64_t written  # for `spread_runs`: a bit for each byte of a vector
