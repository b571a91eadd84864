from fastconv._shared.tensor cimport Tensor

from .plan cimport PoolBlock
from .worker cimport PoolWorker

cdef Tensor load_words(PoolWorker* worker, const PoolBlock* block) noexcept nogil
cdef void load_words_into(
    PoolWorker* worker, const PoolBlock* block, const Tensor* words
) noexcept nogil
cdef void find_results(PoolWorker* worker, const PoolBlock* block) noexcept nogil
cdef void write_results(
    PoolWorker* worker, const PoolBlock* block, const Tensor* words
) noexcept nogil
