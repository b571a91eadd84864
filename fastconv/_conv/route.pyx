"""What each way of convolving must answer."""


cdef class Route:
    def __cinit__(self):
        self.name = type(self).__module__.rpartition(".")[2]

    cdef bint applies(self, const Convolution* conv) noexcept nogil:
        return False

    cdef double cost(self, const Convolution* conv) noexcept nogil:
        """A guess at the time, in vector multiply-adds. It is infinite if no plan fits."""
        return 0

    cdef WeightLayout weight_layout(self, const Convolution* conv) noexcept nogil:
        """How the weights are packed. It must not depend on the input's size."""
        return WeightLayout(1, 1, 1, 1, False)

    cdef int run(self, const Convolution* conv, double nanoseconds, dict kept) except -1:
        """Convolve, and return whether the weights were all finite.

        `kept` holds the packed weights of earlier calls, or is None.
        """
        raise NotImplementedError
