from fastconv._shared.tensor cimport Tensor

from .axis cimport COLUMNS
from .loops cimport vector_bytes
from .plan cimport PoolBlock, PoolPlan, pixel_bytes
from .worker cimport PoolWorker, next_buffer, output_words

# One pass over a block's words, which reduces the axes from `first` to `along`.
ctypedef struct AxisPass:
    int first, along
    Tensor source
    const Tensor* target  # in the last pass it may be NULL, and is only an offer
    bint finishes  # the target is the result, so totals that go there must be finished


cdef class PoolRoute:
    cdef readonly str name
    cdef public bint forced
    cdef public Py_ssize_t runs
    cdef bint reads_in_place  # if it is given x itself, a block's cells need no room in the cache
    cdef bint converts  # it turns the elements of x into words itself
    cdef bint pads_rows  # its source must lie as `padded_rows` lays it out
    cdef bint lists_windows  # it uses `PoolWorker.windows`
    cdef bint scans  # its cost falls as blocks grow along its axis
    cdef double longest_sum  # the most taps that it adds accurately in float32

    cdef bint applies(self, const PoolPlan* plan, int along) noexcept
    cdef double cost(self, const PoolPlan* plan, int along) noexcept
    cdef bint can_join(self, const PoolPlan* plan, int along, double earlier_taps) noexcept
    cdef bint can_finish(self, const PoolPlan* plan) noexcept
    cdef double row_pixels(self, const PoolPlan* plan, double outputs, double cells) noexcept
    cdef Tensor run(
        self, PoolWorker* worker, const PoolBlock* block, const AxisPass* step
    ) noexcept nogil


cdef inline bint is_narrow_row(const PoolPlan* plan, int along) noexcept nogil:
    """Whether a vector holds several cells of this axis."""
    return along == COLUMNS and pixel_bytes(plan) < vector_bytes


cdef inline double cache_penalty(double block_bytes) noexcept nogil:
    """How much dearer a pass gets because its blocks, to outweigh their halos, must be so large."""
    return 1 + block_bytes / (1 << 20)


cdef inline Tensor target_of(
    PoolWorker* worker, const PoolBlock* block, const AxisPass* step
) noexcept nogil:
    """The target of a pass, or a new buffer if it has none."""
    return step.target[0] if step.target else output_words(worker.plan, block, next_buffer(worker))
