from fastconv._shared.sizes cimport Range
from fastconv._shared.tensor cimport AXES, Tensor

from .loops cimport LoopArgs
from .plan cimport PoolBlock, PoolPlan
from .route cimport AxisPass
from .worker cimport PoolWorker

# Outputs whose windows all hold the same taps, and have the same divisor.
ctypedef struct FoldRegion:
    Tensor source  # starts at the first window's first tap, and steps from window to window
    Tensor target
    Range outputs[AXES]
    Py_ssize_t taps[AXES]
    Py_ssize_t tap_strides[AXES]
    bint finishes

ctypedef void (*RegionFunction)(PoolWorker* worker, const FoldRegion* region) noexcept nogil

cdef bint gains_by_joining(const PoolPlan* plan, int along, double earlier_taps) noexcept
cdef Tensor visit_regions(
    PoolWorker* worker, const PoolBlock* block, const AxisPass* step, RegionFunction function
) noexcept nogil
cdef void fold_pixels(
    PoolWorker* worker, LoopArgs* args, Py_ssize_t taps, Py_ssize_t tap_stride, Tensor source,
    Tensor target,
) noexcept nogil
