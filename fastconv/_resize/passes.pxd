from .plan cimport Plan

cdef void choose_passes(Plan* plan, int first_axis) noexcept
cdef bint has_rows(const Plan* plan, bint of_x) noexcept
