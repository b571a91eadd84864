from .convolution cimport Convolution
from .weights cimport WeightLayout


cdef class Route:
    cdef readonly str name
    cdef public bint forced  # tests set this
    cdef public Py_ssize_t runs  # and read this

    cdef bint applies(self, const Convolution* conv) noexcept nogil
    cdef double cost(self, const Convolution* conv) noexcept nogil
    cdef WeightLayout weight_layout(self, const Convolution* conv) noexcept nogil
    cdef int run(self, const Convolution* conv, double nanoseconds, dict kept) except -1
