from .plan cimport PoolPlan

cdef int make_plan(PoolPlan* plan, const PoolPlan* model=*) except -1
