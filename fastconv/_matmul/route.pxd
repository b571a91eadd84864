from fastconv._shared.gemm cimport Gemm
from fastconv._shared.word cimport Word

from .product cimport Product

# How a route wants B packed and k cut. The order of each sum depends on these alone.
ctypedef struct Packing:
    bint in_place  # B is read where it lies
    Py_ssize_t nr  # the columns of a panel. With 1, each column of B is contiguous
    Py_ssize_t kc  # the most steps of k at a time
    Py_ssize_t block_bytes  # for a block of B if it is packed, and else for a block of C
    Py_ssize_t shortest_part  # of k, where threads share k because C is too small. 0 if they do not
    Py_ssize_t nc  # the columns of a block, if the sums depend on that. Else 0
    Py_ssize_t room  # the bytes that `prepare` fills, from one item's block of B
    bint reads_whole_vectors  # of B, also beyond the end of a row

cdef enum:
    BLOCK_BYTES = 256 << 10
    SHORTEST_PART = 2048


cdef class Route:
    cdef readonly str name
    cdef public bint forced  # tests set this
    cdef public Py_ssize_t runs  # and read this

    cdef bint applies(self, const Product* product) noexcept nogil
    cdef double cost(self, const Product* product) noexcept nogil
    cdef Packing packing(self, const Product* product) noexcept nogil
    cdef void prepare(self, const Gemm* block, char* room) noexcept nogil
    cdef void run(self, const Gemm* block, const char* room) noexcept nogil


cdef inline Packing packing_of(
    bint in_place, Py_ssize_t nr, Py_ssize_t kc, Py_ssize_t block_bytes
) noexcept nogil:
    return Packing(in_place, nr, kc, block_bytes, 0, 0, 0, True)


cdef inline Py_ssize_t block_bytes_for(Word word) noexcept nogil:
    """Half of L2, which is twice as large on CPUs with AVX-512."""
    return BLOCK_BYTES << (word.lanes * word.size == 64)


cdef inline Py_ssize_t shortest_part_for(const Product* product) noexcept nogil:
    return SHORTEST_PART if max(product.m, product.n) <= 256 else 0
