"""The interface of the algorithms that reduce one axis of a pooling."""

from libc.math cimport INFINITY


cdef class PoolRoute:
    """One way to reduce an axis. `planner.pyx` gives each axis the cheapest that applies.

    Tests may set `forced`, to have a route taken wherever it applies, and count its `runs`.
    """

    def __cinit__(self):
        self.longest_sum = INFINITY

    cdef bint applies(self, const PoolPlan* plan, int along) noexcept:
        """Whether it can reduce this axis. The words, `first` and `last` are already planned."""
        return False

    cdef double cost(self, const PoolPlan* plan, int along) noexcept:
        """Roughly, the vector loads that it takes to reduce one line along this axis.

        A line is a row of narrow pixels, or along any other axis a line of whole vectors.
        """
        return INFINITY

    cdef bint can_join(self, const PoolPlan* plan, int along, double earlier_taps) noexcept:
        """Whether, as the first pass, it should reduce this axis along with the earlier ones."""
        return False

    cdef bint can_finish(self, const PoolPlan* plan) noexcept:
        """Whether, as the last pass, it can divide its sums or clean its bools."""
        return False

    cdef double row_pixels(self, const PoolPlan* plan, double outputs, double cells) noexcept:
        """The length of the rows that it needs in scratch, as the pass along the columns."""
        return outputs

    cdef Tensor run(
        self, PoolWorker* worker, const PoolBlock* block, const AxisPass* step
    ) noexcept nogil:
        """Make the pass, and return where its results are."""
        return step.source
