from .plan cimport PoolPlan

cdef enum:
    BLOCK_BYTES = 48 << 10  # of scratch: enough to dwarf a block's set-up, and still near the core
    SECTION_BYTES = 1 << 20  # the most scratch for one pass, however large the windows are
    ROUND_BYTES = 3 << 20  # for the words between the steps of a round

cdef void cut_blocks(PoolPlan* plan) noexcept
cdef Py_ssize_t outputs_for_halo(const PoolPlan* plan, int along) noexcept
cdef double buffer_bytes(
    const PoolPlan* plan, const Py_ssize_t* outputs, const Py_ssize_t* cells
) noexcept
cdef Py_ssize_t count_blocks(const PoolPlan* plan) noexcept
cdef bint halve_channels(const PoolPlan* plan, Py_ssize_t* block, Py_ssize_t least_bytes) noexcept
