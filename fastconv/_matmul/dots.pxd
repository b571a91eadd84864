from fastconv._shared.gemm cimport Gemm

cdef void dot_products(const Gemm* gemm) noexcept nogil
