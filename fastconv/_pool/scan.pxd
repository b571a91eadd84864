from fastconv._shared.tensor cimport Tensor

from .plan cimport PoolBlock
from .worker cimport PoolWorker

cdef void scan_axis(
    PoolWorker* worker, const PoolBlock* block, int along, const Tensor* source,
    const Tensor* target,
) noexcept nogil
