"""The routes that form each output as a sum of its own products.

They differ in what a vector's lanes hold. `blocking.pxd` sizes their tasks, and `blocks.pyx` runs
them.
"""

from .blocking cimport schedule_for
from .blocks cimport run_blocks


cdef class DirectRoute(Route):
    cdef double cost(self, const Convolution* given) noexcept nogil:
        cdef Convolution conv = self.view(given)
        cdef Schedule plan
        return schedule_for(self, &conv, &plan)

    cdef int run(self, const Convolution* given, double nanoseconds, dict kept) except -1:
        cdef Convolution conv = self.view(given)
        cdef Schedule plan
        schedule_for(self, &conv, &plan)
        return run_blocks(self, &conv, &plan, nanoseconds, kept)

    cdef Convolution view(self, const Convolution* conv) noexcept nogil:
        """The convolution as this route counts its groups and channels."""
        return conv[0]

    cdef void arrange(self, const Convolution* conv, Schedule* plan) noexcept nogil:
        """Choose the layouts, and a task's groups, channels and phases."""

    cdef double arithmetic(self, const Convolution* conv, Schedule* plan) noexcept nogil:
        """The cost without the copies, given the size of a block."""
        return 0

    cdef Py_ssize_t list_bytes(self, const Convolution* conv, const Schedule* plan) noexcept nogil:
        """The scratch that `run_pass` needs."""
        return 0

    cdef void run_pass(
        self, const Convolution* conv, const Schedule* plan, const Pass* work
    ) noexcept nogil:
        pass
