from .gemm cimport Gemm


cdef void dot_products(const Gemm* gemm) noexcept nogil
