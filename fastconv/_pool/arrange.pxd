from .axis cimport PoolAxis
from .plan cimport PoolPlan

cdef void arrange_axes(PoolPlan* plan, const PoolAxis* canonical) noexcept
cdef void put_widest_halo_first(PoolPlan* plan) noexcept
cdef Py_ssize_t count_subimages(const PoolPlan* plan, int along) noexcept
cdef void take_subimage(PoolPlan* plan, int along, Py_ssize_t subimage) noexcept
