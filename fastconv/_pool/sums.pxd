from fastconv._shared.tensor cimport Tensor

from .worker cimport PoolWorker

cdef void widen_elements(PoolWorker* worker, Tensor elements, const Tensor* words) noexcept nogil
