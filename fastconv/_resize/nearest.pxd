from .plan cimport Plan

cdef int copy_nearest(Plan* plan, const char* x_end) except -1
