from fastconv._shared.tensor cimport Tensor

from .plan cimport PoolBlock, PoolPlan

cdef void encode_maxima(
    const PoolPlan* plan, const PoolBlock* block, Tensor elements, Tensor words
) noexcept nogil
cdef void decode_maxima(
    const PoolPlan* plan, const Tensor* words, const Tensor* values, const Tensor* indices
) noexcept nogil
