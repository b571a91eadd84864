from .axis cimport ROWS, PoolAxis
from .plan cimport PoolPlan

cdef bint slabs_can_fit(const PoolPlan* plan) noexcept
cdef void cut_slabs(PoolPlan* plan) noexcept


cdef inline Py_ssize_t core_chunks(const PoolAxis* axis, Py_ssize_t outputs) noexcept nogil:
    """The whole chunks that all the windows of a block hold."""
    return max((axis.kernel - (outputs - 1) * axis.stride) // (outputs * axis.stride), 0)


cdef inline bint is_slab_padded(const PoolPlan* plan) noexcept nogil:
    """Whether the slab is the source of the pass along the columns, and must lie as that needs."""
    return plan.first == ROWS or not plan.routes[ROWS]
