from .convolution cimport Convolution
from .schedule cimport Region, Schedule
from .winograd_plan cimport WinogradPlan

# One task's part of a convolution, and its scratch.
ctypedef struct Task:
    Convolution conv
    const WinogradPlan* plan
    Schedule layout
    Region region
    const char* weights
    char* strip
    char* inputs  # transformed
    char* products
    char* sums
    char* spare

cdef void run_phases(const Task* task, bint has_inputs) noexcept nogil
