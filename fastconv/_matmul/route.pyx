"""What each way of multiplying matrices must answer."""

from fastconv._shared.gemm cimport multiply


cdef class Route:
    def __cinit__(self):
        self.name = type(self).__module__.rpartition(".")[2]

    cdef bint applies(self, const Product* product) noexcept nogil:
        return True

    cdef double cost(self, const Product* product) noexcept nogil:
        """A guess at the time for one matrix of the batch, in vector multiply-adds."""
        return 0

    cdef Packing packing(self, const Product* product) noexcept nogil:
        return packing_of(False, 1, 1, 0)

    cdef void prepare(self, const Gemm* block, char* room) noexcept nogil:
        """Work on a block of B, before any rows of A meet it."""

    cdef void run(self, const Gemm* block, const char* room) noexcept nogil:
        """Multiply one block, whose B lies as `packing` asked."""
        multiply(block)
