from fastconv._shared.sizes cimport Range

from .convolution cimport Convolution
from .schedule cimport Region, Schedule

cdef void read_residual(
    char* sums, const Convolution* conv, const Schedule* plan, const Region* block
) noexcept nogil
cdef void write_sums(
    char* sums, const Convolution* conv, const Schedule* plan, const Region* block
) noexcept nogil
cdef void finish_outputs(
    char* sums, char* spare, const Py_ssize_t* pitches, const Convolution* conv,
    const Range* outputs,
) noexcept nogil
cdef void fill_with_bias(const Convolution* conv) noexcept nogil
