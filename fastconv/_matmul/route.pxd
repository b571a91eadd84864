from fastconv._shared.gemm cimport Gemm

from .product cimport Product

# How a route wants B packed and k cut. The order of each sum depends on these alone.
ctypedef struct Packing:
    bint in_place  # B is read where it lies
    Py_ssize_t nr  # the columns of a panel. With 1, each column of B is contiguous
    Py_ssize_t kc  # the most steps of k at a time
    Py_ssize_t block_bytes  # for a block of B if it is packed, and else for a block of C
    Py_ssize_t shortest_part  # of k, where threads share k because C is too small. 0 if they do not


cdef class Route:
    cdef readonly str name
    cdef public bint forced  # tests set this
    cdef public Py_ssize_t runs  # and read this

    cdef bint applies(self, const Product* product) noexcept nogil
    cdef double cost(self, const Product* product) noexcept nogil
    cdef Packing packing(self, const Product* product) noexcept nogil
    cdef void run(self, const Gemm* block) noexcept nogil
