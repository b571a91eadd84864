from .gemm cimport Gemm
from .word cimport Word

# The shapes that paired products take. A GEMM's `nr` is a whole number of vectors up to theirs.
ctypedef struct PairLimits:
    Py_ssize_t mr, vectors, k

cdef PairLimits pair_limits() noexcept nogil
cdef Py_ssize_t balanced_bytes(Py_ssize_t k, Py_ssize_t n, Word word) noexcept nogil
cdef void balance_b(const Gemm* gemm, char* balanced) noexcept nogil
cdef void multiply_in_pairs(const Gemm* gemm, const char* balanced) noexcept nogil
