from fastconv._shared.tensor cimport Tensor

from .plan cimport PoolBlock
from .worker cimport PoolWorker

cdef void write_means(PoolWorker* worker, const PoolBlock* block, const Tensor* sums) noexcept nogil
