from .plan cimport PoolPlan

cdef bint needs_rounds(const PoolPlan* plan) noexcept
cdef int run_rounds(const PoolPlan* plan) except -1
