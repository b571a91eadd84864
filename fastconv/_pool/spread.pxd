from fastconv._shared.tensor cimport Tensor

from .worker cimport PoolWorker

cdef void total_of_row(PoolWorker* worker, const Tensor* row, const Tensor* total) noexcept nogil
