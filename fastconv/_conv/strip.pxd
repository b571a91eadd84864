from .convolution cimport Convolution
from .schedule cimport Region, Schedule

cdef void fill_strip(
    char* strip, const Convolution* conv, const Schedule* plan, const Region* region, Region* held
) noexcept nogil
cdef Py_ssize_t list_offsets(
    Py_ssize_t* offsets, const Schedule* plan, const Region* region, const Region* held,
    const int* order,
) noexcept nogil
