from .plan cimport PoolPlan

cdef int run_blocks(const PoolPlan* plan) except -1
