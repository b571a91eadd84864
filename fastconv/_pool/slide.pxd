from fastconv._shared.tensor cimport Tensor

from .loops cimport LoopArgs
from .plan cimport PoolBlock, PoolPlan
from .route cimport AxisPass, PoolRoute
from .worker cimport PoolWorker, RowLayout


cdef class PaddedRoute(PoolRoute):
    cdef double row_vectors(self, const PoolPlan* plan) noexcept
    cdef double set_up_cost(self, const PoolPlan* plan) noexcept
    cdef double halo_penalty(self, const PoolPlan* plan) noexcept


cdef char* padded_signal(
    PoolWorker* worker, const PoolBlock* block, Tensor rows, RowLayout layout
) noexcept nogil
cdef Tensor slide_rows(
    PoolWorker* worker, const PoolBlock* block, const AxisPass* step, RowLayout layout, char* signal
) noexcept nogil
cdef Tensor fold_rows(
    PoolWorker* worker, const PoolBlock* block, const AxisPass* step, LoopArgs* args,
    RowLayout layout, char* signal,
) noexcept nogil
