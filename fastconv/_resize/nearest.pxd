from .plan cimport Plan

cdef int copy_nearest(Plan* plan) except -1
