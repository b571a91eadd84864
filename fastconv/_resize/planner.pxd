from .plan cimport Plan

cdef void order_passes(Plan* plan, int first_axis) noexcept
cdef double estimate_nanoseconds(Plan* plan) noexcept
cdef void choose_block(Plan* plan, int threads) noexcept
