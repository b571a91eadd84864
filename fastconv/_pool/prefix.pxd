from fastconv._shared.tensor cimport Tensor

from .plan cimport PoolBlock, PoolPlan
from .route cimport AxisPass
from .worker cimport PoolWorker

cdef double running_cost(const PoolPlan* plan, double pixels) noexcept
cdef Tensor scan_rows(
    PoolWorker* worker, const PoolBlock* block, const AxisPass* step
) noexcept nogil
