from fastconv._shared.tasks cimport Team

from .plan cimport Plan

cdef int run_blocks(const Plan* plan, Team team) except -1
