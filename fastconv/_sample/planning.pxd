from fastconv._shared.tensor cimport Tensor

from .sampling cimport SampleBlocking, Sampling, Units, Warp

cdef void plan_warp(
    Warp* warp, Tensor* out, const Tensor* image, Units units, bint align_corners
) noexcept nogil
cdef void plan_grid_access(Warp* warp, const SampleBlocking* blocking) noexcept nogil
cdef void plan_sampling(Sampling* sampling, Units units, Py_ssize_t vector_bytes) noexcept nogil
cdef double estimate_nanoseconds(const Sampling* sampling) noexcept nogil
