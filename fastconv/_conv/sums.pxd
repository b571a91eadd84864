from .convolution cimport Convolution
from .schedule cimport Region, Schedule

cdef void write_sums(
    const char* sums, const Convolution* conv, const Schedule* plan, const Region* block
) noexcept nogil
cdef void fill_with_bias(const Convolution* conv) noexcept nogil
