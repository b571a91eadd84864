from .plan cimport Plan

cdef double estimate_nanoseconds(Plan* plan) noexcept
cdef void choose_block(Plan* plan, int threads) noexcept
