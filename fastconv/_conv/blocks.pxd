from .convolution cimport Convolution
from .direct cimport DirectRoute
from .schedule cimport Schedule

cdef int run_blocks(
    DirectRoute route, const Convolution* conv, Schedule* plan, double nanoseconds, dict kept
) except -1
