from .plan cimport PoolPlan

cdef int make_plan(PoolPlan* plan) except -1
